from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field

from swinggate.actions import inventory
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.maths.integers import SMALL
from swinggate.quality import ABSENT
from swinggate_common.errors import suggest
from swinggate_common.units import format_number
from swinggate_host.expressions import parse_expression
from swinggate_host.expressions.operands import find_asset, own_point, spare_point
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call, Name
from swinggate_host.model.parts import Asset, Signal
from swinggate_host.model.settings import AdapterSettings, Period, Text
from swinggate_host.model.slots import in_slots
from swinggate_host.wire.categories import category_name

USUAL_INTERVAL = Fraction(60)
SPECIAL_ENTRIES = 3  # the total, the missing and the other


class Inventory(AdapterSettings):
    """Counts an asset's readings by category. Its reports are an asset with this adapter's name."""

    type: Literal["inventory"]
    asset: Text
    """The asset to count."""
    data_set: Text | None = None
    """The point whose values are the categories. With neither this nor `expression`, there is only a total."""
    expression: str | None = None
    """An expression of the asset's points, whose results are the categories."""
    flush_size: Annotated[int, Field(ge=1, le=SMALL)] | None = None
    """Report after so many readings."""
    flush_interval: Period | None = None
    """Report this often. The default, without `flush_size`, is 1m."""
    output: Literal["count", "percentage"] = "count"
    """What to report for each category. `Total` is never a percentage."""
    weight: Literal["readings", "time"] = "readings"
    """`time` adds up the seconds spent in each category, for states that are logged on change."""
    absent: Literal["missing", "skip"] | None = None
    """What a reading without the point does. The default is `missing`; by time it is `skip`, so the state holds."""
    time_resolution: Period | None = None
    """The step of times in a report. The default is 1ms, or coarser if a window needs it."""
    max_categories: Annotated[int, Field(ge=1, le=1000)] = 64
    """Later ones count under `(other)`."""

    def plan(self, builder: Builder) -> None:
        if self.data_set is not None and self.expression is not None:
            raise builder.error("expression", "give either this or `data_set`.")
        if self.flush_size and self.flush_interval:
            raise builder.error("flush_size", "give either this or `flush_interval`.")
        asset = find_asset(builder, self.asset)
        category, categorise, reads = self._category(builder, asset)
        interval = Fraction(0) if self.flush_size else self.flush_interval or USUAL_INTERVAL
        ticks = builder.ticks(interval, "flush_interval", None)
        unit = self._time_unit(builder, interval) if self.weight == "time" else None
        percentage = self.output == "percentage"

        results = builder.add_asset(self.asset_name, interval or None)
        amounts = {"resolution": unit or Fraction(1), "unit": "s" if unit else "", "low": 0, "high": SMALL}
        total = builder.add_signal(results, "Total", in_report=True, step=True, **amounts)  # type: ignore[arg-type]
        known = _known_categories(category)
        for name in known.values():
            share = {"resolution": Fraction(1, 100), "unit": "%", "high": 10000} if percentage else {}
            builder.add_signal(results, name, in_report=True, step=True, **(amounts | share))  # type: ignore[arg-type]
        entries = self.max_categories + SPECIAL_ENTRIES if category else 1
        channel = builder.add_channel(
            category or total,
            name=results.name,
            asset=results.name,
            point="",
            kind="report",
            unit=total.unit,
            period=1,
            category_kind=category.kind if category else None,
            total_resolution=format_number(total.resolution),
            percentage=percentage,
            by_time=bool(unit),
            entries=entries,
        )
        channel.signals = results.signals
        table = category.table if category else None
        named = {
            inventory.POINT: category.at if category else 0,
            inventory.IS_TEXT: bool(table),
            inventory.SKIPS_ABSENT: ABSENT if (self.absent or ("skip" if unit else "missing")) == "skip" else 0,
            inventory.CAPACITY: self.max_categories if category else 0,
            inventory.FLUSH_SIZE: self.flush_size or SMALL,
            inventory.INTERVAL_ERA: ticks >> TICK_BITS,
            inventory.INTERVAL_TICK: ticks & TICK_MASK,
            inventory.UNIT: builder.ticks(unit, "time_resolution") if unit else 0,
        }
        settings = in_slots(named, inventory.SETTINGS_END)
        arguments = (settings, channel.number, percentage, results, list(known), table)
        call = Call("swinggate.actions.inventory.Inventory", *arguments)
        if categorise:
            call = Call("swinggate.actions.inventory.ExpressionInventory", categorise, *arguments)
        channel.maker = builder.add_adapter(
            call,
            reads=reads,
            consumes=[asset],
            produces=[results],
            knows_decades=True,
        )
        builder.reserve_points(entries + 1)
        builder.features.add("WITH_REPORTS")
        if category and not table:
            builder.features.add("WITH_NUMBER_CATEGORIES")
        if unit:
            builder.features.add("WITH_TIME_WEIGHT")

    def _category(self, builder: Builder, asset: Asset) -> tuple[Signal | None, Name | None, list[Signal]]:
        """The point that holds each reading's category, any kernel that fills it in, and the signals read."""
        if self.data_set is not None:
            point = _point_of(builder, asset, self.data_set, "data_set")
            return point, None, [point]
        if self.expression is None:
            return None, None, []
        expression = parse_expression(builder, "expression", self.expression)
        operands = {name: _point_of(builder, asset, name, "expression") for name in expression.names}
        category = expression.add_result(builder, asset, spare_point(asset), operands)
        category.hidden = True
        return category, expression.compile(builder, operands, category), list(dict.fromkeys(operands.values()))

    def _time_unit(self, builder: Builder, interval: Fraction) -> Fraction:
        unit = self.time_resolution or max(builder.tick, Fraction(1, 1000) // builder.tick * builder.tick)
        while not self.time_resolution and interval / unit > SMALL:
            unit *= 10
        return unit


def _point_of(builder: Builder, asset: Asset, name: str, key: str) -> Signal:
    if point := own_point(asset, name):
        return point
    if any(name == signal.name for signal in builder.signals):
        remedy = f"Bring it into {asset.name!r} with a `compute` or `label` filter."
    else:
        remedy = suggest(name, [signal.point for signal in asset.signals if not signal.hidden])
    raise builder.error(key, f"{asset.name!r} has no {name!r}. {remedy}")


def _known_categories(category: Signal | None) -> dict[int, str]:
    """Those that the plan can name, by key. Other actions can read their counts."""
    if category and category.kind == "boolean":
        return {0: "false", 1: "true"}
    labels = category.table.known if category and category.table else []
    return {labels.index(label): name for name, label in {category_name(label): label for label in labels}.items()}
