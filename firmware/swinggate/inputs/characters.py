"""ASCII, for the kernels that read text."""

from swinggate.maths.signs import below
from swinggate.shim import const, inline, ptr8

TAB = const(9)
LINE_FEED = const(10)
RETURN = const(13)
SPACE = const(32)
PLUS = const(ord("+"))
COMMA = const(ord(","))
MINUS = const(ord("-"))
FULL_STOP = const(ord("."))
ZERO = const(ord("0"))


@inline
def is_blank(byte: int) -> int:
    """A space, or any control character."""
    return below(byte, SPACE + 1)


@inline
def ends_line(byte: int) -> int:
    return byte == LINE_FEED or byte == RETURN


@inline
def is_digit(byte: int) -> int:
    return below(byte ^ ZERO, 10)


@inline
def digit_of(byte: int) -> int:
    return byte & 15


@inline
def lower_case(letter: int) -> int:
    return letter | 32


@inline
def skip_blanks(buffer: ptr8, at: int, stop: int) -> int:
    while is_blank(buffer[at]) and below(at, stop):
        at += 1
    return at
