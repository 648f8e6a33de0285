"""The example pump house on a simulated board, with a collector, so that the page can be tried with no hardware."""

import os
import time
from importlib.resources import files
from math import sin
from pathlib import Path

from swinggate_host.collector.core import Collector
from swinggate_host.collector.session import Clocks
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.serving import simulated_board
from swinggate_host.simulation.generated_sensors import Measurand, Value, generated_sensors

HISTORY = 600  # seconds that are run through at once, so that the page opens with something to show
STEP = 0.1
RESTING, CYCLE = 100, 160  # seconds: the well fills, and then the pump empties it
KW, M3_AN_HOUR = 7.5, 18
LOOSE_WIRE = range(370, 385)  # seconds of each hour
CONTACT_PIN = 14


class PumpHouse:
    """Call `step` again and again. It keeps to real time once it has caught up."""

    def __init__(self, store: Path) -> None:
        example = files("swinggate_boards").joinpath("examples/pump_house.toml").read_text("utf-8")
        on_usb = store.with_name("pump_house.toml")
        on_usb.write_text(example.partition('port = "wifi"')[0], "utf-8")
        gateway = load_gateway(on_usb)
        plan = make_plan(gateway)
        meter = generated_sensors(gateway, plan, _metered)
        self.board = simulated_board(plan, adc=_level_counts, pins=_edges, uart=meter, urandom=os.urandom)
        self.began, self.seconds = time.time() - HISTORY, 0.0
        clocks = Clocks(lambda: round(self.seconds * 1e6), lambda: round((self.began + self.seconds) * 1e6))
        self.collector = Collector(store, clocks)
        self.collector.connection.execute("PRAGMA synchronous = OFF")  # the store is thrown away
        self.collector.connect("simulated")

    def step(self) -> None:
        self.seconds += STEP
        time.sleep(max(0, self.began + self.seconds - time.time()))
        self.board.step(STEP)
        if received := self.board.receive():
            self.collector.receive("simulated", received)
        for outgoing in self.collector.step().values():
            self.board.send(outgoing)

    def close(self) -> None:
        self.collector.close()


def _run_hours(seconds: float) -> float:
    cycles, within = divmod(seconds, CYCLE)
    return (cycles * (CYCLE - RESTING) + max(0, within - RESTING)) / 3600


def _level_counts(pin: int, seconds: float) -> int:
    """Every other cycle passes the alarm's limit."""
    cycles, within = divmod(seconds, CYCLE)
    share = within / RESTING if within < RESTING else (CYCLE - within) / (CYCLE - RESTING)
    metres = 1 + (3.8 if cycles % 2 else 2.6) * share**0.7 + 0.03 * sin(seconds / 2)
    milliamps = 0 if int(seconds) % 3600 in LOOSE_WIRE else 4 + 16 * metres / 5
    return round(milliamps * 0.120 / 3.3 * 4096)


def _edges(pin: int, seconds: float) -> int:
    if pin == CONTACT_PIN:
        return 2 * int(seconds / CYCLE) + (seconds % CYCLE >= RESTING)
    return int(2 * M3_AN_HOUR * _run_hours(seconds) / 0.01)


def _metered(quantity: Measurand, seconds: float) -> Value:
    if quantity.signal == "meter.energy":
        return quantity.nearest(12_345 + KW * _run_hours(seconds))
    return quantity.nearest((KW + 0.3 * sin(seconds / 7)) * (seconds % CYCLE >= RESTING))
