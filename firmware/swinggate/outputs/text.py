"""One line of JSON or CSV for each point, for tools that cannot ack.

Lines wait in a fixed queue, which drops the oldest. The line being sent has left the queue, so it is never cut.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import Adapter
from swinggate.core.entries import RESERVED, looks_reserved, name_end
from swinggate.core.points import (
    CATEGORY,
    CHANNEL,
    ENTRY_KEY,
    ENTRY_KIND,
    FLAGS,
    LEVEL_SHIFT,
    POINT_ERA,
    POINT_TICK,
    RECORD,
    RECORDS,
    REPORT,
    TOTAL,
    USED,
    VALUE,
)
from swinggate.maths.decades import DECADE_SHIFT
from swinggate.maths.integers import SMALL, words
from swinggate.outputs.queue import PREFIX, Queue
from swinggate.outputs.spelling import MOST_DIGITS, append, decimal, escaped, is_formula
from swinggate.quality import BAD
from swinggate.shim import const, ptr32, start_up

if TYPE_CHECKING:
    from swinggate.core.clock import Clock
    from swinggate.core.points import Points
    from swinggate.ports import Port

_LINES_A_PASS = const(8)

# A channel. For a report, its value is described as that of its categories.
NAME = const(0)
LABELS = const(1)
BIAS_SIGN = const(2)
SCALES = const(3)  # by the door's level, then for steps with no grid; none for a label
TOTAL_SCALE = const(4)
AMOUNT_SCALE = const(5)
CHANNEL_PARTS = const(6)

# A format: what stands before each field, and at the end.
_TIME = const(0)
_SIGNAL = const(1)
_VALUE = const(2)
_QUALITY = const(3)
_END = const(4)
_NO_VALUE = const(5)
_HEADING = const(6)
_JSON = (b'{"time":', b',"signal":"', b'","value":', b',"quality":"', b'"}\n', b"null", b"")
_CSV = (b"", b',"', b'",', b",", b"\n", b"", b"time,signal,value,quality\n")


class Text(Adapter):
    def __init__(self, port: Port, clock: Clock, is_json: bool, queue: int, longest: int) -> None:
        super().__init__(1)
        self.port = port
        port.pad_with(32)  # spaces, which then lead the next line
        self.clock = clock
        self.is_json = int(is_json)
        self.format = _JSON if is_json else _CSV
        self.queue = Queue(queue)
        self.digits = bytearray(MOST_DIGITS)
        self.word = words(1)
        self.line = bytearray(longest)
        self.at = 0
        self.sending = bytearray(longest)
        self.written = 0
        self.told = 0  # how many dropped lines the stream has mentioned
        self._put(self.format[_HEADING])
        self.length = append(self.sending, 0, self.line, 0, self.at)

    @start_up
    def describe(self, channels: dict[int, Any], time_scale: Any, count_scale: Any, flags: tuple[bytes, ...]) -> None:
        self.channels = channels
        self.time_scale = time_scale
        self.count_scale = count_scale
        self.flag_names = flags  # by bit

    def write(self, points: Points) -> None:
        records = points.records
        at = RECORDS
        while at < records[USED]:
            channel = self.channels.get(records[at + CHANNEL])
            last = at + records[at + VALUE] * RECORD if records[at + FLAGS] & REPORT else at
            if channel and last == at:
                self._point(channel, records, at)
            elif channel:
                for entry in range(at + RECORD, last + RECORD, RECORD):
                    self._entry(channel, records, at, entry)
            at = last + RECORD
        self.counters[0] = self.queue.dropped

    def fullness(self) -> int:
        return self.queue.used * 100 // self.queue.size

    def poll(self) -> None:
        for _ in range(_LINES_A_PASS):
            if self.written == self.length and not self._take_line():
                return
            self.written += self.port.write(self.sending, self.written, self.length - self.written)
            if self.written < self.length:
                return

    def may_sleep_ms(self) -> int:
        return self.port.may_sleep_ms(self.written < self.length or self.queue.frames > 0)

    def _take_line(self) -> bool:
        queue = self.queue
        if not queue.frames:
            return False
        self.written = self.length = 0
        if queue.dropped != self.told:
            # The notice goes with the next line, or a line that is too slow would carry nothing but notices.
            self._notice()
            self.length = append(self.sending, 0, self.line, 0, self.at)
        size = len(queue.ring)
        start = (queue.oldest + PREFIX) % size
        stop = start + queue.word_at(queue.oldest)
        self.length = append(self.sending, self.length, queue.ring, start, min(stop, size))
        self.length = append(self.sending, self.length, queue.ring, 0, stop - size)
        queue.free()
        return True

    def _notice(self) -> None:
        word = self.word
        word[0] = self.clock.tick
        self._begin(self.clock.era, word, 0, b"(dropped)")
        word[0] = (self.queue.dropped - self.told) & SMALL
        self.told = self.queue.dropped
        self._put(self.format[_VALUE])
        self._number(self.count_scale, 0, word, 0)
        self._put(self.format[_QUALITY])
        self._put(b"lost")
        self._put(self.format[_END])

    def _point(self, channel: Any, records: ptr32, at: int) -> None:
        flags = records[at + FLAGS]
        self._begin(records[at + POINT_ERA], records, at + POINT_TICK, channel[NAME])
        self._put(self.format[_VALUE])
        if flags & BAD:
            self._put(self.format[_NO_VALUE])
        elif channel[LABELS]:
            labels, index = channel[LABELS], records[at + VALUE]
            self._put(b'"')
            self._field(labels.text, labels.start(index), labels.start(index + 1))
            self._put(b'"')
        else:
            # Decades lie above the level, so they choose the last.
            scale = channel[SCALES][min(flags >> LEVEL_SHIFT, len(channel[SCALES]) - 1)]
            self._number(scale, channel[BIAS_SIGN], records, at + VALUE, flags >> DECADE_SHIFT)
        self._finish(flags & (REPORT - 1))

    def _entry(self, channel: Any, records: ptr32, report: int, at: int) -> None:
        self._begin(records[report + POINT_ERA], records, report + POINT_TICK, channel[NAME])
        self._put(b".")
        kind, labels = records[at + ENTRY_KIND], channel[LABELS]
        if kind != CATEGORY:
            self._put(RESERVED[kind])
        elif labels:
            start, stop = labels.start(records[at + ENTRY_KEY]), labels.start(records[at + ENTRY_KEY] + 1)
            if looks_reserved(labels.text, start, stop):
                self._put(b"\\\\" if self.is_json else b"\\")
            self.at = escaped(self.line, self.at, labels.text, start, name_end(labels.text, start, stop), self.is_json)
        elif channel[SCALES]:
            self._number(channel[SCALES][0], channel[BIAS_SIGN], records, at + ENTRY_KEY)
        else:
            self._put(b"true" if records[at + ENTRY_KEY] else b"false")
        self._put(self.format[_VALUE])
        self._number(channel[TOTAL_SCALE if kind == TOTAL else AMOUNT_SCALE], 0, records, at + VALUE)
        self._finish(0)

    def _begin(self, era: int, source: ptr32, tick_at: int, name: Any) -> None:
        self.at = 0
        self._put(self.format[_TIME])
        self._number(self.time_scale, era, source, tick_at)
        self._put(self.format[_SIGNAL])
        self._field(name, 0, len(name))

    def _finish(self, flags: int) -> None:
        self._put(self.format[_QUALITY])
        if not flags:
            self._put(b"good")
        bit = 0
        while flags:
            if flags & 1:
                self._put(self.flag_names[bit])
                self._put(b"|" if flags > 1 else b"")
            flags >>= 1
            bit += 1
        self._put(self.format[_END])
        self.queue.push(self.line, self.at, 1)

    def _put(self, text: Any) -> None:
        self.at = append(self.line, self.at, text, 0, len(text))

    def _field(self, text: bytearray, start: int, stop: int) -> None:
        if not self.is_json and is_formula(text, start, stop):
            self._put(b"'")
        self.at = escaped(self.line, self.at, text, start, stop, self.is_json)

    def _number(self, scale: bytearray, top: int, source: ptr32, at: int, decades: int = 0) -> None:
        self.at = decimal(self.line, self.at, self.digits, scale, top, source, at, decades)
