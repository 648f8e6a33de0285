"""Fixed-point conversions between polar and rectangular form, by CORDIC.

An angle is in 2**30 steps to the turn. A vector is turned by ever smaller angles whose tangents are powers of two,
which takes only shifts, and lengthens it by a fixed gain. What is left after STEPS of them is too small to curve, so
one multiplication or division finishes the job, to about 24 bits.
"""

from __future__ import annotations

from swinggate.shim import const, micropython, ptr32

TURN_BITS = const(30)
HALF_TURN = const(1 << (TURN_BITS - 1))
_QUARTER_TURN = const(HALF_TURN >> 1)
STEPS = const(14)

# `cells` starts with the arctangent of 2**-step for each step. A vector is two words further on.


@micropython.viper
def fraction_of(value: int, fraction: int) -> int:
    """value * fraction / 2**30, to within 2. Both are small ints, and the fraction is not negative."""
    high = value >> 15
    return (
        high * (fraction >> 15) + ((high * (fraction & 0x7FFF)) >> 15) + (((value & 0x7FFF) * (fraction >> 15)) >> 15)
    )


@micropython.viper
def to_rectangular(x: int, y: int, step: int, cells: ptr32, at: int, stop: int) -> None:
    """Turns each (length, angle) into (x, y). The first three arguments are there only to get the registers."""
    while at < stop:
        x = cells[at]
        y = 0
        angle = cells[at + 1] + _QUARTER_TURN
        if angle & HALF_TURN:
            x = 0 - x
        angle = (angle & (HALF_TURN - 1)) - _QUARTER_TURN
        step = 0
        while step < STEPS:
            move = y >> step
            if angle >= 0:
                y += x >> step
                x -= move
                angle -= cells[step]
            else:
                y -= x >> step
                x += move
                angle += cells[step]
            step += 1
        angle = (angle * 51472) >> 16  # radians, times 2**27
        cells[at] = x - (((y >> 14) * angle) >> 13)
        cells[at + 1] = y + (((x >> 14) * angle) >> 13)
        at += 2


@micropython.viper
def to_polar(x: int, y: int, step: int, cells: ptr32, at: int, stop: int) -> None:
    """Turns each (x, y) into (length, angle), with the angle within half a turn of 0. Lengths stay under 2**30."""
    while at < stop:
        x = cells[at]
        y = cells[at + 1]
        angle = 0
        if x < 0:
            x = 0 - x
            y = 0 - y
            angle = HALF_TURN
        shift = 0
        while x | y and (x | (y ^ (y >> 31))) < 1 << 25:  # a short vector would lose its angle to rounding
            x <<= 3
            y <<= 3
            shift += 3
        step = 0 if x | y else STEPS
        while step < STEPS:
            move = y >> step
            if y >= 0:
                y -= x >> step
                x += move
                angle += cells[step]
            else:
                y += x >> step
                x -= move
                angle -= cells[step]
            step += 1
        angle += (y * 10430) // ((x >> 14) + 1)  # 2**16 / 2 pi
        cells[at] = x >> shift
        cells[at + 1] = HALF_TURN - ((HALF_TURN - angle) & (HALF_TURN - 1 + HALF_TURN))
        at += 2
