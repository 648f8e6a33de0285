"""The swinging door, for any number of one asset's points.

From the last kept point, the anchor, each sample allows a range of slopes: those that pass within the tolerance of
it. The door is what all of these ranges share. When it shuts, the line ends at the best sample so far, which is kept.

`intake` holds samples in a buffer, a scan (`strict`, `classic` or `step`) tries them against the door (`geometry`),
and `keeping` emits the best and starts the next line. A board gets them all as the one kernel below.
"""

from __future__ import annotations

from swinggate.actions.door.geometry import LARGEST_RISE
from swinggate.actions.door.intake import DRAIN, NOTHING, take_rows
from swinggate.actions.door.keeping import settle
from swinggate.actions.door.state import (
    BASE_TOLERANCE,
    BEST,
    BUFFER,
    BUFFER_END,
    CARRIED_CHANNEL,
    CARRIED_WORDS,
    COLUMNS,
    COLUMNS_END,
    COUNTERS,
    CURSOR,
    FITTED,
    GRID,
    HELD_CARRIED,
    HELD_END,
    HORIZON,
    LEVEL,
    LOOKAHEAD,
    MODE,
    NEWEST_FLAGS,
    NEXT_COLUMN,
    NO_SAMPLE,
    OUT_CHANNEL,
    QUARTER_TURN,
    ROOM,
    SAMPLE_WORDS,
    SCALE,
    STRIDE,
    SWING,
    TOLERANCE,
)
from swinggate.core.adapter import UNFINISHED, KernelAdapter
from swinggate.core.block import FIRST, STOP, Block
from swinggate.core.features import WITH_FITTED
from swinggate.core.points import LEVEL_SHIFT, LIMIT, RECORD, RECORDS, USED
from swinggate.maths.integers import copy_words, words
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD, STOPPED
from swinggate.shim import const, inline, micropython, ptr32, start_up, view

LEVELS = const(5)  # the deviation can be doubled up to four times
LARGEST_TOLERANCE = const(1 << 23)
_SPARE_SAMPLES = const(15)  # at most in the buffer, so that intake and scan each take many of a block at a time


@micropython.viper
def _compress(door: ptr32, rows: ptr32, out: ptr32) -> int:
    """Runs the columns over the rows, while `out` has room. Given no rows, it flushes them.

    `door` arrives as the whole state. It then points at each column in turn, since it is in a register.
    """
    state = door
    while state[NEXT_COLUMN] != state[COLUMNS_END]:
        if below(out[LIMIT], out[USED] + state[ROOM]):
            return UNFINISHED
        door = view(state, state[NEXT_COLUMN])
        _compress_column(state, door, rows, out)
        state[NEXT_COLUMN] += state[STRIDE]
    state[NEXT_COLUMN] = COLUMNS
    return out[USED] - RECORDS


@inline
def _compress_column(state: ptr32, door: ptr32, rows: ptr32, out: ptr32) -> None:
    at = rows[FIRST]
    while True:
        if at == rows[STOP]:
            task = DRAIN
        else:
            at, task = take_rows(state, door, rows, at)
        if task != NOTHING:
            settle(state, door, out, task)
        if at == rows[STOP]:
            break


def grid_for(tolerance: int, scale: int) -> int:
    """The fitted door's step: about 1.4 tolerances, and never so wide that a sample has no value within one."""
    return min(2 * (tolerance // scale) + 1, max(1, (tolerance + (tolerance >> 1) + (scale >> 2)) // scale))


def tolerance_at(level: int, tolerance: int, scale: int, quarter_turn: int) -> int:
    """An angle's stops at an eighth of a turn, which leaves a line room to rise between two fitted values."""
    return min(tolerance << level, quarter_turn * scale >> 1) if quarter_turn else tolerance << level


def points_emitted(rows: int, carried: int) -> int:
    """The most that one column emits in a call: each sample is kept once at most."""
    return (rows + LOOKAHEAD + 2) * (1 + carried)


@start_up
def _new_state(columns: int, stride: int, emitted: int) -> ptr32:
    state = words(COLUMNS + stride * columns)
    state[STRIDE] = stride
    state[ROOM] = emitted * RECORD
    state[NEXT_COLUMN] = COLUMNS
    state[COLUMNS_END] = len(state)
    return state


class Door(KernelAdapter):
    def __init__(self, capacity: int, columns: list[list[int]], carry: list[int]) -> None:
        """Each of `columns` is its settings, and `carry` is the table of carried points, as in `state.py`."""
        carried = len(carry) // CARRIED_WORDS
        sample_words = HELD_CARRIED + len(carry)
        buffer_end = BUFFER + sample_words * (LOOKAHEAD + 1 + min(capacity // 4, _SPARE_SAMPLES) // (1 + carried))
        stride = buffer_end + len(carry)
        state = _new_state(len(columns), stride, points_emitted(capacity, carried))
        super().__init__(_compress, state, COUNTERS)
        self.scratch = _new_state(1, stride, 0)
        self.no_rows = Block(0, 0)
        self.columns = tuple(range(COLUMNS, len(state), stride))
        for column, settings in zip(self.columns, columns):
            for at, word in enumerate(settings):
                state[column + at] = word
            for at, word in enumerate(carry):
                state[column + buffer_end + at] = word
            state[column + NEWEST_FLAGS] = NO_SAMPLE
            state[column + BEST] = state[column + CURSOR] = state[column + HELD_END] = BUFFER
            state[column + BUFFER_END] = buffer_end
            state[column + SAMPLE_WORDS] = sample_words
        self._set_level(0)

    def flush(self) -> None:
        self.process(self.no_rows)

    def stop(self, era: int, tick: int) -> None:
        state, points = self.state, self.router.points
        for column in self.columns:
            state[column + NEWEST_FLAGS] = NO_SAMPLE
            points.add(state[column + OUT_CHANNEL], era, tick, 0, BAD | STOPPED)
            for entry in range(column + state[column + BUFFER_END], column + state[STRIDE], CARRIED_WORDS):
                points.add(state[entry + CARRIED_CHANNEL], era, tick, 0, BAD | STOPPED)
            self.router.send()

    def preview(self, part: int) -> bool:
        """Flushes a copy of one column."""
        if part == len(self.columns):
            return False
        scratch = self.scratch
        copy_words(scratch, COLUMNS, self.state, self.columns[part], scratch[STRIDE])
        _compress(scratch, self.no_rows.rows, self.router.points.records)
        return True

    def widen(self, level: int) -> None:
        """From now on the deviation is 2**level times the configured one. Each line is held to one level."""
        self.flush()
        self._set_level(level)

    def _set_level(self, level: int) -> None:
        state = self.state
        for column in self.columns:
            scale, quarter_turn = state[column + SCALE], state[column + QUARTER_TURN]
            tolerance = tolerance_at(level, state[column + BASE_TOLERANCE], scale, quarter_turn)
            swing = LARGEST_RISE // scale >> 1
            if quarter_turn:
                # Readers take the short way round, so no line may span half a turn. Each end can be a tolerance off.
                swing = max(0, min(swing, quarter_turn - tolerance // scale - 2))
            state[column + LEVEL] = level << LEVEL_SHIFT
            state[column + TOLERANCE] = tolerance
            state[column + SWING] = swing
            state[column + HORIZON] = 0
            if WITH_FITTED and state[column + MODE] == FITTED and state[column + GRID] != grid_for(tolerance, scale):
                state[column + GRID] = grid_for(tolerance, scale)
                # The anchor is on the old grid, so the next sample must become one: no sample's flags equal these.
                state[column + NEWEST_FLAGS] |= ABSENT
