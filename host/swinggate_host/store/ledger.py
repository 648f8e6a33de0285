"""One boot of one output: which of its frames the store has, and why any are missing."""

from array import array
from collections.abc import Iterable
from fractions import Fraction
from sqlite3 import Connection
from typing import Self

import numpy as np

from swinggate.outputs.protocol import SEQUENCE_MASK
from swinggate.quality import BAD
from swinggate_host.store.boot_writer import BootWriter
from swinggate_host.store.clock import BootClock
from swinggate_host.wire.description import Channel, Description
from swinggate_host.wire.frames import Data, Hello, Label, Snapshot
from swinggate_host.wire.payload import (
    CHANNEL,
    FLAGS,
    KIND,
    KNOWN,
    LAST_TICKS,
    LOST,
    NOT_AN_ENTRY,
    SERIAL,
    TICKS,
    VALUE,
)
from swinggate_host.wire.stream import NO_ROWS, Rows, Stream, frames_ahead, unnamed

# Why a LOST marker's points are missing. With none of these, the queue dropped them.
WAS_DAMAGED = 1 << 23  # the flash did not give them back
WAS_QUEUED = 1 << 22  # they were still waiting when the board restarted
WAS_ACKED = 1 << 21  # another store has them
WAS_DROPPED = 1 << 20  # beside WAS_ACKED, it has only some


class Ledger:
    """Use it inside a transaction, and `save` before the commit. After a rollback, load it afresh."""

    def __init__(self, connection: Connection, boot: int) -> None:
        self.connection = connection
        self.id = boot
        description, self.next_sequence, known, self.ended, self._why_skipped, self._is_awaited, self.time_flags = (
            connection.execute(
                "SELECT description, next_sequence, known, ended, why_skipped, awaited, time_flags FROM boots"
                " WHERE id = ?",
                (boot,),
            ).fetchone()
        )
        self.description = Description.from_json(description)
        self.tick_us = self.description.tick_ns // 1000
        self.stream = Stream(self.description)
        self.clock = BootClock(connection, boot, self.description.pace_us)
        self.lacks_labels = False
        self.undropped_to = -1  # by a health report, the queue has dropped no frame before this one, nor soon will
        self.stored_points = self.lost_points = 0  # since it was loaded
        if known:
            self.stream.known = array("q", np.frombuffer(known, "<i8").tolist())
        self.stream.labels = read_labels(connection, boot)
        self.writer = BootWriter(connection, boot, self.description, list(self.stream.known[LAST_TICKS::KNOWN]))
        # Frames just before this one were lost. An earlier run may have stopped before it could ask what they held.
        self._skipped_to: int | None = self.next_sequence
        self._hello: Hello | None = None
        self._waiting: list[Rows] = []
        self._changed_tails: set[int] = set()
        for number in range(len(self.description.channels)):
            if snapshots := self.writer.snapshots_in_tail(number):
                self.stream.previews[number] = snapshots

    @classmethod
    def create(cls, connection: Connection, hello: Hello, collected: bool) -> Self:
        about = hello.description
        boot = connection.execute(
            "INSERT INTO boots (gateway, unique_id, boot, seed, description, tick_us, acks, collected, runtime)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                about.gateway,
                hello.unique_id,
                hello.boot,
                hello.seed,
                about.to_json(),
                about.tick_ns // 1000,
                about.acks,
                collected,
                hello.runtime,
            ),
        ).lastrowid
        connection.executemany(
            f"INSERT INTO channels VALUES (NULL{', ?' * 14})",
            [(boot, number, *_channel_columns(channel)) for number, channel in enumerate(about.channels)],
        )
        return cls(connection, boot or 0)

    def lacks(self, frame: Data) -> bool:
        return self._frames_before(frame.sequence) >= 0

    def take(self, frame: Data, spool_fate: int, is_last_chance: bool = False) -> Rows:
        """Stores the frame if it is the next, or the oldest that is left. Raises ValueError after a malformed one.

        `spool_fate` is what became of any missing frames that left by way of the spool.
        """
        ahead = self._frames_before(frame.sequence)
        if ahead < 0 or (ahead and not frame.is_oldest):
            return NO_ROWS
        if ahead:
            # Only a hello of version 1 leaves it to be guessed which frames another store has acked.
            was_acked = self._hello and not self._hello.departed and frame.sequence <= self.undropped_to
            self._skip_to(frame.sequence, spool_fate & WAS_DAMAGED or (WAS_ACKED if was_acked else WAS_DROPPED))
        self._catch_up()
        before = self.next_sequence, self.stream.known
        self.next_sequence = (frame.sequence + (not frame.is_open)) & SEQUENCE_MASK
        rows = self.stream.decode(frame)
        if self._misses_labels(rows) and self.description.acks and not is_last_chance:
            self.next_sequence, self.stream.known = before  # the board will send both again
            return NO_ROWS
        self._add_with_losses(rows)
        return rows

    def greet(self, hello: Hello, spool_fate: int) -> None:
        """Give it each hello once, in its place among the frames."""
        departed = None if hello.spooled else hello.departed
        if departed and (missing := self._frames_before(departed.until)) > 0:
            why = WAS_ACKED * (departed.since_acked < missing) | WAS_DROPPED * (departed.since_dropped < missing)
            was_spooled = departed.since_acked and departed.since_dropped
            self._skip_to(departed.until, why | spool_fate if was_spooled else why)
        self.reconcile(hello)

    def reconcile(self, hello: Hello) -> None:
        """Give it the latest hello after the last frame of a commit.

        The earliest that can settle the last skip stays, or that skip's reason would run on into the next one's.
        """
        held = self._hello if self._skipped_to is not None else None
        usable = [each for each in (hello, held) if each and each.counts and not self.needs_later_hello(each)]
        self._hello = min(usable, key=lambda each: frames_ahead(each.next_sequence, hello.next_sequence), default=hello)
        self._catch_up()

    def needs_later_hello(self, hello: Hello) -> bool:
        return self._skipped_to is not None and frames_ahead(hello.next_sequence, self._skipped_to) < 0

    def _frames_before(self, sequence: int) -> int:
        """Those that the store lacks. Negative if it is past that one."""
        return sequence if self.next_sequence is None else frames_ahead(sequence, self.next_sequence)

    def _skip_to(self, sequence: int, why: int) -> None:
        self.next_sequence = self._skipped_to = sequence
        self._why_skipped |= why

    def _catch_up(self) -> None:
        """Reports what lost frames held of signals that have sent nothing since, and may never do."""
        hello = self._hello
        if self._skipped_to is None or not hello or not hello.counts:
            return
        if self.needs_later_hello(hello) or self._frames_before(hello.next_sequence) > 0:
            return
        known = self.stream.known[:]
        rows = self.stream.catch_up(hello)
        if self._misses_labels(rows):
            self.stream.known = known  # they follow the hello
            return
        self._add_with_losses(rows)
        self._skipped_to, self._why_skipped = None, 0

    def _add_with_losses(self, rows: Rows) -> None:
        if self._skipped_to is not None:
            is_loss = rows[:, FLAGS] & LOST != 0
            from_boot = is_loss & (rows[:, SERIAL] == 0)
            rows[from_boot, TICKS] = rows[from_boot, TICKS].clip(max=0)
            rows[is_loss, FLAGS] |= self._why_skipped
        self.add(rows)

    def preview(self, frame: Snapshot) -> Rows:
        if self._frames_before(frame.next_sequence) < 0:
            return NO_ROWS
        self._catch_up()
        rows = self.stream.preview(frame)
        self._changed_tails.update(rows[:, CHANNEL].tolist())
        self._misses_labels(rows)
        return rows

    def label(self, label: Label) -> None:
        if (label.table, label.index) not in self.stream.labels:
            self.stream.labels[label.table, label.index] = label.text
            self.write_labels([(label.table, label.index)])
            self.writer.rename(label.table, label.index, self.stream.labels)

    def write_labels(self, keys: Iterable[tuple[int, int]]) -> None:
        labels = [(self.id, *key, self.stream.labels[key]) for key in keys]
        self.connection.executemany("INSERT INTO labels VALUES (?, ?, ?, ?)", labels)

    def add(self, rows: Rows) -> None:
        self._waiting.append(rows)

    def await_rest(self) -> None:
        """The board has restarted, and its spool may hold more of this boot. Until `end`, each tail has the gap."""
        if not self._is_awaited:
            self._is_awaited = True
            self._changed_tails.update(range(len(self.description.channels)))
            self.save()

    def end(self) -> None:
        """The board has restarted: its last snapshot becomes final, and each signal gets a gap."""
        self.save()
        (self.ended,) = self.connection.execute("SELECT max(0, coalesce(max(id), 0)) + 1 FROM kept").fetchone()
        stream = self.stream
        rows = np.concatenate([stream.tail_at_restart(number) for number in range(len(self.description.channels))])
        rows[rows[:, FLAGS] & LOST != 0, FLAGS] |= WAS_QUEUED
        self.add(rows)
        self._changed_tails.update(range(len(self.description.channels)))
        self._is_awaited = False
        stream.previews.clear()
        self.save()

    def stop_awaiting(self) -> None:
        """Undoes `await_rest`, for a boot that is running after all."""
        if self._is_awaited:
            self._is_awaited = False
            self._changed_tails.update(range(len(self.description.channels)))

    def resume(self) -> None:
        """Undoes `end`, for a boot that is running after all. It will send those points itself."""
        if self.ended:
            self.writer.remove_from(self.ended)
            self.ended = 0

    def save(self) -> None:
        rows = np.concatenate([NO_ROWS, *self._waiting])
        self._waiting = []
        if len(rows):
            is_lost = rows[:, FLAGS] & LOST != 0
            self.lost_points += int(rows[is_lost, VALUE].sum())
            self.stored_points += int(np.count_nonzero(~is_lost & (rows[:, KIND] == NOT_AN_ENTRY)))
            self.writer.append(self._flag_times(rows), self.stream.labels)
            numbers = set(np.unique(rows[:, CHANNEL]).tolist())
            self._changed_tails.update(numbers if self._is_awaited else numbers & self.stream.previews.keys())
        for number in self._changed_tails:
            self._save_tail(number)
        self._changed_tails.clear()
        known = np.array(self.stream.known, "<i8").tobytes()
        self.connection.execute(
            "UPDATE boots SET (next_sequence, known, ended, why_skipped, awaited, time_flags) = (?, ?, ?, ?, ?, ?)"
            " WHERE id = ?",
            (self.next_sequence, known, self.ended, self._why_skipped, self._is_awaited, self.time_flags, self.id),
        )

    def _flag_times(self, rows: Rows) -> Rows:
        if self.time_flags:
            rows = rows.copy()
            rows[rows[:, FLAGS] & BAD == 0, FLAGS] |= self.time_flags
        return rows

    def _save_tail(self, number: int) -> None:
        tail = self.stream.tail(number)
        if not len(tail):
            self.stream.previews.pop(number, None)
        if self._is_awaited:
            tail = self.stream.tail_at_restart(number)
        self.writer.replace_tail(number, self._flag_times(tail), self.stream.labels)

    def _misses_labels(self, rows: Rows) -> bool:
        misses = bool(unnamed(self.description, self.stream.labels, rows).any())
        self.lacks_labels |= misses
        return misses


def running_hellos(connection: Connection, unique_id: bytes | None = None) -> list[Hello]:
    """Enough to read the frames of each boot that has not ended: one board's, or else all that take no acks."""
    rows = connection.execute(
        "SELECT seed, boot, unique_id, description FROM boots"
        " WHERE collected AND NOT ended AND coalesce(unique_id = ?, NOT acks)",
        (unique_id,),
    )
    return [Hello(seed, boot, False, 0, board, [], Description.from_json(about)) for seed, boot, board, about in rows]


def read_labels(connection: Connection, boot: int) -> dict[tuple[int, int], str]:
    rows = connection.execute("SELECT label_table, number, text FROM labels WHERE boot = ?", (boot,))
    return {(table, number): text for table, number, text in rows}


def _channel_columns(channel: Channel) -> tuple[object, ...]:
    is_report = channel.kind == "report"
    resolution = Fraction(channel.total_resolution if is_report else channel.resolution)
    return (
        channel.name,
        channel.asset,
        channel.kind,
        channel.unit,
        float(resolution.numerator),
        float(resolution.denominator),
        0.0 if is_report else float(channel.bias),
        str(channel.grids + channel.grids[-1:] * 8) if channel.grids else None,
        channel.door,
        None if channel.deviation is None else float(Fraction(channel.deviation)),
        channel.table or 0,
        channel.percentage,
    )
