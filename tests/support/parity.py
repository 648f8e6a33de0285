"""Repeats a replay on real MicroPython, from the `.mpy` files that a board would get."""

import struct
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from swinggate.core.block import FILLED, HEADER
from swinggate_host.release.compiler import compile_plan, write_files
from swinggate_host.simulation import run as simulation_run
from swinggate_sim.replay import replay

ROWS, LABELS, ROUTE, TICK, FLUSH, START = range(6)

PLAYER = """
import gc, micropython, plan
from array import array
from swinggate.core.gateway import Hardware

def play(locked):
    gateway = plan.build(Hardware(lambda: 0, {boot}))
    router = gateway.router
    captures = [output for output in router.outputs if hasattr(output, "sink")]
    files = [open("capture%d" % number, "wb") for number in range(len(captures))]
    for capture, file in zip(captures, files):
        capture.sink = file.write
    steps = open("steps", "rb")
    step = array("i", [0, 0, 0])
    steps.readinto(step)
    router.start(step[1], step[2])
    gc.collect()
    before = gc.mem_alloc()
    if locked:
        micropython.heap_lock()
    while steps.readinto(step):
        if step[0] == 0:
            steps.readinto(router.inputs[step[1]].rows, step[2])
        elif step[0] == 1:
            steps.readinto(gateway.labels[step[1]].bounds)
            steps.readinto(gateway.labels[step[1]].text)
        elif step[0] == 2:
            router.route()
        elif step[0] == 3:
            router.tick(step[1], step[2])
        else:
            router.flush()
    if locked:
        micropython.heap_unlock()
    grown = gc.mem_alloc() - before
    for capture, file in zip(captures, files):
        capture.close()
        file.close()
    assert not any(adapter.errors for adapter in router.adapters), [adapter.error for adapter in router.adapters]
    return grown

print([play(locked) for locked in {passes}])
"""


class _Recorder:
    """Stands between the replay and the router, and notes what passes."""

    def __init__(self, router):
        self.router = router
        self.inputs = router.inputs
        self.steps = bytearray()
        self.label_counts = [-1] * len(router.gateway.labels)

    def note(self, *words):
        self.steps += struct.pack("<3i", *words)

    def start(self, era, tick):
        self.note(START, era, tick)
        self.router.start(era, tick)

    def route(self):
        for number, table in enumerate(self.router.gateway.labels):
            if table.count() != self.label_counts[number]:
                self.label_counts[number] = table.count()
                self.note(LABELS, number, 0)
                self.steps += bytes(table.bounds) + table.text
        for number, block in enumerate(self.inputs):
            if block.rows[FILLED] > HEADER:
                self.note(ROWS, number, 4 * block.rows[FILLED])
                self.steps += block.rows[: block.rows[FILLED]].tobytes()
        self.note(ROUTE, 0, 0)
        self.router.route()

    def tick(self, era, tick):
        self.note(TICK, era, tick)
        self.router.tick(era, tick)

    def flush(self):
        self.note(FLUSH, 0, 0)
        self.router.flush()


def assert_same_on_micropython(mpy32, replay_once, heap_free=True):
    """`replay_once()` runs one replay and returns its Result or Simulation, which this returns in turn.

    MicroPython must write the same bytes and, if `heap_free`, allocate nothing: once with the heap locked, once not.
    """
    recorders = []

    def recorded(router, *rest):
        recorders.append(_Recorder(router))
        replay(recorders[0], *rest)

    with patch.object(simulation_run, "replay", recorded):
        result = replay_once()
    simulation = getattr(result, "simulation", result)
    passes = (True, False) if heap_free else (False,)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_files(compile_plan(simulation.plan, mpy32.architecture) | {"steps": bytes(recorders[0].steps)}, folder)
        grown = mpy32.run(PLAYER.format(boot=simulation.gateway.hardware.boot, passes=passes), folder, heap="8m")
        theirs = [(folder / f"capture{number}").read_bytes() for number in range(len(simulation.contents))]
    assert theirs == simulation.contents
    assert not heap_free or grown.strip() == "[0, 0]"
    return result
