"""How an ADC input is paced, and whether the board can keep up with it."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from swinggate_common.errors import UserError
from swinggate_common.units import format_duration
from swinggate_host.model.builder import BATCH, Builder
from swinggate_host.model.parts import Asset

MICROSECOND = Fraction(1, 10**6)
DMA_BELOW = Fraction(1, 100)
ADC_CLOCK = 48_000_000
LARGEST_DIVIDER = 65536
# A block is routed in one pass. A board that keeps up does that in less time than the block spans.
BLOCK_SPAN = Fraction(1, 200)
BLOCK_SAMPLES = (64, 512)
RING_TIME = Fraction(1, 10)
RING_BITS = range(10, 14)  # of its size in bytes

# Microseconds on the emulated Pico. The other chips are faster, and are held to the same.
LONGEST_PASS = 3000  # of a small gateway, which delays a polled sample
POLLED_SAMPLE, POLLED_CONVERSION = 500, 30
STREAMED_SAMPLE, STREAMED_CONVERSION, SCALING = 3.2, 0.8, 1.6
SHORTEST_CONVERSION = 5  # any faster, and the largest ring fills within one long pass
DOOR, ENCODED_POINT, WRITTEN_POINT = 5.4, 33, 1300
MOST_LOAD = 0.9


@dataclass(frozen=True)
class DmaSettings:
    rounds: int  # of all the pins, in a period
    divider: int  # 256ths of a cycle of the ADC's clock, between conversions
    ring_bits: int
    rows: int


def uses_dma(builder: Builder, period: Fraction) -> bool:
    return builder.board.chip == "rp2040" and period < DMA_BELOW


def plan_stream(period: Fraction, pins: int, oversample: int) -> DmaSettings:
    """The divider is exact, as a period is whole microseconds and 48 * 256 is a multiple of `pins * rounds`."""
    rounds = oversample
    while period * ADC_CLOCK > LARGEST_DIVIDER * pins * rounds:
        rounds *= 2  # the ADC cannot run so slowly, so it makes conversions to spare
    wanted = 2 * pins * rounds * RING_TIME / period
    ring_bits = next((bits for bits in RING_BITS if 1 << bits >= wanted), RING_BITS[-1])
    least, most = (samples // pins for samples in BLOCK_SAMPLES)
    rows = min(max(least, int(BLOCK_SPAN / period)), most, int(BATCH / period) + 2)
    return DmaSettings(rounds, int(256 * period * ADC_CLOCK / (pins * rounds)), ring_bits, rows)


def check_rate(builder: Builder, asset: Asset, period: Fraction, oversample: int, streamed: bool, scaled: int) -> None:
    """Once all is planned, refuses a rate too high even for steady signals, and warns of one too high for noise."""
    key, pins = builder.where("period"), len(asset.signals)

    def check(_: str) -> None:
        sent = [
            (bool(channel.description.door), ENCODED_POINT if stream.frame_size else WRITTEN_POINT)
            for stream in builder.streams
            for channel in stream.channels
            if channel.signals[0].asset is asset
        ]
        steady = DOOR * sum(
            bool(channel.description.door) for channel in builder.channels if channel.signals[0].asset is asset
        )
        steady += sum(cost for has_door, cost in sent if not has_door)
        if streamed:
            steady += pins * (STREAMED_SAMPLE + STREAMED_CONVERSION * oversample) + SCALING * scaled
        else:
            steady += LONGEST_PASS + pins * (POLLED_SAMPLE + POLLED_CONVERSION * oversample)
        shortest = max(ceil(steady / MOST_LOAD), SHORTEST_CONVERSION * pins * oversample) * MICROSECOND
        if period < shortest:
            problem = f"the {builder.board.title} cannot hold {format_duration(period)} for this input"
            remedy = f"Use {format_duration(shortest)} or more"
            if not all(has_door for has_door, _ in sent):
                remedy += ", or give each signal a door"
            raise UserError(f"{key}: {problem}. {remedy}.")
        noisy = ceil((steady + sum(cost for has_door, cost in sent if has_door)) / MOST_LOAD) * MICROSECOND
        if period < noisy:
            problem = f"under {format_duration(noisy)}, samples are missed if the door keeps most of them"
            builder.warnings.append(f"{key}: {problem}. Keep the deviation above the signal's noise.")

    builder.finishers.append(check)
