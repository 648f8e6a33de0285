import random
from fractions import Fraction
from math import floor, isqrt

import pytest

from rigs.replays import NAN, batch_of, run
from swinggate.core.block import FILLED, HEADER, POINTS, TICK
from swinggate.quality import BAD, MISSED, SUSPECT
from swinggate_common.errors import UserError
from tests.support.parity import assert_same_on_micropython

ERA = 1 << 29


def gateway(action='window = "10ms"', point="resolution = 1", more_points="", source=""):
    return f"""
    [[input]]
    type = "external"
    name = "adc"
    {source}
    points.x = {{ {point} }}
    {more_points}
    [[action]]
    type = "statistics"
    name = "s"
    {action}
    [[output]]
    type = "link"
    signals = "s*"
    """


def exact(values, step):
    """Each statistic, with halves rounded up to the step."""
    mean, square = Fraction(sum(values), len(values)), Fraction(sum(each**2 for each in values), len(values))
    return {
        "mean": floor(mean / step + Fraction(1, 2)) * step,
        "min": min(values),
        "max": max(values),
        "rms": (isqrt(floor(4 * square / step**2)) + 1) // 2 * step,
        "peak": max(map(abs, values)),
    }


RANGES = [
    (-2000, 2000, 0, "0.01"),
    (-(2**24) - 9, 2**24 + 9, 0, "0.25"),
    (-(2**31) + 1, 2**31 - 1, 0, "1"),
    (-(2**31) + 1, -(2**31) + 9, 0, "7"),
    (0, 2**32 - 1, 2**31, "1"),
    (0, 50, 2**31, "0.001"),
    (10**12, 10**12 + 999, 10**12, "0.1"),
    (-(10**12), -(10**12) + 999, -(10**12), "1"),
    (-5000, 4000, 700, "1"),
    (-4000, 5000, -700, "1000000"),
]


@pytest.mark.parametrize(("least", "most", "centre", "step"), RANGES)
def test_results_are_exact_at_any_size(mpy32, least, most, centre, step):
    chance = random.Random(most)
    values = [chance.choice([least, most, chance.randint(least, most)]) for _ in range(600)]
    point = f"resolution = 1, centre = {centre}"
    toml = gateway(f"count = 150\nresolution = {step}", point)
    result = assert_same_on_micropython(mpy32, lambda: run(toml, adc=batch_of(range(600), values)))
    windows = [exact(values[at : at + 150], Fraction(step)) for at in range(0, 600, 150)]
    for name in windows[0]:
        assert result.values(f"s.x_{name}") == [float(window[name]) for window in windows], name
    assert result.times("s.x_rms") == [149, 299, 449, 599]


def test_a_result_that_does_not_fit_is_flagged():
    result = run(gateway("count = 1\nresolution = 0.001"), adc=batch_of([0, 1], [-(2**31), 5]))
    for name in ("mean", "rms", "peak"):
        assert [point[1:] for point in result.points(f"s.x_{name}")] == [(None, "bad|over_range"), (5, "good")]


def test_time_windows_line_up_and_are_stamped_at_their_ends():
    result = run(gateway(source='period = "2ms"'), adc=batch_of([14, 16, 18, 20, 58, 70], [1, 2, 6, 4, 5, 7]))
    assert result.points("s.x_mean") == [(20, 3, "good"), (30, 4, "good"), (60, 5, "good"), (72, 7, "good")]


def test_bad_values_are_left_out_and_make_the_window_suspect():
    result = run(gateway(), adc=batch_of([0, 1, 2, 10, 20, 30], [2, NAN, 4, NAN, None, 1]))
    assert result.points("s.x_mean") == [(10, 3, "suspect"), (20, None, "bad"), (31, 1, "good")]


def test_silence_leaves_a_gap():
    result = run(gateway(source='timeout = "20ms"'), adc=batch_of([0, 5, 100], [1, 3, 9]))
    assert result.points("s.x_mean") == [(6, 2, "good"), (7, None, "bad|silent"), (101, 9, "good")]


def test_missed_readings_make_a_window_suspect_or_leave_a_gap():
    result = run(gateway(), adc=batch_of([0], [1]))
    block, router = result.simulation.gateway.blocks[0], result.simulation.gateway.router
    published = []
    results = result.adapter("s").results
    results.deliver = lambda: published.append(take_row(results))
    for tick, missed in [(10, False), (11, True), (13, False), (20, False), (21, True), (55, False)]:
        block.add(0, tick, BAD | MISSED if missed else 0)
    router.flush()
    assert published == [(20, SUSPECT), (21, SUSPECT), (22, BAD | MISSED), (56, SUSPECT)]


def take_row(block):
    block.rows[FILLED] = HEADER
    return block.rows[HEADER + TICK], block.rows[HEADER + POINTS + 1]


def test_a_label_goes_with_each_window():
    toml = gateway('window = "10ms"\nsignals = "adc.x"\ncarry = "state"', more_points='points.state.kind = "text"')
    result = run(toml, adc=batch_of([0, 5, 9, 10], [1, 2, 3, 4], ["idle", "run", None, "stop"]))
    assert result.points("s.state") == [(10, "run", "good"), (11, "stop", "good")]


def test_a_wild_time_holds_nothing_up():
    result = run(gateway(), adc=batch_of([0, 1_800_000, 12, 9, 14, 25], [1, 50, 2, 3, 4, 5]))
    assert result.values("s.x_mean") == [1, 50, 3, 5]
    assert result.counters("s") == {"windows": 4, "readings out of order": 2}


def test_block_size_and_eras_change_nothing(mpy32):
    chance = random.Random(3)
    times = [ERA - 700]
    for _ in range(400):
        times.append(times[-1] + chance.choice([1] * 30 + [-3, 15, 40, 90]))
    values = [chance.choice([NAN, None, *range(-9, 9)]) for _ in times]
    toml = gateway('window = "10ms"\nlag = "7ms"', source='timeout = "50ms"')
    first = assert_same_on_micropython(mpy32, lambda: run(toml, adc=batch_of(times, values)))
    for rows in (1, 7):
        assert run(toml, rows, adc=batch_of(times, values)).by_signal() == first.by_signal()


def test_a_collection_has_a_child_for_each_group():
    toml = gateway('count = 2\ngroup_by = "point"\nstatistics = ["max"]', more_points="points.y = {}")
    result = run(toml, adc=batch_of([0, 1], [1, 2], [4, 3]))
    assert result.by_signal() == {"s_x.x_max": [(1, 2, "good")], "s_y.y_max": [(1, 4, "good")]}


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (gateway('count = 2\nwindow = "1s"'), "either"),
        (gateway(point='unit = "deg"'), "is an angle"),
        (gateway('carry = "y"'), "no point 'y'"),
        (gateway('window = "30d"'), "coarser `tick`"),
        (gateway("resolution = 1e12"), "cannot be worked out"),
    ],
)
def test_mistakes_are_refused(toml, message):
    with pytest.raises(UserError, match=message):
        run(toml)
