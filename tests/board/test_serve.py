"""`swinggate serve`."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
import serial

from rigs.hosts import EXAMPLES, PortHost
from swinggate.core.block import HEARD_FLAGS, HEARD_TICK
from swinggate.outputs.protocol import ASK_HELLO
from swinggate.quality import BAD
from swinggate_host.cli import main
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.serving import simulated_board
from swinggate_host.simulation.generated_sensors import generated_pins, generated_sensors
from swinggate_host.wire.frames import Data, Hello

PICO, ESP32 = (str(EXAMPLES / name) for name in ("pico_adc.toml", "esp32_loop.toml"))
WIRED_EXAMPLES = [path for path in sorted(EXAMPLES.glob("*.toml")) if '"external"' not in path.read_text()]


@contextmanager
def served(*arguments):
    command = [sys.executable, "-m", "swinggate_host", "serve", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield lambda: process.stdout.readline().split()[-1]
        finally:
            process.terminate()


@contextmanager
def connected(address):
    with serial.serial_for_url(address, timeout=0.02) as port:
        host = PortHost(None, port)
        host.order(ASK_HELLO)
        host.wait_for(Hello)
        yield host


def test_boards_outlive_their_hosts_on_sockets():
    with served(PICO, ESP32) as next_address:
        for name in ("pico_adc", "esp32_loop"):
            address = next_address()
            assert address.startswith("socket://127.0.0.1:")
            with connected(address) as first, connected(address) as second:
                assert second.hello.description.gateway == name and second.hello.boot == first.hello.boot


@pytest.mark.skipif(os.name == "nt", reason="Windows has no ptys")
def test_a_pty_carries_a_feed_and_is_removed(tmp_path):
    (tmp_path / "counts").write_text("1234\r\n", encoding="utf-8-sig")
    with served(PICO, "--pty", tmp_path / "pico", "--adc", tmp_path / "counts") as next_address:
        with connected(next_address()) as host:
            host.wait_for(Data)
            assert host.points()[0][1] == 1234
    assert not (tmp_path / "pico").is_symlink()


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [("--adc", "12 4096", "found '4096'"), ("--adc", "", "Write integers"), ("--pty", "mine", "--pty: ")],
)
def test_a_wrong_file_is_refused_and_kept(tmp_path, capsys, monkeypatch, flag, content, message):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    path = tmp_path / "file"
    path.write_text(content)
    assert main(["serve", PICO, flag, str(path)]) == 2
    assert message in capsys.readouterr().err and path.read_text() == content


@pytest.mark.parametrize("example", WIRED_EXAMPLES, ids=lambda path: path.stem)
def test_every_input_of_an_example_gets_readings_with_no_hardware(example):
    gateway = load_gateway(example)
    plan = make_plan(gateway)
    board = simulated_board(plan, uart=generated_sensors(gateway, plan), pins=generated_pins(gateway))
    board.run(11)
    adapters = board.gateway.router.adapters
    assert not any(adapter.errors for adapter in adapters)
    assert adapters[0].counters[0] <= 1  # the first record, which could be partial
    for block in board.gateway.router.inputs:
        assert block.rows[HEARD_TICK] * plan.builder.tick > 5 and not block.rows[HEARD_FLAGS] & BAD
