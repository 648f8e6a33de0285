"""Filters that change when a reading was taken. Timers still run on when it arrived."""

from fractions import Fraction
from typing import Literal

from swinggate.core.clock import TICK_MASK
from swinggate.filters import sensor_clock
from swinggate_common.units import describe_duration, format_number, power_of_ten_within
from swinggate_host.model.builder import DEFAULT_RESOLUTION, Builder
from swinggate_host.model.code import Call, Words
from swinggate_host.model.parts import Signal
from swinggate_host.model.selectors import find_signal
from swinggate_host.model.settings import AdapterSettings, Offset, Period, Positive, Selecting, Text, by_asset
from swinggate_host.model.slots import in_slots

COUNTERS = {sensor_clock.REANCHORED: "anchored anew", sensor_clock.UNTIMED: "without a clock"}
LONG_ENOUGH = 365 * 86400  # seconds that a clock without a wrap should be able to count


class Shift(Selecting):
    """Moves every reading of the selected assets by a fixed time."""

    type: Literal["shift"]
    by: Offset
    """Added to each time. A sensor that reports 2 s late needs `-2s`."""

    def periods(self) -> list[Fraction]:
        return [abs(self.by)]

    def plan(self, builder: Builder) -> None:
        shift = builder.eras(builder.ticks(self.by, "by", None), "by")
        for asset, signals in by_asset(self.select(builder)).items():
            for left in (signal for signal in asset.signals if signal not in signals and not signal.hidden):
                problem = f"a reading has one time, so {left.name!r} would move too"
                raise builder.error("signals", f"{problem}. Select all of {asset.name!r}.")
            builder.add_adapter(Call("swinggate.filters.shift.Shift", Words(shift)), rewrites=asset.signals)


class TimeFromPoint(AdapterSettings):
    """Times an asset's readings by the sensor's own clock, counting from the first reading's arrival."""

    type: Literal["time"]
    point: Text
    """The signal that holds the sensor's clock. Where it is bad or absent, the reading is flagged `bad_time`."""
    unit: Period
    """How long one count of that clock is, such as `1ms`."""
    wrap: Positive | None = None
    """The count at which the clock returns to 0, such as 65536. Any other step back is a reset."""
    max_skew: Period = Fraction(10)
    """A reading whose clock is further than this from its arrival anchors it anew, and is flagged `suspect_time`."""

    def plan(self, builder: Builder) -> None:
        signal = find_signal(builder, self.point, "point")
        if signal.kind != "number":
            raise builder.error("point", f"{signal.name!r} is not a number. Name the point that counts time.")
        ticks = signal.resolution * self.unit / builder.tick
        wrap = (self.wrap or 0) / signal.resolution
        if signal.resolution == DEFAULT_RESOLUTION and not signal.rewritten and not builder.wished_resolutions:
            # Steps finer than a tick would only fill 32 bits sooner. The next planning pass checks the new ones.
            useful = power_of_ten_within(min(Fraction(1), builder.tick / self.unit))
            builder.needs[signal.name] = max(DEFAULT_RESOLUTION, useful)
        else:
            self._check_steps(builder, signal, ticks, wrap)
        skew = builder.ticks_covering(self.max_skew, "max_skew")
        settings = {
            sensor_clock.POINT: signal.at,
            sensor_clock.STEPS: ticks.denominator,
            sensor_clock.TICKS: ticks.numerator,
            sensor_clock.WRAP_HIGH: int(wrap) >> 16,
            sensor_clock.WRAP_LOW: int(wrap) & 0xFFFF,
            sensor_clock.SKEW: skew,
        }
        words = in_slots(settings, sensor_clock.SETTINGS_END, sensor_clock.COUNTERS)
        builder.add_adapter(
            Call("swinggate.filters.sensor_clock.SensorClock", words),
            reads=[signal],
            rewrites=signal.asset.signals,
            counters=in_slots(COUNTERS, sensor_clock.COUNTERS),
            knows_decades=True,
        )

    def _check_steps(self, builder: Builder, signal: Signal, ticks: Fraction, wrap: Fraction) -> None:
        step = f"steps of {format_number(signal.resolution)}"
        if ticks.numerator * ticks.denominator > TICK_MASK:
            raise builder.error("unit", f"{step} of this unit are too far from the tick. Round it, or set `tick`.")
        if wrap.denominator != 1 or wrap > 2**32:
            problem = f"{signal.name!r} cannot count to this in 32 bits and {step}"
            raise builder.error("wrap", f"{problem}. Set its `resolution` to the clock's own step.")
        most = (signal.high + signal.bias + 1) * signal.resolution
        if most < (self.wrap or LONG_ENOUGH / self.unit):
            lasts = describe_duration(float(most * self.unit))
            builder.warn("point", f"{signal.name!r} can count for {lasts}. Later readings are flagged `bad_time`.")
