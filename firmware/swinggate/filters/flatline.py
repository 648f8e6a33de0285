"""Flags values that have not moved for too long, as a stuck sensor's do."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, FIRST, STOP, WIDTH
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.core.features import WITH_DECADES
from swinggate.maths.decades import DECADES, coarsened
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block

# One check: its settings, then the value that it last moved to, and when that becomes flat.
POINT = const(0)
TOLERANCE = const(1)  # at most TICK_MASK
_WATCHING = const(2)  # 1, with that value's decades
_VALUE = const(3)
_DUE_ERA = const(4)
_DUE_TICK = const(5)
CHECK = const(6)


@micropython.viper
def _flag(rows: ptr32, checks: ptr32, check: int, eras: int, ticks: int, flags: int) -> int:
    flagged = 0
    at = rows[FIRST]
    while at < rows[STOP]:
        point = at + checks[check + POINT]
        if rows[point + 1] & BAD:
            checks[check + _WATCHING] = 0
        elif (rows[point + 1] & ABSENT) == 0:
            move = (rows[point] >> 1) - (checks[check + _VALUE] >> 1)
            if 0 - TICK_MASK <= move <= TICK_MASK:
                move = rows[point] - checks[check + _VALUE]
            tolerance = checks[check + TOLERANCE]
            decades = rows[point + 1] & DECADES
            if WITH_DECADES and decades:
                tolerance = int(coarsened(tolerance, decades))
            era = rows[at + ARRIVED_ERA]
            tick = rows[at + ARRIVED_TICK]
            if checks[check + _WATCHING] != (decades | 1) or move > tolerance or move < 0 - tolerance:
                checks[check + _WATCHING] = decades | 1
                checks[check + _VALUE] = rows[point]
                checks[check + _DUE_ERA] = era + eras + ((tick + ticks) >> TICK_BITS)
                checks[check + _DUE_TICK] = (tick + ticks) & TICK_MASK
            elif era > checks[check + _DUE_ERA] or (
                era == checks[check + _DUE_ERA] and tick >= checks[check + _DUE_TICK]
            ):
                rows[point + 1] = (rows[point + 1] ^ decades if flags & BAD else rows[point + 1]) | flags
                flagged += 1
        at += rows[WIDTH]
    return flagged


class Flatline(Adapter):
    def __init__(self, checks: ptr32, eras: int, ticks: int, flags: int) -> None:
        super().__init__(1)
        self.checks = checks
        self.eras = eras
        self.ticks = ticks
        self.flags = flags

    def start(self) -> None:
        for check in range(0, len(self.checks), CHECK):
            self.checks[check + _WATCHING] = 0

    def process(self, block: Block) -> None:
        for check in range(0, len(self.checks), CHECK):
            self.count(0, _flag(block.rows, self.checks, check, self.eras, self.ticks, self.flags))
