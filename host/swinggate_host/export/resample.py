"""Puts one signal on a grid of times, in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from swinggate.quality import SUSPECT_TIME
from swinggate_common.errors import UserError
from swinggate_host.export.request import TOTALS
from swinggate_host.export.steps import HOUR, Steps
from swinggate_host.export.totals import Counter, Counts, share_on
from swinggate_host.store.clock import FOREVER
from swinggate_host.store.line import Floats, Integers, Line, Segments, Shape
from swinggate_host.store.signals import Quantity
from swinggate_host.wire.table import SCHEMA, quality_name

ROWS_A_TABLE = 1 << 17
MOST_ROWS = 100_000_000  # of one signal
PARTIAL = 1 << 40
HOUR_PLACES = 10  # decimals, which tell microseconds apart


@dataclass(frozen=True)
class Grid:
    """From `start` up to but not including `end`, in microseconds."""

    steps: Steps
    method: str = "interpolate"
    start: int = -FOREVER
    end: int = FOREVER
    continues: bool = False  # from an earlier part of one grid, which has the row of a gap that began in it
    extremes: bool = False  # a window of numbers also has `min` and `max`


def check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise UserError(
            f"a signal would have over {MOST_ROWS:,} rows. Give a longer --every, or a shorter --start to --end."
        )


class Resampler:
    """It yields tables of `time`, `value`, `text` and `quality`, each with its quantity.

    A gap is one empty row, at its first grid time. A window in which the quantity changes has a row for each.
    """

    _shape: Shape  # of the open window

    def __init__(self, grid: Grid) -> None:
        self._line, self._grid, self._counter = Line(), grid, Counter()
        self._open_window: list[pl.DataFrame] = []  # sums so far, of the window that later points may add to
        self._divided: int | None = None  # the last window in which the quantity changed
        self._side = 0  # of the last point: before the grid, in it, or after it
        self._rows = 0

    def add(self, points: pl.DataFrame, shape: Shape) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        return self._resample(self._line.add(points, shape))

    def finish(self) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        yield from self._resample(self._line.finish())
        yield from self._close_window()

    def _resample(self, parts: Iterable[Segments]) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        if self._grid.method == "delta":
            parts = map(self._counter.count, parts)
        for segments in parts:
            # Time that steps back over an end of the grid may return to the open window, but it has been in others.
            sides = np.append(self._side, np.searchsorted([self._grid.start, self._grid.end], segments.start, "right"))
            self._side, first = sides[-1], 0
            for step_back in np.flatnonzero(np.diff(sides) < 0):
                yield from self._add_pass(segments.take(slice(first, step_back)))
                yield from self._close_window()
                self._divided, first = None, step_back
            yield from self._add_pass(segments.take(slice(first, None)))

    def _add_pass(self, segments: Segments) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        for pieces, cells in self._pieces(segments):
            shape = pieces.shape
            if self._open_window and shape.quantity == self._shape.quantity:
                shape = replace(shape, places=max(shape.places, self._shape.places))
            elif self._open_window:
                yield from self._change_quantity(int(cells[0]))
            self._shape = shape
            if self._grid.method == "interpolate":
                times = self._grid.steps.start_of(cells)
                table = self._table(times, shape.tidy(pieces.value_at(times), pieces.signed), pieces.flags)
            else:
                sums = self._sum(pl.concat([*self._open_window, self._measure(pieces, cells)]))
                is_open = sums["window"] == sums["window"][-1]
                self._open_window = [sums.filter(is_open).drop("window")]
                table = self._windows(sums.filter(~is_open))
            yield shape.quantity, table

    def _change_quantity(self, cell: int) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        """Of a window's two parts, one that has only a gap gives way to the other."""
        sums = self._open_window[0]
        if sums["cell"][0] == cell and sums["gap"].all():
            self._open_window.clear()
        elif sums["cell"][0] == cell:
            self._divided = cell
        yield from self._close_window()

    def _close_window(self) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        if self._open_window:
            yield self._shape.quantity, self._windows(self._sum(self._open_window.pop()))

    def _pieces(self, segments: Segments) -> Iterator[tuple[Segments, Integers]]:
        """Each segment once for every grid cell that it bears on, with the cell's number."""
        grid, steps = self._grid, self._grid.steps
        start, end = np.maximum(segments.start, grid.start), np.minimum(segments.end, grid.end)
        is_gap = np.isnan(segments.value)
        first = np.where(is_gap | (grid.method == "interpolate"), steps.cell_at(start - 1) + 1, steps.cell_at(start))
        counts = np.where(end > start, steps.cell_at(end - 1) + 1 - first, 0)
        counts[is_gap] = counts[is_gap] > 0
        if grid.continues:
            counts[is_gap & (segments.start <= steps.start_of(steps.cell_at(grid.start) - 1))] = 0
        self._rows += int(np.maximum(counts - 1, 0).sum())
        check_rows(self._rows)
        ends = np.cumsum(counts)
        begins = ends - counts
        for low in range(0, int(counts.sum()), ROWS_A_TABLE):
            taken = np.clip(ends, low, low + ROWS_A_TABLE) - np.clip(begins, low, low + ROWS_A_TABLE)
            which = np.repeat(np.arange(len(counts)), taken)
            within = low + np.arange(len(which)) - begins[which]
            pieces = segments.take(which)
            pieces.flags[within > 0] &= ~SUSPECT_TIME
            yield pieces, first[which] + within

    def _measure(self, pieces: Segments, cells: Integers) -> pl.DataFrame:
        grid, shape = self._grid, self._shape
        start = np.maximum(pieces.start, np.maximum(grid.steps.start_of(cells), grid.start))
        end = np.minimum(pieces.end, np.minimum(grid.steps.start_of(cells + 1), grid.end))
        is_gap = np.isnan(pieces.value)
        first, last = pieces.value_at(start), pieces.value_at(end)
        covered = np.where(pieces.joined, end - start, 0)
        # A lone point spans no time, so it counts only in a window that has nothing else.
        weight = np.where(is_gap, 0, np.maximum(covered, 1e-18))
        columns = {"cell": cells, "covered": covered, "weight": weight, "signed": pieces.signed, "gap": is_gap}
        columns |= {"flags": np.where(is_gap, 0, pieces.flags), "gap_flags": pieces.flags}
        if shape.text:
            columns["label"] = pieces.value
        elif isinstance(pieces, Counts):
            columns["total"], is_in_doubt = pieces.between(start, end)
            columns["flags"] |= is_in_doubt * PARTIAL
        elif grid.method == "integral":
            columns["total"] = covered / HOUR * (first + last) / 2
        elif grid.method == "time-on":
            columns["total"] = covered / HOUR * share_on(pieces, first, last)
        elif grid.method == "mean" and shape.wrap:
            # The integral of the unit vector, as the angle sweeps evenly from first to last.
            length, middle = weight * np.sinc((last - first) / shape.wrap), (first + last) * np.pi / shape.wrap
            columns |= {"east": length * np.cos(middle), "north": length * np.sin(middle)}
        elif grid.method == "mean":
            columns["area"] = weight * (first + last) / 2
        for name, extreme in _EXTREMES.items():
            if not shape.text and (grid.extremes or grid.method == name):
                columns[name] = extreme(first, last) + pieces.turns
        return pl.DataFrame(columns, nan_to_null=True)

    def _sum(self, pieces: pl.DataFrame) -> pl.DataFrame:
        """A row for each window and label. Where time stepped back, a cell has a second window."""
        keys = ["window", "label"] if self._shape.text else ["window"]
        totals = [_COMBINE[name](pl.col(name)) for name in pieces.columns if name != "label"]
        windows = pieces.with_columns(window=pl.col("cell").rle_id().set_sorted())
        return windows.group_by(keys, maintain_order=True).agg(totals).select(*pieces.columns, "window")

    def _windows(self, sums: pl.DataFrame) -> pl.DataFrame:
        shape, grid = self._shape, self._grid
        if shape.text:
            totals = [_COMBINE[name](pl.col(name)) for name in sums.columns if name in _COMBINE]
            longest = pl.col("label").get(pl.col("weight").arg_max())
            sums = sums.group_by("window", maintain_order=True).agg(longest, *totals)
            values = sums["label"].to_numpy()
        elif grid.method in TOTALS:
            values = sums["total"].to_numpy()
            shape = replace(shape, quantity=Quantity("number"))  # a total does not wrap
            shape = shape if grid.method == "delta" else replace(shape, places=max(shape.places, HOUR_PLACES))
        elif grid.method != "mean":
            values = sums[grid.method].to_numpy()
        elif shape.wrap:
            values = np.arctan2(sums["north"].to_numpy(), sums["east"].to_numpy()) * shape.wrap / (2 * np.pi)
        else:
            values = (sums["area"] / sums["weight"]).to_numpy()
        is_gap, cells = sums["gap"].to_numpy(), sums["cell"].to_numpy()
        starts, ends = grid.steps.start_of(cells), grid.steps.start_of(cells + 1)
        flags = sums["flags"].to_numpy() | np.where(sums["covered"].to_numpy() < ends - starts, PARTIAL, 0)
        table = self._table(
            starts,
            shape.tidy(np.where(is_gap, np.nan, values), sums["signed"].to_numpy()),
            np.where(is_gap, sums["gap_flags"].to_numpy(), flags),
        )
        for name in _EXTREMES if grid.extremes and not shape.text else ():
            extremes = shape.tidy(sums[name].to_numpy(), sums["signed"].to_numpy())
            table = table.with_columns(pl.Series(name, extremes, nan_to_null=True))
        return table.filter(~(is_gap & (cells == self._divided)))

    def _table(self, times: Integers, values: Floats, flags: Integers) -> pl.DataFrame:
        kinds = pl.Series(flags).unique().sort()
        names = pl.Series(map(_quality_name, kinds), dtype=pl.String).gather(np.searchsorted(kinds.to_numpy(), flags))
        return pl.DataFrame(
            {"time": pl.Series(times).cast(SCHEMA["time"]), **self._line.columns(values, self._shape), "quality": names}
        )


def _quality_name(flags: int) -> str:
    name = quality_name(flags)
    return f"{name}|partial".removeprefix("good|") if flags & PARTIAL else name


_EXTREMES = {"min": np.minimum, "max": np.maximum}
_COMBINE = {
    "cell": pl.Expr.first,
    "covered": pl.Expr.sum,
    "weight": pl.Expr.sum,
    "total": pl.Expr.sum,
    "area": pl.Expr.sum,
    "east": pl.Expr.sum,
    "north": pl.Expr.sum,
    "min": pl.Expr.min,
    "max": pl.Expr.max,
    "signed": pl.Expr.any,
    "gap": pl.Expr.all,
    "flags": pl.Expr.bitwise_or,
    "gap_flags": pl.Expr.bitwise_or,
}
