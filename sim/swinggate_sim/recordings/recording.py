"""A recording: its columns, and its rows in batches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from swinggate_common.errors import UserError

from . import roles
from .formats import open_table
from .model import ABSENT, Batch, Cells, Column, Kind
from .options import ReadOptions
from .series import SeriesCheck, first_rows
from .signals import ValueColumn, survey_columns
from .spelling import find_name
from .table import CellError, Chunk, Paced, Sheet
from .tags import Tags
from .times import TimeColumn, TimeReader
from .zones import Times


class Recording:
    def __init__(self, table: Sheet, options: ReadOptions) -> None:
        self.path = table.path
        self.warnings = table.warnings  # whole once it has been read through
        self._table = table
        arrival = [] if options.arrival is None else roles.named_columns(table, options.arrival)
        time = roles.time_columns(table, options.time or table.time_column, arrival)
        self._time = TimeColumn(table, time, options)
        self._arrival = TimeColumn(table, arrival, options) if arrival else None
        self.zone = self._time.zone
        taken = self._time.indexes + arrival
        others = [index for index in range(len(table.names)) if index not in taken]
        self._take_form(roles.long_form(table, taken, options), options)
        self._check_series(taken, others, options)
        form = self._form
        self.long_form = bool(form) or table.by_asset

        if self._tags:
            first, times = self._timed(table.sample, self._time.reader())
            signals, on_change = self._tags.survey(), self._tags.logged_on_change(first, times)
        else:
            signals, on_change = survey_columns(table, others, options), False
        # Kept points are as far apart as the signal allows.
        self.has_silences = not (options.bridge_silences or on_change or (self._tags and self._tags.own_output))
        if not signals:
            raise UserError(f"{self.path} has times but no values. Check the export, and --time.")
        marks = {signal.reader.decimal for signal in signals} - {None}
        for signal in signals:
            if len(marks) == 1:  # a column that shows no decimal mark has the others'
                (signal.reader.decimal,) = marks

        self._signals = {rank if form else signal.index + 1: signal for rank, signal in enumerate(signals, 1)}
        self.columns: list[Column] = []
        uses: Counter[str] = Counter()
        for position, signal in self._signals.items():
            uses[signal.name] += 1
            name = signal.name if uses[signal.name] == 1 else f"{signal.name}_{position}"
            counts_rows = not form and roles.is_row_number(table, signal.index)
            reader = signal.reader
            unit = signal.unit or reader.unit
            self.columns.append(Column(name, position, reader.kind, unit, counts_rows, on_change, reader.has_words))

    def _take_form(self, form: roles.LongForm | None, options: ReadOptions) -> None:
        self._form = form
        self._tags = Tags(self._table, form, options) if form else None

    def _check_series(self, taken: list[int], others: list[int], options: ReadOptions) -> None:
        """Takes any further tags that the rows call for, and stops if they still make no sense.

        Reading the first times now also refuses a file whose times are unreadable or ambiguous.
        """
        table, form = self._table, self._form
        tags = form.tags if form else []
        if form:
            lone_value = form.values if len(form.values) == 1 else []
            others = [index for index in others if index not in (*tags, *lone_value, form.quality, form.unit)]
        is_settled = options.wide or table.by_asset
        rows = table.sample if is_settled or len(others) + len(tags) < 2 else first_rows(table, others)
        check = SeriesCheck(table, *self._timed(rows, self._time.reader()), tags, others)
        if not is_settled and (further := check.further_tags()) and (form or len(further) < len(others)):
            self._take_form(roles.long_form(table, taken, options, [*tags, *further]), options)
            return
        if not (options.time or table.time_column):
            check.check_time(self._time.indexes, self._time.is_count, bool(options.timezone))
        if is_settled:
            return
        if problem := check.mixed_series():
            if options.tag is None:
                raise UserError(f"{self.path}: {problem}. To replay the rows as they are, give --wide-form.")
            table.warn(f"{problem}.")
        elif label := check.suspect_label():
            table.warn(f"values jump as {label!r} takes turns. If it names series, part them with --tag {label!r}.")

    def find(self, name: str | int) -> Column:
        names = [column.name for column in self.columns]
        hint = " It is read in long form, with a column for each tag; --wide-form turns that off." if self._form else ""
        if not find_name(name, names):
            headings = find_name(name, self._table.names)
            if len(names) == 1 and self._form and headings == self._form.values:
                return self.columns[0]
            if set(headings) & set(self._time.indexes):
                hint = f" {name!r} is its time column."
        return self.columns[roles.resolve(self.path, name, names, list(self._signals), hint)]

    def batches(self, columns: Sequence[Column]) -> Iterator[Batch]:
        asked = [(self._signals[column.position], column.kind) for column in columns]
        wanted = {*self._time.indexes, *(signal.index for signal, _ in asked)}
        wanted.update(self._arrival.indexes if self._arrival else ())
        if self._form:
            wanted.update(index for index in (*self._form.tags, self._form.quality) if index is not None)
        read_time = self._time.reader()
        read_arrival = self._arrival.reader() if self._arrival else None
        with _reading(self.path), ThreadPoolExecutor(1) as pool:
            # The next chunk is split into cells while this one is converted and used. One ahead keeps memory flat.
            chunks = self._table.typed_chunks(wanted, self._likely_types(asked))
            ahead = pool.submit(next, chunks, None)
            while chunk := ahead.result():
                ahead = pool.submit(next, chunks, None)
                chunk, times = self._timed(chunk, read_time)
                if len(times):
                    try:
                        batch = self._batch(chunk, times, read_arrival(chunk, None) if read_arrival else None, asked)
                    except CellError as problem:
                        raise self._table.error(chunk, problem) from None
                    if len(batch.times):
                        yield batch

    def _likely_types(self, asked: list[tuple[ValueColumn, Kind]]) -> dict[int, pl.DataType]:
        if self._form:
            return {}
        as_text = {
            each.index
            for each, kind in asked
            if {kind, each.reader.kind} != {"number"} or each.reader.decimal == "comma"
        }
        types: dict[int, pl.DataType] = {each.index: pl.Float64() for each, _ in asked if each.index not in as_text}
        if self._time.is_whole_number():
            types[self._time.indexes[0]] = pl.Int64()
        return types

    def _timed(self, chunk: Chunk, read: TimeReader) -> tuple[Chunk, Times]:
        """The rows that hold data, and their times. Other rows are looked for only once a time is unreadable."""
        for last_try in (False, True):
            if not chunk.rows.height:
                break
            try:
                return chunk, read(chunk, self._tags.of(chunk) if self._tags else None)
            except CellError as problem:
                data = ~self._is_filler(chunk)
                if last_try or data.all():
                    raise self._table.error(chunk, problem) from None
                chunk = chunk.where(data)
        return chunk, np.empty(0, np.int64)

    def _is_filler(self, chunk: Chunk) -> pl.Series:
        """Blank rows, comments, and title or header rows that come again where two files were joined."""
        time = self._time.indexes[0]
        stamps = chunk.text(time)
        filler = stamps.is_null()
        if filler.any():
            for name in filter(str.isdecimal, chunk.rows.columns):
                filler &= chunk.text(int(name)).is_null()
        if "0" in chunk.rows.columns:
            filler |= chunk.comments() & (time == 0 or stamps.is_null())
        for row in self._table.preamble:
            again = stamps.fill_null("").str.strip_chars('"') == "".join(row[time : time + 1])
            if again.any():
                for index in (int(name) for name in chunk.rows.columns if name.isdecimal() and int(name) != time):
                    again &= chunk.text(index).fill_null("").str.strip_chars('"') == "".join(row[index : index + 1])
                filler |= again
        return filler.fill_null(False)

    def _batch(
        self, chunk: Chunk, times: Times, arrivals: Times | None, asked: list[tuple[ValueColumn, Kind]]
    ) -> Batch:
        if self._tags:
            keep, cells = self._tags.read(chunk, asked)
        else:
            cells = [
                signal.reader.read(chunk[signal.index], kind, self._table.likely_decimal) for signal, kind in asked
            ]
            if not self.long_form:
                return Batch(times, arrivals, cells, chunk.progress)
            keep = np.flatnonzero(np.any([one.state != ABSENT for one in cells], axis=0))
            cells = [Cells(one.values[keep], one.state[keep], one.texts) for one in cells]
        return Batch(times[keep], None if arrivals is None else arrivals[keep], cells, chunk.progress)


def open_recording(path: Path, options: ReadOptions = ReadOptions()) -> Recording:  # noqa: B008
    with _reading(path):
        table = open_table(path, options)
        if options.time is None and (period := options.period or roles.stated_period(table)):
            table = Paced(table, period)
        return Recording(table, options)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise UserError(f"Cannot read {path}: {str(error).splitlines()[0]}. Export it again.") from None
