"""What a sensor writes round a number: a prefix, and a unit. Each is known by a hash, which the host works out here."""

from swinggate.inputs.characters import SPACE, lower_case
from swinggate.maths.signs import below
from swinggate.shim import const, inline, ptr8

NO_UNIT = const(0)  # in place of a hash
ANY_UNIT = const(-1)

_LONGEST_UNIT = const(12)
_MASK = const((1 << 23) - 1)
_DEG = const(((97 + ord("d")) * 97 + ord("e")) * 97 + ord("g"))  # as a hash
_LATIN_LEAD = const(0xC2)  # in UTF-8, before each of the next three, and before a raised 2 or 3
_DEGREE = const(0xB0)
_ORDINAL = const(0xBA)  # often mistaken for it
_MICRO = const(0xB5)
_STAR = const(ord("*"))  # a degree, in ASCII
_SLASH = const(ord("/"))
_PERCENT = const(ord("%"))
_LETTER_A = const(ord("a"))
_LETTER_U = const(ord("u"))
_TWO = const(ord("2"))


@inline
def _hashed(so_far: int, byte: int) -> int:
    return (so_far * 97 + byte) & _MASK


@inline
def hash_of(buffer: ptr8, at: int, stop: int) -> int:
    so_far = 1
    while below(at, stop):
        so_far = _hashed(so_far, buffer[at] & 255)
        at += 1
    return so_far


@inline
def hash_of_unit(buffer: ptr8, at: int, stop: int) -> int:
    """The same in either case, and with any sign for degrees. NO_UNIT for what may be noise, or a second number."""
    so_far = 1 if below(stop - at, _LONGEST_UNIT + 1) else NO_UNIT
    last = SPACE
    while so_far and below(at, stop):
        byte = buffer[at] & 255
        at += 1
        if byte == _LATIN_LEAD or byte == _DEGREE or byte == _ORDINAL or byte == _STAR:
            continue
        if byte == _MICRO:
            byte = _LETTER_U
        if (byte & 126) == _TWO and _is_letter(last):  # a square or a cube
            byte &= 127
        elif not (_is_letter(byte) or byte == _SLASH or byte == _PERCENT or byte >> 7):
            so_far = NO_UNIT
            break
        last = byte
        so_far = _hashed(so_far, lower_case(byte))
        if so_far == _DEG:
            so_far = 1
    return so_far


@inline
def _is_letter(byte: int) -> int:
    return below(_LETTER_A - 1, lower_case(byte)) & below(lower_case(byte), _LETTER_A + 26)
