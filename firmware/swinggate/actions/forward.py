"""Passes every sample of some points to the outputs, for signals that go uncompressed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.block import ERA, FIRST, STOP, TICK, WIDTH
from swinggate.core.points import CHANNEL, FLAGS, LIMIT, POINT_ERA, POINT_TICK, RECORD, USED, VALUE
from swinggate.quality import ABSENT, BAD, STOPPED
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block

# A column, for each point.
POINT = const(0)  # its place in a row
OUT_CHANNEL = const(1)
COLUMN_WORDS = const(2)


@micropython.viper
def _forward(out: ptr32, rows: ptr32, columns: ptr32, end: int, at: int) -> int:
    """Returns the first row for which `out` lacked room."""
    used = out[USED]
    room = out[LIMIT] - (end >> 1) * RECORD
    while at < rows[STOP] and used <= room:
        column = 0
        while column < end:
            point = at + columns[column + POINT]
            if (rows[point + 1] & ABSENT) == 0:
                out[used + CHANNEL] = columns[column + OUT_CHANNEL]
                out[used + POINT_ERA] = rows[at + ERA]
                out[used + POINT_TICK] = rows[at + TICK]
                out[used + VALUE] = rows[point]
                out[used + FLAGS] = rows[point + 1]
                used += RECORD
            column += COLUMN_WORDS
        at += rows[WIDTH]
    out[USED] = used
    return at


class Forward(Adapter):
    def __init__(self, columns: ptr32) -> None:
        super().__init__()
        self.columns = columns

    def process(self, block: Block) -> None:
        rows = block.rows
        at = rows[FIRST]
        while at < rows[STOP]:
            at = _forward(self.router.points.records, rows, self.columns, len(self.columns), at)
            self.router.send()

    def stop(self, era: int, tick: int) -> None:
        for column in range(OUT_CHANNEL, len(self.columns), COLUMN_WORDS):
            self.router.points.add(self.columns[column], era, tick, 0, BAD | STOPPED)
        self.router.send()
