"""Puts one signal on a grid of times, in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from swinggate.quality import SUSPECT_TIME
from swinggate_common.errors import UserError
from swinggate_host.export.request import TOTALS
from swinggate_host.export.steps import HOUR, Steps
from swinggate_host.export.totals import Counter, Counts, share_on
from swinggate_host.store.clock import FOREVER
from swinggate_host.store.line import Integers, Line, Mask, Segments, Shape
from swinggate_host.store.signals import Quantity
from swinggate_host.wire.table import SCHEMA, quality_name

ROWS_A_TABLE = 1 << 17
FEWEST_ROWS = 1000  # in a table but the last, since each has a fixed cost
MOST_ROWS = 100_000_000  # of one signal
PARTIAL = 1 << 40
HOUR_PLACES = 10  # decimals, which tell microseconds apart

# Arrays of one length, by name. A polars query would cost more than the whole of a short signal's sums.
Columns = dict[str, NDArray[Any]]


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

    def __init__(self, grid: Grid) -> None:
        self._line, self._grid, self._counter = Line(), grid, Counter()
        self._shape = Shape(Quantity("number"))  # of the open window
        self._open_window: Columns | None = None  # sums so far, of the window that later points may add to
        self._waiting: list[Columns] = []  # finished rows, of the open window's quantity
        self._divided: int | None = None  # the last window in which the quantity changed
        self._side = 0  # of the last point: before the grid, in it, or after it
        self._rows = 0

    def add(self, points: pl.DataFrame, shape: Shape) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        return self._resample(self._line.add(points, shape))

    def finish(self) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        yield from self._resample(self._line.finish())
        self._close_window()
        yield from self._table()

    def _resample(self, parts: Iterable[Segments]) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        if self._grid.method == "delta":
            parts = map(self._counter.count, parts)
        for segments in parts:
            # Time that steps back over an end of the grid may return to the open window, but it has been in others.
            sides = np.append(self._side, np.searchsorted([self._grid.start, self._grid.end], segments.start, "right"))
            self._side, first = sides[-1], 0
            for step_back in np.flatnonzero(sides[1:] < sides[:-1]):
                yield from self._add_pass(segments.take(slice(first, step_back)))
                self._close_window()
                self._divided, first = None, int(step_back)
            yield from self._add_pass(segments.take(slice(first, None)))

    def _add_pass(self, segments: Segments) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        for pieces, cells in self._pieces(segments):
            shape = pieces.shape
            if shape.quantity != self._shape.quantity:
                self._change_quantity(int(cells[0]))
                yield from self._table()
            elif self._open_window:
                shape = replace(shape, places=max(shape.places, self._shape.places))
            self._shape = shape
            if self._grid.method == "interpolate":
                times = self._grid.steps.start_of(cells)
                values = shape.tidy(pieces.value_at(times), pieces.signed)
                self._waiting.append({"time": times, "value": values, "flags": pieces.flags})
            else:
                self._add_to_windows(self._measure(pieces, cells))
            if sum(len(rows["time"]) for rows in self._waiting) >= FEWEST_ROWS:
                yield from self._table()

    def _add_to_windows(self, pieces: Columns) -> None:
        """Where time stepped back, a cell has a second window."""
        if self._open_window:
            pieces = _joined([self._open_window, pieces])
        sums = _summed_by_label(pieces) if self._shape.text else _summed(pieces, _firsts(pieces["cell"]))
        last = _firsts(sums["cell"])[-1]
        self._open_window = _rows(sums, np.arange(last, len(sums["cell"])))
        if last:
            self._waiting.append(self._windows(_rows(sums, slice(last))))

    def _change_quantity(self, cell: int) -> None:
        """Of a window's two parts, one that has only a gap gives way to the other."""
        if (sums := self._open_window) and sums["cell"][0] == cell:
            if sums["gap"].all():
                self._open_window = None
            else:
                self._divided = cell
        self._close_window()

    def _close_window(self) -> None:
        if self._open_window:
            self._waiting.append(self._windows(self._open_window))
            self._open_window = None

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

    def _measure(self, pieces: Segments, cells: Integers) -> Columns:
        grid, shape = self._grid, self._shape
        start = np.maximum(pieces.start, np.maximum(grid.steps.start_of(cells), grid.start))
        end = np.minimum(pieces.end, np.minimum(grid.steps.start_of(cells + 1), grid.end))
        is_gap = np.isnan(pieces.value)
        first, last = pieces.value_at(start), pieces.value_at(end)
        covered = np.where(pieces.joined, end - start, 0)
        # A lone point spans no time, so it counts only in a window that has nothing else.
        weight = np.where(is_gap, 0, np.maximum(covered, 1e-18))
        columns: Columns = {"cell": cells, "covered": covered, "weight": weight, "signed": pieces.signed}
        columns |= {"gap": is_gap, "flags": np.where(is_gap, 0, pieces.flags), "gap_flags": pieces.flags}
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
        for name in columns.keys() & {"total", "area", "east", "north"}:
            columns[name][is_gap] = 0
        return columns

    def _windows(self, sums: Columns) -> Columns:
        """The rows of whole windows."""
        shape, grid = self._shape, self._grid
        if shape.text:
            firsts = _firsts(sums["cell"])
            values = sums["label"][np.lexsort((-sums["weight"], _run_numbers(sums["cell"])))[firsts]]  # held longest
            sums = _summed(sums, firsts)
        elif grid.method in TOTALS:
            values = sums["total"]
            shape = replace(shape, quantity=Quantity("number"))  # a total does not wrap
            shape = shape if grid.method == "delta" else replace(shape, places=max(shape.places, HOUR_PLACES))
        elif grid.method != "mean":
            values = sums[grid.method]
        elif shape.wrap:
            values = np.arctan2(sums["north"], sums["east"]) * shape.wrap / (2 * np.pi)
        else:
            values = sums["area"] / np.where(sums["gap"], 1, sums["weight"])
        is_gap, cells = sums["gap"], sums["cell"]
        starts, ends = grid.steps.start_of(cells), grid.steps.start_of(cells + 1)
        flags = np.where(is_gap, sums["gap_flags"], sums["flags"] | (sums["covered"] < ends - starts) * PARTIAL)
        rows = {"time": starts, "value": shape.tidy(np.where(is_gap, np.nan, values), sums["signed"]), "flags": flags}
        if grid.extremes and not shape.text:
            rows |= {name: shape.tidy(sums[name], sums["signed"]) for name in _EXTREMES}
        return rows if self._divided is None else _rows(rows, ~(is_gap & (cells == self._divided)))

    def _table(self) -> Iterator[tuple[Quantity, pl.DataFrame]]:
        """Of the rows that are waiting, if any are."""
        if not self._waiting:
            return
        rows, self._waiting = _joined(self._waiting), []
        kinds = np.unique(rows["flags"][_firsts(rows["flags"])])
        names = pl.Series([_quality_name(flags) for flags in kinds.tolist()], dtype=pl.String)
        columns = {"time": pl.Series(rows["time"]).cast(SCHEMA["time"])}
        columns |= self._line.columns(rows["value"], self._shape)
        columns["quality"] = names[np.searchsorted(kinds, rows["flags"])]
        columns |= {name: pl.Series(rows[name], nan_to_null=True) for name in _EXTREMES if name in rows}
        yield self._shape.quantity, pl.DataFrame(columns)


def _joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _rows(columns: Columns, which: Integers | Mask | slice) -> Columns:
    return {name: column[which] for name, column in columns.items()}


def _changes(keys: Integers) -> Mask:
    changes = np.ones(len(keys), bool)
    changes[1:] = keys[1:] != keys[:-1]
    return changes


def _firsts(keys: Integers) -> Integers:
    """The place at which each run of one key starts."""
    return np.flatnonzero(_changes(keys))


def _run_numbers(keys: Integers) -> Integers:
    return np.cumsum(_changes(keys))


def _summed(pieces: Columns, firsts: Integers) -> Columns:
    return {name: _COMBINE[name].reduceat(column, firsts) for name, column in pieces.items()}


def _summed_by_label(pieces: Columns) -> Columns:
    """A row for each label of each window, in the order in which they first came."""
    labels = np.nan_to_num(pieces["label"] + 1).astype(np.int64)
    keys = _run_numbers(pieces["cell"]) * (labels.max() + 1) + labels
    _, first_places, which = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first_places[which], kind="stable")
    return _summed(_rows(pieces, order), _firsts(keys[order]))


def _quality_name(flags: int) -> str:
    name = quality_name(flags)
    return f"{name}|partial".removeprefix("good|") if flags & PARTIAL else name


_EXTREMES = {"min": np.minimum, "max": np.maximum}
_COMBINE: dict[str, np.ufunc] = {
    **dict.fromkeys(("cell", "label", "min"), np.fmin),  # which passes over a gap's NaN
    **dict.fromkeys(("covered", "weight", "total", "area", "east", "north"), np.add),
    **dict.fromkeys(("signed", "flags", "gap_flags"), np.bitwise_or),
    "max": np.fmax,
    "gap": np.bitwise_and,
}
