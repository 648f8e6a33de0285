"""The `digital` and `pulse` inputs, on the simulated board."""

from bisect import bisect

import pytest

from rigs.hosts import SimulatedHost, plan_of
from swinggate.inputs.pulse import FULL_TURN
from swinggate.outputs.protocol import START, STOP_ADAPTER
from swinggate.quality import BAD, MISSED
from swinggate_common.errors import UserError

CONTACT = '[[input]]\ntype = "digital"\npoints.on = {pin = 4, invert = true, debounce = "50ms"}\n'
BOARDS = ("pico", "pico2", "esp32", "esp32s3", "esp32c3")


def meter(board, keys=""):
    return f'board = "{board}"\n[[input]]\ntype = "pulse"\npoints.n = {{pin = 4, rate_per = "s"{keys}}}\n'


def edges_at(*times):
    return lambda _, seconds: bisect(times, seconds)


def pulses(rate, start, stop):
    return lambda _, seconds: int(2 * rate * (min(max(seconds, start), stop) - start))


def changes(points):
    return [each for before, each in zip([(0, None, None), *points], points, strict=False) if each[1:] != before[1:]]


def test_a_bouncing_contact_gives_one_change_and_a_spike_none():
    host = SimulatedHost(CONTACT, pins=edges_at(0.5, 0.53, 1.5, 1.505, 1.51, 1.52, 1.53, 3.5))
    host.run(4.5)
    ticks, values, flags = zip(*changes(host.points()), strict=True)
    assert values == (0, 1, 0) and not any(flags) and ticks == pytest.approx((55, 1580, 3550), abs=12)
    assert [round(tick, -2) for tick, _, _ in host.points()] == [100, 1000, 1600, 2000, 3000, 3600, 4000]


def test_a_contact_that_comes_and_goes_within_a_stall_leaves_a_gap():
    host = SimulatedHost(CONTACT, pins=edges_at(1.3, 1.4))
    for _ in range(2):
        host.run(1.2)
        host.board.stall(0.4)
    host.run(0.5)
    assert [each[1:] for each in changes(host.points())] == [(0, 0), (0, BAD | MISSED), (0, 0)]


@pytest.mark.parametrize("board", BOARDS)
def test_no_pulse_is_lost_in_stalls_at_the_rate_that_check_states(board):
    rate = 2 if board == "esp32c3" else 5000
    host = SimulatedHost(meter(board), pins=pulses(rate, 1, 21))
    for turn in range(9):
        host.run(1.9 + turn / 20)
        host.board.stall(0.4)
    host.run(3)
    assert host.points()[-1][1] == 20 * rate and not any(flags for _, _, flags in host.points())


def test_short_pulses_that_a_stall_hides_are_counted_in_software():
    times = [each for start in range(1, 9) for each in (start + 0.2, start + 0.23)]
    host = SimulatedHost(meter("esp32", ', debounce = "5ms"'), pins=edges_at(*times))
    for second in range(1, 10):
        host.run(second - host.board.seconds)
        host.board.stall(0.4 * (second % 2))
    host.run(1)
    assert host.points()[-1][1] == 8


def test_pulses_too_fast_for_software_leave_a_gap_at_a_stall():
    host = SimulatedHost(meter("esp32c3"), pins=pulses(20, 0, 99))
    host.run(2.5)
    host.board.stall(0.4)
    host.run(1)
    assert [flags for _, _, flags in host.points() if flags] == [BAD | MISSED]
    assert host.health().adapters[0].counters == {"missed": 1}


@pytest.mark.parametrize("rate", [0.1, 1.5, 5000])
def test_the_rate_is_steady_and_falls_to_zero_when_pulses_stop(rate):
    host = SimulatedHost(meter("pico"), pins=pulses(rate, 5, 45), pass_seconds=0.01)
    host.run(48 + 3 / rate)
    rates = {round(tick / 1000): value for tick, value, _ in host.points(1)}
    assert [rates[second] for second in range(22, 45)] == pytest.approx([rate] * 23, rel=0.02)
    assert rates[4] == 0 == rates[max(rates)]


def test_a_total_goes_round_and_goes_on_through_a_stop():
    host = SimulatedHost(meter("esp32"), pins=pulses(1e7, 1, 102), pass_seconds=0.05)
    for order in (STOP_ADAPTER, START):
        host.run(2)
        host.order(order, 0)
    host.run(100)
    assert host.points()[-1][1] == 101 * 10**7 - FULL_TURN


def test_an_old_micropython_is_named_as_the_cause():
    host = SimulatedHost(meter("esp32"))
    del host.board.machine.Counter
    host.board.gateway.router.adapters[0].opened = 0
    for order in (STOP_ADAPTER, START):
        host.order(order, 0)
        host.run(0.1)
    assert "1.26" in host.health().adapters[0].error


@pytest.mark.parametrize(
    ("toml", "note"),
    [
        (meter("pico"), "up to 35,000 a second, counted in hardware."),
        (meter("pico", ', debounce = "5ms"'), "up to 99 a second, counted in hardware."),
        (meter("esp32", ', debounce = "5ms"'), "up to 2.4 a second. The ESP32 counts them in software"),
        (meter("esp32c3"), "as it has no counter"),
    ],
)
def test_check_states_the_highest_rate(cli, tmp_path, toml, note):
    (tmp_path / "g.toml").write_text(f'name = "g"\n{toml}')
    assert note in cli("check", tmp_path / "g.toml")[1]


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        (meter("esp32").replace("4", "34"), "pull: pin 34 of the ESP32 has no pull resistors"),
        (meter("pico", ', debounce = "1m"'), "debounce: the longest is 10s"),
        (meter("pico") + 'period = "1ms"', "period: it must be from 10ms"),
        (meter("pico") + CONTACT, "pin 4 is already used"),
        (meter("pico") + "points.n_rate = {pin = 5}", "already has a point 'n_rate'"),
        (meter("esp32s3") + "".join(f"points.m{pin} = {{pin = {pin}}}\n" for pin in range(5, 9)), "can count 4 pulse"),
    ],
)
def test_mistakes_are_refused(toml, complaint):
    with pytest.raises(UserError, match=complaint):
        plan_of(toml)
