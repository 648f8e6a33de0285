"""Sensors for a simulated board's UARTs and pins, which say what the gateway file expects to hear."""

import json
import struct
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from math import ceil, inf, sin, tau
from operator import xor

from swinggate.inputs.binary import CRC, FLETCHER, SUM, XOR
from swinggate_host.adapters.binary import CHECKSUMS, LOW_BYTE_FIRST, Binary, Checksum
from swinggate_host.adapters.modbus import Modbus, Slave
from swinggate_host.adapters.nmea import Nmea, NmeaPoint
from swinggate_host.adapters.packed import PackedPoint
from swinggate_host.adapters.parsing import SensorPoint
from swinggate_host.adapters.pins import Digital, Pulse
from swinggate_host.adapters.text_input import TextInput
from swinggate_host.gateway_file import GatewayFile
from swinggate_host.plan.planner import Plan
from swinggate_sim.board.pins import PinFeed
from swinggate_sim.board.uart import UartFeed

STATES = ("idle", "running", "running", "stopped")
STATE_SECONDS = 4
USUAL_PERIOD = Fraction(1, 2)
USUAL_SPAN = 50
WRITTEN_STEP = Fraction(1, 1000)
ENERGY_A_SECOND = {"Wh": 7, "kWh": 0.007}  # 25 kW, the middle of USUAL_SPAN
PULSES_A_SECOND, FLOW_SECONDS = 2, 40
REQUEST = struct.Struct(">BBHH2x")

Value = Fraction | str | bool


@dataclass(frozen=True)
class Measurand:
    """What a sensor measures for one point. It can send the multiples of `step` from `least` to `most`."""

    signal: str
    kind: str
    point: SensorPoint | PackedPoint
    step: Fraction = WRITTEN_STEP
    least: Fraction | float = -inf
    most: Fraction | float = inf

    def nearest(self, value: Fraction | float) -> Fraction:
        return round(min(max(value, self.least), self.most) / self.step) * self.step


Measure = Callable[[Measurand, float], Value]
"""A quantity's value at the board's `seconds`, which the sensor then sends."""


def slow_wave(quantity: Measurand, seconds: float) -> Value:
    point, phase = quantity.point, sum(quantity.signal.encode()) % 16
    if quantity.kind != "number":
        turn = int(seconds / STATE_SECONDS) + phase
        return STATES[turn % len(STATES)] if quantity.kind == "text" else bool(turn % 2)
    low = point.min if point.min is not None else 0 if point.max is None else point.max - USUAL_SPAN
    if point.unit in ENERGY_A_SECOND:  # a meter's total only rises
        return quantity.nearest(low + ENERGY_A_SECOND[point.unit] * seconds)
    high = point.max if point.max is not None else low + USUAL_SPAN
    return quantity.nearest(low + (high - low) * (0.5 + 0.4 * sin(tau * seconds / (30 + 7 * phase))))


def generated_sensors(gateway: GatewayFile, plan: Plan, measure: Measure = slow_wave) -> dict[int, UartFeed]:
    """Feeds by UART."""
    feeds: dict[int, UartFeed] = {}
    for entry in gateway.entries:
        settings, uart = entry.settings, plan.builder.pins.uart_of(entry.key)
        if uart is not None and isinstance(settings, Modbus):
            feeds[uart] = partial(_replies, settings, measure)
        elif uart is not None and isinstance(settings, TextInput | Nmea | Binary):
            record = partial(RECORDS[settings.type], settings)
            busiest = 2 * len(record(slow_wave, 0)) * settings.byte_time
            feeds[uart] = Talker(partial(record, measure), float(max(settings.period or USUAL_PERIOD, busiest)))
            if not isinstance(settings, Nmea) and settings.request:
                feeds[uart] = partial(_answer, partial(record, measure))
    return feeds


def generated_pins(gateway: GatewayFile) -> PinFeed:
    """Contacts that change every few seconds, and meters whose flow rises and falls."""
    inputs = [entry.settings for entry in gateway.entries if isinstance(entry.settings, Digital | Pulse)]
    meters = {point.pin for each in inputs if isinstance(each, Pulse) for point in each.points.values()}

    def edges(pin: int, seconds: float) -> int:
        if pin not in meters:
            return int((seconds + pin) / (2 * STATE_SECONDS))
        swing = FLOW_SECONDS / tau * sin(tau * seconds / FLOW_SECONDS)
        return int(2 * PULSES_A_SECOND * (seconds + swing / 2))

    return edges


class Talker:
    """A sensor that sends a record each period, unasked."""

    def __init__(self, record: Callable[[float], bytes], period: float) -> None:
        self.record, self.period = record, period
        self.turn = 0

    def __call__(self, seconds: float, written: bytes) -> bytes:
        last, self.turn = self.turn, int(seconds / self.period)
        return self.record(seconds) if self.turn > last else b""


def _answer(record: Callable[[float], bytes], seconds: float, written: bytes) -> bytes:
    return record(seconds) if written else b""


def _written(signal: str, point: SensorPoint, measure: Measure, seconds: float) -> str:
    value = measure(Measurand(signal, point.kind, point, WRITTEN_STEP * point.scale), seconds)
    if isinstance(value, Fraction):
        return str(Decimal(int(value / point.scale / WRITTEN_STEP)).scaleb(-3))
    return value if isinstance(value, str) else str(int(value))


def _text(sensor: TextInput, measure: Measure, seconds: float) -> bytes:
    fields: dict[int, str] = {}
    pairs = []
    members: dict[str, str] = {}
    field = 0
    assign = sensor.assign or ("\t" if sensor.format == "block" else "=")
    for name, point in sensor.points.items():
        field = point.field or field + 1
        text = _written(f"{sensor.asset_name}.{name}", point, measure, seconds)
        fields[field] = text.replace(".", sensor.decimal_mark) if point.kind == "number" else text
        fields[field] = f"{point.prefix or ''}{fields[field]}{point.suffix or ''}"
        pairs.append(f"{point.key or name}{assign}{fields[field]}")
        members[point.key or name] = fields[field]
    if sensor.format == "json":
        return f"{json.dumps(members, ensure_ascii=False)}\r\n".encode()
    if sensor.format == "block":
        block = "".join(f"\r\n{pair}" for pair in (*pairs, sensor.checksum_key + assign)).encode()
        return block + bytes([-sum(block) % 256])
    cells = [fields.get(place + 1, "0") for place in range(sensor.field_count or max(fields))]
    return (sensor.separator.join(pairs if sensor.format == "pairs" else cells) + "\r\n").encode()


def _sentences(sensor: Nmea, measure: Measure, seconds: float) -> bytes:
    bodies = []
    for address, when in dict.fromkeys((_address(each), tuple(each.when.items())) for each in sensor.points.values()):
        fields = {0: address}
        for name, point in sensor.points.items():
            if _address(point) == address and point.when.items() <= set(when):
                fields |= enumerate(_nmea_fields(f"{sensor.asset_name}.{name}", point, measure, seconds), point.field)
        fields |= when
        # A 1 in the fields that no point reads passes for a valid status.
        bodies.append(",".join(fields.get(at, "1") for at in range(max(*fields, 9) + 2)))
    return "".join(f"${body}*{reduce(xor, body.encode()):02X}\r\n" for body in bodies).encode()


def _address(point: NmeaPoint) -> str:
    return ("GP" if len(point.sentence) == 3 else "") + point.sentence


def _nmea_fields(signal: str, point: NmeaPoint, measure: Measure, seconds: float) -> list[str]:
    if point.read_as == "plain":
        return [_written(signal, point, measure, seconds)]
    is_clock = point.read_as == "clock"
    step = point.scale * WRITTEN_STEP / (1 if is_clock else 60)
    least, most = (0, 86399 * point.scale) if is_clock else (-90 * point.scale, 90 * point.scale)
    steps = int(Fraction(measure(Measurand(signal, "number", point, step, least, most), seconds)) / step)
    whole, thousandths = divmod(abs(steps), 60_000)
    if is_clock:
        return [f"{whole // 60:02}{whole % 60:02}{thousandths / 1000:06.3f}"]
    return [f"{whole:02}{thousandths / 1000:06.3f}", "S" if steps < 0 else "N"]


def _packed(signal: str, point: PackedPoint, measure: Measure, seconds: float) -> bytes:
    """The most significant byte first."""
    if point.bit is not None:
        return (bool(measure(Measurand(signal, "boolean", point), seconds)) << point.bit).to_bytes(point.size)
    if point.type[0] == "f":
        value = Fraction(measure(Measurand(signal, "number", point), seconds))
        return struct.pack(">f" if point.size == 4 else ">d", (value - point.add) / point.scale)
    is_signed = point.type[0] == "i"
    lowest = -(1 << 8 * point.size - 1) if is_signed else 0
    least, most = (each * point.scale + point.add for each in (lowest, lowest + (1 << 8 * point.size) - 1))
    value = Fraction(measure(Measurand(signal, "number", point, point.scale, least, most), seconds))
    return int((value - point.add) / point.scale).to_bytes(point.size, signed=is_signed)


def _overlay(content: bytearray, at: int, field: bytes) -> None:
    """Points that are bits can share a field."""
    content.extend(bytes(max(0, at + len(field) - len(content))))
    for place, byte in enumerate(field, at):
        content[place] |= byte


def _packet(sensor: Binary, measure: Measure, seconds: float) -> bytes:
    packet, checksum, stated = bytearray(sensor.start), CHECKSUMS[sensor.checksum], sensor.length_field
    for name, point in sensor.points.items():
        field = _packed(f"{sensor.asset_name}.{name}", point, measure, seconds)
        _overlay(packet, point.offset, field if (point.byte_order or sensor.byte_order) == "big" else field[::-1])
    tail = checksum.size + len(sensor.end)
    reach = max(sensor.checksum_from + 1, stated.offset + stated.size if stated else 0)
    _overlay(packet, sensor.length - tail if sensor.length else reach, b"")
    if stated:
        _overlay(packet, stated.offset, (len(packet) + tail - stated.add).to_bytes(stated.size, sensor.byte_order))
    order = sensor.checksum_order or ("little" if sensor.checksum in LOW_BYTE_FIRST else sensor.byte_order)
    total = _checksum(checksum, bytes(packet[sensor.checksum_from :]))
    return bytes(packet) + total.to_bytes(checksum.size, order) + sensor.end


def _checksum(checksum: Checksum, content: bytes) -> int:
    total, bits = checksum.initial, 8 * checksum.size
    for byte in content:
        if checksum.method == SUM:
            total += byte
        elif checksum.method == XOR:
            total ^= byte
        elif checksum.method == FLETCHER:
            low = (total + byte) % 256
            total = ((total >> 8) + low) << 8 | low
        elif checksum.method == CRC:
            total ^= byte << bits - 8
            for _ in range(8):
                total = total << 1 ^ (checksum.polynomial if total >> bits - 1 & 1 else 0)
        else:
            total ^= byte
            for _ in range(8):
                total = total >> 1 ^ (checksum.polynomial if total & 1 else 0)
        total %= 1 << bits
    return (total ^ checksum.final_xor) % (1 << bits)


def _replies(bus: Modbus, measure: Measure, seconds: float, written: bytes) -> bytes:
    if len(written) < REQUEST.size:
        return b""
    device, function, first, count = REQUEST.unpack(written[-REQUEST.size :])
    content = bytearray(2 * count if function > 2 else ceil(count / 8))
    for asset, slave in bus.slaves.items():
        for name, point in slave.points.items():
            index = point.address - first
            if (slave.id, point.function) != (device, function) or not 0 <= index <= count - point.count:
                continue
            if function > 2:
                field = _packed(f"{asset}.{name}", point, measure, seconds)
                _overlay(content, 2 * index, _in_word_order(slave, point.word_order, field))
            elif measure(Measurand(f"{asset}.{name}", "boolean", point), seconds):
                content[index // 8] |= 1 << index % 8
    body = bytes([device, function, len(content)]) + content
    return body + _checksum(CHECKSUMS["crc16_modbus"], body).to_bytes(2, "little")


def _in_word_order(slave: Slave, order: str | None, field: bytes) -> bytes:
    words = [field[at : at + 2] for at in range(0, len(field), 2)]
    return b"".join(words if (order or slave.word_order) == "big" else words[::-1])


RECORDS: dict[str, Callable[..., bytes]] = {"text": _text, "nmea": _sentences, "binary": _packet}
