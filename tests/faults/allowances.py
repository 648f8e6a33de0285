"""What each fault may cost, and no more: a gap is no excuse for a loss that nothing caused."""

from math import inf

RECOVERY = 3  # seconds after a fault until data flows again
RECOVERY_WITHOUT_HELLO = 12  # when the collector must first ask for the boot's hello
ONE_WAY_RECOVERY = 62  # such a board cannot be asked
NARROWING = 1  # from then until the deviation is back to its own size
SLACK = 0.6  # a pass of the simulated loop can be this late
SAVING = 3  # for a save that is due: the wait for lulls, its erases, and a link that has just raised
FIRST_SAVE = 9 / 8  # latencies: until then, silence is no sign of an outage
FRAME_PREFIX = 4  # bytes in the queue


class Allowances:
    """Of one boot."""

    def __init__(self, truth, boot):
        self.truth, self.boot, self.link = truth, boot, truth.link
        self.spells = self._spells()

    def _spells(self):
        """With their recoveries, and joined where those meet."""
        joined, hello_by = [], -inf
        for start, end in sorted([*self.truth.spells, *self.truth.absences]):
            if end < self.boot.began:
                continue
            lacks_hello = start < self.boot.began + RECOVERY or any(end == until for _, until in self.truth.absences)
            if self.link.acks:
                lacks_hello |= any(start < seconds < end for seconds in self.truth.connections)
                end += RECOVERY_WITHOUT_HELLO if lacks_hello else RECOVERY
            elif lacks_hello or start < hello_by:  # it may have cost the hello that was awaited
                end += ONE_WAY_RECOVERY
                hello_by = max(hello_by, end)
            else:
                end += SLACK
            if joined and start <= joined[-1][1]:
                start, end = joined[-1][0], max(end, joined.pop()[1])
            joined.append((start, end))
        return joined

    def _unsent(self, track):
        """On a sound link, the age by which the store has heard of a sample."""
        is_held = track is None or track.door or track.kind == "report"
        return self.link.latency + SLACK + (self.link.snapshot_interval if is_held else 0)

    def _sound_until(self, seconds, track):
        """The store has heard of all samples up to this time, if the link then stayed as it was at `seconds`."""
        unsent = self._unsent(track)
        for start, end in reversed(self.spells):
            if start <= seconds <= end + unsent:
                seconds = start
        return seconds - unsent

    def losses(self, track):
        """(reason, start, end) for each time whose samples may be missing."""
        link, boot = self.link, self.boot
        windows = [("queue overflow", drop.seconds, drop.sealed) for drop in boot.drops if link.acks]
        windows += [("collected elsewhere", start, end + SLACK) for start, end in self.truth.absences if link.acks]
        for start, end in self.spells if not link.acks else ():
            # Where a steady signal's line starts is restated only in the next hello.
            is_unanchored = track.door and boot.ended < end + ONE_WAY_RECOVERY
            again = [later for later, _ in self.spells if track.door and end < later < end + ONE_WAY_RECOVERY]
            windows.append(("lost on the line", start, inf if is_unanchored else max([end, *again])))
        windows += [(fate, file.opened, file.saved) for file in boot.files for fate in file.fate.split("|")[1:]]
        windows = [(reason, self._sound_until(start, track), end) for reason, start, end in windows]
        if boot.ended < inf:
            known = max(self._sound_until(boot.ended, track), self._saved_until())
            windows += [("restart", known, inf), ("queued at restart", known, inf)]
        return windows

    def _saved_until(self):
        """When the boot ended, its spool had all samples up to this time, and it gave them to this store."""
        boot = self.boot
        is_lost = boot.files and boot.files[-1].fate
        if boot.save_interval == inf or is_lost or any(end > boot.began for _, end in self.truth.absences):
            return -inf
        if boot.ended_in_order:
            return boot.ended
        unsaved = max(boot.save_interval, FIRST_SAVE * self.link.latency) + SAVING
        return -inf if not boot.has_lulls or self._is_stalled(boot.ended, unsaved) else boot.ended - unsaved

    def _is_stalled(self, seconds, recovery):
        return any(start <= seconds <= end + recovery for start, end in self.truth.stalls)

    def may_drop(self, drop):
        """Only a full queue drops, and only a fault fills it, or more than it holds before an ack can come."""
        is_blocked = any(start <= drop.seconds <= end for start, end in self.spells)
        is_blocked |= drop.seconds < self.boot.began + RECOVERY  # the collector waits for a clock sync
        if self.boot.save_interval < inf:  # and then only before the spool can act
            is_blocked &= drop.seconds - drop.pressed < SAVING or self._is_stalled(drop.seconds, SAVING)
        return drop.spare < FRAME_PREFIX and (is_blocked or drop.seconds - drop.sealed < SLACK / 2)

    def may_widen(self, seconds):
        is_overloaded = self.link.widens_unfaulted or not self.link.acks  # only its own speed holds up such a line
        return is_overloaded or any(start <= seconds <= end + NARROWING for start, end in self.spells)

    def may_be_unheard(self):
        is_empty = not any(track.samples for track in self.boot.tracks.values())
        return self.may_lack_sync() and (is_empty or self._saved_until() <= self.boot.began + SLACK)

    def may_lack_sync(self):
        """It never had a sound link."""
        return self.boot.ended < inf and self._sound_until(self.boot.ended, None) <= self.boot.began

    def may_be_late(self):
        """A one-way boot has only its health reports for a clock, and a short one may have had all held up."""
        is_short = self.boot.ended < self.boot.began + ONE_WAY_RECOVERY
        return (
            not self.link.acks and is_short and any(start <= self.boot.began <= end for start, end in self.truth.spells)
        )

    def may_lack_names(self):
        """A label's name is sent apart from its points, and a restart can come before it is sent again."""
        wait = 0 if self.link.acks else ONE_WAY_RECOVERY
        return any(start <= self.boot.ended <= end + wait for start, end in self.spells)
