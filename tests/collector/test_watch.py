"""A dead gateway, or a failed adapter, does not look healthy."""

import json
import time

import pytest

from swinggate.core.adapter import UNFINISHED
from tests.collector.rig import DOOR, Rig, Sensed, plan_of
from tests.support.passes import wrap_kernels

STEP = 0.05


@pytest.fixture
def rig(db):
    rig = Rig(db, Sensed(plan_of(actions=DOOR)))
    rig.run(15, STEP)
    yield rig
    rig.collector.close()


def heard(rig, seconds_ago):
    """The views go by the real clock, and the rig by its own."""
    rig.collector.connection.execute("UPDATE boots SET heard_us = ?", (round((time.time() - seconds_ago) * 1e6),))
    rig.collector.connection.execute("DROP VIEW heard_boots")
    rig.collector.connection.execute(  # so that no machine is too slow
        "CREATE VIEW heard_boots AS SELECT id, gateway, heard_us, 3600e6 AS patience_us FROM boots WHERE NOT ended"
    )


def collectors_log(rig):
    return [text for (text,) in rig.query("SELECT text FROM log WHERE text LIKE 'collector:%' ORDER BY number")]


def test_a_gateway_that_goes_quiet_and_comes_back_is_logged_once_each(rig):
    rig.run(60, STEP)
    assert rig.warnings == []
    rig.up = lambda _: b""
    rig.run(120, STEP)
    rig.up = lambda content: content
    rig.run(15, STEP)
    quiet, back = rig.warnings
    assert "site has gone quiet" in quiet and "site is back, after 2" in back
    assert collectors_log(rig) == [f"collector: {quiet}", f"collector: {back}"]


def test_a_gateway_that_a_new_collector_never_hears_is_logged(rig):
    rig.unplug()
    rig.restart_collector()
    rig.run(40, STEP)
    assert len(rig.warnings) == 1 and "site has gone quiet" in rig.warnings[0]


@pytest.mark.parametrize("seconds_ago", [31, -400 * 86400])
def test_values_turn_stale_with_no_collector(rig, cli, seconds_ago):
    rig.collector.connection.execute("UPDATE boots SET heard_us = ?", (round((time.time() - seconds_ago - 1) * 1e6),))
    rig.collector.close()
    assert rig.query("SELECT quality, value IS NULL FROM live") == [("stale", False)]
    status, printed, error = cli("status", "--db", rig.path, "--check")
    assert (status, "QUIET" in printed, "site is quiet" in error) == (1, True, True)
    assert any(line.startswith("tank.level") and "stale" in line for line in printed.splitlines())
    status, printed, _ = cli("status", "--db", rig.path, "--json")
    assert (status, json.loads(printed)["site"]["stale"]) == (0, True)


def test_a_sound_gateway_passes_the_check_even_with_an_adapter_stopped(rig, cli):
    gateway = rig.sensed.board.gateway
    door = next(each for each in gateway.router.adapters if type(each).__name__ == "Door")
    gateway.router.stop_adapter(door, gateway.clock.era, gateway.clock.tick)
    rig.run(15, STEP)
    heard(rig, 0)
    status, printed, _ = cli("status", "--db", rig.path, "--check")
    assert (status, "stopped" in printed, "stale" in printed, rig.warnings) == (0, True, False, [])


@pytest.mark.parametrize("method", ["start", "process"])
def test_an_adapter_that_keeps_failing_is_logged_once_and_fails_the_check(rig, cli, method):
    gateway = rig.sensed.board.gateway
    door = next(each for each in gateway.router.adapters if type(each).__name__ == "Door")
    setattr(door, method, lambda *_: 1 / 0)
    wrap_kernels(gateway, lambda *_: lambda *_: UNFINISHED)
    gateway.router.fail(door, ZeroDivisionError(), gateway.clock.era, gateway.clock.tick)
    rig.run(45, STEP)
    heard(rig, 0)
    status, _, error = cli("status", "--db", rig.path, "--check")
    assert (status, "site has a failed adapter, door: ZeroDivisionError" in error) == (1, True)
    delattr(door, method)
    rig.run(25, STEP)
    heard(rig, 0)
    assert cli("status", "--db", rig.path, "--check")[0] == 0
    failed, back = collectors_log(rig)
    assert "failed adapter, door" in failed and "door back" in back


def test_a_store_that_has_heard_nothing_fails_the_check(db, cli):
    rig = Rig(db)
    rig.collector.close()
    assert cli("status", "--db", db)[0] == 0
    assert cli("status", "--db", db, "--check")[0] == 1
