"""Gets rows to a sink: waits out an outage, and finds the rows that are refused for good."""

import time
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import polars as pl

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import printable, warn
from swinggate_host.forward import tls
from swinggate_host.forward.sink import Busy, Misconfigured, Outage, Refused, Sink, TooOld
from swinggate_host.forward.target import ForwardTarget

FIRST_WAIT, LONGEST_WAIT = 0.25, 30.0  # seconds between attempts
LONGEST_REASON = 300
IDLE = 30.0  # seconds after which a connection is not trusted to be alive

Result = TypeVar("Result")
Write = Callable[[pl.DataFrame], None]


class Patience(NamedTuple):
    seconds: float  # the longest outage
    is_firm: bool = True  # even where the target has named a longer wait


class Delivery:
    def __init__(
        self, sink: Sink, target: ForwardTarget, patience: Patience | None, wait: Callable[[float], None] = time.sleep
    ) -> None:
        """With no `patience`, it waits for ever."""
        self._sink, self._target, self._patience, self._wait = sink, target, patience, wait
        self._used: float | None = None  # when, or None if not connected
        self.has_worked = False
        self.too_old_us: int | None = None  # the latest time that was past the target's retention

    def send(self, rows: pl.DataFrame, write: Write | None = None) -> list[pl.DataFrame]:
        """Returns the rows refused for good, with a `reason`. The target has confirmed all the others."""
        write = write or self._sink.write
        try:
            self.persist(lambda: write(rows))
        except Refused as refusal:
            reason = pl.lit(self.explain(refusal))
            if isinstance(refusal, TooOld) and (edge := self._latest_too_old(rows, write)) is not None:
                self.too_old_us, is_old = edge, rows["time"].to_physical() <= edge
                rest = [] if is_old.all() else self.send(rows.filter(~is_old), write)
                return [rows.filter(is_old).with_columns(reason=reason), *rest]
            if refusal.rows is not None or len(rows) == 1:
                return [rows[refusal.rows or [0]].with_columns(reason=reason)]
            return [refused for part in _split(rows, refusal) for refused in self.send(part, write)]
        return []

    def persist(self, action: Callable[[], Result]) -> Result:
        """Repeats something that uses the sink, until there is no outage."""
        failing_since, pause, reported = None, FIRST_WAIT, ""
        while True:
            try:
                result = self._attempt(action)
                break
            except (Outage, OSError) as error:
                self.close()
                problem = f"{self._target.url}: {self.explain(error)}"
                asked = error.seconds if isinstance(error, Busy) else 0
                # Once it has worked, the settings are right, and the server may yet be mended.
                if (isinstance(error, Misconfigured) or tls.mistake(error)) and not self.has_worked:
                    raise UserError(problem) from None
            failing_since = failing_since or time.monotonic()
            if self._patience:
                left = failing_since + self._patience.seconds - time.monotonic()
                if left <= 0 or (asked > left and self._patience.is_firm):
                    raise Failure(f"{problem}. Nothing is lost: run the command again to send the rest.")
                pause = min(pause, left)
            if problem != reported:
                warn(f"{problem}. Trying again.")
            self._wait(max(pause, asked))
            pause, reported = min(2 * pause, LONGEST_WAIT), problem
        self.has_worked = True
        if failing_since:
            warn(f"{self._target.url} is taking rows again.")
        return result

    def close(self) -> None:
        self._sink.close()
        self._used = None

    def explain(self, error: Exception | str) -> str:
        if isinstance(error, Exception) and (mistake := tls.mistake(error)):
            return mistake
        reason = self._target.redacted(getattr(error, "strerror", None) or str(error))
        return printable(reason[:LONGEST_REASON]).rstrip(".")

    def _attempt(self, action: Callable[[], Result]) -> Result:
        if self._used is None or time.monotonic() - self._used > IDLE:
            self.close()
            self._sink.connect()
        try:
            return action()
        finally:
            self._used = time.monotonic()

    def _latest_too_old(self, rows: pl.DataFrame, write: Write) -> int | None:
        """Retention has one edge, which a few single rows find."""
        by_time = rows.sort("time")

        def is_in_time(at: int) -> bool:
            try:
                self.persist(lambda: write(by_time[at]))
            except Refused as refusal:
                return not isinstance(refusal, TooOld)
            return True

        last = len(rows) - 1
        old = bisect_left(range(last), True, key=is_in_time) if is_in_time(last) else len(rows)
        return by_time["time"].to_physical()[old - 1] if old else None


def _split(rows: pl.DataFrame, refusal: Refused) -> list[pl.DataFrame]:
    if refusal.resending_repeats:
        # Halving would send the rows before the bad one again and again.
        readings = rows.partition_by("reading", maintain_order=True)
        return readings if len(readings) > 1 else list(rows.iter_slices(1))
    is_text = rows["text"].is_not_null()
    if is_text.any() and not is_text.all():  # a conflict of types is likely to hit all of one kind
        return [rows.filter(is_text), rows.filter(~is_text)]
    return [rows.head(len(rows) // 2), rows.slice(len(rows) // 2)]
