"""Every parser on damaged and arbitrary bytes: on CPython, where a bad index raises, and then on MicroPython."""

import json
import struct
from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rigs.inputs import player
from rigs.inputs.bus import framed
from rigs.inputs.fake_board import Board, Bus
from rigs.inputs.rig import Rig, install_player
from tests.inputs.test_binary import STATED
from tests.inputs.test_nmea import EVERYTHING, sentence
from tests.inputs.test_text import BLOCK, TEXT, block

MIXED = TEXT + (
    'longest = 40\npoints = { a = {}, b = { resolution = 0.25, unsigned = true }, c.kind = "boolean", '
    'd = { kind = "text", max_labels = 4 } }\n'
)
AFFIXED = MIXED.replace("a = {}", 'a = { prefix = "R", unit = "degC" }')
PACKED = 'a = { %s = 1, type = "f32" }, b = { %s = 5, type = "u32" }, c = { %s = 9, type = "i16", bit = 15 }'
MODBUS = 'type = "modbus"\ntx = 0\nslaves.one = { id = 1, max_gap = 9, points = { %s } }' % (
    PACKED % (("address",) * 3)
)
CRC = 'type = "binary"\nstart = "AA"\nlength = 13\nchecksum = "crc16_modbus"\npoints = { %s }' % (
    PACKED % (("offset",) * 3)
)

numbers = st.from_regex(rb"-?[0-9]{0,11}(\.[0-9]{0,9})?(e-?[0-9]{1,3})?", fullmatch=True)
edges = [b"2147483.647", b"-2147483.648", b"1073741823.75", b"1073741824", b"nan", b"on", b"FALSE", b"1", b"idle", b" "]
values = st.lists(numbers | st.sampled_from(edges), min_size=4, max_size=4).map(tuple)
floats = st.floats(-3e6, 3e6, width=32).map(lambda value: struct.pack(">f", value)) | st.binary(min_size=4, max_size=4)

# Each parser's input, and its sound records.
PARSERS = {
    "fields": (MIXED, values.map(lambda each: b"%s,%s,%s,%s\r\n" % each)),
    "spaced": (AFFIXED + 'separator = " "', values.map(lambda each: b"R%s*C %sm3\t%s  %s\n" % each)),
    "json": (
        MIXED.replace("40", "90").replace("a = {}", 'a.key = "x.1.a"') + 'format = "json"',
        values.map(lambda each: b'{"x":[0,{"a":%s}], "b":%s,"c":%s,"d":"%s"}\n' % each),
    ),
    "pairs": (MIXED + 'format = "pairs"', values.map(lambda each: b"a=%s,b=%s, c =%s,d=%s\n" % each)),
    "block": (
        MIXED.replace("40", "64") + 'format = "block"',
        values.map(lambda each: block(b"\r\na\t%s\r\nb\t%s\r\nc\t%s\r\nd\t%s" % each)) | st.just(b":A01\n"),
    ),
    "nmea": (
        EVERYTHING + "longest = 60",
        st.tuples(st.sampled_from([b"GPGLL,%s,S,%s,E,%s,%s", b"GPZDA,%s%s,%s%s", b"IIMWV,%s,%s,%s,%s"]), values).map(
            lambda each: sentence(each[0] % each[1])
        ),
    ),
    "binary": (
        CRC,
        st.tuples(floats, st.binary(min_size=6, max_size=6)).map(lambda each: framed(b"\xaa" + b"".join(each))),
    ),
    "wide": (
        'type = "binary"\nstart = "AA"\nlength = 9\nchecksum = "none"\n[input.points]\n'
        + "".join(f'{kind} = {{ offset = 1, type = "{kind}" }}\n' for kind in ("f64", "i64", "u64")),
        (
            st.floats(-3e9, 3e9).map(struct.Struct(">d").pack)
            | st.integers(-(2**63), 2**63 - 1).map(struct.Struct(">q").pack)
        ).map(b"\xaa".__add__),
    ),
    "stated": (STATED + "longest = 20", st.sampled_from([b"\xb5b\1\0\7\6\r", b"\xb5b\2\0\x08\n\0\r", b"\xb5b\x0e\0"])),
    "modbus": (
        MODBUS,
        st.tuples(floats, st.binary(min_size=14, max_size=14)).map(lambda each: framed(b"\1\3\x12" + b"".join(each)))
        | st.just(framed(b"\1\x83\2")),
    ),
}
SELDOM_DRAWN = b'\nR-1.5*C +  2m3 on x\n{"x":[0,{"a":1.5}],"d":"x"}\n'
REQUEST = framed(bytes.fromhex("010300010009"))


def streams(records):
    damaged = st.tuples(records, st.integers(0, 40), st.integers(0, 3), st.binary(max_size=2)).map(
        lambda each: each[0][: each[1]] + each[3] + each[0][each[1] + each[2] :]
    )
    return st.lists(st.one_of(records, records, damaged, st.binary(max_size=70)), max_size=10).map(b"".join)


def board_for(name, stream):
    board = Bus([(REQUEST, stream)]) if name == "modbus" else Board()
    board.stream = stream
    return board


@pytest.fixture(scope="module", params=PARSERS)
def fuzzed(request):
    """A parser's name, and the streams that it survived with the same result however they were split."""
    name = request.param
    source, records = PARSERS[name]
    corpus = []

    @settings(max_examples=60)
    @given(streams(records), st.lists(st.integers(1, 50), min_size=1, max_size=4))
    @example(b"noise\n" * 12, [7])  # which streams are drawn changes with the modules that are loaded
    @example(SELDOM_DRAWN, [7])
    def fuzz(stream, sizes):
        if name == "modbus":
            rig = Rig(source, board_for(name, stream), strict=True).idle(900, 30)
            assert len(rig.rows()) == 1
        else:
            whole, split = (Rig(source, strict=True).feed(stream, each) for each in ((380,), sizes))
            assert (whole.readings(), whole.counters) == (split.readings(), split.counters)
            assert split.times() == sorted(split.times())
        corpus.append(stream)

    fuzz()
    return name, corpus


def test_the_corpus_reaches_accepted_and_rejected_records(fuzzed):
    name, corpus = fuzzed
    build = Rig(PARSERS[name][0]).build
    results = [player.play(build, board_for(name, stream), 7) for stream in corpus]
    assert any(rows for rows, _, _, _ in results) and any(counters[0] for _, counters, _, _ in results)


def test_micropython_gives_the_same_rows_and_allocates_nothing(fuzzed, mpy32, tmp_path):
    name, corpus = fuzzed
    source = PARSERS[name][0]
    cases = [(stream, Random(stream).randint(1, 99)) for stream in corpus]
    install_player(source, mpy32.architecture, tmp_path)
    script = f"""
import gc, json, micropython, plan, player
from fake_board import Board, Bus
for stream, size in {cases}:
    board = Bus([({REQUEST}, stream)]) if {name == "modbus"} else Board()
    board.stream = stream
    gc.collect()
    print(json.dumps(player.play(plan.build, board, size, gc.mem_alloc)))
"""
    theirs = [json.loads(line) for line in mpy32.run(script, tmp_path, heap="200k").splitlines()]
    assert theirs == [player.play(Rig(source).build, board_for(name, stream), size) for stream, size in cases]


@pytest.mark.parametrize(
    ("source", "frame", "framing"),
    [
        (EVERYTHING, sentence(b"IIDBT,034.25,f,010.44,M,005.64,F"), 2),
        (BLOCK, block(b"\r\na\t12810\r\nb\t-10"), 0),
        ("plantower", b"BM\0\x1c" + bytes(range(1, 27)) + b"\x02\x0a", 0),
    ],
    ids=["nmea", "block", "binary"],
)
def test_no_deleted_or_flipped_byte_makes_a_believable_reading(source, frame, framing):
    """`framing` bytes at the end lie outside the checksum."""
    clean = Rig(source).feed(frame * 5)
    for at in range(len(frame) - framing):
        for change in (b"", *(bytes([frame[at] ^ bit]) for bit in (1, 8, 128))):
            rig = Rig(source).feed(frame * 2 + frame[:at] + change + frame[at + 1 :] + frame * 2)
            assert rig.counters["rejected"] > clean.counters["rejected"]
            assert rig.readings() in (clean.readings()[1:], clean.readings()[2:]) and rig.readings()
