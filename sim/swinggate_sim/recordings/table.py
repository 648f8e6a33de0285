"""What every file format is reduced to: named columns, read a chunk of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import polars as pl

from swinggate_common.errors import UserError

MAX_COLUMNS = 4096
MAX_NESTING = 8
LINE = "line"
_COMMENT = r"^(```|#)"
_SPREADSHEET_ERROR = r"^#(#+|N/?[ADV]|[A-Z][A-Z/0]+[!?])$"  # such as ####, #N/A or #DIV/0!


@dataclass
class Chunk:
    rows: pl.DataFrame  # LINE, and columns named by their 0-based index
    progress: float

    def __getitem__(self, index: int) -> pl.Series:
        return self.rows[str(index)]

    def text(self, index: int) -> pl.Series:
        return as_text(self[index])

    def comments(self) -> pl.Series:
        return are_comments(self.text(0))

    def where(self, keep: pl.Series) -> "Chunk":
        return Chunk(self.rows.filter(keep), self.progress)


class CellError(Exception):
    """A cell cannot be read. Whoever holds the chunk turns `row` into a line of the file."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


class Sheet:
    """The base of the formats. A subclass sets `names` and gives `chunks`."""

    row_word = "line"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: list[str] = []  # "" where the file gives none
        self.units: dict[int, str] = {}
        self.preamble: list[list[str]] = []  # the rows above the data
        self.likely_decimal: str | None = None
        self.by_asset = False  # each row holds the points of one asset only
        self.time_column: int | None = None  # its position, where the format leaves no doubt
        self.warnings: list[str] = []

    def chunks(self, wanted: set[int]) -> Iterator[Chunk]:
        """All rows in file order, with at least the wanted columns. The first chunk is small."""
        raise NotImplementedError

    @cached_property
    def sample(self) -> Chunk:
        for chunk in self.chunks(set(range(len(self.names)))):
            if chunk.rows.height:
                return chunk
        raise no_rows(self.path)

    def typed_chunks(self, wanted: set[int], likely: dict[int, pl.DataType]) -> Iterator[Chunk]:
        """The same, but columns may come in their likely types, which is quicker than by way of text."""
        return self.chunks(wanted)

    def warn(self, problem: str) -> None:
        """Once, however often the file is read."""
        if (warning := f"{self.path}: {problem}") not in self.warnings:
            self.warnings.append(warning)

    def error(self, chunk: Chunk, problem: CellError) -> UserError:
        return UserError(f"{self.path}, {self.row_word} {chunk.rows[LINE][problem.row]}: {problem}")


class Paced(Sheet):
    """A table without times, given a last column of them: its filled rows are one period apart."""

    def __init__(self, table: Sheet, period: Fraction) -> None:
        super().__init__(table.path)
        self.names, self.units, self.warnings = [*table.names, "time (ns)"], table.units, table.warnings
        self.likely_decimal, self.row_word = table.likely_decimal, table.row_word
        self.time_column = len(self.names)
        self._table, self._period_ns = table, float(period * 10**9)

    def chunks(self, wanted: set[int]) -> Iterator[Chunk]:
        count, width = 0, len(self._table.names)
        for chunk in self._table.chunks(set(range(width))):
            chunk = chunk.where(
                pl.DataFrame([chunk.text(index).is_not_null() for index in range(width)]).max_horizontal()
            )
            chunk = chunk.where(~chunk.comments())
            times = (line_numbers(count, chunk.rows.height) * self._period_ns).round().cast(pl.Int64)
            count += chunk.rows.height
            yield Chunk(chunk.rows.with_columns(times.alias(str(width))), chunk.progress)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells without their padding, and null where blank."""
    texts = cells.cast(pl.String).str.strip_chars(" \t\r\n\0\xa0\ufeff")
    blank = texts == ""
    return texts.set(blank, None) if blank.any() else texts


def are_comments(first_cells: pl.Series) -> pl.Series:
    return (first_cells.str.contains(_COMMENT) & ~first_cells.str.contains(_SPREADSHEET_ERROR)).fill_null(False)


def line_numbers(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, eager=True).alias(LINE)


def no_rows(path: Path) -> UserError:
    return UserError(f"{path} has no rows with a time and a value. Check that the export finished.")


def check_width(path: Path, count: int, what: str = "columns") -> None:
    if count > MAX_COLUMNS:
        raise UserError(f"{path} has more than {MAX_COLUMNS} {what}, which is the limit. Export fewer signals.")


def check_depth(path: Path, depth: int) -> None:
    if depth > MAX_NESTING:
        raise UserError(f"{path} nests more than {MAX_NESTING} levels deep, which is the limit. Flatten its records.")
