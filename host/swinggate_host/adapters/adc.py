from fractions import Fraction
from itertools import pairwise
from math import ceil, floor
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from swinggate.inputs import adc as firmware
from swinggate.maths.integers import SMALL
from swinggate.quality import BAD, OVER_RANGE, UNDER_RANGE
from swinggate_common.units import format_number, power_of_ten_within
from swinggate_host.adapters.adc_rates import can_be_carried, check_rate, plan_stream, streamed_rows, uses_dma
from swinggate_host.adapters.stalls import if_stalled, note_short_period
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import HARDWARE, Call, Words
from swinggate_host.model.parts import Asset
from swinggate_host.model.settings import Input, Number, Period, PointSettings, Positive
from swinggate_host.model.slots import in_slots

COUNTS = 4096
USUAL_REFERENCE = Fraction(33, 10)
LOOP_BROKEN, LOOP_FULL, LOOP_FAULT = Fraction(36, 10), 20, 21  # mA; NAMUR NE 43 sets the first and last
HURRIED_PERIOD = Fraction(1, 1000)
Pair = Annotated[list[Number], Field(min_length=2, max_length=2)]


class AdcPoint(PointSettings):
    pin: int
    """Its GPIO number."""
    volts: bool = False
    """Read it in volts. The default is 12-bit counts, from 0 to 4095."""
    shunt: Positive | None = None
    """The ohms of a 4-20 mA loop's resistor. It is then read in mA, and is bad under 3.6 or over 21."""
    calibration: Annotated[list[Pair], Field(min_length=2, max_length=32)] | None = None
    """Readings and their values, joined by straight lines: `[[4, 0], [20, 10]]` is 0 to 10 on a loop."""
    attenuation: Literal["0dB", "2.5dB", "6dB", "11dB"] | None = None
    """An ESP32's input range. The default is the widest, `11dB`."""


class Adc(Input):
    """Analog pins, sampled together at a fixed period."""

    type: Literal["adc"]
    period: Period
    """The time between readings. An RP2040 reads by DMA when this is under 10ms, or under 100ms with a spool."""
    points: dict[str, AdcPoint]
    """Its points, by name."""
    oversample: Literal[1, 2, 4, 8, 16, 32, 64] = 1
    """How many conversions are averaged for each sample."""
    reference: Positive | None = None
    """The volts at a Pico's ADC_VREF pin. The default is 3.3."""

    def periods(self) -> list[Fraction]:
        return [self.period]

    def plan(self, builder: Builder) -> None:
        period = builder.ticks(self.period, "period")
        if self.reference and builder.board.adc_volts:
            raise builder.error("reference", f"the {builder.board.title} has its own, calibrated one. Remove this.")
        by_dma = uses_dma(builder, self.period) and bool(self.points)
        rows = streamed_rows(self.period, len(self.points)) if by_dma else None
        asset = builder.add_asset(self.asset_name, self.period, rows)
        asset.hurried = self.period <= HURRIED_PERIOD
        pins, scales = [], []
        for name, point in self.points.items():
            builder.pins.claim_adc(builder.where(f"points.{name}.pin"), point.pin)
            channel = _AnalogPin(builder, self, name)
            pins.append((point.pin, channel.attenuation, channel.in_millivolts))
            scales.append(channel.add_to(asset))
        self.finish_asset(builder, asset, None)
        builder.pins.claim_converter(builder.where("period"), alone=by_dma)
        words = [word for scale in scales for word in scale]
        call = Call("swinggate.inputs.adc.Adc", HARDWARE, asset, period, self.oversample, pins, Words(words))
        planned = builder.add_adapter(call, produces=[asset], counters=["missed"])
        if builder.target.replay:
            return
        if by_dma:
            plan_stream(planned, self.period, len(pins), self.oversample, stalled=False)
        check_rate(builder, asset, self.period, self.oversample, by_dma, sum(map(bool, scales)))

        def expect_stalls(name: str) -> None:
            if not by_dma and not can_be_carried(builder, self.period):
                note_short_period(builder, name, self.period)
            elif not plan_stream(planned, self.period, len(pins), self.oversample, stalled=True):
                builder.without_lull[name] = "it samples too fast for its DMA ring to outlast a write"

        if_stalled(builder, expect_stalls)


class _Segment(NamedTuple):
    """The sums from `first` to `last` stand for `gain * sum + offset`."""

    first: int
    last: int
    gain: Fraction
    offset: Fraction


class _AnalogPin:
    """One pin, from the sum of its conversions, through its reading in counts, volts or mA, to its value."""

    def __init__(self, builder: Builder, adc: Adc, name: str) -> None:
        self.builder, self.name, self.key = builder, name, f"points.{name}"
        self.point = point = adc.points[name]
        ranges = builder.board.adc_volts
        if point.attenuation and not ranges:
            raise builder.error(f"{self.key}.attenuation", f"the {builder.board.title} has none. Remove it.")
        if point.volts and point.shunt:
            raise builder.error(f"{self.key}.volts", "a pin with a `shunt` is read in mA. Remove one of the two.")
        self.is_counts = not point.volts and not point.shunt
        self.in_millivolts = bool(ranges) and not self.is_counts
        attenuation = point.attenuation or "11dB"
        self.attenuation = f"ATTN_{attenuation.upper().replace('.', '_')}" if ranges else ""
        self.largest_sum = (COUNTS - 1) * adc.oversample
        volts = (Fraction(1, 1000) if ranges else (adc.reference or USUAL_REFERENCE) / COUNTS) / adc.oversample
        # The sums that the converter can be trusted for.
        self.least, self.most = 0, self.largest_sum - 1
        if self.in_millivolts:
            self.least, self.most = (round(limit / volts) for limit in ranges[attenuation])
        self.step = Fraction(1, adc.oversample) if self.is_counts else volts
        if point.shunt:
            self.step = 1000 * volts / point.shunt

    def add_to(self, asset: Asset) -> list[int]:
        """Adds the signal, and returns its scales for the firmware, unless a sum is already its stored value."""
        builder, point = self.builder, self.point
        segments = self._segments()
        finest = min((abs(each.gain) for each in segments if each.gain), default=self.step)
        is_raw = self.is_counts and not point.calibration
        resolution = point.resolution or builder.resolution_of(
            f"{asset.name}.{self.name}", finest if is_raw else power_of_ten_within(finest)
        )
        if is_raw and not point.resolution:
            resolution = max(resolution, finest)
        segments = [each._replace(gain=each.gain / resolution, offset=each.offset / resolution) for each in segments]
        unit = point.unit or ("" if point.calibration else "mA" if point.shunt else "V" if point.volts else "")
        rounded = any(each.gain % 1 or each.offset % 1 for each in segments)
        signal = point.add_to(builder, asset, self.name, resolution=resolution, unit=unit, rounded=rounded)
        ends = [each.offset + each.gain * total for each in segments for total in (each.first, each.last)]
        signal.low, signal.high = floor(min(ends)), ceil(max(ends))
        if max(abs(each) for each in [*ends, *(segment.offset for segment in segments)]) > SMALL // 2:
            problem = f"its range is too wide for steps of {format_number(resolution)}"
            raise builder.error(self.key, f"{problem}. Set a coarser `resolution`.")
        if len(segments) > 1:
            builder.features.add("WITH_CURVES")
        if is_raw and segments[0].gain == 1:
            return []
        builder.features.add("WITH_SCALES")
        return [word for each in segments for word in self._scale(each, signal.at, is_raw)]

    def _scale(self, segment: _Segment, at: int, is_raw: bool) -> list[int]:
        one = 1 << firmware.FRACTION_BITS
        whole, fraction = divmod(round(segment.gain * one * one), one * one)
        scale = {firmware.POINT: at, firmware.WHOLE: whole}
        scale[firmware.HIGH], scale[firmware.LOW] = divmod(fraction, one)
        scale[firmware.BASE], scale[firmware.PART] = divmod(round((segment.offset + Fraction(1, 2)) * one), one)
        under, over = self._limits(is_raw)
        scale[firmware.UNDER], scale[firmware.UNDER_FLAGS] = under
        scale[firmware.OVER], scale[firmware.OVER_FLAGS] = over
        scale[firmware.UNTIL] = 0 if segment.last == self.largest_sum else segment.last + 1
        return in_slots(scale, firmware.SCALE_WORDS)

    def _segments(self) -> list[_Segment]:
        """Those that a sum can fall in. The first and the last go on past their points."""
        pairs = sorted(self.point.calibration or [[Fraction(0), Fraction(0)], [Fraction(1), Fraction(1)]])
        readings, values = zip(*pairs, strict=True)
        if len(set(readings)) < len(readings) or len(set(values)) == 1:
            problem = "give at least two different readings with different values, and no reading twice."
            raise self.builder.error(f"{self.key}.calibration", problem)
        if self.is_counts and (readings[0], readings[-1]) == (4, LOOP_FULL):
            problem = "4 to 20 is a loop's mA, but this pin is read in counts"
            raise self.builder.error(f"{self.key}.calibration", f"{problem}. Give the ohms of its resistor as `shunt`.")
        inner = [min(max(0, ceil(each / self.step)), self.largest_sum + 1) for each in readings[1:-1]]
        segments = []
        for at, (first, stop) in enumerate(pairwise([0, *inner, self.largest_sum + 1])):
            slope = (values[at + 1] - values[at]) / (readings[at + 1] - readings[at])
            segments.append(_Segment(first, stop - 1, slope * self.step, values[at] - slope * readings[at]))
        return [each for each in segments if each.first <= each.last]

    def _limits(self, is_raw: bool) -> tuple[tuple[int, int], tuple[int, int]]:
        """The least and the greatest good sum, each with the flags for those beyond it."""
        if is_raw:
            return (0, 0), (self.largest_sum, 0)
        if not self.point.shunt:
            return (self.least, UNDER_RANGE), (self.most, OVER_RANGE)
        broken, full = LOOP_BROKEN / self.step, LOOP_FULL / self.step
        if broken <= self.least or full > self.most:
            ohms = self.point.shunt
            fitting = f"{floor(ohms * self.least / broken) + 1} to {floor(ohms * self.most / full)} ohms"
            problem = f"across {format_number(ohms)} ohms, 3.6 to 20 mA is not within this pin's range"
            raise self.builder.error(f"{self.key}.shunt", f"{problem}. Use {fitting}.")
        # An ESP32 still rises a little past its linear range. An RP2 at its limit could be seeing any current.
        ceiling = self.most * LOOP_FAULT // LOOP_FULL if self.in_millivolts else self.most
        return (ceil(broken), BAD | UNDER_RANGE), (min(floor(LOOP_FAULT / self.step), ceiling), BAD | OVER_RANGE)
