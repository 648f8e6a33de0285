"""Quality checks: filters that change flags and leave values alone."""

from collections.abc import Callable
from fractions import Fraction
from math import ceil, floor
from typing import Literal

from swinggate import quality
from swinggate.core.clock import TICK_MASK
from swinggate.filters import flatline
from swinggate.filters import range as ranges
from swinggate.maths.decades import DECADE, multiplier
from swinggate_common.units import format_number
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call
from swinggate_host.model.parts import HIGHEST, LOWEST, Signal
from swinggate_host.model.settings import Number, Period, Selecting
from swinggate_host.model.slots import from_slot, in_slots, with_entries, zeroed

RANGE_FLAGS = {
    "bad": (quality.BAD | quality.UNDER_RANGE, quality.BAD | quality.OVER_RANGE),
    "suspect": (quality.SUSPECT | quality.UNDER_RANGE, quality.SUSPECT | quality.OVER_RANGE),
    "alarm": (quality.ALARM_LOW, quality.ALARM_HIGH),
}


class Range(Selecting):
    """Flags values outside a range. The limits themselves pass."""

    type: Literal["range"]
    min: Number | None = None
    """The least value that passes."""
    max: Number | None = None
    """The greatest value that passes."""
    flag: Literal["bad", "suspect", "alarm"] = "bad"
    """`bad` leaves a gap. `suspect` and `alarm` keep the value, with flags that say which limit it passed."""

    def plan(self, builder: Builder) -> None:
        if self.min is None and self.max is None:
            raise builder.error("max", "missing. Give `min`, `max` or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise builder.error("max", "it is below `min`. Swap them.")
        flags = dict(zip((ranges.UNDER, ranges.OVER), RANGE_FLAGS[self.flag], strict=True))
        for signals in self.numbers(builder).values():
            checks = [self._check(builder, signal) for signal in signals]
            builder.add_adapter(
                Call("swinggate.filters.range.Range", with_entries(flags, ranges.CHECKS, ranges.STATE_END, checks)),
                reads=signals,
                rewrites=signals,
                counters=["out of range"],
                knows_decades=True,
            )

    def _check(self, builder: Builder, signal: Signal) -> list[int]:
        least, most = min(signal.reach[0], LOWEST), max(signal.reach[1], HIGHEST)
        low = least if self.min is None else ceil(self.min / signal.resolution) - signal.bias
        high = most if self.max is None else self.max // signal.resolution - signal.bias
        if low > most or high < least:
            problem = f"{signal.name!r} cannot reach this range in steps of {format_number(signal.resolution)}"
            raise builder.error("min" if low > most else "max", f"{problem}. Give it a coarser `resolution`.")
        check = {ranges.POINT: signal.at}
        check[ranges.LOW_RANK], check[ranges.LOW] = ranked(max(low, least), ceil)
        check[ranges.HIGH_RANK], check[ranges.HIGH] = ranked(min(high, most), floor)
        return in_slots(check, ranges.CHECK)


def ranked(steps: int, rounded: Callable[[Fraction], int]) -> tuple[int, int]:
    """A limit's rank and stored value."""
    decades = 0
    while not LOWEST <= (stored := rounded(Fraction(steps, multiplier(decades)))) <= HIGHEST:
        decades += DECADE
    return -decades if stored < 0 else decades, stored


class Flatline(Selecting):
    """Flags a value that has stopped moving, until it moves again."""

    type: Literal["flatline"]
    duration: Period
    """How long a value may stay the same. A gap or a bad value starts the wait again."""
    tolerance: Number = Fraction(0)
    """A value within this of the last one that moved has not moved."""
    flag: Literal["suspect", "bad"] = "suspect"
    """`suspect` keeps the value, and `bad` leaves a gap. Both add the flag `flatline`."""

    def plan(self, builder: Builder) -> None:
        if self.tolerance < 0:
            raise builder.error("tolerance", "it cannot be negative.")
        ticks = ceil(self.duration / builder.tick)
        flags = quality.FLATLINE | (quality.BAD if self.flag == "bad" else quality.SUSPECT)
        settings = from_slot(flatline.DURATION, builder.eras(ticks, "duration")) | {flatline.FLAGS: flags}
        for signals in self.numbers(builder).values():
            checks = [self._check(builder, signal) for signal in signals]
            state = with_entries(settings, flatline.CHECKS, flatline.STATE_END, checks)
            builder.add_adapter(
                Call("swinggate.filters.flatline.Flatline", state),
                reads=signals,
                rewrites=signals,
                counters=["flat"],
                knows_decades=True,
            )

    def _check(self, builder: Builder, signal: Signal) -> list[int]:
        steps = self.tolerance // signal.resolution
        if steps >= TICK_MASK:
            raise builder.error("tolerance", f"it is too many steps of {signal.name!r}. Lower it.")
        return in_slots(zeroed(flatline.CHECK) | {flatline.POINT: signal.at, flatline.TOLERANCE: steps}, flatline.CHECK)
