"""Small gateways that these tests share."""

from pathlib import Path

from rigs.replays import gateway_of
from swinggate.ports import Port
from swinggate_host.hosting import DesktopHost
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "boards" / "examples"

TANK = """
[[input]]
type = "external"
name = "tank"
points.level = { resolution = 0.01 }
points.flow = { resolution = 1 }
"""


def plan_of(toml, **target):
    return make_plan(gateway_of(toml), Target(**target))


class Line(Port):
    """Takes so many bytes in each write."""

    def __init__(self, pace=1 << 20):
        self.pace = pace
        self.sent = bytearray()

    def write(self, buffer, at, count):
        count = min(count, self.pace)
        self.sent += buffer[at : at + count]
        return count


class Live:
    """A hosted gateway with a console, on a clock that the test sets."""

    def __init__(self, toml, pace=1 << 20):
        self.now = 0.0
        self.line = Line(pace)
        self.plan = plan_of(toml, hosted=True)
        self.host = DesktopHost(self.plan, lambda: self.now, None, self.line)
        self.points = []

    def push(self, now, asset, **values):
        self.now = now
        self.points += self.host.push(asset, values)

    def step(self, now):
        self.now = now
        self.points += self.host.step()

    def drained(self):
        """All that the console has carried, once nothing waits."""
        self.points += self.host.flush()
        self.line.pace, before = 1 << 20, -1
        while before < len(self.line.sent):
            before = len(self.line.sent)
            self.host.step()
        return self.line.sent.decode()

    def adapter(self, name):
        names = [planned.name for planned in self.plan.adapters]
        return self.host.gateway.router.adapters[names.index(name)]
