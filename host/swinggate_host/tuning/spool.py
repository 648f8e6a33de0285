"""Reads a recording once, however often it is replayed."""

from collections.abc import Callable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swinggate_sim.recordings import Batch, Cells, Column, Recording

IN_MEMORY = 16 << 20  # bytes
Place = tuple[int, int, np.dtype[Any]]  # an array's offset, size and type


class SpooledRecording(Recording):
    """Some numeric columns of a recording, kept as arrays in a temporary file."""

    def __init__(self, source: Recording, columns: Sequence[Column], on_progress: Callable[[float], None]) -> None:
        vars(self).update(vars(source))
        self._file = SpooledTemporaryFile(IN_MEMORY)
        self._batches: list[tuple[Place, Place | None, dict[int, tuple[Place, Place]], float]] = []
        for batch in source.batches(columns):
            cells = {
                column.position: (self._write(each.values), self._write(each.state))
                for column, each in zip(columns, batch.cells, strict=True)
            }
            arrivals = None if batch.arrivals is None else self._write(batch.arrivals)
            self._batches.append((self._write(batch.times), arrivals, cells, batch.progress))
            on_progress(batch.progress)

    def batches(self, columns: Sequence[Column]) -> Iterator[Batch]:
        for times, arrivals, places, progress in self._batches:
            wanted = (places[column.position] for column in columns)
            cells = [Cells(self._read(values), self._read(state)) for values, state in wanted]
            yield Batch(self._read(times), None if arrivals is None else self._read(arrivals), cells, progress)

    def _write(self, array: NDArray[Any]) -> Place:
        return self._file.tell(), self._file.write(np.ascontiguousarray(array).data), array.dtype

    def _read(self, place: Place) -> NDArray[Any]:
        offset, size, kind = place
        self._file.seek(offset)
        return np.frombuffer(self._file.read(size), kind)
