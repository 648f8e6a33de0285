"""Gateways whose heap is measured on the emulated Pico, and the scripts that measure it."""

from functools import cache

import numpy as np

from rigs.hosts import EXAMPLES, board_files, emulated, plan_of
from swinggate_host.wire.frames import Log

EXAMPLE = (EXAMPLES / "pico_adc.toml").read_text()
COUNTS = (2000 + np.random.default_rng(1).normal(0, 6, 5003).cumsum()).astype(int).tolist()
ROUNDS = 8  # conversions in each of the example's periods, since DMA cannot pace the ADC more slowly
ACTIVATE = 'import gc, sys, time\nsys.path.insert(0, "/swinggate_releases/first")\n'

SIXTEEN_SIGNALS = """
[[input]]
type = "adc"
period = "PERIOD"
points = { a = {pin = 26}, b = {pin = 27, volts = true}, c = {pin = 28, shunt = 120} }
[[input]]
type = "text"
rx = 1
points.state = {kind = "text"}
POINTS
[[action]]
type = "door"
deviation = 2
[[action]]
type = "inventory"
asset = "text"
data_set = "state"
flush_interval = "1s"
[[output]]
type = "link"
health_interval = "1s"
""".replace("POINTS", "\n".join(f"points.p{number} = {{}}" for number in range(12)))

MEASURE_HEAP = """
def measure():
    gc.collect()
    empty = gc.mem_free()
    from swinggate.boot import Supervisor
    supervisor = Supervisor()
    supervisor.advance(False)
    gc.collect()
    used, before = empty - gc.mem_free(), gc.mem_alloc()
    supervisor.advance(False)
    supervisor.gateway.router.adapters[0].counters[0] = 0  # measuring took long enough to miss samples
    end = time.ticks_add(time.ticks_ms(), DURATION)
    while time.ticks_diff(end, time.ticks_ms()) > 0:
        supervisor.advance(False)
    grown = gc.mem_alloc() - before
    print("\\0heap", used, grown, end="\\n\\0")
measure()
"""
MEASURE = """
import gc
gc.collect()
before = gc.mem_alloc()
from swinggate.boot import Supervisor
supervisor = Supervisor()
gateway = supervisor._start()
supervisor.console.release()
gc.collect()
print(gc.mem_alloc() - before)
"""


@cache
def sixteen_signals(pico, period, milliseconds):
    """The heap in use, its growth as the gateway ran, and the host."""
    values = np.random.default_rng(2).normal(500, 3, (100, 12))
    lines = [",".join([f"state{at % 5}", *(f"{each:.1f}" for each in row)]) for at, row in enumerate(values)]
    files = board_files(plan_of(SIXTEEN_SIGNALS.replace("PERIOD", period)), MEASURE_HEAP)
    script = ACTIVATE + MEASURE_HEAP.replace("DURATION", str(milliseconds))
    with emulated(pico, files, script, COUNTS, "\r\n".join(lines).encode()) as host:
        while not (text := host.wait_for(Log).text).startswith("heap"):
            pass
    return *map(int, text.split()[1:]), host
