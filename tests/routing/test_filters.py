import random

import pytest

from rigs.replays import NAN, batch_of, run
from swinggate_common.errors import UserError
from tests.routing.gateways import TANK, Live, plan_of
from tests.support.parity import assert_same_on_micropython


def levels(toml, values, times=None):
    batch = batch_of(times or range(0, 1000 * len(values), 1000), values, [1] * len(values))
    return run(f"{TANK}[[filter]]\n{toml}", tank=batch).points("tank.level")


def clocked(counts, times, keys="", point=""):
    toml = f"""
        input = [{{ type = "external", name = "a", points = {{ clock = {{ {point} }}, x = {{}} }} }}]
        filter = [{{ type = "time", point = "clock", {keys or 'unit = "1ms"'} }}]"""
    result = run(toml, a=batch_of(times, counts, [1] * len(counts)))
    return [(time, quality) for time, _, quality in result.points("a.x")]


@pytest.mark.parametrize(
    ("flag", "under", "over"),
    [
        ("bad", (None, "bad|under_range"), (None, "bad|over_range")),
        ("suspect", (0.99, "suspect|under_range"), (2.01, "suspect|over_range")),
        ("alarm", (0.99, "alarm_low"), (2.01, "alarm_high")),
    ],
)
def test_range_flags_only_what_is_outside(flag, under, over):
    found = levels(f'type = "range"\nmin = 0.995\nmax = 2\nflag = "{flag}"', [0.99, 1, 2, 2.01, NAN])
    assert [point[1:] for point in found] == [under, (1, "good"), (2, "good"), over, (None, "bad")]


def test_flatline_lasts_until_the_value_moves_and_a_bad_one_restarts_it():
    values = [5, 5.1, 4.9, 5, 5.11, 5.11, NAN, 5.11, 5.11, 5.11]
    found = levels('type = "flatline"\nduration = "2s"\ntolerance = 0.1', values)
    assert [at for at, point in enumerate(found) if point[2] == "suspect|flatline"] == [2, 3, 9]


def test_flatline_waits_longer_than_an_era():
    day = 86_400_000
    found = levels('type = "flatline"\nduration = "20d"\nflag = "bad"', [1, 1, 1], [0, 20 * day - 1, 20 * day])
    assert [quality for *_, quality in found] == ["good", "good", "bad|flatline"]


@pytest.mark.parametrize(("by", "ms"), [("-2s", -2000), ("30d", 30 * 86_400_000), ("250us", 0.25)])
def test_shift_moves_times(by, ms):
    assert [time for time, *_ in levels(f'type = "shift"\nby = "{by}"', [1, 2])] == [ms, 1000 + ms]


def test_a_sensor_clock_replaces_the_jitter_of_arrival():
    assert clocked([7000, 7100, 7200], [50, 190, 251]) == [(50, "good"), (150, "good"), (250, "good")]


def test_a_sensor_clock_counts_for_weeks_at_the_default_resolution():
    assert clocked([2_000_000_000, 2_000_000_100], [0, 130]) == [(0, "good"), (100, "good")]


def test_a_wrap_is_seamless_and_a_reset_anchors_anew():
    found = clocked([65500, 64, 164, 3, 103], [0, 110, 220, 900, 1010], 'unit = "1ms", wrap = 65536')
    assert found == [(0, "good"), (100, "good"), (200, "good"), (900, "suspect_time"), (1000, "good")]


def test_a_32_bit_clock_wraps_and_keeps_its_fractions_of_a_tick():
    counts = [(2**32 - 2000 + 1500 * step) % 2**32 for step in range(5)]
    found = clocked(counts, [0] * 5, 'unit = "1us", wrap = 4294967296', "resolution = 1, centre = 2147483648")
    assert found == [(ms, "good") for ms in (0, 1, 3, 4, 6)]


def test_a_bad_or_wild_clock_keeps_the_arrival_time_and_says_so():
    found = clocked([0, NAN, None, 300, 9e8, 500, 600], [0, 110, 210, 310, 410, 510, 620])
    assert [time for time, _ in found] == [0, 110, 210, 300, 410, 510, 610]
    assert [quality for _, quality in found][1:6] == ["bad_time", "bad_time", "good", "suspect_time", "suspect_time"]


@pytest.mark.parametrize(
    "keys",
    [
        'type = "range"\nmax = 9',
        'type = "flatline"\nduration = "1h"',
        'type = "shift"\nby = "1s"',
        'type = "time"\npoint = "flow"\nunit = "1s"',
    ],
)
def test_what_passes_a_stopped_filter_is_bad(keys):
    live = Live(f'{TANK}[[filter]]\nname = "f"\n{keys}')
    router = live.host.gateway.router
    router.stop_adapter(live.adapter("f"), 0, 0)
    live.push(5, "tank", level=1, flow=5)
    router.start_adapter(live.adapter("f"))
    live.push(6, "tank", level=1, flow=6)
    assert [value for _, _, value, _ in live.points] == [None, None, 1, 6]
    assert live.adapter("f").skipped == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('type = "range"', r"filter\[1\].max: missing"),
        ('type = "range"\nmin = 2\nmax = 1', "below `min`"),
        ('type = "range"\nmin = 1e12', "coarser `resolution`"),
        ('type = "shift"\nby = "1s"\nsignals = "tank.level"', "'tank.flow' would move too"),
        ('type = "time"\npoint = "flw"\nunit = "1s"', "Did you mean 'flow'"),
        ('type = "time"\npoint = "level"\nunit = "1ms"\nwrap = 4294967296', "wrap: .* `resolution`"),
    ],
)
def test_mistakes_name_the_key(keys, message):
    with pytest.raises(UserError, match=message):
        plan_of(f"{TANK}[[filter]]\n{keys}")


def test_filters_agree_at_any_block_size_and_on_micropython(mpy32):
    toml = """
        filter = [
            { type = "flatline", signals = "a.x", duration = "30ms", tolerance = 3 },
            { type = "range", signals = "a.x", min = -2000000000, max = 5, flag = "alarm" },
            { type = "time", point = "clock", unit = "1us", wrap = 4294967296, max_skew = "40ms" },
            { type = "shift", by = "-7d" },
        ]
        [[input]]
        type = "external"
        name = "a"
        timeout = "50ms"
        points = { clock = { resolution = 1, centre = 2147483648 }, x = { resolution = 1 } }"""
    chance = random.Random(1)
    times = sorted(chance.sample(range(2**29 - 4000, 2**29 + 4000), 500))
    counts = [chance.choice([((time - 2**29) * 1010) % 2**32] * 20 + [NAN, 0, 2**31]) for time in times]
    values = [chance.choice([0, 1, 2, 3] * 4 + [9, NAN, None, 2**31 - 1, -(2**31)]) for _ in times]
    batch = batch_of(times, counts, values)
    result = assert_same_on_micropython(mpy32, lambda: run(toml, a=batch))
    assert result.by_signal() == run(toml, block_rows=1, a=batch).by_signal()
    assert all(result.counters(name)[counter] for name, counter in (("flatline", "flat"), ("time", "anchored anew")))
