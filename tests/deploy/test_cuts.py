"""A deploy that loses power boots wholly old or wholly new. `sweep.py` boots every image that is only read here."""

import zlib

import pytest

from swinggate_host.deploy import repl
from swinggate_host.release import ACTIVE, RELEASES
from tests.deploy.boards import ADC, digest_of, with_more
from tests.deploy.cuts import OWN_MAIN, SCENARIOS, boot, record, what_boots


def bootable(files):
    """All that a boot reads."""
    if files.get("/main.py") in (None, zlib.crc32(OWN_MAIN.encode())):
        return {"/main.py": files.get("/main.py")}
    release = f"{RELEASES}/{files.get(ACTIVE)}/"
    return {path: content for path, content in files.items() if path == "/main.py" or path.startswith(release)}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_flash_operation_leaves_it_old_or_new(pico, any_mpy32, deployed_image, tmp_path, scenario):
    recorded = record(pico, scenario, tmp_path, deployed_image)
    states = recorded.files(any_mpy32, tmp_path)
    views = [bootable(files) for files in states]
    switch = views.index(views[-1])
    assert switch > 1 and views == [views[0]] * switch + [views[-1]] * (len(views) - switch)
    assert (len(states) < 20) == (scenario == "one file")
    if scenario == "own main.py":
        own = states[0]["/main.py"]
        assert all(own in (files["/main.py"], files.get("/main_old1.py")) for files in states)

    steps = {switch - 1, switch}
    if scenario == "whole release":
        steps.add((switch + len(views)) // 2)  # as the old release is removed
    for step, image in enumerate(recorded.images()):
        if step in steps:
            assert boot(pico, image, tmp_path) == (recorded.old if step < switch else recorded.new), step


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
