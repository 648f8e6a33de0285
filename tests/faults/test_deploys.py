"""No promise breaks while the faults cut a deploy through the collector."""

import pytest

from swinggate.outputs.receiver import Receiver
from tests.faults.soak import play
from tests.faults.truth import Broken


@pytest.mark.parametrize("seed", range(8))
def test_no_cut_deploy_breaks_a_promise(seed, tmp_path):
    """Replay a failure with `python -m tests.faults.soak --rig deployed --seed N`."""
    counts, _ = play("deployed", seed, tmp_path)
    assert counts["samples"]


def test_a_restart_that_does_not_wait_for_the_queue_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(Receiver, "_empty_queues", lambda *_: iter(()))
    with pytest.raises(Broken, match="data that nothing kept"):
        for seed in range(20):
            play("deployed", seed, tmp_path)
