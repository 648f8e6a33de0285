"""Runs a user's action on time-aligned frames."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.actions.concentrator import Concentrator
from swinggate.core.block import FILLED, FIRST, STOP, WIDTH, Block

if TYPE_CHECKING:
    from swinggate.plugin import Loader
    from swinggate.reading import Reading


class FramePlugin(Concentrator):
    def run(self, loader: Loader, frame: Reading, result: Reading) -> None:
        self.loader = loader
        self.frame = frame
        self.result = result
        frame.block = self.frames

    def start(self) -> None:
        super().start()
        self.plugin: Any = self.loader.start(self)

    def stop(self, era: int, tick: int) -> None:
        super().stop(era, tick)
        self.plugin.stop()

    def flush(self) -> None:
        super().flush()
        self.plugin.flush(None)

    def process(self, block: Block) -> None:
        """Row by row, so that the router knows where a failure was."""
        rows = block.rows
        first, stop = rows[FIRST], rows[STOP]
        try:
            while rows[FIRST] < stop:
                self.reached = rows[FIRST]
                rows[STOP] = rows[FIRST] + rows[WIDTH]
                super().process(block)
                rows[FIRST] = rows[STOP]
        finally:
            rows[FIRST], rows[STOP] = first, stop

    def process_frame(self, frame: Block, index: int) -> None:
        result = self.result
        self.frame.at = frame.rows[FIRST]
        result.written = False
        if self.results:
            result.at = self.add_result()
        self.plugin.process_frame(self.frame, index, result)
        if self.results and not result.written:
            self.results.rows[FILLED] = result.at
