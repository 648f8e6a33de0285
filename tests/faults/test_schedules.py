"""Nothing vanishes unseen, and the checker would notice if it did."""

import ast
import re
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import ANY

import pytest

from swinggate.actions.door import Door
from swinggate.outputs.protocol import ACK, DATA, OLDEST_DATA
from swinggate.outputs.queue import Queue
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Session
from swinggate_host.store import ledger
from swinggate_host.wire import frames
from swinggate_host.wire.payload import FLAGS, LOST
from swinggate_sim.faults.schedule import Kind, schedule_of
from tests.faults.checker import Broken
from tests.faults.endurance import endure
from tests.faults.soak import IN_MEMORY, play
from tests.faults.truth import Setup

SEEDS = range(200)
ONCE_BROKEN = (580, 1495, 3620, 5873)


@pytest.fixture
def folder():
    with TemporaryDirectory(dir=IN_MEMORY) as name:
        yield Path(name)


@pytest.mark.parametrize("seed", [*SEEDS, *ONCE_BROKEN])
def test_no_schedule_breaks_a_promise(seed, folder):
    """Replay a failure with `python -m tests.faults.soak --seed N`."""
    counts, _ = play(seed, folder)
    assert counts["readings"]


def test_the_schedules_have_every_fault_and_every_kind_of_gateway():
    schedules = [schedule_of(seed) for seed in SEEDS]
    assert {fault.kind for schedule in schedules for fault in schedule.faults} == set(Kind)
    assert any(not schedule.faults for schedule in schedules)
    assert {-200, 200} < {schedule.drift_ppm for schedule in schedules}
    assert len({(setup.line, setup.door, setup.widen) for setup in map(Setup.of, SEEDS)}) == 16


def test_a_seed_replays_exactly(folder):
    seed = next(seed for seed in SEEDS if len(schedule_of(seed).faults) == 4)
    dumps = []
    for _ in range(2):
        play(seed, folder)
        with closing(sqlite3.connect(folder / f"{seed}.sqlite")) as connection:
            dumps.append(list(connection.iterdump()))
    assert dumps[0] == dumps[1]


@pytest.mark.parametrize("module", ["checker", "excuses", "truth"])
def test_the_checker_uses_none_of_the_product(module):
    tree = ast.parse(Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8"))
    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports and not any("swinggate" in line or "harness" in line for line in imports)


def ack_before_the_commit(patch):
    take, store = Session._take, Collector._store

    def store_later(self, now, last):
        if last or not any(session.outgoing for session in self.sessions.values()):
            store(self, now, last)

    def hasty(self, frame, visit, now):
        take(self, frame, visit, now)
        if isinstance(frame, frames.Data) and frame.is_oldest:
            self.send(ACK, frame.sequence + 1)

    patch.setattr(Session, "_take", hasty)
    patch.setattr(Collector, "_store", store_later)


def keep_repeats(patch):
    frames_ahead = ledger.frames_ahead
    patch.setattr(ledger, "frames_ahead", lambda *numbers: max(0, frames_ahead(*numbers)))


def skip_the_crc(patch):
    def crc32(body, seed):
        is_data = len(body) > 5 and body[0] in (DATA, OLDEST_DATA)  # a command, of 5 bytes, still needs its CRC
        return ANY if is_data else zlib.crc32(body, seed)

    patch.setattr(frames, "zlib", SimpleNamespace(crc32=crc32, error=zlib.error))


def lose_gap_markers(patch):
    add = ledger.Ledger.add
    patch.setattr(ledger.Ledger, "add", lambda self, rows: add(self, rows[rows[:, FLAGS] & LOST == 0]))


def drop_frames_needlessly(patch):
    push = Queue.push

    def wasteful(self, *frame):
        while self.frames > 1:
            self.free()
            self.dropped += 1
        push(self, *frame)

    patch.setattr(Queue, "push", wasteful)


def widen_in_mid_line(patch):
    patch.setattr(Door, "widen", Door._set_level)


@pytest.mark.parametrize(
    ("plant", "kind", "verdict"),
    [
        (ack_before_the_commit, Kind.KILLED_BEFORE_COMMIT, "wider than its cause|no cause"),
        (keep_repeats, Kind.KILLED_AFTER_COMMIT, "stored twice"),
        (skip_the_crc, Kind.FLIPPED_UP, "is wrong|nothing was read"),
        (lose_gap_markers, Kind.CABLE_PULLED_FOR_DAYS, "vanished|from its line"),
        (drop_frames_needlessly, Kind.CABLE_PULLED, "wider than its cause"),
        (widen_in_mid_line, Kind.CABLE_PULLED, "from its line|value is wrong"),
    ],
)
def test_the_checker_catches_a_planted_fault(plant, kind, verdict, monkeypatch, folder):
    """Among the schedules that pass without it."""
    plant(monkeypatch)
    seeds = [seed for seed in SEEDS if kind in {fault.kind for fault in schedule_of(seed).faults}]
    verdicts = []
    for seed in seeds:
        try:
            play(seed, folder)
        except Broken as broken:
            verdicts.append(str(broken).splitlines()[0])
            if re.search(verdict, verdicts[-1]):
                return
    pytest.fail(f"the checker said only {verdicts}")


def test_a_week_on_micropython_leaves_free_memory_flat(any_mpy32):
    figures = endure(days=8, period=120)
    assert figures["widest"] > 1
