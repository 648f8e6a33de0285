"""Points on their way to the outputs. Unlike readings, each has its own time.

A channel is one signal in one form, raw or compressed. A report is a record flagged REPORT, whose value is the number
of ENTRY records that follow it.
"""

from __future__ import annotations

from swinggate.maths.integers import words
from swinggate.shim import const

# The header: indexes into the array.
USED = const(0)
LIMIT = const(1)
RECORDS = const(2)

# A record.
CHANNEL = const(0)
POINT_ERA = const(1)
POINT_TICK = const(2)
VALUE = const(3)
FLAGS = const(4)
RECORD = const(5)

# FLAGS holds the quality flags, and above them these.
REPORT = const(1 << 15)
LEVEL_SHIFT = const(16)  # from here up: how many times the door's deviation has been doubled

# An entry has ENTRY for its channel, its amount for a value, and these where a point has its time.
ENTRY = const(-1)
ENTRY_KIND = const(1)
ENTRY_KEY = const(2)
CATEGORY = const(0)
TOTAL = const(1)
MISSING = const(2)
OTHER = const(3)


class Points:
    """One per gateway. Whoever fills it calls `router.send()` before returning, which empties it."""

    def __init__(self, capacity: int) -> None:
        self.records = records = words(RECORDS + capacity * RECORD)
        records[USED] = RECORDS
        records[LIMIT] = len(records)

    def add(self, channel: int, era: int, tick: int, value: int, flags: int) -> None:
        records = self.records
        at = records[USED]
        records[at + CHANNEL] = channel
        records[at + POINT_ERA] = era
        records[at + POINT_TICK] = tick
        records[at + VALUE] = value
        records[at + FLAGS] = flags
        records[USED] = at + RECORD
