"""One replay, from a plan and its recordings to a capture and the samples to hold it against."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl

from swinggate.core.gateway import Gateway, Hardware
from swinggate.maths.integers import SMALL
from swinggate_common.errors import UserError, suggest
from swinggate_common.grouping import rows_by_key
from swinggate_common.units import describe_duration, format_duration
from swinggate_host.gateway_file import GatewayFile
from swinggate_host.model.builder import Target
from swinggate_host.model.parts import Asset, Signal
from swinggate_host.plan.planner import Plan, make_plan
from swinggate_host.simulation.measure import Meter
from swinggate_host.simulation.samples import Samples, Tap
from swinggate_host.wire.capture import Capture
from swinggate_host.wire.description import Channel
from swinggate_host.wire.payload import CHANNEL
from swinggate_host.wire.stream import Rows
from swinggate_sim.feed import FedPoint, Feed
from swinggate_sim.jit import WORTH_COMPILING
from swinggate_sim.loading import load_plan
from swinggate_sim.recordings import Batch, Column, Recording
from swinggate_sim.recordings.cells import flag_stand_ins
from swinggate_sim.replay import replay
from swinggate_sim.silences import PERIODS, Silences

DAY_NS = 86400 * 10**9
BLOCK_CELLS = 1 << 15  # so that a block stays in the processor's cache
FEWEST_BLOCK_ROWS = 512  # or with many signals, the calls for each would cost more than its samples
RAW_EFFORT, FRAMED_EFFORT, REPORT_EFFORT = 5, 8, 10
MOST_EMPTY_REPORTS = 1_000_000


@dataclass
class Simulation:
    """`tables` decodes the capture, and fills in `meters` as it goes."""

    plan: Plan
    gateway: Gateway
    feeds: dict[Asset, Feed]
    samples: Samples
    contents: list[bytes]  # each serial output's bytes on the wire
    capture: Capture = field(init=False)
    meters: dict[str, Meter] = field(default_factory=dict)

    @property
    def origin_ns(self) -> int:
        return self.plan.builder.target.origin_ns or 0

    @property
    def wire_bytes(self) -> bytes:
        return b"".join(self.contents)

    def tables(self) -> Iterator[pl.DataFrame]:
        """Each signal once, as the first output that has it sent it."""
        self.capture = Capture(self.wire_bytes)
        self.meters = {}

        def measure(channels: dict[int, Channel], rows: Rows) -> None:
            for channel in channels.values():
                if channel.kind != "report" and channel.name not in self.meters:
                    self.meters[channel.name] = Meter(channel, self.samples.chunks(channel.name))
            for number, own in rows_by_key(rows[:, CHANNEL]).items():
                if channels[number].kind != "report":
                    self.meters[channels[number].name].add(rows[own])

        return self.capture.tables(measure)


def simulate(
    gateway: GatewayFile,
    recordings: dict[str | None, Recording],
    *,
    origin_ns: int | None = None,
    block_rows: int | None = None,
    compiled: bool | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Simulation:
    """`recordings` are by the name of an input or asset; the one under None stands in for all the rest.

    Tick 0 is at `origin_ns`, by default the midnight before the first row, so that windows line up with UTC.
    """
    draft = make_plan(gateway, Target(replay=True))
    batches, silences = {}, {}
    for asset, recording in _assign(draft, recordings).items():
        batches[asset.name] = _batches(asset, recording)
        if recording.has_silences and not asset.timeout:
            silences[asset.name] = Silences()
            batches[asset.name] = silences[asset.name].marked(batches[asset.name])
    firsts = {name: next(each, None) for name, each in batches.items()}
    found = [batch for batch in firsts.values() if batch]
    if not found:
        raise UserError(f"{next(iter(recordings.values())).path} has no rows to replay.")
    if origin_ns is None:
        origin_ns = min(int(batch.times[0]) for batch in found) // DAY_NS * DAY_NS
    if compiled is None:
        compiled = sum(_effort(draft, each) / max(each.progress, 1e-3) for each in found) > WORTH_COMPILING
    widest = max(len(asset.signals) for asset in draft.builder.assets)
    most_rows = max(FEWEST_BLOCK_ROWS, BLOCK_CELLS // widest)
    if all(batch.progress == 1 for batch in found):  # filling a large block with zeros would cost more than the replay
        most_rows = min(most_rows, max(len(batch.times) for batch in found) + 1)
    plan = make_plan(gateway, Target(True, block_rows or max(64, most_rows), origin_ns))
    streams = {name: chain([first], batches[name]) for name, first in firsts.items() if first}
    simulation = run_plan(plan, streams, compiled, on_progress)
    if found_silences := {span for each in silences.values() for span in each.found}:
        plan.builder.warnings.append(_describe_silences(found_silences))
    return simulation


def _describe_silences(spans: set[tuple[int, int]]) -> str:
    start, end = max(spans, key=lambda span: (span[1] - span[0], span))
    longest = f"{describe_duration((end - start) / 1e9)} from {np.datetime64(start, 'ns')!s:.19}Z"
    if len(spans) == 1:
        return f"a silence of {longest} is a gap. --bridge-silences draws the line across it."
    return (
        f"silences of over {PERIODS} periods are gaps, the longest {longest}. --bridge-silences draws the line across."
    )


def _effort(plan: Plan, batch: Batch) -> float:
    """What a batch costs without the compiler, in samples through a door."""
    builder = plan.builder
    weight = 1
    if any(adapter.type in ("sequence", "calculation") for adapter in builder.adapters):
        weight = FRAMED_EFFORT
    elif any(not channel.description.door and channel.signals[0].asset.is_input for channel in builder.channels):
        weight = RAW_EFFORT
    window = _shortest_window(plan)
    reports = max(0, int(batch.times[-1]) - int(batch.times[0])) / (window * builder.tick * 10**9) if window else 0
    return float(weight * len(batch.times) * len(batch.cells) + REPORT_EFFORT * reports)


def _shortest_window(plan: Plan) -> int:
    """In ticks, of the inventories that report by time; 0 if none does."""
    reports = [channel.signals[0].asset for channel in plan.builder.channels if channel.description.kind == "report"]
    return min((asset.period for asset in reports if asset.period), default=0)


def replay_hardware(plan: Plan) -> Hardware:
    """Its boot depends only on the plan, so that a replay always writes the same bytes."""
    return Hardware(lambda: 0, crc32(f"{plan.digest}{plan.builder.target.origin_ns}".encode()) & SMALL or 1)


def run_plan(
    plan: Plan, batches: dict[str, Any], compiled: bool, on_progress: Callable[[float], None] = lambda _: None
) -> Simulation:
    """`batches` has an iterable of Batch for some input assets, with a cell for each recorded point."""
    builder = plan.builder
    gateway: Gateway = load_plan(plan.source, builder.plugins, compiled)["build"](replay_hardware(plan))
    blocks = dict(zip(builder.assets, gateway.blocks, strict=True))
    feeds = {
        asset: _feed(plan, gateway, asset, batches[asset.name]) for asset in builder.assets if asset.name in batches
    }
    samples = Samples()
    sent = {signal for stream in builder.streams for channel in stream.channels for signal in channel.signals}
    taps = []
    for asset, block in blocks.items():
        if signals := [signal for signal in asset.signals if signal in sent and not signal.in_report]:
            taps.append(tap := Tap(samples, signals, feeds.get(asset)))
            tap.follow(gateway.router, block)
    adapters: dict[Any, Any] = dict(zip(plan.adapters, gateway.router.adapters, strict=True))
    contents = [bytearray() for _ in builder.streams]
    for stream, content in zip(builder.streams, contents, strict=True):
        adapters[stream.output].sink = lambda buffer, length, content=content: content.extend(buffer[:length])
    replay(gateway.router, list(feeds.values()), on_progress, _report_limit(plan, list(feeds.values())))
    for stream in builder.streams:
        adapters[stream.output].close()
    for tap in taps:
        tap.flush()
        if tap.errors:
            raise OSError(f"cannot keep the samples in a temporary file: {tap.error.decode(errors='replace')}")
    return Simulation(plan, gateway, feeds, samples, [bytes(content) for content in contents])


def _report_limit(plan: Plan, feeds: list[Feed]) -> Callable[[int], None]:
    """An inventory reports on every empty window too, so one stray date could keep a replay busy for days."""
    builder = plan.builder
    window = _shortest_window(plan)
    start = min((int(feed.arrivals[0]) for feed in feeds if len(feed.arrivals)), default=0)

    def check(now: int) -> None:
        if window and (count := (now - start) // window) > MOST_EMPTY_REPORTS + sum(feed.rows_taken for feed in feeds):
            origin_us = (builder.target.origin_ns or 0) // 1000
            first, last = (np.datetime64(origin_us + int(each * builder.tick * 10**6), "us") for each in (start, now))
            raise UserError(
                f"the times run from {first!s:.19} to {last!s:.19}, which makes {count:,} inventory reports of"
                f" {format_duration(window * builder.tick)}. A replay makes at most {MOST_EMPTY_REPORTS:,} more than it"
                " has rows. Mend any stray time, or give a longer `flush_interval`."
            )

    return check


def _feed(plan: Plan, gateway: Gateway, asset: Asset, batches: Iterable[Batch]) -> Feed:
    builder = plan.builder
    points = [
        FedPoint(
            each.at,
            each.resolution,
            each.bias,
            *each.reach,
            gateway.labels[each.table.index] if each.table else None,
        )
        for each in asset.recorded
    ]
    block = gateway.blocks[builder.assets.index(asset)]
    return Feed(block, points, batches, builder.target.origin_ns or 0, int(builder.tick * 10**9))


def _assign(plan: Plan, recordings: dict[str | None, Recording]) -> dict[Asset, Recording]:
    inputs = [asset for asset in plan.builder.assets if asset.is_input]
    names = list(dict.fromkeys(name for asset in inputs for name in (asset.name, asset.source)))
    for name in recordings.keys() - {None, *names}:
        raise UserError(f"the gateway has no input {name!r}. {suggest(str(name), names)}")
    chosen = {
        asset: recordings.get(asset.name) or recordings.get(asset.source) or recordings.get(None) for asset in inputs
    }
    return {asset: recording for asset, recording in chosen.items() if recording}


def _batches(asset: Asset, recording: Recording) -> Iterator[Batch]:
    headings = {column.name.casefold() for column in recording.columns}
    columns = [_column(signal, recording, signal.name.casefold() in headings) for signal in asset.recorded]
    spelled = [  # numbers that are counted as the file spells them
        signal.kind == "text" and signal.hidden and recording.find(asset.columns[signal.point]).kind == "number"
        for signal in asset.recorded
    ]
    return (
        replace(batch, cells=[flag_stand_ins(each) if spelled[at] else each for at, each in enumerate(batch.cells)])
        for batch in recording.batches(columns)
        if len(batch.times)
    )


def _column(signal: Signal, recording: Recording, has_own_heading: bool) -> Column:
    """The one that its input's `columns` names, or else the one with the signal's name, or with its point's."""
    wanted = signal.asset.columns[signal.point]
    try:
        column = recording.find(signal.name if wanted == signal.point and has_own_heading else wanted)
    except UserError as error:
        remedy = f"Or say in the input's `columns` which column is {signal.point!r}."
        raise UserError(f"{signal.name}: {error} {remedy}") from None
    return column if signal.kind == "number" and column.kind == "boolean" else replace(column, kind=signal.kind)
