"""How far each target has got. It is a file of its own, so that forwarding never writes to the store or holds it up."""

import sqlite3
from contextlib import ExitStack, closing
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from swinggate_common.errors import UserError
from swinggate_host.export.writers import iso_times
from swinggate_host.forward.repeats import Marks
from swinggate_host.store import database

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
COMMIT;
"""
_OWN = "WHERE store = ? AND target = ?"


class Progress:
    """One target's, for one store. Only one process at a time can hold it."""

    def __init__(self, path: Path, store_id: str, url: str) -> None:
        self.path, self._key = path, (store_id, url)
        self._connection = _connect(path)
        self._lock = database.Lock(database.beside(path, f"{sha256(url.encode()).hexdigest()[:12]}-lock"))
        if not self._lock.take():
            self.close()
            raise UserError(f"another `swinggate forward` is sending this store to {url}. Stop that one first.")
        self.cursor: int = max(self._select("cursor FROM cursors"), default=(0,))[0]
        self.set_aside: int = self._select("count(*) FROM set_aside")[0][0]
        marks = self._select("gateway, signal, last_us, latest_us, steps_back FROM marks")
        self.marks: Marks = {mark[:2]: mark[2:] for mark in marks}

    def advance(self, cursor: int, marks: Marks, refused: list[pl.DataFrame]) -> None:
        """The cursor passes a refused row in the same commit that sets it aside."""
        connection, key = self._connection, self._key
        with database.explained(self.path), connection:
            connection.execute("BEGIN IMMEDIATE")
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

    def rewind(self) -> None:
        with database.explained(self.path), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            for table in ("cursors", "marks", "set_aside"):
                self._connection.execute(f"DELETE FROM {table} {_OWN}", self._key)
        self.cursor, self.marks, self.set_aside = 0, {}, 0

    def close(self) -> None:
        self._lock.release()
        self._connection.close()

    def _select(self, what: str) -> list[Any]:
        with database.explained(self.path):
            return self._connection.execute(f"SELECT {what} {_OWN}", self._key).fetchall()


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
