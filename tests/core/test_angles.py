"""Doors on angles, at every level, judged by what `export` gives."""

import csv
from random import Random
from unittest.mock import patch

import pytest

from rigs.stores import store_of
from swinggate.actions.door import LEVELS, Door
from tests.core.test_door import compress
from tests.support.parity import assert_same_on_micropython

ANGLE = 'unit = "deg"'


def headings(least):
    """Slow and fast turns either way, with noise, and a rest on the wrap."""
    random, heading, values = Random(1), 0.0, []
    for speed in (1.3, -4, 0.4, 25, -60):
        for _ in range(300):
            heading += speed
            values.append(heading + random.gauss(0, 3))
    values += [least + random.gauss(0, 3) for _ in range(100)]
    return [round((value - least) % 360 + least, 2) for value in values]


def at_level(level, values, **keys):
    with patch.object(Door, "start", lambda door: door.widen(level)):
        return compress(values, **keys)


@pytest.mark.parametrize("least", [0, -180])
@pytest.mark.parametrize(
    ("door", "point"), [("strict", ANGLE), ("fitted", ANGLE), ("fitted", ANGLE + ', interpolation = "step"')]
)
@pytest.mark.parametrize(("deviation", "level"), [*((2, each) for each in range(LEVELS)), (10, 4), (50, 0), (130, 0)])
def test_an_exported_angle_is_within_the_deviation(cli, tmp_path, door, point, deviation, level, least):
    values = headings(least)
    result = at_level(level, values, door=door, point=point, deviation=deviation)
    store = store_of(tmp_path, *result.simulation.contents)
    assert cli("export", store, "--every", "1ms", "-o", tmp_path / "out.csv")[0] == 0
    with (tmp_path / "out.csv").open() as file:
        read = [float(row["value"]) for row in csv.DictReader(file)]
    worst = max(abs((got - value + 180) % 360 - 180) for got, value in zip(read, values, strict=True))
    assert worst <= (deviation << level) + 1e-6
    assert deviation << level < 16 or len(result.table) < len(values) / 2


def test_the_classic_door_ends_a_line_short_of_half_a_turn_at_its_max_interval():
    values = [0, 50, 100, 150, 200, 250]
    assert compress(values, door="classic", point=ANGLE, max_interval="4ms").values("a.x") == [0, 150, 200, 250]


@pytest.mark.parametrize("door", ["strict", "fitted", "classic"])
def test_micropython_keeps_the_same_angles(mpy32, door):
    keys = {"door": door, "point": ANGLE, "deviation": 60, "max_interval": "90ms"}
    assert_same_on_micropython(mpy32, lambda: compress(headings(0), **keys))
