"""Times readings by the sensor's own clock, which is one of their points.

The first reading keeps the gateway's time. Each later one is as long after the one before as the sensor says, unless
that is too far from the gateway's time, and then it anchors the clock anew.
"""

from swinggate.core.adapter import KernelAdapter
from swinggate.core.block import ERA, FIRST, POINTS, STOP, TICK, WIDTH
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.core.times import is_before, set_time
from swinggate.maths.decades import DECADES
from swinggate.maths.integers import SMALL, words
from swinggate.maths.signs import absolute, below
from swinggate.quality import ABSENT, BAD, BAD_TIME, NO_READING, SUSPECT_TIME
from swinggate.shim import const, inline, micropython, ptr32, view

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
def _retime(state: ptr32, rows: ptr32, out: ptr32) -> int:
    at = rows[FIRST]
    while at != rows[STOP]:
        row = view(rows, at)
        flags = _retime_row(state, row, view(row, state[POINT]))
        point = POINTS
        while flags and point != rows[WIDTH]:
            row[point + 1] |= flags
            point += 2
        at += rows[WIDTH]
    return 0


@inline
def _retime_row(state: ptr32, row: ptr32, clock: ptr32) -> int:
    """Returns the flags that its points gain."""
    if row[POINTS + 1] & NO_READING:
        if state[_ANCHORED] and not is_before(state[_ERA], state[_TICK], row):
            set_time(row, state[_ERA], state[_TICK] + 1)  # a gap must not come before the reading that it follows
        return 0
    if clock[1] & (BAD | ABSENT | DECADES):  # coarser steps would spoil the times
        state[UNTIMED] = (state[UNTIMED] + 1) & SMALL
        return BAD_TIME
    flags = 0
    if not _follow(state, row, clock[0]):
        if state[_ANCHORED]:
            flags = SUSPECT_TIME
            state[REANCHORED] = (state[REANCHORED] + 1) & SMALL
        state[_ANCHORED] = 1
        state[_SPARE] = 0
    state[_VALUE] = clock[0]
    state[_ERA] = row[ERA]
    state[_TICK] = row[TICK]
    return flags


@inline
def _follow(state: ptr32, row: ptr32, value: int) -> int:
    """Gives the row the time that the clock says, unless that is too far from its own. Returns whether it did."""
    steps = _steps_to(state, value)
    whole = steps // state[STEPS]
    if state[_ANCHORED] == 0 or steps < 0 or whole >= TICK_MASK // state[TICKS]:
        return 0
    part = (steps - whole * state[STEPS]) * state[TICKS] + state[_SPARE]
    tick = state[_TICK] + whole * state[TICKS] + part // state[STEPS]
    skew = int(elapsed(state[_ERA] + (tick >> TICK_BITS), tick & TICK_MASK, row[ERA], row[TICK]))
    if below(state[SKEW], absolute(skew)):
        return 0
    state[_SPARE] = part % state[STEPS]
    set_time(row, state[_ERA], tick)
    return 1


@inline
def _steps_to(state: ptr32, value: int) -> int:
    """From the last reading, or -1 if that is backwards or too many. It goes in halves, since it may pass 32 bits."""
    high = (value >> 16) - (state[_VALUE] >> 16)
    low = (value & 0xFFFF) - (state[_VALUE] & 0xFFFF)
    if value < state[_VALUE]:
        high += state[WRAP_HIGH]
        low += state[WRAP_LOW]
    high += low >> 16
    return -1 if high >> 14 else (high << 16) | (low & 0xFFFF)


class SensorClock(KernelAdapter):
    def __init__(self, settings: list[int]) -> None:
        super().__init__(_retime, words(_STATE), COUNTERS)
        for at, word in enumerate(settings):
            self.state[COUNTERS + at] = word
