"""What each fault may cost, and no more: a gap is no excuse for a loss that nothing caused."""

from bisect import bisect_right
from itertools import pairwise
from math import inf

from tests.faults.truth import FLUSH_SIZE, LATENCY, SNAPSHOT_INTERVAL, TIMEOUT

RECOVERY = 3  # seconds after a fault until data flows again
RECOVERY_AFTER_RESTART = 12  # when the new boot's hello may have been lost too
ONE_WAY_RECOVERY = 62  # such a board cannot be asked for its hello
SLACK = 0.6  # a pass of the simulated loop can be this late
UNSENT = SNAPSHOT_INTERVAL + LATENCY + SLACK  # what a restart can lose on a sound link
RETRY = 2  # until an adapter that raised runs again
BYTES_A_READING = 40  # in the queue, at most
LARGEST_FRAME = 320
MAKERS = {"level": "door", "setpoint": "door", "state": "door", "count": "forward", "inventory": "inventory"}


class Excuses:
    def __init__(self, truth, readings):
        self.truth, self.setup, self.readings = truth, truth.setup, readings
        self.times = [reading.seconds for reading in readings]
        self.spells = self._spells()

    def _spells(self):
        """With their recoveries, and joined where those meet."""
        joined = []
        for start, end in sorted(self.truth.spells):
            is_at_boot = start < RECOVERY or any(ended <= end + RECOVERY for ended in self.truth.ends.values())
            if self.setup.line == "one way":
                end += ONE_WAY_RECOVERY if is_at_boot else SLACK
            else:
                end += RECOVERY_AFTER_RESTART if is_at_boot else RECOVERY
            if joined and start <= joined[-1][1]:
                start, end = joined[-1][0], max(end, joined.pop()[1])
            joined.append((start, end))
        return joined

    def _held_until(self, name, reading):
        """The latest that a point which covers this reading can have been made."""
        if name == "count":
            return reading.seconds + SLACK
        if name == "inventory":
            return self._time(reading.place + FLUSH_SIZE) + SLACK
        if not self.setup.max_interval:
            return inf
        return self._time(bisect_right(self.times, reading.seconds + self.setup.max_interval)) + SLACK

    def _time(self, place):
        return -inf if place < 0 else self.times[place] if place < len(self.times) else inf

    def _spells_around(self, name, reading):
        """Those in which a point at either end of its line can have been waiting."""
        since, until = reading.seconds, self._held_until(name, reading) + LATENCY
        if MAKERS[name] == "door":
            since = self._time(bisect_right(self.times, since - (self.setup.max_interval or inf)) - 1)
        return [(start, end) for start, end in self.spells if start <= until and since <= end]

    def _is_cut_off(self, reading, made_at=None):
        """Its boot ended before it, or a point made then, could be sent."""
        ended = self.truth.ends.get(reading.boot, inf)
        starts = [start for start, end in self.spells if start <= ended <= end + UNSENT]
        return ended < inf and (made_at or reading.seconds) >= min([ended, *starts]) - UNSENT

    def _has_raised(self, kinds, start, end):
        return any(kind in kinds and start - RETRY - SLACK <= at <= end + SLACK for at, kind in self.truth.raises)

    def may_lose(self, name, reading, reasons):
        spells, at = self._spells_around(name, reading), reading.seconds
        # Only newer data can push a frame out, and the queue has room for this many readings besides a frame.
        pushed_at = self._time(reading.place + (self.setup.queue - LARGEST_FRAME) // BYTES_A_READING)
        allowed = {
            "queue overflow": any(pushed_at <= end or MAKERS[name] == "door" for _, end in spells),
            "lost on the line": spells,
            "queued at restart": self._is_cut_off(reading, self._held_until(name, reading)),
            "restart": self._is_cut_off(reading),
            "stopped": self._has_raised([MAKERS[name]], at, at),
            "bad": name == "level" and self._has_raised(["range"], at, at),
        }
        return any(allowed.get(reason) for reason in reasons)

    def has_cause(self, name, reason, start, end):
        """For a gap between the readings at these places."""
        after, before = self._time(start), self._time(end)
        if reason == "restart":
            return any(after <= ended <= before for ended in self.truth.ends.values())
        if reason == "queued at restart":
            return any(after <= ended for ended in self.truth.ends.values())
        if reason in ("queue overflow", "lost on the line"):
            held = self._held_until(name, self.readings[end]) if end < len(self.readings) else inf
            return any(first <= held + LATENCY and after <= last for first, last in self.spells)
        if reason == "stopped":
            return self._has_raised(["plugin", MAKERS[name]], after, before)
        if reason == "silent":
            return self._has_silence(start, end)
        is_bad = any(reading.values[name] is None for reading in self.readings[start + 1 : end])
        is_unfiltered = name == "level" and self._has_raised(["range"], after, before)
        return reason in ("bad", "over_range", "under_range") and (is_bad or is_unfiltered)

    def _has_silence(self, start, end):
        times = [self._time(place) for place in range(start, end + 1)]
        return any(later - earlier > TIMEOUT - 0.01 for earlier, later in pairwise(times))

    def is_undisturbed(self, start, end):
        """The sensor and the adapters worked all the way between these readings."""
        kinds = ["plugin", *MAKERS.values()]
        return not self._has_silence(start, end) and not self._has_raised(kinds, self._time(start), self._time(end))

    def must_break(self, first, last):
        """The input failed between these readings, or its sensor was seen to be silent past the timeout."""
        if any(kind == "plugin" and first.seconds < at < last.seconds for at, kind in self.truth.raises):
            return True
        asked = self.truth.samples[first.values["count"] + 1 : last.values["count"]]
        return any(
            not values and seconds - self.times[bisect_right(self.times, seconds) - 1] > TIMEOUT + 0.01
            for seconds, _, _, values in asked
        )

    def may_widen(self, reading):
        """A one-way run ends in passes so far apart that a frame can look stuck."""
        return self.setup.line == "one way" or bool(self._spells_around("level", reading))

    def may_be_unheard(self, reading):
        """Its boot never had a sound link."""
        first = next(each for each in self.readings if each.boot == reading.boot)
        return self._is_cut_off(first)

    def may_lack_names(self, reading):
        ended = self.truth.ends.get(reading.boot, inf)
        wait = ONE_WAY_RECOVERY if self.setup.line == "one way" else RECOVERY_AFTER_RESTART
        return any(start <= ended <= end + wait for start, end in self.spells)
