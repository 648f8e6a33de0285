"""Learns how long a sensor pauses between records, to foresee a lull."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import STALL_MS
from swinggate.core.clock import TICK_MASK
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.core.clock import Clock

_KINDS = const(6)  # of pause: a burst of sentences has a few short ones, and a long one
_SHORTEST_MS = const(5)


def _jitter(length: int) -> int:
    return _SHORTEST_MS + (min(length, 4000) >> 4)


class Pauses:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.lengths = [0] * _KINDS  # in ms
        self.oldest = 0
        self.pausing = True
        self.heard_at = 0

    def hear(self, pausing: bool) -> None:
        """Bytes have come. They start a pause if they end a record, at a known time."""
        quiet = (self.clock.ms - self.heard_at) & TICK_MASK
        if self.pausing and quiet > _SHORTEST_MS:
            self.lengths[self._place_of(quiet)] = quiet
        self.heard_at, self.pausing = self.clock.ms, pausing

    def _place_of(self, quiet: int) -> int:
        for place in range(_KINDS):
            if abs(self.lengths[place] - quiet) <= _jitter(quiet):
                return place
        self.oldest = (self.oldest + 1) % _KINDS
        return self.oldest

    def outlasts_stall(self) -> bool:
        """Whether the sensor is in a pause, and none that it has made would end within a stall from now."""
        quiet = (self.clock.ms - self.heard_at) & TICK_MASK
        for length in self.lengths:
            if -_jitter(length) <= length - quiet <= STALL_MS + _jitter(length):
                return False
        return self.pausing and quiet > _SHORTEST_MS
