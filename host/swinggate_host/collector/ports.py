"""Serial ports and pyserial URLs: opened without resetting a board, reopened when they go, and claimed by one user."""

import errno
import hashlib
import os
import queue
import re
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import serial
from serial.tools.list_ports import comports

from swinggate_common.errors import UserError
from swinggate_host.collector.transport import PortEvent, Transport
from swinggate_host.store.database import Lock

BAUD = 115200
SILICON_LABS = 0x10C4
REOPEN_WAIT = 0.5  # seconds
READ_WAIT = 0.1
DEAD_CONNECTION_US = 180 * 10**6  # a network peer that vanished never says so


def split_baud(port: str, usual: int = BAUD) -> tuple[str, int]:
    """`COM3@9600` has its own speed."""
    match = re.fullmatch(r"(.+)@([1-9]\d{1,7})", port)
    return (match[1], int(match[2])) if match else (port, usual)


def canonical(port: str) -> str:
    name = split_baud(port)[0]
    return name if "://" in name else name.upper() if os.name == "nt" else os.path.realpath(name)


def check_port(port: str) -> None:
    name = split_baud(port)[0]
    if not name or Path(name).is_file() or Path(name).is_dir():
        raise UserError(f"{name!r} is not a serial port. For a file of captured bytes, use `swinggate decode`.")
    if re.match(r"(socket|rfc2217)://", name) and not re.fullmatch(r"\w+://[^/?]+:\d{1,5}(/?\?.*)?", name):
        raise UserError(f"{name} lacks a host or a port number. Write it like socket://localhost:7000.")
    try:
        with suppress(serial.SerialException):  # it may be absent for now
            serial.serial_for_url(name, do_not_open=True)
    except ValueError as error:
        raise UserError(f"{name}: {error}. Give a device, or a URL such as socket://localhost:7000.") from None


def open_port(port: str, baud: int = BAUD) -> serial.Serial:
    """DTR and RTS end up both asserted, which a Pico needs. An ESP32 resets if RTS is ever asserted alone."""
    name, baud = split_baud(port, baud)
    line = serial.serial_for_url(name, baud, timeout=READ_WAIT, exclusive=True, do_not_open=True)
    # On Windows, the CP210x driver can raise RTS before DTR as it opens.
    in_turn = os.name == "nt" and any(each.vid == SILICON_LABS and each.device == name.upper() for each in comports())
    if in_turn:
        line.dtr = line.rts = False
    line.open()
    if in_turn:
        line.dtr = True
        line.rts = True
    return line


def close_port(line: serial.Serial) -> None:
    with suppress(OSError, ValueError):  # a pty has no such lines, and an unplugged port has gone
        line.rts = False
        line.dtr = False
    with suppress(OSError):
        line.close()


def reason_for(error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number == errno.ENOENT or "FileNotFoundError" in str(error):
        return "it is not there"
    if number in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error):
        return "another program has it, such as a collector or a terminal"
    if number == errno.EACCES:
        return "permission is denied; join the group that owns it, usually dialout"
    return str(error).rpartition(": ")[2]


class SerialTransport:
    """Keeps one port open, on threads of its own: `select` cannot wait on a Windows serial port."""

    def __init__(self, port: str, baud: int) -> None:
        self.port = port
        self.baud = baud
        self.silence_us = 0  # for which the gateway is expected to say nothing
        self.stopping = threading.Event()
        self._outbox: queue.Queue[bytes] = queue.Queue(64)
        self._thread = threading.Thread(target=self._keep_open, daemon=True, name=port)

    def start(self, inbox: "queue.Queue[tuple[Transport, PortEvent]]", clock: Callable[[], int]) -> None:
        self.inbox, self.clock = inbox, clock
        self._thread.start()

    def write(self, port: str, outgoing: bytes) -> None:
        with suppress(queue.Full):  # the board is not reading
            self._outbox.put_nowait(outgoing)

    def stop(self) -> None:
        self.stopping.set()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _tell(self, kind: Literal["opened", "received", "closed"], received: bytes = b"", reason: str = "") -> None:
        event = PortEvent(self.port, kind, self.clock(), received, reason)
        while not self.stopping.is_set():
            with suppress(queue.Full):
                return self.inbox.put((self, event), timeout=READ_WAIT)

    def _keep_open(self) -> None:
        while not self.stopping.is_set():
            try:
                self._serve(open_port(self.port, self.baud))
            except Exception as error:  # pyserial lets out termios.error and others when a device goes
                self._tell("closed", reason=reason_for(error))
                self.stopping.wait(REOPEN_WAIT)

    def _serve(self, line: serial.Serial) -> None:
        outbox = self._outbox = queue.Queue(64)
        writer = threading.Thread(target=self._write_all, args=(line, outbox), daemon=True)
        writer.start()
        try:
            self._tell("opened")
            self._read_all(line)
        finally:
            with suppress(queue.Full):
                outbox.put_nowait(b"")
            writer.join(2 * READ_WAIT)
            close_port(line)

    def _read_all(self, line: serial.Serial) -> None:
        try:
            descriptors = [line.fileno()]
            line.timeout = 0
        except OSError:
            descriptors = []
        heard_at = self.clock()
        while not self.stopping.is_set():
            if descriptors:  # a socket's `in_waiting` is never above 1
                received = line.read(1 << 16) if select.select(descriptors, [], [], READ_WAIT)[0] else b""
            else:
                received = line.read(max(1, line.in_waiting))
            if received:
                self._tell("received", received)
                heard_at = self.clock()
            elif "://" in self.port and self.clock() - heard_at > DEAD_CONNECTION_US + self.silence_us:
                raise TimeoutError("it has gone silent")

    @staticmethod
    def _write_all(line: serial.Serial, outbox: "queue.Queue[bytes]") -> None:
        with suppress(Exception):  # the reader finds out too, and says why
            while outgoing := outbox.get():
                line.write(outgoing)


def private_path(folder: str, subject: str) -> Path:
    """For a note about something, in this user's own cache."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return Path(cache, "swinggate", folder, hashlib.sha256(os.fsencode(subject)).hexdigest()[:24])


def _claim_path(port: str) -> Path:
    return private_path("ports", canonical(port))


@contextmanager
def claiming(port: str, store: Path) -> Iterator[None]:
    """Tells this user's other commands which store the port feeds. A device is also locked by being open."""
    path = _claim_path(port)
    lock = Lock(path)
    try:
        with suppress(OSError):  # with no folder to write in, the device's own lock must do
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".store").touch()
            if not lock.take():
                raise UserError(f"another collector has {port}, for {holder_of(port)}. Stop it first.")
            path.with_suffix(".store").write_bytes(os.fsencode(store.resolve()))
        yield
    finally:
        lock.release()


def holder_of(port: str) -> Path | None:
    """The store of the collector that has this port, if this user is running one."""
    path = _claim_path(port)
    return Path(os.fsdecode(path.with_suffix(".store").read_bytes())) if Lock(path).is_taken() else None
