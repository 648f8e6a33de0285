"""Keeps arrays for later, in a temporary file once there are many, so that memory stays flat."""

from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

IN_MEMORY = 16 << 20  # bytes


class Spilled(NamedTuple):
    offset: int
    size: int  # bytes
    dtype: np.dtype[Any]


class SpillFile:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY)
        self._lock = Lock()  # a recording is read ahead on another thread

    def put(self, array: NDArray[Any]) -> Spilled:
        with self._lock:
            return Spilled(self._file.seek(0, 2), self._file.write(np.ascontiguousarray(array).data), array.dtype)

    def get(self, spilled: Spilled) -> NDArray[Any]:
        with self._lock:
            self._file.seek(spilled.offset)
            return np.frombuffer(self._file.read(spilled.size), spilled.dtype)
