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
from swinggate_sim.board import SimulatedBoard, profile_of

TURN = 0.01  # seconds between links to the boards, unless a host speaks
CHUNK = 4096


def simulated_board(plan: Plan, **options: Any) -> SimulatedBoard:
    """A board of the plan's kind, with an id that follows from its name. `options` are SimulatedBoard's."""
    builder = plan.builder
    usual: dict[str, Any] = {"profile": profile_of(builder.board.chip), "seed": plan.header.name}
    ports = [builder.pins.uart_of(stream.output.key) for stream in builder.streams]
    if ports and None not in ports:
        usual["host_uart"] = ports[0]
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


def serve(cables: Sequence[Cable], selector: selectors.BaseSelector, is_done: Callable[[], bool]) -> None:
    """The boards must have been made with a wall clock."""
    while not is_done():
        began = time.monotonic()
        for cable in cables:
            cable.board.step()
            cable.pass_on()
        for key, _ in selector.select(max(0, began + TURN - time.monotonic())):
            key.data()
