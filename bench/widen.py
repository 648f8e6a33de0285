"""How much longer an outage a 16 KB queue covers with `overflow = "widen"`, on the real signals, looped."""

import sqlite3
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rigs.replays import gateway_of
from rigs.signals import geometric_mean, peer_results, read_signal
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, ERA, FILLED, HEADER, POINTS, TICK, WIDTH
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan
from swinggate_host.serving import simulated_board
from swinggate_sim.jit import accelerate

ROWS = 64  # samples a pass
PERIOD = 1000  # ticks
GATEWAY = """
    [[input]]
    type = "external"
    name = "plant"
    period = "1s"
    points.value = {{}}
    [[action]]
    type = "door"
    door = "{door}"
    deviation = {deviation}
    [[output]]
    type = "link"
    queue = "16KB"
    spool = false
    overflow = "{overflow}"
"""


class Outage:
    """A board with no host, which reads the values in a loop until its queue drops a frame."""

    def __init__(self, values, **settings):
        plan = make_plan(gateway_of(GATEWAY.format(**settings)), Target(block_rows=ROWS))
        self.values, self.board, self.samples = values, simulated_board(plan), 0
        self.steps = np.rint(values / float(plan.builder.signals[0].resolution)).astype(np.int32)
        self.queue = self.board.gateway.router.outputs[0].queue
        self.read_block()
        self.board.run(0.2)  # the first frame is sent, and no ack comes
        self.board.receive()
        while not self.queue.dropped:
            self.read_block()

    def read_block(self):
        gateway = self.board.gateway
        rows = np.frombuffer(gateway.blocks[0].rows, np.int32)
        table, numbers = rows[HEADER:].reshape(ROWS, rows[WIDTH]), self.samples + np.arange(ROWS)
        table[:, ERA] = table[:, ARRIVED_ERA] = numbers * PERIOD >> TICK_BITS
        table[:, TICK] = table[:, ARRIVED_TICK] = numbers * PERIOD & TICK_MASK
        table[:, POINTS], table[:, POINTS + 1] = self.steps[numbers % len(self.steps)], 0
        rows[FILLED] = len(rows)
        self.samples += ROWS
        self.board.doze(ROWS * PERIOD / 1000)
        gateway.clock.read()
        gateway.router.route()
        gateway.router.tick(gateway.clock.era, gateway.clock.tick)
        gateway.router.outputs[0]._run_timers(gateway.clock.ms)

    def collect(self, path):
        """The host comes back, and takes what the queue has."""
        board = self.board
        with Collector(path, Clocks(board.microseconds, lambda: 1_800_000_000 * 10**6 + board.microseconds())) as host:
            host.connection.execute("PRAGMA synchronous = OFF")
            host.connect("port")
            board.gateway.router.flush()
            while self.queue.frames:
                board.step(0.02)
                host.receive("port", board.receive())
                board.send(host.step().get("port", b""))

    def worst_error(self, path):
        """Of any sample from the stored line, over the deviation that the store states for it."""
        with closing(sqlite3.connect(path)) as connection:
            rows = connection.execute("SELECT ticks, value, deviation FROM points WHERE value NOT NULL ORDER BY id")
            ticks, kept, deviations = np.array(rows.fetchall()).T
        numbers = np.arange(int(ticks[0]) // PERIOD, self.samples)
        errors = np.abs(np.interp(numbers * PERIOD, ticks, kept) - self.values[numbers % len(self.values)])
        return float((errors / deviations[np.searchsorted(ticks, numbers * PERIOD)]).max())


def measure(recordings: Path, doors=("strict", "fitted")) -> dict:
    """`ratio` is for the default door."""
    accelerate()
    cases = []
    with TemporaryDirectory() as folder:
        for peer in (peer for peer in peer_results(recordings) if peer["level"] == "0.5%"):
            values = np.array([float(Fraction(value)) for value in read_signal(recordings, peer["signal"])[1]])
            for door in doors:
                plain, widened = (
                    Outage(values, door=door, deviation=peer["deviation"], overflow=overflow)
                    for overflow in ("drop", "widen")
                )
                widened.collect(path := Path(folder, f"{len(cases)}.sqlite"))
                cases.append(
                    {
                        "signal": peer["signal"],
                        "door": door,
                        "samples": plain.samples,
                        "widened_samples": widened.samples,
                        "ratio": widened.samples / plain.samples,
                        "worst_error": widened.worst_error(path),
                    }
                )
    ratios = {door: geometric_mean(case["ratio"] for case in cases if case["door"] == door) for door in doors}
    return {"ratio": ratios["strict"], "ratios": ratios, "cases": cases}
