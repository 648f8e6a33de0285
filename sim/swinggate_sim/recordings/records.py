"""Files of records: JSON Lines, Fledge readings and Parquet. A nested field is named `outer.inner`."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from swinggate_common.errors import UserError
from swinggate_common.spill import Spilled, SpillFile

from .lines import MAX_LINE_BYTES, LineBlock, read_blocks
from .source import Source
from .spelling import fold
from .table import LINE, MAX_NESTING, Chunk, Sheet, check_depth, check_width, line_numbers, no_rows

# Between records: so an array of them, or indented ones, read like JSON Lines.
_BETWEEN = re.compile(r"(?:[\s,\[\]]+|(?:```|#|//).*)*")
# Numbers stay as written, so that times are exact.
DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_FLEDGE_KEYS = (("asset", "readings"), ("asset_code", "reading"))
_PARQUET_CELLS = 1 << 20  # in a chunk

Record = dict[str, Any]


class JsonTable(Sheet):
    """Any record may bring a new field, so all are decoded at once. That is slow, so a temporary file keeps them."""

    def __init__(self, source: Source) -> None:
        super().__init__(source.path)
        self._source = source
        self._index_of: dict[str, int] = {}
        self._spill = SpillFile()
        self._decoded: list[tuple[Spilled, float]] = []
        for records, lines, progress in self._blocks():
            for record in records:
                if not record.keys() <= self._index_of.keys():
                    self._add_fields(record)
            packed = self._as_columns(records, lines).write_ipc(None, compression="lz4")
            self._decoded.append((self._spill.put(np.asarray(packed.getbuffer())), progress))
        if not self.names:
            raise no_rows(self.path)

    def _add_fields(self, record: Record) -> None:
        """A key in another letter case is the same field, unless one record has both, like `t` and `T`."""
        alike = {fold(key): index for key, index in self._index_of.items() if key not in record}
        for key in record:
            if key not in self._index_of:
                self._index_of[key] = alike.pop(fold(key), len(self.names))
                if self._index_of[key] == len(self.names):
                    self.names.append(key.strip())
        check_width(self.path, len(self._index_of), "fields")

    def _as_columns(self, records: list[Record], lines: Sequence[int]) -> pl.DataFrame:
        columns: dict[str, pl.Series] = {}
        present = set().union(*records)
        for key, index in self._index_of.items():
            if key in present:
                cells = pl.Series([record.get(key) for record in records], dtype=pl.String, strict=False)
                columns[str(index)] = cells.fill_null(columns[str(index)]) if str(index) in columns else cells
        return pl.DataFrame({**columns, LINE: pl.Series(lines, dtype=pl.Int64)})

    def chunks(self, wanted: set[int]) -> Iterator[Chunk]:
        for spilled, progress in self._decoded:
            rows = pl.read_ipc(self._spill.get(spilled).tobytes())
            absent = dict.fromkeys(set(map(str, wanted)) - set(rows.columns), pl.lit(None, pl.String))
            yield Chunk(rows.with_columns(**absent).select(*map(str, sorted(wanted)), LINE), progress)

    def _blocks(self) -> Iterator[tuple[list[Record], Sequence[int], float]]:
        text, line = "", 1
        for block in read_blocks(self._source):
            if not text and (flat := _flat_lines(block)):
                yield flat, range(line, line + len(flat)), block.progress
                line += block.line_count
                continue
            text += block.data.decode()
            escaped = "\\u" in text
            records, lines, start, end = [], [], 0, 0
            while True:
                previous, start = start, next_record(text, end)
                line += text.count("\n", previous, start)
                if start == len(text):
                    break
                try:
                    record, end = DECODER.raw_decode(text, start)
                    if not isinstance(record, dict):
                        raise json.JSONDecodeError("Expecting an object", text, start)
                except RecursionError:
                    check_depth(self.path, MAX_NESTING + 1)
                except json.JSONDecodeError as error:
                    if error.pos == len(text) and block.progress < 1 and len(text) - start <= MAX_LINE_BYTES:
                        break  # the record goes on in the next block
                    raise UserError(
                        f"{self.path}, line {line}: not a JSON record of at most 1 MiB ({error.msg}). Mend it."
                    ) from None
                if escaped:  # half a surrogate pair is valid JSON, but no text
                    record = json.loads(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
                records.append(self._flat(record))
                lines.append(line)
            text = text[start:]
            yield records, lines, block.progress

    def _flat(self, record: Record) -> Record:
        """A Fledge reading becomes its time, and its points under the asset's name."""
        for asset, points in _FLEDGE_KEYS:
            if asset in record and isinstance(record.get(points), dict):
                self.by_asset = True
                time = record.get("user_ts") or record.get("timestamp") or record.get("ts")
                return flatten(self.path, {"timestamp": time, f"{record[asset]}.": record[points]})
        return flatten(self.path, record)


def next_record(text: str, at: int) -> int:
    """Where it starts, or the end of the text."""
    between = _BETWEEN.match(text, at)
    return between.end() if between else at


def flatten(path: Path, record: Record, prefix: str = "", depth: int = 1) -> Record:
    check_depth(path, depth)
    flat = {}
    for key, value in record.items():
        if type(value) is not dict and type(value) is not list:  # quicker than `isinstance` with a union
            flat[prefix + key] = value
        else:
            inner = value if type(value) is dict else {str(index): item for index, item in enumerate(value)}
            flat |= flatten(path, inner, f"{prefix}{key.removesuffix('.')}.", depth + 1)
    return flat


def _flat_lines(block: LineBlock) -> list[Record] | None:
    """The usual block, with one flat record a line, is decoded in one call."""
    text = block.data.decode().rstrip()
    count = text.count("\n") + 1
    if text.count("{") == count == text.count("\n{") + 1 and "[" not in text and "\\ud" not in text.lower():
        with suppress(json.JSONDecodeError):
            records: list[Record] = DECODER.decode("[" + text.replace("\n", ",") + "]")
            if len(records) == count and set(map(type, records)) == {dict}:
                return records
    return None


class ParquetTable(Sheet):
    row_word = "row"

    def __init__(self, source: Source) -> None:
        super().__init__(source.path)
        self._source = source
        self._fields: list[pl.Expr] = []
        for index, (name, dtype) in enumerate(self._scan().collect_schema().items()):
            self._add(name, pl.nth(index), dtype, 1)
        check_width(self.path, len(self.names))
        self._height: int = self._scan().select(pl.len()).collect().item()

    def _scan(self) -> pl.LazyFrame:
        # An absolute path cannot be taken for a URL or a home folder.
        return pl.scan_parquet(self._source.file.absolute(), glob=False, hive_partitioning=False)

    def _add(self, name: str, field: pl.Expr, dtype: Any, depth: int) -> None:
        check_depth(self.path, depth)
        if isinstance(dtype, pl.Struct):
            field = field.struct.rename_fields([str(index) for index in range(len(dtype.fields))])  # not patterns
            for index, inner in enumerate(dtype.fields):
                self._add(f"{name}.{inner.name}", field.struct.field(str(index)), inner.dtype, depth + 1)
        elif not dtype.is_nested() and dtype != pl.Binary:
            if dtype == pl.Duration:
                name, field = f"{name} (ns)", field.dt.total_nanoseconds()
            elif not (dtype in (pl.Datetime, pl.Float64) or dtype.is_integer()):
                field = field.cast(pl.String)  # so a 32-bit 0.1 is 0.1, as in a CSV file
            self._fields.append(field.alias(str(len(self.names))))
            self.names.append(name.strip())

    def chunks(self, wanted: set[int]) -> Iterator[Chunk]:
        rows = self._scan().select(self._fields[index] for index in sorted(wanted))
        start, most = 0, max(_PARQUET_CELLS // len(wanted), 1 << 14)
        while start < self._height:
            part = rows.slice(start, most if start else 1 << 13).collect()
            yield Chunk(part.with_columns(line_numbers(start + 1, part.height)), (start + part.height) / self._height)
            start += part.height
