"""Stores that a collector filled from simulated boards, across restarts and deploys."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from rigs.replays import gateway_of
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.plan.planner import make_plan
from swinggate_host.serving import simulated_board

START = 1_772_352_000  # 2026-03-01T08:00Z
STEP = 0.25


def at(seconds):
    return datetime.fromtimestamp(START + seconds, UTC)


class Site:
    """One gateway with a text input `t`, whose sensor prints `line(seconds)` once a second."""

    def __init__(self, path):
        self.path, self.seconds = path, 0.0
        self.clock_error = 0  # seconds, of the host
        clocks = Clocks(
            lambda: round(self.seconds * 1e6), lambda: round((START + self.seconds + self.clock_error) * 1e6)
        )
        self.collector = Collector(path, clocks)
        self.collector.connection.execute("PRAGMA synchronous = OFF")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.collector.step(last=True)
        self.collector.close()

    def deploy(self, points, line, more='[[action]]\ntype = "door"\ndeviation = 0.5'):
        due = self.seconds + 0.5

        def sensor(*_):
            nonlocal due
            if self.seconds < due:
                return b""
            due += 1
            return f"{line(self.seconds)}\n".encode()

        toml = (
            f'name = "g"\n[[input]]\ntype = "text"\nname = "t"\nrx = 1\nbaud = 115200\nperiod = "1s"\n{points}\n{more}'
        )
        self.board = simulated_board(make_plan(gateway_of(toml)), uart=sensor, urandom=os.urandom)
        self.collector.connect("a")

    def run(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.seconds += STEP
            self.board.step(STEP)
            if received := self.board.receive():
                self.collector.receive("a", received)
            for outgoing in self.collector.step().values():
                self.board.send(outgoing)


def long_store(path, points, first, last):
    """Ten busy signals with so many points between these seconds, and a set point that never changes."""
    busy = "\n".join(f"points.s{number} = {{}}" for number in range(10))
    with Site(path) as site:
        site.deploy(f'points.setpoint = {{ interpolation = "step" }}\n{busy}', lambda _: ",".join("5" * 11))
        site.run(30)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(
            f"""
            PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000; BEGIN;
            WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {points - 1})
            INSERT INTO kept (channel, ticks, value, flags)
            SELECT 2 + i % 10, {first * 1000} + i / 10 * {(last - first) * 10_000 // points} + i % 10 * 7,
                i * 7919 % 100000, 0 FROM n;
            UPDATE kept SET ticks = {last * 1000 + 100} WHERE id < 0;
            COMMIT; PRAGMA journal_mode = WAL
            """
        )
    return path
