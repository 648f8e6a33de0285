"""Opens a store's file, checks its format, and brings an older one up to date."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from swinggate_common.errors import Failure, UserError

APPLICATION_ID = 0x53574754  # "SWGT"
# Script n takes a store from format n - 1 to format n. A released script never changes. The views follow the last.
MIGRATIONS = ("format1.sql", "format2.sql")
VIEWS = "views.sql"
FORMAT = len(MIGRATIONS)
PATIENCE = 5.0  # seconds to wait for another program's lock


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_NOTADB":
            raise _not_a_store(path) from None
        if name.startswith("SQLITE_CORRUPT"):
            raise UserError(f"{path} is damaged. Restore a copy, or try `.recover` in sqlite3.") from None
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
            raise UserError(f"cannot open {path}: {error}. Check its folder and its permissions.") from None
        raise Failure(f"{path}: {error}.") from None


def connect(path: Path, options: str = "mode=rw", timeout: float = PATIENCE) -> sqlite3.Connection:
    uri = f"{path.resolve().as_uri()}?{options}"
    return sqlite3.connect(uri, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False)


def beside(path: Path, suffix: str) -> Path:
    return Path(f"{path.resolve()}-{suffix}")


def connect_to_read(path: Path) -> sqlite3.Connection:
    if not path.is_file():
        raise UserError(f"there is no store at {path}. Check the name, or make one with `swinggate collect`.")
    with explained(path):
        # A read-only connection would leave WAL files behind, and a writable one would fold in any that exist.
        in_use = beside(path, "wal").exists()
        connection = connect(path, "mode=ro" if in_use else "mode=rw")
        try:
            connection.execute("PRAGMA query_only = 1")
            connection.execute("PRAGMA schema_version")
        except sqlite3.DatabaseError as error:
            connection.close()
            if in_use or not error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise
            connection = connect(path, "immutable=1")  # in a folder that is not ours to write in
    return connection


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """0 for an empty database. Refuses any other that this release cannot use."""
    with explained(path):
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    if application != APPLICATION_ID and (tables or application or version):
        raise _not_a_store(path)
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, and this release knows only up to {FORMAT}. Upgrade swinggate.")
    return int(version)


def migrate(connection: sqlite3.Connection, version: int) -> None:
    if version < FORMAT:
        views = _script(VIEWS)
        dropped = [f"DROP VIEW IF EXISTS {name}" for name in re.findall(r"CREATE VIEW (\w+)", views)]
        stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"
        steps = ["BEGIN IMMEDIATE", *map(_script, MIGRATIONS[version:]), *dropped, views, stamp, "COMMIT"]
        if not version:  # so that `prune` can shrink the file. Only an empty one takes this up.
            steps.insert(0, "PRAGMA auto_vacuum = INCREMENTAL")
        connection.executescript(";\n".join(steps))


def lend_views(connection: sqlite3.Connection) -> None:
    """Lets this connection read an older store as it is, with the views and the tables that it lacks."""
    views = _script(VIEWS).replace("CREATE VIEW", "CREATE TEMP VIEW")
    tables = """
        CREATE TEMP TABLE time_steps (channel, id, from_ticks, to_ticks);
        CREATE TEMP VIEW boots AS SELECT *, 0 AS awaited FROM main.boots;
        CREATE TEMP VIEW healths AS SELECT *, 0 AS spool_size, 0 AS spool_used, 0 AS spool_age FROM main.healths
    """
    connection.executescript(f"PRAGMA query_only = 0; {tables}; {views}; PRAGMA query_only = 1")


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def connect_to_collect(path: Path) -> sqlite3.Connection:
    """Makes the store if need be. Its commits survive a power cut. Take the store's `Lock` first."""
    with explained(path):
        connection = connect(path, "mode=rwc")
        try:
            migrate(connection, format_of(connection, path))
            connection.executescript(
                """
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = FULL;
                PRAGMA fullfsync = 1;
                PRAGMA journal_size_limit = 33554432;
                PRAGMA cache_size = -16384;
                PRAGMA busy_timeout = 0;
                """
            )
        except BaseException:
            connection.close()
            raise
    return connection


def check_format(path: Path) -> int:
    """As `format_of`, without touching the file. 0 if there is none."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give a file's name.")
    if not path.exists():
        return 0
    if beside(path, "journal").exists():  # a write was cut, and only a writer can undo it
        with explained(path), closing(connect(path)) as connection:
            return format_of(connection, path)
    with closing(connect_to_read(path)) as connection:
        return format_of(connection, path)


def _not_a_store(path: Path) -> UserError:
    return UserError(f"{path} is not a Swinggate store. Give a file that `collect`, `simulate` or `decode` made.")


class Lock:
    """Held by one owner at a time, and freed however its process ends. SQLite's locks do that on every system."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None

    def take(self, timeout: float = 0.3) -> bool:
        with explained(self.path):
            connection = connect(self.path, "mode=rwc", timeout)
            try:
                connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                connection.close()
                if error.sqlite_errorname != "SQLITE_BUSY":
                    raise
                return False
        self._connection = connection
        return True

    def release(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def is_taken(self) -> bool:
        if not self.path.exists():
            return False
        with explained(self.path), closing(connect(self.path, "mode=ro", 0)) as connection:
            try:
                connection.execute("PRAGMA schema_version")
            except sqlite3.OperationalError:
                return True
        return False


def collector_lock(path: Path) -> Lock:
    return Lock(beside(path, "lock"))
