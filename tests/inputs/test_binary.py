import csv
import math
import struct
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigs.inputs.rig import Rig, bad, plan_of
from swinggate.quality import OVER_RANGE, UNDER_RANGE
from swinggate_common.errors import UserError
from swinggate_host.adapters.binary import CHECKSUMS
from tests.inputs.test_text import nearest

BINARY = 'type = "binary"\nstart = "AA"\n'
UNCHECKED = BINARY + 'checksum = "none"\n'
STATED = (
    'type = "binary"\nstart = [0xB5, 0x62]\nend = "0D"\nchecksum = "xor8"\nchecksum_from = 2\nbyte_order = "little"\n'
    'length_field = { offset = 2, size = 2, add = 6 }\npoints.a = { offset = 4, type = "u8" }\n'
)
# Of "123456789". The CRCs' are their catalogued check values.
CHECKS = {
    "none": "",
    "sum8": "dd",
    "sum16": "01dd",
    "negated_sum8": "23",
    "inverted_sum8": "22",
    "xor8": "31",
    "fletcher8": "dd15",
    "crc8": "f4",
    "crc8_maxim": "a1",
    "crc16_modbus": "374b",
    "crc16_ccitt": "29b1",
    "crc16_xmodem": "31c3",
}


@pytest.mark.parametrize("size", [1, 5, 32, 320])
def test_a_real_plantower(recordings, size):
    with (recordings / "uart" / "plantower_expected.csv").open() as file:
        rows = [list(map(Fraction, row[1:])) for row in list(csv.reader(file))[1:]]
    points = "".join(
        f"points.p{at} = {{ offset = {4 + 2 * at}, scale = {1 if at < 6 else 0.01} }}\n" for at in range(12)
    )
    source = f'type = "binary"\nstart = "42 4D"\nlength = 32\nchecksum = "sum16"\n{points}'
    stream = (recordings / "uart" / "plantower.bin").read_bytes()
    assert [list(reading.values()) for reading in Rig(source).feed(stream, (size,)).readings()] == rows
    assert Rig("plantower").feed(stream, (size,)).column("pm2_5") == [row[4] for row in rows]


@pytest.mark.parametrize("name", CHECKSUMS)
def test_checksums(name):
    packet = b"\xaa123456789" + bytes.fromhex(CHECKS[name])
    source = BINARY + f'checksum = "{name}"\nchecksum_from = 1\nlength = {len(packet)}\npoints.a.offset = 1'
    rig = Rig(source, strict=True).feed(packet + packet.replace(b"2", b"3", 1) + packet)
    assert rig.column("a") == ([0x3132, 0x3133, 0x3132] if name == "none" else [0x3132] * 2)


@pytest.mark.parametrize("order", ["big", "little"])
@pytest.mark.parametrize("kind", ["u8", "i8", "u16", "i16", "u24", "i24", "u32", "i32"])
def test_integers_are_exact(kind, order):
    size, signed = int(kind[1:]) // 8, kind[0] == "i"
    low = -(256**size) // 2 * signed
    values = [low, low + 1, 0, 100, low + 256**size // 2 + 1, low + 256**size - 1]
    source = UNCHECKED + f'length = {size + 1}\npoints.a = {{ offset = 1, type = "{kind}", byte_order = "{order}" }}'
    stream = b"".join(b"\xaa" + value.to_bytes(size, order, signed=signed) for value in values)
    assert Rig(source, strict=True).feed(stream).column("a") == values


@given(
    st.lists(st.floats(width=32) | st.floats(-(2.0**32), 2.0**32, width=32), min_size=1),
    st.sampled_from(["1", "0.001", "0.5", "0.000000001"]),
)
def test_floats_round_to_the_nearest_step(values, resolution):
    source = UNCHECKED + f'length = 5\npoints.a = {{ offset = 1, type = "f32", resolution = {resolution} }}'
    rig = Rig(source, strict=True).feed(b"".join(struct.pack(">Bf", 0xAA, value) for value in values))
    for value, read in zip(values, rig.column("a"), strict=True):
        steps = nearest(Fraction(value) / Fraction(resolution)) if math.isfinite(value) else value
        unfit = bad() if math.isnan(value) else bad(OVER_RANGE if value > 0 else UNDER_RANGE)
        assert read == (steps * Fraction(resolution) if abs(steps) < 2**31 else unfit), value


def test_scaling_bits_and_the_invalid_value():
    source = UNCHECKED + (
        "length = 3\npoints.a = { offset = 1, scale = 0.1, add = -40, max = 100, invalid = 0xFFFF }\n"
        "points.b = { offset = 1, bit = 15 }"
    )
    rig = Rig(source).feed(bytes.fromhex("aa0005 aaffff aa8000"))
    assert (rig.column("a"), rig.column("b")) == ([-39.5, bad(), bad(OVER_RANGE)], [0, 1, 1])


@pytest.mark.parametrize("size", [1, 100])
def test_packets_of_stated_length_are_found_inside_a_false_one(size):
    stream = bytes.fromhex("b5620c00 b562010007060d b5620200080a000d b562ffff00 b562010009080d")
    rig = Rig(STATED, strict=True).feed(stream, (size,))
    assert (rig.column("a"), rig.counters["rejected"], rig.note) == ([7, 8, 9], 2, b"b562ffff00b562")


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("points.a.offset = 1", "length: give either"),
        ("length = 4\npoints.a.offset = 3", "points.a.offset: it needs a packet of 5"),
        ("length = 4\npoints.a = { offset = 1, bit = 16 }", "points.a.bit"),
        ("length = 4\npoints.a = { offset = 1, resolution = 0.1 }", "its `scale`"),
        ("length = 4\npoints.a = { offset = 1, add = 0.5 }", "points.a.add"),
        ("length = 4\npoints.a = { offset = 1, invalid = 65536 }", "points.a.invalid"),
        ("length = 4\npoints.a = { offset = 1, add = 100, max = 45 }", "no u16 is within"),
        ('length = 5\npoints.a = { offset = 1, type = "u32", add = 100, max = 45 }', "does not fit 32 bits"),
        ('length = 4\nend = "zz"\npoints.a.offset = 1', "end: write bytes in hex"),
    ],
)
def test_mistakes_name_their_key(keys, complaint):
    with pytest.raises(UserError, match=complaint):
        plan_of(UNCHECKED + keys)
