"""Time since boot, as two small ints: era * 2**29 + tick.

With 29 bits, a tick plus a shorter duration is still a small int, so bytecode can add times without the heap.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.maths.integers import SMALL
from swinggate.maths.signs import absolute, below
from swinggate.shim import const, micropython

if TYPE_CHECKING:
    from collections.abc import Callable

TICK_BITS = const(29)
TICK_MASK = const((1 << TICK_BITS) - 1)


@micropython.viper
def elapsed(era: int, tick: int, since_era: int, since_tick: int) -> int:
    """Ticks from one time to another, saturated at SMALL either way."""
    eras = era - since_era
    ticks = eras
    if below(absolute(eras), 3):  # or else the sum might not fit
        ticks = (eras << TICK_BITS) + tick - since_tick
        if absolute(ticks) >> 30 == 0:
            return ticks
    return 0 - SMALL if ticks < 0 else SMALL


class Clock:
    """Unwraps the hardware's microsecond counter. It must be read at least every 17 minutes, when that wraps.

    `ms` is for short timers: it wraps, so take differences as `(clock.ms - then) & TICK_MASK`. `ms_era` counts
    the wraps.
    """

    def __init__(self, ticks_us: Callable[[], int], tick_us: int) -> None:
        self.ticks_us = ticks_us
        self.tick_us = tick_us
        self.counter = ticks_us()  # as last read
        self.era = self.tick = self.ms = self.ms_era = 0
        self.spare_us = 0  # past `tick`
        self.spare_ms_us = 0

    def read(self) -> None:
        counter = self.ticks_us()
        passed = (counter - self.counter) & SMALL
        self.counter = counter
        while passed:
            step = passed if passed < 1 << 28 else 1 << 28  # so that the sums stay small ints
            passed -= step
            spare, tick_us = self.spare_us + step, self.tick_us
            self.spare_us = spare % tick_us
            self.tick = tick = self.tick + spare // tick_us
            if tick > TICK_MASK:
                self.era += 1
                self.tick = tick & TICK_MASK
            spare = self.spare_ms_us + step
            self.spare_ms_us = spare % 1000
            self.ms = tick = self.ms + spare // 1000
            if tick > TICK_MASK:
                self.ms_era += 1
                self.ms = tick & TICK_MASK

    def since_read(self) -> int:
        """Microseconds."""
        return (self.ticks_us() - self.counter) & SMALL
