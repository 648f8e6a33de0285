"""The live link: decides which frame goes next, and obeys the host's commands.

While the link is *sound*, the open frame goes in pieces as it fills, and one ack serves for them all. From a loss until
some while after the last, each frame goes whole and is acked, so that no frame depends on another.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import LONGEST_SLEEP_MS, TIMERS_MS
from swinggate.core.clock import TICK_MASK
from swinggate.core.features import WITH_GATHERING, WITH_METERING, WITH_SPOOL, WITH_WIDENING
from swinggate.core.points import RECORDS, USED
from swinggate.outputs.commands import Commands
from swinggate.outputs.encoder_state import LENGTH, RECORD_COUNT, RESTATING, SIZE
from swinggate.outputs.frames import FrameOutput
from swinggate.outputs.gathering import gather
from swinggate.outputs.live import Live
from swinggate.outputs.protocol import (
    ACK,
    ACK_SPOOL,
    ASK_AGAIN,
    ASK_HEALTH,
    ASK_HELLO,
    ASK_TIME,
    BEGIN,
    CLOSES,
    CONFIRM,
    EVERY_ADAPTER,
    FLUSH,
    HAS_HEALTH,
    HAS_PIECE,
    MOST_RECORDS,
    START,
    STOP_ADAPTER,
    TIME,
    USUAL_PACE_MS,
)
from swinggate.outputs.widening import widen
from swinggate.shim import const, start_up

if TYPE_CHECKING:
    from swinggate.actions.door import Door
    from swinggate.core.points import Points
    from swinggate.outputs.spool import Spool
    from swinggate.ports import Port

WINDOW = const(8)  # frames sent and not yet acked
PIECE_BESIDE_HEALTH = const(96)  # bytes, at most
_DOUBT_MS = const(15_000)
_FRAMES_A_PASS = const(4)
_EARLY = const(3)  # a timer ends an eighth early, if it can then share a frame
_BUSY = const(-1)

# The timers, in ms.
LATENCY = const(0)  # between frames that are not full
RESEND = const(1)
SNAPSHOT_INTERVAL = const(2)
HEALTH_INTERVAL = const(3)
HELLO_INTERVAL = const(4)
CLOSING_INTERVAL = const(5)  # between the acks of a sound link
PACE = const(6)  # between the host's requests for the time
TIMERS = const(7)


class Link(FrameOutput):
    confirmed = False  # read by a trial
    spool: Spool | None = None
    gathered: Points | None = None
    doors: tuple[Door, ...] = ()
    widest = 0

    @start_up
    def connect(self, port: Port, acks: bool, timers: list[int], health_numbers: int, is_private: bool) -> None:
        """Nothing else writes to a private port."""
        self.port = port
        self.is_private = is_private
        self.acks = acks
        self.timers = timers
        self.commands = Commands(port, self.wire, self.seed)
        self.live = Live(self, health_numbers)
        self.sent_at = self.sealed_at = self.snapshot_at = self.health_at = self.hello_at = 0
        self.heard_at = self.acked_at = self.wrote_at = 0
        self.moved_at = 0  # when there was last no backlog, or an ack
        self.doubted_at = 0  # when there was last a backlog, or no host
        self.lost_at = -_DOUBT_MS  # when a frame last was
        self.timed_at = self.calm_ms = 0  # when the timers last ran, and for how long they need not again
        self.idle_to = _BUSY  # the count of the open frame's records up to which nothing need be sent
        self.host_present = self.is_sound = self.is_hurried = self.is_gathering = False
        self.hello_due = self.health_due = True
        self.token = -1  # of a request for the time
        self.window = 1
        self.level = 0  # of widening
        self.written = self.length = 0  # of the frame in the wire's buffer

    @start_up
    def widening(self, doors: tuple[Door, ...], widest: int) -> None:
        self.doors, self.widest = doors, widest

    @start_up
    def spooling(self, spool: Spool) -> None:
        self.spool = spool

    @start_up
    def gathering(self, gathered: Points) -> None:
        self.gathered = gathered

    def start(self) -> None:
        super().start()
        if WITH_SPOOL and self.spool:
            self.spool.router = self.router
            self.spool.start()
        if self.acks:
            self.port.listen()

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
        self.is_hurried, self.idle_to = True, _BUSY

    def fullness(self) -> int:
        in_flash = self.spool.backlog // (self.spool.files.size // 100 + 1) if WITH_SPOOL and self.spool else 0
        return max(self.queue.used // (self.queue.size // 100), min(in_flash, 100))

    def seal(self) -> None:
        self.sealed_at = now = self.hardware.clock.ms
        if not (self.queue.frames or self._spooled()):
            self.moved_at = now
        super().seal()
        self.encoder.state[RESTATING] = 1
        self.live.restart()
        self.calm_ms, self.idle_to = 0, _BUSY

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
        self.idle_to = _BUSY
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

    def _spooled(self) -> int:
        return self.spool.backlog if WITH_SPOOL and self.spool else 0

    def _write_wire(self) -> None:
        if (left := self.length - self.written) and (count := self.port.write(self.wire.buffer, self.written, left)):
            self.written += count
            self.wrote_at = self.hardware.clock.ms

    def _rest(self, now: int) -> None:
        """Notes what `poll` may pass over. With a backlog, the timers go on running every TIMERS_MS."""
        timers, self.idle_to = self.timers, MOST_RECORDS
        if self.queue.frames or self.level or self._spooled():
            return
        calm = min(LONGEST_SLEEP_MS, timers[HEALTH_INTERVAL] - ((now - self.health_at) & TICK_MASK))
        if self.host_present or not self.acks:
            calm = min(calm, timers[SNAPSHOT_INTERVAL] - ((now - self.snapshot_at) & TICK_MASK))
        if self.encoder.state[RECORD_COUNT] == self.live.records:
            self.idle_to = self.live.records
        else:
            calm = min(calm, timers[LATENCY] - ((now - self.sent_at) & TICK_MASK))
        self.calm_ms = min(((now - self.timed_at) & TICK_MASK) + calm, LONGEST_SLEEP_MS)

    def _run_timers(self, now: int) -> None:
        timers, queue, spooled = self.timers, self.queue, self._spooled()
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
        if (now - self.acked_at) & TICK_MASK >= wait and self._awaits_ack():
            self._note_loss(now)
            self.window = 1
        if WITH_SPOOL and self.spool:
            self.spool.watch(now, stuck >= timers[RESEND])
        if queue.frames > 1 or spooled or not self.host_present:
            self.doubted_at = now
        # Anchors are restated unless the host surely has them. After a loss, it takes a while to ask for the hello.
        self.encoder.state[RESTATING] = queue.frames or int((now - self.doubted_at) & TICK_MASK < _DOUBT_MS)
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
                self.is_sound |= (now - self.lost_at) & TICK_MASK >= _DOUBT_MS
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
            router, clock = self.router, self.hardware.clock
            router.route()
            for number in range(len(router.adapters)):
                adapter = router.adapters[number]
                if argument != number and argument != EVERY_ADAPTER:
                    continue
                if command == START:
                    router.start_adapter(adapter)
                elif command == STOP_ADAPTER and adapter is not self:  # or nothing could start it again
                    router.stop_adapter(adapter, clock.era, clock.tick)
                else:
                    router.flush_adapter(adapter)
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

    def _awaits_ack(self) -> int:
        return self.queue.sent or (WITH_SPOOL and self.spool is not None and self.spool.cursor > self.spool.acked)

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
            return self.build_hello(False, self._spooled())
        spool = self.spool
        is_spooling = WITH_SPOOL and spool and (spool.backlog or spool.is_saving)
        if length := self._build_live(now, is_spooling):
            return length
        if WITH_SPOOL and spool and is_spooling:
            has_data = self.host_present and not spool.is_saving and spool.can_send(self.window)
        else:
            has_data = self.queue.sent < min(self.queue.frames, self.window)
        if not has_data or (length := self.build_label()):
            return length
        if not self._awaits_ack():
            self.acked_at = now
        if WITH_SPOOL and spool and is_spooling:
            return spool.build_piece()
        length = self.build_data()
        if not self.acks:
            self.queue.free()
        return length

    def _build_live(self, now: int, is_spooling: object) -> int:
        """A live frame with all that is due or nearly so, or first a label. It may instead move the open frame on."""
        timers, queue, live = self.timers, self.queue, self.live
        state = self.encoder.state
        if not self.is_sound:
            live.restart()
        is_late = self.is_hurried or (now - self.sent_at) & TICK_MASK >= timers[LATENCY]
        if WITH_GATHERING and is_late and not (queue.frames or is_spooling):
            self.encode_gathered()
        is_due = not (queue.frames or is_spooling) and is_late
        is_due = is_due and (self.is_hurried or state[RECORD_COUNT] > live.records)
        since, interval = (now - self.snapshot_at) & TICK_MASK, timers[SNAPSHOT_INTERVAL]
        early = interval >> _EARLY if is_due or self.health_due else 0
        snapshot = (self.host_present or not self.acks) and (live.previewing or since + early >= interval)
        if not (is_due or snapshot or self.health_due):
            return 0
        if WITH_GATHERING and snapshot:
            self.encode_gathered()
        contents = HAS_PIECE if state[RECORD_COUNT] > live.records else 0
        if queue.frames or is_spooling or not (is_due or snapshot):
            # A snapshot is evidence only once the points before it have come.
            is_moving = (now - self.moved_at) & TICK_MASK < _DOUBT_MS or not self.acks  # or the host stores nothing
            if contents and snapshot and since >= 2 * interval and is_moving:
                self.seal()
            elif contents:
                snapshot = False
            contents = 0
            if not (snapshot or self.health_due):
                return 0
        elif self.is_hurried or 2 * state[LENGTH] >= state[SIZE] or (contents and not self.is_sound):
            contents |= CLOSES
        elif self.host_present and self._is_nearly(now, self.sealed_at, CLOSING_INTERVAL):
            contents |= CLOSES
        if length := self.build_label():
            return length
        if contents & HAS_PIECE:
            self.sent_at = now
        if contents & CLOSES and not self.is_sound:
            self._close()
            contents = 0
        if self.health_due or self._is_nearly(now, self.health_at, HEALTH_INTERVAL):
            self.health_due = bool(contents & HAS_PIECE) and state[LENGTH] - live.length > PIECE_BESIDE_HEALTH
            if not self.health_due:
                contents |= HAS_HEALTH
                self.health_at = now
        length = live.build(contents, snapshot, queue.next_sequence())
        if snapshot and not live.previewing:
            self.snapshot_at = now
        if contents & CLOSES:
            seed = live.seed
            self._close()
            live.seed, self.acked_at = seed, now
            queue.pass_over()
        return length

    def _is_nearly(self, now: int, since: int, timer: int) -> bool:
        return (now - since) & TICK_MASK >= self.timers[timer] - (self.timers[timer] >> _EARLY)

    def _close(self) -> None:
        """Even a frame with no records gets an ack, which shows that the link is sound."""
        self.is_hurried = False
        self.seal()
        if not self.queue.frames:
            self.queue.push(self.encoder.frame, 0, 0)
