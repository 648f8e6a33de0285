"""The encoder, the queue, the wire and the decoder."""

import zlib
from array import array
from random import Random

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.replays import NAN, batch_of, run
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.core.points import CATEGORY, ENTRY, RECORDS, REPORT, Points
from swinggate.maths.integers import SMALL, multiply_divide
from swinggate.outputs.capture import Capture as CaptureOutput
from swinggate.outputs.encoder import Encoder, encode, largest_payload
from swinggate.outputs.encoder_state import ANCHOR_WORDS, LENGTH, RECORD_COUNT, RESTATING
from swinggate.outputs.frames import FrameOutput
from swinggate.outputs.wire import Wire
from swinggate.quality import BAD, SUSPECT
from swinggate_host.wire.capture import Capture
from swinggate_host.wire.frames import _unstuff
from swinggate_host.wire.payload import LOST, NEVER, ROW, decode_payload
from tests.support.parity import assert_same_on_micropython

PERIODS = [1, 10, 2**28]
int32 = st.integers(-(2**31), 2**31 - 1)
ticks = st.integers(0, 50) | st.integers(-(2**29) - 5, 2**30 + 5) | st.integers(-(2**50), 2**50)
point = st.tuples(
    st.integers(0, 3), ticks, st.integers(-20, 20) | int32, st.sampled_from([0, 0, 0, BAD, SUSPECT, 3 << 16])
)


def as_decoded(channel, time, value, flags):
    return channel, time, 0 if flags & BAD else value, flags


@settings(max_examples=300)
@given(st.lists(point, min_size=1, max_size=60), st.sampled_from([32, 1024]))
def test_any_points_survive_the_encoder(sent, size):
    points, encoder = Points(len(sent)), Encoder(4, [(*each, 0) for each in enumerate(PERIODS)], size, 0)
    for channel, time, value, flags in sent:
        points.add(channel, time >> TICK_BITS, time & TICK_MASK, value, flags)
    known = array("q", [word for period in PERIODS for word in (period, 0, 0, NEVER)])
    got, at = [], RECORDS
    while at:
        at = encode(encoder.state, points.records, encoder.frame, at)
        encoder.finish()
        rows = decode_payload(bytes(encoder.frame[: encoder.state[LENGTH]]), encoder.state[RECORD_COUNT], known)
        got += [(row[0], *row[2:5]) for row in np.array(rows).reshape(-1, ROW).tolist()]
        encoder.reset()
    assert got == [as_decoded(*each) for each in sent if each[0] < 3]


def wandering_points(random, count):
    """Of two channels, as (channel, time, value, flags). Flags often change, and time often steps back."""
    time, flags = TICK_MASK - 300, 0
    for _ in range(count):
        time += random.choice([1, 10, 10, 23, 0, -7])
        flags = random.choice([flags, flags, 0, BAD, SUSPECT])
        yield random.choice([0, 0, 0, 1]), time, 0 if flags & BAD else random.randint(-50, 50), flags


@pytest.mark.parametrize("seed", range(20))
def test_an_anchor_is_the_last_point_that_was_sent(seed):
    random = Random(seed)
    sent = list(wandering_points(random, 200))
    points, encoder = Points(len(sent)), Encoder(2, [(0, 1, 1), (1, 10, 1)], random.randint(32, 48), 0)
    for channel, time, value, flags in sent:
        points.add(channel, time >> TICK_BITS, time & TICK_MASK, value, flags)
    own = [[each for each in sent if each[0] == channel] for channel in (0, 1)]
    encoder.state[RESTATING] = 1
    at, restated = RECORDS, 0
    while at:
        at = encode(encoder.state, points.records, encoder.frame, at)
        encoder.finish()
        # As a reader that has lost every frame before this one, and so takes each anchor for a new point.
        known = array("q", [1, 0, 0, NEVER, 10, 0, 0, NEVER])
        rows = decode_payload(bytes(encoder.frame[: encoder.state[LENGTH]]), encoder.state[RECORD_COUNT], known)
        for channel, serial, time, value, flags, *_ in np.array(rows).reshape(-1, ROW).tolist():
            if not flags & LOST:
                assert (channel, time, value, flags) == own[channel][serial]
                restated += serial < encoder.count_of(channel)
        encoder.reset()
        for channel in (0, 1):  # as a hello gives it
            if count := encoder.count_of(channel):
                era, tick, value, flags = encoder.state[encoder.anchor_of(channel) :][:ANCHOR_WORDS]
                assert as_decoded(channel, (era << TICK_BITS) + tick, value, flags) == own[channel][count - 1]
    assert restated > 5


def test_the_worst_report_fits_its_allowance():
    points, encoder = Points(101), Encoder(1, [(0, 1, 0)], 1, 100)
    points.add(0, -(2**29), TICK_MASK, 100, REPORT)
    for _ in range(100):
        points.add(ENTRY, CATEGORY + 3, -(2**31), SMALL, 0)
    encode(encoder.state, points.records, encoder.frame, RECORDS)
    encoder.finish()
    assert 900 < encoder.state[LENGTH] <= largest_payload(1, 100)


@given(st.binary(max_size=900) | st.integers(240, 520).map(lambda size: b"\x07" * size), st.integers(0, SMALL))
def test_the_wire_is_cobs_with_a_seeded_crc(body, seed):
    wire = Wire(len(body))
    wire.begin(2, seed)
    wire.add(body, 0, len(body))
    sent = bytes(wire.buffer[: wire.end()])
    assert sent[0] == sent[-1] == 0 and 0 not in sent[1:-1]
    assert _unstuff(sent[1:-1]) == b"\x02" + body + zlib.crc32(b"\x02" + body, seed).to_bytes(4, "little")


@given(st.integers(-SMALL, SMALL), st.integers(0, SMALL), st.integers(1, SMALL), st.integers(0, SMALL))
def test_multiply_divide_is_exact(a, b, divisor, bias):
    bias %= divisor
    assert multiply_divide(a, b, bias, divisor) == max(-SMALL, min(SMALL, (a * b + bias) // divisor))


PLANT = """
    [[input]]
    type = "external"
    name = "a"
    points = { busy = {}, state = { kind = "text" }, steady = {} }
    [[action]]
    type = "door"
    deviation = 1
    [[action]]
    type = "inventory"
    asset = "a"
    data_set = "state"
    flush_size = 150
    [[output]]
    type = "link"
    queue = 1200
    frame_size = 100
"""


def plant(count=900):
    random = Random(1)
    busy = [NAN if at % 211 == 100 else random.randint(0, 99) for at in range(count)]
    return run(PLANT, a=batch_of(range(count), busy, [f"s{at // 70 % 3}" for at in range(count)], [5] * count))


def test_several_signals_and_reports_are_the_same_on_micropython(mpy32):
    assert len(assert_same_on_micropython(mpy32, plant).reports()) == 6


def test_a_full_queue_drops_its_oldest_frames_and_the_decoder_reports_the_gap(monkeypatch):
    whole = plant(3000)
    monkeypatch.setattr(CaptureOutput, "seal", FrameOutput.seal)  # nothing leaves until the end
    cut = plant(3000)
    assert cut.adapter("link").queue.dropped > 5
    first, *rest = cut.points("a.busy")
    assert first[1:] == (None, "bad|lost")
    assert 100 < len(rest) < 1500 and rest == whole.points("a.busy")[-len(rest) :]
    assert cut.simulation.capture.lost_points == whole.simulation.capture.records - cut.simulation.capture.records


def lines(table):
    """Each signal's good points, and the pairs of them that a plot would join."""
    points, joined = set(), set()
    for (signal,), rows in table.filter(pl.col("asset") == "a").group_by("signal"):
        before = None
        for row in rows.select("time", "value", "text", "quality").rows():
            now = None if "bad" in row[3] else (signal, *row)
            points |= {now} - {None}
            joined |= {(before, now)} if before and now else set()
            before = now
    return points, joined


@pytest.fixture(scope="module")
def clean():
    result = plant()
    return result.simulation.contents[0], result.table


@settings(max_examples=150)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 200), st.binary(max_size=4)), min_size=1, max_size=4))
def test_damage_gives_only_clean_points_and_marks_each_loss(clean, edits):
    content, whole = clean
    damaged = bytearray(content)
    for share, removed, inserted in edits:
        at = int(share * len(damaged))
        damaged[at : at + removed] = inserted
    capture = Capture(bytes(damaged))
    if capture.boots:
        table = pl.concat(capture.tables())
        (points, joined), (all_points, all_joined) = lines(table), lines(whole)
        assert points <= all_points and joined <= all_joined
        for signal in {signal for signal, *_ in all_points - points}:
            assert table.filter(pl.col("signal") == signal)["quality"].str.contains("lost").any()
        reports = table.filter(pl.col("asset") == "inventory", pl.col("value").is_not_null()).select(
            "time", "signal", "value"
        )
        assert set(reports.rows()) <= set(whole.select("time", "signal", "value").rows())


@settings(max_examples=400)
@given(st.binary(max_size=80), st.integers(0, 300))
def test_a_payload_of_noise_is_decoded_or_refused(payload, records):
    try:
        rows = decode_payload(payload, records, array("q", [1, 0, 0, NEVER, 10, 5, 0, NEVER]))
    except ValueError:
        return
    assert len(rows) >= records * ROW and set(rows[::ROW]) <= {0, 1}


def test_decode_counts_rejected_frames_and_needs_one_hello(clean, cli, tmp_path):
    content, _ = clean
    capture, out = tmp_path / "wire.bin", tmp_path / "out.csv"
    middle = len(content) // 2
    capture.write_bytes(content[:20] + b"?" + content[21:middle] + b"\x55\xaa" + content[middle:])
    status, printed, _ = cli("decode", capture, "-o", out)
    assert status == 0 and "2 rejected" in printed and "bad|lost" in out.read_text()

    capture.write_bytes(content[: middle + 7])
    status, _, complaint = cli("decode", capture, "-o", out)
    assert status == 0 and "cut off" in complaint
    assert (
        pl.read_csv(out, infer_schema=False)
        .group_by("signal")
        .last()
        .filter(pl.col("signal") == "a.steady")["quality"][0]
        == "bad|lost"
    )

    capture.write_bytes(content[20:middle])
    status, _, complaint = cli("decode", capture, "-o", out)
    assert status == 2 and "hello" in complaint
