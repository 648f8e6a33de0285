"""A 192-bit accumulator, for turning wide sums into results without the heap.

It is the first LIMBS words of an array, least significant first, in two's complement. Operands lie in the same array.
"""

from __future__ import annotations

from swinggate.quality import BAD, OVER_RANGE
from swinggate.shim import const, micropython, ptr32

LIMBS = const(16)
CONSTANT_WORDS = const(LIMBS + 1)  # its limbs, then how many are in use
LIMB_BITS = const(12)
LIMB_MASK = const((1 << LIMB_BITS) - 1)
_SIGN = const(1 << (LIMB_BITS - 1))
_HALF_BITS = const(2 * LIMB_BITS)  # a root is worked out in two words, and the lower has so many bits
_HALF_MASK = const((1 << _HALF_BITS) - 1)


def load(cells: ptr32, at: int, number: int) -> None:
    """For constants, at boot: a large number is on the heap."""
    for limb in range(LIMBS):
        cells[at + limb] = (number >> LIMB_BITS * limb) & LIMB_MASK
        if cells[at + limb]:
            cells[at + LIMBS] = limb + 1


@micropython.viper
def add_product(cells: ptr32, constant: int, at: int, limbs: int) -> None:
    """Adds a constant times a number of so many limbs, whose last is signed."""
    size = cells[constant + LIMBS]
    shift = 0
    while shift < limbs:
        factor = cells[at + shift]
        if factor:
            carry = 0
            limb = shift
            while limb < LIMBS and (carry or limb < shift + size):
                carry += cells[limb] + factor * cells[constant + limb - shift]
                cells[limb] = carry & LIMB_MASK
                carry >>= LIMB_BITS
                limb += 1
        shift += 1


@micropython.viper
def divide(cells: ptr32, divisor: int) -> None:
    """Rounds down. The divisor is a small int above 0."""
    limb = LIMBS - 1
    rest = divisor - 1 if cells[limb] & _SIGN else 0
    while limb >= 0:
        digits = cells[limb]
        if rest < 1 << 18:
            rest = (rest << LIMB_BITS) + digits
            digits = 0 if rest < divisor else rest // divisor
            rest -= digits * divisor
        else:
            bit = 0
            while bit < LIMB_BITS:
                rest += rest + ((digits >> (LIMB_BITS - 1)) & 1)
                digits += digits
                if rest >= divisor:
                    rest -= divisor
                    digits += 1
                bit += 1
        cells[limb] = digits & LIMB_MASK
        limb -= 1


@micropython.viper
def square_root(cells: ptr32) -> None:
    """Rounds down, a bit at a time. Any root past 2**50 comes out as some number past that."""
    low = 0
    rest_low = 0
    high = 0
    rest_high = 0
    limb = LIMBS - 1
    while limb >= 0:
        digits = cells[limb]
        cells[limb] = 0
        shift = LIMB_BITS if digits | low | high else 0
        while shift and high < 1 << 26:
            shift -= 2
            rest_low = (rest_low << 2) + ((digits >> shift) & 3)
            rest_high = (rest_high << 2) + (rest_low >> _HALF_BITS)
            rest_low &= _HALF_MASK
            left_low = rest_low - (low << 2) - 1
            left_high = rest_high - (high << 2) + (left_low >> _HALF_BITS)
            low += low
            if left_high >= 0:
                rest_low = left_low & _HALF_MASK
                rest_high = left_high
                low += 1
            high += high + (low >> _HALF_BITS)
            low &= _HALF_MASK
        limb -= 1
    cells[0] = low & LIMB_MASK
    cells[1] = low >> LIMB_BITS
    cells[2] = high & LIMB_MASK
    cells[3] = (high >> LIMB_BITS) & LIMB_MASK
    cells[4] = high >> _HALF_BITS


@micropython.viper
def store_half(cells: ptr32, rows: ptr32, point: int) -> None:
    """Makes half the accumulator, rounded down, a point's value, or flags the point. Clears the accumulator."""
    sign = 0 - (cells[2] >> 8 & 1)
    misfit = (cells[2] ^ sign) & 0xF00
    rows[point] = (cells[0] >> 1) + (cells[1] << 11) + (((cells[2] & 255) + (sign << 8)) << 23)
    limb = 0
    while limb < LIMBS:
        if limb > 2:
            misfit |= (cells[limb] ^ sign) & LIMB_MASK
        cells[limb] = 0
        limb += 1
    if misfit:
        rows[point] = 0
        rows[point + 1] |= BAD | OVER_RANGE
