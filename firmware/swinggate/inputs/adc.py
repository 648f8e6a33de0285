"""Analog pins, read at deadlines. Times are multiples of the period, and a sample a whole period late is missed.

One that a flash write held up has the time at which it was taken.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import BRIEF_STALL_US, Adapter
from swinggate.core.block import FILLED, POINTS, WIDTH
from swinggate.core.deadline import DUE_ERA, DUE_TICK, PERIOD, advance, every, lateness, leaves_lull, ms_until, schedule
from swinggate.core.features import WITH_CURVES, WITH_SCALES, WITH_STALLS
from swinggate.maths.integers import wrapping_add
from swinggate.maths.signs import below
from swinggate.quality import MISSED
from swinggate.shim import const, fast_ptr32, inline, micropython, ptr32, view

if TYPE_CHECKING:
    from swinggate.core.block import Block
    from swinggate.core.gateway import Hardware

# A scale turns a point's sum of conversions into its stored value. The gain is WHOLE + (HIGH + LOW / 4096) / 4096
# and the offset BASE + PART / 4096, so that sums below 2**18 keep every product in 32 bits.
POINT = const(0)  # its place in a row
WHOLE = const(1)
HIGH = const(2)
LOW = const(3)
BASE = const(4)
PART = const(5)
UNDER = const(6)  # a sum below this gets the flags that follow
UNDER_FLAGS = const(7)
OVER = const(8)
OVER_FLAGS = const(9)
UNTIL = const(10)  # on a curve, sums from this on take the next scale; 0 for its last
SCALE_WORDS = const(11)
FRACTION_BITS = const(12)

_MISSED_SAMPLES = const(0)


@micropython.viper
def scale_rows(rows: ptr32, scales: ptr32, first: int, end: int) -> None:
    """Applies the scales, which are `end` words, to the rows from `first` on."""
    at = 0
    while at != end:
        _scale_point(rows, first, view(scales, at))
        while WITH_CURVES and scales[at + UNTIL]:
            at += SCALE_WORDS
        at += SCALE_WORDS


@inline
def _scale_point(rows: ptr32, first: int, lowest: ptr32) -> None:
    at = first + lowest[POINT]
    while below(at, rows[FILLED]):
        total = rows[at]
        scale: fast_ptr32 = view(lowest, 0)
        while WITH_CURVES and scale[UNTIL] and not below(total, scale[UNTIL]):
            scale = view(scale, SCALE_WORDS)
        part = total * scale[HIGH] + (total * scale[LOW] >> FRACTION_BITS)
        rows[at] = total * scale[WHOLE] + scale[BASE] + ((part + scale[PART]) >> FRACTION_BITS)
        if below(total, scale[UNDER]):
            rows[at + 1] = scale[UNDER_FLAGS]
        if below(scale[OVER], total):
            rows[at + 1] = scale[OVER_FLAGS]
        at += rows[WIDTH]


class AdcInput(Adapter):
    """What the two ways of reading the ADC share."""

    def __init__(
        self,
        hardware: Hardware,
        block: Block,
        period: int,
        oversample: int,
        pins: list[tuple[int, str, bool]],
        scales: ptr32,
    ) -> None:
        """A pin is its number, the name of its attenuation if it has one, and whether to read it in millivolts."""
        super().__init__(1)
        self.hardware = hardware
        self.clock = hardware.clock
        self.block = block
        self.due = every(period)
        self.oversample = oversample
        self.pins = pins
        self.scales = scales
        self.converters: list[tuple[Any, int]] = []  # a method that reads, and what to divide its result by

    def start(self) -> None:
        machine, clock = self.hardware.machine, self.clock
        self.converters = []
        for number, attenuation, millivolts in self.pins:
            options = {"atten": getattr(machine.ADC, attenuation)} if attenuation else {}
            adc = machine.ADC(machine.Pin(number), **options)
            self.converters.append((adc.read_uv, 1000) if millivolts else (adc.read_u16, 16))
        schedule(self.due, clock.era, clock.tick + 1, self.due[PERIOD])

    def miss(self, samples: int) -> None:
        self.block.add_gap(self.due[DUE_ERA], self.due[DUE_TICK], MISSED)
        self.count(_MISSED_SAMPLES, samples)
        advance(self.due, samples)


class Adc(AdcInput):
    stalled = False  # since the last poll

    def poll(self) -> None:
        clock, due = self.clock, self.due
        held_up = False
        if WITH_STALLS and self.stalled:
            held_up, self.stalled = True, False
        if clock.tick < due[DUE_TICK] and clock.era == due[DUE_ERA]:
            return
        block = self.block
        late = lateness(due, clock.era, clock.tick)
        if late >= due[PERIOD] and not block.is_full():
            self.miss(late // due[PERIOD])
        if late < 0 or block.is_full():
            self.stalled = held_up
            return
        rows = block.rows
        first = block.add(clock.era, clock.tick, 0) if held_up else block.add(due[DUE_ERA], due[DUE_TICK], 0)
        advance(due, 1)
        at = first + POINTS
        for read, divisor in self.converters:
            total = 0
            for _ in range(self.oversample):
                total += read() // divisor
            rows[at] = total
            at += 2
        if WITH_SCALES and self.scales:
            scale_rows(rows, self.scales, first, len(self.scales))
        self.processed = wrapping_add(self.processed, 1)

    def may_sleep_ms(self) -> int:
        return 0 if self.stalled else ms_until(self.due, self.clock)

    def in_lull(self) -> bool:
        return leaves_lull(self.due, self.router.gateway)

    def after_stall(self, microseconds: int) -> None:
        if microseconds > BRIEF_STALL_US:
            self.stalled = True
