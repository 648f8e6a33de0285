"""Roots, logarithms and trigonometry in big integers, so that every machine gets the same digits. They use the heap.

Each argument is a fraction, given as a numerator and a positive denominator. Each result is a count of STEPS to the
unit, or None where there is none. Inside, a number is fixed point, with _BITS bits after the point.
"""

from __future__ import annotations

from swinggate.shim import const

MOST_BITS = const(2048)  # of a whole power
LARGEST_BITS = const(100)  # of any other result
_BITS = const(90)
STEPS = 10**12
_ONE = 1 << _BITS
_PI = 0xC90FDAA22168C234C4C6629
_LN2 = 0x2C5C85FDF473DE6AF278ECE


def _bit_length(value: int) -> int:
    return len(bin(abs(value))) - 2  # MicroPython's integers have no method for it


def whole_root(value: int) -> int:
    if value < 2:
        return value
    root = 1 << (_bit_length(value) + 1 >> 1)
    while True:
        better = (root + value // root) >> 1
        if better >= root:
            return root
        root = better


def _steps(above: int, below: int = _ONE) -> int | None:
    if not below or abs(above) >= abs(below) << LARGEST_BITS:
        return None
    return (2 * above * STEPS + below) // (2 * below)


def _odd_series(x: int, sign: int) -> int:
    """x + s x^3/3 + x^5/5 + s x^7/7...: artanh for a sign s of 1, and arctan for -1."""
    square = x * x >> _BITS
    term, total, divisor, direction = abs(x), 0, 1, 1
    while term:
        total += direction * (term // divisor)
        term = term * square >> _BITS
        divisor += 2
        direction *= sign
    return total if x > 0 else -total


def _log(above: int, below: int) -> int:
    twos = _bit_length(above) - _bit_length(below)
    above, below = (above, below << twos) if twos > 0 else (above << -twos, below)
    return twos * _LN2 + 2 * _odd_series(((above - below) << _BITS) // (above + below), 1)


def _exp(x: int) -> int | None:
    twos = x // _LN2
    if abs(twos) > LARGEST_BITS:
        return None if twos > 0 else 0
    x -= twos * _LN2
    term, total, count = _ONE, 0, 0
    while term:
        total += term
        count += 1
        term = (term * x >> _BITS) // count
    return _steps(total << twos if twos > 0 else total >> -twos)


def _sine(above: int, below: int, quarter_turns: int) -> int:
    x = ((above << _BITS) // below + quarter_turns * (_PI >> 1)) % (2 * _PI)
    sign = 1 if x < _PI else -1
    x %= _PI
    x = min(x, _PI - x)
    square = x * x >> _BITS
    term, total, count = x, 0, 1
    while term:
        total += sign * term
        term = (term * square >> _BITS) // ((count + 1) * (count + 2))
        count += 2
        sign = -sign
    return total


def _angle(y: int, x: int) -> int:
    near, far = min(abs(x), abs(y)), max(abs(x), abs(y))
    if 2 * near > far:  # measured from the diagonal, the series is short
        result = (_PI >> 2) + _odd_series(((near - far) << _BITS) // (near + far), -1)
    else:
        result = _odd_series((near << _BITS) // (far or 1), -1)
    if abs(y) > abs(x):
        result = (_PI >> 1) - result
    if x < 0:
        result = _PI - result
    return -result if y < 0 else result


def square_root(above: int, below: int) -> int | None:
    return None if above < 0 else _steps(whole_root(4 * STEPS * STEPS * above // below), 2 * STEPS)


def exponential(above: int, below: int) -> int | None:
    return _exp((above << _BITS) // below)


def logarithm(above: int, below: int, base_above: int = 0, base_below: int = 0) -> int | None:
    """Natural, unless it is given a base."""
    if above <= 0 or (base_below and base_above <= 0):
        return None
    return _steps(_log(above, below), _log(base_above, base_below) if base_below else _ONE)


def power(above: int, below: int, exponent_above: int, exponent_below: int) -> tuple[int, int] | None:
    """Gives a fraction, which is exact if the exponent is whole."""
    if above == 0 and exponent_above:
        return (0, 1) if exponent_above > 0 else None
    if exponent_above % exponent_below:
        steps = None if above < 0 else _exp(_log(above, below) * exponent_above // exponent_below)
        return None if steps is None else (steps, STEPS)
    count = exponent_above // exponent_below
    shared, rest = below, abs(above)
    while rest:
        shared, rest = rest, shared % rest
    above, below = above // shared, below // shared
    if count < 0:
        above, below, count = below if above > 0 else -below, abs(above), -count
    if abs(above) == below:
        count &= 1
    if count * _bit_length(max(abs(above), below)) > MOST_BITS:
        return None
    return above**count, below**count


def sine(above: int, below: int) -> int | None:
    return _steps(_sine(above, below, 0))


def cosine(above: int, below: int) -> int | None:
    return _steps(_sine(above, below, 1))


def tangent(above: int, below: int) -> int | None:
    return _steps(_sine(above, below, 0), _sine(above, below, 1))


def angle(y_above: int, y_below: int, x_above: int, x_below: int) -> int | None:
    return _steps(_angle(y_above * x_below, x_above * y_below))


def _other_side(above: int, below: int) -> int:
    return whole_root((below * below - above * above) << 2 * _BITS)


def arc_sine(above: int, below: int) -> int | None:
    return None if abs(above) > below else _steps(_angle(above << _BITS, _other_side(above, below)))


def arc_cosine(above: int, below: int) -> int | None:
    return None if abs(above) > below else _steps(_angle(_other_side(above, below), above << _BITS))
