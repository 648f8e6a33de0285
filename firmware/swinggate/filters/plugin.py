"""Runs a user's filter."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import FIRST, POINTS, STOP, WIDTH, Block
from swinggate.maths.integers import copy_words, wrapping_add
from swinggate.plugin import Loader, PluginAdapter
from swinggate.quality import ABSENT, BAD_TIME, NO_READING, SUSPECT_TIME

if TYPE_CHECKING:
    from swinggate.reading import Reading


class PluginFilter(PluginAdapter):
    def __init__(
        self, loader: Loader, readings: dict[Block, Reading], whole: list[Block], added: dict[Block, list[int]]
    ) -> None:
        """Of the blocks in `whole` it has every point. From the others it can drop only its own points.

        `added` has the places of the points that it adds to each block.
        """
        super().__init__(loader, 1)
        self.readings = readings
        self.whole = whole
        self.added = added

    def process(self, block: Block) -> None:
        rows, reading = block.rows, self.readings[block]
        kept = at = rows[FIRST]
        try:
            while at < rows[STOP]:
                reading.at = at
                if self._keeps(block, reading):
                    if kept < at:
                        copy_words(rows, kept, rows, at, rows[WIDTH])
                    kept += rows[WIDTH]
                at += rows[WIDTH]
        except Exception:
            self.processed = wrapping_add(self.processed, (at - kept) // rows[WIDTH])  # the router sees only the kept
            raise
        finally:
            copy_words(rows, kept, rows, at, rows[STOP] - at)
            rows[STOP] -= at - kept
            self.reached = kept

    def _keeps(self, block: Block, reading: Reading) -> bool:
        flags = block.rows[reading.at + POINTS + 1]
        if flags & NO_READING:
            self.plugin.gap(reading.asset)
            return True
        for point in self.added[block]:
            block.rows[reading.at + point + 1] = ABSENT | flags & (BAD_TIME | SUSPECT_TIME)
        verdict = self.plugin.process(reading)
        if verdict is None or verdict:
            return True
        self.count(0)
        for target, point in self.rewrites:
            if target is block:
                block.rows[reading.at + point + 1] = ABSENT
        return block not in self.whole
