"""Gets rows to a sink: waits out an outage, and finds the rows that are refused for good."""

import ssl
import time
from collections.abc import Callable

import polars as pl

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import printable, warn
from swinggate_host.forward.sink import Misconfigured, Outage, Refused, Sink
from swinggate_host.forward.target import ForwardTarget

FIRST_WAIT, LONGEST_WAIT = 0.25, 30.0  # seconds between attempts
LONGEST_REASON = 300
IDLE = 30.0  # seconds after which a connection is not trusted to be alive


class Delivery:
    def __init__(
        self, sink: Sink, target: ForwardTarget, patience: float | None, wait: Callable[[float], None] = time.sleep
    ) -> None:
        """`patience` is the longest outage in seconds, or None for any."""
        self._sink, self._target, self._patience, self._wait = sink, target, patience, wait
        self._used: float | None = None  # when, or None if not connected
        self._has_worked = False

    def send(self, rows: pl.DataFrame) -> list[pl.DataFrame]:
        """Returns the rows refused for good, with a `reason`. The target has confirmed all the others."""
        try:
            self._write(rows)
        except Refused as refusal:
            if refusal.rows is not None or len(rows) == 1:
                return [rows[refusal.rows or [0]].with_columns(reason=pl.lit(self._explain(refusal)))]
            parts = [rows.head(len(rows) // 2), rows.slice(len(rows) // 2)]
            if refusal.resending_repeats:
                # Halving would send the rows before the bad one again and again.
                readings = rows.partition_by("reading", maintain_order=True)
                parts = readings if len(readings) > 1 else list(rows.iter_slices(1))
            return [refused for part in parts for refused in self.send(part)]
        return []

    def close(self) -> None:
        self._sink.close()
        self._used = None

    def _write(self, rows: pl.DataFrame) -> None:
        failing_since, pause, reported = None, FIRST_WAIT, ""
        while True:
            try:
                self._attempt(rows)
                break
            except (Outage, OSError) as error:
                self.close()
                problem = f"{self._target.url}: {self._explain(error)}"
                # Once it has worked, the settings are right, and the server may yet be mended.
                if isinstance(error, Misconfigured | ssl.SSLCertVerificationError) and not self._has_worked:
                    raise UserError(problem) from None
            failing_since = failing_since or time.monotonic()
            if self._patience is not None:
                pause = min(pause, failing_since + self._patience - time.monotonic())
                if pause <= 0:
                    raise Failure(f"{problem}. Nothing is lost: run the command again to send the rest.")
            if problem != reported:
                warn(f"{problem}. Trying again.")
            self._wait(pause)
            pause, reported = min(2 * pause, LONGEST_WAIT), problem
        self._has_worked = True
        if failing_since:
            warn(f"{self._target.url} is taking rows again.")

    def _attempt(self, rows: pl.DataFrame) -> None:
        if self._used is None or time.monotonic() - self._used > IDLE:
            self.close()
            self._sink.connect()
        self._used = time.monotonic()
        self._sink.write(rows)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({error.verify_message}). Check the host name, or give --ca FILE."
        reason = self._target.redacted(getattr(error, "strerror", None) or str(error))
        return printable(reason[:LONGEST_REASON]).rstrip(".")
