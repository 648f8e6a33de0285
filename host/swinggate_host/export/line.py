"""The line through one signal's points, as segments that never span a gap."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from swinggate import quality
from swinggate_host.table import FLAG_NAMES
from swinggate_host.wire.payload import LOST, RESTART

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

FOREVER = 1 << 62  # microseconds
FLAGS_BY_NAME = {name: flag for flag, name in FLAG_NAMES.items()}
# Before any other gap marker, a bad sample, a step signal is known to have held its value.
UNKNOWN_SINCE_LAST_POINT = quality.NO_READING | LOST | RESTART | quality.SUSPECT_TIME


@dataclass(frozen=True)
class Shape:
    """How to read a signal between its points."""

    step: bool = False
    text: bool = False
    wrap: float | None = None  # an angle's full turn
    places: int = 9  # decimals that computed values keep, which hides the float's own noise

    def tidy(self, values: Floats, signed: Mask) -> Floats:
        """Brings angles back within a turn: around zero where `signed`, or else up from zero."""
        if self.wrap:
            low = np.where(signed, -self.wrap / 2, 0)
            values = self._rounded(values)
            outside = (values < low) | (values > low + self.wrap) | (values == self.wrap)
            values = np.where(outside, (values - low) % self.wrap + low, values)
        return self._rounded(values) + 0.0  # not -0

    def _rounded(self, values: Floats) -> Floats:
        return np.where(np.abs(values) * 10.0**self.places < 2**50, values.round(self.places), values)


@dataclass
class Segments:
    """One for each point, from its time up to but not including `end`.

    A run's last point lasts one microsecond. A gap marker has the value NaN, and lasts until the next point.
    """

    start: Integers
    end: Integers
    value: Floats  # for text, an index into the line's labels
    slope: Floats
    joined: Mask  # reaches the next point
    flags: Integers
    signed: Mask  # one end is below zero
    turns: Floats  # what to add to an angle so that it runs on from the points before

    def take(self, which: Integers | Mask | slice) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[which] for field in fields(self)})

    def value_at(self, times: Integers) -> Floats:
        return self.value + self.slope * (times - self.start)


class Line:
    """Takes a signal's points in the order produced, cut into tables anywhere."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self._labels: dict[str, int] = {}
        self._times: Integers = np.empty(0, np.int64)  # these three hold the point whose successor is awaited
        self._values: Floats = np.empty(0)
        self._flags: Integers = np.empty(0, np.int64)
        self._turns = 0.0

    def add(self, points: pl.DataFrame, final: bool = False) -> Segments:
        times = np.concatenate([self._times, points["time"].to_physical().to_numpy()])
        values = np.concatenate([self._values, self._numbers(points)])
        flags = np.concatenate([self._flags, _flags(points["quality"])])
        self._times, self._values, self._flags = times[-1:], values[-1:], flags[-1:]

        following = np.append(times[1:], FOREVER)
        is_gap = np.isnan(values)
        rise = np.diff(values, append=np.nan)
        next_flags = np.append(flags[1:], LOST)
        joined = ~is_gap & (following > times) & (next_flags & UNKNOWN_SINCE_LAST_POINT == 0)
        if not self.shape.step:
            joined &= ~np.isnan(rise)
        rise = np.nan_to_num(rise)
        signed = np.fmin(values, values + rise) < 0
        turns = np.zeros(len(times))
        if (wrap := self.shape.wrap) and len(times):
            correction = -np.round(rise / wrap) * wrap
            rise += correction
            turns = self._turns + np.cumsum(correction) - correction
            self._turns = turns[-1]
        slope = np.divide(rise, following - times, out=np.zeros(len(times)), where=joined & (not self.shape.step))
        end = np.where(joined | is_gap, following, times + 1)
        segments = Segments(times, end, values, slope, joined, flags, signed, turns)
        return segments if final else segments.take(slice(-1))

    def columns(self, values: Floats) -> dict[str, pl.Series]:
        """`value` and `text`, for computed values."""
        numbers = pl.Series(values, nan_to_null=True)
        if not self.shape.text:
            return {"value": numbers, "text": pl.Series(dtype=pl.String).extend_constant(None, len(values))}
        labels = pl.Series(list(self._labels), dtype=pl.String)
        return {"value": numbers.clear(len(values)), "text": labels.gather(numbers.cast(pl.UInt32))}

    def _numbers(self, points: pl.DataFrame) -> Floats:
        if not self.shape.text:
            return points["value"].to_numpy()
        for label in points["text"].drop_nulls().unique(maintain_order=True):
            self._labels.setdefault(label, len(self._labels))
        return points["text"].cast(pl.Enum(list(self._labels))).to_physical().cast(pl.Float64).to_numpy()


def _flags(qualities: pl.Series) -> Integers:
    names = qualities.unique()
    flags = np.array([sum(FLAGS_BY_NAME.get(part, 0) for part in name.split("|")) for name in names], np.int64)
    return flags.take(qualities.cast(pl.Enum(names)).to_physical().to_numpy())
