"""How an ADC input is paced, and whether the board can keep up with it."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from swinggate_host.plan.builder import BATCH, Builder
from swinggate_host.plan.model import Asset
from swinggate_host.units import format_duration

MICROSECOND = Fraction(1, 10**6)
DMA_BELOW = Fraction(1, 100)
ADC_CLOCK = 48_000_000
LARGEST_DIVIDER = 65536
# A block is routed in one pass. A board that keeps up does that in less time than the block spans.
BLOCK_SPAN = Fraction(1, 200)
BLOCK_SAMPLES = (64, 384)
RING_TIME = Fraction(1, 10)
RING_BITS = range(10, 14)  # of its size in bytes

# Microseconds on the emulated Pico, from tests/bench/adc.py.
SHORTEST_POLLED = 5000
POLLED_READING, POLLED_CONVERSION = 600, 30
STREAMED_READING, STREAMED_CONVERSION = 1.5, 1
DOOR, KEPT_POINT = 5, 30
MOST_LOAD = 0.8


@dataclass(frozen=True)
class Stream:
    rounds: int  # of all the pins, in a period
    divider: int  # 256ths of a cycle of the ADC's clock, between conversions
    ring_bits: int
    rows: int


def uses_dma(builder: Builder, period: Fraction) -> bool:
    return builder.board.chip == "rp2040" and period < DMA_BELOW


def plan_stream(period: Fraction, pins: int, oversample: int) -> Stream:
    """The divider is exact, as a period is whole microseconds and 48 * 256 is a multiple of `pins * rounds`."""
    rounds = oversample
    while period * ADC_CLOCK > LARGEST_DIVIDER * pins * rounds:
        rounds *= 2  # the ADC cannot run so slowly, so it makes conversions to spare
    wanted = 2 * pins * rounds * RING_TIME / period
    ring_bits = next((bits for bits in RING_BITS if 1 << bits >= wanted), RING_BITS[-1])
    least, most = (samples // pins for samples in BLOCK_SAMPLES)
    rows = min(max(least, int(BLOCK_SPAN / period)), most, int(BATCH / period) + 2)
    return Stream(rounds, int(256 * period * ADC_CLOCK / (pins * rounds)), ring_bits, rows)


def check_rate(builder: Builder, asset: Asset, period: Fraction, oversample: int, stream: Stream | None) -> None:
    """Once all is planned, refuses a rate too high even for steady signals, and warns of one too high for noise."""
    key, pins = builder.where("period"), len(asset.signals)

    def check(_: str) -> None:
        offers = [offer for offer in builder.offers if offer.signals[0].asset is asset]
        doors = sum(bool(offer.channel.door) for offer in offers)
        if stream:
            reading = STREAMED_READING + max(STREAMED_CONVERSION * pins * oversample, 2 * pins * oversample)
        else:
            reading = POLLED_READING + POLLED_CONVERSION * pins * oversample
        steady = reading + DOOR * doors + KEPT_POINT * (len(offers) - doors)
        shortest = ceil(max(steady / MOST_LOAD, 0 if stream else SHORTEST_POLLED)) * MICROSECOND
        if period < shortest:
            builder.key = ""
            problem = f"the {builder.board.title} cannot hold {format_duration(period)} for this input"
            raise builder.error(key, f"{problem}. Use {format_duration(shortest)} or more.")
        noisy = ceil((steady + KEPT_POINT * doors) / MOST_LOAD) * MICROSECOND
        if period < noisy:
            builder.warnings.append(
                f"{key}: under {format_duration(noisy)}, samples are missed if the door keeps most of them."
            )

    builder.finishers.append(check)
