"""Moves readings, and gaps, by a fixed time."""

from swinggate.core.adapter import KernelAdapter
from swinggate.core.block import ERA, FIRST, STOP, TICK, WIDTH
from swinggate.core.times import set_time
from swinggate.shim import micropython, ptr32, view


@micropython.viper
def _shift(by: ptr32, rows: ptr32, out: ptr32) -> int:
    at = rows[FIRST]
    while at != rows[STOP]:
        time = view(rows, at)
        set_time(time, time[ERA] + by[ERA], time[TICK] + by[TICK])
        at += rows[WIDTH]
    return 0


class Shift(KernelAdapter):
    def __init__(self, by: ptr32) -> None:
        """`by` is eras and ticks."""
        super().__init__(_shift, by)
