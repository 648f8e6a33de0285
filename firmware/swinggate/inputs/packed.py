"""Turns binary fields into stored values, for the protocols that send them."""

from swinggate.core.features import WITH_64_BITS, WITH_DECADES
from swinggate.inputs.limits import out_of_range, store_within
from swinggate.inputs.records import ACCEPT, BEGINS, VERDICT
from swinggate.maths.decades import DECADE, WIDEST
from swinggate.maths.integers import SMALL
from swinggate.maths.signs import below
from swinggate.quality import BAD
from swinggate.shim import const, fast_ptr32, inline, micropython, ptr8, ptr32, view

# `formats` is its own length, then a format for each point.
_FORMATS_END = const(0)
_FORMATS = const(1)
POINT = const(0)  # its place in a row
KIND = const(1)
SIZE = const(2)
BYTES = const(3)  # four: where each lies in the record, the most significant first
LOW = const(7)
HIGH = const(8)
HAS_INVALID = const(9)
INVALID = const(10)  # the field's bits, read as signed, when the sensor has no value
OPEN_ENDS = const(11)  # OVER_RANGE or UNDER_RANGE, where it auto-ranges instead
SHIFT = const(12)  # a BIT's number; for a FLOAT, see `_float_in_steps`
FACTOR = const(13)  # four limbs of 12 bits, the least significant first
LOWER = const(17)  # how far the less significant half of 64 bits lies from the other, which SIZE and BYTES describe
INVALID_LOWER = const(18)
FORMAT_WORDS = const(19)

SIGNED = const(0)
UNSIGNED = const(1)  # one of four bytes is stored less 2**31
BIT = const(2)
FLOAT = const(3)
FLOAT_64 = const(4)
SIGNED_64 = const(5)
UNSIGNED_64 = const(6)

_FRACTION_BITS = const(23)  # of an IEEE 754 single
_NOT_FINITE = const(255)  # as its exponent
_LEADING_ONE = const(1 << _FRACTION_BITS)
_THIRD = const(0xFFFFFF)  # of a product
_DOUBLE_EXCESS = const(1023 - 127)  # of a double's exponent over a single's
_INTEGER_EXPONENT = const(127 + _FRACTION_BITS + 48)  # of a 64-bit integer whose mantissa is its top 16 bits
_LIMB_BITS = const(12)
_LIMB_MASK = const((1 << _LIMB_BITS) - 1)
_TOO_LARGE = const(-1)


@micropython.viper
def unpack(buffer: ptr8, formats: ptr32, rows: ptr32, row: int, drafted: int, width: int) -> None:
    """Fills in the accepted drafts from `row` to `drafted`."""
    while below(row, drafted):
        if rows[row + VERDICT] == ACCEPT:
            at = _FORMATS
            while at != formats[_FORMATS_END]:
                _unpack_field(buffer, view(rows, row), view(formats, at))
                at += FORMAT_WORDS
        row += width


@inline
def _unpack_field(buffer: ptr8, row: ptr32, form: fast_ptr32) -> None:
    value = _signed_field(buffer, row[BEGINS], form)
    flags = lower = 0
    if WITH_64_BITS and form[LOWER]:
        lower = _signed_field(buffer, row[BEGINS] + form[LOWER], form)
    if form[HAS_INVALID] and value == form[INVALID] and lower == form[INVALID_LOWER]:
        flags = BAD
    elif form[KIND] == BIT:
        value = (value >> form[SHIFT]) & 1
    elif form[KIND] == UNSIGNED:
        value = _as_unsigned(value, form[SIZE])
    elif form[KIND] != SIGNED:
        negative, exponent, mantissa, extra = _as_float(value, lower, form[KIND])
        value, flags = _float_in_steps(negative, exponent, mantissa, extra, form)
    store_within(view(row, form[POINT]), value, flags, form[LOW], form[HIGH])


@inline
def _signed_field(buffer: ptr8, begins: int, form: ptr32) -> int:
    value = ((buffer[begins + form[BYTES]] & 255) ^ 128) - 128
    index = 1
    while index != form[SIZE]:
        value = value * 256 + (buffer[begins + form[BYTES + index]] & 255)
        index += 1
    return value


@inline
def _as_unsigned(value: int, size: int) -> int:
    if size != 4:
        return value & ((1 << (8 * size)) - 1)
    if value < 0:
        return value + SMALL + SMALL + 2  # 2**31, which is no small int
    return value - SMALL - SMALL - 2


@inline
def _as_float(upper: int, lower: int, kind: int) -> tuple[int, int, int, int]:
    """A single's sign, exponent and mantissa, and 24 extra bits below that."""
    if WITH_64_BITS and kind == FLOAT_64:
        return _from_double(upper, lower)
    if WITH_64_BITS and kind != FLOAT:
        return _from_integer(upper >> 31 if kind == SIGNED_64 else 0, upper, lower)
    return upper >> 31, (upper >> _FRACTION_BITS) & 255, upper & (_LEADING_ONE - 1) | _LEADING_ONE, 0


@inline
def _from_double(upper: int, lower: int) -> tuple[int, int, int, int]:
    exponent = ((upper >> 20) & 2047) - _DOUBLE_EXCESS
    if exponent != 2047 - _DOUBLE_EXCESS and below(_NOT_FINITE - 1, exponent):
        return upper >> 31, _NOT_FINITE, _LEADING_ONE, 0
    exponent = 0 if exponent < 0 else _NOT_FINITE if exponent >> 8 else exponent
    return upper >> 31, exponent, _LEADING_ONE | (upper & 0xFFFFF) << 3 | (lower >> 29) & 7, (lower >> 5) & _THIRD


@inline
def _from_integer(negative: int, upper: int, lower: int) -> tuple[int, int, int, int]:
    """`negative` is 0 or -1."""
    if (upper | lower) == 0:
        return 0, 0, 0, 0
    upper ^= negative
    lower ^= negative
    bottom = (lower & _THIRD) - negative
    middle = ((upper & 0xFFFF) << 8 | (lower >> 24) & 255) + (bottom >> 24)
    top = ((upper >> 16) & 0xFFFF) + (middle >> 24)
    exponent = _INTEGER_EXPONENT
    while (top & _LEADING_ONE) == 0:
        bottom = (bottom & _THIRD) << 1
        middle = (middle & _THIRD) << 1 | bottom >> 24
        top = top << 1 | middle >> 24
        exponent -= 1
    return negative, exponent, top, middle & _THIRD


@inline
def _float_in_steps(negative: int, exponent: int, mantissa: int, extra: int, form: ptr32) -> tuple[int, int]:
    """A stored value and its flags. A float is `mantissa * factor >> (shift - exponent)` steps.

    The factor's top bit is set, so the product has 71 or 72 bits, and its top 48 are enough for any result that fits.
    """
    shift = form[SHIFT] - exponent
    unfit = out_of_range(negative)
    if exponent == _NOT_FINITE:
        return 0, BAD if mantissa != _LEADING_ONE or extra else unfit
    if exponent == 0 or below(72, shift):
        return 0, 0
    top, middle = _times_factor(mantissa, view(form, FACTOR))
    if WITH_64_BITS and extra:
        extra, _ = _times_factor(extra, view(form, FACTOR))
        top += (middle + extra) >> 24
        middle = (middle + extra) & _THIRD
    decades = 0
    while True:
        size = _rounded(top, middle, shift)
        if size >= 0:
            return 0 - size if negative else size, decades
        if not (WITH_DECADES and unfit & form[OPEN_ENDS] and decades != WIDEST):
            return 0, unfit
        top, middle, shift = _tenth(top, middle, shift)
        decades += DECADE


@inline
def _times_factor(mantissa: int, factor: ptr32) -> tuple[int, int]:
    """The top and middle thirds of the product, of 24 bits each."""
    lower = mantissa & _LIMB_MASK
    upper = mantissa >> _LIMB_BITS
    column = (lower * factor[0]) >> _LIMB_BITS
    column = (column + lower * factor[1] + upper * factor[0]) >> _LIMB_BITS
    column += lower * factor[2] + upper * factor[1]
    middle = column & _LIMB_MASK
    column = (column >> _LIMB_BITS) + lower * factor[3] + upper * factor[2]
    middle |= (column & _LIMB_MASK) << _LIMB_BITS
    return (column >> _LIMB_BITS) + upper * factor[3], middle


@inline
def _rounded(top: int, middle: int, shift: int) -> int:
    """`(top << 48 | middle << 24) >> shift`, to the nearest, or _TOO_LARGE if that needs more than 31 bits."""
    if below(48, shift):
        return _shifted_right(top, shift - 48)
    if below(shift, 40) or top >> (shift - 17):
        return _TOO_LARGE
    upper = top << (48 - shift)
    lower = _shifted_right(middle, shift - 24)
    return _TOO_LARGE if lower > SMALL - upper + SMALL + 1 else upper + lower


@inline
def _shifted_right(value: int, bits: int) -> int:
    """Rounded."""
    return ((value >> (bits - 1)) + 1) >> 1


@inline
def _tenth(top: int, middle: int, shift: int) -> tuple[int, int, int]:
    """A tenth is 4/5 shifted by 3, or 8/5 shifted by 4: whichever keeps the product's length."""
    doublings = 2 if top >> 23 else 3
    top = top << doublings | middle >> (24 - doublings)
    middle = ((top % 5) << 24 | (middle << doublings) & _THIRD) // 5
    top //= 5
    shift += doublings + 1
    return top, middle, shift
