import numpy as np
import pytest

from swinggate_sim.recordings import ABSENT, BAD, ReadOptions, lines, open_recording


class Read:
    """A whole recording: its times, and each column's cells with None for absent and "BAD" for bad."""

    def __init__(self, recording, columns=None):
        self.recording = recording
        columns = columns or recording.columns
        self.batches = list(recording.batches(columns))
        self.nanoseconds = [time for batch in self.batches for time in batch.times.tolist()]
        self.cells = {column.name: [] for column in columns}
        for batch in self.batches:
            for column, cells in zip(columns, batch.cells, strict=True):
                self.cells[column.name] += [
                    None if state == ABSENT else "BAD" if state == BAD else cells.texts[value] if cells.texts else value
                    for value, state in zip(cells.values.tolist(), cells.state.tolist(), strict=True)
                ]

    @property
    def times(self):
        """In UTC, as `2024-03-01T10:00:00` with any fraction."""
        return [str(np.datetime64(time, "ns")).rstrip("0").rstrip(".") for time in self.nanoseconds]


@pytest.fixture
def read(tmp_path):
    """Reads a path, or text or bytes that it first saves."""

    def read(content, only=None, **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "it's log [1].csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        recording = open_recording(path, ReadOptions(**options))
        return Read(recording, only and only(recording))

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few hundred rows cross many block boundaries."""
    monkeypatch.setattr(lines, "FIRST_BLOCK_BYTES", 200)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 331)
