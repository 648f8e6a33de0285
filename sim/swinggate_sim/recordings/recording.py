"""A recording in a clean CSV file, with its times in the first column."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ..errors import UserError, suggest
from .model import ABSENT, BAD, Batch, Cells, Column
from .options import NANOSECONDS_IN, ReadOptions


class Recording:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.zone, self.long_form = path, "UTC", False
        self._rows = pl.read_csv(path, glob=False, infer_schema_length=10_000)
        self._unit = options.time_unit or ("ms" if self._rows.columns[0].endswith("_ms") else "s")
        self.columns = [
            Column(name, position, "number" if dtype.is_numeric() else "text")
            for position, (name, dtype) in enumerate(self._rows.schema.items(), 1)
        ][1:]

    def find(self, name: str | int) -> Column:
        for column in self.columns:
            if name in (column.name, column.position):
                return column
        raise UserError(f"{self.path} has no column {name!r}. {suggest(str(name), (c.name for c in self.columns))}")

    def batches(self, columns: Sequence[Column]) -> Iterator[Batch]:
        stamps = self._rows.to_series(0)
        if stamps.dtype == pl.String:
            times = stamps.str.to_datetime(time_unit="ns", time_zone="UTC").cast(pl.Int64)
        else:
            times = (stamps * NANOSECONDS_IN[self._unit]).cast(pl.Int64)
        yield Batch(times.to_numpy(), None, [self._cells(column) for column in columns], 1.0)

    def _cells(self, column: Column) -> Cells:
        cells = self._rows[column.name]
        state = cells.is_null().to_numpy().astype(np.uint8) * np.uint8(ABSENT)
        if column.kind == "text":
            texts, indexes = np.unique(cells.cast(pl.String).fill_null("").to_numpy(), return_inverse=True)
            return Cells(indexes.astype(np.int32), state, list(texts))
        values = cells.cast(pl.Float64, strict=False).to_numpy()
        state[~np.isfinite(values) & (state == 0)] = BAD
        return Cells(np.where(state == 0, values, 0.0), state)


def open_recording(path: Path, options: ReadOptions = ReadOptions()) -> Recording:  # noqa: B008
    return Recording(path, options)
