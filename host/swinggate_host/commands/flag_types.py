"""Types for argparse, whose errors name the flag and exit with 2."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from fractions import Fraction

from swinggate_common.units import parse_duration, parse_number, parse_size

LAST_PORT = 65535
DOORS = ("strict", "fitted", "classic")


def _parsed(parse: Callable[[str], Fraction], text: str, zero_allowed: bool = False) -> Fraction:
    try:
        amount = parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    if amount < 0 or (amount == 0 and not zero_allowed):
        raise ArgumentTypeError(f"{text} must {'not be negative' if zero_allowed else 'be above 0'}")
    return amount


def duration(text: str) -> Fraction:
    """Seconds, 0 or more."""
    return _parsed(parse_duration, text, zero_allowed=True)


def period(text: str) -> Fraction:
    """Seconds, above 0."""
    return _parsed(parse_duration, text)


def positive_number(text: str) -> Fraction:
    return _parsed(parse_number, text)


def count(text: str) -> int:
    number = _parsed(parse_number, text)
    if number % 1 or number >= 2**30:
        raise ArgumentTypeError(f"{text} must be a whole number below 2**30")
    return int(number)


def size(text: str) -> int:
    """Bytes, 1 or more."""
    return int(_parsed(lambda written: Fraction(parse_size(written)), text))


def address(text: str, usual: tuple[str, int]) -> tuple[str, int]:
    """`[HOST:]PORT`. `usual` gives the host where there is none, and the port of the example."""
    host, _, port = text.rpartition(":")
    if not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > LAST_PORT or not re.fullmatch(r"[A-Za-z0-9.-]*", host):
        raise ArgumentTypeError(f"give a port such as {usual[1]}, or an IPv4 address of this computer too")
    return host or usual[0], int(port)
