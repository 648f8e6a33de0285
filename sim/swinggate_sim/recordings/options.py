"""What a user can say about a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

NANOSECONDS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@dataclass(frozen=True)
class ReadOptions:
    """Each is None unless the file cannot speak for itself. A column is a name or a 1-based position."""

    time: str | int | None = None
    time_unit: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    start: str | None = None
    arrival: str | int | None = None
    day_first: bool | None = None
    decimal: str | None = None  # "point" or "comma"
    tag: str | int | None = None
    wide: bool | None = None
    encoding: str | None = None
    header_row: int | None = None  # a line, or 0 for none
    missing: Sequence[str] | None = None
    records: str | None = None
    sheet: str | None = None
    period: Fraction | None = None  # seconds between rows that have no times
    bridge_silences: bool | None = None
