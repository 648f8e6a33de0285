import random

import pytest

from swinggate_host.firmware_build import write_files
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.budget import heap_of, load_of
from swinggate_host.plan.planner import make_plan
from swinggate_host.release import release_files
from tests.routing.gateways import EXAMPLES, plan_of
from tests.support.replays import batch_of, run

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
SIXTEEN = f"""
[[input]]
type = "text"
rx = 1
points = {{ {", ".join(f"x{number} = {{}}" for number in range(16))} }}
[[filter]]
type = "flatline"
duration = "1m"
[[action]]
type = "door"
deviation = 1
[[output]]
type = "text"
"""


@pytest.mark.parametrize("name", ["pico_adc", "arduino", "modbus", "pump", "plugin", "sixteen"])
def test_the_heap_estimate_is_a_little_above_what_the_pico_uses(pico, tmp_path, name):
    plan = plan_of(SIXTEEN) if name == "sixteen" else make_plan(load_gateway(EXAMPLES / f"{name}.toml"))
    write_files(release_files(plan, "armv6m"), tmp_path)
    used = int(pico.run(MEASURE, tmp_path))
    print(name, used, heap_of(plan))
    assert used < heap_of(plan).needed < 1.25 * used


@pytest.mark.parametrize(("signals", "most"), [(1, 1), (1, 4095), (16, 4095), (3, 2**27), (3, 2**31 - 1)])
def test_noise_costs_no_more_than_the_worst_case(signals, most):
    points = ", ".join(f"x{number} = {{ resolution = 1, min = {-most}, max = {most} }}" for number in range(signals))
    toml = f'[[input]]\ntype = "external"\nname = "a"\nperiod = "100ms"\npoints = {{ {points} }}'
    chance = random.Random(4)
    times = [100 * number + chance.randrange(20) for number in range(600)]
    noise = [[chance.randint(-most, most) for _ in times] for _ in range(signals)]
    rate = run(toml, a=batch_of(times, *noise)).simulation.capture.data_bytes / 60
    plan = plan_of(toml)
    assert rate < load_of(plan, plan.builder.streams[0]).bytes_per_second < 4 * rate
