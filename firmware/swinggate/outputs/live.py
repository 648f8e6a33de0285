"""Builds live frames, which say only what is new: in the open frame, in the health, and in the snapshot.

Contract: they make a chain. Each is told by how it differs from those before, and its CRC starts from the last one's,
so a host that has missed one can misread none. After `restart`, the next stands alone, and starts a new chain.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import LONGEST_NOTE
from swinggate.core.clock import TICK_MASK
from swinggate.core.features import WITH_SPOOL
from swinggate.core.points import CHANNEL, RECORD, RECORDS, USED
from swinggate.maths.integers import copy_words, words
from swinggate.outputs.encoder_state import CHANNELS, LENGTH, RECORD_COUNT, SIZE
from swinggate.outputs.protocol import (
    CLOSES,
    DROPPED_FRAMES,
    FAILED,
    FREE_HEAP,
    GAUGES,
    HAS_HEALTH,
    HAS_PIECE,
    LIVE,
    LONGEST_PASS_US,
    NEXT_SEQUENCE,
    QUEUE_SIZE,
    QUEUE_USED,
    REJECTED_COMMANDS,
    RESET_CAUSE,
    SEQUENCE_MASK,
    STARTS,
    WIDENING_LEVEL,
)
from swinggate.outputs.snapshot_model import (
    ENDED_TICK,
    LONGEST_RECORD,
    NEXT_NUMBER,
    NEXT_TICK,
    SIGNAL_WORDS,
    SIGNALS,
    describe,
)
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.outputs.link import Link

_PARTS_A_FRAME = const(16)  # of a snapshot, so that a long one never holds up the loop
_HEAD = const(16)  # bytes, at most, of a frame that has nothing in it yet
_ENTRY = const(12)  # and of a report's entry, with its share of the stuffing


class Live:
    def __init__(self, link: Link, health_numbers: int) -> None:
        self.link = link
        self.wire = link.wire
        self.first_health = SIGNALS + SIGNAL_WORDS * link.encoder.signals()
        self.told = words(self.first_health + health_numbers)  # what the host has of the snapshot, and of the health
        self.gauges = [0] * GAUGES
        self.previewing = self.part = 0  # the adapter that a snapshot has reached, from 1; 0 between snapshots
        self.at = self.changed_at = 0  # in `told`, while it puts the health
        self.restart()

    def restart(self) -> None:
        self.seed = 0
        self.length = self.records = 0  # of the open frame, that the host has

    def build(self, contents: int, with_snapshot: bool, sequence: int) -> int:
        """`contents` are bits of its kind, and `sequence` is the open frame's. Returns 0 if there is nothing to say.

        While the host has part of the open frame, even an empty one goes, since it shows whether any was missed.
        """
        wire, told = self.wire, self.told
        if self.seed:
            wire.begin(LIVE | contents, self.seed)
        else:
            told[0] = 0
            copy_words(told, 1, told, 0, len(told) - 1)
            wire.begin(LIVE | STARTS | contents, self.link.seed)
            wire.number(sequence & SEQUENCE_MASK)
        if contents & HAS_PIECE:
            self._put_piece()
        if contents & HAS_HEALTH:
            self._put_health()
        if not ((with_snapshot and self._put_snapshot()) or contents or self.records):
            return 0
        if contents & CLOSES:
            self.restart()
        length = wire.end()
        self.seed = wire.next_seed()
        return length

    def _put_piece(self) -> None:
        """A carry may have reached the bytes that the host has. It can do so only once, so their last bit tells."""
        encoder = self.link.encoder
        frame, length, records = encoder.frame, encoder.state[LENGTH], encoder.state[RECORD_COUNT]
        last_bit = frame[self.length - 1] & 1 if self.length else 0
        ending = encoder.ending()
        frame[length] = ending & 255
        self.wire.number((records - self.records) << 2 | last_bit << 1 | ending >> 8)
        self.wire.text(frame, self.length, length + 1)
        self.length, self.records = length, records

    def _put_health(self) -> None:
        link, gauges = self.link, self.gauges
        hardware, queue, adapters = link.hardware, link.queue, link.router.adapters
        gauges[RESET_CAUSE] = hardware.reset_cause
        gauges[FREE_HEAP] = hardware.free_heap()
        gauges[LONGEST_PASS_US] = link.router.gateway.longest_pass_us
        gauges[QUEUE_SIZE] = queue.size
        gauges[QUEUE_USED] = queue.used + link.encoder.state[LENGTH]
        gauges[DROPPED_FRAMES] = queue.dropped
        gauges[NEXT_SEQUENCE] = queue.next_sequence()
        gauges[REJECTED_COMMANDS] = link.commands.rejected
        gauges[WIDENING_LEVEL] = link.level
        if WITH_SPOOL and link.spool:
            link.spool.report(gauges)
        self.at = self.changed_at = self.first_health - 1
        self._put_change(hardware.clock.era)
        self._put_change(hardware.clock.tick)
        self._put_change(0 if link.acks else hardware.clock.spare_us)  # a one-way line's times come from this
        for gauge in gauges:
            self._put_change(gauge)
        for adapter in adapters:
            self._put_change(FAILED if adapter.retrying else int(adapter.running))
            self._put_change(adapter.errors)
            self._put_change(adapter.processed)
            self._put_change(adapter.skipped)
            for counter in range(adapter.counter_count):
                self._put_change(adapter.counters[counter])
            self._put_change(min(adapter.note_length, LONGEST_NOTE))
            self._put_change(len(adapter.error))
        self.wire.number(0)
        for adapter in adapters:
            if adapter.note_length or adapter.error:
                self.wire.add(adapter.note, 0, min(adapter.note_length, LONGEST_NOTE))
                self.wire.add(adapter.error, 0, len(adapter.error))

    def _put_change(self, number: int) -> None:
        self.at = at = self.at + 1
        if change := number ^ self.told[at]:
            self.told[at] = number
            self.wire.number(at - self.changed_at)
            self.wire.number(change)
            self.changed_at = at

    def _put_snapshot(self) -> bool:
        """Its next few parts, each of which stands alone. Returns whether they had any record."""
        wire, told, router = self.wire, self.told, self.link.router
        records, encoder = router.points.records, self.link.encoder.state
        began, parts = wire.length(), 0
        self.previewing = self.previewing or 1
        while self.previewing:
            adapter = router.adapters[self.previewing - 1]
            if not (adapter.running and adapter.preview(self.part)):
                self.previewing = (self.previewing + 1) % (len(router.adapters) + 1)
                self.part = 0
                continue
            used, length = records[USED], wire.length()
            room = min(len(wire.buffer) - 2 * LONGEST_RECORD - used // RECORD * _ENTRY, encoder[SIZE])
            if parts == _PARTS_A_FRAME or length > max(room, _HEAD):
                records[USED] = RECORDS
                break
            for at in range(RECORDS, used, RECORD):
                if records[at + CHANNEL] >= 0:
                    is_taken = encoder[CHANNELS + records[at + CHANNEL]]  # and so are any entries after it
                if is_taken and wire.length() + LONGEST_RECORD < len(wire.buffer):
                    wire.add(wire.scratch, 0, describe(told, records, at, encoder, wire.scratch))
            records[USED] = RECORDS
            self.part += 1
            parts += 1
        if wire.length() == began:
            return False
        # The next is expected as long after this one as this was after the last.
        tick = told[NEXT_TICK]
        told[NEXT_TICK] = (2 * tick - told[ENDED_TICK]) & TICK_MASK
        told[ENDED_TICK] = tick
        told[NEXT_NUMBER] = 0
        return True
