"""JSON that holds its records somewhere inside it, as web services and data frames write it. It is read whole."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from swinggate_common.errors import UserError, suggest

from .lines import utf8_pieces
from .records import DECODER, JsonTable, Record, flatten, next_record
from .source import Source
from .spelling import names_time, shape
from .table import MAX_NESTING, check_depth

MAX_DOCUMENT_BYTES = 100 << 20
_RECORDS_AT_ONCE = 1 << 14
_HEADINGS = ("columns", "fields", "header", "headers", "names")
ROOT = "."


def is_document(source: Source, head: str, is_whole: bool) -> bool:
    """Whether JSON that opens with `head` is more than a stream of records."""
    start = next_record(head, 0)
    if not head.startswith("{", start) or not (is_whole or "\n" in head[start:]):
        return True
    try:
        first, end = DECODER.raw_decode(head, start)
    except json.JSONDecodeError:
        return not is_whole
    inner = [rows[0] for _, rows in _tables(source, first) if _has_times(rows)]
    if is_whole and next_record(head, end) == len(head):
        return bool(inner) or "[" in head[start:end]
    return any(not _is_timed(first, 0) or any(map(_is_time, row.values())) for row in inner)


class DocumentTable(JsonTable):
    row_word = "record"

    def __init__(self, source: Source, wanted: str | None) -> None:
        found: dict[str, list[Record]] = defaultdict(list)
        for place, rows in _tables(source, _load(source)):
            found[place] += rows
        timed = [place for place, rows in found.items() if _has_times(rows)]
        if wanted is None and len(timed) != 1:
            problem = "several lists of records" if timed else "no list of records with times"
            remedy = f"Name one with --records. {suggest('', timed or found)}" if found else "Check the export."
            raise UserError(f"{source.path} is a JSON document with {problem}. {remedy}")
        if wanted is not None and wanted not in found:
            raise UserError(f"{source.path} has no records at {wanted!r}. {suggest(wanted, found)}")
        self._records = found[wanted or timed[0]]
        super().__init__(source)
        del self._records

    def _blocks(self) -> Iterator[tuple[list[Record], Sequence[int], float]]:
        count = len(self._records)
        for start in range(0, count, _RECORDS_AT_ONCE):
            records = [self._flat(record) for record in self._records[start : start + _RECORDS_AT_ONCE]]
            yield records, range(start + 1, start + len(records) + 1), (start + len(records)) / count


def _load(source: Source) -> Any:
    """The file's one value, or a list of its several."""
    if source.file.stat().st_size > MAX_DOCUMENT_BYTES:
        raise UserError(f"{source.path} is a JSON document past the limit of 100 MiB. Save one record a line.")
    text = b"".join(piece for piece, _ in utf8_pieces(source)).decode()
    text = re.sub(r"(?m)^[ \t]*(```|#|//).*", "", text)
    text = re.sub(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", lambda match: match[1] or "?", text)
    values, end = [], 0
    while more := re.compile(r"[^\s,]").search(text, end):
        try:
            value, end = DECODER.raw_decode(text, more.start())
        except json.JSONDecodeError as error:
            raise UserError(f"{source.path}, line {error.lineno}: not valid JSON ({error.msg}). Mend it.") from None
        values.append(value)
    return values[0] if len(values) == 1 else values


def _tables(source: Source, value: Any, keys: tuple[str, ...] = (), owner: Any = None) -> Iterator[tuple[str, Any]]:
    """Each place that can be read as rows, with those rows. A place's name passes through lists without an index."""
    check_depth(source.path, len(keys))
    rows = _rows(value, owner if isinstance(owner, dict) else {})
    if isinstance(value, dict):
        inner = [] if rows and _has_times(rows) else list(value.items())
        for key, item in inner:
            yield from _tables(source, item, (*keys, key), value)
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        if not rows or any(_has_times(inner) for _, inner in _tables(source, value[0], keys)):
            for item in value:
                # Where a list holds several series, what stands beside each one's rows tells them apart.
                labels = _labels(source, item) if len(value) > 1 and isinstance(item, dict) else {}
                for place, own in _tables(source, item, keys):
                    yield place, [labels | row for row in own] if labels else own
            return
    if rows:
        yield ".".join(keys) or ROOT, rows


def _labels(source: Source, series: Record) -> Record:
    fields = flatten(source.path, {key: item for key, item in series.items() if not isinstance(item, list)})
    return {key: item for key, item in fields.items() if not (names_time(key) or _is_time(item))}


def _rows(value: Any, owner: Record) -> list[Record] | None:
    if isinstance(value, dict):
        return _rows_of_object(value) if len(value) > 1 or _all(value.values(), dict) else None
    if not isinstance(value, list) or not value:
        return None
    if _all(value, dict):
        return value
    if _all(value, list):
        return None if any(isinstance(cell, dict | list) for cell in value[0]) else _rows_of_lists(value, owner)
    return None if any(isinstance(item, dict | list) for item in value) else [{"value": item} for item in value]


def _rows_of_object(value: Record) -> list[Record] | None:
    """A list for each column; or a key for each row, outside the columns or inside them."""
    lists = {key: item for key, item in value.items() if isinstance(item, list) and item}
    if len(lists) > 1 and not any(isinstance(item[0], dict | list) for item in lists.values()):
        if len(set(map(len, lists.values()))) == 1:
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if not (_are_row_keys(value) or _are_records(value)):
        if not (value and _all(value.values(), dict) and all(map(_are_row_keys, value.values()))):
            return None
        columns, value = value, defaultdict(dict)
        for name, cells in columns.items():
            for key, cell in cells.items():
                value[key][name] = cell
    rows = [item if isinstance(item, dict) else {"value": item} for item in value.values()]
    if _has_times(rows) or not _is_time(next(iter(value))):
        return rows
    return [{"time": key} | row for key, row in zip(value, rows, strict=True)]


def _are_row_keys(value: Record) -> bool:
    return len(value) > 1 and all(shape(key) not in ("text", "blank") for key in value)


def _are_records(value: Record) -> bool:
    """Under keys that mean nothing, as a database makes them. Names of sensors are shorter."""
    return len(value) > 1 and _all(value.values(), dict) and all(len(key) >= 16 and " " not in key for key in value)


def _rows_of_lists(lists: list[list[Any]], owner: Record) -> list[Record]:
    width = max(map(len, lists))
    headings = (owner.get(key) for key in _HEADINGS)
    names = next((each for each in headings if isinstance(each, list) and len(each) == width), None)
    if names is None and all(isinstance(cell, str) and shape(cell) == "text" for cell in lists[0]):
        names, *lists = lists
    if names is None:
        names = ["value"] * 2 if width == 2 else [f"column{at + 1}" for at in range(width)]
        at = next((at for at, cell in enumerate(lists[0]) if _is_time(cell)), 0)
        names[at : at + 1] = ["time" if any(map(_is_time, lists[0])) else "column1"]
    names = [str(name.get("name", name) if isinstance(name, dict) else name) for name in names]
    names += [f"column{at + 1}" for at in range(len(names), width)]
    rows = [dict(zip_longest(names, row)) for row in lists]
    index = owner.get("index")
    if isinstance(index, list) and len(index) == len(rows) and not _has_times(rows):
        return [{"time" if _is_time(index[0]) else "#": key} | row for key, row in zip(index, rows, strict=True)]
    return rows


def _has_times(rows: list[Record]) -> bool:
    return len(rows) > 1 and rows[0].keys() != {"value"} and _is_timed(rows[0], MAX_NESTING)


def _is_timed(record: Record, depth: int) -> bool:
    return any(
        depth and _is_timed(item, depth - 1)
        if isinstance(item, dict)
        else isinstance(item, str) and (_is_time(item) or (names_time(key) and shape(item) != "blank"))
        for key, item in record.items()
    )


def _is_time(cell: Any) -> bool:
    """Beyond doubt: a date, or the size of an epoch."""
    if not isinstance(cell, str):
        return False
    return shape(cell) in ("stamp", "date", "clock") or bool(re.fullmatch(r"1\d{9}(\d{3}){0,3}(\.\d+)?", cell))


def _all(items: Any, kind: type) -> bool:
    return all(isinstance(item, kind) for item in items)
