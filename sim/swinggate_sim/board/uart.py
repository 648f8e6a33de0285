"""A UART, with bytes that take their time on the line and a receive buffer that overflows unseen."""

from collections.abc import Callable

from swinggate_sim.board.console import UNREAD
from swinggate_sim.board.dma import Dma, Registers
from swinggate_sim.board.pins import Pin

UartFeed = Callable[[float, bytes], bytes] | bytes
"""Bytes to send once each boot, or a device: given the `seconds` and what the board wrote, it returns what it sends."""

BITS_A_BYTE = 10
FIFO = 32  # bytes, on an RP2
# Each UART's data register and DMA request. The receive status follows the data.
_RP2040_UARTS = ((0x40034000, 21), (0x40038000, 23))
_RP2350_UARTS = ((0x40070000, 29), (0x40078000, 31))
_OVERRUN_ERROR = 8


class Uart:
    def __init__(self, feed: UartFeed, seconds: Callable[[], float], stall: Callable[[float], None]) -> None:
        self.device = feed if callable(feed) else None
        self.on_the_line = bytearray(b"" if callable(feed) else feed)
        self.seconds, self.stall = seconds, stall
        self.is_deaf = False  # while an RS-485 transceiver is turned to send
        self.received = bytearray()
        self.written = bytearray()  # and not yet taken by the device or the host
        self.arrived = self.dropped = 0
        self.rx: Pin | None = None
        self.baudrate, self.rxbuf = 115200, 256
        self.line_at = self.sent_at = seconds()
        self.fifo_room: int | None = None  # while no interrupt empties it
        self.dma: Dma | None = None
        self.registers: dict[int, int] = {}
        self.address = self.request = 0

    def map_into(self, registers: Registers, chip: str, number: int) -> None:
        """Gives it the registers of an RP2's UART."""
        self.registers = registers
        self.address, self.request = (_RP2350_UARTS if chip == "RP2350" else _RP2040_UARTS)[number]
        registers.uarts[self.address] = self

    def interrupts_off(self) -> None:
        self.advance()
        self.fifo_room = FIFO

    def interrupts_on(self) -> None:
        self.advance()
        self.fifo_room = None

    def init(self, **settings: object) -> None:
        vars(self).update({key: settings[key] for key in ("baudrate", "rxbuf", "tx", "rx") if key in settings})

    def deinit(self) -> None:
        self.received.clear()

    def advance(self) -> None:
        """Brings the line and the device up to the present. A device does not wait for the firmware to read."""
        now = self.seconds()
        if self.on_the_line:
            arrived = self.on_the_line[: int((now - self.line_at) * self.baudrate / BITS_A_BYTE)]
            del self.on_the_line[: len(arrived)]
            self.line_at += len(arrived) * BITS_A_BYTE / self.baudrate
            self.arrived += len(arrived)
            self._receive(arrived)
        if not self.on_the_line:
            self.line_at = now
        if self.device:
            written = bytes(self.written) if self.txdone() else b""
            del self.written[: len(written)]
            self.on_the_line += self.device(now, written)

    def _receive(self, arrived: bytearray) -> None:
        room = 0 if self.is_deaf else self.rxbuf - len(self.received)
        if self.dma:
            self.dma.transfer(arrived)
            return
        if self.fifo_room is not None:
            if len(arrived) > self.fifo_room:
                self.registers[self.address + 4] = _OVERRUN_ERROR
            room = min(room, self.fifo_room)
            self.fifo_room -= len(arrived[:room])
        self.received += arrived[:room]
        self.dropped += len(arrived[room:])

    def any(self) -> int:
        self.advance()
        return len(self.received)

    def edges(self) -> int:
        """On its RX pin, counted as two for each byte that has begun."""
        self.advance()
        return 2 * (self.arrived + bool(self.on_the_line))

    def ioctl(self, request: int, events: int) -> bool:
        return bool(self.any())

    def readinto(self, buffer: bytearray | memoryview, most: int | None = None) -> int | None:
        count = min(self.any(), len(buffer) if most is None else most)
        buffer[:count] = self.received[:count]
        del self.received[:count]
        return count or None

    def write(self, buffer: bytes | bytearray, *span: int) -> int:
        """As MicroPython's: `write(buffer)`, `write(buffer, count)` or `write(buffer, at, count)`."""
        at, count = (0, *span)[-2:] if span else (0, len(buffer))
        self.written += buffer[at : at + count]
        del self.written[:-UNREAD]
        self.sent_at = max(self.sent_at, self.seconds()) + count * BITS_A_BYTE / self.baudrate
        return count

    def turn(self, sending: bool) -> None:
        """Turns the transceiver. A request that is cut short never reaches the device."""
        self.advance()
        self.is_deaf = sending
        if not sending:
            self.written.clear()

    def flush(self) -> None:
        while not self.txdone():
            self.stall(max(self.sent_at - self.seconds(), 1e-9))

    def txdone(self) -> bool:
        return self.seconds() >= self.sent_at
