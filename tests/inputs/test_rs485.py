"""The line's timing: the direction pin, and the quiet between frames."""

import json
from random import Random

import pytest

from rigs.inputs.bus import Device, Line, framed
from rigs.inputs.rig import Rig
from rigs.replays import gateway_of
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_plan, write_files
from swinggate_host.serving import simulated_board

KEYS = """
type = "modbus"
tx = 0
baud = %d
period = "100ms"
slaves.one = { id = 1, points = { a.address = 5, b.address = 9 } }
"""
DEVICE = Device(list(range(20)))


def turning(baud, board="pico"):
    tx, rx = (0, 1) if board == "pico" else (4, 5)
    keys = (KEYS % baud).replace("tx = 0", f"tx = {tx}")
    return make_plan(gateway_of(f'board = "{board}"\n[[input]]\nrx = {rx}\ndirection = 2{keys}'))


def prompt_slave(seconds, written):
    return DEVICE.answer(written) if written else b""


@pytest.mark.parametrize("baud", [9600, 19200, 115200])
@pytest.mark.parametrize(("name", "uart"), [("pico", 0), ("esp32", 1)])
def test_a_slave_that_answers_at_once_is_heard_by_a_busy_gateway(name, uart, baud):
    board, random = simulated_board(turning(baud, name), uart=prompt_slave, direction_pins={uart: 2}), Random(1)
    while board.seconds < 10:
        board.step(random.uniform(0.001, 0.012))
    master = board.gateway.router.adapters[0]
    assert board.gateway.router.adapters[1].processed >= 98 and not any(master.counters)


def test_the_simulated_transceiver_is_deaf_while_it_sends():
    board = simulated_board(turning(9600), uart=prompt_slave, direction_pins={0: 2})
    uart, pin = board.machine.uarts[0], board.machine.Pin(2)
    heard = []
    for held in (0.004, 0.0084, 0.03):  # a request takes 8.3 ms
        pin.on()
        uart.write(framed(bytes.fromhex("010300050001")))
        board.stall(held)
        pin.off()
        board.stall(0.05)
        heard.append(uart.readinto(bytearray(20)))
    assert heard == [None, 7, None]


def test_the_quiet_before_a_request_is_timed_from_the_reply_and_not_from_the_pass():
    """Here the reply ends during a long poll of another input, after the pass has read the clock."""
    line = Line(DEVICE.answer)
    rig = Rig(KEYS % 9600, line)
    while not line.requests:
        rig.step(500)
    ends = line.coming[-1][0]
    line.wait(int(ends - line.elapsed_us) - 6000)
    rig.gateway.clock.read()
    line.wait(6100)
    rig.input.poll()
    while len(line.requests) < 2:
        rig.step(100)
    assert line.asked_us[1] - ends >= 3.5 * line.byte_us


BUSY = """
import machine, micropython, plan, time
from swinggate.core.gateway import Hardware
from swinggate.ports import Port

class Console(Port):
    def write(self, buffer, at, count):
        return count

def run():
    hardware = Hardware(time.ticks_us, 1)
    hardware.machine, hardware.rp2, hardware.console = machine, __import__("rp2"), Console()
    gateway = plan.build(hardware)
    master, reader = gateway.router.adapters[:2]
    gateway.clock.read()
    gateway.router.start()
    began = gateway.clock.ms
    micropython.heap_lock()
    while gateway.clock.ms - began < 2090:
        gateway.step()
        time.sleep_ms(8)
    micropython.heap_unlock()
    gateway.router.route()
    pulls = machine.mem32[0x4001C008] >> 2 & 3  # GP1's pad: 2 is up, and 1 is down
    print([reader.processed, master.errors, list(master.counters), pulls])
run()
"""


@pytest.mark.parametrize("baud", [9600, 115200])
def test_a_busy_pico_hears_a_slave_that_waits_the_least_allowed(pico, tmp_path, baud):
    write_files(compile_plan(turning(baud), "armv6m", ("swinggate.ports",)), tmp_path)
    requests = [framed(bytes([1, 3, 0, address, 0, 1])) for address in (5, 9)]
    slave = {"direction": 2, "replies": {each.hex(): DEVICE.answer(each).hex() for each in requests}}
    readings, *rest = json.loads(pico.run(BUSY, tmp_path, slave=slave))
    assert readings >= 20 and rest == [0, [0, 0, 0, 0], 2]
