"""Runs a schedule of faults against the real firmware, collector and store, on a virtual clock."""

import sqlite3
from collections import Counter
from functools import cache
from random import Random
from unittest.mock import patch

from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.store.database import connect_to_collect
from swinggate_sim.faults.noise import DOWN, UP, Noise
from swinggate_sim.faults.schedule import OF_THE_SPOOL, Kind
from swinggate_sim.loading import load_plan
from tests.faults.readout import Reader
from tests.faults.taps import Taps
from tests.faults.truth import START_US, Broken, Link, Truth, require

PORT = "port"
BUSY_PASS = 0.009  # seconds between passes while bytes are moving
IDLE_PASS = 1000  # and through the days of an outage. The board's counter wraps in 1,074 s.
WAITING_PASS = 0.6  # and while a one-way board's hello is awaited
CALM = 3  # seconds of readings after the last fault
ONE_WAY_CALM = 73  # such a board's hello and labels come once a minute, and a sync within 10 s of them
PATIENCE = 120  # for the queue to drain at the end
RETRY = 2  # until an adapter that raised runs again
TINY_SPOOL = 16384  # a run makes too little to fill the least that a gateway file allows
USUAL_STALL = 0.06
MOST_EARLY_READOUTS = 2
UNPLUGGED = {Kind.CABLE_PULLED, Kind.CABLE_PULLED_FOR_DAYS}
KILLS = {Kind.KILLED_BEFORE_COMMIT, Kind.KILLED_AFTER_COMMIT}
SENSOR_FAULTS = {Kind.SENSOR_DIES, Kind.SENSOR_BABBLES}
RESETS = {Kind.POWER_CUT, Kind.REDEPLOYED, *OF_THE_SPOOL}
HARMLESS_TO_THE_LINK = {Kind.HOST_CLOCK_STEPPED, Kind.SENSOR_DIES, Kind.LABEL_FLOOD, Kind.ADAPTER_RAISES}
STALLS = {Kind.CABLE_PULLED_FOR_DAYS, Kind.WATCHDOG_RESET, Kind.HOST_STOPS_READING}


class Killed(BaseException):
    """Unwinds the collector, as far as a signal would."""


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


def _link_of(gateway):
    link, *others = [entry.settings for entry in gateway.entries if entry.settings.type == "link"]
    widener = next((each for each in (link, *others) if each.overflow == "widen"), None)
    widening = widener.max_widen if widener else 1
    has_bursts = any(entry.settings.type == "capture" for entry in gateway.entries)
    return Link(
        link.acks, float(link.latency), float(link.between_snapshots), widening, widener in others or has_bursts
    )


class Run:
    """`path` is the store that the collector ends with, which is the one that is read."""

    def __init__(self, schedule, rig, path):
        self.schedule, self.rig, self.path = schedule, rig, path
        self.random = random = Random(f"run {schedule.seed}")
        self.truth = Truth(_link_of(rig.gateway))
        clock = {"drift_ppm": schedule.drift_ppm, "first_ticks_us": schedule.first_ticks_us}
        self.board = rig.make_board(random, seed=schedule.seed, **clock)
        self.board.console.unread = random.choice((256, 4096)) + len(self.board.profile.boot_noise)
        self.up, self.down = Noise(UP, random), Noise(DOWN, random)
        self.reader = Reader(path, Random(f"reader {schedule.seed}"))
        self.waiting = list(schedule.faults)
        self.active = {}  # each fault in force, and when it began
        self.kinds, self.lasting = set(), set()
        latency = self.truth.link.latency  # if that is long, the faults wait, or most would come before the first frame
        self.skipped = random.uniform(0, 2 * latency) if latency > CALM else 0.0
        self.collector = self.rival = None
        self.is_busy = True
        self.wire = bytearray()  # all that the host received
        self.other_store = path.with_suffix(".other")
        for store in (path, self.other_store):
            store.write_bytes(_empty_store(path.parent))
        path.with_name(f"{path.name}-forward").unlink(missing_ok=True)
        moves_for_good = any(fault.kind == Kind.STORE_CHANGED and fault.amount < 0.5 for fault in schedule.faults)
        self.store, self.moved_at = self.other_store if moves_for_good else path, 0.0
        self.files = {}
        self._tap()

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
        self.truth.said = self.rig.said()
        self.truth.readouts.append(self.reader.readout(self.board.seconds, True))
        return self.truth

    def _tap(self):
        board = self.board
        self.taps, self.planted = Taps(board, self.rig.plan, self.files), Counter()
        self.truth.boots.append(self.taps.boot)
        if (spool := self.taps.link.spool) and self.schedule.seed % 3 == 0:
            spool.files.size = TINY_SPOOL
            spool.follows_drop = any(file.fate.count("overflow") for file in self.files.values())
        if spool and spool.backlog:
            self.truth.spells.append((board.seconds, board.seconds))
        for link in (each for each in board.gateway.router.outputs if getattr(each, "spool", None)):
            self._tap_stalls(link.spool)

    def _tap_stalls(self, spool):
        """Only one that is long, or that found no lull, excuses an input."""
        step, board = spool._step, self.board

        def timed():
            began, in_lull = board.seconds, board.gateway.in_lull()
            step()
            if board.seconds - began > USUAL_STALL * in_lull:
                self.truth.upsets.append((began, board.seconds))

        spool._step = timed

    def _settle(self):
        """Ends with all that the board has made in the store."""
        board = self.board
        while board.at_repl:
            self._advance()
        if not self.truth.link.acks and self.truth.spells:
            self._run_for(CALM)
            self.truth.upsets.append((board.seconds, until := board.seconds + ONE_WAY_CALM))
            while board.seconds < until:
                self._advance(WAITING_PASS)
                self._run_for(0.12)  # so that the link sees its queue empty
        calm_until = board.seconds + max(CALM, self.truth.link.latency + 1)
        while board.seconds < calm_until or not all(self._running()):
            self._advance()
            require(board.seconds < calm_until + PATIENCE, "an adapter stays stopped, long after the last fault")
        self.truth.upsets.append((board.seconds, board.seconds + PATIENCE))
        router = board.gateway.router
        router.flush()
        for planned, adapter in self.taps.adapters.items():
            adapter.running &= planned.role == "output"
        for block in router.inputs:
            block.timeout = 0
        while self._has_backlog() or self.is_busy or any(self._links_with_events()):
            self._advance()
            require(board.seconds < calm_until + PATIENCE, "the queue still has frames, long after the last fault")
        if any(drop.seconds >= calm_until for drop in self.taps.boot.drops):
            self._run_for(5 * CALM)  # the flush overflowed the queue, and only a hello tells what that cost
        self.collector.step(last=True)

    def _run_for(self, seconds):
        until = self.board.seconds + seconds
        while self.board.seconds < until:
            self._advance()

    def _has_backlog(self):
        link = self.taps.link
        return link.queue.frames or (link.spool and link.spool.backlog)

    def _running(self):
        return (adapter.running for adapter in self.taps.adapters.values())

    def _links_with_events(self):
        return (link.events for session in self.collector.sessions.values() for link in session.links)

    def _advance(self, seconds=None):
        """One pass of the board, then one of the host."""
        board, boots, before, was_at_repl = self.board, self.board.boots, self.board.seconds, self.board.at_repl
        if seconds is None:
            seconds = BUSY_PASS if self.is_busy else self.rig.idle_pass()
        board.step(seconds)
        if board.boots != boots or board.at_repl:
            self.taps.boot.ended = min(self.taps.boot.ended, before)
        if board.boots != boots:
            is_caused = was_at_repl or self.kinds & {Kind.WATCHDOG_RESET, Kind.POWER_CUT_IN_A_WRITE}
            require(is_caused, "the board restarted by itself", board.receive())
            self._tap()
        for planned, adapter in self.taps.adapters.items():
            if adapter.errors > self.planted[adapter]:
                raise Broken(f"the {planned.type} {planned.role} raised {adapter.error.decode()}")
        self.is_busy = False
        if Kind.HOST_STOPS_READING not in self.kinds:
            self._serve(board.receive())
        spool = self.taps.link.spool
        self.is_busy |= bool(spool and spool.steps)
        if Kind.POWER_CUT_WHILE_DRAINING in self.kinds and spool and spool.cursor and self.random.random() < 0.1:
            self.kinds.remove(Kind.POWER_CUT_WHILE_DRAINING)
            self._cut_power(0.5)

    def _serve(self, sent):
        collector, board = self.collector, self.board
        if not collector:
            return
        is_plugged = not self.kinds & UNPLUGGED
        if is_plugged != (PORT in collector.sessions):
            self._connect() if is_plugged else collector.disconnect(PORT)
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
        link = self.taps.link
        is_moving = (
            outgoing or link.written < link.length or (board.has_unread_input() if link.acks else link.queue.frames)
        )
        self.is_busy = bool(is_plugged and is_moving and link.running and not board.at_repl)

    def _start_collector(self):
        board, offsets = self.board, self.truth.host_offsets_us
        clocks = Clocks(lambda: round(board.seconds * 1e6), lambda: START_US + round(board.seconds * 1e6) + offsets[-1])
        self.collector = collector = Collector(self.store, clocks)
        collector.connection.execute("PRAGMA synchronous = OFF")
        collector.connection = Disk(collector.connection, self)
        self._connect()

    def _connect(self):
        self.collector.connect(PORT)
        self.truth.connections.append(self.board.seconds)

    def _begin_and_end_faults(self):
        now = self.board.seconds - self.skipped
        while self.waiting and self.waiting[0].start <= now:
            fault = self.waiting.pop(0)
            self._read_early(fault)
            self.active[fault] = self.board.seconds
            self._note_faults()
            self._begin(fault)
        for fault in [fault for fault in self.active if fault.end <= now]:
            span = self.active.pop(fault), self.board.seconds
            if fault.kind not in HARMLESS_TO_THE_LINK | RESETS:
                self.truth.spells.append((span[0], span[1] + self._rest_after(fault)))
            if fault.kind in SENSOR_FAULTS | STALLS:
                self.truth.upsets.append((span[0], span[1] + RETRY * (fault.kind in SENSOR_FAULTS)))  # Modbus resyncs
            if fault.kind in STALLS - {Kind.HOST_STOPS_READING}:
                self.truth.stalls.append(span)
            if fault.kind == Kind.POWER_CUT_IN_A_WRITE:
                self.board.flash.fail_power(0)
            if fault.kind == Kind.STORE_CHANGED and self.store != self.path:
                self._change_store()
            self._note_faults()

    def _rest_after(self, fault):
        """An ESP32's own USB tries a deaf host ever more rarely, and a one-way link cannot be told that it is back."""
        profile = self.board.profile
        backs_off = profile.platform == "esp32" and profile.has_usb and not self.truth.link.acks
        return fault.seconds + 1 if backs_off and fault.kind == Kind.HOST_STOPS_READING else 0

    def _read_early(self, fault):
        is_wanted = self.reader.random.random() < (0.8 if fault.kind in RESETS | UNPLUGGED else 0.2)
        if is_wanted and fault.start > 2 and len(self.truth.readouts) < MOST_EARLY_READOUTS:
            self.truth.readouts.append(self.reader.readout(self.board.seconds, False))

    def _note_faults(self):
        self.kinds = kinds = {fault.kind for fault in self.active}
        self.rig.suffer(kinds | self.lasting)
        if self.rival and Kind.DATABASE_LOCKED not in kinds:
            self.rival.close()
            self.rival = None
        if not self.collector and not kinds & KILLS:
            self._start_collector()

    def _begin(self, fault):
        board = self.board
        match fault.kind:
            case Kind.CABLE_PULLED_FOR_DAYS if not board.machine.mem32.written_us:  # days of DMA would take too long
                for _ in range(round(fault.amount / IDLE_PASS)):
                    with patch.dict(board.machine.uarts, clear=True):  # and so would days of talk
                        board.doze(IDLE_PASS)
                    self._advance(0)
                    self.skipped += IDLE_PASS
            case Kind.POWER_CUT:
                self._cut_power(fault.amount)
            case Kind.POWER_CUT_IN_A_WRITE:
                board.flash.fail_power(1 + int(fault.amount * 12), 1)
            case Kind.SPOOL_DAMAGED:
                self._damage_spool()
            case Kind.RESTARTED:
                self._end_in_order()
                self._cut_power(fault.amount)
            case Kind.REDEPLOYED:
                self._end_in_order()
                self.rig.revise()
                board.plan, board.plugins = load_plan(self.rig.plan.source, {}), self.rig.plan.builder.plugins
                self._cut_power(fault.amount)
            case Kind.STORE_CHANGED:
                self._change_store()
            case Kind.WATCHDOG_RESET:
                self._advance(fault.amount)
                self.skipped += fault.amount
            case Kind.HOST_CLOCK_STEPPED:
                self.truth.host_offsets_us.append(self.truth.host_offsets_us[-1] + round(fault.amount * 1e6))
            case Kind.DATABASE_LOCKED if not self.rival:
                self.rival = sqlite3.connect(self.store, isolation_level=None)
                self.rival.execute("BEGIN IMMEDIATE")
            case Kind.LABEL_FLOOD if fault.amount < 0.4:  # for good, so that its signal sends nothing more
                self.lasting.add(fault.kind)
            case Kind.ADAPTER_RAISES:
                self._make_raise(self.rig.plan.adapters[int(fault.amount * len(self.rig.plan.adapters))])

    def _end_in_order(self):
        if not self.board.at_repl:
            self.board.flash.fail_power(0)
            self.taps.boot.ended_in_order, self.taps.boot.ended = True, self.board.seconds
            self.board._interpreter.context.run(self.board._supervisor._save)

    def _damage_spool(self):
        board, spool = self.board, self.taps.link.spool
        if spool and not spool.is_saving and (numbers := [each for each, length in spool.files._listed() if length]):
            path = spool.files._path(number := self.random.choice(numbers))
            content = bytearray(board.files.read_bytes(path))
            content[self.random.randrange(len(content))] ^= 1 << self.random.randrange(8)
            spool.files.close_reader()
            board.files[path] = bytes(content)
            self.files[number].fate += "|damaged spool"

    def _cut_power(self, seconds):
        self.board.flash.fail_power(0)
        self.taps.boot.ended = min(self.taps.boot.ended, self.board.seconds)
        with patch.dict(self.board.machine.uarts, clear=True):  # minutes of talk that nobody hears would take long
            self.board.stall(max(0, seconds - 2))
        self.board.cut_power(min(seconds, 2))
        self.skipped += seconds
        self.is_busy = True
        self._tap()

    def _change_store(self):
        if self.store != self.path:
            self.truth.absences.append((self.moved_at, self.board.seconds))
        self.store, self.moved_at = self.other_store if self.store == self.path else self.path, self.board.seconds
        if self.rival:
            self.rival.close()
            self.rival = None
        if self.collector:
            self.collector.close()
            self._start_collector()

    def _make_raise(self, planned):
        adapter = self.taps.adapters[planned]
        method = "poll" if planned.role in ("input", "output") else "process"
        working = getattr(adapter, method)

        def fail(*_):
            setattr(adapter, method, working)
            self.taps.failing.discard(adapter)
            span = self.board.seconds, self.board.seconds + RETRY
            if adapter is self.taps.link:
                self.truth.spells.append(span)
            elif planned.role == "input":
                self.truth.upsets.append(span)
            raise OSError("a planted failure")

        self.planted[adapter] += 1
        self.taps.failing.add(adapter)
        setattr(adapter, method, fail)
