"""Flags values that lie outside their limits."""

from swinggate.core.adapter import KernelAdapter
from swinggate.core.block import FIRST, STOP, WIDTH
from swinggate.maths.decades import DECADES, rank_of
from swinggate.maths.integers import SMALL
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, inline, micropython, ptr32, view

# The state.
_FLAGGED = const(0)  # a counter
UNDER = const(1)  # the flags to add
OVER = const(2)
STATE_END = const(3)
CHECKS = const(4)

# One check. Each limit is a rank and a stored value.
POINT = const(0)
LOW_RANK = const(1)
LOW = const(2)
HIGH_RANK = const(3)
HIGH = const(4)
CHECK = const(5)


@micropython.viper
def _flag(state: ptr32, rows: ptr32, out: ptr32) -> int:
    place = CHECKS
    while place != state[STATE_END]:
        check = view(state, place)
        at = rows[FIRST]
        while at != rows[STOP]:
            point = view(rows, at + check[POINT])
            if not point[1] & (BAD | ABSENT):
                _check(state, check, point)
            at += rows[WIDTH]
        place += CHECK
    return 0


@inline
def _check(state: ptr32, check: ptr32, point: ptr32) -> None:
    rank = rank_of(point[0], point[1])
    flags = 0
    if rank < check[LOW_RANK] + int(point[0] < check[LOW]):
        flags = state[UNDER]
    elif rank > check[HIGH_RANK] - int(point[0] > check[HIGH]):
        flags = state[OVER]
    if flags:
        point[1] = (point[1] & (-1 - DECADES) if flags & BAD else point[1]) | flags
        state[_FLAGGED] = (state[_FLAGGED] + 1) & SMALL


class Range(KernelAdapter):
    def __init__(self, state: ptr32) -> None:
        super().__init__(_flag, state, 1)
