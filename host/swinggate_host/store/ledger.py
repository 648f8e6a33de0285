"""One boot of one output, as the store has it."""

from array import array
from collections.abc import Collection, Iterable
from fractions import Fraction
from sqlite3 import Connection
from typing import Self

import numpy as np

from swinggate.outputs.protocol import SEQUENCE_MASK
from swinggate.points import CATEGORY
from swinggate.quality import BAD
from swinggate_host.description import Channel, Description
from swinggate_host.store.clock import BootClock
from swinggate_host.wire.frames import Data, Hello, Label, Snapshot
from swinggate_host.wire.payload import (
    CHANNEL,
    FLAGS,
    KEY,
    KIND,
    LOST,
    NOT_AN_ENTRY,
    RESTART,
    ROW,
    SERIAL,
    TICKS,
    VALUE,
)
from swinggate_host.wire.stream import NO_ROWS, Rows, Stream, frames_ahead

WAS_QUEUED = 1 << 22  # on a LOST marker: its points were still in the queue when the board restarted
WAS_ACKED = 1 << 21  # likewise: the board dropped nothing, so another store has them
ROWS_A_STATEMENT = 128  # binding many rows at once is about twice as quick


class Ledger:
    """Use it inside a transaction, and `save` before the commit. After a rollback, load it afresh."""

    def __init__(self, connection: Connection, boot: int) -> None:
        self.connection = connection
        self.id = boot
        description, self.next_sequence, known, self.ended = connection.execute(
            "SELECT description, next_sequence, known, ended FROM boots WHERE id = ?", (boot,)
        ).fetchone()
        self.description = Description.from_json(description)
        self.tick_us = self.description.tick_ns // 1000
        self.stream = Stream(self.description)
        self.clock = BootClock(connection, boot)
        self.lacks_labels = False
        self.undropped_to = -1  # by a health report, the queue has dropped no frame before this one, nor soon will
        self.stored_points = self.lost_points = 0  # since it was loaded
        if known:
            self.stream.known = array("q", np.frombuffer(known, "<i8").tolist())
        self.stream.labels = read_labels(connection, boot)
        self.first_channel = connection.execute("SELECT min(id) FROM channels WHERE boot = ?", (boot,)).fetchone()[0]
        channels = self.description.channels
        self._tables = np.array([-1 if each.table is None else each.table for each in channels])
        # Frames just before this one were lost. An earlier run may have stopped before it could ask what they held.
        self._skipped_to: int | None = self.next_sequence
        self._was_acked = False
        self._waiting: list[Rows] = []
        self._changed_tails: set[int] = set()
        self._named: set[tuple[int, int, int]] = set()
        for number in range(len(channels)):
            tail = connection.execute(
                "SELECT ?, serial, ticks, value, flags, coalesce(kind, -1), coalesce(key, 0) FROM kept"
                " WHERE id BETWEEN ? AND ? AND NOT flags & ? ORDER BY id",
                (number, *self._tail_ids(number), LOST),
            ).fetchall()
            if tail:
                self.stream.previews[number] = np.array(tail, np.int64).reshape(-1, ROW)

    @classmethod
    def create(cls, connection: Connection, hello: Hello, collected: bool) -> Self:
        about = hello.description
        boot = connection.execute(
            "INSERT INTO boots (gateway, unique_id, boot, seed, description, tick_us, acks, collected)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                about.gateway,
                hello.unique_id,
                hello.boot,
                hello.seed,
                about.to_json(),
                about.tick_ns // 1000,
                about.acks,
                collected,
            ),
        ).lastrowid
        connection.executemany(
            f"INSERT INTO channels VALUES (NULL{', ?' * 14})",
            [(boot, number, *_channel_columns(channel)) for number, channel in enumerate(about.channels)],
        )
        return cls(connection, boot or 0)

    def take(self, frame: Data) -> Rows:
        """Stores the frame if it is the next, or the oldest that is left. Raises ValueError after a malformed one."""
        ahead = frame.sequence if self.next_sequence is None else frames_ahead(frame.sequence, self.next_sequence)
        if ahead < 0 or (ahead and not frame.is_oldest):
            return NO_ROWS
        before = self.next_sequence, self.stream.known
        self.next_sequence = (frame.sequence + 1) & SEQUENCE_MASK
        rows = self.stream.decode(frame)
        if self._misses_labels(rows) and self.description.acks:
            self.next_sequence, self.stream.known = before  # the board will send both again
            return NO_ROWS
        if ahead:
            self._skipped_to = frame.sequence
            self._was_acked = before[0] is None and self.description.acks and frame.sequence <= self.undropped_to
        self._add_with_losses(rows)
        return rows

    @property
    def lacks_counts(self) -> bool:
        """Frames may have been lost, and no hello has yet said which signals they held."""
        return self._skipped_to is not None

    def needs_later_hello(self, hello: Hello) -> bool:
        return self._skipped_to is not None and frames_ahead(hello.next_sequence, self._skipped_to) < 0

    def reconcile(self, hello: Hello) -> None:
        """Reports what lost frames held of signals that have sent nothing since, and may never do."""
        if not self.lacks_counts or self.needs_later_hello(hello):
            return
        if hello.counts and frames_ahead(self.next_sequence or 0, hello.next_sequence) >= 0:
            self._add_with_losses(self.stream.catch_up(hello.counts))
            self._skipped_to = None

    def _add_with_losses(self, rows: Rows) -> None:
        if self.lacks_counts:
            from_boot = (rows[:, FLAGS] & LOST != 0) & (rows[:, SERIAL] == 0)
            rows[from_boot, TICKS] = rows[from_boot, TICKS].clip(max=0)
            rows[from_boot, FLAGS] |= WAS_ACKED * self._was_acked
        self.add(rows)

    def preview(self, frame: Snapshot) -> Rows:
        if self.next_sequence is not None and frames_ahead(frame.next_sequence, self.next_sequence) < 0:
            return NO_ROWS
        fresh = self.stream.preview(frame)
        self._changed_tails.update(fresh)
        rows = np.concatenate([NO_ROWS, *(self.stream.previews[number] for number in fresh)])
        self._misses_labels(rows)
        return rows

    def label(self, label: Label) -> None:
        if (label.table, label.index) not in self.stream.labels:
            self.stream.labels[label.table, label.index] = label.text
            self.write_labels([(label.table, label.index)])
            late = self.connection.execute(
                "SELECT number FROM channels c JOIN categories g ON g.channel = c.id"
                " WHERE boot = ? AND label_table = ? AND g.kind = ? AND key = ?",
                (self.id, label.table, CATEGORY, label.index),
            )
            self._name([(number, CATEGORY, label.index) for (number,) in late])

    def write_labels(self, keys: Iterable[tuple[int, int]]) -> None:
        labels = [(self.id, *key, self.stream.labels[key]) for key in keys]
        self.connection.executemany("INSERT INTO labels VALUES (?, ?, ?, ?)", labels)

    def add(self, rows: Rows) -> None:
        self._waiting.append(rows)

    def end(self) -> None:
        """The board has restarted: its last snapshot becomes final, and each signal gets a gap."""
        self.save()
        (self.ended,) = self.connection.execute("SELECT max(0, coalesce(max(id), 0)) + 1 FROM kept").fetchone()
        stream = self.stream
        tails, markers = [NO_ROWS], []
        for number in range(len(self.description.channels)):
            tail, marker = stream.tail(number), stream.marker(number, RESTART)
            if len(tail):
                tail[tail[:, FLAGS] & LOST != 0, FLAGS] |= WAS_QUEUED
                marker[0, [SERIAL, TICKS]] = tail[-1, [SERIAL, TICKS]] + 1
            tails.append(tail)
            markers.append(marker)
        self._waiting += tails + markers
        self._changed_tails.update(stream.previews)
        stream.previews.clear()
        self.save()

    def resume(self) -> None:
        """Undoes `end`, for a boot that is running after all. It will send those points itself."""
        if self.ended:
            last_channel = self.first_channel + len(self.description.channels) - 1
            self.connection.execute(
                "DELETE FROM kept WHERE id >= ? AND +channel BETWEEN ? AND ?",
                (self.ended, self.first_channel, last_channel),
            )
            self.ended = 0

    def save(self) -> None:
        rows = np.concatenate([NO_ROWS, *self._waiting])
        self._waiting = []
        if len(rows):
            self._insert(rows)
            self._changed_tails.update(self.stream.previews.keys() & set(np.unique(rows[:, CHANNEL]).tolist()))
        for number in self._changed_tails:
            self._save_tail(number)
        self._changed_tails.clear()
        self.connection.execute(
            "UPDATE boots SET next_sequence = ?, known = ?, ended = ? WHERE id = ?",
            (self.next_sequence, np.array(self.stream.known, "<i8").tobytes(), self.ended, self.id),
        )

    def _insert(self, rows: Rows) -> None:
        is_lost = rows[:, FLAGS] & LOST != 0
        self.lost_points += int(rows[is_lost, VALUE].sum())
        self.stored_points += int(np.count_nonzero(~is_lost & (rows[:, KIND] == NOT_AN_ENTRY)))
        if self._name_entries(rows):
            columns = rows[:, [CHANNEL, TICKS, VALUE, FLAGS, KIND, KEY]].astype(object)
            columns[rows[:, KIND] == NOT_AN_ENTRY, 4:] = None
        else:
            columns = rows[:, [CHANNEL, TICKS, VALUE, FLAGS]]
        columns[:, 0] += self.first_channel
        width = columns.shape[1]
        insert = f"INSERT INTO kept (channel, ticks, value, flags{', kind, key' if width > 4 else ''}) VALUES "
        one = f"({', '.join('?' * width)})"
        whole = len(rows) // ROWS_A_STATEMENT * ROWS_A_STATEMENT
        if whole:
            many = columns[:whole].reshape(-1, width * ROWS_A_STATEMENT).tolist()
            self.connection.executemany(insert + ", ".join([one] * ROWS_A_STATEMENT), many)
        self.connection.executemany(insert + one, columns[whole:].tolist())

    def _save_tail(self, number: int) -> None:
        tail, channel = self.stream.tail(number), self.first_channel + number
        if not len(tail):
            self.stream.previews.pop(number, None)
        self._name_entries(tail)
        first, last = self._tail_ids(number)
        self.connection.execute("DELETE FROM kept WHERE id BETWEEN ? AND ?", (first, last))
        self.connection.executemany(
            "INSERT INTO kept VALUES (?1, ?2, ?4, ?5, ?6, nullif(?7, -1), iif(?7 < 0, NULL, ?8), ?3)",
            [(place, channel, *row[SERIAL:]) for place, row in enumerate(tail.tolist(), first)],
        )

    def _tail_ids(self, number: int) -> tuple[int, int]:
        first = -((self.first_channel + number + 1) << 24)
        return first, first + (1 << 24) - 1

    def _name_entries(self, rows: Rows) -> bool:
        """Whether there are any."""
        entries = rows[rows[:, KIND] != NOT_AN_ENTRY]
        if len(entries):
            self._name(set(map(tuple, entries[:, [CHANNEL, KIND, KEY]].tolist())) - self._named)
        return bool(len(entries))

    def _name(self, entries: Collection[tuple[int, int, int]]) -> None:
        for number, kind, key in entries:
            from swinggate_host.table import entry_name  # which loads polars

            name = entry_name(self.description.channels[number], self.stream.labels, kind, key)
            row = (self.first_channel + number, kind, key, name)
            self.connection.execute("INSERT OR REPLACE INTO categories VALUES (?, ?, ?, ?)", row)
        self._named.update(entries)

    def _misses_labels(self, rows: Rows) -> bool:
        if self._tables.max() < 0:
            return False
        channels = self.description.channels
        for number, _, _, value, flags, kind, key in rows[self._tables[rows[:, CHANNEL]] >= 0].tolist():
            channel = channels[number]
            is_text = kind == CATEGORY and channel.category_kind == "text" if kind >= 0 else channel.kind == "text"
            if is_text and not flags & BAD and (channel.table, key if kind >= 0 else value) not in self.stream.labels:
                self.lacks_labels = True
                return True
        return False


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
