"""Moves readings, and gaps, by a fixed time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.block import ERA, FIRST, STOP, TICK, WIDTH
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.shim import micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block


@micropython.viper
def _shift(rows: ptr32, eras: int, ticks: int) -> None:
    at = rows[FIRST]
    while at < rows[STOP]:
        tick = rows[at + TICK] + ticks
        rows[at + ERA] += eras + (tick >> TICK_BITS)
        rows[at + TICK] = tick & TICK_MASK
        at += rows[WIDTH]


class Shift(Adapter):
    def __init__(self, eras: int, ticks: int) -> None:
        super().__init__()
        self.eras = eras
        self.ticks = ticks

    def process(self, block: Block) -> None:
        _shift(block.rows, self.eras, self.ticks)
