"""The promises, on real recordings with their own times."""

from bisect import bisect_right
from fractions import Fraction
from math import lcm

import pytest

from bench import compression
from rigs.replays import finish
from rigs.signals import peer_results, read_signal, replay_signal
from swinggate.actions.door.state import LOOKAHEAD
from swinggate.core.clock import TICK_BITS
from swinggate_common.units import power_of_ten_within
from tests.support.parity import assert_same_on_micropython

SIGNALS = range(16)


def cases_of(recordings, number):
    rows = peer_results(recordings)[3 * number : 3 * number + 3]
    (name,) = {row["signal"] for row in rows}
    return name, recordings / "signals" / f"{name}.csv", [row["deviation"] for row in rows]


def assert_holds(times, values, points, deviation):
    """In whole numbers, so nothing is rounded."""
    kept_times = [round(ms) for ms, _, _ in points]
    assert (kept_times[0], kept_times[-1]) == (times[0], times[-1])
    kept = [Fraction(str(value)) for _, value, _ in points]
    scale = lcm(deviation.denominator, *{value.denominator for value in (*values, *kept)})
    kept, limit = [int(value * scale) for value in kept], int(deviation * scale)
    for time, value in zip(times, values, strict=True):
        end = min(bisect_right(kept_times, time), len(kept) - 1)
        run = kept_times[end] - kept_times[end - 1]
        line = kept[end - 1] * run + (kept[end] - kept[end - 1]) * (time - kept_times[end - 1])
        assert abs(value.numerator * (scale // value.denominator) * run - line) <= limit * run


def unbounded_points(times, values, deviation, lookahead=LOOKAHEAD):
    """What the strict door would keep if no number could overflow."""
    kept, anchor = 1, 0
    while anchor < len(times) - 1:
        low, high, best, at = -float("inf"), float("inf"), anchor, anchor + 1
        while at < len(times) and low <= high and at - best <= lookahead:
            run, rise = times[at] - times[anchor], values[at] - values[anchor]
            if low <= rise / run <= high:
                best = at
            low, high, at = max(low, (rise - deviation) / run), min(high, (rise + deviation) / run), at + 1
        kept, anchor = kept + 1, best
    return kept


@pytest.mark.parametrize("number", SIGNALS)
def test_the_deviation_holds_and_overflow_costs_few_points(recordings, number):
    name, path, deviations = cases_of(recordings, number)
    times, written = read_signal(recordings, name)
    values = list(map(Fraction, written))
    for deviation in deviations:
        for door in ("fitted", "strict"):
            result = finish(replay_signal(path, deviation, door, compiled=True))
            assert_holds(times, values, result.points("value"), Fraction(deviation))
            assert result.simulation.meters["value"].max_error <= float(deviation)
        (signal,) = result.simulation.plan.builder.signals
        assert signal.resolution >= power_of_ten_within(Fraction(deviation) / 64)
        ideal = unbounded_points(times, list(map(float, written)), float(deviation))
        eras = int(Fraction(times[-1] - times[0], 1000) / result.simulation.plan.builder.tick) >> TICK_BITS
        assert len(result.points("value")) <= 1.05 * ideal + eras


@pytest.mark.parametrize("number", SIGNALS)
def test_micropython_writes_the_same_frames(recordings, mpy32, number):
    _, path, deviations = cases_of(recordings, number)
    for door in ("strict", "fitted", "classic"):
        assert_same_on_micropython(mpy32, lambda: replay_signal(path, deviations[1], door, block_rows=64))  # noqa: B023


def test_fewer_points_than_streampipes_and_fewer_bytes_than_deltas_in_zstandard(recordings):
    measured = compression.measure(recordings)
    assert measured["points"] >= 1.30
    assert measured["bytes"] >= 1.25
