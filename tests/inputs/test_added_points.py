"""Filters and inventories add points to an asset's rows. Whatever makes the asset must not take them for its own."""

import json

import pytest

from rigs.inputs import player
from rigs.inputs.bus import framed
from rigs.inputs.fake_board import Board
from rigs.inputs.rig import Rig, install_player, plan_of
from rigs.replays import batch_of, run
from tests.inputs.test_nmea import sentence
from tests.inputs.test_text import block
from tests.support.parity import assert_same_on_micropython

TEXT = 'type = "text"\npoints.a = {}\n'
# Each input, and its record for a value.
INPUTS = {
    "fields": (TEXT, lambda a: b"%d\n" % a),
    "pairs": (TEXT + 'format = "pairs"', lambda a: b"other=1,a=%d\n" % a),
    "block": (TEXT + 'format = "block"', lambda a: block(b"\r\nother\t1\r\na\t%d" % a)),
    "nmea": ('type = "nmea"\npoints.a = { sentence = "HDT", field = 1 }', lambda a: sentence(b"IIHDT,%d,T" % a)),
    "binary": (
        'type = "binary"\nstart = "AA"\nlength = 4\nchecksum = "crc16_modbus"\npoints.a = { offset = 1, type = "u8" }',
        lambda a: framed(bytes([0xAA, a])),
    ),
}
ADDERS = """
[[filter]]
type = "compute"
point = "double"
expression = "2 * a"
[[filter]]
type = "label"
rules = { high = "a > 20" }
"""
SOMETIMES = """
from swinggate.plugin import Plugin

class Sometimes(Plugin):
    def process(self, reading):
        if reading["a"] == 1:
            reading["seen"] = 7
"""


def stream_of(name):
    return b"".join(map(INPUTS[name][1], range(40)))


@pytest.mark.parametrize("name", INPUTS)
def test_an_input_reads_the_same_with_filters_that_add_points(name):
    readings = Rig(INPUTS[name][0] + ADDERS, strict=True).feed(stream_of(name)).readings()
    expected = [{"a": a, "double": 2 * a, "label": "high" if a > 20 else "unknown"} for a in range(1, 40)]
    assert [{key: each[key] for key in expected[0]} for each in readings[-39:]] == expected


@pytest.mark.parametrize("name", INPUTS)
def test_micropython_parses_the_same_into_wider_rows(name, mpy32, tmp_path):
    source, board = INPUTS[name][0] + ADDERS, Board()
    board.stream = stream_of(name)
    install_player(source, mpy32.architecture, tmp_path)
    script = f"""
import gc, json, plan, player, fake_board
board = fake_board.Board()
board.stream = {board.stream}
print(json.dumps(player.play(plan.build, board, 30, gc.mem_alloc)))
"""
    assert json.loads(mpy32.run(script, tmp_path, heap="200k")) == player.play(Rig(source).build, board, 30)


@pytest.mark.parametrize("name", INPUTS)
def test_a_point_that_a_plugin_does_not_write_is_absent(name, tmp_path, monkeypatch):
    (tmp_path / "sometimes.py").write_text(SOMETIMES)
    source = f'{INPUTS[name][0]}\n[[filter]]\ntype = "plugin"\nfile = "{tmp_path}/sometimes.py"\npoints.seen = {{}}'
    (module,) = plan_of(source).builder.plugins
    (tmp_path / f"{module}.py").write_text(SOMETIMES)
    monkeypatch.syspath_prepend(tmp_path)
    assert Rig(source).feed(stream_of(name), (20,)).column("seen") == [7]


def test_an_inventory_with_an_expression_leaves_a_calculations_results_alone(mpy32):
    toml = """
        [[input]]
        type = "external"
        name = "a"
        period = "100ms"
        points.x = { resolution = 1 }
        [[action]]
        type = "calculation"
        points = { double = "2 * x", triple = "3 * x" }
        [[action]]
        type = "inventory"
        asset = "calculation"
        expression = "double > 4"
    """
    result = assert_same_on_micropython(mpy32, lambda: run(toml, a=batch_of([0, 100, 200], [1, 2, 3])))
    assert (result.values("calculation.double"), result.values("calculation.triple")) == ([2, 4, 6], [3, 6, 9])
    assert result.reports() == [{"Total": 3, "false": 2, "true": 1}]
