"""`init --from-port`: on the emulated Pico, and then on many kinds of line."""

import tomllib
from decimal import Decimal
from pathlib import Path

import pytest

from rigs.hosts import SimulatedHost
from swinggate_common.errors import UserError
from swinggate_host.collector.client import wait_for_hello
from swinggate_host.deploy.repl import visiting
from swinggate_host.deploy.sniffing import Sniffed
from swinggate_host.deploy.surveying import gateway_file_for, wiring_for
from swinggate_host.model.boards import board_names, load_board
from swinggate_sim.recognising import recognise
from tests.deploy.boards import run_for

GGA = "$GPGGA,123519,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,*47\r\n"


def listen(pico, cli, content, baud, *flags, flash=None):
    Path("uart").write_bytes(content)
    with pico.serve(Path("pico").absolute(), uart=Path("uart"), uart_baud=baud, flash=flash) as board:
        if flash:
            wait_for_hello(board.port, 30)
        result = cli("init", "new.toml", "--from-port", board.port, *flags)
        while board.boots == 1:  # every visit ends in a reset
            run_for(board, 0.05)
        if flash:
            return *result, wait_for_hello(board.port, 30)
        with visiting(board.port) as repl:
            return *result, repl.call("names", "/")


def test_fields_with_a_header_give_named_points(pico, cli):
    rows = "".join(f"{20 + at % 7 / 4:.2f},{'idle' if at % 3 else 'running'}\r\n" for at in range(9000))
    status, printed, _, listing = listen(pico, cli, f"Temp (degC),state\r\n{rows}".encode(), 115200)
    assert status == 0 and "115200 baud" in printed and "  20.25,idle" in printed and not listing
    assert cli("check", "new.toml")[0] == 0
    points = input_of(Path("new.toml").read_text())["points"]
    assert (points["Temp"]["unit"], points["state"]["kind"]) == ("degC", "text")


def test_the_speed_of_nmea_is_found_and_the_gateway_there_runs_on(pico, cli, deployed):
    status, printed, _, hello = listen(pico, cli, GGA.encode() * 3000, 38400, flash=deployed)
    assert status == 0 and "38400 baud" in printed and "latitude" in printed and "in its spool" in printed
    assert hello.description.gateway == "pico_adc" and cli("check", "new.toml")[0] == 0


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (b"", ("--listen", "300ms"), "nothing arrived on pin 1"),
        (bytes.fromhex("424d001c000900ff") * 500, ("--baud", "9600"), "42 4D 00 1C"),
        (b"", ("--rx", "2"), "--rx: pin 2 cannot"),
    ],
    ids=["silence", "packets", "pin"],
)
def test_what_cannot_be_read_writes_no_file(pico, cli, content, flags, message):
    status, _, error, _ = listen(pico, cli, content, 9600, *flags)
    assert status == 2 and message in error and not list(Path().glob("*new.toml*"))


def written_for(lines, board="pico", step_ms=100):
    """The file for these lines, of which the first is cut short."""
    pieces = [
        (step_ms * at, line if isinstance(line, bytes) else f"{line}\r\n".encode()) for at, line in enumerate(lines)
    ]
    pieces.insert(0, (-step_ms, pieces[-1][1][-4:]))
    board = load_board(board)
    return gateway_file_for(Sniffed(9600, [pieces]), "heard", board, wiring_for(board, None, None))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("21.5,40", {"field1": 21.5, "field2": 40}),
        ("512", {"field1": 512}),
        ("21,5;-3,25", {"field1": 21.5, "field2": -3.25}),
        ("21.5\t40\t", {"field1": 21.5, "field2": 40}),
        ("  21.5   4e2 ", {"field1": 21.5, "field2": 400}),
        ("12:00:01, 21.5, nan, 1700000000,", {"field2": 21.5, "field4": 1700000000}),
        ("T=21.5,H=40,mode=pump on", {"T": 21.5, "H": 40}),
        ("Temp: 21.5 C  Hum: 40 %", {"Temp": 21.5, "Hum": 40}),
        ('air "temp" $x:21.5;rh.1:40', {"air_temp_x": 21.5, "rh_1": 40}),
        ("Température=21.5", {"Température": 21.5}),
        ("-   29.18 g", {"field1": -29.18}),
        ("    12.50 g", {"field1": 12.5}),
        ("ST,GS,-  2.500kg", {"field3": -2.5}),
        ("ST,GS,   2.500kg", {"field3": 2.5}),
        ("N     - 1234.567 g", {"field1": -1234.567}),
        ("R0345", {"field1": 345}),
        ("T21.5,H40.1", {"field1": 21.5, "field2": 40.1}),
        ("Temperature = 22.50 *C", {"Temperature": 22.5}),
        ("Humidity: 41.00%  Temperature: 22.50°C", {"Humidity": 41, "Temperature": 22.5}),
        ('{"t":21.5,"h":40}', {"t": 21.5, "h": 40}),
        (
            '{"at": "12:00", "air": {"t": "-3.5", "rh": nan}, "xy": [1, 2], "on": true}',
            {"air_t": -3.5, "xy_1": 2, "on": 1},
        ),
        (GGA.strip(), {"latitude": 48.1173, "altitude": 545.4}),
        ("$PXYZ,1.5,A,7", {"pxyz1": 1.5, "pxyz3": 7}),
    ],
)
def test_the_firmware_reads_the_lines_by_the_file_that_was_written(line, expected):
    host = SimulatedHost(written_for(["Starting up, please wait...", *[line] * 12]), uart=f"{line}\r\n".encode() * 9)
    host.run(3)
    channels = {each.point: number for number, each in enumerate(host.hello.description.channels)}
    assert {name: host.points(channels[name])[0][1] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("later", ["", "Temp (degC),state\r\n", "21.20.50,running\r\n"])
def test_the_header_counts_wherever_listening_begins_again(later):
    rows = "20.25,running\r\n20.50,idle\r\n" * 9
    for cut in range(60):
        recordings = [[(0, text.encode())] for text in (f"Temp (degC),state\r\n{rows}", (later + rows)[cut:])]
        assert list(recognise(Sniffed(9600, recordings).lines()).points) == ["Temp", "state"]


def test_a_unit_is_written_down_and_a_heading_is_no_prefixed_number():
    assert input_of(written_for(["22.5 *C"] * 9))["points"]["field1"].items() >= {("suffix", "*C"), ("unit", "degC")}
    assert list(input_of(written_for(["PM2.5,PM100", *["1.5,2"] * 9]))["points"]) == ["PM2_5", "PM100"]


def input_of(text):
    return tomllib.loads(text, parse_float=Decimal)["input"][0]


def test_a_period_is_written_only_for_a_steady_sensor():
    assert input_of(written_for(["1,2"] * 9, step_ms=1003))["period"] == "1000ms"
    assert "period" not in input_of(written_for(["1,2", "", "", "1,2"] * 5))


def test_seven_bits_with_parity_are_recognised():
    line = bytes(byte | (byte.bit_count() & 1) << 7 for byte in b"12.75,340\r\n")
    assert input_of(written_for([line] * 9)).items() >= {"data_bits": 7, "parity": "even", "field_count": 2}.items()


@pytest.mark.parametrize("board", board_names())
def test_each_board_gets_pins_that_it_has(board):
    assert input_of(written_for(["1,2"] * 9, board))["rx"] in load_board(board).gpio


@pytest.mark.parametrize("line", ['{"mode": "idle"}', "all is well", "[" * 1500])
def test_other_text_is_refused(line):
    with pytest.raises(UserError, match="no numbers"):
        written_for([line] * 9)


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("nmea_boat.log", "latitude"),
        ("nmea_depth_sounder.log", "depth"),
        ("nmea_gps_cold_start.log", "longitude"),
        ("nmea_mixed_with_binary.log", "latitude"),
        ("vedirect_solar_charger.dump", "PPV"),
    ],
)
def test_real_captures(recordings, name, point):
    assert point in input_of(written_for([(recordings / "uart" / name).read_bytes()[:3000]]))["points"]
