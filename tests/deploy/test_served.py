"""What `serve` gives a board in place of hardware."""

import pytest

from swinggate_host.adapters.parsing import SensorPoint
from swinggate_host.deploy.simulated import deployed_flash
from swinggate_host.plan.outage import spool_size
from swinggate_host.serving import simulated_board
from swinggate_host.simulation.generated_sensors import Measurand, slow_wave
from tests.deploy.site import compiling_once, plan_of


def test_its_spool_is_about_as_large_as_check_says():
    plan = plan_of(board="pico_w")
    with compiling_once():
        board = simulated_board(plan, flash=deployed_flash(plan))
    board.run(1)
    promised = spool_size(plan.builder, plan.builder.streams[0])
    assert board.gateway.router.outputs[0].spool.files.size == pytest.approx(promised, rel=0.03)


def test_a_meters_energy_only_rises():
    energy = Measurand("meter.energy", "number", SensorPoint(unit="kWh"))
    readings = [slow_wave(energy, seconds) for seconds in range(300)]
    assert readings == sorted(set(readings))
