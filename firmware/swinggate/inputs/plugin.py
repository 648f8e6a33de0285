"""Runs a user's input."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import FILLED
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.maths.integers import SMALL
from swinggate.plugin import Loader, PluginAdapter
from swinggate.quality import MISSED

if TYPE_CHECKING:
    from swinggate.reading import Reading


class PluginInput(PluginAdapter):
    def __init__(self, loader: Loader, reading: Reading, period: int) -> None:
        """With a period of 0 it is asked at every pass."""
        super().__init__(loader, 1)
        self.reading = reading
        self.period = period
        self.due_era = self.due_tick = 0

    def start(self) -> None:
        super().start()
        self.due_era = -1

    def poll(self) -> None:
        reading, clock = self.reading, self.router.gateway.clock
        block = reading.block
        if block.is_full() or (self.period and not self._is_due(clock.era, clock.tick)):
            return
        at = reading.at = block.add(clock.era, clock.tick)
        reading.written = False
        # The row counts only once the plug-in has written to it and returned.
        filled, block.rows[FILLED] = block.rows[FILLED], at
        self.plugin.read(reading)
        if reading.written:
            block.rows[FILLED] = filled
            self.processed = (self.processed - SMALL) & SMALL

    def _is_due(self, era: int, tick: int) -> bool:
        if self.due_era < 0:
            self.due_era, self.due_tick = era, tick
        late = elapsed(era, tick, self.due_era, self.due_tick)
        if late < 0:
            return False
        missed = min(late, TICK_MASK) // self.period
        if missed:
            self.count(0, missed)
            self.reading.block.add_gap(era, tick, MISSED)
        tick = self.due_tick + max(1, missed) * self.period
        self.due_era += tick >> TICK_BITS
        self.due_tick = tick & TICK_MASK
        return not missed
