from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from swinggate.inputs import fields, json_lines, pair_blocks, pairs, parsing
from swinggate.inputs.affixes import ANY_UNIT, NO_UNIT, hash_of, hash_of_unit
from swinggate.inputs.records import IGNORE, OWN, REJECT
from swinggate_host.adapters.parsing import SensorPoint, parsing_arguments
from swinggate_host.adapters.uart_input import MOST_BYTES, MOST_REQUEST, Longest, RecordInput, clamp
from swinggate_host.model.builder import Builder
from swinggate_host.model.parts import Asset
from swinggate_host.model.slots import from_slot, in_slots

BYTES_A_VALUE = 16
READERS = {
    "fields": "fields.Fields",
    "pairs": "pairs.Pairs",
    "block": "pair_blocks.PairBlocks",
    "json": "json_lines.JsonLines",
}
ASIDE = ":"  # starts the messages of VE.Direct's other protocol


def _punctuation(mark: str) -> str:
    if len(mark) != 1 or not (mark == "\t" or " " <= mark <= "~") or mark.isalnum() or mark in "+-.":
        raise ValueError('it must be one character that is in no number, such as ",", ";", " " or "\\t"')
    return mark


Mark = Annotated[str, AfterValidator(_punctuation)]
Key = Annotated[str, Field(min_length=1, max_length=60)]
Position = Annotated[int, Field(ge=1, le=256)]


class TextPoint(SensorPoint):
    field: Position | None = None
    """Its place in a line of fields, from 1. The default is the one after the point above."""
    key: Key | None = None
    """Its key, in pairs, a block or JSON, where `air.t` is nested. The default is the point's name."""
    prefix: Key | None = None
    """What is written before the number, such as the `R` of `R0345`. A number without it is not read."""
    suffix: Key | None = None
    """The unit that is written after the number. One in another unit is not read. The default is the point's `unit`."""

    def affixes(self, builder: Builder, key: str) -> dict[int, int]:
        """Its part of a format, by slot."""
        if self.kind != "number":
            for unused in self.model_fields_set & {"prefix", "suffix"}:
                raise builder.error(f"{key}.{unused}", "only a number has one. Remove this key.")
            return {}
        # With a scale, the point's unit is not the one that is written.
        written = self.suffix or (self.unit if self.scale == 1 else "")
        content = bytearray(written.strip().encode())
        unit = hash_of_unit(content, 0, len(content)) if content else ANY_UNIT
        if self.suffix and unit == NO_UNIT:
            raise builder.error(f"{key}.suffix", 'give a unit of one short word, such as "kg" or "m3/h".')
        builder.features.add("WITH_UNITS")
        prefix = bytearray((self.prefix or "").strip().encode())
        if not prefix:
            return {parsing.UNIT: unit}
        builder.features.add("WITH_PREFIXES")
        return {parsing.UNIT: unit, parsing.PREFIX: hash_of(prefix, 0, len(prefix)), parsing.PREFIX_LENGTH: len(prefix)}


class TextInput(RecordInput):
    """A sensor that prints text on a UART."""

    type: Literal["text"]
    format: Literal["fields", "pairs", "block", "json"] = "fields"
    """`fields` is `21.5,40`; `pairs` is `T=21.5,H=40`; `json` is `{"T":21.5}`; `block` is as in VE.Direct."""
    separator: Mark = ","
    """What stands between the fields or pairs of a line. A space means any run of spaces and tabs."""
    assign: Mark | None = None
    """What stands between a key and its value. The default is `=`, or a tab in a block."""
    decimal_mark: Literal[".", ","] = "."
    """What stands before a number's fraction."""
    field_count: Position | None = None
    """How many fields a line has. Any other line is rejected. The default is the last point's field."""
    checksum_key: Key = "Checksum"
    """The key that ends a block. Its value is one byte, which makes the block's bytes sum to 0."""
    longest: Longest | None = None
    """A record of more bytes is rejected. The default is 256, 512 for a block or JSON, or more for many points."""
    request: Annotated[str, Field(min_length=1, max_length=MOST_REQUEST)] | None = None
    """Text to send each `period`, with its line end, to a sensor that answers only when asked: `"P\\r\\n"`."""
    points: dict[str, TextPoint]
    """Its points, by name."""

    def plan(self, builder: Builder) -> None:
        self._refuse_unused_keys(builder)
        is_block = self.format == "block"
        if self.separator == self.decimal_mark and not is_block:
            raise builder.error(
                "separator", 'it is also the decimal mark. Set the one that the sensor uses, such as ";".'
            )
        asset = self.add_asset(builder, len(self.points) or 1)
        formats = [self._add_point(builder, asset, name, point) for name, point in self.points.items()]
        if self.format == "fields":
            settings, names = self._fields(builder, asset), b""
        else:
            settings, names = self._json(builder) if self.format == "json" else self._pairs(builder)
        arguments = parsing_arguments(asset.signals, formats, names, checked=is_block, decimal_mark=self.decimal_mark)
        values = len(self.points) if names else settings[fields.FIELD_COUNT]
        usual = 512 if self.format in ("block", "json") else 256
        longest = self.longest or clamp(BYTES_A_VALUE * values + len(names), (usual, MOST_BYTES))
        reader = "columns.Columns" if self.format == "fields" and self.separator == " " else READERS[self.format]
        planned = self.add_reader(builder, asset, reader, longest, settings, *arguments)
        self.add_request(builder, planned, (self.request or "").encode())
        if self.format != "fields":
            self.watch_each_point(builder, asset)

    def _add_point(self, builder: Builder, asset: Asset, name: str, point: TextPoint) -> list[int]:
        words = from_slot(0, point.add_written(builder, asset, name))
        if self.format != "block":
            words |= point.affixes(builder, f"points.{name}")
        return in_slots(words, len(words))

    def _refuse_unused_keys(self, builder: Builder) -> None:
        unused = {
            "fields": ("assign", "checksum_key", "key"),
            "pairs": ("field_count", "checksum_key", "field"),
            "block": ("field_count", "separator", "field", "prefix", "suffix"),
            "json": ("field_count", "checksum_key", "separator", "assign", "decimal_mark", "field"),
        }[self.format]
        tables = {"": self} | {f"points.{name}.": point for name, point in self.points.items()}
        for prefix, table in tables.items():
            for key in table.model_fields_set.intersection(unused):
                raise builder.error(
                    prefix + key, f"the format `{self.format}` has no use for it. Set `format`, or remove it."
                )

    def _fields(self, builder: Builder, asset: Asset) -> dict[int, int]:
        places: dict[int, int] = {}
        field = 0
        for signal, point in zip(asset.signals, self.points.values(), strict=True):
            field = point.field or field + 1
            if field in places:
                raise builder.error(
                    f"points.{signal.point}.field", f"another point has field {field}. Give each its own."
                )
            places[field] = signal.at
        last = max(places, default=1)
        count = self.field_count or last
        if count < last:
            raise builder.error("field_count", f"a point reads field {last}. Count every field of a line.")
        in_order = (places.get(field, 0) for field in range(1, count + 1))
        return {fields.SEPARATOR: ord(self.separator), fields.FIELD_COUNT: count, **from_slot(fields.PLACES, in_order)}

    def _pairs(self, builder: Builder) -> tuple[dict[int, int], bytes]:
        is_block = self.format == "block"
        separator = "\n" if is_block else self.separator
        assign = self.assign or ("\t" if is_block else "=")
        if assign == separator:
            raise builder.error("assign", "it is also the separator. For values without keys, use the format `fields`.")
        for name, point in self.points.items():
            key = point.key or name
            if separator in key or assign in key or key != key.strip():
                raise builder.error(
                    f"points.{name}.key", f"{key!r} can never match. Give only the text before {assign!r}."
                )
        # A device may send several kinds of block, so one with none of the keys is no fault.
        settings = {
            pairs.SEPARATOR: ord(separator),
            pairs.ASSIGN: ord(assign),
            pairs.WITHOUT_KEYS: IGNORE if is_block else REJECT,
        }
        if is_block:
            closing = f"\n{self.checksum_key}{assign}".encode()
            settings |= {
                pair_blocks.ASIDE: -1 if assign == ASIDE else ord(ASIDE),
                pair_blocks.CLOSING_LENGTH: len(closing),
                **from_slot(pair_blocks.CLOSING, closing),
            }
        return settings, self._names(builder, 255)

    def _json(self, builder: Builder) -> tuple[dict[int, int], bytes]:
        return dict.fromkeys(range(OWN, json_lines.STATE_WORDS), 0), self._names(builder, json_lines.LONGEST_PATH)

    def _names(self, builder: Builder, longest: int) -> bytes:
        keys: list[bytes] = []
        for name, point in self.points.items():
            key = (point.key or name).encode()
            if len(key) > longest:
                raise builder.error(f"points.{name}.key", f"the longest is {longest} bytes. Shorten it.")
            if key in keys:
                problem = f"another point has the key {key.decode()!r}"
                raise builder.error(f"points.{name}.key", f"{problem}. Give each its own.")
            keys.append(key)
        return b"".join(bytes([len(key)]) + key for key in keys)
