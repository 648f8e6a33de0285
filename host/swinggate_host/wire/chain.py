"""Reads live frames, each of which says only what has changed: the mirror of the firmware's `outputs/live.py`."""

from array import array
from collections import Counter

from swinggate.core.clock import TICK_MASK
from swinggate.core.points import REPORT
from swinggate.maths.integers import SMALL
from swinggate.outputs.protocol import HAS_TICK, HEAD_BITS, HEAD_VALUE_BITS, IN_FULL, IS_FOLLOWED, SEQUENCE_MASK
from swinggate.quality import BAD
from swinggate_host.wire.description import Description
from swinggate_host.wire.fields import Fields, ticks_of
from swinggate_host.wire.payload import LOST, NOT_AN_ENTRY

LONGEST_PAYLOAD = 1 << 20


class Chain:
    """What one boot's live frames have said, since the one that started it. It is no use after a method has raised."""

    def __init__(self, seed: int, description: Description, sequence: int) -> None:
        self.seed = seed  # the boot's
        self.description = description
        self.next_seed = 0  # from which the next frame's CRC starts
        self.sequence = sequence  # of the open frame
        self.records = 0
        self.payload = b""  # as if it had been finished after those records
        self._unfinished = b""
        self._health = [0] * description.health_numbers
        self._counts = [0] * len(description.channels)
        self._values = [0] * len(description.channels)
        self._era = self._tick = self._ended_tick = self._flags = 0

    def read_piece(self, fields: Fields) -> None:
        head, news = fields.number(), fields.counted()
        known = self._unfinished
        if known and (known[-1] ^ head >> 1) & 1:
            known = _carried(known)
        self._unfinished = known + news[:-1]
        if len(self._unfinished) > LONGEST_PAYLOAD:
            raise ValueError("a frame is never closed")
        self.payload = (_carried(self._unfinished) if head & 1 else self._unfinished) + news[-1:]
        self.records += head >> 2

    def close(self) -> None:
        self.sequence = (self.sequence + 1) & SEQUENCE_MASK
        self.records, self.payload, self._unfinished = 0, b"", b""

    def read_health(self, fields: Fields) -> list[int]:
        """All of its numbers. Its texts are still to be read."""
        at = -1
        while step := fields.number():
            at += step
            self._health[at] ^= fields.number()
        return self._health

    def read_snapshot(self, fields: Fields) -> "array[int]":
        """Its rows, as `decode_payload` gives them. Serials wrap, as counts do."""
        rows, number = array("q"), 0
        earlier: Counter[int] = Counter()  # points of each channel
        while fields.has_more:
            head = fields.byte()
            kept, sign = head & IN_FULL, 0
            if kept == IN_FULL:
                number, kept, era = fields.number(), fields.number(), fields.number()
                self._era = era >> 1 ^ -(era & 1)
                self._flags, sign = divmod(fields.number(), 2)
            tick = self._tick ^ (fields.number() if head & HAS_TICK else 0)
            change = (head & 127) >> HEAD_BITS | (fields.number() << HEAD_VALUE_BITS if head & 128 else 0)
            if change >> 31 or self._flags >= LOST:
                raise ValueError("no board has such a point")
            self._values[number] ^= change ^ -sign
            self._counts[number] = (self._counts[number] + kept) & SMALL
            point = number, self._counts[number] + earlier[number], ticks_of(self._era, tick, self.description)
            value = 0 if self._flags & BAD else self._values[number]
            rows.extend((*point, value, self._flags, NOT_AN_ENTRY, 0))
            if self._flags & REPORT:
                if not 0 <= value <= self.description.channels[number].entries:
                    raise ValueError("a report is too long")
                for _ in range(value):
                    (kind, sign), key = divmod(fields.number(), 2), fields.number()
                    rows.extend((*point, fields.number(), self._flags, kind, key ^ -sign))
            earlier[number] += 1
            if not head & IS_FOLLOWED:
                self._tick, number = tick, number + 1
        self._tick, self._ended_tick = (2 * self._tick - self._ended_tick) & TICK_MASK, self._tick
        return rows


def _carried(content: bytes) -> bytes:
    return (int.from_bytes(content) + 1).to_bytes(len(content))
