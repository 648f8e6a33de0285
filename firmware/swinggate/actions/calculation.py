"""Runs compiled expressions over time-aligned frames."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.actions.concentrator import Concentrator, start_results
from swinggate.core.block import FIRST, OWN_WIDTH, POINTS, STOP, WIDTH
from swinggate.quality import ABSENT, BAD, NO_READING
from swinggate.shim import micropython, ptr32

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.block import Block


@micropython.viper
def _collect(results: ptr32, out: int, frames: ptr32) -> None:
    """A frame's last points, before its index, are its results. An absent one is bad, lest a line bridge it."""
    at = frames[FIRST]
    while at < frames[STOP]:
        is_gap = frames[at + POINTS + 1] & NO_READING
        at += frames[WIDTH]
        point = POINTS
        source = at - 2 - results[OWN_WIDTH]
        while point < results[OWN_WIDTH] and is_gap == 0:
            flags = frames[source + point + 1]
            results[out + point] = frames[source + point]
            results[out + point + 1] = BAD if flags & ABSENT else flags
            point += 2
        out += results[WIDTH]


class Calculation(Concentrator):
    results: Block

    def __init__(
        self,
        settings: list[int],
        inputs: dict[Block, ptr32],
        frames: Block,
        results: Block,
        kernels: list[Callable[[ptr32], None]],
    ) -> None:
        super().__init__(settings, inputs, frames, results)
        self.kernels = kernels

    def process_frames(self, frames: Block) -> None:
        for kernel in self.kernels:
            kernel(frames.rows)
        _collect(self.results.rows, start_results(self.results.rows, frames.rows), frames.rows)
