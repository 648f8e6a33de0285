import sqlite3
from random import Random

import numpy as np
import pytest

from swinggate_host.store import clock, database
from swinggate_host.store.clock import SECOND, BootClock, Sync
from swinggate_sim.board import ESP32, RP2, TICKS_PERIOD
from tests.collector.rig import START_US, Sensed

HOUR = 3600 * SECOND
DAY = 24 * HOUR


@pytest.mark.parametrize(("drift", "profile"), [(200, RP2), (-200, ESP32)])
def test_times_are_right_through_drift_tick_wraps_and_outages(rig_of, drift, profile):
    rig = rig_of(Sensed(drift_ppm=drift, profile=profile, first_ticks_us=TICKS_PERIOD - 5 * SECOND))
    for is_connected in (False, True, False, True):
        rig.plug("port0", rig.sensed) if is_connected else rig.unplug()
        rig.run(20)
        rig.run(1100, step=2)
    rig.settle()
    errors, accuracies = rig.time_errors()
    assert len(errors) == len(rig.sensed.samples)
    assert (abs(errors) <= accuracies + 0.001).all()


def test_a_stored_time_does_not_move(rig_of):
    rig = rig_of(Sensed(drift_ppm=200))
    seen = set()
    for _ in range(20):
        rig.run(3)
        seen |= set(rig.query("SELECT id, time_us FROM points"))
    assert len(seen) == len(rig.levels())
    assert abs(rig.time_errors()[0]).max() < 0.01


@pytest.mark.parametrize("step", [50 * 365 * DAY, -HOUR, 3 * SECOND])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_host_that_started_with_a_wrong_clock_is_put_right(rig_of, step, restarts):
    rig = rig_of()
    rig.offset_us -= step
    rig.run(15)
    rig.offset_us += step
    if restarts:
        rig.restart_collector()
    rig.run(15)
    assert abs(rig.time_errors()[0]).max() < 0.02


def test_a_boot_that_ended_before_any_sync_has_times_of_unknown_accuracy(rig_of):
    rig = rig_of()
    rig.down = lambda _: b""
    rig.run(15)
    rig.sensed.board.cut_power()
    rig.run(2)
    rows = rig.query("SELECT ticks, time_us, accuracy FROM points WHERE boot = 1")
    assert rows and all(abs(us - START_US - 1000 * ticks) < 100_000 and error is None for ticks, us, error in rows)


@pytest.fixture
def boot_clock():
    connection = sqlite3.connect(":memory:", isolation_level=None)
    database.migrate(connection, 0)
    yield BootClock(connection, 1, 10 * 10**6)
    connection.close()


def utc_of(boot_clock, board_us):
    starts, boards, utcs, rates, errors, error_rates = np.array(clock.read_pieces(boot_clock.connection, 1)).T
    at = np.searchsorted(starts, board_us, "right") - 1
    return utcs[at] + (board_us - boards[at]) * rates[at], errors[at] + abs(board_us - boards[at]) * error_rates[at]


def test_a_year_of_wandering_drift_fits_in_bounded_syncs(boot_clock):
    random = Random(1)
    true = np.arange(0, 365 * DAY, HOUR // 2)
    board = (true * (1 + 150e-6) + 300_000 * np.sin(true * 2 * np.pi / DAY)).astype(np.int64)
    for board_us, true_us in zip(board.tolist(), true.tolist(), strict=True):
        if not 100 * DAY < true_us < 130 * DAY:
            boot_clock.add(Sync(board_us, true_us + random.randint(-2000, 2000), 2000), 0)
    assert boot_clock.connection.execute("SELECT count(*) FROM syncs").fetchone()[0] <= clock.MOST_SYNCS
    times, accuracies = utc_of(boot_clock, board)
    assert (abs(times - true) <= accuracies).all()
    assert abs(times - true).max() < 0.7 * SECOND


@pytest.mark.parametrize("steps", [[-60 * SECOND], [HOUR], [400 * DAY, -400 * DAY], [-400 * DAY, 400 * DAY]])
def test_a_step_leaves_settled_history_alone_and_time_never_falls(boot_clock, steps):
    board = np.arange(0, 3 * HOUR, 10 * SECOND)
    offset = 0
    for at, board_us in enumerate(board.tolist()):
        step = dict(zip((720, 750), steps, strict=False)).get(at, 0)
        offset += step
        boot_clock.add(Sync(board_us, board_us + offset, 1000), step)
    times, _ = utc_of(boot_clock, board)
    assert (np.diff(times) > 0).all()
    assert (times[:720] == board[:720]).all()
    assert (times[760:] == board[760:] + offset).all()
    assert offset or (times == board).all()
