"""A row for each time and a column for each signal, as a model is trained on."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from swinggate_host.export.line import Integers, Line, Shape
from swinggate_sim.errors import UserError

MOST_CELLS = 100_000_000
ROW_COST = 4  # cells; what matching up a row's times takes
_ROW = ["time", "repeat"]


def check_size(rows: int, signals: int) -> None:
    if rows > (most := MOST_CELLS // (signals + ROW_COST)):
        raise UserError(
            f"--wide builds its rows in memory, and holds {most:,} at most with {signals:,} signals."
            " Give a longer --every, fewer signals or a shorter --start to --end, or leave out --wide."
        )


def wide_rows(
    points: Mapping[str, pl.DataFrame], shapes: Mapping[str, Shape | None], label: str | None, fill: bool
) -> pl.DataFrame:
    """One gateway's rows, by column name. A time that a signal has twice gets two rows.

    With `fill`, a signal that has a shape is read off its line at the other signals' times.
    """
    keyed = {name: _keyed(table) for name, table in points.items()}
    known = pl.col("value").is_not_null() | pl.col("text").is_not_null()
    # Without a grid, gap markers are what shows where a run ends. A labelled row needs a value.
    timed = [table.filter(known) if label else table for name, table in keyed.items() if name != label]
    rows = pl.concat(table.select(_ROW) for table in timed).unique().sort(_ROW)
    check_size(len(rows), len(keyed))
    columns = [rows["time"]]
    for name, table in keyed.items():
        shape = shapes[name]
        kind = "text" if shape and shape.text else "value"
        own = rows.join(table.select(*_ROW, kind, "quality"), on=_ROW, how="left", maintain_order="left")
        column = own[kind]
        if fill and shape and len(table) and own["quality"].null_count():
            between = _read_line(table, shape, rows["time"].to_physical().to_numpy())[kind]
            column = column.zip_with(own["quality"].is_not_null(), between)
        columns.append(column.alias(name))
    table = pl.DataFrame(columns)
    return table.filter(table[label].is_not_null()) if label else table


def balanced(table: pl.DataFrame, label: str, seed: int) -> pl.DataFrame:
    """As many rows of each label as the rarest has, drawn at random and left in order."""
    if table.is_empty():
        return table
    draws = pl.DataFrame({"label": table[label], "draw": np.random.default_rng(seed).permutation(len(table))})
    rarest = draws["label"].unique_counts().min()
    return table.filter(draws.select(pl.col("draw").rank("ordinal").over("label") <= rarest).to_series())


def _keyed(table: pl.DataFrame) -> pl.DataFrame:
    if (np.diff(table["time"].to_physical().to_numpy()) > 0).all():
        return table.with_columns(repeat=pl.lit(0, pl.Int64))
    return table.with_columns(repeat=pl.int_range(pl.len()).over("time"))


def _read_line(points: pl.DataFrame, shape: Shape, times: Integers) -> dict[str, pl.Series]:
    line = Line(shape)
    segments = line.add(points, final=True)
    order = np.argsort(segments.start, kind="stable")
    found = segments.take(order[np.maximum(np.searchsorted(segments.start[order], times, "right") - 1, 0)])
    values = np.where((found.start <= times) & (times < found.end), found.value_at(times), np.nan)
    return line.columns(shape.tidy(values, found.signed))
