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

from swinggate_host.collector.core import Collector
from swinggate_host.collector.ports import BAUD, Happening, Line, canonical, check_port, claiming
from swinggate_sim.errors import UserError
from swinggate_sim.jit import accelerate

IDLE_WAIT = 0.025  # seconds
BUSY_POINTS = 20_000  # a second: decoding them takes about half a core unless it is compiled
RATE_WINDOW = 2.0


class Loop:
    """Owns the store and the ports until it is closed. Call `turn` again and again."""

    def __init__(
        self, path: Path, ports: Sequence[str], baud: int = BAUD, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        for at, port in enumerate(ports):
            check_port(port)
            if canonical(port) in map(canonical, ports[:at]):
                raise UserError(f"the port {port} is given twice. Give it once.")
        self.warn = warn
        self.absent = dict.fromkeys(ports, "")  # why, for each port that is not open
        self.inbox: queue.Queue[Happening] = queue.Queue(4096)
        with ExitStack() as stack:
            for port in ports:
                stack.enter_context(claiming(port, path))
            self.collector = stack.enter_context(Collector(path, warn=warn))
            self._resources = stack.pop_all()
        self.lines = {port: Line(port, baud, self.inbox, self.collector.clocks.monotonic_us) for port in ports}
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
                for line in self.lines.values():
                    line.stopping.set()
                deadline = time.monotonic() + 1
                for line in self.lines.values():
                    line.thread.join(max(0, deadline - time.monotonic()))

    def turn(self, last: bool = False) -> None:
        with suppress(queue.Empty):
            self._handle(self.inbox.get(timeout=0 if last else IDLE_WAIT))
            for _ in range(self.inbox.qsize()):
                self._handle(self.inbox.get_nowait())
        for port, outgoing in self.collector.step(last).items():
            self.lines[port].write(outgoing)
        if not self._is_compiled and not last:
            self._compile_if_busy()

    def _handle(self, happening: Happening) -> None:
        port = happening.port
        if happening.kind == "received":
            self.collector.receive(port, happening.received, happening.at_us)
        elif happening.kind == "opened":
            self.absent.pop(port, None)
            self.collector.connect(port)
        else:
            self.collector.disconnect(port)
            if self.absent.get(port) != happening.reason:
                self.absent[port] = happening.reason
                self.warn(f"waiting for {port}: {happening.reason}.")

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
