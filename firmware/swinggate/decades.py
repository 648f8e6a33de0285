"""Auto-ranging. A value too large for 32 bits at its point's resolution is stored in steps 10**decades times as large.

Its flags say how many decades, which is 0 for every value that fits. Only a signal that is planned as `auto_range` has
any. Such a signal has no bias, and its bad values have no decades.
"""

from swinggate.shim import const, micropython

DECADE_SHIFT = const(19)  # above the quality flags and a door's level
DECADE = const(1 << DECADE_SHIFT)
DECADES = const(15 * DECADE)
MOST_DECADES = const(9)  # so that any value fits 64 bits on the host
WIDEST = const(MOST_DECADES * DECADE)


@micropython.viper
def ten_to(decades: int) -> int:
    power = 1
    while decades > 0:
        power *= 10
        decades -= 1
    return power
