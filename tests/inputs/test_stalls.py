"""Inputs beside flash writes. Each simulated sensor's value is the millisecond in which it was sent."""

import struct
from functools import reduce
from itertools import pairwise
from operator import xor
from random import Random

import pytest

from rigs.hosts import EXAMPLES, SimulatedHost, board_files, emulated, plan_of
from rigs.inputs.bus import Device, framed
from swinggate.outputs.protocol import EVERY_ADAPTER, FLUSH
from swinggate.quality import BAD, BAD_TIME, MISSED
from swinggate_host.deploy.starter import starter_file
from swinggate_host.model.boards import load_board
from swinggate_host.wire.frames import Health
from swinggate_sim.board import Flash
from tests.deploy.boards import run_for

LINK = '[[output]]\ntype = "link"\nsave_interval = "3s"\n'
STEP = 0.052  # an erase and 16 pages
TURN = 4000  # ms after which the ADC's counts start again


def talker(period, record):
    sent = []

    def device(seconds, _):
        if int(seconds / period) <= len(sent):
            return b""
        sent.append(record(round(1000 * seconds)))
        return sent[-1]

    return device


def streamer():
    """Lines of 20 ms at 48000 baud, with no pause between them."""
    sent = []

    def device(seconds, _):
        if sent and sent[-1] > 1000 * seconds:
            return b""
        sent.append(sent[-1] + 20 if sent else round(1000 * seconds))
        return b"%94d\r\n" % sent[-1]

    return device


def sentence(body):
    return b"$%s*%02X\r\n" % (body, reduce(xor, body))


def packet(ms):
    body = b"\x42\x4d" + struct.pack(">I", ms) + bytes(40)
    return body + bytes([sum(body) & 255])


def meter(seconds, request):
    return Device([*divmod(round(1000 * seconds), 65536), *[0] * 40]).answer(request) if request else b""


def adc(period, ms):
    keys = f'type = "adc"\nperiod = "{period}"\npoints.at = {{pin = ADC}}'
    return keys, None, ms, 3


def text(period, width, baud=9600):
    keys = f'type = "text"\nbaud = {baud}\nperiod = "{period}s"\npoints.at = {{resolution = 1}}'
    return keys, lambda: talker(period, lambda ms: b"%*d\r\n" % (width - 2, ms)), 1000 * period, width * 1e4 / baud


def modbus(period):
    keys = f'type = "modbus"\nperiod = "{period}s"\nslaves.meter = {{id = 1, max_gap = 30, points = {{POINTS}}}}'
    points = 'at = {address = 0, type = "i32"}, far = {address = 19}' if period >= 1 else 'at = {address=0, type="i32"}'
    return keys.replace("POINTS", points), lambda: meter, 1000 * period, 47 if period >= 1 else 10


# The keys, what makes its device, its period in ms, and the ms from a value to its row's time.
INPUTS = {
    "adc 1s": adc("1s", 1000),
    "adc 100ms": adc("100ms", 100),
    "adc 50ms": adc("50ms", 50),
    "adc 10ms": adc("10ms", 10),
    "adc 1ms": adc("1ms", 1),
    "line": text(1, 60),
    "line 10 Hz": text(0.1, 10),
    "stream": (text(0.02, 96, 48000)[0], streamer, 20, 20),
    "nmea": (
        'type = "nmea"\npoints.at = {sentence = "PUMP", field = 1, resolution = 1}',
        lambda: talker(1, lambda ms: sentence(b"PUMP,%08d" % ms) + sentence(b"GPGSV," + b"1," * 30) * 7),
        1000,
        20,
    ),
    "packet": (
        'type = "binary"\nstart = "42 4D"\nlength = 47\nchecksum = "sum8"\npoints.at = {offset = 2, type = "i32"}',
        lambda: talker(1, packet),
        1000,
        49,
    ),
    "modbus": modbus(1),
    "modbus 100ms": modbus(0.1),
}
PUMP_HOUSE = ("adc 100ms", "modbus", "line")


def gateway(names, board):
    """Its file, and its devices by UART."""
    toml, devices = f'board = "{board}"\n', {}
    ports = [(0, 0, 1), (1, 4, 5)] if board != "esp32" else [(1, 25, 26), (2, 16, 17)]
    for at, name in enumerate(names):
        keys, device, *_ = INPUTS[name]
        toml += f'[[input]]\nname = "input{at}"\n{keys.replace("ADC", str(load_board(board).adc[0]))}\n'
        if device:
            uart, tx, rx = ports.pop(0)
            toml += f"uart = {uart}\ntx = {tx}\nrx = {rx}\n"
            devices[uart] = device()
    return toml, devices


class Writing(SimulatedHost):
    """It stalls its board as a spool would."""

    def write_flash(self, seconds):
        self.board.gateway.clock.read()
        self.board._wait_for_flash(seconds)
        self.board.gateway.after_stall()

    def save(self, steps, seconds=STEP):
        """Returns how long it took."""
        began = self.board.seconds
        while steps and self.board.seconds < began + 20:
            self.exchange()
            if self.board.gateway.in_lull():
                self.write_flash(seconds)
                steps -= 1
        return self.board.seconds - began


class Stalled(Writing):
    def __init__(self, names, board, link=""):
        toml, devices = gateway(names, board)
        options = {"uart": devices, "pass_seconds": 0.002, "flash": Flash(erase_seconds=0.045)}
        super().__init__(toml + link, adc=lambda _, seconds: 1000 * seconds % TURN, **options)
        self.names = names
        self.run(3.5)

    def results(self):
        """For each input, the flags that it gave. Times must be true, and nothing lacking without a gap."""
        self.order(FLUSH, EVERY_ADAPTER)
        self.run(0.3)
        assert not any(adapter.errors for adapter in self.health().adapters)
        channels = [number for number, each in enumerate(self.hello.description.channels) if each.point == "at"]
        return [self._check(name, self.points(channel)) for name, channel in zip(self.names, channels, strict=True)]

    def _check(self, name, points):
        *_, period, delay = INPUTS[name]
        origin = 1000 * self.board.seconds - self.board.gateway.clock.ms
        for ms, value, flags in points:
            error = (origin + ms - value - delay + TURN / 2) % TURN - TURN / 2
            assert flags or abs(error) <= 12, (name, ms)
        for (before, _, had), (after, _, has) in pairwise(points):
            assert before <= after and (had | has or after - before < 2 * period), (name, before)
        assert points[-1][0] > self.board.gateway.clock.ms - 500 - 2 * period
        return {flags for *_, flags in points} - {0}


LULLS = [(name,) for name in INPUTS] + [PUMP_HOUSE, ("adc 1s", "modbus", "nmea"), ("adc 1ms", "packet", "modbus")]
ON_ESP32 = [("adc 100ms",), ("adc 50ms",), ("line",), ("stream",), PUMP_HOUSE]
CASES = [("pico", names) for names in LULLS] + [("esp32", names) for names in ON_ESP32] + [("pico2", PUMP_HOUSE)]
each_case = pytest.mark.parametrize(("board", "names"), CASES, ids=[f"{each} {' + '.join(n)}" for each, n in CASES])


@each_case
def test_saving_in_lulls_costs_nothing_and_ends_soon(board, names):
    host = Stalled(names, board)
    for pause in (2.03, 2.47):
        assert host.save(20) < 5
        host.run(pause)
    assert not any(host.results())
    assert not any(count for each in host.health().adapters[: len(names)] for count in counted(each))


@pytest.mark.parametrize(
    ("board", "names"), [("pico", PUMP_HOUSE), ("esp32", PUMP_HOUSE), ("pico", ("adc 10ms", "nmea", "packet"))]
)
def test_the_spool_costs_no_sample_in_an_outage(board, names):
    host = Stalled(names, board, LINK)
    erases = host.board.flash.erases
    host.board.run(30)
    assert host.board.flash.erases >= erases + 6
    host.run(5)
    assert not any(host.results())


def through_an_outage(pico, toml, **options):
    """The values of each signal, from a Pico that spooled for a while."""
    with emulated(pico, board_files(plan_of(toml + LINK)), erase_seconds=0.045, **options) as host:
        host.wait_for(Health)
        erases = sum(host.board.flash_wear.values())
        host.board.suspend_usb(8)
        run_for(host.board, 8)
        assert sum(host.board.flash_wear.values()) > erases
        host.order(FLUSH, EVERY_ADAPTER)
        while (health := host.health()).spool_used:
            host.run(0.2)
        host.run(0.3)
    assert not any(count for each in health.adapters[:2] for count in counted(each))
    assert not any(flags for channel in (0, 1) for *_, flags in host.points(channel))
    return [[value for _, value, _ in host.points(channel)] for channel in (0, 1)]


def test_a_pico_carries_a_kilohertz_and_a_stream_through_its_spool(pico):
    toml, _ = gateway(["adc 1ms", "line 10 Hz"], "pico")
    lines = b"".join(b"%94d\r\n" % count for count in range(600))
    counts, numbers = through_an_outage(pico, toml, counts=range(4000), uart=lines)
    assert len(counts) > 8000 and counts == [at % 4000 for at in range(len(counts))]
    assert len(numbers) > 80 and numbers == list(range(1, len(numbers) + 1))


def test_a_pico_polls_an_adc_and_a_meter_between_its_spools_writes(pico):
    toml, _ = gateway(["adc 100ms", "modbus"], "pico")
    request = framed(bytes([1, 3, 0, 0, 0, 20]))
    slave = {"direction": 2, "replies": {request.hex(): meter(0.007, request).hex()}}
    counts, polls = through_an_outage(pico, toml + "direction = 2\n", counts=range(4000), slave=slave)
    assert len(counts) > 80 and counts == list(range(len(counts)))
    assert len(polls) >= 8 and set(polls) == {7}


def counted(adapter):
    """A sensor's first record is always rejected."""
    return [count - (name == "rejected" and count == 1) for name, count in adapter.counters.items()]


@pytest.mark.parametrize("board", ["pico", "esp32"])
def test_three_erases_in_a_row_cost_the_starter_gateway_no_sample(board):
    host = Stalled(["adc 100ms"], board)
    host.save(20, 0.145)
    assert host.results() == [set()] and host.health().adapters[0].counters == {"missed": 0}


@each_case
def test_what_a_stall_at_any_moment_costs_is_flagged(board, names):
    host, random = Stalled(names, board), Random(1)
    for _ in range(6 if "adc 1ms" in names else 30):
        host.run(random.uniform(0.002, 0.4))
        host.write_flash(random.choice([0.001, STEP, STEP, 0.41, 1]))
    host.run(2.1)
    for flags in host.results():
        assert flags <= {BAD | MISSED, BAD_TIME}


@pytest.mark.parametrize("name", ["adc 1ms", "adc 10ms", "stream"])
def test_dma_carries_an_input_through_the_slowest_erase(name):
    host = Stalled([name], "pico")
    host.save(3, 0.41)
    host.run(0.5)
    assert host.results() == [set()]


def test_lulls_that_never_meet_do_not_stop_a_save():
    host = Stalled(["modbus 100ms", "line 10 Hz", "adc 100ms"], "pico")
    assert host.save(10) < 5
    assert all(flags <= {BAD_TIME} for flags in host.results())


@pytest.mark.parametrize(
    ("board", "keys", "cause"),
    [
        ("esp32", INPUTS["adc 10ms"][0].replace("ADC", "34"), "polled more often than every 40ms"),
        ("pico", adc("20us", 0)[0].replace("ADC", "26"), "too fast for its DMA ring"),
        ("pico", modbus(0.03)[0] + "\ntx = 0\nrx = 1", "idle too briefly"),
    ],
)
def test_the_plan_names_an_input_with_no_lull(board, keys, cause):
    toml = f'board = "{board}"\n[[input]]\nname = "fast"\n{keys}\n[[action]]\ntype = "door"\ndeviation = 9'
    assert cause in plan_of(toml).builder.without_lull["fast"]
    host = SimulatedHost(toml, uart=meter)
    for _ in range(30):
        host.exchange()
        assert not host.board.gateway.in_lull()


def test_the_starter_and_the_adc_example_have_lulls():
    for toml in (starter_file("a", load_board("pico"), "adc"), (EXAMPLES / "pico_adc.toml").read_text()):
        assert not plan_of(toml).builder.without_lull


def test_an_adc_that_is_shared_stays_polled():
    second = '[[input]]\ntype = "adc"\nname = "slow"\nperiod = "1s"\npoints.b = {pin = 27}\n'
    plan = plan_of((EXAMPLES / "pico_adc.toml").read_text() + second)
    assert "DmaAdc" not in plan.source and list(plan.builder.without_lull) == ["adc"]


PLUGIN = """
from swinggate.plugin import Plugin

class Probe(Plugin):
    longest = 0

    def read(self, reading):
        reading["at"] = self.longest

    def after_stall(self, microseconds):
        self.longest = max(self.longest, microseconds // 1000)
"""


def test_a_plugin_is_read_between_stalls_and_told_of_them(tmp_path):
    (tmp_path / "probe.py").write_text(PLUGIN)
    host = Writing(f'[[input]]\ntype = "plugin"\nfile = "{tmp_path}/probe.py"\nperiod = "50ms"\npoints.at = {{}}')
    assert host.save(10) < 2
    host.order(FLUSH, EVERY_ADAPTER)
    host.run(0.3)
    assert {point[1:] for point in host.points()} == {(0, 0), (1000 * STEP, 0)}
