"""What a counter counted, and for how long a signal was on."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from swinggate_host.store.line import Floats, Integers, Mask, Segments
from swinggate_host.store.signals import Quantity
from swinggate_host.wire.payload import RESTART

RESET_BELOW = 0.9  # of the reading before. A smaller fall is the meter's own, and counts against the total.
# A meter that falls to 0 and leaps back was not reset. One that counts back up was, and a door draws that as one line.
SLOWEST_LEAP = 3  # times as long as the fall took


@dataclass
class Counts(Segments):
    during: Floats  # up to the next point
    is_reset: Mask  # on the way there, or it came back from 0
    caught_up: Floats  # in the gap that ends at this one's start; NaN if none does

    def between(self, start: Integers, end: Integers) -> tuple[Floats, Mask]:
        """What each counted in a part of its time, and whether that is in doubt. A step counts as it is taken."""
        share = end == self.end if self.shape.step else (end - start) / (self.end - self.start)
        follows_gap = (start == self.start) & ~np.isnan(self.caught_up)
        counted = share * self.during + np.where(follows_gap, self.caught_up, 0)
        return counted, follows_gap | (self.is_reset & (share > 0))


class _Dips(NamedTuple):
    """For each reading: if it is 0, how the meter came to that."""

    held: Floats  # its last reading above 0, or else NaN
    excess: Floats  # what would be counted twice if it came back to that
    fall_us: Floats

    def is_back(self, new: Floats) -> Mask:
        return (new >= RESET_BELOW * self.held) & (RESET_BELOW * new <= self.held)


class Counter:
    """Takes one signal's segments in order."""

    def __init__(self) -> None:
        # The time, value and deviation of the last reading. If that was 0, those round the fall come before it.
        self._recent = np.full((3, 1), np.nan)
        self._quantity: Quantity | None = None
        self._is_counted_on = True  # from that reading to the next
        self._has_restarted = False  # since then

    def count(self, segments: Segments) -> Counts:
        known = np.flatnonzero(~np.isnan(segments.value))
        restarts = self._has_restarted + np.cumsum(segments.flags & RESTART != 0)
        self._has_restarted = bool(restarts.max(initial=self._has_restarted) > restarts[known].max(initial=0))
        during, caught_up = np.zeros(len(restarts)), np.full(len(restarts), np.nan)
        is_reset = np.zeros(len(restarts), bool)
        if len(known):
            follows_restart = np.diff(restarts[known], prepend=0) > 0
            during[known], is_reset[known], caught_up[known] = self._count(segments.take(known), follows_restart)
        given = (getattr(segments, field.name) for field in fields(segments))
        return Counts(*given, during, is_reset, caught_up)  # type: ignore[call-arg]

    def _count(self, own: Segments, follows_restart: Mask) -> tuple[Floats, Mask, Floats]:
        """The last three fields of Counts, for segments that have a value."""
        shape = own.shape
        if shape.quantity != self._quantity:
            self._quantity, self._recent = shape.quantity, np.full((3, 1), np.nan)
        before = np.append(self._recent[1, -1], own.value[:-1])
        dips_before, dips = self._dips(own)

        during, is_reset = _rise(own.value, own.next_value, own.deviation, shape.wrap)
        is_leap = (own.deviation == 0) | shape.step | (own.end - own.start <= SLOWEST_LEAP * dips.fall_us)
        is_back = dips.is_back(own.next_value) & is_leap
        during = np.where(is_back, own.next_value - own.value - dips.excess, during)
        is_reset = (is_reset | is_back) & (shape.quantity.kind != "boolean")  # whose falls lose nothing

        across = _rise(before, own.value, own.deviation, shape.wrap)[0]
        across = np.where(dips_before.is_back(own.value), own.value - before - dips_before.excess, across)
        across = np.where(follows_restart & shape.from_boot, own.value, across)

        is_counted = own.joined & ~own.ends_run
        was_counted, self._is_counted_on = np.append(self._is_counted_on, is_counted[:-1]), is_counted[-1]
        return np.where(is_counted, during, 0), is_reset & is_counted, np.where(was_counted, np.nan, across)

    def _dips(self, own: Segments) -> tuple[_Dips, _Dips]:
        """Those of the reading before each segment, and of its own."""
        times, values, deviations = readings = np.hstack([self._recent, [own.start, own.value, own.deviation]])
        places = np.arange(len(times))
        last = np.maximum.accumulate(np.where(np.abs(values) <= deviations, 0, places))  # that was not 0
        first = np.minimum(last + 1, places)  # that was
        self._recent = readings[:, np.unique([last[-1], first[-1], places[-1]])]
        held, fallen = values[last], values[first]
        # A count that goes 1, 0, 1 has counted. So has a pulse total, which is the board's own.
        has_fallen = (last < places) & (held > np.maximum(1, 10 * deviations)) & (not own.shape.from_boot)
        excess = _rise(held, fallen, deviations[last], own.shape.wrap)[0] + held - fallen
        dips = np.array([np.where(has_fallen, held, np.nan), excess, np.abs(times[first] - times[last])])
        count = len(own.start)
        return _Dips(*dips[:, -count - 1 : -1]), _Dips(*dips[:, -count:])


def _rise(old: Floats, new: Floats, deviation: Floats, wrap: float | None) -> tuple[Floats, Mask]:
    """From one reading to another, and whether the counter was reset between them and so counted from 0."""
    rise, noise = new - old, 2 * deviation  # a door may move each reading by its deviation
    if wrap:
        back = np.maximum(wrap - noise, wrap / 2)  # a rise beyond this is noise round the wrap
        rise = np.where(rise < -wrap / 2, rise + wrap, np.where(rise > back, rise - wrap, rise))
    is_reset = (rise < -noise) & (new < RESET_BELOW * old) & (new >= -noise)
    return np.where(is_reset, new, rise), is_reset


def share_on(pieces: Segments, first: Floats, last: Floats) -> Floats:
    """How much of each line from `first` to `last` is surely not zero: a door may move a zero by its deviation."""
    margin = 0 if pieces.shape.step else pieces.deviation + 10.0**-pieces.shape.places
    low, high = np.minimum(first, last), np.maximum(first, last)
    off = np.clip(high, -margin, margin) - np.clip(low, -margin, margin)
    share_off: Floats = np.divide(off, high - low, out=(np.abs(first) <= margin).astype(float), where=high > low)
    return 1 - share_off
