"""A store's sections: for its report, and for the live page."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from swinggate_common.units import describe_duration
from swinggate_host.collector.display import merged
from swinggate_host.collector.wifi_states import radio_of, signal_of
from swinggate_host.report.gaps import LATEST, Gaps, add_gap_tables
from swinggate_host.report.inventories import InventoryView
from swinggate_host.report.page import Cell, Section, Table, write_page
from swinggate_host.report.signals import SignalView, rows_for_each
from swinggate_host.store import Gateway, Store, StoredSignal
from swinggate_host.store.clock import FOREVER
from swinggate_host.store.extract import Extract
from swinggate_host.store.notes import Status
from swinggate_host.store.reader import as_range
from swinggate_host.store.signals import titles
from swinggate_host.wire.description import Channel


def write_store_report(path: Path, store: Store, signals: list[StoredSignal], start: int, end: int) -> None:
    most_rows, sections = rows_for_each(len(signals)), []
    for gateway in store.gateways():
        if own := [signal.name for signal in signals if signal.gateway == gateway.name]:
            section = Section(gateway.name, (start if start > -FOREVER else None, end if end < FOREVER else None))
            add_plots(section, store, store.extract([gateway.name], own), most_rows)
            add_details(section, store, gateway)
            sections.append(section)
    write_page(path, f"{sections[0].name} in {store.path.name}" if len(sections) == 1 else store.path.name, sections)


def add_plots(section: Section, store: Store, extract: Extract, most_rows: int) -> None:
    """One for each quantity that each signal was."""
    start, end = _range_of(section)
    channels = defaultdict(list)
    for form in extract.forms(start, end):
        channels[form.name, form.quantity].append(form.channel)
    views: dict[Any, InventoryView | SignalView] = {}
    for key, title in titles(channels).items():
        gaps = Gaps(start, end, _Losses(store, section.name, key[0]).explain)
        if key[1].kind == "report":
            views[key] = InventoryView(title, channels[key][-1], gaps)
        else:
            views[key] = SignalView(title, channels[key], most_rows, gaps)
    last = {key[0]: view for key, view in views.items()}
    for form, points in extract.stretches(start, end):
        if view := views.get((form.name, form.quantity)):
            view.add(points, form.channel)
        elif points["value"].is_null().all() and points["text"].is_null().all():  # a gap from before a change of unit
            last[form.name].add(points, last[form.name].channel)
    for view in views.values():
        (section.signals if isinstance(view, SignalView) else section.inventories).append(view.content())


def add_details(section: Section, store: Store, gateway: Gateway) -> None:
    """Its totals, its gaps and its health. Add its plots first."""
    start, end = _range_of(section)
    if not any(plot.get("summarised") for plot in section.signals):
        section.facts["Points stored"] = f"{sum(plot['kept'] for plot in section.signals):,}"
    lost = (points for plot in section.signals + section.inventories for *_, points in plot["gaps"]["totals"])
    section.facts["Points lost"] = f"{sum(filter(None, lost)):,}"
    add_gap_tables(section)
    section.facts |= {"Boots": f"{gateway.boots:,}", "Board": gateway.board}
    if gateway.accuracy:
        section.facts["Latest times good to"] = describe_duration(gateway.accuracy)
    if statuses := [status for status in store.health(gateway.name) if start <= status.time_us < end]:
        _add_gauges(section, statuses)
        _add_adapters(section, statuses[-1])
    else:
        remark = "No health report is stored for this time. Only `collect` stores them."
        section.tables.append(Table("Adapters", [], [], [remark]))
    lines = [(as_range(line.time, None)[0], line.text) for line in store.log(gateway.name)]
    rows: list[list[Cell]] = [[{"time": time}, text] for time, text in lines if start <= time < end]
    if rows:
        section.tables.append(Table("Board log", ["Time", "Text"], rows[-LATEST:]))


def _range_of(section: Section) -> tuple[int, int]:
    start, end = section.span
    return -FOREVER if start is None else start, FOREVER if end is None else end


class _Losses:
    """What the store says of a signal's lost points. It is read only if some were."""

    def __init__(self, store: Store, gateway: str, signal: str) -> None:
        self._store, self._names = store, (gateway, signal)

    @cached_property
    def _by_time(self) -> dict[int, list[tuple[str, int | None]]]:
        found = defaultdict(list)
        sql = "SELECT start_us, reason, points FROM gap_markers WHERE gateway = ? AND signal = ? AND is_loss"
        for time, reason, points in self._store.query(f"{sql} ORDER BY id DESC", *self._names):
            found[time].append((reason, points))
        return found

    def explain(self, time: int) -> tuple[str, int | None]:
        """The view has only what is final, and not the gap before a snapshot that a backlog may yet fill."""
        losses = self._by_time.get(time)
        return losses.pop() if losses else ("not yet received", None)


def _add_gauges(section: Section, statuses: list[Status]) -> None:
    gauges = {
        ("Queue in use", "%"): [100 * each.queue_used / max(1, each.queue_size) for each in statuses],
        ("Free heap", "KB"): [each.free_heap / 1024 for each in statuses],
        ("Longest loop pass", "ms"): [each.longest_pass_us / 1000 for each in statuses],
    }
    if any(each.spool_used for each in statuses):
        gauges["Spool in use", "KB"] = [each.spool_used / 1024 for each in statuses]
    if any(links := [radio_of(each) for each in statuses]):
        gauges["Wi-Fi signal", "dBm"] = [float(signal_of(link).split()[0]) if link else np.nan for link in links]
    times = np.array([each.time_us for each in statuses])
    restarts = np.flatnonzero(np.diff([each.uptime for each in statuses]) < 0) + 1
    for (name, unit), values in gauges.items():
        channel = Channel(name, "", "", unit=unit)
        view = SignalView(name, [channel], 2 * len(statuses))
        with_gaps = np.insert(np.round(values, 3), restarts, np.nan)
        points = pl.DataFrame({"time": np.insert(times, restarts, times[restarts]), "value": with_gaps})
        view.add(points.with_columns(quality=pl.lit("good")), channel)
        section.gauges.append(view.content() | {"gaps": Gaps().content(), "is_gauge": True})


def _add_adapters(section: Section, last: Status) -> None:
    remark: list[Cell] = [
        "As of ",
        {"time": last.time_us},
        f", {describe_duration(last.uptime)} after a boot."
        f" Frames dropped from the queue: {last.dropped_frames:,}; damaged on the line: {last.rejected_frames:,}.",
    ]
    rows: list[list[Cell]] = [
        [
            each.name,
            f"{each.role} {each.type}",
            state,
            each.processed,
            each.skipped,
            each.errors,
            ", ".join(f"{counter}: {count:,}" for counter, count in each.counters.items() if count),
            each.error or each.note,
        ]
        for each, state in merged(last.adapters)
    ]
    headings = ["Adapter", "Type", "State", "Processed", "Skipped", "Errors", "Counters", "Last error or note"]
    section.tables.append(Table("Adapters", headings, rows, remark))
