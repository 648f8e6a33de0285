"""Reads a recording once, however often it is replayed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swinggate_common.shelf import Place, Shelf

from .model import Batch, Cells, Column, SparseCells
from .recording import Recording

KeptArray = tuple[Place, np.dtype[Any]]
KeptCells = tuple[KeptArray, KeptArray, list[str], KeptArray | None]  # values, state, texts, and sparse ones' rows
KeptBatch = tuple[KeptArray, KeptArray | None, dict[Column, KeptCells], float]  # times, arrivals, cells and progress


class CachedRecording(Recording):
    """Keeps the columns of each whole pass as arrays in a temporary file, and serves later passes from there.

    Those passes also see the same rows if a logger is still adding to the file.
    """

    def __init__(self, source: Recording) -> None:
        vars(self).update(vars(source))
        self._shelf = Shelf()
        self._passes: dict[frozenset[Column], list[KeptBatch]] = {}

    def batches(self, columns: Sequence[Column]) -> Iterator[Batch]:
        for kept_columns, kept in self._passes.items():
            if kept_columns.issuperset(columns):
                return self._later_pass(kept, columns)
        return self._first_pass(columns)

    def _first_pass(self, columns: Sequence[Column]) -> Iterator[Batch]:
        """Several can be under way at once, one for each input of a gateway."""
        kept: list[KeptBatch] = []
        for batch in super().batches(columns):
            cells = dict(zip(columns, map(self._write_cells, batch.cells), strict=True))
            arrivals = None if batch.arrivals is None else self._write(batch.arrivals)
            kept.append((self._write(batch.times), arrivals, cells, batch.progress))
            yield batch
        self._passes[frozenset(columns)] = kept

    def _later_pass(self, kept: list[KeptBatch], columns: Sequence[Column]) -> Iterator[Batch]:
        for times, arrivals, places, progress in kept:
            read_times = self._read(times)
            cells = [self._read_cells(places[column], len(read_times)) for column in columns]
            batch = Batch(read_times, None if arrivals is None else self._read(arrivals), cells, progress)
            if len(columns) < len(places):
                batch = _without_other_tags(batch)
            if len(batch.times):
                yield batch

    def _write_cells(self, cells: Cells) -> KeptCells:
        rows = self._write(cells.rows) if isinstance(cells, SparseCells) else None
        return self._write(cells.filled.values), self._write(cells.filled.state), cells.texts, rows

    def _read_cells(self, kept: KeptCells, length: int) -> Cells:
        values, state, texts, rows = kept
        cells = Cells(self._read(values), self._read(state), texts)
        return cells if rows is None else SparseCells(cells, self._read(rows), length)

    def _write(self, array: NDArray[Any]) -> KeptArray:
        return self._shelf.put(np.ascontiguousarray(array).data), array.dtype

    def _read(self, kept: KeptArray) -> NDArray[Any]:
        place, kind = kept
        return np.frombuffer(self._shelf.get(place), kind)


def _without_other_tags(batch: Batch) -> Batch:
    """As the file itself would give a long-form batch: only the rows of the tags that were asked for."""
    tags = [cells for cells in batch.cells if isinstance(cells, SparseCells)]
    if not tags:
        return batch
    keep = np.unique(np.concatenate([cells.rows for cells in tags]))
    own: list[Cells] = [SparseCells(cells.filled, np.searchsorted(keep, cells.rows), len(keep)) for cells in tags]
    return Batch(batch.times[keep], None if batch.arrivals is None else batch.arrivals[keep], own, batch.progress)
