"""The trial boot on the simulated board, which stands in for an ESP32 too."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rigs.hosts import SimulatedHost
from swinggate.outputs.protocol import CONFIRM
from swinggate.startup.trial import ACTIVE, TRIED, VERDICT
from swinggate_host import deploy
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.files import TRIAL
from swinggate_host.serving import simulated_board
from swinggate_host.wire.frames import Hello
from swinggate_sim.board import ESP32, RP2
from swinggate_sim.board.machine import Reset
from swinggate_sim.board.time import SimulatedTime
from tests.board.test_boot import GATEWAY, either_chip
from tests.deploy.boards import with_plugin


def on_trial(toml, profile):
    host = SimulatedHost(toml, profile=profile, pass_seconds=0.02)
    host.board.files[TRIAL] = "new\n30 link\n"
    host.board.cut_power()
    host.wait_for(Hello)
    return host


@either_chip
def test_a_confirmation_counts_only_once_the_release_has_run_a_while(profile):
    host = on_trial(GATEWAY, profile)
    host.order(CONFIRM)
    host.run(1)
    assert host.health().adapters[-1].note == "on trial" and host.board.files[ACTIVE] == "simulated"
    host.run(60)
    assert host.health().adapters[-1].note == "" and host.board.files[ACTIVE].startswith("new")
    assert host.board.boots == 2 and TRIED not in host.board.files


@either_chip
def test_a_trial_that_nobody_confirms_ends_once(profile):
    host = on_trial(GATEWAY, profile)
    host.run(100)
    assert b"trial: unconfirmed" in host.received and host.health().adapters[-1].note == ""
    assert host.board.boots == 3 and host.board.files[ACTIVE] == "simulated"


@pytest.mark.parametrize(("is_confirmed", "stall", "boots"), [(False, 20, 2), (False, 40, 3), (True, 4000, 2)])
def test_an_esp32_with_no_watchdog_has_a_slow_one_for_its_trial_only(is_confirmed, stall, boots):
    host = on_trial("watchdog = false\n" + GATEWAY, ESP32)
    if is_confirmed:
        host.order(CONFIRM)
    host.run(3)
    host.board.step(stall)
    assert host.board.boots == boots


def test_an_rp2_with_no_watchdog_loses_the_trials_when_confirmed():
    host = on_trial("watchdog = false\n" + GATEWAY, RP2)
    host.order(CONFIRM)
    host.run(3)
    host.board.step(100)
    assert host.board.boots == 2


@either_chip
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ({"start": "1 / 0"}, b"adapter 1 ZeroDivisionError"),
        ({"read": "raise MemoryError"}, b"adapter 1 MemoryError"),
        ({"tables": '[[output]]\ntype = "link"\nacks = false'}, b"passed 131072"),
    ],
)
def test_a_trial_that_ends_by_itself_says_how_and_keeps_nothing(tmp_path, profile, fault, verdict):
    plan = make_plan(load_gateway(with_plugin(tmp_path / "new.toml", **fault)))
    board = simulated_board(plan, profile=profile, pass_seconds=0.02)
    board.files[TRIAL] = "new\n30 repl\n"
    board.cut_power()
    board.run(10)
    assert VERDICT + verdict in board.receive() and board.boots == 3 and board.files[ACTIVE] == "simulated"


def test_a_long_visit_does_not_stop_an_esp32s_clock_and_an_abandoned_one_ends(monkeypatch):
    board = SimulatedHost(GATEWAY, profile=ESP32).board
    helpers = {}
    with monkeypatch.context() as patch:
        for name, module in {"machine": board.machine, "time": SimulatedTime(board)}.items():
            patch.setitem(sys.modules, name, module)
        patch.setitem(sys.modules, "sys", SimpleNamespace(platform="esp32"))
        exec(Path(deploy.__file__).with_name("on_board.py").read_text(), helpers)

    def wait(seconds):
        board.stall(seconds)
        board.machine.timer.run_if_due()

    for _ in range(1000):
        helpers["attend"]()
        wait(1)
    wait(58)
    with pytest.raises(Reset):
        wait(2)
