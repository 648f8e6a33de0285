"""A UART takes its usual pin for a direction that is given none, so a plan must give both."""

import pytest

from rigs.replays import gateway_of
from swinggate_host.plan.planner import make_plan
from swinggate_host.serving import simulated_board

SENDS = '[[output]]\ntype = "text"\nport = "uart"\ntx = %d\n'
ADC = '[[input]]\ntype = "adc"\nperiod = "1s"\npoints.a.pin = %d\n'
LISTENS = '[[input]]\ntype = "text"\nrx = %d\npoints.a = {}\n'
TURNED_BY_GP1 = (
    '[[input]]\ntype = "modbus"\ntx = 4\nrx = 5\ndirection = 1\nslaves.a = { id = 1, points.a.address = 0 }\n'
)


@pytest.mark.parametrize(
    ("board", "tables", "pins"),
    [
        ("esp32", ADC % 32 + SENDS % 4, {1: (4, 39)}),
        ("esp32", ADC % 39 + SENDS % 4, {1: (4, 38)}),
        ("esp32c3", ADC % 0 + SENDS % 4, {1: (4, 10)}),
        ("pico", ADC % 26 + SENDS % 0, {0: (0, 1)}),
        ("pico", TURNED_BY_GP1 + SENDS % 0, {0: (0, 13), 1: (4, 5)}),
        ("pico", LISTENS % 5, {1: (4, 5)}),
    ],
)
def test_a_uart_that_works_one_way_is_given_a_free_pin_for_the_other(board, tables, pins):
    uarts = simulated_board(make_plan(gateway_of(f'board = "{board}"\n{tables}'))).machine.uarts
    assert {number: (uart.tx.number, uart.rx.number) for number, uart in uarts.items()} == pins
