"""Moves a link's queue to flash while acks are overdue, and sends it from there. docs/spool.md gives the reasons.

A file stands alone: a hello, labels and frames, and then a draft of the open frame and a snapshot. The board never
reads those. It sends a file's bytes in pieces, so it needs to know nothing of the boot or the plan that wrote them.

The *runtime* is in tenths of a second. It runs on from the last save of the boot before, so it dates earlier boots.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import LONGEST_NOTE, TIMERS_MS
from swinggate.core.clock import TICK_MASK
from swinggate.core.features import WITH_GATHERING
from swinggate.maths.integers import SMALL, wrapping_add
from swinggate.outputs.encoder_state import RECORD_COUNT, SIZE
from swinggate.outputs.frames import FrameOutput
from swinggate.outputs.protocol import (
    CLOSES,
    FILE_MASK,
    HAS_PIECE,
    OFFSET_BITS,
    SPOOL_AGE,
    SPOOL_SIZE,
    SPOOL_USED,
    SPOOLED,
)
from swinggate.outputs.spool_files import BLOCK, file_size
from swinggate.shim import const

if TYPE_CHECKING:
    from collections.abc import Iterator

    from swinggate.outputs.link import Link
    from swinggate.outputs.spool_files import SpoolFiles

# Flash bears 100,000 erases. To last ten years, with a tenth to spare, each block must rest this long after one.
REST = const(35_000)
MOST_DEBT = const(30 * 864_000)  # how far ahead of that an outage may wear it: a month
SAVE_BYTES = const(3 * BLOCK // 2)  # what a save erases beyond its frames
_LULL_WAIT_MS = const(5000)  # within a save, which holds up the link
_READ_AT = const(64)  # in the wire's buffer, so far ahead that a piece's head and stuffing never catch up
_TENTHS_AN_ERA = const((TICK_MASK + 1) // 100)


class Spool(FrameOutput):
    """It shares the link's encoder, queue and wire."""

    def __init__(self, link: Link, files: SpoolFiles, timers: list[int]) -> None:
        """The timers run from when all was last safe: until it asks for an ack, starts to save, and saves again."""
        super().__init__(link.hardware, 0, link.description, link.encoder, link.queue, link.wire)
        self.link = link
        self.seed = link.seed
        self.files = files
        self.read_into = memoryview(link.wire.buffer)[_READ_AT:]
        self.probe_ms, self.first_save_ms, self.save_ms = timers
        self.runtime = link.runtime = files.runtime
        self.safe_at = 0  # when the host or the flash last had all that there was
        self.safe_since = self.debt_since = self.since = self.runtime
        self.debt = min(files.debt, MOST_DEBT)
        self.steps: Iterator[None] | None = None  # of the save in hand
        self.is_due = self.is_saving = False
        self.stepped_at = 0
        self.failures = self.resting = 0  # in a row, and the intervals until the next try
        self.acked = self.cursor = 0  # in the first file
        self.backlog = files.waiting  # bytes that the queue's frames must wait behind
        self.follows_drop = 2 * (files.used + link.queue.size + BLOCK) > files.size  # a guess, after a restart

    def start(self) -> None:
        super().start()
        if stdin := self.hardware.stdin:
            stdin.listen()  # Ctrl-C must wait for the end of a pass, or half of one would be saved

    def now(self) -> int:
        clock = self.hardware.clock
        return (self.runtime + clock.ms_era * _TENTHS_AN_ERA + clock.ms // 100) & SMALL

    def report(self, gauges: list[int]) -> None:
        gauges[SPOOL_SIZE] = self.files.size
        gauges[SPOOL_USED] = self.backlog
        gauges[SPOOL_AGE] = ((self.now() - self.files.since) & SMALL) // 10 if self.backlog else 0

    def note_ack(self, now: int) -> None:
        """Of the queue's frames. The first to follow a draft is the frame that it was a draft of."""
        if self.backlog or self.is_saving:
            return
        self.files.end = 0
        self._pass_if_acked()
        if self.queue.sent == self.queue.frames:
            self._note_safe(now)

    def _note_safe(self, now: int) -> None:
        self.safe_at, self.safe_since, self.is_due = now, self.now(), False

    def watch(self, now: int, is_stuck: bool) -> None:
        """Decides whether a save is due. A link with nothing to send shows that it is sound by an empty frame."""
        queue = self.queue
        unsafe = (now - self.safe_at) & TICK_MASK
        if not self.files.size or self.is_saving:
            return
        if not (queue.frames or self.backlog) and (self.files.end or unsafe >= self.probe_ms):
            self.link.hurry()
        if self.resting:
            if unsafe >= self.save_ms:
                self.resting -= 1
                self.safe_at = now
        elif (
            unsafe >= (self.save_ms if self.backlog else self.first_save_ms)
            or ((is_stuck or self.backlog) and 2 * queue.used > queue.size)
            or self._is_pressed()
        ):
            self.is_due = self._debt() < MOST_DEBT

    def work(self, now: int) -> bool:
        """One step at most: in a lull and between two frames, if it can wait for that. False if it has no work."""
        has_save = self.steps or self.is_due
        if not (has_save or self._has_acked_files()):
            return False
        gateway, link = self.router.gateway, self.link
        is_late = self.steps and (now - self.stepped_at) & TICK_MASK > _LULL_WAIT_MS
        has_wire = link.written == link.length or (now - link.wrote_at) & TICK_MASK > TIMERS_MS
        if is_late or (has_save and self._is_pressed()) or (gateway.in_lull() and has_wire):
            self.hardware.clock.read()
            self._step()
            gateway.after_stall()
            self.stepped_at = self.hardware.clock.ms
        return True

    def save_all(self) -> None:
        """For the end of a boot."""
        while self.steps:
            self._step()
        self.link.flush()
        self.is_due = bool(self.files.size and self.queue.frames)
        while self.steps or self.is_due or self._has_acked_files():
            self._step()

    def _has_acked_files(self) -> bool:
        return self.files.oldest < self.files.first and not self.resting

    def _is_pressed(self) -> bool:
        return 4 * self.queue.used > 3 * self.queue.size

    def _debt(self) -> int:
        now = self.now()
        self.debt = max(0, self.debt - ((now - self.debt_since) & SMALL))
        self.debt_since = now
        return self.debt

    def _step(self) -> None:
        self.hardware.watch(False)  # on worn flash, littlefs tries every free block before it gives up
        try:
            if self.steps or self.is_due:
                self.link.give_up_wire()
                self.steps = self.steps or self._save()
                next(self.steps)
            else:
                self._remove_oldest()
        except StopIteration:
            self.steps, self.failures = None, 0
        except Exception as error:
            self._fail(error)
        self.hardware.watch(True)

    def _fail(self, error: Exception) -> None:
        """The queue still has its frames. Each failure in a row doubles the wait for the next try."""
        link = self.link
        self.steps, self.is_saving, self.is_due = None, False, False
        self.safe_at, self.resting = self.hardware.clock.ms, 1 << self.failures
        self.failures = min(self.failures + 1, 10)
        self.queue.rewind()
        link.live.restart()
        self.labels_sent = [0] * len(self.labels_sent)
        link.errors = wrapping_add(link.errors, 1)
        link.error = (b"spool: " + repr(error).encode())[:LONGEST_NOTE]
        self._survey()
        try:
            self.files.measure()  # other files may have taken its room
        except OSError:
            pass

    def _save(self) -> Iterator[None]:
        """Yields after each part that may erase a block. The frames leave the queue only when the file has landed."""
        files, queue = self.files, self.queue
        self.is_saving = True
        queue.rewind()
        while files.oldest < files.next - 1 and files.used + queue.used + 2 * BLOCK > files.size:
            self._remove_oldest()
            yield
        if not files.used:
            files.make_folder()
            yield
        with files.writer() as file:
            start = files.end
            is_last = files.draft_end + queue.used + self.encoder.state[SIZE] > file_size(files.size)
            if start:
                file.seek(start - 1)
                file.write(b"\0")  # as it was. littlefs copies the block now, so that is a step of its own
            else:
                self.since = self.safe_since
                yield
                self._write(file, self.build_hello())
            yield
            while length := self._build_next():
                if self._write(file, length):
                    yield
            end, now = self._write_ending(file, start, is_last), self.hardware.clock.ms
            yield
        while queue.sent:
            queue.free()
        files.end = 0 if is_last else end
        self.is_saving = False
        self._note_safe(now)
        self._survey()
        self.hardware.collect_garbage()  # while there is a lull for it

    def _write_ending(self, file: Any, start: int, is_last: bool) -> int:
        """Returns where the draft starts. A file's last save has only a snapshot there."""
        if is_last:
            self.link.flush()
        elif WITH_GATHERING:
            self.link.encode_gathered()
        while length := self._build_next():
            self._write(file, length)
        end: int = file.tell()
        live, sequence = self.link.live, self.queue.next_sequence()
        live.restart()
        if self.encoder.state[RECORD_COUNT]:
            self._write(file, live.build(HAS_PIECE | CLOSES, False, sequence))
            sequence += 1
        live.previewing, live.part = 1, 0
        while live.previewing:
            live.restart()
            self._write(file, live.build(0, True, sequence))
        live.restart()
        erased = (file.tell() - start + SAVE_BYTES) // 64
        self.debt = self._debt() + REST * erased // (self.files.erasable // 64)
        self.files.finish(file, self.since, self.now(), self.debt)
        return end

    def _build_next(self) -> int:
        return self.build_label() or (self.build_data() if self.queue.sent < self.queue.frames else 0)

    def _write(self, file: Any, length: int) -> bool:
        """Whether it reached another block."""
        file.write(self.wire.buffer, length)
        return bool(file.tell() % BLOCK < length)

    def _remove_oldest(self) -> None:
        is_drop = self.files.oldest == self.files.first
        self.files.remove_oldest()
        if is_drop:
            self.follows_drop, self.acked, self.cursor = True, 0, 0
        self.backlog = self.files.waiting - self.acked

    def _survey(self) -> None:
        self.files.survey()
        self.backlog = self.files.waiting - self.acked
        self._pass_if_acked()

    def _pass_if_acked(self) -> None:
        files = self.files
        if 0 < files.length <= self.acked and not (self.is_saving or (files.end and files.first == files.next - 1)):
            files.first += 1
            self.follows_drop, self.acked, self.cursor = False, 0, 0
            self._survey()

    def can_send(self, window: int) -> bool:
        return self.cursor < min(self.files.length, self.acked + window * self.encoder.state[SIZE])

    def build_piece(self) -> int:
        files, wire = self.files, self.wire
        count = min(files.length - self.cursor, self.encoder.state[SIZE])
        files.read(self.cursor, self.read_into, count)
        wire.begin(SPOOLED, self.seed)
        wire.number(files.first)
        wire.number(self.cursor)
        wire.number(int(self.follows_drop))
        wire.add(wire.buffer, _READ_AT, _READ_AT + count)
        self.cursor += count
        return wire.end()

    def ack(self, wanted: int) -> bool:
        """A host that has lost its place wants the start of the file. True if it wants what it did not before."""
        files, offset = self.files, wanted & ((1 << OFFSET_BITS) - 1)
        if wanted >> OFFSET_BITS != files.first & FILE_MASK or offset > files.length or offset == self.acked:
            return False
        self.cursor = offset if offset < self.acked else max(offset, self.cursor)
        self.acked = offset
        self.backlog = files.waiting - offset
        self._pass_if_acked()
        return True
