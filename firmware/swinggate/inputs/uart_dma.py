"""Receives from an RP2's UART by DMA. Its driver works by interrupt, so a flash write would leave only the FIFO."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.inputs.ring_dma import DmaRing
from swinggate.shim import const, micropython, ptr8

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

_INTERRUPT_MASK = const(0x38)  # from the data register
_ONLY_TRANSMIT = const(1 << 5)


@micropython.viper
def _copy(target: ptr8, ring: ptr8, count: int, start: int, first: int, mask: int) -> None:
    at = 0
    while at != count:
        target[at] = ring[start + ((first + at) & mask)]
        at += 1


class DmaReceiver(DmaRing):
    """It has the `any` and `readinto` of a UART."""

    def __init__(self, hardware: Hardware, bits: int, data_register: int, request: int) -> None:
        super().__init__(hardware, bits)
        self.memory = hardware.machine.mem32
        self.data_register = data_register
        self.request = request

    def take_over(self) -> None:
        """From the driver, once that has opened the UART. It still sends."""
        self.memory[self.data_register + _INTERRUPT_MASK] = _ONLY_TRANSMIT
        self.open(self.data_register, self.request, 0)

    def readinto(self, target: Any, count: int) -> int:
        _copy(target, self.buffer, count, self.start, self.taken, self.mask)
        self.take(count)
        return count
