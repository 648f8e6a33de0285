"""One pass over a recording, to learn what a gateway file would otherwise say: tick, period, steps and ranges."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import gcd
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from swinggate_common.errors import UserError
from swinggate_common.units import power_of_ten_within
from swinggate_sim.recordings import GOOD, Batch, Column

STEPS_SAMPLED = 4096  # of each batch
MOST_DECIMALS = 15
LARGEST_VALUE = 1e30  # from here on, a value is an instrument's mark for an overload, such as 9.9e37
SPIKE = 1000  # spans
FAR = 3  # spans of the other values
SAMPLED = 1 << 21  # values kept for percentiles, over all columns


class Readable(Protocol):
    """A recording, or what reads like one."""

    path: Path

    def batches(self, columns: Sequence[Column]) -> Iterator[Batch]: ...


@dataclass
class ColumnProfile:
    column: Column
    most_kept: int
    count: int = 0
    least: float = np.inf
    most: float = -np.inf
    marks: list[float] = field(default_factory=list)  # values that seem to stand for a missing sample
    _decimals: int | None = 0
    _multiple: int = 0
    _stride: int = 1
    _kept: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    @property
    def own_step(self) -> Fraction | None:
        """The largest decimal of which every value is a multiple, if floats can tell."""
        return None if self._decimals is None else Fraction(self._multiple or 1, 10**self._decimals)

    @property
    def middle(self) -> float:
        return float(np.percentile(self._kept, 50, method="nearest")) if self.count else 0.0

    @property
    def bulk(self) -> tuple[float, float]:
        """The 0.5th and 99.5th percentiles. Among few values these lie partway to a spike, which is then left out."""
        kept = self._kept[~np.isin(self._kept, self.marks)] if self.marks else self._kept
        low, high = np.percentile(kept, [0.5, 99.5])
        if len(kept) < 1000:
            inner = np.percentile(kept, 0.5, method="higher"), np.percentile(kept, 99.5, method="lower")
            if 0 < SPIKE * (inner[1] - inner[0]) < high - low:
                low, high = inner
        return float(low), float(high)

    def find_marks(self) -> None:
        """An end of the range that repeats exactly, far from values that vary. Zero is what an idle machine reads."""
        rest = self._kept
        for end in (self.least, self.most, self.least):
            others = rest[rest != end]
            if end and len(rest) - len(others) > 1 and len(np.unique(others[:: len(others) // 1000 + 1])) >= 5:
                low, high = others.min(), others.max()
                is_odd_sign = end <= -99 and end % 1 == 0 and low >= 0
                if is_odd_sign or max(low - end, end - high) > FAR * (high - low):
                    self.marks.append(float(end))
                    rest = others

    def share_within(self, low: float, high: float) -> float:
        return float(np.mean((self._kept >= low) & (self._kept <= high)))

    @property
    def span(self) -> float:
        """Of the bulk, so that a spike does not set it. Never 0."""
        if not self.count:
            return 1.0
        low, high = self.bulk
        return float(high - low or self.most - self.least or abs(self.most) or 1)

    def share_of_span(self, percent: Fraction) -> Fraction:
        """Rounded down to three digits."""
        share = Fraction(f"{min(max(self.span, 1e-20), 1e25):.12g}") * percent / 100
        digit = power_of_ten_within(share) / 100
        return share // digit * digit

    def add(self, values: NDArray[np.float64]) -> None:
        if not len(values):
            return
        least, most = values.min(), values.max()
        if max(most, -least) >= LARGEST_VALUE:
            self.add(values[np.abs(values) < LARGEST_VALUE])
            return
        self.least, self.most = min(self.least, least), max(self.most, most)
        self._kept = np.concatenate([self._kept, values[-self.count % self._stride :: self._stride]])
        while len(self._kept) > self.most_kept:
            # An odd factor, so that a signal that alternates is not sampled on one side only.
            self._kept, self._stride = self._kept[::3].copy(), self._stride * 3
        self.count += len(values)
        self._refine_step(values[:64])
        self._refine_step(values)

    def _refine_step(self, values: NDArray[np.float64]) -> None:
        while self._decimals is not None:
            scale = 10.0**self._decimals
            if self._decimals > MOST_DECIMALS or max(self.most, -self.least) * scale >= 2**53:
                self._decimals = None
            elif np.array_equal((whole := np.rint(values * scale)) / scale, values):
                if self._multiple != 1:
                    self._multiple = gcd(self._multiple, int(np.gcd.reduce(whole.astype(np.int64))))
                return
            else:
                self._decimals += 1
                self._multiple *= 10


@dataclass
class RecordingProfile:
    columns: dict[Column, ColumnProfile]
    rows: int
    first_us: int
    span: Fraction  # seconds, from the earliest time to the latest
    tick: Fraction  # the largest of which every step in time is a multiple
    period: Fraction  # the median step
    newest_first: bool
    warnings: list[str] = field(default_factory=list)  # about the choices made from it


def profile_recording(
    recording: Readable, columns: Sequence[Column], on_progress: Callable[[float], None] = lambda _: None
) -> RecordingProfile:
    profiles = {column: ColumnProfile(column, max(1 << 15, SAMPLED // 8 // len(columns))) for column in columns}
    rows = tick = first = 0
    earliest, latest = 2**63, -(2**63)
    periods = []
    trend = 0
    for batch in recording.batches(columns):
        if not len(batch.times):
            continue
        times = batch.times
        if len(times) > 2 * STEPS_SAMPLED and (times[1] - times[0]) % 1000 == 0 and not np.ptp(np.diff(times)):
            times = np.append(times[:STEPS_SAMPLED], times[-1])  # evenly spaced, so the rest say nothing new
        times = (times + 500) // 1000
        first = first if rows else int(times[0])
        rows += len(batch.times)
        earliest, latest = min(earliest, int(times.min())), max(latest, int(times.max()))
        steps = np.diff(times)
        tick = gcd(tick, int(times[0]) - first, *steps[:8].tolist())
        if not tick or (tick > 1 and not np.array_equal(steps // tick * tick, steps)):
            tick = gcd(tick, int(np.gcd.reduce(steps, initial=0)))
        trend += int(np.sign(steps[:STEPS_SAMPLED]).sum())
        if len(rising := steps[:STEPS_SAMPLED][steps[:STEPS_SAMPLED] > 0]):
            periods.append(int(np.sort(rising)[len(rising) // 2]))
        for column, cells in zip(columns, (each.filled for each in batch.cells), strict=True):
            if column.kind == "number":
                profiles[column].add(cells.values[cells.state == GOOD] if cells.state.any() else cells.values)
        on_progress(batch.progress)
    if not rows:
        raise UserError(f"{recording.path} has no rows to replay.")
    tick = tick or 1000
    period = sorted(periods)[len(periods) // 2] if periods else tick
    span, step, usual_step = (Fraction(us, 10**6) for us in (latest - earliest, tick, period))
    warnings = []
    for column, seen in profiles.items():
        seen.find_marks()
        warnings += [
            f"{column.name!r} has {mark:.10g} again and again, far from its other values, so that is left out of its"
            f" span. If it stands for a bad sample, give --missing={mark:.10g}."
            for mark in seen.marks
        ]
    return RecordingProfile(profiles, rows, first, span, step, usual_step, trend < -1, warnings)
