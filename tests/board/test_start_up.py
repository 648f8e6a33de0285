"""A board drops its start-up code, and the simulated board must not let the firmware use that."""

import pytest

from rigs.hosts import SimulatedHost
from swinggate.core.clock import Clock
from swinggate.inputs.records import RecordInput
from swinggate.outputs.link import Link
from swinggate.ports import Port
from swinggate.shim import DroppedCodeError

GATEWAY = '[[input]]\ntype = "text"\nrx = 1\npoints.a = {}\n'


def reconnect(adapter):
    adapter.connect(adapter.port, adapter.options, 64, 0)


@pytest.mark.parametrize(
    ("planted", "named"),
    [
        (reconnect, "RecordInput.connect"),
        (lambda _: Clock(int, 1), "Clock.__init__"),
        (lambda _: Port(), "Port.__init__"),
    ],
)
def test_a_running_board_refuses_start_up_code(monkeypatch, planted, named):
    host = SimulatedHost(GATEWAY)
    monkeypatch.setattr(RecordInput, "poll", planted)
    with pytest.raises(DroppedCodeError, match=f"{named} is start-up code"):
        host.run(1)


def test_it_is_gone_before_the_first_adapter_starts(monkeypatch):
    monkeypatch.setattr(RecordInput, "start", reconnect)
    with pytest.raises(DroppedCodeError):
        SimulatedHost(GATEWAY)


def test_other_boards_and_later_boots_still_have_it():
    first, second = SimulatedHost(GATEWAY), SimulatedHost(GATEWAY)
    first.board.cut_power()
    for host in (first, second):
        assert isinstance(host.board.gateway.router.outputs[0], Link)
        assert not any(adapter.errors for adapter in host.health().adapters)
