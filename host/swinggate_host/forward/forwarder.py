"""Moves a store's rows to one target. The store is the buffer, and the cursor moves only past confirmed rows."""

from contextlib import ExitStack, closing
from importlib import import_module
from pathlib import Path
from typing import Self

from swinggate_common.terminal import warn
from swinggate_host.forward.delivery import Delivery
from swinggate_host.forward.progress import Progress
from swinggate_host.forward.repeats import number_repeats
from swinggate_host.forward.sink import Sink
from swinggate_host.forward.target import ForwardTarget
from swinggate_host.store import database, open_store

# By the name of their module: the class, and the rows in a batch.
SINKS = {"mqtt": ("MqttSink", 2000), "influxdb": ("InfluxSink", 10_000), "fledge": ("FledgeSink", 2000)}


def sink_for(target: ForwardTarget) -> Sink:
    sink: Sink = getattr(import_module(f"swinggate_host.forward.{target.kind}"), SINKS[target.kind][0])(target)
    return sink


class Forwarder:
    def __init__(
        self, path: Path, target: ForwardTarget, patience: float | None = None, state: Path | None = None
    ) -> None:
        self.sent = self.set_aside = 0
        self._target = target
        with ExitStack() as stack:
            self._delivery = stack.enter_context(closing(Delivery(sink_for(target), target, patience)))
            self.store = stack.enter_context(open_store(path))
            progress = Progress(state or database.beside(path, "forward"), self.store.id, target.url)
            self.progress = stack.enter_context(closing(progress))
            if progress.cursor > self.store.last_cursor():
                warn(f"{path} has fewer rows than were sent, as after restoring a copy. All will be sent again.")
                progress.rewind()
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def send_batch(self) -> bool:
        """False if there was nothing new."""
        rows, cursor = self.store.tables_after(self.progress.cursor, SINKS[self._target.kind][1])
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
