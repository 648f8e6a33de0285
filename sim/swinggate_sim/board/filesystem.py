"""Real littlefs on a board's flash, behind MicroPython's `open` and `os`."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from functools import reduce
from operator import or_
from posixpath import dirname, join
from typing import Any

from littlefs import LittleFSError, UserContext, lfs

from swinggate_sim.board.flash import BLOCK, PAGE, Flash, PowerFailure

_NAME_MAX = 255
_READ, _WRITE, _CREATE, _EXCLUSIVE, _TRUNCATE, _APPEND = 0x1, 0x2, 0x100, 0x200, 0x400, 0x800  # lfs_open_flags
_MODE_FLAGS = {
    "r": _READ,
    "w": _WRITE | _CREATE | _TRUNCATE,
    "x": _WRITE | _CREATE | _EXCLUSIVE,
    "a": _WRITE | _CREATE | _APPEND,
    "+": _READ | _WRITE,
}


class _BlockDevice(UserContext):
    """littlefs calls it from C, which no exception can cross: one is kept in `failure`, and fails all later writes."""

    def __init__(self, flash: Flash) -> None:
        self.flash = flash
        self.wait: Callable[[float], None] | None = None
        self.failure: BaseException | None = None

    def read(self, cfg: lfs.LFSConfig, block: int, off: int, size: int) -> bytearray:
        return bytearray(self.flash.read(block)[off : off + size])

    def prog(self, cfg: lfs.LFSConfig, block: int, off: int, data: bytes) -> int:
        return self._attempt(self.flash.program, block, off, data)

    def erase(self, cfg: lfs.LFSConfig, block: int) -> int:
        return self._attempt(self.flash.erase, block)

    def _attempt(self, operation: Callable[..., None], *arguments: object) -> int:
        if not self.failure:
            try:
                operation(*arguments, self.wait)
            except BaseException as failure:
                self.failure = failure
        return LittleFSError.Error.LFS_ERR_IO if self.failure else 0


class Filesystem:
    """One boot's mount. `wait` lets the time of a program or an erase go by. What cannot be mounted is formatted."""

    def __init__(self, flash: Flash, platform: str, wait: Callable[[float], None]) -> None:
        self._device = _BlockDevice(flash)
        program_size = PAGE if platform == "rp2" else 32  # the ports' `_boot.py`; the rest is extmod/vfs_lfsx.c
        self._config = lfs.LFSConfig(
            self._device,
            block_size=BLOCK,
            block_count=flash.block_count,
            read_size=32,
            prog_size=program_size,
            cache_size=4 * program_size,
            lookahead_size=32,
            block_cycles=100,
        )
        self._mount = lfs.LFSFilesystem()
        self.handles: set[lfs.LFSFile] = set()  # littlefs points to each open one, so they must not be collected
        try:
            self.call(lfs.mount, self._config)
        except OSError:
            self.call(lfs.format, self._config)
            self.call(lfs.mount, self._config)
        self._device.wait = wait

    @property
    def is_mounted(self) -> bool:
        return not self._device.failure

    def abandon(self) -> None:
        """At a reset. It writes nothing, and the files that are open never will."""
        self._device.failure = PowerFailure()
        lfs.unmount(self._mount)

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(self._mount, *arguments) if self.is_mounted else None
        except LittleFSError as error:
            raise OSError(-error.code, os.strerror(-error.code)) from None
        finally:
            if self._device.failure:
                raise self._device.failure

    @contextmanager
    def unmetered(self) -> Iterator[None]:
        wait, self._device.wait = self._device.wait, None
        try:
            yield
        finally:
            self._device.wait = wait

    def open(self, path: str, mode: str = "r") -> File:
        return File(self, path, mode)

    def ilistdir(self, path: str = "/") -> Iterator[tuple[str, int, int, int]]:
        directory = self.call(lfs.dir_open, path or "/")
        try:
            entries = list(iter(lambda: self.call(lfs.dir_read, directory), None))
        finally:
            self.call(lfs.dir_close, directory)
        return ((each.name, _mode(each), 0, each.size) for each in entries if each.name not in (".", ".."))

    def listdir(self, path: str = "/") -> list[str]:
        return [name for name, *_ in self.ilistdir(path)]

    def stat(self, path: str) -> tuple[int, ...]:
        entry = self.call(lfs.stat, path)
        return (_mode(entry), 0, 0, 0, 0, 0, entry.size, 0, 0, 0)

    def statvfs(self, path: str) -> tuple[int, ...]:
        blocks = self._config.block_count
        free = blocks - self.call(lfs.fs_size)
        return (BLOCK, BLOCK, blocks, free, free, 0, 0, 0, 0, _NAME_MAX)

    def mkdir(self, path: str) -> None:
        self.call(lfs.mkdir, path)

    def remove(self, path: str) -> None:
        self.call(lfs.remove, path)

    rmdir = remove

    def rename(self, old: str, new: str) -> None:
        self.call(lfs.rename, old, new)


def _mode(entry: lfs.LFSStat) -> int:
    return stat.S_IFDIR if entry.type == lfs.LFSStat.TYPE_DIR else stat.S_IFREG


class File:
    """As MicroPython's, but with no finaliser: one that is not closed is never flushed."""

    def __init__(self, filesystem: Filesystem, path: str, mode: str) -> None:
        self._filesystem, self._mode = filesystem, mode
        self._flags = reduce(or_, (_MODE_FLAGS.get(letter, 0) for letter in mode))
        self._handle = filesystem.call(lfs.file_open, path, self._flags)
        filesystem.handles.add(self._handle)

    def __enter__(self) -> File:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Any]:
        while line := self.readline():
            yield line

    def read(self, count: int = -1) -> Any:
        return self._decoded(self._read(count if count >= 0 else self._call(lfs.file_size)))

    def readline(self) -> Any:
        line = b""
        while not line.endswith(b"\n") and (byte := self._read(1)):
            line += byte
        return self._decoded(line)

    def readinto(self, buffer: Any, most: int | None = None) -> int:
        target = memoryview(buffer).cast("B")[:most]
        content = self._read(len(target))
        target[: len(content)] = content
        return len(content)

    def write(self, buffer: Any, *span: int) -> int:
        """`write(buffer)`, `write(buffer, count)` or `write(buffer, at, count)`."""
        self._require(_WRITE)
        content = buffer.encode() if isinstance(buffer, str) else bytes(memoryview(buffer))
        at, count = (0, *span)[-2:] if span else (0, len(content))
        return int(self._call(lfs.file_write, content[at : at + count]))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._call(lfs.file_seek, offset, whence))

    def tell(self) -> int:
        return self.seek(0, os.SEEK_CUR)

    def flush(self) -> None:
        self._call(lfs.file_sync)

    def close(self) -> None:
        if self._filesystem.is_mounted and self._handle in self._filesystem.handles:
            try:
                self._call(lfs.file_close)
            finally:
                self._filesystem.handles.remove(self._handle)

    def _read(self, count: int) -> bytes:
        self._require(_READ)
        return bytes(self._call(lfs.file_read, count))

    def _require(self, flag: int) -> None:
        """littlefs only asserts this, which would end the process."""
        if not self._flags & flag:
            raise OSError(errno.EBADF, f"the file was opened with {self._mode!r}")

    def _decoded(self, content: bytes) -> bytes | str:
        return content if "b" in self._mode else content.decode()

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        if self._handle not in self._filesystem.handles:
            raise ValueError("the file is closed")
        return self._filesystem.call(function, self._handle, *arguments)


class Files(MutableMapping[str, str]):
    """A test's way to the files, by full path. It makes directories as needed, takes no time and is not counted."""

    def __init__(self, filesystem: Filesystem) -> None:
        self._filesystem = filesystem

    def read_bytes(self, path: str) -> bytes:
        with self._filesystem.open(path, "rb") as file:
            return bytes(file.read())

    def __getitem__(self, path: str) -> str:
        try:
            return self.read_bytes(path).decode(errors="surrogateescape")
        except FileNotFoundError:
            raise KeyError(path) from None

    def __setitem__(self, path: str, content: str | bytes) -> None:
        with self._filesystem.unmetered():
            self._make_directory(dirname(path))
            with self._filesystem.open(path, "wb") as file:
                file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)

    def __delitem__(self, path: str) -> None:
        with self._filesystem.unmetered():
            self._filesystem.remove(path)

    def __iter__(self) -> Iterator[str]:
        return self._walk("/")

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _walk(self, directory: str) -> Iterator[str]:
        for name, mode, *_ in self._filesystem.ilistdir(directory):
            path = join(directory, name)
            yield from self._walk(path) if mode == stat.S_IFDIR else [path]

    def _make_directory(self, path: str) -> None:
        if path.strip("/"):
            self._make_directory(dirname(path))
            with suppress(FileExistsError):
                self._filesystem.mkdir(path)
