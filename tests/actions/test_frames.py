"""The concentrator, seen through calculations."""

import random
from collections import defaultdict
from fractions import Fraction

import pytest

from rigs.replays import NAN, batch_of, gateway_of, run
from swinggate.actions.concentrator import Concentrator
from swinggate.core.block import FIRST, POINTS
from swinggate_common.errors import UserError
from swinggate_host.adapters.concentrating import Concentrating
from tests.support.parity import assert_same_on_micropython

ERA = 1 << 29


def gateway(action, expression="a.x", point="resolution = 1", source="", top=""):
    inputs = "".join(
        f'[[input]]\ntype = "external"\nname = "{name}"\n{source}\npoints.x = {{ {point} }}\n' for name in "ab"
    )
    return f'{top}\n{inputs}[[action]]\ntype = "calculation"\nname = "c"\n{action}\npoints.y = "{expression}"\n'


def counted(result):
    return {name: count for name, count in result.counters("c").items() if count and name != "frames"}


class Indexes(Concentrator):
    """As a plug-in would be written."""

    def process_frame(self, frame, index):
        if frame.rows[frame.rows[FIRST] + POINTS] < 0:
            raise ValueError("negative")
        at = self.add_result() + POINTS
        self.results.rows[at] = index
        self.results.rows[at + 1] = 0


class IndexesSettings(Concentrating):
    def plan(self, builder):
        signals = self.select(builder)
        results = self.add_results(builder, "c", signals)
        builder.add_signal(results, "y", Fraction(1))
        self.add_concentrator(builder, f"{__name__}.Indexes", signals, results)


def indexes(times, values=None, top="", **keys):
    file = gateway_of(gateway("", top=top))
    file.entries[2].settings = IndexesSettings(type="plugin", signals="a", **keys)
    return run(file, allow_errors=values is not None, a=batch_of(times, values or [0] * len(times)))


@pytest.mark.parametrize("top", ["", 'tick = "1us"'])
@pytest.mark.parametrize("times", [[0, 16, 33, 50, 983, 1000], [0, 17, 33, 50, 983, 1000]])
def test_sixty_frames_a_second_from_millisecond_times(times, top):
    result = indexes([3 * 86_400_000 + time for time in times], top=top, frame_rate=60)
    assert result.values("c.y") == [0, 1, 2, 3, 59, 0]
    assert not counted(result)


def test_a_failing_frame_leaves_a_gap_and_the_action_restarts():
    result = indexes([0, 100, 200, 9000, 9100], [0, -1, -1, 0, 0], frame_rate=10, early=False)
    assert [quality for *_, quality in result.points("c.y")][:2] == ["good", "bad|stopped"]
    assert result.adapter("c").running
    assert counted(result) == {"failed frames": 2}


def test_a_fast_clock_costs_one_reading():
    result = run(gateway('frame_rate = 1\nlead = "5s"'), a=batch_of([0, 1_800_000, 1000, 2000], [1, 2, 3, 4]))
    assert result.points("c.y") == [(0, 1, "good"), (1000, 3, "good"), (2000, 4, "good")]
    assert counted(result) == {"readings from the future": 1}


def test_a_slow_frame_takes_readings_from_all_its_span():
    toml = gateway('frame_interval = "1m"\ndownsample = "mean"')
    result = run(toml, a=batch_of([1000, 30_000, 59_999, 61_000], [1, 2, 9, 7]))
    assert result.points("c.y") == [(0, 4, "good"), (60_000, 7, "good")]


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ('downsample = "last"', [9]),
        ('downsample = "closest"', [None]),
        ('downsample = "best"', [2]),
        ('downsample = "mean"', [5]),
        ('downsample = "mean"\nalign = "nearest"', [3, 9]),
    ],
)
def test_downsampling(keys, wanted):
    batch = batch_of([40, 10, 20, 70], [4, NAN, 2, 9], arrivals=[80] * 4)
    assert run(gateway(f"frame_rate = 10\n{keys}"), a=batch).values("c.y") == wanted


@pytest.mark.parametrize(("angles", "mean"), [([358, 4], 1), ([2, 354], 358), ([178, -174], -178), ([-10, 20], 5)])
def test_the_mean_of_angles_goes_the_short_way(angles, mean):
    toml = gateway('frame_rate = 1\ndownsample = "mean"', point='unit = "deg"')
    assert run(toml, a=batch_of([0, 1], angles)).values("c.y") == [mean]


def test_a_mean_is_exact_at_any_size(mpy32):
    chance = random.Random(1)
    values = [chance.choice([-(2**31), 2**31 - 1, chance.randint(-(2**31), 2**31 - 1)]) for _ in range(400)]
    toml = gateway('frame_rate = 250\ndownsample = "mean"')
    result = assert_same_on_micropython(mpy32, lambda: run(toml, a=batch_of(range(400), values)))
    assert result.values("c.y") == [(sum(values[at : at + 4]) + 2) // 4 for at in range(0, 400, 4)]


def test_early_publication_waits_for_the_frame_before():
    batch = batch_of([0, 200, 100, 200], [1, 3, 2, 4], arrivals=[150, 200, 210, 220])
    result = run(gateway('frame_rate = 10\nlag = "150ms"'), a=batch)
    assert result.values("c.y") == [1, 2, 3]
    assert counted(result) == {"readings after their frame": 1}
    assert run(gateway('frame_rate = 10\nlag = "150ms"\nearly = false'), a=batch).values("c.y") == [1, 2, 4]


def test_open_frames_are_bounded():
    toml = gateway("frame_rate = 10\nopen_frames = 2", "a.x + b.x")
    b = batch_of([0, 100, 300], [10, 20, 30], arrivals=[250, 310, 320])
    result = run(toml, a=batch_of([100, 200, 300], [1, 2, 3]), b=b)
    assert result.values("c.y") == [None, None, 33]
    wanted = {"readings with no room": 1, "frames pushed out": 1, "readings after their frame": 1}
    assert counted(result) == wanted | {"incomplete frames": 2}


@pytest.mark.parametrize("lag", ["10ms", "5s"])
def test_silent_inputs_leave_one_gap(lag):
    toml = gateway(f'frame_rate = 10\nlag = "{lag}"', "a.x + b.x", source='timeout = "250ms"')
    batch = batch_of([0, 100, 2000], [1, 2, 3])
    result = run(toml, a=batch, b=batch)
    assert result.points("c.y") == [(0, 2, "good"), (100, 4, "good"), (200, None, "bad|silent"), (2000, 6, "good")]


def shuffled(chance, start, count):
    times = [start + 50 * frame // 3 for frame in range(count) if chance.random() < 0.95 and not 100 < frame < 130]
    rows = sorted((time + chance.choice([*range(-30, 95), 150, -200]), time) for time in times)
    return [time for _, time in rows], [chance.randint(0, 999) for _ in rows], [arrival for arrival, _ in rows]


@pytest.mark.parametrize("start", [1000, (ERA - 1000) // 50 * 50, 40 * ERA // 50 * 50])
def test_frames_match_a_plain_model_at_any_block_size(mpy32, start):
    chance = random.Random(start)
    inputs = {name: shuffled(chance, start, 200) for name in "ab"}
    frames, discards = defaultdict(list), defaultdict(int)
    for times, values, arrivals in inputs.values():
        for time, value, arrival in zip(times, values, arrivals, strict=True):
            if arrival - time > 100 or time - arrival > 50:
                discards["late readings" if arrival > time else "readings from the future"] += 1
            else:
                frames[round(round(time * 0.06) / 0.06)].append(value)
    batches = {name: batch_of(times, values, arrivals=arrivals) for name, (times, values, arrivals) in inputs.items()}
    toml = gateway('frame_rate = 60\nlag = "100ms"\nlead = "50ms"', "a.x + b.x", "resolution = 1, min = 0, max = 999")
    result = assert_same_on_micropython(mpy32, lambda: run(toml, **batches))
    wanted = [(time, sum(values) if len(values) == 2 else None) for time, values in sorted(frames.items())]
    assert [point[:2] for point in result.points("c.y")] == wanted
    assert counted(result) == discards | {"incomplete frames": sum(value is None for _, value in wanted)}
    assert run(toml, 1, **batches).by_signal() == result.by_signal()


def test_collections_and_points_that_build_on_others():
    toml = gateway('frame_rate = 1\ngroup_by = "asset"\npoints.twice = "2 * x"', "twice + 1")
    result = run(toml, a=batch_of([0], [1]), b=batch_of([0], [5]))
    assert (result.values("c_a.y"), result.values("c_b.y")) == ([3], [11])


def test_actions_feed_actions():
    toml = gateway("", "s.x_max + d.y", source='period = "100ms"')
    toml += '[[action]]\ntype = "statistics"\nname = "s"\nsignals = "a"\n'
    toml += '[[action]]\ntype = "calculation"\nname = "d"\nframe_rate = 1\ndownsample = "last"\npoints.y = "b.x"\n'
    batch = batch_of(range(0, 4000, 100), list(range(40)))
    result = run(toml, a=batch, b=batch)
    assert result.values("c.y") == [None, 9 + 19, 19 + 29, 29 + 39, None]
    assert run(toml, 1, a=batch, b=batch).by_signal() == result.by_signal()


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (gateway(""), "frame_rate: missing"),
        (gateway('frame_rate = 1\nframe_interval = "1s"'), "either"),
        (gateway("frame_rate = 2000", top='tick = "1ms"'), "finer `tick`"),
        (gateway('frame_rate = 1\nlag = "30d"'), "coarser `tick`"),
        (gateway("frame_rate = 1", "x"), "Say which"),
        (gateway("frame_rate = 1", "2"), "no expression reads a signal"),
        (gateway("frame_rate = 1", "c.y"), "routing cycle"),
    ],
)
def test_mistakes_are_refused(toml, message):
    with pytest.raises(UserError, match=message):
        run(toml)
