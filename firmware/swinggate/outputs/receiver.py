"""Takes a new release over the link. It is loaded only when one starts to come, and the gateway samples meanwhile.

The host decides what to do, and asks for one thing at a time. Only the folder that is not running can be changed.
A job is a generator, which yields before each use of the flash, and returns its reply.
"""

from __future__ import annotations

from hashlib import sha256
from typing import TYPE_CHECKING, Any

from swinggate.core.clock import TICK_MASK
from swinggate.core.gateway import Restart
from swinggate.outputs.protocol import BEGIN, REPLY
from swinggate.outputs.timers import RESEND
from swinggate.shim import const

if TYPE_CHECKING:
    from collections.abc import Generator, Iterator

    from swinggate.outputs.link import Link
    from swinggate.outputs.wire import Wire

    Job = Generator[None, None, bytes]

RELEASES = "/swinggate_releases"

# The requests that follow BEGIN. A path is one within the new release, and a folder's ends in a slash.
NEXT_ENTRY = const(BEGIN + 1)
MAKE_FOLDER = const(BEGIN + 2)
REMOVE = const(BEGIN + 3)
COPY = const(BEGIN + 4)  # from the running release
OPEN = const(BEGIN + 5)  # to append
APPEND = const(BEGIN + 6)
TRY_RELEASE = const(BEGIN + 7)

# A reply's status.
DONE = const(0)
WORKING = const(1)
REFUSED = const(2)

DIGEST = const(32)  # bytes
LONGEST_REPLY = const(300)  # every link has room for a health report, which can be longer
_HEAD = const(5)  # of a command, before its content
_CRC = const(4)
_OTHER_COMMANDS = const(45)  # bytes of the port's inbox that are left to them
_READ_SIZE = const(512)
_IS_FOLDER = const(0x4000)
_LULL_PATIENCE_MS = const(2000)
_IDLE_MS = const(60_000)
_SPOOL_PATIENCE_MS = const(1000)
_RESENDS = const(10)  # without progress, after which a queue will not empty


class Receiver:
    request = -1  # the number of the last that was taken
    status = DONE
    reply = b""
    job: Job | None = None
    file: Any = None
    entries: Iterator[bytes | None]

    def __init__(self, link: Link) -> None:
        self.link = link
        self.os, self.open = link.hardware.os, link.hardware.open
        self.clock = link.hardware.clock
        self.heard_at = self.lull_at = self.clock.ms

    def take(self, message: bytearray, size: int, request: int) -> None:
        """A request is done once, however often it is repeated, and only in its turn."""
        self.heard_at = self.clock.ms
        if request == self.request:
            self.link.commands.reply = True
        elif not self.job and (message[0] == BEGIN or request == self.request + 1):
            self.request, self.status, self.reply = request, WORKING, b""
            self.job = self._obey(message[0], bytes(message[_HEAD : size - _CRC]))
            next(self.job)

    def step(self) -> bool:
        """Uses the flash once at most, in a lull unless none comes. False when the host has gone."""
        gateway = self.link.router.gateway
        if gateway.in_lull():
            self.lull_at = self.clock.ms
        elif self._since(self.lull_at) < _LULL_PATIENCE_MS:
            return True
        if not self.job and self._since(self.heard_at) > _IDLE_MS:
            if not self.file:
                return False
            self.job = self._close()
        if self.job:
            self.clock.read()
            try:
                next(self.job)
            except StopIteration as end:
                self._finish(DONE, end.value or b"")
            except Exception as error:
                self._finish(REFUSED, repr(error).encode())
            gateway.after_stall()
        return True

    def build_reply(self, wire: Wire, seed: int) -> int:
        wire.begin(REPLY, seed)
        wire.number(self.request)
        wire.number(self.status)
        wire.add(self.reply, 0, len(self.reply))
        return wire.end()

    def _finish(self, status: int, reply: bytes) -> None:
        self.job, self.status, self.reply = None, status, reply[:LONGEST_REPLY]
        self.link.commands.reply = True

    def _since(self, then: int) -> int:
        return (self.clock.ms - then) & TICK_MASK

    def _obey(self, kind: int, content: bytes) -> Job:
        yield
        if kind == APPEND:
            self.file.write(content)
            return b""
        yield from self._close()
        if kind == BEGIN:
            return (yield from self._begin())
        if kind == NEXT_ENTRY:
            while (entry := next(self.entries)) is None:
                yield
            return entry
        if kind == TRY_RELEASE:
            yield from self._try_release(content)
        name = "/" + content.decode()
        if ".." in name:
            raise ValueError("that path leaves the release")
        path = RELEASES + "/" + self.new + name
        if kind == MAKE_FOLDER:
            self.os.mkdir(path[:-1])
        elif kind == REMOVE:
            self.os.rmdir(path[:-1]) if name.endswith("/") else self.os.remove(path)
        elif kind == OPEN:
            self.file = self.open(path, "ab")
        elif kind == COPY:
            self.file = self.open(path, "wb")
            for piece in self._pieces(self.active + name):
                self.file.write(piece)
                yield
        return b""

    def _close(self) -> Job:
        file, self.file = self.file, None
        if file:
            file.close()
            yield
        return b""

    def _begin(self) -> Job:
        if self.link.commands.is_on_trial:  # then the folder that is not active is the one that runs
            raise ValueError("a release is on trial")
        present = self.os.listdir(RELEASES)
        self.active = self._text("active").split()[0]
        self.new = "release-2" if self.active == "release-1" else "release-1"
        self.entries = self._survey([name for name in (self.active, self.new) if name in present])
        tried = self._text("tried") if "tried" in present else ""
        yield
        block, _, _, free = self.os.statvfs("/")[:4]
        size = (self.link.port.inbox - _OTHER_COMMANDS) // 2
        self.link.commands.message += bytes(size - len(self.link.commands.message))
        about = self.link.hardware.implementation
        facts = about.name, about.version[0], about.version[1], about.version[2], about._mpy, about._machine
        return "\n".join(map(str, facts + (block, free, size - _HEAD - _CRC, self.active, self.new, tried))).encode()

    def _text(self, name: str) -> str:
        with self.open(RELEASES + "/" + name) as file:
            return file.read()  # type: ignore[no-any-return]

    def _pieces(self, name: str) -> Iterator[bytes]:
        with self.open(RELEASES + "/" + name, "rb") as file:
            while piece := file.read(_READ_SIZE):
                yield piece

    def _survey(self, folders: list[str]) -> Iterator[bytes | None]:
        for folder in folders:
            yield from self._entries_of(folder)
        while True:
            yield b""

    def _entries_of(self, name: str) -> Iterator[bytes | None]:
        """A size, a digest and a name for each file, and for each folder after its files. None is a pause."""
        path, digest, size = RELEASES + "/" + name, sha256(), 0
        is_folder = self.os.stat(path)[0] & _IS_FOLDER
        yield None
        if is_folder:
            for child in sorted(self.os.listdir(path)):
                yield from self._entries_of(name + "/" + child)
            name += "/"
        else:
            for piece in self._pieces(name):
                digest.update(piece)
                size += len(piece)
                yield None
        yield size.to_bytes(4, "little") + digest.digest() + name.encode()

    def _try_release(self, content: bytes) -> Job:
        """Its content is whether the spool may keep what is queued, the digest of all the entries, and the terms."""
        digest = sha256()
        for entry in self._entries_of(self.new):
            digest.update(entry or b"")
            yield
        if digest.digest() != content[1 : 1 + DIGEST]:
            raise ValueError("the release is damaged")
        with self.open(RELEASES + "/trial.staged", "wb") as file:
            yield
            file.write(self.new.encode() + b"\n" + content[1 + DIGEST :] + b"\n")
        router = self.link.router
        sources = [each for each in router.adapters if (each.running or each.retrying) and each not in router.outputs]
        router.route()
        for adapter in sources:
            router.stop_adapter(adapter, self.clock.era, self.clock.tick)
        try:
            router.flush()
            yield from self._empty_queues(content[0])
            self.os.rename(RELEASES + "/trial.staged", RELEASES + "/trial")
        except Exception:
            for adapter in sources:
                router.start_adapter(adapter)
            raise
        raise Restart

    def _empty_queues(self, may_spool: int) -> Job:
        links: Any = [each for each in self.link.router.outputs if getattr(each, "acks", False)]
        before, since = -1, self.clock.ms
        while held := sum(link.queue.frames + (link.spool.backlog if link.spool else 0) for link in links):
            if may_spool:
                if self._since(since) > _SPOOL_PATIENCE_MS:
                    break
            elif held != before:
                before, since = held, self.clock.ms
            elif self._since(since) > _RESENDS * self.link.timers[RESEND]:
                raise ValueError("no collector takes its queued data")
            yield
        return b""
