"""The points of one boot of one output, frame after frame."""

from array import array
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from swinggate.core.points import CATEGORY
from swinggate.maths.integers import SMALL
from swinggate.outputs.protocol import SEQUENCE_MASK
from swinggate.quality import BAD
from swinggate_host.wire.description import Description
from swinggate_host.wire.frames import Data, Hello, Snapshot
from swinggate_host.wire.payload import (
    CHANNEL,
    EXPECTED,
    FLAGS,
    KEY,
    KIND,
    KNOWN,
    LAST_TICKS,
    LOST,
    NEVER,
    NOT_AN_ENTRY,
    RESTART,
    ROW,
    SERIAL,
    TICKS,
    VALUE,
    Progress,
    decode_payload,
    nothing_known,
)

Rows = NDArray[np.int64]  # one row per point or entry; see `payload` for the columns
Labels = Mapping[tuple[int, int], str]  # by table and index
NO_ROWS: Rows = np.empty((0, ROW), np.int64)


def frames_ahead(sequence: int, of: int) -> int:
    """How far a wrapped sequence number is past another. Negative if it is behind."""
    half = (SEQUENCE_MASK + 1) // 2
    return ((sequence - of + half) & SEQUENCE_MASK) - half


def unnamed(description: Description, labels: Labels, rows: Rows) -> NDArray[np.bool_]:
    """Which rows have a label, as their value or their category, whose name has not come."""
    found = np.zeros(len(rows), bool)
    for number, channel in enumerate(description.channels):
        if "text" in (channel.kind, channel.category_kind):
            kind, index = (NOT_AN_ENTRY, VALUE) if channel.kind == "text" else (CATEGORY, KEY)
            own = (rows[:, CHANNEL] == number) & (rows[:, KIND] == kind) & (rows[:, FLAGS] & BAD == 0)
            found[own] = ~np.isin(rows[own, index], [each for table, each in labels if table == channel.table])
    return found


class Stream:
    """Serials number each channel's points from 0 at boot, without wrapping. A jump in them is a loss.

    A snapshot that goes on from a channel's last point is *evidence*: the line up to it holds the deviation. Later
    points replace it, but if they are lost it stands in for them, and the gap starts where it ends.
    """

    def __init__(self, description: Description) -> None:
        self.description = description
        self.known = nothing_known(description)
        self.labels: dict[tuple[int, int], str] = {}  # by table and index
        self.previews: dict[int, list[Rows]] = {}  # by channel: its latest snapshot, after any evidence it overtook
        self._open: tuple[int, array[int], Progress] | None = None  # the last frame, if so, and `known` after it

    def decode(self, frame: Data) -> Rows:
        """Give frames in order, and an open one as often as it grows. A malformed one only raises ValueError."""
        known, progress = self.known[:], self._progress_in(frame)
        self._open = None
        rows = _as_rows(decode_payload(frame.payload, frame.records, known, progress))
        if frame.is_open:
            self._open = frame.sequence, known, progress
        if self.previews:
            for at in np.flatnonzero(rows[:, FLAGS] & LOST)[::-1].tolist():
                gap = self._gap_before(int(rows[at, CHANNEL]), rows[at + 1])
                rows = np.concatenate([rows[:at], gap if len(gap) > 1 else rows[at : at + 1], rows[at + 1 :]])
        self.known = known
        return rows

    def preview(self, frame: Snapshot) -> Rows:
        """Remembers a snapshot for `tail`, and returns what of it is news."""
        rows = _as_rows(frame.rows)
        rows = rows[rows[:, FLAGS] & LOST == 0]
        expected = _as_rows(self.known, KNOWN)[rows[:, CHANNEL], EXPECTED]
        rows[:, SERIAL] = expected + ((rows[:, SERIAL] - expected) & SMALL)
        fresh = [NO_ROWS]
        for channel in np.unique(rows[:, CHANNEL]).tolist():
            own, evidence = rows[rows[:, CHANNEL] == channel], self._evidence(channel)
            latest = self.previews.get(channel, [own])[-1]
            overtaken = own[0, SERIAL] - self.expected(channel)
            is_repeat = not overtaken and len(evidence) and own[-1, TICKS] < evidence[-1, TICKS]
            if overtaken <= SMALL // 2 and not is_repeat:  # or its count is behind, and it is stale
                if latest[0, SERIAL] <= own[0, SERIAL]:
                    self.previews[channel] = [evidence, own] if overtaken and len(evidence) else [own]
                elif not overtaken:  # it is from the spool, and the live link has sent a later one
                    self.previews[channel] = [own, latest]
                fresh.append(own)
        return np.concatenate(fresh)

    def tail(self, channel: int) -> Rows:
        """What snapshots add to a channel, with a gap where frames are missing. Later points replace it."""
        latest = self._still_to_come(channel, self.previews.get(channel, [NO_ROWS])[-1])
        if len(latest) and latest[0, SERIAL] > self.expected(channel):
            return np.concatenate([self._gap_before(channel, latest[0]), latest])
        return self._evidence(channel)

    def tail_at_restart(self, channel: int) -> Rows:
        tail = self.tail(channel)
        return np.concatenate([tail, self.marker(channel, RESTART, after=tail)])

    def catch_up(self, hello: Hello) -> Rows:
        """The gaps, and the anchors after them, of channels whose counted points have not all come, and never will."""
        rows = [NO_ROWS]
        for channel, count in enumerate(hello.counts):
            if 0 < (lost := (count - self.expected(channel)) & SMALL) <= SMALL // 2:  # or it is past the hello
                serial = self.expected(channel) + lost
                if anchor := hello.anchors.get(channel):
                    row = np.array([[channel, serial - 1, *anchor, NOT_AN_ENTRY, 0]], np.int64)
                    rows += [self._gap_before(channel, row[0]), row]
                    self.known[channel * KNOWN + LAST_TICKS] = anchor.ticks
                else:
                    rows.append(self._gap_before(channel, np.array([channel, serial, NEVER])))
                self.known[channel * KNOWN + EXPECTED] = serial
        return np.concatenate(rows)

    def marker(self, channel: int, flags: int, value: int = 0, after: Rows = NO_ROWS) -> Rows:
        """A gap marker just after these rows, or else the channel's last point, or at boot if it has none."""
        last = self.last_ticks(channel)
        place = (
            after[-1, [SERIAL, TICKS]] + 1 if len(after) else (self.expected(channel), 0 if last is None else last + 1)
        )
        return np.array([[channel, *place, value, BAD | flags, NOT_AN_ENTRY, 0]], np.int64)

    def expected(self, channel: int) -> int:
        return self.known[channel * KNOWN + EXPECTED]

    def last_ticks(self, channel: int) -> int | None:
        last = self.known[channel * KNOWN + LAST_TICKS]
        return None if last == NEVER else last

    def _progress_in(self, frame: Data) -> Progress:
        """A caller that has put `known` back, or a frame that has come before, starts again."""
        if self._open:
            sequence, known, progress = self._open
            if sequence == frame.sequence and known is self.known and progress.records <= frame.records:
                return progress
        return Progress.at_start(len(self.description.channels))

    def _still_to_come(self, channel: int, snapshot: Rows) -> Rows:
        """Points that came just as a snapshot foretold leave the rest of it true."""
        came = snapshot[:, SERIAL] < self.expected(channel)
        return NO_ROWS if came.any() and snapshot[came][-1, TICKS] != self.last_ticks(channel) else snapshot[~came]

    def _evidence(self, channel: int) -> Rows:
        for snapshot in reversed(self.previews.get(channel, ())):
            if len(rows := self._still_to_come(channel, snapshot)) and rows[0, SERIAL] == self.expected(channel):
                return rows
        return NO_ROWS

    def _gap_before(self, channel: int, row: Rows) -> Rows:
        """What stands for a channel's missing points, if any, before this row: the evidence, and a marker."""
        if not (lost := int(row[SERIAL]) - self.expected(channel)):
            return NO_ROWS
        # A snapshot's nth point is never later than the door's own nth.
        evidence = self._evidence(channel)
        evidence = evidence[(evidence[:, SERIAL] < row[SERIAL]) | (evidence[:, TICKS] < row[TICKS])]
        if self.description.channels[channel].kind != "report":  # of which the evidence is only a part
            lost = max(0, lost - len(evidence))
        return np.concatenate([evidence, self.marker(channel, LOST, lost, after=evidence)])


def _as_rows(words: "array[int]", width: int = ROW) -> Rows:
    return np.frombuffer(words, np.int64).reshape(-1, width) if words else NO_ROWS
