"""A deploy that loses power boots wholly old or wholly new. `sweep.py` boots every image that is only read here."""

import zlib
from itertools import groupby

import pytest

from swinggate.startup.trial import ACTIVE
from swinggate_host.deploy import repl
from swinggate_host.release.files import RELEASES, TRIAL
from tests.deploy.boards import ADC, digest_of, with_more
from tests.deploy.cuts import OWN_MAIN, SCENARIOS, boot, record, what_boots


def release(files, pointer):
    folder = f"{RELEASES}/{files.get(pointer)}/"
    return {path: content for path, content in files.items() if path.startswith(folder)}


def boots(files):
    """All that the next boot reads, and all that the boots after it read if nobody confirms a trial."""
    if files.get("/main.py") in (None, zlib.crc32(OWN_MAIN.encode())):
        return (files.get("/main.py"),) * 2
    return release(files, TRIAL if TRIAL in files else ACTIVE), release(files, ACTIVE)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_flash_operation_leaves_it_old_or_new(pico, any_mpy32, first_deploy, deployed_image, tmp_path, scenario):
    recorded = first_deploy if scenario == "blank board" else record(pico, scenario, tmp_path, deployed_image)
    states = recorded.files(any_mpy32, tmp_path)
    views = [boots(files) for files in states]
    old, new = views[0][0], release(next(files for files in states if TRIAL in files), TRIAL)
    kept = old if scenario.endswith("release") else {}
    stages = [(old, old), (new, kept), (kept, kept), (new, new)][: 3 if scenario == "failing release" else 4]
    assert any(path.endswith("plan.mpy") for path in new)
    assert [view for view, _ in groupby(views)] == stages
    if scenario == "own main.py":
        own = states[0]["/main.py"]
        assert all(own in (files["/main.py"], files.get("/main_old1.py")) for files in states)

    firsts = [step for step in range(1, len(views)) if views[step] != views[step - 1]]
    outcomes = {firsts[0] - 1: recorded.old, firsts[1]: recorded.old if kept else "prompt"}
    if scenario != "failing release":
        outcomes |= {firsts[0]: recorded.new, firsts[2]: recorded.new}
    for step, image in enumerate(recorded.images()):
        if step in outcomes:
            assert boot(pico, image, tmp_path) == outcomes[step], step


def test_a_cut_deploy_says_so_and_can_be_run_again(pico, cli, deployed, tmp_path, monkeypatch):
    gateway = with_more(tmp_path / "new.toml", '[[filter]]\ntype = "range"\nmin = 0')
    with pico.serve(tmp_path / "pico", flash=deployed) as board:
        assert what_boots(board) == digest_of(ADC)
        board.cut_power_after(40)
        with monkeypatch.context() as patch:
            patch.setattr(repl, "PATIENCE", 4)  # a pty does not vanish as a USB port does
            status, _, error = cli("deploy", gateway, "--port", board.port)
        assert (status, board.power_cuts) == (1, 1) and "lost the board" in error
        assert what_boots(board) == digest_of(ADC)
        assert cli("deploy", gateway, "--port", board.port)[0] == 0
        assert what_boots(board) == digest_of(gateway)
