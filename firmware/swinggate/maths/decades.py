"""Auto-ranging. A value too large for 32 bits at its point's resolution is stored in steps 10**decades times as large.

Its flags hold the fewest decades that fit, which is 0 for most values. Only a signal planned as `auto_range` has any,
and it has no bias. A bad value has none. Values are in order by their *rank*, which is their decade bits with the
value's sign, and then by what is stored.
"""

from __future__ import annotations

from swinggate.shim import const, inline, micropython, ptr32

DECADE_SHIFT = const(19)  # above the quality flags and a door's level
DECADE = const(1 << DECADE_SHIFT)
DECADES = const(15 * DECADE)
MOST_DECADES = const(9)  # so that any value fits 64 bits on the host
WIDEST = const(MOST_DECADES * DECADE)
_WORD = 1 << 31


@micropython.viper
def coarsened(steps: int, flags: int) -> int:
    """So many steps of the resolution, in the steps of a value with these flags, rounded down."""
    flags &= DECADES
    while flags:
        steps //= 10
        flags -= DECADE
    return steps


@inline
def rank_of(value: int, flags: int) -> int:
    return (flags & DECADES) * (value >> 31 | 1)


@inline
def is_over(value: int, flags: int, limit_rank: int, limit: int) -> int:
    return int(rank_of(value, flags) > limit_rank - int(value > limit))


def multiplier(flags: int) -> int:
    power: int = 10 ** ((flags & DECADES) >> DECADE_SHIFT)
    return power


def load(rows: ptr32, at: int) -> int:
    """A point in steps of its resolution. One of 2**30 or more is on the heap."""
    return rows[at] * multiplier(rows[at + 1])


def store(rows: ptr32, at: int, steps: int) -> int:
    """Stores a point's value, and returns the bits for its flags."""
    decades = 0
    stored = steps
    while stored >= _WORD or ~stored >= _WORD:
        decades += DECADE
        power = multiplier(decades)
        stored = (steps + (power >> 1)) // power
    rows[at] = stored
    return decades
