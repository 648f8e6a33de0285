"""The time of each row, whichever way the file gives it."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from swinggate_common.errors import UserError

from .cells import CellReader
from .options import NANOSECONDS_IN, ReadOptions
from .roles import column_shape, first_texts, fraction_column
from .spelling import ANY_HALF_OF_DAY, match_stamp, split_unit, words
from .stamps import (
    DAY,
    DAY_AND_MONTH,
    MOST_NANOSECONDS,
    Stamps,
    read_formatted,
    read_stamps,
    read_times_of_day,
    unreadable,
    with_am_and_pm,
)
from .table import CellError, Chunk, Sheet, as_text
from .zones import HOUR, MINUTE, LocalClock, Times, Zone, fixed_offset, zone_in_header

_UNIT_WORDS = {
    "ns|nsec|nanos|nanoseconds?": 1,
    "us|μs|usec|micros|microseconds?": 10**3,
    "ms|msecs?|millis|millisec|milliseconds?": 10**6,
    "s|secs?|seconds?": 10**9,
    "mins?|minutes?": MINUTE,
    "h|hrs?|hours?": HOUR,
    "d|days?": DAY,
}
_EPOCH_SECONDS = (3e8, 5e9)  # 1979 to 2128
_SPREADSHEET_DAYS = (36526, 55153)  # 2000 to 2050
_SPREADSHEET_1970 = 25569
_AS_SPREADSHEET = 0  # in place of a unit: days on a local clock, which are read as stamps are
_SHORT_DATE = r"(\d\d)[-/.](\d\d?)[-/.](0[1-9]|[12]\d|3[01])"  # it could be yy/mm/dd

TimeReader = Callable[[Chunk, pl.Series | None], Times]


class TimeColumn:
    """One column of times, or several (a date and a time of day) that are read side by side."""

    def __init__(self, table: Sheet, indexes: list[int], options: ReadOptions) -> None:
        self._indexes = indexes
        self._table, self._options = table, options
        self._heading = " ".join(f"{table.names[index]} {table.units.get(index, '')}" for index in indexes).strip()
        self._zone = self._choose_zone()
        self._shape = column_shape(table, indexes[0])
        if len(indexes) > 1 and self._shape != "clock":
            self._shape = "stamp"
        spellings = " ".join(text for index in indexes for text in first_texts(table, index))
        self._has_local_halves = bool(re.search(ANY_HALF_OF_DAY, spellings))
        self._reader = CellReader(options.decimal)
        if self._shape in ("number", "text"):
            self._reader.observe(table.sample[indexes[0]].head(1000))
            self._shape = "number" if self._reader.unit else self._shape
        self._unit = self._choose_unit() if self._shape == "number" and not options.time_format else None
        self._fraction = fraction_column(table, indexes) if self._unit in (None, NANOSECONDS_IN["s"]) else None
        self.indexes = [*indexes, self._fraction[0]] if self._fraction else indexes
        self.is_count = bool(self._unit)
        first = match_stamp(next(iter(first_texts(table, indexes[-1])), ""))
        own_zone = first and not self._unit and first.groupdict().get("zone")
        in_utc = (self._unit and not options.start) or (own_zone and fixed_offset(own_zone) == 0)
        self.zone = "UTC" if in_utc else "written" if own_zone else self._zone.name

    def reader(self) -> TimeReader:
        """A function for one pass over the chunks. It takes each row's tag, where rows have them."""
        clock = LocalClock(self._zone)
        days, previous = 0, None

        def count_days(of_day: Times) -> Times:
            nonlocal days, previous
            midnights = days + np.cumsum(
                np.diff(of_day, prepend=of_day[0] if previous is None else previous) < -DAY // 2
            )
            days, previous = int(midnights[-1]), of_day[-1]
            return of_day + midnights * DAY + int(self._start.times[0]) // DAY * DAY

        def read(chunk: Chunk, tags: pl.Series | None) -> Times:
            cells = self._cells(chunk)
            if self._unit:
                times, local = self._count(cells, self._unit, self._origin), None
            else:
                times, local = self._read_stamps(cells, count_days)
            if self._fraction:
                index, unit = self._fraction
                times = times + self._count(chunk.text(index).fill_null("0"), unit, 0)
            if local is None:
                return times
            if local.all():
                return clock.to_utc(times, tags)
            return np.where(local, clock.to_utc(np.where(local, times, 0), tags), times)

        return read

    def is_whole_number(self) -> bool:
        """Whether it is one column of counts, going by its first rows."""
        counts = bool(self._unit) and len(self._indexes) == 1
        return counts and all(text.isdecimal() for text in first_texts(self._table, self._indexes[0]))

    def _cells(self, chunk: Chunk) -> pl.Series:
        if len(self._indexes) == 1:
            return chunk[self._indexes[0]]
        first, *others = (chunk.text(index) for index in self._indexes)
        cells = first.str.replace(r"[ T]0?0:00(:00)?(\.0+)?$", "")  # a spreadsheet's date is a midnight
        for other in others:
            cells = cells + " " + other
        return cells

    def _read_stamps(self, cells: pl.Series, count_days: Callable[[Times], Times]) -> Stamps:
        everywhere = np.broadcast_to(True, len(cells))
        if isinstance(cells.dtype, pl.Datetime):
            times = self._count(cells.to_physical(), NANOSECONDS_IN[cells.dtype.time_unit], 0)
            return Stamps(times, None if cells.dtype.time_zone else everywhere)
        if self._unit == _AS_SPREADSHEET:
            return Stamps(self._count(cells, DAY, -_SPREADSHEET_1970 * DAY), everywhere)
        if self._has_local_halves and "%H" not in (self._options.time_format or ""):
            cells = with_am_and_pm(as_text(cells))
        if pattern := self._options.time_format:
            if re.search("%[YyGFDcxs]", pattern):
                return read_formatted(as_text(cells), pattern)
            year = np.datetime64(int(self._start.times[0]), "ns").astype("datetime64[Y]")
            if re.search("%[dej]", pattern):
                return read_formatted(f"{year} " + as_text(cells), f"%Y {pattern}")
            times, local = read_formatted("1970-01-01 " + as_text(cells), f"%Y-%m-%d {pattern}")
            return Stamps(count_days(times), local)
        if self._shape == "clock":
            return Stamps(count_days(read_times_of_day(as_text(cells))), everywhere)
        return read_stamps(cells.cast(pl.String), lambda: self._day_first, bool(self._options.timezone))

    def _count(self, cells: pl.Series, unit: int, origin: int) -> Times:
        """Numbers of `unit` nanoseconds after `origin`. They never pass through a float, which would round them."""
        numbers = cells if cells.dtype.is_integer() else cells.cast(pl.String).cast(pl.Int64, strict=False)
        step = unit
        if numbers.null_count():
            exact = pl.Decimal(38, len(str(unit)) - 1 if unit <= 10**9 else 15)
            numbers = self._reader.numbers(cells.cast(pl.String), exact, self._table.likely_decimal)[1].to_physical()
            step = 1
            if unit > 10**9:  # minutes, hours and days are rounded in the file: 0.041666667 days means one hour
                numbers, step = (numbers.cast(pl.Float64) * (unit / 1e21)).round().cast(pl.Int64, strict=False), 10**6
        low, high = ((sign * MOST_NANOSECONDS - origin) // step for sign in (-1, 1))
        if numbers.null_count() or not low <= int(str(numbers.min())) <= int(str(numbers.max())) <= high:
            row = next(row for row, number in enumerate(numbers) if number is None or not low <= number <= high)
            raise unreadable(row, as_text(cells)[row], "Mend the row, or check --time and --time-unit.")
        times: Times = numbers.cast(pl.Int64).to_numpy() * step
        return times + origin if origin else times

    def _choose_zone(self) -> Zone:
        if self._options.timezone:
            return Zone(self._options.timezone)
        named = zone_in_header(self._heading, self._table.preamble)
        try:
            return Zone(named or "UTC")
        except UserError:
            raise UserError(
                f"{self._table.path} names the time zone {named!r}. Say which that is, as in --timezone Europe/Berlin."
            ) from None

    def _choose_unit(self) -> int | None:
        """Nanoseconds in one count; _AS_SPREADSHEET; None for digits that spell a date."""
        if unit := self._options.time_unit:
            return _AS_SPREADSHEET if unit == "excel" else NANOSECONDS_IN[unit]
        name = self._table.names[self._indexes[0]]
        for word in words(self._reader.unit or split_unit(name)[1]) + words(self._heading)[::-1]:
            for pattern, size in _UNIT_WORDS.items():
                if re.fullmatch(pattern, word) and not re.search("(?i)yy|h:m", self._heading):
                    return size
        texts = first_texts(self._table, self._indexes[0])
        _, numbers = replace(self._reader).numbers(pl.Series(texts), pl.Float64(), "comma")
        numbers = numbers.drop_nulls().sort()
        typical = numbers[len(numbers) // 2] if len(numbers) else 0
        for size in NANOSECONDS_IN.values():
            if _EPOCH_SECONDS[0] <= typical * size / 1e9 <= _EPOCH_SECONDS[1]:
                return size
        dated = bool({"date", "datetime", "datum"} & set(words(name)))
        if match_stamp(texts[0]) and (dated or typical > 1e11):
            return None
        if len(numbers) and _SPREADSHEET_DAYS[0] <= numbers[0] and numbers[-1] <= _SPREADSHEET_DAYS[1]:
            if dated:
                return _AS_SPREADSHEET
            if any(re.search(r"[.,]\d{4}", text) for text in texts) and not self._options.start:
                raise UserError(
                    f"{self._table.path}: the time {texts[0]} may be seconds or a spreadsheet's date. "
                    "Give --time-unit s or --time-unit excel."
                )
        return NANOSECONDS_IN["s"]

    @cached_property
    def _start(self) -> Stamps:
        start = self._options.start or "1970-01-01T00:00Z"

        def day_first() -> bool:
            if self._options.day_first is None:
                raise CellError(0, "")
            return self._options.day_first

        try:
            return read_stamps(pl.Series([start]), day_first, bool(self._options.timezone))
        except CellError:
            raise UserError(f"Cannot read --start {start!r}. Write it like 2024-03-01T08:00:00.") from None

    @cached_property
    def _origin(self) -> int:
        if not self._options.start:
            return 0
        times, local = self._start
        try:
            return int((times if local is None else LocalClock(self._zone).to_utc(times))[0])
        except CellError as error:
            raise UserError(f"--start: {error}") from None

    @cached_property
    def _day_first(self) -> bool:
        """From the flag, else the heading, else the first row of the file that fits only one order."""
        if self._options.day_first is not None:
            return self._options.day_first
        if spelled := re.search(r"(?i)\b(?:(dd?|tt)[-/.]mm?|mm?[-/.]dd?)[-/.](?:yy|jj)", self._heading):
            return bool(spelled[1])
        doubt, year_is_last, last_date = None, False, ""
        for chunk in self._table.chunks(set(self._indexes)):
            texts = chunk.text(self._indexes[0])
            dates = texts.str.head(20).str.replace(r"(\d\d)[ T]+\d.*", "$1").unique(maintain_order=True).drop_nulls()
            listed = [last_date, *dates]
            last_date = listed[-1]
            short = [[*map(int, match.groups())] for date in listed if (match := re.fullmatch(_SHORT_DATE, date))]
            last_field_counts = any(one[:2] == other[:2] and one != other for one, other in pairwise(short))
            year_is_last = year_is_last or any(_cannot_be_years(*pair) for pair in pairwise(short))
            for date in dates:
                if not (match := re.match(DAY_AND_MONTH, date)):
                    continue
                first, second = int(match[1]), int(match[2])
                # With dots, the year comes last unless the file shows otherwise.
                may_lead = re.fullmatch(_SHORT_DATE, date) and (last_field_counts or "." not in date)
                year_unsure = bool(may_lead) and second <= 12 and not year_is_last
                if (first > 12) != (second > 12) and not year_unsure:
                    return first > 12
                if doubt is None and (first != second or year_unsure):
                    row = texts.str.starts_with(date).arg_true()[0]
                    doubt = self._table.error(chunk, CellError(row, _order_unsure(texts[row], first, year_unsure)))
        if doubt:
            raise doubt
        return True


def _cannot_be_years(one: list[int], following: list[int]) -> bool:
    """Whether the first field moves as no year does: by other than one, or without the second starting again."""
    step = following[0] - one[0]
    return step not in (0, 1) or (step == 1 and following[1] >= one[1])


def _order_unsure(text: str, first: int, year_unsure: bool) -> str:
    if first > 12:
        problem = "may have its day or its year first. Give --day-first"
    else:
        problem = "may have its day or its month first. Give --day-first or --month-first"
    return f"{text!r} {problem}" + (", or --time-format if the year is first." if year_unsure else ".")
