"""Keeps this process's clocks to the pace of the emulated boards.

A busy machine slows an emulator, and a host that timed it by the wall would give up early, or collect too little.
"""

import struct
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from mmap import mmap
from unittest.mock import patch

import serial

LEAST_PACE = 0.01  # of the wall's, so that the waits on an emulator that has stopped still end

_wall, _read = time.monotonic, serial.Serial.read


class BoardTime:
    """Each board publishes its emulated seconds in a shared page. The clocks follow the slowest."""

    def __init__(self):
        self._lock = threading.RLock()  # a signal's handler may ask the time
        self._origins: dict[mmap, float] = {}
        self._patches = ExitStack()

    @contextmanager
    def following(self, page: mmap) -> Iterator[None]:
        with self._lock:
            if not self._origins:
                self._begin()
            self._origins[page] = self._now - _seconds(page)
        try:
            yield
        finally:
            with self._lock:
                del self._origins[page]
                if not self._origins:
                    self._patches.close()

    def now(self) -> float:
        with self._lock:
            wall = _wall()
            boards = min((origin + _seconds(page) for page, origin in self._origins.items()), default=wall)
            self._now = max(boards, self._now + LEAST_PACE * (wall - self._read_at))
            self._read_at = wall
            return self._now

    def _begin(self) -> None:
        self._now = self._read_at = _wall()
        clocks = {"monotonic": self.now}
        for name in ("perf_counter_ns", "time_ns"):
            offset = getattr(time, name)() - int(1e9 * self._now)
            clocks[name] = lambda offset=offset: offset + int(1e9 * self.now())
        self._patches.enter_context(patch.multiple(time, **clocks))
        self._patches.enter_context(patch.object(serial.Serial, "read", _patient_read))


def _seconds(page: mmap) -> float:
    return struct.unpack_from("<d", page)[0]


def _patient_read(port: serial.Serial, size: int = 1) -> bytes:
    """pyserial leaves its timeout to the system, which keeps the wall's time."""
    deadline = time.monotonic() + (port.timeout or 0)
    received = _read(port, size)
    while len(received) < size and time.monotonic() < deadline:
        received += _read(port, size - len(received))
    return received


board_time = BoardTime()
