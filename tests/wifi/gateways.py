"""A gateway whose sensor counts, so that a store shows every reading that is missing or doubled."""

import subprocess
import sys
from contextlib import contextmanager

from rigs.hosts import plan_of
from rigs.wifi import LINK
from tests.collector.rig import query

RATE = 5  # readings a second
INPUT = '[[input]]\ntype = "text"\nname = "t"\nrx = 5\nbaud = 9600\nperiod = "200ms"\npoints.n = { resolution = 1 }\n'


def counting_plan(name="pump", board="pico_w", link=LINK):
    return plan_of(f'name = "{name}"\nboard = "{board}"\n{INPUT}{link}')


def add_counter(site, plan=None, **options):
    """A board, and the numbers that its sensor has printed."""
    printed, began = [], site.seconds + 1

    def sensor(*_):
        if site.seconds < began + len(printed) / RATE:
            return b""
        printed.append(len(printed))
        return b"\n%d\n" % printed[-1]  # a first line may be half of one, so it is passed over

    return site.add(plan or counting_plan(), uart=sensor, **options), printed


def stored(site, gateway="pump"):
    sql = "SELECT value FROM points WHERE gateway = ? AND value IS NOT NULL ORDER BY ticks"
    return [value for (value,) in query(site.path, sql, gateway)]


def link_of(board):
    return board.gateway.router.outputs[0]


@contextmanager
def running(*words, **options):
    command = [sys.executable, "-m", "swinggate_host", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def line_with(text, process):
    seen = []
    for line in process.stdout:
        if text in line:
            return line.strip()
        seen.append(line)
    raise AssertionError(f"it ended without {text!r}: {''.join(seen)}")
