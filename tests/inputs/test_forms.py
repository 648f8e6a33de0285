"""Sensors as they talk: units, prefixes, signs apart, JSON, answers to requests, and 64 bits."""

import json
import struct
from fractions import Fraction
from math import isfinite

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rigs.footprints import ACTIVATE, MEASURE_HEAP
from rigs.hosts import EXAMPLES, SimulatedHost, board_files, emulated
from rigs.hosts import plan_of as whole_plan_of
from rigs.inputs.bus import Device, Line
from rigs.inputs.rig import Rig, bad, plan_of
from swinggate.maths.decades import MOST_DECADES
from swinggate.outputs.protocol import EVERY_ADAPTER, FLUSH
from swinggate.quality import MISSED, OVER_RANGE, UNDER_RANGE
from swinggate_common.errors import UserError
from swinggate_host.wire.frames import Log
from tests.inputs.test_text import TEXT, TWO, read

SPACED = 'separator = " "\n'
JSON = TEXT + 'format = "json"\n'


@pytest.mark.parametrize(
    ("keys", "line", "expected"),
    [
        ("points.a = {}", "-   29.18 g", "-29.18"),
        ("points.a = {}", "    12.50 g", "12.5"),
        ("points.a = {}", "1.5e2ug/m3", "150"),
        ("points.a = {}", "5eV", "5"),
        ("points.a.field = 3", "ST,GS,+  2.500kg", "2.5"),
        ('points.a.prefix = "R"', "R0345", "345"),
        ('points.a = {prefix = "N", unit = "g"}', "N   -  1.5 G", "-1.5"),
        ('points.a.unit = "degC"', "-3.5 degC", "-3.5"),
        ('points.a.unit = "ug/m3"', "7 µg/m³", "7"),
        ('points.a = {unit = "V", scale = 0.001}', "1500 mV", "1.5"),
        ('format = "pairs"\npoints.a = {key = "Temperature", unit = "degC"}', "Temperature = 22.50 *C", "22.5"),
        (
            f'format = "pairs"\nassign = ":"\n{SPACED}points.a = {{key = "T", unit = "degC"}}',
            "H: 41%  T: 22.5°C",
            "22.5",
        ),
        (f"{SPACED}field_count = 3\npoints.a.field = 2", "-   29.18 g", "-29.18"),
        (f"{SPACED}field_count = 3\npoints.a.field = 2", "+   29.18 g", "29.18"),
        (f"{SPACED}field_count = 2\npoints.a = {{}}", "-   29.18 g", "-29.18"),
        (f"{SPACED}points.a.field = 3", "N -   .5", "-0.5"),
        (f"{SPACED}points.a.field = 2", "ST,GS,- 12.500kg", "-12.5"),
        (f"{SPACED}points.a.field = 3", "12:00:01 - 21.5", "21.5"),
    ],
)
def test_a_number_is_read_as_it_is_written(keys, line, expected):
    assert read(TEXT + keys, f"{line}\r\n".encode()).readings() == [{"a": Fraction(expected)}]


@pytest.mark.parametrize(
    ("point", "line"),
    [
        ("", "E001"),
        ("", "3 sensors found"),
        ("", "12.5g13.5g"),
        ("", "1.5k"),
        ("", "2q.53"),
        ("", "- -5"),
        ('unit = "W"', "1.05 kW"),
        ('unit = "g"', "5 µg"),
        ('suffix = "kg"', "5.5 lb"),
        ('prefix = "R"', "345"),
        ('prefix = "R"', "T345"),
        ('prefix = "R"', "R"),
    ],
)
def test_what_could_be_another_quantity_is_no_reading(point, line):
    rig = read(TEXT + f"points.a = {{{point}}}", f"{line}\n".encode())
    assert (rig.readings(), rig.note) == ([], line.encode())


def test_a_dash_or_another_unit_beside_a_number_is_a_bad_sample():
    assert read(TWO + SPACED, b"-   3\n").readings() == [{"a": bad(), "b": 3}]
    assert read(TEXT + 'points = {a.unit = "W", b = {}}', b"1.05kW,3\n").readings() == [{"a": bad(), "b": 3}]


NESTED = JSON + 'points = {a = {}, b.key = "x.y", c.key = "x.z.11", d.kind = "text", e.kind = "boolean"}'
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text('a{}[]:,"\\ é', max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abxy"), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=40)
@given(anything, st.integers(-999, 999), st.sampled_from([(",", ":"), (" , ", " :\t")]))
def test_json_values_are_found_among_any_others(other, number, separators):
    content = {
        "ab": other,
        "x": {"a": other, "z": [*range(11), number], "y": "2.5"},
        "a": -1e-2,
        "d": "on, up",
        "e": True,
    }
    line = json.dumps(content, separators=separators, ensure_ascii=False).encode()
    expected = {"a": Fraction(-1, 100), "b": 2.5, "c": number, "d": "on, up", "e": 1}
    assert read(NESTED, line + b"\n").readings() == [expected]


def test_json_null_is_bad_and_a_missing_key_is_absent():
    assert read(NESTED, b'{"a":null,"d":null}\n{"a":nan,"e":false,}\n').readings() == [
        {"a": bad(), "d": bad()},
        {"a": bad(), "e": 0},
    ]


def test_no_part_of_a_json_line_is_a_reading():
    line = b'{"a":21.5,"x":{"y":40,"z":[1]},"d":"}"}'
    damaged = [*(line[:at] for at in range(1, len(line))), *(line[at:] for at in range(1, len(line)))]
    damaged += [line + line, line[:7] + line, b'{"a":1,"a":2}', b'{"a":1]', b'{"a" 1}', b'{"a":1 2}', b'{"q":1}']
    damaged += [b'{"a":1,"q":%s}' % (b"[" * 8 + b"]" * 8), b'{"%s":1}' % (b"a" * 200)]
    rig = read(NESTED, b"".join(each + b"\n" for each in damaged))
    assert (rig.readings(), rig.counters["rejected"]) == ([], len(damaged))


ASKED = 'type = "text"\nperiod = "1s"\nrequest = "P\\r\\n"\npoints.a = {}'


def test_a_request_goes_each_period_and_half_an_answer_joins_no_other():
    answers = iter([b"11\r\n", b"2", b"33\r\n", None, b"55\r\n"])
    rig = Rig(ASKED, Line(lambda _: next(answers))).idle(4500, 5)
    assert rig.board.requests == [b"P\r\n"] * 5 and rig.board.asked_us == list(range(100_000, 5_000_000, 1_000_000))
    assert (rig.column("a"), rig.counters["rejected"], rig.note) == ([11, 33, 55], 1, b"2")


def test_requests_that_were_never_sent_are_a_gap():
    rig = Rig(ASKED, Line(lambda _: b"1\n")).idle(500, 5)
    rig.step(1_700_000)
    assert rig.idle(100, 5).readings() == [{"a": 1}, MISSED, {"a": 1}]


MH_Z19 = (EXAMPLES / "mh_z19.toml").read_text()
QUESTION, ANSWER = bytes.fromhex("FF0186000000000079"), bytes.fromhex("FF86026047000000D1")


def test_the_mh_z19_example_is_answered():
    host = SimulatedHost(MH_Z19, uart=lambda _, written: ANSWER if written == QUESTION else b"")
    host.run(11)
    host.order(FLUSH, EVERY_ADAPTER)
    host.run(1)
    assert [(round(ticks / 1000), value) for ticks, value, _ in host.points()] == [(0, 608), (10, 608)]


def test_a_pico_asks_and_inverts_rx_without_allocating(pico):
    toml = MH_Z19.replace('"5s"', '"50ms"\ninvert = true')
    measure = MEASURE_HEAP.replace("DURATION", "600").replace("used, grown", "machine.mem32[0x4001400C], grown")
    script = f"import machine\n{ACTIVATE}{measure}"
    slave = {"replies": {QUESTION[1:].hex(): ANSWER.hex()}}
    with emulated(pico, board_files(whole_plan_of(toml), script), script, slave=slave) as host:
        while not (text := host.wait_for(Log).text).startswith("heap"):
            pass
    control, grown = map(int, text.split()[1:])
    assert control >> 16 & 3 == 1 and grown == 0  # GP1's input override
    assert host.points()[0][1] == 608


def polled(point, content, order="big"):
    source = (
        f'type = "modbus"\ntx = 0\nslaves.m = {{id = 1, word_order = "{order}", points.a = {{address = 0, {point}}}}}'
    )
    cells = list(struct.unpack(">4H", content))
    (value,) = Rig(source, Line(Device(cells if order == "big" else cells[::-1]).answer), True).idle(60, 5).column("a")
    return value


def wide(bits):
    return st.integers(0, bits).flatmap(lambda size: st.integers(0, (1 << size) - 1))


@settings(max_examples=60)
@given(wide(64) | wide(63).map(lambda each: -1 - each), st.sampled_from(["big", "little"]))
@example(2**31 - 1, "big")
@example(2**64 - 1, "big")
@example(-(10**15) - 1, "little")
@example(-(2**63), "little")
def test_a_64_bit_integer_is_exact_while_it_fits_and_then_keeps_nine_digits(number, order):
    value = polled(f'type = "{"i64" if number < 2**63 else "u64"}"', number.to_bytes(8, signed=number < 0), order)
    if abs(number) < 2**31:
        assert value == number
    elif abs(number) > 2**31 * 10**MOST_DECADES:
        assert value == bad(OVER_RANGE if number > 0 else UNDER_RANGE)
    else:
        assert abs(value - number) <= abs(number) * Fraction(24, 10**10)


@settings(max_examples=60)
@given(st.floats() | st.floats(-3e6, 3e6))
def test_a_double_is_rounded_to_the_nearest_step(number):
    value = polled('type = "f64", resolution = 0.001', struct.pack(">d", number))
    if isfinite(number) and abs(number) < 2147483:
        assert abs(value - Fraction(number)) <= Fraction(5001, 10**7)
    elif not abs(number) < 2147484:
        assert value == bad(OVER_RANGE if number > 0 else UNDER_RANGE if number < 0 else 0)


def test_a_64_bit_counter_takes_a_scale_a_resolution_and_an_invalid_content():
    point = 'type = "i64", scale = 0.001, resolution = 0.1, invalid = 0x8000000000000000'
    assert polled(point, (123_456_789_049).to_bytes(8)) == 123_456_789
    assert polled(point, (2**63).to_bytes(8)) == bad()
    assert polled(point, (2**63 + 1).to_bytes(8)) == bad(UNDER_RANGE)


def test_a_packet_holds_64_bits_in_either_order():
    source = 'type = "binary"\nstart = "AA"\nlength = 17\nchecksum = "none"\npoints.a = {offset = 1, type = "f64"}\n'
    rig = Rig(source + 'points.b = {offset = 9, type = "i64", byte_order = "little"}', strict=True)
    assert rig.feed(b"\xaa" + struct.pack(">d", 1.5) + struct.pack("<q", -7)).readings() == [{"a": 1.5, "b": -7}]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (TEXT + 'points.a = {kind = "text", prefix = "R"}', "a.prefix: only a number"),
        (TEXT + 'points.a.suffix = "per 10 s"', "a.suffix: give a unit of one short word"),
        (JSON + 'separator = ";"\npoints.a = {}', "separator: the format `json` has no use"),
        (JSON + f'points.a.key = "{"é" * 40}"', "a.key: the longest is 63 bytes"),
        (TWO + 'request = "P"', "request: it is sent once a `period`"),
        (ASKED.replace("1s", "2ms"), "request: .* leave within a `period`"),
        (
            'type = "modbus"\ntx = 0\nslaves.m = {id = 1, max_count = 2, points.a = {address = 0, type = "u64"}}',
            "Raise",
        ),
        ('type = "modbus"\ntx = 0\nslaves.m = {id = 1, points.a = {address = 0, type = "u64", bit = 1}}', "narrower"),
    ],
)
def test_mistakes_name_their_key(source, complaint):
    with pytest.raises(UserError, match=complaint):
        plan_of(source)
