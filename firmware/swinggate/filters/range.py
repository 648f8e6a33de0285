"""Flags values that lie outside their limits."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.block import FIRST, STOP, WIDTH
from swinggate.maths.decades import DECADES, rank_of
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block

# One check. Each limit is a rank and a stored value.
POINT = const(0)
LOW_RANK = const(1)
LOW = const(2)
HIGH_RANK = const(3)
HIGH = const(4)
CHECK = const(5)


@micropython.viper
def _flag(rows: ptr32, checks: ptr32, end: int, under: int, over: int) -> int:
    flagged = check = 0
    while check < end:
        at = rows[FIRST] + checks[check + POINT]
        while at < rows[STOP]:
            if (rows[at + 1] & (BAD | ABSENT)) == 0:
                value = rows[at]
                rank = rank_of(value, rows[at + 1])
                flags = 0
                if rank < checks[check + LOW_RANK] + int(value < checks[check + LOW]):
                    flags = under
                elif rank > checks[check + HIGH_RANK] - int(value > checks[check + HIGH]):
                    flags = over
                if flags:
                    rows[at + 1] = (rows[at + 1] & (-1 - DECADES) if flags & BAD else rows[at + 1]) | flags
                    flagged += 1
            at += rows[WIDTH]
        check += CHECK
    return flagged


class Range(Adapter):
    def __init__(self, checks: ptr32, under: int, over: int) -> None:
        super().__init__(1)
        self.checks = checks
        self.under = under
        self.over = over

    def process(self, block: Block) -> None:
        self.count(0, _flag(block.rows, self.checks, len(self.checks), self.under, self.over))
