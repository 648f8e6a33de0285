"""The live link: writes frames to its port, keeps the timers, and obeys the host's commands."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import LONGEST_SLEEP_MS, TIMERS_MS
from swinggate.core.clock import TICK_MASK
from swinggate.core.features import WITH_GATHERING, WITH_METERING, WITH_SPOOL, WITH_WIDENING
from swinggate.outputs.commands import Commands
from swinggate.outputs.encoder_state import RECORD_COUNT, RESTATING
from swinggate.outputs.live import Live
from swinggate.outputs.protocol import (
    ACK,
    ACK_SPOOL,
    ASK_AGAIN,
    ASK_HEALTH,
    ASK_HELLO,
    ASK_TIME,
    BEGIN,
    CONFIRM,
    FLUSH,
    MOST_RECORDS,
    START,
    TIME,
    USUAL_PACE_MS,
)
from swinggate.outputs.sender import BUSY, Sender
from swinggate.outputs.timers import DOUBT_MS, HEALTH_INTERVAL, HELLO_INTERVAL, LATENCY, PACE, RESEND, SNAPSHOT_INTERVAL
from swinggate.outputs.widening import widen
from swinggate.shim import const, start_up

if TYPE_CHECKING:
    from swinggate.actions.door import Door
    from swinggate.ports import Port

WINDOW = const(8)  # frames sent and not yet acked
_FRAMES_A_PASS = const(4)


class Link(Sender):
    confirmed = False  # read by a trial
    doors: tuple[Door, ...] = ()
    widest = 0

    @start_up
    def connect(self, port: Port, acks: bool, timers: list[int], health_numbers: int, is_private: bool) -> None:
        """Nothing else writes to a private port."""
        self.prepare(acks, timers, Live(self, health_numbers))
        self.port = port
        self.is_private = is_private
        self.commands = Commands(port, self.wire, self.seed)
        self.heard_at = self.wrote_at = self.timed_at = 0
        self.doubted_at = 0  # when there was last a backlog, or no host
        self.lost_at = -DOUBT_MS  # when a frame was last lost
        self.token = -1  # of a request for the time
        self.level = 0  # of widening
        self.written = self.length = 0  # of the frame in the wire's buffer

    @start_up
    def widening(self, doors: tuple[Door, ...], widest: int) -> None:
        self.doors, self.widest = doors, widest

    def start(self) -> None:
        super().start()
        self.live.restart()  # a failure may have come in the middle of a frame
        if WITH_SPOOL and self.spool:
            self.spool.router = self.router
            self.spool.start()
        if self.acks:
            self.port.listen()

    def poll(self) -> None:
        now = self.hardware.clock.ms
        if self.acks and (command := self.commands.read()):
            self.health_due |= not self.host_present  # which tells a host that is back of any backlog
            self.heard_at, self.host_present, self.calm_ms = now, True, 0
            self._obey(command, self.commands.argument, now)
        if (now - self.timed_at) & TICK_MASK >= self.calm_ms:
            self._run_timers(now)
        elif self.encoder.state[RECORD_COUNT] <= self.idle_to:
            return
        self.idle_to = BUSY
        self._write_wire()
        is_saving = WITH_SPOOL and self.spool and self.spool.work(now)
        for _ in range(_FRAMES_A_PASS):
            if self.written < self.length:
                return
            now = self.hardware.clock.ms
            self.length = self._build_next(now)
            # The zero that ended the last frame starts this one too, unless text or noise may have come between.
            self.written = int(self.length > 0 and self.is_sound and self.is_private)
            if not self.length:
                if not (is_saving or self.commands.receiver):
                    self._rest(now)
                return
            self._write_wire()

    def may_sleep_ms(self) -> int:
        has_more, spool = self.encoder.state[RECORD_COUNT] > self.idle_to, self.spool
        if WITH_SPOOL and has_more and spool and (spool.steps or spool.is_due):
            return 0
        calm = self.calm_ms - ((self.hardware.clock.ms - self.timed_at) & TICK_MASK)
        return min(calm, self.port.may_sleep_ms(has_more))

    def give_up_wire(self) -> None:
        """The host rejects a frame that is cut short, and the next must then start with a zero."""
        self.is_sound &= self.written == self.length
        self.written = self.length

    def _write_wire(self) -> None:
        if (left := self.length - self.written) and (count := self.port.write(self.wire.buffer, self.written, left)):
            self.written += count
            self.wrote_at = self.hardware.clock.ms

    def _rest(self, now: int) -> None:
        """Notes what `poll` may pass over. With a backlog, the timers go on running every TIMERS_MS."""
        timers, self.idle_to = self.timers, MOST_RECORDS
        if not self.is_clear():
            return
        calm = timers[HEALTH_INTERVAL] - ((now - self.health_at) & TICK_MASK)
        if self.host_present or not self.acks:
            calm = min(calm, self.snapshot_wait() - ((now - self.snapshot_at) & TICK_MASK))
        if self.has_unsent():
            calm = min(calm, timers[LATENCY] - ((now - self.sent_at) & TICK_MASK))
        else:
            self.idle_to = self.live.records
        self.calm_ms = min(((now - self.timed_at) & TICK_MASK) + calm, TIMERS_MS if self.level else LONGEST_SLEEP_MS)

    def _run_timers(self, now: int) -> None:
        timers, queue = self.timers, self.queue
        spooled = self.spool.backlog if WITH_SPOOL and self.spool else 0
        self.timed_at, self.calm_ms = now, TIMERS_MS
        if (now - self.heard_at) & TICK_MASK > timers[PACE] * 3 // 2:
            self.host_present = self.is_sound = False
        if not self.host_present and (now - self.hello_at) & TICK_MASK >= timers[HELLO_INTERVAL]:
            self.hello_due = True
        if (now - self.health_at) & TICK_MASK >= timers[HEALTH_INTERVAL]:
            self.health_due = True
        if not (queue.frames or spooled):
            self.moved_at = now
        stuck, wait = (now - self.moved_at) & TICK_MASK, timers[RESEND]
        if WITH_METERING:
            wait = max(wait, min(stuck // 2, timers[PACE] // 10))  # each try costs money
        if (now - self.acked_at) & TICK_MASK >= wait and self.awaits_ack():
            self._note_loss(now)
            self.window = 1
        if WITH_SPOOL and self.spool:
            self.spool.watch(now, stuck >= timers[RESEND])
        if queue.frames > 1 or spooled or not self.host_present:
            self.doubted_at = now
        # Anchors are restated unless the host surely has them. After a loss, it takes a while to ask for the hello.
        self.encoder.state[RESTATING] = queue.frames or int((now - self.doubted_at) & TICK_MASK < DOUBT_MS)
        if WITH_GATHERING:
            self.is_gathering = timers[PACE] > USUAL_PACE_MS or (spooled > 0 and not self.host_present)
            if not self.is_gathering:
                self.encode_gathered()
        if WITH_WIDENING and self.widest:
            widen(self, self.doors, self.widest, stuck >= timers[RESEND])

    def _obey(self, command: int, argument: int, now: int) -> None:
        spool = self.spool
        if command == ACK:
            if self.queue.ack(argument):
                self.acked_at = self.moved_at = now
                self.window = WINDOW
                self.is_sound |= (now - self.lost_at) & TICK_MASK >= DOUBT_MS
                if WITH_SPOOL and spool:
                    spool.note_ack(now)
        elif WITH_SPOOL and command == ACK_SPOOL:
            if spool and spool.ack(argument):
                self.acked_at = self.moved_at = now
                self.window = WINDOW
                self.hello_due |= not spool.backlog
                self.health_due |= not (spool.backlog and spool.acked)  # after each file, to show progress
        elif command == ASK_AGAIN:
            self._note_loss(now)
        elif command == ASK_HELLO:
            self.hello_due = True
            self._start_afresh(now)
            self._rewind()
        elif command == ASK_TIME:
            self.token = argument
        elif command == ASK_HEALTH:
            self.health_due = True
        elif command == CONFIRM:
            self.confirmed = True
        elif START <= command <= FLUSH:
            self.health_due = True
            self.commands.control(self, command)
        elif command >= BEGIN:
            self.commands.receive(self)

    def _note_loss(self, now: int) -> None:
        self.lost_at = now
        if self.is_sound:
            self._start_afresh(now)
        self._rewind()

    def _start_afresh(self, now: int) -> None:
        """For a host that lacks some of what live frames have said."""
        self.is_sound, self.health_due = False, True
        self.snapshot_at = (now - self.timers[SNAPSHOT_INTERVAL]) & TICK_MASK
        self.live.restart()

    def _rewind(self) -> None:
        if WITH_SPOOL and (spool := self.spool):
            spool.cursor = spool.acked
            if spool.is_saving:  # which takes the queue's cursor
                return
        self.queue.rewind()

    def _build_next(self, now: int) -> int:
        if self.token >= 0:
            wire, clock = self.wire, self.hardware.clock
            clock.read()
            wire.begin(TIME, self.seed)
            wire.number(clock.era)
            wire.number(clock.tick)
            wire.number(clock.spare_us)
            wire.number(self.token)
            self.token = -1
            return wire.end()
        if self.commands.reply:
            return self.commands.build_reply()
        if self.hello_due:
            self.hello_due, self.hello_at = False, now
            return self.build_hello(False, self.spool.backlog if WITH_SPOOL and self.spool else 0)
        return self.build_live(now) or self.build_backlog(now)
