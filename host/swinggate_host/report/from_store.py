"""The report of a store."""

import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from swinggate_common.units import describe_duration
from swinggate_host.report.inventories import InventoryView
from swinggate_host.report.page import Section, Table, write_page
from swinggate_host.report.signals import SignalView, rows_for_each
from swinggate_host.store import Gateway, Store, StoredSignal
from swinggate_host.store.extract import Extract
from swinggate_host.store.notes import Status
from swinggate_host.store.reader import as_range, as_time
from swinggate_host.store.signals import titles
from swinggate_host.wire.description import Channel

LATEST = 200  # losses and log lines that are listed
Span = tuple[datetime | None, datetime | None]


def write_store_report(path: Path, store: Store, signals: list[StoredSignal], span: Span) -> None:
    most_rows = rows_for_each(len(signals))
    sections = [
        _section(store, gateway, own, span, most_rows)
        for gateway in store.gateways()
        if (own := [signal for signal in signals if signal.gateway == gateway.name])
    ]
    write_page(path, f"{sections[0].name} in {store.path.name}" if len(sections) == 1 else store.path.name, sections)


def _section(store: Store, gateway: Gateway, signals: list[StoredSignal], span: Span, most_rows: int) -> Section:
    low, high = as_range(*span)
    section = Section(gateway.name, (low if span[0] else None, high if span[1] else None))
    others, reports = ([each.name for each in signals if (each.kind == "report") == wanted] for wanted in (False, True))
    # A line that crosses an end of the span needs the point beyond it. An inventory must not count that one.
    section.signals = _plots(store.extract([gateway.name], others), low, high, most_rows, neighbours=True)
    section.inventories = _plots(store.extract([gateway.name], reports), low, high, most_rows, neighbours=False)
    statuses = [status for status in store.health(gateway.name) if low <= status.time_us < high]
    lost, section.tables = _losses(store, gateway.name, {signal.name for signal in signals}, low, high)
    section.facts = {
        "Points stored": f"{sum(signal['kept'] for signal in section.signals):,}",
        "Points lost": f"{lost:,}",
        "Gaps": f"{sum(signal['gaps'] for signal in section.signals):,}",
        "Boots": f"{gateway.boots:,}",
        "Board": gateway.board,
    }
    if gateway.accuracy:
        section.facts["Latest times good to"] = describe_duration(gateway.accuracy)
    if statuses:
        _add_health(section, statuses)
    else:
        section.tables.append(
            Table("Adapters", [], [], "No health report is stored for this time. Only `collect` stores them.")
        )
    lines = [line for line in store.log(gateway.name) if low <= line.time.timestamp() * 1e6 < high]
    if lines:
        section.tables.append(
            Table("Board log", ["Time", "Text"], [[_clock(each.time), each.text] for each in lines[-LATEST:]])
        )
    return section


def _plots(extract: Extract, start: int, end: int, most_rows: int, neighbours: bool) -> list[dict[str, Any]]:
    """One for each quantity that each signal was."""
    channels = defaultdict(list)
    for form in extract.forms(start, end):
        channels[form.name, form.quantity].append(form.channel)
    views = {
        key: InventoryView(title, channels[key][-1])
        if key[1].kind == "report"
        else SignalView(title, channels[key], most_rows)
        for key, title in titles(channels).items()
    }
    for form, points in extract.stretches(start, end, neighbours):
        if view := views.get((form.name, form.quantity)):
            view.add(points, form.channel)
    return [view.content() for view in views.values()]


def _losses(store: Store, gateway: str, signals: set[str], low: int, high: int) -> tuple[int, list[Table]]:
    """The points lost, and the tables. SQLite adds them up, since a failing sensor can leave millions of gaps."""
    own = """
        FROM losses WHERE gateway = ?1 AND signal IN (SELECT value FROM json_each(?2))
        AND start_us < ?4 AND (start_us >= ?3 OR coalesce(end_us, ?4) > ?3)
    """
    parameters = gateway, json.dumps(list(signals)), low, high
    totals = store.query(f"SELECT signal, reason, count(*), sum(points) {own} GROUP BY 1, 2", *parameters)
    if not totals:
        return 0, [Table("Losses", [], [], "Nothing was lost, and no signal has a gap.")]
    latest = store.query(
        f"SELECT signal, reason, points, start_us, end_us {own} ORDER BY id DESC LIMIT {LATEST}", *parameters
    )
    rows = [
        [
            signal,
            reason,
            points,
            _clock(as_time(start)),
            "not ended" if end is None else describe_duration(max(0, end - start) / 1e6),
        ]
        for signal, reason, points, start, end in latest
    ]
    return sum(points or 0 for *_, points in totals), [
        Table("Losses", ["StoredSignal", "Reason", "Gaps", "Points lost"], totals),
        Table("Latest gaps", ["StoredSignal", "Reason", "Points lost", "From", "Length"], rows),
    ]


def _add_health(section: Section, statuses: list[Status]) -> None:
    gauges = {
        ("Queue in use", "%"): [100 * each.queue_used / max(1, each.queue_size) for each in statuses],
        ("Free heap", "KB"): [each.free_heap / 1024 for each in statuses],
        ("Longest loop pass", "ms"): [each.longest_pass_us / 1000 for each in statuses],
    }
    times = np.array([each.time_us for each in statuses])
    restarts = np.flatnonzero(np.diff([each.uptime for each in statuses]) < 0) + 1
    for (name, unit), values in gauges.items():
        channel = Channel(name, "", "", unit=unit)
        view = SignalView(name, [channel], 2 * len(statuses))
        with_gaps = np.insert(np.round(values, 3), restarts, np.nan)
        points = pl.DataFrame({"time": np.insert(times, restarts, times[restarts]), "value": with_gaps})
        view.add(points.with_columns(quality=pl.lit("good")), channel)
        section.gauges.append(view.content())
    last = statuses[-1]
    remark = (
        f"As of {_clock(as_time(last.time_us))}, {describe_duration(last.uptime)} after a boot."
        f" Frames dropped from the queue: {last.dropped_frames:,}; damaged on the line: {last.rejected_frames:,}."
    )
    rows: list[list[str | float | None]] = [
        [
            each.name,
            f"{each.role} {each.type}",
            each.state,
            each.processed,
            each.skipped,
            each.errors,
            ", ".join(f"{counter}: {count:,}" for counter, count in each.counters.items() if count),
            each.error or each.note,
        ]
        for each in last.adapters
    ]
    headings = ["Adapter", "Type", "State", "Processed", "Skipped", "Errors", "Counters", "Last error or note"]
    section.tables.append(Table("Adapters", headings, rows, remark))


def _clock(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat(" ", "seconds")
