"""The port that has the REPL, as a stream that never blocks."""

from __future__ import annotations

import select
import sys
from typing import TYPE_CHECKING, Any

import machine
from micropython import kbd_intr  # type: ignore[import-not-found]

from swinggate.core.adapter import LONGEST_SLEEP_MS, TIMERS_MS
from swinggate.core.gateway import LONG_POLL_US
from swinggate.maths.integers import SMALL, copy_bytes
from swinggate.ports import Pace, Port
from swinggate.shim import const, start_up

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

PACKET = const(64)  # bytes, on full-speed USB
_BYTES_A_CALL = const(32)
_PACKETS_A_CALL = const(8)
_BAUD = const(115200)
_BURST = const(112)  # the UART's FIFO holds 128
_CTRL_C = const(3)
_SUSPEND_US = const(2500)  # a device is suspended after 3 ms without a frame
_FRAME_MASK = const(2047)
_COUNTABLE_US = const(2_040_000)  # the frame number takes just longer to wrap
_STALL_US = const(50_000)  # longer than any wait for the UART
_FIRST_REST_MS = const(1000)
_LONGEST_REST_MS = const(32_000)


@start_up
def _poller(stream: Any, event: int) -> Any:
    poller: Any = select.poll()
    poller.register(stream, event)
    poller.ipoll(0)  # the first call allocates
    return poller


class Console(Port):
    def __init__(self, hardware: Hardware | None = None) -> None:
        """Given the hardware, it makes stdin the gateway's. A hosting program gives none, and keeps stdin."""
        if hardware:
            self.use_hardware(hardware)
            hardware.stdin = self
        self.is_hosted = not hardware
        self.was_read = False
        self.stdin: Any = sys.stdin.buffer
        self.stdout: Any = sys.stdout.buffer
        self.readable = _poller(sys.stdin, select.POLLIN)
        self.byte = bytearray(1)

    @start_up
    def use_hardware(self, hardware: Hardware) -> None:
        self.hardware = hardware

    def read(self) -> int:
        self.was_read = True
        for _ in self.readable.ipoll(0):
            self.stdin.readinto(self.byte)
            return self.byte[0]
        return -1

    def drain(self) -> None:
        """Stands in for a link that has not read since the last call. Ctrl-C cannot enter a full stdin."""
        if not self.was_read:
            for _ in range(_BYTES_A_CALL):
                byte = self.read()
                if byte == _CTRL_C:
                    self.interrupt()
                if byte < 0:
                    break
        self.was_read = False

    def listen(self) -> None:
        self.was_read = True
        kbd_intr(-1)

    def release(self) -> None:
        kbd_intr(_CTRL_C)

    def interrupt(self) -> None:
        if self.is_hosted:  # or else a second Ctrl-C could cut short the boot's orderly end
            self.release()
        raise KeyboardInterrupt


class UsbConsole(Console):
    """An RP2's. A poll promises room for one byte, and a write that does not fit waits half a second.

    USB empties the buffer by whole packets, so while only whole packets go in, room for a byte is room for a packet.
    A frame ends in a zero, and is padded with more. Text is padded as `pad_with` says, or else goes byte by byte.

    While the host sleeps or the cable is out, a poll promises room that is not there, and the write may never end.
    So a poll counts only while the host is starting frames, which it does every millisecond.
    """

    def __init__(self, hardware: Hardware | None = None) -> None:
        super().__init__(hardware)
        self.writable = _poller(sys.stdout, select.POLLOUT)
        self.packet = bytearray(PACKET)
        self.filler = -1
        self.yielded = False
        self.registers = machine.mem32
        self.frame_register = 0x50110048  # SOF_RD, on both chips
        self.frame = self.looked_at = 0
        self.quiet_us = _SUSPEND_US  # the most that can have passed between the last frame and the last look

    def drain(self) -> None:
        self._count_frames()  # so that only a very slow loop loses count
        super().drain()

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
                self._write_padded(buffer, at + done, count - done, filler)
                return count
            self.stdout.write(buffer, at + done, size)
            done += size
        return done

    def may_sleep_ms(self, has_more: bool) -> int:
        return (TIMERS_MS if self.quiet_us >= _SUSPEND_US else 0) if has_more else LONGEST_SLEEP_MS

    def _write_padded(self, buffer: bytearray, at: int, count: int, filler: int) -> None:
        packet = self.packet
        copy_bytes(packet, 0, buffer, at, count)
        packet[count] = filler
        copy_bytes(packet, count + 1, packet, count, PACKET - 1 - count)  # each byte repeats the one before
        self.stdout.write(packet)

    def _has_room(self) -> bool:
        for _ in self.writable.ipoll(0):
            if self._count_frames() > _COUNTABLE_US:
                self.quiet_us = _SUSPEND_US
                self.hardware.sleep_us(1100)  # for the next frame
                self._count_frames()
            return self.quiet_us < _SUSPEND_US
        return False

    def _count_frames(self) -> int:
        """Returns the microseconds since it last did."""
        now = self.hardware.ticks_us()
        frame = self.registers[self.frame_register]
        passed = (now - self.looked_at) & SMALL
        frames = (frame - self.frame) & _FRAME_MASK
        self.frame, self.looked_at = frame, now
        if frames:
            self.quiet_us = passed - 1000 * (frames - 1)
        elif self.quiet_us < _SUSPEND_US:
            self.quiet_us += passed
        return passed


class PacedConsole(Console):
    """An ESP32's. It always polls as writable, and a write waits for the UART, even on a chip with its own USB.

    There, it also waits up to half a second for a host that sleeps or does not read, and only the delay shows that.
    So after each such write the port rests, twice as long as the last time, or until the host sends something.
    """

    @start_up
    def use_hardware(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self.pace = Pace(hardware, _BAUD, _BURST)
        self.rest_ms = 0

    def read(self) -> int:
        byte = super().read()
        if byte >= 0 and self.rest_ms:
            self.rest_ms = 0
            self.pace.rest(0)
        return byte

    def may_sleep_ms(self, has_more: bool) -> int:
        return (TIMERS_MS if self.rest_ms else 0) if has_more else LONGEST_SLEEP_MS

    def write(self, buffer: bytearray, at: int, count: int) -> int:
        count = self.pace.allow(count)
        if count == PACKET:
            count -= 1  # before MicroPython 1.27, a C3's host waits for more after a full packet
        if count:
            ticks_us = self.hardware.ticks_us
            began = ticks_us()
            self.stdout.write(buffer, at, count)
            if (ticks_us() - began) & SMALL < _STALL_US:
                self.rest_ms = 0
            else:
                self.rest_ms = min(2 * self.rest_ms or _FIRST_REST_MS, _LONGEST_REST_MS)
                self.pace.rest(self.rest_ms)
        return count
