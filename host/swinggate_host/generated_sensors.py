"""Sensors for a simulated board's UARTs, which say what the gateway file expects to hear."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from math import sin, tau
from operator import xor

from swinggate_host.adapters.nmea import Nmea
from swinggate_host.adapters.text_input import TextInput
from swinggate_host.adapters.uart_input import UartInput
from swinggate_host.adapters.written import SensorPoint
from swinggate_host.gateway_file import GatewayFile
from swinggate_host.plan.planner import Plan
from swinggate_host.terminal import warn
from swinggate_sim.board.uart import UartFeed

STATES = ("idle", "running", "running", "stopped")
STATE_SECONDS = 4
USUAL_PERIOD = Fraction(1, 2)


class _Talker:
    def __init__(self, record: Callable[[float], bytes], period: Fraction | None, byte_time: Fraction) -> None:
        self.record = record
        self.period = float(max(period or USUAL_PERIOD, 2 * len(record(0)) * byte_time))
        self.turn = 0

    def __call__(self, seconds: float, written: bytes) -> bytes:
        last, self.turn = self.turn, int(seconds / self.period)
        return self.record(seconds) if self.turn > last else b""


def generated_sensors(gateway: GatewayFile, plan: Plan) -> dict[int, UartFeed]:
    """Feeds by UART. Warns of each input that it cannot speak for."""
    feeds: dict[int, UartFeed] = {}
    for entry in gateway.entries:
        settings, uart = entry.settings, plan.builder.pins.uart_of(entry.key)
        if uart is not None and isinstance(settings, TextInput | Nmea):
            record = partial(_sentences, settings) if isinstance(settings, Nmea) else partial(_text, settings)
            feeds[uart] = _Talker(record, settings.period, settings.byte_time)
        elif isinstance(settings, UartInput):
            warn(f"{gateway.path}: {entry.key} stays silent, as no {settings.type} sensor is simulated.")
    return feeds


def _written(point: SensorPoint, number: int, seconds: float) -> str:
    if point.kind != "number":
        turn = int(seconds / STATE_SECONDS) + number
        return STATES[turn % len(STATES)] if point.kind == "text" else str(turn % 2)
    low = point.min if point.min is not None else 0 if point.max is None else point.max - 50
    high = point.max if point.max is not None else low + 50
    share = 0.5 + 0.4 * sin(tau * seconds / (30 + 7 * number))
    return f"{float((low + share * (high - low)) / point.scale):.3f}"


def _text(sensor: TextInput, seconds: float) -> bytes:
    fields: dict[int, str] = {}
    pairs = []
    field = 0
    assign = sensor.assign or ("\t" if sensor.format == "block" else "=")
    for number, (name, point) in enumerate(sensor.points.items()):
        field = point.field or field + 1
        fields[field] = _written(point, number, seconds).replace(".", sensor.decimal_mark)
        pairs.append(f"{point.key or name}{assign}{fields[field]}")
    if sensor.format == "block":
        block = "".join(f"\r\n{pair}" for pair in (*pairs, sensor.checksum_key + assign)).encode()
        return block + bytes([-sum(block) % 256])
    cells = [fields.get(place + 1, "0") for place in range(sensor.field_count or max(fields))]
    return (sensor.separator.join(pairs if sensor.format == "pairs" else cells) + "\r\n").encode()


def _sentences(sensor: Nmea, seconds: float) -> bytes:
    sentences: dict[tuple[object, ...], dict[int, str]] = {}
    for number, point in enumerate(sensor.points.values()):
        address = ("GP" if len(point.sentence) == 3 else "") + point.sentence
        fields = sentences.setdefault((address, *point.when.items()), {0: address})
        fields[point.field] = _written(point, number, seconds)
        if point.read_as == "degrees":
            fields |= {point.field: f"48{30 + sin(seconds / 60):.4f}", point.field + 1: "N"}
        elif point.read_as == "clock":
            fields[point.field] = f"{seconds // 3600 % 24:02.0f}{seconds // 60 % 60:02.0f}{int(seconds % 60):02}"
        fields |= point.when
    # A 1 in the fields that no point reads passes for a valid status.
    bodies = [",".join(fields.get(at, "1") for at in range(max(*fields, 9) + 2)) for fields in sentences.values()]
    return "".join(f"${body}*{reduce(xor, body.encode()):02X}\r\n" for body in bodies).encode()
