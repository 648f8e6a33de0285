"""Flags values that have not moved for too long, as a stuck sensor's do."""

from swinggate.core.adapter import KernelAdapter
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, FIRST, STOP, WIDTH
from swinggate.core.clock import TICK_MASK
from swinggate.core.features import WITH_DECADES
from swinggate.core.times import is_before, set_time
from swinggate.maths.decades import DECADES, coarsened
from swinggate.maths.integers import SMALL
from swinggate.maths.signs import absolute, below
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, inline, micropython, ptr32, view

# The state.
_FLAGGED = const(0)  # a counter
DURATION = const(1)  # eras, and then ticks
FLAGS = const(3)  # to add
STATE_END = const(4)
CHECKS = const(5)

# One check: its settings, then the value that it last moved to, and when that becomes flat.
POINT = const(0)
TOLERANCE = const(1)  # at most TICK_MASK
_WATCHING = const(2)  # 1, with that value's decades
_VALUE = const(3)
_FLAT_AT = const(4)  # an era and a tick
CHECK = const(6)


@micropython.viper
def _flag(state: ptr32, rows: ptr32, out: ptr32) -> int:
    place = CHECKS
    while place != state[STATE_END]:
        at = rows[FIRST]
        while at != rows[STOP]:
            _check(state, view(state, place), view(rows, at))
            at += rows[WIDTH]
        place += CHECK
    return 0


@inline
def _check(state: ptr32, check: ptr32, row: ptr32) -> None:
    point = view(row, check[POINT])
    decades = point[1] & DECADES
    if point[1] & BAD:
        check[_WATCHING] = 0
    elif point[1] & ABSENT:
        return
    elif _has_moved(check, point[0], decades):
        check[_WATCHING] = decades | 1
        check[_VALUE] = point[0]
        set_time(view(check, _FLAT_AT), row[ARRIVED_ERA] + state[DURATION], row[ARRIVED_TICK] + state[DURATION + 1])
    elif not is_before(row[ARRIVED_ERA], row[ARRIVED_TICK], view(check, _FLAT_AT)):
        point[1] = (point[1] ^ decades if state[FLAGS] & BAD else point[1]) | state[FLAGS]
        state[_FLAGGED] = (state[_FLAGGED] + 1) & SMALL


@inline
def _has_moved(check: ptr32, value: int, decades: int) -> int:
    half_move = (value >> 1) - (check[_VALUE] >> 1)  # the whole might not fit in 32 bits
    if check[_WATCHING] != (decades | 1) or below(TICK_MASK, absolute(half_move)):
        return 1
    tolerance = check[TOLERANCE]
    if WITH_DECADES and decades:
        tolerance = int(coarsened(tolerance, decades))
    return below(tolerance, absolute(value - check[_VALUE]))


class Flatline(KernelAdapter):
    def __init__(self, state: ptr32) -> None:
        super().__init__(_flag, state, 1)

    def start(self) -> None:
        for check in range(CHECKS, len(self.state), CHECK):
            self.state[check + _WATCHING] = 0
