"""Gives a collector real ports and real time."""

import queue
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Self

from swinggate_common.errors import UserError
from swinggate_host.collector.core import Collector
from swinggate_host.collector.ports import BAUD, SerialTransport, canonical, check_port, claiming
from swinggate_host.collector.relay import Relay
from swinggate_host.collector.transport import PortEvent, Transport, stop_all
from swinggate_sim.jit import accelerate

IDLE_WAIT = 0.025  # seconds
BUSY_POINTS = 20_000  # a second: decoding them takes about half a core unless it is compiled
RATE_WINDOW = 2.0


class Loop:
    """Owns the store and the ports until it is closed. Call `turn` again and again."""

    def __init__(
        self,
        path: Path,
        ports: Sequence[str],
        baud: int = BAUD,
        warn: Callable[[str], None] = lambda _: None,
        others: Sequence[Transport] = (),
    ) -> None:
        for at, port in enumerate(ports):
            check_port(port)
            if canonical(port) in map(canonical, ports[:at]):
                raise UserError(f"the port {port} is given twice. Give it once.")
        self.warn = warn
        self.absent = dict.fromkeys(ports, "")  # why, for each port that is awaited
        self.inbox: queue.Queue[tuple[Transport, PortEvent]] = queue.Queue(4096)
        self.transports: list[Transport] = []
        self.open_ports: dict[str, Transport] = {}
        with ExitStack() as stack:
            for port in ports:
                stack.enter_context(claiming(port, path))
            self.collector = stack.enter_context(Collector(path, warn=warn))
            self.relay = stack.enter_context(Relay(self.collector))
            self._resources = stack.pop_all()
        for transport in (*(SerialTransport(port, baud) for port in ports), *others):
            self.add(transport)
        self._counted_at, self._counted = time.monotonic(), 0
        self._importer: threading.Thread | None = None
        self._is_compiled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            try:
                self.turn(last=True)
            finally:
                stop_all(self.transports, 1)

    def add(self, transport: Transport) -> None:
        self.transports.append(transport)
        transport.start(self.inbox, self.collector.clocks.monotonic_us)

    def turn(self, last: bool = False) -> None:
        with suppress(queue.Empty):
            self._handle(*self.inbox.get(timeout=0 if last else IDLE_WAIT))
            for _ in range(self.inbox.qsize()):
                self._handle(*self.inbox.get_nowait())
        self.relay.serve()
        for port, outgoing in self.collector.step(last).items():
            self.open_ports[port].write(port, outgoing)
        if not self._is_compiled and not last:
            self._compile_if_busy()

    def _handle(self, transport: Transport, event: PortEvent) -> None:
        port = event.port
        if event.kind == "received":
            self.collector.receive(port, event.received, event.at_us)
            if isinstance(transport, SerialTransport) and (link := self.collector.sessions[port].link):
                transport.silence_us = link.pace_us
        elif event.kind == "opened":
            self.absent.pop(port, None)
            self.open_ports[port] = transport
            self.collector.connect(port, event.gateway)
        else:
            self.open_ports.pop(port, None)
            self.collector.disconnect(port)
            if event.reason and self.absent.get(port) != event.reason:
                self.absent[port] = event.reason
                self.warn(f"waiting for {port}: {event.reason}.")

    def _compile_if_busy(self) -> None:
        """A trickle never pays for numba's start, and a flood is not held up by its import."""
        if self._importer:
            if not self._importer.is_alive():
                self._is_compiled = True
                if "numba" in sys.modules:
                    accelerate()
        elif (passed := time.monotonic() - self._counted_at) >= RATE_WINDOW:
            points = self.collector.stored.total()
            if points - self._counted > BUSY_POINTS * passed:
                self._importer = threading.Thread(target=import_module, args=("numba",), daemon=True)
                self._importer.start()
            self._counted_at, self._counted = self._counted_at + passed, points
