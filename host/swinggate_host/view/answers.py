"""What the live page asks of a store. Times are microseconds since 1970."""

import re
import time
from math import floor
from pathlib import Path
from typing import Any

import polars as pl

from swinggate_common.errors import UserError
from swinggate_common.units import describe_duration
from swinggate_host.collector.display import failures, queue_fill, spool_fill
from swinggate_host.collector.wifi_states import radio_of, signal_of
from swinggate_host.export.request import TOTALS, Request
from swinggate_host.export.selection import Selection, matching
from swinggate_host.export.steps import steps_of
from swinggate_host.export.writers import write_points
from swinggate_host.report.from_store import add_details, add_plots
from swinggate_host.report.gaps import Gaps
from swinggate_host.report.page import Section
from swinggate_host.store import Gateway, Store, StoredSignal
from swinggate_host.store.database import collector_lock
from swinggate_host.store.reader import as_range, as_time
from swinggate_host.store.sketch import Sketch
from swinggate_host.store.summary import Overview, Summary

COLUMNS = 700  # slices of time in a plot
ROWS_A_PLOT = 8 * COLUMNS
FEW_ROWS = 20_000  # quicker to read than a summary
MANY_ROWS = 200_000  # the most that are read one by one
MOST_DAYS, FEWEST_DAYS = 31, 7
MOST_DOWNLOADED = 2_000_000
_METERED = re.compile(r"[kMG]?(Wh|VAh|varh|J)|m3|m³|[mk]?[lL]|gal")
_RATE = re.compile(r"[kM]?(W|VA|var)|.+/h")


def state(store: Store, summary: Summary) -> dict[str, Any]:
    gateways = store.gateways()
    spans = store.extract([each.name for each in gateways]).spans.values()
    span = [min(each.first for each in spans), max(each.last for each in spans)] if spans else None
    shown = [_gateway(store, each) for each in gateways]
    progress = floor(10 * summary.progress(store)) / 10  # each change has the page ask for its plots again
    return {
        "now": time.time_ns() // 1000,
        "span": span,
        "is_collecting": collector_lock(store.path).is_taken(),
        "summarised": progress,
        "version": str([store.id, store.last_cursor(), span, progress, [each["heard"] for each in shown]]),
        "gateways": shown,
    }


def _gateway(store: Store, gateway: Gateway) -> dict[str, Any]:
    status = next(iter(store.health(gateway.name, 1)), None)
    facts, failed = {"Board": gateway.board}, failures(status) if status else {}
    if status:
        facts |= {"Up": describe_duration(status.uptime), "Queue": queue_fill(status)}
        if status.spool_size or status.spool_used:
            facts["Spool"] = spool_fill(status)
        if link := radio_of(status):
            facts["Wi-Fi"] = signal_of(link)
    sql = "SELECT signal, coalesce(text, value), quality, time_us FROM live WHERE +gateway = ? ORDER BY time_us"
    latest = {name: rest for name, *rest in store.query(sql, gateway.name)}
    states = {
        "captured": not gateway.heard,
        "quiet": gateway.is_quiet,
        "failed": failed,
        "catching up": status and status.spool_used,
        "ok": True,
    }
    return {
        "name": gateway.name,
        "state": next(name for name, holds in states.items() if holds),
        "heard": gateway.heard and as_range(gateway.heard, None)[0],
        "facts": facts,
        "failures": failed,
        "signals": [
            {
                "name": each.name,
                "kind": each.kind,
                "unit": each.unit,
                "is_alarm": each.channel.alarm,
                "total": _usual_total(each),
                "latest": None if each.kind == "report" else latest.get(each.name),
            }
            for each in store.signals([gateway.name])
        ],
    }


def _usual_total(signal: StoredSignal) -> str | None:
    if signal.kind == "boolean":
        return "time-on"
    if signal.channel.from_boot or _METERED.fullmatch(signal.unit):
        return "delta"
    return "integral" if _RATE.fullmatch(signal.unit) else None


def section(store: Store, summary: Summary, gateway: str, names: list[str], start: int, end: int) -> Section:
    """The plots of these signals; or with none named, all of them and the details, which wait for the summary."""
    signals = [each for each in store.signals([gateway]) if each.name in names or not names]
    found = Section(gateway, (start, end))
    _add_lines(found, store, summary, [each.name for each in signals if each.kind != "report"], start, end)
    for name in (each.name for each in signals if each.kind == "report"):
        if (extract := store.extract([gateway], [name])).has_at_most(MANY_ROWS, start, end):
            add_plots(found, store, extract, ROWS_A_PLOT)
        else:
            found.warnings.append(f"{name} has too many reports to add up here, and its gaps are not counted. Zoom in.")
    if not names and not any(plot.get("is_sketch") for plot in found.signals):
        add_details(found, store, next(each for each in store.gateways() if each.name == gateway))
    return found


def _add_lines(found: Section, store: Store, summary: Summary, names: list[str], start: int, end: int) -> None:
    extract, slice_us = store.extract([found.name], names), (end - start) / COLUMNS
    if extract.has_at_most(FEW_ROWS, start, end):
        add_plots(found, store, extract, ROWS_A_PLOT)
    elif summary.progress(store) == 1:
        with summary.opened() as cache:
            overview = Overview(store, found.name, names, cache, slice_us)
            add_plots(found, store, overview, ROWS_A_PLOT)
        for plot in found.signals:
            plot["summarised"] = overview.slices_us.get(plot["signal"], 0)
            plot["lacks_gaps"] = plot["signal"] in overview.lacking_gaps
    elif extract.has_at_most(MANY_ROWS, start, end):
        add_plots(found, store, extract, ROWS_A_PLOT)
    else:
        add_plots(found, store, Sketch(store, found.name, names, slice_us), ROWS_A_PLOT)
        for plot in found.signals:
            plot |= {"is_sketch": True, "gaps": Gaps().content()}


def daily_totals(store: Store, gateway: str, signal: str, method: str, zone: str, start: int, end: int) -> object:
    """As `export --every 1d --wide` gives them, for the last whole days that the range touches."""
    matching(store, "method", [method], list(TOTALS))
    options: dict[str, Any] = {"gateways": [gateway], "signals": [signal], "method": method, "wide": True}
    daily = Request.parse(None, None, "1d", None, zone, **options)
    assert daily.every
    days = steps_of(daily.every, daily.zone, end - (MOST_DAYS + 1) * daily.every.microseconds, end)
    last = int(days.cell_at(end - 1))
    first = min(max(int(days.cell_at(start)), last + 1 - MOST_DAYS), last + 1 - FEWEST_DAYS)
    start_time, end_time = (as_time(int(days.start_of(day))) for day in (first, last + 1))
    table = pl.concat(Selection(store, Request.parse(start_time, end_time, "1d", None, zone, **options)).wide_tables())
    return {"columns": table.columns[2:], "days": table.with_columns(pl.col("time").to_physical()).rows()}


def write_download(path: Path, store: Store, gateway: str, names: list[str], start: int, end: int) -> None:
    """As `export` writes it."""
    selection = Selection(store, Request([gateway], names or None, as_time(start), as_time(end)))
    if not store.extract([gateway], names or None).has_at_most(MOST_DOWNLOADED, start, end):
        raise UserError(f"there are over {MOST_DOWNLOADED:,} points in view. Zoom in, or use `swinggate export`.")
    write_points(path, selection.long_tables())
