import asyncio
import csv
import socket
import struct
from contextlib import closing, contextmanager
from fractions import Fraction
from itertools import pairwise
from threading import Thread

import pytest
from pymodbus import FramerType
from pymodbus.client import ModbusTcpClient
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from rigs.inputs.bus import Device, Line, framed
from rigs.inputs.rig import Rig, bad, plan_of
from swinggate.quality import MISSED, SILENT
from swinggate_common.errors import UserError

MODBUS = 'type = "modbus"\ntx = 0\n'
ONE = MODBUS + "slaves.one = { id = 1, points.a.address = 5 }\n"
COUNTING = Device(list(range(300)))
LOOPBACK = "127.0.0.1"


def three_slaves(period):
    slaves = "".join(f"slaves.s{id} = {{ id = {id}, points.a.address = {id} }}\n" for id in (1, 2, 3))
    return MODBUS + f'period = "{period}"\n{slaves}'


@contextmanager
def pymodbus_server(devices):
    """Yields a socket on which it speaks RTU."""

    async def start():
        server = ModbusTcpServer(devices, framer=FramerType.RTU, address=(LOOPBACK, 0))
        await server.serve_forever(background=True)
        return server

    with closing(asyncio.new_event_loop()) as loop:
        server = loop.run_until_complete(start())
        thread = Thread(target=loop.run_forever)
        thread.start()
        try:
            with socket.create_connection(server.transport.sockets[0].getsockname(), timeout=10) as wire:
                yield wire
        finally:
            asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


def pymodbus_reads(request, reply):
    """What its client makes of this reply. It must send the same request."""
    device, function, address, count = struct.unpack(">BBHH", request[:6])
    heard = []
    with socket.create_server((LOOPBACK, 0)) as listener:
        with ModbusTcpClient(LOOPBACK, port=listener.getsockname()[1], framer=FramerType.RTU) as client:
            with listener.accept()[0] as wire:
                answering = Thread(target=lambda: (heard.append(wire.recv(64)), wire.sendall(reply)))
                answering.start()
                reader = ("coils", "discrete_inputs", "holding_registers", "input_registers")[function - 1]
                result = getattr(client, f"read_{reader}")(address, count=count, device_id=device)
                answering.join()
    assert heard == [request]
    return result.registers if function > 2 else result.bits[:count]


def test_it_polls_a_pymodbus_server():
    kinds = ModbusTcpClient.DATATYPE
    values = [(-2, kinds.INT16), (16_777_217, kinds.UINT32), (2**32 - 1, kinds.UINT32), (-(2**31), kinds.INT32)]
    values += [(-230.125, kinds.FLOAT32), (float("nan"), kinds.FLOAT32)]
    bits = [at % 3 == 0 for at in range(16)]

    def device(id, order):
        registers = [word for value in values for word in ModbusTcpClient.convert_to_registers(*value, order)]
        flags = [[SimData(0, values=each, datatype=DataType.BITS)] for each in (bits, [not bit for bit in bits])]
        words = [[SimData(0, values=each, datatype=DataType.REGISTERS)] for each in (registers, [0x8004 + id])]
        return SimDevice(id, (*flags, *words))

    points = """
        i16 = { address = 0, type = "i16" }
        large = { address = 1, type = "u32" }
        largest = { address = 3, type = "u32" }
        least = { address = 5, type = "i32" }
        float = { address = 7, type = "f32" }
        nan = { address = 9, type = "f32" }
        unserved = { address = 900 }
        coil = { function = 1, address = 1 }
        far_coil = { function = 1, address = 12 }
        contact = { function = 2, address = 1 }
        input = { function = 4, address = 0 }
        bit = { function = 4, address = 0, bit = 15 }
    """
    source = MODBUS + "".join(
        f'[input.slaves.{order}]\nid = {id}\nword_order = "{order}"\nmax_gap = 10\n'
        f"[input.slaves.{order}.points]{points}"
        for id, order in ((1, "big"), (2, "little"))
    )
    with pymodbus_server([device(1, "big"), device(2, "little")]) as wire:
        rig = Rig(source, Line(lambda request: wire.sendall(request) or wire.recv(256))).idle(2900)
    for id, order in ((1, "big"), (2, "little")):
        expected = [*(value for value, _ in values[:-1]), bad(), bad(), 0, 1, 1, 0x8004 + id, 1]
        assert [list(reading.values()) for reading in rig.readings(order)] == [expected] * 3
    assert rig.counters == {"rejected": 0, "timeouts": 0, "exceptions": 6, "missed polls": 0}
    assert rig.note == b"slave 2: exception reply " + framed(b"\x02\x83\x02").hex().encode()


@pytest.mark.parametrize("name", ["flow_meter", "io_module"])
def test_real_captures_agree_with_pymodbus(recordings, name):
    with (recordings / "uart" / f"modbus_{name}.csv").open() as file:
        frames = [bytes.fromhex(row["hex"]) for row in csv.DictReader(file)]
    exchanges = {(request, reply) for request, reply in zip(frames[::2], frames[1::2], strict=True) if request[1] <= 4}
    assert len(exchanges) >= 4
    for request, reply in sorted(exchanges):
        device, function, first, count = struct.unpack(">BBHH", request[:6])
        points = ", ".join(f"p{at} = {{ function = {function}, address = {first + at} }}" for at in range(count))
        source = MODBUS + f"slaves.one = {{ id = {device}, points = {{ {points} }} }}"
        expected = pymodbus_reads(request, reply)
        for step_ms in (1, 4, 60):
            rig = Rig(source, Line({request: reply}.get)).idle(300, step_ms)
            assert [list(reading.values()) for reading in rig.readings()] == [expected]


def test_requests_span_only_what_the_slave_allows():
    points = ", ".join(f"p{address}.address = {address}" for address in (8, 0, 1, 3, 4, 5))
    rig = Rig(
        MODBUS + f"slaves.one = {{ id = 1, max_gap = 1, max_count = 5, points = {{ {points} }} }}",
        Line(COUNTING.answer),
    )
    assert list(rig.idle(500).readings()[0].values()) == [8, 0, 1, 3, 4, 5]
    assert [struct.unpack(">HH", request[2:6]) for request in rig.board.requests] == [(0, 5), (5, 1), (8, 1)]


@pytest.mark.parametrize(("period", "least_share"), [(1000, 1), (100, 0.97)])
def test_a_dead_slave_shows_a_gap_and_the_others_keep_their_rate(period, least_share):
    dead = {2}
    line = Line(lambda request: b"" if request[0] in dead else COUNTING.answer(request))
    rig = Rig(three_slaves(f"{period}ms"), line).idle(60_000, 2)
    assert rig.readings("s2") == [SILENT]
    for id in (1, 3):
        assert rig.readings(f"s{id}").count({"a": id}) >= least_share * 60_000 // period
        assert SILENT not in rig.readings(f"s{id}")
    if least_share == 1:
        assert {later - earlier for earlier, later in pairwise(rig.times("s3")[1:])} == {period}
    dead.clear()
    assert rig.idle(11_000, 2).readings("s2")[1] == {"a": 2}


@pytest.mark.parametrize("before", [lambda request: request, lambda request: b"\0", lambda request: request + b"\xff"])
def test_an_echo_or_a_stray_byte_before_the_reply_does_no_harm(before):
    rig = Rig(ONE, Line(lambda request: before(request) + COUNTING.answer(request))).idle(1500)
    assert rig.column("a") == [5, 5] and not any(rig.counters.values())


def test_no_damaged_reply_is_believed_and_it_is_asked_for_again():
    reply = COUNTING.answer(bytes.fromhex("010300050001"))
    for at in range(len(reply)):
        for damaged in (reply[:at] + reply[at + 1 :], reply[:at] + bytes([reply[at] ^ 16]) + reply[at + 1 :]):
            first = [damaged]
            rig = Rig(ONE, Line(lambda asked, first=first: first.pop() if first else COUNTING.answer(asked)))
            rig.idle(900, 4)
            assert (rig.readings(), rig.counters["rejected"]) == ([{"a": 5}], 1)
    assert Rig(ONE, Line(lambda _: b"\xff" * 60)).idle(900).readings() == [MISSED]


def test_the_example_reads_its_boiler():
    rig = Rig("modbus", Line(COUNTING.answer)).idle(1500)
    assert rig.readings("boiler") == [{"temperature": Fraction(1), "fault": 1, "burner": 0}]


def test_polls_stay_even_across_the_wrap_of_the_milliseconds():
    rig = Rig(ONE, Line(COUNTING.answer))
    rig.gateway.clock.ms = 2**29 - 5000
    rig.input.start()
    assert {later - earlier for earlier, later in pairwise(rig.idle(10_000).times())} == {1000}


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (three_slaves("20ms"), "period: these polls need"),
        (ONE + "direction = 1", "direction: pin 1 is already used"),
        (ONE.replace("= 5", "= 400001"), "slaves.one.points.a.address"),
        (MODBUS + "slaves.one = { id = 1, points.a = { function = 1, address = 0, bit = 1 } }", "reads one bit"),
        (MODBUS + "slaves.one = { id = 1, points = {} }", "slaves.one.points: there are none"),
    ],
)
def test_mistakes_name_their_key(source, complaint):
    with pytest.raises(UserError, match=complaint):
        plan_of(source)


@pytest.mark.parametrize(
    ("points", "hint"),
    [
        ("a.address = 40001", "function = 3, address = 0"),
        ("a.address = 30010, b.address = 30011", "function = 4, address = 9"),
        ("a = {function = 3, address = 30775}", None),
        ("a.address = 40000, b.address = 40083", None),
    ],
)
def test_a_manuals_register_number_is_questioned(points, hint):
    source = 'type = "modbus"\ntx = 0\nslaves.m = {id = 1, points = {%s}}'
    assert [hint in each for each in plan_of(source % points).builder.warnings] == ([True] if hint else [])
    with pytest.raises(UserError, match="400003 is `function = 3, address = 2`"):
        plan_of(source % "a.address = 400003")
