"""The link must write the same bytes on MicroPython, given the same commands, and allocate nothing."""

from swinggate_host.collector.control import Control
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.release.compiler import link_plan, write_files
from swinggate_sim.loading import load_plan
from tests.collector.rig import DOOR, INVENTORY, plan_of, query

STEPS = 6000
BENCH = """
from swinggate.core.gateway import Hardware

class Bench:
    def __init__(self, build, sink):
        self.sink = sink
        self.inbound = bytearray(255)
        self.at = self.end = self.us = self.level = self.count = 0
        self.label = bytearray(1)
        hardware = Hardware(lambda: self.us, 0x3FFFFFF0)
        hardware.console = self
        self.gateway = build(hardware)
        self.gateway.router.start()

    def write(self, buffer, at, count):
        return self.sink(buffer, at, min(count, 100))

    def listen(self):
        pass

    def read(self):
        if self.at == self.end:
            return -1
        self.at += 1
        return self.inbound[self.at - 1]

    def step(self):
        self.us += 10000
        self.count += 1
        self.level += self.count * self.count % 1009 % 61 - 30
        gateway = self.gateway
        gateway.step()
        block = gateway.blocks[0]
        at = block.add(gateway.clock.era, gateway.clock.tick, 0)
        self.label[0] = 65 + self.count // 700
        block.rows[at + 4] = self.level
        block.rows[at + 6] = gateway.labels[0].intern(self.label, 0, 1)
"""
PLAYER = """
import gc, micropython, plan

def exempt(method):
    def call(first, second=None):
        micropython.heap_unlock()
        method(first) if second is None else method(first, second)
        micropython.heap_lock()
    return call

def play():
    sent, commands, length = open("sent", "wb"), open("commands", "rb"), bytearray(1)
    bench = Bench(plan.build, sent.write)
    for door in bench.gateway.router.outputs[0].doors:  # these two are rare, and make a range object
        door.stop, door.widen = exempt(door.stop), exempt(door.widen)
    gc.collect()
    before = gc.mem_alloc()
    micropython.heap_lock()
    while commands.readinto(length):
        bench.step()
        if length[0]:
            bench.at, bench.end = 0, commands.readinto(bench.inbound, length[0])
    micropython.heap_unlock()
    sent.close()
    return gc.mem_alloc() - before

print(play())
"""


def test_the_link_is_the_same_on_micropython(mpy32, db):
    plan = plan_of(actions=DOOR + INVENTORY, link='queue = 2048\noverflow = "widen"')
    sent, commands, waiting, names = bytearray(), bytearray(), b"", {}
    exec(BENCH, names)
    build = load_plan(plan.source, {})["build"]
    bench = names["Bench"](build, lambda buffer, at, count: sent.extend(buffer[at : at + count]) or count)
    with Collector(db, Clocks(lambda: bench.us, lambda: bench.us)) as collector:
        collector.connect("port")
        for step in range(STEPS):
            before = len(sent)
            bench.step()
            if not 1000 < step < 4500:
                collector.receive("port", bytes(sent[before:]))
            if action := {300: "stop", 500: "start", 700: "flush"}.get(step):
                link = collector.sessions["port"].link
                link.controls = [Control(link.hello.description, action, "door")]
            waiting += collector.step().get("port", b"")
            outgoing, waiting = (waiting, b"") if bench.at == bench.end else (b"", waiting)
            commands += bytes([len(outgoing)]) + outgoing
            if outgoing:
                bench.at, bench.end, bench.inbound = 0, len(outgoing), outgoing
    assert query(db, "SELECT max(deviation) > 4 FROM points") == [(True,)]
    assert ("stopped",) in query(db, "SELECT reason FROM losses")

    folder = db.parent / "board"
    folder.mkdir()
    write_files(link_plan(plan, mpy32.architecture, BENCH + PLAYER, "linux") | {"commands": bytes(commands)}, folder)
    grown = mpy32.run(BENCH + PLAYER, folder, heap="1m")
    assert (folder / "sent").read_bytes() == sent
    assert int(grown) < 1000
