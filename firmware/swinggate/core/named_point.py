"""One record of the outputs' points, with its name and its value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.clock import TICK_BITS
from swinggate.core.entries import RESERVED, category_name
from swinggate.core.points import (
    CATEGORY,
    CHANNEL,
    ENTRY_KEY,
    ENTRY_KIND,
    FLAGS,
    LEVEL_SHIFT,
    POINT_ERA,
    POINT_TICK,
    RECORD,
    RECORDS,
    REPORT,
    TOTAL,
    USED,
    VALUE,
)
from swinggate.maths.decades import DECADES, multiplier
from swinggate.maths.integers import copy_words
from swinggate.quality import BAD
from swinggate.shim import const, ptr32

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.values import Scale

    Channel = tuple[Any, ...]

# A point is a record and, for an entry of a report, these two.
_KIND = const(RECORD)
_KEY = const(RECORD + 1)
POINT_WORDS = const(RECORD + 2)

# A channel.
NAME = const(0)
SCALE = const(1)
GRIDS = const(2)  # the fitted door's
TOTAL_SCALE = const(3)  # these two are a report's
AMOUNT_SCALE = const(4)
CHANNEL_PARTS = const(5)


class Point:
    """A window on the words at `at`, so keep its values, not the point itself."""

    def __init__(self, channels: dict[int, Channel], tick_us: int, words: ptr32) -> None:
        self.channels = channels
        self.tick_us = tick_us
        self.words = words
        self.at = 0

    def copy_each(self, records: ptr32, make_room: Callable[[], int]) -> None:
        """Copies each point or entry of these channels to the place in `words` that `make_room` gives."""
        words = self.words
        at = RECORDS
        while at < records[USED]:
            last = at + records[at + VALUE] * RECORD if records[at + FLAGS] & REPORT else at
            if records[at + CHANNEL] in self.channels:
                for entry in range(min(at + RECORD, last), last + RECORD, RECORD):
                    to = make_room()
                    copy_words(words, to, records, at, RECORD)
                    copy_words(words, to + VALUE, records, entry + VALUE, 1)
                    copy_words(words, to + _KIND, records, entry + ENTRY_KIND, 1)
                    copy_words(words, to + _KEY, records, entry + ENTRY_KEY, 1)
            at = last + RECORD

    @property
    def signal(self) -> str:
        words, at = self.words, self.at
        name: str = self.channels[words[at + CHANNEL]][NAME]
        scale: Scale = self.channels[words[at + CHANNEL]][SCALE]
        if not words[at + FLAGS] & REPORT:
            return name
        if words[at + _KIND] != CATEGORY:
            return name + "." + RESERVED[words[at + _KIND]].decode()
        return name + "." + category_name(scale.text(words[at + _KEY]))

    @property
    def time(self) -> float:
        """Seconds since the gateway started."""
        words, at = self.words, self.at
        return ((words[at + POINT_ERA] << TICK_BITS) + words[at + POINT_TICK]) * self.tick_us / 1_000_000

    @property
    def flags(self) -> int:
        return self.words[self.at + FLAGS] & (REPORT - 1)

    @property
    def value(self) -> Any:
        """In engineering units, or None for a gap."""
        return None if self.flags & BAD else self._scale().value(self._stored())

    @property
    def steps(self) -> int | None:
        """In steps of the resolution, which needs no heap."""
        return None if self.flags & BAD else self._stored() + self._scale().bias

    def _scale(self) -> Scale:
        words, at = self.words, self.at
        channel: tuple[Scale, ...] = self.channels[words[at + CHANNEL]]
        if words[at + FLAGS] & REPORT:
            return channel[TOTAL_SCALE] if words[at + _KIND] == TOTAL else channel[AMOUNT_SCALE]
        return channel[SCALE]

    def _stored(self) -> int:
        words, at = self.words, self.at
        grids: list[int] = self.channels[words[at + CHANNEL]][GRIDS]
        flags = words[at + FLAGS]
        grid = multiplier(flags) if flags & DECADES else grids[min(flags >> LEVEL_SHIFT, len(grids) - 1)]
        return words[at + VALUE] * grid
