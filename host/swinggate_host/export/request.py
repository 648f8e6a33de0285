"""What to export, checked. The command's flags and the Python API's arguments both become a Request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from fractions import Fraction
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

from swinggate_common.errors import UserError, suggest
from swinggate_common.units import parse_duration

TOTALS = ("delta", "integral", "time-on")
METHODS = ("interpolate", "mean", "min", "max", *TOTALS)
LONGEST_EVERY = timedelta(days=36525)
_WEEK = 7 * 86400
_MONTHS_IN = {"M": 1, "mo": 1, "month": 1, "months": 1, "y": 12, "year": 12, "years": 12}
_CALENDAR = re.compile(rf"\s*([\d.]{{1,20}})\s*(w|weeks?|{'|'.join(_MONTHS_IN)})\s*")


class Every(NamedTuple):
    """A length of time, or else of the calendar."""

    microseconds: int = 0
    months: int = 0
    is_weeks: bool = False  # which start on Mondays


@dataclass(frozen=True)
class Request:
    gateways: Sequence[str] | None = None  # names or globs; None for all
    signals: Sequence[str] | None = None
    start: datetime | None = None
    end: datetime | None = None
    every: Every | None = None
    method: str | None = None
    wide: bool = False
    label: str | None = None
    balance: bool = False
    seed: int = 0
    zone: tzinfo = UTC
    window: int | None = None  # microseconds
    split: float | None = None
    last: int | None = None  # microseconds

    def __post_init__(self) -> None:
        if self.start and self.end and self.start >= self.end:
            raise UserError("--end must be after --start. A row at the end itself is left out.")
        if self.start and self.last:
            raise UserError("--last gives the start. Leave out --start.")
        if self.method and self.method not in METHODS:
            raise UserError(f"there is no method {self.method!r}. {suggest(self.method, METHODS)}")
        if self.method and self.every is None:
            raise UserError("--method needs a window. Add one, such as --every 1m.")
        if self.label is not None and not self.is_wide:
            raise UserError("--label needs wide rows. Add --wide, or --window for whole windows.")
        if self.balance and self.label is None:
            raise UserError("--balance needs labels. Add --wide --label SIGNAL.")
        if self.seed < 0:
            raise UserError("--seed must not be negative.")
        if self.window and self.label is None:
            raise UserError("--window needs labels. Add --label SIGNAL.")
        if self.window and self.every and (self.every.months or self.window % self.every.microseconds):
            raise UserError("--window must be a whole number of --every's steps, such as --window 1s --every 10ms.")
        if self.split is not None and not self.window:
            raise UserError("--split needs windows. Add --window 1s.")
        if self.split is not None and not 0 < self.split < 1:
            raise UserError("--split is the share for training, between 0 and 1, such as 0.8.")

    @classmethod
    def parse(
        cls,
        start: str | datetime | None,
        end: str | datetime | None,
        every: str | timedelta | None,
        window: str | timedelta | None,
        zone_name: str | None,
        last: str | timedelta | None = None,
        **rest: Any,
    ) -> Self:
        zone = _parse_zone(zone_name)
        return cls(
            start=parse_time(start, zone),
            end=parse_time(end, zone),
            every=None if every is None else _parse_every(every),
            window=None if window is None else _microseconds(window, "--window"),
            zone=zone,
            last=None if last is None else _microseconds(last, "--last"),
            **rest,
        )

    @property
    def is_wide(self) -> bool:
        return self.wide or bool(self.window)


def _parse_every(written: str | timedelta) -> Every:
    if not (isinstance(written, str) and (match := _CALENDAR.fullmatch(written))):
        return Every(_microseconds(written, "--every"))
    count, months = int(match[1]) if match[1].isdecimal() else 0, _MONTHS_IN.get(match[2])
    if not 0 < count * (months or 1) <= 1200:
        raise UserError("--every must be a whole number of weeks, months or years, up to 1200 weeks or 100 years.")
    return Every(months=count * months) if months else Every(count * _WEEK * 10**6, is_weeks=True)


def _microseconds(written: str | timedelta, flag: str) -> int:
    if isinstance(written, timedelta):
        length = Fraction(written // timedelta(microseconds=1))
    elif _CALENDAR.fullmatch(str(written)):
        raise UserError(f"{flag} takes no weeks, months or years. A minute is 1m.")
    else:
        try:
            length = parse_duration(written) * 10**6
        except ValueError as error:
            raise UserError(f"{flag}: {error}.") from None
    if not 0 < length <= LONGEST_EVERY.total_seconds() * 10**6 or length % 1:
        raise UserError(f"{flag} must be a whole number of microseconds, from 1us to 100 years.")
    return int(length)


def _parse_zone(written: str | None) -> tzinfo:
    if written is None:
        return UTC
    from swinggate_sim.recordings.zones import Zone  # which loads polars

    zone = Zone(written)
    return ZoneInfo(zone.name) if zone.offset is None else timezone(timedelta(microseconds=zone.offset // 1000))


def parse_time(written: str | datetime | None, zone: tzinfo = UTC) -> datetime | None:
    """A time that names no zone is in this one."""
    if written is None:
        return None
    try:
        time = written if isinstance(written, datetime) else datetime.fromisoformat(written.strip())
    except ValueError:
        raise UserError(
            f"{written!r} is not a time. Write it like 2026-03-01, 2026-03-01T08:00Z or 2026-03-01T09:00+01:00."
        ) from None
    return time.replace(tzinfo=time.tzinfo or zone)
