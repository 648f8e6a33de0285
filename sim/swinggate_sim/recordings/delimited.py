"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

import polars as pl

from swinggate_common.errors import UserError

from .layout import Layout, find_layout
from .lines import MAX_LINE_BYTES, LineBlock, read_blocks
from .source import Source
from .spelling import names_time
from .table import LINE, CellError, Chunk, Sheet, are_comments, check_width, line_numbers, no_rows

_HEAD_ROWS = 1000
_FEW_ROWS = 20
_LONGEST_FOOTER = 50  # lines
_SEPARATORS = "\t;|,"  # where several fit, the comma is the likeliest to be a decimal mark
_END = "\x1e"


class DelimitedTable(Sheet):
    def __init__(
        self, source: Source, header_row: int | None, separator: str | None = None, known: Layout | None = None
    ) -> None:
        super().__init__(source.path)
        self._source = source
        blocks = self._blocks()
        head = next(blocks, None)
        if head is None:
            raise no_rows(self.path)
        if head.line_count < _FEW_ROWS and (more := next(blocks, None)):
            head = _joined(head, more)
        separators = separator or _separators(head.data.decode().replace("\r", ""))
        for narrowest, self._separator in product((2, 1), separators):
            numbered = list(islice(self._split(head), _HEAD_ROWS))
            rows = [row for _, row in numbered]
            check_width(self.path, max(map(len, rows), default=0))
            if layout := known or find_layout(rows, self._header(numbered, header_row), narrowest):
                break
        else:
            raise no_rows(self.path)
        self._layout = layout
        self._first_line = numbered[layout.start][0]
        self.names = list(layout.names) or [""] * layout.width
        if layout.names and len(rows[layout.start]) > len(self.names):
            if self._has_row_names(head):
                self.names.insert(0, "#")
            elif self._pads_header(head):
                self.names += [""] * (layout.width - len(self.names))
        self.units = {index: unit.strip("[]()") for index, unit in enumerate(layout.units) if unit.strip("[]()-")}
        self.preamble = rows[: layout.start]
        self.likely_decimal = "comma" if self._separator == ";" else None

    def _header(self, numbered: list[tuple[int, list[str]]], line: int | None) -> int | None:
        """The index of the row that --header-row names, or -1 for none."""
        if not line:
            return None if line is None else -1
        for index, (first_line, row) in enumerate(numbered[:-1]):
            if first_line == line and row:
                return index
        raise UserError(f"--header-row {line}: {self.path} has no names there, with data below. Count lines from 1.")

    def _has_row_names(self, head: LineBlock) -> bool:
        """R starts each row with a name that has no heading. A decimal comma also makes one cell too many."""
        layout, line = self._layout, head.data.split(b"\n", self._first_line)[self._first_line - 1]
        is_numbered = re.match(rb'"[0-9]+"', line) or (layout.key == 1 and names_time(layout.names[0]))
        return layout.width == len(layout.names) + 1 and bool(is_numbered)

    def _pads_header(self, head: LineBlock) -> bool:
        """Whether a row above the data ends in a separator, which makes room for columns without a name."""
        above = head.data.decode().split("\n", self._first_line - 1)[:-1]
        return any(line.rstrip().endswith(self._separator) for line in above)

    def chunks(self, wanted: set[int]) -> Iterator[Chunk]:
        return self.typed_chunks(wanted, {})

    def typed_chunks(self, wanted: set[int], likely: dict[int, pl.DataType]) -> Iterator[Chunk]:
        width = len(self.names)
        indexes = sorted({0, *wanted, width})  # the first shows comments, and the last a row that is too long
        for block in self._blocks():
            if (skip := min(self._first_line - block.first_line, block.line_count)) > 0:
                data = block.data.split(b"\n", skip)[skip]
                block = LineBlock(data, block.first_line + skip, block.line_count - skip, block.progress)
            if block.progress == 1:
                block = self._without_footer(block)
            if (rows := self._parse_quickly(block, indexes, likely)) is None and likely:
                rows = self._parse_quickly(block, indexes, likely := {})
            chunk = Chunk(self._parse_leniently(block, indexes) if rows is None else rows, block.progress)
            if self._layout.names and chunk[width].null_count() < chunk.rows.height:
                surplus = chunk.text(width).is_not_null() & ~chunk.comments()
                if surplus.any():
                    problem = (
                        f"more fields than the header's {width}. Name every column, "
                        f"and put quotes around a number or text that holds {self._separator!r}."
                    )
                    raise self.error(chunk, CellError(surplus.arg_true()[0], problem))
            yield chunk

    def _without_footer(self, block: LineBlock) -> LineBlock:
        """Totals, counts and notes below the last row that has a time."""
        end, count, top = len(block.data), block.line_count, None
        while count and block.line_count - count < _LONGEST_FOOTER:
            start = block.data.rfind(b"\n", 0, end - 1) + 1
            line = LineBlock(block.data[start:end], block.first_line + count - 1, 1, 1)
            if line.data.count(b'"') % 2:
                break
            ((_, row),) = self._split(line)
            if not self._layout.is_footer(row):
                if top:
                    self.warn(f"the footer from {self.row_word} {top[0]} ({top[1][:40]!r}) is left out.")
                return LineBlock(block.data[:end], block.first_line, count, block.progress)
            if row and not are_comments(pl.Series(row[:1])).item():
                top = line.first_line, " ".join(filter(None, row))
            end, count = start, count - 1
        return block

    def _blocks(self) -> Iterator[LineBlock]:
        """Blocks that do not end inside a quoted cell."""
        held = None
        for block in read_blocks(self._source):
            if held:
                block, held = _joined(held, block), None
            data = block.data
            if block.progress < 1 and b'"' in data and data.count(b'"') % 2:
                end = data.rfind(b"\n", 0, data.rfind(b'"')) + 1
                while end and data.count(b'"', end) % 2 == 0 and len(data) - end < 1 << 14:
                    end = data.rfind(b"\n", 0, end - 1) + 1
                if end and len(data) - end < MAX_LINE_BYTES:
                    kept = block.line_count - data.count(b"\n", end)
                    held = LineBlock(data[end:], block.first_line + kept, block.line_count - kept, block.progress)
                    block = LineBlock(data[:end], block.first_line, kept, block.progress)
            yield block

    def _parse_quickly(
        self, block: LineBlock, indexes: list[int], types: dict[int, pl.DataType]
    ) -> pl.DataFrame | None:
        """None for what only the csv module reads rightly: stray or padded quotes, and cells of several lines."""
        separator = self._separator
        if separator == " " or (b'"' in block.data and f'{separator} "'.encode() in block.data):
            return None
        header = separator.join(map(str, range(indexes[-1] + 1))).encode() + b"\n"
        with suppress(pl.exceptions.PolarsError):
            rows = pl.read_csv(
                header + block.data,
                separator=separator,
                columns=indexes,
                infer_schema=False,
                schema_overrides={str(index): kind for index, kind in types.items()},
                truncate_ragged_lines=True,
            )
            if rows.height == block.line_count:
                return rows.with_columns(line_numbers(block.first_line, rows.height))
        return None

    def _parse_leniently(self, block: LineBlock, indexes: list[int]) -> pl.DataFrame:
        numbered = list(self._split(block))
        cells = {str(index): [row[index] if index < len(row) else None for _, row in numbered] for index in indexes}
        lines = pl.Series(LINE, [line for line, _ in numbered], pl.Int64)
        return pl.DataFrame(cells, dict.fromkeys(cells, pl.String)).with_columns(lines)

    def _split(self, block: LineBlock) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and its cells, up to the last that is filled."""
        text = block.data.decode().replace("\r\n", "\n")
        if self._separator == " ":
            text = re.sub(r"(?m)^#? +", "", text.replace("\t", " "))
        csv.field_size_limit(max(csv.field_size_limit(), 8 * MAX_LINE_BYTES))
        reader = csv.reader(io.StringIO(text + _END), delimiter=self._separator, skipinitialspace=True)
        line = block.first_line
        for row in reader:
            if reader.line_num > block.line_count:
                if row != [_END]:
                    raise UserError(
                        f'{self.path}, line {line}: a quote (") opens and never closes. Remove or close it.'
                    )
                return
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            yield line, cells
            line = block.first_line + reader.line_num


def _joined(first: LineBlock, second: LineBlock) -> LineBlock:
    return LineBlock(first.data + second.data, first.first_line, first.line_count + second.line_count, second.progress)


def _separators(head: str) -> list[str]:
    """The separators to try, the likeliest first."""
    if stated := re.match(r'(?i)"?sep=([ -!#-~\t])', head):
        return [stated[1]]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # It is shown data rows only, with no quoted text: titles and apostrophes mislead it.
    unquoted = re.sub(r""""[^"\n]*"|["']""", "0", "\n".join(head.split("\n", _HEAD_ROWS)[:_HEAD_ROWS]))
    lines = [line for line in unquoted.split("\n") if re.search("[0-9]", line) and not line.startswith("#")]
    last = lines[-10:]
    counts = [tuple(map(line.count, _SEPARATORS[:-1])) for line in last]
    alike = [line for line, own in zip(last, counts, strict=True) if any(own) and 2 * counts.count(own) > len(last)]
    for shown in (last, alike, last[-2:], last[-1:]):  # titles or a footer may be among the last
        with suppress(csv.Error):
            return [sniffer.sniff("\n".join(shown), _SEPARATORS).delimiter, ",", " "]
    return [",", " "]
