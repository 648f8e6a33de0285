"""Holds a signal's decoded points against its samples."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from swinggate.quality import BAD
from swinggate.shim import micropython
from swinggate_host.simulation.samples import SampleChunk
from swinggate_host.wire.description import Channel
from swinggate_host.wire.payload import FLAGS, TICKS
from swinggate_host.wire.stream import Rows
from swinggate_host.wire.table import steps_of

_SAMPLE, _POINT, _EXEMPT, _ANCHOR_TICKS, _ANCHOR = range(5)


@micropython.viper
def _walk(state: Any, ticks: Any, steps: Any, bad: Any, kept_ticks: Any, kept: Any, holds: bool, minimum: int) -> float:
    """Walks samples and kept points together until either runs out, and returns the worst error on the way.

    Times rise within a run and its last sample is kept, so the next sample at a kept point's time is that point.
    """
    sample, point, anchor_ticks, anchor = state[_SAMPLE], state[_POINT], state[_ANCHOR_TICKS], state[_ANCHOR]
    worst = 0.0
    while sample < len(ticks) and point < len(kept):
        if not bad[sample]:
            run = ticks[sample] - anchor_ticks
            error = 0.0
            if ticks[sample] == kept_ticks[point]:
                anchor_ticks, anchor = kept_ticks[point], kept[point]
                error = steps[sample] - anchor
                point += 1
            elif run <= minimum:
                state[_EXEMPT] += 1
            elif holds:
                error = steps[sample] - anchor
            else:
                error = steps[sample] - anchor - float(kept[point] - anchor) * run / (kept_ticks[point] - anchor_ticks)
            worst = max(worst, abs(error))
        sample += 1
    state[_SAMPLE], state[_POINT], state[_ANCHOR_TICKS], state[_ANCHOR] = sample, point, anchor_ticks, anchor
    return worst


class Meter:
    """Give it a channel's decoded rows in order."""

    def __init__(self, channel: Channel, chunks: Iterator[SampleChunk]) -> None:
        self.channel = channel
        self.kept = 0
        self.gaps = 0
        self._chunks = chunks
        self._chunk: SampleChunk | None = None
        self._state = np.zeros(5, np.int64)
        self._worst = 0.0

    @property
    def exempt(self) -> int:
        return int(self._state[_EXEMPT])

    @property
    def max_error(self) -> float | None:
        """Rounded well above the floats' own noise, which would show an exact tie as a miss."""
        if self.channel.door == "carried":
            return None
        return float(f"{round(self._worst, 6) * float(Fraction(self.channel.resolution)):.12g}")

    def add(self, rows: Rows) -> None:
        is_gap = rows[:, FLAGS] & BAD != 0
        if is_gap.any():
            rows = rows[~is_gap]
        self.gaps += len(is_gap) - len(rows)
        self.kept += len(rows)
        if self.channel.door == "carried":
            return
        state, channel = self._state, self.channel
        kept_ticks, kept = rows[:, TICKS].copy(), steps_of(channel, rows).copy()
        state[_POINT] = 0
        while state[_POINT] < len(kept):
            if self._chunk is None or state[_SAMPLE] == len(self._chunk.ticks):
                self._chunk, state[_SAMPLE] = next(self._chunks, None), 0
            if not (chunk := self._chunk):
                return
            arrays: Any = (state, chunk.ticks, chunk.steps, chunk.bad, kept_ticks, kept)
            if getattr(_walk, "py_func", None) is None:  # uncompiled, it indexes these much faster than numpy's
                arrays = map(memoryview, arrays)
            self._worst = max(self._worst, _walk(*arrays, channel.step, channel.min_interval))  # type: ignore[call-arg]
