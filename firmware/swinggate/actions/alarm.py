"""Alarms on some of one asset's points. Results go out at each change, and between those at a slow, steady pace."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import UNFINISHED, KernelAdapter
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, FILLED, FIRST, HEADER, POINTS, STOP, WIDTH
from swinggate.core.times import is_before, set_time
from swinggate.maths.decades import is_over
from swinggate.maths.integers import SMALL, copy_words
from swinggate.quality import ABSENT, BAD, NO_READING
from swinggate.shim import const, inline, micropython, ptr32, view

if TYPE_CHECKING:
    from swinggate.core.block import Block

# The state: a counter, the settings, and then the watches. Each time is an era and then a tick.
RAISINGS = const(0)
IS_LOW = const(1)  # 1 if the danger lies under the limits
DELAY = const(2)
REPEAT = const(3)  # ticks between results that change nothing
STATE_END = const(4)
_REPEAT_AT = const(5)
_HAS_CHANGED = const(7)
_IS_DUE = const(8)  # results are, for the last row that is done
_DONE = const(9)  # words of the rows
WATCHES = const(10)

# A watch, of one point. Each limit is a rank and a stored value.
POINT = const(0)
LIMIT = const(1)
CLEAR = const(3)
_PHASE = const(5)
_RAISE_AT = const(6)
_SHOWN = const(8)  # the result's value, and its flags
_SHOWN_FLAGS = const(9)
WATCH = const(10)

# The phases. A bad sample changes none, so a sensor that comes and goes can neither clear an alarm nor put it off.
_NORMAL = const(0)
_PENDING = const(1)
_RAISED = const(2)


@micropython.viper
def _watch_rows(state: ptr32, rows: ptr32, out: ptr32) -> int:
    while not state[_IS_DUE]:
        if rows[FIRST] + state[_DONE] == rows[STOP]:
            state[_DONE] = 0
            return 0
        row = view(rows, rows[FIRST] + state[_DONE])
        state[_DONE] += rows[WIDTH]
        place = WATCHES
        while place != state[STATE_END]:
            _judge(state, view(state, place), row)
            place += WATCH
        if state[_HAS_CHANGED] or not is_before(row[ARRIVED_ERA], row[ARRIVED_TICK], view(state, _REPEAT_AT)):
            set_time(view(state, _REPEAT_AT), row[ARRIVED_ERA], row[ARRIVED_TICK] + state[REPEAT])
            state[_IS_DUE] = 1
    return UNFINISHED


@inline
def _judge(state: ptr32, watch: ptr32, row: ptr32) -> None:
    flags = row[watch[POINT] + 1]
    if flags & BAD:
        _show(state, watch, 0, flags & (BAD | NO_READING))
    elif not flags & ABSENT:
        limit = view(watch, CLEAR if watch[_PHASE] == _RAISED else LIMIT)
        if is_over(row[watch[POINT]], flags, limit[0], limit[1]) == state[IS_LOW]:
            watch[_PHASE] = _NORMAL
        elif watch[_PHASE] != _RAISED:
            _await_delay(state, watch, row)
        if watch[_PHASE] != _PENDING:  # meanwhile, one that was unknown stays so
            _show(state, watch, watch[_PHASE] >> 1, 0)


@inline
def _await_delay(state: ptr32, watch: ptr32, row: ptr32) -> None:
    if watch[_PHASE] == _NORMAL:
        watch[_PHASE] = _PENDING
        set_time(view(watch, _RAISE_AT), row[ARRIVED_ERA], row[ARRIVED_TICK] + state[DELAY])
    if not is_before(row[ARRIVED_ERA], row[ARRIVED_TICK], view(watch, _RAISE_AT)):
        watch[_PHASE] = _RAISED
        state[RAISINGS] = (state[RAISINGS] + 1) & SMALL


@inline
def _show(state: ptr32, watch: ptr32, value: int, flags: int) -> None:
    state[_HAS_CHANGED] |= (value ^ watch[_SHOWN]) | (flags ^ watch[_SHOWN_FLAGS])
    watch[_SHOWN] = value
    watch[_SHOWN_FLAGS] = flags


class Alarm(KernelAdapter):
    def __init__(self, state: ptr32, results: Block) -> None:
        super().__init__(_watch_rows, state, 1)
        self.results = results

    def start(self) -> None:
        self.state[_DONE] = 0
        for watch in range(WATCHES, len(self.state), WATCH):
            self.state[watch + _SHOWN_FLAGS] = ABSENT

    def attend(self, block: Block) -> None:
        state, rows, results = self.state, block.rows, self.results.rows
        at = rows[FIRST] + state[_DONE] - rows[WIDTH]
        state[_IS_DUE] = 0
        copy_words(results, HEADER, rows, at, POINTS)
        is_gap = rows[at + POINTS + 1] & NO_READING
        point = HEADER + POINTS
        for watch in range(WATCHES, len(state), WATCH):
            if not is_gap:
                state[watch + _SHOWN_FLAGS] &= -1 - NO_READING  # or this row would pass for a gap too
            copy_words(results, point, state, watch + _SHOWN, 2)
            point += 2
        results[FILLED] = HEADER + results[WIDTH]
        self.results.deliver()
        if state[_HAS_CHANGED]:
            state[_HAS_CHANGED] = 0
            for output in self.router.outputs:
                output.hurry()
