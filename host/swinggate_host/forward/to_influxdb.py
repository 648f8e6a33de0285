"""Forwards to InfluxDB: kept points and evenly spaced rows, both put right when a clock correction moves them."""

from dataclasses import asdict
from pathlib import Path

import polars as pl

from swinggate_common.terminal import warn
from swinggate_host.forward.clock_moves import Move, TimeMarks, moves_since, time_marks
from swinggate_host.forward.delivery import Patience
from swinggate_host.forward.forwarder import BATCH_ROWS, Forwarder
from swinggate_host.forward.influxdb import POINTS, WINDOWS, InfluxSink
from swinggate_host.forward.repeats import Marks, number_repeats
from swinggate_host.forward.target import ForwardTarget
from swinggate_host.forward.windows import Windows
from swinggate_host.store.clock import SECOND
from swinggate_host.store.reader import as_time


class InfluxForwarder(Forwarder):
    _sink: InfluxSink

    def __init__(
        self, path: Path, target: ForwardTarget, patience: Patience | None, state: Path | None, every_us: int
    ) -> None:
        super().__init__(path, target, patience, state)
        self.refresh_interval = min(5.0, every_us / SECOND)
        self.windows_sent = self.windows_refused = 0
        self._refused_signals: set[str] = set()
        self._is_catching_up = False
        self._saved = saved = self.progress.windows()
        self._is_upgraded = bool(self.progress.cursor and not saved)
        self._marks: TimeMarks = saved.get("marks", {})
        self._windows = Windows(**saved.get("windows", {}) | {"every_us": every_us})

    def rewind(self) -> None:
        """The marks stay: rows that have moved since the last run must still go."""
        super().rewind()
        self._windows, self._saved, self._is_upgraded = Windows(self._windows.every_us), {}, False

    def refresh(self) -> bool:
        if self._is_upgraded:
            self._is_upgraded = False
            warn(
                f"0.1.0 wrote kept points to the measurement {WINDOWS}, where they spoil its means. They now go to"
                f" {POINTS}. Drop {WINDOWS}, and run this once with --again: the changelog has the steps."
            )
        with self.store.at_one_moment():
            self._follow_clocks()
            if not self._is_catching_up:
                self._windows.notice(self.store)
            rows = self._windows.take(self.store) if self._windows.due else pl.DataFrame()
        for batch in rows.iter_slices(BATCH_ROWS["influxdb"]):
            self._send_windows(batch)
        self._save()
        self._is_catching_up = bool(self._windows.due)
        return self._is_catching_up

    def summary(self) -> str:
        refused = f"; {self.windows_refused:,} refused" if self.windows_refused else ""
        return f"{super().summary()}\n{self.windows_sent:,} evenly spaced rows written{refused}"

    def _next_batch(self) -> tuple[pl.DataFrame, int]:
        with self.store.at_one_moment():
            self._follow_clocks()
            rows, cursor = super()._next_batch()
        if len(rows):
            self._save()
        return rows, cursor

    def _send_windows(self, rows: pl.DataFrame) -> None:
        """A refused one is only counted: the points that it is made from are in the store."""
        count = len(rows)
        if self._delivery.too_old_us is not None:
            rows = rows.filter(rows["time"].to_physical() > self._delivery.too_old_us)
        refused = self._delivery.send(rows, self._sink.write_windows) if len(rows) else []
        sent = len(rows) - sum(map(len, refused))
        self.windows_sent += sent
        self.windows_refused += count - sent
        if new := {name for table in refused for name in table["signal"].unique()} - self._refused_signals:
            self._refused_signals |= new
            warn(f"evenly spaced rows of {min(new)!r} are refused for good: {refused[0]['reason'][0]}")

    def _follow_clocks(self) -> None:
        """Call it at the same moment as rows are read, so that the marks tell where those rows went."""
        moves = moves_since(self.store, self._marks)
        deleted = [move for move in moves if self._delete(move)]
        for gateway, *ranges in moves:
            for first, last in ranges:
                for signal in self.store.signals([gateway]):
                    if signal.kind != "report":
                        self._windows.mark(gateway, signal.name, first, last)
        for move in deleted:  # or else the points would be there twice
            self._send_points_again(move)
        self._marks = time_marks(self.store)
        if moves:
            self._save()

    def _delete(self, move: Move) -> bool:
        def delete(measurement: str, times: tuple[int, int]) -> str | None:
            return self._delivery.persist(lambda: self._sink.delete(measurement, move.gateway, *times))

        start, end = self._windows.range_of(*move.old)
        problem = delete(WINDOWS, (start, end - 1)) or delete(POINTS, move.old_points)
        news = f"a clock correction moved times of {move.gateway!r} that were {_spelled(move.old)}"
        if problem:
            warn(f"{news}. Rows at the old times could not be deleted: {self._delivery.explain(problem)}.")
        else:
            warn(f"{news}. Its rows there are deleted, and sent again.")
        return not problem

    def _send_points_again(self, move: Move) -> None:
        (first, last), (new_first, new_last) = sorted([move.old_points, move.new])
        ranges = [(first, last), (new_first, new_last)] if last < new_first else [(first, max(last, new_last))]
        self.progress.forget_times(move.gateway)
        marks: Marks = {}
        for first, last in ranges:
            for table in self.store.extract([move.gateway]).tables(first, last + 1, live=False):
                for batch in table.iter_slices(BATCH_ROWS["influxdb"]):
                    rows, changed = number_repeats(batch, marks)
                    marks |= changed
                    self._delivery.send(rows)

    def _save(self) -> None:
        state = {"marks": self._marks, "windows": asdict(self._windows)}
        if state != self._saved:
            self.progress.save_windows(self._windows.cursor, self._windows.needs(), state)
            self._saved = state


def _spelled(times: tuple[int, int]) -> str:
    return "from {:%Y-%m-%dT%H:%M:%SZ} to {:%Y-%m-%dT%H:%M:%SZ}".format(*map(as_time, times))
