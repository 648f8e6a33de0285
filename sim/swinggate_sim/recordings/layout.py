"""Where the names, the units and the data are among the first rows of a delimited file."""

import re
from collections import Counter
from dataclasses import dataclass

from .spelling import names_time, shape

_TIMES = ("stamp", "date", "clock")
_UNIT_OF_TIME = re.compile(r"(?i)[\[(].*[\])]|[mun]?s|sec|ts|utc|-|.*(yy|hh:mm).*")
_INFLUX_ANNOTATIONS = ("#group", "#datatype", "#default")
_MOST_DATED_TITLES = 3


@dataclass
class Layout:
    start: int  # the index of the first data row
    names: list[str]  # empty without a header
    units: list[str]
    width: int


def find_layout(rows: list[list[str]]) -> Layout | None:
    """None if the rows hold no table. Rows come without their trailing blank cells."""
    key = _key_column(rows)
    if key is None:
        return None
    column, shapes = key
    cells = [row[column] if column < len(row) else "" for row in rows]

    # A title may hold a date where the data has its times, so look on for a row that names that column.
    keyed: list[int] = []
    for index, cell in enumerate(cells):
        if shape(cell) in shapes:
            keyed.append(index)
            if len(keyed) > _MOST_DATED_TITLES:
                break
        elif keyed and _names_key(rows[index], column) and rows[index] not in rows[:index]:
            keyed.clear()
    if not keyed:
        return None
    start = keyed[0]
    width = max(map(len, rows[start:]))
    usual_width = Counter(len(row) for row in rows[start : start + 100] if row).most_common(1)[0][0]

    def merit(index: int) -> tuple[bool, int, bool, int]:
        row = rows[index]
        return _names_key(row, column), sum(map(bool, row[:width])), not _UNIT_OF_TIME.fullmatch(cells[index]), index

    headers = [
        index
        for index, row in enumerate(rows[:start])
        if len(row) >= max(2, usual_width / 2)
        and row[0] not in _INFLUX_ANNOTATIONS
        and not any(shape(cell) in _TIMES for cell in row)
    ]
    if not headers:
        return Layout(start, [], [], width) if width > 1 else None
    header = max(headers, key=merit)
    # Below the header, a row with a number is data even if its time is damaged: it must be reported, not skipped.
    numeric = (index for index in range(header + 1, start) if _holds_value(rows[index], rows[start]))
    start = next(numeric, start)
    names = [re.sub(r"^#\s+", "", name) for name in rows[header]]
    return Layout(start, names, rows[header + 1] if header + 1 < start else [], width)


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
