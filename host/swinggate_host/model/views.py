"""Plans the firmware's windows on readings and points, through which users' code sees names and values."""

from collections.abc import Mapping
from fractions import Fraction

from swinggate.core import named_point
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call
from swinggate_host.model.parts import Asset, LabelTable, PlannedChannel, Signal
from swinggate_host.model.slots import in_slots


def tick_us(builder: Builder) -> int:
    return int(builder.tick * 10**6)


def reading_of(builder: Builder, asset: Asset | None, signals: Mapping[str, Signal], writable: bool) -> Call:
    points = {
        name: (each.at, _scale(each.kind, each.resolution, each.bias, *each.reach, each.table))
        for name, each in signals.items()
    }
    return Call("swinggate.reading.Reading", asset.name if asset else "", asset, points, tick_us(builder), writable)


def by_point(signals: list[Signal]) -> dict[str, Signal]:
    return {signal.point: signal for signal in signals if not signal.hidden}


def channels_of(builder: Builder, channels: list[PlannedChannel]) -> dict[int, tuple[object, ...]]:
    views: dict[int, tuple[object, ...]] = {}
    for channel in channels:
        description = channel.description
        table = None if description.table is None else builder.tables[description.table]
        scale = _scale(
            description.category_kind or description.kind,
            Fraction(description.resolution),
            description.bias,
            table=table,
        )
        total = amount = None
        if description.kind == "report":
            total = _scale("number", Fraction(description.total_resolution))
            amount = _scale("number", Fraction(1, 100)) if description.percentage else total
        parts = {
            named_point.NAME: description.name,
            named_point.SCALE: scale,
            named_point.GRIDS: description.grids or [1],
            named_point.TOTAL_SCALE: total,
            named_point.AMOUNT_SCALE: amount,
        }
        views[channel.number] = tuple(in_slots(parts, named_point.CHANNEL_PARTS))
    return views


def _scale(
    kind: str, step: Fraction, bias: int = 0, low: int = 0, high: int = 0, table: LabelTable | None = None
) -> Call:
    denominator = 0 if kind == "boolean" else step.denominator
    return Call("swinggate.core.values.Scale", step.numerator, denominator, bias, low, high, table)
