"""Marks a gap where an evenly sampled signal falls silent, as a board's timeout would."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from swinggate_sim.recordings.model import ABSENT, BAD, SILENT, Batch, Cells, SparseCells, even_period

PERIODS = 10
SHORTEST_NS = 10**9  # as on a board
_FEWEST_STEPS, _STEPS_JUDGED = 4, 1000

Times = NDArray[np.int64]


@dataclass
class _Signal:
    recent: Times  # the times of its last samples: two, or all until it is judged
    period: int | None = None  # 0 if it is uneven


class Silences:
    """Give `marked` the batches of one input. Timeouts cannot serve: they are for all its points, and have 29 bits."""

    def __init__(self) -> None:
        self.found: set[tuple[int, int]] = set()  # the times of the samples either side of each
        self._signals: dict[int, _Signal] = defaultdict(lambda: _Signal(np.empty(0, np.int64)))

    def marked(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            due: dict[int, dict[int, int]] = defaultdict(dict)  # by the row to come before: each signal's missed time
            longest = int(np.diff(batch.times).max(initial=0))
            for number, cells in enumerate(batch.cells):
                for row, time in self._ends(self._signals[number], batch.times, _rows_of(cells), longest):
                    due[row][number] = time
            yield self._with_rows(batch, due) if due else batch

    def _ends(self, signal: _Signal, all_times: Times, rows: Times | None, longest: int) -> Iterator[tuple[int, int]]:
        """Where each silence starts: the row, and the time of the first sample missed."""
        own, before = all_times if rows is None else all_times[rows], signal.recent
        if signal.period is None:
            steps = np.diff(np.concatenate([before, own[:_STEPS_JUDGED]]))
            if np.count_nonzero(steps > 0) >= _FEWEST_STEPS:
                signal.period = even_period(steps[steps > 0])
        kept = _STEPS_JUDGED if signal.period is None else 2
        signal.recent = np.concatenate([before, own[-kept:]])[-kept:]
        if not (period := signal.period) or not len(own):
            return
        limit = max(PERIODS * period, SHORTEST_NS)
        if rows is None and longest <= limit and (own[0] - before[-1:] <= limit).all():
            return
        times = np.concatenate([before[-2:], own])
        steps, lead = np.diff(times, prepend=times[0], append=times[-1]), len(times) - len(own)
        for at in np.flatnonzero(steps[lead:-1] > limit).tolist():
            previous, step, following = steps[at + lead - 1 : at + lead + 2].tolist()
            if abs(step - previous) <= step / 10 or min(previous, following) < -step / 2:
                continue  # a slower rate from here on, or a stray time
            last = int(times[at + lead - 1])
            self.found.add((last, last + step))
            start, stop = (at, at) if rows is None else (int(rows[at - 1]) + 1 if at else 0, int(rows[at]))
            yield start + int(np.count_nonzero(all_times[start:stop] <= last + period)), last + period

    def _with_rows(self, batch: Batch, due: dict[int, dict[int, int]]) -> Batch:
        """Where every even signal stops, so did the logger. One that stops alone gets a bad sample, as on a board."""
        places = np.array(sorted(due))
        even = sum(bool(signal.period) for signal in self._signals.values())
        states = np.full((len(batch.cells), len(places)), ABSENT, np.uint8)
        times = np.array([min(due[place].values()) for place in places])
        for at, place in enumerate(places.tolist()):
            states[list(due[place]), at] = BAD
            if len(due[place]) == even:
                states[:, at] = SILENT
                times[at] = max(times[at], batch.times[place - 1]) if place else times[at]
        arrivals = batch.arrivals
        if arrivals is not None:
            arrivals = np.insert(arrivals, places, arrivals[np.maximum(places - 1, 0)])
        cells = [_with_cells(each, places, own) for each, own in zip(batch.cells, states, strict=True)]
        return Batch(np.insert(batch.times, places, times), arrivals, cells, batch.progress)


def _rows_of(cells: Cells) -> Times | None:
    """The rows that have a sample, or None if all do."""
    state = cells.filled.state
    if isinstance(cells, SparseCells):
        return np.compress(state != ABSENT, cells.rows)
    return np.flatnonzero(state != ABSENT) if state.any() else None


def _with_cells(cells: Cells, places: Times, states: NDArray[np.uint8]) -> Cells:
    if not isinstance(cells, SparseCells):
        return Cells(np.insert(cells.values, places, 0), np.insert(cells.state, places, states), cells.texts)
    filled = states != ABSENT
    among = np.searchsorted(cells.rows, places[filled])
    moved = cells.rows + np.searchsorted(places, cells.rows, "right")
    rows = np.insert(moved, among, (places + np.arange(len(places)))[filled])
    return SparseCells(_with_cells(cells.filled, among, states[filled]), rows, cells.length + len(places))
