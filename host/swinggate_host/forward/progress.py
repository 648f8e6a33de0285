"""How far each target has got. It is a file of its own, so that forwarding never writes to the store or holds it up."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from swinggate_common.errors import UserError
from swinggate_common.terminal import warn
from swinggate_host.export.writers import iso_times
from swinggate_host.forward.repeats import Marks
from swinggate_host.store import database, holds

APPLICATION_ID = 0x53574746  # "SWGF"
TABLES = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE IF NOT EXISTS cursors (store TEXT, target TEXT, cursor INTEGER, PRIMARY KEY (store, target));
CREATE TABLE IF NOT EXISTS marks (
    store TEXT, target TEXT, gateway TEXT, signal TEXT, last_us INTEGER, latest_us INTEGER, steps_back INTEGER,
    PRIMARY KEY (store, target, gateway, signal)
);
CREATE TABLE IF NOT EXISTS set_aside (
    store TEXT, target TEXT, time TEXT, gateway TEXT, signal TEXT, value REAL, text TEXT, quality TEXT, reason TEXT
);
CREATE TABLE IF NOT EXISTS windows (
    store TEXT, target TEXT, cursor INTEGER, needs TEXT, state TEXT, PRIMARY KEY (store, target)
);
COMMIT;
"""
_OWN = "WHERE store = ? AND target = ?"


class Progress:
    """One target's, for one store. Only one process at a time can hold it. `store/holds.py` reads it for `prune`."""

    def __init__(self, store: Path, state: Path | None, store_id: str, url: str) -> None:
        path = self.path = state or holds.usual_state(store)
        self._key = store_id, url
        self._connection = _connect(path)
        _make_known(path.resolve(), store)
        self._lock = database.Lock(database.beside(path, f"{sha256(url.encode()).hexdigest()[:12]}-lock"))
        if not self._lock.take():
            self.close()
            raise UserError(f"another `swinggate forward` is sending this store to {url}. Stop that one first.")
        with self._commit() as connection:
            self.is_new = bool(connection.execute("INSERT OR IGNORE INTO cursors VALUES (?, ?, 0)", self._key).rowcount)
        self.cursor: int = self._select("cursor FROM cursors")[0][0]
        self.set_aside: int = self._select("count(*) FROM set_aside")[0][0]
        marks = self._select("gateway, signal, last_us, latest_us, steps_back FROM marks")
        self.marks: Marks = {mark[:2]: mark[2:] for mark in marks}

    def advance(self, cursor: int, marks: Marks, refused: list[pl.DataFrame]) -> None:
        """The cursor passes a refused row in the same commit that sets it aside."""
        key = self._key
        with self._commit() as connection:
            connection.execute("REPLACE INTO cursors VALUES (?, ?, ?)", (*key, cursor))
            changed = [(*key, *signal, *mark) for signal, mark in marks.items()]
            connection.executemany("REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?)", changed)
            for table in refused:
                rows = table.select(iso_times(table["time"]), "gateway", "signal", "value", "text", "quality", "reason")
                insert = "INSERT INTO set_aside VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
                connection.executemany(insert, [(*key, *row) for row in rows.rows()])
        self.cursor = cursor
        self.marks |= marks
        self.set_aside += sum(map(len, refused))

    def windows(self) -> dict[str, Any]:
        """The state that was last saved, or an empty one."""
        return next((json.loads(state) for (state,) in self._select("state FROM windows")), {})

    def save_windows(self, cursor: int, needs: list[tuple[str, str, int]], state: dict[str, Any]) -> None:
        with self._commit() as connection:
            row = (*self._key, cursor, json.dumps(needs), json.dumps(state))
            connection.execute("REPLACE INTO windows VALUES (?, ?, ?, ?, ?)", row)

    def forget_times(self, gateway: str) -> None:
        """They have moved, so later ones are no repeats of them."""
        with self._commit() as connection:
            connection.execute(f"DELETE FROM marks {_OWN} AND gateway = ?", (*self._key, gateway))
        self.marks = {signal: mark for signal, mark in self.marks.items() if signal[0] != gateway}

    def rewind(self) -> None:
        self.forget()
        self.advance(0, {}, [])

    def forget(self) -> None:
        with self._commit() as connection:
            for table in ("cursors", "marks", "set_aside", "windows"):
                connection.execute(f"DELETE FROM {table} {_OWN}", self._key)
        self.cursor, self.marks, self.set_aside = 0, {}, 0

    def close(self) -> None:
        self._lock.release()
        self._connection.close()

    @contextmanager
    def _commit(self) -> Iterator[sqlite3.Connection]:
        with database.explained(self.path), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    def _select(self, what: str) -> list[Any]:
        with database.explained(self.path):
            return self._connection.execute(f"SELECT {what} {_OWN}", self._key).fetchall()


def _make_known(path: Path, store: Path) -> None:
    """So that `prune` finds a file that is not beside the store."""
    listing = holds.state_list(store)
    try:
        if path not in (holds.usual_state(store), *holds.listed_states(store)):
            with listing.open("a", encoding="utf-8") as file:
                print(path, file=file)
    except OSError as error:
        warn(f"`prune` will not spare unsent rows until {listing} has the line {path}: {error.strerror}.")


def _connect(path: Path) -> sqlite3.Connection:
    remedy = "Give --state another file's name."
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(closing(database.connect(path, "mode=rwc", timeout=60)))
            facts = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
            application, tables = connection.execute(facts).fetchone()
            if tables and application != APPLICATION_ID:
                raise UserError(f"{path} holds other data than `forward`'s cursors. {remedy}")
            connection.executescript(TABLES)
        except sqlite3.DatabaseError as error:
            raise UserError(f"cannot keep cursors in {path}: {error}. {remedy}") from None
        stack.pop_all()
    return connection
