"""`collect --keep`: prunes the store from a thread of its own, so that the collector's loop never waits for it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

from swinggate_common.errors import Failure, UserError
from swinggate_host.collector.session import Clocks
from swinggate_host.store.clock import SECOND, SETTLED
from swinggate_host.store.prune import holding_back, open_pruner

PASSES = 10  # in the time that is kept, if that makes them more than hourly
LARGEST_STEP = 60 * SECOND  # of the host's clock between two passes


class Retention:
    def __init__(self, path: Path, keep_us: int, warn: Callable[[str], None], clocks: Clocks | None = None) -> None:
        self._path, self._keep_us, self._warn, self._clocks = path, keep_us, warn, clocks or Clocks()
        self._offset_us = self._clocks.utc_us() - self._clocks.monotonic_us()
        self._problems: set[str] = set()
        self.stopping = threading.Event()

    def run(self) -> None:
        while not self.stopping.is_set():
            self.prune()
            self.stopping.wait(max(SECOND, min(SETTLED, self._keep_us // PASSES)) / SECOND)

    def prune(self) -> None:
        """One pass. It is left out if the clock has just been set, as a wrong setting must not cost the history."""
        now_us, before = self._clocks.utc_us(), self._offset_us
        self._offset_us = now_us - self._clocks.monotonic_us()
        if abs(self._offset_us - before) > LARGEST_STEP:
            return
        try:
            problems = set(self._remove(now_us - self._keep_us))
        except (Failure, UserError, OSError) as error:
            problems = {f"--keep could not prune, and will try again: {error}"}
        for problem in sorted(problems - self._problems):
            self._warn(problem)
        self._problems = problems

    def _remove(self, before_us: int) -> Iterator[str]:
        """Yields what the user should know."""
        with open_pruner(self._path, self.stopping.wait) as pruner:
            for _ in pruner.remove(before_us):
                if self.stopping.is_set():
                    return
            if not pruner.rewrite():
                yield f"{self._path} reuses its free space. To shrink it, stop the collector and run `prune` once."
            # Rows that are held only briefly are no news.
            for target in holding_back(pruner.store, before_us - SETTLED, pruner.holds()):
                yield f"old rows are spared for {target}. If it is not in use, run `forward` with it and --forget."


@contextmanager
def keeping(path: Path, seconds: Fraction | None, warn: Callable[[str], None]) -> Iterator[None]:
    """None keeps everything."""
    if seconds is None:
        yield
        return
    retention = Retention(path, int(seconds * SECOND), warn)
    thread = threading.Thread(target=retention.run)
    thread.start()
    try:
        yield
    finally:
        retention.stopping.set()
        thread.join()
