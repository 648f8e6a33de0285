"""Contacts and pulse meters in real MicroPython, and on the emulated Pico's own PIO and interrupts."""

from ast import literal_eval
from itertools import groupby
from pathlib import Path

import pytest

from rigs.footprints import ACTIVATE
from rigs.hosts import board_files, plan_of
from swinggate_host.release.compiler import compile_plan, write_files
from swinggate_sim.loading import load_plan
from tests.generated import player

PINS = """
[[input]]
type = "digital"
points = { a = {pin = 4}, b = {pin = 5, invert = true, pull = "none"} }
[[input]]
type = "pulse"
period = "100ms"
points = { fast = {pin = 13, per_pulse = 0.01}, reed = {pin = 2, debounce = "5ms"} }
[[output]]
type = "link"
acks = false
"""
ALLOCATED = """
import gc, plan, player
print(player.play(plan.build, 1000, None))
gateway = player.started(plan.build)
gateway.hardware.console.write = lambda buffer, at, count: count
def allocated(passes):
    before = gc.mem_alloc()
    for _ in range(passes):
        gateway.hardware.machine.advance()
        gateway.step()
    return gc.mem_alloc() - before
allocated(10)
print(allocated(1000))
"""


def test_they_write_the_same_bytes_and_allocate_nothing(mpy32, tmp_path):
    board = "pico" if mpy32.architecture.startswith("arm") else "esp32"
    plan = plan_of(f'board = "{board}"{PINS}')
    write_files(compile_plan(plan, mpy32.architecture) | {"player.py": Path(player.__file__).read_bytes()}, tmp_path)
    theirs, allocated = map(literal_eval, mpy32.run(ALLOCATED, tmp_path).splitlines())
    errors, ours = player.play(load_plan(plan.source, {})["build"], 1000, None)
    assert not errors and len(ours[0]) > 1000 and theirs == ([], ours)
    assert allocated == 0


ON_THE_PICO = """
[[input]]
type = "pulse"
points = { fast = {pin = 15}, reed = {pin = 13, debounce = "5ms"} }
[[input]]
type = "digital"
points.running = {pin = 14, invert = true, debounce = "50ms"}
[[output]]
type = "link"
port = "uart"
tx = 0
rx = 1
save_interval = "1s"
"""
# It rests between passes, which spares the emulator, and prints each reading's values and flags.
WATCH = """
from swinggate.boot import Supervisor
class Printer:
    def __init__(self, block):
        self.rows, self.passing = block.rows, block.deliver
    def deliver(self):
        width, filled, _, cursor = self.rows[2:6]
        for at in range(cursor, filled, width):
            print(list(self.rows[at + 4 : at + width]))
        self.passing()
supervisor = Supervisor()
supervisor.advance(False)
stalls = []
supervisor.gateway.router.adapters[0].after_stall = stalls.append
router = supervisor.gateway.router
for block in router.inputs:
    block.deliver = Printer(block).deliver
router.route = lambda: [block.deliver() for block in router.inputs]
while supervisor.gateway.clock.ms < 23_500:
    supervisor.advance(False)
    time.sleep_ms(15)
assert sum(stall > 45_000 for stall in stalls) >= 10, stalls
assert not any(adapter.errors for adapter in supervisor.gateway.router.adapters)
"""


def test_the_pico_counts_100_000_pulses_at_5_khz_while_it_spools_and_ignores_bounce(pico, tmp_path):
    bounces, spike = (0.0003, 8), [(0.05, 1), (0.001, 1)]
    pins = {
        15: [(1, 1), (0.0001, 199_999)],
        13: [(0.02, 1), bounces, (0.02, 1), bounces, *spike] * 100,
        14: [*spike * 10, (3, 1), (0.004, 10)],
    }
    write_files(board_files(plan_of(ON_THE_PICO), WATCH), tmp_path)
    readings = list(map(literal_eval, pico.run(ACTIVATE + WATCH, tmp_path, pins=pins, timeout=600).splitlines()))
    totals, rates, reeds = zip(*(each[0:6:2] for each in readings if len(each) == 8), strict=True)
    assert (totals[-1], reeds[-1]) == (100_000, 100)
    assert sorted(rates)[len(rates) // 2] == pytest.approx(5000 * 3600, rel=0.01) and rates[-1] == 0
    assert [state for state, _ in groupby(each for each in readings if len(each) == 2)] == [[0, 0], [1, 0]]
