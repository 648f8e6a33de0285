"""The swinging door, for any number of one asset's points.

From the last kept point, the anchor, each sample allows a range of slopes: those that pass within the tolerance of
it. The door is what all of these ranges share, held as two fractions, low/low_run and high/high_run. A sample whose
own slope lies in the door could end the line. The latest such is the best; it is kept when the door shuts or
LOOKAHEAD more samples have passed, and the samples after it, which wait in a ring, are scanned again from there.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.adapter import Adapter
from swinggate.block import ERA, FIRST, STOP, TICK, WIDTH
from swinggate.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.integers import SMALL, copy_words, multiply_divide, words
from swinggate.points import CHANNEL, FLAGS, LEVEL_SHIFT, LIMIT, POINT_ERA, POINT_TICK, RECORD, USED, VALUE
from swinggate.quality import ABSENT, BAD, STOPPED, SUSPECT_TIME
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.block import Block

STRICT = const(0)
FITTED = const(1)
CLASSIC = const(2)
STEP = const(3)

LEVELS = const(5)  # the deviation can be doubled up to four times
LARGEST_TOLERANCE = const(1 << 23)
RING = const(32)  # samples
LOOKAHEAD = const(24)
_RING_MASK = const(2 * RING - 1)

# The state is the counters, then a column for each point. A column starts with its settings, in this order:
_POINT = const(0)  # its place in a row
_CHANNEL = const(1)
_MODE = const(2)
_SCALE = const(3)  # the tolerance is in 1/scale of a step
_BASE_TOLERANCE = const(4)
_MINIMUM = const(5)
_MAXIMUM = const(6)
_SWING = const(7)  # half the largest rise of one line
_HURRIED = const(8)  # end a line rather than use wide arithmetic
_CARRIED = const(9)  # how many other points go with each kept one
# What the level sets.
_TOLERANCE = const(10)
_GRID = const(11)
_LEVEL = const(12)
# The newest sample. Its clock is a time that wraps at SMALL, which no line outlasts.
_RUN_FLAGS = const(13)  # -1 before the first sample
_ERA = const(14)
_TICK = const(15)
_CLOCK = const(16)
_NEWEST = const(17)
_HEAD = const(18)
# The anchor. A fitted one is `_INDEX` grid steps, which is `_OFFSET` from its sample's value.
_ANCHOR_CLOCK = const(19)
_ANCHOR = const(20)
_OFFSET = const(21)
_INDEX = const(22)
# The door, and the best sample in it, with the least and most grid steps from the anchor that it may take.
_LOW = const(23)
_LOW_RUN = const(24)
_HIGH = const(25)
_HIGH_RUN = const(26)
_BEST = const(27)
_LEAST = const(28)
_MOST = const(29)
# Products fit 32 bits while half the rise is within the reach and the run is within the horizon.
_REACH = const(30)
_HORIZON = const(31)
# The ring of (clock, value); then (place, channel) for each carried point; then their ring of (value, flags).
_RING = const(32)
_CARRY = const(_RING + 2 * RING)

_EXEMPT = const(0)  # counters
_TIME_STEPS = const(1)
_STRIDE = const(2)  # words in a column
_ROOM = const(3)  # words of points that one column may emit in a call
_COLUMNS = const(4)


@micropython.viper
def _swing(state: ptr32, rows: ptr32, out: ptr32, column: int, end: int, flushing: int) -> int:
    """Runs columns up to `end` over the rows, or flushes them. Returns the first for which `out` lacked room."""
    width = rows[WIDTH]
    stop = rows[STOP]
    while column < end and out[USED] + state[_ROOM] <= out[LIMIT]:
        point = state[column + _POINT]
        mode = state[column + _MODE]
        scale = state[column + _SCALE]
        tolerance = state[column + _TOLERANCE]
        maximum = state[column + _MAXIMUM]
        carried = state[column + _CARRIED]
        era = state[column + _ERA]
        tick = state[column + _TICK]
        clock = state[column + _CLOCK]
        head = state[column + _HEAD]
        anchor_clock = state[column + _ANCHOR_CLOCK]
        anchor = state[column + _ANCHOR]
        offset = state[column + _OFFSET]
        low = state[column + _LOW]
        low_run = state[column + _LOW_RUN]
        high = state[column + _HIGH]
        high_run = state[column + _HIGH_RUN]
        best = state[column + _BEST]
        reach = state[column + _REACH]
        horizon = state[column + _HORIZON]
        usual = state[column + _RUN_FLAGS]
        if usual & BAD:
            usual = -1
        # The classic door ignores a sample inside the minimum interval as it comes, and shuts on a tie.
        minimum = state[column + _MINIMUM]
        ignored = 0
        tie = 0
        if mode == CLASSIC:
            ignored = minimum
            minimum = 0
            tie = 1
        ring = column + _RING
        scan = head
        draining = flushing
        at = rows[FIRST]
        if flushing:
            at = stop
        mark = 0

        while True:
            keep = -1
            if scan == head:
                if draining:
                    # The newest sample must be kept, and so must whatever the tolerance needs before it.
                    if clock == anchor_clock:
                        draining = 0
                        continue
                    keep = best
                    if best < 0 or tie:
                        keep = state[column + _NEWEST]
                        if ((clock - anchor_clock) & SMALL) <= minimum or keep == head:
                            state[_EXEMPT] = (state[_EXEMPT] - 1) & SMALL
                elif at >= stop:
                    break
                else:
                    # Take the next sample into the ring.
                    flags = rows[at + point + 1]
                    step = rows[at + TICK] - tick
                    if rows[at] != era:
                        step = int(elapsed(rows[at + ERA], rows[at + TICK], era, tick))
                    run = ((clock - anchor_clock) & SMALL) + step
                    newest = head
                    if flags != usual or step <= 0 or run >= maximum or run <= ignored:
                        if flags & ABSENT or (flags & BAD and flags == state[column + _RUN_FLAGS]):
                            at += width
                            continue
                        if flags != usual or step <= 0 or run >= SMALL:
                            if clock != anchor_clock:
                                draining = 1
                                continue
                            if step <= 0 and state[column + _RUN_FLAGS] >= 0 and (flags & BAD) == 0:
                                mark = SUSPECT_TIME
                                state[_TIME_STEPS] = (state[_TIME_STEPS] + 1) & SMALL
                            state[column + _RUN_FLAGS] = flags
                            usual = flags
                            if flags & BAD:
                                usual = -1
                            keep = head
                        elif run <= ignored:
                            state[_EXEMPT] = (state[_EXEMPT] + 1) & SMALL
                        elif tie:
                            keep = head
                        else:
                            draining = 1
                            head = (head + 2) & _RING_MASK
                    else:
                        head = (head + 2) & _RING_MASK
                    state[column + _NEWEST] = newest
                    era = rows[at]
                    tick = rows[at + TICK]
                    clock = (clock + step) & SMALL
                    state[ring + newest] = clock
                    state[ring + newest + 1] = rows[at + point]
                    if carried:
                        other = column + _CARRY
                        held = other + (2 + newest) * carried
                        while other < column + _CARRY + 2 * carried:
                            state[held] = rows[at + state[other]]
                            state[held + 1] = rows[at + state[other] + 1]
                            other += 2
                            held += 2
                    at += width
                    if scan == head and keep < 0:
                        continue

            if keep < 0:
                # Hold the next waiting sample against the door.
                here = scan
                run = (state[ring + here] - anchor_clock) & SMALL
                value = state[ring + here + 1]
                scan = (here + 2) & _RING_MASK
                if run <= minimum:
                    state[_EXEMPT] = (state[_EXEMPT] + 1) & SMALL
                    continue
                size = (value >> 1) - (anchor >> 1)
                if size < 0:
                    size = 0 - size
                shut = 0
                wide = 0
                if size > reach or run > horizon:
                    if size > state[column + _SWING]:
                        shut = 1
                    elif mode == STEP:
                        rise = (value - anchor) * scale
                        if rise <= tolerance and 0 - rise <= tolerance:
                            continue
                        shut = 1
                    else:
                        reach = size + size + 8
                        if reach > state[column + _SWING]:
                            reach = state[column + _SWING]
                        size = (reach + reach + 1) * scale + tolerance + tolerance
                        if high > size or 0 - high > size or low > size or 0 - low > size:
                            size = (high ^ (high >> 31)) + (low ^ (low >> 31)) + 2
                        horizon = TICK_MASK // size
                        if run > horizon:
                            wide = 1
                            if best >= 0:
                                shut = state[column + _HURRIED]
                if shut == 0:
                    # How far the sample is inside each edge of the door, times that edge's weight.
                    rise = (value - anchor - offset) * scale
                    low_weight = low_run
                    high_weight = high_run
                    if wide == 0:
                        over = rise * low_run - low * run
                        under = high * run - rise * high_run
                    elif low_run:
                        over = rise - int(multiply_divide(low, run, (low_run - 1) * (1 - tie), low_run))
                        under = int(multiply_divide(high, run, (high_run - 1) * tie, high_run)) - rise
                        low_weight = 1
                        high_weight = 1
                    else:
                        over = 1
                        under = 1
                    low_slack = tolerance * low_weight
                    high_slack = tolerance * high_weight
                    if over + low_slack < tie or under + high_slack < tie:
                        shut = 1
                if shut == 0:
                    if mode == FITTED:
                        # Try the grid values on either side of the sample.
                        grid = state[column + _GRID] * scale
                        least = rise // grid
                        most = least + 1
                        move = rise - least * grid
                        if move > tolerance or over < move * low_weight or under + move * high_weight < 0:
                            least = most
                        move = grid - move
                        if move > tolerance or under < move * high_weight or over + move * low_weight < 0:
                            most -= 1
                        if least <= most:
                            best = here
                            state[column + _LEAST] = least
                            state[column + _MOST] = most
                    elif (over | under) >= 0 or tie:
                        best = here
                    if over - low_slack >= tie:
                        low = rise - tolerance
                        low_run = run
                    if under - high_slack >= tie:
                        high = rise + tolerance
                        high_run = run
                    if ((here - best) & _RING_MASK) < 2 * LOOKAHEAD:
                        continue
                keep = best
                if best < 0:
                    keep = here

            # Keep a sample: it becomes the anchor, and the door opens wide.
            value = state[ring + keep + 1]
            scan = (keep + 2) & _RING_MASK
            if keep == head:
                head = scan
            sent = value
            if mode == FITTED:
                grid = state[column + _GRID]
                if keep == best:
                    rise = value - anchor - offset
                    least = state[column + _LEAST]
                    offset = least * grid - rise
                    if state[column + _MOST] > least:
                        toward = value
                        if scan != head:
                            toward = state[ring + scan + 1]
                        if (toward >> 1) - (value >> 1) > (offset + offset + grid) >> 2:
                            least += 1
                            offset += grid
                    sent = state[column + _INDEX] + least
                else:
                    # The nearest grid value. Viper's floor division overflows on the most negative numbers.
                    sign = value >> 31
                    sent = (value ^ sign) // grid
                    offset = sent * grid - (value ^ sign)
                    if sign:
                        sent = -1 - sent
                        offset = 1 - grid - offset
                    if offset + offset + grid < 0:
                        sent += 1
                        offset += grid
                state[column + _INDEX] = sent
            anchor = value
            anchor_clock = state[ring + keep]
            best = -1
            low = -1
            low_run = 0
            high = 1
            high_run = 0

            used = out[USED]
            run = tick - ((clock - anchor_clock) & SMALL)
            channel = state[column + _CHANNEL]
            flags = state[column + _RUN_FLAGS] | mark | state[column + _LEVEL]
            other = 0
            while True:
                if (flags & ABSENT) == 0:
                    out[used + CHANNEL] = channel
                    out[used + POINT_ERA] = era + (run >> TICK_BITS)
                    out[used + POINT_TICK] = run & TICK_MASK
                    out[used + VALUE] = sent
                    out[used + FLAGS] = flags
                    used += RECORD
                if other == carried:
                    break
                held = column + _CARRY + (2 + keep) * carried + 2 * other
                channel = state[column + _CARRY + 2 * other + 1]
                sent = state[held]
                flags = state[held + 1] | mark
                other += 1
            out[USED] = used
            mark = 0

        state[column + _ERA] = era
        state[column + _TICK] = tick
        state[column + _CLOCK] = clock
        state[column + _HEAD] = head
        state[column + _ANCHOR_CLOCK] = anchor_clock
        state[column + _ANCHOR] = anchor
        state[column + _OFFSET] = offset
        state[column + _LOW] = low
        state[column + _LOW_RUN] = low_run
        state[column + _HIGH] = high
        state[column + _HIGH_RUN] = high_run
        state[column + _BEST] = best
        state[column + _REACH] = reach
        state[column + _HORIZON] = horizon
        column += state[_STRIDE]
    return column


def grid_for(tolerance: int, scale: int) -> int:
    """The fitted door's step: about 1.4 tolerances, and never so wide that a sample has no value within one."""
    return min(2 * (tolerance // scale) + 1, max(1, (tolerance + (tolerance >> 1) + (scale >> 2)) // scale))


def points_emitted(rows: int, carried: int) -> int:
    """The most that one column emits in a call: each sample is kept once at most."""
    return (rows + RING) * (1 + carried)


def column_words(carried: int) -> int:
    return _CARRY + 2 * carried * (1 + RING)


class Door(Adapter):
    def __init__(self, block: Block, capacity: int, columns: list[list[int]], carry: list[int]) -> None:
        """A column is its settings, as listed above. `carry` is (place, channel) for each carried point."""
        super().__init__(2)
        self.rows = block.rows
        self.stride = stride = column_words(len(carry) // 2)
        self.counters = self.state = state = words(_COLUMNS + stride * len(columns))
        self.scratch = words(_COLUMNS + stride)
        state[_STRIDE] = stride
        state[_ROOM] = points_emitted(capacity, len(carry) // 2) * RECORD
        for index, settings in enumerate(columns):
            column = _COLUMNS + index * stride
            for at, word in enumerate(settings):
                state[column + at] = word
            for at, word in enumerate(carry):
                state[column + _CARRY + at] = word
            state[column + _RUN_FLAGS] = state[column + _BEST] = -1
        self._set_level(0)

    def process(self, block: Block) -> None:
        self._run(0)

    def flush(self) -> None:
        self._run(1)

    def _run(self, flushing: int) -> None:
        state, router = self.state, self.router
        column, end = _COLUMNS, len(state)
        while column < end:
            column = _swing(state, self.rows, router.points.records, column, end, flushing)
            router.send()

    def stop(self, era: int, tick: int) -> None:
        state, points = self.state, self.router.points
        for column in range(_COLUMNS, len(state), self.stride):
            state[column + _RUN_FLAGS] = -1
            points.add(state[column + _CHANNEL], era, tick, 0, BAD | STOPPED)
            for other in range(state[column + _CARRIED]):
                points.add(state[column + _CARRY + 2 * other + 1], era, tick, 0, BAD | STOPPED)
            self.router.send()

    def preview(self, part: int) -> bool:
        column = _COLUMNS + part * self.stride
        if column >= len(self.state):
            return False
        copy_words(self.scratch, 0, self.state, 0, _COLUMNS)
        copy_words(self.scratch, _COLUMNS, self.state, column, self.stride)
        _swing(self.scratch, self.rows, self.router.points.records, _COLUMNS, _COLUMNS + 1, 1)
        return True

    def widen(self, level: int) -> None:
        """From now on the deviation is 2**level times the configured one. Each line is held to one level."""
        self.flush()
        self._set_level(level)

    def _set_level(self, level: int) -> None:
        state = self.state
        for column in range(_COLUMNS, len(state), self.stride):
            grid = state[column + _GRID]
            state[column + _TOLERANCE] = tolerance = state[column + _BASE_TOLERANCE] << level
            state[column + _GRID] = grid_for(tolerance, state[column + _SCALE])
            state[column + _LEVEL] = level << LEVEL_SHIFT
            state[column + _REACH] = -1
            if state[column + _MODE] == FITTED and state[column + _GRID] != grid and state[column + _RUN_FLAGS] >= 0:
                # The anchor is on the old grid, so the next sample must become one: no flags equal these.
                state[column + _RUN_FLAGS] |= ABSENT
