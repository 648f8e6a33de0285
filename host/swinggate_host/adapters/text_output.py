import json
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import Field

from swinggate import quality
from swinggate.core.clock import TICK_BITS
from swinggate.core.labels import LONGEST_LABEL
from swinggate.maths.decades import MOST_DECADES
from swinggate.outputs import text
from swinggate.outputs.queue import PREFIX
from swinggate.outputs.spelling import MOST_DIGITS
from swinggate_common.units import format_number
from swinggate_host.adapters.link import plan_capture
from swinggate_host.adapters.output import SerialOutput
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import HARDWARE, Call, Name
from swinggate_host.model.parts import LabelTable, PlannedChannel, PlannedOutput
from swinggate_host.model.settings import Size
from swinggate_host.model.slots import in_slots

FLAG_NAMES = tuple(
    name.lower().encode()
    for name, flag in sorted(vars(quality).items(), key=lambda item: item[1] if item[0].isupper() else 0)
    if name.isupper() and flag.bit_count() == 1
)
PUNCTUATION = {"jsonl": 50, "csv": 12}  # bytes of a line beside its fields
USUAL_FIELDS = 30  # a time, a number and `good`
MOST_ERAS = 1 << 26
ESCAPED = 6  # the most bytes that one of a label becomes


class TextOutput(SerialOutput):
    """A line of JSON or CSV for each point, for tools that cannot ack. Times are seconds since the board started."""

    type: Literal["text"]
    format: Literal["jsonl", "csv"] = "jsonl"
    """Both have `time`, `signal`, `value` and `quality`."""
    queue: Annotated[Size, Field(ge=512, le=1 << 24)] = 8 * 1024
    """The bytes of lines that can wait for the port. When it is full the oldest go, and a line says how many."""

    def plan_child(self, builder: Builder, group: str, channels: list[PlannedChannel]) -> None:
        if builder.target.replay:
            plan_capture(builder, channels)
            return
        port, rate = self.open_port(builder, listens=False)
        spellings = {channel.number: _channel(builder, channel) for channel in channels}
        time, count = _scale(builder, builder.tick, 1 << TICK_BITS, MOST_ERAS), _scale(builder, Fraction(1))
        texts = {
            channel: len(json.dumps(channel.description.name)) + _label_bytes(_table(builder, channel))
            for channel in channels
        }
        scales = [(*each[text.SCALES], each[text.TOTAL_SCALE], each[text.AMOUNT_SCALE]) for each in spellings.values()]
        digits = max(len(scale) for own in scales for scale in (count, *own)) // 3
        # There is room for a notice of dropped lines too, which is sent with the line after it.
        fields = 2 * (len(time) // 3 + 2) + 3 * (digits + 2) + MOST_DECADES + len(b"|".join(FLAG_NAMES))
        longest = 2 * PUNCTUATION["jsonl"] + fields + max(texts.values()) + USUAL_FIELDS
        if self.queue < longest + PREFIX:
            raise builder.error("queue", f"it must hold a line, which can be {longest + PREFIX} bytes. Enlarge it.")
        clock = Name(f"{HARDWARE.text}.clock")
        call = Call("swinggate.outputs.text.Text", port, clock, self.format == "jsonl", self.queue, longest)
        output = builder.add_adapter(call, counters=["dropped lines"])
        output.setup.append(("describe", (spellings, time, count, FLAG_NAMES)))
        line = PUNCTUATION[self.format] + USUAL_FIELDS
        sizes = {
            channel: (line + len(channel.description.name)) * max(1, channel.description.entries)
            for channel in channels
        }
        builder.streams.append(PlannedOutput(output, channels, self.queue, 0, bytes_per_second=rate, line_bytes=sizes))


def _table(builder: Builder, channel: PlannedChannel) -> LabelTable | None:
    return None if channel.description.table is None else builder.tables[channel.description.table]


def _label_bytes(table: LabelTable | None) -> int:
    return ESCAPED * min(LONGEST_LABEL, table.text_size) if table else 0


def _channel(builder: Builder, channel: PlannedChannel) -> tuple[Any, ...]:
    description, table = channel.description, _table(builder, channel)
    scales = tuple(
        _scale(builder, Fraction(description.resolution), abs(description.bias), 1, grid)
        for grid in (*description.grids, 1)
        if not table and description.category_kind != "boolean"
    )
    total = amount = b""
    if description.kind == "report":
        total = _scale(builder, Fraction(description.total_resolution))
        amount = _scale(builder, Fraction(1, 100)) if description.percentage else total
    parts = {
        text.NAME: description.name.encode(),
        text.LABELS: table,
        text.BIAS_SIGN: -1 if description.bias < 0 else 1,
        text.SCALES: scales,
        text.TOTAL_SCALE: total,
        text.AMOUNT_SCALE: amount,
    }
    return tuple(in_slots(parts, text.CHANNEL_PARTS))


def _scale(builder: Builder, step: Fraction, top_steps: int = 0, most_tops: int = 0, grid: int = 1) -> bytes:
    """What `spelling.decimal` needs to write `(top * top_steps + word * grid) * step`."""
    places = len(format_number(step).partition(".")[2])
    unit = round(step * 10**places)
    weights = (unit * top_steps, unit * grid << 16, unit * grid)
    digits = max(places + 1, len(str(weights[0] * most_tops + (weights[2] << 31))))
    if digits > MOST_DIGITS:
        raise builder.error("signals", f"steps of {format_number(step)} take too many digits. Round the `resolution`.")
    return bytes([places, digits, *(weight // 10**digit % 10 for digit in range(digits) for weight in weights)])
