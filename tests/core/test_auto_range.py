"""A point without a stated resolution holds large values and small ones alike, from every input to every way out."""

import csv
import json
import sqlite3
import struct
from contextlib import closing
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from math import sqrt
from random import Random

import pytest

from rigs.inputs import player
from rigs.inputs.bus import framed
from rigs.inputs.fake_board import Board, Bus
from rigs.inputs.rig import Rig, bad, install_player
from rigs.replays import NAN, batch_of, run
from rigs.stores import store_of
from swinggate.quality import OVER_RANGE, UNDER_RANGE
from swinggate_host.release.compiler import compile_plan, write_files
from tests.core.test_door import compress, worst_error
from tests.inputs.test_nmea import sentence
from tests.routing.gateways import Live, plan_of
from tests.support.parity import assert_same_on_micropython

PLAUSIBLE = [0.987, 230.4, 0.012, 21474.837, 2147483.647, 2147483.65, 50_000_000, -50_000_004, 1_800_000_001, 2e12, 0]
METER = '[[input]]\ntype = "external"\nname = "a"\nperiod = "1s"\npoints.x = {}\n'
PACKET = (
    'type = "binary"\nstart = "AA"\nlength = 7\nchecksum = "crc16_modbus"\npoints.x = { offset = 1, type = "f32" %s }'
)
# Each input with room for a point's keys, and its record for a value.
SENSORS = {
    "text": ('type = "text"\npoints.x = { unit = "" %s }', lambda x: b"%r\n" % x),
    "nmea": (
        'type = "nmea"\npoints.x = { sentence = "XDR", field = 1 %s }',
        lambda x: sentence(b"IIXDR,%r,T" % x),
    ),
    "binary": (PACKET, lambda x: framed(b"\xaa" + struct.pack(">f", x))),
}


def stream_of(name, values):
    return b"\n" * (name == "text") + b"".join(map(SENSORS[name][1], values))


def of_every_size(count):
    random = Random(5)
    values = [random.choice([-1, 1]) * 10 ** random.uniform(-4, 15.3) for _ in range(count)]
    edges = [2**31 / 1000 * 10**decades * (1 + near * 1e-7) for decades in range(9) for near in range(-2, 3)]
    return [struct.unpack("f", struct.pack("f", each))[0] for each in (*values, *edges, *(-each for each in edges))]


def step_of(value, step=Fraction(1, 1000)):
    while abs(Fraction(value)) / step > 2**31 - 1:
        step *= 10
    return step


def replay(toml, values, block_rows=64):
    return run(toml, block_rows, a=batch_of(range(0, 1000 * len(values), 1000), values))


@pytest.mark.parametrize("name", SENSORS)
def test_a_sensor_gives_the_nearest_step_that_fits(name, mpy32, tmp_path):
    source, values, board = SENSORS[name][0] % "", of_every_size(400), Board()
    board.stream = stream_of(name, values)
    read = Rig(source, strict=True).feed(board.stream).column("x")
    for value, got in zip(values, read, strict=True):
        assert abs(got - Fraction(value)) <= step_of(value) * Fraction(501, 1000), value

    install_player(source, mpy32.architecture, tmp_path)
    script = f"""
import gc, json, plan, player, fake_board
board = fake_board.Board()
board.stream = {board.stream}
print(json.dumps(player.play(plan.build, board, 20, gc.mem_alloc)))
"""
    assert json.loads(mpy32.run(script, tmp_path, heap="2m")) == player.play(Rig(source).build, board, 20)


@pytest.mark.parametrize("name", SENSORS)
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", [5e7, -3e6, bad(OVER_RANGE)]),
        (", min = -1000000", [5e7, bad(UNDER_RANGE), bad(OVER_RANGE)]),
        (", min = 1000000", [5e7, bad(UNDER_RANGE), bad(OVER_RANGE)]),
        (", max = 1000000", [bad(OVER_RANGE), -3e6, bad(OVER_RANGE)]),
        (", resolution = 0.001", [bad(OVER_RANGE), bad(UNDER_RANGE), bad(OVER_RANGE)]),
    ],
)
def test_what_is_stated_is_kept_to(name, keys, expected):
    assert Rig(SENSORS[name][0] % keys).feed(stream_of(name, [5e7, -3e6, 9.9e37])).column("x") == expected


def test_an_unsigned_count_without_a_resolution():
    rig = Rig(SENSORS["text"][0] % ", unsigned = true").feed(stream_of("text", [5e7, -1]))
    assert rig.column("x") == [5e7, bad(UNDER_RANGE)]


def test_a_modbus_meters_total():
    source = 'type = "modbus"\ntx = 0\nslaves.one = { id = 1, points.x = { address = 0, type = "f32", unit = "Wh" } }'
    bus = Bus([(framed(bytes.fromhex("010300000002")), framed(b"\1\3\4" + struct.pack(">f", 50_000_004)))])
    assert Rig(source, bus).idle(900, 30).column("x") == [50_000_004]


@pytest.mark.parametrize("door", ["", "strict", "fitted", "classic"])
def test_the_store_and_an_export_hold_them(cli, tmp_path, mpy32, door):
    toml = METER + f'[[action]]\ntype = "door"\ndoor = "{door}"\ndeviation = 0.005\n' * bool(door)
    result = assert_same_on_micropython(mpy32, lambda: replay(toml, PLAUSIBLE))
    store = store_of(tmp_path, *result.simulation.contents)
    assert cli("export", store, "-o", tmp_path / "out.csv")[0] == 0
    with (tmp_path / "out.csv").open() as file, closing(sqlite3.connect(store)) as database:
        exported = [(float(row["value"]), row["quality"]) for row in csv.DictReader(file)]
        viewed = database.execute("SELECT value, quality FROM points ORDER BY time").fetchall()
    expected = [(pytest.approx(each, abs=0.005 if door else 0, rel=0), "good") for each in PLAUSIBLE]
    assert exported == expected and viewed == expected


@pytest.mark.parametrize("door", ["strict", "fitted"])
@pytest.mark.parametrize("start", [21_474.5, 214_748.1, -21_475.2, 2_147_483.3, 21_000_000])
def test_the_deviation_holds_as_a_total_grows(mpy32, door, start):
    random, values = Random(3), [start]
    for _ in range(600):
        values.append(round(values[-1] + random.uniform(0, 0.003), 6))
    results = [compress(values, None, rows, point="", door=door, deviation=0.005) for rows in (1, 7)]
    result = assert_same_on_micropython(mpy32, lambda: compress(values, point="", door=door, deviation=0.005))
    assert all(each.points("a.x") == result.points("a.x") for each in results)
    assert worst_error(range(len(values)), values, result.points("a.x")) <= Fraction(5, 1000)
    assert abs(start) > 10**6 or len(result.table) < len(values) / 8


def test_expressions_take_and_give_large_values(mpy32):
    toml = f"""{METER}
        [[filter]]
        type = "compute"
        point = "joules"
        expression = "x * 3600"
        [[filter]]
        type = "compute"
        point = "large"
        expression = "x > 40000000"
        [[filter]]
        type = "scale"
        signals = "a.x"
        scale = 0.001
        [[filter]]
        type = "scale"
        signals = "a.x"
        offset = 1
        [[action]]
        type = "calculation"
        points = {{ half = "x / 2", rest = "x - half" }}
    """
    result = assert_same_on_micropython(mpy32, lambda: replay(toml, [0.987, 1000, 5e7, -3e6]), heap_free=False)
    assert result.values("a.joules") == [3553.2, 3.6e6, 1.8e11, -1.08e10]
    assert result.values("a.large") == [0, 0, 1, 0]
    assert result.values("a.x") == [1.000987, 2, 50_001, -2999]
    assert result.values("calculation.rest") == pytest.approx([0.5004935, 1, 25_000.5, -1499.5], abs=1e-6)
    assert set(result.table["quality"]) == {"good"}


def test_a_scale_by_a_power_of_ten_stays_off_the_heap(mpy32):
    toml = METER + '[[filter]]\ntype = "scale"\nscale = 0.001\n'
    assert assert_same_on_micropython(mpy32, lambda: replay(toml, [5e7, 1])).values("a.x") == [5e4, 0.001]


@pytest.mark.parametrize("door", ["", '[[action]]\ntype = "door"\nsignals = "statistics"\ndeviation = 0.005\n'])
def test_statistics_are_right_across_decades(mpy32, door):
    random = Random(8)
    windows = [[random.choice(PLAUSIBLE) for _ in range(3)] for _ in range(40)] + [[5e7] * 3, [-5e7, -6e7, -2e12]]
    toml, values = f'{METER}[[action]]\ntype = "statistics"\ncount = 3\n{door}', [*chain(*windows)]
    toml += '[[output]]\ntype = "link"\nraw = true'
    result = assert_same_on_micropython(mpy32, lambda: replay(toml, values))
    assert replay(toml, values, 2).by_signal() == result.by_signal()
    rules = {
        "min": min,
        "max": max,
        "peak": lambda each: max(map(abs, each)),
        "mean": lambda each: sum(each) / 3,
        "rms": lambda each: sqrt(sum(x * x for x in each) / 3),
    }
    for name, rule in rules.items():
        assert result.values(f"statistics.x_{name}") == pytest.approx([*map(rule, windows)], rel=3e-9, abs=5e-4), name


def test_the_mean_of_a_counter_with_a_fine_door():
    toml = """
        [[input]]
        type = "modbus"
        tx = 0
        rx = 1
        slaves.a = { id = 1, points.x = { address = 0, type = "u32", add = 7 } }
        [[action]]
        type = "statistics"
        count = 2
        statistics = ["mean"]
        [[action]]
        type = "door"
        signals = "statistics"
        deviation = 0.005
    """
    assert replay(toml, [10, 11, 5e7, 5e7 + 1]).values("statistics.x_mean") == [10.5, 50_000_000.5]


def test_a_frames_mean_across_decades(mpy32):
    toml = f'{METER}[[action]]\ntype = "calculation"\nframe_interval = "4s"\ndownsample = "mean"\npoints.y = "x"\n'
    result = assert_same_on_micropython(mpy32, lambda: replay(toml, [0, None, 1000, 3e6, 5e7, 8]), heap_free=False)
    assert result.values("calculation.y") == pytest.approx([3_001_000 / 3, 25_000_004], abs=0.2)


@pytest.mark.parametrize(
    ("keys", "qualities"),
    [
        ('type = "range"\nmax = 100', ["good", *["bad|over_range"] * 3, "good", "bad"]),
        ('type = "range"\nmax = 50000000', ["good", "good", "good", "bad|over_range", "good", "bad"]),
        (
            'type = "range"\nmin = 50000000\nflag = "alarm"',
            ["alarm_low", "alarm_low", "good", "good", "alarm_low", "bad"],
        ),
        ('type = "flatline"\nduration = "1s"', ["good"] * 5 + ["bad"]),
        (
            'type = "flatline"\nduration = "1s"\ntolerance = 1\nflag = "bad"',
            [*["good"] * 3, "bad|flatline", "good", "bad"],
        ),
    ],
)
def test_checks_judge_the_whole_value(mpy32, keys, qualities):
    values = [5, 5e6, 5e7, 5e7 + 0.5, -5e7, NAN]
    result = assert_same_on_micropython(mpy32, lambda: replay(f"{METER}[[filter]]\n{keys}", values))
    assert result.table["quality"].to_list() == qualities


def test_a_large_category_counts_as_other_and_its_signal_is_kept():
    result = replay(f'{METER}[[action]]\ntype = "inventory"\nasset = "a"\ndata_set = "x"', [500_000, 5e7])
    assert (result.reports(), result.values("a.x")) == ([{"Total": 2, "500000": 1, "(other)": 1}], [500_000, 5e7])


def test_a_reader_that_knows_no_decades_gets_none():
    points = "".join(f'points.v{phase} = {{}}\npoints.a{phase}.unit = "deg"\n' for phase in "abc")
    phases = 'magnitudes = ["va", "vb", "vc"]\nangles = ["aa", "ab", "ac"]'
    plan = plan_of(f'{METER}{points}[[action]]\ntype = "sequence"\n{phases}')
    assert [signal.name for signal in plan.builder.signals if signal.auto_range] == ["a.x"]


@pytest.mark.parametrize("door", ["", '[[action]]\ntype = "door"\ndoor = "fitted"\ndeviation = 0.005\n'])
def test_a_hosting_program_and_a_text_output(any_mpy32, tmp_path, door):
    values = [50_000_004, -30_000_000.5, 1_800_000_001, 4 * 10**12]
    live = Live(f'{METER}{door}[[output]]\ntype = "text"')
    for second, value in enumerate(values):
        live.push(second, "a", x=value)
    text = live.drained()
    assert [json.loads(line, parse_float=Decimal)["value"] for line in text.splitlines()] == values
    assert [point[2:] for point in live.points] == [(value, 0) for value in values]

    write_files(compile_plan(live.plan, any_mpy32.architecture, ("swinggate.hosting", "swinggate.ports")), tmp_path)
    script = f"""
import plan
from swinggate.hosting import Host
from swinggate.ports import Port

class Console(Port):
    def write(self, buffer, at, count):
        print(str(buffer[at : at + count], "utf-8"), end="")
        return count

now = 0
host = Host(plan.build, lambda: now, None, Console())
for value in {values}:
    host.push("a", dict(x=value))
    now += 1_000_000
host.flush()
host.step()
"""
    assert any_mpy32.run(script, tmp_path) == text


def test_a_plugin_reads_and_writes_large_values(mpy32, tmp_path):
    (tmp_path / "double.py").write_text("""
from swinggate.plugin import Plugin
from swinggate.quality import BAD, SUSPECT

class Double(Plugin):
    def process(self, reading):
        reading.set_steps("y", 2 * reading.steps("x"))
        reading.flag("x", SUSPECT if reading["x"] > 0 and not reading.flags("x") else BAD)
""")
    toml = f'{METER}[[filter]]\ntype = "plugin"\nfile = "{tmp_path}/double.py"\npoints.y = {{}}'
    result = assert_same_on_micropython(mpy32, lambda: replay(toml, [2e6, 5e7, -5e7]), heap_free=False)
    assert result.values("a.y") == [4e6, 1e8, -1e8]
    assert [point[1:] for point in result.points("a.x")] == [(2e6, "suspect"), (5e7, "suspect"), (None, "bad")]
