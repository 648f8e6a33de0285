"""How an ADC input is paced, and whether the board can keep up with it."""

from fractions import Fraction
from math import ceil

from swinggate.inputs.adc_dma import safe_conversions
from swinggate_common.errors import UserError
from swinggate_common.units import format_duration
from swinggate_host.adapters.stalls import LONG_STALL, USUAL_STALL
from swinggate_host.model.builder import BATCH, Builder
from swinggate_host.model.code import HARDWARE, Call
from swinggate_host.model.parts import Asset, PlannedAdapter

MICROSECOND = Fraction(1, 10**6)
DMA_BELOW = Fraction(1, 100)
CARRIED_BELOW = Fraction(1, 10)  # the same, where flash is written
ADC_CLOCK = 48_000_000
LARGEST_DIVIDER = 65536
# A block is routed in one pass. A board that keeps up does that in less time than the block spans.
BLOCK_SPAN = Fraction(1, 200)
BLOCK_SAMPLES = (64, 512)
RING_TIME = Fraction(1, 10)
RING_BITS = range(10, 14)  # of its size in bytes
AMPLE_RING_BITS = 12  # a larger ring is not worth its heap for the rare slow erase

# Microseconds on the emulated Pico. The other chips are faster, and are held to the same.
LONGEST_PASS = 3000  # a small gateway's health report, which delays a polled sample
POLLED_SAMPLE, POLLED_CONVERSION = 500, 30
STREAMED_SAMPLE, STREAMED_CONVERSION, SCALING = 2.7, 0.7, 1.6
SHORTEST_CONVERSION = 5  # any faster, and the largest ring fills within one long pass
DOOR, ENCODED_POINT, WRITTEN_POINT = 4.6, 33, 1300
MOST_LOAD = 0.9


def uses_dma(builder: Builder, period: Fraction) -> bool:
    return builder.board.chip == "rp2040" and period < DMA_BELOW


def can_be_carried(builder: Builder, period: Fraction) -> bool:
    """DMA takes the whole ADC, which another input or a plug-in may want."""
    is_alone = sum(adapter.type == "adc" for adapter in builder.adapters) == 1 and not builder.plugins
    return builder.board.chip == "rp2040" and period < CARRIED_BELOW and is_alone


def streamed_rows(period: Fraction, pins: int) -> int:
    least, most = (samples // pins for samples in BLOCK_SAMPLES)
    return min(max(least, int(BLOCK_SPAN / period)), most, int(BATCH / period) + 2)


def plan_stream(adc: PlannedAdapter, period: Fraction, pins: int, oversample: int, stalled: bool) -> bool:
    """Makes a planned ADC stream. Returns whether its ring outlasts the usual stall.

    The divider is exact, as a period is whole microseconds and 48 * 256 is a multiple of `pins * rounds`.
    """
    rounds = oversample
    while period * ADC_CLOCK > LARGEST_DIVIDER * pins * rounds:
        rounds *= 2  # the ADC cannot run so slowly, so it makes conversions to spare
    rate = pins * rounds / period

    def bits_for(conversions: Fraction) -> int:
        return next((bits for bits in RING_BITS if safe_conversions(bits) >= conversions), RING_BITS[-1])

    bits = next((bits for bits in RING_BITS if 1 << bits >= 2 * rate * RING_TIME), RING_BITS[-1])
    if stalled:
        ample = min(bits_for(rate * (LONG_STALL + period)), AMPLE_RING_BITS)
        bits = max(bits, ample, bits_for(rate * (3 * USUAL_STALL + period)))
    # A stall waits until the loop has caught up with the last.
    usual = ceil(rate * (period + BLOCK_SPAN))
    room = safe_conversions(bits) - ceil(rate * (USUAL_STALL + BLOCK_SPAN))
    ring = Call("swinggate.inputs.ring_dma.DmaRing", HARDWARE, bits)
    assert adc.call
    adc.call = Call("swinggate.inputs.adc_dma.DmaAdc", *adc.call.arguments)
    adc.setup = [("stream", (ring, int(256 * ADC_CLOCK / rate), rounds, usual if usual <= room else 0))]
    return usual <= room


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
