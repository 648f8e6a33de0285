"""The line through one signal's points, as segments that never span a gap."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from swinggate import quality
from swinggate_host.store.clock import FOREVER
from swinggate_host.store.signals import Quantity
from swinggate_host.wire.description import Channel
from swinggate_host.wire.payload import LOST, RESTART
from swinggate_host.wire.table import FLAG_NAMES

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

EXTRA_PLACES = 6  # beyond a signal's resolution
FLAGS_BY_NAME = {name: flag for flag, name in FLAG_NAMES.items()}
# Before any other gap marker, a bad sample, a step signal is known to have held its value.
UNKNOWN_SINCE_LAST_POINT = quality.NO_READING | LOST | RESTART | quality.SUSPECT_TIME


@dataclass(frozen=True)
class Shape:
    """How to read a signal between its points."""

    quantity: Quantity
    step: bool = False
    places: int = 9  # decimals that computed values keep, which hides the float's own noise
    from_boot: bool = False  # a total that starts from 0 at each boot

    @classmethod
    def of(cls, channel: Channel) -> Self:
        places = max(0, -int(Decimal(channel.resolution).as_tuple().exponent)) + EXTRA_PLACES
        return cls(Quantity.of(channel), channel.step or channel.kind != "number", places, channel.from_boot)

    @property
    def text(self) -> bool:
        return self.quantity.kind == "text"

    @property
    def wrap(self) -> float | None:
        return self.quantity.wrap

    def tidy(self, values: Floats, signed: Mask) -> Floats:
        """Brings angles back within a turn: around zero where `signed`, or else up from zero."""
        if self.wrap:
            low = np.where(signed, -self.wrap / 2, 0)
            values = self.rounded(values)
            outside = (values < low) | (values > low + self.wrap) | (values == self.wrap)
            values = np.where(outside, (values - low) % self.wrap + low, values)
        return self.rounded(values)

    def rounded(self, values: Floats) -> Floats:
        return np.where(np.abs(values) * 10.0**self.places < 2**50, values.round(self.places), values) + 0.0  # not -0


@dataclass
class Segments:
    """One for each point, from its time up to but not including `end`.

    A run's last point lasts one microsecond. A gap marker has the value NaN, and lasts until the next point.
    """

    shape: Shape
    start: Integers
    end: Integers
    value: Floats  # for text, an index into the line's labels
    next_value: Floats
    slope: Floats
    joined: Mask  # reaches the next point
    ends_run: Mask  # the next point has no value
    flags: Integers
    deviation: Floats  # of the line that ends at this one's start
    signed: Mask  # one end is below zero
    turns: Floats  # what to add to an angle so that it runs on from the points before

    def take(self, which: Integers | Mask | slice) -> Self:
        return type(self)(self.shape, *(column[which] for name, column in vars(self).items() if name != "shape"))

    def value_at(self, times: Integers) -> Floats:
        return self.value + self.slope * (times - self.start)


class _Points(NamedTuple):
    times: Integers
    values: Floats
    flags: Integers
    deviations: Floats


_NO_POINTS = _Points(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64), np.empty(0))


class Line:
    """Takes a signal's points in the order produced, cut into tables anywhere, each with the shape that it has."""

    def __init__(self) -> None:
        self.labels: dict[str, int] = {}
        self._shape: Shape | None = None
        self._held = _NO_POINTS  # the one whose successor is awaited
        self._turns = 0.0

    def add(self, points: pl.DataFrame, shape: Shape) -> Iterator[Segments]:
        # A gap marker has no shape of its own. A line is never drawn from one shape to another.
        if shape != self._shape and not np.isnan(self._held.values).all():
            yield from self.finish()
        if self._shape and shape.wrap != self._shape.wrap:
            self._turns = 0.0
        self._shape = shape
        times = points["time"].cast(pl.Int64).to_numpy()
        deviations = points.get_column("deviation", default=None)
        given = _Points(
            times,
            self._numbers(points, shape),
            _flags(points["quality"]),
            np.zeros(len(times)) if deviations is None else np.fmax(deviations.to_numpy(), 0),
        )
        both = _Points(*map(np.concatenate, zip(self._held, given, strict=True)))  # type: ignore[arg-type]
        self._held = _Points(*(column[-1:] for column in both))  # type: ignore[arg-type]
        yield self._segments(both, shape).take(slice(-1))

    def finish(self) -> Iterator[Segments]:
        if self._shape and len(self._held.times):
            yield self._segments(self._held, self._shape)
        self._held, self._turns = _NO_POINTS, 0.0

    def columns(self, values: Floats, shape: Shape) -> dict[str, pl.Series]:
        """`value` and `text`, for computed values."""
        numbers = pl.Series(values, nan_to_null=True)
        if not shape.text:
            return {"value": numbers, "text": repeated(None, pl.String, len(values))}
        labels = pl.Series(list(self.labels), dtype=pl.String)
        return {"value": repeated(None, pl.Float64, len(values)), "text": labels[numbers.cast(pl.UInt32)]}

    def _segments(self, points: _Points, shape: Shape) -> Segments:
        times, values, flags, deviations = points
        following = np.append(times[1:], FOREVER)
        is_gap = np.isnan(values)
        ahead = np.append(values[1:], np.nan)
        rise = ahead - values
        ends_run = np.isnan(rise)
        next_flags = np.append(flags[1:], LOST)
        joined = ~is_gap & (following > times) & (next_flags & UNKNOWN_SINCE_LAST_POINT == 0)
        if not shape.step:
            joined &= ~ends_run
        rise[ends_run] = 0
        signed = np.fmin(values, values + rise) < 0
        turns = np.zeros(len(times))
        if (wrap := shape.wrap) and len(times):
            correction = -np.round(rise / wrap) * wrap
            rise += correction
            turns = self._turns + np.cumsum(correction) - correction
            self._turns = turns[-1]
        slope = np.divide(rise, following - times, out=np.zeros(len(times)), where=joined & (not shape.step))
        end = np.where(joined | is_gap, following, times + 1)
        return Segments(shape, times, end, values, ahead, slope, joined, ends_run, flags, deviations, signed, turns)

    def _numbers(self, points: pl.DataFrame, shape: Shape) -> Floats:
        if not shape.text:
            return points["value"].to_numpy()
        for label in points["text"].drop_nulls().unique(maintain_order=True):
            self.labels.setdefault(label, len(self.labels))
        return points["text"].cast(pl.Enum(list(self.labels))).to_physical().cast(pl.Float64).to_numpy()


def repeated(value: str | None, dtype: type[pl.DataType], length: int) -> pl.Series:
    """As `pl.repeat`, at a tenth of its fixed cost."""
    return pl.Series([value], dtype=dtype).new_from_index(0, length)


def _flags(qualities: pl.Series) -> Integers:
    names = qualities.unique()
    flags = np.array([sum(FLAGS_BY_NAME.get(part, 0) for part in name.split("|")) for name in names], np.int64)
    if len(names) == 1:
        return flags.repeat(len(qualities))
    return flags.take(qualities.cast(pl.Enum(names)).to_physical().to_numpy())
