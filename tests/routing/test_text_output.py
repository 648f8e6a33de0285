import csv
import json
import random
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigs.replays import batch_of, run
from swinggate.outputs.spelling import escaped
from swinggate_host.release.compiler import compile_plan, write_files
from swinggate_sim.loading import load_plan
from tests.routing.gateways import TANK, Line, Live, plan_of

TEXT = '[[output]]\ntype = "text"\n'
PLANT = """
[[input]]
type = "external"
name = "plant"
points.level = { resolution = 0.025, centre = -1000 }
points.state = { kind = "text" }
points.on = { kind = "boolean" }
"""
INVENTORY = '[[action]]\ntype = "inventory"\nasset = "plant"\nflush_size = 3\n'
LABELS = ['say "hi"', "back\\slash", "two\nlines", "é漢😀", "", "\x03\x7f"]


def json_lines(live):
    return [
        json.loads(line, parse_float=Decimal, parse_constant=pytest.fail) for line in live.drained().split("\n")[:-1]
    ]


def test_a_line_has_time_signal_value_and_quality():
    live = Live(TANK + TEXT, pace=7)
    live.push(1.5, "tank", level=-0.05, flow=float("nan"))
    assert live.drained() == (
        '{"time":1.5,"signal":"tank.level","value":-0.05,"quality":"good"}\n'
        '{"time":1.5,"signal":"tank.flow","value":null,"quality":"bad"}\n'
    )


@pytest.mark.parametrize(
    ("step", "centre"), [("1", 0), ("0.001", 0), ("2500", 2**31), ("0.000000123456789", -(10**15))]
)
def test_decimals_are_exact_across_32_bits(step, centre):
    step = Decimal(step)
    point = f"points.x = {{ resolution = {step:f}, centre = {centre * step:f} }}"
    live = Live(f'tick = "1us"\n[[input]]\ntype = "external"\nname = "a"\n{point}\n{TEXT}')
    chance = random.Random(2)
    stored = [0, 1, -1, 1000, 2**31 - 1, -(2**31), *(chance.randrange(-(2**31), 2**31) for _ in range(50))]
    for number, each in enumerate(stored):
        live.push(number * 1000.000001, "a", x=(each + centre) * step)
    lines = json_lines(live)
    assert [line["value"] for line in lines] == [(each + centre) * step for each in stored]
    assert [line["time"] for line in lines] == [number * Decimal("1000.000001") for number in range(len(stored))]


def test_labels_and_names_stay_text_in_json():
    live = Live(PLANT.replace('"plant"', '"a\\"\\nb"') + TEXT)
    for label in LABELS:
        live.push(0, 'a"\nb', state=label)
    assert [(line["signal"], line["value"]) for line in json_lines(live)] == [('a"\nb.state', each) for each in LABELS]


def test_csv_keeps_one_line_a_point_and_defuses_formulas():
    live = Live(f'{PLANT}{TEXT}format = "csv"')
    for label in ('a,"b"', "two\nlines", " =1+1", None):
        live.push(2, "plant", state=label)
    rows = list(csv.DictReader(live.drained().splitlines()))
    assert [row["value"] for row in rows] == ['a,"b"', "two\\u000alines", "' =1+1", ""]
    assert rows[-1] == {"time": "2", "signal": "plant.state", "value": "", "quality": "bad"}


@given(st.lists(st.sampled_from(b'a"\\\0\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe1\xed\xf0\xf4\xf5')).map(bytes))
def test_any_bytes_make_valid_json(label):
    line = bytearray(6 * len(label))
    text = line[: escaped(line, 0, bytearray(label), 0, len(label), 1)].decode()
    kept = label.decode(errors="surrogateescape")
    assert json.loads(f'"{text}"') == "".join(chr(ord(each) & 255) if ord(each) >> 8 == 0xDC else each for each in kept)


@pytest.mark.parametrize(
    ("keys", "column", "values"),
    [
        ('data_set = "state"\noutput = "percentage"', "state", ["idle", "Total", None]),
        ('data_set = "level"', "level", [1, -2.5, 1]),
        ('data_set = "on"', "on", [True, False, True]),
    ],
)
def test_reports_read_as_the_link_decodes_them(keys, column, values):
    toml = f'{PLANT}{INVENTORY}{keys}\n{TEXT}signals = "inventory"'
    live = Live(toml)
    for value in values:
        live.push(0, "plant", **{column: value})
    batch = batch_of([0] * 3, *(values if name == column else [None] * 3 for name in ("level", "state", "on")))
    expected = {f"inventory.{name}": amount for name, amount in run(toml, plant=batch).reports()[0].items()}
    assert {line["signal"]: float(line["value"]) for line in json_lines(live)} == expected
    assert {name: value for name, _, value, _ in live.points if name.startswith("inventory")} == expected


def test_a_fitted_door_gives_the_values_that_the_link_would():
    toml = f'{TANK}[[action]]\ntype = "door"\ndoor = "fitted"\ndeviation = 3\nsignals = "tank.level"\n{TEXT}'
    values = [round(random.Random(at).uniform(-50, 50), 2) for at in range(40)]
    live = Live(toml)
    for at, value in enumerate(values):
        live.push(at, "tank", level=value)
    expected = run(toml, tank=batch_of(range(0, 40_000, 1000), values, [None] * 40)).values("tank.level")
    assert [float(line["value"]) for line in json_lines(live)] == expected == [point[2] for point in live.points]


def test_a_slow_port_drops_the_oldest_lines_and_says_how_many():
    live = Live(f"{TANK}{TEXT}queue = 1024", pace=20)
    for number in range(300):
        live.push(number, "tank", flow=number)
    expected = 0
    for line in json_lines(live):
        assert line["signal"] == "(dropped)" or line["value"] == expected
        expected += line["value"] if line["signal"] == "(dropped)" else 1
    assert expected == 300
    assert 100 < live.adapter("text").counters[0] < 300


ON_MICROPYTHON = """
import gc, micropython, plan
from swinggate.core.gateway import Hardware
from swinggate.ports import Port

class Line(Port):
    def write(self, buffer, at, count):
        return FILE.write(buffer, at, min(count, 50))

def play(gateway, block):
    for number in range(200):
        at = block.add(number, 1000 * number, 0)
        copy(block.rows, at + 4, WIDE, number % 3, 1)
        block.rows[at + 6] = number % 2
        block.rows[at + 9] = number % 7 // 6 * 5
        gateway.router.route()
        gateway.step()

from array import array
from swinggate.maths.integers import copy_words as copy
WIDE = array("i", [2**31 - 1, -(2**31), 40001])
hardware = Hardware(lambda: 0, 1)
hardware.console = Line()
gateway = plan.build(hardware)
for label in ('a"\\xe9\\n', "Total"):
    gateway.labels[0].intern(bytearray(label.encode()), 0, len(label.encode()))
gateway.router.start()
"""


def test_micropython_writes_the_same_lines_without_the_heap(mpy32, tmp_path):
    plan = plan_of(f'{PLANT}{INVENTORY}data_set = "state"\n{TEXT}queue = "4KB"')
    write_files(compile_plan(plan, mpy32.architecture, also=("swinggate.ports",)), tmp_path)
    ending = """
FILE = open("lines", "wb")
micropython.heap_lock()
play(gateway, gateway.blocks[0])
micropython.heap_unlock()
FILE.close()
print([adapter.error for adapter in gateway.router.adapters if adapter.errors])
"""
    assert mpy32.run(ON_MICROPYTHON + ending, tmp_path).strip() == "[]"

    names = {"build": load_plan(plan.source, {})["build"], "FILE": Line()}
    exec(ON_MICROPYTHON.replace("import gc, micropython, plan", "").replace("plan.build", "build"), names)
    names["play"](names["gateway"], names["gateway"].blocks[0])
    assert (tmp_path / "lines").read_bytes() == names["FILE"].sent
    assert b'"(dropped)"' in names["FILE"].sent
