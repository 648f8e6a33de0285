"""Points a second from the wire into SQLite, with durable commits, and back out as tables."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rigs.replays import gateway_of
from swinggate_host.collector.core import Collector
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan
from swinggate_host.simulation.run import run_plan
from swinggate_host.store import open_store, store_capture
from swinggate_sim.recordings import GOOD, Batch, Cells

SIGNALS = 16
ROWS = 62_500
WINDOW_BYTES = 8 * 1024  # what a board sends before it must have an ack


def _wire_bytes() -> bytes:
    points = "".join(f"points.p{number} = {{ resolution = 1 }}\n" for number in range(SIGNALS))
    plan = make_plan(gateway_of(f'[[input]]\ntype = "external"\nperiod = "10ms"\n{points}'), Target(True, 1024, 0))
    walks = np.random.default_rng(1).integers(-20, 21, (SIGNALS, ROWS)).cumsum(axis=1).astype(float)
    batch = Batch(np.arange(ROWS) * 10**7, None, [Cells(walk, np.full(ROWS, GOOD, np.uint8)) for walk in walks], 1.0)
    return run_plan(plan, {"external": [batch]}, compiled=True).contents[0]


def _collect(content: bytes, path: Path) -> None:
    with Collector(path) as collector:
        collector.connect("port")
        for at in range(0, len(content), WINDOW_BYTES):
            collector.receive("port", content[at : at + WINDOW_BYTES])
            collector.step(last=True)
        assert collector.stored.total() == SIGNALS * ROWS


def _read(path: Path) -> None:
    with open_store(path) as store:
        assert sum(map(len, store.tables())) == SIGNALS * ROWS


def _rate(job, *arguments) -> float:
    began = time.perf_counter()
    job(*arguments)
    return SIGNALS * ROWS / (time.perf_counter() - began)


def measure() -> dict:
    content = _wire_bytes()
    with TemporaryDirectory() as folder:
        path = Path(folder, "site.sqlite")
        store_capture(content[:20_000], Path(folder, "warm.sqlite"))
        return {
            "points": SIGNALS * ROWS,
            "collected_a_second": _rate(_collect, content, path),
            "read_a_second": _rate(_read, path),
            "from_capture_a_second": _rate(store_capture, content, Path(folder, "capture.sqlite")),
            "store_bytes_a_point": path.stat().st_size / (SIGNALS * ROWS),
        }
