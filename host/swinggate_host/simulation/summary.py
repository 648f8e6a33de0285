"""What `simulate` says of a replay."""

from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from swinggate.core.labels import LONGEST_LABEL
from swinggate_common.terminal import print_table, printable
from swinggate_host.model.parts import Signal
from swinggate_host.plan.outage import cover, describe_cover, live_bytes
from swinggate_host.simulation.from_flags import CATEGORY
from swinggate_host.simulation.run import Simulation
from swinggate_host.wire.shares import TOTAL, as_amounts, under_represented

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Totals:
    """Adds up the inventories' reports as they are decoded."""

    def __init__(self, simulation: Simulation) -> None:
        channels = simulation.plan.builder.channels
        self.reports = {
            channel.description.asset: channel.description
            for channel in channels
            if channel.description.kind == "report"
        }
        self.amounts: dict[str, dict[str, float]] = {asset: {} for asset in self.reports}

    def add(self, table: pl.DataFrame) -> pl.DataFrame:
        for asset, channel in self.reports.items():
            entries = as_amounts(table.filter(pl.col("asset") == asset), channel)
            amounts = self.amounts[asset]
            for point, amount in entries.select("point", "value").group_by("point", maintain_order=True).sum().rows():
                amounts[point] = round(amounts.get(point, 0) + amount, 6)
        return table


def summarise(simulation: Simulation, totals: Totals, zone: str) -> dict[str, Any]:
    """Call it once the tables are decoded."""
    builder, samples = simulation.plan.builder, simulation.samples
    spans = [feed.span for feed in simulation.feeds.values() if feed.span]
    first, last = (
        EPOCH + timedelta(microseconds=simulation.origin_ns // 1000 + int(ticks * builder.tick * 10**6))
        for ticks in (min(span[0] for span in spans), max(span[1] for span in spans))
    )
    signals = {
        name: {
            "samples": samples.counts[name],
            "kept": meter.kept,
            "max_error": meter.max_error,
            "deviation": meter.channel.deviation and float(meter.channel.deviation),
            "door": meter.channel.door,
            "resolution": float(meter.channel.resolution),
            "unit": meter.channel.unit,
            "bad": samples.bad_counts[name],
            "gaps": meter.gaps,
            "inside_min_interval": meter.exempt,
        }
        for name, meter in simulation.meters.items()
    }
    adapters: dict[str, dict[str, Any]] = {}
    for planned, adapter in zip(simulation.plan.adapters, simulation.gateway.router.adapters, strict=True):
        counters = adapters.setdefault(planned.name, {})
        counts = {
            "errors": adapter.errors,
            "skipped": adapter.skipped,
            **dict(zip(planned.counters, adapter.counters, strict=False)),
        }
        for counter, count in counts.items():
            counters[counter] = counters.get(counter, 0) + count
        if adapter.error:
            counters["last error"] = adapter.error.decode(errors="replace")
    return {
        "signals": signals,
        "data_bytes": simulation.capture.data_bytes,
        "outputs": _outputs(simulation, (last - first).total_seconds()),
        "first_time": _iso(first),
        "last_time": _iso(last),
        "timezone": zone,
        "inventories": totals.amounts,
        "adapters": adapters,
    }


def _outputs(simulation: Simulation, seconds: float) -> dict[str, dict[str, Any]]:
    """The outage that each link's spool would cover, at this recording's average rate."""
    builder, found = simulation.plan.builder, {}
    boots = {boot.hello.description.output: boot for boot in simulation.capture.boots}
    for stream in builder.streams:
        if stream.spool and stream.description and seconds > 0:
            boot = boots[stream.description.output]
            live = live_bytes(sum(frame.size for frame in boot.frames.values()), boot.hello.counts, stream.frame_size)
            if spool := cover(builder, stream, live / seconds):
                found[stream.description.output] = spool.facts()
    return found


def warnings_of(simulation: Simulation) -> list[str]:
    found = list(simulation.plan.builder.warnings)
    for planned, adapter in zip(simulation.plan.adapters, simulation.gateway.router.adapters, strict=True):
        if adapter.errors:
            found.append(f"{planned.name} failed, and its results have a gap: {adapter.error.decode(errors='replace')}")
    for asset, feed in simulation.feeds.items():
        told = set()  # a column that is both compressed and counted has two points
        for signal in asset.recorded:
            column = asset.columns[signal.point]
            if (count := feed.unfit[signal.at]) and (column, count) not in told:
                told.add((column, count))
                fate = "count under (other)" if signal.table and signal.point == CATEGORY else "are flagged as bad"
                found.append(f"{count:,} values of {column!r} {_why_unfit(signal)}, and {fate}.")
    return found


def _why_unfit(signal: Signal) -> str:
    if table := signal.table:
        room = f"{table.capacity:,} labels of up to {LONGEST_LABEL} bytes, and {table.text_size:,} bytes in all"
        return f"are past its table of labels ({room})"
    low, high = (float((steps + signal.bias) * signal.resolution) for steps in signal.reach)
    return f"do not fit its range ({low:.10g} to {high:.10g}, in steps of {float(signal.resolution):g})"


def print_summary(summary: dict[str, Any]) -> None:
    signals = summary["signals"]
    rows = [
        [
            name,
            f"{facts['samples']:,}",
            f"{facts['kept']:,}",
            f"{facts['deviation']:g}" if facts["deviation"] else "-",
            "-" if facts["max_error"] is None else f"{facts['max_error']:.6g}",
            _remarks(facts),
        ]
        for name, facts in signals.items()
    ]
    if rows:
        print_table(["signal", "samples", "points kept", "deviation", "worst error", ""], rows, "lrrrrl")
        print()
    for asset, amounts in summary["inventories"].items():
        total, scarce = amounts.get(TOTAL) or 1, under_represented(amounts)
        shares = [
            [name, f"{amount:,.10g}", f"{amount / total:.1%}", "under-represented" if name in scarce else ""]
            for name, amount in amounts.items()
        ]
        print_table([asset, "in all", "share", ""], shares, "lrrl")
        print()
    for name, counters in summary["adapters"].items():
        if counted := [f"{counter}: {count}" for counter, count in counters.items() if count]:
            print(printable(f"{name}: {', '.join(counted)}"))
    samples = sum(facts["samples"] for facts in signals.values())
    each = f", {8 * summary['data_bytes'] / samples:.3g} bits a sample" if samples else ""
    print(f"{summary['data_bytes']:,} bytes on the wire{each}")
    for name, facts in summary["outputs"].items():
        print(printable(f"{name}: at this rate its {describe_cover(facts)}"))
    print(f"{summary['first_time']} to {summary['last_time']} (times read as {summary['timezone']})")


def _remarks(facts: dict[str, Any]) -> str:
    remarks = [f"{facts[key]:,} {key.replace('_', ' ', 1)}" for key in ("bad", "inside_min_interval") if facts[key]]
    if facts["deviation"] and facts["max_error"] > facts["deviation"]:
        remarks.append(f"misses: {facts['max_error'] / facts['deviation']:.2f} times the deviation")
    return ", ".join(remarks)


def _iso(time: datetime) -> str:
    return time.isoformat(timespec="microseconds").replace("+00:00", "Z")
