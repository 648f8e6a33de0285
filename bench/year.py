"""One hour of a year's store against a store of that hour alone, and `--wide` over the year. Whole processes."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.desktop import swinggate
from rigs.sites import at, long_store

POINTS = 20_000_000
YEAR, HOUR = 365 * 86400, 3600
FIRST = 200 * 86400
TIMES = at(FIRST).isoformat(), at(FIRST + HOUR).isoformat()


def command(*words):
    """Its seconds, and its peak memory in MB."""
    return swinggate(*words, runs=1)


def query(path):
    began = time.perf_counter()
    with closing(sqlite3.connect(path)) as connection:
        sql = "SELECT time, signal, value FROM points_during WHERE period = json_array(?, ?)"
        assert connection.execute(sql, TIMES).fetchall()
    return time.perf_counter() - began


def measure() -> dict:
    results = {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        stores = {
            "alone": long_store(folder / "hour.sqlite", POINTS * HOUR // YEAR, FIRST, FIRST + HOUR),
            "of_a_year": long_store(folder / "year.sqlite", POINTS, 40, YEAR),
        }
        hour, csv = ("--start", TIMES[0], "--end", TIMES[1]), folder / "out.csv"
        ways = {
            "export": lambda path: command("export", path, "-o", csv, *hour)[0],
            "every": lambda path: command("export", path, "-o", csv, "--every", "1m", *hour)[0],
            "wide": lambda path: command("export", path, "-o", csv, "--wide", *hour)[0],
            "report": lambda path: command("report", path, "-o", folder / "out.html", *hour)[0],
            "sql": query,
        }
        for way, seconds in ways.items():
            results |= {f"{way}_{key}_s": min(seconds(path) for _ in range(3)) for key, path in stores.items()}
        results["wide_year_s"], results["wide_year_mb"] = command(
            "export", stores["of_a_year"], "-o", folder / "out.parquet", "--wide"
        )
    return results
