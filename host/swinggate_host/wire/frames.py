"""Finds frames in a stream of bytes, checks them and reads their fields."""

import re
import struct
import zlib
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from swinggate.maths.integers import SMALL
from swinggate.outputs import protocol
from swinggate.quality import BAD
from swinggate_common.errors import UserError
from swinggate_host.wire.chain import Chain
from swinggate_host.wire.description import Description, from_known
from swinggate_host.wire.fields import Fields, ticks_of
from swinggate_host.wire.payload import LOST, decode_payload, nothing_known

LONGEST_CHUNK = 1 << 20
_MALFORMED = (LookupError, TypeError, ValueError, ArithmeticError, RecursionError, struct.error, zlib.error)
_LIVE_KINDS = range(protocol.LIVE, 2 * protocol.LIVE)
_ANCHOR = struct.Struct("<4i")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # an ESP32's own errors have it


class Anchor(NamedTuple):
    """A door's last point, from which its next line starts."""

    ticks: int
    value: int
    flags: int


class Departed(NamedTuple):
    """The frames that have left a board's queue."""

    until: int  # the sequence number of the oldest that has not
    since_acked: int  # how many have left since the last that was acked
    since_dropped: int


@dataclass(frozen=True)
class Hello:
    seed: int  # names this boot of this output
    boot: int
    closing: bool
    next_sequence: int
    unique_id: bytes
    counts: list[int]  # of each channel's points in the frames before `next_sequence`
    description: Description
    departed: Departed | None = None  # version 1 does not say
    anchors: dict[int, Anchor] = field(default_factory=dict)  # by channel, the last of the points counted
    spooled: int = 0  # bytes in flash, which come before the queue's frames
    runtime: int = 0  # tenths of a second that the boots in its spool had run before this one, wrapping at SMALL
    version: int = 1


@dataclass(frozen=True)
class Data:
    seed: int
    sequence: int
    is_oldest: bool  # no earlier frame will come
    records: int
    payload: bytes
    size: int  # on the wire
    is_open: bool = False  # it is still filling, and will come again with more records


@dataclass(frozen=True)
class Snapshot:
    seed: int
    next_sequence: int
    rows: "array[int]"  # as `decode_payload` gives them, with serials that wrap as counts do


@dataclass(frozen=True)
class Label:
    seed: int
    table: int
    index: int
    text: str


@dataclass(frozen=True)
class Spooled:
    """A piece of a file, whose bytes are frames of this boot or an earlier one."""

    seed: int
    file: int
    offset: int
    follows_drop: bool  # the file before made room in a full spool, or else was acked
    content: bytes


@dataclass(frozen=True)
class Time:
    seed: int
    ticks: int
    spare_us: int  # past the tick
    token: int


@dataclass(frozen=True)
class AdapterHealth:
    running: bool
    failed: bool  # it raised, and the board is to start it again
    errors: int
    processed: int
    skipped: int
    counters: dict[str, int]
    note: str
    error: str


@dataclass(frozen=True)
class Health:
    seed: int
    ticks: int
    adapters: list[AdapterHealth]  # in the description's order
    spare_us: int
    # The description names those that a gateway sends.
    reset_cause: int = 0
    free_heap: int = 0
    longest_pass_us: int = 0
    queue_size: int = 0
    queue_used: int = 0
    dropped_frames: int = 0
    next_sequence: int = 0
    rejected_commands: int = 0
    level: int = 0
    spool_size: int = 0
    spool_used: int = 0
    spool_age: int = 0


@dataclass(frozen=True)
class Reply:
    seed: int
    request: int
    status: int
    content: bytes


@dataclass(frozen=True)
class Log:
    text: str


@dataclass(frozen=True)
class Rejected:
    """Damaged, or from a boot whose hello has not been seen."""

    size: int


@dataclass(frozen=True)
class Unknown:
    """Intact, and of a kind that a later release has added."""

    kind: int


Frame = Hello | Data | Snapshot | Label | Spooled | Time | Health | Reply | Log | Rejected | Unknown


class Deframer:
    """Give it bytes as they come. It checks frames against the hellos that it has seen, or was given."""

    def __init__(self, hellos: Iterable[Hello] = (), gateway: str | None = None) -> None:
        """With `gateway`, a hello under any other name is refused."""
        self.gateway = gateway
        self.hellos = {hello.seed: hello for hello in hellos}  # the latest last
        self.pending = b""
        self._chain: Chain | None = None

    def feed(self, received: bytes) -> list[Frame]:
        *chunks, self.pending = (self.pending + received).split(b"\0")
        if len(self.pending) > LONGEST_CHUNK:
            chunks.append(self.pending)
            self.pending = b""
        return [frame for chunk in chunks if chunk for frame in self._read(chunk)]

    def finish(self) -> list[Frame]:
        """What is left when the stream ends or goes quiet: a traceback, say."""
        return self.feed(b"\0")

    def _read(self, chunk: bytes) -> list[Frame]:
        message = _unstuff(chunk)
        if len(message) > 4:
            body, crc = message[:-4], int.from_bytes(message[-4:], "little")
            for seed in self._seeds_for(body[0]):
                if zlib.crc32(body, seed) == crc:
                    try:
                        if body[0] in _LIVE_KINDS:
                            return self._parse_live(Fields(body), seed, crc)
                        return [self._parse(Fields(body), seed, len(chunk) + 2)]
                    except _MALFORMED:
                        self._chain = None
                        break
        text = _COLOUR.sub("", chunk.decode(errors="replace"))
        if "\n" in text and "\ufffd" not in text and "".join(text.split()).isprintable():
            return [Log(text)]
        return [Rejected(len(chunk))]

    def _seeds_for(self, kind: int) -> Iterable[int]:
        if kind in _LIVE_KINDS and not kind & protocol.STARTS:
            return [self._chain.next_seed] if self._chain and self._chain.seed in self.hellos else []
        return [0] if kind == protocol.HELLO else reversed(self.hellos)

    def _parse_live(self, fields: Fields, seed: int, crc: int) -> list[Frame]:
        """Its parts, each as if it had come whole and by itself."""
        kind = fields.number()
        if kind & protocol.STARTS:
            self._chain = Chain(seed, self.hellos[seed].description, fields.number())
        assert self._chain
        chain = self._chain
        chain.next_seed = crc & SMALL | 1
        frames: list[Frame] = []
        if kind & protocol.HAS_PIECE:
            chain.read_piece(fields)
        if kind & (protocol.HAS_PIECE | protocol.CLOSES):
            is_open = not kind & protocol.CLOSES
            size = len(chain.payload)
            frames.append(Data(chain.seed, chain.sequence, True, chain.records, chain.payload, size, is_open))
            if not is_open:
                chain.close()
        if kind & protocol.HAS_HEALTH:
            numbers = iter(chain.read_health(fields))
            frames.append(_health(lambda: next(numbers), fields.take, chain.seed, chain.description))
        if fields.has_more:
            frames.append(Snapshot(chain.seed, chain.sequence, chain.read_snapshot(fields)))
        return frames

    def _parse(self, fields: Fields, seed: int, size: int) -> Frame:
        match kind := fields.number():
            case protocol.DATA | protocol.OLDEST_DATA:
                sequence, records = fields.number(), fields.number()
                return Data(seed, sequence, kind == protocol.OLDEST_DATA, records, fields.rest(), size)
            case protocol.SNAPSHOT:
                sequence, records = fields.number(), fields.number()
                known = nothing_known(self.hellos[seed].description)
                return Snapshot(seed, sequence, decode_payload(fields.rest(), records, known))
            case protocol.LABEL:
                return Label(seed, fields.number(), fields.number(), fields.rest().decode(errors="backslashreplace"))
            case protocol.SPOOLED:
                return Spooled(seed, fields.number(), fields.number(), bool(fields.number()), fields.rest())
            case protocol.TIME:
                ticks = ticks_of(fields.number(), fields.number(), self.hellos[seed].description)
                return Time(seed, ticks, fields.number(), fields.number())
            case protocol.HEALTH:
                return _health(fields.number, fields.take, seed, self.hellos[seed].description)
            case protocol.REPLY:
                return Reply(seed, fields.number(), fields.number(), fields.rest())
            case protocol.HELLO:
                hello = _hello(fields)
                if self.gateway not in (None, name := hello.description.gateway):
                    raise UserError(f"it has the key of {self.gateway!r}, and calls itself {name!r}. Deploy it again.")
                self.hellos.pop(hello.seed, None)
                self.hellos[hello.seed] = hello
                return hello
        return Unknown(kind)


def _hello(fields: Fields) -> Hello:
    if (version := fields.number()) > protocol.VERSION:
        raise UserError(f"this gateway speaks protocol {version}, which is newer than this tool. Upgrade swinggate.")
    seed, boot, closing, sequence = (fields.number() for _ in range(4))
    unique_id = fields.counted()
    counts = [fields.number() for _ in range(fields.number())]
    description, rest = Description.unpack(fields.rest())
    if len(counts) != len(description.channels):
        raise ValueError("the counts do not match the channels")
    if not counts or not description.gateway or description.tick_ns < 1000 or description.pace_ms < 1000:
        raise ValueError("the description is empty")
    for each in description.channels:
        if min(Fraction(each.resolution), Fraction(each.total_resolution)) <= 0 or Fraction(each.deviation or 0) < 0:
            raise ValueError("a channel's steps are not above 0")
    hello = Hello(seed, boot, bool(closing), sequence, unique_id, counts, description)
    if version < 2:
        return hello
    fields = Fields(rest)
    departed, anchors = Departed(fields.number(), fields.number(), fields.number()), {}
    for number, each in enumerate(description.channels):
        if each.door:
            era, tick, value, flags = _ANCHOR.unpack(fields.take(_ANCHOR.size))
            if 0 <= flags < LOST:
                anchors[number] = Anchor(ticks_of(era, tick, description), 0 if flags & BAD else value, flags)
    spooled, runtime = fields.number(), fields.number()
    return replace(hello, departed=departed, anchors=anchors, spooled=spooled, runtime=runtime, version=version)


def _health(number: Callable[[], int], take: Callable[[int], bytes], seed: int, description: Description) -> Health:
    """From the next numbers, and the next bytes of text."""
    ticks, spare_us = ticks_of(number(), number(), description), number()
    numbers = {name: number() for name in description.health}
    adapters = [
        AdapterHealth(
            (state := number()) == 1,
            state == protocol.FAILED,
            number(),
            number(),
            number(),
            {name: number() for name in adapter.counters},
            take(number()).decode(errors="replace"),
            take(number()).decode(errors="replace"),
        )
        for adapter in description.adapters
    ]
    return from_known(Health, numbers | {"seed": seed, "ticks": ticks, "adapters": adapters, "spare_us": spare_us})


def _unstuff(chunk: bytes) -> bytes:
    """Undoes COBS. Returns nothing if the chunk is not well formed."""
    parts = []
    at = 0
    while at < len(chunk):
        code = chunk[at]
        parts.append(chunk[at + 1 : at + code])
        at += code
        if code < 255 and at < len(chunk):
            parts.append(b"\0")
    return b"".join(parts) if at == len(chunk) else b""


def command(kind: int, argument: int, seed: int, content: bytes = b"", is_brief: bool = False) -> bytes:
    """One command for the board whose hello gave this seed. ASK_HELLO takes a seed of 0.

    A brief one leaves out the argument's high zeros. It has no content, and a board of version 1 rejects it.
    """
    number = argument.to_bytes(4, "little")
    body = bytes([kind]) + (number.rstrip(b"\0") if is_brief else number + content)
    return b"#" + (body + zlib.crc32(body, seed).to_bytes(4, "little")).hex().encode() + b"\r"
