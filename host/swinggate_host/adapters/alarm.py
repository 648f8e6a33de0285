from fractions import Fraction
from math import ceil, floor
from typing import Literal

from swinggate.actions import alarm
from swinggate.core.clock import TICK_MASK
from swinggate_common.units import format_number
from swinggate_host.adapters.checks import ranked
from swinggate_host.adapters.concentrating import child_name
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call
from swinggate_host.model.parts import Signal
from swinggate_host.model.settings import Duration, Number, Selecting, by_asset
from swinggate_host.model.slots import from_slot, in_slots, with_entries, zeroed

REPEAT = Fraction(1)  # seconds between results that change nothing


class Alarm(Selecting):
    """An alarm on each selected signal, as `<name>.<point>`: true while it is raised, and bad while that is unknown."""

    type: Literal["alarm"]
    above: Number | None = None
    """A value over this raises it. With neither this nor `below`, it watches booleans, and true raises it."""
    below: Number | None = None
    """A value under this raises it."""
    clear: Number | None = None
    """Once raised, it stays so until a value comes back to this. The default is the limit itself."""
    delay: Duration = Fraction(0)
    """How long every value must have been past the limit, before it is raised."""

    def plan(self, builder: Builder) -> None:
        limit = self.below if self.above is None else self.above
        if self.above is not None and self.below is not None:
            raise builder.error("below", "give either this or `above`. For both limits, add a second alarm.")
        if self.clear is not None and (limit is None or (self.clear - limit) * (1 if self.below is None else -1) > 0):
            raise builder.error("clear", "it must be at or under `above`, or at or over `below`.")
        kind = "boolean" if limit is None else "number"
        assets = by_asset([signal for signal in self.select(builder) if signal.kind == kind])
        if not assets and limit is None:
            raise builder.error("above", "missing. Give `above` or `below`, or select a boolean.")
        if not assets:
            raise builder.error("signals", "none of these is a number. Select others, or remove the limit.")
        if limit is not None and self.clear is None and not self.delay:
            builder.warn("clear", "noise at the limit will make this alarm chatter. Give `clear`, or a `delay`.")
        for asset, signals in assets.items():
            self._plan_asset(builder, child_name(self.asset_name, asset.name if len(assets) > 1 else ""), signals)

    def _plan_asset(self, builder: Builder, name: str, signals: list[Signal]) -> None:
        watches = [self._watch(builder, signal) for signal in signals]
        source = signals[0].asset
        results = builder.add_asset(name, max(source.period * builder.tick, REPEAT) if source.period else None)
        for signal in signals:
            builder.add_signal(results, signal.point, kind="boolean", is_urgent=True, meta=dict(signal.meta))
        settings = {
            alarm.IS_LOW: self.below is not None,
            alarm.DELAY: builder.ticks_covering(self.delay, "delay"),
            alarm.REPEAT: min(REPEAT // builder.tick, TICK_MASK),
        }
        state = with_entries(settings, alarm.WATCHES, alarm.STATE_END, watches)
        call = Call("swinggate.actions.alarm.Alarm", state, results)
        builder.add_adapter(call, reads=signals, produces=[results], counters=["raised"], knows_decades=True)

    def _watch(self, builder: Builder, signal: Signal) -> list[int]:
        key, limit = ("above", self.above or Fraction(0)) if self.below is None else ("below", self.below)
        watch = zeroed(alarm.WATCH) | {alarm.POINT: signal.at}
        watch |= from_slot(alarm.LIMIT, self._threshold(builder, signal, key, limit))
        clear = limit if self.clear is None else self.clear
        watch |= from_slot(alarm.CLEAR, self._threshold(builder, signal, "clear", clear))
        return in_slots(watch, alarm.WATCH)

    def _threshold(self, builder: Builder, signal: Signal, key: str, limit: Fraction) -> tuple[int, int]:
        """The greatest value on the limit's lower side. The limit itself is on the safe one."""
        steps = limit / signal.resolution - signal.bias
        greatest, (low, high) = floor(steps) if self.below is None else ceil(steps) - 1, signal.reach
        if not low <= greatest < high:
            least, most = (format_number((each + signal.bias) * signal.resolution) for each in (low, high))
            problem = f"{signal.name!r} runs from {least} to {most}, so it can never cross this"
            raise builder.error(key, f"{problem}. Give a limit within that, or select other signals.")
        return ranked(greatest, floor)
