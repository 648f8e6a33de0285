from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PlainValidator, WithJsonSchema

from swinggate.inputs import binary
from swinggate.inputs.binary import CRC, FLETCHER, REFLECTED_CRC, SUM, XOR
from swinggate_host.adapters.packed import Order, PackedPoint, packed_formats
from swinggate_host.adapters.uart_input import Longest, RecordInput
from swinggate_host.model.builder import Builder
from swinggate_host.model.settings import Settings
from swinggate_host.model.slots import from_slot

Place = Annotated[int, Field(ge=0, le=2047)]
USUAL_LONGEST = 256


class Checksum(NamedTuple):
    method: int
    size: int
    polynomial: int = 0
    initial: int = 0
    final_xor: int = 0


CHECKSUMS = {
    "none": Checksum(SUM, 0),
    "sum8": Checksum(SUM, 1),
    "sum16": Checksum(SUM, 2),
    "negated_sum8": Checksum(SUM, 1, 0, 0xFF, 0xFF),
    "inverted_sum8": Checksum(SUM, 1, 0, 0, 0xFF),
    "xor8": Checksum(XOR, 1),
    "fletcher8": Checksum(FLETCHER, 2),
    "crc8": Checksum(CRC, 1, 0x07),
    "crc8_maxim": Checksum(REFLECTED_CRC, 1, 0x8C),
    "crc16_modbus": Checksum(REFLECTED_CRC, 2, 0xA001, 0xFFFF),
    "crc16_ccitt": Checksum(CRC, 2, 0x1021, 0xFFFF),
    "crc16_xmodem": Checksum(CRC, 2, 0x1021),
}
LOW_BYTE_FIRST = ("fletcher8", "crc16_modbus")


def _parse_bytes(written: Any) -> bytes:
    try:
        return bytes.fromhex(written) if isinstance(written, str) else bytes(list(written))
    except (TypeError, ValueError):
        raise ValueError('write bytes in hex, as "42 4D" or [0x42, 0x4D]') from None


Bytes = Annotated[bytes, PlainValidator(_parse_bytes), WithJsonSchema({"type": ["string", "array"], "title": "bytes"})]


class LengthField(Settings):
    offset: Place
    """Where it lies. The first start byte is 0."""
    size: Literal[1, 2] = 1
    """Its bytes."""
    add: Place = 0
    """How many of a packet's bytes it does not count."""


class BinaryPoint(PackedPoint):
    offset: Place
    """Where its field lies. The first start byte is 0."""
    byte_order: Order | None = None
    """The default is the packet's."""


class Binary(RecordInput):
    """Binary packets on a UART: start bytes, fields, a checksum, and any end bytes."""

    type: Literal["binary"]
    start: Bytes
    """The bytes that every packet starts with, such as `"42 4D"`."""
    end: Bytes = b""
    """Any that it ends with, after the checksum."""
    length: Annotated[int, Field(ge=2, le=2048)] | None = None
    """The bytes in a whole packet, if that is fixed."""
    length_field: LengthField | None = None
    """Where a packet states its length, if that varies."""
    longest: Longest | None = None
    """With `length_field`: a packet of more bytes is rejected. The default is 256."""
    byte_order: Order = "big"
    """`big` sends a field's most significant byte first."""
    checksum: Literal[
        "none",
        "sum8",
        "sum16",
        "negated_sum8",
        "inverted_sum8",
        "xor8",
        "fletcher8",
        "crc8",
        "crc8_maxim",
        "crc16_modbus",
        "crc16_ccitt",
        "crc16_xmodem",
    ]
    """How the checksum is worked out."""
    checksum_from: Place = 0
    """The first byte that it covers. It covers all from there up to itself."""
    checksum_order: Order | None = None
    """The default is `little` for `crc16_modbus` and `fletcher8`, and otherwise the packet's."""
    request: Bytes = b""
    """The bytes to send each `period`, with their checksum, to a sensor that answers only when asked."""
    points: dict[str, BinaryPoint]
    """Its points, by name."""

    def plan(self, builder: Builder) -> None:
        if not self.start:
            raise builder.error("start", "packets can be found only by their start. Give at least one byte.")
        if (self.length is None) == (self.length_field is None):
            raise builder.error("length", "give either this or `length_field`.")
        if self.length and self.longest:
            raise builder.error("longest", "packets have a fixed `length`. Remove this key.")
        checksum = CHECKSUMS[self.checksum]
        longest = self.length or self.longest or USUAL_LONGEST
        shortest = self._shortest(builder, longest, checksum.size + len(self.end))
        asset = self.add_asset(builder, len(self.points) or 1)
        formats = [
            point.add_packed(
                builder, asset, name, f"points.{name}", self._places(point.offset, point.size, point.byte_order)
            )
            for name, point in self.points.items()
        ]
        low, high, extra = -1, -1, longest
        if stated := self.length_field:
            places = self._places(stated.offset, stated.size)
            low, high, extra = places[-1], places[0] if stated.size == 2 else -1, stated.add
        order = self.checksum_order or ("little" if self.checksum in LOW_BYTE_FIRST else self.byte_order)
        settings = {
            binary.SHORTEST: shortest,
            binary.LENGTH_LOW: low,
            binary.LENGTH_HIGH: high,
            binary.LENGTH_EXTRA: extra,
            binary.METHOD: checksum.method,
            binary.CHECK_SIZE: checksum.size,
            binary.POLYNOMIAL: checksum.polynomial,
            binary.INITIAL: checksum.initial,
            binary.FINAL_XOR: checksum.final_xor,
            binary.CHECK_FROM: self.checksum_from,
            binary.CHECK_LOW_FIRST: order == "little",
            binary.START_SIZE: len(self.start),
            binary.END_SIZE: len(self.end),
            **from_slot(binary.MARKS, [*self.start, *self.end]),
        }
        planned = self.add_reader(builder, asset, "binary.Binary", longest, settings, packed_formats(formats))
        self.add_request(builder, planned, self.request)

    def _places(self, offset: int, size: int, order: Order | None = None) -> list[int]:
        return sorted(range(offset, offset + size), reverse=(order or self.byte_order) == "little")

    def _shortest(self, builder: Builder, longest: int, tail: int) -> int:
        """The shortest packet that holds every field."""
        reaches = {"start": len(self.start), "checksum_from": self.checksum_from + 1}
        if self.length_field:
            reaches["length_field.offset"] = self.length_field.offset + self.length_field.size
        reaches |= {f"points.{name}.offset": point.offset + point.size for name, point in self.points.items()}
        for key, reach in reaches.items():
            if reach + tail > longest:
                problem = f"it needs a packet of {reach + tail} bytes, and the longest is {longest}"
                raise builder.error(key, f"{problem}. Count offsets from 0, and give the whole packet's length.")
        return self.length or max(reaches.values()) + tail
