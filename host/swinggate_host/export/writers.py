"""Writes tables as CSV, JSON Lines, Parquet or a plain SQLite table."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import timedelta, tzinfo
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from swinggate_common.errors import Failure, UserError
from swinggate_common.files import STANDARD_OUTPUT, replacing, writing
from swinggate_host.wire.table import SCHEMA

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.6f"
STORE = ".sqlite"
POINT_COLUMNS = ("time", "signal", "value", "text", "quality")
_SQL_TYPES: dict[pl.DataType, str] = {pl.Float64(): "REAL", pl.Int64(): "INTEGER"}


def check_output(path: Path | None) -> None:
    if path and _format_of(path) not in _WRITERS:
        raise UserError(f"cannot tell the format of {path}. End its name with .csv, .jsonl, .parquet or .sqlite.")


def _format_of(path: Path) -> str:
    return ".csv" if path == STANDARD_OUTPUT else path.suffix.lower()


def write_points(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    """Each table has the columns of `table.SCHEMA`."""
    tables = iter(tables)
    tables = chain([next(tables, SCHEMA.to_frame())], tables)
    match _format_of(path):
        case ".csv":
            _write_cells(path, map(_point_cells, tables))
        case ".jsonl":
            _write_lines(path, map(json_readings, tables))
        case _:
            write_rows(path, (table.select(POINT_COLUMNS) for table in tables))


def write_rows(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    """At least one table, all with the same columns: `time`, then numbers and texts."""
    _WRITERS[_format_of(path)](path, tables)


def as_decimal(values: pl.Series) -> pl.Series:
    """Plain digits, without an exponent or a trailing `.0`."""
    text = values.cast(pl.String).str.strip_suffix(".0")
    odd = text.str.contains("e", literal=True).arg_true()
    if len(odd):
        text.scatter(odd, [np.format_float_positional(value, trim="-") for value in values.gather(odd)])
    return text


def as_spreadsheet_text(text: pl.Expr) -> pl.Expr:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    risky = text.str.contains(r"^[\s']*[=+\-@]|^[\t\r]") & ~text.str.contains(r"^[-+]?\d+(\.\d+)?$")
    return pl.when(risky).then("'" + text).otherwise(text)


def each_distinct(texts: pl.Series, convert: Callable[[str], str]) -> pl.Series:
    """Names and labels repeat, so each is converted once."""
    distinct = texts.drop_nulls().unique()
    return _replaced(texts, distinct, pl.Series(map(convert, distinct), dtype=pl.String))


def json_value(table: pl.DataFrame, spell: Callable[[pl.Series], pl.Series] = as_decimal) -> pl.Series:
    """A number, a string, or null for a gap marker."""
    return spell(table["value"]).fill_null(quoted(table["text"])).fill_null("null")


def quoted(texts: pl.Series) -> pl.Series:
    return each_distinct(texts, json.dumps)


def iso_times(times: pl.Series) -> pl.Series:
    if times.dtype == SCHEMA["time"]:
        return times.dt.replace_time_zone(None).dt.strftime(TIME_FORMAT + "Z")
    return times.dt.strftime(TIME_FORMAT + "%:z")


def in_zone(table: pl.DataFrame, zone: tzinfo) -> pl.DataFrame:
    """The same instants. A column cannot have a fixed offset of part of an hour, so that leaves it in UTC."""
    offset = zone.utcoffset(None)
    hours, rest = divmod(offset or timedelta(), timedelta(hours=1))
    name = str(zone) if offset is None else f"Etc/GMT{-hours:+}" if hours and not rest and -12 <= hours <= 14 else "UTC"
    return table.with_columns(table["time"].cast(pl.Datetime("us", name)))


def json_readings(table: pl.DataFrame, spell: Callable[[pl.Series], pl.Series] = as_decimal) -> pl.Series:
    """Fledge readings. A gap is a null, and a reading with any point not good also has `quality`."""
    point = quoted(table["point"]) + ": "
    flagged = pl.when(pl.col("quality") != "good").then(point + quoted(table["quality"]))
    pair = point + json_value(table, spell)
    readings = table.select("time", "reading", asset=quoted(table["asset"]), pair=pair, flagged=flagged)
    if readings["reading"].n_unique() < len(readings):
        joined = pl.col("pair", "flagged").str.join(", ")
        readings = readings.group_by("reading", maintain_order=True).agg(pl.first("time", "asset"), joined)
    line = pl.concat_str(
        pl.lit('{"timestamp": "'),
        iso_times(readings["time"]),
        pl.lit('", "asset": '),
        "asset",
        pl.lit(', "readings": {'),
        "pair",
        pl.when(pl.col("flagged") != "").then('}, "quality": {' + pl.col("flagged")).otherwise(pl.lit("")),
        pl.lit("}}"),
    )
    return readings.select(line).to_series()


def _replaced(texts: pl.Series, distinct: pl.Series, converted: pl.Series) -> pl.Series:
    return texts if converted.equals(distinct) else texts.replace(distinct, converted)


def _guarded(texts: pl.Series) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    return _replaced(texts, distinct, pl.select(as_spreadsheet_text(pl.lit(distinct))).to_series())


def _point_cells(table: pl.DataFrame) -> pl.DataFrame:
    value = as_decimal(table["value"]).fill_null(_guarded(table["text"]))
    return table.select("time", signal=_guarded(table["signal"]), value=value, quality="quality")


def _write_cells(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    with writing(path) as file:
        for index, table in enumerate(tables):
            if index == 0:
                heading = _guarded(pl.Series(table.columns)).to_frame().transpose()
                heading.write_csv(file, include_header=False)
            table.with_columns(iso_times(table["time"])).write_csv(file, include_header=False)


def _write_lines(path: Path, batches: Iterable[pl.Series]) -> None:
    with writing(path) as file:
        for lines in batches:
            lines.to_frame().write_csv(file, include_header=False, quote_style="never")


def _spelled(table: pl.DataFrame, spell_text: Callable[[pl.Series], pl.Series]) -> list[pl.Series]:
    """The columns after `time`, as text."""
    columns = table.get_columns()[1:]
    return [(spell_text if each.dtype == pl.String else as_decimal)(each).alias(each.name) for each in columns]


def _write_csv(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    _write_cells(path, (pl.DataFrame([table["time"], *_spelled(table, _guarded)]) for table in tables))


def _write_json_lines(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    def lines(table: pl.DataFrame) -> pl.Series:
        pairs = [f", {json.dumps(each.name)}: " + each.fill_null("null") for each in _spelled(table, quoted)]
        return pl.select(pl.concat_str('{"time": "' + iso_times(table["time"]) + '"', *pairs, pl.lit("}"))).to_series()

    _write_lines(path, map(lines, tables))


def _write_parquet(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    with writing(path) as file, TemporaryDirectory() as folder:
        parts: list[Path] = []
        for table in tables:
            parts.append(Path(folder, str(len(parts))))
            table.write_ipc(parts[-1], compression="lz4")
        pl.scan_ipc(parts).sink_parquet(file)


def _write_sqlite(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    def definition(column: pl.Series) -> str:
        return '"{}" {}'.format(column.name.replace('"', '""'), _SQL_TYPES.get(column.dtype, "TEXT"))

    try:
        with replacing(path) as scratch, closing(sqlite3.connect(scratch)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            for index, table in enumerate(tables):
                if index == 0:
                    database.execute(f"CREATE TABLE data ({', '.join(map(definition, table.get_columns()))})")
                columns = [iso_times(table["time"]), *table.get_columns()[1:]]
                rows = zip(*(column.to_list() for column in columns), strict=True)
                database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(columns))})", rows)
    except sqlite3.Error as error:
        raise Failure(f"cannot write {path} as SQLite: {error}. Try fewer signals, or .parquet.") from None


_WRITERS = {".csv": _write_csv, ".jsonl": _write_json_lines, ".parquet": _write_parquet, STORE: _write_sqlite}
