"""A row for each time and a column for each signal, as a model is trained on."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from swinggate_host.export.steps import Steps
from swinggate_host.store.extract import Span
from swinggate_host.store.line import Integers, Line, Shape
from swinggate_host.wire.table import SCHEMA

CELLS_AT_ONCE = 2_000_000
ROW_COST = 4  # cells; what matching up a row's times takes
FEWEST_ROWS = 4000  # at once, since each column has a fixed cost
_ROW = ["time", "repeat"]
_NO_POINTS = SCHEMA.to_frame().select("time", "value", "text", "quality")


@dataclass
class WideColumn:
    """Points in order. Those of a stretch with a shape have a line, which is read at the other columns' times."""

    is_text: bool
    stretches: list[tuple[pl.DataFrame, Shape | None]] = field(default_factory=list)


def rows_at_once(columns: int) -> int:
    return max(FEWEST_ROWS, CELLS_AT_ONCE // (columns + ROW_COST))


def periods(
    spans: Collection[Span], start: int, end: int, steps: Steps, fits: Callable[[int, int], bool]
) -> Iterator[tuple[int, int]]:
    """Halves a time, between cells, until each part fits. Later parts in which no boot ran are left out."""

    def edge(time: int, cells_on: int) -> int:
        return int(steps.start_of(steps.cell_at(time) + cells_on))

    def halves(low: int, high: int) -> Iterator[tuple[int, int]]:
        first, stop = steps.cell_at(low), steps.cell_at(high - 1) + 1
        if stop - first < 2 or fits(low, high):
            yield low, high
            return
        middle = int(steps.start_of((first + stop) // 2))
        for half in (low, middle), (middle, high):
            if half[0] == start or any(span.meets(edge(half[0], -1), half[1]) for span in spans):
                yield from halves(*half)

    if spans:
        low = max(start, edge(min(span.first for span in spans), 0))
        high = min(end, edge(max(low, *(span.last for span in spans)), 2))
        yield from halves(low, high) if low < high else ()


def wide_rows(columns: Mapping[str, WideColumn], label: str | None) -> pl.DataFrame:
    """One gateway's rows. A time that a signal has twice gets two rows."""
    keyed = {name: _keyed(column) for name, column in columns.items()}
    known = pl.col("value").is_not_null() | pl.col("text").is_not_null()
    # Without a grid, gap markers are what shows where a run ends. A labelled row needs a value.
    timed = [table.filter(known) if label else table for name, table in keyed.items() if name != label]
    rows = pl.concat(table.select(_ROW) for table in timed or [_keyed(WideColumn(False))]).sort(_ROW)
    rows = rows.filter(pl.any_horizontal(pl.col(_ROW).ne_missing(pl.col(_ROW).shift())))
    times = rows["time"].to_physical().to_numpy()
    cells = [rows["time"]]
    for name, table in keyed.items():
        kind = "text" if columns[name].is_text else "value"
        values = table[kind].clear(len(rows))
        for between in _read_line(columns[name], times):
            values = between[kind].fill_null(values)
        own = table["time"].to_physical().to_numpy()
        places = np.searchsorted(times, own) + table["repeat"].to_numpy()
        has_row = places < np.searchsorted(times, own, "right")
        cells.append(values.scatter(places[has_row], table[kind].filter(has_row)).alias(name))
    table = pl.DataFrame(cells)
    return table.filter(table[label].is_not_null()) if label else table


def row_qualities(columns: Iterable[WideColumn], times: pl.Series) -> pl.Series:
    """`partial` where any cell is, or has a gap. A total's value does not show that something is missing."""
    points = pl.concat([_NO_POINTS, *(points for column in columns for points, _ in column.stretches)])
    short = points.filter(pl.col("quality").str.contains(r"\b(partial|bad)\b"))["time"]
    return pl.Series(["good", "partial"]).gather(times.is_in(short.implode()).cast(pl.UInt32))


def balanced(tables: Callable[[], Iterable[pl.DataFrame]], label: str, seed: int) -> Iterator[pl.DataFrame]:
    """As many rows of each label as the rarest has, drawn at random and left in order. It reads the tables twice."""
    unseen: Counter[str] = Counter()
    for table in tables():
        unseen += label_counts(table[label])
    wanted = dict.fromkeys(unseen, min(unseen.values(), default=0))
    random = np.random.default_rng(seed)
    for table in tables():
        if table.is_empty():
            yield table
            continue
        taken = {}
        for name, count in sorted(label_counts(table[label]).items()):
            unseen[name] -= count
            taken[name] = int(random.hypergeometric(count, unseen[name], wanted[name]))
            wanted[name] -= taken[name]
        draws = pl.DataFrame({"label": table[label], "draw": random.permutation(len(table))})
        quota = pl.col("label").replace_strict(taken, return_dtype=pl.Int64)
        yield table.filter(draws.select(pl.col("draw").rank("ordinal").over("label") <= quota).to_series())


def label_counts(labels: pl.Series) -> Counter[str]:
    return Counter(dict(labels.alias("label").value_counts().rows()))


def _keyed(column: WideColumn) -> pl.DataFrame:
    table = pl.concat([_NO_POINTS, *(points.select(_NO_POINTS.columns) for points, _ in column.stretches)])
    if (np.diff(table["time"].to_physical().to_numpy()) > 0).all():
        return table.with_columns(repeat=pl.lit(0, pl.Int64))
    return table.with_columns(repeat=pl.int_range(pl.len()).over("time"))


def _read_line(column: WideColumn, times: Integers) -> Iterator[dict[str, pl.Series]]:
    """The values at these times of each part of its line."""
    line = Line()
    parts = [segments for points, shape in column.stretches if shape for segments in line.add(points, shape)]
    # Gaps are left out: where time stepped back, one would hide a line that covers the same time.
    for segments in filter(lambda each: len(each.start), (each.take(~np.isnan(each.value)) for each in parts)):
        order = np.argsort(segments.start, kind="stable")
        # The times are in order, so each segment takes those up to the next one's start.
        counts = np.diff(np.searchsorted(times, segments.start[order][1:]), prepend=0, append=len(times))
        # Of those that have started, the one that ends last covers a time if any does.
        ends = segments.end[order]
        longest = np.maximum.accumulate(np.where(ends == np.maximum.accumulate(ends), np.arange(len(ends)), 0))
        found = np.repeat(order[longest], counts)
        since = times - segments.start[found]
        values = segments.value[found] + segments.slope[found] * since
        values[(since < 0) | (times >= segments.end[found])] = np.nan
        yield line.columns(segments.shape.tidy(values, segments.signed[found]), segments.shape)
