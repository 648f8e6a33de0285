"""Moves a store's rows to one target. The store is the buffer, and the cursor moves only past confirmed rows."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Self

import polars as pl

from swinggate_common.errors import UserError
from swinggate_common.terminal import warn
from swinggate_host.forward.delivery import Delivery, Patience
from swinggate_host.forward.fledge import FledgeSink
from swinggate_host.forward.influxdb import InfluxSink
from swinggate_host.forward.mqtt import MqttSink
from swinggate_host.forward.progress import Progress
from swinggate_host.forward.repeats import number_repeats
from swinggate_host.forward.sink import Sink
from swinggate_host.forward.target import ForwardTarget
from swinggate_host.store import open_store

SINKS: dict[str, Callable[[ForwardTarget], Sink]] = {"mqtt": MqttSink, "influxdb": InfluxSink, "fledge": FledgeSink}
BATCH_ROWS = {"mqtt": 2000, "influxdb": 10_000, "fledge": 2000}


def sink_for(target: ForwardTarget) -> Sink:
    return SINKS[target.kind](target)


class Forwarder:
    """It sends kept points. A subclass adds what is derived from them, and from snapshots."""

    refresh_interval = 1.0  # seconds

    def __init__(
        self, path: Path, target: ForwardTarget, patience: Patience | None = None, state: Path | None = None
    ) -> None:
        self.sent = self.set_aside = 0
        self._target = target
        with ExitStack() as stack:
            self.store = stack.enter_context(open_store(path))
            self._sink = sink_for(replace(target, store_id=self.store.id))
            self._delivery = stack.enter_context(closing(Delivery(self._sink, target, patience)))
            self.progress = stack.enter_context(closing(Progress(path, state, self.store.id, target.url)))
            if self.progress.cursor > self.store.last_cursor():
                warn(f"{path} has fewer rows than were sent, as after restoring a copy. All will be sent again.")
                self.progress.rewind()
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._resources:
            if isinstance(error, UserError) and self.progress.is_new and not self._delivery.has_worked:
                self.progress.forget()  # or `prune` would spare every row for a mistyped URL

    def rewind(self) -> None:
        self.progress.rewind()

    def send_batch(self) -> bool:
        """False if there was nothing new."""
        rows, cursor = self._next_batch()
        if cursor == self.progress.cursor:
            return False
        rows, marks = number_repeats(rows, self.progress.marks)
        refused = self._delivery.send(rows) if len(rows) else []
        self.progress.advance(cursor, marks, refused)
        count = sum(map(len, refused))
        self.sent += len(rows) - count
        self.set_aside += count
        if refused:
            warn(f"{count:,} refused for good, and set aside in {self.progress.path}: {refused[0]['reason'][0]}")
        return True

    def refresh(self) -> bool:
        """Does some of the rest. True if there is more to do at once."""
        return False

    def summary(self) -> str:
        earlier = self.progress.set_aside - self.set_aside
        also = f", and {earlier:,} on earlier runs" if earlier else ""
        return f"{self.sent:,} rows sent to {self._target.url}; {self.set_aside:,} set aside{also}"

    def _next_batch(self) -> tuple[pl.DataFrame, int]:
        return self.store.tables_after(self.progress.cursor, BATCH_ROWS[self._target.kind])
