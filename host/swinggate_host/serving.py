"""Simulated boards for plans, and the local ports on which they are served."""

import os
import selectors
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from swinggate_common.errors import UserError
from swinggate_host.plan.planner import Plan
from swinggate_host.secrets_file import NEW_KEY_BYTES, secrets_module
from swinggate_sim.board import SimulatedBoard, profile_of
from swinggate_sim.board.network import Address
from swinggate_sim.board.radio import Radio, Sent

TURN = 0.01  # seconds between steps of the boards, unless a host speaks
CHUNK = 4096


def simulated_board(plan: Plan, **options: Any) -> SimulatedBoard:
    """A board of the plan's kind, with an id that follows from its name. `options` are SimulatedBoard's."""
    builder = plan.builder
    chip = builder.board.chip
    usual: dict[str, Any] = {"profile": profile_of(chip), "chip": chip.upper(), "seed": plan.header.name}
    ports = [builder.pins.uart_of(stream.output.key) for stream in builder.streams]
    if ports and None not in ports:
        usual["host_uart"] = ports[0]
    if builder.pins.is_radio_used:
        usual["radio"] = Radio(secrets_module(b"simulated", b"", os.urandom(NEW_KEY_BYTES)), seed=plan.header.name)
    return SimulatedBoard(plan.source, plan.builder.plugins, **(usual | options))


class Cable:
    """Joins a board to a port. While a host leaves bytes unread, the board's own buffer fills."""

    address: str

    def __init__(self, board: SimulatedBoard, selector: selectors.BaseSelector) -> None:
        self.board = board
        self.selector = selector
        self.unsent = b""

    def pass_on(self) -> None:
        self.unsent = self.unsent or self.board.receive()
        if self.unsent:
            with suppress(BlockingIOError):
                self.unsent = self.unsent[self.write(self.unsent) :]

    def write(self, content: bytes) -> int:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class SocketCable(Cable):
    """One host at a time: a new one takes over."""

    def __init__(self, board: SimulatedBoard, selector: selectors.BaseSelector, port: int) -> None:
        super().__init__(board, selector)
        try:
            self.listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise UserError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another.") from None
        self.address = f"socket://127.0.0.1:{self.listener.getsockname()[1]}"
        self.host: socket.socket | None = None
        selector.register(self.listener, selectors.EVENT_READ, self._accept)

    def _accept(self) -> None:
        self._hang_up()
        self.host = self.listener.accept()[0]
        self.host.setblocking(False)
        self.host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.selector.register(self.host, selectors.EVENT_READ, self._read)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            with suppress(ConnectionError):
                if self.host and (sent := self.host.recv(CHUNK)):
                    self.board.send(sent)
                    return
            self._hang_up()

    def write(self, content: bytes) -> int:
        with suppress(ConnectionError):
            if self.host:
                return self.host.send(content)
        return len(content)

    def _hang_up(self) -> None:
        if self.host:
            self.selector.unregister(self.host)
            self.host.close()
            self.host = None

    def close(self) -> None:
        self._hang_up()
        self.listener.close()


class PtyCable(Cable):
    def __init__(self, board: SimulatedBoard, selector: selectors.BaseSelector, link: Path) -> None:
        if not hasattr(os, "openpty"):
            raise UserError("--pty: this system has no ptys. Use --listen.")
        import tty

        super().__init__(board, selector)
        if link.is_symlink() and str(link.readlink()).startswith(("/dev/pts/", "/dev/ttys")):
            link.unlink()  # left by a run that was killed
        # Holding the host's end open lets programs come and go without hanging up the pty.
        self.device, self.host = os.openpty()
        tty.setraw(self.host)
        os.set_blocking(self.device, False)
        try:
            link.symlink_to(os.ttyname(self.host))
        except OSError as error:
            raise UserError(f"--pty: cannot make {link}: {error.strerror}. Choose another path.") from None
        self.link, self.address = link, str(link)
        selector.register(self.device, selectors.EVENT_READ, lambda: board.send(os.read(self.device, CHUNK)))

    def write(self, content: bytes) -> int:
        return os.write(self.device, content)

    def close(self) -> None:
        self.link.unlink(missing_ok=True)
        os.close(self.device)
        os.close(self.host)


class Antenna:
    """Gives each socket of a simulated radio a real one. All that the board sends goes to `collector`."""

    def __init__(self, radio: Radio, selector: selectors.BaseSelector, collector: Address) -> None:
        self.radio, self.selector, self.collector = radio, selector, collector
        self.socket: socket.socket | None = None
        self.last: Sent | None = None

    def pass_on(self) -> None:
        for sent in self.radio.receive():
            with suppress(OSError):
                if not self.socket or not self.last or sent.source != self.last.source:
                    self.close()
                    self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
                    self.socket.setblocking(False)
                    self.selector.register(self.socket, selectors.EVENT_READ, self._read)
                    self.socket.connect(self.collector)
                self.last = sent
                self.socket.send(sent.datagram)

    def _read(self) -> None:
        with suppress(OSError):
            while self.socket and self.last:
                self.radio.send(Sent(self.last.destination, self.last.source, self.socket.recv(CHUNK)))

    def close(self) -> None:
        if self.socket:
            self.selector.unregister(self.socket)
            self.socket.close()
            self.socket = None


def serve(
    cables: Sequence[Cable],
    selector: selectors.BaseSelector,
    is_done: Callable[[], bool],
    antennas: Sequence[Antenna] = (),
) -> None:
    """The boards must have been made with a wall clock."""
    while not is_done():
        began = time.monotonic()
        for cable in cables:
            cable.board.step()
            cable.pass_on()
        for antenna in antennas:
            antenna.pass_on()
        for key, _ in selector.select(max(0, began + TURN - time.monotonic())):
            key.data()
