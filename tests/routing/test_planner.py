import json
import random
import re

import pytest

from rigs.replays import batch_of, run
from swinggate_common.errors import UserError
from swinggate_host.wire.capture import Capture
from tests.routing.gateways import TANK, plan_of

GRID = """
[[input]]
type = "external"
name = "meters"
each = [{ name = "north", meta.site = "N" }, { name = "south", meta.site = "S" }]
points.va = { unit = "V", meta.phase = "A" }
points.vb = { unit = "V", meta.phase = "B" }
points.ia = { unit = "A", meta.phase = "A" }
[[input]]
type = "external"
name = "room"
points.heat = { unit = "degC", meta.floor = 2 }
"""
LINK = '[[output]]\ntype = "link"\n'


def sent(toml):
    return [
        [channel.description.name for channel in stream.channels]
        for stream in plan_of(toml, replay=True).builder.streams
    ]


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ('signals = "north.va"', "north.va"),
        ('signals = ["room", "north.ia"]', "north.ia room.heat"),
        ('signals = "*.v[b-z]"', "north.vb south.vb"),
        ('sources = "room"', "room.heat"),
        ('sources = "meters"\nsignals = "*.ia"', "north.ia south.ia"),
        ('sources = "south"', "south.va south.vb south.ia"),
        ("""where = 'unit == "V" and phase == "A"'""", "north.va south.va"),
        ("""where = 'site in ("S", "E") and unit != "V"'""", "south.ia"),
        ("where = 'floor > 1'", "room.heat"),
    ],
)
def test_selectors(keys, names):
    assert sent(GRID + LINK + keys) == [names.split()]


def test_group_by_makes_a_child_for_each_value():
    groups = sent(f'{GRID}{LINK}sources = "meters"\ngroup_by = ["site", "unit"]')
    assert groups == [["north.va", "north.vb"], ["north.ia"], ["south.va", "south.vb"], ["south.ia"]]


def test_filters_run_in_the_order_of_the_file():
    flat, ranged = '{ type = "flatline", duration = "1s" }', '{ type = "range", max = 1 }'
    batch = batch_of([0, 1000], [5, 5], [0, 0])
    last = [
        run(f"filter = [{first}, {second}]{TANK}", tank=batch).points("tank.level")[-1][2]
        for first, second in ((flat, ranged), (ranged, flat))
    ]
    assert last == ["bad|suspect|over_range|flatline", "bad|over_range"]


def test_each_output_has_its_own_signals_and_form():
    door = '[[action]]\ntype = "door"\ndeviation = 1\n'
    outputs = f'{LINK}{LINK}raw = true\nsignals = "tank.level"\n{LINK}sources = "inventory"'
    toml = f'{TANK}{door}signals = "tank"\n[[action]]\ntype = "inventory"\nasset = "tank"\n{outputs}'
    result = run(toml, tank=batch_of(range(20), range(20), [0] * 20))
    tables = [next(Capture(content).tables()) for content in result.simulation.contents]
    assert [dict(table["signal"].value_counts().rows()) for table in tables] == [
        {"tank.level": 2, "tank.flow": 2, "inventory.Total": 1},
        {"tank.level": 20},
        {"inventory.Total": 1},
    ]


def test_an_action_may_read_one_further_down_the_file():
    counts = 'type = "inventory", flush_size = 2'
    toml = f'action = [{{ {counts}, name = "outer", asset = "inner" }}, {{ {counts}, name = "inner", asset = "tank" }}]'
    assert run(toml + TANK, tank=batch_of(range(8), range(8), range(8))).values("outer.Total") == [2, 2]


def inventories(**reads):
    return "".join(f'[[action]]\ntype = "inventory"\nname = "{name}"\nasset = "{of}"\n' for name, of in reads.items())


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (inventories(c="a", a="b", b="a"), "action[a]: a routing cycle: a reads b reads a"),
        (inventories(a="a"), "a routing cycle: a reads a"),
        (inventories(a="b", b="rom"), "action[b].asset: there is no asset 'rom'. Did you mean 'room'?"),
        (f'{LINK}signals = "room.haet"', "output[1].signals: no signal matches 'room.haet'. Did you mean 'room.heat'?"),
        (f'{LINK}signals = ["room", "x*"]', "no signal matches 'x*'"),
        (f'{LINK}sources = "meter"', "output[1].sources: no source matches 'meter'. Did you mean 'meters'?"),
        (f'{LINK}sources = "room"\nsignals = "north"', "no signal matches. Loosen"),
        (f"""{LINK}where = 'phase == "C"'""", "output[1].where: no signal matches"),
        (f"""{LINK}where = 'phaze == "A"'""", "Did you mean 'phase'?"),
        (f"""{LINK}where = 'unit = "V"'""", "where: cannot use"),
        (f"{LINK}where = 'unit.__class__'", "where: cannot use"),
        (f"{LINK}where = '9 ** 9 ** 9'", "where: cannot use"),
        (f'{LINK}group_by = "phase"', "group_by: 'room.heat' has no 'phase'"),
        (f'{LINK}qeue = "1KB"', "output[1].qeue: unknown key. Did you mean 'queue'?"),
        (f"{LINK}each = [{{}}, {{ rwa = true }}]", "output[1].each[2].rwa: unknown key. Did you mean 'raw'?"),
        (f"{LINK}each = [{{ each = [{{}}] }}]", "a child cannot be a collection"),
        ('points.damp = { unti = "%" }', "input[room].points.damp.unti: unknown key. Did you mean 'unit'?"),
        ('[[actions]]\ntype = "door"', "actions: unknown key. Did you mean 'action'?"),
        ('[[action]]\ntype = "dor"', "action[1].type: there is no action 'dor'. Did you mean 'door'?"),
        ('[action]\ntype = "door"', "in double brackets"),
        (f'{LINK}name = "room"', "another adapter has this name"),
        (LINK + LINK, "output[2].port: the USB port is already used by output[1].port"),
        (
            'points."a.b" = {}\n[[input]]\ntype = "external"\nname = "room.a"\npoints.b = {}',
            "another signal is also named 'room.a.b'",
        ),
    ],
)
def test_a_mistake_names_its_key_and_remedy(tables, message):
    with pytest.raises(UserError, match=re.escape(message)):
        plan_of(GRID + tables)


ORDER = """
class Own(Plugin):
    def start(self):
        self.seen = []
    def process(self, reading, result):
        self.seen.append((round(reading.time * 1000), reading.asset))
    def gap(self, asset):
        self.seen.append(("gap", asset))
"""
THREE = """
[[input]]
type = "external"
each = [{ name = "a" }, { name = "b" }, { name = "c" }]
points.x = {}
"""
READER = '[[action]]\ntype = "plugin"\nname = "own"\nfile = "own.py"\n'


def random_times():
    chance = random.Random(3)
    return {name: sorted(chance.choices(range(300), k=count)) for name, count in (("a", 150), ("b", 40), ("c", 9))}


def order_seen(gateway, block_rows):
    batches = {name: batch_of(times, times) for name, times in random_times().items()}
    return run(gateway, block_rows, **batches).adapter("own").plugin.seen


@pytest.mark.parametrize("block_rows", [1, 2, 7, 500])
def test_inputs_merge_by_arrival_with_ties_in_plan_order(with_plugin, block_rows):
    expected = sorted((time, name) for name, times in random_times().items() for time in times)
    assert order_seen(with_plugin(ORDER, THREE + READER), block_rows) == expected


def test_reports_and_gaps_merge_with_readings_at_any_block_size(with_plugin):
    counts = '[[action]]\ntype = "inventory"\nasset = "b"\nflush_interval = "25ms"\n'
    gateway = with_plugin(ORDER, f'{THREE}timeout = "12ms"\n{counts}{READER}')
    orders = [order_seen(gateway, block_rows) for block_rows in (1, 2, 7, 500)]
    assert all(order == orders[0] for order in orders)
    assert {("gap", "c"), (random_times()["b"][0] + 25, "inventory")} <= set(orders[0])


@pytest.mark.parametrize("text", ["it's", 'a"""b', "x\nraise SystemExit\n", "back\\", "{0}%s", "é\u2028😀"])
def test_names_and_labels_stay_text_in_the_plan(with_plugin, text):
    quoted = json.dumps(text, ensure_ascii=False)
    source = "class Own(Plugin):\n def process(self, reading): reading['label'] = self.options[reading.asset]"
    toml = f"""
        name = {quoted}
        input = [{{ type = "external", name = {quoted}, points.{quoted}.unit = {quoted} }}]
        filter = [{{ type = "plugin", file = "own.py", options.{quoted} = {quoted}, points.label.kind = "text" }}]"""
    result = run(with_plugin(source, toml), **{text: batch_of([0], [1])})
    assert result.by_signal() == {f"{text}.{text}": [(0, 1, "good")], f"{text}.label": [(0, text, "good")]}
