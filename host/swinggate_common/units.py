"""Durations, sizes and exact decimals, as users write them."""

import re
from decimal import Decimal, InvalidOperation, localcontext
from fractions import Fraction

SECONDS = {
    "d": Fraction(86400),
    "h": Fraction(3600),
    "m": Fraction(60),
    "min": Fraction(60),
    "s": Fraction(1),
    "ms": Fraction(1, 10**3),
    "us": Fraction(1, 10**6),
    "µs": Fraction(1, 10**6),
}
BYTES = {"": 1, "b": 1, "kb": 1024, "kib": 1024, "mb": 1024**2, "mib": 1024**2}
_QUANTITY = re.compile(r"\s*([-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20}))\s*([a-zµ]*)\s*", re.IGNORECASE)


def as_written(value: object) -> str:
    """A value of a gateway file or a flag, for a message."""
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else f"a list of {len(value)}"
    return repr(value[:60]) if isinstance(value, str) else str(value).lower()[:60]


def parse_number(written: object) -> Fraction:
    try:
        number = Decimal(str(written).strip())
    except InvalidOperation:
        raise ValueError(f"{as_written(written)} is not a number; write it like 0.5") from None
    if not number.is_finite() or (number and not -30 <= number.adjusted() <= 30):
        raise ValueError(f"{as_written(written)} is not a number between 1e-30 and 1e30 in size")
    return Fraction(number)


def parse_duration(written: object) -> Fraction:
    """Seconds. A duration carries its unit, unless it is 0."""
    match = _QUANTITY.fullmatch(str(written))
    if not match or (match[2].lower() not in SECONDS and (match[2] or Fraction(match[1]))):
        example = "250ms, 10s, 5m or 8h"
        raise ValueError(f"{as_written(written)} is not a duration; write a number and its unit, like {example}")
    if match[2] == "M":
        raise ValueError(f"{as_written(written)} could be minutes or months; write minutes like 5m, or days like 30d")
    return Fraction(match[1]) * SECONDS.get(match[2].lower(), 1)


def parse_size(written: object) -> int:
    match = _QUANTITY.fullmatch(str(written))
    if not match or match[2].lower() not in BYTES:
        raise ValueError(f"{as_written(written)} is not a size; write it like 512 or 16KB")
    return int(Fraction(match[1]) * BYTES[match[2].lower()])


def format_number(number: Fraction | int) -> str:
    """Plain digits, exact for any decimal."""
    with localcontext(prec=60):
        return f"{(Decimal(number.numerator) / number.denominator).normalize():f}"


def format_duration(seconds: Fraction) -> str:
    """Exact, and as `parse_duration` reads it."""
    unit = next((unit for unit, size in SECONDS.items() if seconds % size == 0), "us") if seconds else "s"
    return format_number(seconds / SECONDS[unit]) + unit


def describe_duration(seconds: float) -> str:
    """Rounded, for reading."""
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60), ("s", 1)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def power_of_ten_within(limit: Fraction) -> Fraction:
    """The largest that does not exceed the limit."""
    power = Fraction(10) ** (len(str(limit.numerator)) - len(str(limit.denominator)))
    return power if power <= limit else power / 10
