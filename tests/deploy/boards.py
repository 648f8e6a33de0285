"""What the tests ask of a board and of a store, by other means than `deploy`."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from serial.tools.list_ports_common import ListPortInfo

from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan

EXAMPLES = Path(__file__).parents[2] / "boards" / "examples"
ADC = EXAMPLES / "pico_adc.toml"
UART_LINK = '[[output]]\ntype = "link"\nport = "uart"\ntx = 0\nrx = 1'


def edited(path, old="deviation = 8", new="deviation = 9"):
    assert old in ADC.read_text()
    path.write_text(ADC.read_text().replace(old, new))
    return path


def with_more(path, tables):
    return edited(path, "deviation = 8", f"deviation = 8\n{tables}")


def with_plugin(path, top="", start="pass", read="pass", tables="", watchdog=True):
    """The ADC example, and an input that runs these statements."""
    methods = f"    def start(self):\n        {start}\n    def read(self, reading):\n        {read}\n"
    source = f"import time\nfrom swinggate.plugin import Plugin\n{top}\nclass Probe(Plugin):\n{methods}"
    path.with_name("probe.py").write_text(source)
    probe = '[[input]]\ntype = "plugin"\nname = "probe"\nfile = "probe.py"\nperiod = "500ms"\npoints.a = {}'
    with_more(path, f"{tables}\n{probe}")
    path.write_text(f"watchdog = {str(watchdog).lower()}\n{path.read_text()}")
    return path


def digest_of(path):
    return make_plan(load_gateway(path)).digest


def mpremote(board, *words):
    command = [sys.executable, "-m", "mpremote", "connect", board.port, *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout


def run_for(board, seconds):
    """Emulated seconds."""
    end = board.seconds + seconds
    while board.seconds < end:
        time.sleep(0.05)


def query(store, sql):
    with closing(sqlite3.connect(store)) as connection:
        return connection.execute(sql).fetchall()


def usb_port(device, vendor=0x2E8A, serial_number=None):
    port = ListPortInfo(str(device), skip_link_detection=True)
    port.vid, port.serial_number, port.description = vendor, serial_number, "Board in FS mode"
    return port
