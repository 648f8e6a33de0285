"""Ends the run of a point that has stopped coming, while its sensor goes on sending others."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, FIRST, POINTS, STOP, WIDTH
from swinggate.core.clock import elapsed
from swinggate.maths.integers import words
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block

# For each point: whether it is in a run, and when it last came.
_IN_RUN = const(0)
_ERA = const(1)
_TICK = const(2)
_SEEN = const(3)


@micropython.viper
def _mark(rows: ptr32, state: ptr32, end: int, timeout: int) -> int:
    marked = 0
    at = rows[FIRST]
    while at < rows[STOP]:
        era = rows[at + ARRIVED_ERA]
        tick = rows[at + ARRIVED_TICK]
        flags = at + POINTS + 1
        seen = 0
        while seen < end:
            if rows[flags] & ABSENT == 0:
                state[seen + _IN_RUN] = rows[flags] & BAD ^ BAD
                state[seen + _ERA] = era
                state[seen + _TICK] = tick
            elif state[seen + _IN_RUN] and int(elapsed(era, tick, state[seen + _ERA], state[seen + _TICK])) > timeout:
                state[seen + _IN_RUN] = 0
                rows[flags] = BAD  # not SILENT, which would say that the whole row is no reading
                marked += 1
            flags += 2
            seen += _SEEN
        at += rows[WIDTH]
    return marked


class Overdue(Adapter):
    def __init__(self, points: int, timeout: int) -> None:
        super().__init__(1)
        self.state = words(_SEEN * points)
        self.timeout = timeout

    def process(self, block: Block) -> None:
        self.count(0, _mark(block.rows, self.state, len(self.state), self.timeout))
