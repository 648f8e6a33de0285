from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field

from swinggate.inputs import nmea
from swinggate_host.adapters.parsing import SensorPoint, parsing_arguments
from swinggate_host.adapters.uart_input import Longest, RecordInput
from swinggate_host.model.builder import Builder
from swinggate_host.model.parts import Asset
from swinggate_host.model.slots import from_slot, in_slots

Position = Annotated[int, Field(ge=1, le=80)]
Encoding = Literal["plain", "degrees", "clock"]

ENCODINGS = {"plain": nmea.PLAIN, "degrees": nmea.DEGREES, "clock": nmea.CLOCK}
USUAL_ENCODINGS: dict[str, dict[int, Encoding]] = {
    "GGA": {1: "clock", 2: "degrees", 4: "degrees"},
    "GNS": {1: "clock", 2: "degrees", 4: "degrees"},
    "RMC": {1: "clock", 3: "degrees", 5: "degrees"},
    "GLL": {1: "degrees", 3: "degrees", 5: "clock"},
    "ZDA": {1: "clock"},
}
# The status field, its letter for "not valid", and the fields that this voids.
STATUSES = {
    "GGA": (6, "0", (2, 4, 8, 9, 11)),
    "RMC": (2, "V", (3, 5, 7, 8)),
    "GLL": (6, "V", (1, 3)),
    "VTG": (9, "N", (1, 3, 5, 7)),
    "MWV": (5, "V", (1, 3)),
    "ROT": (2, "V", (1,)),
}
LEAST_ROWS = 8  # sentences come in bursts
DEGREE_STEP = Fraction(1, 10**7)  # about a centimetre, and the finest at which 180 degrees fit


class NmeaPoint(SensorPoint):
    sentence: Annotated[str, Field(pattern=r"^[A-Z0-9]{3,12}$")]
    """`GGA` is that sentence from any talker. A whole address, such as `GPGGA` or `PGRMZ`, is only that one."""
    field: Position
    """Its place in the sentence. The first after the address is 1."""
    encoding: Encoding | None = None
    """`degrees` reads `ddmm.mm` and a hemisphere; `clock` reads `hhmmss` as seconds. GPS sentences need neither."""
    when: Annotated[dict[Position, Annotated[str, Field(min_length=1, max_length=40)]], Field(max_length=1)] = {}
    """Only sentences with this text in this field, as `{ 2 = "R" }` for the relative wind of MWV."""

    @property
    def formatter(self) -> str:
        """The sentence without its talker."""
        return self.sentence[2:] if len(self.sentence) == 5 and self.sentence[0] != "P" else self.sentence

    @property
    def read_as(self) -> Encoding:
        usual = USUAL_ENCODINGS.get(self.formatter, {}) if self.kind == "number" else {}
        return self.encoding or usual.get(self.field, "plain")

    def add_field(self, builder: Builder, asset: Asset, name: str) -> list[int]:
        if self.read_as == "degrees":
            point = self.model_copy(update={"unit": self.unit or "deg"})
            return point.add_written(builder, asset, name, 60, DEGREE_STEP)
        return self.add_written(builder, asset, name)

    def rule(self) -> dict[int, int]:
        status, void, voided = STATUSES.get(self.formatter, (0, "", ()))
        return {
            nmea.FIELD: self.field,
            nmea.ENCODING: ENCODINGS[self.read_as],
            nmea.CHOOSING_FIELD: next(iter(self.when), 0),
            nmea.STATUS_FIELD: status if self.field in voided else 0,
            nmea.VOID: ord(void) if self.field in voided else -1,
        }

    def names(self) -> bytes:
        address = (chr(nmea.ANY_LETTER) * 2 if len(self.sentence) == 3 else "") + self.sentence
        texts = (address.encode(), "".join(self.when.values()).encode())
        return b"".join(bytes([len(text)]) + text for text in texts)


class Nmea(RecordInput):
    """NMEA 0183 sentences on a UART. Each sentence that a point reads is one reading."""

    type: Literal["nmea"]
    checksum: Literal["required", "optional"] = "required"
    """`optional` also takes sentences that have none, as old instruments send."""
    longest: Longest = 256
    """A sentence of more bytes is rejected."""
    points: dict[str, NmeaPoint]
    """Its points, by name."""

    def plan(self, builder: Builder) -> None:
        self._refuse_shared_fields(builder)
        points = self.points.values()
        asset = self.add_asset(builder, len(points) or 1, LEAST_ROWS)
        formats = [point.add_field(builder, asset, name) for name, point in self.points.items()]
        rules = [point.rule() for point in points]
        last = max(
            (rule[slot] for rule in rules for slot in (nmea.FIELD, nmea.CHOOSING_FIELD, nmea.STATUS_FIELD)), default=0
        )
        words = [word for rule in rules for word in in_slots(rule, nmea.RULE_WORDS)]
        settings = {
            nmea.ALLOW_UNCHECKED: self.checksum == "optional",
            nmea.LAST_FIELD: last,
            **from_slot(nmea.RULES, words + [0] * (last + 2)),
        }
        names = b"".join(point.names() for point in points)
        arguments = parsing_arguments(asset.signals, formats, names, checked=self.checksum == "required")
        self.add_reader(builder, asset, "nmea.Nmea", self.longest, settings, *arguments)
        self.watch_each_point(builder, asset)

    def _refuse_shared_fields(self, builder: Builder) -> None:
        """The board decodes such a field in place, so it can do so only once."""
        for name, point in self.points.items():
            for other_name, other in self.points.items():
                apart = len(point.sentence) == len(other.sentence) and point.sentence != other.sentence
                apart |= point.when.keys() == other.when.keys() and point.when != other.when
                same = (point.formatter, point.field) == (other.formatter, other.field)
                if same and not apart and name != other_name and point.read_as != "plain":
                    raise builder.error(f"points.{name}.field", f"{other_name!r} reads it too. Remove one of them.")
