"""The inputs on real MicroPython with a real UART, and under the other compilers."""

import json

import pytest

from rigs.inputs.rig import EXAMPLES
from rigs.replays import gateway_of
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_plan, write_files

LINES = 80
POINTS = "".join(f"points.p{number} = {{}}\n" for number in range(15))
SIXTEEN = f"""
[[input]]
type = "text"
rx = 1
baud = 57600
{POINTS}points.state.kind = "text"
[[action]]
type = "door"
deviation = 0.5
[[action]]
type = "inventory"
asset = "text"
data_set = "state"
flush_size = 20
"""

RUN = """
import gc, machine, rp2, time
import plan
from swinggate.core.gateway import Hardware
from swinggate.ports import Port

class Console(Port):
    def write(self, buffer, at, count):
        return count

def run():
    hardware = Hardware(time.ticks_us, 1)
    hardware.machine, hardware.rp2, hardware.console = machine, rp2, Console()
    gateway = plan.build(hardware)
    reader, door = gateway.router.adapters[:2]
    gc.collect()
    gateway.router.start()
    while door.processed < 10 and gateway.clock.ms < 5000:
        gateway.step()
    gc.collect()
    before = gc.mem_alloc()
    while door.processed < %d and gateway.clock.ms < 5000:
        gateway.step()
        time.sleep_ms(5)
    grown = gc.mem_alloc() - before
    assert not any(adapter.errors for adapter in gateway.router.adapters)
    print([grown, door.processed, list(reader.counters[:2])])
run()
"""


@pytest.fixture(scope="module")
def sixteen_signals(pico, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("sixteen")
    write_files(compile_plan(make_plan(gateway_of(SIXTEEN)), "armv6m", ("swinggate.ports",)), tmp_path / "files")
    lines = [
        ",".join(f"{line * point % 23 / 4}" for point in range(15)) + f",s{line // 9 % 3}" for line in range(LINES)
    ]
    (tmp_path / "uart").write_text("\n".join(["header", *lines, ""]))
    return json.loads(pico.run(RUN % LINES, tmp_path / "files", uart=tmp_path / "uart"))


def test_the_path_from_the_picos_uart_to_the_link_allocates_nothing(sixteen_signals):
    grown, readings, counters = sixteen_signals
    assert (grown, readings, counters) == (0, LINES, [1, 0])


@pytest.mark.parametrize("architecture", ["armv7m", "xtensawin", "rv32imc"])
@pytest.mark.parametrize("name", ["arduino", "gps", "plantower", "modbus", "vedirect"])
def test_the_examples_compile_for_other_chips(name, architecture):
    assert "swinggate/core/uart.mpy" in compile_plan(make_plan(load_gateway(EXAMPLES / f"{name}.toml")), architecture)
