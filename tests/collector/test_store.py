import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from rigs.replays import NAN, batch_of, run
from swinggate_common.errors import UserError
from swinggate_host.collector.core import Collector
from swinggate_host.store import notes, open_store, store_capture
from swinggate_host.store.reader import EPOCH
from swinggate_host.wire.table import FLAG_NAMES, SCHEMA, quality_name
from tests.collector.rig import query

GATEWAY = """
    [[input]]
    type = "external"
    name = "tank"
    points.level = { resolution = 0.001, unit = "m" }
    points.meter = { resolution = 1, centre = 4000000000 }
    points.state = { kind = "text" }
    [[action]]
    type = "door"
    door = "fitted"
    signals = ["tank.level"]
    deviation = 0.3
    [[action]]
    type = "inventory"
    asset = "tank"
    data_set = "state"
    flush_size = 70
    output = "percentage"
"""


@pytest.fixture(scope="module")
def replay():
    counts = range(300)
    levels = [NAN if count == 50 else count * count % 17 / 10 for count in counts]
    states = [("idle", "it's on")[count % 3 > 0] for count in counts]
    return run(GATEWAY, tank=batch_of(range(-100, 200), levels, [4_294_967_295 - count for count in counts], states))


@pytest.fixture
def store(replay, db):
    store_capture(replay.simulation.contents[0], db)
    with open_store(db) as opened:
        yield opened


def at(milliseconds):
    return EPOCH + timedelta(milliseconds=milliseconds)


def test_a_stored_capture_reads_back_as_it_decodes(replay, store, db):
    table = pl.concat(store.tables())
    assert table.select(SCHEMA.names()).equals(replay.table)
    assert set(table.filter(pl.col("deviation") == 0.3)["signal"]) == {"tank.level"}
    assert ("tank.level", "m", "fitted") in [(each.name, each.unit, each.door) for each in store.signals()]
    assert [(each.reason, each.start, each.end) for each in store.losses("test")] == [("bad", at(-50), at(-49))]
    assert list(db.parent.iterdir()) == [db]


def test_the_views_agree_with_the_reader(replay, store, db):
    table = replay.table.with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ"))
    points = table.filter(pl.col("asset") == "tank").select("time", "signal", "value", "text", "quality")
    assert query(db, "SELECT time, signal, value, text, quality FROM points ORDER BY id") == points.rows()
    counts = table.filter(pl.col("asset") == "inventory").select("time", "point", "value")
    assert query(db, "SELECT time, category, value FROM inventory ORDER BY id") == counts.rows()


def test_the_views_name_every_flag(store, db):
    with closing(sqlite3.connect(db)) as connection:
        for flags in [*FLAG_NAMES, sum(FLAG_NAMES)]:
            connection.execute("UPDATE kept SET flags = ? WHERE id = 1", (flags,))
            assert connection.execute("SELECT quality FROM timed_rows WHERE id = 1").fetchone() == (
                quality_name(flags),
            )


def test_a_range_has_its_start_but_not_its_end_and_may_have_neighbours(store):
    def times(signal, **options):
        table = pl.concat(store.tables(None, [signal], at(10), at(13), **options))
        return (table["time"].cast(pl.Int64) // 1000).to_list()

    assert times("tank.meter") == [10, 11, 12]
    assert times("tank.meter", neighbours=True) == [9, 10, 11, 12, 13]
    assert times("inventory.idle", neighbours=True) == [-31, 39]
    with pytest.raises(UserError, match=r"Did you mean 'tank\.meter'"):
        times("tank.metre")


@pytest.mark.parametrize("limit", [9, 10_000])
def test_a_cursor_gives_each_row_once(replay, store, limit):
    tables, cursor = [], 0
    while cursor < store.last_cursor():
        table, cursor = store.tables_after(cursor, limit)
        tables.append(table)
    columns = ["time", "signal", "value", "text", "quality"]
    assert pl.concat(tables).select(columns).equals(replay.table.select(columns))
    assert store.tables_after(cursor)[1] == cursor


def test_a_capture_never_replaces_collected_data(replay, rig_of, db):
    rig = rig_of()
    rig.run(1)
    levels = rig.levels()
    for _ in ("running", "stopped"):
        with pytest.raises(UserError, match="holds collected data"):
            store_capture(replay.simulation.contents[0], db)
        rig.collector.close()
    assert rig.levels() == levels


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA journal_mode = WAL; PRAGMA user_version = 99", "has format 99"),
        ("PRAGMA application_id = 0", "not a Swinggate store"),
        (None, "not a Swinggate store"),
    ],
)
def test_what_is_not_ours_is_refused_untouched(replay, db, sql, message):
    content = replay.simulation.contents[0]
    store_capture(content, db)
    if sql:
        with closing(sqlite3.connect(db)) as connection:
            connection.executescript(sql)
    else:
        db.write_text("time,value\n" * 100)
    before = db.read_bytes()
    for use in (open_store, Collector, lambda path: store_capture(content, path)):
        with pytest.raises(UserError, match=message):
            use(db)
    assert db.read_bytes() == before
    assert list(db.parent.iterdir()) == [db]


def test_a_missing_store_is_not_made(db):
    with pytest.raises(UserError, match="there is no store"):
        open_store(db)
    assert not db.exists()


def test_health_and_the_log_stay_bounded(rig_of, monkeypatch):
    monkeypatch.setattr(notes, "RECENT_HEALTHS", 10)
    monkeypatch.setattr(notes, "OLD_HEALTHS", 5)
    rig = rig_of()
    rig.run(1)
    status = rig.collector.sessions["port0"].link.status
    for number in range(300):
        notes.add_status(rig.collector.connection, "site", 1, replace(status, uptime=number))
        notes.add_log(rig.collector.connection, "site", 0, f"line {number}\r\n" * 20)
    with open_store(rig.path) as store:
        assert len(store.health("site")) == 15
        assert store.health("site", 1) == [replace(status, uptime=299)]
        assert len(store.log("site")) == notes.MOST_LOG_LINES
        assert store.log("site")[-1].text == "line 299"
