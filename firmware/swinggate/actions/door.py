"""The swinging door, for any number of one asset's points.

From the last kept point, the anchor, each sample allows a range of slopes: those that pass within the tolerance of
it. The door is what all of these ranges share, held as two fractions, low/low_run and high/high_run. A sample whose
own slope lies in the door could end the line. The latest such is the best; it is kept when the door shuts or
LOOKAHEAD more samples have passed, and the samples after it are scanned again from there.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.block import FIRST, STOP, TICK, WIDTH
from swinggate.core.clock import TICK_MASK, elapsed
from swinggate.core.features import WITH_CARRY, WITH_CLASSIC, WITH_DECADES, WITH_FITTED
from swinggate.core.points import FLAGS, LEVEL_SHIFT, LIMIT, POINT_ERA, POINT_TICK, RECORD, RECORDS, USED, VALUE
from swinggate.maths.decades import DECADES, coarsened
from swinggate.maths.integers import SMALL, copy_words, multiply_divide, words
from swinggate.quality import ABSENT, BAD, STOPPED, SUSPECT_TIME
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block

STRICT = const(0)
FITTED = const(1)
CLASSIC = const(2)  # each is one bit
STEP = const(4)

LEVELS = const(5)  # the deviation can be doubled up to four times
LARGEST_TOLERANCE = const(1 << 23)
LARGEST_RISE = const(1 << 28)  # of one line, in 1/scale of a step
LOOKAHEAD = const(16)  # samples

# The state is a header, then a column for each point. A column starts with its settings, in this order:
_POINT = const(0)  # its place in a row
_CHANNEL = const(1)
_MODE = const(2)
_SCALE = const(3)  # the tolerance is in 1/scale of a step
_BASE_TOLERANCE = const(4)
_MINIMUM = const(5)
_MAXIMUM = const(6)
_QUARTER_TURN = const(7)  # in steps, for an angle that is read along lines; otherwise 0
_HURRIED = const(8)  # end a line rather than use wide arithmetic
# What the level sets.
_TOLERANCE = const(9)
_GRID = const(10)
_LEVEL = const(11)
# The newest sample scanned, and its ticks from the anchor.
_RUN_FLAGS = const(12)  # -1 before the first sample
_ERA = const(13)
_TICK = const(14)
_RUN = const(15)
# The anchor. A fitted one is `_INDEX` grid steps, which is `_OFFSET` from its sample's value.
_ANCHOR = const(16)
_OFFSET = const(17)
_INDEX = const(18)
# The door, the samples since the best, and a fitted best's grid steps from the anchor.
_LOW = const(19)
_LOW_RUN = const(20)
_HIGH = const(21)
_HIGH_RUN = const(22)
_WAITED = const(23)
_BEST_STEPS = const(24)
# Values so far have had this many bits. With those, a run below the horizon needs no check (0 until it is worked out).
_BITS = const(25)
_HORIZON = const(26)
# Samples held over from earlier blocks, and places among them, counted from the column. 0 is no place.
_BEST = const(27)
_NEWEST = const(28)
_HELD_END = const(29)
_SWING = const(30)  # half the largest rise of one line, which the level sets
_HELD = const(32)  # even; each is an era, a tick, then a value and flags for its own point and each carried one

_EXEMPT = const(0)  # counters
_TIME_STEPS = const(1)
_STRIDE = const(2)  # words in a column
_SAMPLE = const(3)  # words in a held sample
_ROOM = const(4)  # words of points that one column may emit in a call
_CARRY = const(5)  # where (place, channel) of each carried point is, after the columns
_COLUMNS = const(6)


@micropython.viper
def _tolerance_for(flags: int, tolerance: int, scale: int) -> int:
    """Samples with decades have coarser steps, and were rounded to those."""
    if flags & DECADES:
        tolerance = int(coarsened(tolerance, flags)) - (scale >> 1) - 1
    return tolerance if tolerance > 0 else 0


@micropython.viper
def _swing(rows: ptr32, at: int, state: ptr32, out: ptr32, column: int, end: int, flushing: int) -> int:
    """Runs columns up to `end` over the rows, or flushes them. Returns the first that `out` had no room for, or 0.

    A cursor walks the held samples and then the block, and goes back after each kept sample. Held samples are at even
    places and rows at odd ones, so a place also says which array it is in.

    It is one function because a call costs as much as several samples. A comparison costs viper 20 cycles, so the inner
    loop tests sign bits: `(a - b) >> 31` is true when a < b, and `|` joins such tests. `at` is an argument only so that
    it gets a register.
    """
    block = rows
    sample = state[_SAMPLE]
    first_row = block[FIRST]
    last_row = block[STOP]
    if flushing:
        last_row = first_row
    while column < end and out[USED] + state[_ROOM] <= out[LIMIT]:
        mode = state[column + _MODE]
        tie = mode >> 1 & 1  # the classic door shuts on a tie
        slack = tie - 1
        leeway = 1 - tie - tie
        scale = state[column + _SCALE]
        tolerance = state[column + _TOLERANCE]
        flags = state[column + _RUN_FLAGS]
        if WITH_DECADES and flags & DECADES:
            tolerance = int(_tolerance_for(flags, tolerance, scale))
            mode &= -1 - FITTED  # the grid is for steps of the resolution, so real samples are kept
        era = state[column + _ERA]
        tick = state[column + _TICK]
        shift = state[column + _RUN] - tick  # from a tick of this era to a run
        anchor = state[column + _ANCHOR]
        offset = state[column + _OFFSET]
        low = state[column + _LOW]
        low_run = state[column + _LOW_RUN]
        low_edge = tolerance * low_run + slack
        high = state[column + _HIGH]
        high_run = state[column + _HIGH_RUN]
        high_edge = tolerance * high_run + slack
        waited = state[column + _WAITED]
        bits = state[column + _BITS]
        horizon = state[column + _HORIZON]
        due = horizon - shift - 1  # the last tick that needs no check
        best = state[column + _BEST]
        if best:
            best += column
        newest = state[column + _NEWEST] + column
        at = first_row
        rows_stop = last_row
        draining = flushing  # the last sample before `rows_stop` must be kept
        side = 0
        keeping = 0
        resume = 0
        mark = 0
        wide_run = 0
        width = point = stop = over = under = 0

        while True:
            if (at ^ side) & 1:
                side = at & 1
                if side:
                    rows = block
                    width = block[WIDTH]
                    point = state[column + _POINT]
                    stop = rows_stop
                else:
                    rows = state
                    width = sample
                    point = 2
                    stop = state[column + _HELD_END] + column

            if keeping:
                # The sample at the cursor becomes the anchor, and the door opens wide.
                era = rows[at]
                tick = rows[at + TICK]
                value = rows[at + point]
                sent = value
                if WITH_FITTED and mode & FITTED:
                    grid = state[column + _GRID]
                    if at == best:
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
                channel = state[column + _CHANNEL]
                quality = state[column + _LEVEL] | flags | mark
                other = 4
                while True:
                    if quality & ABSENT ^ ABSENT:
                        used = out[USED]
                        out[USED] = used + RECORD
                        out[used] = channel
                        out[used + POINT_ERA] = era
                        out[used + POINT_TICK] = tick
                        out[used + VALUE] = sent
                        out[used + FLAGS] = quality
                    if WITH_CARRY and other ^ sample:
                        place = other
                        if side:
                            place = state[state[_CARRY] + other - 4]
                        channel = state[state[_CARRY] + other - 3]
                        sent = rows[at + place]
                        quality = rows[at + place + 1] | mark
                        other += 2
                    else:
                        break
                anchor = value
                shift = 0 - tick
                due = horizon + tick - 1
                low = -1
                high = 1
                low_run = 0
                high_run = 0
                low_edge = slack
                high_edge = low_edge
                best = 0
                mark = 0
                keeping = 0
                if WITH_CLASSIC and resume:
                    if resume != at:
                        at = resume
                        continue
                    resume = 0
                at += width

            # Hold ordinary samples against the door, until one is not ordinary or the door shuts.
            if flags & (BAD | SUSPECT_TIME):
                due = -1
            start = at
            while at ^ stop:
                step = rows[at + TICK]
                value = rows[at + point]
                if (step - tick - 1 | due - step) >> 31 | (value >> 31 ^ value) >> bits:
                    break
                if rows[at + point + 1] ^ flags | rows[at] ^ era:
                    break
                run = step + shift
                rise = (value - anchor - offset) * scale
                over = rise * low_run - low * run  # how far it is inside each edge, times that edge's run
                under = high * run - rise * high_run
                if (over | under) >> 31 | mode:
                    keeping = 1
                    if (over + low_edge + leeway | under + high_edge + leeway) >> 31:
                        break
                    waited += 1
                    if WITH_CLASSIC and tie:
                        best = at
                        waited = 0
                    elif WITH_FITTED and mode:
                        # Try the grid values on either side of the sample, first the one nearer the anchor.
                        grid = state[column + _GRID] * scale
                        outward = rise >> 31 | 1
                        steps = rise * outward // grid * outward
                        tries = 2
                        while tries:
                            move = steps * grid - rise
                            tries -= 1
                            if (tolerance - move | tolerance + move) >= 0 and (
                                move * low_run + over | under - move * high_run
                            ) >= 0:
                                best = at
                                waited = 0
                                state[column + _BEST_STEPS] = steps
                                break
                            steps += outward
                    if waited == LOOKAHEAD:
                        break
                    keeping = 0
                else:
                    best = at
                    waited = 0
                if (low_edge - over) >> 31:
                    low = rise - tolerance
                    low_run = run
                    low_edge = tolerance * run + slack
                if (high_edge - under) >> 31:
                    high = rise + tolerance
                    high_run = run
                    high_edge = tolerance * run + slack
                tick = step
                at += width
            if at ^ start:
                newest = at - width
                resume = 0
            if wide_run:
                # Undo the stand-in door below, except where the sample has narrowed it.
                shift = wide_run - tick
                low_run = wide_run
                high_run = wide_run
                if low_edge >= over:
                    low = state[column + _LOW]
                    low_run = state[column + _LOW_RUN]
                if high_edge >= under:
                    high = state[column + _HIGH]
                    high_run = state[column + _HIGH_RUN]
                wide_run = 0

            if keeping:
                pass
            elif at == stop:
                if side == 0:
                    at = first_row
                elif draining == 0:
                    break
                elif tick + shift:
                    keeping = 1
                    at = best
                    if best == 0 or tie:
                        at = newest
                        if newest != best and tick + shift <= state[column + _MINIMUM]:
                            state[_EXEMPT] = (state[_EXEMPT] - 1) & SMALL
                else:
                    draining = 0
                    rows_stop = last_row
                    stop = last_row
                continue
            else:
                # Judge a sample that is not ordinary.
                changed = rows[at + point + 1] ^ flags
                if (changed ^ flags) & ABSENT or (changed == 0 and flags & BAD):
                    at += width
                    continue
                value = rows[at + point]
                while (value >> 31 ^ value) >> bits:
                    bits += 1
                    horizon = 0
                if horizon == 0:
                    horizon = -1
                    if state[column + _MINIMUM] == 0 and mode != STEP and state[column + _SWING] >> bits:
                        horizon = (1 << 28) // ((scale << bits) + tolerance)
                        if horizon > state[column + _MAXIMUM]:
                            horizon = state[column + _MAXIMUM]
                step = rows[at + TICK] - tick
                if rows[at] != era:
                    step = int(elapsed(rows[at], rows[at + TICK], era, tick))
                run = tick + shift + step
                if changed | flags & SUSPECT_TIME or step <= 0 or run >= SMALL:
                    # It starts a run, or is too far off to share a line with the anchor.
                    if tick + shift:
                        draining = 1
                        rows_stop = at
                        stop = at
                        continue
                    if step <= 0 and flags >= 0 and (changed ^ flags) & BAD == 0:
                        mark = SUSPECT_TIME
                        state[_TIME_STEPS] = (state[_TIME_STEPS] + 1) & SMALL
                    flags ^= changed
                    if WITH_DECADES and changed & DECADES:
                        tolerance = int(_tolerance_for(flags, state[column + _TOLERANCE], scale))
                        mode = state[column + _MODE] & (-1 - FITTED if flags & DECADES else -1)
                        offset = 0
                    keeping = 1
                    continue
                size = (value >> 1) - (anchor >> 1)
                steep = int(size > state[column + _SWING] or 0 - size > state[column + _SWING])
                if run >= state[column + _MAXIMUM]:
                    if WITH_CLASSIC and tie and (steep == 0 or state[column + _QUARTER_TURN] == 0):
                        keeping = 1
                        continue
                    draining = 1
                    rows_stop = at + width
                    stop = rows_stop
                era = rows[at]
                tick = rows[at + TICK]
                shift = run - tick
                due = horizon - shift - 1
                passed_over = int(run <= state[column + _MINIMUM])
                if WITH_CLASSIC and at == resume:
                    passed_over = 0
                if passed_over:
                    state[_EXEMPT] = (state[_EXEMPT] + 1) & SMALL
                elif steep:
                    keeping = 1
                else:
                    rise = (value - anchor - offset) * scale
                    size = (rise >> 31 ^ rise) - (rise >> 31)
                    if mode == STEP:
                        keeping = int(size > tolerance)
                        passed_over = keeping ^ 1
                    elif due < tick:
                        due = tick
                        size += (low >> 31 ^ low) + (high >> 31 ^ high) + tolerance + 2
                        if low_run and run > TICK_MASK // size:
                            keeping = state[column + _HURRIED]
                            wide_run = run * (keeping ^ 1)
                if passed_over:
                    newest = at
                    at += width
                    continue
                if wide_run:
                    # The products would overflow. Stand in a door whose edges are one tick long, and as high.
                    state[column + _LOW] = low
                    state[column + _LOW_RUN] = low_run
                    state[column + _HIGH] = high
                    state[column + _HIGH_RUN] = high_run
                    low = int(multiply_divide(low, run, (low_run - 1) * (1 - tie), low_run))
                    high = int(multiply_divide(high, run, (high_run - 1) * tie, high_run))
                    low_run = 1
                    high_run = 1
                    shift = 1 - tick
                if keeping == 0:
                    low_edge = tolerance * low_run + slack
                    high_edge = tolerance * high_run + slack
                    tick -= 1  # so that the inner loop takes it as ordinary
                    continue

            # The door has shut. The classic one does not go back, and takes this sample even inside its minimum.
            if best:
                resume = at * tie
                at = best

        # Hold over the samples that a later block may send the cursor back to.
        if newest & 1:
            to = column + _HELD
            at = best
            if best == 0:
                at = newest
            elif best & 1 == 0:
                stop = state[column + _HELD_END] + column
                if WITH_CLASSIC and tie:
                    stop = best + sample
                if at == to:
                    to = stop
                while stop ^ at and to ^ stop:
                    state[to] = state[at]
                    to += 1
                    at += 1
                at = first_row
            while at <= newest:
                if at == best or at == newest or (tie == 0 and rows[at + point + 1] == flags):
                    state[to] = rows[at]
                    state[to + TICK] = rows[at + TICK]
                    state[to + 2] = rows[at + point]
                    state[to + 3] = flags
                    other = 4
                    while WITH_CARRY and other ^ sample:
                        state[to + other] = rows[at + state[state[_CARRY] + (other & -2) - 4] + (other & 1)]
                        other += 1
                    to += sample
                at += width
            if best:
                best = column + _HELD
            newest = to - sample
            state[column + _HELD_END] = to - column
        if best:
            best -= column
        state[column + _BEST] = best
        state[column + _NEWEST] = newest - column
        state[column + _RUN_FLAGS] = flags
        state[column + _ERA] = era
        state[column + _TICK] = tick
        state[column + _RUN] = tick + shift
        state[column + _ANCHOR] = anchor
        state[column + _OFFSET] = offset
        state[column + _LOW] = low
        state[column + _LOW_RUN] = low_run
        state[column + _HIGH] = high
        state[column + _HIGH_RUN] = high_run
        state[column + _WAITED] = waited
        state[column + _BITS] = bits
        state[column + _HORIZON] = horizon
        column += state[_STRIDE]
    if column == end:
        return 0
    return column


def grid_for(tolerance: int, scale: int) -> int:
    """The fitted door's step: about 1.4 tolerances, and never so wide that a sample has no value within one."""
    return min(2 * (tolerance // scale) + 1, max(1, (tolerance + (tolerance >> 1) + (scale >> 2)) // scale))


def tolerance_at(level: int, tolerance: int, scale: int, quarter_turn: int) -> int:
    """An angle's stops at an eighth of a turn, which leaves a line room to rise between two fitted values."""
    return min(tolerance << level, quarter_turn * scale >> 1) if quarter_turn else tolerance << level


def points_emitted(rows: int, carried: int) -> int:
    """The most that one column emits in a call: each sample is kept once at most."""
    return (rows + LOOKAHEAD + 2) * (1 + carried)


def column_words(carried: int) -> int:
    return _HELD + (4 + 2 * carried) * LOOKAHEAD


class Door(Adapter):
    def __init__(self, block: Block, capacity: int, columns: list[list[int]], carry: list[int]) -> None:
        """A column is its settings, as listed above. `carry` is (place, channel) for each carried point."""
        super().__init__(2)
        self.rows = block.rows
        self.stride = stride = column_words(len(carry) // 2)
        self.end = _COLUMNS + stride * len(columns)
        self.columns = tuple(range(_COLUMNS, self.end, stride))
        self.counters = self.state = state = words(self.end + len(carry))
        self.scratch = words(_COLUMNS + stride + len(carry))
        state[_STRIDE] = stride
        state[_SAMPLE] = 4 + len(carry)
        state[_ROOM] = points_emitted(capacity, len(carry) // 2) * RECORD
        state[_CARRY] = self.end
        for at, word in enumerate(carry):
            state[self.end + at] = word
        for column, settings in zip(self.columns, columns):
            for at, word in enumerate(settings):
                state[column + at] = word
            state[column + _RUN_FLAGS] = -1
        self._set_level(0)

    def process(self, block: Block | None) -> None:
        """Without a block, it flushes."""
        records = self.router.points.records
        column = _COLUMNS
        while column:
            column = _swing(self.rows, 0, self.state, records, column, self.end, block is None)
            if records[USED] != RECORDS:
                self.router.send()

    def flush(self) -> None:
        self.process(None)

    def stop(self, era: int, tick: int) -> None:
        state, points = self.state, self.router.points
        for column in self.columns:
            state[column + _RUN_FLAGS] = -1
            points.add(state[column + _CHANNEL], era, tick, 0, BAD | STOPPED)
            for carried in range(self.end + 1, len(state), 2):
                points.add(state[carried], era, tick, 0, BAD | STOPPED)
            self.router.send()

    def preview(self, part: int) -> bool:
        state, scratch = self.state, self.scratch
        if part == len(self.columns):
            return False
        copy_words(scratch, 0, state, 0, _COLUMNS)
        copy_words(scratch, _COLUMNS, state, self.columns[part], self.stride)
        scratch[_CARRY] = _COLUMNS + self.stride
        copy_words(scratch, scratch[_CARRY], state, self.end, len(state) - self.end)
        _swing(self.rows, 0, scratch, self.router.points.records, _COLUMNS, _COLUMNS + 1, 1)
        return True

    def widen(self, level: int) -> None:
        """From now on the deviation is 2**level times the configured one. Each line is held to one level."""
        self.flush()
        self._set_level(level)

    def _set_level(self, level: int) -> None:
        state = self.state
        for column in self.columns:
            grid, scale, quarter_turn = state[column + _GRID], state[column + _SCALE], state[column + _QUARTER_TURN]
            state[column + _TOLERANCE] = tolerance = tolerance_at(
                level, state[column + _BASE_TOLERANCE], scale, quarter_turn
            )
            state[column + _GRID] = grid_for(tolerance, scale)
            swing = LARGEST_RISE // scale >> 1
            if quarter_turn:
                # Readers take the short way round, so no line may span half a turn. Each end can be a tolerance off.
                swing = max(0, min(swing, quarter_turn - tolerance // scale - 2))
            state[column + _SWING] = swing
            state[column + _LEVEL] = level << LEVEL_SHIFT
            state[column + _HORIZON] = 0
            if state[column + _MODE] == FITTED and state[column + _GRID] != grid and state[column + _RUN_FLAGS] >= 0:
                # The anchor is on the old grid, so the next sample must become one: no flags equal these.
                state[column + _RUN_FLAGS] |= ABSENT
