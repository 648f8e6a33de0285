"""The boards' facts."""

import pytest

from rigs.hosts import plan_of
from swinggate_common.errors import UserError
from swinggate_host.model.boards import board_names, load_board
from swinggate_host.release.files import release_files
from swinggate_host.serving import simulated_board

NATIVE_CODES = {"armv6m": 4, "armv7m": 5, "xtensawin": 10, "rv32imc": 11}


def adc(pin, period="100ms"):
    return f'[[input]]\ntype = "adc"\nperiod = "{period}"\npoints.a = {{pin = {pin}, volts = true}}\n'


def link(tx, rx):
    return f'[[output]]\ntype = "link"\nport = "uart"\ntx = {tx}\nrx = {rx}\n'


def modbus(direction):
    slave = "slaves.a = {id = 1, points.a.address = 0}"
    return f'[[input]]\ntype = "modbus"\ntx = 4\nrx = 5\ndirection = {direction}\n{slave}\n'


def test_there_are_seven_boards():
    assert board_names() == ["esp32", "esp32c3", "esp32s3", "pico", "pico2", "pico2_w", "pico_w"]


@pytest.mark.parametrize("name", board_names())
def test_a_board_offers_no_pin_that_it_refuses(name):
    board = load_board(name)
    wired = [
        pin for wiring in (board.uart_tx, board.uart_rx, board.spare_tx) for pins in wiring.values() for pin in pins
    ]
    assert {*board.adc, *board.input_only, *wired} <= set(board.gpio)
    assert not set(board.gpio) & {pin for pins in board.refused.values() for pin in pins}
    assert not set(board.adc) & {pin for pins in board.refused_adc.values() for pin in pins}


@pytest.mark.parametrize(
    ("name", "architecture"), [(name, each) for name in board_names() for each in load_board(name).architectures]
)
def test_every_build_compiles(name, architecture):
    board = load_board(name)
    period = "1ms" if board.chip == "rp2040" else "100ms"
    plan = plan_of(f'board = "{name}"\n{adc(board.adc[0], period)}[[action]]\ntype = "door"\ndeviation = 0.01')
    files = release_files(plan, architecture, "DmaAdc")
    assert {"plan.mpy", "swinggate/boot.mpy", "swinggate/startup/selftest.mpy"} <= files.keys()
    assert (b"DmaAdc" in files["swinggate/boot.mpy"]) == (board.chip == "rp2040")
    assert files["swinggate/boot.mpy"][2] >> 2 & 15 == NATIVE_CODES[architecture]


@pytest.mark.parametrize(
    ("name", "tables", "message"),
    [
        ("pico", adc(5), r"points.a.pin: pin 5 .* has no ADC. Use one of 26, 27, 28\."),
        ("pico", adc(29), "VSYS"),
        ("pico", adc(28) + link(28, 1), r"tx: pin 28 is already used by input\[1\].points.a.pin"),
        ("pico", adc(26) + link(0, 5), "pin 5 cannot be this UART's rx"),
        ("pico_w", adc(26) + link(24, 25), "cannot be this UART's tx"),
        ("pico2", adc(26) + adc(26), "pin 26 is already used"),
        ("esp32", adc(25), "ADC2"),
        ("esp32", adc(32) + link(34, 35), "input only"),
        ("esp32", adc(32) + link(17, 9), "flash"),
        ("esp32", adc(32) + link(1, 3), "REPL"),
        ("esp32s3", adc(11), "ADC2"),
        ("esp32s3", adc(1) + link(19, 20), "USB"),
        ("esp32c3", adc(5), "ADC2"),
        ("esp32c3", adc(0) + link(6, 30), "has no GPIO 30"),
        ("esp32", adc(32) + link(4, 0), r"rx: pin 0 .* holds it low at reset .* such as 5\."),
        ("esp32", modbus(0), r"direction: pin 0 .* selects the boot mode.* such as 13\."),
        ("esp32s3", adc(1) + link(4, 0), "selects the boot mode"),
        ("esp32s3", adc(1) + link(45, 5), r"flash's voltage.* such as 4\."),
        ("esp32c3", adc(0) + link(4, 9), "selects the boot mode"),
        ("esp32c3", modbus(9), "selects the boot mode"),
        ("pico3", adc(26), "Did you mean 'pico"),
    ],
)
def test_a_pin_that_cannot_do_the_job_is_refused(name, tables, message):
    with pytest.raises(UserError, match=message):
        plan_of(f'board = "{name}"\n{tables}')


@pytest.mark.parametrize(
    ("name", "tx", "rx"), [("esp32", 0, 2), ("esp32", 15, 5), ("esp32s3", 0, 46), ("esp32c3", 9, 8), ("esp32c3", 8, 2)]
)
def test_a_strapping_pin_is_accepted_where_it_cannot_stop_a_boot(name, tx, rx):
    plan = plan_of(f'board = "{name}"\n{adc(load_board(name).adc[0])}{link(tx, rx)}')
    assert {f"pin {tx}", f"pin {rx}"} <= plan.builder.pins.users.keys()


def test_an_esp32_that_only_listens_drives_pins_that_a_spiram_build_has():
    inputs = "".join(f'[[input]]\ntype = "text"\nname = "in{rx}"\nrx = {rx}\npoints.a = {{}}\n' for rx in (4, 5))
    uarts = simulated_board(plan_of(f'board = "esp32"\n{inputs}')).machine.uarts
    assert [uart.tx.number for uart in uarts.values()] == [26, 27]
