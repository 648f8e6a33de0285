"""A block: the readings of one asset, in one preallocated array, so that a kernel needs one pointer.

The array is a header, then rows. A row is two times, then a value and its flags for each point:

    ERA TICK | ARRIVED_ERA ARRIVED_TICK | value flags | value flags | ...

A filter may change the first time. The second is when the gateway got the reading: it never falls, and it orders
delivery and drives every timer. An adapter works on the rows from FIRST to STOP:

    for at in range(rows[FIRST], rows[STOP], rows[WIDTH])

The block's maker fills the points before OWN_WIDTH, and sizes its tables by that. The rest are added by filters and
inventories, and hold anything until the adapter that added one writes it, which it does in every row but a gap.

A filter drops rows by moving the rest down and lowering STOP. It leaves alone the points of a gap row, which has
`rows[at + POINTS + 1] & NO_READING`, and never drops one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.maths.integers import words
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD, SILENT, STOPPED
from swinggate.shim import const, micropython, ptr32, view

if TYPE_CHECKING:
    from swinggate.core.adapter import Adapter

# The header.
FIRST = const(0)
STOP = const(1)
WIDTH = const(2)
FILLED = const(3)  # where the next row goes
END = const(4)
CURSOR = const(5)  # the next row to deliver
HEARD_ERA = const(6)  # the arrival of the last row delivered, and its first point's flags
HEARD_TICK = const(7)
HEARD_FLAGS = const(8)
OWN_WIDTH = const(9)  # where the points of the block's maker end, in a row
UNTIL = const(10)  # the end of the rows to deliver next, or 0 for all that wait
HEADER = const(11)

# A row.
ERA = const(0)
TICK = const(1)
ARRIVED_ERA = const(2)
ARRIVED_TICK = const(3)
POINTS = const(4)


@micropython.viper
def _add(rows: ptr32, era: int, tick: int, flags: int) -> int:
    at = rows[FILLED]
    stop = at + rows[WIDTH]
    if below(rows[END], stop):
        return 0
    rows[FILLED] = stop
    row = view(rows, at)
    row[ERA] = era
    row[TICK] = tick
    row[ARRIVED_ERA] = era
    row[ARRIVED_TICK] = tick
    point = at + POINTS
    while point != stop:
        rows[point] = 0
        rows[point + 1] = flags
        point += 2
    return at


@micropython.viper
def take(rows: ptr32) -> int:
    """Makes the waiting rows the ones to work on. Returns how many."""
    first = rows[CURSOR]
    stop = rows[UNTIL] if rows[UNTIL] else rows[FILLED]
    if stop == first:
        return 0
    rows[UNTIL] = 0
    rows[FIRST] = first
    rows[STOP] = stop
    rows[CURSOR] = stop
    if stop == rows[FILLED]:
        rows[CURSOR] = HEADER
        rows[FILLED] = HEADER
    last = view(rows, stop - rows[WIDTH])
    rows[HEARD_ERA] = last[ARRIVED_ERA]
    rows[HEARD_TICK] = last[ARRIVED_TICK]
    rows[HEARD_FLAGS] = last[POINTS + 1]
    return (stop - first) // rows[WIDTH]


@micropython.viper
def rows_in(rows: ptr32) -> int:
    """How many there are to work on."""
    return (rows[STOP] - rows[FIRST]) // rows[WIDTH]


class Block:
    readers: tuple[Adapter, ...] = ()  # filters, then actions
    parts: tuple[object, ...]  # what its pass works with, in one tuple, since each look-up costs as much as a sample

    def __init__(self, points: int, capacity: int, timeout: int = 0, added: int = 0) -> None:
        """The last `added` of the points are not its maker's."""
        width = POINTS + 2 * points
        self.rows = rows = words(HEADER + capacity * width)
        rows[FIRST] = rows[STOP] = rows[FILLED] = rows[CURSOR] = HEADER
        rows[WIDTH] = width
        rows[OWN_WIDTH] = width - 2 * added
        rows[END] = len(rows)
        self.timeout = timeout  # ticks of silence that make a gap; 0 for never

    def deliver(self) -> None:
        """Takes the waiting rows through the readers. The plan generates this for each block that has any."""
        take(self.rows)

    def is_silent(self) -> bool:
        return self.rows[HEARD_FLAGS] & (SILENT | STOPPED) != 0

    def is_full(self) -> bool:
        return self.rows[FILLED] == self.rows[END]

    def add(self, era: int, tick: int, flags: int = ABSENT) -> int:
        """Starts a row, with every point absent, and returns its index."""
        at = _add(self.rows, era, tick, flags)
        if not at:
            raise IndexError("the block is full")
        return at

    def add_gap(self, era: int, tick: int, reason: int) -> int:
        """Adds a row that ends every point's run. The reason is SILENT, MISSED or STOPPED."""
        return self.add(era, tick, BAD | reason)
