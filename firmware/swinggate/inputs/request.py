"""Asks a sensor for a record, once a period."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.deadline import PERIOD, advance, every, lateness, leaves_lull, schedule

if TYPE_CHECKING:
    from swinggate.inputs.records import RecordInput


class Request:
    def __init__(self, reader: RecordInput, content: bytes, period: int, quiet: int) -> None:
        """A sensor that has been `quiet` for so many ticks is between records."""
        self.reader = reader
        self.clock = reader.hardware.clock
        self.content = content
        self.due = every(period)
        self.quiet = quiet

    def start(self, uart: Any) -> None:
        self.uart = uart
        schedule(self.due, self.clock.era, self.clock.tick + self.quiet)

    def poll(self) -> None:
        missed = lateness(self.due, self.clock.era, self.clock.tick) // self.due[PERIOD]
        if missed < 0:
            return
        advance(self.due, missed or 1)
        if missed:
            self.reader.miss()
        else:
            self.reader.expect_record(self.quiet)
            self.uart.write(self.content)

    def in_lull(self) -> bool:
        return leaves_lull(self.due, self.reader.router.gateway)
