import math
from fractions import Fraction
from itertools import accumulate, pairwise
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.replays import NAN, batch_of, run
from swinggate_common.errors import UserError
from tests.support.parity import assert_same_on_micropython

BOUNDED = ("strict", "fitted")
YEAR_MS = 365 * 86400 * 1000


def gateway(deviation=1, door="strict", point="resolution = 1, exact = true", source="", **keys):
    return f"""
        [[input]]
        type = "external"
        name = "a"
        points.x = {{ {point} }}
        {source}
        [[action]]
        type = "door"
        door = "{door}"
        deviation = {deviation}
        {"".join(f"{key} = {value!r}{chr(10)}" for key, value in keys.items())}
    """


def compress(values, times=None, block_rows=64, **keys):
    return run(gateway(**keys), block_rows, a=batch_of(times or range(len(values)), values))


def worst_error(times, values, points, minimum=0):
    """Exact, and independent of the product's own measure. The times rise."""
    kept = [(Fraction(ms), Fraction(str(value))) for ms, value, _ in points]
    assert (kept[0][0], kept[-1][0]) == (times[0], times[-1])
    lines = iter(pairwise([kept[0], *kept]))
    (start, low), (end, high) = next(lines)
    worst = 0
    for time, value in zip(times, values, strict=True):
        while time > end:
            (start, low), (end, high) = next(lines)
        if time == end or time - start > minimum:
            line = high if time == end else low + (high - low) * (time - start) / (end - start)
            worst = max(worst, abs(Fraction(str(value)) - line))
    return worst


rises = st.integers(-4, 4) | st.integers(-300, 300) | st.integers(-(2**32), 2**32) | st.just(0)
pauses = st.sampled_from([1, 1, 1, 10]) | st.integers(1, 10**6) | st.integers(1, 2**31) | st.just(YEAR_MS)


@st.composite
def signals(draw):
    """Mostly calm, so that long lines form, with the odd leap in time or value."""
    count = draw(st.integers(1, 90))
    calm_rise, calm_pause = draw(st.sampled_from([2, 9, 500, 10**6])), draw(st.sampled_from([1, 1000, 10**7]))
    random = draw(st.integers(0, 2**32).map(Random))
    steps = [random.randint(-calm_rise, calm_rise) for _ in range(count)]
    waits = [random.randint(1, calm_pause) for _ in range(count)]
    for at, rise, pause in draw(st.lists(st.tuples(st.integers(0, count - 1), rises, pauses), max_size=5)):
        steps[at], waits[at] = rise, pause
    values = accumulate(steps, lambda total, step: min(2**31 - 1, max(-(2**31), total + step)), initial=0)
    return list(accumulate(waits)), list(values)[1:]


deviations = st.sampled_from(["0.3", "1", "2.5", "7.77", "640", "1500000"])


@settings(max_examples=300)
@given(signals(), deviations, st.sampled_from(BOUNDED), st.integers(1, 70))
def test_the_deviation_holds_at_any_block_size(signal, deviation, door, block_rows):
    times, values = signal
    points = compress(values, times, block_rows, deviation=deviation, door=door).points("a.x")
    assert worst_error(times, values, points) <= Fraction(deviation)
    assert points == compress(values, times, 128, deviation=deviation, door=door).points("a.x")
    assert door == "fitted" or {(ms, value) for ms, value, _ in points} <= set(zip(times, values, strict=True))


@settings(max_examples=150)
@given(signals(), deviations, st.sampled_from(BOUNDED), st.integers(0, 2000), st.integers(1, 5000))
def test_intervals(signal, deviation, door, minimum, more):
    times, values = signal
    maximum = minimum + more
    keys = {"min_interval": f"{minimum}ms", "max_interval": f"{maximum}ms"}
    result = compress(values, times, 7, deviation=deviation, door=door, **keys)
    assert worst_error(times, values, result.points("a.x"), minimum) <= Fraction(deviation)
    for start, end in pairwise(result.times("a.x")):
        assert not [time for time in times if start + maximum <= time < end]
    assert result.counters("door")["inside min_interval"] == result.simulation.meters["a.x"].exempt


@settings(max_examples=60)
@given(st.lists(st.decimals(-50, 50, places=6), min_size=1, max_size=60), st.sampled_from(BOUNDED))
def test_the_deviation_holds_against_unrounded_values(decimals, door):
    values = [float(total / 40) for total in accumulate(decimals)]
    points = compress(values, deviation=0.7, door=door, point="").points("a.x")
    assert worst_error(range(len(values)), values, points) <= Fraction("0.7")


@pytest.mark.parametrize("door", [*BOUNDED, "classic"])
def test_extremes_are_the_same_on_micropython(mpy32, door):
    random = Random(5)
    values, times = [], []
    for _ in range(300):
        level = random.choice([0, 2**31 - 1, -(2**31), random.randint(-(2**31), 2**31)])
        noise, slope = random.choice([0, 3, 1000, 10**7]), random.choice([0, 1, -70, 10**5, -(10**7)])
        pause = random.choice([1, 1000, 10**6, 10**8])
        for step in range(random.randint(1, 60)):
            values.append(min(2**31 - 1, max(-(2**31), level + slope * step + random.randint(-noise, noise))))
            times.append((times[-1] if times else 0) + random.randint(1, pause))
        times[-1] += random.choice([0, 0, YEAR_MS, -5000])
        values[-1] = random.choice([values[-1], values[-1], NAN, None])
    for deviation in (0.4, 2.5, 900, 5_000_000):
        assert_same_on_micropython(mpy32, lambda: compress(values, times, 16, deviation=deviation, door=door))  # noqa: B023


def test_a_hundred_thousand_samples_allocate_nothing(mpy32):
    values = [round(900 * math.sin(at / 50) + at * 7919 % 23) for at in range(100_000)]
    result = assert_same_on_micropython(mpy32, lambda: compress(values, deviation=12))
    assert result.adapter("door").processed == 100_000


def test_classic_matches_streampipes():
    times, values = [0, 50, 200, 270, 300, 900, 1100, 1250], [50, 50, 100, 140, 250, 500, 800, 1600]
    result = compress(values, times, deviation=10, door="classic", min_interval="100ms", max_interval="500ms")
    assert [point[:2] for point in result.points("a.x")] == [(0, 50), (270, 140), (900, 500), (1100, 800), (1250, 1600)]


def test_classic_matches_iotdb():
    sine = [10 * math.sin(math.radians(degrees)) for degrees in range(100)]
    keys = {"deviation": 0.01, "door": "classic", "point": ""}
    assert compress(sine, **keys).times("a.x") == [0, 16, 26, 34, 41, 48, 55, 61, 67, 73, 79, 85, 91, 97, 99]
    whole = [0, 5, 6, 11, 12, 17, 18, 23, 24, 30, 31, 36, 37, 44, 45, 53, 54, 64, 65, 89, 90, 91, 99]
    assert compress([int(value) for value in sine], **keys).times("a.x") == whole


@pytest.mark.parametrize(
    ("times", "values", "keys", "kept"),
    [
        (None, [0, 1, -1, -1], {}, [0, 1, 3]),
        ([0, 1, 10], [0, 100, 0], {"max_interval": "10ms"}, [0, 10]),
        (None, [0, 100, 0, 0, 0, 50], {"min_interval": "2ms"}, [0, 4, 5]),
        ([0, 6, 7, 12, 13, 18], [0, 0, 50, 0, 90, 0], {"min_interval": "5ms"}, [0, 6, 7, 12, 13, 18]),
    ],
)
def test_classic_keeps_the_textbook_quirks(times, values, keys, kept):
    assert compress(values, times, door="classic", **keys).times("a.x") == kept


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"deviation": -10}, "deviation"),
        ({"deviation": 0}, "deviation"),
        ({"min_interval": "-100ms"}, "min_interval"),
        ({"min_interval": "1000ms", "max_interval": "500ms"}, "max_interval"),
        ({"deviation": 0.4, "point": "resolution = 1"}, "resolution"),
    ],
)
def test_impossible_settings_are_refused(keys, named):
    with pytest.raises(UserError, match=named):
        compress([0], **keys)


@pytest.mark.parametrize("door", BOUNDED)
class TestFaultsFromTheField:
    def test_a_flush_after_any_prefix_holds_the_deviation(self, door):
        values = [0, 3, -3, 4, 4, -2, 6]
        for end in range(1, len(values) + 1):
            assert worst_error(range(end), values[:end], compress(values[:end], door=door).points("a.x")) <= 1

    def test_no_needless_point_is_kept(self, door):
        assert compress([0, 0, 0, 10, 20, 30], door=door).times("a.x") == [0, 2, 5]

    def test_the_end_of_a_ramp_is_kept(self, door):
        assert compress([0, 10, 20, 30], door=door).points("a.x")[-1] == (3, 30, "good")

    def test_the_maximum_does_not_turn_a_step_into_a_ramp(self, door):
        assert 9 in compress([0, 0, 307, 307], [0, 9, 10, 11], door=door, max_interval="10ms").times("a.x")

    def test_the_maximum_does_not_erase_a_spike(self, door):
        assert compress([0, 100, 0], [0, 1, 10], door=door, max_interval="10ms").times("a.x") == [0, 1, 10]

    def test_a_nan_does_not_mute_the_stream(self, door):
        assert compress([NAN, 0, 100, 0], door=door).values("a.x") == [None, 0, 100, 0]

    def test_a_far_future_time_does_not_mute_the_stream(self, door):
        result = compress([0, 0, 50, 0], [0, 10**9, 1, 2], door=door)
        assert result.points("a.x") == [(0, 0, "good"), (10**9, 0, "good"), (1, 50, "suspect_time"), (2, 0, "good")]
        assert result.counters("door")["times not rising"] == 1

    def test_the_minimum_spaces_points_and_counts_the_rest(self, door):
        values = [100 * (at % 2) for at in range(23)]
        result = compress(values, range(0, 15 * 23, 15), door=door, min_interval="60ms")
        kept = result.times("a.x")
        assert all(later - earlier > 60 for earlier, later in pairwise(kept[:-1]))
        assert result.counters("door")["inside min_interval"] == len(values) - len(kept)

    def test_a_steady_value_shows_signs_of_life(self, door):
        result = compress([5] * 601, range(0, 601_000, 1000), door=door, max_interval="300s")
        assert result.times("a.x") == [0, 300_000, 600_000]

    def test_a_bad_sample_leaves_a_gap(self, door):
        assert [quality for *_, quality in compress([5, NAN, NAN, 5], door=door).points("a.x")] == [
            "good",
            "bad",
            "good",
        ]

    def test_silence_leaves_a_gap(self, door):
        points = compress([4, 4, 4], [0, 1000, 61_000], door=door, source='timeout = "5s"').points("a.x")
        assert points == [(0, 4, "good"), (1000, 4, "good"), (6000, None, "bad|silent"), (61_000, 4, "good")]


def test_a_value_that_does_not_fit_is_flagged():
    assert compress([1, 2**31, 1]).points("a.x")[1] == (1, None, "bad|over_range")


def test_a_step_signal_holds_its_value():
    result = compress([0, 1, 0, 5, 6, 5, 9, 9], point='resolution = 1, exact = true, interpolation = "step"')
    assert [point[:2] for point in result.points("a.x")] == [(0, 0), (3, 5), (6, 9), (7, 9)]


def test_text_keeps_each_change():
    assert compress(["a", "a", "b", "b", "a", "a"], point='kind = "text"').times("a.x") == [0, 2, 4, 5]


def test_no_line_of_an_angle_spans_half_a_turn():
    values = compress(list(range(360)), point='unit = "deg"').values("a.x")
    assert all(later - earlier < 180 for earlier, later in pairwise(values))


def test_carried_points_go_with_each_kept_one(mpy32):
    toml = gateway(carry="y", source="points.y = {}")
    batch = batch_of(range(80), [abs(at - 40) * 9 for at in range(80)], [at + 0.5 for at in range(80)])
    result = assert_same_on_micropython(mpy32, lambda: run(toml, 8, a=batch))
    assert result.points("a.y") == [(0, 0.5, "good"), (40, 40.5, "good"), (79, 79.5, "good")]


@pytest.mark.parametrize("door", ["strict", "fitted", "classic"])
def test_every_sample_that_a_filter_flags_suspect_time_is_kept(mpy32, door):
    toml = gateway(
        door=door, source='points.clock.resolution = 1\n[[filter]]\ntype = "time"\npoint = "clock"\nunit = "1s"'
    )
    batch = batch_of(range(0, 6000, 1000), [5] * 6, range(60, 0, -10))
    result = assert_same_on_micropython(mpy32, lambda: run(toml, a=batch))
    assert [quality for _, _, quality in result.points("a.x")] == ["good"] + ["suspect_time"] * 5
