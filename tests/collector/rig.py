"""Simulated boards and a real collector on a virtual clock, with a record of what the sensors read."""

import sqlite3
from contextlib import closing
from random import Random

import numpy as np
import polars as pl

from rigs.replays import gateway_of
from swinggate.core.block import POINTS
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan
from swinggate_host.store import open_store
from swinggate_sim.board import SimulatedBoard
from swinggate_sim.board.flash import Flash

START_US = 1_700_000_000 * 10**6
DOOR = '[[action]]\ntype = "door"\nsignals = ["tank.level"]\ndeviation = 2\n'
INVENTORY = '[[action]]\ntype = "inventory"\nasset = "tank"\ndata_set = "state"\nflush_size = 1000\n'


def plan_of(name="site", link="", actions="", resolution=1):
    state = 'points.state = { kind = "text" }' if "state" in actions else ""
    toml = f"""
        name = "{name}"
        [[input]]
        type = "external"
        name = "tank"
        points.level = {{ resolution = {resolution}, exact = true, unit = "cm" }}
        {state}
        {actions}
        [[output]]
        type = "link"
        {link}
    """
    return make_plan(gateway_of(toml), Target())


class Sensed:
    """A board whose sensor is read once a step. `samples` are (true seconds, ticks, level)."""

    def __init__(self, plan=None, seed=0, level=None, **options):
        options.setdefault("flash", Flash(erase_seconds=0))  # so that the boards keep in step with the host
        self.board = SimulatedBoard((plan or plan_of()).source, seed=seed, **options)
        self.board.run(0.05)
        self.random = Random(seed)
        self.level = level or self.walk
        self.samples = []
        self.is_sensing = True

    def walk(self, count):
        return (self.samples[-1][2] if count else 0) + self.random.randint(-4, 4)

    def step(self, seconds):
        self.board.step(seconds)
        gateway = self.board.gateway
        block, clock = gateway.blocks[0], gateway.clock
        if self.is_sensing:
            if block.is_full():
                gateway.router.route()
            at = block.add(clock.era, clock.tick, 0) + POINTS
            block.rows[at] = level = self.level(len(self.samples))
            if gateway.labels:
                label = bytearray(b"high" if level > 0 else b"low")
                block.rows[at + 2] = gateway.labels[0].intern(label, 0, len(label))
            self.samples.append((self.board.seconds, (clock.era << 29) + clock.tick, level))

    @property
    def levels(self):
        return [level for _, _, level in self.samples]

    @property
    def link(self):
        return self.board.gateway.router.outputs[0]


class Rig:
    """`up` and `down` may spoil the bytes to the host and to the boards."""

    def __init__(self, path, *boards):
        self.path = path
        self.boards = boards or (Sensed(),)
        self.sensed = self.boards[0]
        self.now_us = round(self.sensed.board.seconds * 1e6)
        self.offset_us = START_US
        self.ports = {f"port{number}": board for number, board in enumerate(self.boards)}
        self.warnings = []
        self.up = self.down = lambda content: content
        self.collector = None
        self.restart_collector()

    def restart_collector(self):
        if self.collector:
            self.collector.close()
        clocks = Clocks(lambda: self.now_us, lambda: self.now_us + self.offset_us)
        self.collector = Collector(self.path, clocks, self.warnings.append)
        self.collector.connection.execute("PRAGMA synchronous = OFF")
        for port in self.ports:
            self.collector.connect(port)

    def plug(self, port, board):
        self.ports[port] = board
        self.collector.connect(port)

    def unplug(self, port="port0"):
        del self.ports[port]
        self.collector.disconnect(port)

    def run(self, seconds, step=0.01):
        for _ in range(round(seconds / step)):
            self.now_us += round(step * 1e6)
            sent = {}
            for board in self.boards:
                board.step(step)
                sent[board] = board.board.receive()
            for port, board in self.ports.items():
                if received := self.up(sent[board]):
                    self.collector.receive(port, received)
            for port, outgoing in self.collector.step().items():
                self.ports[port].board.send(self.down(outgoing))

    def settle(self, seconds=4):
        """The sensors stop, and all that they read is sent."""
        self.up = self.down = lambda content: content
        for board in self.boards:
            board.is_sensing = False
            board.board.gateway.router.flush()
        self.run(seconds)

    def query(self, sql, *parameters):
        return query(self.path, sql, *parameters)

    def levels(self, gateway="site"):
        return stored_levels(self.path, gateway)

    def table(self, signal="tank.level", **options):
        with open_store(self.path) as store:
            return pl.concat(store.tables(signals=[signal], **options))

    def time_errors(self):
        """Each stored point's error against true time, and its stated accuracy, in seconds. For one boot."""
        true = {ticks: seconds for seconds, ticks, _ in self.sensed.samples}
        rows = self.query("SELECT ticks, time_us, accuracy FROM points WHERE value IS NOT NULL ORDER BY id")
        assert (np.diff([time_us for _, time_us, _ in rows]) > 0).all()
        return np.array([((us - START_US) / 1e6 - true[ticks], accuracy) for ticks, us, accuracy in rows]).T


def query(path, sql, *parameters):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql, parameters).fetchall()


def stored_levels(path, gateway="site"):
    sql = "SELECT value FROM points WHERE gateway = ? AND signal = 'tank.level' ORDER BY id"
    return [value for (value,) in query(path, sql, gateway)]
