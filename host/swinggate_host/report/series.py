"""A line of any length in bounded memory, with its peaks and its gaps."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Times = NDArray[np.int64]  # microseconds since 1970
TIME, VALUE, RUN, DEVIATION, HELD = range(5)


class Series:
    """Past `most` rows, it keeps the first, last, lowest and highest of each slice of time, and widens the slices.

    Each row knows its run, so however many are dropped, two rows with a gap between them are never joined.
    """

    def __init__(self, most: int) -> None:
        self.most = most
        self.count = 0
        self.slice_us = 0  # 0 while it has every row
        self._parts: list[Floats] = []
        self._held = 0
        self._run = 0
        self._last_time = -(2**62)

    def add(self, times: Times, values: Floats, *more: Floats) -> None:
        """A NaN is a gap. So is a time that is not after the one before. `more` are the columns from DEVIATION on."""
        is_gap = np.isnan(values)
        if is_gap.any():
            runs, good = np.cumsum(is_gap)[~is_gap], ~is_gap
            times, values, more = times[good], values[good], tuple(column[good] for column in more)
        else:
            runs = np.zeros(len(times), np.int64)
        steps_back = np.diff(times, prepend=self._last_time) <= 0
        if steps_back.any():
            runs += np.cumsum(steps_back)
        runs += self._run
        self._run += int(np.count_nonzero(is_gap) + np.count_nonzero(steps_back))
        if not len(times):
            return
        self._last_time = int(times[-1])
        self.count += len(times)
        self._parts.append(np.array([times, values, runs, *more], np.float64))
        self._held += len(times)
        if self._held > 2 * self.most:
            self.rows()

    def rows(self) -> Floats:
        """At most `most`, indexed first by TIME, VALUE, RUN and any other columns."""
        rows = np.concatenate(self._parts, axis=1) if self._parts else np.empty((3, 0))
        if rows.shape[1] > self.most:
            if self.slice_us:
                rows = _thinned(rows, self.slice_us)
            else:
                self.slice_us = max(1, int(np.median(np.abs(np.diff(rows[TIME, :1000])))) * 4)
            while rows.shape[1] > self.most:
                self.slice_us *= 2
                rows = _thinned(rows, self.slice_us)
        self._parts, self._held = [rows] if self._parts else [], rows.shape[1]
        return rows

    def packed(self) -> dict[str, Any]:
        """For the page: columns of doubles, with times as differences, which deflate to little."""
        rows = self.rows().copy()
        span = [rows[TIME].min(), rows[TIME].max()] if self.count else None
        rows[TIME] = np.diff(rows[TIME], prepend=0)
        content = base64.b64encode(zlib.compress(rows.astype("<f8").tobytes(), 1)).decode()
        return {"length": rows.shape[1], "slice": self.slice_us, "span": span, "content": content}


def _thinned(rows: Floats, slice_us: int) -> Floats:
    slices = np.floor((rows[TIME] - min(0, rows[TIME].min())) / slice_us)
    starts = np.concatenate([[0], np.flatnonzero(slices[1:] != slices[:-1]) + 1])
    lengths = np.diff(starts, append=len(slices))
    keep = np.zeros(len(slices), bool)
    keep[starts] = keep[starts - 1] = True
    extremes: list[tuple[Floats, np.ufunc]] = [(rows[VALUE], np.minimum), (rows[VALUE], np.maximum)]
    if len(rows) > DEVIATION:
        extremes.append((rows[DEVIATION], np.maximum))
    for column, extreme in extremes:
        found = np.flatnonzero(column == np.repeat(extreme.reduceat(column, starts), lengths))
        keep[found[np.searchsorted(found, starts)]] = True
    return rows[:, keep]
