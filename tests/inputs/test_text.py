from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.inputs.fake_board import STATUS_REGISTER, Board
from rigs.inputs.rig import Rig, bad, plan_of
from rigs.replays import gateway_of
from swinggate.quality import MISSED, OVER_RANGE, SILENT, UNDER_RANGE
from swinggate_common.errors import UserError
from swinggate_host.plan.planner import make_plan

TEXT = 'type = "text"\nbaud = 115200\n'
TWO = TEXT + "points = { a = {}, b = {} }\n"
PAIRS = TWO + 'format = "pairs"\n'
BLOCK = TWO + 'format = "block"\n'


def read(source, lines, **options):
    """The first line is never trusted, so an empty one goes before."""
    return Rig(source, strict=True).feed(b"\n" + lines, **options)


def block(body):
    body = body + b"\r\nChecksum\t"
    return body + bytes([-sum(body) & 255])


def nearest(value):
    return int(abs(value) + Fraction(1, 2)) * (1 if value > 0 else -1)


@settings(max_examples=80)
@given(
    st.lists(
        st.from_regex(r"[-+]?([0-9]{1,12}\.?[0-9]{0,12}|\.[0-9]{1,5})([eE][-+]?[0-9]{1,2})?", fullmatch=True),
        min_size=1,
    ),
    st.sampled_from(["1", "0.001", "0.25", "0.0000001", "100", "0.07", "12345678"]),
)
def test_decimals_round_to_the_nearest_step(numbers, resolution):
    rig = read(TEXT + f"points.a.resolution = {resolution}", "".join(f"{each}\n" for each in numbers).encode())
    for written, value in zip(numbers, rig.column("a"), strict=True):
        steps = nearest(Fraction(Decimal(written)) / Fraction(resolution))
        unfit = bad(OVER_RANGE if steps > 0 else UNDER_RANGE)
        assert value == (steps * Fraction(resolution) if -(2**31) <= steps < 2**31 else unfit), written


@pytest.mark.parametrize(("unsigned", "low", "high"), [("false", -(2**31), 2**31 - 1), ("true", 0, 2**32 - 1)])
def test_32_bit_counts_are_exact_to_their_limits(unsigned, low, high):
    counts = [low, low + 1, 16_777_217, 2**31 - 1, high - 6, high]
    lines = "".join(f"{count}\n" for count in [*counts, low - 1, high + 1, f"{high}.5", "1e9999999"])
    rig = read(TEXT + f"points.a = {{ resolution = 1, unsigned = {unsigned} }}", lines.encode())
    assert rig.column("a") == [*counts, bad(UNDER_RANGE), *[bad(OVER_RANGE)] * 3]


@pytest.mark.parametrize("word", [b"nan", b"NaN", b"-nan", b"ovf", b"inf", b"-inf", b"ERR", b"---"])
def test_a_word_beside_a_number_is_a_bad_sample(word):
    assert read(TWO, word + b",1\n").readings() == [{"a": bad(), "b": 1}]


def test_a_line_of_only_nan_is_still_a_reading():
    assert read(TWO, b"nan,ovf\n").readings() == [{"a": bad(), "b": bad()}]


@pytest.mark.parametrize(
    "line", [b"temp,hum", b"t1,t2", b"1", b"1,2,3", b"1.2.3,4", b"1 2,3", b"1e,2", b"\x001,2", b"1,2\xff", b"0x10,1"]
)
def test_other_lines_are_rejected_counted_and_noted(line):
    rig = read(TWO, b"1,2\r\n" + line + b"\r\n3,4\r\n")
    assert rig.column("a") == [1, 3]
    assert (rig.counters["rejected"], rig.note) == (1, line)


def test_the_first_line_may_be_partial_so_it_is_rejected():
    rig = Rig(TWO).feed(b"1.5,40\n21.5,40\n")
    assert (rig.column("a"), rig.counters["rejected"]) == ([21.5], 1)


@pytest.mark.parametrize("size", [1, 7, 300, 1000])
def test_an_overlong_line_counts_once_and_its_tail_is_no_reading(size):
    rig = read(TWO, b"1,2\n" + b" " * 900 + b"5,6\n3,4\n", sizes=(size,))
    assert (rig.column("a"), rig.counters["rejected"]) == ([1, 3], 1)


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        ("", b" 1.5 , -2 \r"),
        ("", b"1.5,-2,\r\n\r\n"),
        ('separator = " "', b"  1.5 \t -2 \n"),
        ('separator = "\\t"', b"1.5\t -2\t\n"),
        ('separator = ";"\ndecimal_mark = ","', b"1,5;-2,0\n"),
        ('format = "pairs"', b"b = -2, other=x, a=1.5\n"),
        ('format = "pairs"\nseparator = " "\nassign = ":"', b"a: 1.5 degC\tb :-2\n"),
    ],
)
def test_ways_to_write_a_line(keys, line):
    assert read(TWO + keys, line).readings() == [{"a": 1.5, "b": -2}]


def test_unread_and_empty_fields():
    rig = read(TEXT + "field_count = 4\npoints = { a.field = 2, b = {} }", b"12:00:01,1,2,x\nx,,3,\nx,1,2\n")
    assert rig.readings() == [{"a": 1, "b": 2}, {"b": 3}]


def test_limits_scale_and_booleans():
    source = TEXT + 'points = { a = { scale = 0.001, min = 0, max = 15 }, b.kind = "boolean" }'
    rig = read(source, b"12810,ON\n-1,false\n15001,1\n0,2\n")
    assert rig.column("a") == [Fraction("12.81"), bad(UNDER_RANGE), bad(OVER_RANGE), 0]
    assert rig.column("b") == [1, 0, 1, bad(OVER_RANGE)]


def test_only_accepted_lines_add_labels_and_a_full_table_flags_the_rest():
    source = TEXT + 'points = { a = {}, b = { kind = "text", max_labels = 3 } }'
    labels = ["idle", "idle", "run", "idle", "prêt", "fault", "fault", "run"]
    rig = read(source, ("value,state\n" + "".join(f"1,{label}\n" for label in labels)).encode())
    assert rig.column("b") == [bad(OVER_RANGE) if label == "fault" else label for label in labels]


def test_pairs_may_be_absent_but_not_repeated_or_split():
    rig = read(PAIRS, b"a=1\nBooting\na=2,b=a=3\na=2,a=3\na=21,5\nb=4\n")
    assert (rig.readings(), rig.counters["rejected"]) == ([{"a": 1}, {"b": 4}], 4)


def test_a_block_may_be_interrupted_anywhere_by_a_hex_message():
    whole = block(b"\r\na\t12\r\nb\t-3")
    stream = whole + b"".join(whole[:at] + b":A0102000543\n" + whole[at:] for at in range(len(whole) - 1))
    assert Rig(BLOCK, strict=True).feed(stream, (5,)).readings() == [{"a": 12, "b": -3}] * (len(whole) - 1)


def test_any_byte_can_be_a_checksum():
    blocks = [block(b"\r\na\t1\r\nx\t" + b"A" * count) for count in range(256)]
    assert len({each[-1] for each in blocks}) == 256
    assert Rig(BLOCK).feed(blocks[0] + b"".join(blocks)).column("a") == [1] * 256


@pytest.mark.parametrize("size", [37, 380])
def test_a_real_solar_charger(recordings, size):
    stream = (recordings / "uart" / "vedirect_solar_charger.dump").read_bytes()
    blocks = stream.split(b"Checksum\t")[1:-1]
    written = [dict(line.split(b"\t") for line in each.split(b"\r\n")[1:-1]) for each in blocks]
    rig = Rig("vedirect").feed(stream, (size,))
    assert rig.column("battery") == [Fraction(int(each[b"V"]), 1000) for each in written]
    assert rig.column("current") == [Fraction(int(each[b"I"]), 1000) for each in written]
    assert (len(written), rig.counters["rejected"]) == (493, 1)


def test_lines_read_together_get_the_times_at_which_they_ended():
    rig = Rig(TWO.replace("115200", "10000")).feed(b"\n" + b"1.00,2.00\n" * 20, (201,))
    assert rig.times() == list(range(10, 201, 10))


def test_times_rise_through_a_backlog_of_many_blocks():
    times = read(TWO, b"1.00000,2.00000\n" * 240, sizes=(3900,)).times()
    assert len(times) == 240 and times == sorted(set(times))


def test_silence_is_one_gap_and_half_a_line_does_not_cross_it():
    rig = read(TWO + 'period = "1s"', b"1,2\n3").idle(9000, 50).feed(b"4,5\n6,7\n")
    assert rig.readings() == [{"a": 1, "b": 2}, SILENT, {"a": 6, "b": 7}]
    assert rig.times() == sorted(set(rig.times()))


def test_times_are_even_across_the_wraps_of_the_counter_and_the_era():
    board = Board()
    board.now_us = 2**30 - 50_000
    rig = Rig(TWO.replace("115200", "10000"), board)
    rig.gateway.clock.tick = rig.gateway.blocks[0].heard_tick = start = 2**29 - 150
    rig.feed(b"\n" + b"1.00,2.00\n" * 30, (101, 100, 100))
    assert rig.times() == list(range(start + 10, start + 301, 10))


@pytest.mark.parametrize(("board", "uart", "tx"), [("pico", 1, 4), ("esp32", 1, 26), ("esp32c3", 1, 10)])
def test_the_unused_tx_is_a_free_pin_and_is_claimed(board, uart, tx):
    plan = make_plan(gateway_of(f'board = "{board}"\n[[input]]\nrx = 5\n{TWO}'))
    assert plan.adapters[0].setup[0][1][0] == (uart, 115200, tx, 5)
    assert f"pin {tx}" in plan.builder.pins.users


def test_an_unused_tx_whose_usual_pins_are_taken_must_be_given():
    assert "pin 25" in make_plan(gateway_of(f'board = "esp32"\n[[input]]\nrx = 26\n{TWO}')).builder.pins.users
    with pytest.raises(UserError, match="Give a spare pin"):
        make_plan(gateway_of(f'board = "esp32c3"\n[[input]]\nrx = 10\n{TWO}'))


@pytest.mark.parametrize("overflowing", ["ring", "fifo"])
def test_bytes_lost_in_a_stall_leave_a_gap_and_are_never_spliced(overflowing):
    sent = b"".join(b"%d,%d\n" % (count, count) for count in range(1000, 2000))
    rig = read(TWO, sent[:103])
    kept = rig.board.options["rxbuf"] + 32 if overflowing == "ring" else 32
    rig.board.stream += sent[103 : 103 + kept] + sent[4715 + kept % 10 : 4800]
    rig.board.arrived = len(rig.board.stream)
    rig.board.mem32[STATUS_REGISTER] = 8 * (overflowing == "fifo")
    rig.step(400_000)
    readings = rig.idle(10).feed(sent[4800:]).readings()
    assert readings[10] == MISSED and rig.counters["overruns"] == 1
    assert rig.column("a") == rig.column("b") == [*range(1000, 1010), *range(1481, 2000)]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (TWO + 'decimal_mark = ","', "separator: it is also the decimal mark"),
        (TWO + 'separator = "-"', "separator: it must be one character"),
        (TWO + "field_count = 1", "field_count: a point reads field 2"),
        (TWO + "tx = 4", "rx: pin 1 cannot be"),
        (TEXT + "points = {}", "points: there are none"),
        (TEXT + 'points.a.key = "A"', "points.a.key: the format `fields` has no use"),
        (TEXT + "points = { a = {}, b.field = 1 }", "points.b.field: another point"),
        (TEXT + 'format = "pairs"\npoints.a.key = "T="', "can never match"),
        (TEXT + "points.a.scale = 3", "points.a.resolution"),
    ],
)
def test_mistakes_name_their_key(source, complaint):
    with pytest.raises(UserError, match=complaint):
        plan_of(source)
