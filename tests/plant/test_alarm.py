"""The `alarm` action."""

import numpy as np
import pytest

from rigs.hosts import SimulatedHost, plan_of
from rigs.replays import NAN, batch_of, run
from swinggate_common.errors import UserError
from tests.support.parity import assert_same_on_micropython

TANK = '[[input]]\ntype = "external"\nname = "tank"\nperiod = "1s"\npoints.level = {}\n'
ALARM = '[[action]]\ntype = "alarm"\nname = "high"\n'


def states(settings, levels, tank=TANK):
    """The alarm at each second."""
    return run(tank + ALARM + settings, tank=batch_of(1000 * np.arange(len(levels)), levels)).values("high.level")


def raisings(states):
    return np.count_nonzero(np.diff(np.array(states, int), prepend=0) == 1)


def test_a_noisy_level_that_crosses_its_limit_19_times_gives_19_alarms():
    seconds = np.arange(19 * 600)
    level = 3 - 1.5 * np.cos(2 * np.pi * seconds / 600) + np.random.default_rng(1).normal(0, 0.05, len(seconds))
    flag = '[[filter]]\ntype = "range"\nmax = 4\nflag = "alarm"\n'
    toml, tank = TANK + flag + ALARM + "above = 4\nclear = 3.7", batch_of(1000 * seconds, level.tolist())
    result = run(toml, tank=tank)
    flagged = raisings(["alarm_high" in quality for _, _, quality in result.points("tank.level")])
    print(f"the range filter's flag comes on {flagged} times")
    assert flagged > 60
    assert raisings(result.values("high.level")) == result.counters("high")["raised"] == 19


def test_it_is_the_same_on_micropython_and_at_any_block_size(mpy32):
    levels = np.random.default_rng(2).choice([-7e9, -5, -5, -5, -1.5, 0, 3e7, NAN], 600).tolist()
    toml = TANK + ALARM + 'below = -2\nclear = -1\ndelay = "500ms"'
    tank = batch_of((1 << 29) + 300 * np.arange(-300, 300), levels)
    result = assert_same_on_micropython(mpy32, lambda: run(toml, tank=tank))
    assert result.counters("high")["raised"] > 10
    assert run(toml, 1, tank=tank).by_signal() == result.by_signal()


@pytest.mark.parametrize(
    ("settings", "levels", "expected"),
    [
        ("above = 4\nclear = 3", [4, 4.001, 3.001, 3, 4], [0, 1, 1, 0, 0]),
        ("below = -1\nclear = 0", [-1, -1.001, -0.001, 0, -1], [0, 1, 1, 0, 0]),
        ('above = 4\ndelay = "2s"', [0, 5, 5, 4, 5, 5, 5, 4], [0, 0, 0, 0, 0, 0, 1, 0]),
        ("above = 5e7\nclear = 1", [4e7, 50_000_001, 2, -6e9, 7e12], [0, 1, 1, 0, 1]),
        ("below = -5e7\nclear = 1", [-5e7, -50_000_001, 0, 6e9, -7e12], [0, 1, 1, 0, 1]),
        # Bad values: it is unknown, and then goes on from where it was.
        ("above = 4\nclear = 3", [5, NAN, 3.5, NAN, 2, NAN], [1, None, 1, None, 0, None]),
        ('above = 4\ndelay = "3s"', [0, NAN, 5, NAN, 5, 5], [0, None, None, None, None, 1]),
        ('above = 4\ndelay = "2s"', [5, 5, 5], [1]),
        ("above = 4", [5, None, 1], [1, 1, 0]),
    ],
)
def test_it_is_raised_and_cleared(settings, levels, expected):
    assert states(settings, levels) == expected


def test_a_boolean_raises_it_with_no_limit():
    assert states('delay = "1s"', [0, 1, 0, 1, 1, 0], TANK.replace("{}", '{kind = "boolean"}')) == [0, 0, 0, 0, 1, 0]


def test_silence_makes_each_alarm_unknown_until_its_own_point_is_back():
    toml = TANK + 'points.other = {}\ntimeout = "2s"\n' + ALARM + "above = 4"
    result = run(toml, tank=batch_of([0, 9000, 10000], [5, None, 5], [1, 1, 1]))
    assert result.points("high.level") == [
        (0, 1, "good"),
        (2000, None, "bad|silent"),
        (9000, None, "bad"),
        (10000, 1, "good"),
    ]
    assert result.values("high.other") == [0, None, 0, 0]


def test_a_fast_input_gives_a_result_for_each_change_and_each_second():
    levels = [5 * (1234 <= at < 1240) for at in range(3000)]
    result = run(TANK.replace("1s", "1ms") + ALARM + "above = 4", tank=batch_of(range(3000), levels))
    assert [each[:2] for each in result.points("high.level")] == [(0, 0), (1000, 0), (1234, 1), (1240, 0), (2240, 0)]


def test_a_change_is_sent_at_once_whatever_the_latency_and_the_door():
    adc = '[[input]]\ntype = "adc"\nperiod = "100ms"\npoints.level = {pin = 26}\n'
    door = '[[action]]\ntype = "door"\ndeviation = 8\nmin_interval = "1m"\n'
    link = '[[output]]\ntype = "link"\nlatency = "1h"\nsnapshot_interval = "1h"'
    toml = adc + ALARM + "above = 2000\n" + door + link
    host = SimulatedHost(toml, adc=lambda _, seconds: 3000 * (3.05 < seconds < 5.05))
    for until, expected in ((3, [0]), (3.2, [0, 1]), (5.2, [0, 1, 0])):
        host.run(until - host.board.seconds)
        assert [value for _, value, _ in host.points(1)] == expected


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("", "above: missing"),
        ("above = 1\nbelow = 0", "below: give either"),
        ("above = 1\nclear = 2", "clear: it must be at or under"),
        ("below = 1\nclear = 0", "clear: it must be at or under"),
        ("above = 5", "above: 'tank.level' runs from 0 to 5"),
        ("below = 0", "below: 'tank.level' runs from 0 to 5"),
        ('above = 1\ndelay = "30d"', "delay: the longest is"),
    ],
)
def test_mistakes_are_refused(settings, complaint):
    with pytest.raises(UserError, match=complaint):
        plan_of(TANK.replace("{}", "{min = 0, max = 5}") + ALARM + settings)


def test_one_that_would_chatter_gets_a_warning():
    assert "chatter" in plan_of(TANK + ALARM + "above = 4").builder.warnings[0]
