"""Keeps the previous label where no rule matches."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import FIRST, STOP, WIDTH
from swinggate.filters.compute import Compute
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.block import Block
    from swinggate.filters.latest import Latest

NO_MATCH = const(-1)


@micropython.viper
def _fill(rows: ptr32, point: int, previous: int) -> int:
    at = rows[FIRST] + point
    while at < rows[STOP]:
        if (rows[at + 1] & (BAD | ABSENT)) == 0:
            if rows[at] == NO_MATCH:
                rows[at] = previous
            previous = rows[at]
        at += rows[WIDTH]
    return previous


class LastingLabel(Compute):
    def __init__(
        self, block: Block, kernels: list[Callable[[ptr32], None]], latest: Latest | None, point: int, default: int
    ) -> None:
        super().__init__(block, kernels, latest)
        self.point = point
        self.previous = default

    def finish(self, rows: ptr32) -> None:
        self.previous = _fill(rows, self.point, self.previous)
