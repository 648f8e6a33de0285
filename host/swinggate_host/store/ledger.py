"""One boot of one output, as the store has it."""

from array import array
from collections.abc import Collection, Iterable
from fractions import Fraction
from itertools import groupby
from sqlite3 import Connection
from typing import Self

import numpy as np

from swinggate.core.points import CATEGORY
from swinggate.outputs.protocol import SEQUENCE_MASK
from swinggate.quality import BAD, BAD_TIME
from swinggate_host.store.clock import BootClock, Moment
from swinggate_host.wire.description import Channel, Description
from swinggate_host.wire.frames import Data, Hello, Label, Snapshot
from swinggate_host.wire.payload import (
    CHANNEL,
    FLAGS,
    KEY,
    KIND,
    KNOWN,
    LAST_TICKS,
    LOST,
    NOT_AN_ENTRY,
    RESTART,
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
ROWS_A_STATEMENT = 128  # binding many rows at once is about twice as quick


class Ledger:
    """Use it inside a transaction, and `save` before the commit. After a rollback, load it afresh."""

    def __init__(self, connection: Connection, boot: int) -> None:
        self.connection = connection
        self.id = boot
        description, self.next_sequence, known, self.ended, self._why_skipped, self._is_awaited, self._time_flags = (
            connection.execute(
                "SELECT description, next_sequence, known, ended, why_skipped, awaited, time_flags FROM boots"
                " WHERE id = ?",
                (boot,),
            ).fetchone()
        )
        self.description = Description.from_json(description)
        self.tick_us = self.description.tick_ns // 1000
        self.stream = Stream(self.description)
        self.clock = BootClock(connection, boot)
        self.lacks_labels = False
        self.undropped_to = -1  # by a health report, the queue has dropped no frame before this one, nor soon will
        self.spool_fate = WAS_ACKED  # of any frames that are found to have left by way of the spool
        self.stored_points = self.lost_points = 0  # since it was loaded
        if known:
            self.stream.known = array("q", np.frombuffer(known, "<i8").tolist())
        self.stream.labels = read_labels(connection, boot)
        self.first_channel = connection.execute("SELECT min(id) FROM channels WHERE boot = ?", (boot,)).fetchone()[0]
        channels = self.description.channels
        self._last_ticks = np.array(self.stream.known[LAST_TICKS::KNOWN])  # of the rows stored
        # Frames just before this one were lost. An earlier run may have stopped before it could ask what they held.
        self._skipped_to: int | None = self.next_sequence
        self._hello: Hello | None = None
        self._waiting: list[Rows] = []
        self._changed_tails: set[int] = set()
        self._named: set[tuple[int, int, int]] = set()
        for number in range(len(channels)):
            tail = connection.execute(
                "SELECT ?, serial, ticks, value, flags, coalesce(kind, -1), coalesce(key, 0) FROM kept"
                " WHERE id BETWEEN ? AND ? ORDER BY id",
                (number, *self._tail_ids(number)),
            ).fetchall()
            runs = groupby(tail, lambda row: row[FLAGS] & (LOST | RESTART))
            if snapshots := [np.array([*rows], np.int64) for is_gap, rows in runs if not is_gap]:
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

    def take(self, frame: Data, is_last_chance: bool = False) -> Rows:
        """Stores the frame if it is the next, or the oldest that is left. Raises ValueError after a malformed one."""
        ahead = self._frames_before(frame.sequence)
        if ahead < 0 or (ahead and not frame.is_oldest):
            return NO_ROWS
        if ahead:
            # Only a hello of version 1 leaves it to be guessed which frames another store has acked.
            was_acked = self._hello and not self._hello.departed and frame.sequence <= self.undropped_to
            self._skip_to(frame.sequence, self.spool_fate & WAS_DAMAGED or (WAS_ACKED if was_acked else WAS_DROPPED))
        self.spool_fate = WAS_ACKED
        self._catch_up()
        before = self.next_sequence, self.stream.known
        self.next_sequence = (frame.sequence + 1) & SEQUENCE_MASK
        rows = self.stream.decode(frame)
        if self._misses_labels(rows) and self.description.acks and not is_last_chance:
            self.next_sequence, self.stream.known = before  # the board will send both again
            return NO_ROWS
        self._add_with_losses(rows)
        return rows

    def greet(self, hello: Hello) -> None:
        """Give it each hello once, in its place among the frames."""
        departed = None if hello.spooled else hello.departed
        if departed and (missing := self._frames_before(departed.until)) > 0:
            why = WAS_ACKED * (departed.since_acked < missing) | WAS_DROPPED * (departed.since_dropped < missing)
            was_spooled = departed.since_acked and departed.since_dropped
            self._skip_to(departed.until, why | self.spool_fate if was_spooled else why)
        self.reconcile(hello)

    def reconcile(self, hello: Hello) -> None:
        """Give it the latest hello after the last frame of a commit."""
        self._hello = hello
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

    def await_rest(self) -> None:
        """The board has restarted, and its spool may hold more of this boot. Until `end`, each tail has the gap."""
        if not self._is_awaited:
            self._is_awaited = True
            self._changed_tails.update(range(len(self.description.channels)))
            self.save()

    def date(self, earliest: Moment | None, running_us: int, following: Moment) -> None:
        """Puts an earlier boot between its neighbours. See `BootClock.place`."""
        if self.clock.is_guessed:
            self._time_flags = BAD_TIME
            self.clock.place(earliest, running_us, following)
        self.clock.end_by(running_us, following)

    def renumber(self) -> None:
        """Moves it after every other boot."""
        self.save()
        execute = self.connection.execute
        boot, first = execute("SELECT (SELECT max(id) + 1 FROM boots), (SELECT max(id) + 1 FROM channels)").fetchone()
        channels = first - self.first_channel, self.first_channel, self.first_channel + len(self._last_ticks) - 1
        for table in ("categories", "time_steps"):
            execute(f"UPDATE {table} SET channel = channel + ?1 WHERE channel BETWEEN ?2 AND ?3", channels)
        execute(
            "UPDATE kept SET channel = channel + ?1, id = id - (id < 0) * (?1 << 24) WHERE channel BETWEEN ?2 AND ?3",
            channels,
        )
        execute("UPDATE channels SET id = id + ?1 WHERE id BETWEEN ?2 AND ?3", channels)
        for table in ("channels", "labels", "syncs", "clock", "healths"):
            execute(f"UPDATE {table} SET boot = ? WHERE boot = ?", (boot, self.id))
        execute("UPDATE boots SET id = ? WHERE id = ?", (boot, self.id))
        self.id = self.clock.boot = boot
        self.first_channel = first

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
            last_channel = self.first_channel + len(self.description.channels) - 1
            for table in ("kept", "time_steps"):
                self.connection.execute(
                    f"DELETE FROM {table} WHERE id >= ? AND +channel BETWEEN ? AND ?",
                    (self.ended, self.first_channel, last_channel),
                )
            self.ended = 0

    def save(self) -> None:
        rows = np.concatenate([NO_ROWS, *self._waiting])
        self._waiting = []
        if len(rows):
            self._insert(self._flag_times(rows))
            numbers = set(np.unique(rows[:, CHANNEL]).tolist())
            self._changed_tails.update(numbers if self._is_awaited else numbers & self.stream.previews.keys())
        for number in self._changed_tails:
            self._save_tail(number)
        self._changed_tails.clear()
        known = np.array(self.stream.known, "<i8").tobytes()
        self.connection.execute(
            "UPDATE boots SET (next_sequence, known, ended, why_skipped, awaited, time_flags) = (?, ?, ?, ?, ?, ?)"
            " WHERE id = ?",
            (self.next_sequence, known, self.ended, self._why_skipped, self._is_awaited, self._time_flags, self.id),
        )

    def _flag_times(self, rows: Rows) -> Rows:
        if self._time_flags:
            rows = rows.copy()
            rows[rows[:, FLAGS] & BAD == 0, FLAGS] |= self._time_flags
        return rows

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
        self._note_time_steps(rows)

    def _note_time_steps(self, rows: Rows) -> None:
        """Of the rows just inserted."""
        order = np.argsort(rows[:, CHANNEL], kind="stable")
        numbers, ticks = rows[order, CHANNEL], rows[order, TICKS]
        is_first = np.diff(numbers, prepend=-1) > 0
        before = np.where(is_first, self._last_ticks[numbers], np.roll(ticks, 1))
        is_last = np.roll(is_first, -1)
        self._last_ticks[numbers[is_last]] = ticks[is_last]
        if (is_step := ticks < before).any():
            (last_id,) = self.connection.execute("SELECT max(id) FROM kept").fetchone()
            steps = np.column_stack([numbers + self.first_channel, order + last_id + 1 - len(rows), before, ticks])
            self.connection.executemany("INSERT INTO time_steps VALUES (?, ?, ?, ?)", steps[is_step].tolist())

    def _save_tail(self, number: int) -> None:
        tail, channel = self.stream.tail(number), self.first_channel + number
        if not len(tail):
            self.stream.previews.pop(number, None)
        tail = self._flag_times(self.stream.tail_at_restart(number) if self._is_awaited else tail)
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
            from swinggate_host.wire.table import entry_name  # which loads polars

            name = entry_name(self.description.channels[number], self.stream.labels, kind, key)
            row = (self.first_channel + number, kind, key, name)
            self.connection.execute("INSERT OR REPLACE INTO categories VALUES (?, ?, ?, ?)", row)
        self._named.update(entries)

    def _misses_labels(self, rows: Rows) -> bool:
        misses = bool(unnamed(self.description, self.stream.labels, rows).any())
        self.lacks_labels |= misses
        return misses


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
