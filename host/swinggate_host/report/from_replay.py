"""The report of a replay."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from swinggate_host.report.gaps import add_gap_tables
from swinggate_host.report.inventories import InventoryView
from swinggate_host.report.page import Cell, Section, Table, write_page
from swinggate_host.report.series import Floats, Times
from swinggate_host.report.signals import ComparedView, SignalView, rows_for_each
from swinggate_host.simulation.run import Simulation
from swinggate_host.wire.description import Channel

CELLS_AT_ONCE = 1 << 18  # samples in hand, over all signals


class ReplayReport:
    """Give it each of the simulation's tables as it is decoded."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.signals: dict[str, SignalView] = {}
        self.inventories: dict[str, InventoryView] = {}  # by asset
        channels: dict[str, Channel] = {}
        for stream in simulation.plan.builder.streams:
            for channel in stream.channels:
                channels.setdefault(channel.description.name, channel.description)
        most_rows = rows_for_each(len(channels))
        for name, description in channels.items():
            if description.kind == "report":
                self.inventories[name] = InventoryView(name, description)
            elif description.kind == "number" and description.deviation:
                samples = self._samples(description, CELLS_AT_ONCE // len(channels))
                self.signals[name] = ComparedView(description, most_rows, samples)
            else:
                self.signals[name] = SignalView(name, [description], most_rows)

    def add(self, table: pl.DataFrame) -> pl.DataFrame:
        for asset, inventory in self.inventories.items():
            own = table.filter(pl.col("asset") == asset, ~pl.col("signal").is_in(list(self.signals)))
            inventory.add(own, inventory.channel)
        points = table.drop("asset", "point", "reading")
        for (name,), own in points.partition_by("signal", as_dict=True, include_key=False).items():
            if name in self.signals:
                self.signals[name].add(own, self.signals[name].channel)
        return table

    def _samples(self, channel: Channel, at_once: int) -> Iterator[tuple[Times, Floats]]:
        """Small chunks are joined, since each costs the same few dozen calls."""
        simulation, resolution = self.simulation, Fraction(channel.resolution)
        tick_us = int(simulation.plan.builder.tick * 10**6)
        chunks = simulation.samples.chunks(channel.name)
        while True:
            group, size = [], 0
            while size <= at_once and (chunk := next(chunks, None)):
                group.append((chunk.ticks, chunk.steps, chunk.bad))
                size += len(chunk.ticks)
            if not group:
                return
            ticks, steps, bad = map(np.concatenate, zip(*group, strict=True))
            values = (steps + float(channel.bias)) * float(resolution.numerator) / float(resolution.denominator)
            values[bad] = np.nan
            yield ticks * tick_us + simulation.origin_ns // 1000, values

    def write(self, path: Path, title: str, summary: dict[str, Any], warnings: list[str]) -> None:
        section = Section(self.simulation.plan.header.name)
        section.signals = [view.content() for view in self.signals.values()]
        section.inventories = [view.content() for view in self.inventories.values()]
        for signal in section.signals:
            measured = summary["signals"].get(signal["name"], {})
            signal |= {key: measured.get(key) for key in ("samples", "max_error", "bad", "inside_min_interval")}
        section.warnings = warnings
        _add_totals(section, summary)
        add_gap_tables(section)
        counters: list[list[Cell]] = [
            [adapter, counter, count]
            for adapter, counts in summary["adapters"].items()
            for counter, count in counts.items()
            if count
        ]
        remark = "" if counters else "No adapter counted an error, or a skipped, late or discarded reading."
        section.tables.append(Table("Adapters", ["Adapter", "Counter", "Count"], counters, [remark]))
        write_page(path, title, [section])


def _add_totals(section: Section, summary: dict[str, Any]) -> None:
    signals = summary["signals"].values()
    samples, kept = (sum(signal[key] for signal in signals) for key in ("samples", "kept"))
    if samples:
        section.facts |= {"Samples": f"{samples:,}", "Points kept": f"{kept:,}"}
    section.facts["Bytes on the wire"] = f"{summary['data_bytes']:,}"
    if samples:
        section.facts["Bits a sample"] = f"{8 * summary['data_bytes'] / samples:.3g}"
    if shares := [signal["max_error"] / signal["deviation"] for signal in signals if signal["deviation"]]:
        is_over = any(signal["deviation"] and signal["max_error"] > signal["deviation"] for signal in signals)
        name = "Worst error, OVER the deviation" if is_over else "Worst error, of deviation"
        section.facts[name] = f"{max(shares):.1%}"
        section.alerts += [name] * is_over
