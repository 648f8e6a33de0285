"""The spool on real MicroPython: on each architecture, and on the emulated Pico's own littlefs."""

import numpy as np

from rigs.hosts import board_files, emulated
from rigs.hosts import plan_of as plan_from
from swinggate.outputs.protocol import ASK_HELLO, EVERY_ADAPTER, FLUSH
from swinggate.quality import BAD
from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.release.compiler import link_plan, write_files
from swinggate_host.wire.capture import Capture
from swinggate_host.wire.frames import Health, Hello
from swinggate_host.wire.payload import FLAGS, TICKS, VALUE
from swinggate_sim.loading import load_plan
from tests.collector.rig import DOOR, plan_of, query
from tests.collector.test_link_on_micropython import BENCH

FLASH = """
class File:
    def __init__(self, content):
        self.content, self.at = content, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    close = __exit__

    def seek(self, offset, whence=0):
        self.at = offset + (len(self.content) if whence else 0)
        return self.at

    def tell(self):
        return self.at

    def read(self, count):
        return bytes(self.content[self.at : self.at + count])

    def readinto(self, buffer, count):
        buffer[:count] = self.read(count)

    def write(self, buffer, count=None):
        content = bytes(buffer)[:count]
        self.content[self.at : self.at + len(content)] = content
        self.at += len(content)

class Folder:
    files = None

    def open(self, path, mode):
        return File(self.files.setdefault(path.split("/")[-1], bytearray()))

    def ilistdir(self, path):
        return [(name, 0, 0, len(content)) for name, content in self.files.items()]

    def remove(self, path):
        del self.files[path.split("/")[-1]]

    def mkdir(self, path):
        pass

    def statvfs(self, path):
        return 4096, 0, 0, 300

def with_flash(build):
    def built(hardware):
        hardware.os = Folder()
        hardware.os.files, hardware.open = {}, hardware.os.open
        return build(hardware)
    return built
"""
PLAYER = """
import plan
with open("sent", "wb") as sent, open("commands", "rb") as commands:
    bench, length = Bench(with_flash(plan.build), sent.write), bytearray(1)
    while commands.readinto(length):
        bench.step()
        if length[0]:
            bench.at, bench.end = 0, commands.readinto(bench.inbound, length[0])
"""


def test_it_sends_the_same_on_micropython(mpy32, db):
    plan = plan_of(actions=DOOR + "# state", link='queue = 1024\nspool = "32KB"\nsave_interval = "5s"')
    sent, commands, waiting, names = bytearray(), bytearray(), b"", {}
    exec(BENCH + FLASH, names)
    build = names["with_flash"](load_plan(plan.source, {})["build"])
    bench = names["Bench"](build, lambda buffer, at, count: sent.extend(buffer[at : at + count]) or count)
    with Collector(db, Clocks(lambda: bench.us, lambda: bench.us)) as collector:
        collector.connect("port")
        for step in range(6000):
            before = len(sent)
            bench.step()
            if not 200 < step < 5000:
                collector.receive("port", bytes(sent[before:]))
            waiting += collector.step().get("port", b"") * (not 200 < step < 5000)
            outgoing, waiting = (waiting, b"") if bench.at == bench.end else (b"", waiting)
            commands += bytes([len(outgoing)]) + outgoing
            if outgoing:
                bench.at, bench.end, bench.inbound = 0, len(outgoing), outgoing
    assert query(db, "SELECT * FROM losses") == [] and query(db, "SELECT max(spool_used) > 8192 FROM health") == [(1,)]

    script = BENCH + FLASH + PLAYER
    files = link_plan(plan, mpy32.architecture, script, "linux")
    write_files(files | {"commands": bytes(commands)}, folder := db.parent / "board")
    mpy32.run(script, folder, heap="1m")
    assert (folder / "sent").read_bytes() == sent


def test_a_pico_keeps_every_sample_through_an_outage_and_a_power_cut(pico):
    adc = '[[input]]\ntype = "adc"\nperiod = "100ms"\npoints.a.pin = 26\npoints.b.pin = 27\n'
    plan = plan_from(f'{adc}[[output]]\ntype = "link"\nsave_interval = "4s"')
    with emulated(pico, board_files(plan), counts=[count // 2 for count in range(8000)], erase_seconds=0.045) as host:
        host.wait_for(Health)
        host.board.suspend_usb(1000)
        host.run(9)
        host.board.cut_power()
        first = host.hello
        while host.hello.seed == first.seed:
            host.exchange()
        host.order(ASK_HELLO)
        while host.wait_for(Hello).spooled:
            pass
        host.order(FLUSH, EVERY_ADAPTER)
        health = host.health()
    assert (health.spool_used, [adapter.errors for adapter in health.adapters]) == (0, [0, 0, 0])
    capture = Capture(bytes(host.received))
    rows = np.concatenate(list(capture.rows(capture.boots[0])))
    *good, restart = rows[rows[:, 0] == 0]
    good = np.array(good)
    assert restart[FLAGS] & BAD and not good[:, FLAGS].any() and good[-1, TICKS] > 5000
    assert good[:, VALUE].tolist() == list(range(len(good))) and np.diff(good[:, TICKS]).max() < 200
