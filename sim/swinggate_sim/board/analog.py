"""The ADC: what its pins carry, single conversions, and an RP2040's free-running ones by DMA."""

from collections.abc import Callable, Sequence
from math import sin, tau
from typing import Any

from swinggate.inputs import adc_dma
from swinggate_sim.board.dma import Registers

AdcFeed = Callable[[int, float], int] | Sequence[int]
"""12-bit counts: a function of the pin and the board's `seconds`, or one for each conversion, in a loop."""

FULL_SCALE_MV = 3300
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

    def stream(self, registers: Registers, done: int) -> bytes:
        """The free-running conversions that are due by now, after the first `done`."""
        control, began = registers[adc_dma.CONTROL], registers.written_us[adc_dma.CONTROL]
        pins = [adc_dma.FIRST_PIN + each for each in range(4) if control >> adc_dma.ROUND_ROBIN_SHIFT + each & 1]
        divider, microsecond = registers[adc_dma.DIVIDER] + 256, 256 * _CYCLES_A_MICROSECOND
        due = -((began - self.now_us()) * microsecond // divider)
        return b"".join(
            self.convert(pins[number % len(pins)], began + number * divider // microsecond).to_bytes(2, "little")
            for number in range(done, due)
        )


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
