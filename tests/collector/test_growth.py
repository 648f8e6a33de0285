"""What a later release may add to the link, and what carries it."""

import json
import zlib

from swinggate.outputs import frames, link
from swinggate.outputs.protocol import VERSION
from swinggate_host.collector.loop import Loop
from swinggate_host.collector.transport import PortEvent
from tests.collector.rig import Sensed, plan_of, query, stored_levels


def test_unknown_keys_numbers_fields_and_frames_are_passed_over(rig_of):
    sensed = Sensed()
    sensed.board.receive()
    about = json.loads(zlib.decompress(sensed.link.description))
    about |= {"radio": {"band": 2.4}, "health": ["signal_strength", *about["health"]]}
    about["channels"][0]["colour"] = about["adapters"][0]["colour"] = "red"
    sensed.link.description = zlib.compress(json.dumps(about).encode())
    wire, live = sensed.link.wire, sensed.link.live
    end, put_change = wire.end, live._put_change
    live.told.append(0)

    def with_a_number_after_the_time(number):
        put_change(number)
        if live.at == live.first_health + 2:
            put_change(71)

    def with_a_field_last():
        if wire.buffer[2] in (frames.HELLO, link.TIME):
            wire.number(5)
        return end()

    live._put_change, wire.end = with_a_number_after_the_time, with_a_field_last
    rig = rig_of(sensed)
    rig.run(2)
    wire.begin(99, sensed.link.seed)
    rig.collector.receive("port0", bytes(wire.buffer[: end()]))
    rig.run(11)
    rig.settle()
    assert rig.levels() == sensed.levels
    assert rig.query("SELECT DISTINCT queue_size, rejected_frames FROM health") == [(4096, 0)]


def test_a_gateway_that_is_too_new_is_named_as_such_and_keeps_its_data(rig_of, monkeypatch):
    monkeypatch.setattr(frames, "VERSION", VERSION + 1)
    rig = rig_of(Sensed())
    rig.run(3)
    assert len(rig.warnings) == 1 and "newer than this tool. Upgrade swinggate" in rig.warnings[0]
    assert rig.levels() == [] and rig.sensed.link.queue.sequence == 0


class Network:
    """A transport whose gateways turn up by themselves, each at an address."""

    def __init__(self):
        self.boards, self.is_stopped = {}, False

    def start(self, inbox, clock):
        self.tell = lambda port, kind, content=b"": inbox.put((self, PortEvent(port, kind, clock(), content)))

    def write(self, port, outgoing):
        self.boards[port].board.send(outgoing)

    def stop(self):
        self.is_stopped = True

    def join(self, seconds):
        pass


def test_a_transports_gateways_come_and_go(db):
    network, north, south = Network(), Sensed(plan_of("north")), Sensed(plan_of("south"), seed=1)
    with Loop(db, []) as loop:
        loop.add(network)
        for port, sensed in ("a", north), ("b", south), ("c", north):
            network.boards = {port: sensed}
            network.tell(port, "opened")
            for _ in range(50):
                sensed.is_sensing = True
                sensed.step(0.01)
            sensed.is_sensing = False
            sensed.board.gateway.router.flush()
            while sensed.link.queue.frames:
                sensed.step(0.01)
                network.tell(port, "received", sensed.board.receive())
                loop.turn()
            network.tell(port, "closed")
        loop.turn()
        assert (loop.open_ports, loop.absent, loop.collector.sessions) == ({}, {}, {})
    assert network.is_stopped and query(db, "SELECT * FROM losses") == []
    assert (stored_levels(db, "north"), stored_levels(db, "south")) == (north.levels, south.levels)
