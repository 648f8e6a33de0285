"""Runs a schedule of faults against the real firmware, collector and store, on a virtual clock."""

import sqlite3
from functools import cache
from pathlib import Path
from random import Random

from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.plan.planner import make_plan
from swinggate_host.serving import simulated_board
from swinggate_host.store.database import connect_to_collect
from swinggate_sim.faults.noise import DOWN, UP, Noise
from swinggate_sim.faults.schedule import Kind
from swinggate_sim.faults.sensor import Sensor
from tests.faults import truth
from tests.support.replays import gateway_of

PORT = "port"
BUSY_PASS = 0.009  # seconds between passes while bytes are moving
IDLE_PASS = 1000  # and through the days of an outage. The board's counter wraps in 1,074 s.
CALM = 2  # seconds of readings after the last fault
ONE_WAY_CALM = 73  # such a board's hello and labels come once a minute, and a sync within 10 s of them
PATIENCE = 120  # for the queue to drain at the end
UNPLUGGED = {Kind.CABLE_PULLED, Kind.CABLE_PULLED_FOR_DAYS}
KILLS = {Kind.KILLED_BEFORE_COMMIT, Kind.KILLED_AFTER_COMMIT}
HARMLESS_TO_THE_LINK = {Kind.HOST_CLOCK_STEPPED, Kind.SENSOR_DIES, Kind.LABEL_FLOOD, Kind.ADAPTER_RAISES}
RESETS = {Kind.POWER_CUT, Kind.WATCHDOG_RESET}
RAISING_METHODS = {"plugin": "poll", "link": "poll"}  # and `process` for the rest
LINES = {"uart": 'port = "uart"\ntx = 0\nrx = 1\nbaud = 57600', "one way": "acks = false"}


@cache
def plan_of(setup):
    toml = f"""
        name = "site"
        board = "{"esp32" if setup.line == "esp32" else "pico"}"
        tick = "{setup.tick_us}us"
        [[input]]
        type = "plugin"
        name = "tank"
        file = "probe.py"
        timeout = "{truth.TIMEOUT}s"
        points.level = {{ resolution = 0.01 }}
        points.setpoint = {{ resolution = 0.01, interpolation = "step", min = -{truth.LIMIT}, max = {truth.LIMIT} }}
        points.state = {{ kind = "text", max_labels = {truth.MAX_LABELS} }}
        points.count = {{ resolution = 1 }}
        [[filter]]
        type = "range"
        signals = "tank.level"
        min = -{truth.LIMIT}
        max = {truth.LIMIT}
        [[action]]
        type = "door"
        signals = ["tank.level", "tank.setpoint", "tank.state"]
        door = "{setup.door}"
        deviation = {truth.DEVIATION}
        {f'max_interval = "{setup.max_interval}s"' if setup.max_interval else ""}
        [[action]]
        type = "inventory"
        asset = "tank"
        data_set = "state"
        flush_size = {truth.FLUSH_SIZE}
        max_categories = {truth.MAX_CATEGORIES}
        [[output]]
        type = "link"
        queue = {setup.queue}
        overflow = "{"widen" if setup.widen else "drop"}"
        latency = "{truth.LATENCY}s"
        snapshot_interval = "{truth.SNAPSHOT_INTERVAL}s"
        {LINES.get(setup.line, "")}
    """
    return make_plan(gateway_of(toml, Path(__file__)))


class Killed(BaseException):
    """Unwinds the collector, as far as a signal would."""


class Stuck(AssertionError):
    pass


class Disk:
    """Stands between the collector and its connection, to fail or kill it at a commit."""

    def __init__(self, connection, run):
        self.connection, self.run = connection, run
        connection.create_function("has_room", 0, self._has_room)
        for table in ("kept", "labels", "syncs", "clock", "healths", "channels"):
            connection.execute(f"CREATE TEMP TRIGGER {table}_room AFTER INSERT ON {table} BEGIN SELECT has_room(); END")

    def _has_room(self):
        """A full disk can fail any write, and not only the commit."""
        if Kind.DISK_FULL in self.run.kinds and self.run.random.random() < 0.1:
            raise OSError

    def __getattr__(self, name):
        return getattr(self.connection, name)

    def execute(self, sql, *parameters):
        kinds = self.run.kinds if sql == "COMMIT" else ()
        if Kind.KILLED_BEFORE_COMMIT in kinds:
            raise Killed
        if Kind.DISK_FULL in kinds:
            if self.run.random.random() < 0.5:  # SQLite may or may not roll back by itself
                self.connection.rollback()
            raise sqlite3.OperationalError("database or disk is full")
        cursor = self.connection.execute(sql, *parameters)
        if Kind.KILLED_AFTER_COMMIT in kinds:
            raise Killed
        return cursor


@cache
def _empty_store(folder):
    path = folder / "empty.sqlite"
    connect_to_collect(path).close()
    return path.read_bytes()


class Run:
    def __init__(self, schedule, setup, path):
        self.schedule, self.path = schedule, path
        self.truth = truth.Truth(setup)
        self.random = random = Random(f"run {schedule.seed}")
        self.plan = plan_of(setup)
        self.board = simulated_board(
            self.plan,
            seed=schedule.seed,
            drift_ppm=schedule.drift_ppm,
            first_ticks_us=schedule.first_ticks_us,
        )
        self.sensor = self.board.sensor = Sensor(self.board, random)
        self.truth.samples = self.sensor.samples
        self.board.console.unread = random.choice((256, 4096))
        self.up, self.down = Noise(UP, random), Noise(DOWN, random)
        self.waiting = list(schedule.faults)
        self.active = {}  # each fault in force, and when it began
        self.kinds, self.lasting = set(), set()
        self.skipped = 0.0
        self.collector = self.rival = None
        self.is_busy = True
        self.wire = bytearray()  # all that the host received
        path.write_bytes(_empty_store(path.parent))

    def play(self):
        """Leaves the store closed, and returns what happened."""
        try:
            self._start_collector()
            while self.waiting or self.active or self.board.seconds < self.schedule.seconds:
                self._begin_and_end_faults()
                self._advance()
            self._settle()
        finally:
            for each in (self.collector, self.rival):
                if each:
                    each.close()
        return self.truth

    def _settle(self):
        board, is_one_way = self.board, self.truth.setup.line == "one way"
        if is_one_way:
            self.sensor.period = 2
        calm_until = board.seconds + (ONE_WAY_CALM if is_one_way else CALM)
        while board.seconds < calm_until or board.at_repl or not self._is_running():
            self._advance()
        self.sensor.faults = {Kind.SENSOR_DIES}
        board.gateway.router.flush()
        link = board.gateway.router.outputs[0]
        while link.queue.frames or self.is_busy or any(self._visits_with_events()):
            self._advance()
            if board.seconds > calm_until + PATIENCE:
                raise Stuck(f"the queue still has {link.queue.frames} frames, long after the last fault")
        self.collector.step(last=True)

    def _is_running(self):
        return all(adapter.running for adapter in self.board.gateway.router.adapters)

    def _visits_with_events(self):
        return (visit.events for session in self.collector.sessions.values() for visit in session.visits)

    def _advance(self, seconds=None):
        """One pass of the board, then one of the host."""
        board, boot, before = self.board, self.board.boots, self.board.seconds
        if seconds is None:
            seconds = BUSY_PASS if self.is_busy else max(0.002, self.sensor.due - before + 1e-6)
            seconds = 0.2 if self.sensor.due < before and not self.is_busy else seconds  # its input has stopped
        was_at_repl = board.at_repl
        board.step(seconds)
        if (board.boots != boot and not was_at_repl) or (board.at_repl and not was_at_repl):
            self.truth.ends[boot] = before
        self.is_busy = False
        if Kind.HOST_STOPS_READING not in self.kinds:
            self._serve(board.receive())

    def _serve(self, sent):
        collector, board = self.collector, self.board
        if not collector:
            return
        is_plugged = not self.kinds & UNPLUGGED
        if is_plugged != (PORT in collector.sessions):
            collector.connect(PORT) if is_plugged else collector.disconnect(PORT)
        if sent and is_plugged:
            received = self.up.carry(sent, self.active)
            self.wire += received
            collector.receive(PORT, received)
        try:
            outgoing = collector.step().get(PORT)
        except Killed:
            collector.close()
            self.collector = None
            return
        if outgoing:
            board.send(self.down.carry(outgoing, self.active))
        link = board.gateway.router.outputs[0]
        is_moving = outgoing or link.written < link.length or (link.acks and board.has_unread_input())
        self.is_busy = bool(is_plugged and is_moving and link.running and not board.at_repl)

    def _start_collector(self):
        board, offsets = self.board, self.truth.host_offsets_us
        clocks = Clocks(
            lambda: round(board.seconds * 1e6), lambda: truth.START_US + round(board.seconds * 1e6) + offsets[-1]
        )
        self.collector = collector = Collector(self.path, clocks)
        collector.connection.execute("PRAGMA synchronous = OFF")
        collector.connection = Disk(collector.connection, self)
        collector.connect(PORT)

    def _begin_and_end_faults(self):
        now = self.board.seconds - self.skipped
        while self.waiting and self.waiting[0].start <= now:
            fault = self.waiting.pop(0)
            self.active[fault] = self.board.seconds
            self._note_faults()
            self._begin(fault)
        for fault in [fault for fault in self.active if fault.end <= now]:
            began = self.active.pop(fault)
            if fault.kind not in HARMLESS_TO_THE_LINK | RESETS:
                self.truth.spells.append((began, self.board.seconds))
            self._note_faults()

    def _note_faults(self):
        self.kinds = kinds = {fault.kind for fault in self.active}
        self.sensor.faults = kinds | self.lasting
        if self.rival and Kind.DATABASE_LOCKED not in kinds:
            self.rival.close()
            self.rival = None
        if not self.collector and not kinds & KILLS:
            self._start_collector()

    def _begin(self, fault):
        board = self.board
        match fault.kind:
            case Kind.CABLE_PULLED_FOR_DAYS:
                for _ in range(round(fault.amount / IDLE_PASS)):
                    board.doze(IDLE_PASS)
                    self._advance(0)
                    self.skipped += IDLE_PASS
            case Kind.POWER_CUT:
                self.truth.ends.setdefault(board.boots, board.seconds)
                board.cut_power(fault.amount)
                self.skipped += fault.amount
                self.is_busy = True
            case Kind.WATCHDOG_RESET:
                self._advance(fault.amount)
                self.skipped += fault.amount
            case Kind.HOST_CLOCK_STEPPED:
                self.truth.host_offsets_us.append(self.truth.host_offsets_us[-1] + round(fault.amount * 1e6))
            case Kind.DATABASE_LOCKED if not self.rival:
                self.rival = sqlite3.connect(self.path, isolation_level=None)
                self.rival.execute("BEGIN IMMEDIATE")
            case Kind.LABEL_FLOOD if fault.amount < 0.4:  # for good, so that its signal sends nothing more
                self.lasting.add(fault.kind)
            case Kind.ADAPTER_RAISES:
                self._make_raise(int(fault.amount * len(self.plan.adapters)))

    def _make_raise(self, number):
        adapter, kind = self.board.gateway.router.adapters[number], self.plan.adapters[number].type
        method = RAISING_METHODS.get(kind, "process")

        def fail(*_):
            delattr(adapter, method)
            now = self.board.seconds
            self.truth.raises.append((now, kind))
            if kind == "link":
                self.truth.spells.append((now, now + 2))
            raise OSError("a planted failure")

        setattr(adapter, method, fail)
