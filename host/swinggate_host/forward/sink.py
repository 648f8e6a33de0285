"""What a target must do. Retries, cursors and setting rows aside belong to the forwarder."""

import re
from typing import Protocol
from urllib.parse import quote

import polars as pl

TIMEOUT = 20.0  # seconds that a target may stay silent


class Outage(Exception):
    """The target may take the same rows later."""


class Misconfigured(Outage):
    """It will take no rows until a person mends something: a password, a database, a certificate."""


class Busy(Outage):
    """It has asked for a pause."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Refused(Exception):
    """It will never take at least one of these rows."""

    def __init__(self, reason: str, rows: list[int] | None = None, resending_repeats: bool = False) -> None:
        super().__init__(reason)
        self.rows = rows  # their positions, if the target says which. It has then confirmed the others.
        self.resending_repeats = resending_repeats  # it may have kept some, and would keep them again


class TooOld(Refused):
    """The earliest of these rows are past its retention."""


class Sink(Protocol):
    """Any of its methods may raise Outage or OSError, after which it is closed and connected again."""

    def connect(self) -> None: ...

    def write(self, rows: pl.DataFrame) -> None:
        """Returns only when the target has confirmed every row. Rows are a store's, with `repeat` added."""

    def close(self) -> None: ...


def percent_encoded(text: str, special: str) -> str:
    """Encodes control characters and those of the class `special`, so that URL-decoding gives the text back."""
    unsafe = rf"[\x00-\x1f\x7f-\x9f{special}]|%(?=[0-9A-Fa-f]{{2}})"
    return re.sub(unsafe, lambda found: quote(found[0], safe=""), text)
