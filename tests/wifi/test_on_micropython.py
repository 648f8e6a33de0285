"""A linked release, on 32-bit MicroPython with real sockets, and a real `collect` on loopback."""

import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from rigs.hosts import plan_of
from rigs.wifi import LINK, PASSWORD, SSID
from swinggate_host.release.compiler import link_plan, write_files
from swinggate_host.secrets_file import secrets_module, with_key
from swinggate_sim.board.network import dns_answer
from tests.collector.rig import query
from tests.wifi.gateways import line_with, running

GATEWAY = 'name = "pump"\nboard = "pico_w"\n[[input]]\ntype = "adc"\nperiod = "10ms"\npoints.level = { pin = 26 }\n'
SAMPLES, RECONNECTIONS = 300, 1000


class Dns(socketserver.BaseRequestHandler):
    def handle(self):
        question, server = self.request
        server.sendto(dns_answer(question, {"collector.test": "127.0.0.1"}), self.client_address)


@pytest.fixture
def dns(monkeypatch):
    with socketserver.UDPServer(("127.0.0.1", 0), Dns) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setattr("swinggate_host.adapters.wifi.DNS", server.server_address)
        yield
        server.shutdown()


def test_it_delivers_without_allocating_and_reconnects_without_leaking(any_mpy32, dns, tmp_path):
    secrets, db, board = tmp_path / "secrets.toml", tmp_path / "site.sqlite", tmp_path / "board"
    key = with_key(secrets, "pump").keys["pump"]
    with running("collect", "--listen", "127.0.0.1:0", "--secrets", secrets, "--db", db) as collector:
        port = line_with("listening on UDP", collector).rpartition(":")[2]
        threading.Thread(target=collector.stdout.read, daemon=True).start()
        # A stall of this machine is an outage, in which a spool would allocate.
        plan = plan_of(GATEWAY + LINK.replace("127.0.0.1:7700", f"collector.test:{port}") + "spool = false")
        script = Path(__file__).with_name("unix_board.py").read_text()
        files = link_plan(plan, any_mpy32.architecture, script, "linux")
        write_files(files | {"swinggate_secrets.py": secrets_module(SSID, PASSWORD, key)}, board / "release")
        (board / "settings.py").write_text(f"SAMPLES, RECONNECTIONS = {SAMPLES}, {RECONNECTIONS}")
        (board / "main.py").write_text(script)
        command = [any_mpy32.executable, "-X", "heapsize=200k", "main.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=board, text=True, **pipes) as process:  # stdin stays open, as a board's does
            try:
                process.wait(600)
            finally:
                process.kill()
            printed = process.stdout.read()
    assert process.returncode == 0, printed
    figures = {name: list(map(int, rest)) for name, *rest in map(str.split, printed.splitlines())}
    assert figures["grown"] == figures["errors"] == [0]
    assert max(figures["used"][1:]) - min(figures["used"][1:]) < 500
    values = [value for (value,) in query(db, "SELECT value FROM points WHERE value IS NOT NULL ORDER BY ticks")]
    assert values[:SAMPLES] == list(range(1, SAMPLES + 1))
