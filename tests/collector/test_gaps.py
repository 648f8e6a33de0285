"""A gap covers only what was lost, whatever the door held when it was."""

from datetime import UTC, datetime

import pytest

from swinggate.outputs.timers import RESEND
from swinggate_host.data import read
from tests.collector.rig import DOOR, START_US, Rig, Sensed, plan_of, query

STEP = 0.05


def steady_beside_noise(changes, link="queue = 2048\nspool = false"):
    """`level` has a door, and rises by 50 at each of these seconds. A label that never rests fills the queue."""
    plan = plan_of(link=link, actions=DOOR + "# state")
    sensed = Sensed(plan, level=lambda count: 50 * sum(count * STEP >= at for at in changes))
    step = sensed.step

    def with_noise(seconds):
        step(seconds)
        rows = sensed.board.gateway.blocks[0].rows
        label = bytearray(b"%d" % sensed.random.randrange(8))
        rows[rows[3] - 2] = sensed.board.gateway.labels[0].intern(label, 0, 1)

    sensed.step = with_noise
    return sensed


def levels(path):
    """By whole second of the run."""
    table = read(path, "tank.level", every="1s").drop_nulls("value")
    return {
        (time - START_US) // 10**6: value
        for time, value in zip(table["time"].to_physical(), table["value"], strict=True)
    }


def gap_of(path, signal):
    """The seconds from the first loss to the end of the last."""
    ((start, end),) = query(path, "SELECT min(start_us), max(end_us) FROM losses WHERE signal = ?", signal)
    return (start - START_US) / 1e6, (end - START_US) / 1e6


@pytest.mark.parametrize("changes", [[40.5], [40.5, 45.5, 200.5], [40.5, 200.5, 240.5], [10.5, 40.5, 240.5]])
@pytest.mark.parametrize("restarts_collector", [False, True])
def test_an_overflow_costs_a_steady_signal_no_more_than_a_busy_one(db, changes, restarts_collector):
    rig = Rig(db, steady_beside_noise(changes))
    rig.run(30, STEP)
    before = levels(db)
    rig.unplug()
    rig.run(180, STEP)
    if restarts_collector:
        rig.restart_collector()
    rig.plug("port0", rig.sensed)
    rig.run(50, STEP)
    after, (start, end) = levels(db), gap_of(db, "tank.state")
    assert 29 < start < 31 and 50 < end < 190
    assert len(before) >= 27 and before.items() <= after.items()
    for second in range(round(end) + 1, 257):
        assert after[second] == pytest.approx(50 * sum(second > at for at in changes), abs=2)
    assert gap_of(db, "tank.level")[0] > 27


def test_a_snapshot_that_overtakes_the_backlog_takes_nothing_from_the_one_before(db):
    rig = Rig(db, steady_beside_noise([35.5], link=""))
    rig.run(30, STEP)
    before = levels(db)
    rig.up = lambda _: b""
    rig.run(10, STEP)
    rig.sensed.link.window = rig.sensed.link.queue.sent = 0  # snapshots come, and data does not
    rig.sensed.link.timers[RESEND] = 60_000
    rig.up = lambda content: content
    rig.run(5, STEP)
    assert before.items() <= levels(db).items()
    rig.restart_collector()
    rig.sensed.board.cut_power()
    rig.run(5, STEP)
    assert before.items() <= levels(db).items()
    assert rig.query("SELECT reason FROM losses WHERE signal = 'tank.level'") == [("queued at restart",), ("restart",)]


def test_a_one_way_line_that_loses_an_anchor_gets_it_back_with_the_hello(db):
    rig = Rig(db, steady_beside_noise([22.5], link="acks = false"))
    rig.run(20, STEP)
    rig.up = lambda _: b""
    rig.run(5, STEP)
    rig.up = lambda content: content
    rig.run(65, STEP)
    assert set(range(1, 18)) | set(range(24, 87)) <= levels(db).keys()


@pytest.mark.parametrize(("pause", "reason"), [(0, "collected elsewhere"), (180, "collected elsewhere|queue overflow")])
def test_each_store_has_the_line_for_its_own_time_and_says_where_the_rest_went(db, pause, reason):
    rig = Rig(db, steady_beside_noise([10.5, 40.5]))
    rig.run(30, STEP)
    rig.path = other = db.with_name("other.sqlite")
    rig.restart_collector()
    rig.run(30, STEP)
    rig.unplug()
    rig.run(pause, STEP)
    rig.path = db
    rig.restart_collector()
    rig.plug("port0", rig.sensed)
    rig.run(30, STEP)
    assert query(db, "SELECT DISTINCT reason FROM losses") == [(reason,)]
    assert query(other, "SELECT DISTINCT reason FROM losses") == [("collected elsewhere",)]
    assert set(range(30, 57)) <= levels(other).keys()
    assert set(range(1, 28)) | set(range(60, 87 + pause)) <= levels(db).keys()


def test_a_new_store_has_the_line_of_a_gateway_that_sends_no_frame_at_all(db):
    rig = Rig(db, Sensed(plan_of(actions=DOOR), level=lambda _: 7))
    rig.run(30, STEP)
    rig.path = other = db.with_name("other.sqlite")
    rig.restart_collector()
    rig.run(10, STEP)
    start = datetime.fromtimestamp(START_US / 1e6 + 30, UTC)
    assert read(other, every="1s", start=start)["value"].to_list()[:7] == [7] * 7
    assert query(other, "SELECT count(*) FROM losses") == [(0,)]
