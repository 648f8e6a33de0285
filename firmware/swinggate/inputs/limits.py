"""Stores what a parser has read, within its point's limits."""

from swinggate.quality import BAD, OVER_RANGE, UNDER_RANGE
from swinggate.shim import inline, ptr32


@inline
def out_of_range(negative: int) -> int:
    """The flags of a value that is too large to store."""
    return BAD | UNDER_RANGE if negative else BAD | OVER_RANGE


@inline
def store_within(point: ptr32, value: int, flags: int, low: int, high: int) -> None:
    """`flags` are 0, a bad value's, or decades. Only a value past an open end has those, so no limit applies to it."""
    if flags == 0:
        if value < low:
            flags = BAD | UNDER_RANGE
        elif value > high:
            flags = BAD | OVER_RANGE
    point[0] = 0 if flags & BAD else value
    point[1] = flags
