"""A tank's sensor that can die, babble or flood labels, and that remembers all it said."""

from collections.abc import Collection
from random import Random
from typing import NamedTuple

from swinggate_sim.board import SimulatedBoard
from swinggate_sim.faults.schedule import Kind

Values = dict[str, float | str | None]  # None is a bad value
STATES = ("idle", "filling", "draining")
BABBLE_PERIOD = 0.012


class Sample(NamedTuple):
    seconds: float  # true time
    boot: int
    board_us: int  # by the board's crystal
    values: Values | None  # None if it was asked, and had nothing


class Sensor:
    """Its points are a wandering `level`, a `setpoint` that steps, a `state` label, and a `count` of readings."""

    def __init__(self, board: SimulatedBoard, random: Random) -> None:
        self.board = board
        self.random = random
        self.period = random.choice((0.1, 0.2, 0.4))
        self.roughness = random.choice((0.1, 0.5, 3, 40))
        self.faults: Collection[Kind] = ()
        self.samples: list[Sample] = []
        self.due = 0.0
        self.level = self.slope = self.setpoint = 0.0
        self.state = STATES[0]

    def read(self) -> Values | None:
        board = self.board
        if board.seconds < self.due:
            return None
        period = BABBLE_PERIOD if Kind.SENSOR_BABBLES in self.faults else self.period
        self.due = board.seconds + period * self.random.uniform(0.8, 1.2)
        values = None if Kind.SENSOR_DIES in self.faults else self._measure()
        self.samples.append(Sample(board.seconds, board.boots, board.microseconds(), values))
        return values

    def _measure(self) -> Values:
        random = self.random
        self.slope = 0.8 * self.slope + random.gauss(0, self.roughness / 3)
        self.level += self.slope
        if random.random() < 0.1:
            self.setpoint += random.choice((-5, -0.4, 0.4, 5))
        if random.random() < 0.15:
            self.state = random.choice(STATES)
        count = len(self.samples)
        values: Values = {
            "level": round(self.level + random.gauss(0, self.roughness), 3),
            "setpoint": round(self.setpoint, 2),
            "state": f"fault {count}" if Kind.LABEL_FLOOD in self.faults else self.state,
            "count": count,
        }
        if Kind.SENSOR_BABBLES in self.faults:
            wild = round(random.uniform(-1, 1) * 10 ** random.randrange(10), 2)
            values[random.choice(("level", "setpoint"))] = random.choice((wild, wild, None))
            values["state"] = random.choice((*STATES, None))
        return values
