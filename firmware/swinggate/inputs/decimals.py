"""Scans a written decimal, and rounds it to the nearest step, exactly. A half rounds away from 0.

A scan reads the byte after the value too. That is never a digit, since protocols end values at separators.
"""

from swinggate.inputs.characters import MINUS, PLUS, digit_of, is_digit, lower_case, skip_blanks
from swinggate.inputs.limits import out_of_range
from swinggate.maths.integers import SMALL
from swinggate.maths.signs import below
from swinggate.quality import BAD, OVER_RANGE, UNDER_RANGE
from swinggate.shim import const, inline, ptr8

_SHORT = const(8)  # so many digits can be gathered as they are scanned
_SHORT_MASK = const((1 << 27) - 1)
_TENTH = const(214748364)  # 2**31 is ten of these, and 8
_E = const(ord("e"))
_HUGE_EXPONENT = const(10000)


@inline
def scan_sign(buffer: ptr8, at: int, stop: int) -> tuple[int, int]:
    """Returns where it and any blanks after it end, and 1 for a minus."""
    negative = 0
    if (buffer[at] == MINUS or buffer[at] == PLUS) and at != stop:
        if buffer[at] == MINUS:
            negative = 1
        at = skip_blanks(buffer, at + 1, stop)
    return at, negative


@inline
def scan_digits(buffer: ptr8, at: int, stop: int, decimal_mark: int) -> tuple[int, int, int]:
    """Returns where they end, where the mark is or would be, and the digits as an integer if they are short."""
    mark = -1
    gathered = 0
    while True:
        while is_digit(buffer[at]):
            gathered = (gathered * 10 + digit_of(buffer[at])) & _SHORT_MASK
            at += 1
        if at == stop or mark >= 0 or buffer[at] != decimal_mark:
            break
        mark = at
        at += 1
    if mark < 0:
        mark = at
    return at, mark, gathered


@inline
def scan_exponent(buffer: ptr8, at: int, stop: int) -> tuple[int, int]:
    """Returns where it ends, and its value: 0 if there is none."""
    exponent = 0
    if below(at + 1, stop) and lower_case(buffer[at]) == _E:
        at += 1
        sign = buffer[at] & 255
        if below(at + 1, stop) and (sign == MINUS or sign == PLUS):
            at += 1
        while is_digit(buffer[at]):
            if below(exponent, _HUGE_EXPONENT):
                exponent = exponent * 10 + digit_of(buffer[at])
            at += 1
        if sign == MINUS:
            exponent = 0 - exponent
    return at, exponent


@inline
def is_short(digits: int, wanted: int) -> int:
    return (below(_SHORT, digits) | below(_SHORT, wanted) | below(wanted, 0)) == 0


@inline
def round_short(value: int, digits: int, wanted: int) -> int:
    """Pads or rounds a value of so many digits to the number wanted."""
    while below(digits, wanted):
        value *= 10
        digits += 1
    while digits != wanted:
        digits -= 1
        value = (value + (5 if digits == wanted else 0)) // 10
    return value


@inline
def divide_long(buffer: ptr8, at: int, mark: int, stop: int, wanted: int, divisor: int) -> tuple[int, int]:
    """Divides the first `wanted` digits, padded with zeros, and rounds by the next.

    The quotient is `tens * 10 + units`, so that even an unsigned one fits 31 bits. If it cannot fit, `tens` is SMALL.
    """
    tens = units = rest = 0
    while wanted >= 0:
        if at == mark:
            at += 1
        digit = 0
        if below(at, stop):
            digit = digit_of(buffer[at])
            at += 1
        elif (tens | units | rest) == 0:
            break
        if wanted == 0:
            if rest * 10 + digit >= divisor * 5:
                units += 1
            break
        if divisor != 1:
            rest = rest * 10 + digit
            digit = rest // divisor
            rest -= digit * divisor
        if below(_TENTH // 5, tens):
            tens = SMALL
            break
        tens = tens * 10 + units
        units = digit
        wanted -= 1
    return tens, units


@inline
def as_signed(tens: int, units: int, negative: int) -> tuple[int, int]:
    """A quotient as a stored value and its flags."""
    if _outgrows_word(tens, units - negative):
        return 0, out_of_range(negative)
    return 0 - tens * 10 - units if negative else tens * 10 + units, 0


@inline
def as_unsigned(tens: int, units: int, negative: int) -> tuple[int, int]:
    """The same for an unsigned point, which is stored less 2**31."""
    if negative and tens | units:
        return 0, BAD | UNDER_RANGE
    tens -= _TENTH
    units -= 8
    if below(0, tens):  # borrow, lest `tens * 10` overflow where the sum does not
        tens -= 1
        units += 10
    if _outgrows_word(tens, units):
        return 0, BAD | OVER_RANGE
    return tens * 10 + units, 0


@inline
def _outgrows_word(tens: int, units: int) -> int:
    return below(_TENTH, tens) or (tens == _TENTH and below(7, units))
