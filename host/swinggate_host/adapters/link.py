from collections.abc import Iterable
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from swinggate.core.adapter import LONGEST_NOTE
from swinggate.core.labels import LONGEST_LABEL
from swinggate.outputs import protocol, spool_files, timers
from swinggate.outputs.encoder import largest_payload
from swinggate.outputs.encoder_state import ANCHOR_WORDS, SIGNAL_WORDS
from swinggate.outputs.queue import PREFIX
from swinggate.outputs.sender import PIECE_BESIDE_HEALTH
from swinggate_common.units import parse_size
from swinggate_host.adapters.output import SerialOutput
from swinggate_host.adapters.wifi import plan_wifi, split_collector
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import HARDWARE, Call, Early, Name
from swinggate_host.model.parts import PlannedAdapter, PlannedChannel, PlannedOutput, PlannedSpool
from swinggate_host.model.settings import AdapterSettings, Duration, Period, Size
from swinggate_host.model.slots import in_slots
from swinggate_host.wire.description import AdapterInfo, Description

USUAL_QUEUE = 16 * 1024
SPOOLED_QUEUE, SHORT_QUEUE = 6 * 1024, 4 * 1024
MOST_SAMPLES_FOR_SHORT_QUEUE = 500  # a second. Any more, and a pause of the host would reach the flash
LARGEST_USUAL_FRAME = 1024
LONGEST_TIMER = Fraction(86400)
USUAL_PACE = Fraction(protocol.USUAL_PACE_MS, 1000)
USUAL_SNAPSHOT_INTERVAL = Fraction(2)
CLOSING_INTERVAL = Fraction(45)
ACK_MARGIN = Fraction(15, 2)  # a sound link asks for an ack this long before it would have to save
ONE_WAY_HELLO_INTERVAL = Fraction(60)
MOST_CHANNELS = 4096
GAUGES = {
    protocol.RESET_CAUSE: "reset_cause",
    protocol.FREE_HEAP: "free_heap",
    protocol.LONGEST_PASS_US: "longest_pass_us",
    protocol.QUEUE_SIZE: "queue_size",
    protocol.QUEUE_USED: "queue_used",
    protocol.DROPPED_FRAMES: "dropped_frames",
    protocol.NEXT_SEQUENCE: "next_sequence",
    protocol.REJECTED_COMMANDS: "rejected_commands",
    protocol.WIDENING_LEVEL: "level",
    protocol.SPOOL_SIZE: "spool_size",
    protocol.SPOOL_USED: "spool_used",
    protocol.SPOOL_AGE: "spool_age",
}
SPOOL_FOLDER = "/swinggate_spool"
LARGEST_SPOOL = 1 << 24
LARGEST_SPOOLED_QUEUE = 1 << 19  # a save adds the whole queue to one file, whose offsets have OFFSET_BITS
GATHERED_RUN, MOST_GATHERED = 8, 128  # points
SAVED_BY = Fraction(7, 8)  # of `save_interval`. The rest is for the last snapshot's age, and the wait for lulls

SpoolSize = Annotated[
    bool | int,
    BeforeValidator(lambda size: size if isinstance(size, bool) else parse_size(size)),
    WithJsonSchema({"type": ["string", "integer", "boolean"], "title": "size or boolean"}),
]


def _checked_collector(written: str) -> str:
    split_collector(written)
    return written


class Link(SerialOutput):
    """Frames for `swinggate collect`, from a fixed queue. A gateway file with no output gets one of these."""

    type: Literal["link"]
    port: Literal["usb", "uart", "wifi"] = "usb"  # type: ignore[assignment]
    """`usb` is the port that has the REPL. `wifi` takes its network and key from `secrets.toml`, beside this file."""
    collector: Annotated[str, AfterValidator(_checked_collector)] | None = None
    """For Wi-Fi: where `collect --listen` runs, by address or by name, such as `192.168.1.10:7700`."""
    queue: Annotated[Size, Field(ge=512, le=1 << 24)] | None = None
    """The RAM that holds frames. The default is 16KB. Beside a spool it is 6KB, or 4KB up to 500 samples a second."""
    spool: SpoolSize = True
    """The flash that holds frames through an outage. True is half of what is free, and false is none. It needs acks."""
    save_interval: Period = Fraction(60)
    """In an outage, the most that a power cut loses."""
    frame_size: Annotated[Size, Field(ge=32, le=8192)] | None = None
    """Smaller frames suit a noisy line, and larger ones are denser. The default is 1KB, or less for a small `queue`."""
    overflow: Literal["drop", "widen"] = "drop"
    """When queue and spool are full, the oldest frames go. `widen` first raises the doors' deviation as they fill."""
    max_widen: Literal[2, 4, 8, 16] = 16
    """How many times its configured size `widen` may make a deviation."""
    acks: bool = True
    """False is for a one-way line: each frame is sent once."""
    latency: Duration = Fraction(1, 10)
    """The least time between frames that are not full. Over 10s, it slows the time syncs too, for a metered line."""
    snapshot_interval: Period | None = None
    """How often the host is told what the doors and inventories hold. The default is 2s, or a longer `latency`."""
    health_interval: Period | None = None
    """How often the host is told the counters. The default is 10s, or a longer `latency`."""

    @property
    def pace(self) -> Fraction:
        """The time between the host's syncs. Whatever waits for a silent gateway or host goes by it."""
        return max(USUAL_PACE, self.latency)

    @property
    def between_snapshots(self) -> Fraction:
        return self.snapshot_interval or max(USUAL_SNAPSHOT_INTERVAL, self.latency)

    def plan_child(self, builder: Builder, group: str, channels: list[PlannedChannel]) -> None:
        spool = self._spool(builder)
        is_slow = sum(builder.rate_of(channel) for channel in channels) <= MOST_SAMPLES_FOR_SHORT_QUEUE
        queue = self.queue or ((SHORT_QUEUE if is_slow else SPOOLED_QUEUE) if spool else USUAL_QUEUE)
        frame_size = self.frame_size or (None if self.queue else LARGEST_USUAL_FRAME)
        if builder.target.replay:
            plan_capture(builder, channels, queue, frame_size).spool = spool
            return
        for key in ("latency", "save_interval", "snapshot_interval", "health_interval"):
            if (getattr(self, key) or 0) > LONGEST_TIMER:
                raise builder.error(key, "the longest is 24h. Shorten it.")
        frames = Call("swinggate.outputs.link.Link")
        stream = _plan_frames(builder, channels, frames, queue, frame_size, self.acks, self.pace)
        port, rate = self._open_port(builder, stream.output)
        stream.bytes_per_second = rate
        # An ack can wait behind a hello and a health report, as well as the frame itself.
        resend = 1 + (Fraction(3 * largest_payload(stream.frame_size, 0), rate) if rate else Fraction(0))
        milliseconds = [int(1000 * timer) for timer in in_slots(self._timers(resend, spool), timers.TIMERS)]

        def connect(_: str) -> None:
            assert stream.description
            arguments = port, self.acks, milliseconds, stream.description.health_numbers, self.port == "uart"
            stream.output.setup.insert(0, ("connect", arguments))

        builder.finishers.append(connect)
        if spool:
            _plan_spool(builder, stream, spool, resend, self.latency)
        if self.pace > USUAL_PACE:
            builder.features.add("WITH_METERING")
        # A fast link's blocks already bring runs of one channel.
        if (spool or self.pace > USUAL_PACE) and is_slow and 1 < len(channels) <= MOST_GATHERED // 2:
            builder.features.add("WITH_GATHERING")
            gathered = min(GATHERED_RUN * len(channels), MOST_GATHERED, queue // 32)
            stream.output.setup.append(("gathering", (Call("swinggate.core.points.Points", gathered),)))
        if self.overflow == "widen":
            builder.features.add("WITH_WIDENING")
            stream.output.setup.append(("widening", (self._doors(builder, channels), self.max_widen.bit_length() - 1)))

    def _timers(self, resend: Fraction, spool: PlannedSpool | None) -> dict[int, Fraction]:
        closing = min(CLOSING_INTERVAL, _probe_interval(spool)) if spool else CLOSING_INTERVAL
        # Only the next live frame shows that a piece was lost. If that may be long in coming, each piece needs its ack.
        is_followed = self.between_snapshots <= USUAL_SNAPSHOT_INTERVAL
        return {
            timers.LATENCY: self.latency,
            timers.RESEND: resend,
            timers.SNAPSHOT_INTERVAL: self.between_snapshots,
            timers.HEALTH_INTERVAL: self.health_interval or self.pace,
            timers.HELLO_INTERVAL: max(self.pace, 10 * resend, Fraction(0) if self.acks else ONE_WAY_HELLO_INTERVAL),
            timers.CLOSING_INTERVAL: closing if is_followed else Fraction(0),
            timers.PACE: self.pace,
        }

    def _open_port(self, builder: Builder, link: PlannedAdapter) -> tuple[Call | Name, int]:
        if self.port != "wifi":
            if self.collector:
                raise builder.error("collector", 'this is for Wi-Fi. Add port = "wifi", or remove it.')
            return self.open_port(builder, self.acks)
        self.refuse_uart_keys(builder)
        if not self.collector:
            raise builder.error(
                "collector", 'missing. Give the computer that runs `collect`, like "192.168.1.10:7700".'
            )
        if not self.acks:
            raise builder.error("acks", "Wi-Fi loses datagrams, so it needs acks. Remove this key.")
        return plan_wifi(builder, link, self.collector, self.pace - USUAL_PACE), 0

    def _spool(self, builder: Builder) -> PlannedSpool | None:
        if not (self.spool and self.acks) or builder.target.hosted:
            for key in sorted(self.model_fields_set & {"save_interval", "spool" if self.spool else ""}):
                lacks = "a hosted gateway has" if builder.target.hosted else "with `spool` or `acks` false there is"
                raise builder.error(key, f"{lacks} no spool. Remove this key.")
            return None
        if self.save_interval < 1:
            raise builder.error("save_interval", "the shortest is 1s. Lengthen it.")
        if (queue := self.queue or USUAL_QUEUE) > LARGEST_SPOOLED_QUEUE:
            raise builder.error("queue", "the longest beside a spool is 512KB. Shorten it, or add `spool = false`.")
        if self.spool is True:
            return PlannedSpool(0, self.save_interval)
        least, most = max(spool_files.SMALLEST, 2 * queue), LARGEST_SPOOL
        if not least <= self.spool <= most:
            raise builder.error("spool", f"it must be from {least // 1024}KB to {most >> 20}MB, or true or false.")
        return PlannedSpool(self.spool, self.save_interval)

    def _doors(self, builder: Builder, channels: list[PlannedChannel]) -> tuple[object, ...]:
        doors = list(dict.fromkeys(channel.maker for channel in channels if channel.maker and channel.description.door))
        if not doors:
            raise builder.error("overflow", "this output has no signal with a door to widen. Add a door.")
        if any(name == "widening" for adapter in builder.adapters for name, _ in adapter.setup):
            raise builder.error("overflow", "only one output can widen the doors. Use `drop` here.")
        return tuple(doors)


def wifi_collector(adapters: Iterable[AdapterSettings]) -> str | None:
    """The `collector` of the link among these that has the radio."""
    return next((each.collector for each in adapters if isinstance(each, Link) and each.collector), None)


def plan_capture(
    builder: Builder, channels: list[PlannedChannel], queue: int = USUAL_QUEUE, frame_size: int | None = None
) -> PlannedOutput:
    """What stands in for a serial output in a replay."""
    return _plan_frames(builder, channels, Call("swinggate.outputs.capture.Capture"), queue, frame_size, acks=False)


def _probe_interval(spool: PlannedSpool) -> Fraction:
    return max(spool.save_interval / 2, SAVED_BY * spool.save_interval - ACK_MARGIN)


def _plan_spool(
    builder: Builder, stream: PlannedOutput, spool: PlannedSpool, resend: Fraction, latency: Fraction
) -> None:
    """Its folder goes by the link's place among those with a spool, so a new name or port still finds it."""
    others = sum(bool(each.spool) for each in builder.streams)
    folder = f"{SPOOL_FOLDER}_{others + 1}" if others else SPOOL_FOLDER
    save = max(SAVED_BY * spool.save_interval, spool.save_interval / 2 + resend)
    # With a long latency, acks are that far apart, and one that is a little late is no outage.
    probe = max(_probe_interval(spool), latency * Fraction(17, 16))
    first_save = max(save, probe + resend, latency * Fraction(9, 8))
    waits = [int(1000 * timer) for timer in (probe, first_save, save)]
    stream.spool = spool
    builder.features |= {"WITH_SPOOL", "WITH_STALLS"}
    files = Call("swinggate.outputs.spool_files.SpoolFiles", HARDWARE, folder, spool.wanted)
    stream.output.setup.append(("spooling", (Call("swinggate.outputs.spool.Spool", stream.output, files, waits),)))


def _plan_frames(
    builder: Builder,
    channels: list[PlannedChannel],
    call: Call,
    queue: int,
    frame_size: int | None,
    acks: bool,
    pace: Fraction = USUAL_PACE,
) -> PlannedOutput:
    if len(channels) > MOST_CHANNELS:
        raise builder.error("signals", f"an output can send {MOST_CHANNELS} signals at most. Select fewer.")
    size = frame_size or min(LARGEST_USUAL_FRAME, max(128, queue // 16))
    entries = max(channel.description.entries for channel in channels)
    largest = largest_payload(size, entries)
    if queue < largest + PREFIX:
        raise builder.error("queue", f"it must hold a frame, which can be {largest + PREFIX} bytes here. Enlarge it.")
    output = builder.add_adapter(call)
    stream = PlannedOutput(output, channels, queue, size)
    number = len(builder.streams)
    builder.streams.append(stream)

    def finish(digest: str) -> None:
        adapters = builder.running_adapters()
        stream.description = Description(
            builder.gateway_name,
            builder.board_name,
            digest,
            f"{output.name}.{number}"
            if sum(each.output.name == output.name for each in builder.streams) > 1
            else output.name,
            int(builder.tick * 10**9),
            acks,
            [channel.description for channel in channels],
            [AdapterInfo(adapter.name, adapter.role, adapter.type, adapter.counters) for adapter in adapters],
            builder.target.origin_ns,
            in_slots(GAUGES, protocol.GAUGES),
            acks and bool(stream.spool),
            int(1000 * pace),
        )
        packed = stream.description.pack()
        taken = [
            (channel.number, channel.description.period, int(bool(channel.description.door))) for channel in channels
        ]
        hello = 90 + sum(5 + 4 * ANCHOR_WORDS * has_door for *_, has_door in taken) + len(packed)
        texts = 2 * LONGEST_NOTE * len(adapters)
        health = 6 * stream.description.health_numbers + texts + PIECE_BESIDE_HEALTH
        payload = max(largest, hello, health, LONGEST_LABEL)
        encoder = Call("swinggate.outputs.encoder.Encoder", len(builder.channels), taken, size, entries)
        call.arguments = (
            HARDWARE,
            number,
            packed,
            Early(encoder, 4 * SIGNAL_WORDS * len(taken)),
            Early(Call("swinggate.outputs.queue.Queue", queue), queue),
            Call("swinggate.outputs.wire.Wire", payload),
        )

    builder.finishers.append(finish)
    return stream
