"""Evenly spaced rows in a real InfluxDB."""

import json
import re
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from rigs.replays import NAN, batch_of, run
from rigs.servers import WebServer
from rigs.stores import store_of, tank_capture
from swinggate_host.data import read
from swinggate_host.forward.target import PASSWORD, USERNAME
from swinggate_host.store.prune import open_pruner
from tests.collector.rig import DOOR, START_US, Rig, Sensed, plan_of
from tests.forward.test_command import once, sql

DAY = 86400
PUMP = """
[[input]]
name = "pump"
type = "external"
points.power = { unit = "W" }
points.setpoint = { unit = "m 3" }
[[action]]
type = "door"
deviation = { power = 50, setpoint = 0.1 }
"""


def written(influxdb, database):
    """By microseconds."""
    rows = [row for row in influxdb.windows(database) if row.get("value") is not None]
    return {(row["signal"], row["time"] // 1000): (row["value"], row["min"], row["max"]) for row in rows}


def exported(path, seconds):
    tables = [read(path, every=timedelta(seconds=seconds), method=each) for each in ("mean", "min", "max")]
    keys = zip(tables[0]["signal"], tables[0]["time"].to_physical(), strict=True)
    rows = zip(keys, zip(*(table["value"] for table in tables), strict=True), strict=True)
    return {key: values for key, values in rows if values[0] is not None}


def assert_alike(found, expected, within=0.0):
    assert found.keys() == expected.keys()
    np.testing.assert_allclose([found[key] for key in expected], list(expected.values()), atol=within + 1e-9, rtol=0)


def test_a_days_mean_is_within_the_deviation_and_the_documented_query_works(tmp_path, influxdb, database):
    seconds = np.arange(0, DAY, 5)
    power = np.where(
        (seconds - 60) % 14400 < 4100, 7000 + np.random.default_rng(0).normal(0, 300, len(seconds)), 40
    ).round()
    batch = batch_of((1000 * seconds).tolist(), power.tolist(), [2.5] * len(seconds))
    store = store_of(tmp_path, *run(PUMP, 1024, pump=batch).simulation.contents)
    assert once(store, influxdb.url(database)) == 0

    def means(measurement):
        query = (
            f"SELECT mean(value), count(value) FROM {measurement} WHERE time >= 0 AND time < 1d GROUP BY time(1d), *"
        )
        return influxdb.query(query, db=database)

    pump, steady = means("swinggate")
    assert (pump["count"], steady["count"]) == (1440, 1440)
    assert abs(pump["mean"] - power.mean()) < 50 and steady["mean"] == 2.5
    assert means("swinggate_points")[0]["mean"] > 3 * power.mean()
    assert {(row["signal"], row["unit"]) for row in influxdb.windows(database) + influxdb.rows(database)} == {
        ("pump.power", "W"),
        ("pump.setpoint", "m 3"),
    }
    assert_alike(written(influxdb, database), exported(store, 60))

    page = (Path(__file__).parents[2] / "docs/forwarding.md").read_text()
    query = re.search(r"```sql\n(SELECT.*?\$timeFilter.*?)```", page, re.DOTALL)[1].replace("'north'", "'test'")
    query = query.replace("$timeFilter", "time >= 0ms and time < 86400000ms").replace("$__interval", "1h")
    hours = influxdb.query(query, db=database)
    np.testing.assert_allclose([row["mean"] for row in hours], power.reshape(24, -1).mean(1), atol=50)
    np.testing.assert_allclose([row["max"] for row in hours], power.reshape(24, -1).max(1), atol=50)


def test_a_gap_shows_and_a_label_is_the_one_that_held_longest(tmp_path, influxdb, database):
    levels, states = [1, 1, 1, NAN, 2, 2], ["a b", "c", "c", "c", "d", "d"]
    store = store_of(tmp_path, tank_capture([0, 10_000, 70_000, 80_000, 240_000, 300_000], levels, states))
    assert once(store, influxdb.url(database)) == 0
    rows = influxdb.windows(database)
    assert [(row["time"] // 60e9, row["value"], row["quality"]) for row in rows if row["signal"] == "tank.level"] == [
        (0, 1, "good"),
        (1, 1, "partial"),
        (2, None, "bad"),
        (4, 2, "good"),
        (5, 2, "partial"),
    ]
    assert "".join(row["text"] for row in rows if row["signal"] == "tank.state") == "ccccdd"


def test_decades_between_two_points_get_no_rows(tmp_path, influxdb, database):
    late = 1_790_000_000_000
    assert once(store_of(tmp_path, tank_capture([0, 1, late, late + 1], [1, 2, 3, 4])), influxdb.url(database)) == 0
    assert [row["value"] for row in influxdb.windows(database)] == [1.5, 3.5]


def test_a_steady_signal_stays_fresh_at_the_cost_of_what_is_new(tmp_path, influxdb, database, capsys):
    rig = Rig(tmp_path / "site.sqlite", Sensed(plan_of(actions=DOOR), level=lambda _: 7))
    for seconds in (100, 10, 10):
        rig.run(seconds, 0.1)
        assert once(rig.path, influxdb.url(database), "--every", "1s") == 0
    assert len(influxdb.rows(database)) == 1
    assert_alike(written(influxdb, database), exported(rig.path, 1))
    counts = list(map(int, re.findall(r"(\d+) evenly", capsys.readouterr().out)))
    assert counts[0] > 95 and max(counts[1:]) < 15


def test_a_backlog_of_several_boots_fills_its_rows_in(tmp_path, influxdb, database):
    rig = Rig(tmp_path / "site.sqlite", Sensed(plan_of(link='save_interval = "5s"', actions=DOOR)))

    def forward():
        assert once(rig.path, influxdb.url(database), "--every", "5s") == 0

    rig.run(20, 0.05)
    forward()
    before = len(written(influxdb, database))
    rig.unplug()
    for _ in range(2):
        rig.run(60, 0.05)
        rig.sensed.board.cut_power()
    rig.run(40, 0.05)
    rig.plug("port0", rig.sensed)
    awaited = 0
    for _ in range(12):
        rig.run(0.05, 0.05)
        forward()
        awaited += len(rig.query("SELECT 1 FROM boots WHERE awaited"))
    assert awaited
    rig.settle(10)
    forward()
    assert len(rig.query("SELECT 1 FROM boots")) == 3 and len(written(influxdb, database)) > before + 25
    assert_alike(written(influxdb, database), exported(rig.path, 5))
    assert [row["value"] for row in influxdb.rows(database)] == rig.levels()


def corrected(path, forward, wrong_by):
    """A host starts with the wrong date, and is put right."""
    rig = Rig(path, Sensed(plan_of(actions=DOOR)))
    rig.offset_us += wrong_by * 10**6
    for _ in range(2):
        rig.run(15, 0.1)
        forward()
    rig.offset_us -= wrong_by * 10**6
    for _ in range(2):
        rig.run(15, 0.1)
        forward()
    rig.settle()
    forward()
    return rig


@pytest.mark.parametrize("wrong_by", [DAY, -7, -1_700_000_000])
def test_rows_follow_a_clock_correction_and_are_there_once(tmp_path, influxdb, database, wrong_by):
    path = tmp_path / "site.sqlite"
    other = store_of(tmp_path, tank_capture([(1_700_000_010 + wrong_by) * 1000], [5], name="other"))
    once(other, influxdb.url(database))
    rig = corrected(path, lambda: once(path, influxdb.url(database), "--every", "5s"), wrong_by)
    for flags in ((), ("--again",)):
        once(path, influxdb.url(database), "--every", "5s", *flags)
        points = [(row["time"], row["value"]) for row in influxdb.rows(database) if row["gateway"] == "site"]
        assert points == rig.query("SELECT time_us * 1000, value FROM points ORDER BY id")
    assert [row["value"] for row in influxdb.rows(database) if row["gateway"] == "other"] == [5]
    influxdb.query("DROP SERIES WHERE gateway = 'other'", db=database)
    assert_alike(written(influxdb, database), exported(path, 5))


@pytest.mark.parametrize("fate", ["pruned", "in another store"])
def test_a_correction_leaves_rows_that_the_store_could_not_send_again(tmp_path, influxdb, database, capsys, fate):
    rig = Rig(tmp_path / "site.sqlite", Sensed(plan_of(actions=DOOR)))

    def forward():
        assert once(rig.path, influxdb.url(database), "--every", "5s") == 0
        early = f"WHERE time < {(START_US + 25 * 10**6) * 1000} AND value > -1000"
        return influxdb.query(f"SELECT value FROM swinggate, swinggate_points {early}", db=database)

    rig.run(40, 0.1)
    history = forward()
    if fate == "pruned":
        with open_pruner(rig.path, lambda _: None) as pruner:
            assert sum(pruner.remove(START_US + 35 * 10**6))
    else:
        rig.path = tmp_path / "new.sqlite"
        rig.restart_collector()
    rig.run(15, 0.1)
    forward()
    rig.offset_us += DAY * 10**6
    rig.run(15, 0.1)
    assert forward() == history and "Its rows there are deleted" in capsys.readouterr().err


def test_a_login_that_may_only_write_can_put_moved_rows_right(tmp_path, new_influxdb, monkeypatch):
    admin, path = {"u": "admin", "p": "word"}, tmp_path / "site.sqlite"
    monkeypatch.setenv(USERNAME, "site")
    monkeypatch.setenv(PASSWORD, "s3cret")
    with new_influxdb("auth-enabled = true") as server:
        server.query("CREATE USER admin WITH PASSWORD 'word' WITH ALL PRIVILEGES")
        server.query("CREATE DATABASE a; CREATE USER site WITH PASSWORD 's3cret'; GRANT WRITE ON a TO site", **admin)
        rig = corrected(path, lambda: once(path, server.url("a")), -DAY)
        assert len(server.rows("a", **admin)) == len(rig.levels())


@pytest.mark.parametrize("url", ["/api/v2/write?org=o&bucket=b", "/api/v3/write_lp?db=b"])
def test_moved_rows_are_deleted_from_influxdb_2_and_reported_for_3(tmp_path, url, capsys):
    path = tmp_path / "site.sqlite"
    with WebServer(lambda *_: (204, "")) as server:
        rig = corrected(path, lambda: once(path, server.url + url), -DAY)
    deletions = [json.loads(body) for path, _, body in server.requests if path == "/api/v2/delete?bucket=b&org=o"]
    if "v2" in url:
        assert deletions[0] == {
            "start": "2023-11-13T22:13:00.000000000Z",
            "stop": "2023-11-13T22:14:59.999999999Z",
            "predicate": '_measurement="swinggate" AND gateway="site"',
        }
        assert [each["predicate"] for each in deletions[1:]] == ['_measurement="swinggate_points" AND gateway="site"']
    else:
        assert "that were from 2023-11-13T22:13:20Z" in capsys.readouterr().err
        assert sum(body.count(b"swinggate_points") for *_, body in server.requests) == len(rig.levels())


def test_a_target_that_0_1_0_wrote_to_is_told_the_upgrade_step(tmp_path, influxdb, database, capsys):
    store = store_of(tmp_path, tank_capture([0, 60_000], [1, 2]))
    once(store, influxdb.url(database))
    assert not capsys.readouterr().err
    sql(f"{store}-forward", "DROP TABLE windows")
    once(store, influxdb.url(database))
    assert "--again" in capsys.readouterr().err


@pytest.mark.parametrize("flags", [["--every", "1us"], ["--every", "2d"], ["--home-assistant"], ["--forget"]])
def test_a_flag_that_cannot_apply_is_refused(tmp_path, flags):
    with WebServer(lambda *_: (204, "")) as server:
        assert once(store_of(tmp_path, tank_capture([0], [1])), f"{server.url}/write?db=a", *flags) == 2
    assert not server.requests
