"""Keeps the samples that signals had in a replay, on disk, so that memory stays flat however long it is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swinggate.core.adapter import Adapter
from swinggate.core.block import CURSOR, ERA, FILLED, FIRST, POINTS, STOP, TICK, WIDTH, Block
from swinggate.core.clock import TICK_BITS
from swinggate.core.router import Router
from swinggate.maths.decades import DECADE_SHIFT
from swinggate.quality import ABSENT, BAD, NO_READING
from swinggate_common.spill import Spilled, SpillFile
from swinggate_host.model.parts import Signal
from swinggate_sim.feed import Feed, Unrounded

MOST_ENTRIES = 1 << 18
SMALL_BLOCK = 1024  # words; rows from smaller blocks are gathered before numpy sees them


@dataclass
class SampleChunk:
    ticks: NDArray[np.int64]
    steps: NDArray[np.float64]  # of the signal's resolution, before its bias; unrounded, where the file is their source
    bad: NDArray[np.bool_]


class Samples:
    def __init__(self) -> None:
        self._spill = SpillFile()
        self._chunks: dict[str, list[list[Spilled]]] = defaultdict(list)
        self.counts: dict[str, int] = defaultdict(int)
        self.bad_counts: dict[str, int] = defaultdict(int)

    def add(self, signal: str, chunk: SampleChunk) -> None:
        self._chunks[signal].append([*map(self._spill.put, (chunk.ticks, chunk.steps, chunk.bad))])

    def chunks(self, signal: str) -> Iterator[SampleChunk]:
        """A signal's samples and gaps in the order that they came. Absent ones are left out."""
        return (SampleChunk(*map(self._spill.get, parts)) for parts in self._chunks[signal])


class Tap(Adapter):
    """An extra reader of one block. It sees what the actions see."""

    def __init__(self, samples: Samples, signals: list[Signal], feed: Feed | None) -> None:
        super().__init__()
        self.running = True
        self.samples = samples
        self.signals = signals
        self.feed = feed
        self._gathered = bytearray()
        self._width = 0
        self._unrounded: Unrounded = {}
        self._entries: list[NDArray[np.int64]] = []
        self._entry_count = 0

    def follow(self, router: Router, block: Block) -> None:
        """From now on it gets the block's rows after the pass, which is left as a board has it."""
        deliver = block.deliver

        def deliver_and_tap() -> None:
            if block.rows[CURSOR] != block.rows[FILLED]:
                deliver()
                router.serve(self, block)

        self.router = router
        block.deliver = deliver_and_tap  # type: ignore[method-assign]

    def process(self, block: Block) -> None:
        rows = block.rows
        if self.feed and self.feed.unrounded is not self._unrounded:
            self.flush()
            self._unrounded = self.feed.unrounded
        self._width = rows[WIDTH]
        piece = memoryview(rows)[rows[FIRST] : rows[STOP]]
        if len(piece) >= SMALL_BLOCK and not self._gathered:
            self._keep(np.asarray(piece))
        else:
            self._gathered += piece
            if len(self._gathered) > 1 << 20:
                self._keep_gathered()

    def flush(self) -> None:
        self._keep_gathered()
        if self._entries:
            entries, self._entries, self._entry_count = np.concatenate(self._entries, axis=1), [], 0
            entries = entries.take(np.argsort(entries[0], kind="stable"), axis=1)
            for signal in self.signals:
                start, stop = np.searchsorted(entries[0], [signal.at, signal.at + 1])
                if stop > start:
                    self._keep_signal(signal, *entries[1:, start:stop])

    def _keep_gathered(self) -> None:
        if self._gathered:
            gathered, self._gathered = self._gathered, bytearray()
            self._keep(np.frombuffer(gathered, np.int32))

    def _keep(self, words: NDArray[np.int32]) -> None:
        rows = words.reshape(-1, self._width)
        ticks = (rows[:, ERA].astype(np.int64) << TICK_BITS) + rows[:, TICK]
        if not (self.feed and self.feed.is_sparse):
            for signal in self.signals:
                self._keep_signal(signal, ticks, rows[:, signal.at], rows[:, signal.at + 1], rows[:, -2])
            return
        # Most cells are absent, so the others are picked out together, and sorted by signal later.
        row, point = np.divmod(np.flatnonzero(words[1::2] & ABSENT == 0), self._width // 2)
        is_point = (point >= POINTS // 2) & (point < self._width // 2 - 1)
        row, at = row[is_point], 2 * point[is_point]
        self._entries.append(np.stack([at, ticks[row], rows[row, at], rows[row, at + 1], rows[row, -2]]))
        self._entry_count += len(row)
        if self._entry_count > MOST_ENTRIES:
            self.flush()

    def _keep_signal(
        self, signal: Signal, ticks: NDArray[Any], values: NDArray[Any], flags: NDArray[Any], numbers: NDArray[Any]
    ) -> None:
        """`numbers` are the rows' places in the feed's batch."""
        if signal.at in self._unrounded and not signal.rewritten:
            unrounded, rows = self._unrounded[signal.at]
            steps = unrounded.take(numbers if rows is None else np.searchsorted(rows, numbers), mode="clip")
        else:
            steps = values * 10.0 ** (flags >> DECADE_SHIFT) if signal.auto_range else values.astype(np.float64)
        chunk = SampleChunk(ticks, steps, np.zeros(len(ticks), bool))
        gaps = 0
        if flags.any():
            present = flags & ABSENT == 0
            chunk = SampleChunk(ticks[present], steps[present], flags[present] & BAD != 0)
            gaps = int(np.count_nonzero(flags & NO_READING))
        self.samples.counts[signal.name] += len(chunk.ticks) - gaps
        self.samples.bad_counts[signal.name] += int(np.count_nonzero(chunk.bad) - gaps)
        self.samples.add(signal.name, chunk)
