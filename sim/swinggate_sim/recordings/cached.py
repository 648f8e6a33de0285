"""Reads a recording once, however often it is replayed."""

from collections.abc import Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .model import Batch, Cells, Column, SparseCells
from .recording import Recording

IN_MEMORY = 16 << 20  # bytes
Place = tuple[int, int, np.dtype[Any]]  # an array's offset, size and type
KeptCells = tuple[Place, Place, list[str], Place | None]  # values, state, texts, and the rows of sparse ones


class CachedRecording(Recording):
    """Keeps the columns of its first whole pass as arrays in a temporary file, and serves later passes from there.

    Those passes also see the same rows if a logger is still adding to the file.
    """

    def __init__(self, source: Recording) -> None:
        vars(self).update(vars(source))
        self._file = SpooledTemporaryFile(IN_MEMORY)
        self._kept: set[Column] | None = None
        self._batches: list[tuple[Place, Place | None, dict[Column, KeptCells], float]] = []

    def batches(self, columns: Sequence[Column]) -> Iterator[Batch]:
        if self._kept is None:
            return self._first_pass(columns)
        return self._later_pass(columns) if self._kept >= set(columns) else super().batches(columns)

    def _first_pass(self, columns: Sequence[Column]) -> Iterator[Batch]:
        self._batches = []
        for batch in super().batches(columns):
            cells = dict(zip(columns, map(self._write_cells, batch.cells), strict=True))
            arrivals = None if batch.arrivals is None else self._write(batch.arrivals)
            self._batches.append((self._write(batch.times), arrivals, cells, batch.progress))
            yield batch
        self._kept = set(columns)

    def _later_pass(self, columns: Sequence[Column]) -> Iterator[Batch]:
        for times, arrivals, places, progress in self._batches:
            read_times = self._read(times)
            cells = [self._read_cells(places[column], len(read_times)) for column in columns]
            yield Batch(read_times, None if arrivals is None else self._read(arrivals), cells, progress)

    def _write_cells(self, cells: Cells) -> KeptCells:
        rows = self._write(cells.rows) if isinstance(cells, SparseCells) else None
        return self._write(cells.filled.values), self._write(cells.filled.state), cells.texts, rows

    def _read_cells(self, kept: KeptCells, length: int) -> Cells:
        values, state, texts, rows = kept
        cells = Cells(self._read(values), self._read(state), texts)
        return cells if rows is None else SparseCells(cells, self._read(rows), length)

    def _write(self, array: NDArray[Any]) -> Place:
        return self._file.tell(), self._file.write(np.ascontiguousarray(array).data), array.dtype

    def _read(self, place: Place) -> NDArray[Any]:
        offset, size, kind = place
        self._file.seek(offset)
        return np.frombuffer(self._file.read(size), kind)
