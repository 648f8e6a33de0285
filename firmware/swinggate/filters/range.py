"""Flags values that lie outside their limits."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.adapter import Adapter
from swinggate.block import FIRST, STOP, WIDTH
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.block import Block

# One check.
_POINT = const(0)
_LOW = const(1)
_HIGH = const(2)
_CHECK = const(3)


@micropython.viper
def _flag(rows: ptr32, checks: ptr32, end: int, under: int, over: int) -> int:
    flagged = check = 0
    while check < end:
        at = rows[FIRST] + checks[check + _POINT]
        while at < rows[STOP]:
            if (rows[at + 1] & (BAD | ABSENT)) == 0:
                if rows[at] < checks[check + _LOW]:
                    rows[at + 1] |= under
                    flagged += 1
                elif rows[at] > checks[check + _HIGH]:
                    rows[at + 1] |= over
                    flagged += 1
            at += rows[WIDTH]
        check += _CHECK
    return flagged


class Range(Adapter):
    def __init__(self, checks: ptr32, under: int, over: int) -> None:
        super().__init__(1)
        self.checks = checks
        self.under = under
        self.over = over

    def process(self, block: Block) -> None:
        self.count(0, _flag(block.rows, self.checks, len(self.checks), self.under, self.over))
