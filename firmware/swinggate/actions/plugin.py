"""Runs a user's action on readings as they come."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import FILLED, FIRST, HEADER, POINTS, STOP, WIDTH, Block
from swinggate.maths.integers import copy_words
from swinggate.plugin import Loader, PluginAdapter
from swinggate.quality import NO_READING

if TYPE_CHECKING:
    from swinggate.reading import Reading


class PluginAction(PluginAdapter):
    """A result has the times of the reading that caused it, and one from `flush` those of the last."""

    def __init__(self, loader: Loader, readings: dict[Block, Reading], result: Reading) -> None:
        super().__init__(loader)
        self.readings = readings
        self.result = result
        self.times = Block(0, 1).rows
        result.at = HEADER

    def process(self, block: Block) -> None:
        rows, reading, result = block.rows, self.readings[block], self.result
        at = rows[FIRST]
        while at < rows[STOP]:
            self.reached = reading.at = at
            copy_words(self.times, HEADER, rows, at, POINTS)
            reason = rows[at + POINTS + 1] & NO_READING
            self._open(reason)
            if reason:
                self.plugin.gap(reading.asset)
            else:
                self.plugin.process(reading, result)
            self._publish()
            at += rows[WIDTH]

    def flush(self) -> None:
        self._open(0)
        self.plugin.flush(self.result)
        self._publish()

    def _open(self, gap: int) -> None:
        """Writes the result's row, but leaves the block empty in case the plug-in raises."""
        results = self.result.block
        self.result.written = gap != 0
        if results:
            if gap:
                results.add_gap(0, 0, gap)
            else:
                results.add(0, 0)
            copy_words(results.rows, HEADER, self.times, HEADER, POINTS)
            results.rows[FILLED] = HEADER

    def _publish(self) -> None:
        results = self.result.block
        if results and self.result.written:
            results.rows[FILLED] = HEADER + results.rows[WIDTH]
            results.deliver()
