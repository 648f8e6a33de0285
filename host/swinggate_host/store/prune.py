"""Removes a store's old rows, a few at a time, beside a collector or not.

Rows go in the order produced, so wherever it is stopped, each signal has an unbroken run of its latest rows. That run
starts at the last good value before the cut: a line across the cut starts there, and a total counts on from it.
"""

import sqlite3
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from swinggate_host.store import database
from swinggate_host.store.clock import BEGINNING, FOREVER, moment_at, read_pieces
from swinggate_host.store.holds import Hold, read_holds
from swinggate_host.store.neighbours import READS_ZERO
from swinggate_host.store.reader import Store, open_store

# Beside a collector, each commit is brief and a rest follows it, so that the collector's own commits hardly wait.
ROWS_ALONE, ROWS_BESIDE = 200_000, 4000
PAGES_ALONE, PAGES_BESIDE = 10_000, 100
SHORTEST_REST = 0.06  # seconds: longer than a collector waits before it tries again
QUICK_REWRITE = 8 << 20  # bytes
LONGEST_DIP = 100_000  # rows. Without a limit, a signal that stays at 0 would never be pruned
INCREMENTAL = 2  # of `auto_vacuum`

_GOING = "FROM kept WHERE channel = ?1 AND +id > 0 AND +id < ?2 AND ticks < ?3"  # by a Cut
# What a plan rests on: the ids of the boots that are not over, and how their clocks have been set.
_OPEN_BOOTS = """
    SELECT id, (SELECT total(step_us) FROM syncs WHERE boot = id),
        (SELECT utc_us - board_us FROM clock WHERE boot = id ORDER BY from_us LIMIT 1)
    FROM boots WHERE NOT ended ORDER BY id
"""


class Cut(NamedTuple):
    """A channel's rows go if they are before both."""

    channel: int
    id: int
    ticks: int


@dataclass
class Plan:
    open_boots: list[Any]
    cuts: dict[str, list[Cut]] = field(default_factory=dict)  # by gateway

    @property
    def ends(self) -> dict[int, int]:
        """By channel, the id of the first row that stays."""
        return {cut.channel: cut.id for own in self.cuts.values() for cut in own}


def plan_cuts(store: Store, before_us: int, holds: Sequence[Hold]) -> Plan:
    cursor = min((hold.cursor for hold in holds), default=FOREVER)

    @cache
    def tick_at(boot: int, tick_us: int, time_us: int) -> int:
        pieces, ticks = read_pieces(store.connection, boot), range(BEGINNING // 2 // tick_us, FOREVER // 2 // tick_us)
        return ticks.start + bisect_left(ticks, time_us, key=lambda tick: moment_at(pieces, tick * tick_us).utc_us)

    with store.at_one_moment():
        plan = Plan(store.query(_OPEN_BOOTS))
        has_start: set[tuple[str, str]] = set()  # signals whose later boots need nothing of the earlier ones
        for channel, boot, tick_us, ended, gateway, name in store.query(
            "SELECT c.id, c.boot, tick_us, ended, gateway, name FROM channels c JOIN boots b ON b.id = c.boot"
            " ORDER BY c.id DESC"
        ):
            signal = gateway, name
            ticks = tick_at(boot, tick_us, min([before_us, *(hold.times.get(signal, FOREVER) for hold in holds)]))
            first = _first_needed(store, channel, ticks, cursor)
            if first < FOREVER or not ended or signal not in has_start:
                first = _last_good_before(store, channel, ticks, first)
                has_start.add(signal) if first else has_start.discard(signal)
            if store.query(f"SELECT 1 {_GOING} LIMIT 1", channel, first, ticks):
                plan.cuts.setdefault(gateway, []).append(Cut(channel, first, ticks))
    return plan


def _first_needed(store: Store, channel: int, ticks: int, cursor: int) -> int:
    """The id of a channel's first row that is from these ticks on, or past the cursor. FOREVER if it has none."""
    own = "FROM kept WHERE channel = ?1 AND +id > 0"
    if store.query("SELECT 1 FROM time_steps WHERE channel = ? LIMIT 1", channel):
        found = store.query(f"SELECT min(+id) {own} AND (ticks >= ?2 OR +id > ?3)", channel, ticks, cursor)
    else:
        found = store.query(f"SELECT id {own} AND ticks >= ?2 ORDER BY ticks, id LIMIT 1", channel, ticks)
    first = (found[0][0] if found else None) or FOREVER
    if cursor < first:
        unsent = store.query(f"SELECT min(+id) {own} AND ticks < ?2 AND +id > ?3", channel, ticks, cursor)
        first = min(first, unsent[0][0] or FOREVER)
    return int(first)


def _last_good_before(store: Store, channel: int, ticks: int, row: int) -> int:
    """The id of a value or of a report's head, or 0. A meter that has dipped to 0 counts on from before that."""
    own = "FROM kept WHERE channel = ?1 AND ticks < ?2 AND +id BETWEEN 1 AND ?3 AND kind IS NULL AND NOT flags & 1"
    has_steps = store.query("SELECT 1 FROM time_steps WHERE channel = ? LIMIT 1", channel)
    order = "+id DESC" if has_steps else "ticks DESC, id DESC"
    latest, where = f"SELECT id {own} ORDER BY {order} LIMIT ?4", (channel, ticks, row - 1)
    is_zero = f"SELECT {READS_ZERO} FROM timed_rows WHERE id = latest.id"
    found = store.query(f"SELECT id FROM ({latest}) latest WHERE NOT ({is_zero}) LIMIT 1", *where, LONGEST_DIP)
    found = found or store.query(latest, *where, 1)
    return found[0][0] if found else 0


def count_rows(store: Store, plan: Plan) -> Counter[str]:
    """Those that would go, by gateway."""
    sql = f"SELECT count(*) {_GOING}"
    return Counter({name: sum(store.query(sql, *cut)[0][0] for cut in cuts) for name, cuts in plan.cuts.items()})


def holding_back(store: Store, before_us: int, holds: Sequence[Hold]) -> list[str]:
    """The targets for which old rows are spared."""
    with store.at_one_moment():
        unheld = plan_cuts(store, before_us, ()).ends
        return sorted({hold.target for hold in holds if plan_cuts(store, before_us, [hold]).ends != unheld})


def pruned_before(store: Store) -> int:
    """Before this time, the store may lack rows that it once had."""
    has_table = store.query("SELECT 1 FROM sqlite_master WHERE name = 'pruned'")
    return int(store.query("SELECT max(before_us) FROM pruned")[0][0]) if has_table else BEGINNING


def size_of(path: Path) -> int:
    return sum(each.stat().st_size for each in (path, database.beside(path, "wal")) if each.exists())


class Pruner:
    """`rest` is given the seconds to leave a collector alone for."""

    def __init__(self, store: Store, connection: sqlite3.Connection, rest: Callable[[float], object]) -> None:
        self.store, self._connection, self._rest = store, connection, rest
        self._collector = database.collector_lock(store.path)
        self._tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        connection.execute("CREATE TEMP TABLE cuts (channel INTEGER PRIMARY KEY, id INTEGER, ticks INTEGER)")

    def holds(self) -> list[Hold]:
        return read_holds(self.store.path, self.store.id)

    def remove(self, before_us: int) -> Iterator[int]:
        """Yields the rows that each commit has removed."""
        while not (yield from self._carry_out(plan_cuts(self.store, before_us, self.holds()), before_us)):
            pass
        yield from self._remove_empty_boots(before_us)
        while self._is_incremental and self.spare_bytes:
            with self._turn() as is_beside:
                self._give_back(PAGES_BESIDE if is_beside else PAGES_ALONE)
            yield 0
        self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    @property
    def spare_bytes(self) -> int:
        """Free within the file, for new rows."""
        return self._pragma("freelist_count") * self._pragma("page_size")

    def rewrite(self) -> bool:
        """A store from 0.1.0 can shrink only after this. False if it would hold up a collector, and was not done."""
        if self.spare_bytes and not self._is_incremental:
            in_use = self._pragma("page_count") * self._pragma("page_size") - self.spare_bytes
            if in_use > QUICK_REWRITE and self._collector.is_taken():
                return False
            self._connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM; PRAGMA wal_checkpoint(PASSIVE)")
        return True

    def _carry_out(self, plan: Plan, before_us: int) -> Generator[int, None, bool]:
        """False if the plan has been overtaken."""
        execute, cuts = self._connection.execute, [cut for own in plan.cuts.values() for cut in own]
        execute("DELETE FROM cuts")
        self._connection.executemany("INSERT INTO cuts VALUES (?, ?, ?)", cuts)
        done = 0
        ends = "SELECT iif(id < ?, id, (SELECT max(+id) FROM kept WHERE channel = cuts.channel)) FROM cuts"
        last = max((end or 0 for (end,) in execute(ends, (FOREVER,))), default=0)
        while done < last:
            with self._turn() as is_beside:
                if execute(_OPEN_BOOTS).fetchall() != plan.open_boots:
                    return False
                if not done:
                    self._note(before_us)
                stop = self._end_of_batch(done, ROWS_BESIDE if is_beside else ROWS_ALONE)
                removed = execute(
                    "DELETE FROM kept WHERE id > ? AND id <= ? AND EXISTS"
                    " (SELECT 1 FROM cuts WHERE channel = +kept.channel AND id > +kept.id AND ticks > +kept.ticks)",
                    (done, done := min(stop, last)),
                ).rowcount
                self._give_back(PAGES_BESIDE if is_beside else PAGES_ALONE)
            yield removed
        return True

    def _end_of_batch(self, done: int, rows: int) -> int:
        """It splits no report."""
        found = self._connection.execute(
            "SELECT id - 1 FROM kept WHERE id > ? AND kind IS NULL ORDER BY id LIMIT 1 OFFSET ?", (done, rows)
        ).fetchone()
        return found[0] if found else FOREVER

    def _note(self, before_us: int) -> None:
        """The table is made here, as a store of any format may be pruned."""
        ((latest,),) = self.store.query("SELECT max(last_us) FROM boot_spans")
        before_us = max(min(before_us, latest), pruned_before(self.store))
        self._connection.execute("CREATE TABLE IF NOT EXISTS pruned (before_us INTEGER NOT NULL)")
        self._connection.execute("REPLACE INTO pruned (rowid, before_us) VALUES (1, ?)", (before_us,))

    def _remove_empty_boots(self, before_us: int) -> Iterator[int]:
        """With their clocks and labels, which outweigh a day's points. A gateway's latest boot stays."""
        execute = self._connection.execute
        empty = """
            SELECT id FROM boots b WHERE ended
                AND NOT EXISTS (SELECT 1 FROM channels c JOIN kept k ON k.channel = c.id WHERE c.boot = b.id)
                AND EXISTS (SELECT 1 FROM boots WHERE gateway = b.gateway AND id > b.id)
                AND (SELECT utc_us FROM clock WHERE boot = b.id ORDER BY from_us LIMIT 1) < ?
        """
        for (boot,) in execute(empty, (before_us,)).fetchall():
            with self._turn():
                if execute(f"{empty} AND id = ?", (before_us, boot)).fetchone():
                    for table in self._tables & {"categories", "time_steps"}:
                        execute(
                            f"DELETE FROM {table} WHERE channel IN (SELECT id FROM channels WHERE boot = ?)", [boot]
                        )
                    for table in ("channels", "labels", "syncs", "clock"):
                        execute(f"DELETE FROM {table} WHERE boot = ?", (boot,))
                    execute("DELETE FROM boots WHERE id = ?", (boot,))
            yield 0
        if "time_steps" in self._tables:
            with self._turn():
                execute("DELETE FROM time_steps WHERE NOT EXISTS (SELECT 1 FROM kept WHERE id = time_steps.id)")

    def _give_back(self, most_pages: int) -> None:
        # Python steps a statement that returns no columns only once, and each step frees one page.
        for _ in range(min(most_pages, self._pragma("freelist_count")) if self._is_incremental else 0):
            self._connection.execute("PRAGMA incremental_vacuum(1)").fetchall()

    @property
    def _is_incremental(self) -> bool:
        return self._pragma("auto_vacuum") == INCREMENTAL

    def _pragma(self, name: str) -> int:
        return int(self._connection.execute(f"PRAGMA {name}").fetchone()[0])

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """One commit. It tells whether a collector is running."""
        is_beside = self._collector.is_taken()
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            began = time.monotonic()
            yield is_beside
        if is_beside:
            self._rest(max(SHORTEST_REST, 2 * (time.monotonic() - began)))


@contextmanager
def open_pruner(path: Path, rest: Callable[[float], object] = time.sleep) -> Iterator[Pruner]:
    # The writer is closed last, and so folds the WAL into the file if nobody else has it open.
    open_store(path).close()
    with database.explained(path), closing(database.connect(path, timeout=60)) as connection, open_store(path) as store:
        connection.executescript(
            "PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 0; PRAGMA secure_delete = FAST"
        )
        yield Pruner(store, connection, rest)
