"""Integer helpers that stay off the heap."""

from __future__ import annotations

from array import array

from swinggate.maths.signs import below
from swinggate.shim import const, micropython, ptr8, ptr32, start_up

_SMALL_BITS = const(30)
SMALL = const((1 << _SMALL_BITS) - 1)  # the largest small int; counters wrap by masking with it


def wrapping_add(total: int, amount: int) -> int:
    """For counters. Subtracting first keeps the sum a small int."""
    return (total - SMALL - 1 + amount) & SMALL


@start_up
def words(count: int) -> ptr32:
    """A zeroed `array("i")`. Made from `bytes`, it would need its size twice over."""
    zeros = array("i", range(count))
    copy_words(zeros, 1, zeros, 0, count - 1)  # each word gets the zero before it
    return zeros


@micropython.viper
def copy_words(target: ptr32, to: int, source: ptr32, at: int, count: int) -> None:
    stop = at + count
    while at < stop:
        target[to] = source[at]
        to += 1
        at += 1


@micropython.viper
def copy_bytes(target: ptr8, to: int, source: ptr8, at: int, count: int) -> None:
    """From the first to the last, so the two may overlap."""
    stop = to + count
    at -= to
    while to != stop:
        target[to] = source[to + at]
        to += 1


@micropython.viper
def multiply_divide(a: int, b: int, bias: int, divisor: int) -> int:
    """(a * b + bias) // divisor, exact however wide the product, and saturated at SMALL either way.

    All are small ints, b >= 0 and 0 <= bias < divisor. A bias of divisor >> 1 rounds; of divisor - 1, rounds up.
    """
    negative = 0
    if a < 0:
        negative = 1
        a = 0 - a
        bias = divisor - 1 - bias
    if below(b, a):
        swap = a
        a = b
        b = swap
    # Long multiplication, with the running product held as a quotient and a remainder.
    whole = b // divisor
    part = b - whole * divisor
    quotient = 0
    while a:
        if a & 1:
            quotient += whole
            bias += part
            if not below(bias, divisor):
                bias -= divisor
                quotient += 1
        a >>= 1
        whole += whole
        part += part
        if not below(part, divisor):
            part -= divisor
            whole += 1
        if quotient >> _SMALL_BITS or (a and whole >> _SMALL_BITS):
            quotient = SMALL
            break
    if negative:
        return 0 - quotient
    return quotient
