"""Keeps bytes for later, in a temporary file once there are many, so that memory stays flat."""

from tempfile import SpooledTemporaryFile
from threading import Lock

IN_MEMORY = 16 << 20  # bytes
Place = tuple[int, int]  # an offset and a size


class Shelf:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY)
        self._lock = Lock()  # a recording is read ahead on another thread

    def put(self, content: memoryview) -> Place:
        with self._lock:
            return self._file.seek(0, 2), self._file.write(content)

    def get(self, place: Place) -> bytes:
        offset, size = place
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)
