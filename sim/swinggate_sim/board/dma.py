"""An RP2's registers, and its DMA from the ADC or a UART into a ring."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swinggate_sim.board.analog import Converter
    from swinggate_sim.board.uart import Uart

_BUFFER_ADDRESS = 0x2000_1230  # not aligned, as a buffer on the heap seldom is


class Registers(dict[int, int]):
    """`machine.mem32`. It notes when each register was last written."""

    def __init__(self, now_us: Callable[[], int]) -> None:
        self.now_us = now_us
        self.written_us: dict[int, int] = {}
        self.uarts: dict[int, Uart] = {}  # by the address of their data register

    def __setitem__(self, address: int, value: int) -> None:
        super().__setitem__(address, value)
        self.written_us[address] = self.now_us()

    def __missing__(self, address: int) -> int:
        return 0


class Dma:
    """As much of `rp2.DMA` as the inputs use. The ring is brought up to date when the count is read."""

    converter: Converter
    registers: Registers
    channel = 0
    uart: Uart | None = None

    @property
    def write(self) -> int:
        return _BUFFER_ADDRESS

    @write.setter
    def write(self, buffer: bytearray) -> None:
        self.buffer = buffer

    def pack_ctrl(self, **fields: int) -> dict[str, int]:
        return fields

    def config(self, read: Any, write: Any, count: int, ctrl: dict[str, int], trigger: bool = False) -> None:
        if not trigger:
            return
        self.size, self.start, self.lap = 1 << ctrl["ring_size"], write - _BUFFER_ADDRESS, count
        self.item_bits, self.written = ctrl["size"], 0
        if write % self.size:
            raise ValueError("a DMA ring must be aligned to its size")
        self.uart = self.registers.uarts.get(read)
        if self.uart:
            if ctrl["treq_sel"] != self.uart.request:
                raise ValueError("this DMA request is not that of the UART which it reads")
            self.uart.dma = self

    def transfer(self, content: bytes | bytearray) -> None:
        while content:
            at = self.written % self.size
            piece, content = content[: self.size - at], content[self.size - at :]
            self.buffer[self.start + at : self.start + at + len(piece)] = piece
            self.written += len(piece)

    @property
    def count(self) -> int:
        if self.uart:
            self.uart.advance()
        else:
            self.transfer(self.converter.stream(self.registers, self.written >> self.item_bits))
        return self.lap - (self.written >> self.item_bits) % self.lap

    def active(self, running: bool) -> None:
        if self.uart and not running:
            self.uart.dma = None

    def close(self) -> None:
        pass
