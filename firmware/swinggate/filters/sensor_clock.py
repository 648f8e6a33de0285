"""Times readings by the sensor's own clock, which is one of their points.

The first reading keeps the gateway's time. Each later one is as long after the one before as the sensor says, unless
that is too far from the gateway's time, and then it anchors the clock anew.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.block import ERA, FIRST, POINTS, STOP, TICK, WIDTH
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.maths.decades import DECADES
from swinggate.maths.integers import SMALL, words
from swinggate.quality import ABSENT, BAD, BAD_TIME, NO_READING, SUSPECT_TIME
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block

# The state: the counters,
REANCHORED = const(0)
UNTIMED = const(1)
COUNTERS = const(2)
# the settings, in which so many steps of the point are so many ticks,
POINT = const(2)
STEPS = const(3)
TICKS = const(4)
WRAP_HIGH = const(5)  # in steps, as 16 low bits and the rest, since it may be 2**32
WRAP_LOW = const(6)
SKEW = const(7)
SETTINGS_END = const(8)
# and the last reading that had a clock.
_ANCHORED = const(8)
_VALUE = const(9)
_ERA = const(10)
_TICK = const(11)
_SPARE = const(12)  # of a tick, in 1/STEPS
_STATE = const(13)


@micropython.viper
def _retime(state: ptr32, rows: ptr32) -> None:
    at = rows[FIRST]
    while at < rows[STOP]:
        point = at + state[POINT]
        flags = 0
        if rows[at + POINTS + 1] & NO_READING:
            # A gap must not come before the reading that it follows.
            if state[_ANCHORED] and int(elapsed(rows[at + ERA], rows[at + TICK], state[_ERA], state[_TICK])) <= 0:
                rows[at + ERA] = state[_ERA] + ((state[_TICK] + 1) >> TICK_BITS)
                rows[at + TICK] = (state[_TICK] + 1) & TICK_MASK
        elif rows[point + 1] & (BAD | ABSENT | DECADES):  # coarser steps would spoil the times
            flags = BAD_TIME
            state[UNTIMED] = (state[UNTIMED] + 1) & SMALL
        else:
            high = (rows[point] >> 16) - (state[_VALUE] >> 16)
            low = (rows[point] & 0xFFFF) - (state[_VALUE] & 0xFFFF)
            if rows[point] < state[_VALUE]:
                high += state[WRAP_HIGH]
                low += state[WRAP_LOW]
            high += low >> 16
            follows = 0
            if state[_ANCHORED] and 0 <= high < 1 << 14:
                steps = (high << 16) | (low & 0xFFFF)
                whole = steps // state[STEPS]
                if whole < TICK_MASK // state[TICKS]:
                    part = (steps - whole * state[STEPS]) * state[TICKS] + state[_SPARE]
                    tick = state[_TICK] + whole * state[TICKS] + part // state[STEPS]
                    era = state[_ERA] + (tick >> TICK_BITS)
                    tick &= TICK_MASK
                    skew = int(elapsed(era, tick, rows[at + ERA], rows[at + TICK]))
                    if 0 - state[SKEW] <= skew <= state[SKEW]:
                        follows = 1
                        state[_SPARE] = part % state[STEPS]
                        rows[at + ERA] = era
                        rows[at + TICK] = tick
            if follows == 0:
                if state[_ANCHORED]:
                    flags = SUSPECT_TIME
                    state[REANCHORED] = (state[REANCHORED] + 1) & SMALL
                state[_ANCHORED] = 1
                state[_SPARE] = 0
            state[_VALUE] = rows[point]
            state[_ERA] = rows[at + ERA]
            state[_TICK] = rows[at + TICK]
        point = at + POINTS + 1
        at += rows[WIDTH]
        while flags and point < at:
            rows[point] |= flags
            point += 2


class SensorClock(Adapter):
    def __init__(self, settings: list[int]) -> None:
        super().__init__(COUNTERS)
        self.counters = words(_STATE)
        for at, word in enumerate(settings):
            self.counters[COUNTERS + at] = word

    def process(self, block: Block) -> None:
        _retime(self.counters, block.rows)
