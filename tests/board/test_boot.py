"""main.py and the boot code, on the simulated board."""

import numpy as np
import pytest

from rigs.hosts import SimulatedHost, plan_of
from swinggate.core import clock
from swinggate.outputs.protocol import ASK_TIME
from swinggate_host.serving import simulated_board
from swinggate_host.wire.frames import Health, Hello, Log, Time
from swinggate_sim.board import ESP32, RP2, TICKS_PERIOD
from swinggate_sim.board.flash import Flash
from swinggate_sim.board.machine import HARD_RESET, POWER_ON, WATCHDOG

GATEWAY = '[[input]]\ntype = "adc"\nperiod = "1s"\npoints.a = {pin = 26}\n'
either_chip = pytest.mark.parametrize("profile", [RP2, ESP32], ids=["rp2", "esp32"])


def test_the_same_calls_give_the_same_bytes():
    hosts = [SimulatedHost(GATEWAY, seed=seed) for seed in (1, 1, 2)]
    for host in hosts:
        host.run(5)
    assert hosts[0].received == hosts[1].received != hosts[2].received


def test_boots_differ_though_the_random_source_does_not():
    board = simulated_board(plan_of(GATEWAY), urandom=bytes)
    boots = set()
    for _ in range(50):
        boots.add(board.gateway.hardware.boot)
        board.cut_power()
    assert len(boots) == 50


@pytest.mark.parametrize("record", ["", "not a number", "-5", str(2**70)])
def test_a_damaged_record_of_the_last_boot_does_no_harm(record):
    board = simulated_board(plan_of(GATEWAY))
    board.files["/swinggate_last_boot"] = record
    board.cut_power()
    assert 0 < board.gateway.hardware.boot < 2**30


def test_flash_is_not_written_once_the_inputs_run():
    host = SimulatedHost(GATEWAY)
    host.board.files = None
    host.run(30)
    assert host.board.boots == 1


@either_chip
def test_a_stalled_loop_is_reset_by_the_watchdog(profile):
    host = SimulatedHost(GATEWAY, profile=profile)
    assert host.health().reset_cause == POWER_ON
    host.board.stall(7)
    host.run(1)
    assert host.board.boots == 1
    host.board.stall(9)
    assert host.wait_for(Health).reset_cause == WATCHDOG


@either_chip
def test_a_reset_that_was_asked_for_is_not_blamed_on_the_watchdog(profile):
    host = SimulatedHost(GATEWAY, profile=profile, pass_seconds=0.1)
    host.send(b"\x03\r")
    host.board.run(65)
    host.exchange()
    assert host.board.boots == 2 and host.health().reset_cause == HARD_RESET


def test_an_rp2350_that_might_not_wake_is_never_put_to_sleep():
    board = simulated_board(plan_of(GATEWAY), chip="RP2350")
    board.implementation.version = (1, 29, 0)
    board.cut_power()
    board.run(10)
    assert board.boots == 2 and board.gateway.longest_pass_us < 1000 and board.seconds < 11


def test_the_watchdog_can_be_left_off():
    host = SimulatedHost("watchdog = false\n" + GATEWAY)
    host.board.step(100)
    assert host.board.boots == 1


def test_a_wrong_kernel_is_reported_and_sends_no_data(monkeypatch):
    monkeypatch.setattr(clock, "elapsed", lambda *_: 7)
    board = simulated_board(plan_of(GATEWAY))
    board.run(12)
    printed = board.receive()
    assert printed.count(b"self-test: elapsed gave 7, not 6") == board.boots == 4
    assert b"\0" not in printed


@either_chip
@pytest.mark.parametrize("output", ["link", "text"])
def test_an_interrupt_with_nobody_there_ends_in_a_reset(profile, output):
    board = simulated_board(plan_of(f'{GATEWAY}[[output]]\ntype = "{output}"'), profile=profile, pass_seconds=0.1)
    board.send(b"\r\x03\r\x01")
    board.run(55)
    assert board.at_repl and board.boots == 1
    board.run(10)
    assert not board.at_repl and board.boots == 2


def test_one_stray_ctrl_c_does_not_stop_a_link():
    host = SimulatedHost(GATEWAY)
    host.send(b"\x03")
    assert host.health() and not host.board.at_repl


def test_a_host_that_stops_reading_costs_no_samples():
    board = simulated_board(plan_of(GATEWAY.replace("1s", "10ms") + '[[output]]\ntype = "text"'))
    board.run(30)
    assert not board.console.is_writable()
    assert board.gateway.router.adapters[0].counters[0] == 0


def test_an_esp32_has_boot_noise_a_small_ring_and_a_slow_line():
    host = SimulatedHost(GATEWAY, profile=ESP32)
    assert isinstance(host.frames[-1], Hello) and any(isinstance(frame, Log) for frame in host.frames)
    assert len(host.received) - len(ESP32.boot_noise) <= 11520 * host.board.seconds
    host.send(bytes(300))
    assert host.board.console.dropped == 41


def test_a_link_on_a_uart_is_the_one_that_is_served():
    host = SimulatedHost(GATEWAY + '[[output]]\ntype = "link"\nport = "uart"\ntx = 4\nrx = 5')
    host.run(5.5)
    assert len(host.points()) == 5 and not host.board.gateway.router.outputs[0].queue.frames


@pytest.mark.parametrize("tick", ["1ms", "1us"])
def test_sampling_stays_even_across_two_wraps_of_the_counter(tick):
    """The second comes with no host. At 1 us the gateway's own ticks pass into new eras as well."""
    options = {"first_ticks_us": TICKS_PERIOD - 5_000_000, "pass_seconds": 0.1, "flash": Flash(erase_seconds=0.045)}
    host = SimulatedHost(f'tick = "{tick}"\n{GATEWAY}', **options)
    host.run(20)
    host.board.run(1100)
    host.run(30)
    ticks, _, flags = np.array(host.points()).T
    assert len(ticks) >= 1148 and not flags.any()
    assert set(np.diff(ticks)) == {1e9 / host.hello.description.tick_ns}


def test_times_come_out_the_same_whatever_the_epoch():
    def true_times(profile):
        host = SimulatedHost(GATEWAY, profile=profile)
        host.run(5.5)
        host.order(ASK_TIME, 1)
        booted = -host.wait_for(Time).ticks / 1000 + host.board.seconds
        return [booted + ticks / 1000 for ticks, _, _ in host.points()]

    assert true_times(RP2) == pytest.approx([1, 2, 3, 4, 5], abs=0.01)
    assert true_times(ESP32) == pytest.approx(true_times(RP2), abs=0.01)


def test_a_fast_crystal_shows_in_the_ticks():
    board = simulated_board(plan_of(GATEWAY), drift_ppm=100, pass_seconds=1)
    board.run(1000)
    assert board.gateway.clock.tick == pytest.approx(1_000_100, abs=1)


def test_each_board_gives_a_plugin_its_own_machine(tmp_path):
    (tmp_path / "sensor.py").write_text(
        "import machine\nfrom swinggate.plugin import Plugin\n"
        "class Sensor(Plugin):\n    def read(self, reading):\n        print('read', machine.ADC(26).read_u16() >> 4)\n"
    )
    toml = f"[[input]]\ntype = 'plugin'\nfile = '{tmp_path / 'sensor.py'}'\nperiod = '1s'\npoints.a = {{}}"
    boards = {counts: simulated_board(plan_of(toml), adc=[counts]) for counts in (111, 222)}
    for counts, board in boards.items():
        board.run(2)
        assert b"read %d\r\n" % counts in board.receive()
