"""What a counter counted, and for how long a signal was on."""

from dataclasses import dataclass, fields

import numpy as np

from swinggate_host.store.line import Floats, Integers, Mask, Segments
from swinggate_host.store.signals import Quantity
from swinggate_host.wire.payload import RESTART

RESET_BELOW = 0.9  # of the reading before. A smaller fall is the meter's own, and counts against the total.


@dataclass
class Counts(Segments):
    during: Floats  # up to the next point
    is_reset: Mask  # on the way there
    caught_up: Floats  # in the gap that ends at this one's start; NaN if none does

    def between(self, start: Integers, end: Integers) -> tuple[Floats, Mask]:
        """What each counted in a part of its time, and whether that is in doubt. A step counts as it is taken."""
        share = end == self.end if self.shape.step else (end - start) / (self.end - self.start)
        follows_gap = (start == self.start) & ~np.isnan(self.caught_up)
        counted = share * self.during + np.where(follows_gap, self.caught_up, 0)
        return counted, follows_gap | (self.is_reset & (share > 0))


class Counter:
    """Takes one signal's segments in order."""

    def __init__(self) -> None:
        self._reading = np.nan  # the last
        self._quantity: Quantity | None = None
        self._is_counted_on = True  # from that reading to the next
        self._has_restarted = False  # since then

    def count(self, segments: Segments) -> Counts:
        shape = segments.shape
        is_counted = segments.joined & ~segments.ends_run
        during, is_reset = _rise(segments, segments.value, segments.next_value)
        caught_up = np.full(len(during), np.nan)
        known = np.flatnonzero(~np.isnan(segments.value))
        restarts = self._has_restarted + np.cumsum(segments.flags & RESTART != 0)
        self._has_restarted = bool(restarts.max(initial=self._has_restarted) > restarts[known].max(initial=0))
        if len(known):
            own = segments.take(known)
            before = np.append(self._reading if shape.quantity == self._quantity else np.nan, own.value[:-1])
            across = _rise(own, before, own.value)[0]
            if shape.from_boot:
                across = np.where(np.diff(restarts[known], prepend=0) > 0, own.value, across)
            caught_up[known] = np.where(np.append(self._is_counted_on, is_counted[known[:-1]]), np.nan, across)
            self._reading, self._quantity, self._is_counted_on = own.value[-1], shape.quantity, is_counted[known[-1]]
        given = (getattr(segments, field.name) for field in fields(segments))
        is_reset &= is_counted & (shape.quantity.kind != "boolean")  # whose falls lose nothing
        return Counts(*given, np.where(is_counted, during, 0), is_reset, caught_up)  # type: ignore[call-arg]


def _rise(segments: Segments, old: Floats, new: Floats) -> tuple[Floats, Mask]:
    """From one reading to another, and whether the counter was reset between them and so counted from 0."""
    rise, noise = new - old, 2 * segments.deviation  # a door may move each reading by its deviation
    if wrap := segments.shape.wrap:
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
