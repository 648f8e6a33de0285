"""Sorts the readings of several assets into frames by their times, and publishes the frames in order.

A frame gathers the readings of a span of ticks, and is published `lag` after that span ends, by arrival time. If it
is complete it can go early, but not while a frame before it could still turn up. Every time in the state counts from
the start of the present era, so it is one small int.
"""

from __future__ import annotations

from swinggate.actions.frame_cells import COUNT, DISTANCE, FLAGS, VALUE, add_to_mean, clear_cell, rounded_value
from swinggate.core.adapter import Adapter
from swinggate.core.block import (
    ARRIVED_ERA,
    ARRIVED_TICK,
    END,
    ERA,
    FILLED,
    FIRST,
    HEADER,
    POINTS,
    STOP,
    TICK,
    WIDTH,
    Block,
)
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.core.periods import phase_of
from swinggate.maths.integers import SMALL, words
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD, BAD_TIME, NO_READING
from swinggate.shim import const, fast_ptr32, inline, micropython, ptr32, view

# How a frame chooses among several values of one signal.
LAST = const(0)
CLOSEST = const(1)
BEST = const(2)
MEAN = const(3)

_ERA_TICKS = const(TICK_MASK + 1)

# The state starts with the counters.
LATE = const(0)
AHEAD = const(1)
TOO_SLOW = const(2)  # within the lag, but its frame had gone
NO_ROOM = const(3)
DOWNSAMPLED = const(4)
BY_ARRIVAL = const(5)
PUBLISHED = const(6)
INCOMPLETE = const(7)
PUSHED_OUT = const(8)
DROPPED = const(9)
COUNTERS = const(10)
# Then the settings. There are FRAMES frames in every TICKS ticks.
FRAMES = const(10)
TICKS = const(11)
SLACK = const(12)  # how long before its time a frame's span starts, in ticks times FRAMES
CYCLE = const(13)  # ticks after which the index starts again
INDEXES = const(14)
LAG = const(15)
LEAD = const(16)
EARLY = const(17)
SIGNALS = const(18)
CELL = const(19)  # words
CAPACITY = const(20)
SETTINGS_END = const(21)
# The clock.
_ERA = const(21)
_NOW = const(22)
_PHASE = const(23)  # where in the cycle the era starts
# The last frame published.
_DONE = const(24)  # the end of its span
_DONE_TIME = const(25)
_GAP = const(26)  # why a gap follows it unless the very next frame does; 0 for none, or _GAP_IS_OUT
_FREE = const(27)  # spare slots, linked by _NEWER
_NEXT_DUE = const(28)  # nothing is published before this, unless a row comes
_OPEN = const(29)  # the head of a ring of open slots: _NEWER leads to the oldest, and _OLDER to the newest
STATE_WORDS = const(31)

_GAP_IS_OUT = const(-1)
_KEPT = const(-1)  # in place of the counter of a reason to discard a row

# A slot: one open frame.
_NEWER = const(0)
_OLDER = const(1)
_START = const(2)  # of its span
_END = const(3)
_TIME = const(4)
_INDEX = const(5)
_MISSING = const(6)  # how many of its cells are empty
_GAP_AFTER = const(7)  # becomes _GAP
SLOT_WORDS = const(8)  # then a cell for each signal

# A column says where one of an input's points goes.
FROM = const(0)
TO = const(1)
METHOD = const(2)
TURN = const(3)  # of an angle, or 0
COLUMN_WORDS = const(4)


@micropython.viper
def _sort(state: ptr32, rows: ptr32, frames: ptr32, columns: ptr32, end: int, at: int, stop: int, until: int) -> int:
    """Takes rows up to `stop`, then lets the time reach `until`. A negative one publishes every frame now.

    Returns the row to go on from, which is short of `stop` if `frames` is full or that row is of a later era.
    """
    needs_room = 0
    while below(frames[FILLED], frames[END]):
        row = view(rows, at)
        coming = row[ARRIVED_TICK] if below(at, stop) and row[ARRIVED_ERA] == state[_ERA] else until
        if coming < state[_NOW]:
            coming = state[_NOW]
        due, gap = _next_due(state)
        if due < SMALL and (due <= coming or needs_room or until < 0):
            if state[_NOW] < due <= coming:
                state[_NOW] = due
            _publish_next(state, frames, gap, needs_room)
            needs_room = 0
            continue
        state[_NOW] = coming
        if at >= stop or row[ARRIVED_ERA] > state[_ERA]:
            state[_NEXT_DUE] = due
            break
        if _take_row(state, row, columns, end):
            at += rows[WIDTH]
        else:
            needs_room = 1
    return at


@inline
def _tally(state: ptr32, counter: int) -> None:
    state[counter] = (state[counter] + 1) & SMALL


@inline
def _next_due(state: ptr32) -> tuple[int, int]:
    """When the oldest frame or a gap before it falls due, or SMALL for never; and the reason, if it is a gap."""
    oldest = state[_OPEN + _NEWER]
    slot: fast_ptr32 = view(state, oldest)
    follows = 1 if oldest != _OPEN and slot[_START] == state[_DONE] else 0
    if follows == 0 and below(0, state[_GAP]):
        longest_span = (state[TICKS] - 1) // state[FRAMES] + 1
        return state[_DONE] + longest_span + state[LAG], state[_GAP]
    if oldest == _OPEN:
        return SMALL, 0
    if state[EARLY] and slot[_MISSING] == 0:
        return state[_NOW] if follows else slot[_START] + state[LAG], 0
    return slot[_END] + state[LAG], 0


@inline
def _publish_next(state: ptr32, frames: ptr32, gap: int, is_pushed_out: int) -> None:
    """Adds a row to `frames`: a gap for this reason, or else the oldest frame."""
    frame = view(frames, frames[FILLED])
    frames[FILLED] += frames[WIDTH]
    if gap:
        time = state[_DONE_TIME] + state[TICKS] // state[FRAMES]
        frame[POINTS + 1] = BAD | gap
        state[_GAP] = _GAP_IS_OUT
    else:
        slot = view(state, state[_OPEN + _NEWER])
        time = slot[_TIME]
        _copy_cells(state, slot, view(frame, POINTS))
        frame[frames[WIDTH] - 2] = slot[_INDEX]
        _note_published(state, slot, is_pushed_out)
        _free_oldest(state, slot)
    frame[ERA] = state[_ERA] + (time >> TICK_BITS)
    frame[TICK] = time & TICK_MASK
    frame[ARRIVED_ERA] = state[_ERA] + (state[_NOW] >> TICK_BITS)
    frame[ARRIVED_TICK] = state[_NOW] & TICK_MASK


@inline
def _copy_cells(state: ptr32, slot: ptr32, point: ptr32) -> None:
    cell: fast_ptr32 = view(slot, SLOT_WORDS)
    left = state[SIGNALS]
    while left:
        point[0] = rounded_value(cell, state[CELL])
        point[1] = cell[FLAGS]
        point = view(point, 2)
        cell = view(cell, state[CELL])
        left -= 1


@inline
def _note_published(state: ptr32, slot: ptr32, is_pushed_out: int) -> None:
    _tally(state, PUBLISHED)
    if slot[_MISSING]:
        _tally(state, INCOMPLETE)
        if is_pushed_out:
            _tally(state, PUSHED_OUT)
    state[_DONE] = slot[_END]
    state[_DONE_TIME] = slot[_TIME]
    state[_GAP] = slot[_GAP_AFTER]


@inline
def _free_oldest(state: ptr32, slot: ptr32) -> None:
    oldest = state[_OPEN + _NEWER]
    _link(state, _OPEN, slot[_NEWER])
    slot[_NEWER] = state[_FREE]
    state[_FREE] = oldest


@inline
def _link(state: ptr32, older: int, newer: int) -> None:
    state[older + _NEWER] = newer
    state[newer + _OLDER] = older


@inline
def _take_row(state: ptr32, row: ptr32, columns: ptr32, end: int) -> int:
    """Puts a row in its frame, or discards it. Returns 0 if the oldest frame must first be pushed out."""
    if row[POINTS + 1] & NO_READING:
        _note_gap(state, row[POINTS + 1] & NO_READING)
        return 1
    first = _first_present(row, columns, end)
    if first == end:
        return 1
    by_arrival = row[columns[first + FROM] + 1] & BAD_TIME
    time = _time_of(state, row, by_arrival)
    slot = _newest_started(state, time)
    discard = _why_discard(state, time, slot)
    if discard != _KEPT:
        _tally(state, discard)
        return 1
    slot = _slot_covering(state, time, slot)
    if slot == 0:
        return 0
    if by_arrival:
        _tally(state, BY_ARRIVAL)
    _put_values(state, view(state, slot), row, time, columns, first, end)
    return 1


@inline
def _note_gap(state: ptr32, reason: int) -> None:
    newest = state[_OPEN + _OLDER]
    if newest != _OPEN:
        state[newest + _GAP_AFTER] = reason
    elif state[_GAP] == 0:
        state[_GAP] = reason


@inline
def _first_present(row: ptr32, columns: ptr32, end: int) -> int:
    column = 0
    while column != end and row[columns[column + FROM] + 1] & ABSENT:
        column += COLUMN_WORDS
    return column


@inline
def _time_of(state: ptr32, row: ptr32, by_arrival: int) -> int:
    if by_arrival:
        return state[_NOW]
    if row[ERA] == state[_ERA]:
        return row[TICK]
    return int(elapsed(row[ERA], row[TICK], state[_ERA], 0))


@inline
def _newest_started(state: ptr32, time: int) -> int:
    """The newest slot whose span starts by this time, or _OPEN."""
    slot = state[_OPEN + _OLDER]
    while slot != _OPEN and time < state[slot + _START]:
        slot = state[slot + _OLDER]
    return slot


@inline
def _why_discard(state: ptr32, time: int, started: int) -> int:
    if state[_NOW] - time > state[LAG]:
        return LATE
    if time - state[_NOW] > state[LEAD]:
        return AHEAD
    if time < state[_DONE]:
        return TOO_SLOW
    if started == _OPEN and state[_FREE] == 0:
        return NO_ROOM  # its own frame would be the one to push out
    return _KEPT


@inline
def _slot_covering(state: ptr32, time: int, started: int) -> int:
    """That slot if its span covers the time, or else a new one after it; 0 if none is free."""
    if started != _OPEN and time < state[started + _END]:
        return started
    slot = state[_FREE]
    if slot:
        state[_FREE] = state[slot + _NEWER]
        _link(state, slot, state[started + _NEWER])
        _link(state, started, slot)
        _place_frame(state, view(state, slot), time)
        _empty_frame(state, view(state, slot))
    return slot


@inline
def _place_frame(state: ptr32, slot: fast_ptr32, time: int) -> None:
    """Finds the frame whose span covers the time. Each group of `count` frames starts on a whole tick."""
    count = state[FRAMES]
    ticks = state[TICKS]
    phase = (state[_PHASE] + time) % state[CYCLE]
    group = phase // ticks
    into_group = phase - group * ticks
    group_time = time - into_group
    number = (into_group * count + state[SLACK]) // ticks
    slot[_INDEX] = (group * count + number) % state[INDEXES]
    # These two are in ticks times `count`. The frame's time is rounded to the nearest tick, and its span up.
    offset = number * ticks
    start = offset - state[SLACK] + count - 1
    slot[_TIME] = group_time + (offset + (count >> 1)) // count
    slot[_START] = group_time + start // count
    slot[_END] = group_time + (start + ticks) // count


@inline
def _empty_frame(state: ptr32, slot: ptr32) -> None:
    left = state[SIGNALS]
    slot[_MISSING] = left
    slot[_GAP_AFTER] = 0
    cell: fast_ptr32 = view(slot, SLOT_WORDS)
    while left:
        clear_cell(cell, state[CELL])
        cell = view(cell, state[CELL])
        left -= 1


@inline
def _put_values(state: ptr32, slot: ptr32, row: ptr32, time: int, columns: ptr32, at: int, end: int) -> None:
    distance = time - slot[_TIME]
    if distance < 0:
        distance = 0 - distance
    while at != end:
        column = view(columns, at)
        point = view(row, column[FROM])
        if (point[1] & ABSENT) == 0:
            _put_value(state, slot, column, point[0], point[1], distance)
        at += COLUMN_WORDS


@inline
def _put_value(state: ptr32, slot: ptr32, column: ptr32, value: int, flags: int, distance: int) -> None:
    cell: fast_ptr32 = view(slot, column[TO])
    method = column[METHOD]
    if cell[FLAGS] & ABSENT:
        slot[_MISSING] -= 1
        wins = 1
    else:
        _tally(state, DOWNSAMPLED)
        wins = _displaces(cell, method, flags, distance)
    if wins:
        cell[VALUE] = value
        cell[FLAGS] = flags
        if method == MEAN:
            cell[COUNT] = 1
        elif method != LAST:
            cell[DISTANCE] = distance
    elif method == MEAN:
        add_to_mean(cell, value, flags, column[TURN])


@inline
def _displaces(cell: ptr32, method: int, flags: int, distance: int) -> int:
    """Whether a value takes the place of the one that the cell holds."""
    held = cell[FLAGS]
    if method == LAST:
        return 1
    if method == MEAN or (method == BEST and (flags ^ held) & BAD):
        return held & BAD
    if method == BEST and flags != held and (flags == 0 or held == 0):
        return held  # the one with no flags wins
    return below(distance, cell[DISTANCE])


@micropython.viper
def start_results(results: ptr32, frames: ptr32) -> int:
    """Adds a row with each frame's times: a gap for a gap, and else with every point absent. Returns the first."""
    out = results[FILLED]
    first = out
    at = frames[FIRST]
    while at < frames[STOP]:
        stop = out + results[WIDTH]
        if stop > results[END]:
            return 0
        results[out + ERA] = frames[at + ERA]
        results[out + TICK] = frames[at + TICK]
        results[out + ARRIVED_ERA] = frames[at + ARRIVED_ERA]
        results[out + ARRIVED_TICK] = frames[at + ARRIVED_TICK]
        flags = frames[at + POINTS + 1]
        if (flags & NO_READING) == 0:
            flags = ABSENT
        out += POINTS
        while out < stop:
            results[out] = 0
            results[out + 1] = flags
            out += 2
        results[FILLED] = out
        at += frames[WIDTH]
    return first


class Concentrator(Adapter):
    """Override `process_frame`."""

    def __init__(self, settings: list[int], inputs: dict[Block, ptr32], frames: Block, results: Block | None) -> None:
        """`inputs` has the columns of each block. The last point of `frames` is the index."""
        super().__init__(COUNTERS)
        slot_words = SLOT_WORDS + settings[SIGNALS - COUNTERS] * settings[CELL - COUNTERS]
        self.state = self.counters = state = words(STATE_WORDS + settings[CAPACITY - COUNTERS] * slot_words)
        for at, word in enumerate(settings):
            state[COUNTERS + at] = word
        for slot in range(STATE_WORDS, len(state), slot_words):
            state[slot + _NEWER] = state[_FREE]
            state[_FREE] = slot
        state[_OPEN + _NEWER] = state[_OPEN + _OLDER] = _OPEN
        state[_ERA] = -_ERA_TICKS
        state[_GAP] = _GAP_IS_OUT
        self.inputs = inputs
        self.frames = frames
        self.results = results

    def process_frame(self, frame: Block, index: int) -> None:
        """Takes one frame: the row at `frame.rows[FIRST]`, with a point for each signal. A missing one is ABSENT.

        `index` is its place within its second. For a result, call `add_result` and fill in that row.
        """

    def add_result(self) -> int:
        """Starts this frame's row in `self.results`, with every point absent, and returns its index."""
        at = start_results(self.results.rows, self.frames.rows) if self.results else 0
        if not at:
            raise IndexError("no room for a result")
        return at

    def process_frames(self, frames: Block) -> None:
        """Only an action that overrides this is planned with room for several frames, gaps among them."""
        rows = frames.rows
        if not rows[HEADER + POINTS + 1] & NO_READING:
            self.process_frame(frames, rows[rows[STOP] - 2])
        elif self.results:
            self.add_result()

    def process(self, block: Block) -> None:
        rows = block.rows
        at = rows[FIRST]
        while at < rows[STOP]:
            if rows[at + ARRIVED_ERA] > self.state[_ERA]:
                self._enter(rows[at + ARRIVED_ERA])
            at = self._take(block, at, 0)

    def tick(self, era: int, tick: int) -> None:
        state = self.state
        if era > state[_ERA]:
            self._enter(era)
        if era == state[_ERA] and tick > state[_NOW]:
            if tick < state[_NEXT_DUE]:
                state[_NOW] = tick
            else:
                self._take(None, 0, tick)

    def flush(self) -> None:
        self._take(None, 0, -1)

    def stop(self, era: int, tick: int) -> None:
        """Frames are open now only if one failed as they were flushed."""
        state = self.state
        slot = state[_OPEN + _NEWER]
        while slot != _OPEN:
            self.count(DROPPED)
            newer = state[slot + _NEWER]
            state[slot + _NEWER] = state[_FREE]
            state[_FREE] = slot
            slot = newer
        state[_OPEN + _NEWER] = state[_OPEN + _OLDER] = _OPEN
        state[_GAP] = _GAP_IS_OUT

    def _take(self, block: Block | None, at: int, until: int) -> int:
        frames = self.frames.rows
        while True:
            if block:
                columns = self.inputs[block]
                at = _sort(self.state, block.rows, frames, columns, len(columns), at, block.rows[STOP], until)
            else:
                _sort(self.state, frames, frames, frames, 0, 0, 0, until)
            if frames[FILLED] == HEADER or not self._publish():
                return at

    def _publish(self) -> bool:
        """Whether more frames may be due."""
        frames = self.frames.rows
        frames[STOP] = frames[FILLED]
        frames[FILLED] = HEADER
        try:
            self.process_frames(self.frames)
        except Exception:
            self.count(DROPPED)
            if self.results:
                self.results.rows[FILLED] = HEADER  # it may be half written
            raise
        if self.results:
            self.results.deliver()
        return frames[STOP] == frames[END]

    def _enter(self, era: int) -> None:
        """Publishes what falls due before a later era, and counts every time from the start of that."""
        state = self.state
        if era > state[_ERA] + 1:
            self._take(None, 0, SMALL - 1)
            state[_DONE] = state[_DONE_TIME] = 0
        else:
            self._take(None, 0, _ERA_TICKS)
        for at in range(_DONE, _DONE_TIME + 1):
            state[at] = max(0, state[at]) - _ERA_TICKS
        slot = state[_OPEN + _NEWER]
        while slot != _OPEN:
            for at in range(slot + _START, slot + _TIME + 1):
                state[at] -= _ERA_TICKS
            slot = state[slot + _NEWER]
        state[_ERA] = era
        state[_NOW] = state[_NEXT_DUE] = 0
        state[_PHASE] = phase_of(era, 0, state[CYCLE])
