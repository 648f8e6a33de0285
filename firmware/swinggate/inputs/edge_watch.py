"""Wakes the board at the first edge on a pin, so that a record or a pulse is dated as if the board had never slept.

The hardware that reads the pin will not do. DMA and counters raise no interrupt, and an ESP32 would notice its UART's
bytes 10 ms late.
"""

from __future__ import annotations

from io import IOBase
from typing import TYPE_CHECKING, Any

from swinggate.core.clock import TICK_MASK
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

_POLL = const(3)


class EdgeWatch(IOBase):
    """To `select.poll` it is a stream, which is readable once after an edge."""

    def __init__(self, hardware: Hardware, pin: int, delay_ms: int) -> None:
        """`delay_ms` is the longest from an edge until its byte or pulse can be read."""
        self.clock = hardware.clock
        self.pin = hardware.machine.Pin(pin)  # with no mode, this leaves it as it is
        self.delay_ms = delay_ms
        self.changed_at = 0  # when it was armed, or there was an edge or a read
        self.is_armed = self.has_rung = False
        self.disarm()  # a pin's first `irq` allocates
        self.handler = self.disarm  # binding a method allocates
        hardware.wake_on(self)

    def is_quiet(self) -> bool:
        """Whether nothing is on its way. It takes the interrupt only once the pin seems to have paused."""
        if (self.clock.ms - self.changed_at) & TICK_MASK < self.delay_ms:
            return False
        if self.is_armed:
            return True
        self.is_armed, self.changed_at = True, self.clock.ms
        self.pin.irq(self.handler, self.pin.IRQ_FALLING)
        return False

    def disarm(self, pin: Any = None) -> None:
        self.pin.irq(None)
        self.is_armed, self.has_rung, self.changed_at = False, True, self.clock.ms

    def ioctl(self, request: int, events: int) -> int:
        if request != _POLL:  # MicroPython runs a waiting handler at a branch, so one must come first
            return 0
        has_rung, self.has_rung = self.has_rung, False
        return events if has_rung else 0
