"""Reads a recording once, however often it is replayed."""

from collections.abc import Iterator, Sequence

import numpy as np

from swinggate_common.spill import Spilled, SpillFile

from .model import Batch, Cells, Column, SparseCells
from .recording import Recording

KeptCells = tuple[Spilled, Spilled, list[str], Spilled | None]  # values, state, texts, and sparse ones' rows
KeptBatch = tuple[Spilled, Spilled | None, dict[Column, KeptCells], float]  # times, arrivals, cells and progress


class CachedRecording(Recording):
    """Keeps the columns of each whole pass as arrays in a temporary file, and serves later passes from there.

    Those passes also see the same rows if a logger is still adding to the file.
    """

    def __init__(self, source: Recording) -> None:
        vars(self).update(vars(source))
        self._spill = SpillFile()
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
            arrivals = None if batch.arrivals is None else self._spill.put(batch.arrivals)
            kept.append((self._spill.put(batch.times), arrivals, cells, batch.progress))
            yield batch
        self._passes[frozenset(columns)] = kept

    def _later_pass(self, kept: list[KeptBatch], columns: Sequence[Column]) -> Iterator[Batch]:
        for times, arrivals, kept_cells, progress in kept:
            read_times = self._spill.get(times)
            cells = [self._read_cells(kept_cells[column], len(read_times)) for column in columns]
            batch = Batch(read_times, None if arrivals is None else self._spill.get(arrivals), cells, progress)
            if len(columns) < len(kept_cells):
                batch = _without_other_tags(batch)
            if len(batch.times):
                yield batch

    def _write_cells(self, cells: Cells) -> KeptCells:
        rows = self._spill.put(cells.rows) if isinstance(cells, SparseCells) else None
        return self._spill.put(cells.filled.values), self._spill.put(cells.filled.state), cells.texts, rows

    def _read_cells(self, kept: KeptCells, length: int) -> Cells:
        values, state, texts, rows = kept
        cells = Cells(self._spill.get(values), self._spill.get(state), texts)
        return cells if rows is None else SparseCells(cells, self._spill.get(rows), length)


def _without_other_tags(batch: Batch) -> Batch:
    """As the file itself would give a long-form batch: only the rows of the tags that were asked for."""
    tags = [cells for cells in batch.cells if isinstance(cells, SparseCells)]
    if not tags:
        return batch
    keep = np.unique(np.concatenate([cells.rows for cells in tags]))
    own: list[Cells] = [SparseCells(cells.filled, np.searchsorted(keep, cells.rows), len(keep)) for cells in tags]
    return Batch(batch.times[keep], None if batch.arrivals is None else batch.arrivals[keep], own, batch.progress)
