"""A Pico with default settings and no host, which reads signals in a loop, a sample a second."""

import numpy as np

from rigs.replays import batch_of, gateway_of, run
from swinggate.core.block import POINTS
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.plan.planner import make_plan
from swinggate_host.serving import simulated_board
from swinggate_host.simulation.run import BLOCK_CELLS
from swinggate_sim.board.flash import PICO_SIZE, Flash

RELEASE = bytes(72_000)  # the flash that one takes


class Outage:
    """`signals` are pairs of values and a deviation. `link` has further keys for the link."""

    def __init__(self, signals, link="", flash_size=PICO_SIZE):
        doors = "".join(
            f'[[action]]\ntype = "door"\nname = "d{at}"\nsignals = "plant.s{at}"\ndeviation = {deviation}\n'
            for at, (_, deviation) in enumerate(signals)
        )
        points = "".join(f"points.s{at} = {{}}\n" for at in range(len(signals)))
        self.text = f'[[input]]\ntype = "external"\nname = "plant"\nperiod = "1s"\n{points}{doors}'
        self.plan = make_plan(gateway_of(f'{self.text}[[output]]\ntype = "link"\n{link}'))
        self.board = simulated_board(self.plan, flash=Flash(flash_size, erase_seconds=0))
        self.board.files["/release"] = RELEASE
        self.board.cut_power()
        self.values = [np.asarray(values, float) for values, _ in signals]
        self.steps = [
            np.rint(values / float(signal.resolution)).astype(int).tolist()
            for values, signal in zip(self.values, self.plan.builder.signals, strict=True)
        ]
        self.seconds = 0

    @property
    def link(self):
        return self.board.gateway.router.outputs[0]

    @property
    def has_lost(self):
        return bool(self.link.queue.dropped or (self.link.spool and self.link.spool.files.first))

    def advance(self, serve=None):
        """One reading, and any flash work that follows it."""
        board = self.board
        block, clock = board.gateway.blocks[0], board.gateway.clock
        at = block.add(clock.era, clock.tick, 0) + POINTS
        for steps in self.steps:
            block.rows[at] = steps[self.seconds % len(steps)]
            at += 2
        self.seconds += 1
        board.step(0.5)
        (serve or board.receive)()
        while (spool := self.link.spool) and (spool.steps or spool.is_due):
            board.step(0.001)
        board.step(self.seconds - board.seconds + board.booted_at)
        (serve or board.receive)()

    @property
    def spooled_bytes(self):
        """In its files: hellos, snapshots and the draft too."""
        return sum(len(self.board.files.read_bytes(path)) for path in self.board.files if "spool" in path)

    def run_until_loss(self):
        while not self.has_lost:
            self.advance()
        return self.seconds

    def replayed_bytes(self):
        """Of the data frames that `simulate` makes of the same samples."""
        numbers = np.arange(self.seconds)
        columns = [values[numbers % len(values)].tolist() for values in self.values]
        batch = batch_of((1000 * numbers).tolist(), *columns)
        return run(self.text, BLOCK_CELLS // len(columns), plant=batch).simulation.capture.data_bytes

    def run_with_a_host(self, seconds, path):
        board = self.board
        with Collector(path, Clocks(board.microseconds, lambda: 1_800_000_000 * 10**6 + board.microseconds())) as host:
            host.connection.execute("PRAGMA synchronous = OFF")
            host.connect("port")
            for _ in range(seconds):
                self.advance(lambda: (host.receive("port", board.receive()), board.send(host.step().get("port", b""))))
