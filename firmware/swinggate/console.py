"""The port that has the REPL, as a stream that never blocks."""

from __future__ import annotations

import select
import sys
from typing import TYPE_CHECKING, Any

from micropython import kbd_intr  # type: ignore[import-not-found]

from swinggate.gateway import LONG_POLL_US
from swinggate.ports import Pace, Port
from swinggate.shim import const, micropython, ptr8

if TYPE_CHECKING:
    from swinggate.gateway import Hardware

PACKET = const(64)  # bytes, on full-speed USB
_BYTES_A_CALL = const(32)
_PACKETS_A_CALL = const(8)
_BAUD = const(115200)
_BURST = const(112)  # the UART's FIFO holds 128
_CTRL_C = const(3)


def _poller(stream: Any, event: int) -> Any:
    poller: Any = select.poll()
    poller.register(stream, event)
    poller.ipoll(0)  # the first call allocates
    return poller


class Console(Port):
    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self.stdin: Any = sys.stdin.buffer
        self.stdout: Any = sys.stdout.buffer
        self.readable = _poller(sys.stdin, select.POLLIN)
        self.byte = bytearray(1)

    def read(self) -> int:
        for _ in self.readable.ipoll(0):
            self.stdin.readinto(self.byte)
            return self.byte[0]
        return -1

    def listen(self) -> None:
        kbd_intr(-1)

    def release(self) -> None:
        kbd_intr(_CTRL_C)

    def interrupt(self) -> None:
        self.release()
        raise KeyboardInterrupt


@micropython.viper
def _pad(packet: ptr8, source: ptr8, at: int, count: int, filler: int) -> None:
    to = 0
    while to < count:
        packet[to] = source[at + to]
        to += 1
    while to < PACKET:
        packet[to] = filler
        to += 1


class UsbConsole(Console):
    """An RP2's. A poll promises room for one byte, and a write that does not fit waits half a second.

    USB empties the buffer by whole packets, so while only whole packets go in, room for a byte is room for a packet.
    A frame ends in a zero, and is padded with more. Text is padded as `pad_with` says, or else goes byte by byte.
    """

    def __init__(self, hardware: Hardware) -> None:
        super().__init__(hardware)
        self.writable = _poller(sys.stdout, select.POLLOUT)
        self.packet = bytearray(PACKET)
        self.filler = -1
        self.yielded = False

    def pad_with(self, filler: int) -> None:
        self.filler = filler

    def write(self, buffer: bytearray, at: int, count: int) -> int:
        # An output goes on building frames while the port takes them, so a long pass is ended here.
        self.yielded = not self.yielded and self.hardware.clock.since_read() > LONG_POLL_US
        if self.yielded:
            return 0
        filler = self.filler if buffer[at + count - 1] else 0
        size = PACKET if filler >= 0 else 1
        most = min(count, _PACKETS_A_CALL * PACKET if filler >= 0 else _BYTES_A_CALL)
        done = 0
        while done < most and self._has_room():
            if count - done < size:
                _pad(self.packet, buffer, at + done, count - done, filler)
                self.stdout.write(self.packet)
                return count
            self.stdout.write(buffer, at + done, size)
            done += size
        return done

    def _has_room(self) -> bool:
        for _ in self.writable.ipoll(0):
            return True
        return False


class PacedConsole(Console):
    """An ESP32's. It always polls as writable, and a write waits for the UART, even on a chip with its own USB."""

    def __init__(self, hardware: Hardware) -> None:
        super().__init__(hardware)
        self.pace = Pace(hardware, _BAUD, _BURST)

    def write(self, buffer: bytearray, at: int, count: int) -> int:
        count = self.pace.allow(count)
        if count:
            self.stdout.write(buffer, at, count)
        return count
