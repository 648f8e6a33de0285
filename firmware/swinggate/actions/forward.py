"""Passes every sample of some points to the outputs, for signals that go uncompressed."""

from swinggate.core.adapter import UNFINISHED, KernelAdapter
from swinggate.core.block import ERA, FIRST, STOP, TICK, WIDTH
from swinggate.core.points import CHANNEL, FLAGS, LIMIT, POINT_ERA, POINT_TICK, RECORD, RECORDS, USED, VALUE
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD, STOPPED
from swinggate.shim import const, fast_ptr32, inline, micropython, ptr32, view

# The state.
STATE_END = const(0)
ROOM = const(1)  # words of points that one row may add
_DONE = const(2)  # words of the rows
COLUMNS = const(3)

# A column, for each point.
POINT = const(0)  # its place in a row
OUT_CHANNEL = const(1)
COLUMN_WORDS = const(2)


@micropython.viper
def _forward(state: ptr32, rows: ptr32, out: ptr32) -> int:
    while rows[FIRST] + state[_DONE] != rows[STOP]:
        if below(out[LIMIT], out[USED] + state[ROOM]):
            return UNFINISHED
        _forward_row(state, view(rows, rows[FIRST] + state[_DONE]), out)
        state[_DONE] += rows[WIDTH]
    state[_DONE] = 0
    return out[USED] - RECORDS


@inline
def _forward_row(state: ptr32, row: ptr32, out: ptr32) -> None:
    column = COLUMNS
    while column != state[STATE_END]:
        point = view(row, state[column + POINT])
        if not point[1] & ABSENT:
            record: fast_ptr32 = view(out, out[USED])
            out[USED] += RECORD
            record[CHANNEL] = state[column + OUT_CHANNEL]
            record[POINT_ERA] = row[ERA]
            record[POINT_TICK] = row[TICK]
            record[VALUE] = point[0]
            record[FLAGS] = point[1]
        column += COLUMN_WORDS


class Forward(KernelAdapter):
    def __init__(self, state: ptr32) -> None:
        super().__init__(_forward, state)

    def stop(self, era: int, tick: int) -> None:
        for column in range(COLUMNS, len(self.state), COLUMN_WORDS):
            self.router.points.add(self.state[column + OUT_CHANNEL], era, tick, 0, BAD | STOPPED)
        self.router.send()
