"""No promise breaks over Wi-Fi, with or without a deploy, and the run would notice a radio that stayed lost."""

import pytest

from swinggate.wifi.radio import Radio
from swinggate_sim.faults.radio import RadioKind, with_radio_faults
from swinggate_sim.faults.schedule import schedule_of
from tests.faults.checker import check
from tests.faults.truth import Broken
from tests.faults.wifi import WifiDeployRun, WifiRun, wifi_tank

SEEDS = range(10)


def play(run, seed, folder):
    return check(run(schedule_of(seed), wifi_tank(seed), folder / f"{seed}.sqlite").play())


@pytest.mark.parametrize(
    ("run", "seed"), [*((WifiRun, seed) for seed in SEEDS), (WifiDeployRun, 1), (WifiDeployRun, 2)]
)
def test_no_run_breaks_a_promise(run, seed, tmp_path):
    """Replay a failure with `python -m tests.faults.soak --rig wifi --seed N`, or `--rig deployed-wifi`."""
    counts, _ = play(run, seed, tmp_path)
    assert counts["samples"]


def test_the_schedules_have_every_fault_of_the_radio():
    assert {fault.kind for seed in SEEDS for fault in with_radio_faults(schedule_of(seed)).faults} > set(RadioKind)


def test_a_radio_that_never_rejoins_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(Radio, "escalate", lambda *_: None)
    with pytest.raises(Broken, match="has not reconnected"):
        for seed in SEEDS:
            play(WifiRun, seed, tmp_path)
