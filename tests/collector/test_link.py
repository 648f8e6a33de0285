"""The firmware's link against the real collector, on a virtual clock."""

import sqlite3
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from swinggate.outputs.protocol import SEQUENCE_MASK
from swinggate_common.errors import UserError
from swinggate_host.collector.control import Control
from swinggate_host.collector.core import Collector
from swinggate_host.store import open_store
from swinggate_sim.board import ESP32
from tests.collector.rig import DOOR, INVENTORY, Sensed, plan_of


def nothing(_):
    return b""


def noise(seed, chance):
    random = Random(seed)

    def spoil(content):
        if content and random.random() < chance:
            at = random.randrange(len(content))
            middle = random.choice([b"", bytes([content[at] ^ 1 << random.randrange(8)]), random.randbytes(5), content])
            return content[:at] + middle + content[at + 1 :]
        return content

    return spoil


def test_every_sample_is_stored_once_and_the_queue_empties(rig_of):
    rig = rig_of()
    rig.run(5)
    rig.settle()
    assert rig.levels() == rig.sensed.levels
    assert rig.sensed.link.queue.frames == 0
    assert rig.warnings == []


@pytest.mark.parametrize("seed", range(3))
def test_noise_both_ways_loses_nothing(rig_of, seed):
    rig = rig_of(Sensed(plan_of(actions=INVENTORY), seed))
    rig.up, rig.down = noise(seed, 0.2), noise(seed + 9, 0.2)
    rig.run(30)
    rig.settle(12)
    assert rig.levels() == rig.sensed.levels
    states = [text for (text,) in rig.query("SELECT text FROM points WHERE signal = 'tank.state' ORDER BY id")]
    assert states == ["high" if level > 0 else "low" for level in rig.sensed.levels]
    assert rig.query("SELECT sum(value) FROM inventory WHERE category = 'Total'") == [(len(states),)]


def test_killed_between_commit_and_ack_stores_once(rig_of):
    rig = rig_of()
    for _ in range(3):
        rig.run(1)
        rig.down = nothing
        rig.sensed.link.hurry()
        rig.run(1.5)
        assert rig.sensed.link.queue.frames
        rig.down = bytes
        rig.restart_collector()
    rig.settle()
    assert rig.levels() == rig.sensed.levels
    assert rig.query("SELECT count(*) FROM boots") == [(1,)]


@pytest.mark.parametrize("baud", [1200, 9600])
def test_a_slow_uart_drains_its_backlog_with_true_times(rig_of, baud):
    sensed = Sensed(plan_of(actions=INVENTORY, link=f'port = "uart"\ntx = 0\nrx = 1\nbaud = {baud}'))
    console = sensed.board.console
    sensed.link.port.uart = SimpleNamespace(
        write=console.write, any=console.is_readable, readinto=lambda buffer, _: console.readinto(buffer)
    )
    rig = rig_of(sensed)
    rig.unplug()
    rig.run(100, step=0.05)
    backlog = sensed.link.queue.used + sensed.link.spool.backlog
    rig.plug("port0", sensed)
    rig.run(220 if baud == 1200 else 30, step=0.05)
    assert sensed.link.queue.used + sensed.link.spool.backlog < backlog / 4
    rig.settle(15)
    assert rig.levels() == sensed.levels
    errors, accuracies = rig.time_errors()
    assert (abs(errors) <= accuracies + 0.001).all()


def test_sequence_numbers_wrap(rig_of):
    rig = rig_of()
    rig.sensed.link.queue.sequence = SEQUENCE_MASK - 2
    rig.run(20)
    rig.settle()
    assert rig.sensed.link.queue.sequence < 100
    assert rig.levels() == rig.sensed.levels


def test_an_overflow_is_reported_with_its_count_and_span(rig_of):
    rig = rig_of(Sensed(plan_of(link="queue = 1024\nspool = false")))
    rig.run(2)
    rig.up = rig.down = nothing
    rig.run(40)
    rig.settle(12)
    levels = rig.levels()
    gap = levels.index(None)
    with open_store(rig.path) as store:
        (loss,) = store.losses("site")
    assert levels[:gap] + levels[gap + 1 :] == rig.sensed.levels[:gap] + rig.sensed.levels[gap + loss.points :]
    assert loss.reason == "queue overflow"
    assert (loss.end - loss.start).total_seconds() == pytest.approx((loss.points + 1) * 0.01, abs=0.02)


def test_a_new_store_says_what_another_store_took(rig_of):
    rig = rig_of()
    rig.run(2.9)
    rig.sensed.link.hurry()  # or the new store would get the open frame too
    rig.run(0.1)
    rig.path = rig.path.with_name("second.sqlite")
    rig.restart_collector()
    rig.run(1)
    ((reason, points, seconds),) = rig.query("SELECT reason, points, (end_us - start_us) / 1e6 FROM losses")
    assert (reason, points, seconds) == ("collected elsewhere", pytest.approx(300, abs=20), pytest.approx(3, abs=0.2))


def test_a_board_that_restarts_on_another_port_takes_its_name_along(rig_of):
    rig = rig_of()
    rig.run(2)
    rig.sensed.board.cut_power()
    before = len(rig.sensed.levels)
    rig.ports["port0"] = Sensed()  # which is never stepped, so the old port stays open and silent
    rig.ports["port0"].board.receive()
    rig.boards += (silent := rig.ports["port0"],)
    silent.step = lambda _: None
    rig.plug("port1", rig.sensed)
    rig.run(6)
    rig.settle()
    levels = rig.levels()
    assert levels[levels.index(None) + 1 :] == rig.sensed.levels[before:]
    assert rig.warnings == []


def test_widening_thins_an_outage_and_the_stored_deviation_holds(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR, link='queue = 2048\nspool = false\noverflow = "widen"')))
    rig.run(2)
    rig.unplug()
    rig.run(100)
    rig.plug("port0", rig.sensed)
    rig.run(5)
    rig.settle()
    ticks, values, deviations = np.array(rig.query("SELECT ticks, value, deviation FROM points ORDER BY id")).T
    _, times, levels = np.array(rig.sensed.samples).T
    assert (abs(np.interp(times, ticks, values) - levels) <= deviations[np.searchsorted(ticks, times)] + 1e-9).all()
    assert (deviations[0], deviations.max(), deviations[-1]) == (2, 32, 2)
    assert rig.table()["deviation"].to_list() == deviations.tolist()


def test_a_ramp_is_live_and_survives_a_power_cut(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR), level=lambda count: 10 * count))
    rig.run(0.04)
    rig.sensed.is_sensing = False
    rig.run(3)
    assert rig.levels() == [0]
    assert rig.query("SELECT value, provisional FROM live") == [(30, 1)]
    assert rig.table(live=True)["value"].to_list() == [0, 30]
    rig.sensed.board.cut_power()
    rig.restart_collector()
    rig.run(2)
    assert rig.table().select("value", "quality").rows() == [(0, "good"), (30, "good"), (None, "bad|restart")]
    assert rig.query('SELECT reason, "end" FROM losses') == [("restart", None)]


def test_a_power_cut_never_lowers_a_total(rig_of):
    rig = rig_of(Sensed(plan_of(actions=INVENTORY)))
    rig.run(1)
    rig.sensed.is_sensing = False
    rig.run(3)
    rig.sensed.board.cut_power()
    rig.sensed.is_sensing = True
    rig.run(0.05)
    rig.settle()
    assert rig.query("SELECT value FROM inventory WHERE category = 'Total' ORDER BY id") == [(100,), (5,)]
    assert rig.table("inventory.Total")["value"].to_list() == [100, None, 5]


def test_a_snapshot_does_not_join_across_frames_that_never_came(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR)))
    rig.run(2)
    rig.up = nothing  # so that it stops sending pieces
    rig.run(0.5)
    rig.up = lambda sent: b"".join(b"\0" + part + b"\0" for part in sent.split(b"\0") if part[1:2] not in b"\2\3")
    rig.run(9)
    rig.sensed.board.cut_power()
    rig.run(2)
    qualities = rig.table()["quality"].to_list()
    assert [each for each in qualities if each != "good"] == ["bad|lost", "bad|restart"]
    assert rig.query("SELECT reason FROM losses ORDER BY id") == [("queued at restart",), ("restart",)]


def test_two_gateways_swap_ports(rig_of):
    one, two = Sensed(plan_of("one"), 1), Sensed(plan_of("two"), 2)
    rig = rig_of(one, two)
    rig.run(2)
    rig.plug("port0", two)
    rig.plug("port1", one)
    rig.run(2)
    rig.settle()
    assert (rig.levels("one"), rig.levels("two")) == (one.levels, two.levels)


def test_a_second_board_with_the_name_is_refused_even_after_a_restart(rig_of):
    one, two = Sensed(seed=1), Sensed(seed=2)
    rig = rig_of(one, two)
    rig.run(3)
    rig.ports = {"port0": two, "port1": one}
    rig.restart_collector()
    rig.run(3)
    rig.unplug("port1")
    two.board.cut_power()
    rig.run(6)
    rig.plug("port1", one)
    rig.settle()
    assert rig.levels() == one.levels
    assert two.link.queue.sequence == 0
    assert rig.warnings and all("two boards are named 'site'" in warning for warning in rig.warnings)


def test_a_board_that_comes_back_after_a_stand_in_counts_nothing_twice(rig_of):
    one, two = Sensed(plan_of(actions=INVENTORY), 1), Sensed(plan_of(actions=INVENTORY), 2)
    rig = rig_of(one, two)
    rig.unplug("port1")
    two.is_sensing = False
    rig.run(5)
    rig.plug("port0", two)
    rig.run(2)
    assert "takes the name 'site'" in rig.warnings[0]
    rig.plug("port0", one)
    rig.settle()
    assert rig.query("SELECT sum(value) FROM inventory WHERE category = 'Total'") == [(len(one.levels),)]


def test_a_repeated_hello_of_an_ended_boot_changes_nothing(rig_of):
    rig = rig_of()
    heard = []
    rig.up = lambda sent: heard.append(sent) or sent
    rig.run(1)
    old = b"".join(heard)
    rig.sensed.board.cut_power()
    rig.run(2)
    rig.collector.receive("port0", old)
    rig.run(2)
    rig.settle()
    assert rig.levels().count(None) == 1
    assert rig.levels()[-400:] == rig.sensed.levels[-400:]


def test_a_recalibrated_gateway_leaves_old_rows_right(rig_of):
    old, new = (Sensed(plan_of(resolution=step), level=lambda _: 7) for step in (1, 0.25))
    new.board.cut_power()
    rig = rig_of(old, new)
    rig.unplug("port1")
    rig.run(1)
    rig.plug("port0", new)
    rig.run(2)
    assert list(dict.fromkeys(rig.levels())) == [7, None, 1.75]
    assert rig.table()["value"].to_list() == rig.levels()


@pytest.mark.parametrize("fault", ["locked", "full"])
def test_nothing_is_acked_that_was_not_committed(rig_of, fault):
    rig = rig_of()
    rig.run(1)
    other = sqlite3.connect(rig.path, isolation_level=None)
    if fault == "locked":
        other.execute("BEGIN IMMEDIATE")
    else:
        rig.collector.connection.execute("PRAGMA max_page_count = 1")
    rig.run(12)
    assert rig.query("SELECT next_sequence FROM boots") == [(rig.sensed.link.queue.sequence,)]
    assert len(rig.levels()) < 500
    assert fault in rig.collector.failure
    other.close()
    rig.collector.connection.execute("PRAGMA max_page_count = 100000")
    rig.settle()
    assert rig.levels() == rig.sensed.levels
    assert len(rig.warnings) == 2


def test_a_one_way_line_reports_what_it_dropped_and_resumes_without_a_hello(rig_of):
    rig = rig_of(Sensed(plan_of(link="acks = false")))
    rig.down = nothing
    rig.run(62)  # the first hello left before the collector listened
    rig.unplug()
    rig.run(1)
    rig.ports["port0"] = rig.sensed
    rig.restart_collector()
    rig.run(2)
    rig.settle()
    losses = rig.query("SELECT reason, points FROM losses")
    assert losses[-1] == ("lost on the line", pytest.approx(100, abs=12))
    assert len(rig.levels()) - len(losses) + sum(points for _, points in losses) == len(rig.sensed.levels)
    errors, accuracies = rig.time_errors()
    assert (abs(errors) <= accuracies).all()


def test_the_boards_text_is_kept_as_its_log(rig_of):
    rig = rig_of(Sensed(profile=ESP32))
    rig.run(1)
    rig.collector.receive("port0", b"Traceback (most recent call last):\r\n\x1b[0;31mMemoryError\x1b[0m\r\n")
    rig.up = nothing
    rig.run(4)
    assert rig.query("SELECT gateway, text FROM log ORDER BY number")[-1] == ("site", "MemoryError")


def test_a_second_collector_is_refused(rig_of):
    rig = rig_of()
    with pytest.raises(UserError, match="another collector is using"):
        Collector(rig.path)


@pytest.mark.parametrize("seed", range(3))
def test_an_errand_is_repeated_until_it_is_done(rig_of, seed):
    rig = rig_of(Sensed(plan_of(actions=DOOR), seed))
    rig.run(1)
    link = rig.collector.sessions["port0"].link
    rig.down = noise(seed, 0.5)
    for action in ("stop", "start", "flush"):
        link.controls = [control := Control(link.hello.description, action, "door")]
        rig.run(15)
        assert rig.collector.is_stored(link, control)
        assert [each.running for each in link.status.adapters if each.name == "door"] == [action != "stop"]
    assert rig.query("SELECT reason FROM losses") == [("stopped",)]
