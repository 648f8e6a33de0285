"""Byte streams that never block."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import LONGEST_SLEEP_MS
from swinggate.core.clock import TICK_MASK

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware


class Port:
    inbox = 255  # bytes that can wait to be read
    problem = b""  # why it carries nothing, if it knows

    def write(self, buffer: bytearray, at: int, count: int) -> int:
        """Takes as many of these bytes as it can without waiting, and returns how many.

        A link offers one whole frame, and then what is left of it, so a port can take frames as datagrams.
        """
        raise NotImplementedError

    def read(self) -> int:
        """The next byte, or -1."""
        return -1

    def may_sleep_ms(self, has_more: bool) -> int:
        """How long the board may, given whether there is more to write. Bytes that come must then wake it."""
        return 0 if has_more else LONGEST_SLEEP_MS

    def pad_with(self, filler: int) -> None:
        """Lets the port put this byte after all that a `write` offers, if that makes it faster. Offer whole lines."""

    def listen(self) -> None:
        """Says that a link will read this port, and will itself tell when the user means to interrupt."""

    def interrupt(self) -> None:
        """The user wants the REPL, if this port has one."""


class Pace:
    """Allows bytes at a line's own rate, for ports whose writes would wait rather than come up short."""

    def __init__(self, hardware: Hardware, baud: int, burst: int) -> None:
        self.hardware = hardware
        self.rate = baud // 11  # thousandths of a byte each ms; the 11th bit is a margin for clocks and parity
        self.burst = burst * 1000
        self.credit = 0
        self.at = 0

    def allow(self, count: int) -> int:
        clock = self.hardware.clock
        now = clock.ms + (clock.spare_ms_us + clock.since_read()) // 1000  # the pass may have begun long ago
        passed = min((now - self.at) & TICK_MASK, 1000)
        self.at = now
        credit = min(self.credit + passed * self.rate, self.burst)
        count = min(count, max(credit, 0) // 1000)
        self.credit = credit - count * 1000
        return count

    def rest(self, ms: int) -> None:
        """Allows nothing for this long after the last `allow`."""
        self.credit = -ms * self.rate


class UartPort(Port):
    def __init__(self, uart: Any, pace: Pace) -> None:
        self.uart = uart
        self.pace = pace
        self.byte = bytearray(1)

    def write(self, buffer: bytearray, at: int, count: int) -> int:
        count = self.pace.allow(count)
        return (self.uart.write(buffer, at, count) or 0) if count else 0

    def listen(self) -> None:
        self.pace.hardware.wake_on(self.uart)

    def read(self) -> int:
        return self.byte[0] if self.uart.any() and self.uart.readinto(self.byte, 1) else -1
