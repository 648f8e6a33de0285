"""What the spool keeps through outages and restarts, as the store then has it."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from swinggate.core.gateway import Restart
from swinggate_host.data import read
from swinggate_host.store import open_store
from swinggate_sim.loading import load_plan
from tests.collector.rig import DOOR, INVENTORY, START_US, Sensed, plan_of

STEP = 0.25


def restart(rig, seconds_off, plan=None):
    board = rig.sensed.board
    if plan:
        board.plan = load_plan(plan.source, {})
    board.cut_power(seconds_off)
    rig.now_us = round(board.seconds * 1e6)


def come_back(rig):
    rig.plug("port0", rig.sensed)
    rig.run(5, 0.05)
    rig.settle()


def stored_samples(rig):
    """The place of each stored point among the samples, when a level is its sample's number."""
    return [int(level) for level in rig.levels() if level is not None]


def counting(**options):
    return Sensed(plan_of(**options), level=lambda count: count)


def test_an_outage_far_longer_than_the_queue_loses_nothing(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR + INVENTORY, link="queue = 1024")))
    rig.run(2)
    rig.unplug()
    rig.run(6000, STEP)
    assert rig.sensed.link.spool.backlog > 10 * 1024
    come_back(rig)
    seconds, ticks, levels = np.array(rig.sensed.samples).T
    kept = np.array(rig.query("SELECT ticks, value FROM points WHERE signal = 'tank.level' ORDER BY id")).T
    assert abs(np.interp(ticks, *kept) - levels).max() <= 2
    assert rig.query("SELECT sum(value) FROM inventory WHERE category = 'Total'") == [(len(seconds),)]
    assert rig.query("SELECT * FROM losses") == []
    assert [path for path in rig.sensed.board.files if "spool" in path] == []


@pytest.mark.parametrize("cut_at", [55, 100, 104, 300])
def test_a_power_cut_loses_at_most_the_save_interval_even_of_a_steady_signal(rig_of, cut_at):
    rig = rig_of(Sensed(plan_of(actions=DOOR), level=lambda _: 7))
    rig.run(40, STEP)
    rig.unplug()
    rig.run(cut_at, STEP)
    ended = rig.sensed.board.seconds
    restart(rig, 30)
    come_back(rig)
    ((reason, start_us, end_us),) = rig.query("SELECT reason, start_us, end_us FROM losses")
    assert reason == "restart" and ended - 60 <= (start_us - START_US) / 1e6 <= ended
    assert (end_us - START_US) / 1e6 == pytest.approx(ended + 30, abs=0.2)


def test_boots_that_never_met_the_collector_lie_in_order_between_their_neighbours(rig_of):
    rig = rig_of(counting())
    rig.run(2)
    rig.unplug()
    for seconds_off, unit in (20, "cm"), (200, "mm"), (5, "cm"):
        rig.run(130, STEP)
        restart(rig, seconds_off, plan_of(actions=INVENTORY if unit == "mm" else ""))
    rig.run(70, STEP)
    rig.plug("port0", rig.sensed)
    followed, cursor = [], 0
    for _ in range(40):
        rig.run(0.05, 0.05)
        with open_store(rig.path) as store:
            table, cursor = store.tables_after(cursor, 10**6)
        followed += table.filter(pl.col("signal") == "tank.level")["value"].to_list()
        assert rig.query("SELECT count(*) <= 1 FROM live WHERE signal = 'tank.level'") == [(1,)]
        if followed:
            levels = read(rig.path, signals=["tank.level"])["value"].to_list()
            assert all(None in pair or pair[1] == pair[0] + 1 for pair in pairwise(levels))
    rig.settle()
    assert followed == rig.levels()[: len(followed)] and followed.count(None) == 3
    assert stored_samples(rig) == sorted(set(stored_samples(rig)))
    rows = rig.query("SELECT value, time_us, accuracy, quality, boot FROM points WHERE signal = 'tank.level'")
    boots = sorted({boot for *_, boot in rows})
    for level, time_us, accuracy, quality, boot in (row for row in rows if row[0] is not None):
        assert abs((time_us - START_US) / 1e6 - rig.sensed.samples[int(level)][0]) <= accuracy < 200
        assert quality == ("bad_time" if boot in boots[1:3] else "good")
    times = [time for (time,) in rig.query("SELECT time_us FROM points WHERE signal = 'tank.level' ORDER BY id")]
    assert times == sorted(times)


def test_a_boot_before_all_that_the_store_knows_is_put_as_late_as_it_can_be(rig_of):
    rig = rig_of(counting())
    rig.unplug()
    rig.run(60, STEP)
    restart(rig, 1000)
    come_back(rig)
    time_us, accuracy, quality = rig.query("SELECT time_us, accuracy, quality FROM points ORDER BY id")[0]
    assert (time_us - START_US) / 1e6 == pytest.approx(1005, abs=5) and accuracy > 1005 and quality == "bad_time"


def test_a_fast_crystal_does_not_carry_an_outage_into_the_next_boot(rig_of):
    rig = rig_of(Sensed(plan_of(), drift_ppm=200))
    rig.run(2)
    rig.unplug()
    for _ in range(300):
        rig.sensed.board.doze(600)
        rig.run(1, STEP)
    rig.sensed.link.spool.save_all()
    restart(rig, 2)
    come_back(rig)
    times = [time for (time,) in rig.query("SELECT time_us FROM points ORDER BY id")]
    assert times == sorted(times)


def interrupt(board):
    board.send(b"\r\x03\x03")


def interrupt_beside_a_uart_link(board):
    board.console.arrive(b"\x03")


def fail(board, error=MemoryError):
    def step():
        raise error

    board.gateway.step = step


@pytest.mark.parametrize("end", [interrupt, interrupt_beside_a_uart_link, fail, lambda board: fail(board, Restart)])
def test_a_boot_that_ends_in_good_order_loses_nothing(rig_of, end):
    on_uart = end is interrupt_beside_a_uart_link
    plan = plan_of(actions=DOOR, link='port = "uart"\ntx = 4\nrx = 5' * on_uart)
    rig = rig_of(Sensed(plan, level=lambda count: count, host_uart=1 if on_uart else None))
    rig.run(2)
    rig.unplug()
    rig.run(10, STEP)
    end(rig.sensed.board)
    rig.sensed.board.step(0.1)
    last = rig.sensed.levels[-1]
    restart(rig, 1)
    come_back(rig)
    assert rig.levels()[rig.levels().index(None) - 1 :][:3] == [last, None, last + 1]


def test_a_full_spool_drops_its_oldest_and_says_so(rig_of):
    rig = rig_of(counting(link='queue = 1024\nspool = "32KB"'))
    rig.sensed.level = lambda count: count * 7919 % 100_003
    rig.run(2)
    rig.unplug()
    rig.run(4000, STEP)
    assert sum(len(rig.sensed.board.files.read_bytes(path)) for path in rig.sensed.board.files) <= 32 * 1024
    come_back(rig)
    levels, true = rig.levels(), rig.sensed.levels
    gap = levels.index(None)
    assert levels == [*true[:gap], None, *true[gap + 1 - len(levels) :]] and gap < 250 and len(levels) > 3000
    assert rig.query("SELECT reason, points FROM losses") == [("queue overflow", len(true) + 1 - len(levels))]


def test_widening_waits_for_the_spool_to_fill(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR, link='queue = 1024\nspool = "64KB"\noverflow = "widen"')))
    rig.unplug()
    levels = []
    for _ in range(8):
        rig.run(500, STEP)
        levels.append((rig.sensed.link.level, rig.sensed.link.spool.backlog * 24 // (65 * 1024)))
    assert levels[0][0] == 0 and levels[-1][0] >= 1 and all(abs(level - due) <= 1 for level, due in levels)
    come_back(rig)
    assert rig.sensed.link.level == 0


@pytest.mark.parametrize("level", [None, lambda _: 7], ids=["busy", "steady"])
def test_a_sound_link_writes_nothing(rig_of, level):
    rig = rig_of(Sensed(plan_of(actions=DOOR), level=level))
    before = rig.sensed.board.flash.operations
    rig.run(400, STEP)
    assert rig.sensed.board.flash.operations == before


def test_a_host_that_talks_and_stores_nothing_is_an_outage(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR), level=lambda _: 7))
    rig.run(2)
    rig.up = lambda _: b""
    rig.run(200, STEP)
    restart(rig, 1)
    rig.settle(20)
    assert rig.query("SELECT max(ticks) FROM points WHERE boot = 1")[0][0] > 140_000


def test_status_and_collect_show_the_backlog(rig_of, cli):
    rig = rig_of(counting())
    rig.unplug()
    rig.run(600, STEP)
    rig.plug("port0", rig.sensed)
    rig.down = lambda content: content if content.startswith((b"#02", b"#03")) else b""
    rig.run(3)
    ((size, used, age),) = rig.query(
        "SELECT spool_size, spool_used, spool_age FROM health ORDER BY number DESC LIMIT 1"
    )
    assert 650_000 < size < 720_000 and used == rig.sensed.link.spool.backlog and 598 <= age <= 603
    assert "KB to send, 0%, from 10" in cli("status", "--db", rig.path, "--gateway", "site")[1]
    assert "is sending its spool: " in rig.warnings[-1]
    rig.settle(6)
    assert "has sent all of its spool" in rig.warnings[-1]


@pytest.mark.parametrize(("proven", "owner"), [(None, "site"), ("renamed", "renamed")])
def test_a_backlog_outlives_a_new_name(rig_of, proven, owner):
    rig = rig_of(counting())
    rig.unplug()
    rig.run(60, STEP)
    restart(rig, 1, plan_of("renamed"))
    rig.ports["port0"] = rig.sensed
    rig.collector.connect("port0", proven)
    rig.run(5, 0.05)
    assert rig.levels(owner)[:200] == list(range(200))
    assert rig.query("SELECT gateway, reason FROM losses") == [(owner, "restart")]
