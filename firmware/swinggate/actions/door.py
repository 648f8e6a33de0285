"""The swinging door, for any number of one asset's points.

From the last kept point, the anchor, each sample allows a range of slopes: those that pass within the tolerance of
it. The door is what all of these ranges share, held as two fractions, low/low_run and high/high_run. A sample whose
own slope lies in the door could end the line. The latest such is the best; it is kept when the door shuts or
LOOKAHEAD more samples have passed, and the samples after it, which were held, are scanned again from there.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.adapter import Adapter
from swinggate.block import ERA, FIRST, STOP, TICK, WIDTH
from swinggate.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.integers import SMALL, copy_words, multiply_divide, words
from swinggate.points import FLAGS, LEVEL_SHIFT, LIMIT, POINT_ERA, POINT_TICK, RECORD, USED, VALUE
from swinggate.quality import ABSENT, BAD, STOPPED, SUSPECT_TIME
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.block import Block

STRICT = const(0)
FITTED = const(1)
CLASSIC = const(2)  # each is one bit
STEP = const(4)

LEVELS = const(5)  # the deviation can be doubled up to four times
LARGEST_TOLERANCE = const(1 << 23)
LOOKAHEAD = const(20)  # samples
HELD = const(40)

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
# What the level sets.
_TOLERANCE = const(9)
_GRID = const(10)
_LEVEL = const(11)
# The newest sample. Its clock is a time modulo 2**30, which no line outlasts.
_RUN_FLAGS = const(12)  # -1 before the first sample
_ERA = const(13)
_TICK = const(14)
_CLOCK = const(15)
# The anchor. A fitted one is `_INDEX` grid steps, which is `_OFFSET` from its sample's value.
_ANCHOR_CLOCK = const(16)
_ANCHOR = const(17)
_OFFSET = const(18)
_INDEX = const(19)
# The door, and for a fitted best, its grid steps from the anchor.
_LOW = const(20)
_LOW_RUN = const(21)
_HIGH = const(22)
_HIGH_RUN = const(23)
_BEST_STEPS = const(24)
# Every bit that a value has had. With those, products fit 32 bits for runs up to the horizon (0 if not yet known).
_MAGNITUDE = const(25)
_HORIZON = const(26)
# Places among the held samples, counted from the column. There is no best while it is 0.
_BEST = const(27)
_NEWEST = const(28)
_HEAD = const(29)
_HELD = const(30)  # each is its clock, its value, then a value and flags for each carried point

_EXEMPT = const(0)  # counters
_TIME_STEPS = const(1)
_STRIDE = const(2)  # words in a column
_SAMPLE = const(3)  # words in a held sample
_ROOM = const(4)  # words of points that one column may emit in a call
_CARRY = const(5)  # where (place, channel) of each carried point is, after the columns
_COLUMNS = const(6)


@micropython.viper
def _swing(state: ptr32, rows: ptr32, out: ptr32, column: int, end: int, flushing: int) -> int:
    """Runs columns up to `end` over the rows, or flushes them. Returns the first for which `out` lacked room.

    It is one function because a call costs as much as a sample. So does a handful of comparisons, so the two inner
    loops test sign bits instead: `(a - b) >> 31` is true when a < b, and one `|` joins such tests.
    """
    width = rows[WIDTH]
    stop = rows[STOP]
    sample = state[_SAMPLE]
    while column < end and out[USED] + state[_ROOM] <= out[LIMIT]:
        point = state[column + _POINT]
        mode = state[column + _MODE]
        scale = state[column + _SCALE]
        tolerance = state[column + _TOLERANCE]
        tick = state[column + _TICK]
        clock = state[column + _CLOCK]
        anchor_clock = state[column + _ANCHOR_CLOCK]
        anchor = state[column + _ANCHOR]
        offset = state[column + _OFFSET]
        low = state[column + _LOW]
        low_run = state[column + _LOW_RUN]
        high = state[column + _HIGH]
        high_run = state[column + _HIGH_RUN]
        best = state[column + _BEST] + column
        head = state[column + _HEAD] + column
        # The classic door ignores a sample inside the minimum interval as it comes, and shuts on a tie.
        minimum = state[column + _MINIMUM]
        ignored = 0
        tie = mode >> 1 & 1
        if tie:
            ignored = minimum
            minimum = 0
        scan = head
        draining = flushing
        at = rows[FIRST]
        if flushing:
            at = stop
        quick = 0
        mark = 0

        while True:
            keep = 0
            if scan == head:
                if draining:
                    # The newest sample must be kept, and so must whatever the tolerance needs before it.
                    if clock == anchor_clock:
                        draining = 0
                        continue
                    keep = best
                    if best == column or tie:
                        keep = state[column + _NEWEST] + column
                        if ((clock - anchor_clock) & SMALL) <= minimum or keep == head:
                            state[_EXEMPT] = (state[_EXEMPT] - 1) & SMALL
                elif at == stop:
                    break
                else:
                    # Judge the next row. It is ordinary, or ends a run or a line, or is ignored.
                    flags = rows[at + point + 1]
                    era = rows[at + ERA]
                    step = rows[at + TICK] - tick
                    if era ^ state[column + _ERA]:
                        step = int(elapsed(era, rows[at + TICK], state[column + _ERA], tick))
                    run = ((clock - anchor_clock) & SMALL) + step
                    due = state[column + _MAXIMUM] - run
                    changed = flags ^ state[column + _RUN_FLAGS]
                    last = stop
                    held = 1
                    if changed | flags & BAD | ignored | (step - 1 | due - 1) >> 31:
                        last = at + width
                        if flags & ABSENT or (flags & BAD and changed == 0):
                            at = last
                            continue
                        if changed or step <= 0 or run >= SMALL:
                            if clock != anchor_clock:
                                draining = 1
                                continue
                            if step <= 0 and state[column + _RUN_FLAGS] >= 0 and (flags & BAD) == 0:
                                mark = SUSPECT_TIME
                                state[_TIME_STEPS] = (state[_TIME_STEPS] + 1) & SMALL
                            state[column + _RUN_FLAGS] = flags
                            keep = 1
                        elif run <= ignored:
                            state[_EXEMPT] = (state[_EXEMPT] + 1) & SMALL
                            held = 0
                        elif due <= 0:
                            keep = tie
                            draining = 1

                    # Make room, by moving down the samples from the best on.
                    room = state[_STRIDE] + column - head
                    if room <= 0 or best == column:
                        scan = column + _HELD
                        if best != column:
                            other = best
                            best = scan
                            while other ^ head:
                                state[scan] = state[other]
                                scan += 1
                                other += 1
                        head = scan
                        room = state[_STRIDE] + column - head

                    # Hold this row, and the ordinary ones after it.
                    room += head
                    tick = rows[at + TICK]
                    shift = ((clock + step) & SMALL) - tick
                    due += tick - 1
                    magnitude = state[column + _MAGNITUDE]
                    while True:
                        value = rows[at + point]
                        magnitude = value >> 31 ^ value | magnitude
                        state[head] = tick + shift
                        state[head + 1] = value
                        if sample ^ 2:
                            other = 2
                            while other < sample:
                                state[head + other] = rows[at + state[state[_CARRY] + other - 2]]
                                state[head + other + 1] = rows[at + state[state[_CARRY] + other - 2] + 1]
                                other += 2
                        head += sample
                        at += width
                        if (last - at - 1 | room - head - 1) >> 31:
                            break
                        step = rows[at + TICK]
                        if (step - tick - 1 | due - step) >> 31 | rows[at] ^ era | rows[at + point + 1] ^ flags:
                            break
                        tick = step
                    clock = (tick + shift) & SMALL
                    state[column + _ERA] = era
                    state[column + _NEWEST] = head - sample - column
                    if keep:
                        keep = head - sample
                    elif held == 0:
                        head = scan

                    if magnitude ^ state[column + _MAGNITUDE] or state[column + _HORIZON] == 0:
                        state[column + _MAGNITUDE] = magnitude
                        state[column + _HORIZON] = -1
                        if minimum == 0 and mode != STEP and magnitude < state[column + _SWING]:
                            state[column + _HORIZON] = (1 << 27) // ((magnitude + 1) * scale + tolerance) * 2 - 1
                    quick = (((clock - anchor_clock) & SMALL) - state[column + _HORIZON]) >> 31 & 1

            if keep == 0:
                # Hold each waiting sample against the door, until it shuts.
                narrow = 1
                if quick:
                    low_edge = tolerance * low_run + tie - 1
                    high_edge = tolerance * high_run + tie - 1
                while scan ^ head:
                    run = (state[scan] - anchor_clock) & SMALL
                    if quick ^ 1:
                        if run <= minimum:
                            state[_EXEMPT] = (state[_EXEMPT] + 1) & SMALL
                            scan += sample
                            continue
                        size = (state[scan + 1] >> 1) - (anchor >> 1)
                        if size > state[column + _SWING] or 0 - size > state[column + _SWING]:
                            break
                        rise = (state[scan + 1] - anchor - offset) * scale
                        size = (rise >> 31 ^ rise) - (rise >> 31)
                        if mode == STEP:
                            if size > tolerance:
                                break
                            scan += sample
                            continue
                        narrow = 1
                        size += (low >> 31 ^ low) + (high >> 31 ^ high) + tolerance + 2
                        if low_run and run > TICK_MASK // size:
                            if state[column + _HURRIED]:
                                break
                            narrow = 0
                            over = rise - int(multiply_divide(low, run, (low_run - 1) * (1 - tie), low_run))
                            under = int(multiply_divide(high, run, (high_run - 1) * tie, high_run)) - rise
                            low_edge = tolerance + tie - 1
                            high_edge = low_edge
                        else:
                            low_edge = tolerance * low_run + tie - 1
                            high_edge = tolerance * high_run + tie - 1
                    if narrow:
                        # How far the sample is inside each edge of the door, times that edge's run.
                        rise = (state[scan + 1] - anchor - offset) * scale
                        over = rise * low_run - low * run
                        under = high * run - rise * high_run
                    if (over | under) >> 31 | mode:
                        if (over + low_edge + 1 - tie - tie | under + high_edge + 1 - tie - tie) >> 31:
                            break
                        if tie:
                            best = scan
                        elif mode:
                            # Try the grid values on either side of the sample, first the one nearer the anchor.
                            low_weight = low_run
                            high_weight = high_run
                            if narrow == 0:
                                low_weight = 1
                                high_weight = 1
                            grid = state[column + _GRID] * scale
                            outward = rise >> 31 | 1
                            steps = (rise * outward) // grid * outward
                            tries = 2
                            while tries:
                                move = steps * grid - rise
                                tries -= 1
                                if (tolerance - move | tolerance + move) >> 31 == 0:
                                    if (move * low_weight + over | under - move * high_weight) >> 31 == 0:
                                        best = scan
                                        state[column + _BEST_STEPS] = steps
                                        break
                                steps += outward
                        if (sample * LOOKAHEAD + best - scan - 1) >> 31:
                            break
                    else:
                        best = scan
                    if (low_edge - over) >> 31:
                        low = rise - tolerance
                        low_run = run
                        if quick:
                            low_edge = tolerance * run + tie - 1
                    if (high_edge - under) >> 31:
                        high = rise + tolerance
                        high_run = run
                        if quick:
                            high_edge = tolerance * run + tie - 1
                    scan += sample
                if scan == head:
                    continue
                keep = best
                if best == column:
                    keep = scan

            # Keep a sample: it becomes the anchor, and the door opens wide.
            value = state[keep + 1]
            scan = keep + sample
            if keep == head:
                head = scan
            sent = value
            if mode & FITTED:
                grid = state[column + _GRID]
                if keep == best:
                    offset = state[column + _BEST_STEPS] * grid - (value - anchor - offset)
                    sent = state[column + _BEST_STEPS] + state[column + _INDEX]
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
            anchor_clock = state[keep] & SMALL
            best = column
            low = -1
            low_run = 0
            high = 1
            high_run = 0

            used = out[USED]
            run = tick - ((clock - anchor_clock) & SMALL)
            channel = state[column + _CHANNEL]
            flags = state[column + _RUN_FLAGS] | mark | state[column + _LEVEL]
            other = 2
            while True:
                if flags & ABSENT ^ ABSENT:
                    out[used] = channel
                    out[used + POINT_ERA] = (run >> TICK_BITS) + state[column + _ERA]
                    out[used + POINT_TICK] = run & TICK_MASK
                    out[used + VALUE] = sent
                    out[used + FLAGS] = flags
                    used += RECORD
                if other == sample:
                    break
                channel = state[state[_CARRY] + other - 1]
                sent = state[keep + other]
                flags = state[keep + other + 1] | mark
                other += 2
            out[USED] = used
            mark = 0

        state[column + _TICK] = tick
        state[column + _CLOCK] = clock
        state[column + _ANCHOR_CLOCK] = anchor_clock
        state[column + _ANCHOR] = anchor
        state[column + _OFFSET] = offset
        state[column + _LOW] = low
        state[column + _LOW_RUN] = low_run
        state[column + _HIGH] = high
        state[column + _HIGH_RUN] = high_run
        state[column + _BEST] = best - column
        state[column + _HEAD] = head - column
        column += state[_STRIDE]
    return column


def grid_for(tolerance: int, scale: int) -> int:
    """The fitted door's step: about 1.4 tolerances, and never so wide that a sample has no value within one."""
    return min(2 * (tolerance // scale) + 1, max(1, (tolerance + (tolerance >> 1) + (scale >> 2)) // scale))


def points_emitted(rows: int, carried: int) -> int:
    """The most that one column emits in a call: each sample is kept once at most."""
    return (rows + LOOKAHEAD + 2) * (1 + carried)


def column_words(carried: int) -> int:
    return _HELD + 2 * (1 + carried) * HELD


class Door(Adapter):
    def __init__(self, block: Block, capacity: int, columns: list[list[int]], carry: list[int]) -> None:
        """A column is its settings, as listed above. `carry` is (place, channel) for each carried point."""
        super().__init__(2)
        self.rows = block.rows
        self.stride = stride = column_words(len(carry) // 2)
        self.end = _COLUMNS + stride * len(columns)
        self.counters = self.state = state = words(self.end + len(carry))
        self.scratch = words(_COLUMNS + stride + len(carry))
        state[_STRIDE] = stride
        state[_SAMPLE] = 2 + len(carry)
        state[_ROOM] = points_emitted(capacity, len(carry) // 2) * RECORD
        state[_CARRY] = self.end
        for at, word in enumerate(carry):
            state[self.end + at] = word
        for index, settings in enumerate(columns):
            column = _COLUMNS + index * stride
            for at, word in enumerate(settings):
                state[column + at] = word
            state[column + _RUN_FLAGS] = -1
        self._set_level(0)

    def process(self, block: Block | None) -> None:
        """Without a block, it flushes."""
        router = self.router
        column = _COLUMNS
        while column < self.end:
            column = _swing(self.state, self.rows, router.points.records, column, self.end, block is None)
            router.send()

    def flush(self) -> None:
        self.process(None)

    def stop(self, era: int, tick: int) -> None:
        state, points = self.state, self.router.points
        for column in range(_COLUMNS, self.end, self.stride):
            state[column + _RUN_FLAGS] = -1
            points.add(state[column + _CHANNEL], era, tick, 0, BAD | STOPPED)
            for carried in range(self.end + 1, len(state), 2):
                points.add(state[carried], era, tick, 0, BAD | STOPPED)
            self.router.send()

    def preview(self, part: int) -> bool:
        state, scratch = self.state, self.scratch
        column = _COLUMNS + part * self.stride
        if column >= self.end:
            return False
        copy_words(scratch, 0, state, 0, _COLUMNS)
        copy_words(scratch, _COLUMNS, state, column, self.stride)
        scratch[_CARRY] = _COLUMNS + self.stride
        copy_words(scratch, scratch[_CARRY], state, self.end, len(state) - self.end)
        _swing(scratch, self.rows, self.router.points.records, _COLUMNS, _COLUMNS + 1, 1)
        return True

    def widen(self, level: int) -> None:
        """From now on the deviation is 2**level times the configured one. Each line is held to one level."""
        self.flush()
        self._set_level(level)

    def _set_level(self, level: int) -> None:
        state = self.state
        for column in range(_COLUMNS, self.end, self.stride):
            grid = state[column + _GRID]
            state[column + _TOLERANCE] = tolerance = state[column + _BASE_TOLERANCE] << level
            state[column + _GRID] = grid_for(tolerance, state[column + _SCALE])
            state[column + _LEVEL] = level << LEVEL_SHIFT
            state[column + _HORIZON] = 0
            if state[column + _MODE] == FITTED and state[column + _GRID] != grid and state[column + _RUN_FLAGS] >= 0:
                # The anchor is on the old grid, so the next sample must become one: no flags equal these.
                state[column + _RUN_FLAGS] |= ABSENT
