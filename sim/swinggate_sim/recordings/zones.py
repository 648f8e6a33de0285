"""Time zones: their names, and local times as UTC."""

import re
from zoneinfo import available_timezones

import numpy as np
import polars as pl
from numpy.typing import NDArray

from swinggate_common.errors import UserError, suggest

from .table import CellError

MINUTE = 60 * 10**9
HOUR = 60 * MINUTE

Times = NDArray[np.int64]

# Hours east of UTC. CST, IST and BST are left out: each has several meanings.
_ABBREVIATIONS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9, "AEST": 10, "AEDT": 11},
}
_WITH_SUMMER_TIME = {"WET": "Europe/Lisbon", "CET": "Europe/Brussels", "EET": "Europe/Athens"}
_OFFSET = r"(?:UTC|GMT)?\s?([+-])(\d\d?)(?::?([0-5]\d))?"
_IN_HEADER = (
    r"(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)/[\w/+-]+"
    rf"|(?i:UTC|GMT)\s?[+-]\d\d?(?::?\d\d)?|(?<![A-Za-z])(?:{'|'.join(list(_ABBREVIATIONS)[1:])}|CST|IST|BST|utc)(?![A-Za-z])"
)


def fixed_offset(name: str) -> int | None:
    """Nanoseconds east of UTC for `+05:30`, `GMT-8` or `CEST`."""
    if match := re.fullmatch(rf"{_OFFSET}(?: [A-Z]+)?", name.upper()):
        size = int(match[2]) * HOUR + int(match[3] or 0) * MINUTE
        return None if size > 18 * HOUR else -size if match[1] == "-" else size
    hours = _ABBREVIATIONS.get(name.upper())
    return None if hours is None else hours * HOUR


def zone_in_header(time_heading: str, preamble: list[list[str]]) -> str | None:
    """The zone that the time column's heading or a title row names, known or not."""
    if named := re.search(_IN_HEADER, time_heading):
        return named[0]
    for row in preamble:
        line = " ".join(row)
        if stated := re.match(r"(?i)\W*(?:time[ _]?zone|zeitzone|tz)[\s:=]+(\S.*)", line):
            if any(len(row) > 2 and other == row for other in preamble[-1:]):
                continue  # the header, with a column of that name
            named = re.search(_IN_HEADER, stated[1])
            seasonal = re.match(r"\(UTC[+-]", stated[1])  # Windows names a zone by its winter offset
            return named[0] if named and not seasonal else stated[1]
        if sma := re.search(r"\bTZO=([-+]?\d+)(\|DST)?", line):  # SMA inverters
            hours = int(sma[1])
            return dict(enumerate(_WITH_SUMMER_TIME)).get(hours, sma[0]) if sma[2] else f"{hours:+}"
    return None


class Zone:
    def __init__(self, name: str) -> None:
        name = _WITH_SUMMER_TIME.get(name.strip().upper(), name.strip())
        self.offset = fixed_offset(name)
        if self.offset is None:
            known = {zone.lower(): zone for zone in available_timezones() - {"localtime", "Factory"}}
            if name.lower() not in known:
                near = suggest(name, sorted(known.values()))
                hint = (
                    near
                    if near.startswith("Did")
                    else "Give a name such as Europe/Berlin, or an offset such as +05:30."
                )
                raise UserError(f"Unknown time zone {name!r} for --timezone. {hint}")
            self.name = known[name.lower()]
        else:
            hours, minutes = divmod(abs(self.offset) // MINUTE, 60)
            self.name = f"UTC{'-' if self.offset < 0 else '+'}{hours:02}:{minutes:02}" if self.offset else "UTC"


class LocalClock:
    """Turns one pass of local times into UTC. The order of the rows tells the repeated hour's two passes apart."""

    def __init__(self, zone: Zone) -> None:
        self._zone = zone
        self._previous: int | None = None
        self._inside = False  # whether the previous row was in a repeated hour
        self._entry_step = 0
        self._second_pass = False
        self._tags_now: set[str | None] = set()

    def to_utc(self, local: Times, tags: pl.Series | None = None) -> Times:
        if self._zone.offset is not None or not len(local):
            return local - self._zone.offset if self._zone.offset else local
        # Offsets change on whole minutes, so a run of rows in one minute needs one look-up.
        minutes = local // MINUTE * MINUTE
        starts = np.flatnonzero(np.diff(minutes, prepend=minutes[0] - 1))
        lengths = np.diff(starts, append=len(local))
        naive = pl.Series(minutes[starts]).cast(pl.Datetime("ns")).dt
        early = naive.replace_time_zone(self._zone.name, ambiguous="earliest", non_existent="null")
        if early.null_count():
            row = early.is_null().arg_true()[0]
            raise CellError(
                int(starts[row]),
                f"{naive.strftime('%F %R')[row]} never happened in {self._zone.name}: the clocks went forward. "
                "If the logger ignores daylight saving, give its fixed offset, such as --timezone +01:00.",
            )
        late = naive.replace_time_zone(self._zone.name, ambiguous="latest")
        utc: Times = local - minutes + np.repeat(early.to_physical().to_numpy(), lengths)
        repeat = np.repeat((late.to_physical() - early.to_physical()).to_numpy(), lengths)
        for row in np.flatnonzero(repeat).tolist():
            if row:
                self._previous, self._inside = int(local[row - 1]), bool(repeat[row - 1])
            if self._is_late(int(local[row]), None if tags is None else tags[row]):
                utc[row] += repeat[row]
        self._previous, self._inside = int(local[-1]), bool(repeat[-1])
        return utc

    def _is_late(self, time: int, tag: str | None) -> bool:
        step = 0 if self._previous is None else time - self._previous
        if not self._inside or abs(step) > 2 * HOUR:
            self._entry_step, self._second_pass = step, False
            self._tags_now.clear()
        else:
            turned = step > MINUTE if self._entry_step < 0 else step < -MINUTE
            hourly_repeat = step == 0 and abs(self._entry_step) >= HOUR and tag in self._tags_now
            self._second_pass |= turned or hourly_repeat
        if step:
            self._tags_now.clear()
        self._tags_now.add(tag)
        return self._second_pass != (self._entry_step < 0)  # a file may list its newest row first
