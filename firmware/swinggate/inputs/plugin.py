"""Runs a user's input."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import FILLED
from swinggate.core.deadline import PERIOD, advance, every, lateness, leaves_lull, ms_until, schedule
from swinggate.maths.integers import wrapping_add
from swinggate.plugin import Loader, PluginAdapter
from swinggate.quality import MISSED

if TYPE_CHECKING:
    from swinggate.reading import Reading


class PluginInput(PluginAdapter):
    def __init__(self, loader: Loader, reading: Reading, period: int) -> None:
        """With a period of 0 it is asked at every pass."""
        super().__init__(loader, 1)
        self.reading = reading
        self.due = every(period)
        self.is_scheduled = False

    def start(self) -> None:
        super().start()
        self.is_scheduled = False  # the first poll does that, however long the other adapters take to start

    def poll(self) -> None:
        reading, clock = self.reading, self.router.gateway.clock
        block = reading.block
        if block.is_full() or (self.due[PERIOD] and not self._is_due(clock.era, clock.tick)):
            return
        at = reading.at = block.add(clock.era, clock.tick)
        reading.written = False
        # The row counts only once the plug-in has written to it and returned.
        filled, block.rows[FILLED] = block.rows[FILLED], at
        self.plugin.read(reading)
        if reading.written:
            block.rows[FILLED] = filled
            self.processed = wrapping_add(self.processed, 1)

    def may_sleep_ms(self) -> int:
        return ms_until(self.due, self.router.gateway.clock) if self.is_scheduled else 0

    def in_lull(self) -> bool:
        return not self.due[PERIOD] or leaves_lull(self.due, self.router.gateway)

    def after_stall(self, microseconds: int) -> None:
        self.plugin.after_stall(microseconds)

    def _is_due(self, era: int, tick: int) -> bool:
        due = self.due
        if not self.is_scheduled:
            self.is_scheduled = True
            schedule(due, era, tick)
        missed = lateness(due, era, tick) // due[PERIOD]
        if missed < 0:
            return False
        if missed:
            self.count(0, missed)
            self.reading.block.add_gap(era, tick, MISSED)
        advance(due, missed or 1)
        return not missed
