"""Contacts. A change makes a reading, once it has outlasted the debounce time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import LONGEST_SLEEP_MS
from swinggate.inputs.debounce import UNSETTLED, DebouncedPin
from swinggate.inputs.pins import PinInput
from swinggate.maths.integers import SMALL

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware
    from swinggate.shim import ptr32


class Contact(DebouncedPin):
    def __init__(self, hardware: Hardware, number: int, pull: str, debounce_us: int, inverted: int) -> None:
        super().__init__(hardware, number, pull, debounce_us)
        self.inverted = inverted
        self.is_read = True  # its latest change is in a reading


class Digital(PinInput):
    def look(self, passed_ms: int) -> None:
        for contact in self.pins:
            seen, contact.seen = contact.seen, contact.changes()
            if contact.seen != seen:
                if not contact.is_read or (seen != UNSETTLED and (contact.seen - seen) & SMALL > 1):
                    self.has_missed = True  # a state came and went between two readings
                contact.is_read = False
                self.has_news = True

    def quiet_ms(self) -> int:
        ms = LONGEST_SLEEP_MS
        for contact in self.pins:
            ms = min(ms, contact.debounce_us // 1000 if contact.is_settled() else 0)
        return ms

    def read(self, rows: ptr32, at: int) -> None:
        for contact in self.pins:
            contact.is_read = True
            if contact.seen != UNSETTLED:
                rows[at] = (contact.seen ^ contact.inverted) & 1
                rows[at + 1] = 0
            at += 2
