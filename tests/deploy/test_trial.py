"""A release that does not work gives way to the one before, on the emulated Pico."""

import os
import re
import subprocess
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from rigs.hosts import emulated
from swinggate_host.collector.client import ask_port, wait_for_hello
from swinggate_host.deploy import deployment
from tests.deploy.boards import ADC, UART_LINK, digest_of, edited, mpremote, query, run_for, with_more, with_plugin
from tests.deploy.cuts import what_boots

TEXT_OUTPUT = '[[output]]\ntype = "text"'
HANG = "time.sleep(1000)"
# What `swinggate deploy` 0.1.0 put on a Pico for the ADC example.
RELEASED = Path(__file__).with_name("pico-0.1.0.zip")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"start": HANG, "watchdog": False}, "it hung"),
        ({"start": "1 / 0", "tables": TEXT_OUTPUT}, "probe fails as it starts, with ZeroDivisionError"),
    ],
    ids=["hang with no watchdog", "start with no link"],
)
def test_a_failing_plugin_leaves_the_earlier_release_running(running, cli, tmp_path, fault, cause):
    gateway = with_plugin(tmp_path / "new.toml", **fault)
    status, printed, error = cli("deploy", gateway, "--port", running.port, "--timeout", "5s")
    assert status == 1 and re.search(f"runs the release before again. Cause: {cause}", error), error
    assert "running" not in printed and what_boots(running) == digest_of(ADC)


def test_a_release_that_cannot_be_imported_gives_way(running, cli, monkeypatch):
    broken = {"swinggate/boot.mpy": b"M\x01old"}
    compile_release = deployment.release_files
    monkeypatch.setattr(deployment, "release_files", lambda *each: compile_release(*each) | broken)
    status, _, error = cli("deploy", ADC, "--port", running.port)
    assert status == 1 and "runs the release before again" in error and "incompatible .mpy file" in error


def test_a_queue_that_does_not_fit_gives_way(running, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(deployment, "refuse_too_large", lambda plan: None)
    gateway = with_more(tmp_path / "new.toml", '[[output]]\ntype = "link"\nqueue = "300KB"')
    status, _, error = cli("deploy", gateway, "--port", running.port)
    assert status == 1 and "runs the release before again" in error and "MemoryError" in error


def test_a_first_release_that_fails_leaves_the_board_at_its_prompt(pico, cli, tmp_path):
    gateway = with_plugin(tmp_path / "new.toml", read=HANG)
    with pico.serve(tmp_path / "pico") as board:
        status, _, error = cli("deploy", gateway, "--port", board.port)
        assert status == 1 and "left idle" in error and "it hung" in error and what_boots(board) == "prompt"


def test_a_confirmed_release_runs_on_and_reports_its_heap(running, cli, tmp_path):
    gateway, boots = edited(tmp_path / "new.toml"), running.boots
    status, printed, _ = cli("deploy", gateway, "--port", running.port)
    confirmed = ask_port(running.port)[1]
    assert status == 0 and f"with {confirmed.free_heap // 1024} KB of heap free" in printed
    assert running.boots == boots + 1 and not any(each.note for each in confirmed.adapters)
    assert "since a restart" in cli("status", "--port", running.port)[1]
    running.cut_power()
    hello, settled = ask_port(running.port)
    print(f"free heap: {confirmed.free_heap} on trial, and {settled.free_heap} after")
    assert hello.description.plan == digest_of(gateway) and 0 < settled.free_heap - confirmed.free_heap < 4096


def test_a_slow_start_with_no_watchdog_passes_and_a_failing_sensor_is_a_warning(running, cli, tmp_path):
    gateway = with_plugin(tmp_path / "new.toml", "time.sleep(8.5)", read="raise OSError(19)", watchdog=False)
    status, _, warning = cli("deploy", gateway, "--port", running.port)
    assert status == 0 and "probe has started, but then failed: OSError(19" in warning


@contextmanager
def uart_cable():
    """The host's port, joined to the named pipes `from_board` and `to_board`."""
    import tty

    wire, host = os.openpty()
    tty.setraw(host)
    for name in ("from_board", "to_board"):
        os.mkfifo(name)
    to_board = os.open("to_board", os.O_RDWR)
    with subprocess.Popen(["cat", "from_board"], stdout=wire) as up:
        with subprocess.Popen(["cat"], stdin=wire, stdout=to_board) as down:
            try:
                yield os.ttyname(host)
            finally:
                up.kill()
                down.kill()
    for descriptor in (wire, host, to_board):
        os.close(descriptor)


def test_a_link_on_a_uart_is_confirmed_through_its_own_port(pico, cli, deployed, tmp_path):
    gateway = with_more(tmp_path / "uart.toml", UART_LINK)
    pipes = {"uart": tmp_path / "to_board", "uart_output": tmp_path / "from_board"}
    with uart_cable() as link, pico.serve(tmp_path / "pico", flash=deployed, **pipes) as board:
        wait_for_hello(board.port, 30)
        status, printed, _ = cli("deploy", gateway, "--port", board.port, "--link-port", link)
    assert status == 0 and "running" in printed and f"collect --port {link}" in printed


def test_a_board_that_runs_0_1_0_keeps_its_queue_and_can_fall_back(pico, cli, tmp_path):
    with zipfile.ZipFile(RELEASED) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with emulated(pico, files) as host:
        board = host.board
        host.port.close()
        released = wait_for_hello(board.port, 30).description.plan
        run_for(board, 1)
        status, printed, error = cli(
            "deploy", with_plugin(tmp_path / "bad.toml", "import absent"), "--port", board.port
        )
        assert status == 1 and "queued points" in printed and "runs the release before again" in error
        assert what_boots(board) == released and "ImportError" in error
        status, printed, _ = cli("deploy", ADC, "--port", board.port)
        assert status == 0 and "queued points" in printed and what_boots(board) == digest_of(ADC)
        assert "main_old" not in mpremote(board, "ls")
    assert query("drained.sqlite", "SELECT count(*) FROM points WHERE quality = 'good'")[0][0] >= 2
