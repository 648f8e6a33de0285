"""`prune` and `collect --keep`."""

import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from rigs.servers import Fledge, WebServer
from rigs.sites import START, Site, at, long_store
from rigs.stores import store_of, tank_capture
from swinggate_host.cli import main
from swinggate_host.collector.retention import Retention
from swinggate_host.collector.session import Clocks
from swinggate_host.data import read
from swinggate_host.store import database, prune
from swinggate_host.store.prune import open_pruner, size_of
from tests.collector.rig import START_US, Rig, query

POINTS = """
points.busy = {}
points.steady = {}
points.total = { interpolation = "step" }
points.state = { kind = "text" }
"""
ACTIONS = """
[[action]]
type = "door"
deviation = 0.5
[[action]]
type = "inventory"
asset = "t"
data_set = "state"
flush_size = 20
"""
KILLED = """
import os, sys
from swinggate_host.cli import main
from swinggate_host.store import prune
prune.ROWS_ALONE, give_back, turns = 8000, prune.Pruner._give_back, iter(range(2))
def dying(self, pages):
    give_back(self, pages)
    self._connection.execute("PRAGMA shrink_memory").execute("PRAGMA cache_size = 1")
    if next(turns, None) is None:
        os._exit(9)
prune.Pruner._give_back = dying
main(sys.argv[1:])
"""


def pruned(path, time, *flags):
    return main(["prune", str(path), "--before", time.isoformat(), *(flags or ["--yes"])])


def rows_in(path):
    return query(path, "SELECT count(*) FROM kept")[0][0]


def from_then(path, time):
    """Every way out."""
    us = round(time.timestamp() * 1e6)
    tables = [read(path, start=time), read(path, start=time, wide=True)]
    tables += [read(path, start=time, every="7s", method=each) for each in ("interpolate", "mean", "max", "delta")]
    views = [query(path, f"SELECT * FROM {view} WHERE time_us >= ?", us) for view in ("points", "inventory")]
    views += [query(path, "SELECT * FROM losses WHERE end_us IS NULL OR end_us >= ? ORDER BY id", us)]
    return [sorted(table.rows(), key=repr) for table in tables], views, query(path, "SELECT * FROM live")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Three boots of 100 s. The total has no value from 70 s to 160 s, across a restart."""

    def line(seconds):
        total = "nan" if 70 < seconds < 160 else int(seconds // 10)
        return f"{seconds * seconds * 7 % 13:.0f},5,{total},{('idle', 'run', 'full')[int(seconds // 17) % 3]}"

    with Site(tmp_path_factory.mktemp("history") / "site.sqlite") as site:
        for _ in range(3):
            site.deploy(POINTS, line, ACTIONS)
            site.run(100)
    return site.path


@pytest.mark.parametrize("seconds", [40.5, 140, 250, 1000])
def test_later_values_are_as_they_were_at_every_step(history, tmp_path, monkeypatch, seconds):
    path = Path(shutil.copy(history, tmp_path))
    monkeypatch.setattr(prune, "ROWS_ALONE", 3)
    before, reports = (
        from_then(path, at(seconds)),
        "SELECT count(*) FROM inventory GROUP BY boot, ticks ORDER BY min(id)",
    )
    sizes = query(path, reports)
    with open_pruner(path) as pruner:
        for step, _ in enumerate(pruner.remove(round((START + seconds) * 1e6))):
            left = query(path, reports)
            assert left == sizes[-len(left) :]
            if step == 8:
                assert from_then(path, at(seconds)) == before
    assert from_then(path, at(seconds)) == before
    old = query(path, "SELECT count(*) FROM points WHERE value IS NOT NULL AND time_us < ?", (START + seconds) * 1e6)
    assert old == [(3,)]
    assert len(query(path, "SELECT DISTINCT boot FROM clock")) == (1 if seconds > 220 else 3)


def test_a_row_after_the_cut_keeps_those_made_after_it(tmp_path):
    store = store_of(tmp_path, tank_capture([0, 1000, 2000, 9000, 3000, 4000, 10_000], range(7)))
    assert pruned(store, at(5 - START)) == 0
    assert read(store)["value"].to_list() == [2, 3, 4, 5, 6]


@pytest.mark.parametrize(("answer", "status", "left"), [("y\n", 0, 2), ("\n", 0, 5), ("", 2, 5)])
def test_it_says_what_would_go_and_asks(tmp_path, monkeypatch, capsys, answer, status, left):
    store = store_of(tmp_path, tank_capture(range(0, 5000, 1000), range(5)))
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    assert main(["prune", str(store), "--before", "1970-01-01T00:00:04"]) == status
    times = [f"1970-01-01T00:00:0{second}Z" for second in (0, 4, 4)]
    assert capsys.readouterr().out.splitlines()[1].split() == ["north", *times, "3"]
    assert rows_in(store) == left


@pytest.mark.parametrize("time", ["0", "-5d", "yesterday", "2026"])
def test_a_time_that_is_none_is_refused(tmp_path, time):
    store = store_of(tmp_path, tank_capture([0, 1], [1, 2]))
    assert main(["prune", str(store), f"--before={time}", "--yes"]) == 2 and rows_in(store) == 2


@pytest.mark.parametrize("is_from_0_1_0", [False, True])
def test_the_space_comes_back(tmp_path, monkeypatch, capsys, is_from_0_1_0):
    path = long_store(tmp_path / "site.sqlite", 60_000, 40, 10_000)
    size = size_of(path)
    if is_from_0_1_0:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
        monkeypatch.setattr(prune, "QUICK_REWRITE", 0)
        collector = database.collector_lock(path)
        assert collector.take()
        assert pruned(path, at(9000)) == 0 and "Stop that, and run this again" in capsys.readouterr().err
        collector.release()
    assert pruned(path, at(9000)) == 0 and size_of(path) < size / 5


def test_a_store_of_format_1_is_pruned_as_it_is(tmp_path):
    path = Path(shutil.copy(Path(__file__).parents[1] / "formats/format1/store.sqlite", tmp_path))
    times = read(path)["time"].sort()
    cut, rows = times[3 * len(times) // 4], rows_in(path)
    before = from_then(path, cut)
    assert pruned(path, cut) == 0
    assert from_then(path, cut) == before and rows_in(path) < rows / 2
    assert query(path, "PRAGMA user_version") == [(1,)]


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_kill_in_the_middle_loses_nothing_that_was_to_be_kept(tmp_path, journal):
    path = long_store(tmp_path / "site.sqlite", 40_000, 40, 10_000)
    query(path, f"PRAGMA journal_mode = {journal}")
    before = read(path, start=at(9000), every="10s").sort(pl.all())
    words = ["prune", path, "--before", at(9000).isoformat(), "--yes"]
    assert subprocess.run([sys.executable, "-c", KILLED, *words], check=False).returncode == 9
    assert read(path, start=at(9000), every="10s").sort(pl.all()).equals(before)
    assert query(path, "PRAGMA integrity_check") == [("ok",)] and 20_000 < rows_in(path) < 30_000
    assert pruned(path, at(9000)) == 0 and rows_in(path) < 4100
    assert read(path, start=at(9000), every="10s").sort(pl.all()).equals(before)


@pytest.mark.parametrize("state", [None, "elsewhere"])
def test_rows_that_a_forwarder_has_yet_to_send_are_spared(tmp_path, capsys, state):
    store = store_of(tmp_path, tank_capture(range(0, 9000, 1000), range(9)))
    flags = ["--state", str(tmp_path / state)] if state else []
    with Fledge() as server, WebServer(lambda *_: (503, "")) as down, WebServer(lambda *_: (404, "")) as mistyped:

        def forward(url, *more):
            return main(["forward", str(store), url, "--once", "--give-up-after", "0", *flags, *more])

        urls = [server.url, f"{down.url}/write?db=a", f"{mistyped.url}/write?db=a"]
        assert list(map(forward, urls)) == [0, 1, 2]
        assert pruned(store, at(7 - START)) == 0 and rows_in(store) == 9
        assert f"6 old rows are spared, which `forward` still needs for {urls[1]}.\n" in capsys.readouterr().out
        assert forward(urls[1], "--forget") == 0
    assert pruned(store, at(7 - START)) == 0 and rows_in(store) == 3


def test_the_points_of_an_evenly_spaced_row_that_is_still_open_are_spared(tmp_path):
    store = store_of(tmp_path, tank_capture(range(0, 100_000, 10_000), range(10)))
    with WebServer(lambda *_: (204, "")) as server:
        assert main(["forward", str(store), f"{server.url}/write?db=a", "--once"]) == 0
    assert pruned(store, at(0)) == 0
    assert read(store)["value"].to_list() == [5, 6, 7, 8, 9]


def test_keep_prunes_beside_the_collector_but_not_by_a_clock_just_set(tmp_path, monkeypatch):
    rig = Rig(tmp_path / "site.sqlite")
    monkeypatch.setattr(prune, "ROWS_BESIDE", 20)
    wrong_by = 0
    clocks = Clocks(lambda: rig.now_us, lambda: rig.now_us + START_US + wrong_by)
    retention = Retention(rig.path, 10 * 10**6, rig.warnings.append, clocks)
    monkeypatch.setattr(retention.stopping, "wait", lambda _: rig.run(0.1, 0.1))
    rig.run(30, 0.1)
    for wrong_by in (10**15, 0):  # noqa: B007
        retention.prune()
        assert rig.levels()[:250] == rig.sensed.levels[:250]
    retention.prune()
    rig.settle()
    assert rig.levels() == rig.sensed.levels[-len(rig.levels()) :] and not rig.warnings
    assert len(rig.sensed.levels) - len(rig.levels()) == pytest.approx(200, abs=2)


def test_a_clock_correction_in_the_middle_is_heeded(tmp_path, monkeypatch):
    rig = Rig(tmp_path / "site.sqlite")
    monkeypatch.setattr(prune, "ROWS_BESIDE", 20)
    rig.offset_us = 0
    rig.run(15, 0.1)
    rig.offset_us = START_US
    with open_pruner(rig.path, lambda _: rig.run(11, 0.1)) as pruner:
        assert sum(pruner.remove(START_US)) == 20
