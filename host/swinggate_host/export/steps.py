"""Cuts time into numbered cells: of one length, or by a zone's clock and calendar. Times are microseconds."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Protocol

import numpy as np

from swinggate_common.errors import UserError
from swinggate_host.export.request import Every
from swinggate_host.store.line import Integers
from swinggate_host.store.reader import as_range, as_time

HOUR = 3600 * 10**6
_EPOCH = datetime(1970, 1, 1)
_FIRST_MONDAY = datetime(1970, 1, 5)
_ANY_WINTER = datetime(2025, 1, 1)


class Steps(Protocol):
    """Each method takes a number or an array."""

    def cell_at(self, times: Any) -> Any: ...

    def start_of(self, cells: Any) -> Any: ...


@dataclass(frozen=True)
class EvenSteps:
    length: int
    origin: int = 0

    def cell_at(self, times: Any) -> Any:
        return (times - self.origin) // self.length

    def start_of(self, cells: Any) -> Any:
        return cells * self.length + self.origin


@dataclass(frozen=True)
class ListedSteps:
    edges: Integers

    def cell_at(self, times: Any) -> Any:
        return np.searchsorted(self.edges, times, "right") - 1

    def start_of(self, cells: Any) -> Any:
        return self.edges[cells]


def steps_of(every: Every, zone: tzinfo, first: int, last: int) -> Steps:
    """They hold from `first` to `last`, and for two cells beyond each.

    Up to an hour, steps are of time that has gone by, so an hour that the clocks repeat has cells of its own.
    """
    origin, length = _FIRST_MONDAY if every.is_weeks else _EPOCH, timedelta(microseconds=every.microseconds)
    if not every.months and (every.microseconds <= HOUR or zone.utcoffset(None) is not None):
        start = (origin - (zone.utcoffset(_ANY_WINTER) or timedelta())).replace(tzinfo=UTC)
        return EvenSteps(every.microseconds, as_range(start, None)[0])

    def cell_at(time: int) -> int:
        local = as_time(time).astimezone(zone).replace(tzinfo=None)
        if every.months:
            return (12 * (local.year - 1970) + local.month - 1) // every.months
        return (local - origin) // length

    def start_of(cell: int) -> int:
        """Of a time that came twice it is the first, and a midnight that was skipped is the moment of the skip."""
        years, month = divmod(cell * every.months, 12)
        local = datetime(1970 + years, month + 1, 1) if every.months else origin + cell * length
        return as_range(local.replace(tzinfo=zone), None)[0]

    try:
        return ListedSteps(np.array([start_of(cell) for cell in range(cell_at(first) - 2, cell_at(last) + 5)]))
    except (OverflowError, ValueError):
        raise UserError("--every would step past the calendar's end, in the year 9999. Check --start.") from None
