"""Remembers the latest value of some signals, and copies them into each reading of one asset."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, FIRST, POINTS, STOP, WIDTH
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.quality import ABSENT, BAD, NO_READING
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block

# One signal. The plan gives the first five.
SOURCE = const(0)  # its block's place in `blocks`
POINT = const(1)
COPY = const(2)
AGE_ERA = const(3)
AGE_TICK = const(4)
_VALUE = const(5)
_FLAGS = const(6)
_STALE_ERA = const(7)  # it is stale after this
_STALE_TICK = const(8)
HELD = const(9)


@micropython.viper
def _exchange(rows: ptr32, held: ptr32, end: int, source: int, only_with_news: int) -> None:
    entry = 0
    at = rows[FIRST]
    while at < rows[STOP]:
        era = rows[at + ARRIVED_ERA]
        tick = rows[at + ARRIVED_TICK]
        idle = only_with_news
        entry = 0
        while entry < end:
            if held[entry + SOURCE] == source:
                point = at + held[entry + POINT]
                if (rows[point + 1] & ABSENT) == 0:
                    idle = 0
                    held[entry + _VALUE] = rows[point]
                    held[entry + _FLAGS] = rows[point + 1]
                    stale = tick + held[entry + AGE_TICK]
                    held[entry + _STALE_ERA] = era + held[entry + AGE_ERA] + (stale >> TICK_BITS)
                    held[entry + _STALE_TICK] = stale & TICK_MASK
            entry += HELD
        if source == 0 and (rows[at + POINTS + 1] & NO_READING) == 0:
            entry = 0
            while entry < end:
                point = at + held[entry + COPY]
                stale = held[entry + _STALE_ERA]
                if idle:
                    rows[point + 1] = ABSENT
                elif era > stale or (era == stale and tick > held[entry + _STALE_TICK]):
                    rows[point + 1] = BAD
                else:
                    rows[point] = held[entry + _VALUE]
                    rows[point + 1] = held[entry + _FLAGS]
                entry += HELD
        at += rows[WIDTH]


class Latest:
    def __init__(self, blocks: list[Block], held: ptr32, only_with_news: int) -> None:
        """The first block gets the copies. With `only_with_news`, only its rows that bring one of the signals do."""
        self.blocks = blocks
        self.held = held
        self.only_with_news = only_with_news

    def forget(self) -> None:
        for entry in range(0, len(self.held), HELD):
            self.held[entry + _FLAGS] = BAD

    def exchange(self, block: Block) -> None:
        _exchange(block.rows, self.held, len(self.held), self.blocks.index(block), self.only_with_news)
