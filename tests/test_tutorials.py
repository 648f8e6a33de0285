"""Follows the tutorials as their reader does.

In a `console` block, each `$` line must print the lines under it, with any numbers. `^C` stops the collector.
A `diff` block edits the gateway file, and a `toml` block is either a file, named by its first line, or a quotation.
"""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
from serial.tools.list_ports_common import ListPortInfo

from swinggate_host.deploy import finding

ROOT = Path(__file__).parents[1]
TUTORIALS = ("tutorial.md", "pump-house.md")
BLOCK = re.compile(r"\n\n((?:[^\n]+\n)+)\n```(console|diff|toml)\n(.*?)```", re.DOTALL)
STEP = re.compile(r"^(?:\$ (.*)|\^C)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
CHANGING = re.compile(r"\b[0-9a-f]{12}\b|(?!0 lost)-?\d[\d.]*(?:,\d{3})*(?: (?:µs|ms|s|min)\b)?")
ESCAPES = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]")
PATIENCE = 180  # seconds

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has no ptys")


def steps_of(page, folder, leaving_out):
    """Makes the edits on the way, and yields each command with what it prints. The command for ^C is empty."""
    for paragraph, kind, block in BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
        if paragraph.startswith(f"**{leaving_out}"):
            continue
        if kind == "console":
            yield from STEP.findall(block)
        elif named := re.match(r"# (\w+\.toml)\n", block):
            (folder / named[1]).write_text(block)
        else:
            (path,) = set(folder.glob("*.toml")) - {folder / "secrets.toml"}
            for old, new in re.findall(r"-(.*)\n\+(.*)\n", block) if kind == "diff" else [(block, block)]:
                assert old in path.read_text()
                path.write_text(path.read_text().replace(old, new))


def shows(printed, expected):
    """Whether it has these lines in this order. `…` stands for anything."""
    lines = (outline(line) for line in ESCAPES.sub("", printed).splitlines())
    patterns = (re.escape(outline(line)).replace("…", ".*") for line in expected.splitlines() if line.strip("…"))
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


def outline(line):
    return " ".join(CHANGING.sub("#", line).split())


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Terminal:
    """One command on a pty."""

    def __init__(self, words, folder):
        screen, device = os.openpty()
        environment = os.environ | {
            "TERM": "xterm",
            "COLUMNS": "160",
            "LINES": "40",
            "XDG_CACHE_HOME": f"{folder}/cache",
        }
        self.process = subprocess.Popen(words, cwd=folder, env=environment, stdin=device, stdout=device, stderr=device)
        os.close(device)
        self.printed = b""
        self.reader = threading.Thread(target=self._read, args=(screen,))
        self.reader.start()

    def _read(self, screen):
        with suppress(OSError):  # how Linux tells that the command has ended
            while more := os.read(screen, 1 << 16):
                self.printed += more
        os.close(screen)

    @property
    def text(self):
        return self.printed.decode(errors="replace")

    def finish(self):
        self.reader.join(PATIENCE)
        return self.process.wait(PATIENCE)


class Reader:
    """Has no board. The page's ports become free ones on loopback."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.terminals = folder, []
        self.page = free_port(socket.SOCK_STREAM)
        radio = f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
        self.changes = {
            "swinggate ": f"{shlex.quote(sys.executable)} -m swinggate_host ",
            r"\b7000\b": str(free_port(socket.SOCK_STREAM)),
            "--listen 7700": f"--listen {radio}",
            "--view": f"--view {self.page}",
            "serve pump_house.toml": rf"\g<0> --collector {radio}",
            r"deploy \S+": r"\g<0> --timeout 5m",
        }

    def follow(self, page):
        for command, expected in steps_of(page, self.folder, leaving_out="With a board"):
            if not command:
                self.stop_collector(expected)
            elif re.match("swinggate (serve|collect)", command):
                self.leave_running(command, expected)
            else:
                self.run(command, expected, waits_for_data=bool(re.match("swinggate (status|export)", command)))

    def start(self, command):
        for old, new in self.changes.items():
            command = re.sub(old, new, command)
        self.terminals.append(Terminal(shlex.split(command), self.folder))
        return self.terminals[-1]

    def run(self, command, expected, waits_for_data):
        deadline = time.monotonic() + PATIENCE * waits_for_data
        while (terminal := self.start(command)).finish() or not shows(terminal.text, expected):
            assert time.monotonic() < deadline and "Traceback" not in terminal.text, f"{command}\n{terminal.text}"
            time.sleep(1)

    def leave_running(self, command, expected):
        terminal, deadline = self.start(command), time.monotonic() + PATIENCE
        while not shows(terminal.text, expected):
            assert terminal.process.poll() is None and time.monotonic() < deadline, f"{command}\n{terminal.text}"
            time.sleep(0.2)

    def stop_collector(self, expected):
        with urlopen(f"http://127.0.0.1:{self.page}/state", timeout=PATIENCE) as answer:
            assert b'.level"' in answer.read()
        collector = next(each for each in reversed(self.terminals) if "collect" in each.process.args)
        collector.process.send_signal(signal.SIGINT)
        assert collector.finish() == 0 and shows(collector.text, expected), collector.text

    def close(self):
        for terminal in self.terminals:
            terminal.process.kill()
            terminal.finish()


def follow_with_no_board(page, folder):
    with closing(Reader(folder)) as reader:
        reader.follow(page)
    assert list(folder.glob("*.sqlite"))


def follow_as_far_as_the_live_page(port, cli):
    """These commands run in this process, whose clocks follow the emulated board's."""
    for command, expected in steps_of("tutorial.md", Path(), leaving_out="With no board"):
        words = command.replace("/dev/ttyACM0", port).replace("--view", "--view 0 --duration 2s").split()
        status, printed, warned = cli(*words[1:])
        assert status == 0 and shows((warned + printed).replace(port, "/dev/ttyACM0"), expected), warned + printed
        if "collect" in words:
            break
    assert re.search(r"sensor.level +[\d.]+ m +good", cli("status", "site.sqlite")[1])


def test_both_with_no_board_and_the_first_on_an_empty_pico(request, cli, tmp_path, monkeypatch):
    """All at once, since readers with no board mostly wait. They can fail it even where the Pico is not built."""
    (tmp_path / "boards").symlink_to(ROOT / "boards")
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor() as pool, ExitStack() as at_the_end:
        for page in TUTORIALS:
            at_the_end.callback(pool.submit(follow_with_no_board, page, tmp_path / page).result)
        with request.getfixturevalue("pico").serve(tmp_path / "pico") as board:
            attached = ListPortInfo(board.port, skip_link_detection=True)
            attached.vid = finding.BOARD_VENDORS[0]
            monkeypatch.setattr(finding, "comports", lambda: [attached])
            monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # only now, since the emulator is found by it
            follow_as_far_as_the_live_page(board.port, cli)


def test_a_line_that_is_missing_or_out_of_order_is_noticed():
    assert shows("a  1.5 ms\nb\nc 7, 0 lost", "a 20 s\n…\nc 1,000, 0 lost")
    assert not any(shows("a\nb 7, 2 lost", expected) for expected in ("c", "b …\na", "b 7, 0 lost"))
