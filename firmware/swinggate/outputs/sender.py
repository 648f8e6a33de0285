"""The half of a link that takes points in, and chooses the next frame to go out. `Link` drives it.

While the link is *sound*, the open frame goes in pieces as it fills, and one ack serves for them all. From a loss until
some while after the last, each frame goes whole and is acked, so that no frame depends on another.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.clock import TICK_MASK
from swinggate.core.features import WITH_GATHERING, WITH_SPOOL
from swinggate.core.points import RECORDS, USED
from swinggate.outputs.encoder_state import LENGTH, RECORD_COUNT, RESTATING, SIZE
from swinggate.outputs.frames import FrameOutput
from swinggate.outputs.gathering import gather
from swinggate.outputs.protocol import CLOSES, HAS_HEALTH, HAS_PIECE
from swinggate.outputs.timers import CLOSING_INTERVAL, DOUBT_MS, HEALTH_INTERVAL, LATENCY, SNAPSHOT_INTERVAL
from swinggate.shim import const, start_up

if TYPE_CHECKING:
    from swinggate.core.points import Points
    from swinggate.outputs.live import Live
    from swinggate.outputs.spool import Spool

PIECE_BESIDE_HEALTH = const(96)  # bytes, at most
BUSY = const(-1)
_EARLY = const(3)  # a timer ends an eighth early, if it can then share a frame
_LATE = const(5)  # and a snapshot waits a 32nd for the next piece, whose sample is often due at the same moment


class Sender(FrameOutput):
    spool: Spool | None = None
    gathered: Points | None = None

    @start_up
    def prepare(self, acks: bool, timers: list[int], live: Live) -> None:
        self.acks = acks
        self.timers = timers
        self.live = live
        self.sent_at = self.sealed_at = self.snapshot_at = self.health_at = self.hello_at = self.acked_at = 0
        self.moved_at = 0  # when there was last no backlog, or an ack
        self.calm_ms = 0  # for how long the timers need not run
        self.idle_to = BUSY  # the count of the open frame's records up to which nothing need be sent
        self.host_present = self.is_sound = self.is_hurried = self.is_gathering = False
        self.hello_due = self.health_due = True
        self.window = 1  # frames that may be sent and not yet acked

    @start_up
    def spooling(self, spool: Spool) -> None:
        self.spool = spool

    @start_up
    def gathering(self, gathered: Points) -> None:
        self.gathered = gathered

    def write(self, points: Points) -> None:
        if WITH_GATHERING and self.is_gathering and (held := self.gathered):
            for _ in range(2):
                if gather(held.records, len(held.records), points.records):
                    return
                self.encode_gathered()
        super().write(points)

    def encode_gathered(self) -> None:
        if WITH_GATHERING and (held := self.gathered) and held.records[USED] > RECORDS:
            super().write(held)
            held.records[USED] = RECORDS

    def flush(self) -> None:
        if WITH_GATHERING:
            self.encode_gathered()
        self.seal()

    def hurry(self) -> None:
        self.is_hurried, self.idle_to = True, BUSY

    def fullness(self) -> int:
        in_flash = self.spool.backlog // (self.spool.files.size // 100 + 1) if WITH_SPOOL and self.spool else 0
        return max(self.queue.used // (self.queue.size // 100), min(in_flash, 100))

    def seal(self) -> None:
        self.sealed_at = now = self.hardware.clock.ms
        if self.is_clear():
            self.moved_at = now
        super().seal()
        self.encoder.state[RESTATING] = 1
        self.live.restart()
        self.calm_ms, self.idle_to = 0, BUSY

    def is_clear(self) -> bool:
        """Whether nothing waits ahead of the open frame."""
        return not (self.queue.frames or (WITH_SPOOL and self.spool and (self.spool.backlog or self.spool.is_saving)))

    def has_unsent(self) -> bool:
        return self.encoder.state[RECORD_COUNT] > self.live.records

    def snapshot_wait(self) -> int:
        interval = self.timers[SNAPSHOT_INTERVAL]
        return interval + (interval >> _LATE) if self.live.records else interval

    def awaits_ack(self) -> int:
        return self.queue.sent or (WITH_SPOOL and self.spool is not None and self.spool.cursor > self.spool.acked)

    def build_live(self, now: int) -> int:
        """A live frame with all that is due or nearly so, or first a label. It may move the open frame to the queue."""
        live = self.live
        if not self.is_sound:
            live.restart()
        with_points = self._points_are_due(now)
        with_snapshot = self._snapshot_is_due(now, with_points or self.health_due)
        if not (with_points or with_snapshot or self.health_due):
            return 0
        if length := self.build_label():
            return length
        contents = self._advance_open_frame(now) if (with_points or with_snapshot) and self.is_clear() else 0
        if self.health_due or self._is_nearly_due(now, self.health_at, HEALTH_INTERVAL):
            self.health_due = (
                contents & HAS_PIECE > 0 and self.encoder.state[LENGTH] - live.length > PIECE_BESIDE_HEALTH
            )
            if not self.health_due:
                contents, self.health_at = contents | HAS_HEALTH, now
        length = live.build(contents, with_snapshot, self.queue.next_sequence())
        if with_snapshot and not live.previewing:
            self.snapshot_at = now
        if contents & CLOSES:
            seed = live.seed  # the chain goes on, since it has told of this
            self._close()
            live.seed, self.acked_at = seed, now
            self.queue.pass_over()
        return length

    def build_backlog(self, now: int) -> int:
        """The oldest data that may go, from the spool or else the queue, or first a label."""
        spool, queue = self.spool, self.queue
        is_spooling = WITH_SPOOL and spool and (spool.backlog or spool.is_saving)
        if WITH_SPOOL and spool and is_spooling:
            may_go = self.host_present and not spool.is_saving and spool.can_send(self.window)
        else:
            may_go = queue.sent < min(queue.frames, self.window)
        if not may_go:
            return 0
        if length := self.build_label():
            return length
        if not self.awaits_ack():
            self.acked_at = now
        if WITH_SPOOL and spool and is_spooling:
            return spool.build_piece()
        length = self.build_data()
        if not self.acks:
            queue.free()
        return length

    def _points_are_due(self, now: int) -> bool:
        if not (self.is_clear() and (self.is_hurried or (now - self.sent_at) & TICK_MASK >= self.timers[LATENCY])):
            return False
        if WITH_GATHERING:
            self.encode_gathered()
        return not self.queue.frames and (self.is_hurried or self.has_unsent())

    def _snapshot_is_due(self, now: int, is_sharing: bool) -> bool:
        """A snapshot is evidence only once the points before it have come, so it waits a while for them to go."""
        since, interval = (now - self.snapshot_at) & TICK_MASK, self.timers[SNAPSHOT_INTERVAL]
        is_time = self.live.previewing or since >= (
            interval - (interval >> _EARLY) if is_sharing else self.snapshot_wait()
        )
        if not is_time or (self.acks and not self.host_present):
            return False
        if WITH_GATHERING:
            self.encode_gathered()
        if self.is_clear() or not self.has_unsent():
            return True
        is_host_stuck = self.acks and (now - self.moved_at) & TICK_MASK >= DOUBT_MS
        if since < 2 * interval or is_host_stuck:
            return False
        self.seal()
        return True

    def _advance_open_frame(self, now: int) -> int:
        """Returns what a live frame is to say of it. On a link that is not sound, it goes whole instead."""
        state, contents = self.encoder.state, 0
        if self.has_unsent():
            contents, self.sent_at = HAS_PIECE, now
        needs_ack = self.is_hurried or (
            self.host_present and self._is_nearly_due(now, self.sealed_at, CLOSING_INTERVAL)
        )
        if self.is_sound:
            may_overflow = 3 * state[LENGTH] - 2 * self.live.length >= state[SIZE]  # with two more such pieces
            return contents | CLOSES if needs_ack or may_overflow else contents  # or it would go again whole
        if contents or needs_ack:
            self._close()
        return 0

    def _is_nearly_due(self, now: int, since: int, timer: int) -> bool:
        return (now - since) & TICK_MASK >= self.timers[timer] - (self.timers[timer] >> _EARLY)

    def _close(self) -> None:
        """Even a frame with no records gets an ack, which shows that the link is sound."""
        self.is_hurried = False
        self.seal()
        if not self.queue.frames:
            self.queue.push(self.encoder.frame, 0, 0)
