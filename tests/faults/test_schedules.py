"""Nothing vanishes unseen, and the checker would notice if it did."""

import ast
import re
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import ANY

import pytest

from swinggate.actions import forward
from swinggate.actions.door import Door
from swinggate.outputs import link
from swinggate.outputs.protocol import ACK, DATA, LIVE, OLDEST_DATA
from swinggate.outputs.queue import Queue
from swinggate.outputs.spool import Spool
from swinggate.outputs.widening import widen
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Session
from swinggate_host.store import ledger, lineage
from swinggate_host.store.clock import SECOND, BootClock, Sync
from swinggate_host.store.line import Shape
from swinggate_host.store.signals import Quantity
from swinggate_host.wire import frames
from swinggate_host.wire.payload import FLAGS, LOST
from swinggate_sim.faults.schedule import Kind, schedule_of
from tests.faults.endurance import endure
from tests.faults.soak import IN_MEMORY, RIGS, play
from tests.faults.truth import Broken

SEEDS = range(48)
JUDGES = ("allowances", "checker", "exports", "history", "inputs", "lines", "printed", "stored", "truth")


@pytest.fixture
def folder():
    with TemporaryDirectory(dir=IN_MEMORY) as name:
        yield Path(name)


@pytest.mark.parametrize(("rig", "seed"), [(rig, seed) for rig in RIGS for seed in SEEDS])
def test_no_run_breaks_a_promise(rig, seed, folder):
    """Replay a failure with `python -m tests.faults.soak --rig RIG --seed N`."""
    counts, _ = play(rig, seed, folder)
    assert counts["samples"]


@pytest.mark.parametrize("seed", [1386, 1754], ids=["heard but never synced", "two skips within one spool"])
def test_nor_does_a_rare_run(seed, folder):
    counts, _ = play("generated", seed, folder)
    assert counts["samples"]


def test_the_schedules_have_every_fault():
    schedules = [schedule_of(seed) for seed in SEEDS]
    assert {fault.kind for schedule in schedules for fault in schedule.faults} == set(Kind)
    assert any(not schedule.faults for schedule in schedules)
    assert {-200, 200} < {schedule.drift_ppm for schedule in schedules}


@pytest.mark.parametrize("rig", RIGS)
def test_a_seed_replays_exactly(rig, folder):
    seed = next(seed for seed in SEEDS if len(schedule_of(seed).faults) == 4)
    dumps = []
    for _ in range(2):
        play(rig, seed, folder)
        with closing(sqlite3.connect(folder / f"{seed}.sqlite")) as connection:
            dumps.append(list(connection.iterdump()))
    assert dumps[0] == dumps[1]


@pytest.mark.parametrize("module", JUDGES)
def test_the_checker_uses_none_of_the_product(module):
    tree = ast.parse(Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8"))
    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    own = {name for line in imports if "tests" in line for name in re.findall(r"\w+", line)}
    assert not any("swinggate" in line for line in imports)
    assert own.isdisjoint({path.stem for path in Path(__file__).parent.glob("*.py")} - set(JUDGES))


def ack_before_the_commit(patch):
    take, store = Session._take, Collector._store

    def store_later(self, now, last):
        if last or not any(session.outgoing for session in self.sessions.values()):
            store(self, now, last)

    def hasty(self, frame, link, now):
        take(self, frame, link, now)
        if isinstance(frame, frames.Data) and frame.is_oldest and not frame.is_open:
            self.send(ACK, frame.sequence + 1)

    patch.setattr(Session, "_take", hasty)
    patch.setattr(Collector, "_store", store_later)


def keep_repeats(patch):
    take = ledger.Ledger.take

    def forgetful(self, frame, *more, **options):
        if not self.lacks(frame):
            rows = ledger.Stream(self.description).decode(frame)
            self.add(rows[rows[:, FLAGS] & LOST == 0])
        return take(self, frame, *more, **options)

    patch.setattr(ledger.Ledger, "take", forgetful)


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
    def without_flushing(output, *more):
        output.router.flush_adapter = lambda _: None
        widen(output, *more)
        del output.router.flush_adapter

    patch.setattr(link, "widen", without_flushing)
    patch.setattr(Door, "widen", Door._set_level)


def ignore_snapshots(patch):
    """A loss then blanks a steady signal back to its last kept point, however long before."""
    patch.setattr(ledger.Ledger, "preview", lambda *_: ledger.NO_ROWS)


def read_steps_as_lines(patch):
    shape_of = Shape.of
    patch.setattr(Shape, "of", lambda channel: shape_of(replace(channel, step=channel.kind != "number")))


def mix_units(patch):
    quantity_of = Quantity.of
    patch.setattr(Quantity, "of", lambda channel: quantity_of(replace(channel, unit="")))


def blame_the_queue(patch):
    skip_to = ledger.Ledger._skip_to
    patch.setattr(ledger.Ledger, "_skip_to", lambda self, sequence, _: skip_to(self, sequence, ledger.WAS_DROPPED))


def save_no_draft(patch):
    """A power cut then loses the open frame, and all of a steady signal's line."""
    write = Spool._write

    def without_live_frames(self, file, length):
        return write(self, file, 0 if self.wire.buffer[2] >= LIVE else length)

    patch.setattr(Spool, "_write", without_live_frames)


def date_unheard_boots_by_the_next(patch):
    """As if the power had never been off."""

    def place(self, _, running_us, following):
        self._rewrite([Sync(0, following.utc_us - running_us, SECOND)])

    patch.setattr(BootClock, "place", place)


def keep_the_order_of_hearing(patch):
    patch.setattr(lineage, "move_last", lambda _: None)


def index_past_a_table(patch):
    patch.setattr(forward, "_forward", lambda state, *_: state[len(state)])


@pytest.mark.parametrize(
    ("plant", "kind", "verdict"),
    [
        (ack_before_the_commit, Kind.KILLED_BEFORE_COMMIT, "wider than its cause|no cause"),
        (keep_repeats, Kind.KILLED_AFTER_COMMIT, "stored twice|not whole"),
        (skip_the_crc, Kind.FLIPPED_UP, "is wrong|nothing was read"),
        (lose_gap_markers, Kind.CABLE_PULLED_FOR_DAYS, "vanished|from its line"),
        (drop_frames_needlessly, Kind.CABLE_PULLED, "needlessly"),
        (widen_in_mid_line, Kind.CABLE_PULLED, "from its line|value is wrong"),
        (ignore_snapshots, Kind.CABLE_PULLED_FOR_DAYS, "wider than its cause"),
        (read_steps_as_lines, Kind.REDEPLOYED, "export is wrong"),
        (mix_units, Kind.REDEPLOYED, "lacks a column|lacks a plot"),
        (blame_the_queue, Kind.STORE_CHANGED, "no cause"),
        (save_no_draft, Kind.POWER_CUT, "wider than its cause"),
        (date_unheard_boots_by_the_next, Kind.RESTARTED, "s off"),
        (keep_the_order_of_hearing, Kind.RESTARTED, "order"),
        (index_past_a_table, Kind.POWER_CUT, "raised IndexError"),
    ],
)
def test_the_checker_catches_a_planted_fault(plant, kind, verdict, monkeypatch, folder):
    """Among the schedules that pass without it."""
    plant(monkeypatch)
    seeds = [seed for seed in range(200) if kind in {fault.kind for fault in schedule_of(seed).faults}]
    verdicts = []
    for seed in seeds:
        try:
            play("tank", seed, folder)
        except Broken as broken:
            verdicts.append(str(broken).splitlines()[0])
            if re.search(verdict, verdicts[-1]):
                return
    pytest.fail(f"the checker said only {verdicts}")


def test_a_week_on_micropython_leaves_free_memory_flat(any_mpy32):
    figures = endure(days=8, period=120)
    assert figures["widest"] > 1
