"""Live frames: what they cost, how fresh they keep the store, and what losing one does. Then a long latency."""

from random import Random

import numpy as np
import pytest

from rigs.live import LiveLink
from swinggate.core.points import CATEGORY, ENTRY, REPORT, TOTAL
from swinggate.quality import BAD, SUSPECT
from swinggate_host.wire import payload
from swinggate_host.wire.frames import Deframer, Snapshot
from swinggate_host.wire.payload import NOT_AN_ENTRY, ROW
from tests.collector.rig import DOOR, INVENTORY, Sensed, plan_of

METERED = 'latency = "5m"'
MB_A_DAY = 86400 / 1e6


def nothing(_):
    return b""


@pytest.mark.parametrize(("link", "seconds", "most"), [("", 120, 0.72), (METERED, 900, 0.02)])
def test_a_steady_signal_costs_little(db, link, seconds, most):
    with LiveLink([([21.5], "0.1")], link, db) as live:
        live.run(seconds // 3 + 10)
        before = live.up + live.down
        live.run(seconds)
        assert (live.up + live.down - before) / seconds * MB_A_DAY < most


def test_each_point_of_a_growing_frame_is_decoded_once(rig_of, monkeypatch):
    rig, counts, decode = rig_of(), [], payload._decode
    monkeypatch.setattr(payload, "_decode", lambda *arguments: counts.append(arguments[2]) or decode(*arguments))
    rig.run(20)
    rig.settle()
    assert rig.levels() == rig.sensed.levels and sum(counts) == len(rig.sensed.levels) and len(counts) > 150


def test_points_are_final_within_the_latency_and_share_an_ack(rig_of):
    rig, commands = rig_of(), bytearray()
    rig.run(1)
    rig.down = lambda content: commands.extend(content) or content
    for _ in range(20):
        rig.run(0.13)
        stored = rig.levels()
        assert stored == rig.sensed.levels[: len(stored)] and len(rig.sensed.levels) - len(stored) <= 20
    assert commands.count(b"#01") <= 1


@pytest.mark.parametrize("actions", ["", DOOR])
def test_the_last_piece_is_sent_again_though_no_point_follows(rig_of, actions):
    rig = rig_of(Sensed(plan_of(actions=actions), level=lambda count: count % 2 * 100))
    rig.run(1)
    rig.up = nothing
    rig.run(0.3)
    rig.sensed.is_sensing = False
    rig.run(0.3)
    rig.up = bytes
    rig.run(2.2)
    assert rig.table(live=True)["value"].to_list() == rig.sensed.levels


def test_frames_after_a_lost_one_are_not_misread(rig_of):
    rig, random = rig_of(), Random(1)
    rig.up = lambda sent: b"" if rig.sensed.link.is_sound and random.random() < 0.1 else sent
    rig.run(40, step=0.05)
    rig.settle()
    assert rig.levels() == rig.sensed.levels and rig.collector.sessions["port0"].rejected > 1


def test_a_failure_in_the_middle_of_a_frame_leaves_the_host_in_step(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR)))
    rig.run(1)
    door = next(each for each in rig.sensed.board.gateway.router.adapters if hasattr(each, "widen"))
    preview = door.preview

    def fail_after_the_first_part(part):
        if part:
            del door.preview
            raise MemoryError
        return preview(part)

    door.preview = fail_after_the_first_part
    rig.run(3)
    rig.sensed.is_sensing = False
    rig.run(3)
    assert rig.sensed.link.errors == 1 and rig.query("SELECT value FROM live") == [(rig.sensed.levels[-1],)]
    assert rig.query("SELECT * FROM losses") == []


def test_any_snapshot_is_read_back_exactly():
    sensed, random = Sensed(plan_of(actions=DOOR + INVENTORY)), Random(2)
    deframer, link, router = Deframer(), sensed.link, sensed.board.gateway.router
    channels = deframer.feed(sensed.board.receive())[0].description.channels
    numbers = [channel.number for channel in plan_of(actions=DOOR + INVENTORY).builder.streams[0].channels]
    door, inventory = (each for each in router.adapters if hasattr(each, "widen") or hasattr(each, "percentage"))
    inventory.running = False

    def preview(part):
        for _ in range(0 if part else random.randint(1, 4)):
            number, flags = random.randrange(len(channels)), random.choice((0, 0, 0, BAD, SUSPECT, 7 << 20))
            era, tick = random.choice((0, 0, 3, -1)), random.choice((0, 5, 1000, 2**29 - 1))
            value = random.choice((0, 1, -1, 9, 2**31 - 1, -(2**31), random.randint(-(10**6), 10**6)))
            head = [number, (era << 29) + tick]
            if channels[number].kind == "report":
                router.points.add(numbers[number], era, tick, 2, REPORT)
                sent.append([*head, 2, REPORT, NOT_AN_ENTRY, 0])
                for kind, key, amount in (TOTAL, 0, 2**31 - 1), (CATEGORY, value, 7):
                    router.points.add(ENTRY, kind, key, amount, 0)
                    sent.append([*head, amount, REPORT, kind, key])
            else:
                router.points.add(numbers[number], era, tick, value, flags)
                sent.append([*head, 0 if flags & BAD else value, flags, NOT_AN_ENTRY, 0])
        return not part

    door.preview = preview
    link.live.restart()
    for _ in range(300):
        sent = []
        (frame,) = deframer.feed(bytes(link.wire.buffer[: link.live.build(0, True, 0)]))
        assert isinstance(frame, Snapshot)
        assert np.delete(np.reshape(frame.rows, (-1, ROW)), 1, axis=1).tolist() == sent


def test_a_long_latency_slows_all_that_waits_for_the_link(rig_of):
    rig = rig_of(Sensed(plan_of(actions=DOOR, link=METERED), level=lambda count: count // 300 * 50, drift_ppm=200))
    rig.run(2)
    writes, commands = rig.sensed.board.flash.operations, bytearray()
    rig.down = lambda content: commands.extend(content) or content
    rig.run(1250, step=0.5)
    assert rig.sensed.board.flash.operations == writes and rig.warnings == [] and commands.count(b"#") <= 18
    assert rig.query("SELECT count(*) FROM health WHERE uptime > 2") == [(4,)]
    assert rig.query("SELECT patience_us FROM heard_boots") == [(900e6,)]
    errors, accuracies = rig.time_errors()
    assert len(errors) > 8 and (abs(errors) <= accuracies).all()


def test_an_outage_of_a_metered_line_costs_few_bytes_and_no_data(rig_of):
    rig, wasted = rig_of(Sensed(plan_of(link=METERED), level=lambda count: 1)), bytearray()
    rig.run(2)
    rig.up = rig.down = lambda content: wasted.extend(content) or b""
    rig.run(1500, step=0.5)
    assert rig.sensed.link.spool.backlog and len(wasted) < 15_000 and "has gone quiet" in rig.warnings[0]
    rig.sensed.board.cut_power()
    rig.up = rig.down = bytes
    rig.run(5)
    assert 0 <= 200 + 3000 - rig.levels().index(None) <= 2 * 60
