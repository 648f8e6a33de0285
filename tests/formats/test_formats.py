"""What any release has written, this one reads. What a later release has written, it leaves alone."""

import csv
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from swinggate_host.collector.core import Collector
from swinggate_host.store import open_store
from swinggate_host.store.database import FORMAT
from tests.formats.make import VIEWS, view_as_text


@pytest.fixture(params=range(1, FORMAT + 1))
def kept(request):
    return Path(__file__).with_name(f"format{request.param}")


@pytest.fixture
def store(kept, tmp_path):
    return Path(shutil.copy(kept / "store.sqlite", tmp_path))


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_a_capture_decodes_to_all_the_values_that_it_did_and_the_same_gaps(kept, cli, tmp_path):
    """A later release may get more out of the snapshots in it, which starts a gap later."""
    assert cli("decode", kept / "capture.bin", "-o", tmp_path / "out.csv")[0] == 0
    then, now = rows_of(kept / "decoded.csv"), rows_of(tmp_path / "out.csv")
    in_order = iter(now)
    assert all(row in in_order for row in then if row[2])
    assert [row[1:] for row in now if not row[2]] == [row[1:] for row in then if not row[2]]


def test_a_store_exports_as_it_did(kept, store, cli, tmp_path):
    assert cli("export", store, "-o", tmp_path / "out.csv")[0] == 0
    assert rows_of(tmp_path / "out.csv") == rows_of(kept / "exported.csv")


@pytest.mark.parametrize("opened", [Collector, open_store])
def test_the_views_stay_the_same_when_a_store_is_read_or_taken_over(kept, store, opened):
    with opened(store) as owner:
        for view in VIEWS:
            expected = rows_of(kept / f"{view}.csv")
            columns = ", ".join(f'"{column}"' for column in expected[0])
            found = view_as_text(owner.connection, view, columns)
            assert found[0] == expected[0]
            if view == "live":  # whose values turn stale by today's date
                found, expected = ([row[:6] for row in rows] for rows in (found, expected))
            assert found == expected


def test_reading_a_store_leaves_it_as_it_is(kept, store, cli, tmp_path):
    for command in (f"report {store} -o {store}.html", f"status --db {store}", f"export {store} -o {store}.csv --wide"):
        assert cli(*command.split())[0] == 0
    assert store.read_bytes() == (kept / "store.sqlite").read_bytes()


def test_a_changed_schema_has_a_new_format(store, tmp_path):
    with Collector(store) as old, Collector(tmp_path / "new.sqlite") as new:
        schemas = [set(each.connection.execute("SELECT name, sql FROM sqlite_master")) for each in (old, new)]
    assert schemas[0] == schemas[1]


@pytest.mark.parametrize(
    "command",
    [
        "export {store} -o {store}.csv",
        "report {store} -o {store}.html",
        "status --db {store}",
        "control flush --db {store}",
        "collect --port loop:// --db {store} --duration 1s",
        "decode {capture} -o {store}",
    ],
)
def test_a_store_from_a_newer_release_is_refused_untouched(kept, store, cli, command):
    with closing(sqlite3.connect(store)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = store.read_bytes()
    status, _, error = cli(*(word.format(store=store, capture=kept / "capture.bin") for word in command.split()))
    assert (status, "Upgrade swinggate" in error) == (2, True)
    assert store.read_bytes() == before
    assert list(store.parent.iterdir()) == [store]
