"""A store's data as polars data frames. docs/export.md has examples."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from fractions import Fraction
from os import PathLike
from pathlib import Path

import polars as pl

from swinggate_common.errors import UserError
from swinggate_common.units import parse_duration
from swinggate_host.export.request import Request, parse_time
from swinggate_host.export.selection import LONG_SCHEMA, Selection
from swinggate_host.store import open_store

__all__ = ["UserError", "read"]


def read(
    db: str | PathLike[str],
    signals: str | Iterable[str] | None = None,
    *,
    gateways: str | Iterable[str] | None = None,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    every: str | timedelta | None = None,
    method: str | None = None,
    wide: bool = False,
    label: str | None = None,
    balance: bool = False,
    seed: int = 0,
) -> pl.DataFrame:
    """What `swinggate export` writes, given the flags of the same names. A mistake raises UserError.

    The columns are `time`, `gateway`, `signal`, `value`, `text` and `quality`; or, if `wide`, one for each signal.
    """
    times = parse_time(start), parse_time(end)
    request = Request(_names(gateways), _names(signals), *times, _seconds(every), method, wide, label, balance, seed)
    with open_store(Path(db)) as store, store.at_one_moment():
        selection = Selection(store, request)
        if wide:
            return pl.concat(selection.wide_tables())
        tables = [LONG_SCHEMA.to_frame(), *selection.long_tables()]
    return pl.concat(tables).select("time", "gateway", "signal", "value", "text", "quality")


def _names(names: str | Iterable[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _seconds(every: str | timedelta | None) -> Fraction | None:
    if isinstance(every, timedelta):
        return Fraction(every // timedelta(microseconds=1), 10**6)
    try:
        return None if every is None else parse_duration(every)
    except ValueError as error:
        raise UserError(f"every: {error}.") from None
