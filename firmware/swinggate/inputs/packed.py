"""Turns binary fields into stored values, for the protocols that send them."""

from swinggate.core.features import WITH_DECADES
from swinggate.inputs.records import ACCEPT, BEGINS, VERDICT
from swinggate.maths.decades import DECADE, WIDEST
from swinggate.maths.integers import SMALL
from swinggate.quality import BAD, OVER_RANGE, UNDER_RANGE
from swinggate.shim import const, micropython, ptr8, ptr32

# `formats` is its own length, then a format for each point.
_POINT = const(0)  # its place in a row
_KIND = const(1)
_SIZE = const(2)
_BYTES = const(3)  # four: where each lies in the record, the most significant first
_LOW = const(7)
_HIGH = const(8)
_HAS_INVALID = const(9)
_INVALID = const(10)  # the field's bits, read as signed, when the sensor has no value
_OPEN_ENDS = const(11)  # OVER_RANGE or UNDER_RANGE, where it auto-ranges instead
_SHIFT = const(12)  # a BIT's number; for a FLOAT, see below
_FACTOR = const(13)  # four limbs of 12 bits, the least significant first
_FORMAT = const(17)

SIGNED = const(0)
UNSIGNED = const(1)  # one of four bytes is stored less 2**31
BIT = const(2)
FLOAT = const(3)


@micropython.viper
def unpack(buffer: ptr8, formats: ptr32, rows: ptr32, row: int, drafted: int, width: int) -> None:
    """Fills in the accepted drafts from `row` to `drafted`.

    A float is `mantissa * factor >> (shift - exponent)` steps. The factor's top bit is set, so the product has 71 or
    72 bits, and its top 48 are enough for any result that fits.
    """
    while row < drafted:
        form = 1 if rows[row + VERDICT] == ACCEPT else formats[0]
        begins = rows[row + BEGINS]
        while form < formats[0]:
            kind = formats[form + _KIND]
            size = formats[form + _SIZE]
            value = ((buffer[begins + formats[form + _BYTES]] & 255) ^ 128) - 128
            index = 1
            while index < size:
                value = value * 256 + (buffer[begins + formats[form + _BYTES + index]] & 255)
                index += 1
            flags = decades = 0
            if formats[form + _HAS_INVALID] and value == formats[form + _INVALID]:
                flags = BAD
            elif kind == BIT:
                value = (value >> formats[form + _SHIFT]) & 1
            elif kind == UNSIGNED:
                if size < 4:
                    value &= (1 << (8 * size)) - 1
                elif value < 0:
                    value = value + SMALL + SMALL + 2
                else:
                    value = value - SMALL - SMALL - 2
            elif kind == FLOAT:
                negative = int(value < 0)
                exponent = (value >> 23) & 255
                shift = formats[form + _SHIFT] - exponent
                lower = value & 4095
                upper = ((value >> 12) & 2047) | 2048
                factor = form + _FACTOR
                top = (lower * formats[factor]) >> 12
                top = (top + lower * formats[factor + 1] + upper * formats[factor]) >> 12
                top += lower * formats[factor + 2] + upper * formats[factor + 1]
                middle = top & 4095
                top = (top >> 12) + lower * formats[factor + 3] + upper * formats[factor + 2]
                middle |= (top & 4095) << 12
                top = (top >> 12) + upper * formats[factor + 3]
                unfit = BAD | (UNDER_RANGE if negative else OVER_RANGE)
                if exponent == 255:
                    flags = BAD if value & 0x7FFFFF else unfit
                elif exponent == 0 or shift > 72:
                    value = 0
                else:
                    while True:
                        flags = 0
                        if shift > 48:
                            value = ((top >> (shift - 49)) + 1) >> 1
                        elif shift < 40 or top >> (shift - 17):
                            flags = unfit
                        else:
                            value = top << (48 - shift)
                            lower = ((middle >> (shift - 25)) + 1) >> 1
                            if lower > SMALL - value + SMALL + 1:
                                flags = unfit
                            else:
                                value += lower
                        if WITH_DECADES and flags & formats[form + _OPEN_ENDS] and decades < WIDEST:
                            # A tenth is 4/5 shifted by 3, or 8/5 shifted by 4: whichever keeps the product's length.
                            index = 2 if top >> 23 else 3
                            top = top << index | middle >> (24 - index)
                            middle = ((top % 5) << 24 | (middle << index) & 0xFFFFFF) // 5
                            top //= 5
                            shift += index + 1
                            decades += DECADE
                        else:
                            break
                if negative and flags == 0:
                    value = 0 - value
            if (flags | decades) == 0:
                if value < formats[form + _LOW]:
                    flags = BAD | UNDER_RANGE
                elif value > formats[form + _HIGH]:
                    flags = BAD | OVER_RANGE
            point = row + formats[form + _POINT]
            rows[point] = 0 if flags else value
            rows[point + 1] = flags if flags else decades
            form += _FORMAT
        row += width
