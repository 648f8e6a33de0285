"""The ADC: what its pins carry, single conversions, and an RP2040's free-running ones by DMA."""

from collections.abc import Callable, Sequence
from math import sin, tau
from typing import Any

from swinggate.inputs import adc_dma

AdcFeed = Callable[[int, float], int] | Sequence[int]
"""12-bit counts: a function of the pin and the board's `seconds`, or one for each conversion, in a loop."""

FULL_SCALE_MV = 3300
_BUFFER_ADDRESS = 0x2000_1230  # not aligned, as a buffer on the heap seldom is
_CYCLES_A_MICROSECOND = 48


def generated(pin: int, seconds: float) -> int:
    """A slow wave with a ripple, from 0.7 V to 2.2 V, which is in range for the usual shunts too."""
    return round(1800 + 850 * sin(tau * seconds / (20 + pin) + pin) + 50 * sin(tau * seconds / 1.7))


class Converter:
    def __init__(self, feed: AdcFeed, seconds_at: Callable[[int], float], now_us: Callable[[], int]) -> None:
        self.feed = feed
        self.seconds_at = seconds_at
        self.now_us = now_us
        self.conversions = 0

    def convert(self, pin: int, at_us: int) -> int:
        feed = self.feed
        self.conversions += 1
        counts = feed(pin, self.seconds_at(at_us)) if callable(feed) else feed[(self.conversions - 1) % len(feed)]
        return min(4095, max(0, int(counts)))


class SimulatedAdc:
    ATTN_0DB, ATTN_2_5DB, ATTN_6DB, ATTN_11DB = range(4)
    converter: Converter

    def __init__(self, pin: Any, atten: int = ATTN_11DB) -> None:
        self.pin = pin if isinstance(pin, int) else pin.number

    def _counts(self) -> int:
        return self.converter.convert(self.pin, self.converter.now_us())

    def read_u16(self) -> int:
        counts = self._counts()
        return counts << 4 | counts >> 8

    def read_uv(self) -> int:
        return round(self._counts() * FULL_SCALE_MV / 4096) * 1000


class Registers(dict[int, int]):
    """`machine.mem32`. It notes when each register was last written."""

    def __init__(self, now_us: Callable[[], int]) -> None:
        self.now_us = now_us
        self.written_us: dict[int, int] = {}

    def __setitem__(self, address: int, value: int) -> None:
        super().__setitem__(address, value)
        self.written_us[address] = self.now_us()

    def __missing__(self, address: int) -> int:
        return 0


class Dma:
    """As much of `rp2.DMA` as the ADC input uses. The ring is brought up to date when the count is read."""

    converter: Converter
    registers: Registers
    channel = 0

    @property
    def write(self) -> int:
        return _BUFFER_ADDRESS

    @write.setter
    def write(self, buffer: bytearray) -> None:
        self.buffer = buffer

    def pack_ctrl(self, **fields: int) -> dict[str, int]:
        return fields

    def config(self, read: object, write: Any, count: int, ctrl: dict[str, int], trigger: bool = False) -> None:
        if trigger:
            self.size, self.start, self.lap, self.done = 1 << ctrl["ring_size"], write - _BUFFER_ADDRESS, count, 0
            if write % self.size:
                raise ValueError("a DMA ring must be aligned to its size")

    @property
    def count(self) -> int:
        registers = self.registers
        control, began = registers[adc_dma.CONTROL], registers.written_us[adc_dma.CONTROL]
        pins = [adc_dma.FIRST_PIN + each for each in range(4) if control >> adc_dma.ROUND_ROBIN_SHIFT + each & 1]
        divider, microsecond = registers[adc_dma.DIVIDER] + 256, 256 * _CYCLES_A_MICROSECOND
        due = -((began - registers.now_us()) * microsecond // divider)
        for number in range(self.done, due):
            at = self.start + 2 * number % self.size
            counts = self.converter.convert(pins[number % len(pins)], began + number * divider // microsecond)
            self.buffer[at : at + 2] = counts.to_bytes(2, "little")
        self.done = due
        return self.lap - due % self.lap

    def active(self, running: bool) -> None:
        pass

    def close(self) -> None:
        pass
