"""Where a time falls among periods that are counted from tick 0."""

from swinggate.core.clock import TICK_BITS
from swinggate.shim import micropython


@micropython.viper
def phase_of(era: int, tick: int, period: int) -> int:
    """The time modulo a period of up to TICK_MASK ticks."""
    phase = era % period
    doubled = 0
    while doubled < TICK_BITS:
        phase += phase
        if phase >= period:
            phase -= period
        doubled += 1
    return (phase + tick) % period
