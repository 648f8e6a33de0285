"""`swinggate forward`, from a store to each kind of server."""

import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from rigs.servers import Fledge, WebServer, wait_until
from rigs.stores import INVENTORY, store_of, tank_capture
from swinggate_host.cli import main
from swinggate_host.forward import forwarder
from swinggate_host.forward.target import PASSWORD, USERNAME


def sql(path, statement):
    with closing(sqlite3.connect(path, timeout=30)) as database, database:
        return database.execute(statement).fetchall()


def cursor_of(store):
    try:
        return max(sql(f"{store}-forward", "SELECT cursor FROM cursors"), default=(0,))[0]
    except sqlite3.OperationalError:
        return 0


def growing_store(folder, rows):
    """A store whose values count from 0, and a function that lets it have so many of them, as a collector would."""
    store = store_of(folder, tank_capture(range(rows), range(rows)))
    sql(store, "PRAGMA journal_mode = WAL")
    sql(store, "CREATE TABLE later AS SELECT * FROM kept")
    sql(store, "DELETE FROM kept")
    return store, lambda size: sql(store, f"INSERT OR IGNORE INTO kept SELECT * FROM later WHERE id <= {size}")


@contextmanager
def following(store, url):
    """Yields what it has printed so far. It ends by being killed."""
    log = store.with_name("log")
    with log.open("w") as file:
        process = subprocess.Popen([sys.executable, "-m", "swinggate_host", "forward", store, url], stderr=file)
    try:
        yield log.read_text
    finally:
        process.kill()
        process.wait()


def once(store, url, *flags):
    return main(["forward", str(store), url, "--once", *flags])


def restart_both_mid_stream(folder, server, url, rows):
    store, grow = growing_store(folder, rows)
    with following(store, url) as log:
        grow(rows // 2)
        wait_until(lambda: cursor_of(store) > 0)
        server.stop()
        grow(rows * 3 // 4)
        wait_until(lambda: "Trying again" in log())
        stuck = cursor_of(store)
        assert stuck <= rows // 2
        server.start()
        wait_until(lambda: cursor_of(store) > stuck)
    grow(rows)
    assert once(store, url) == 0


def test_no_row_is_missing_after_mosquitto_and_the_forwarder_restart(tmp_path, mosquitto):
    with mosquitto() as broker:
        broker.subscribe()
        restart_both_mid_stream(tmp_path, broker, broker.url, 10_000)
        values = [payload["value"] for _, payload in broker.received()]
    assert list(dict.fromkeys(values)) == list(range(10_000))
    assert len(values) <= 10_000 + 2 * forwarder.BATCH_ROWS["mqtt"]


def test_no_row_is_missing_after_influxdb_and_the_forwarder_restart(tmp_path, new_influxdb):
    with new_influxdb() as server:
        server.query("CREATE DATABASE plant")
        restart_both_mid_stream(tmp_path, server, server.url("plant"), 60_000)
        assert [row["value"] for row in server.rows("plant")] == list(range(60_000))


def test_repeated_times_survive_a_restart_between_them(tmp_path, influxdb, database):
    store = store_of(tmp_path, tank_capture([0, 1, 2, 1, 2, 3], range(6)))
    sql(store, "CREATE TABLE later AS SELECT * FROM kept")
    sql(store, "DELETE FROM kept")
    for row in range(1, 7):
        sql(store, f"INSERT INTO kept SELECT * FROM later WHERE id = {row}")
        assert once(store, influxdb.url(database)) == 0
    assert [row["value"] for row in influxdb.rows(database)] == [0, 1, 3, 2, 4, 5]


def test_two_sites_reach_one_database(tmp_path, influxdb, database):
    for level, site in enumerate(["north", "south"]):
        (tmp_path / site).mkdir()
        assert once(store_of(tmp_path / site, tank_capture([0], [level], name=site)), influxdb.url(database)) == 0
    assert {row["gateway"]: row["value"] for row in influxdb.rows(database)} == {"north": 0, "south": 1}


def test_each_target_has_its_own_cursor_and_the_store_is_untouched(tmp_path):
    store = store_of(tmp_path, tank_capture([0, 1], [1, 2], ["a", "b"], more=INVENTORY))
    content = store.read_bytes()
    with Fledge() as first, Fledge() as second:
        assert [once(store, server.url) for server in (first, first, second)] == [0, 0, 0]
        assert first.readings == second.readings
        assert [each["readings"] for each in first.readings] == [
            {"level": 1, "state": "a"},
            {"level": 2, "state": "b"},
            {"Total": 2, "a": 1, "b": 1},
        ]
        assert once(store, first.url, "--again") == 0
        assert first.readings == second.readings * 2
    assert store.read_bytes() == content


def test_a_new_or_restored_store_is_sent_from_its_start(tmp_path):
    with Fledge() as server:
        for levels in ([1, 2], [3, 4]):
            once(store := store_of(tmp_path, tank_capture([0, 1], levels)), server.url)
        sql(store, "DELETE FROM kept WHERE id = 2")
        once(store, server.url)
    assert [each["readings"]["level"] for each in server.readings] == [1, 2, 3, 4, 3]


def test_a_refused_row_is_set_aside_counted_and_not_sent_again(tmp_path, capsys):
    store = store_of(tmp_path, tank_capture([0, 1, 2], [1, 2, 3], [None, "'; DROP", None]))
    with Fledge(lambda item: "state" in item["readings"]) as server:
        assert once(store, server.url) == 0
        assert capsys.readouterr().out == f"3 rows sent to {server.url}; 1 set aside\n"
        assert once(store, server.url) == 0
        assert capsys.readouterr().out.endswith("0 set aside, and 1 on earlier runs\n")
    assert {each["readings"]["level"] for each in server.readings} == {1, 2, 3}
    kept = sql(f"{store}-forward", "SELECT signal, text, reason FROM set_aside")
    assert kept == [("tank.state", "'; DROP", "HTTP 400 400: refused")]


@pytest.mark.parametrize(("status", "exit_status"), [(401, 2), (404, 2), (503, 1)])
def test_a_failure_moves_no_cursor_and_shows_no_credential(tmp_path, capsys, monkeypatch, status, exit_status):
    monkeypatch.setenv(USERNAME, "operator")
    monkeypatch.setenv(PASSWORD, "s3cret")
    store = store_of(tmp_path, tank_capture([0], [1]))
    with WebServer(lambda *_: (status, "s3cret is wrong")) as server:
        assert once(store, f"{server.url}/write?db=a", "--give-up-after", "100ms") == exit_status
        assert cursor_of(store) == 0
        server.answer = lambda *_: (400, "unable to parse, s3cret")
        assert once(store, f"{server.url}/write?db=a") == 0
    assert "s3cret" not in str(capsys.readouterr())
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_password_that_stops_working_is_waited_out(tmp_path, monkeypatch):
    monkeypatch.setitem(forwarder.BATCH_ROWS, "influxdb", 1)
    store = store_of(tmp_path, tank_capture([0, 1], [1, 2]))
    statuses = iter([204, 204, 401, 204])  # the first is for an evenly spaced row
    with WebServer(lambda *_: (next(statuses), "")) as server:
        assert once(store, f"{server.url}/write?db=a") == 0
    assert server.requests[-2][2] == server.requests[-1][2] and cursor_of(store) == 2


def test_a_second_forwarder_and_a_wrong_state_file_are_refused(tmp_path, capsys):
    store = store_of(tmp_path, tank_capture([0], [1]))
    with Fledge() as server, following(store, server.url):
        wait_until(lambda: cursor_of(store))
        assert once(store, server.url) == 2
        assert "another `swinggate forward`" in capsys.readouterr().err
        assert once(store, server.url, "--state", str(store)) == 2
        assert "holds other data" in capsys.readouterr().err
    assert len(server.readings) == 1
