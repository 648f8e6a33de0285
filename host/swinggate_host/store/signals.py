"""A signal as one boot described it. A deploy can change any of that, and what was stored before keeps its own."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, Self

from swinggate_host.wire.description import Channel, Description


class Quantity(NamedTuple):
    """What a signal's values mean. Those of two quantities never share a window, a column or a plot."""

    kind: str
    unit: str = ""
    wrap: float | None = None  # an angle's full turn

    @classmethod
    def of(cls, channel: Channel) -> Self:
        if channel.kind == "report":
            return cls("report", "% of " * channel.percentage + ("seconds" if channel.by_time else "readings"))
        return cls("number", channel.unit, _as_float(channel.wrap)) if channel.kind == "number" else cls(channel.kind)


@dataclass(frozen=True)
class StoredSignal:
    """An inventory is one signal of kind "report"."""

    gateway: str
    name: str
    asset: str
    point: str
    kind: str
    unit: str
    step: bool
    wrap: float | None
    door: str | None
    deviation: float | None
    period_us: int | None  # between samples, if that is known to be more than a tick
    channel: Channel  # all the rest
    entries: list[str] = field(default_factory=list)  # a report's signals, such as inventory.Total

    @classmethod
    def of(cls, about: Description, channel: Channel) -> Self:
        names = (about.gateway, channel.name, channel.asset, channel.point, channel.kind, channel.unit)
        line = (channel.step, _as_float(channel.wrap), channel.door, _as_float(channel.deviation))
        return cls(*names, *line, channel.period * about.tick_ns // 1000 if channel.period > 1 else None, channel)

    @property
    def quantity(self) -> Quantity:
        return Quantity.of(self.channel)


def titles(series: Iterable[tuple[str, Quantity]]) -> dict[tuple[str, Quantity], str]:
    """Each one's name, with its unit or kind where the name has several quantities."""
    quantities: dict[str, dict[Quantity, None]] = {}
    for name, quantity in series:
        quantities.setdefault(name, {})[quantity] = None
    return {
        (name, quantity): f"{name} [{quantity.unit or quantity.kind}]" if len(own) > 1 else name
        for name, own in quantities.items()
        for quantity in own
    }


def _as_float(decimal: str | None) -> float | None:
    return None if decimal is None else float(Fraction(decimal))
