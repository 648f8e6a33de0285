"""For kernels: a time that is kept as two words, its era and then its tick."""

from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.shim import inline, ptr32


@inline
def set_time(time: ptr32, era: int, tick: int) -> None:
    """`tick` may lie outside its era, either way."""
    time[0] = era + (tick >> TICK_BITS)
    time[1] = tick & TICK_MASK


@inline
def is_before(era: int, tick: int, time: ptr32) -> int:
    """-1 or 0."""
    return (era - time[0] + ((tick - time[1]) >> 31)) >> 31
