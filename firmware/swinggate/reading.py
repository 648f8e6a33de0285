"""One row of a block, with its points by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.block import ERA, TICK
from swinggate.core.clock import TICK_BITS
from swinggate.maths.decades import DECADES, load, store
from swinggate.quality import ABSENT, BAD, BAD_TIME, NO_READING, OVER_RANGE, SUSPECT_TIME, UNDER_RANGE

if TYPE_CHECKING:
    from swinggate.core.block import Block
    from swinggate.core.values import Scale


class Reading:
    """`reading[name]` is in engineering units, and may allocate. The methods in whole steps do not.

    It is a window that moves from row to row, so keep its values, not the reading itself.
    """

    def __init__(
        self, asset: str, block: Block | None, points: dict[str, tuple[int, Scale]], tick_us: int, writable: bool
    ) -> None:
        self.asset = asset
        self.block: Any = block
        self.points = points
        self.tick_us = tick_us
        self.writable = writable
        self.at = 0
        self.written = False

    def __iter__(self) -> Any:
        return iter(self.points)

    def __contains__(self, name: str) -> bool:
        return name in self.points and not self.flags(name) & ABSENT

    def __getitem__(self, name: str) -> Any:
        """A number, a text, True or False; or None if it is bad or absent."""
        at, scale = self.points[name]
        return None if self.flags(name) & (BAD | ABSENT) else scale.value(load(self.block.rows, self.at + at))

    def __setitem__(self, name: str, value: Any) -> None:
        self.set_steps(name, self.to_steps(name, value))

    @property
    def time(self) -> float:
        """Seconds since the gateway started."""
        rows = self.block.rows
        return float(((rows[self.at + ERA] << TICK_BITS) + rows[self.at + TICK]) * self.tick_us / 1_000_000)

    def to_steps(self, name: str, value: Any) -> int | None:
        return self.points[name][1].steps(value)

    def steps(self, name: str) -> int | None:
        """The value in steps of the point's resolution, or None if it is bad or absent."""
        at, scale = self.points[name]
        return None if self.flags(name) & (BAD | ABSENT) else load(self.block.rows, self.at + at) + scale.bias

    def set_steps(self, name: str, steps: int | None) -> None:
        """None, or a value outside the point's range, makes it bad."""
        at, scale = self.points[name]
        flags = self.flags(name)
        if flags & (BAD | ABSENT):
            flags &= BAD_TIME | SUSPECT_TIME
        self._set_flags(at, flags | BAD)
        if steps is None:
            return
        stored = steps - scale.bias
        if stored < scale.low:
            flags |= BAD | UNDER_RANGE
        elif stored > scale.high:
            flags |= BAD | OVER_RANGE
        else:
            flags |= store(self.block.rows, self.at + at, stored)
        self._set_flags(at, flags)

    def flags(self, name: str) -> int:
        flags: int = self.block.rows[self.at + self.points[name][0] + 1]
        return flags & ~DECADES

    def flag(self, name: str, flags: int) -> None:
        """Adds flags from `swinggate.quality`."""
        at = self.points[name][0]
        before = self.flags(name) if flags & BAD else self.block.rows[self.at + at + 1]
        self._set_flags(at, before | (flags & (ABSENT - 1) & ~NO_READING))

    def _set_flags(self, at: int, flags: int) -> None:
        if not self.writable:
            raise TypeError("only a filter can change a reading")
        self.block.rows[self.at + at + 1] = flags
        self.written = True
