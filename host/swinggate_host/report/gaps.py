"""A signal's gaps. Its shading, the tables and the totals all come from here, and so agree."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from swinggate.quality import BAD
from swinggate_common.units import describe_duration
from swinggate_host.report.page import Cell, Section, Table
from swinggate_host.store.clock import FOREVER
from swinggate_host.store.line import Segments
from swinggate_host.wire.payload import LOST, RESTART
from swinggate_host.wire.table import quality_name

MOST_SHADED = 2000  # past this, neighbours merge
LATEST = 200  # that are listed
SCHEMA = {"start": pl.Int64, "end": pl.Int64, "reason": pl.String, "points": pl.Int64, "count": pl.Int64}
Explain = Callable[[int], tuple[str, int | None]]
"""Why the points at a marker's time were lost, and how many."""

_POINTS = pl.when(pl.col("points").count() > 0).then(pl.sum("points"))


class Gaps:
    """One for each marker: from where the line was last known, to the next row. Each is cut to the range."""

    def __init__(self, start: int = -FOREVER, end: int = FOREVER, explain: Explain = lambda _: ("lost", None)) -> None:
        self.start, self.end, self._explain = start, end, explain
        self._known_until = FOREVER
        self._shaded = self._latest = self._totals = pl.DataFrame(schema=SCHEMA)
        self._slice_us = 1

    def add(self, segments: Segments) -> None:
        if not len(is_gap := np.isnan(segments.value)):
            return
        known_until = np.append(self._known_until, np.where(segments.joined | is_gap, segments.end, segments.start))
        self._known_until = int(known_until[-1])
        starts = np.minimum(known_until[:-1], segments.start)
        at = np.flatnonzero(is_gap & (starts < self.end) & ((segments.end > self.start) | (starts >= self.start)))
        if not len(at):
            return
        starts, flags = starts[at].clip(self.start), segments.flags[at]
        kinds, which = np.unique(flags, return_inverse=True)
        reasons = np.array([_reason(each) for each in kinds.tolist()], object)[which]
        points = np.full(len(at), None)
        for row in np.flatnonzero(flags & (LOST | RESTART) == LOST):
            reasons[row], points[row] = self._explain(int(segments.start[at[row]]))
        ends = np.maximum(starts, np.minimum(segments.end[at], self.end))
        columns = starts, ends, reasons.tolist(), points.tolist(), np.ones(len(at), np.int64)
        self._keep(pl.DataFrame(dict(zip(SCHEMA, columns, strict=True)), SCHEMA))

    def _keep(self, gaps: pl.DataFrame) -> None:
        sums = pl.min("start"), pl.max("end"), _POINTS, pl.sum("count")
        by_reason = pl.concat([self._totals, gaps]).group_by("reason", maintain_order=True)
        self._totals = by_reason.agg(sums).select(*SCHEMA)
        self._latest = pl.concat([self._latest, gaps]).tail(LATEST)
        self._shaded = pl.concat([self._shaded, gaps])
        if len(self._shaded) > MOST_SHADED:
            while (self._shaded["start"] // self._slice_us).n_unique() > MOST_SHADED:
                self._slice_us *= 2
            reason = pl.when(pl.n_unique("reason") == 1).then(pl.first("reason")).otherwise(pl.lit("several reasons"))
            by_slice = self._shaded.group_by(slice=pl.col("start") // self._slice_us, maintain_order=True)
            self._shaded = by_slice.agg(*sums, reason).select(*SCHEMA)

    def content(self) -> dict[str, Any]:
        """A gap that has not ended has no end."""
        end = pl.when(pl.col("end") < FOREVER).then("end")
        return {
            "count": self._totals["count"].sum(),
            "shaded": self._shaded.with_columns(end).rows(),
            "latest": self._latest.with_columns(end).rows(),
            "totals": self._totals.select("reason", "count", "points").rows(),
        }


def _reason(flags: int) -> str:
    return "restart" if flags & RESTART else quality_name(flags & ~BAD or BAD)


def add_gap_tables(section: Section) -> None:
    """And its total. Each plot's `gaps` hands over what the tables need."""
    plots = section.signals + section.inventories
    is_partial = any(plot.get("lacks_gaps") for plot in plots)
    section.facts["Gaps"] = "over " * is_partial + f"{sum(plot['gaps']['count'] for plot in plots):,}"
    totals: list[list[Cell]] = [[plot["name"], *row] for plot in plots for row in plot["gaps"].pop("totals")]
    latest = [(plot["name"], *row) for plot in plots for row in plot["gaps"].pop("latest")]
    if not totals:
        section.tables.append(Table("Losses", [], [], ["No signal has a gap in this time."]))
        return
    rows: list[list[Cell]] = [
        [name, reason, points, {"time": start}, "not ended" if end is None else describe_duration((end - start) / 1e6)]
        for name, start, end, reason, points, _ in sorted(latest, key=lambda gap: -gap[1])[:LATEST]
    ]
    partial: list[Cell] = ["There are more than these. Zoom in to count them all."] if is_partial else []
    cut: list[Cell] = ["A gap that crosses an end of the range is cut there."] if any(section.span) else []
    section.tables += [
        Table("Losses", ["Signal", "Reason", "Gaps", "Points lost"], totals, partial),
        Table("Latest gaps", ["Signal", "Reason", "Points lost", "From", "Length"], rows, cut),
    ]
