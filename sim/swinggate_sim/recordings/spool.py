"""Reads a recording once, however often it is replayed."""

from collections.abc import Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .model import Batch, Cells, Column
from .recording import Recording

IN_MEMORY = 16 << 20  # bytes
Place = tuple[int, int, np.dtype[Any]]  # an array's offset, size and type


class SpooledRecording(Recording):
    """Keeps the columns of its first whole pass as arrays in a temporary file, and serves later passes from there.

    Those passes also see the same rows if a logger is still adding to the file.
    """

    def __init__(self, source: Recording) -> None:
        vars(self).update(vars(source))
        self._file = SpooledTemporaryFile(IN_MEMORY)
        self._kept: set[Column] | None = None
        self._batches: list[tuple[Place, Place | None, dict[Column, tuple[Place, Place, list[str]]], float]] = []

    def batches(self, columns: Sequence[Column]) -> Iterator[Batch]:
        if self._kept is None:
            return self._first_pass(columns)
        return self._later_pass(columns) if self._kept >= set(columns) else super().batches(columns)

    def _first_pass(self, columns: Sequence[Column]) -> Iterator[Batch]:
        self._batches = []
        for batch in super().batches(columns):
            cells = {
                column: (self._write(each.values), self._write(each.state), each.texts)
                for column, each in zip(columns, batch.cells, strict=True)
            }
            arrivals = None if batch.arrivals is None else self._write(batch.arrivals)
            self._batches.append((self._write(batch.times), arrivals, cells, batch.progress))
            yield batch
        self._kept = set(columns)

    def _later_pass(self, columns: Sequence[Column]) -> Iterator[Batch]:
        for times, arrivals, places, progress in self._batches:
            wanted = (places[column] for column in columns)
            cells = [Cells(self._read(values), self._read(state), texts) for values, state, texts in wanted]
            yield Batch(self._read(times), None if arrivals is None else self._read(arrivals), cells, progress)

    def _write(self, array: NDArray[Any]) -> Place:
        return self._file.tell(), self._file.write(np.ascontiguousarray(array).data), array.dtype

    def _read(self, place: Place) -> NDArray[Any]:
        offset, size, kind = place
        self._file.seek(offset)
        return np.frombuffer(self._file.read(size), kind)
