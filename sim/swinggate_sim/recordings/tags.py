"""Long form: each row names its signal with a tag."""

import re
import unicodedata

import numpy as np
import polars as pl
from numpy.typing import NDArray

from swinggate_common.grouping import rows_by_key

from .cells import CellReader
from .model import ABSENT, BAD, Cells, Kind, SparseCells, even_period
from .options import ReadOptions
from .roles import LongForm
from .signals import ValueColumn
from .spelling import fold, split_unit
from .table import CellError, Chunk, Sheet, as_text, check_width
from .zones import Times

_OWN_HEADER = ["time", "signal", "value", "quality"]
_EVENT = re.compile(r"\$\w+\$")  # the logger's own note, such as that it stopped
_LONGEST_SYMBOL = 3  # letter case tells `P` from `p`, but not `Temp` from `temp`


class Tags:
    def __init__(self, table: Sheet, form: LongForm, options: ReadOptions) -> None:
        self._table, self._form, self._options = table, form, options
        self.own_output = table.names == _OWN_HEADER
        self._first_spelling: dict[str, str] = {}
        self._latest: tuple[Chunk, pl.Series] | None = None

    def survey(self) -> list[ValueColumn]:
        """Reads the whole file, since any row may bring a new tag."""
        table, form = self._table, self._form
        found: dict[str, list[ValueColumn]] = {}
        headings = {".".join(row[index] for index in form.tags) for row in table.preamble if len(row) > max(form.tags)}
        for chunk in table.chunks({*form.tags, *form.values, *([] if form.unit is None else [form.unit])}):
            tags = self.of(chunk)
            if tags.null_count():
                self._warn_of_untagged(chunk)
            present = tags.drop_nulls().unique().to_list()
            unsettled = [tag for tag in present if tag not in found or not all(s.reader.settled for s in found[tag])]
            for rows in chunk.rows.with_columns(tag=tags).filter(pl.col("tag").is_in(unsettled)).partition_by("tag"):
                own, tag = Chunk(rows, chunk.progress), rows["tag"][0]
                if tag not in found:
                    if tag in headings and (own.text(form.values[0]) == table.names[form.values[0]]).all():
                        continue  # the header again, where two files were joined
                    unit = None if form.unit is None else own.text(form.unit)[0]
                    found[tag] = [self._signal(tag, index, unit) for index in form.values]
                for signal in found[tag]:
                    signal.reader.observe(own[signal.index])
        return [signal for signals in found.values() for signal in signals]

    def _warn_of_untagged(self, chunk: Chunk) -> None:
        untagged = pl.DataFrame([chunk.text(index).is_null() for index in self._form.tags]).min_horizontal()
        if (untagged & chunk.text(self._form.values[0]).is_not_null()).any():
            self._table.warn("rows that have a value but no tag are left out.")

    def _signal(self, tag: str, index: int, unit: str | None) -> ValueColumn:
        column = self._table.names[index] or f"column{index + 1}"
        name = tag if len(self._form.values) == 1 else f"{tag}.{column}"
        unit = unit or self._table.units.get(index) or split_unit(column)[1]
        return ValueColumn(name, index, unit, CellReader(self._options.decimal, self._options.missing or (), unit), tag)

    def of(self, chunk: Chunk) -> pl.Series:
        """Each row's tag, as the file first spelled it. Those of several columns are joined with dots."""
        if self._latest is None or self._latest[0] is not chunk:  # a chunk's times and its values both need them
            self._latest = chunk, self._spelled(chunk)
        return self._latest[1]

    def _spelled(self, chunk: Chunk) -> pl.Series:
        tags = chunk[self._form.tags[0]].cast(pl.String)
        if len(self._form.tags) > 1:
            parts = [chunk.text(index) for index in self._form.tags]
            tags = pl.select(pl.concat_str(parts, separator=".", ignore_nulls=True)).to_series()
        spellings = tags.drop_nulls().unique(maintain_order=True)
        check_width(self._table.path, len(spellings), "tags")
        names = []
        for text in as_text(_unguarded(spellings) if self.own_output else spellings):
            name = "" if not text or _EVENT.fullmatch(text) else unicodedata.normalize("NFC", text)
            key = name if self.own_output or len(name) <= _LONGEST_SYMBOL else fold(name)
            names.append(self._first_spelling.setdefault(key, name) if name else None)
        check_width(self._table.path, len(self._first_spelling) * len(self._form.values), "tags")
        return tags if names == spellings.to_list() else tags.replace(spellings, pl.Series(names, dtype=pl.String))

    def logged_on_change(self, chunk: Chunk, times: Times) -> bool:
        """Whether most tags come at uneven times and seldom repeat a value, as a polled one would."""
        if self.own_output:
            return False  # kept points are uneven too, but lines join them
        votes = []
        all_rows = pl.DataFrame({"time": times, "tag": self.of(chunk), "value": chunk[self._form.values[0]]})
        for rows in all_rows.partition_by("tag"):
            steps = np.abs(np.diff(rows["time"].to_numpy()))
            if len(steps) >= 2:
                even = even_period(steps) or np.mean(steps == 0) >= 0.75
                repeats = (rows["value"] == rows["value"].shift()).sum() > len(steps) / 2
                votes.append(not even and not repeats)
        return 2 * sum(votes) >= len(votes) > 0

    def read(self, chunk: Chunk, asked: list[tuple[ValueColumn, Kind]]) -> tuple[NDArray[np.int64], list[Cells]]:
        """The indexes of the rows whose tag was asked for, and each signal's cells in those rows."""
        code_of = {tag: code for code, tag in enumerate(dict.fromkeys(signal.tag or "" for signal, _ in asked))}
        codes = self.of(chunk).cast(pl.Enum(list(code_of)), strict=False).to_physical()
        keep = codes.is_not_null().arg_true().to_numpy().astype(np.int64)
        rows_of = rows_by_key(codes.drop_nulls().to_numpy())
        cells: list[Cells] = []
        for signal, kind in asked:
            own = rows_of.get(code_of[signal.tag or ""], keep[:0])
            cells.append(SparseCells(self._read_signal(chunk, keep[own], signal, kind), own, len(keep)))
        return keep, cells

    def _read_signal(self, chunk: Chunk, rows: NDArray[np.int64], signal: ValueColumn, kind: Kind) -> Cells:
        texts = chunk[signal.index].gather(rows)
        if kind == "text" and self.own_output:
            texts = _unguarded(texts)
        try:
            cells = signal.reader.read(texts, kind, self._table.likely_decimal)
        except CellError as problem:
            raise CellError(int(rows[problem.row]), str(problem)) from None
        if self._form.quality is not None:
            flags = as_text(chunk[self._form.quality].gather(rows)).fill_null("good")
            gap_marker = (cells.state == ABSENT) & ~flags.str.contains("(?i)^good").to_numpy()
            bad = gap_marker | flags.str.contains(r"(?i)\bbad").to_numpy()
            cells.values[bad], cells.state[bad] = 0, BAD
        return cells


def _unguarded(texts: pl.Series) -> pl.Series:
    """Without the apostrophe that Swinggate's CSV puts before a text that a spreadsheet would run."""
    return texts.cast(pl.String).str.replace(r"^'('*[-=+@\t\r])", "$1")
