"""Decodes a file of raw serial bytes, however damaged, repeated or cut."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from swinggate_host.wire.description import Channel
from swinggate_host.wire.frames import Data, Deframer, Frame, Hello, Label, Log, Rejected, Snapshot, Spooled
from swinggate_host.wire.payload import CHANNEL, FLAGS, LOST, VALUE
from swinggate_host.wire.spooled import SpoolReader
from swinggate_host.wire.stream import NO_ROWS, Rows, Stream, frames_ahead
from swinggate_host.wire.table import points_table, replay_times

ROWS_A_BATCH = 100_000


@dataclass
class Boot:
    """All that a capture has of one boot of one output."""

    hello: Hello  # the closing one, if it is there
    stream: Stream
    frames: dict[int, Data] = field(default_factory=dict)  # by unwrapped sequence number
    # By the frame that they come before.
    interludes: dict[int, list[Snapshot | Hello]] = field(default_factory=dict)

    @property
    def is_cut(self) -> bool:
        return self.hello.description.origin_ns is not None and not self.hello.closing


def _unspooled(content: bytes, hellos: Sequence[Hello] = ()) -> Iterator[Frame]:
    """Each piece of a spool comes after the frames that it completes."""
    readers: dict[int, SpoolReader] = defaultdict(lambda: SpoolReader(hellos))
    for frame in Deframer(hellos).feed(content + b"\0"):
        if isinstance(frame, Spooled):
            yield from readers[frame.seed].take(frame)
        yield frame


class Capture:
    def __init__(self, content: bytes) -> None:
        # Hellos come first, so that frames before a damaged opening hello can be checked against a later one.
        boots: dict[int, Boot] = {}
        for frame in _unspooled(content):
            if isinstance(frame, Hello):
                boots.setdefault(frame.seed, Boot(frame, Stream(frame.description))).hello = frame
            elif isinstance(frame, Spooled):  # what it holds came first
                boots[frame.seed] = boots.pop(frame.seed)
        self.boots = list(boots.values())
        self.rejected = 0
        self.lost_points = 0
        self.log: list[str] = []
        latest: dict[int, int] = defaultdict(int)
        for frame in _unspooled(content, [boot.hello for boot in self.boots]):
            match frame:
                case Data():
                    frames = boots[frame.seed].frames
                    ahead = frames_ahead(frame.sequence, latest[frame.seed]) if frames else frame.sequence
                    latest[frame.seed] += ahead
                    if frame.records > frames.setdefault(latest[frame.seed], frame).records:
                        frames[latest[frame.seed]] = frame
                case Snapshot() | Hello():
                    boot = boots[frame.seed]
                    sequence = latest[frame.seed] + frames_ahead(frame.next_sequence, latest[frame.seed])
                    boot.interludes.setdefault(sequence if boot.frames else frame.next_sequence, []).append(frame)
                case Label():
                    boots[frame.seed].stream.labels[frame.table, frame.index] = frame.text
                case Log():
                    self.log.append(frame.text)
                case Rejected():
                    self.rejected += 1

    @property
    def data_bytes(self) -> int:
        return sum(frame.size for boot in self.boots for frame in boot.frames.values())

    @property
    def records(self) -> int:
        return sum(frame.records for boot in self.boots for frame in boot.frames.values())

    def tables(self, observe: Callable[[dict[int, Channel], Rows], None] = lambda *_: None) -> Iterator[pl.DataFrame]:
        """Every point. Where outputs share a signal, it is as the first sent it."""
        senders: dict[tuple[int, str], Boot] = {}
        for boot in self.boots:
            description = boot.hello.description
            channels = {
                number: channel
                for number, channel in enumerate(description.channels)
                if senders.setdefault((boot.hello.boot, channel.name), boot) is boot
            }
            for rows in self.rows(boot):
                if len(channels) < len(description.channels):
                    rows = rows[np.isin(rows[:, CHANNEL], list(channels))]
                observe(channels, rows)
                yield points_table(description, boot.stream.labels, rows, replay_times(description, rows))

    def rows(self, boot: Boot) -> Iterator[Rows]:
        """A boot's points in batches, with a marker at each loss. Call it once for each boot."""
        batch: list[Rows] = []
        size = 0
        for rows in self._frames(boot):
            batch.append(rows)
            size += len(rows)
            if size >= ROWS_A_BATCH:
                yield self._counted(batch)
                batch, size = [], 0
        yield self._counted(batch)

    def _counted(self, batch: list[Rows]) -> Rows:
        rows = np.concatenate([NO_ROWS, *batch])
        self.lost_points += int(rows[rows[:, FLAGS] & LOST != 0, VALUE].sum())
        return rows

    def _frames(self, boot: Boot) -> Iterator[Rows]:
        stream = boot.stream
        channels = range(len(stream.description.channels))
        for sequence in sorted(boot.frames.keys() | boot.interludes.keys()):
            for frame in filter(None, [*boot.interludes.get(sequence, ()), boot.frames.get(sequence)]):
                try:
                    if isinstance(frame, Data):
                        yield stream.decode(frame)
                    elif isinstance(frame, Snapshot):
                        stream.preview(frame)
                    elif frame.anchors or frame.closing:
                        yield stream.catch_up(frame)
                except ValueError:
                    self.rejected += 1
        if boot.is_cut:
            yield from (stream.marker(channel, LOST) for channel in channels)
        elif not boot.hello.closing:
            is_last = boot.hello.boot == self.boots[-1].hello.boot
            yield from map(stream.tail if is_last else stream.tail_at_restart, channels)
