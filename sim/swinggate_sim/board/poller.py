"""The stand-in `select` module."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swinggate_sim.board.board import SimulatedBoard

POLLIN, POLLOUT = 1, 4
POLL = 3  # the request of a stream's `ioctl`


class Poller:
    """A wait returns at once, and leaves the board asleep: it makes no pass until `is_over`."""

    def __init__(self, board: SimulatedBoard) -> None:
        self.board = board
        self.events: dict[Any, int] = {}  # by stream
        self.until_us = self.looked_us = 0

    def register(self, stream: Any, events: int) -> None:
        self.events[stream] = events

    def unregister(self, stream: Any) -> None:
        self.events.pop(stream, None)

    def ipoll(self, timeout: int) -> list[tuple[Any, int]]:
        ready = self._ready()
        if timeout and not ready:
            self.board.machine.notice_ctrl_c()
            self.board.machine.risk_lost_alarm()
            self.looked_us = self.board.microseconds()
            self.until_us = self.looked_us + 1000 * timeout
            self.board.sleep = self
        return ready

    def is_over(self) -> bool:
        """An ESP32 looks only at its scheduler's tick, or after a pin's interrupt."""
        now, tick = self.board.microseconds(), self.board.profile.scheduler_tick_us
        if not self.board.machine.serve_pins():
            now -= now % tick
            if now <= self.looked_us and tick > 1:
                return False
        self.looked_us = now
        return now >= self.until_us or self.board.console.interrupted or bool(self._ready())

    def _ready(self) -> list[tuple[Any, int]]:
        return [(stream, events) for stream, events in self.events.items() if stream.ioctl(POLL, events)]
