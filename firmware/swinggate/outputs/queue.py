"""A fixed ring of frames, in RAM.

Contract: frames are numbered in order, and leave only from the oldest end: by `ack` or `free`, or by `push`, which
drops as many as it must to make room. The cursor never points at a frame that has left. Nothing here allocates.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.maths.integers import copy_bytes, wrapping_add
from swinggate.outputs.protocol import SEQUENCE_MASK
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.outputs.wire import Wire

PREFIX = const(4)  # before each frame: its length and its record count, two bytes each


class Queue:
    def __init__(self, size: int) -> None:
        self.ring = bytearray(size)
        self.size = size
        self.oldest = 0  # its place in the ring
        self.used = 0
        self.frames = 0
        self.sequence = 0  # of the oldest
        self.cursor = 0
        self.sent = 0  # frames before the cursor
        self.dropped = 0  # in all, wrapping at SMALL
        self.dropped_to = self.acked_to = 0  # the sequence numbers after the last frame dropped, and the last acked

    def push(self, frame: bytearray, length: int, records: int) -> None:
        ring, size = self.ring, self.size
        while self.used + PREFIX + length > size:
            self.free()
            self.dropped = wrapping_add(self.dropped, 1)
            self.dropped_to = self.sequence
        at = self.oldest + self.used
        ring[at % size] = length & 255
        ring[(at + 1) % size] = length >> 8
        ring[(at + 2) % size] = records & 255
        ring[(at + 3) % size] = records >> 8
        at = (at + PREFIX) % size
        fits = min(length, size - at)
        copy_bytes(ring, at, frame, 0, fits)
        copy_bytes(ring, 0, frame, fits, length - fits)
        self.used += PREFIX + length
        self.frames += 1

    def free(self) -> None:
        """Removes the oldest frame."""
        taken = PREFIX + self.word_at(self.oldest)
        self.oldest = (self.oldest + taken) % self.size
        self.used -= taken
        self.frames -= 1
        self.sequence = (self.sequence + 1) & SEQUENCE_MASK
        if self.sent:
            self.sent -= 1
        else:
            self.cursor = self.oldest

    def ack(self, wanted: int) -> bool:
        """Frees every frame before this sequence number. False if that is none, or a number not yet given."""
        if not 0 < (wanted - self.sequence) & SEQUENCE_MASK <= self.frames:
            return False
        self.acked_to = wanted & SEQUENCE_MASK
        while self.sequence != self.acked_to:
            self.free()
        return True

    def send(self, wire: Wire) -> None:
        """Adds the cursor's frame to the wire: its sequence number, its count of records and its payload."""
        start = (self.cursor + PREFIX) % self.size
        stop = start + self.word_at(self.cursor)
        wire.number((self.sequence + self.sent) & SEQUENCE_MASK)
        wire.number(self.word_at(self.cursor + 2))
        wire.add(self.ring, start, min(stop, self.size))
        wire.add(self.ring, 0, stop - self.size)
        self.cursor = stop % self.size
        self.sent += 1

    def pass_over(self) -> None:
        """Counts every frame as sent."""
        self.cursor = (self.oldest + self.used) % self.size
        self.sent = self.frames

    def rewind(self) -> None:
        self.cursor = self.oldest
        self.sent = 0

    def next_sequence(self) -> int:
        return (self.sequence + self.frames) & SEQUENCE_MASK

    def word_at(self, at: int) -> int:
        ring = self.ring
        return ring[at % len(ring)] | ring[(at + 1) % len(ring)] << 8
