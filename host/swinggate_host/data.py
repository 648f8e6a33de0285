"""A store's data as polars data frames. docs/export.md has examples."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from os import PathLike
from pathlib import Path

import polars as pl

from swinggate_common.errors import UserError
from swinggate_host.export.request import Request
from swinggate_host.export.selection import LONG_SCHEMA, Selection
from swinggate_host.export.writers import in_zone
from swinggate_host.store import open_store

__all__ = ["UserError", "read"]


def read(
    db: str | PathLike[str],
    signals: str | Iterable[str] | None = None,
    *,
    gateways: str | Iterable[str] | None = None,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    last: str | timedelta | None = None,
    every: str | timedelta | None = None,
    method: str | None = None,
    timezone: str | None = None,
    wide: bool = False,
    label: str | None = None,
    window: str | timedelta | None = None,
    balance: bool = False,
    split: float | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """What `swinggate export` writes, given the flags of the same names. A mistake raises UserError.

    The columns are `time`, `gateway`, `signal`, `value`, `text` and `quality`; or, if `wide` or with a `window`,
    one for each signal.
    """
    rest = {"method": method, "wide": wide, "label": label, "balance": balance, "split": split, "seed": seed}
    names = {"gateways": _names(gateways), "signals": _names(signals)}
    request = Request.parse(start, end, every, window, timezone, last, **names, **rest)
    with open_store(Path(db)) as store, store.at_one_moment():
        selection = Selection(store, request)
        if request.is_wide:
            return pl.concat(selection.wide_tables())
        tables = [*selection.long_tables()] or [in_zone(LONG_SCHEMA.to_frame(), request.zone)]
    return pl.concat(table["time", "gateway", "signal", "value", "text", "quality"] for table in tables)


def _names(names: str | Iterable[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)
