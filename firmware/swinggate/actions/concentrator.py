"""Sorts the readings of several assets into frames by their times, and publishes the frames in order.

A frame gathers the readings of a span of ticks, and is published `lag` after that span ends, by arrival time. If it
is complete it can go early, but not while a frame before it could still turn up. Every time in the state counts from
the start of the present era, so it is one small int.
"""

from __future__ import annotations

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
from swinggate.core.features import WITH_DECADES
from swinggate.core.periods import phase_of
from swinggate.maths.decades import DECADE, DECADES
from swinggate.maths.integers import SMALL, words
from swinggate.quality import ABSENT, BAD, BAD_TIME, NO_READING
from swinggate.shim import const, micropython, ptr32

# How a frame chooses among several values of one signal.
LAST = const(0)
CLOSEST = const(1)
BEST = const(2)
MEAN = const(3)
_MOST_AVERAGED = const(1 << 27)
_ERA_TICKS = const(TICK_MASK + 1)

# The state starts with the counters.
_LATE = const(0)
_AHEAD = const(1)
_TOO_SLOW = const(2)  # within the lag, but its frame had gone
_NO_ROOM = const(3)
_DOWNSAMPLED = const(4)
_BY_ARRIVAL = const(5)
_PUBLISHED = const(6)
_INCOMPLETE = const(7)
_PUSHED_OUT = const(8)
_DROPPED = const(9)
# Then the settings, in this order. There are _FRAMES frames in every _TICKS ticks.
_FRAMES = const(10)
_TICKS = const(11)
_SLACK = const(12)  # how long before its time a frame's span starts, in ticks times _FRAMES
_CYCLE = const(13)  # ticks after which the index starts again
_INDEXES = const(14)
_LAG = const(15)
_LEAD = const(16)
_EARLY = const(17)
_SIGNALS = const(18)
_CELL = const(19)  # words
_CAPACITY = const(20)
# The clock.
_ERA = const(21)
_NOW = const(22)
_PHASE = const(23)  # where in the cycle the era starts
# The last frame published.
_DONE = const(24)  # the end of its span
_DONE_TIME = const(25)
_GAP = const(26)  # why a gap follows it unless the very next frame does; 0 for none, and -1 once the gap is out
_FREE = const(27)  # spare slots, linked by _NEWER
_NEXT_DUE = const(28)  # nothing is published before this, unless a row comes
_OPEN = const(29)  # the head of a ring of open slots: _NEWER leads to the oldest, and _OLDER to the newest
STATE_WORDS = const(31)

# A slot: one open frame.
_NEWER = const(0)
_OLDER = const(1)
_START = const(2)
_END = const(3)
_TIME = const(4)
_INDEX = const(5)
_MISSING = const(6)
_GAP_AFTER = const(7)
SLOT_WORDS = const(8)  # then a cell for each signal

# A cell is a value and its flags. Except under LAST, it goes on:
_DISTANCE = const(2)  # from the frame's time
_COUNT = const(2)  # of values in the mean
_REMAINDER = const(3)  # their sum is value * count + remainder

# A column says where one of an input's points goes.
_FROM = const(0)
_TO = const(1)
_METHOD = const(2)
_TURN = const(3)  # of an angle, or 0
_COLUMN = const(4)


@micropython.viper
def _sort(state: ptr32, rows: ptr32, frames: ptr32, columns: ptr32, end: int, at: int, stop: int, until: int) -> int:
    """Takes rows up to `stop`, then lets the time reach `until`. A negative one publishes every frame now.

    Returns the row to go on from, which is short of `stop` if `frames` is full or that row is of a later era.
    """
    cell_words = state[_CELL]
    slot_words = SLOT_WORDS + state[_SIGNALS] * cell_words
    forced = int(until < 0)
    while frames[FILLED] < frames[END]:
        now = state[_NOW]
        coming = until
        if at < stop and rows[at + ARRIVED_ERA] == state[_ERA]:
            coming = rows[at + ARRIVED_TICK]
        if coming < now:
            coming = now

        # Publish the oldest frame, or the gap before it, if it falls due by then.
        slot = state[_OPEN + _NEWER]
        follows = int(slot != _OPEN and state[slot + _START] == state[_DONE])
        flags = 0
        due = SMALL
        if state[_GAP] > 0 and follows == 0:
            flags = BAD | state[_GAP]
            due = state[_DONE] + (state[_TICKS] - 1) // state[_FRAMES] + 1 + state[_LAG]
        elif slot != _OPEN:
            due = state[slot + _END] + state[_LAG]
            if state[_EARLY] and state[slot + _MISSING] == 0:
                due = now if follows else state[slot + _START] + state[_LAG]
        if due < SMALL and (due <= coming or forced):
            if now < due <= coming:
                now = due
                state[_NOW] = now
            out = frames[FILLED]
            frames[FILLED] = out + frames[WIDTH]
            point = out + POINTS
            if flags:
                time = state[_DONE_TIME] + state[_TICKS] // state[_FRAMES]
                state[_GAP] = -1
                frames[point + 1] = flags
            else:
                time = state[slot + _TIME]
                cell = slot + SLOT_WORDS
                while cell < slot + slot_words:
                    frames[point] = state[cell]
                    frames[point + 1] = state[cell + 1]
                    if cell_words > _REMAINDER and state[cell + _REMAINDER] * 2 >= state[cell + _COUNT] > 0:
                        frames[point] += 1
                    point += 2
                    cell += cell_words
                frames[frames[FILLED] - 2] = state[slot + _INDEX]
                state[_PUBLISHED] = (state[_PUBLISHED] + 1) & SMALL
                if state[slot + _MISSING]:
                    state[_INCOMPLETE] = (state[_INCOMPLETE] + 1) & SMALL
                    if forced and until >= 0:
                        state[_PUSHED_OUT] = (state[_PUSHED_OUT] + 1) & SMALL
                state[_DONE] = state[slot + _END]
                state[_DONE_TIME] = time
                state[_GAP] = state[slot + _GAP_AFTER]
                newer = state[slot + _NEWER]
                state[_OPEN + _NEWER] = newer
                state[newer + _OLDER] = _OPEN
                state[slot + _NEWER] = state[_FREE]
                state[_FREE] = slot
            frames[out + ERA] = state[_ERA] + (time >> TICK_BITS)
            frames[out + TICK] = time & TICK_MASK
            frames[out + ARRIVED_ERA] = state[_ERA] + (now >> TICK_BITS)
            frames[out + ARRIVED_TICK] = now & TICK_MASK
            forced = int(until < 0)
            continue
        now = coming
        state[_NOW] = now
        if at >= stop or rows[at + ARRIVED_ERA] > state[_ERA]:
            state[_NEXT_DUE] = due
            break

        # Find the row's frame.
        row = at
        at += rows[WIDTH]
        slot = state[_OPEN + _OLDER]
        flags = rows[row + POINTS + 1] & NO_READING
        if flags:
            if slot != _OPEN:
                state[slot + _GAP_AFTER] = flags
            elif state[_GAP] == 0:
                state[_GAP] = flags
            continue
        column = 0
        while column < end and rows[row + columns[column + _FROM] + 1] & ABSENT:
            column += _COLUMN
        if column == end:
            continue
        by_arrival = rows[row + columns[column + _FROM] + 1] & BAD_TIME
        time = rows[row + TICK]
        if by_arrival:
            time = now
        elif rows[row + ERA] != state[_ERA]:
            time = int(elapsed(rows[row + ERA], time, state[_ERA], 0))
        while slot != _OPEN and time < state[slot + _START]:
            slot = state[slot + _OLDER]
        discard = -1
        if now - time > state[_LAG]:
            discard = _LATE
        elif time - now > state[_LEAD]:
            discard = _AHEAD
        elif time < state[_DONE]:
            discard = _TOO_SLOW
        elif slot == _OPEN or time >= state[slot + _END]:
            older = slot
            slot = state[_FREE]
            if slot:
                state[_FREE] = state[slot + _NEWER]
                newer = state[older + _NEWER]
                state[slot + _NEWER] = newer
                state[slot + _OLDER] = older
                state[older + _NEWER] = slot
                state[newer + _OLDER] = slot
                count = state[_FRAMES]
                ticks = state[_TICKS]
                phase = (state[_PHASE] + time) % state[_CYCLE]
                group = phase // ticks
                phase -= group * ticks
                number = (phase * count + state[_SLACK]) // ticks
                state[slot + _INDEX] = (group * count + number) % state[_INDEXES]
                number *= ticks
                state[slot + _TIME] = time - phase + (number + (count >> 1)) // count
                number += count - 1 - state[_SLACK]
                state[slot + _START] = time - phase + number // count
                state[slot + _END] = time - phase + (number + ticks) // count
                state[slot + _MISSING] = state[_SIGNALS]
                state[slot + _GAP_AFTER] = 0
                cell = slot + SLOT_WORDS
                while cell < slot + slot_words:
                    state[cell] = 0
                    state[cell + 1] = ABSENT
                    if cell_words > _REMAINDER:
                        state[cell + _REMAINDER] = 0
                    cell += cell_words
            elif older == _OPEN:
                discard = _NO_ROOM
            else:
                forced = 1
                at = row
                continue
        if discard >= 0:
            state[discard] = (state[discard] + 1) & SMALL
            continue
        if by_arrival:
            state[_BY_ARRIVAL] = (state[_BY_ARRIVAL] + 1) & SMALL

        # Put its values in.
        distance = time - state[slot + _TIME]
        if distance < 0:
            distance = 0 - distance
        while column < end:
            point = row + columns[column + _FROM]
            cell = slot + columns[column + _TO]
            method = columns[column + _METHOD]
            value = rows[point]
            flags = rows[point + 1]
            held = state[cell + 1]
            wins = 1
            if flags & ABSENT:
                wins = 0
            elif held & ABSENT:
                state[slot + _MISSING] -= 1
            else:
                state[_DOWNSAMPLED] = (state[_DOWNSAMPLED] + 1) & SMALL
                if method == MEAN and (held & BAD) == 0:
                    wins = 0
                    count = state[cell + _COUNT] + 1
                    if (flags & BAD) == 0 and count < _MOST_AVERAGED:
                        while WITH_DECADES and (flags ^ held) & DECADES:
                            # Bring the finer of the two to the other's steps.
                            if (flags & DECADES) < (held & DECADES):
                                value = ((value >> 1) + 2) // 5
                                flags += DECADE
                            else:
                                state[cell] = ((state[cell] >> 1) + 2) // 5
                                state[cell + _REMAINDER] = 0
                                held += DECADE
                        # The mean moves by (value - mean) / count. That is taken in quarters, lest it overflow.
                        mean = state[cell]
                        quarters = (value >> 2) - (mean >> 2)
                        rest = state[cell + _REMAINDER] + (value & 3) - (mean & 3)
                        turn = columns[column + _TURN]
                        if quarters > turn >> 3 and quarters < turn:
                            rest -= turn
                        elif 0 - quarters > turn >> 3 and 0 - quarters < turn:
                            rest += turn
                        else:
                            turn = 0
                        move = quarters // count
                        rest += (quarters - move * count) << 2
                        more = rest // count
                        state[cell + _REMAINDER] = rest - more * count
                        least = 0 if (value | mean) >= 0 else 0 - (turn >> 1)
                        mean = mean + move + move + (move + move + more)
                        if turn:
                            mean = mean % turn
                            if mean >= least + turn:
                                mean -= turn
                        state[cell] = mean
                        state[cell + 1] = held | flags
                        state[cell + _COUNT] = count
                elif method == BEST and (flags ^ held) & BAD:
                    wins = held & BAD
                elif method == BEST and flags != held and (flags == 0 or held == 0):
                    wins = held
                elif CLOSEST <= method <= BEST:
                    wins = int(distance < state[cell + _DISTANCE])
            if wins:
                state[cell] = value
                state[cell + 1] = flags
                if method:
                    state[cell + _DISTANCE] = 1 if method == MEAN else distance
            column += _COLUMN
    return at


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
        super().__init__()
        slot_words = SLOT_WORDS + settings[_SIGNALS - _FRAMES] * settings[_CELL - _FRAMES]
        self.state = self.counters = state = words(STATE_WORDS + settings[_CAPACITY - _FRAMES] * slot_words)
        self.counter_count = _FRAMES
        for at, word in enumerate(settings):
            state[_FRAMES + at] = word
        for slot in range(STATE_WORDS, len(state), slot_words):
            state[slot + _NEWER] = state[_FREE]
            state[_FREE] = slot
        state[_OPEN + _NEWER] = state[_OPEN + _OLDER] = _OPEN
        state[_ERA] = -_ERA_TICKS
        state[_GAP] = -1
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
            self.count(_DROPPED)
            newer = state[slot + _NEWER]
            state[slot + _NEWER] = state[_FREE]
            state[_FREE] = slot
            slot = newer
        state[_OPEN + _NEWER] = state[_OPEN + _OLDER] = _OPEN
        state[_GAP] = -1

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
            self.count(_DROPPED)
            if self.results:
                self.results.rows[FILLED] = HEADER  # it may be half written
            raise
        if self.results:
            self.router.publish(self.results)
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
        state[_PHASE] = phase_of(era, 0, state[_CYCLE])
