"""What to export, checked. The command's flags and the Python API's arguments both become a Request."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from swinggate_common.errors import UserError, suggest

METHODS = ("interpolate", "mean", "min", "max")
LONGEST_EVERY = timedelta(days=36525)


@dataclass(frozen=True)
class Request:
    gateways: Sequence[str] | None = None  # names or globs; None for all
    signals: Sequence[str] | None = None
    start: datetime | None = None
    end: datetime | None = None
    every: Fraction | None = None  # seconds
    method: str | None = None
    wide: bool = False
    label: str | None = None
    balance: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.start and self.end and self.start >= self.end:
            raise UserError("--end must be after --start. A row at the end itself is left out.")
        if self.every is not None and (not 0 < self.every <= LONGEST_EVERY.total_seconds() or self.every * 10**6 % 1):
            raise UserError("--every must be a whole number of microseconds, from 1us to 100 years.")
        if self.method and self.method not in METHODS:
            raise UserError(f"there is no method {self.method!r}. {suggest(self.method, METHODS)}")
        if self.method and self.every is None:
            raise UserError("--method needs a window. Add one, such as --every 1m.")
        if self.label is not None and not self.wide:
            raise UserError("--label needs wide rows. Add --wide.")
        if self.balance and self.label is None:
            raise UserError("--balance needs labels. Add --wide --label SIGNAL.")
        if self.seed < 0:
            raise UserError("--seed must not be negative.")


def parse_time(written: str | datetime | None) -> datetime | None:
    """A time without a zone is UTC."""
    if written is None:
        return None
    try:
        time = written if isinstance(written, datetime) else datetime.fromisoformat(written.strip())
    except ValueError:
        raise UserError(
            f"{written!r} is not a time. Write it like 2026-03-01, 2026-03-01T08:00Z or 2026-03-01T09:00+01:00."
        ) from None
    return time.replace(tzinfo=time.tzinfo or UTC)
