"""An output of frames: points go through the encoder into the queue, and from there to the wire."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.points import RECORDS
from swinggate.maths.integers import SMALL
from swinggate.outputs.encoder import encode
from swinggate.outputs.encoder_state import ANCHOR_WORDS, LENGTH, RECORD_COUNT
from swinggate.outputs.protocol import DATA, HELLO, LABEL, OLDEST_DATA, SEQUENCE_MASK, VERSION

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware
    from swinggate.core.points import Points
    from swinggate.outputs.encoder import Encoder
    from swinggate.outputs.queue import Queue
    from swinggate.outputs.wire import Wire


class FrameOutput(Adapter):
    """Each `build_` method leaves one frame in the wire's buffer and returns its length. A subclass says when."""

    def __init__(
        self, hardware: Hardware, number: int, description: bytes, encoder: Encoder, queue: Queue, wire: Wire
    ) -> None:
        super().__init__()
        self.hardware = hardware
        self.seed = (hardware.boot ^ number << 24) & SMALL or 1
        self.description = description
        self.encoder = encoder
        self.queue = queue
        self.wire = wire
        self.runtime = 0  # the spool's, when this boot began
        self.labels_sent: list[int] = []

    def start(self) -> None:
        if not self.labels_sent:
            self.labels_sent = [0] * len(self.router.gateway.labels)

    def write(self, points: Points) -> None:
        encoder, at = self.encoder, RECORDS
        while at := encode(encoder.state, points.records, encoder.frame, at):
            self.seal()

    def flush(self) -> None:
        self.seal()

    def seal(self) -> None:
        """Moves the open frame to the queue."""
        encoder = self.encoder
        if encoder.state[RECORD_COUNT]:
            encoder.finish()
            self.queue.push(encoder.frame, encoder.state[LENGTH], encoder.state[RECORD_COUNT])
            encoder.reset()

    def build_hello(self, closing: bool = False, spooled: int = 0) -> int:
        """`spooled` is the bytes in flash that come before the queue's frames."""
        wire, encoder, queue = self.wire, self.encoder, self.queue
        hardware = self.hardware
        wire.begin(HELLO, 0)
        wire.number(VERSION)
        wire.number(self.seed)
        wire.number(hardware.boot)
        wire.number(int(closing))
        wire.number(queue.next_sequence())
        wire.text(hardware.unique_id, 0, len(hardware.unique_id))
        wire.number(encoder.signals())
        for number in range(encoder.signals()):
            wire.number(encoder.count_of(number))
        wire.add(self.description, 0, len(self.description))
        wire.number(queue.sequence)
        wire.number((queue.sequence - queue.acked_to) & SEQUENCE_MASK)
        wire.number((queue.sequence - queue.dropped_to) & SEQUENCE_MASK)
        for number in range(encoder.signals()):
            if anchor := encoder.anchor_of(number):
                wire.add_words(encoder.state, anchor, ANCHOR_WORDS)
        wire.number(spooled)
        wire.number(self.runtime)
        for table in range(len(self.labels_sent)):
            self.labels_sent[table] = 0
        return wire.end()

    def build_label(self) -> int:
        """The next label not sent since the hello, or 0. Labels go ahead of the points that use them."""
        wire, sent = self.wire, self.labels_sent
        for table in range(len(sent)):
            labels, index = self.router.gateway.labels[table], sent[table]
            if index < labels.count():
                sent[table] = index + 1
                wire.begin(LABEL, self.seed)
                wire.number(table)
                wire.number(index)
                wire.add(labels.text, labels.start(index), labels.start(index + 1))
                return wire.end()
        return 0

    def build_data(self) -> int:
        """The frame at the queue's cursor, which then moves on."""
        self.wire.begin(DATA if self.queue.sent else OLDEST_DATA, self.seed)
        self.queue.send(self.wire)
        return self.wire.end()
