"""What the page shows of one signal."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from swinggate_host.description import Channel
from swinggate_host.report.series import Floats, Series, Times

ROWS_A_PAGE = 400_000  # shared among its signals; each has up to three series
ROWS_A_SERIES = (1000, 120_000)


def rows_for_each(signals: int) -> int:
    fewest, most = ROWS_A_SERIES
    return max(fewest, min(most, ROWS_A_PAGE // max(1, signals)))


class SignalView:
    """Give it a signal's decoded points in order."""

    def __init__(self, channel: Channel, most_rows: int) -> None:
        self.channel = channel
        self.points = Series(most_rows)
        self.labels: dict[str, int] = {"false": 0, "true": 1} if channel.kind == "boolean" else {}
        self.kept = 0
        self.gaps = 0
        self.widest = 0.0
        self._last: tuple[Any, Any, Any] = 0, np.nan, 0  # time, value and deviation

    def add(self, table: pl.DataFrame) -> None:
        given = table.get_column("deviation", default=None)
        usual = float(self.channel.deviation or 0)
        deviations = np.full(len(table), usual) if given is None else given.fill_null(0).to_numpy()
        times, values = table["time"].to_physical().to_numpy(), self._values(table)
        gaps = int(np.isnan(values).sum())
        self.gaps += gaps
        self.kept += len(values) - gaps
        self.widest = max(self.widest, deviations.max(initial=0))
        if self.channel.step:
            self._add_steps(times, values, deviations)
        else:
            self.points.add(times, values, deviations)
        self._last = times[-1], values[-1], deviations[-1]

    def _add_steps(self, times: Times, values: Floats, deviations: Floats) -> None:
        """A value holds until the gap that follows it, so the line gets a row there, marked as HELD."""
        columns = times, values, deviations
        before = [np.insert(column[:-1], 0, last) for column, last in zip(columns, self._last, strict=True)]
        at = np.flatnonzero(np.isnan(values) & ~np.isnan(before[1]) & (times > before[0]))
        self.points.add(
            np.insert(times, at, times[at]),
            np.insert(values, at, before[1][at]),
            np.insert(deviations, at, before[2][at]),
            np.insert(np.zeros(len(times)), at, 1),
        )

    def _values(self, table: pl.DataFrame) -> Floats:
        if self.channel.kind != "text":
            return table["value"].to_numpy()
        for label in table["text"].drop_nulls().unique(maintain_order=True):
            self.labels.setdefault(label, len(self.labels))
        return table["text"].replace_strict(self.labels, default=None, return_dtype=pl.Float64).to_numpy()

    def content(self) -> dict[str, Any]:
        channel = self.channel
        return {
            "name": channel.name,
            "unit": channel.unit,
            "step": channel.step,
            "door": channel.door,
            "deviation": float(channel.deviation or 0),
            "widest": self.widest,
            "labels": None if channel.kind == "number" else list(self.labels),
            "kept": self.kept,
            "ends_in_gap": bool(self.gaps and np.isnan(self._last[1])),
            "gaps": self.gaps,
            "series": {"points": self.points.packed()},
        }


class ComparedView(SignalView):
    """A door's signal in a replay, where the samples are known too, and so the error of each."""

    def __init__(self, channel: Channel, most_rows: int, samples: Iterator[tuple[Times, Floats]]) -> None:
        super().__init__(channel, most_rows)
        self.samples, self.errors = Series(most_rows), Series(most_rows)
        self._chunks = samples
        self._sample_clock, self._point_clock = _RisingClock(), _RisingClock()
        self._waiting: tuple[Times, Floats, Times] = (np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))
        self._anchor: tuple[Times, Floats] = (np.empty(0, np.int64), np.empty(0))

    def add(self, table: pl.DataFrame) -> None:
        super().add(table)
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
