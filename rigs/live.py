"""A Pico that reads signals in a loop, a sample a second, and a real collector on its UART, on a virtual clock."""

import numpy as np

from rigs.replays import gateway_of
from swinggate.core.block import POINTS
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.plan.planner import make_plan
from swinggate_sim.board import SimulatedBoard
from swinggate_sim.board.flash import Flash

START_US = 1_800_000_000 * 10**6
BUSY_PASS, IDLE_PASS = 0.004, 0.1  # seconds
UART = 'port = "uart"\ntx = 0\nrx = 1\n'


class LiveLink:
    """`signals` are pairs of values and a deviation. `link` has further keys. `up` and `down` count the bytes."""

    def __init__(self, signals, link, path):
        points = "".join(f"points.s{at} = {{}}\n" for at in range(len(signals)))
        deviations = "".join(f"deviation.s{at} = {deviation}\n" for at, (_, deviation) in enumerate(signals))
        self.plan = make_plan(
            gateway_of(
                f'[[input]]\ntype = "external"\nname = "plant"\nperiod = "1s"\n{points}'
                f'[[action]]\ntype = "door"\n{deviations}[[output]]\ntype = "link"\n{UART}{link}'
            )
        )
        self.board = board = SimulatedBoard(self.plan.source, host_uart=0, flash=Flash(erase_seconds=0))
        self.steps = [
            np.rint(np.asarray(values) / float(signal.resolution)).astype(int).tolist()
            for (values, _), signal in zip(signals, self.plan.builder.signals, strict=True)
        ]
        self.collector = Collector(path, Clocks(self._now_us, lambda: START_US + self._now_us()))
        self.collector.connection.execute("PRAGMA synchronous = OFF")
        self.collector.connect("port")
        self.up = self.down = self.readings = 0
        self.began = board.seconds

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.collector.close()

    def run(self, seconds):
        board = self.board
        for _ in range(seconds):
            block, clock = board.gateway.blocks[0], board.gateway.clock
            at = block.add(clock.era, clock.tick, 0) + POINTS
            for number, steps in enumerate(self.steps):
                block.rows[at + 2 * number] = steps[self.readings % len(steps)]
            self.readings += 1
            is_busy = True
            while (left := self.began + self.readings - board.seconds) > 1e-6:
                board.step(min(left, BUSY_PASS if is_busy else IDLE_PASS))
                is_busy = self.serve()

    def serve(self):
        """Whether there is more to do at once."""
        if sent := self.board.receive():
            self.collector.receive("port", sent)
        self.board.send(outgoing := self.collector.step().get("port", b""))
        self.up += len(sent)
        self.down += len(outgoing)
        return bool(sent or self.board.has_unread_input() or not self.board.gateway.router.outputs[0].may_sleep_ms())

    def _now_us(self):
        return round(self.board.seconds * 1e6)
