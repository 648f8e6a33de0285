"""Ends the run of a point that has stopped coming, while its sensor goes on sending others."""

from swinggate.core.adapter import KernelAdapter
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, FIRST, POINTS, STOP, WIDTH
from swinggate.core.times import is_before, set_time
from swinggate.maths.integers import SMALL, words
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, inline, micropython, ptr32, view

# The state.
_MARKED = const(0)  # a counter
_TIMEOUT = const(1)
_STATE_END = const(2)
_WATCHES = const(3)

# A watch, of one point.
_IN_RUN = const(0)
_OVERDUE_AT = const(1)  # an era and a tick
_WATCH = const(3)


@micropython.viper
def _mark(state: ptr32, rows: ptr32, out: ptr32) -> int:
    at = rows[FIRST]
    while at != rows[STOP]:
        row = view(rows, at)
        point = view(row, POINTS)
        place = _WATCHES
        while place != state[_STATE_END]:
            _watch(state, view(state, place), row, point)
            point = view(point, 2)
            place += _WATCH
        at += rows[WIDTH]
    return 0


@inline
def _watch(state: ptr32, watch: ptr32, row: ptr32, point: ptr32) -> None:
    if not point[1] & ABSENT:
        watch[_IN_RUN] = point[1] & BAD ^ BAD
        set_time(view(watch, _OVERDUE_AT), row[ARRIVED_ERA], row[ARRIVED_TICK] + state[_TIMEOUT] + 1)
    elif watch[_IN_RUN] and not is_before(row[ARRIVED_ERA], row[ARRIVED_TICK], view(watch, _OVERDUE_AT)):
        watch[_IN_RUN] = 0
        point[1] = BAD  # not SILENT, which would say that the whole row is no reading
        state[_MARKED] = (state[_MARKED] + 1) & SMALL


class Overdue(KernelAdapter):
    def __init__(self, points: int, timeout: int) -> None:
        state = words(_WATCHES + _WATCH * points)
        state[_TIMEOUT] = timeout
        state[_STATE_END] = len(state)
        super().__init__(_mark, state, 1)
