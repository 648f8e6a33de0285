"""Keeps the summary up with the store, in a thread of the server."""

import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import warn
from swinggate_host.store import open_store
from swinggate_host.store.database import beside
from swinggate_host.store.summary import Summary

PAUSE = 1.0  # seconds
LONG_WAL = 8_000_000  # bytes: twice the length at which SQLite tries to start it afresh


@contextmanager
def summarising(path: Path, summary: Summary) -> Iterator[None]:
    stop = threading.Event()

    def work() -> None:
        for pause in steps(path, summary):
            if stop.wait(pause):
                return

    thread = threading.Thread(target=work, daemon=True)
    summary.path.touch(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR)  # as private as the store
    with summary.opened():  # or else each request would make its WAL files again
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def steps(path: Path, summary: Summary) -> Iterator[float]:
    """Each summarises or checks one block, and gives the seconds to rest before the next.

    Deletions come in runs, so a mended block leads straight to the next, as a new one does. But a collector can reuse
    its WAL only after a commit at which nobody was reading, so it is given a lull whenever the WAL grows long.
    """
    turns, told = count(), ""
    while True:
        wal = _wal_bytes(path)
        try:
            with open_store(path) as store:
                is_busy = summary.extend(store) or summary.mend(store, next(turns))
        except (UserError, Failure, OSError) as error:
            is_busy = False
            if told != (told := str(error)):
                warn(f"long ranges cannot be summarised just now: {error}")
        yield 0 if is_busy and _wal_bytes(path) <= max(wal, LONG_WAL) else PAUSE


def _wal_bytes(path: Path) -> int:
    with suppress(OSError):
        return beside(path, "wal").stat().st_size
    return 0
