"""The commented gateway files that `init` writes."""

from dataclasses import dataclass
from string import Template

from swinggate_common.toml_text import toml_value
from swinggate_host.model.boards import Board


@dataclass(frozen=True)
class StarterInput:
    keys: str  # of its [[input]], after `type`
    deviation: str


SENSORS = {
    "adc": StarterInput(
        """\
period = "100ms"  # the time between readings

[input.points]
# In counts, from 0 to 4095. Add `volts = true`, or `calibration = [[0, 0], [4095, 100]]` and a `unit`.
level = { pin = $adc }""",
        "level = 16",
    ),
    "text": StarterInput(
        """\
rx = $rx  # wire the sensor's TX here and join the grounds; a 5 V sensor needs a level shifter
baud = 9600
period = "1s"  # the usual time between lines
format = "fields"  # as in `21.5,40`; "pairs" reads `temperature=21.5,humidity=40`

[input.points]
# In the order of the fields. Add `kind = "text"` for a label.
temperature = { unit = "degC" }
humidity = { unit = "%" }""",
        "temperature = 0.2, humidity = 1",
    ),
    "nmea": StarterInput(
        """\
rx = $rx  # wire the receiver's TX here and join the grounds
baud = 9600
period = "1s"

[input.points]
# The first field after a sentence's address is 1.
latitude = { sentence = "GGA", field = 2 }
longitude = { sentence = "GGA", field = 4 }""",
        "latitude = 0.00002, longitude = 0.00002",
    ),
    "binary": StarterInput(
        """\
rx = $rx  # wire the sensor's TX here and join the grounds
baud = 9600
period = "1s"
start = "42 4D 00 1C"  # this and the keys below describe a Plantower particle sensor's packet
length = 32
checksum = "sum16"

[input.points]
# An offset counts from the first start byte.
pm2_5 = { offset = 12, unit = "ug/m3" }""",
        "pm2_5 = 1",
    ),
    "modbus": StarterInput(
        """\
tx = $tx  # to a 3.3 V RS-485 transceiver's DI; add `direction` for a pin on its DE and /RE
rx = $rx  # to its RO
baud = 9600
period = "1s"  # between polls

[input.slaves.meter]
id = 1

[input.slaves.meter.points]
# Addresses count from 0: a manual's 40001 is function 3, address 0.
voltage = { function = 3, address = 0, type = "u16", scale = 0.1, unit = "V" }""",
        "voltage = 0.5",
    ),
}

FILE = """\
# A Swinggate gateway. Edit it, then run `swinggate check` and `swinggate deploy` on it.
name = $name  # a store files data under this, so give each board its own
board = "$board"

# Inputs read sensors. Each point becomes a signal, named `asset.point`.
[[input]]
type = "$sensor"
name = "sensor"
$keys

# Filters go here, and run in order. This one makes impossible values bad:
# [[filter]]
# type = "range"
# min = 0

# A swinging door keeps only enough points to redraw each signal within its deviation.
[[action]]
type = "door"
deviation = { $deviation }  # in each signal's own unit
max_interval = "10m"  # keep a point at least this often

# Frames for `swinggate collect`, on the USB port. The type "text" prints plain lines instead.
[[output]]
type = "link"
"""


def usual_uart_pins(board: Board) -> tuple[int, int]:
    """TX, then RX."""
    if board.uart_tx:
        uart = str(board.uarts[0])
        return board.uart_tx[uart][0], board.uart_rx[uart][0]
    free = [pin for pin in board.gpio if pin not in board.input_only and pin >= 4]  # an ESP32 boots by 0 to 3
    return free[1], free[0]


def starter_file(name: str, board: Board, kind: str, heard: StarterInput | None = None) -> str:
    """`heard` takes the place of the example for this kind of input."""
    tx, rx = usual_uart_pins(board)
    sensor = heard or SENSORS[kind]
    return Template(FILE).substitute(
        name=toml_value(name),
        board=board.name,
        sensor=kind,
        keys=sensor.keys if heard else Template(sensor.keys).substitute(adc=board.adc[0], tx=tx, rx=rx),
        deviation=sensor.deviation,
    )
