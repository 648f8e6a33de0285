"""The board sleeps between deadlines, and nothing is the later for it."""

import os

import numpy as np
import pytest

from rigs.hosts import SimulatedHost, board_files, emulated, plan_of, ramp
from rigs.wifi import LINK, WifiSite
from swinggate.core.gateway import Gateway
from swinggate.outputs.protocol import ASK_TIME
from swinggate_host.serving import simulated_board
from swinggate_host.wire.frames import Health, Time
from swinggate_sim.board import ESP32, RP2

MS = 0.001
ADC = '[[input]]\ntype = "adc"\nperiod = "1s"\npoints.a = {pin = 26}\n'
TEXT = '[[input]]\ntype = "text"\nrx = 13\nbaud = 115200\npoints.a = {}\n'
CONTACT = '[[input]]\ntype = "digital"\npoints.a = {pin = 14, debounce = "50ms"}\n'
METER = '[[input]]\ntype = "pulse"\npoints.a = {pin = 14}\n'
ON_A_UART = '[[output]]\ntype = "link"\nport = "uart"\ntx = 4\nrx = 5\n'
EVENTS = 0.5 + 0.437 * np.arange(8)  # seconds
either_chip = pytest.mark.parametrize("profile", [RP2, ESP32], ids=["rp2", "esp32"])


def share_asleep(board, step, seconds=5):
    asleep = 0
    for _ in range(round(seconds / MS)):
        step()
        asleep += board.sleep is not None
    return asleep * MS / seconds


def talker():
    """A line at each of the EVENTS."""
    waiting = list(EVENTS)
    return lambda seconds, _: b"%d\n" % (1000 * waiting.pop(0)) if waiting and seconds >= waiting[0] else b""


@either_chip
@pytest.mark.parametrize("toml", [ADC, TEXT, CONTACT, METER], ids=["adc", "text", "contact", "meter"])
def test_readings_are_those_of_a_board_that_never_sleeps(monkeypatch, profile, toml):
    def run():
        feeds = {"adc": ramp, "uart": talker(), "pins": lambda _, seconds: int((EVENTS <= seconds).sum())}
        board = "" if profile is RP2 else 'board = "esp32"\n'
        host = SimulatedHost(board + toml.replace("26", "32" if board else "26"), pass_seconds=MS, **feeds)
        return share_asleep(host.board, host.exchange), np.array(host.points(int(toml is METER)))[:3]

    share, points = run()
    monkeypatch.setattr(Gateway, "may_sleep_ms", lambda _: 0)
    never, expected = run()
    assert share > 0.8 and never == 0
    # Pins are looked at every 5 ms.
    leeway = {CONTACT: {"abs": 5}, METER: {"rel": 0.01, "abs": 1}}.get(toml, {"abs": 1})
    assert len(points) == 3 and points == pytest.approx(expected, **leeway)


@either_chip
@pytest.mark.parametrize("output", ["", ON_A_UART], ids=["usb", "uart"])
def test_a_command_ends_a_sleep(profile, output):
    host = SimulatedHost(ADC + output, profile=profile, pass_seconds=MS)
    host.run(1.4)
    assert host.board.sleep
    asked = host.board.seconds
    host.order(ASK_TIME, 1)
    host.wait_for(Time)
    assert host.board.seconds - asked < 0.006 + profile.scheduler_tick_us / 1e6


@pytest.mark.parametrize("output", ["", '[[output]]\ntype = "text"'], ids=["link", "text"])
def test_it_sleeps_with_no_host(output):
    board = simulated_board(plan_of(ADC + output), pass_seconds=MS)
    assert share_asleep(board, board.step) > 0.95


def test_a_wifi_gateway_sleeps_and_an_ack_wakes_it(tmp_path):
    with WifiSite(tmp_path / "store.db") as site:
        board = site.add(plan_of(f'name = "pump"\nboard = "pico_w"\n{ADC}{LINK}'))
        site.run(10)
        assert share_asleep(board, lambda: site.step(MS)) > 0.95
        queue = board.gateway.router.outputs[0].queue
        site.run_until(lambda: queue.sent, 5, MS)
        site.run_until(lambda: not queue.frames, 0.05, MS)


def test_a_line_wakes_the_emulated_pico(pico, tmp_path):
    """Each line is dated between the emulated times before and after it was written, by one offset for all."""
    os.mkfifo(line := tmp_path / "uart")
    with emulated(pico, board_files(plan_of(TEXT)), uart=line) as host, open(line, "wb", 0) as sensor:
        board, spans = host.board, []
        host.wait_for(Health)
        began, slept = board.seconds, board.seconds_asleep
        for number in range(7):
            host.run(0.13)
            before = board.seconds
            sensor.write(b"%d\n" % number)
            spans.append((before, max(board.seconds, board.seconds)))  # the first may be read ahead of the line
        host.run(1.2)
        assert board.seconds_asleep - slept > 0.85 * (board.seconds - began)
    times = np.array([ticks / 1000 for ticks, value, _ in host.points() if value])
    earliest, latest = np.array(spans[1:]).T - times
    assert earliest.max() < latest.min() + 0.005
