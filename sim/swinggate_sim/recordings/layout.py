"""Where the names, the units and the data are among the first rows of a delimited file."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from .spelling import names_time, shape

_TIMES = ("stamp", "date", "clock")
_UNIT_OF_TIME = re.compile(r"(?i)[\[(].*[\])]|[mun]?s|sec|ts|utc|-|.*(yy|hh:mm).*")
_INFLUX_ANNOTATIONS = ("#group", "#datatype", "#default")
_END_OF_TITLES = re.compile(r"(?i)\W*(end.of.header|(begin.|start.of.)?data)\W*")
_MOST_DATED_TITLES = 3


@dataclass
class Layout:
    start: int  # the index of the first data row
    names: list[str]  # empty without a header
    units: list[str]
    width: int
    key: int  # the column that tells data from other rows
    key_shapes: tuple[str, ...]

    def is_footer(self, row: list[str]) -> bool:
        """Whether a row at the end has words or nothing in place of a time. A damaged time is an error."""
        cell = row[self.key] if self.key < len(row) else ""
        if shape(cell) in self.key_shapes or (self.key and self.key_shapes != _TIMES):
            return not row
        if not cell:  # the row may have its time in another column
            return shape(row[0] if row else "") != "number" and not any(shape(each) in _TIMES for each in row)
        return not (cell[0].isdigit() and row[0][:1].isdigit()) or bool(re.fullmatch(r"\d+ [^\W\d]{3}\D*", cell))


def find_layout(rows: list[list[str]], header: int | None, narrowest: int) -> Layout | None:
    """None if the rows hold no table. They come without their trailing blank cells. `header` is -1 if there is none."""
    top = _end_of_titles(rows) if header is None else header + 1
    key = _key_column(rows[top:])
    start = key and _first_keyed(rows, top, *key)
    if key is None or start is None:
        return None
    width = max(map(len, rows[start:]))
    if header is None:
        header = _likeliest_header(rows, top, start, key[0], narrowest)
        if header >= 0:
            # Below the header, a row with a number is data even if its time is damaged: it must be reported.
            start = next((index for index in range(header + 1, start) if _holds_value(rows[index], rows[start])), start)
    if header < 0:
        return Layout(start, [], [], width, *key) if width >= narrowest else None
    names = [re.sub(r"^#\s+", "", name) for name in rows[header]]
    below = [row for row in rows[header + 1 : start] if not _holds_value(row, rows[start])]
    units = next((row for row in below if _UNIT_OF_TIME.fullmatch(_cell(row, key[0]))), below[0] if below else [])
    return Layout(start, names, units, width, *key) if len(names) >= narrowest else None


def _end_of_titles(rows: list[list[str]]) -> int:
    """The row after a line such as `[Data]`, if names follow that."""
    ends = [
        index + 1
        for index, (row, below) in enumerate(pairwise(rows))
        if len(row) == 1 and _END_OF_TITLES.fullmatch(row[0]) and {*map(shape, below)} - {"blank"} == {"text"}
    ]
    return ends[0] if ends else 0


def _first_keyed(rows: list[list[str]], top: int, column: int, shapes: tuple[str, ...]) -> int | None:
    """A title may hold a date where the data has its times, so this looks on for a row that names that column."""
    keyed: list[int] = []
    for index, row in enumerate(rows[top:], top):
        if shape(_cell(row, column)) in shapes:
            keyed.append(index)
            if len(keyed) > _MOST_DATED_TITLES:
                break
        elif keyed and _names_key(row, column) and row not in rows[:index]:
            keyed.clear()
    return keyed[0] if keyed else None


def _likeliest_header(rows: list[list[str]], top: int, start: int, column: int, narrowest: int) -> int:
    width = max(map(len, rows[start:]))
    usual_width = Counter(len(row) for row in rows[start : start + 100] if row).most_common(1)[0][0]

    def merit(index: int) -> tuple[bool, int, bool, int]:
        row = rows[index]
        is_units = _UNIT_OF_TIME.fullmatch(_cell(row, column))
        names = {cell for cell in row[:width] if cell and not cell.startswith(("[", "("))}
        return _names_key(row, column), len(names), not is_units, index

    headers = [
        index
        for index, row in enumerate(rows[top:start], top)
        if len(row) >= max(narrowest, usual_width / 2)
        and row[0] not in _INFLUX_ANNOTATIONS
        and not any(shape(cell) in _TIMES for cell in row)
    ]
    return max(headers, key=merit, default=-1)


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _key_column(rows: list[list[str]]) -> tuple[int, tuple[str, ...]] | None:
    """The column that tells data from titles: the first that holds times in the later rows, else numbers."""
    filled = [row for row in rows if row]
    later = filled[len(filled) // 2 :][-9:]
    for shapes in (_TIMES, ("number",)):
        counts = Counter(column for row in later for column, cell in enumerate(row) if shape(cell) in shapes)
        if usual := [column for column, count in counts.items() if 2 * count >= max(counts.values())]:
            column = min(usual)
            if shapes != _TIMES or 3 * counts[column] >= len(later):
                return column, shapes
    return None


def _names_key(row: list[str], column: int) -> bool:
    return len(row) > max(column, 1) and names_time(row[column]) and not any(shape(cell) in _TIMES for cell in row)


def _holds_value(row: list[str], data: list[str]) -> bool:
    return any(shape(cell) == shape(below) == "number" for cell, below in zip(row, data, strict=False))
