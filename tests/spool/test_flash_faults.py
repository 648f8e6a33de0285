"""The spool on flash that loses power, fills up, wears out or is damaged."""

from itertools import count

import pytest

from swinggate.outputs import spool, spool_files
from swinggate.outputs.spool_files import DEPLOY_ROOM
from swinggate_sim.board.flash import BLOCK, PICO_W_SIZE, Flash
from tests.collector.rig import DOOR, Rig, Sensed, plan_of
from tests.spool.test_outages import STEP, come_back, restart

FIRST = "/swinggate_spool/0"
USERS = {"/notes.txt": "mine", "/swinggate_spool/notes.txt": "mine too"}


def scattered(number):
    return number * 7919 % 100_003


def lost_between(rig):
    """The true seconds round each run of missing samples, once each stored one is seen to be right and in order."""
    places = {level: place for place, level in enumerate(rig.sensed.levels)}
    times, gaps, last, is_marked = [seconds for seconds, *_ in rig.sensed.samples], [], -1, False
    for level in rig.levels():
        if level is None:
            is_marked = True
            continue
        place = places[level]
        assert place > last and (is_marked or place == last + 1)
        gaps += [(times[max(last, 0)], times[place])] * (place > last + 1)
        last, is_marked = place, False
    assert last == len(places) - 1
    return gaps


def test_power_cut_at_every_flash_operation(tmp_path, monkeypatch):
    """From the first save, through new files and the drop of an old one, to the removal of the last."""
    monkeypatch.setattr(spool, "file_size", lambda _: 4600)
    monkeypatch.setattr(spool_files, "size_within", lambda *_: 4 * BLOCK)
    plan = plan_of(link='queue = 2048\nsave_interval = "8s"')
    for operation in count(1):
        rig = Rig(tmp_path / f"{operation}.sqlite", Sensed(plan, level=lambda at: (-1) ** at * (2**30 - at)))
        board, files = rig.sensed.board, rig.sensed.link.spool.files
        board.files.update(USERS)
        rig.run(1, 0.1)
        rig.unplug()
        board.flash.fail_power(operation, 0)
        for at in range(1000):
            if at == 940:
                rig.plug("port0", rig.sensed)
            rig.run(0.05, 0.05)
            if board.boots > 1:
                break
        was_cut, cut_at, is_full = board.boots > 1, board.seconds, files.next > 1
        board.flash.fail_power(0)
        rig.plug("port0", rig.sensed)
        rig.run(2, 0.1)
        rig.sensed.is_sensing = False
        rig.run(1, 0.1)
        rig.collector.close()
        gaps, reasons = lost_between(rig), [reason for (reason,) in rig.query("SELECT reason FROM losses")]
        assert all(board.files[path] == text for path, text in USERS.items())
        assert set(reasons) <= {"restart", "queued at restart", *["queue overflow"] * is_full}
        assert all(start >= cut_at - 8 for start, _ in gaps["queue overflow" in reasons :]), operation
        if not was_cut:
            break
    assert operation > 30 and reasons == ["queue overflow"]


def in_outage(rig_of, seconds, link="queue = 2048", **options):
    rig = rig_of(Sensed(plan_of(link=link), level=scattered, **options))
    rig.run(2)
    rig.unplug()
    rig.run(seconds, STEP)
    return rig


@pytest.mark.parametrize("place", [10, 3000, -400])
@pytest.mark.parametrize("restarts", [False, True])
def test_damage_costs_a_frame_or_so_and_is_reported(rig_of, place, restarts):
    rig = in_outage(rig_of, 600)
    board = rig.sensed.board
    content = bytearray(board.files.read_bytes(FIRST))
    content[place] ^= 4
    board.files[FIRST] = bytes(content)
    if restarts:
        restart(rig, 1)
    come_back(rig)
    reasons = {reason for (reason,) in rig.query("SELECT reason FROM losses")}
    assert reasons - {"restart"} == ({"damaged spool"} if place != 10 else set())
    assert sum(end - start for start, end in lost_between(rig)) < 20 + 60 * restarts


@pytest.mark.parametrize("content", [b"", b"short", bytes(5000), bytes(range(256)) * 20], ids=len)
def test_a_file_of_nonsense_stops_no_boot(rig_of, content):
    rig = in_outage(rig_of, 120)
    rig.sensed.board.files[FIRST] = content
    restart(rig, 1)
    rig.run(120, STEP)
    come_back(rig)
    ((start, end),) = lost_between(rig)
    assert start < 3 and end < 125


def test_worn_flash_stops_no_sampling_and_no_boot(rig_of):
    rig = in_outage(rig_of, 1, link='queue = "8KB"', flash=Flash(PICO_W_SIZE, erase_seconds=0))
    board = rig.sensed.board
    board.flash.worn_out, board.flash.erase_seconds = set(range(board.flash.block_count)), 0.045
    rig.run(400, STEP)
    assert board.boots == 1 and 1 <= rig.sensed.link.errors <= 3 and b"spool: " in rig.sensed.link.error
    rig.now_us = round(board.seconds * 1e6)
    come_back(rig)
    assert lost_between(rig) == []
    restart(rig, 1)
    rig.run(20, STEP)
    assert board.boots == 2


def test_a_spool_gives_way_to_files_that_fill_the_flash(rig_of):
    rig = in_outage(rig_of, 1, flash=Flash(96 * BLOCK, erase_seconds=0))
    board = rig.sensed.board
    board.files["/log"] = bytes(89 * BLOCK)
    rig.run(2000, STEP)
    assert rig.sensed.link.errors and board.files.read_bytes("/log") == bytes(89 * BLOCK)
    come_back(rig)
    assert len(lost_between(rig)) == 1


def test_the_largest_spool_leaves_room_for_a_deploy(rig_of):
    rig = in_outage(rig_of, 0, 'spool = "1MB"', flash=Flash(64 * BLOCK, erase_seconds=0))
    board, least = rig.sensed.board, 64
    while rig.sensed.link.spool.files.oldest < 3:
        rig.run(2, 0.02)
        least = min(least, board.filesystem.statvfs("/")[3])
    assert least * BLOCK >= DEPLOY_ROOM - 3 * BLOCK


def test_a_steady_outage_erases_no_more_than_the_estimate(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR), flash=Flash(PICO_W_SIZE, erase_seconds=0)))
    rig.unplug()
    rig.run(200 * 52.5, 1)
    erased = rig.sensed.board.flash.erases * BLOCK
    assert 200 * BLOCK < erased < 200 * spool.SAVE_BYTES + rig.sensed.link.spool.backlog


def test_a_busy_outage_slows_its_saves_to_spare_the_flash(rig_of, monkeypatch):
    monkeypatch.setattr(spool, "MOST_DEBT", 3000)
    rig = in_outage(rig_of, 100, 'save_interval = "2s"', flash=Flash(PICO_W_SIZE, erase_seconds=0))
    flash = rig.sensed.board.flash
    before = flash.erases
    for _ in range(4):
        restart(rig, 1)
        rig.run(500, STEP)
    years = 100_000 * flash.block_count / (flash.erases - before) * 2000 / (365.25 * 86400)
    assert 10 < years < 20
