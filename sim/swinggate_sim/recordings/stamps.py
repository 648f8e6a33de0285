"""Dates and times written as text, as nanoseconds since 1970 on their own clock."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .spelling import HALVES_OF_DAY, TIME_OF_DAY, match_stamp
from .table import CellError, as_text
from .zones import HOUR, MINUTE, Times, fixed_offset

DAY = 24 * HOUR
MOST_NANOSECONDS = 9_200_000_000 * 10**9  # the years 1678 to 2261
DAY_AND_MONTH = r"^(?:[A-Za-z]+,?\s+)?(\d\d?)[-/.](\d\d?)[-/.]\d\d"


class Stamps(NamedTuple):
    times: Times
    local: NDArray[np.bool_] | None  # the rows that name no zone, or None if they all do


def unreadable(row: int, text: object, remedy: str = "Mend the row, or give --time-format or --time.") -> CellError:
    problem = "the time is missing" if text is None else f"cannot read {str(text)[:80]!r} as a time"
    return CellError(row, f"{problem}. {remedy}")


def with_am_and_pm(texts: pl.Series) -> pl.Series:
    for plain, spellings in HALVES_OF_DAY.items():
        texts = texts.str.replace(rf"(?i)(?:{spellings})\s*(\d\d?:[\d:.]+)", f"$1 {plain}")
        texts = texts.str.replace(rf"(?i)(\d)\s*(?:{spellings})", f"$1 {plain}")
    return texts


def read_stamps(texts: pl.Series, day_first: Callable[[], bool], zone_given: bool) -> Stamps:
    """Read all rows that are spelled like the first one, and so on with the rest: most files take one round."""
    times, local = np.empty(len(texts), np.int64), np.zeros(len(texts), np.bool_)
    rows = np.arange(len(texts))
    while len(rows):
        if (first := texts[0]) is None or first != first.strip():
            texts = as_text(texts)
        stamp = match_stamp(texts[0] or "")
        if stamp is None:
            raise unreadable(int(rows[0]), texts[0])
        parts = stamp.groupdict()
        offset = fixed_offset(parts["zone"]) if parts.get("zone") else None
        if parts.get("zone") and offset is None and not (zone_given and parts["zone"].isalpha()):
            raise unreadable(int(rows[0]), texts[0], "Say which zone that is with --timezone.")
        parsed = _parse_like(texts, stamp, bool(parts.get("first")) and day_first())
        if parsed[0] is None:
            raise unreadable(int(rows[0]), texts[0])
        if len(rows) == len(times) and not parsed.null_count():
            return Stamps(parsed.to_numpy() - (offset or 0), ~local if offset is None else None)
        done = parsed.is_not_null().to_numpy()
        times[rows[done]] = parsed.drop_nulls().to_numpy() - (offset or 0)
        local[rows[done]] = offset is None
        rows, texts = rows[~done], texts.filter(parsed.is_null())
    return Stamps(times, local if local.any() else None)


def _parse_like(texts: pl.Series, stamp: re.Match[str], day_first: bool) -> pl.Series:
    parts = {name: text for name, text in stamp.groupdict().items() if text and name != "zone"}
    codes = {"first": "%d" if day_first else "%m", "second": "%m" if day_first else "%d"}
    codes |= {"Y": "%Y" if len(parts["Y"]) == 4 else "%y", "H": "%I" if "p" in parts else "%H"}
    if fraction := parts.get("f"):
        digits = len(fraction) - 1
        codes["f"] = f"{fraction[0]}%{digits}f" if digits in (3, 6, 9) else "%.f"  # fixed widths parse 5 times faster
        if codes["f"] == "%.f" and fraction[0] == ",":
            texts = texts.str.replace(r"(:\d\d),(\d)", "$1.$2")
    pattern = stamp.string
    for name in sorted(parts, key=stamp.start, reverse=True):
        pattern = pattern[: stamp.start(name)] + codes.get(name, f"%{name}") + pattern[stamp.end(name) :]
    if parts.get("H") == "24":  # some loggers end the day with 24:00
        midnight = texts.str.extract(r"^(.*[ T])24:00") + "00:00" + texts.str.extract(r"[ T]24:00(.*)")
        return _parse(midnight, pattern) + DAY
    return _parse(texts, pattern)


def _parse(texts: pl.Series, pattern: str) -> pl.Series:
    """Null where a text does not fit. Polars wraps nanoseconds that overflow, so microseconds vouch for the range."""
    micros = texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).to_physical()
    if (far := micros.abs() > MOST_NANOSECONDS // 1000).any():
        micros = micros.set(far, None)
    if "%9f" in pattern or "%.f" in pattern:
        nanos = texts.str.to_datetime(pattern, time_unit="ns", strict=False, cache=False).to_physical()
        return nanos.set(micros.is_null(), None)
    return micros * 1000


def read_formatted(texts: pl.Series, pattern: str) -> Stamps:
    """By the user's strptime codes. Polars reads what it can, and Python the rest."""
    parsed = pl.Series([None], dtype=pl.Int64).new_from_index(0, len(texts))
    if not re.search(r"(?<!\.)%f|%Z", pattern):  # these mean something else to Polars
        with suppress(pl.exceptions.PolarsError):
            parsed = _parse(texts, pattern.replace(".%f", "%.f"))
    times = parsed.fill_null(0).to_numpy(writable=True)
    for row in parsed.is_null().arg_true():
        try:
            time = datetime.strptime(texts[row], pattern)
            since = time.replace(tzinfo=time.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
            times[row] = since // timedelta(microseconds=1) * 1000
        except (ValueError, TypeError, OverflowError, re.error):
            raise unreadable(row, texts[row], f"It does not fit --time-format {pattern!r}.") from None
    return Stamps(times, None if re.search("%:?z|%s", pattern) else np.ones(len(times), np.bool_))


def read_times_of_day(texts: pl.Series) -> Times:
    hours, minutes, seconds, half = texts.str.extract_groups(TIME_OF_DAY).struct.unnest().get_columns()
    hours = hours.cast(pl.Int64)
    if (wrong := hours.is_null() | (seconds.is_null() & (hours > 24))).any():  # `59:58` is minutes and seconds
        row = wrong.arg_true()[0]
        raise unreadable(row, texts[row])
    hours = (hours % 12 + (half.str.to_lowercase() == "pm").cast(pl.Int64) * 12).fill_null(hours)
    nanos = (seconds.str.replace(",", ".").cast(pl.Float64).fill_null(0) * 1e9).round().cast(pl.Int64)
    return (hours * HOUR + minutes.cast(pl.Int64) * MINUTE + nanos).to_numpy()
