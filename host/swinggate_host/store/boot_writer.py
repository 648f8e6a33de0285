"""Writes one boot's rows into `kept`, and keeps `time_steps` and `categories` in step with them."""

from collections.abc import Collection
from itertools import groupby
from sqlite3 import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swinggate.core.points import CATEGORY
from swinggate_host.wire.description import Description
from swinggate_host.wire.payload import CHANNEL, FLAGS, KEY, KIND, LOST, NOT_AN_ENTRY, RESTART, SERIAL, TICKS, VALUE
from swinggate_host.wire.stream import Labels, Rows

ROWS_A_STATEMENT = 128  # binding many rows at once is about twice as quick
TAIL_BITS = 24  # each channel has this many of the ids below 0, for its tail


class BootWriter:
    """Rows come with the boot's own channel numbers. In the store, those run on from `first_channel`."""

    def __init__(self, connection: Connection, boot: int, description: Description, last_ticks: list[int]) -> None:
        """`last_ticks` are of each channel's last final row."""
        self.connection, self.description = connection, description
        self.first_channel = connection.execute("SELECT min(id) FROM channels WHERE boot = ?", (boot,)).fetchone()[0]
        self._last_ticks = np.array(last_ticks)
        self._named: set[tuple[int, int, int]] = set()

    @property
    def channels(self) -> tuple[int, int]:
        """The first and the last of their ids."""
        return self.first_channel, self.first_channel + len(self.description.channels) - 1

    def append(self, rows: Rows, labels: Labels) -> None:
        """As final rows."""
        is_point = rows[:, KIND] == NOT_AN_ENTRY
        columns: NDArray[Any]
        if is_point.all():
            columns = rows[:, [CHANNEL, TICKS, VALUE, FLAGS]]
        else:
            self._name_entries(rows, labels)
            columns = rows[:, [CHANNEL, TICKS, VALUE, FLAGS, KIND, KEY]].astype(object)
            columns[is_point, 4:] = None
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

    def remove_from(self, first_id: int) -> None:
        for table in ("kept", "time_steps"):
            sql = f"DELETE FROM {table} WHERE id >= ? AND +channel BETWEEN ? AND ?"
            self.connection.execute(sql, (first_id, *self.channels))

    def snapshots_in_tail(self, number: int) -> list[Rows]:
        """A channel's runs of rows between the markers of what has not come."""
        tail = self.connection.execute(
            "SELECT ?, serial, ticks, value, flags, coalesce(kind, -1), coalesce(key, 0) FROM kept"
            " WHERE id BETWEEN ? AND ? ORDER BY id",
            (number, *self._tail_ids(number)),
        )
        runs = groupby(tail, lambda row: row[FLAGS] & (LOST | RESTART))
        return [np.array([*rows], np.int64) for is_gap, rows in runs if not is_gap]

    def replace_tail(self, number: int, tail: Rows, labels: Labels) -> None:
        self._name_entries(tail, labels)
        first, last = self._tail_ids(number)
        self.connection.execute("DELETE FROM kept WHERE id BETWEEN ? AND ?", (first, last))
        self.connection.executemany(
            "INSERT INTO kept VALUES (?1, ?2, ?4, ?5, ?6, nullif(?7, -1), iif(?7 < 0, NULL, ?8), ?3)",
            [(place, self.first_channel + number, *row[SERIAL:]) for place, row in enumerate(tail.tolist(), first)],
        )

    def rename(self, table: int, index: int, labels: Labels) -> None:
        """The categories of a label whose name has come late."""
        late = self.connection.execute(
            "SELECT number FROM channels c JOIN categories g ON g.channel = c.id"
            " WHERE c.id BETWEEN ? AND ? AND label_table = ? AND g.kind = ? AND key = ?",
            (*self.channels, table, CATEGORY, index),
        )
        self._name([(number, CATEGORY, index) for (number,) in late], labels)

    def _tail_ids(self, number: int) -> tuple[int, int]:
        first = -((self.first_channel + number + 1) << TAIL_BITS)
        return first, first + (1 << TAIL_BITS) - 1

    def _note_time_steps(self, rows: Rows) -> None:
        """Of the rows just inserted."""
        order = np.argsort(rows[:, CHANNEL], kind="stable")
        numbers, ticks = rows[order, CHANNEL], rows[order, TICKS]
        is_last = np.append(numbers[1:] != numbers[:-1], True)
        before = self._last_ticks[numbers]
        before[1:] = np.where(is_last[:-1], before[1:], ticks[:-1])
        self._last_ticks[numbers[is_last]] = ticks[is_last]
        if (is_step := ticks < before).any():
            (last_id,) = self.connection.execute("SELECT max(id) FROM kept").fetchone()
            steps = np.column_stack([numbers + self.first_channel, order + last_id + 1 - len(rows), before, ticks])
            self.connection.executemany("INSERT INTO time_steps VALUES (?, ?, ?, ?)", steps[is_step].tolist())

    def _name_entries(self, rows: Rows, labels: Labels) -> None:
        entries = rows[rows[:, KIND] != NOT_AN_ENTRY]
        if len(entries):
            self._name(set(map(tuple, entries[:, [CHANNEL, KIND, KEY]].tolist())) - self._named, labels)

    def _name(self, entries: Collection[tuple[int, int, int]], labels: Labels) -> None:
        for number, kind, key in entries:
            from swinggate_host.wire.table import entry_name  # which loads polars

            name = entry_name(self.description.channels[number], labels, kind, key)
            row = (self.first_channel + number, kind, key, name)
            self.connection.execute("INSERT OR REPLACE INTO categories VALUES (?, ?, ?, ?)", row)
        self._named.update(entries)
