"""What the page shows of one signal."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from swinggate_host.report.gaps import Gaps
from swinggate_host.report.series import Floats, Series, Times
from swinggate_host.store.line import Line, Segments, Shape
from swinggate_host.wire.description import Channel

ROWS_A_PAGE = 400_000  # shared among its signals; each has up to three series
ROWS_A_SERIES = (1000, 120_000)


def rows_for_each(signals: int) -> int:
    fewest, most = ROWS_A_SERIES
    return max(fewest, min(most, ROWS_A_PAGE // max(1, signals)))


class SignalView:
    """Give it a signal's decoded points in order. `channels` are the ways in which they are described."""

    def __init__(self, title: str, channels: Sequence[Channel], most_rows: int, gaps: Gaps | None = None) -> None:
        self.title, self.channel, self.gaps = title, channels[-1], gaps or Gaps()
        self.step = all(Shape.of(each).step for each in channels)
        self.has_steps = any(Shape.of(each).step for each in channels)
        self.deviation = max(float(each.deviation or 0) for each in channels)
        self.points = Series(most_rows)
        self.line = Line()
        self.kept = 0
        self.widest = 0.0

    def add(self, table: pl.DataFrame, channel: Channel) -> None:
        if "deviation" not in table.columns:
            table = table.with_columns(deviation=pl.lit(float(channel.deviation or 0)))
        for segments in self.line.add(table, Shape.of(channel)):
            self._draw(segments)

    def _draw(self, segments: Segments) -> None:
        is_gap = np.isnan(segments.value)
        self.gaps.add(segments)
        self.kept += int((~is_gap & (segments.start >= self.gaps.start) & (segments.start < self.gaps.end)).sum())
        self.widest = max(self.widest, segments.deviation.max(initial=0))
        # A second row follows a point where the page would draw its line wrongly. One with no value breaks the line.
        # One marked as HELD ends a step: at a gap, or in a plot that also has slopes.
        ends = segments.end - ~segments.ends_run
        is_break = ~(segments.joined | segments.ends_run | is_gap)
        is_held = segments.joined & segments.shape.step & (segments.ends_run | (not self.step))
        at = np.flatnonzero(is_break | (is_held & (ends > segments.start)))
        columns: list[tuple[Any, Any]] = [
            (segments.start, ends[at]),
            (segments.value, np.where(is_break, np.nan, segments.value)[at]),
            (segments.deviation, segments.deviation[at]),
            *([(np.zeros(len(ends)), 1)] if self.has_steps else []),
        ]
        self.points.add(*(np.insert(column, at + 1, more) for column, more in columns))

    def content(self) -> dict[str, Any]:
        for segments in self.line.finish():
            self._draw(segments)
        channel = self.channel
        states = ["clear", "raised"] if channel.alarm else ["false", "true"]
        return {
            "name": self.title,
            "signal": channel.name,
            "unit": channel.unit,
            "step": self.step,
            "door": channel.door,
            "deviation": self.deviation,
            "widest": self.widest,
            "labels": {"text": list(self.line.labels), "boolean": states}.get(channel.kind),
            "kept": self.kept,
            "gaps": self.gaps.content(),
            "series": {"points": self.points.packed()},
        }


class ComparedView(SignalView):
    """A door's signal in a replay, where the samples are known too, and so the error of each."""

    def __init__(self, channel: Channel, most_rows: int, samples: Iterator[tuple[Times, Floats]]) -> None:
        super().__init__(channel.name, [channel], most_rows)
        self.samples, self.errors = Series(most_rows), Series(most_rows)
        self._chunks = samples
        self._sample_clock, self._point_clock = _RisingClock(), _RisingClock()
        self._waiting: tuple[Times, Floats, Times] = (np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))
        self._anchor: tuple[Times, Floats] = (np.empty(0, np.int64), np.empty(0))

    def add(self, table: pl.DataFrame, channel: Channel) -> None:
        super().add(table, channel)
        times, values = table["time"].to_physical().to_numpy(), table["value"].to_numpy()
        good = ~np.isnan(values)
        if not good.any():
            return
        line_at = np.concatenate([self._anchor[0], self._point_clock.read(times[good])])
        line = np.concatenate([self._anchor[1], values[good]])
        self._anchor = line_at[-1:].copy(), line[-1:].copy()
        for times, values, at in self._samples_until(int(line_at[-1])):
            if self.channel.step:
                drawn = line[np.searchsorted(line_at, at, "right") - 1]
            else:
                first, last = np.searchsorted(line_at, at[[0, -1]])
                near = slice(max(0, first - 1), last + 1)
                drawn = np.interp(at, line_at[near], line[near])
            self.samples.add(times, values)
            self.errors.add(times, (values - drawn).astype(np.float32).astype(np.float64))  # which deflates better

    def _samples_until(self, end: int) -> Iterator[tuple[Times, Floats, Times]]:
        while True:
            times, values, at = self._waiting
            count = int(np.searchsorted(at, end, "right"))
            if count:
                yield times[:count], values[:count], at[:count]
            self._waiting = times[count:], values[count:], at[count:]
            if count < len(at) or not (chunk := next(self._chunks, None)):
                return
            times, values = chunk
            good = ~np.isnan(values)
            # A gap takes the place of the good sample before it.
            places = np.concatenate([[self._sample_clock.now], self._sample_clock.read(times[good])])
            self._waiting = times, values, places[np.cumsum(good)]

    def content(self) -> dict[str, Any]:
        content = super().content()
        content["series"] |= {"samples": self.samples.packed(), "errors": self.errors.packed()}
        return content


class _RisingClock:
    """Counts a step back in time as one forward.

    A door keeps the samples on both sides of such a step, so a kept point reads the same here as its sample does.
    """

    def __init__(self) -> None:
        self.now = 0
        self._last = 2**62

    def read(self, times: Times) -> Times:
        places: Times = self.now + np.cumsum(np.maximum(np.diff(times, prepend=self._last), 1))
        if len(times):
            self.now, self._last = int(places[-1]), int(times[-1])
        return places
