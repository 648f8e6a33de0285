import struct
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from swinggate.inputs import modbus
from swinggate.inputs.modbus import OVERHEAD, REQUEST
from swinggate_common.units import format_duration
from swinggate_host.adapters.packed import Order, PackedPoint, packed_formats
from swinggate_host.adapters.stalls import USUAL_STALL, if_stalled
from swinggate_host.adapters.uart_input import Pin, UartInput, uart_heap
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import HARDWARE, Call
from swinggate_host.model.parts import Asset
from swinggate_host.model.settings import Duration, Period, Settings
from swinggate_host.model.slots import in_slots

DATA_AT = 3  # in a reply
MOST_REGISTERS = 125  # in a request
MOST_BITS = 2000
SHORTEST_PAUSE = Fraction(175, 100_000)  # the standard's, above 19200 baud
LONGEST_PERIOD = Fraction(86400)
LONGEST_WAIT = Fraction(10)
LONGEST_UNASKED_WAIT = Fraction(2)  # for a slow slave, when `reply_timeout` is not given
TURNAROUND = Fraction(1, 100)  # what quick slaves and the loop add to a round of polls
NOISE_ROOM = 16  # bytes
COUNTERS = {
    modbus.REJECTED: "rejected",
    modbus.TIMEOUTS: "timeouts",
    modbus.EXCEPTIONS: "exceptions",
    modbus.LATE: "missed polls",
}
RING = 512


def _as_in_a_manual(number: int) -> tuple[int, int] | None:
    """The function and the address that a manual means by a register's number, if it could be one."""
    for first, function in ((30_001, 4), (40_001, 3), (300_001, 4), (400_001, 3)):
        if 0 <= number - first < (9999 if first < 0x10000 else 0x10000):
            return function, number - first
    return None


def _refuse_register_number(address: object) -> object:
    if isinstance(address, int) and address > 0xFFFF and (meant := _as_in_a_manual(address)):
        raise ValueError(f"the highest is 65535. A manual's {address} is `function = {meant[0]}, address = {meant[1]}`")
    return address


class ModbusPoint(PackedPoint):
    function: Literal[1, 2, 3, 4] = 3
    """1 reads a coil, 2 a discrete input, 3 a holding register and 4 an input register."""
    address: Annotated[int, Field(ge=0, le=0xFFFF), BeforeValidator(_refuse_register_number)]
    """As on the wire, from 0. A manual's 40001 is function 3, address 0; its 30010 is function 4, address 9."""
    type: Literal["u16", "i16", "u32", "i32", "f32", "u64", "i64", "f64"] = "u16"
    """Unsigned, signed or float, and its size in bits. 32 bits take two registers, and 64 take four."""
    word_order: Order | None = None
    """The default is the slave's."""

    @property
    def count(self) -> int:
        return self.size // 2


class Slave(Settings):
    id: Annotated[int, Field(ge=1, le=255)]
    """Its address on the bus."""
    period: Period | None = None
    """How often it is polled. The default is the input's."""
    word_order: Order = "big"
    """`big` has the most significant part of a long value in the first register."""
    max_gap: Annotated[int, Field(ge=0, le=MOST_REGISTERS)] = 0
    """How many unused addresses a request may span, to save another. Many devices refuse to read those."""
    max_count: Annotated[int, Field(ge=2, le=MOST_REGISTERS)] = MOST_REGISTERS
    """The most registers that it serves in one request."""
    points: dict[str, ModbusPoint]
    """Its points, by name."""


@dataclass
class ReadRequest:
    function: int
    first: int
    count: int = 0
    formats: list[list[int]] = field(default_factory=list)

    @property
    def reply_length(self) -> int:
        return OVERHEAD + (2 * self.count if self.function > 2 else ceil(self.count / 8))

    def frame(self, slave: int) -> bytes:
        body = struct.pack(">BBHH", slave, self.function, self.first, self.count)
        crc = 0xFFFF
        for byte in body:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
        return body + crc.to_bytes(2, "little")


class Modbus(UartInput):
    """A Modbus RTU master that only reads. Each slave is an asset."""

    type: Literal["modbus"]
    tx: Pin
    """The GPIO that sends."""
    direction: Pin | None = None
    """The GPIO on an RS-485 transceiver's DE and /RE: high while sending. One that turns by itself needs none."""
    period: Period = Fraction(1)
    """How often each slave is polled."""
    reply_timeout: Period = Fraction(1, 5)
    """How long a slave may take to start its reply. Unless this is given, one that proves slow gets up to 2s."""
    pause: Duration = Fraction(0)
    """The quiet before each request, for slow devices. It is never less than the standard's 3.5 characters."""
    slaves: dict[str, Slave]
    """The devices, by the name of the asset that each makes."""

    def plan(self, builder: Builder) -> None:
        if not self.slaves:
            raise builder.error("slaves", "there are none. Add at least one.")
        if self.data_bits != 8:
            raise builder.error("data_bits", "Modbus RTU has 8. Remove this key.")
        for key in ("reply_timeout", "pause"):
            if getattr(self, key) > LONGEST_WAIT:
                raise builder.error(key, f"the longest is {format_duration(LONGEST_WAIT)}. Shorten it.")
        pause = _timer(max(self.pause, SHORTEST_PAUSE, Fraction(7, 2) * self.byte_time))
        timeout = _timer(self.reply_timeout + REQUEST * self.byte_time)
        is_given = "reply_timeout" in self.model_fields_set
        longest = timeout if is_given else _timer(LONGEST_UNASKED_WAIT + REQUEST * self.byte_time)
        assets, slaves, lengths = [], [], []
        load = Fraction(0)
        for name, slave in self.slaves.items():
            period = self._period(builder, name, slave)
            asset = builder.add_asset(name, period)
            requests = _plan_requests(builder, asset, slave)
            _question_addresses(builder, name, slave)
            rows = [self._for_board(request, slave.id) for request in requests]
            assets.append(asset)
            fence = self._fence(slave.id, requests[0].first)
            slaves.append(Call("swinggate.inputs.modbus.Slave", asset, int(1000 * period), rows, fence))
            lengths += [each.reply_length for each in requests]
            load += sum((REQUEST + each.reply_length + 7) * self.byte_time + self.pause for each in requests) / period
        if load > 1:
            problem = f"these polls need {ceil(100 * load)}% of the line's time"
            raise builder.error("period", f"{problem}. Lengthen it, or raise `baud`.")
        if_stalled(builder, lambda name: self._note_busy_bus(builder, name, load))
        # A poll that fails leaves its own gap. This timeout is for a line too noisy to send on.
        slowest_round = len(lengths) * (
            Fraction(timeout + longest + 2 * pause, 1000) + 2 * max(lengths) * self.byte_time
        )
        for asset, slave in zip(assets, self.slaves.values(), strict=True):
            self.finish_asset(builder, asset, 3 * (slave.period or self.period) + slowest_round)
        room = REQUEST + max(lengths) + NOISE_ROOM
        planned = builder.add_adapter(
            Call("swinggate.inputs.modbus.Modbus", HARDWARE, slaves, pause, timeout, longest, room),
            produces=assets,
            counters=in_slots(COUNTERS, modbus.COUNTERS),
            heap=uart_heap(RING),
        )
        port = self.claim_port(builder)
        if self.direction is not None:
            builder.pins.claim_pin(builder.where("direction"), self.direction, output=True)
        planned.setup.append(("connect", (port, self.port_options(RING), self.direction)))

    def _note_busy_bus(self, builder: Builder, name: str, load: Fraction) -> None:
        period = min(slave.period or self.period for slave in self.slaves.values())
        if (1 - load) * period < Fraction(modbus.LULL_MS, 1000) + TURNAROUND and period < 4 * USUAL_STALL:
            builder.without_lull[name] = "its polls leave the line idle too briefly"

    def _for_board(self, request: ReadRequest, device: int) -> tuple[object, ...]:
        parts = {
            modbus.FRAME: request.frame(device),
            modbus.REPLY_LENGTH: request.reply_length,
            modbus.REPLY_MS: _timer(request.reply_length * self.byte_time),
            modbus.FORMATS: packed_formats(request.formats),
        }
        return tuple(in_slots(parts, modbus.REQUEST_PARTS))

    def _fence(self, device: int, address: int) -> bytes:
        """A read whose reply cannot be taken for any poll's, nor any poll's for it."""
        used = {point.function for each in self.slaves.values() if each.id == device for point in each.points.values()}
        unused = {1, 2, 3, 4} - used
        return ReadRequest(max(unused), address, 1).frame(device) if unused else b""

    def _period(self, builder: Builder, name: str, slave: Slave) -> Fraction:
        period = slave.period or self.period
        if period > LONGEST_PERIOD or (1000 * period).denominator != 1:
            key = f"slaves.{name}.period" if slave.period else "period"
            raise builder.error(key, "it must be whole milliseconds, and 24h at most.")
        return period


def _timer(seconds: Fraction) -> int:
    """Milliseconds on the board's clock that last at least this long."""
    return ceil(1000 * seconds) + 1


def _question_addresses(builder: Builder, name: str, slave: Slave) -> None:
    """Some devices do have such addresses, so one point that cannot be a manual's number vouches for the rest."""
    hints = []
    for point_name, point in slave.points.items():
        meant = _as_in_a_manual(point.address)
        if not meant or ("function" in point.model_fields_set and point.function != meant[0]):
            return
        hints.append((point_name, point.address, *meant))
    point_name, number, function, address = hints[0]
    problem = f"{number} is sent as it stands. If it is a manual's register number"
    builder.warn(
        f"slaves.{name}.points.{point_name}.address", f"{problem}, write `function = {function}, address = {address}`."
    )


def _plan_requests(builder: Builder, asset: Asset, slave: Slave) -> list[ReadRequest]:
    """Adds the slave's points, in the file's order, and groups them into as few requests as it allows."""
    table = f"slaves.{asset.name}.points"
    if not slave.points:
        raise builder.error(table, "there are none. Add at least one.")
    requests: list[ReadRequest] = []
    request_of = {}
    for name, point in sorted(slave.points.items(), key=lambda item: (item[1].function, item[1].address)):
        stop = point.address + point.count
        if stop > 0x10000:
            raise builder.error(f"{table}.{name}.address", "it runs past the last register. Lower it.")
        if point.function > 2 and point.count > slave.max_count:
            problem = f"a {point.type} must be read in one request, of {point.count} registers"
            raise builder.error(f"slaves.{asset.name}.max_count", f"{problem}. Raise it.")
        last = requests[-1] if requests else None
        if not (
            last
            and last.function == point.function
            and point.address <= last.first + last.count + slave.max_gap
            and stop - last.first <= (slave.max_count if point.function > 2 else MOST_BITS)
        ):
            requests.append(last := ReadRequest(point.function, point.address))
        last.count = max(last.count, stop - last.first)
        request_of[name] = last
    for name, point in slave.points.items():
        request, key = request_of[name], f"{table}.{name}"
        index = point.address - request.first
        if point.function > 2:
            words = sorted(
                range(index, index + point.count), reverse=(point.word_order or slave.word_order) == "little"
            )
            places = [DATA_AT + 2 * word + byte for word in words for byte in (0, 1)]
            request.formats.append(point.add_packed(builder, asset, name, key, places))
        else:
            for unused in point.model_fields_set & {"type", "bit", "invalid", "word_order"}:
                raise builder.error(f"{key}.{unused}", f"function {point.function} reads one bit. Remove this key.")
            bit = point.model_copy(update={"type": "u8", "bit": index % 8})
            request.formats.append(bit.add_packed(builder, asset, name, key, [DATA_AT + index // 8]))
    return requests
