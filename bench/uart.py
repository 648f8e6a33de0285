"""Emulated time a text line on the Pico, from a filled UART: parsed, compressed and inventoried; and a Modbus poll."""

import inspect
import json
import math
from random import Random

from bench.board import run_on_pico
from rigs.inputs import fake_board
from rigs.inputs.bus import Device
from rigs.inputs.rig import EXAMPLES, plan_of
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_modules, compile_plan

LINES = 175  # nearly all that the receive ring holds

OURS = """
import plan, machine, rp2, time
from swinggate.core.gateway import Hardware
hardware = Hardware(time.ticks_us, 1)
hardware.machine, hardware.rp2 = machine, rp2
gateway = plan.build(hardware)
router, reader = gateway.router, gateway.router.adapters[0]
router.start()
time.sleep_ms(500)
began = time.ticks_us()
while reader.backlog or reader.uart.any():
    gateway.step()
router.route()
spent = time.ticks_diff(time.ticks_us(), began)
assert not any(adapter.errors for adapter in router.adapters) and list(reader.counters[:2]) == [0, 0]
print([spent, router.adapters[1].processed])
"""

# What a user would write: the textbook door in floats, with its state in a list.
PEER = """
import machine, time

def swing(door, now, value):
    deviation, start, anchor, low, high, last_time, last = door
    if start is None:
        door[1], door[2] = now, value
        kept.append((now, value))
    else:
        run = now - start
        low = max(low, (value - anchor - deviation) / run)
        high = min(high, (value - anchor + deviation) / run)
        if low > high:
            kept.append((last_time, last))
            door[1], door[2] = last_time, last
            run = now - last_time
            low = (value - last - deviation) / run
            high = (value - last + deviation) / run
        door[3], door[4] = low, high
    door[5], door[6] = now, value

def run(uart):
    temperature, pressure = ([deviation, None, 0.0, -1e30, 1e30, 0, 0.0] for deviation in (0.2, 0.02))
    counts = {}
    uart.readline()
    began = time.ticks_us()
    while uart.any():
        fields = uart.readline().strip().split(b",")
        now = time.ticks_us()
        swing(temperature, now, float(fields[0]))
        swing(pressure, now, float(fields[1]))
        counts[fields[2]] = counts.get(fields[2], 0) + 1
    print([time.ticks_diff(time.ticks_us(), began), sum(counts.values())])

kept = []
uart = machine.UART(0, 115200, rx=machine.Pin(1), rxbuf=4096)
time.sleep_ms(500)
run(uart)
"""

MODBUS = """
import plan, time
from fake_board import Bus
board = Bus({replies})
gateway = plan.build(board.hardware)
master = gateway.router.adapters[0]
gateway.router.start()
spent = 0
for _ in range(40):
    board.wait(10_000)
    gateway.clock.read()
    moved = board.taken + board.writes
    began = time.ticks_us()
    master.poll()
    took = time.ticks_diff(time.ticks_us(), began)
    if board.taken + board.writes != moved:
        spent += took
assert board.writes == {requests} and not any(master.counters)
print(spent)
"""


def pump_lines(count: int) -> bytes:
    """What `arduino.toml` reads: two drifting, noisy numbers, and a state that lasts about 20 lines."""
    random = Random(1)
    state = "running"
    lines = ["\r\n"]
    for line in range(count):
        state = random.choice(("running", "idle", "fault")) if random.random() < 0.075 else state
        temperature = 21 + 3 * math.sin(line / 25) + random.gauss(0, 0.05)
        pressure = 1.2 + 0.2 * math.sin(line / 11) + random.gauss(0, 0.005)
        lines.append(f"{temperature:.2f},{pressure:.3f},{state}\r\n")
    return "".join(lines).encode()


def _per_line(script: str, files: dict[str, bytes]) -> float:
    spent, lines = json.loads(run_on_pico(script, files, pump_lines(LINES)))
    assert lines == LINES
    return spent / lines


def ours() -> float:
    """Without an output, since the peer has none."""
    gateway = load_gateway(EXAMPLES / "arduino.toml")
    gateway.entries = [entry for entry in gateway.entries if entry.role != "output"]
    return _per_line(OURS, compile_plan(make_plan(gateway), "armv6m"))


def peer() -> float:
    return _per_line("import peer", compile_modules({"peer": PEER}, "armv6m"))


def modbus() -> float:
    """The passes that send or receive, in one poll of both slaves of `modbus.toml`. It includes a UART in bytecode."""
    plan = plan_of("modbus")
    frames = [request[0] for slave in plan.adapters[0].call.arguments[1] for request in slave.arguments[2]]
    replies = {frame: Device(list(range(20))).answer(frame) for frame in frames}
    board = compile_modules({"fake_board": inspect.getsource(fake_board)}, "armv6m")
    script = MODBUS.format(replies=list(replies.items()), requests=len(frames))
    return float(run_on_pico(script, compile_plan(plan, "armv6m") | board))


def measure() -> dict:
    ours_us, peer_us = ours(), peer()
    return {"ours_us": ours_us, "peer_us": peer_us, "ratio": peer_us / ours_us, "modbus_us": modbus()}
