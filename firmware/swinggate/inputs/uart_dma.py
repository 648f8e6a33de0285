"""Receives from an RP2's UART by DMA. Its driver is slow, and in a flash write leaves only the FIFO."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.inputs.ring_dma import DmaRing
from swinggate.maths.integers import copy_bytes
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

_INTERRUPT_MASK = const(0x38)  # from the data register
_ONLY_TRANSMIT = const(1 << 5)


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
        first = self.taken & self.mask
        to_end = min(count, self.mask + 1 - first)
        copy_bytes(target, 0, self.buffer, self.start + first, to_end)
        copy_bytes(target, to_end, self.buffer, self.start, count - to_end)
        self.take(count)
        return count
