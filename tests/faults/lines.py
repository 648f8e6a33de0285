"""A signal's line as docs/export.md describes it, worked out plainly from its rows in `points`."""

from cmath import phase, rect
from collections import Counter
from itertools import groupby, zip_longest
from math import copysign, inf, isclose, isnan, nan, pi, sin, tau
from typing import NamedTuple

from tests.faults.stored import UNNAMED, flags_of, rise_between, value_of
from tests.faults.truth import NO_READING, Track

BREAKS = {*NO_READING, "lost", "restart", "suspect_time"}
HOUR = 3600e6
ANY = object()  # where two answers are as good, such as either way round for half a turn


class Segment(NamedTuple):
    """From a point up to the next. One that does not reach the next lasts a microsecond, and a gap has no value."""

    start: int
    end: int
    value: float | str | None
    rise: float  # to the next point
    is_joined: bool
    track: Track
    deviation: float = 0
    during: float = 0  # what a counter counted up to the next point
    is_reset: bool = False  # on the way there
    caught_up: float | None = None  # what it counted in the gap that ends here

    def at(self, time):
        if self.track.step or not self.is_joined or time == self.start:
            return self.value
        return ANY if self.is_half_turn else self.value + self.rise * (time - self.start) / (self.end - self.start)

    @property
    def is_half_turn(self):
        return bool(self.track.wrap) and isclose(abs(self.rise), self.track.wrap / 2)


class Cell(NamedTuple):
    """A row of a resampled export."""

    time: int
    value: object
    track: Track
    is_partial: bool = False


def exported(row):
    """A label whose name never came is a gap."""
    is_unnamed = (row["text"] or "").startswith(UNNAMED)
    return row | {"text": None, "quality": "bad"} if is_unnamed else row


def segments_of(rows, tracks):
    """Each row has the track of its own boot. A restart's gap stands between boots."""
    last, was_counted_on, has_restarted = None, True, False
    held = fallen = None  # a counter's last segment that was not at 0, and the first since that was
    for row, following, track in zip_longest(rows, rows[1:], tracks):
        start, value = row["time_us"], value_of(row)
        end, ahead = (following["time_us"], value_of(following)) if following else (inf, None)
        is_joined = bool(following) and value is not None and end > start and not flags_of(following) & BREAKS
        is_joined &= track.step or ahead is not None
        rise = rise_between(value, ahead, track.wrap) if is_joined and track.kind != "text" and ahead is not None else 0
        end = end if is_joined or value is None else start + 1
        segment = Segment(start, end, value, rise, is_joined, track, row["deviation"] or 0)
        if value is not None and track.kind != "text":
            held, fallen = (held, fallen) if last and last.track.shape == track.shape else (None, None)
            if track.from_boot and has_restarted and last:
                segment = segment._replace(caught_up=value)
            elif not was_counted_on and last.track.shape == track.shape:
                back = _since_dip(held, fallen, last, value)
                segment = segment._replace(caught_up=_counted(last.value, value, segment)[0] if back is None else back)
            held, fallen = (held, fallen or segment) if abs(value) <= segment.deviation else (segment, None)
            if was_counted_on := is_joined and ahead is not None:
                during, is_reset = _counted(value, ahead, segment)
                back = _since_dip(held, fallen, segment, ahead)
                is_sampled = track.step or not segment.deviation
                if back is not None and (is_sampled or end - start <= 3 * abs(fallen.start - held.start)):
                    during, is_reset = back, True
                segment = segment._replace(during=during, is_reset=is_reset and track.kind != "boolean")
        last = last if value is None else segment
        has_restarted = value is None and (has_restarted or "restart" in flags_of(row))
        yield segment


def _since_dip(held, fallen, zero, new):
    """What is left to count, if the counter is back from 0 to near where it was."""
    if not (held and fallen) or zero.track.from_boot or held.value <= max(1, 10 * zero.deviation):
        return None
    if not (new >= 0.9 * held.value and held.value >= 0.9 * new):
        return None
    in_the_dip = _counted(held.value, fallen.value, held)[0] + zero.value - fallen.value
    return new - held.value - in_the_dip


def _counted(old, new, segment):
    """And whether the counter was reset. NaN where rounding could decide that."""
    rise, wrap, noise = new - old, segment.track.wrap, 2 * segment.deviation
    if wrap and not -wrap / 2 <= rise <= max(wrap - noise, wrap / 2):
        rise -= copysign(wrap, rise)
    limits = (rise, -noise), (new, -noise), (new, 0.9 * old), (abs(new - old), (wrap or inf) / 2)
    if rise and any(isclose(*pair) for pair in limits):
        return nan, False
    return (new, True) if rise < -noise and -noise <= new < 0.9 * old else (rise, False)


def agree(read, expected, track):
    if expected is ANY:
        return read is not None
    if isinstance(read, str | None) or isinstance(expected, str | None):
        return read == expected
    return abs(rise_between(expected, read, track.wrap)) <= 1e-5 + 1e-9 * abs(expected)


def resampled(segments, every, method, start=-inf, end=inf):
    """Each pass over the range has cells of its own, as it has in the whole."""
    passes, side = [], inf
    for segment in segments:
        last_side, side = side, (segment.start >= start) + (segment.start >= end)
        passes += [[]] if side < last_side else []
        passes[-1].append(segment)
    return [cell for own in passes for cell in _cells(own, every, method, start, end)]


def _cells(segments, every, method, start, end):
    """A gap is one empty cell, at its first grid time."""
    pieces = []
    for segment in segments:
        first, stop = max(segment.start, start), min(segment.end, end)
        if segment.value is None:
            times = [time for time in [-(-first // every) * every] if time < stop]
        else:
            times = range((-(-first // every) if method == "interpolate" else first // every) * every, stop, every)
        pieces += [(time, segment, max(first, time), min(stop, time + every)) for time in times if first < stop]
    if method == "interpolate":
        return [Cell(time, segment.at(time), segment.track) for time, segment, _, _ in pieces]
    windows = groupby(pieces, lambda piece: (piece[0], piece[1].track.shape))
    cells = [_window(time, [piece[1:] for piece in own], every, method) for (time, _), own in windows]
    divided = [list(own) for _, own in groupby(cells, lambda cell: cell.time)]
    return [cell for own in divided for cell in [each for each in own if each.value is not None] or own[:1]]


def _window(time, pieces, every, method):
    track = pieces[0][0].track
    if not (pieces := [piece for piece in pieces if piece[0].value is not None]):
        return Cell(time, None, track)
    lengths = [(end - start) * segment.is_joined for segment, start, end in pieces]
    ends = [(segment.at(start), segment.at(end)) for segment, start, end in pieces]
    weights = lengths if any(lengths) else [1] * len(pieces)  # a lone point counts where there is nothing else
    if method == "delta" and track.kind != "text":
        counts, doubts = zip(*(_delta(*piece) for piece in pieces), strict=True)
        total = ANY if isnan(sum(counts)) else sum(counts)
        return Cell(time, total, track, sum(lengths) < every or any(doubts))
    if any(segment.is_half_turn for segment, _, _ in pieces):
        value = ANY
    elif track.kind == "text":
        value = _held_longest([first for first, _ in ends], weights)
    elif method == "integral":
        value = sum(length * sum(pair) / 2 for pair, length in zip(ends, lengths, strict=True)) / HOUR
    elif method == "time-on":
        shares = (_share_on(*pair, piece[0]) for pair, piece in zip(ends, pieces, strict=True))
        value = sum(length * share for share, length in zip(shares, lengths, strict=True)) / HOUR
    elif method == "mean":
        value = _mean(ends, weights, track.wrap)
    elif track.wrap and not all(segment.is_joined for segment, _, _ in pieces[:-1]):
        value = ANY  # nothing says how it turned in a gap
    else:
        swept = [value for pair in ends for value in pair]
        for place in range(1, len(swept)):
            swept[place] = swept[place - 1] + rise_between(swept[place - 1], swept[place], track.wrap)
        value = min(swept) if method == "min" else max(swept)
    return Cell(time, value, track, sum(lengths) < every)


def _delta(segment, start, end):
    """And whether it is in doubt."""
    share = end == segment.end if segment.track.step else (end - start) / (segment.end - segment.start)
    follows_gap = start == segment.start and segment.caught_up is not None
    return share * segment.during + (segment.caught_up if follows_gap else 0), follows_gap or (
        share and segment.is_reset
    )


def _share_on(first, last, segment):
    margin = 0 if segment.track.step else segment.deviation
    low, high = sorted((first, last))
    if low == high:
        return abs(low) > margin + 1e-9
    return (max(0, high - max(low, margin)) + max(0, min(high, -margin) - low)) / (high - low)


def _held_longest(labels, weights):
    held = Counter()
    for label, weight in zip(labels, weights, strict=True):
        held[label] += weight
    (label, longest), *others = held.most_common(2)
    return ANY if others and others[0][1] == longest else label


def _mean(ends, weights, wrap):
    if not wrap:
        return sum(weight * (first + last) / 2 for (first, last), weight in zip(ends, weights, strict=True)) / sum(
            weights
        )
    total = 0
    for (first, last), weight in zip(ends, weights, strict=True):
        half = pi * (last - first) / wrap
        total += rect(weight * (sin(half) / half if half else 1), pi * (first + last) / wrap)
    return phase(total) * wrap / tau if abs(total) > 1e-6 * sum(weights) else ANY
