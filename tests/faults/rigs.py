"""The gateways under test, each with its sensors: one written by hand, and any that the generator draws."""

from dataclasses import dataclass, replace
from functools import cache
from math import inf
from pathlib import Path
from random import Random

from rigs.replays import gateway_of
from swinggate_host.plan.planner import make_plan
from swinggate_host.serving import simulated_board
from swinggate_host.simulation.generated_sensors import Talker, generated_sensors
from swinggate_sim.faults.schedule import Kind
from swinggate_sim.faults.sensor import Sensor
from tests.faults.truth import Said
from tests.generated.feeds import Process, fed_board, is_meter
from tests.generated.gateways import drawn

LIMIT = 100_000  # of the tank's numbers
HEADING = '[[filter]]\ntype = "compute"\npoint = "heading"\nexpression = "count * 11.7 % 360"\nunit = "deg"'
LINES = {"uart": 'port = "uart"\ntx = 0\nrx = 1\nbaud = 57600', "one way": "acks = false"}


@dataclass(frozen=True)
class Setup:
    """The ways in which the tank's gateways differ."""

    line: str  # "pico" or "esp32" for that board's console; "uart"; or "one way"
    door: str
    queue: int
    widen: bool
    tick_us: int
    max_interval: int | None
    has_heading: bool = False  # an angle that turns steadily
    spool: str = "spool = false"
    latency: int = 1  # seconds
    revised: bool = False  # its level has another unit, and its set point is a line

    @classmethod
    def of(cls, seed):
        choice = Random(f"setup {seed}").choice
        return cls(
            choice(("pico",) * 5 + ("esp32",) * 3 + ("uart", "one way")),
            choice(("strict", "fitted")),
            choice((512, 512, 16384)),
            choice((False, True)),
            choice((1, 1000)),  # at 1 us, the board's tick wraps every 9 minutes
            choice((None, 3)),
            choice((False, True, True)),
            choice(("spool = false", "spool = false", "", *['save_interval = "5s"'] * 3)),
            choice((1,) * 5 + (12,)),
        )

    @property
    def text(self):
        interpolation = "linear" if self.revised else "step"
        return f"""
            name = "site"
            board = "{"esp32" if self.line == "esp32" else "pico"}"
            tick = "{self.tick_us}us"
            [[input]]
            type = "plugin"
            name = "tank"
            file = "probe.py"
            timeout = "2.5s"
            points.level = {{ resolution = 0.01, unit = "{"cm" if self.revised else ""}" }}
            points.setpoint = {{ resolution = 0.01, interpolation = "{interpolation}", min = -{LIMIT}, max = {LIMIT} }}
            points.state = {{ kind = "text", max_labels = 8 }}
            points.count = {{ resolution = 1 }}
            [[filter]]
            type = "range"
            signals = "tank.level"
            min = -{LIMIT}
            max = {LIMIT}
            {HEADING if self.has_heading else ""}
            [[action]]
            type = "door"
            where = 'point != "count"'
            door = "{self.door}"
            deviation = 1
            {f'max_interval = "{self.max_interval}s"' if self.max_interval else ""}
            [[action]]
            type = "inventory"
            asset = "tank"
            data_set = "state"
            flush_size = 15
            max_categories = 5
            [[output]]
            type = "link"
            queue = {self.queue}
            overflow = "{"widen" if self.widen else "drop"}"
            latency = "{self.latency}s"
            {self.spool if self.line != "one way" else ""}
            {LINES.get(self.line, "")}
        """


@cache
def _planned(setup):
    gateway = gateway_of(setup.text, Path(__file__))
    return gateway, make_plan(gateway)


class Tank:
    """A linear signal, a step signal, an angle, a label, a raw counter and an inventory. It runs fast."""

    def __init__(self, setup):
        self.setup = setup
        self.gateway, self.plan = _planned(setup)

    @property
    def text(self):
        return self.setup.text

    def make_board(self, random, **options):
        self.board = simulated_board(self.plan, **options)
        self.sensor = self.board.sensor = Sensor(self.board, random)
        return self.board

    def idle_pass(self):
        """Seconds until the loop will next have something to do."""
        wait = self.sensor.due - self.board.seconds
        return 0.2 if wait < 0 else max(0.002, wait + 1e-6)  # its input may have stopped

    def suffer(self, kinds):
        self.sensor.faults = kinds

    def revise(self):
        self.setup = replace(self.setup, revised=not self.setup.revised)
        self.gateway, self.plan = _planned(self.setup)

    def said(self):
        said = {}
        for sample in self.sensor.samples:
            for name, value in (sample.values or {}).items():
                is_plain = name != "state" and value is not None and abs(value) <= LIMIT
                said.setdefault(f"tank.{name}", []).append(Said(sample.seconds, value, is_plain))
        return said


class Generated:
    def __init__(self, seed):
        self.draft = drawn(seed)
        self.process = Process(seed)
        self.kinds = ()

    gateway = property(lambda self: self.draft.gateway)
    plan = property(lambda self: self.draft.plan)
    text = property(lambda self: self.draft.text)

    def make_board(self, random, **options):
        self.random = random
        self.board = fed_board(self.gateway, self.plan, uart=self._feeds(), **options)
        return self.board

    def _feeds(self):
        feeds = generated_sensors(self.gateway, self.plan, self.process)
        self.is_polling = not all(isinstance(feed, Talker) for feed in feeds.values())
        return {uart: self._fallible(feed) for uart, feed in feeds.items()}

    def _fallible(self, feed):
        """A slave that babbles also answers late."""
        waiting = []

        def device(seconds, written):
            if Kind.SENSOR_DIES not in self.kinds and (sent := feed(seconds, written)):
                is_late = written and Kind.SENSOR_BABBLES in self.kinds
                waiting.append((seconds + (self.random.uniform(0, 1) if is_late else 0), sent))
            return waiting.pop(0)[1] if waiting and waiting[0][0] <= seconds else b""

        return device

    def idle_pass(self):
        return 0.02 if self.is_polling else 0.05

    def suffer(self, kinds):
        self.kinds = kinds
        self.process.is_wild, self.process.floods_labels = Kind.SENSOR_BABBLES in kinds, Kind.LABEL_FLOOD in kinds

    def revise(self):
        self.draft.change_signals()
        self.board.uart = self._feeds()

    def said(self):
        phasors = {signal.name for each in self.plan.adapters if each.type == "sequence" for signal in each.reads}
        return {
            signal: [
                Said(
                    seconds,
                    value if isinstance(value, str) else float(value),
                    _must_be_good(quantity.point, value, signal in phasors),
                )
                for seconds, quantity, value in said
            ]
            for signal, said in self.process.said.items()
        }


def _must_be_good(point, value, is_phasor):
    """Where the file states no range or step, any number must do. A phasor is no meter's total."""
    if isinstance(value, str):
        return False  # its table may be full
    stated = point.model_fields_set
    least = point.min if point.min is not None else 0 if "unsigned" in stated else -inf
    is_total = is_meter(point) and not is_phasor
    is_held = abs(value) < 2**30 * point.resolution if point.resolution else abs(value) < 1000 or is_total
    return "invalid" not in stated and is_held and least <= value <= (inf if point.max is None else point.max)
