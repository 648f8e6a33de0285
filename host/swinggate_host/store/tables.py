"""Stored rows as polars tables, in engineering units and UTC."""

import json
from collections.abc import Collection, Iterator
from fractions import Fraction
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from swinggate.points import REPORT
from swinggate.quality import BAD
from swinggate_host.description import Description
from swinggate_host.store.clock import read_pieces
from swinggate_host.store.ledger import read_labels
from swinggate_host.table import SCHEMA, levels_of, points_table
from swinggate_host.wire.payload import CHANNEL, FLAGS, KEY, KIND, NOT_AN_ENTRY, ROW, SERIAL, TICKS, VALUE
from swinggate_host.wire.stream import Rows

# `deviation` is the one that held for the line that ends at the point: null for a gap, or with no door.
STORE_SCHEMA = pl.Schema({**SCHEMA, "gateway": pl.String(), "deviation": pl.Float64()})
ROWS_A_TABLE = 100_000
FOREVER = 2**61


class _Boot:
    def __init__(self, connection: Connection, boot: int) -> None:
        description, self.first_channel = connection.execute(
            "SELECT description, (SELECT min(id) FROM channels WHERE boot = ?1) FROM boots WHERE id = ?1", (boot,)
        ).fetchone()
        self.description = Description.from_json(description)
        self.labels = read_labels(connection, boot)
        self.tick_us = self.description.tick_ns // 1000
        self.starts, self.board_us, self.utc_us, self.rates, *_ = map(
            np.array, zip(*read_pieces(connection, boot), strict=True)
        )
        self.deviations = np.array(
            [float(Fraction(each.deviation or 0)) or np.nan for each in self.description.channels]
        )

    def times(self, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
        """Just as the SQL views have them."""
        board_us = ticks * self.tick_us
        at = np.searchsorted(self.starts, board_us, "right") - 1
        times: NDArray[np.int64] = self.utc_us[at] + ((board_us - self.board_us[at]) * self.rates[at]).astype(np.int64)
        return times

    def first_tick_at(self, time_us: int) -> int:
        at = max(0, int(np.searchsorted(self.utc_us, time_us, "right")) - 1) if time_us >= self.utc_us[0] else 0
        board_us = int(self.board_us[at]) + int((time_us - int(self.utc_us[at])) / self.rates[at])
        near = board_us // self.tick_us + np.arange(-256, 257)
        return int(near[min(len(near) - 1, int(np.searchsorted(self.times(near), time_us)))])

    def table(self, rows: Rows) -> pl.DataFrame:
        rows[:, CHANNEL] -= self.first_channel
        table = points_table(self.description, self.labels, rows, self.times(rows[:, TICKS]))
        deviations = self.deviations[rows[:, CHANNEL]] * (1 << levels_of(rows))
        deviations[rows[:, FLAGS] & BAD != 0] = np.nan
        column = pl.Series(deviations, nan_to_null=True)
        if len(table) != len(rows):  # reports have fewer rows in a table, and no deviation
            names = [each.name for each in self.description.channels if Fraction(each.deviation or 0)]
            own = column.filter(~np.isnan(self.deviations[rows[:, CHANNEL]]))
            column = column.clear(len(table)).scatter(table["signal"].is_in(names).arg_true(), own)
        return table.with_columns(gateway=pl.lit(self.description.gateway, pl.String), deviation=column)


class _Range(NamedTuple):
    """The ticks wanted of one channel: from `low` up to but not at `high`."""

    signal: tuple[str, str]
    channel: int
    low: int
    high: int


class TableReader:
    """Use it within one transaction."""

    def __init__(
        self, connection: Connection, gateways: Collection[str] = (), signals: Collection[str] | None = None
    ) -> None:
        self.connection = connection
        self.gateways = gateways
        self.signals = signals
        self.boots: dict[int, _Boot] = {}
        self.readings = 0
        firsts = connection.execute("SELECT id, boot FROM channels WHERE number = 0 ORDER BY id").fetchall()
        self.first_channels, self.boot_ids = np.array(firsts, np.int64).reshape(-1, 2).T
        self.whole_reports: set[str] = set()  # the assets of reports that were asked for by their own name
        self.report_names: set[str] = set()

    def after(self, cursor: int, limit: int) -> tuple[pl.DataFrame, int]:
        last = self._end_of_batch(cursor, limit)
        rows = self._fetch("id > ? AND id <= ?", cursor, last)
        self.readings = cursor
        return pl.concat([STORE_SCHEMA.to_frame(), *self._tables(rows)]), last

    def between(self, start: int | None, end: int | None, neighbours: bool, live: bool) -> Iterator[pl.DataFrame]:
        ranges = self._ranges(start, end)
        if not ranges:
            return
        is_ranged = start is not None or end is not None
        channels = json.dumps([each.channel for each in ranges])
        low, high = np.zeros((2, ranges[-1].channel + 1), np.int64)
        for each in ranges:
            low[each.channel], high[each.channel] = each.low, each.high
        beside = self._neighbours(ranges, False, live) + self._neighbours(ranges, True, live) if neighbours else []
        cursor, stop = self._ids(ranges, beside) if is_ranged else (0, FOREVER)

        def wanted(first: int, last: int) -> Iterator[pl.DataFrame]:
            among = "+channel IN (SELECT value FROM json_each(?))"
            rows = self._fetch(f"id > ? AND id <= ? AND {among}", first, last, channels)
            if is_ranged:
                inside = (rows[:, TICKS] >= low[rows[:, CHANNEL]]) & (rows[:, TICKS] < high[rows[:, CHANNEL]])
                rows = rows[inside | np.isin(rows[:, SERIAL], beside)]
            return self._tables(rows)

        while cursor < (last := min(stop, self._end_of_batch(cursor, ROWS_A_TABLE))):
            yield from wanted(cursor, last)
            cursor = last
        if live:
            yield from wanted(-FOREVER, 0)

    def _boot(self, boot: int) -> _Boot:
        if boot not in self.boots:
            self.boots[boot] = _Boot(self.connection, boot)
        return self.boots[boot]

    def _ranges(self, start: int | None, end: int | None) -> list[_Range]:
        ranges = []
        edges: dict[int, tuple[int, int]] = {}
        for channel, boot, gateway, name, asset, kind in self.connection.execute(
            "SELECT c.id, c.boot, gateway, name, asset, kind FROM channels c JOIN boots b ON b.id = c.boot"
            " WHERE EXISTS (SELECT 1 FROM clock WHERE boot = b.id) ORDER BY c.id"
        ).fetchall():
            if gateway not in self.gateways:
                continue
            if self.signals is not None:
                if kind == "report" and name in self.signals:
                    self.whole_reports.add(asset)
                elif kind == "report" and any(each.startswith(f"{asset}.") for each in self.signals):
                    self.report_names.add(name)  # for its gap markers
                elif name not in self.signals:
                    continue
            if boot not in edges:
                edges[boot] = (
                    -FOREVER if start is None else self._boot(boot).first_tick_at(start),
                    FOREVER if end is None else self._boot(boot).first_tick_at(end),
                )
            ranges.append(_Range((gateway, name), channel, *edges[boot]))
        return ranges

    def _ids(self, ranges: list[_Range], beside: list[int]) -> tuple[int, int]:
        """The id before the first that is wanted, and the last."""
        ids = [row for row in beside if row > 0]
        for each in ranges:
            bounds = "SELECT min(id), max(id) FROM kept WHERE channel = ? AND ticks >= ? AND ticks < ? AND +id > 0"
            ids += filter(None, self.connection.execute(bounds, each[1:]).fetchone())
        return min(ids, default=1) - 1, max(ids, default=0)

    def _neighbours(self, ranges: list[_Range], later: bool, live: bool) -> list[int]:
        """The ids of each signal's nearest row, or whole report, on one side."""
        own = "FROM kept WHERE channel = ?1" + ("" if live else " AND +id > 0")
        side = "ticks >= ?2 ORDER BY ticks" if later else "ticks < ?2 ORDER BY ticks DESC"
        found: dict[tuple[str, str], list[int]] = {}
        for each in ranges if later else reversed(ranges):
            if each.signal not in found:
                rows = self.connection.execute(
                    f"SELECT id, flags {own} AND ticks = (SELECT ticks {own} AND {side} LIMIT 1) ORDER BY id < 0, id",
                    (each.channel, each.high if later else each.low),
                ).fetchall()
                if rows:
                    is_report = any(flags & REPORT for _, flags in rows)
                    found[each.signal] = [row for row, _ in (rows if is_report else rows[:1] if later else rows[-1:])]
        return [row for rows in found.values() for row in rows]

    def _end_of_batch(self, cursor: int, size: int) -> int:
        """The last id of a batch that splits no report and, within reason, no reading."""
        (last,) = self.connection.execute("SELECT coalesce(max(id), 0) FROM kept").fetchone()
        (first,) = self.connection.execute("SELECT min(id) FROM kept WHERE id > ?", (cursor,)).fetchone()
        if first is None or first + size > last:
            return int(max(cursor, last))
        end = previous = None
        for row, channel, ticks, kind in self.connection.execute(
            "SELECT id, channel, ticks, kind FROM kept WHERE id >= ? ORDER BY id", (first + max(size, 1) - 1,)
        ):
            if previous and kind is None and (channel <= previous[0] or ticks != previous[1]):
                break
            end, previous = row, (channel, ticks)
        return int(end or last)

    def _fetch(self, where: str, *parameters: object) -> Rows:
        """With each row's id for its serial. Whole columns as text come several times quicker than rows as tuples."""
        columns = {SERIAL: "id", CHANNEL: "channel", TICKS: "ticks", VALUE: "value", FLAGS: "flags"}
        joined = ", ".join(f"group_concat({name})" for name in columns.values())
        entries = "group_concat(iif(kind IS NULL, NULL, id || ',' || kind || ',' || key))"
        texts = self.connection.execute(f"SELECT {joined}, {entries} FROM kept WHERE {where}", parameters).fetchone()
        *numbers, entry_numbers = (np.fromstring(text or "", np.int64, sep=",") for text in texts)
        rows = np.zeros((len(numbers[0]), ROW), np.int64)
        order = np.argsort(numbers[0], kind="stable")
        for column, values in zip(columns, numbers, strict=True):
            rows[:, column] = values[order]
        rows[:, KIND] = NOT_AN_ENTRY
        ids, kinds, keys = entry_numbers.reshape(-1, 3).T
        at = np.searchsorted(rows[:, SERIAL], ids)
        rows[at, KIND], rows[at, KEY] = kinds, keys
        return rows

    def _tables(self, rows: Rows) -> Iterator[pl.DataFrame]:
        boots = self.boot_ids[np.searchsorted(self.first_channels, rows[:, CHANNEL], "right") - 1]
        numbers, firsts = np.unique(boots, return_index=True)
        for boot in numbers[np.argsort(firsts)].tolist():
            table = self._boot(boot).table(rows[boots == boot])
            table = table.with_columns(pl.col("reading") + self.readings)
            if len(table):
                self.readings = table["reading"][-1]
            if self.report_names and self.signals is not None:
                names = [*self.signals, *self.report_names]
                table = table.filter(pl.col("signal").is_in(names) | pl.col("asset").is_in(list(self.whole_reports)))
            if len(table):
                yield table
