"""Faults that need rare timing, each set up on purpose."""

import pytest

from swinggate.core.block import HEADER, POINTS, WIDTH
from swinggate.outputs.protocol import DATA, LABEL, LIVE, OLDEST_DATA
from swinggate.outputs.timers import SNAPSHOT_INTERVAL
from swinggate.quality import ABSENT
from tests.collector.rig import DOOR, Sensed, plan_of

LIVE_KINDS = range(LIVE, 2 * LIVE)


def without(*kinds):
    """Spoils a line, so that it drops these kinds of frame."""
    return lambda sent: b"".join(b"\0%b\0" % part for part in sent.split(b"\0") if part[1:] and part[1] not in kinds)


def test_a_loss_is_reported_for_a_signal_that_sends_nothing_more(rig_of):
    rig = rig_of(Sensed(plan_of(link="queue = 512\nspool = false", actions="# state")))
    rig.run(1)
    rig.unplug()
    rig.run(0.5)
    step, block = rig.sensed.step, rig.sensed.board.gateway.blocks[0]

    def step_without_state(seconds):
        step(seconds)
        for at in range(HEADER, len(block.rows), block.rows[WIDTH]):
            block.rows[at + POINTS + 3] = ABSENT

    rig.sensed.board.gateway.router.route()
    rig.sensed.step = step_without_state
    rig.run(30)
    rig.plug("port0", rig.sensed)
    rig.settle()
    ((stored,),) = rig.query("SELECT count(text) FROM points")
    assert rig.query("SELECT reason, points FROM losses WHERE signal = 'tank.state'") == [
        ("queue overflow", 150 - stored)
    ]


def test_a_kept_point_leaves_the_rest_of_a_snapshot_standing(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR), level=lambda count: 0 if count < 10 else 3))
    rig.run(0.11)
    rig.sensed.is_sensing = False
    rig.run(3)
    assert (rig.levels(), rig.table(live=True)["value"].to_list()) == ([0], [0, 0, 3])
    # The door now keeps the second of those, and power goes before another snapshot tells of the third.
    rig.sensed.link.timers[SNAPSHOT_INTERVAL] = 60_000
    rig.sensed.level, rig.sensed.is_sensing = lambda count: 900, True
    rig.run(0.01)
    rig.sensed.is_sensing = False
    rig.run(0.5)
    rig.sensed.board.cut_power()
    rig.run(2)
    assert rig.levels() == [0, 0, 3, None]


def test_an_overflow_before_the_first_stored_frame_is_not_blamed_on_another_store(rig_of):
    rig = rig_of(Sensed(plan_of(link="queue = 512\nspool = false")))
    rig.up = without(DATA, OLDEST_DATA)
    rig.run(0.5)
    rig.up = without(DATA, OLDEST_DATA, *LIVE_KINDS)
    rig.run(20)
    rig.up = without(*LIVE_KINDS)
    rig.run(3)
    assert rig.query("SELECT reason FROM losses") == [("queue overflow",)]


def test_a_sound_link_never_widens(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR, link='queue = 512\nspool = false\noverflow = "widen"\nlatency = "2s"')))
    rig.run(10)
    assert rig.query("SELECT DISTINCT deviation FROM points") == [(2,)]


@pytest.mark.parametrize("held_from", [0, 15])
def test_a_held_up_report_on_a_one_way_line_does_not_shift_times(rig_of, held_from):
    rig = rig_of(Sensed(plan_of(link="acks = false")))
    rig.run(held_from, step=0.05)
    held = bytearray()
    rig.up = lambda sent: held.extend(sent)
    rig.run(14, step=0.05)
    rig.collector.receive("port0", bytes(held))
    rig.up = bytes
    rig.run(40, step=0.05)
    errors, _ = rig.time_errors()
    assert abs(errors).max() < 0.25


def test_a_label_whose_name_never_came_still_shows(rig_of):
    rig = rig_of(Sensed(plan_of(link="acks = false", actions="# state"), level=lambda count: 1))
    rig.up = without(LABEL)
    rig.run(1)
    assert rig.query("SELECT DISTINCT text FROM points WHERE signal = 'tank.state'") == [("(label 0)",)]


@pytest.mark.parametrize("link", ["", "acks = false"])
def test_late_bytes_of_the_last_boot_do_not_revive_it(rig_of, link):
    rig, sent = rig_of(Sensed(plan_of(link=link))), bytearray()
    rig.up = lambda content: sent.extend(content) or content
    rig.run(1)
    stale = bytes(sent)
    rig.sensed.board.cut_power()
    for _ in range(30):
        rig.sensed.step(0.01)
    rig.collector.receive("port0", rig.sensed.board.receive() + stale)
    rig.run(0.01)
    rig.collector.receive("port0", stale)
    rig.run(5)
    boots = [boot for (boot,) in rig.query("SELECT boot FROM points ORDER BY id")]
    assert boots == sorted(boots) and len(set(boots)) == 2
    assert rig.query("SELECT count(*) FROM losses WHERE reason = 'restart'") == [(1,)]
