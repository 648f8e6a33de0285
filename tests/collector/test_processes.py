"""The commands as real processes, against simulated boards on local sockets and ptys."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from random import Random

import pytest
import serial

from swinggate_host.cli import main
from swinggate_host.collector import client, ports
from swinggate_host.wire.frames import Hello
from tests.collector.rig import DOOR, Sensed, plan_of, query, stored_levels

posix = pytest.mark.skipif(os.name == "nt", reason="needs signals and ptys")


class Served:
    """A board on a local socket, which at first refuses connections if it is not `plugged`."""

    def __init__(self, sensed, plugged=True):
        self.sensed = sensed
        self.listener = socket.socket()
        self.listener.bind(("127.0.0.1", 0))
        self.listener.setblocking(False)
        self.url = f"socket://127.0.0.1:{self.listener.getsockname()[1]}"
        self.peer = None
        self.is_hurried = False
        if plugged:
            self.listener.listen()

    def step(self, seconds):
        if self.is_hurried:
            self.is_hurried = False
            self.sensed.link.hurry()
        self.sensed.step(seconds)
        sent = self.sensed.board.receive()
        with suppress(OSError):
            self.peer = self.listener.accept()[0]
            self.peer.setblocking(False)
            self.peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.peer:
            with suppress(OSError):
                self.peer.send(sent)
                self.sensed.board.send(self.peer.recv(4096))


@contextmanager
def running(*boards, step=0.01):
    stopping = threading.Event()

    def serve():
        last = time.monotonic()
        while not stopping.wait(step):
            passed = time.monotonic() - last
            last += passed
            for board in boards:
                board.step(min(passed, 1))

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@contextmanager
def collecting(db, *urls, **options):
    words = [sys.executable, "-m", "swinggate_host", "collect", "--db", db, *(f"--port={url}" for url in urls)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(words, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, patience=60):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_for_acks(board, count=1):
    """Left alone, a sound link asks for one only every 45 s."""
    link = board.sensed.link
    for _ in range(count):
        wanted, board.is_hurried = link.queue.sequence + 1, True
        wait_until(lambda wanted=wanted: link.queue.sequence >= wanted)


def drain(*boards):
    for board in boards:
        board.sensed.is_sensing = False
    ends = {board: board.sensed.board.seconds + 0.3 for board in boards}
    wait_until(lambda: all(board.sensed.board.seconds > end for board, end in ends.items()))
    for board in boards:
        board.is_hurried = True
    links = [board.sensed.link for board in boards]
    wait_until(
        lambda: all(link.encoder.count_of(0) == len(b.sensed.samples) for link, b in zip(links, boards, strict=True))
    )
    wait_until(lambda: not any(link.queue.frames for link in links))


@posix
def test_one_collector_holds_50_gateways_and_stops_cleanly(db):
    boards = [Served(Sensed(plan_of(f"g{number}"), number)) for number in range(50)]
    with running(*boards, step=0.02), collecting(db, *(board.url for board in boards)) as process:
        for board in boards:
            wait_for_acks(board)
        drain(*boards)
        process.send_signal(signal.SIGTERM)
        output, errors = process.communicate(timeout=30)
    assert process.returncode == 0, errors
    assert output.count(" 0 lost") == 50
    assert not db.with_name("site.sqlite-wal").exists()
    for number, board in enumerate(boards):
        assert stored_levels(db, f"g{number}") == board.sensed.levels


@posix
def test_100_kills_in_mid_stream_lose_and_repeat_nothing(db):
    board, random = Served(Sensed(plan_of(link='latency = "5ms"\nqueue = "64KB"'))), Random(6)
    with running(board, step=0.004):
        for _ in range(100):
            with collecting(db, board.url):
                wait_for_acks(board)
                time.sleep(random.uniform(0, 0.06))
        with collecting(db, board.url):
            drain(board)
    assert stored_levels(db) == board.sensed.levels
    assert query(db, "PRAGMA integrity_check") == [("ok",)]
    assert query(db, "SELECT count(*) FROM boots") == [(1,)]


def test_a_port_that_comes_late_or_drops_is_collected(db):
    board = Served(Sensed(), plugged=False)
    with running(board), collecting(db, board.url) as process:
        assert "waiting for socket://" in process.stderr.readline()
        board.listener.listen()
        wait_for_acks(board, 3)
        board.peer.shutdown(socket.SHUT_RDWR)
        wait_for_acks(board, 5)
        drain(board)
    assert stored_levels(db) == board.sensed.levels


def states(capsys, *words):
    assert main(words) == 0
    return {line.split()[0]: line.split()[3] for line in capsys.readouterr().out.splitlines()[1:] if ":" not in line}


def test_status_and_control_work_on_a_free_port_and_through_a_collector(db, capsys):
    board = Served(Sensed(plan_of(actions=DOOR)))
    door = board.sensed.board.gateway.router.adapters[0]
    door.note, door.note_length = b"T=\x1b[2J", 6
    with running(board):
        assert states(capsys, "control", "stop", "door", "--port", board.url) == {"door": "stopped"}
        assert main(["status", "--port", board.url]) == 0
        assert "door, note: T=\\x1b[2J" in capsys.readouterr().out
        assert board.sensed.link.queue.sequence == 0

        with collecting(db, board.url):
            wait_for_acks(board)
            assert states(capsys, "control", "start", "door", "--port", board.url) == {"door": "running"}
            assert states(capsys, "control", "flush", "--db", str(db)) == {"door": "running", "link": "running"}
            assert main(["status", "--port", board.url, "--json"]) == 0
            assert json.loads(capsys.readouterr().out)["site"]["queue_size"] == 4096
            for words, message in [
                (["control", "stop", "dor", "--db", str(db)], "Did you mean 'door'?"),
                (["control", "stop", "link", "--db", str(db)], "nothing could start it again"),
                (["collect", "--port", board.url, "--db", f"{db}2"], "another collector has"),
                (["collect", "--port", "loop://", "--db", str(db)], "another collector is using"),
            ]:
                assert main(words) == 2
                assert message in capsys.readouterr().err
    assert main(["status", "--db", str(db)]) == 0
    assert "gaps (stopped): 1" in capsys.readouterr().out
    assert main(["control", "list", "--db", str(db)]) == 2


def test_drain_stores_all_that_the_board_holds(db):
    board = Served(Sensed(plan_of(actions=DOOR), level=lambda count: min(count, 30)))
    for _ in range(100):
        board.sensed.step(0.01)
    with running(board):
        assert client.wait_for_hello(board.url).description.gateway == "site"
        assert client.drain(board.url, db).hello.description.gateway == "site"
        with pytest.raises(client.NoAnswer):
            client.wait_for_hello(board.url, 0.2, accept=lambda hello: hello.description.plan == "another")
    assert stored_levels(db)[-2:] == [30, None]
    assert board.sensed.link.queue.used == 0


@posix
def test_a_serial_device_is_collected_with_a_live_table(db):
    import tty

    sensed = Sensed(level=lambda _: 42)
    (board_end, device), (screen, terminal) = os.openpty(), os.openpty()
    tty.setraw(device)
    os.set_blocking(board_end, False)
    os.set_blocking(screen, False)
    shown = bytearray()

    class Wired:
        def step(self, seconds):
            sensed.step(seconds)
            with suppress(BlockingIOError):
                os.write(board_end, sensed.board.receive())
                sensed.board.send(os.read(board_end, 4096))
            with suppress(BlockingIOError):
                shown.extend(os.read(screen, 4096))

    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
    with running(Wired()), collecting(db, os.ttyname(device), stdout=terminal, env=environment) as process:
        wait_until(lambda: b"42 cm" in shown)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert b"collecting" in shown
    assert set(stored_levels(db)) == {42}


def test_an_emulated_pico_is_collected_and_controlled(pico, db, capsys):
    from rigs.hosts import EXAMPLES, board_files, emulated, plan_of

    files = board_files(plan_of((EXAMPLES / "pico_adc.toml").read_text()))
    with emulated(pico, files, counts=[1000] * 20 + [3000] * 20) as host:
        host.wait_for(Hello)
        host.port.close()
        port = str(host.board.port)
        with collecting(db, port) as process:
            assert "collecting pico_adc" in process.stderr.readline()
            wait_until(lambda: query(db, "SELECT count(*) > 10 FROM points") == [(True,)])
            assert states(capsys, "control", "stop", "adc", "--port", port, "--timeout", "60s") == {"adc": "stopped"}
    assert {value for (value,) in query(db, "SELECT value FROM points")} == {1000, 3000, None}
    assert query(db, "SELECT count(*) FROM losses WHERE points") == [(0,)]


def test_opening_and_closing_never_assert_rts_alone(monkeypatch):
    """That is the state which resets an ESP32."""
    seen = []
    line = serial.serial_for_url("loop://", do_not_open=True)
    line._update_dtr_state = line._update_rts_state = lambda: seen.append((line.dtr, line.rts))
    monkeypatch.setattr(serial, "serial_for_url", lambda *_, **__: line)
    ports.close_port(ports.open_port("COM3"))
    assert seen[0] == (True, True)
    assert (False, True) not in seen


@pytest.mark.parametrize(
    ("ports_given", "status", "message"),
    [
        (["loop://", "loop://"], 2, "given twice"),
        (["bogus://x"], 2, "not known"),
        (["socket://localhost"], 2, "lacks a host or a port number"),
        ([__file__], 2, "swinggate decode"),
        (["loop://"], 1, "no gateway was heard"),
    ],
)
def test_a_wrong_port_is_explained(db, capsys, ports_given, status, message):
    assert main(["collect", "--db", str(db), "--duration", "100ms", *(f"--port={p}" for p in ports_given)]) == status
    assert message in capsys.readouterr().err
