"""What the page shows of one inventory."""

from typing import Any

import polars as pl

from swinggate_host.report.gaps import Gaps
from swinggate_host.store.line import Line, Shape
from swinggate_host.store.signals import Quantity
from swinggate_host.wire.description import Channel
from swinggate_host.wire.shares import TOTAL, as_amounts, under_represented

MOST_BARS = 240
TOTALS = Shape(Quantity("number"))  # as a line, whose gaps are the inventory's


class InventoryView:
    """Give it an inventory's decoded entries in order. Reports merge into bars once there are too many to draw."""

    def __init__(self, title: str, channel: Channel, gaps: Gaps | None = None) -> None:
        self.title, self.channel, self.gaps = title, channel, gaps or Gaps()
        self._line = Line()
        self.reports = 0
        self._slice_us = 1
        self._previous: int | None = None  # the last report's time, unless a gap came after it
        schema = {"slice": pl.Int64, "point": pl.String, "start": pl.Int64, "end": pl.Int64, "value": pl.Float64}
        self._bars = pl.DataFrame(schema=schema)

    def add(self, table: pl.DataFrame, channel: Channel) -> None:
        # A report covers the time since the one before. After a gap, its start is unknown.
        end = pl.col("time").to_physical()
        mark = pl.when(pl.col("value").is_not_null()).then(end)
        heads = table.filter((pl.col("point") == TOTAL) | pl.col("value").is_null())
        if heads.height:
            for segments in self._line.add(heads, TOTALS):
                self.gaps.add(segments)
            starts = heads.select("reading", "value", start=mark.shift(1, fill_value=self._previous))
            self._previous = heads.select(mark.last()).item()
            starts = starts.drop_nulls("value").drop("value")
            entries = as_amounts(table.filter(end.is_between(self.gaps.start, self.gaps.end, "left")), channel)
            self.reports += entries["reading"].n_unique()
            entries = entries.join(starts, on="reading", how="left", maintain_order="left")
            self._merge(entries.select(end.alias("slice"), "point", "start", end.alias("end"), "value"))

    def _merge(self, entries: pl.DataFrame) -> None:
        bars = pl.concat([self._bars, entries])
        ends = bars["end"].unique()
        while (ends // self._slice_us).n_unique() > MOST_BARS:
            self._slice_us *= 2
        self._bars = (
            bars.with_columns(slice=pl.col("end") // self._slice_us)
            .group_by("slice", "point", maintain_order=True)
            .agg(pl.min("start"), pl.max("end"), pl.sum("value"))
        )

    def content(self) -> dict[str, Any]:
        for segments in self._line.finish():
            self.gaps.add(segments)
        spans = self._bars.filter(pl.col("point") == TOTAL).sort("slice")
        places = {number: place for place, number in enumerate(spans["slice"])}
        amounts: dict[str, list[float]] = {}
        for number, point, value in self._bars.select("slice", "point", "value").iter_rows():
            amounts.setdefault(point, [0] * len(places))[places[number]] = round(value, 6)
        totals = amounts.pop(TOTAL, [])
        scarce = under_represented({name: sum(bars) for name, bars in amounts.items()})
        return {
            "name": self.title,
            "signal": self.channel.name,
            "gaps": self.gaps.content(),
            "unit": "seconds" if self.channel.by_time else "readings",
            "reports": self.reports,
            "starts": spans["start"].to_list(),
            "ends": spans["end"].to_list(),
            "totals": totals,
            "categories": [{"name": name, "bars": bars, "scarce": name in scarce} for name, bars in amounts.items()],
        }
