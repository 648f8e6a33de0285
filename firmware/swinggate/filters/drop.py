"""Drops the readings for which a condition is true."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import FIRST, STOP, WIDTH
from swinggate.filters.compute import Compute
from swinggate.quality import ABSENT, BAD
from swinggate.shim import micropython, ptr32

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.block import Block
    from swinggate.filters.latest import Latest


@micropython.viper
def _drop(rows: ptr32, verdict: int) -> int:
    """A row whose verdict is bad stays, and so does a gap row, since all its points are bad."""
    at = rows[FIRST]
    to = at
    width = rows[WIDTH]
    dropped = 0
    while at < rows[STOP]:
        if rows[at + verdict] != 0 and (rows[at + verdict + 1] & (BAD | ABSENT)) == 0:
            dropped += 1
            at += width
        elif dropped:
            stop = at + width
            while at < stop:
                rows[to] = rows[at]
                to += 1
                at += 1
        else:
            at += width
            to = at
    rows[STOP] = to
    return dropped


class Drop(Compute):
    def __init__(
        self, block: Block, kernels: list[Callable[[ptr32], None]], latest: Latest | None, verdict: int
    ) -> None:
        super().__init__(block, kernels, latest, 1)
        self.verdict = verdict

    def finish(self, rows: ptr32) -> None:
        self.count(0, _drop(rows, self.verdict))
