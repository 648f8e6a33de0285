"""The points of one boot of one output, frame after frame."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swinggate.integers import SMALL
from swinggate.outputs.protocol import SEQUENCE_MASK
from swinggate.quality import BAD
from swinggate_host.description import Description
from swinggate_host.wire.frames import Data, Snapshot
from swinggate_host.wire.payload import (
    CHANNEL,
    EXPECTED,
    FLAGS,
    KNOWN,
    LAST_TICKS,
    LOST,
    NEVER,
    NOT_AN_ENTRY,
    ROW,
    SERIAL,
    TICKS,
    decode_payload,
)

Rows = NDArray[np.int64]  # one row per point or entry; see `payload` for the columns
NO_ROWS: Rows = np.empty((0, ROW), np.int64)


def frames_ahead(sequence: int, of: int) -> int:
    """How far a wrapped sequence number is past another. Negative if it is behind."""
    half = (SEQUENCE_MASK + 1) // 2
    return ((sequence - of + half) & SEQUENCE_MASK) - half


class Stream:
    """Serials number each channel's points from 0 at boot, without wrapping. A jump in them is a loss."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self.known = array(
            "q", [word for each in description.channels for word in (each.period, each.entries, 0, NEVER)]
        )
        self.labels: dict[tuple[int, int], str] = {}  # by table and index
        self.previews: dict[int, Rows] = {}  # by channel, from the latest snapshots

    def decode(self, frame: Data) -> Rows:
        """Give frames in order, each once. Raises ValueError, having changed nothing, if it is malformed."""
        known = self.known[:]
        rows = _as_rows(decode_payload(frame.payload, frame.records, known))
        self.known = known
        return rows

    def preview(self, frame: Snapshot) -> list[int]:
        """Remembers a snapshot for `tail`, and returns the channels that it had."""
        rows = _as_rows(decode_payload(frame.payload, frame.records, self.known[:]))
        rows = rows[rows[:, FLAGS] & LOST == 0]
        fresh = []
        for channel in np.unique(rows[:, CHANNEL]).tolist():
            own = rows[rows[:, CHANNEL] == channel]
            if own[0, SERIAL] - self.expected(channel) <= SMALL // 2:  # or its count is behind, and it is stale
                self.previews[channel] = own
                fresh.append(channel)
        return fresh

    def tail(self, channel: int) -> Rows:
        """What the last snapshot adds to a channel, after a gap if frames are missing. Later points replace it."""
        rows = self.previews.get(channel, NO_ROWS)
        came = rows[:, SERIAL] < self.expected(channel)
        # Points that came just as it foretold leave the rest of it true.
        if came.all() or (came.any() and rows[came][-1, TICKS] != self.last_ticks(channel)):
            return NO_ROWS
        rows = rows[~came]
        return np.concatenate([self._loss(channel, int(rows[0, SERIAL]) - self.expected(channel)), rows])

    def losses_before(self, counts: Sequence[int]) -> Rows:
        """Markers for the points that a hello says were made, and that have not come."""
        lost = [self._loss(channel, (count - self.expected(channel)) & SMALL) for channel, count in enumerate(counts)]
        return np.concatenate([NO_ROWS, *lost])

    def catch_up(self, counts: Sequence[int]) -> Rows:
        """As `losses_before`, for a stream that goes on, and that may be past the hello in some channels."""
        markers = [NO_ROWS]
        for channel, count in enumerate(counts):
            if (lost := (count - self.expected(channel)) & SMALL) <= SMALL // 2:
                markers.append(self._loss(channel, lost))
                self.known[channel * KNOWN + EXPECTED] += lost
        return np.concatenate(markers)

    def marker(self, channel: int, flags: int, value: int = 0) -> Rows:
        """A gap marker just after a channel's last point, or at boot if it has none."""
        last = self.last_ticks(channel)
        ticks = 0 if last is None else last + 1
        return np.array([[channel, self.expected(channel), ticks, value, BAD | flags, NOT_AN_ENTRY, 0]], np.int64)

    def expected(self, channel: int) -> int:
        return self.known[channel * KNOWN + EXPECTED]

    def last_ticks(self, channel: int) -> int | None:
        last = self.known[channel * KNOWN + LAST_TICKS]
        return None if last == NEVER else last

    def _loss(self, channel: int, count: int) -> Rows:
        return self.marker(channel, LOST, count) if count else NO_ROWS


def _as_rows(words: "array[int]") -> Rows:
    return np.frombuffer(words, np.int64).reshape(-1, ROW) if words else NO_ROWS
