"""A block's generated pass. On a board it is machine code, with its own way of catching exceptions."""

import json

import pytest

from rigs.replays import gateway_of
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_plan, write_files

INPUT = '[[input]]\ntype = "external"\nname = "{}"\nperiod = "1s"\npoints.x = {{ resolution = 1, exact = true }}\n'
READERS = """
[[filter]]
type = "range"
max = 100
[[filter]]
type = "drop"
expression = "x < 0"
[[action]]
type = "door"
deviation = 1
[[action]]
type = "inventory"
asset = "a"
"""

# Ten readings, a second apart. One reader's work raises at the third, and the filter drops the seventh.
SCRIPT = """
import json, plan
from swinggate.core.gateway import Hardware
gateway = plan.build(Hardware(lambda: 0, 1))
router, block = gateway.router, gateway.blocks[0]
router.outputs[0].sink = lambda buffer, length: None
router.start()
victim = block.readers[{victim}]
is_kernel = hasattr(victim, "kernel")
work = victim.kernel if is_kernel else victim.process
calls = []

def failing(*arguments):
    calls.append(0)
    if len(calls) == 3:
        raise ValueError("third")
    return work(*arguments)

if is_kernel:
    block.parts = tuple(failing if part is work else part for part in block.parts)
else:
    victim.process = failing
for second in range(10):
    block.rows[block.add(0, 1000 * second, 0) + 4] = -1 if second == 6 else 10 * (second % 2)
    router.route()
print(json.dumps([[each.errors, each.skipped, each.processed, each.running] for each in block.readers]))
"""


def plan_of(toml):
    return make_plan(gateway_of(toml), Target(replay=True, block_rows=1, origin_ns=0))


@pytest.mark.parametrize("victim", range(3), ids=["a filter's kernel", "a filter's method", "an action's kernel"])
def test_a_failure_stops_one_reader_until_its_retry_and_spares_the_rest(mpy32, tmp_path, victim):
    write_files(compile_plan(plan_of(INPUT.format("a") + READERS), mpy32.architecture), tmp_path)
    expected = [[0, 0, readings, True] for readings in (10, 10, 9, 9)]
    expected[victim] = [1, 2, expected[victim][2] - 2, True]
    assert json.loads(mpy32.run(SCRIPT.format(victim=victim), tmp_path)) == expected


def test_blocks_with_the_same_kinds_of_reader_share_their_code():
    inputs = "".join(INPUT.format(name) for name in "abcd")
    assert plan_of(inputs + '[[action]]\ntype = "door"\ndeviation = 1').source.count("def deliver") == 1
