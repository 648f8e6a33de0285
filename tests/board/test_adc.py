"""The ADC input, on the simulated board."""

from fractions import Fraction

import numpy as np
import pytest

from rigs.footprints import ROUNDS
from rigs.hosts import EXAMPLES, SimulatedHost, board_files, emulated, plan_of, ramp
from swinggate.outputs.protocol import EVERY_ADAPTER, FLUSH, START, STOP_ADAPTER
from swinggate.quality import BAD, MISSED, OVER_RANGE, STOPPED, UNDER_RANGE
from swinggate_common.errors import UserError
from swinggate_host.wire.frames import Health

CURVE = [[-50, 7], [-1, 0], [500.5, 3], [520, 80], [2000, 80], [3000, -20], [5000, 0], [6000, 1]]


def gateway(period="10ms", points="a = {pin = 26}", board="pico", keys="", rest=""):
    return f'board = "{board}"\n[[input]]\ntype = "adc"\nperiod = "{period}"\n{keys}\n[input.points]\n{points}\n{rest}'


def finished(host, seconds):
    host.run(seconds)
    host.order(FLUSH, EVERY_ADAPTER)
    host.run(0.5)
    return host


def readings(counts, **settings):
    """(value, flags) for each of these conversions."""
    host = finished(SimulatedHost(gateway("100ms", **settings), adc=counts, pass_seconds=0.05), len(counts) / 10)
    return [point[1:] for point in host.points()[: len(counts)]]


def test_the_example_holds_its_deviation():
    counts = (2000 + np.random.default_rng(1).normal(0, 6, 2000).cumsum()).astype(int).tolist()
    host = finished(SimulatedHost((EXAMPLES / "pico_adc.toml").read_text(), adc=np.repeat(counts, ROUNDS)), 10)
    ticks, values, flags = np.array(host.points()).T
    line = np.interp(ticks[0] + 10 * np.arange(1000), ticks, values)
    assert not flags.any() and len(ticks) < 500
    assert abs(line - counts[:1000]).max() <= 8


@pytest.mark.parametrize(
    ("period", "ticks", "oversample"),
    [("10ms", 10, 1), ("20ms", 20, 8), ("5ms", 5, 1), ("1ms", 1, 4), ("333us", 333, 1)],
)
def test_each_pin_is_sampled_on_the_grid(period, ticks, oversample):
    points = "a = {pin = 28}\nb = {pin = 26}\nc = {pin = 27}"
    toml = gateway(period, points, keys=f"oversample = {oversample}")
    host = finished(SimulatedHost(toml, adc=lambda pin, seconds: 1000 * (pin - 26) + 1000 * seconds), 0.4)
    tick = host.hello.description.tick_ns / 1e9
    for channel, base in enumerate((2000, 0, 1000)):
        times, values, flags = np.array(host.points(channel)).T
        assert set(np.diff(times)) == {ticks} and not (times % ticks).any() and not flags.any()
        assert abs(values - base - 1000 * tick * times).max() <= 1 + 1000 * tick * ticks / oversample


@pytest.mark.parametrize("period", ["100ms", "1ms"])
def test_oversampling_keeps_the_fraction(period):
    host = finished(SimulatedHost(gateway(period, keys="oversample = 4"), adc=[10, 11, 11, 11]), 0.2)
    assert {value for _, value, _ in host.points()} == {10.75}


@pytest.mark.parametrize(("board", "ticks"), [("pico2", 10), ("pico", 10), ("pico", 1)])
def test_a_stall_leaves_a_gap_and_a_count(board, ticks):
    host = SimulatedHost(gateway(f"{ticks}ms", board=board), adc=ramp)
    host.run(0.5)
    host.board.stall(1.2)
    points = finished(host, 0.5).points()
    (gap,) = [at for at, point in enumerate(points) if point[2]]
    assert points[gap][::2] == (points[gap - 1][0] + ticks, BAD | MISSED)
    assert host.health().adapters[0].counters["missed"] == (points[gap + 1][0] - points[gap][0]) / ticks > 50
    assert all(-1 <= value - time <= ticks for time, value, flags in points if not flags)


@pytest.mark.parametrize("period", ["10ms", "1ms"])
def test_a_stopped_input_misses_nothing(period):
    host = SimulatedHost(gateway(period), adc=ramp)
    for order in (STOP_ADAPTER, START):
        host.run(0.5)
        host.order(order, 0)
    points = finished(host, 0.5).points()
    assert [flags for _, _, flags in points if flags] == [BAD | STOPPED]
    assert points[-1][0] > 1400 and host.health().adapters[0].counters["missed"] == 0
    assert all(0 <= value - time + 1 <= 6 for time, value, flags in points if not flags)


@pytest.mark.parametrize(
    ("point", "resolution", "value_of"),
    [
        ("volts = true", "0.0001", lambda counts: counts * Fraction(33, 40960)),
        ("calibration = [[100, 50], [4000, -17.3]]", "0.01", lambda counts: 50 - (counts - 100) * Fraction(673, 39000)),
        ("calibration = [[0, 0], [3, 1]], resolution = 0.00001", "0.00001", lambda counts: Fraction(counts, 3)),
        (f"calibration = {CURVE[::-1]}", "0.001", lambda counts: np.interp(counts, *np.array(CURVE).T)),
        (
            "calibration = [[1000, 0], [2000, 10], [3000, 40]]",
            "0.01",
            lambda counts: max((counts - 1000) / 100, 10 + (counts - 2000) * 0.03),
        ),
        ("resolution = 10", "10", lambda counts: counts),
    ],
)
def test_values_are_rounded_to_the_nearest_step(point, resolution, value_of):
    counts = list(range(0, 4095, 13))
    for each, (value, flags) in zip(counts, readings(counts, points=f"a = {{pin = 26, {point}}}"), strict=True):
        assert not flags and abs(value - value_of(each)) <= 0.51 * float(resolution)


def test_a_pico_follows_a_curve_beside_a_line(pico):
    points = f"a = {{pin = 26, calibration = {CURVE}}}\nb = {{pin = 27, volts = true}}"
    counts = [each for each in (100, 510, 1000, 2500, 4000) for _ in "ab"]
    with emulated(pico, board_files(plan_of(gateway("100ms", points))), counts=counts) as host:
        host.wait_for(Health)
        finished(host, 0.6)
    expected = np.interp(counts[::2], *np.array(CURVE).T)
    assert [value for _, value, _ in host.points(0)[:5]] == pytest.approx(expected, abs=0.001)
    assert host.points(1)[4][1] == pytest.approx(4000 * 3.3 / 4096, abs=0.0001)


def test_a_clipped_voltage_is_flagged():
    assert [flags for _, flags in readings([4094, 4095], points="a = {pin = 26, volts = true}")] == [0, OVER_RANGE]


@pytest.mark.parametrize(("board", "pin"), [("pico", 26), ("esp32", 34)])
def test_a_broken_loop_is_bad(board, pin):
    counts = [round(milliamps * 0.12 / 3.3 * 4096) for milliamps in (4, 12, 20, 3.8, 0, 3.5, 22, 12)]
    points = f"a = {{pin = {pin}, shunt = 120, calibration = [[4, 0], [20, 10]]}}"
    values, flags = zip(*readings(counts, points=points, board=board), strict=True)
    assert values[:4] == pytest.approx((0, 5, 10, -0.125), abs=0.005)
    assert flags == (0, 0, 0, 0, BAD | UNDER_RANGE, BAD | UNDER_RANGE, BAD | OVER_RANGE, 0)


def test_attenuation_sets_the_trusted_range():
    points = 'a = {pin = 34, volts = true, attenuation = "2.5dB"}'
    assert [flags for _, flags in readings([50, 1000, 2000], points=points, board="esp32")] == [
        UNDER_RANGE,
        0,
        OVER_RANGE,
    ]


DOOR = '[[action]]\ntype = "door"\ndeviation = 8'
SECOND = '[[input]]\ntype = "adc"\nname = "slow"\nperiod = "1s"\npoints.b = {pin = 27}'


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"period": "8us", "rest": DOOR}, r"period: .* cannot hold 8us .* Use \d+us or more\."),
        ({"period": "20us"}, "give each signal a door"),
        ({"period": "200us", "keys": "oversample = 64"}, "Use 320us or more"),
        ({"period": "200us", "rest": '[[output]]\ntype = "text"'}, "cannot hold"),
        ({"period": "1ms", "board": "pico2"}, "Pico 2 cannot hold 1ms"),
        ({"period": "1ms", "board": "esp32", "points": "a = {pin = 34}"}, "ESP32 cannot hold 1ms"),
        ({"period": "1ms", "rest": SECOND}, "Put all analog pins in one input"),
        ({"period": "0.5us"}, "not a whole number of ticks"),
        ({"points": ""}, "points: there are none"),
        ({"points": "a = {pin = 26, shunt = 250}"}, "a.shunt: .* Use 1 to 164 ohms"),
        ({"points": "a = {pin = 34, shunt = 20}", "board": "esp32"}, "Use 42 to 122 ohms"),
        ({"points": "a = {pin = 26, shunt = 100, volts = true}"}, "Remove one"),
        ({"points": 'a = {pin = 26, attenuation = "6dB"}'}, "Pico has none"),
        ({"points": "a = {pin = 26, calibration = [[1, 2], [1, 3]]}"}, "two different readings"),
        ({"points": "a = {pin = 26, calibration = [[4, 0], [20, 10]]}"}, "read in counts. Give .* `shunt`"),
        ({"points": "a = {pin = 26, volts = true, resolution = 1e-12}"}, "coarser `resolution`"),
        ({"points": "a = {pin = 34}", "board": "esp32", "keys": "reference = 3"}, "reference: .* its own"),
    ],
)
def test_what_cannot_work_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        plan_of(gateway(**settings))


def test_a_rate_that_only_quiet_signals_hold_gets_a_warning():
    fast, slow = (plan_of(gateway(period, rest=DOOR)).builder for period in ("20us", "10ms"))
    assert "samples are missed" in fast.warnings[0] and fast.assets[0].hurried
    assert not slow.warnings and not slow.assets[0].hurried
