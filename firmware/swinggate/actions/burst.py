"""The `capture` action. Readings wait in a ring, and those within a trigger's window go on as a burst.

A burst leaves the ring a few rows for each that comes in, so that neither the loop nor an output gets it all at once.
The oldest row is sent if it is in the window, dropped if it is before it, and otherwise waits for a trigger until the
ring is full. So windows that overlap make one burst, and a gap follows the last row of each.

An input can be too fast for that, with a pace of under a row. The ring then has room for a whole window, and takes no
further row or trigger until that has left.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, END, ERA, FILLED, FIRST, POINTS, STOP, TICK, WIDTH
from swinggate.core.times import is_before, set_time
from swinggate.maths.integers import SMALL
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD, MISSED, NO_READING, SILENT, STOPPED
from swinggate.shim import const, inline, micropython, ptr32, view

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.block import Block

# How full an output may be, in per cent, for a burst to start or catch up, and to go on. The rest is the trend's.
# A spool takes the queue over at half full in an outage, but on a sound link only at three quarters.
MAY_START = const(25)
MAY_GO_ON = const(66)
WHOLE_ROW = const(64)  # of credit
MOST_PACE = const(WHOLE_ROW << 16)  # with more credit than this, nothing waits

# The state starts with counters and settings. Each time is an era and then a tick.
TRIGGERS = const(0)
SKIPPED = const(1)
CUT_SHORT = const(2)
COUNTERS = const(3)
BEFORE = const(3)
AFTER = const(4)
WHEN = const(5)  # the condition's place in its rows
PACE = const(6)  # the credit that each reading brings
CAPACITY = const(7)  # of the ring, in rows
RING_WIDTH = const(8)  # a row there has its time, and then its points
RING_END = const(9)
_IS_PAUSED = const(10)  # rows are passing it by
_WAS_TRUE = const(11)
_START = const(12)  # of the window
_STOP = const(14)  # the first time past it
_OLDEST = const(16)  # its place in the ring
_NEXT = const(17)
_WAITING = const(18)
_CREDIT = const(19)
_OWED_GAP = const(20)  # the flags of the gap that must end the burst, if one is open
_FULLNESS = const(21)
_ARRIVED = const(22)  # the newest row's
SOURCES = const(24)  # the place of each point in a reading, from here on

_NEVER = const(-(1 << 28))  # an era before any
RING_POINTS = const(2)
# The fate of the oldest row. Any other is the flags of a gap that goes in its place.
_DROPPED = const(0)
_SENT = const(-1)
_WAITS = const(-2)
# What a block has for this action.
_READINGS = const(1)
_CONDITION = const(2)


@micropython.viper
def _record(state: ptr32, rows: ptr32, ring: ptr32, out: ptr32, at: int, uses: int) -> int:
    """Takes the rows from `at` on. Once `out` is full it returns the next row, and otherwise 0."""
    while out[FILLED] != out[END]:
        oldest = view(ring, state[_OLDEST])
        fate = _fate_of(state, oldest)
        if fate != _WAITS:
            _let_go(state, oldest, out, fate)
            continue
        if at == rows[STOP] or not uses:
            return 0
        row = view(rows, at)
        if uses & _CONDITION and not (row[POINTS + 1] & NO_READING | row[state[WHEN] + 1] & (BAD | ABSENT)):
            if row[state[WHEN]] and not state[_WAS_TRUE]:
                _trigger(state, oldest, row)
            state[_WAS_TRUE] = row[state[WHEN]]
        if uses & _READINGS:
            _take(state, oldest, view(ring, state[_NEXT]), row)
        at += rows[WIDTH]
    return at


@inline
def _following(state: ptr32, place: int) -> int:
    return 0 if place + state[RING_WIDTH] == state[RING_END] else place + state[RING_WIDTH]


@inline
def _count(state: ptr32, counter: int) -> None:
    state[counter] = (state[counter] + 1) & SMALL


@inline
def _is_sending(state: ptr32, oldest: ptr32) -> int:
    return state[_WAITING] and is_before(oldest[ERA], oldest[TICK], view(state, _STOP))


@inline
def _is_busy(state: ptr32, oldest: ptr32) -> int:
    return below(state[PACE], WHOLE_ROW) and _is_sending(state, oldest)


@inline
def _trigger(state: ptr32, oldest: ptr32, row: ptr32) -> None:
    _count(state, TRIGGERS)
    if state[_FULLNESS] >= MAY_START or _is_busy(state, oldest):
        _count(state, SKIPPED)
    else:
        # The ring is empty while a burst is up to date, and rows of that window may be still to come.
        if state[_WAITING] and not _is_sending(state, oldest):
            set_time(view(state, _START), row[ERA], row[TICK] - state[BEFORE])
        set_time(view(state, _STOP), row[ERA], row[TICK] + state[AFTER] + 1)


@inline
def _take(state: ptr32, oldest: ptr32, held: ptr32, row: ptr32) -> None:
    was_paused = state[_IS_PAUSED]
    state[_IS_PAUSED] = 0
    if _is_busy(state, oldest) and not is_before(row[ERA], row[TICK], view(state, _STOP)):
        state[_IS_PAUSED] = 1
    if not was_paused & state[_IS_PAUSED]:
        _hold(state, held, row)
    state[_ARRIVED] = row[ARRIVED_ERA]
    state[_ARRIVED + 1] = row[ARRIVED_TICK]
    # After the last reading for a while, nothing would bring more credit.
    state[_CREDIT] = SMALL if row[POINTS + 1] & (SILENT | STOPPED) else (state[_CREDIT] & (WHOLE_ROW - 1)) + state[PACE]


@inline
def _hold(state: ptr32, held: ptr32, row: ptr32) -> None:
    held[ERA] = row[ERA]
    held[TICK] = row[TICK]
    word = RING_POINTS
    while word != state[RING_WIDTH]:
        point = view(row, state[(word >> 1) + (SOURCES - 1)])
        held[word] = point[0]
        held[word + 1] = BAD | STOPPED if state[_IS_PAUSED] else point[1]
        word += 2
    state[_NEXT] = _following(state, state[_NEXT])
    state[_WAITING] += 1


@inline
def _fate_of(state: ptr32, oldest: ptr32) -> int:
    if not state[_WAITING]:
        return _WAITS
    is_full = state[_WAITING] == state[CAPACITY]
    if not is_before(oldest[ERA], oldest[TICK], view(state, _STOP)):
        return state[_OWED_GAP] if is_full else _WAITS
    if is_before(oldest[ERA], oldest[TICK], view(state, _START)):
        return state[_OWED_GAP]
    if not is_full and state[_CREDIT] <= MOST_PACE and (state[_CREDIT] < WHOLE_ROW or state[_FULLNESS] >= MAY_START):
        return _WAITS
    if state[_FULLNESS] >= MAY_GO_ON:
        _count(state, CUT_SHORT)
        state[_STOP] = _NEVER
        return BAD | MISSED
    return _SENT


@inline
def _let_go(state: ptr32, oldest: ptr32, out: ptr32, fate: int) -> None:
    state[_OLDEST] = _following(state, state[_OLDEST])
    state[_WAITING] -= 1
    state[_OWED_GAP] = _DROPPED
    if fate == _SENT:
        state[_CREDIT] -= WHOLE_ROW
        state[_OWED_GAP] = BAD | STOPPED
    if fate != _DROPPED:
        _write(state, oldest, view(out, out[FILLED]), fate)
        out[FILLED] += out[WIDTH]


@inline
def _write(state: ptr32, oldest: ptr32, row: ptr32, fate: int) -> None:
    row[ERA] = oldest[ERA]
    row[TICK] = oldest[TICK]
    row[ARRIVED_ERA] = state[_ARRIVED]
    row[ARRIVED_TICK] = state[_ARRIVED + 1]
    word = RING_POINTS
    while word != state[RING_WIDTH]:
        point = view(row, word + (POINTS - RING_POINTS))
        point[0] = oldest[word] if fate == _SENT else 0
        point[1] = oldest[word + 1] if fate == _SENT else fate
        word += 2


class BurstRecorder(Adapter):
    def __init__(
        self,
        state: ptr32,
        ring: ptr32,
        source: Block,
        results: Block,
        condition: Block,
        evaluate: Callable[[ptr32], None] | None,
        outputs: list[int],
    ) -> None:
        """`evaluate` fills in the condition's point, if it is not a signal. `outputs` number those that take bursts."""
        super().__init__(COUNTERS)
        self.counters = self.state = state
        self.ring = ring
        self.source = source
        self.results = results
        self.condition = condition
        self.evaluate = evaluate
        self.outputs = outputs

    def start(self) -> None:
        state = self.state
        state[_OLDEST] = state[_NEXT] = state[_WAITING] = state[_OWED_GAP] = state[_IS_PAUSED] = 0
        state[_START] = state[_STOP] = _NEVER

    def process(self, block: Block) -> None:
        uses = _READINGS if block is self.source else 0
        if block is self.condition:
            uses |= _CONDITION
            if self.evaluate:
                self.evaluate(block.rows)
        self._run(block.rows, uses)

    def flush(self) -> None:
        self.state[_CREDIT] = SMALL
        self._run(self.source.rows, 0)

    def _run(self, rows: ptr32, uses: int) -> None:
        at = rows[FIRST]
        while at:
            fullness = 0
            for number in self.outputs:
                fullness = max(fullness, self.router.outputs[number].fullness())
            self.state[_FULLNESS] = fullness
            at = _record(self.state, rows, self.ring, self.results.rows, at, uses)
            self.results.deliver()
