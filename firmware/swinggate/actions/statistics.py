"""Cuts an asset's readings into windows, by time or by count, and publishes the statistics of each.

A time window takes readings by their own times, and its results have the time of its end. The first reading past it
closes it, or else `lag` of waiting does. A reading that belongs to the window before joins the open one; one from
further back starts a window where it is. So none is dropped, and no wild time holds up the rest.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.actions.summaries import LONGEST_RUN
from swinggate.core.adapter import Adapter
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, ERA, FIRST, POINTS, STOP, TICK, WIDTH
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.core.periods import phase_of
from swinggate.maths.integers import SMALL, words
from swinggate.quality import ABSENT, MISSED, NO_READING, SUSPECT
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.actions.summaries import Summaries
    from swinggate.core.block import Block

WINDOWS = const(0)  # counters
OUT_OF_ORDER = const(1)
COUNTERS = const(2)
# The settings.
LENGTH = const(2)  # ticks; 0 for count windows
SIZE = const(3)
LAG = const(4)
PERIOD = const(5)
LONGEST_MISS = const(6)  # a longer stretch of missed readings is a gap; a shorter one makes its window suspect
SETTINGS_END = const(7)
# The open window.
_READINGS = const(7)
_DOUBT = const(8)
_MISSING = const(9)  # the last row said that readings were missed
_PATIENCE = const(10)  # how long it stays open after its latest reading arrived
_IS_OVER = const(11)  # the next reading is past its end
# Times, each an era and a tick.
_END = const(12)
_LATEST = const(14)
_HEARD = const(16)  # when the latest reading or gap arrived
_STAMP = const(18)  # of the last results
_PLACES = const(20)  # then each point's place in a row, and 0


@micropython.viper
def _extent(rows: ptr32, at: int, state: ptr32) -> int:
    """Counts the rows from here on that simply go in the open window, and returns their end."""
    width = rows[WIDTH]
    stop = at + LONGEST_RUN * width
    if stop > rows[STOP]:
        stop = rows[STOP]
    length = state[LENGTH]
    latest = 0
    while at < stop and state[_READINGS] < state[SIZE]:
        if rows[at + POINTS + 1] & NO_READING:
            break
        place = _PLACES
        while state[place] and rows[at + state[place] + 1] & ABSENT:
            place += 1
        if state[place]:
            if state[_MISSING]:
                break
            if length:
                waited = rows[at + ARRIVED_TICK] - state[_HEARD + 1]
                if rows[at + ARRIVED_ERA] != state[_HEARD]:
                    waited = int(
                        elapsed(rows[at + ARRIVED_ERA], rows[at + ARRIVED_TICK], state[_HEARD], state[_HEARD + 1])
                    )
                if waited > state[_PATIENCE] and state[_READINGS]:
                    break
                left = state[_END + 1] - rows[at + TICK]
                if rows[at] != state[_END]:
                    left = int(elapsed(state[_END], state[_END + 1], rows[at + ERA], rows[at + TICK]))
                if left <= 0:
                    if state[_READINGS]:
                        state[_IS_OVER] = 1
                        state[_HEARD] = rows[at + ARRIVED_ERA]
                        state[_HEARD + 1] = rows[at + ARRIVED_TICK]
                    break
                if left > length:
                    if left > length + length:
                        break
                    state[OUT_OF_ORDER] = (state[OUT_OF_ORDER] + 1) & SMALL
                state[_PATIENCE] = left + state[LAG]
            state[_HEARD] = rows[at + ARRIVED_ERA]
            state[_HEARD + 1] = rows[at + ARRIVED_TICK]
            state[_READINGS] += 1
            latest = at
        at += width
    if latest:
        state[_LATEST] = rows[latest + ERA]
        state[_LATEST + 1] = rows[latest + TICK]
    return at


@micropython.viper
def _stamp(state: ptr32, rows: ptr32, at: int, closing: int) -> None:
    """Gives a row of results its times, and empties the window. If it is closing, the next one opens."""
    if closing:
        state[_STAMP] = state[_END]
        state[_STAMP + 1] = state[_END + 1]
        tick = state[_END + 1] + state[LENGTH]
        state[_END] += tick >> TICK_BITS
        state[_END + 1] = tick & TICK_MASK
    rows[at + ERA] = state[_STAMP]
    rows[at + TICK] = state[_STAMP + 1]
    rows[at + ARRIVED_ERA] = state[_HEARD]
    rows[at + ARRIVED_TICK] = state[_HEARD + 1]
    if state[_READINGS]:
        state[WINDOWS] = (state[WINDOWS] + 1) & SMALL
    state[_READINGS] = 0
    state[_DOUBT] = 0
    state[_IS_OVER] = 0


class Statistics(Adapter):
    def __init__(self, settings: list[int], places: list[int], summaries: Summaries, results: Block) -> None:
        super().__init__(COUNTERS)
        self.state = self.counters = state = words(_PLACES + len(places) + 1)
        for at, word in enumerate(settings + [0] * (_PLACES - SETTINGS_END) + places):
            state[COUNTERS + at] = word
        state[_END] = state[_STAMP] = -TICK_MASK
        self.summaries = summaries
        self.results = results

    def process(self, block: Block) -> None:
        state, rows = self.state, block.rows
        at = rows[FIRST]
        while at < rows[STOP]:
            end = _extent(rows, at, state)
            if end > at:
                self.summaries.add(rows, at, end)
            if state[_IS_OVER]:
                self._publish(True)
            elif state[_READINGS] == state[SIZE]:
                self.flush()
            elif end == at:
                end = self._turn(rows, at)
            at = end

    def tick(self, era: int, tick: int) -> None:
        state = self.state
        waiting = state[LENGTH] and state[_READINGS]
        if waiting and elapsed(era, tick, state[_HEARD], state[_HEARD + 1]) > state[_PATIENCE]:
            self._move(_HEARD, _HEARD, state[_PATIENCE])
            self._publish(True)

    def flush(self) -> None:
        """A part of a time window ends one period after its latest reading."""
        state = self.state
        if state[_READINGS]:
            if state[LENGTH]:
                left = min(state[LENGTH], elapsed(state[_END], state[_END + 1], state[_LATEST], state[_LATEST + 1]))
                self._move(_STAMP, _END, min(0, state[PERIOD] - left))
            else:
                self._move(_STAMP, _LATEST, 0)
            self._publish(False)

    def _turn(self, rows: ptr32, at: int) -> int:
        """Makes ready for a row that does not simply go in the open window. Returns the next row to take."""
        state = self.state
        self.tick(rows[at + ARRIVED_ERA], rows[at + ARRIVED_TICK])
        reason = rows[at + POINTS + 1] & NO_READING
        if reason == MISSED:
            state[_MISSING] = 1
            state[_DOUBT] = SUSPECT
            return at + rows[WIDTH]
        state[_HEARD] = rows[at + ARRIVED_ERA]
        state[_HEARD + 1] = rows[at + ARRIVED_TICK]
        missed = state[_MISSING]
        state[_MISSING] = 0
        if reason:
            self._break(reason)
            return at + rows[WIDTH]
        if missed and self._after(rows, at, _LATEST) > state[LONGEST_MISS]:
            self._break(MISSED)
        if state[LENGTH] and not -2 * state[LENGTH] <= self._after(rows, at, _END) < 0:
            if state[_READINGS]:
                if self._after(rows, at, _END) < 0:
                    self.count(OUT_OF_ORDER)
                self._publish(True)
            if not -state[LENGTH] <= self._after(rows, at, _END) < 0:
                state[_END] = rows[at + ERA]
                state[_END + 1] = rows[at + TICK]
                self._move(_END, _END, state[LENGTH] - phase_of(rows[at + ERA], rows[at + TICK], state[LENGTH]))
        if missed:
            state[_DOUBT] = SUSPECT
        return at

    def _break(self, reason: int) -> None:
        """Ends the window, and leaves a gap just after it."""
        self.flush()
        if self.state[_STAMP] == -TICK_MASK:
            self._move(_STAMP, _HEARD, -1)
        self._move(_STAMP, _STAMP, 1)
        _stamp(self.state, self.results.rows, self.results.add_gap(0, 0, reason), False)
        self.results.deliver()

    def _publish(self, closing: bool) -> None:
        results = self.results
        at = results.add(0, 0)
        self.summaries.write(results.rows, at, self.state[_DOUBT])
        _stamp(self.state, results.rows, at, closing)
        results.deliver()

    def _after(self, rows: ptr32, at: int, time: int) -> int:
        return elapsed(rows[at + ERA], rows[at + TICK], self.state[time], self.state[time + 1])

    def _move(self, time: int, source: int, ticks: int) -> None:
        ticks += self.state[source + 1]
        self.state[time] = self.state[source] + (ticks >> TICK_BITS)
        self.state[time + 1] = ticks & TICK_MASK
