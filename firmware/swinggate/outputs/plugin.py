"""Runs a user's output from a fixed queue of points, which drops the oldest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.named_point import POINT_WORDS, Point
from swinggate.maths.integers import SMALL, words, wrapping_add
from swinggate.plugin import Loader, PluginAdapter
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.core.named_point import Channel
    from swinggate.core.points import Points

_POINTS_A_PASS = const(16)


class PluginOutput(PluginAdapter):
    def __init__(self, loader: Loader, channels: dict[int, Channel], tick_us: int, capacity: int) -> None:
        super().__init__(loader, 1)
        self.point = Point(channels, tick_us, words(capacity * POINT_WORDS))  # the oldest
        self.capacity = capacity
        self.waiting = 0
        self.told = 0  # of the dropped points
        self.failure: Exception | None = None
        self.make_room = self._make_room  # binding a method allocates

    def write(self, points: Points) -> None:
        self.point.copy_each(points.records, self.make_room)

    def poll(self) -> None:
        self._deliver(_POINTS_A_PASS)

    def may_sleep_ms(self) -> int:
        return 0 if self.waiting or self.failure else SMALL

    def tick(self, era: int, tick: int) -> None:
        self._deliver(self.capacity)

    def flush(self) -> None:
        if self.running:  # when it stops, points wait for its next start
            self._deliver(self.capacity)
        super().flush()

    def _make_room(self) -> int:
        if self.waiting == self.capacity and self.running and not self.failure:
            try:
                self._deliver(1)
            except Exception as error:
                self.failure = error  # the router cannot stop an output while it is handing out points
        if self.waiting == self.capacity:
            self._drop()
        self.waiting += 1
        return (self.point.at + (self.waiting - 1) * POINT_WORDS) % len(self.point.words)

    def _deliver(self, most: int) -> None:
        if self.failure:
            failure, self.failure = self.failure, None
            raise failure
        for _ in range(min(most, self.waiting)):
            if self.told != self.counters[0]:
                self.plugin.lost((self.counters[0] - self.told) & SMALL)
                self.told = self.counters[0]
            try:
                if self.plugin.write(self.point) is False:
                    return
            except Exception:
                self._drop()  # or one point that it cannot take would hold up all the rest
                raise
            self.processed = wrapping_add(self.processed, 1)
            self._free()

    def _drop(self) -> None:
        self.count(0)
        self._free()

    def _free(self) -> None:
        self.point.at = (self.point.at + POINT_WORDS) % len(self.point.words)
        self.waiting -= 1
