"""Every way out names and counts an inventory's categories alike."""

import json
from decimal import Decimal

import pytest

from rigs.replays import batch_of, run
from swinggate_host.release.compiler import compile_plan, write_files
from tests.routing.gateways import plan_of
from tests.support.parity import assert_same_on_micropython

PLANT = """
[[input]]
type = "external"
name = "plant"
points.state = {{ {point} }}
[[action]]
type = "inventory"
asset = "plant"
data_set = "state"
"""
HOSTED = """
import json, plan
from swinggate.hosting import Host
from swinggate.ports import Port

class Console(Port):
    def write(self, buffer, at, count):
        print(str(buffer[at : at + count], "utf-8"), end="")
        return count

host = Host(plan.build, lambda: 0, None, Console())
for value in {values}:
    host.push("plant", dict(state=value))
points = host.flush()
for _ in range(9):
    host.step()
print(json.dumps(dict((name, value) for name, _, value, _ in points)))
"""
CASES = {
    'kind = "text"': (
        ["1.50", "1.5", "1.500", "10", "10.", "10.0", "100", "-2.0", "1.05", "1.50x", "v1.0", ".50", "Total", "é"],
        {"1.5": 3, "10": 3, "100": 1, "-2": 1, "1.05": 1, "1.50x": 1, "v1.0": 1, ".50": 1, "\\Total": 1, "é": 1},
    ),
    "resolution = 0.00001": ([1.5, 0.00001, -0.25, 20, 0], {"1.5": 1, "0.00001": 1, "-0.25": 1, "20": 1, "0": 1}),
    'kind = "boolean"': ([True, False, True], {"true": 2, "false": 1}),
}


@pytest.mark.parametrize("point", CASES)
def test_the_host_the_text_output_and_a_hosting_program_agree(mpy32, tmp_path, point):
    values, counts = CASES[point]
    expected, toml = {"Total": len(values)} | counts, PLANT.format(point=point)
    replayed = assert_same_on_micropython(mpy32, lambda: run(toml, plant=batch_of(range(len(values)), values)))
    assert replayed.reports() == [expected]

    plan = plan_of(toml + '[[output]]\ntype = "text"\nsignals = "inventory"', hosted=True)
    write_files(compile_plan(plan, mpy32.architecture, ("swinggate.hosting", "swinggate.ports")), tmp_path)
    *lines, hosted = (
        json.loads(line, parse_float=Decimal) for line in mpy32.run(HOSTED.format(values=values), tmp_path).splitlines()
    )
    named = [(f"inventory.{name}", count) for name, count in expected.items()]
    assert [(line["signal"], line["value"]) for line in lines] == named
    assert {name: count for name, count in hosted.items() if name != "plant.state"} == dict(named)


def test_another_action_reads_the_count_of_every_spelling():
    toml = PLANT.format(point='kind = "text"').replace(
        "[[action]]", '[[filter]]\ntype = "drop"\nexpression = \'state == "2.0" and state == "x"\'\n[[action]]'
    )
    toml += '[[action]]\ntype = "statistics"\nsignals = "inventory.2"\nstatistics = ["max"]\ncount = 1\n'
    assert run(toml, plant=batch_of(range(3), ["2", "2.0", "2.00"])).values("statistics.2_max") == [3]
