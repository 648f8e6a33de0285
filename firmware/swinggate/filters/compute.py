"""Runs the kernels that the host generated from expressions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.block import Block
    from swinggate.filters.latest import Latest
    from swinggate.shim import ptr32


class Compute(Adapter):
    def __init__(
        self, block: Block, kernels: list[Callable[[ptr32], None]], latest: Latest | None, counters: int = 0
    ) -> None:
        """The kernels work on `block`. Any other block that it gets is for `latest`."""
        super().__init__(counters)
        self.block = block
        self.kernels = kernels
        self.latest = latest

    def start(self) -> None:
        if self.latest:
            self.latest.forget()

    def process(self, block: Block) -> None:
        if self.latest:
            self.latest.exchange(block)
        if block is self.block:
            for kernel in self.kernels:
                kernel(block.rows)
            self.finish(block.rows)

    def finish(self, rows: ptr32) -> None:
        """Acts on the results."""
