"""A deploy through a collector, cut short. For every flash operation, run this module: `python -m`."""

from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from swinggate_common.errors import Failure
from swinggate_sim.board.flash import Flash
from tests.deploy.site import RANGE, Gateway, Site, compiling_once, files_of, plan_of

STRIDE = 7  # flash operations


def cut_link(site):
    site.up = site.down = lambda content: b""
    site.run(4)
    site.up = site.down = bytes


def restart_collector(site):
    site.kill_collector()
    site.run(2)
    site.start_collector()


def cut_power(site):
    site.board.cut_power()


def finish(site, new):
    """A cut in the trial ends it, and then the user deploys again."""
    site.deploy(new)
    assert site.gateway.release() == files_of(new)
    assert site.query("SELECT json_extract(description, '$.plan') FROM boots ORDER BY id DESC LIMIT 1") == [
        (new.digest,)
    ]


@pytest.mark.parametrize(
    "cut", [cut_link, restart_collector, cut_power, None], ids=lambda cut: getattr(cut, "__name__", "kill")
)
def test_new_firmware_goes_on_from_where_it_was_cut(site_of, cut):
    site, new = site_of(Gateway(plan_of(), flash=Flash(erase_seconds=0))), plan_of(more=RANGE)
    steps = site.deploying(new)
    next(remote for remote in steps if remote.share > 0.6)
    before = len(site.carried)
    if cut:
        cut(site)
        list(steps)
    else:
        site.deploy(new)
    assert site.gateway.release() == files_of(new) and len(site.carried) - before < before
    assert cut is cut_power or site.lost() == 0


@pytest.mark.parametrize("cut", [cut_link, restart_collector, None], ids=lambda cut: getattr(cut, "__name__", "kill"))
@pytest.mark.parametrize("link", ["", "spool = false"])
@pytest.mark.parametrize("moment", ["stopped", "restarted", "confirmed"])
def test_a_cut_around_the_trial_loses_nothing(site_of, cut, link, moment):
    site, new = site_of(Gateway(plan_of(link=link), flash=Flash(erase_seconds=0))), plan_of(9, link=link)
    board, steps = site.board, site.deploying(new, pause=0.004)
    has_come = {
        "stopped": lambda: board.boots > 2 or not board.gateway.router.adapters[0].running,
        "restarted": lambda: board.boots > 2,
        "confirmed": lambda: board.gateway.router.outputs[0].confirmed,
    }[moment]
    next(remote for remote in steps if has_come())
    if cut:
        cut(site)
        list(steps)
    finish(site, new)
    assert site.lost() == 0


def cut_at_flash_operation(folder, operation, new, board="pico"):
    """False if the deploy ends before that operation."""
    old = plan_of(board=board)
    site = Site(folder / f"{operation}.sqlite", Gateway(old, flash=Flash(erase_seconds=0, seed=operation)))
    last = site.board.flash.operations + operation
    site.board.flash.fail_power(operation)
    steps = site.deploying(new)
    with suppress(Failure):
        next((None for _ in steps if site.board.flash.operations >= last), None)
        assert site.gateway.release() in (files_of(old), files_of(new))
        list(steps)
    was_cut = site.board.flash.operations >= last
    site.board.flash.fail_power(0)
    finish(site, new)
    site.kill_collector()
    return was_cut


def test_a_power_cut_in_a_flash_operation_leaves_one_whole_release(tmp_path, site_of):
    cuts = 0
    while cut_at_flash_operation(tmp_path, 1 + STRIDE * cuts, plan_of(9)):
        cuts += 1
    assert cuts > 5


if __name__ == "__main__":
    with TemporaryDirectory() as name, compiling_once():
        for operation in islice(count(1), 10_000):
            if not cut_at_flash_operation(Path(name), operation, plan_of(9)):
                break
    print(f"The power failed in each of {operation - 1} flash operations, and each deploy was finished.")
