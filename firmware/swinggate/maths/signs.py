"""Tests of sign for kernels. They cost viper a few cycles, where a comparison costs about 20."""

from swinggate.shim import inline


@inline
def below(a: int, b: int) -> int:
    """-1 if a < b, or else 0, so that `|` joins such tests. The difference must fit in 32 bits."""
    return (a - b) >> 31


@inline
def magnitude(number: int) -> int:
    """One too small for a negative number, so that it never overflows."""
    return number >> 31 ^ number


@inline
def absolute(number: int) -> int:
    return magnitude(number) - (number >> 31)
