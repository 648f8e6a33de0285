"""The one reader: finds the stored rows that are asked for, at a cost that follows their number."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sized
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from sqlite3 import Connection
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from swinggate_host.store.boot_reader import STORE_SCHEMA, BootReader
from swinggate_host.store.clock import FOREVER
from swinggate_host.store.neighbours import Neighbours
from swinggate_host.store.signals import StoredSignal
from swinggate_host.wire.description import Description
from swinggate_host.wire.payload import CHANNEL, FLAGS, KEY, KIND, NOT_AN_ENTRY, ROW, SERIAL, TICKS, VALUE
from swinggate_host.wire.stream import Rows

ROWS_A_TABLE = 100_000
# Each signal's share of a table has a fixed cost, so many signals call for larger tables.
ROWS_A_SIGNAL, MOST_GATHERED = 20_000, 1_000_000
BLOCK_BITS = 10  # the index says which blocks of ids hold a wanted row, and those are read straight through
IN_RANGE = "FROM kept WHERE channel = ?1 AND ticks >= ?2 AND ticks < ?3"
Part = TypeVar("Part", bound=Sized)


class Span(NamedTuple):
    """The times of a boot's earliest and latest rows."""

    first: int
    last: int

    def meets(self, start: int, end: int) -> bool:
        return self.first < end and self.last >= start


class _Channel(NamedTuple):
    id: int
    number: int
    signal: tuple[str, str]  # its gateway and name


class TickRange(NamedTuple):
    """The ticks wanted of one channel: from `low` up to but not at `high`."""

    channel: int
    low: int
    high: int


class Extract:
    """Some signals of some gateways. Use it within one transaction. Times are microseconds since 1970."""

    def __init__(
        self, connection: Connection, gateways: Collection[str] = (), signals: Collection[str] | None = None
    ) -> None:
        """`signals` are exact names, or None for all. A report's name takes all its entries."""
        self._connection = connection
        self._gateways = gateways
        self._signals = signals
        self._boots: dict[int, BootReader] = {}
        self._forms: list[StoredSignal] = []  # the channels of each description that has been met
        self._descriptions: dict[str, tuple[Description, int]] = {}  # with its place among those
        self._readings = 0
        firsts = connection.execute("SELECT id, boot FROM channels WHERE number = 0 ORDER BY id").fetchall()
        self._first_channels, self._boot_ids = np.array(firsts, np.int64).reshape(-1, 2).T

    def after(self, cursor: int, limit: int) -> tuple[pl.DataFrame, int]:
        """The final rows of every signal, past a cursor. They stop short of a label whose name may yet come."""
        last = self._end_of_batch(cursor, limit)
        rows = self._fetch("id > ? AND id <= ?", cursor, last)
        for boot, own in self._by_boot(rows):
            if (awaited := self._boot(boot).first_unnamed(own)) and self._is_heard(boot):
                last = min(last, awaited - 1)
        self._readings = cursor
        tables = [table[STORE_SCHEMA.names()] for table in self._tables(rows[rows[:, SERIAL] <= last])]
        return pl.concat([STORE_SCHEMA.to_frame(), *tables]), last

    def tables(self, start: int, end: int, neighbours: bool = False, live: bool = True) -> Iterator[pl.DataFrame]:
        """See `Store.tables`."""
        beside = self._beside(start, end, live, to_last_value=False) if neighbours else {}
        return (table[STORE_SCHEMA.names()] for table in self._between(start, end, beside, live))

    def stretches(
        self, start: int, end: int, to_last_value: bool = False
    ) -> Iterator[tuple[StoredSignal, pl.DataFrame]]:
        """Each signal's rows in order, with their `Neighbours`, in parts that one description covers."""
        beside = self._beside(start, end, True, to_last_value)
        signals = {channel.signal for channels in self._channels.values() for channel in channels}
        size = min(ROWS_A_SIGNAL * len(signals), MOST_GATHERED)
        for held in _gathered(self._between(start, end, beside, live=True), size):
            table = pl.concat(held)
            table.drop_in_place("gateway")
            keys: dict[tuple[str, str], int] = {}
            owners = np.array([keys.setdefault((each.gateway, each.name), len(keys)) for each in self._forms])
            for own in table.with_columns(owner=owners[table["form"].to_numpy()]).partition_by("owner"):
                forms = own["form"].to_numpy()
                for first, stop in pairwise([0, *(np.flatnonzero(np.diff(forms)) + 1).tolist(), len(own)]):
                    yield self._forms[forms[first]], own[first:stop]

    def forms(self, start: int, end: int) -> list[StoredSignal]:
        """Each way in which each signal was described in this time, oldest first; or else as it last was."""
        found: dict[int, tuple[str, str]] = {}
        latest: dict[tuple[str, str], tuple[int, int]] = {}
        for boot, channels in self._channels.items():
            latest |= {channel.signal: (boot, channel.number) for channel in channels}
            if boot in self.spans and self.spans[boot].meets(start, end):
                first = self._described(boot)[1]
                found |= {first + channel.number: channel.signal for channel in channels}
        met = set(found.values())
        rest = [self._described(boot)[1] + number for signal, (boot, number) in latest.items() if signal not in met]
        return [self._forms[form] for form in (*found, *rest)]

    def has_at_most(self, rows: int, start: int, end: int) -> bool:
        for each in self._ranges(start, end):
            count = f"SELECT count(*) FROM (SELECT 1 {IN_RANGE} LIMIT ?4)"
            if (rows := rows - self._connection.execute(count, (*each, rows + 1)).fetchone()[0]) < 0:
                return False
        return True

    @cached_property
    def spans(self) -> dict[int, Span]:
        """By boot, for those that have rows."""
        rows = self._connection.execute(
            "SELECT boot, first_us, last_us FROM boot_spans WHERE boot IN (SELECT value FROM json_each(?)) ORDER BY 1",
            (json.dumps(list(self._channels)),),
        )
        return {boot: Span(first, last) for boot, first, last in rows if first is not None}

    @cached_property
    def _channels(self) -> dict[int, list[_Channel]]:
        """By boot, oldest first."""
        names = None if self._signals is None else set(self._signals)
        found: dict[int, list[_Channel]] = {}
        for channel, boot, number, gateway, name, kind in self._connection.execute(
            "SELECT c.id, c.boot, number, gateway, name, kind FROM channels c JOIN boots b ON b.id = c.boot ORDER BY 1"
        ):
            if gateway in self._gateways and (
                names is None or name in names or (kind == "report" and any(n.startswith(f"{name}.") for n in names))
            ):
                found.setdefault(boot, []).append(_Channel(channel, number, (gateway, name)))
        return found

    def _described(self, boot: int) -> tuple[Description, int]:
        """Its description, and where its channels start among the forms."""
        (text,) = self._connection.execute("SELECT description FROM boots WHERE id = ?", (boot,)).fetchone()
        if text not in self._descriptions:
            self._descriptions[text] = (about := Description.from_json(text)), len(self._forms)
            self._forms += [StoredSignal.of(about, channel) for channel in about.channels]
        return self._descriptions[text]

    def _boot(self, boot: int) -> BootReader:
        if boot not in self._boots:
            first_channel = int(self._first_channels[np.searchsorted(self._boot_ids, boot)])
            self._boots[boot] = BootReader(self._connection, boot, self._described(boot)[0], first_channel)
        return self._boots[boot]

    def _tick_at(self, boot: int, time: int) -> int:
        first, last = self.spans[boot]
        return -FOREVER if time <= first else FOREVER if time > last else self._boot(boot).first_tick_at(time)

    def _ranges(self, start: int, end: int) -> Iterator[TickRange]:
        for boot, span in self.spans.items():
            if span.meets(start, end):
                ticks = self._tick_at(boot, start), self._tick_at(boot, end)
                yield from (TickRange(channel.id, *ticks) for channel in self._channels[boot])

    def _between(self, start: int, end: int, beside: dict[int, int], live: bool) -> Iterator[pl.DataFrame]:
        ranges = list(self._ranges(start, end))
        channels = sorted({each.channel for each in ranges} | set(beside.values()))
        low, high = np.zeros((2, max(channels, default=0) + 1), np.int64)
        for each in ranges:
            low[each.channel], high[each.channel] = each.low, each.high

        def wanted(batch: tuple[int, int]) -> Rows:
            among = "+channel IN (SELECT value FROM json_each(?))"
            rows = self._fetch(f"id > ? AND id <= ? AND {among}", *batch, json.dumps(channels))
            inside = (rows[:, TICKS] >= low[rows[:, CHANNEL]]) & (rows[:, TICKS] < high[rows[:, CHANNEL]])
            return rows if inside.all() else rows[inside | np.isin(rows[:, SERIAL], list(beside))]

        for parts in _gathered(self._final_rows(ranges, beside, wanted), ROWS_A_TABLE // 2):
            yield from self._tables(np.concatenate(parts))
        if live:
            tails = wanted((-FOREVER, 0))
            for _, own in sorted(self._by_boot(tails), key=itemgetter(0)):  # their ids run against the boots' order
                yield from self._tables(own)

    def _final_rows(
        self, ranges: list[TickRange], beside: dict[int, int], wanted: Callable[[tuple[int, int]], Rows]
    ) -> Iterator[Rows]:
        """In order of id. `wanted` reads those that were asked for, of a batch."""
        return map(wanted, self._batches(ranges, beside))

    def _batches(self, ranges: list[TickRange], beside: Iterable[int]) -> Iterator[tuple[int, int]]:
        """The id before each batch of final rows, and its last."""
        (last_id,) = self._connection.execute("SELECT coalesce(max(id), 0) FROM kept").fetchone()
        (every_channel,) = self._connection.execute("SELECT count(*) FROM channels").fetchone()
        if sum(each[1:] == (-FOREVER, FOREVER) for each in ranges) == every_channel:
            runs = [(0, last_id)]
        else:
            found = {row >> BLOCK_BITS for row in beside if row > 0}
            for each in ranges:
                sql = f"SELECT DISTINCT id >> {BLOCK_BITS} {IN_RANGE} AND +id > 0"
                found.update(block for (block,) in self._connection.execute(sql, each))
            firsts = sorted(block for block in found if block - 1 not in found)
            lasts = sorted(block for block in found if block + 1 not in found)
            runs = [
                (max(0, (a << BLOCK_BITS) - 1), (b + 1 << BLOCK_BITS) - 1) for a, b in zip(firsts, lasts, strict=True)
            ]
        for cursor, stop in runs:
            while cursor < (last := min(stop, self._end_of_batch(cursor, ROWS_A_TABLE))):
                yield cursor, last
                cursor = last

    def _beside(self, start: int, end: int, live: bool, to_last_value: bool) -> dict[int, int]:
        """The channel of each id that the lines need from outside this time."""
        signals: dict[tuple[str, str], dict[int, tuple[int, int]]] = defaultdict(dict)
        for boot in self.spans:
            ticks = self._tick_at(boot, start), self._tick_at(boot, end)
            for channel in self._channels[boot]:
                signals[channel.signal][channel.id] = ticks
        found: dict[int, int] = {}
        for ranges in signals.values():
            found |= self._neighbours.of(ranges, live, to_last_value)
        return found

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._connection)

    def _end_of_batch(self, cursor: int, size: int) -> int:
        """The last id of a batch that splits no report and, within reason, no reading."""
        (last,) = self._connection.execute("SELECT coalesce(max(id), 0) FROM kept").fetchone()
        (first,) = self._connection.execute("SELECT min(id) FROM kept WHERE id > ?", (cursor,)).fetchone()
        if first is None or first + size > last:
            return int(max(cursor, last))
        end = previous = None
        for row, channel, ticks, kind in self._connection.execute(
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
        texts = self._connection.execute(f"SELECT {joined}, {entries} FROM kept WHERE {where}", parameters).fetchone()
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

    def _is_heard(self, boot: int) -> bool:
        """It is running, and has not been left behind by others whose rows it would hold up."""
        latest = "SELECT max(heard_us) FROM heard_boots"
        sql = f"SELECT 1 FROM heard_boots WHERE id = ? AND heard_us + patience_us > ({latest})"
        return bool(self._connection.execute(sql, (boot,)).fetchone())

    def _by_boot(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        boots = self._boot_ids[np.searchsorted(self._first_channels, rows[:, CHANNEL], "right") - 1]
        numbers, firsts = np.unique(boots, return_index=True)
        return ((boot, rows[boots == boot]) for boot in numbers[np.argsort(firsts)].tolist())

    def _tables(self, rows: Rows) -> Iterator[pl.DataFrame]:
        for boot, own in self._by_boot(rows):
            description, first_form = self._described(boot)
            table = self._boot(boot).table(own, first_form)
            table = table.with_columns(table["reading"] + self._readings)
            if len(table):
                self._readings = table["reading"][-1]
            # Of a report that was not asked for whole, only the entries named are wanted, and its gap markers.
            reports = [each.name for each in description.channels if each.kind == "report"]
            if self._signals is not None and (parts := [name for name in reports if name not in self._signals]):
                table = table.filter(~pl.col("asset").is_in(parts) | pl.col("signal").is_in([*self._signals, *parts]))
            if len(table):
                yield table


def _gathered(parts: Iterable[Part], rows: int) -> Iterator[list[Part]]:
    """In groups that have at least so many rows, but for the last."""
    held: list[Part] = []
    size = 0
    for part in parts:
        held.append(part)
        if (size := size + len(part)) >= rows:
            yield held
            held, size = [], 0
    if held:
        yield held
