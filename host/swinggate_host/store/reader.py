"""Reads a store, while a collector writes to it or not."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from swinggate_common.errors import UserError, suggest
from swinggate_host.store import database
from swinggate_host.store.clock import FOREVER
from swinggate_host.store.notes import Status, read_statuses
from swinggate_host.store.signals import StoredSignal
from swinggate_host.wire.description import Description

if TYPE_CHECKING:
    import polars as pl

    from swinggate_host.store.extract import Extract

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
Names = Collection[str] | None  # None for all


@dataclass(frozen=True)
class Gateway:
    """As of its latest boot."""

    name: str
    board: str
    plan: str
    unique_id: str
    boots: int
    collected: bool  # or else from a capture
    port: str | None
    heard: datetime | None
    accuracy: float | None  # seconds, of its latest times; None if it has had no clock sync
    is_quiet: bool  # it should be heard, and has not been for too long


@dataclass(frozen=True)
class Loss:
    gateway: str
    signal: str
    reason: str
    points: int | None  # where they were counted
    start: datetime
    end: datetime | None  # None until the signal has a good value again


@dataclass(frozen=True)
class LogLine:
    time: datetime
    text: str


def as_time(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)


def as_range(start: datetime | None, end: datetime | None) -> tuple[int, int]:
    """In microseconds since 1970. A time without a zone is UTC."""

    def microseconds(time: datetime) -> int:
        return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)

    return microseconds(start) if start else -FOREVER, microseconds(end) if end else FOREVER


def open_store(path: Path) -> Store:
    return Store(Path(path))


class Store:
    """Read-only. Each call sees the store as it was at one moment. Close it, or use it in a `with`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection = database.connect_to_read(path)
        self._readers = 0
        try:
            version = database.format_of(self.connection, path)
            if not version:
                raise UserError(f"{path} is empty, and not yet a Swinggate store. Fill it with `swinggate collect`.")
            if version < database.FORMAT:
                database.lend_views(self.connection)
            self.id: str = self.query("SELECT id FROM identity")[0][0]  # a cursor holds only for the same id
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._readers = -1
        self.connection.close()

    @contextmanager
    def at_one_moment(self) -> Iterator[None]:
        """All that is read inside it agrees, whatever a collector adds meanwhile."""
        with database.explained(self.path):
            if not self._readers:
                self.connection.execute("BEGIN")
            self._readers += 1
            try:
                yield
            finally:
                self._readers -= 1
                if not self._readers:
                    self.connection.rollback()

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with database.explained(self.path):
            return self.connection.execute(sql, parameters).fetchall()

    def gateways(self) -> list[Gateway]:
        rows = self.query(
            """
            SELECT description, unique_id, boots, collected, port, heard_us,
                (SELECT error_us / 1e6 FROM clock WHERE boot = id ORDER BY from_us DESC LIMIT 1),
                EXISTS (SELECT 1 FROM running_boots r WHERE r.gateway = boots.gateway AND is_quiet)
            FROM boots JOIN (SELECT max(id) AS id, count(DISTINCT boot) AS boots FROM boots GROUP BY gateway) USING (id)
            ORDER BY gateway
            """
        )
        found = []
        for description, unique_id, boots, collected, port, heard_us, accuracy, is_quiet in rows:
            about, heard = Description.from_json(description), None if heard_us is None else as_time(heard_us)
            board = (about.gateway, about.board, about.plan, unique_id.hex())
            found.append(Gateway(*board, boots, bool(collected), port, heard, accuracy, bool(is_quiet)))
        return found

    def signals(self, gateways: Names = None) -> list[StoredSignal]:
        """Each as its latest boot described it."""
        found: dict[tuple[str, str], StoredSignal] = {}
        with self.at_one_moment():
            for gateway in self._chosen(gateways):
                plans = self.query(
                    "SELECT description FROM boots WHERE gateway = ? GROUP BY 1 ORDER BY max(id)", gateway
                )
                for (plan,) in plans:
                    about = Description.from_json(plan)
                    found |= {(gateway, each.name): StoredSignal.of(about, each) for each in about.channels}
            for gateway, name, entry in self.query(
                "SELECT gateway, c.name, asset || '.' || g.name FROM categories g JOIN channels c ON c.id = channel"
                " JOIN boots b ON b.id = c.boot GROUP BY 1, 2, 3 ORDER BY min(g.kind != 1), min(g.kind), min(key)"
            ):
                if (gateway, name) in found:
                    found[gateway, name].entries.append(entry)
        return list(found.values())

    def tables(
        self,
        gateways: Names = None,
        signals: Names = None,
        start: datetime | None = None,
        end: datetime | None = None,
        neighbours: bool = False,
        live: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """Rows from `start` up to but not at `end`, gap markers included. STORE_SCHEMA has the columns.

        Each signal's rows are in the order produced. `signals` are exact names; a report's name takes all its entries.
        `neighbours` adds each signal's row on either side of the range, and `live` what the snapshots hold.
        """
        chosen = self._chosen(gateways)
        if signals is not None:
            known = [name for signal in self.signals(chosen) for name in (signal.name, *signal.entries)]
            self._refuse_unknown("signal", signals, known)

        def read() -> Iterator[pl.DataFrame]:
            with self.at_one_moment():
                yield from self.extract(chosen, signals).tables(*as_range(start, end), neighbours, live)

        return read()

    def extract(self, gateways: Collection[str] = (), signals: Names = None) -> Extract:
        """Use it inside `at_one_moment`."""
        from swinggate_host.store.extract import Extract  # which loads polars

        return Extract(self.connection, gateways, signals)

    def tables_after(self, cursor: int = 0, limit: int = 10_000) -> tuple[pl.DataFrame, int]:
        """About `limit` final rows past the cursor (a report is never split), and the cursor to give next.

        Start at 0. The cursor comes back unchanged when there is nothing new.
        """
        with self.at_one_moment():
            return self.extract().after(cursor, limit)

    def last_cursor(self) -> int:
        return int(self.query("SELECT max(0, coalesce(max(id), 0)) FROM kept")[0][0])

    def health(self, gateway: str, most: int = -1) -> list[Status]:
        """Its reports, or the latest so many, oldest first."""
        self._chosen([gateway])
        with self.at_one_moment():
            return read_statuses(self.connection, gateway, most)

    def losses(self, gateway: str) -> list[Loss]:
        self._chosen([gateway])
        rows = self.query(
            "SELECT signal, reason, points, start_us, end_us FROM losses WHERE gateway = ? ORDER BY id", gateway
        )
        return [
            Loss(gateway, signal, reason, points, as_time(start), None if end is None else as_time(end))
            for signal, reason, points, start, end in rows
        ]

    def log(self, gateway: str) -> list[LogLine]:
        rows = self.query("SELECT time_us, text FROM log_lines WHERE source = ? ORDER BY number", gateway)
        return [LogLine(as_time(time_us), text) for time_us, text in rows]

    def _chosen(self, gateways: Names) -> list[str]:
        known = [name for (name,) in self.query("SELECT DISTINCT gateway FROM boots ORDER BY 1")]
        self._refuse_unknown("gateway", gateways or (), known)
        return [name for name in known if gateways is None or name in gateways]

    def _refuse_unknown(self, what: str, names: Collection[str], known: list[str]) -> None:
        for name in sorted(set(names) - set(known)):
            raise UserError(f"{self.path} has no {what} {name!r}. {suggest(name, known)}")
