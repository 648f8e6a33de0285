"""Checks a reading of a file: do its rows make one series for each signal, with the whole of each time?"""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl

from swinggate_common.errors import UserError

from .roles import column_shape, first_texts, names_series
from .spelling import match_stamp, names_time, words
from .stamps import DAY
from .table import Chunk, Sheet
from .zones import Times

_SOME = 0.02  # the share of rows out of order that a clock's faults explain
_FAR = 5  # times as far as neighbours in one series lie apart
_ROWS_OF_A_SERIES = 300
_MOST_ROWS = 50_000
_MOST_LABELS = 32  # columns
_PART_OF_TIME = re.compile(
    r"h|hh|hr|hours?|min|minutes?|s|second|[mun]s(ecs?)?|day|doy|month|year|stunde|hrmn|hhmm(ss)?"
)
_ZONE = re.compile(r"(UTC|GMT)?[-+](?!00:?00)\d\d:?\d\d|(?!GMT)[A-Z]{2,3}T|[A-Z][a-z]+/[A-Z]\w+")
_TIME, _SERIES = "time", "series"


def first_rows(table: Sheet, others: Sequence[int]) -> Chunk:
    """The sample; or where a label hardly changes in it, the first rows under each label in the whole file."""
    sample = table.sample
    if sample.progress == 1:
        return sample
    runs = sample.rows.select(pl.col(str(index)).rle_id().max() for index in others)
    steady = [
        str(index)
        for index in others
        if runs[str(index)][0] < sample.rows.height / _ROWS_OF_A_SERIES
        and (_is_label(table, index) or (index in others[:2] and _is_whole(table, index)))
    ][:_MOST_LABELS]
    if not steady:
        return sample
    known = sample.rows.select(steady).unique()
    later = (chunk.rows.select(steady).unique() for chunk in islice(table.chunks(set(map(int, steady))), 1, None))
    if all(pl.concat([known, labels]).n_unique() == known.height for labels in later):
        return sample
    rows = sample.rows.clear()
    for chunk in table.chunks(set(range(len(table.names)))):
        rows = pl.concat([rows, chunk.rows]).filter(pl.int_range(pl.len()).over(steady) < _ROWS_OF_A_SERIES)
        if rows.height > _MOST_ROWS:
            break
    return Chunk(rows, sample.progress)


class SeriesCheck:
    """`others` are the columns that are neither the time nor `tags`."""

    def __init__(self, table: Sheet, chunk: Chunk, times: Times, tags: Sequence[int], others: Sequence[int]) -> None:
        self._table, self._tags, self._others = table, list(tags), list(others)
        steps = np.diff(times)
        is_newest_first = np.count_nonzero(steps < 0) > 2 * np.count_nonzero(steps > 0)
        self._times = -times if is_newest_first else times
        self._rows = chunk.rows.with_columns(pl.Series(_TIME, self._times))
        self._disorder = self._out_of_order(tags)

    def further_tags(self) -> list[int]:
        """The labels that part rows which cannot be of one series. Nothing else would make sense of them."""
        if self._disorder <= _SOME:
            return [index for index in self._alternating() if names_series(self._table.names[index])][:1]
        labels = [index for index in self._recurring() if _is_label(self._table, index)]
        return self._parting([index for index in labels if not _may_be_time(self._table, index)])

    def check_time(self, time: list[int], is_count: bool, zone_given: bool) -> None:
        """Stops if a column that was left out looks like part of the time."""
        table = self._table
        shapes = {column_shape(table, index) for index in time}
        stamp = match_stamp(next(iter(first_texts(table, time[0])), ""))
        if not (is_count or zone_given or (stamp and stamp.groupdict().get("zone"))):
            self._check_zone()
        lacks_clock = not is_count and "clock" not in shapes and not (np.diff(self._times) % DAY).any()
        lacks_date = "clock" in shapes and shapes.isdisjoint({"date", "stamp", "number"})
        if not (lacks_clock or lacks_date or self._disorder > _SOME):
            return
        for index in (index for index in self._others if _may_be_time(table, index)):
            text, name = first_texts(table, index)[0], table.names[index]
            is_clock = names_time(name) and re.search(r"\d[:h]\d\d", text)
            is_date = {"date", "datum", "fecha", "day"} & set(words(name))
            if (lacks_clock and is_clock) or (lacks_date and is_date) or self._refines_time(index):
                taken, left = "+".join(map(self._name, time)), self._name(index)
                joined = f"{left}+{taken}" if is_date else f"{taken}+{left}"
                raise UserError(
                    f"{table.path}: the column {left!r} ({text[:40]!r}) looks like part of the time, but cannot be read"
                    f" with {taken!r}. Give --time {joined!r} with a --time-format, or name one column with --time."
                )

    def _check_zone(self) -> None:
        for index in self._others:
            if {"tz", "timezone", "zone", "utc", "gmt"} & set(words(self._table.names[index])):
                for text in filter(_ZONE.fullmatch, first_texts(self._table, index)):
                    raise UserError(
                        f"{self._table.path}: the column {self._name(index)!r} ({text!r}) looks like the zone of the"
                        " times. Name that with --timezone, or join the column to theirs, as in --time A+B."
                    )

    def mixed_series(self) -> str | None:
        """Why the rows seem to be of several series, and which flag would part them."""
        if self._disorder <= _SOME:
            return None
        if found := self._parting([index for index in self._recurring() if _is_whole(self._table, index)]):
            flag = "+".join(map(self._name, [*self._tags, *found]))
            return (
                f"its times come again for each {self._name(found[0])!r}. If that names a series, give --tag {flag!r}"
            )
        if not self._tags and (self._cycles() or self._zigzags()):
            return "its times come again, as if it held several series. Name the column that parts them with --tag"
        return None

    def suspect_label(self) -> str | None:
        """Where times rise, a text that takes turns may name a series, or be a state."""
        return next(map(self._name, self._alternating()), None) if self._disorder <= _SOME else None

    def _name(self, index: int) -> str:
        return self._table.names[index] or str(index + 1)

    def _within(self, expression: pl.Expr, tags: Sequence[int]) -> pl.Expr:
        return expression.over([str(index) for index in tags]) if tags else expression

    def _out_of_order(self, tags: Sequence[int]) -> float:
        """The share of rows that are no later than some row above them with the same tags."""
        if not tags:
            late = self._times[1:] <= np.maximum.accumulate(self._times)[:-1]
            return float(late.sum() / max(1, len(self._times)))
        latest = self._within(pl.col(_TIME).cum_max().shift(), tags)
        return float(self._rows.select((pl.col(_TIME) <= latest).sum()).item() / max(1, self._rows.height))

    def _refines_time(self, index: int) -> bool:
        """Whether it puts in order the rows that share a time."""
        if self._disorder <= _SOME or self._out_of_order([*self._tags, index]) > self._disorder / 10:
            return False
        rises = (self._numbers(index).diff().over(_TIME) > 0).mean().fill_null(1)
        return self._repeats() and bool(self._rows.select(rises).item() > 0.9)

    def _numbers(self, index: int) -> pl.Expr:
        return pl.col(str(index)).cast(pl.String).str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)

    def _repeats(self) -> bool:
        return len(np.unique(self._times)) < 0.7 * len(self._times)

    def _recurring(self) -> list[int]:
        counts = self._rows.select(pl.col(str(index)).drop_nulls().n_unique() for index in self._others)
        return [index for index in self._others if 1 < counts[str(index)][0] <= self._rows.height / 2]

    def _parting(self, candidates: list[int]) -> list[int]:
        """The fewest of these columns that put each series in order, or none."""
        tags, disorder = list(self._tags), self._disorder
        while disorder > self._disorder / 10:
            fitting = [index for index in candidates[:_MOST_LABELS] if index not in tags and self._fits(tags, index)]
            left = {index: self._out_of_order([*tags, index]) for index in fitting}
            if not left or min(left.values()) >= disorder:
                return []
            tags.append(min(left, key=lambda index: (left[index], not names_series(self._table.names[index]))))
            disorder = left[tags[-1]]
        return tags[len(self._tags) :]

    def _fits(self, tags: list[int], index: int) -> bool:
        """Enough different values would part any rows, so a column may have no more than there can be series."""
        time = pl.col(_TIME)
        layers = pl.max_horizontal(time.unique_counts().max(), (time.diff() < 0).sum() + 1)
        fits = self._within(pl.col(str(index)).n_unique() <= layers, tags).all()
        return names_series(self._table.names[index]) or bool(self._rows.select(fits).item())

    def _alternating(self) -> list[int]:
        """The labels that change at most rows, while values jump with them."""
        if self._tags or len(self._others) < 2:
            return []
        labels = [index for index in self._recurring()[:_MOST_LABELS] if _is_label(self._table, index)]
        busy = [index for index in labels if len(self._rows[str(index)].rle()) > 0.4 * self._rows.height]
        return [index for index in busy if self._is_smoother(pl.col(str(index)), index)]

    def _zigzags(self) -> bool:
        """Whether rows that share a time are far from each other, and near those of the next time."""
        return self._repeats() and self._is_smoother(pl.int_range(pl.len()).over(_TIME), None)

    def _is_smoother(self, series: pl.Expr, label: int | None) -> bool:
        rows = self._rows.with_columns(series.alias(_SERIES))
        if 3 * rows[_SERIES].n_unique() > rows.height:
            return False
        for index in [index for index in self._others if index != label][:_MOST_LABELS]:
            steps = self._numbers(index).diff().abs()
            mixed, apart = rows.select(mixed=steps.median(), apart=steps.over(_SERIES).mean()).row(0)
            if mixed and apart and mixed > _FAR * apart:
                return True
        return False

    def _cycles(self) -> bool:
        """Whether the same stretch of time passes three times or more. A clock that is reset runs for uneven spells."""
        passes = np.split(self._times, np.flatnonzero(np.diff(self._times) < 0) + 1)
        whole = passes[1:-1] if len(passes) > 3 else passes
        return len(passes) > 2 and len({(each[0], each[-1]) for each in whole}) == 1


def _is_label(table: Sheet, index: int) -> bool:
    return names_series(table.names[index]) or column_shape(table, index) == "text"


def _is_whole(table: Sheet, index: int) -> bool:
    texts = first_texts(table, index)
    return bool(texts) and all(text.isdecimal() for text in texts)


def _may_be_time(table: Sheet, index: int) -> bool:
    name, texts = table.names[index], first_texts(table, index)
    if names_series(name) or not texts or not all(re.search(r"\d", text) for text in texts):
        return False
    is_named = names_time(name) or bool(_PART_OF_TIME.fullmatch("".join(words(name))))
    return is_named or all(re.search(r"(?<![\w:])\d\d?:\d\d(:\d\d)?(?![\w:])", text) for text in texts)
