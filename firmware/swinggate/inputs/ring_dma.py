"""An RP2's DMA from a peripheral into a ring, without end. It goes on while interrupts are off."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.shim import const, start_up

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

_TRIES = const(4)


class DmaRing:
    """Transfer number `n` lies in `buffer` at `start + (n * its size & mask)`, until the ring comes round."""

    buffer: bytearray
    start: int
    lap = 1 << 27  # transfers, after which a second channel starts the first again

    def __init__(self, hardware: Hardware, bits: int) -> None:
        self.rp2 = hardware.rp2
        self.bits = bits
        self.mask = (1 << bits) - 1
        self.scratch = bytearray(4)
        self.channels: list[Any] = []
        self.taken = 0
        self._claim()
        self._allocate(self.channels[0], 1 << bits)
        self.close()

    @start_up
    def _allocate(self, dma: Any, size: int) -> None:
        """A ring must be aligned to its size, which the heap knows nothing of. Only a channel tells an address.

        The heap takes the first place that fits, so ballast brings the next try to a boundary. It is then garbage.
        """
        ballast = []
        try:
            for _ in range(_TRIES):
                if self._holds_ring(dma, size):
                    return
                ballast.append(self.buffer)
                ballast.append(bytearray(size + self.start))
        except MemoryError:
            pass
        ballast.clear()
        self.buffer = self.scratch
        self._holds_ring(dma, 2 * size)  # this always does, so it is what `check` counts

    @start_up
    def _holds_ring(self, dma: Any, size: int) -> bool:
        dma.write = self.buffer = bytearray(size)
        self.start = -dma.write & self.mask
        return bool(self.start + self.mask < size)

    def open(self, source: int, request: int, size: int) -> None:
        """A transfer is `1 << size` bytes."""
        self._claim()
        dma, restarter = self.channels
        dma.write = self.buffer
        self.taken = 0
        # Its one transfer changes nothing. Being chained to, a channel reloads its count and goes on where it was.
        control = restarter.pack_ctrl(inc_read=False, inc_write=False, chain_to=dma.channel)
        restarter.config(read=self.scratch, write=self.scratch, count=1, ctrl=control)
        control = dma.pack_ctrl(
            size=size, inc_read=False, ring_sel=True, ring_size=self.bits, treq_sel=request, chain_to=restarter.channel
        )
        dma.config(read=source, write=dma.write + self.start, count=self.lap, ctrl=control, trigger=True)

    def close(self) -> None:
        self._abort()  # closing does not
        while self.channels:
            self.channels.pop().close()

    def _claim(self) -> None:
        self.close()
        for _ in range(2):
            self.channels.append(self.rp2.DMA())
        self._abort()  # a soft reset leaves them armed, with their old counts

    def _abort(self) -> None:
        for channel in self.channels:  # on an RP2350, aborting one that is enabled can start the other (erratum E5)
            channel.ctrl = channel.pack_ctrl(enable=False, chain_to=channel.channel)
        for channel in self.channels:
            channel.active(False)

    def any(self) -> int:
        """The transfers not yet taken, with any that have been overwritten."""
        waiting: int = (-self.channels[0].count - self.taken) & (self.lap - 1)
        return waiting

    def take(self, count: int) -> None:
        self.taken = (self.taken + count) & (self.lap - 1)
