"""A year's store: forwarding it to InfluxDB, then only what is new, and pruning half of it. Whole processes."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.year import YEAR, command
from rigs.servers import WebServer
from rigs.sites import at, long_store
from swinggate_host.store import database

POINTS = 2_000_000
HALF = at(YEAR // 2).isoformat()


def longest_wait(path, seconds):
    """Of a writer that holds the collector's lock, and asks for the store every 5 ms while `prune` runs."""
    lock, longest = database.collector_lock(path), 0
    lock.take()
    words = [sys.executable, "-m", "swinggate_host", "prune", path, "--before", HALF, "--yes"]
    with (
        subprocess.Popen(words, stdout=subprocess.DEVNULL) as pruning,
        closing(database.connect(path, timeout=0)) as own,
    ):
        written = began = time.perf_counter()
        while pruning.poll() is None and written < began + seconds:
            time.sleep(0.005)
            try:
                own.executescript("BEGIN IMMEDIATE; COMMIT")
            except sqlite3.OperationalError:
                continue
            longest, written = max(longest, time.perf_counter() - written), time.perf_counter()
        pruning.kill()
    lock.release()
    return longest


def measure() -> dict:
    with TemporaryDirectory() as name:
        store = long_store(Path(name, "year.sqlite"), POINTS, 40, YEAR)
        results = {"before_mb": store.stat().st_size / 2**20}
        results["longest_wait_beside_s"] = longest_wait(Path(shutil.copy(store, Path(name, "copy.sqlite"))), 8)
        with WebServer(lambda *_: (server.requests.clear(), (204, ""))[1]) as server:
            for key in ("forward_year_s", "forward_nothing_new_s"):
                results[key] = command("forward", store, f"{server.url}/write?db=a", "--once")[0]
        results["prune_half_s"] = command("prune", store, "--before", HALF, "--yes")[0]
        return results | {"after_mb": store.stat().st_size / 2**20}
