"""The spool's folder of numbered files, each a run of frames as they would go on the wire.

Contract: files leave only from the oldest end. Only the newest can be open. It ends with a draft, which the next
save writes over, so what lies before `end` never changes. littlefs lands a file's changes whole when it is closed, so a
power cut leaves the last save or the one before. `first` is the oldest with bytes to send, or else `next`.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

from swinggate.maths.integers import SMALL
from swinggate.shim import const, start_up

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

BLOCK = const(4096)  # what one erase clears
DEPLOY_ROOM = const(40 * BLOCK)  # for a release, and for the blocks that a save holds twice
SMALLEST = const(8 * BLOCK)
FILES = const(10)  # in a full spool, so that little goes at a time
LONGEST_FILE = const(16 * BLOCK)
# The last bytes of a file, which are not sent: the runtimes that it covers from and to, and the debt of wear.
_TRAILER = "<3I"
TRAILER_SIZE = const(12)


def size_within(room: int, wanted: int) -> int:
    """`room` is the flash that is free or the spool's own. With nothing `wanted`, it takes half."""
    size = min(wanted or room // 2, room - DEPLOY_ROOM)
    return size if size >= SMALLEST else 0


def file_size(size: int) -> int:
    return min(max(size // FILES // BLOCK, 2) * BLOCK, LONGEST_FILE)


class SpoolFiles:
    reader: Any = None  # of the first

    def __init__(self, hardware: Hardware, folder: str, wanted: int) -> None:
        self.os, self.open = hardware.os, hardware.open
        self.folder = folder
        self.wanted = wanted
        self.oldest = self.first = self.next = 0  # those before `first` wait to be removed
        self.end = self.draft_end = 0  # in the open one. `end`, of its frames, is 0 if none is open
        self.length = 0  # of the first, less what is not sent
        self.waiting = 0  # bytes, in the first and those after it
        self.since = 0  # the runtime from which the first covers
        self.size = self.used = self.erasable = 0  # in whole blocks
        self.runtime = self.debt = 0  # at the last save before this boot
        if self.os:
            self._mount()

    @start_up
    def _mount(self) -> None:
        for number, length in sorted(self._listed()):
            self.next = number + 1
            if length > TRAILER_SIZE:
                last = number
        self.survey()
        self.measure()
        if self.waiting:
            _, self.runtime, self.debt = self._trailer(last)

    def measure(self) -> None:
        facts = self.os.statvfs("/")
        self.erasable = facts[0] * facts[3] + self.used
        self.size = size_within(self.erasable, self.wanted)

    def survey(self) -> None:
        """Call it after any change."""
        self.close_reader()
        first = self.oldest = self.next
        self.used = self.waiting = self.length = 0
        for number, length in self._listed():
            self.oldest = min(self.oldest, number)
            self.used += length + -length % BLOCK
            length = self.end if self.end and number == self.next - 1 else length - TRAILER_SIZE
            if number >= self.first and length > 0:
                self.waiting += length
                if number < first:
                    first, self.length = number, length
        self.first = first
        if self.length:
            self.since = self._trailer(first)[0]

    def read(self, offset: int, buffer: memoryview, count: int) -> None:
        """From the first. What cannot be read goes as noise, so that the host sees the damage."""
        try:
            self.reader = self.reader or self.open(self._path(self.first), "rb")
            self.reader.seek(offset)
            self.reader.readinto(buffer, count)
        except OSError:
            buffer[:count] = b"\xff" * count

    def close_reader(self) -> None:
        if reader := self.reader:
            self.reader = None
            reader.close()

    def remove_oldest(self) -> None:
        self.close_reader()
        self.os.remove(self._path(self.oldest))
        self.survey()

    def make_folder(self) -> None:
        try:
            self.os.mkdir(self.folder)
        except OSError:  # it is there, or else the next step says what is wrong
            pass

    def writer(self) -> Any:
        """The open file, or a new one."""
        if not self.end:
            self.next += 1
        writer = self.open(self._path(self.next - 1), "r+b" if self.end else "wb")
        self.draft_end = writer.seek(0, 2) - TRAILER_SIZE  # a seek after writing would cost an erase
        return writer

    def finish(self, writer: Any, since: int, runtime: int, debt: int) -> None:
        """A file cannot be cut short, so zeros cover what is left of a longer draft."""
        for left in range(self.draft_end - writer.tell(), 0, -64):
            writer.write(bytes(min(left, 64)))
        writer.write(struct.pack(_TRAILER, since, runtime, debt))

    def _trailer(self, number: int) -> list[int]:
        try:
            with self.open(self._path(number), "rb") as file:
                file.seek(-TRAILER_SIZE, 2)
                return [word & SMALL for word in struct.unpack(_TRAILER, file.read(TRAILER_SIZE))]
        except OSError:
            return [0, 0, 0]

    def _listed(self) -> list[tuple[int, int]]:
        try:
            return [(int(each[0]), each[3]) for each in self.os.ilistdir(self.folder) if each[0].isdigit()]
        except OSError:
            return []

    def _path(self, number: int) -> str:
        return self.folder + "/" + str(number)
