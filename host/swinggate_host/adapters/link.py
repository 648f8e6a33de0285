from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field

from swinggate.core.adapter import LONGEST_NOTE
from swinggate.core.labels import LONGEST_LABEL
from swinggate.outputs import link, protocol
from swinggate.outputs.encoder import largest_payload
from swinggate.outputs.encoder_state import ANCHOR_WORDS, SIGNAL_WORDS
from swinggate.outputs.queue import PREFIX
from swinggate_host.adapters.output import SerialOutput
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import HARDWARE, Call, Early
from swinggate_host.model.parts import PlannedChannel, PlannedOutput
from swinggate_host.model.settings import Duration, Period, Size
from swinggate_host.model.slots import in_slots
from swinggate_host.wire.description import AdapterInfo, Description

USUAL_QUEUE = 16 * 1024
LARGEST_USUAL_FRAME = 1024
LONGEST_TIMER = Fraction(86400)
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
}


class Link(SerialOutput):
    """Frames for `swinggate collect`, from a fixed queue. A gateway file with no output gets one of these."""

    type: Literal["link"]
    queue: Annotated[Size, Field(ge=512, le=1 << 24)] = USUAL_QUEUE
    """The bytes of frames that it holds through an outage."""
    frame_size: Annotated[Size, Field(ge=32, le=8192)] | None = None
    """Smaller frames suit a noisy line, and larger ones are denser. The default is 1KB, or a sixteenth of the queue."""
    overflow: Literal["drop", "widen"] = "drop"
    """A full queue drops its oldest frames. `widen` first raises the doors' deviation as the queue fills."""
    max_widen: Literal[2, 4, 8, 16] = 16
    """How many times its configured size `widen` may make a deviation."""
    acks: bool = True
    """False is for a one-way line: each frame is sent once."""
    latency: Duration = Fraction(1, 10)
    """The least time between frames that are not full. Longer saves bytes on a slow line."""
    snapshot_interval: Period = Fraction(2)
    """How often the host is told what the doors and inventories hold."""
    health_interval: Period = Fraction(10)
    """How often the host is told the counters."""

    def plan_child(self, builder: Builder, group: str, channels: list[PlannedChannel]) -> None:
        if builder.target.replay:
            plan_capture(builder, channels, self.queue, self.frame_size)
            return
        for key in ("latency", "snapshot_interval", "health_interval"):
            if getattr(self, key) > LONGEST_TIMER:
                raise builder.error(key, "the longest is 24h. Shorten it.")
        port, rate = self.open_port(builder, self.acks)
        frames = Call("swinggate.outputs.link.Link")
        stream = _plan_frames(builder, channels, frames, self.queue, self.frame_size, self.acks)
        stream.bytes_per_second = rate
        # An ack can wait behind a hello and a health report, as well as the frame itself.
        resend = 1 + (Fraction(3 * largest_payload(stream.frame_size, 0), rate) if rate else 0)
        hello = max(10 if self.acks else 60, 10 * resend)
        timers = {
            link.LATENCY: self.latency,
            link.RESEND: resend,
            link.SNAPSHOT_INTERVAL: self.snapshot_interval,
            link.HEALTH_INTERVAL: self.health_interval,
            link.HELLO_INTERVAL: hello,
        }
        milliseconds = [int(1000 * timer) for timer in in_slots(timers, link.TIMERS)]
        stream.output.setup.append(("connect", (port, self.acks, milliseconds)))
        if self.overflow == "widen":
            builder.features.add("WITH_WIDENING")
            stream.output.setup.append(("widening", (self._doors(builder, channels), self.max_widen.bit_length() - 1)))

    def _doors(self, builder: Builder, channels: list[PlannedChannel]) -> tuple[object, ...]:
        doors = list(dict.fromkeys(channel.maker for channel in channels if channel.maker and channel.description.door))
        if not doors:
            raise builder.error("overflow", "this output has no signal with a door to widen. Add a door.")
        if any(name == "widening" for adapter in builder.adapters for name, _ in adapter.setup):
            raise builder.error("overflow", "only one output can widen the doors. Use `drop` here.")
        return tuple(doors)


def plan_capture(
    builder: Builder, channels: list[PlannedChannel], queue: int = USUAL_QUEUE, frame_size: int | None = None
) -> None:
    """What stands in for a serial output in a replay."""
    _plan_frames(builder, channels, Call("swinggate.outputs.capture.Capture"), queue, frame_size, acks=False)


def _plan_frames(
    builder: Builder, channels: list[PlannedChannel], call: Call, queue: int, frame_size: int | None, acks: bool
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
        )
        packed = stream.description.pack()
        taken = [
            (channel.number, channel.description.period, int(bool(channel.description.door))) for channel in channels
        ]
        hello = 80 + sum(5 + 4 * ANCHOR_WORDS * has_door for *_, has_door in taken) + len(packed)
        health = (
            19 + 5 * protocol.GAUGES + sum(18 + 5 * len(adapter.counters) + 2 * LONGEST_NOTE for adapter in adapters)
        )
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
