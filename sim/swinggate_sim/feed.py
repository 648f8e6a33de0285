"""Turns a recording's batches into the rows that an input would have put in its block."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swinggate import quality
from swinggate.core.block import ARRIVED_ERA, END, ERA, FILLED, HEADER, POINTS, WIDTH, Block
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.core.labels import Labels
from swinggate.maths.decades import DECADE, MOST_DECADES
from swinggate_sim.recordings.model import ABSENT, BAD, GOOD, SILENT, Batch, Cells, SparseCells

Ticks = NDArray[np.int64]
Unrounded = dict[int, tuple[NDArray[np.float64], Ticks | None]]  # by place: steps, and their rows unless all have one
FEW_TAGS = 4
_WORD = 2**31
_FLAGS_OF_STATE = np.zeros(4, np.int32)
_FLAGS_OF_STATE[[GOOD, ABSENT, BAD, SILENT]] = 0, quality.ABSENT, quality.BAD, quality.BAD | quality.SILENT


@dataclass(frozen=True)
class FedPoint:
    at: int
    resolution: Fraction
    bias: int
    low: int  # these pass 32 bits where it auto-ranges
    high: int
    labels: Labels | None


def _in_steps(values: NDArray[Any], resolution: Fraction) -> NDArray[np.float64]:
    """Multiplies and divides by whole numbers, so that 0.3 in steps of 0.1 comes as near to 3 as a float can."""
    steps: NDArray[np.float64] = values * float(resolution.denominator)
    if resolution.numerator != 1:
        steps /= float(resolution.numerator)
    return steps


def _auto_range(values: NDArray[np.float64], flags: NDArray[np.int32]) -> None:
    """Gives decades to the values that need them, in place."""
    values[flags != 0] = 0
    large = np.flatnonzero((values < -_WORD) | (values >= _WORD))
    steps = values[large]
    for decades in range(1, MOST_DECADES + 1):
        values[large], flags[large] = np.rint(steps / 10**decades), decades * DECADE
        unfit = (values[large] < -_WORD) | (values[large] >= _WORD)
        large, steps = large[unfit], steps[unfit]


def _stamps(ticks: Ticks) -> Ticks:
    """An era and a tick, as one little-endian pair of words."""
    return (ticks & TICK_MASK) << 32 | (ticks >> TICK_BITS) & 0xFFFFFFFF


def _spread_silence(rows: NDArray[np.int32]) -> None:
    """A row that stands for a silence ends the runs of filters' own points too."""
    rows[rows[:, POINTS + 1] & quality.SILENT != 0, POINTS + 1 : -2 : 2] = _FLAGS_OF_STATE[SILENT]


class Feed:
    """`arrivals` are the ticks at which the rows in hand arrive, from the next on. None are left at the end.

    The last point of each row is its number in the batch, which indexes `unrounded`: each number point's values in
    steps, as the file gave them.
    """

    def __init__(
        self, block: Block, points: list[FedPoint], batches: Iterable[Batch], origin_ns: int, tick_ns: int
    ) -> None:
        self.block = block
        self.points = points
        self.origin_ns = origin_ns
        self.tick_ns = tick_ns
        self.view = np.frombuffer(block.rows, np.int32)[HEADER:].reshape(-1, block.rows[WIDTH])
        self.capacity = (block.rows[END] - HEADER) // block.rows[WIDTH]
        self.unrounded: Unrounded = {}
        self.is_sparse = False
        self._entries = np.empty((4, 0), np.int64)
        self.unfit = dict.fromkeys((point.at for point in points), 0)
        self.progress = 0.0
        self.rows_taken = 0
        self._indexes: dict[Labels, dict[bytes, int]] = {}
        self.span: tuple[int, int] | None = None  # the first and last rows' times
        self.delivered: int | None = None  # the arrival of the last row loaded
        self._rows: NDArray[np.int32] = self.view[:0]
        self.arrivals: Ticks = np.empty(0, np.int64)
        self._batches: Iterator[tuple[Any, Any]] = pairwise(chain((b for b in batches if len(b.times)), [None]))
        self.refill()

    def load(self, count: int) -> None:
        """Puts the next rows in the block, which must be empty."""
        if count:
            if self.is_sparse:
                self._spread(count)
            else:
                self.view[:count] = self._rows[:count]
            self.block.rows[FILLED] = HEADER + count * self.block.rows[WIDTH]
            self.delivered = int(self.arrivals[count - 1])
            self._rows, self.arrivals = self._rows[count:], self.arrivals[count:]

    def refill(self) -> None:
        """Takes the next batch in hand, if the last is used up and has been routed."""
        if len(self.arrivals) or not (pair := next(self._batches, None)):
            return
        batch, following = pair
        self.progress = batch.progress
        self.unrounded = {}
        times = self._ticks(batch.times)
        self.rows_taken += len(times)
        self.span = (self.span[0] if self.span else int(times[0]), int(times[-1]))
        self.arrivals = self._arrivals(batch, times, following)
        self.is_sparse = len(self.points) > FEW_TAGS and any(isinstance(cells, SparseCells) for cells in batch.cells)
        self._rows = rows = np.empty((len(times), POINTS + 2 if self.is_sparse else self.view.shape[1]), np.int32)
        pairs = rows.view(np.int64)  # each pair of words is written at once, which halves the passes
        pairs[:, ERA // 2] = stamps = _stamps(times)
        pairs[:, ARRIVED_ERA // 2] = stamps if self.arrivals is times else _stamps(self.arrivals)
        pairs[:, -1] = np.arange(len(rows))
        if self.is_sparse:
            self._entries = self._list_entries(batch)
            return
        for at in range(POINTS + 2 * len(self.points), rows.shape[1] - 2, 2):
            rows[:, at : at + 2] = 0, quality.ABSENT  # a filter's own point
        for point, cells in zip(self.points, batch.cells, strict=True):
            rows[:, point.at], rows[:, point.at + 1] = self._stored(point, cells, None)
        if POINTS + 2 * len(self.points) < rows.shape[1] - 2:
            _spread_silence(rows)

    def _list_entries(self, batch: Batch) -> NDArray[np.int64]:
        """The row, place, value and flags of each cell, by row. Whole rows would take gigabytes with many tags."""
        parts = [np.empty((4, 0), np.int64)]
        for point, cells in zip(self.points, batch.cells, strict=True):
            rows = cells.rows if isinstance(cells, SparseCells) else np.arange(len(batch.times))
            if len(rows):
                values, flags = self._stored(point, cells.filled, rows)
                parts.append(np.stack([rows, np.full(len(rows), point.at), values.astype(np.int64), flags]))
        entries = np.concatenate(parts, axis=1)
        return entries.take(np.argsort(entries[0], kind="stable"), axis=1)

    def _spread(self, count: int) -> None:
        view, first = self.view[:count], self._rows[0, -2]
        view.view(np.int64)[:] = quality.ABSENT << 32
        view[:, :POINTS], view[:, -2:] = self._rows[:count, :POINTS], self._rows[:count, -2:]
        stop = np.searchsorted(self._entries[0], first + count)
        (rows, ats, values, flags), self._entries = self._entries[:, :stop], self._entries[:, stop:]
        view[rows - first, ats], view[rows - first, ats + 1] = values, flags
        _spread_silence(view)

    def _stored(self, point: FedPoint, cells: Cells, rows: Ticks | None) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """The values and flags that a block holds for these cells."""
        flags = _FLAGS_OF_STATE.take(cells.state) if cells.state.any() else np.zeros(len(cells.state), np.int32)
        values = self._labels(point.labels, cells) if point.labels else self._numbers(point, cells, rows)
        low, high = (0, 2**30) if point.labels else (point.low, point.high)
        if values.min() < low or values.max() > high:
            under, over = (values < low) & (flags == 0), (values > high) & (flags == 0)
            flags[under] = quality.BAD | quality.UNDER_RANGE
            flags[over] = quality.BAD | quality.OVER_RANGE
            self.unfit[point.at] += int(under.sum() + over.sum())
            values = values.clip(low, high)
        if low < -_WORD or high >= _WORD:
            _auto_range(values, flags)
        return values, flags

    def _ticks(self, times_ns: Ticks) -> Ticks:
        return (times_ns - (self.origin_ns - self.tick_ns // 2)) // self.tick_ns

    def _arrivals(self, batch: Batch, times: Ticks, following: Batch | None) -> Ticks:
        """Without a column of them, a row arrives at its time, but never before the row above it.

        A lone time from the future arrives with the row below, or it would hold back all that follows.
        """
        if batch.arrivals is not None:
            arrivals = self._ticks(batch.arrivals)
        else:
            arrivals = times
            after = self._ticks(following.times[:1]) if following else times[-1:]
            if after[0] < times[-1] or (times[1:] < times[:-1]).any():
                below = np.append(times[1:], after)
                above = np.insert(times[:-1], 0, below[0] if self.delivered is None else self.delivered)
                arrivals = np.where((times > below) & (below >= above), below, times)
            elif self.delivered is None or times[0] >= self.delivered:
                return times
        arrivals = np.maximum.accumulate(arrivals)
        return arrivals if self.delivered is None else np.maximum(arrivals, self.delivered)

    def _numbers(self, point: FedPoint, cells: Cells, rows: Ticks | None) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            steps = _in_steps(cells.values, point.resolution)
        if point.bias:
            steps -= float(point.bias)
        self.unrounded[point.at] = steps, rows
        return np.rint(steps)

    def _labels(self, labels: Labels, cells: Cells) -> NDArray[Any]:
        """Labels enter the table in the order that they occur, as on a board, but are found without its search."""
        known = self._indexes.setdefault(labels, {})
        for index in range(len(known), labels.count()):
            known.setdefault(bytes(labels.text[labels.start(index) : labels.start(index + 1)]), index)
        indexes = np.zeros(max(1, len(cells.texts)), np.int64)
        used, first = np.unique(cells.values[cells.state == GOOD], return_index=True)
        for code in used[np.argsort(first)].tolist():
            text = cells.texts[code].encode()
            if text not in known and (index := labels.add(bytearray(text), 0, len(text))) >= 0:
                known[text] = index
            indexes[code] = known.get(text, 2**31)
        return indexes.take(cells.values.astype(np.intp))
