"""Writes tables of points as CSV, JSON Lines or Parquet."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np
import polars as pl

from swinggate_host.files import replacing
from swinggate_host.table import SCHEMA
from swinggate_sim.errors import UserError

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.6fZ"
STORE = ".sqlite"


def check_output(path: Path | None) -> None:
    if path and path.suffix.lower() not in (*_WRITERS, STORE):
        raise UserError(f"cannot tell the format of {path}. End its name with {', '.join(_WRITERS)} or {STORE}.")


def write_points(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    """Each table has the columns of `table.SCHEMA`."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        _WRITERS[path.suffix.lower()](file, tables)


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


def _each_distinct(texts: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Names and labels repeat, so each is converted once."""
    distinct = texts.drop_nulls().unique()
    converted = convert(distinct)
    return texts if converted.equals(distinct) else texts.replace(distinct, converted)


def _guarded(texts: pl.Series) -> pl.Series:
    return _each_distinct(texts, lambda distinct: pl.select(as_spreadsheet_text(pl.lit(distinct))).to_series())


def _quoted(texts: pl.Series) -> pl.Series:
    return _each_distinct(texts, lambda distinct: pl.Series(map(json.dumps, distinct), dtype=pl.String))


def _write_csv(file: BinaryIO, tables: Iterable[pl.DataFrame]) -> None:
    file.write(b"time,signal,value,quality\n")
    for table in tables:
        table.select(
            pl.col("time").dt.replace_time_zone(None),
            signal=_guarded(table["signal"]),
            value=as_decimal(table["value"]).fill_null(_guarded(table["text"])),
            quality="quality",
        ).write_csv(file, include_header=False, datetime_format=TIME_FORMAT)


def _write_json_lines(file: BinaryIO, tables: Iterable[pl.DataFrame]) -> None:
    """Fledge readings. A gap is a null, and a reading with any point not good also has `quality`."""
    for table in tables:
        point = _quoted(table["point"]) + ": "
        value = as_decimal(table["value"]).fill_null(_quoted(table["text"])).fill_null("null")
        flagged = pl.when(pl.col("quality") != "good").then(point + _quoted(table["quality"]))
        readings = table.select("time", "reading", asset=_quoted(table["asset"]), pair=point + value, flagged=flagged)
        if readings["reading"].n_unique() < len(readings):
            joined = pl.col("pair", "flagged").str.join(", ")
            readings = readings.group_by("reading", maintain_order=True).agg(pl.first("time", "asset"), joined)
        line = pl.concat_str(
            pl.lit('{"timestamp": "'),
            pl.col("time").dt.strftime(TIME_FORMAT),
            pl.lit('", "asset": '),
            "asset",
            pl.lit(', "readings": {'),
            "pair",
            pl.when(pl.col("flagged") != "").then('}, "quality": {' + pl.col("flagged")).otherwise(pl.lit("")),
            pl.lit("}}"),
        )
        readings.select(line).write_csv(file, include_header=False, quote_style="never")


def _write_parquet(file: BinaryIO, tables: Iterable[pl.DataFrame]) -> None:
    columns = ("time", "signal", "value", "text", "quality")
    with TemporaryDirectory() as folder:
        parts = [Path(folder, "empty")]
        SCHEMA.to_frame().select(columns).write_ipc(parts[0])
        for table in tables:
            parts.append(Path(folder, str(len(parts))))
            table.select(columns).write_ipc(parts[-1], compression="lz4")
        pl.scan_ipc(parts).sink_parquet(file)


_WRITERS = {".csv": _write_csv, ".jsonl": _write_json_lines, ".parquet": _write_parquet}
