"""One replay, and what it cost."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swinggate.outputs.queue import PREFIX
from swinggate_common.errors import UserError
from swinggate_common.grouping import rows_by_key
from swinggate_host.gateway_file import GatewayFile
from swinggate_host.model.builder import Builder
from swinggate_host.model.parts import PlannedOutput
from swinggate_host.plan.outage import cover, live_bytes
from swinggate_host.simulation.measure import Meter
from swinggate_host.simulation.run import simulate
from swinggate_host.simulation.summary import warnings_of
from swinggate_host.wire.capture import Capture
from swinggate_host.wire.payload import CHANNEL, TICKS
from swinggate_host.wire.stream import Rows
from swinggate_sim.recordings import Recording

DAY = 86400


@dataclass
class TuningRun:
    signals: dict[str, dict[str, Any]]  # each one's samples, kept and max_error
    data_bytes: int
    bytes_per_day: int
    outage_hours: float
    warnings: list[str]
    queue: int
    spool: dict[str, Any]  # empty with none

    def cost(self) -> dict[str, Any]:
        return {"data_bytes": self.data_bytes, "bytes_per_day": self.bytes_per_day, "outage_hours": self.outage_hours}


def tuned_link(builder: Builder) -> PlannedOutput:
    """The first link, if a gateway has several."""
    for stream in (stream for stream in builder.streams if stream.output.type == "link"):
        return stream
    raise UserError("this gateway has no `link` output, and `tune` counts a link's bytes. Add one.")


def run_trial(
    gateway: GatewayFile, recordings: dict[str | None, Recording], seconds: float, compiled: bool
) -> TuningRun:
    simulation = simulate(gateway, recordings, compiled=compiled)
    builder, samples = simulation.plan.builder, simulation.samples
    stream = tuned_link(builder)
    capture = Capture(simulation.contents[builder.streams.index(stream)])
    (boot,) = capture.boots
    meters = [Meter(channel, samples.chunks(channel.name)) for channel in boot.hello.description.channels]
    frames = [frame for _, frame in sorted(boot.frames.items())]
    last_rows = np.cumsum([frame.records for frame in frames], dtype=np.int64) - 1
    sealed, done = [np.empty(0)], 0
    clock = _Elapsed(len(meters))
    for rows in capture.rows(boot):
        for number, own in rows_by_key(rows[:, CHANNEL]).items():
            meters[number].add(rows[own])
        frame_ends = last_rows[(last_rows >= done) & (last_rows < done + len(rows))] - done
        sealed.append(clock.read(rows)[frame_ends])
        done += len(rows)
    sizes = np.array([len(frame.payload) + PREFIX for frame in frames], np.int64)
    live = live_bytes(capture.data_bytes, [meter.kept for meter in meters], stream.frame_size)
    spool = cover(builder, stream, live / seconds)
    room = int(spool.held_bytes * sizes.sum() / live) if spool else stream.queue
    outage = shortest_outage(np.concatenate(sealed) * float(builder.tick), sizes, room, seconds)
    signals = {
        meter.channel.name: {
            "samples": samples.counts[meter.channel.name],
            "kept": meter.kept,
            "max_error": meter.max_error,
        }
        for meter in meters
    }
    per_day = ceil(capture.data_bytes * DAY / seconds)
    facts = replace(spool, seconds=outage).facts() if spool else {}
    hours = float(f"{outage / 3600:.4g}")
    return TuningRun(signals, capture.data_bytes, per_day, hours, warnings_of(simulation), stream.queue, facts)


class _Elapsed:
    """The ticks that have passed as each point is made. A recording's clock can step back, and this does not."""

    def __init__(self, channels: int) -> None:
        self._last = np.full(channels, np.nan)
        self._passed = np.zeros(channels)

    def read(self, rows: Rows) -> NDArray[np.float64]:
        passed = np.zeros(len(rows))
        passed[:1] = self._passed.max()
        for channel, own in rows_by_key(rows[:, CHANNEL]).items():
            ticks = rows[own, TICKS]
            so_far = self._passed[channel] + np.cumsum(np.fmax(np.diff(ticks, prepend=self._last[channel]), 0))
            passed[own] = np.maximum(passed[own], so_far)
            self._last[channel], self._passed[channel] = ticks[-1], so_far[-1]
        return np.maximum.accumulate(passed)


def shortest_outage(sealed: NDArray[np.float64], sizes: NDArray[np.int64], room: int, seconds: float) -> float:
    """The seconds in which the room fills during the busiest stretch, or else at the average rate.

    `sealed` is when each frame was complete, and `sizes` its bytes in the queue.
    """
    queued = np.cumsum(sizes)
    average = room * seconds / int(queued[-1])
    last_held = np.searchsorted(queued, queued + room, "right") - 1
    fills = last_held < len(queued) - 1
    return float(np.min(sealed[last_held[fills]] - sealed[fills], initial=average))
