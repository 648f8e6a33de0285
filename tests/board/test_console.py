"""The console against each chip's ways: a host that sleeps, a full stdin, a small FIFO and whole packets."""

import json
import re
import time

import numpy as np
import pytest

from rigs.hosts import SimulatedHost, board_files, emulated, plan_of
from swinggate.outputs.protocol import ASK_HELLO, EVERY_ADAPTER, FLUSH
from swinggate_host.release.compiler import compile_modules, write_files
from swinggate_host.serving import simulated_board
from swinggate_host.wire.frames import Health, command
from tests.routing.test_hosting import PAGE, PRINTED

TEXT = '[[output]]\ntype = "text"\n'
LINK = '[[output]]\ntype = "link"\n'
UART_LINK = f'{LINK}name = "wire"\nport = "uart"\ntx = 4\nrx = 5\n'
PRINTER = "from swinggate.plugin import Plugin\nclass Printer(Plugin):\n    def write(self, point):\n        pass\n"
ADC_PINS = {"pico": 26, "esp32": 32, "esp32s3": 1, "esp32c3": 0}


def gateway(board, period="100ms"):
    return f'board = "{board}"\n[[input]]\ntype = "adc"\nperiod = "{period}"\npoints.a.pin = {ADC_PINS[board]}\n'


def wait(board, seconds):
    """Without reading the port."""
    end = board.seconds + seconds
    while board.seconds < end:
        time.sleep(0.05)


def test_a_host_that_sleeps_for_a_minute_costs_no_sample(pico):
    with emulated(pico, board_files(plan_of(gateway("pico", "100ms"))), counts=range(1, 4096)) as host:
        host.wait_for(Health)
        boots = host.board.boots
        host.board.suspend_usb(60)
        host.run(62)
        host.order(FLUSH, EVERY_ADAPTER)
        host.run(0.5)
        health = host.health()
        assert host.board.boots == boots
    ticks, values, flags = np.array(host.points()).T
    assert health.adapters[0].counters == {"missed": 0} and not flags.any()
    assert max(np.diff(ticks)) < 200 and set(np.diff(values)) == {1} and ticks[-1] > 62_000


def test_a_host_that_stops_reading_and_then_sleeps_costs_no_sample(pico):
    """So the USB buffer is full at the moment that a poll begins to promise room."""
    plan = plan_of(gateway("pico", "200us") + f'{LINK}acks = false\nqueue = "2KB"\nhealth_interval = "1s"')
    noise = np.random.default_rng(3).integers(0, 4096, 5003).tolist()
    with emulated(pico, board_files(plan), counts=noise) as host:
        host.wait_for(Health)
        wait(host.board, 3)
        host.board.suspend_usb(1)
        while (health := host.wait_for(Health)).ticks < 50_000:
            pass
    assert health.dropped_frames and health.adapters[0].counters == {"missed": 0}


@pytest.mark.parametrize("seconds", [0.7, 2.048, 3, 7])
def test_a_slow_loop_still_sends(seconds):
    board = simulated_board(plan_of(gateway("pico", "10s") + TEXT), pass_seconds=seconds, drift_ppm=400)
    board.run(60)
    assert board.receive().count(b'"good"') >= 5


@pytest.fixture(params=["text", "no acks", "uart", "plug-in", "stopped"])
def without_listener(request, tmp_path):
    """Makes a board on which no link reads the console."""
    (tmp_path / "printer.py").write_text(PRINTER)
    outputs = {
        "text": TEXT,
        "no acks": LINK + "acks = false",
        "uart": UART_LINK,
        "plug-in": f"[[output]]\ntype = 'plugin'\nfile = '{tmp_path / 'printer.py'}'",
        "stopped": LINK,
    }

    def make(name):
        board = simulated_board(plan_of(gateway(name) + outputs[request.param]), pass_seconds=0.1)
        if request.param == "stopped":
            board.gateway.router.stop_adapter(board.gateway.router.outputs[0], 0, 0)
        return board

    return make


@pytest.mark.parametrize("name", ADC_PINS)
def test_a_collector_that_nothing_answers_does_not_lock_out_the_repl(without_listener, name):
    board = without_listener(name)
    for _ in range(100):
        board.console.arrive(command(ASK_HELLO, 0, 0))
        board.run(1)
        board.console.outbound.clear()
    assert not board.at_repl and not board.console.dropped
    board.console.arrive(b"\r\x03")
    board.run(0.2)
    assert board.at_repl


def test_a_link_that_starts_again_has_the_console_to_itself():
    host = SimulatedHost(gateway("pico"))
    router = host.board.gateway.router
    router.stop_adapter(router.outputs[0], 0, 0)
    host.run(1)
    router.start_adapter(router.outputs[0])
    for _ in range(50):
        host.send(b"\x03" + b" " * 100)
        assert host.health().rejected_commands == 0


def test_ctrl_c_stops_a_pico_that_was_sent_more_than_stdin_holds(pico):
    with emulated(pico, board_files(plan_of(gateway("pico") + TEXT))) as host:
        while b'"good"' not in host.received:
            host.exchange()
        host.send(command(ASK_HELLO, 0, 0) * 50 + b"\r\x03")
        host.run(3)
    assert b"swinggate: interrupted" in host.received


def test_an_s3_whose_host_does_not_read_stalls_seldom_and_resumes_at_once():
    host = SimulatedHost(gateway("esp32s3"))
    board = host.board
    board.console.unread = 0
    board.run(120)
    missed = board.gateway.router.adapters[0].counters
    before = missed[0]
    board.run(64)
    assert missed[0] - before <= 2 * 5  # two stalls of half a second
    board.console.unread = 4096
    began = board.seconds
    host.health()
    assert board.seconds - began < 0.1


def test_a_long_pass_does_not_overfill_an_esp32s_fifo():
    board = simulated_board(plan_of(gateway("esp32") + TEXT))
    console, clock = board.gateway.hardware.console, board.gateway.clock
    for _ in range(5):
        board.stall(0.02)
        clock.read()
        board.stall(0.02)
        began = board.seconds
        sent = console.write(bytearray(200), 0, 200)
        clock.read()
        sent += console.write(bytearray(200), 0, 200)
        assert board.seconds == began and 100 < sent <= 128


def test_a_c3_does_not_hold_back_a_line_that_fills_a_packet():
    lengths = set()
    for size in range(1, 12):
        toml = gateway("esp32c3", "1s").replace("points.a", f"points.{'a' * size}") + TEXT
        board = simulated_board(plan_of(toml), adc=[7])
        board.receive()
        board.run(1.5)
        lengths.add(len(board.receive()))
    assert 64 in lengths and 0 not in lengths


ALLOCATES_NOTHING = """
import micropython, time
from swinggate.core.clock import Clock
from swinggate.console import {console}
from swinggate.core.gateway import Hardware

def run(console, line):
    micropython.heap_lock()
    for pause in (2100, 0, 20, 20):
        time.sleep_ms(pause)
        hardware.clock.read()
        console.drain()
        console.write(line, 0, 64)
    micropython.heap_unlock()

hardware = Hardware(time.ticks_us, 1)
hardware.clock, hardware.sleep_us = Clock(time.ticks_us, 1000), time.sleep_us
run({console}(hardware), bytearray(b"x" * 64))
"""
CONSOLES = ["UsbConsole", "PacedConsole"]


@pytest.mark.parametrize("console", CONSOLES)
def test_a_console_allocates_nothing(pico, tmp_path, console):
    write_files(compile_modules({"script": ALLOCATES_NOTHING.format(console=console)}, pico.architecture), tmp_path)
    assert "x" * 64 in pico.run("import script", tmp_path)


@pytest.mark.parametrize("console", CONSOLES)
def test_the_documented_program_hosts_a_console(pico, cli, tmp_path, console):
    files = {name: content for content, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", PAGE, re.DOTALL)}
    files["gateway.toml"] += TEXT
    write_files({name: content.encode() for name, content in files.items()}, tmp_path)
    assert cli("build", tmp_path / "gateway.toml", "-o", tmp_path / "build")[0] == 0
    printed = pico.run(files["on_pico.py"].replace("UsbConsole", console), tmp_path / "build")
    points = [json.loads(line) for line in printed.strip().splitlines()]
    assert sorted(f"{point['signal']} {point['value']:.1f}" for point in points) == PRINTED.splitlines()
