"""Plans the firmware's windows on readings and points, through which users' code sees names and values."""

from collections.abc import Mapping
from fractions import Fraction

from swinggate_host.plan.builder import Builder
from swinggate_host.plan.code import Call
from swinggate_host.plan.model import Asset, Offer, Signal, Table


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


def channels_of(builder: Builder, offers: list[Offer]) -> dict[int, tuple[object, ...]]:
    channels: dict[int, tuple[object, ...]] = {}
    for offer in offers:
        channel = offer.channel
        table = None if channel.table is None else builder.tables[channel.table]
        scale = _scale(channel.category_kind or channel.kind, Fraction(channel.resolution), channel.bias, table=table)
        total = amount = None
        if channel.kind == "report":
            total = _scale("number", Fraction(channel.total_resolution))
            amount = _scale("number", Fraction(1, 100)) if channel.percentage else total
        channels[offer.number] = (channel.name, scale, channel.grids or [1], total, amount)
    return channels


def _scale(kind: str, step: Fraction, bias: int = 0, low: int = 0, high: int = 0, table: Table | None = None) -> Call:
    denominator = 0 if kind == "boolean" else step.denominator
    return Call("swinggate.values.Scale", step.numerator, denominator, bias, low, high, table)
