from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from swinggate.inputs import fields, pair_blocks, pairs
from swinggate.inputs.records import IGNORE, REJECT
from swinggate_host.adapters.parsing import SensorPoint, parsing_arguments
from swinggate_host.adapters.uart_input import MOST_BYTES, Longest, RecordInput, clamp
from swinggate_host.model.builder import Builder
from swinggate_host.model.parts import Asset
from swinggate_host.model.slots import from_slot

BYTES_A_VALUE = 16
READERS = {"fields": "fields.Fields", "pairs": "pairs.Pairs", "block": "pair_blocks.PairBlocks"}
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
    """Its key, in pairs or a block. The default is the point's name."""


class TextInput(RecordInput):
    """A sensor that prints text on a UART."""

    type: Literal["text"]
    format: Literal["fields", "pairs", "block"] = "fields"
    """`fields` is `21.5,40`; `pairs` is `T=21.5,H=40`; `block` is a pair a line, then a checksum, as in VE.Direct."""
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
    """A line or block of more bytes is rejected. The default is 256, 512 for a block, or more for many points."""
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
        formats = [point.add_written(builder, asset, name) for name, point in self.points.items()]
        settings, names = (self._fields(builder, asset), b"") if self.format == "fields" else self._pairs(builder)
        arguments = parsing_arguments(asset.signals, formats, names, checked=is_block, decimal_mark=self.decimal_mark)
        values = len(self.points) if names else settings[fields.FIELD_COUNT]
        longest = self.longest or clamp(BYTES_A_VALUE * values + len(names), (512 if is_block else 256, MOST_BYTES))
        self.add_reader(builder, asset, READERS[self.format], longest, settings, *arguments)
        if self.format != "fields":
            self.watch_each_point(builder, asset)

    def _refuse_unused_keys(self, builder: Builder) -> None:
        unused = {
            "fields": ("assign", "checksum_key", "key"),
            "pairs": ("field_count", "checksum_key", "field"),
            "block": ("field_count", "separator", "field"),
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
        keys: list[bytes] = []
        for name, point in self.points.items():
            key = point.key or name
            if separator in key or assign in key or key != key.strip() or len(key.encode()) > 255:
                raise builder.error(
                    f"points.{name}.key", f"{key!r} can never match. Give only the text before {assign!r}."
                )
            if key.encode() in keys:
                raise builder.error(f"points.{name}.key", f"another point has the key {key!r}. Give each its own.")
            keys.append(key.encode())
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
        return settings, b"".join(bytes([len(key)]) + key for key in keys)
