"""The two ends of the link, given bytes that no sound peer would send."""

import json
import re
import zlib
from contextlib import suppress
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swinggate.maths.integers import SMALL
from swinggate.outputs import commands, protocol, wire
from swinggate_common.errors import UserError
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.release.compiler import compile_plan, write_files
from swinggate_host.store import open_store
from swinggate_host.wire.frames import Data, Deframer, Hello, Label, Log, Rejected, Time, _unstuff, command
from swinggate_sim.faults.schedule import Fault, Kind, Schedule
from swinggate_sim.loading import load_plan
from tests.collector.rig import DOOR, INVENTORY, plan_of
from tests.faults.harness import Run
from tests.faults.rigs import Setup, Tank

SEED = 0x3FFFFFF0
INTERRUPT = -1

edits = st.lists(st.tuples(st.integers(0, 1 << 16), st.integers(0, 3), st.binary(max_size=5)), max_size=3)


def edited(content, changes):
    for at, removed, added in changes:
        at %= len(content) + 1
        content = content[:at] + added + content[at + removed :]
    return content


# The board's command reader

arguments = st.integers(0, 9) | st.sampled_from([0xFFFF, 2**28 - 1, 2**30 - 1, 2**30, 2**32 - 1])
orders = st.builds(
    lambda kind, argument, is_ours, is_brief: command(
        kind, argument, 0 if kind == protocol.ASK_HELLO else SEED + is_ours - 1, is_brief=is_brief
    ),
    st.integers(0, 10) | st.just(255),
    arguments,
    st.sampled_from([1, 1, 1, 0]),
    st.booleans(),
)
scraps = st.binary(max_size=30) | st.sampled_from([b"#", b"\r", b"\x03", b"\r\x03\r\x01", b"#" + b"f" * 40])
streams = st.lists(orders | st.builds(edited, orders, edits) | scraps, max_size=12).map(b"".join)

# It runs on both interpreters. What the link read and wrote comes back as its result.
BENCH = """
from binascii import crc32
from swinggate.core.gateway import Hardware

class Bench:
    def __init__(self, build, stream):
        self.stream, self.heard = stream, []
        self.at = self.us = self.crc = 0
        hardware = Hardware(lambda: self.us, 0x3FFFFFF0)
        hardware.console = self
        self.gateway = build(hardware)
        self.link = link = self.gateway.router.outputs[0]
        self.obey, link._obey = link._obey, self.note
        self.gateway.router.start()

    def note(self, command, argument, now):
        self.heard.append([command, argument])
        self.obey(command, argument, now)

    def write(self, buffer, at, count):
        self.crc = crc32(buffer[at : at + count], self.crc)
        return count

    def interrupt(self):
        self.heard.append([-1, 0])

    def listen(self):
        pass

    def read(self):
        if self.at == len(self.stream):
            return -1
        self.at += 1
        return self.stream[self.at - 1]

    def run(self):
        gateway = self.gateway
        while self.at < len(self.stream):
            self.us += 60000
            gateway.step()
            block = gateway.blocks[0]
            block.rows[block.add(gateway.clock.era, gateway.clock.tick, 0) + 4] = self.at * self.at % 50
        errors = sum(adapter.errors for adapter in gateway.router.adapters)
        return [self.heard, self.link.commands.rejected, errors, self.link.running, self.crc]
"""
PLAYER = """
import json, plan
for line in open("corpus"):
    print(json.dumps(Bench(plan.build, bytes.fromhex(line.strip())).run()))
"""


def intact_commands(stream):
    """The reference: a regular expression, and zlib."""
    for digits in re.findall(rb"#((?:[0-9a-f]{2}){5,9})\r", stream):
        message = bytes.fromhex(digits.decode())
        seed = 0 if message[0] == protocol.ASK_HELLO else SEED
        if message[0] and zlib.crc32(message[:-4], seed) == int.from_bytes(message[-4:], "little"):
            yield [message[0], int.from_bytes(message[1:-4], "little") % 2**30]


@pytest.fixture(scope="module")
def fuzzed():
    """The plan, and each stream with its result on CPython."""
    plan, names, results = plan_of(actions=DOOR + INVENTORY), {}, {}
    exec(BENCH, names)
    build = load_plan(plan.source, {})["build"]

    @settings(max_examples=400)
    @given(streams)
    def fuzz(stream):
        heard, _, errors, running, _ = results[stream] = names["Bench"](build, stream).run()
        assert [each for each in heard if each[0] != INTERRUPT] == list(intact_commands(stream))
        assert [INTERRUPT, 0] not in heard or re.search(rb"\x03[\x03\r]", stream)
        assert running and not errors

    with pytest.MonkeyPatch.context() as patch:
        # Another test may have had numba compile it, and then a bad index would not raise.
        patch.setattr(commands, "crc_matches", getattr(wire.crc_matches, "py_func", wire.crc_matches))
        fuzz()
    return plan, results


def test_the_board_obeys_exactly_the_intact_commands(fuzzed):
    results = fuzzed[1].values()
    assert {kind for heard, *_ in results for kind, _ in heard} >= {INTERRUPT, *range(1, 9)}
    assert any(rejected for _, rejected, *_ in results)


def test_micropython_reads_the_corpus_in_the_same_way(fuzzed, mpy32, tmp_path):
    plan, results = fuzzed
    corpus = "".join(f"{stream.hex()}\n" for stream in results).encode()
    write_files(compile_plan(plan, mpy32.architecture) | {"corpus": corpus}, tmp_path)
    assert list(map(json.loads, mpy32.run(BENCH + PLAYER, tmp_path).splitlines())) == list(results.values())


# The host's deframer


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """What a board sent over a sound link, with every kind of frame."""
    tank = Tank(Setup("pico", "fitted", 16384, False, 1000, None))
    run = Run(
        Schedule(1, (Fault(Kind.HOST_CLOCK_STEPPED, 2, 0, 0),), 0, 0),
        tank,
        tmp_path_factory.mktemp("clean") / "store.sqlite",
    )
    run.play()
    return bytes(run.wire)


@cache
def frames_of(content):
    deframer = Deframer()
    return deframer.feed(content) + deframer.finish()


@settings(max_examples=300)
@given(changes=edits, cuts=st.lists(st.integers(0, 4000), max_size=6))
def test_damage_makes_no_new_frame_wherever_the_reads_are_cut(clean, changes, cuts):
    damaged, deframer = edited(clean, changes), Deframer()
    cuts = [0, *sorted(cuts), len(damaged) + 4000]
    frames = [frame for at in range(len(cuts) - 1) for frame in deframer.feed(damaged[cuts[at] : cuts[at + 1]])]
    assert frames + deframer.finish() == frames_of(damaged)
    accepted = [frame for frame in frames if not isinstance(frame, Rejected | Log)]
    assert all(frame in frames_of(clean) for frame in accepted)
    if accepted and accepted[0] == frames_of(clean)[0]:
        standing = [
            [each for each in found if isinstance(each, Hello | Label | Time)] for found in (frames, frames_of(clean))
        ]
        assert len(standing[0]) >= len(standing[1]) - 2 * len(
            changes
        )  # a live frame takes the rest of its chain with it


def framed(body, seed):
    builder = wire.Wire(len(body))
    builder.begin(body[0] & 127, seed)
    builder.add(body, 1, len(body))
    return bytes(builder.buffer[: builder.end()])


@settings(max_examples=150)
@given(data=st.data())
def test_nonsense_with_a_right_crc_never_stops_the_collector(clean, tmp_path_factory, data):
    """As a board with a fault in its memory could send."""
    frames = frames_of(clean)
    bodies = [_unstuff(chunk)[:-4] for chunk in clean.split(b"\0") if chunk]
    kind = data.draw(st.sampled_from(sorted({body[0] for body in bodies})))
    target = data.draw(st.sampled_from([at for at, body in enumerate(bodies) if body[0] == kind]))
    huge = st.lists(st.tuples(st.integers(1, 12), st.integers(0, 2), st.just(b"\xff\xff\xff\xff\x7f")), max_size=2)
    bodies[target] = edited(bodies[target], data.draw(edits | huge)) or b"\x02"
    hello = next(frame for frame in frames if isinstance(frame, Hello))
    path, now = tmp_path_factory.mktemp("nonsense") / "store.sqlite", [0]
    with Collector(path, Clocks(lambda: now[0], lambda: 10**15 + now[0])) as collector:
        collector.connection.execute("PRAGMA synchronous = OFF")
        collector.connect("port")
        chain = 0
        for body in bodies:
            now[0] += 400_000
            kind = body[0] & 127
            seed = 0 if kind == protocol.HELLO else hello.seed
            if kind // protocol.LIVE == 1:
                seed = seed if kind & protocol.STARTS else chain
                chain = zlib.crc32(body, seed) & SMALL | 1
            collector.receive("port", framed(body, seed))
            collector.step()
        collector.step(last=True)
        assert not collector.failure
        for view in ("points", "inventory", "live", "losses", "health"):
            collector.connection.execute(f"SELECT * FROM {view}").fetchall()
    with suppress(UserError), open_store(path) as store:
        list(store.tables(live=True))


def test_the_clean_stream_has_every_kind_of_frame(clean):
    kinds = {type(frame).__name__ for frame in frames_of(clean)}
    assert kinds == {"Hello", "Data", "Snapshot", "Label", "Time", "Health"}
    assert sum(isinstance(frame, Data) for frame in frames_of(clean)) > 2
