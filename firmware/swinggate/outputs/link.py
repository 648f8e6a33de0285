"""The live link: decides which frame goes next, and obeys the host's commands."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import LONGEST_NOTE, TIMERS_MS
from swinggate.core.clock import TICK_MASK
from swinggate.core.features import WITH_GATHERING, WITH_SPOOL, WITH_WIDENING
from swinggate.core.points import RECORDS, USED
from swinggate.outputs.commands import Commands
from swinggate.outputs.encoder_state import LENGTH, RECORD_COUNT, RESTATING, SIZE
from swinggate.outputs.frames import FrameOutput
from swinggate.outputs.gathering import gather
from swinggate.outputs.protocol import (
    ACK,
    ACK_SPOOL,
    ASK_HEALTH,
    ASK_HELLO,
    ASK_TIME,
    BEGIN,
    CONFIRM,
    DROPPED_FRAMES,
    EVERY_ADAPTER,
    FAILED,
    FLUSH,
    FREE_HEAP,
    GAUGES,
    HEALTH,
    LONGEST_PASS_US,
    NEXT_SEQUENCE,
    QUEUE_SIZE,
    QUEUE_USED,
    REJECTED_COMMANDS,
    RESET_CAUSE,
    SNAPSHOT,
    START,
    STOP_ADAPTER,
    TIME,
    WIDENING_LEVEL,
)
from swinggate.shim import const, start_up

if TYPE_CHECKING:
    from swinggate.actions.door import Door
    from swinggate.core.adapter import Adapter
    from swinggate.core.points import Points
    from swinggate.outputs.spool import Spool
    from swinggate.ports import Port

WINDOW = const(8)  # frames sent and not yet acked
_HOST_GONE_MS = const(15000)
_FRAMES_A_PASS = const(4)
_PREVIEWS_A_FRAME = const(8)
_WIDEN_STEPS = const(48)  # see `_widen`

# The timers, in ms.
LATENCY = const(0)  # between frames that are not full
RESEND = const(1)
SNAPSHOT_INTERVAL = const(2)
HEALTH_INTERVAL = const(3)
HELLO_INTERVAL = const(4)
TIMERS = const(5)


def _until(most: int, interval: int, passed: int) -> int:
    """The ms until a timer ends, up to `most`. One that is overdue is waiting for a tick, or for a frame to close."""
    left = interval - (passed & TICK_MASK)
    return min(most, left if left > 0 else TIMERS_MS)


class Link(FrameOutput):
    confirmed = False  # read by a trial
    spool: Spool | None = None
    gathered: Points | None = None

    @start_up
    def connect(self, port: Port, acks: bool, timers: list[int]) -> None:
        self.port = port
        self.acks = acks
        self.commands = Commands(port, self.wire, self.seed)
        self.latency_ms = timers[LATENCY]
        self.resend_ms = timers[RESEND]
        self.snapshot_ms = timers[SNAPSHOT_INTERVAL]
        self.health_ms = timers[HEALTH_INTERVAL]
        self.hello_ms = timers[HELLO_INTERVAL]
        self.gauges = [0] * GAUGES
        self.sealed_at = self.acked_at = self.snapshot_at = self.health_at = self.hello_at = self.heard_at = 0
        self.idle_at = -1  # the millisecond in which there was last nothing to send
        self.host_present = False
        self.hello_due = True
        self.health_due = True
        self.token = -1  # of a request for the time
        self.window = 1
        self.written = self.length = 0  # of the frame in the wire's buffer
        self.previewing = 0  # the adapter that the snapshot has reached, and its part
        self.part = 0
        self.doors: tuple[Door, ...] = ()
        self.widest = self.level = 0
        self.moved_at = 0  # when there was last no backlog, or an ack
        self.doubted_at = 0  # when there was last a backlog, or no host

    def widening(self, doors: tuple[Door, ...], widest: int) -> None:
        self.doors = doors
        self.widest = widest

    @start_up
    def spooling(self, spool: Spool, gathered: Points | None) -> None:
        self.spool, self.gathered = spool, gathered

    def start(self) -> None:
        super().start()
        if WITH_SPOOL and self.spool:
            self.spool.router = self.router
            self.spool.start()
        if self.acks:
            self.port.listen()

    def write(self, points: Points) -> None:
        if WITH_GATHERING and (held := self.gathered) and self.spool and self.spool.backlog and not self.host_present:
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
        self.encode_gathered()
        self.seal()

    def hurry(self) -> None:
        self.sealed_at = (self.hardware.clock.ms - self.latency_ms) & TICK_MASK

    def fullness(self) -> int:
        in_flash = self.spool.backlog // (self.spool.files.size // 100 + 1) if WITH_SPOOL and self.spool else 0
        return max(self.queue.used // (self.queue.size // 100), min(in_flash, 100))

    def seal(self) -> None:
        super().seal()
        self.encoder.state[RESTATING] = 1
        self.idle_at = -1

    def poll(self) -> None:
        now = self.hardware.clock.ms
        if now == self.idle_at:
            return
        if self.acks:
            command = self.commands.read()
            if command:
                self.heard_at = now
                self.host_present = True
                self.encode_gathered()
                self._obey(command, self.commands.argument, now)
        if WITH_SPOOL and self.spool:
            self.spool.work(now)
            now = self.hardware.clock.ms
        for _ in range(_FRAMES_A_PASS):
            if self.written == self.length:
                self.written = 0
                self.length = self._build_next(now)
                if not self.length:
                    self.idle_at = now
                    return
            self.written += self.port.write(self.wire.buffer, self.written, self.length - self.written)
            if self.written < self.length:
                return

    def may_sleep_ms(self) -> int:
        """A sound link states each timer's deadline. The timers of one that waits for something run every TIMERS_MS."""
        now, spool = self.hardware.clock.ms, self.spool
        if self.commands.receiver or (WITH_SPOOL and spool and (spool.steps or spool.is_due)):
            return 0
        has_more = now != self.idle_at or self.hello_due or self.health_due
        ms = self.port.may_sleep_ms(has_more)
        if has_more or self.queue.frames or self.level or (WITH_SPOOL and spool and spool.backlog):
            return min(ms, TIMERS_MS)
        if self.encoder.state[RECORD_COUNT]:
            ms = min(ms, self.latency_ms - ((now - self.sealed_at) & TICK_MASK))
        ms = _until(ms, self.health_ms, now - self.health_at)
        if not self.host_present:
            ms = _until(ms, self.hello_ms, now - self.hello_at)
        return _until(ms, self.snapshot_ms, now - self.snapshot_at) if self.host_present or not self.acks else ms

    def tick(self, era: int, tick: int) -> None:
        now = self.hardware.clock.ms
        if (now - self.heard_at) & TICK_MASK > _HOST_GONE_MS:
            self.host_present = False
        if not self.host_present and (now - self.hello_at) & TICK_MASK >= self.hello_ms:
            self.hello_due = True
        if (now - self.health_at) & TICK_MASK >= self.health_ms:
            self.health_due = True
        if (now - self.acked_at) & TICK_MASK >= self.resend_ms and self._awaits_ack():
            self._rewind()
            self.window = 1
        spooled = self.spool.backlog if WITH_SPOOL and self.spool else 0
        if not (self.queue.frames or spooled):
            self.moved_at = now
        if WITH_SPOOL and self.spool:
            self.spool.watch(now)
        if self.queue.frames > 1 or spooled or not self.host_present:
            self.doubted_at = now
        # Anchors are restated unless the host surely has them. After a loss, it takes a while to ask for the hello.
        self.encoder.state[RESTATING] = self.queue.frames or int((now - self.doubted_at) & TICK_MASK < _HOST_GONE_MS)
        if WITH_WIDENING and self.widest:
            self._widen(now)

    def _widen(self, now: int) -> None:
        """A level for each 24th of the room that fills, so most of it is left for the widest. Down comes later."""
        used, size = self.queue.used + self.encoder.state[LENGTH], self.queue.size
        if WITH_SPOOL and (spool := self.spool) and spool.files.size and not spool.failures:
            used, size = used + spool.backlog, size + spool.files.size
        filled = used // (size // _WIDEN_STEPS)
        if (now - self.moved_at) & TICK_MASK < self.resend_ms:
            filled -= _WIDEN_STEPS // 2  # frames in flight are no backlog
        level = self.level
        if level < self.widest and filled >= 2 * level + 2:
            level += 1
        elif level and filled < 2 * level - 1:
            level -= 1
        if level != self.level:
            self.level = level
            for door in self.doors:
                self.router.flush_adapter(door)  # so that a failure is the door's, and not the link's
                door.widen(level)

    def _obey(self, command: int, argument: int, now: int) -> None:
        spool = self.spool
        if command == ACK:
            if self.queue.ack(argument):
                self.acked_at = self.moved_at = now
                self.window = WINDOW
                if WITH_SPOOL and spool:
                    spool.note_ack(now)
        elif WITH_SPOOL and command == ACK_SPOOL:
            if spool and spool.ack(argument):
                self.acked_at = self.moved_at = now
                self.window = WINDOW
                self.hello_due |= not spool.backlog
                self.health_due |= not (spool.backlog and spool.acked)  # after each file, to show progress
        elif command == ASK_HELLO:
            self.hello_due = self.health_due = True
            self.snapshot_at = (now - self.snapshot_ms) & TICK_MASK  # labels go ahead of it
            self._rewind()
        elif command == ASK_TIME:
            self.token = argument
        elif command == ASK_HEALTH:
            self.health_due = True
        elif command == CONFIRM:
            self.confirmed = True
        elif START <= command <= FLUSH:
            self.health_due = True
            self.router.route()
            adapters = self.router.adapters
            for number in range(len(adapters)):
                if argument == number or argument == EVERY_ADAPTER:
                    self._control(command, adapters[number])
        elif command >= BEGIN:
            self.commands.receive(self)

    def _control(self, command: int, adapter: Adapter) -> None:
        router, clock = self.router, self.hardware.clock
        if command == START:
            router.start_adapter(adapter)
        elif command == STOP_ADAPTER and adapter is not self:  # or nothing could start it again
            router.stop_adapter(adapter, clock.era, clock.tick)
        else:
            router.flush_adapter(adapter)

    def _build_next(self, now: int) -> int:
        if self.token >= 0:
            return self._build_time()
        if self.commands.reply:
            return self.commands.build_reply()
        if self.hello_due:
            self.hello_due = False
            self.hello_at = now
            return self.build_hello(False, self.spool.backlog if WITH_SPOOL and self.spool else 0)
        if self.health_due:
            self.health_due = False
            self.health_at = now
            return self._build_health()
        return self._build_points(now)

    def _build_points(self, now: int) -> int:
        """A snapshot or the oldest data that may go, or first a label."""
        queue, spool, state = self.queue, self.spool, self.encoder.state
        is_spooling = WITH_SPOOL and spool and (spool.backlog or spool.is_saving)
        is_clear = not (queue.frames or is_spooling)
        if state[RECORD_COUNT] and is_clear and (now - self.sealed_at) & TICK_MASK >= self.latency_ms:
            self.sealed_at = now
            self.seal()
        since = (now - self.snapshot_at) & TICK_MASK
        snapshot = since >= self.snapshot_ms and (self.host_present or not self.acks)
        if snapshot and since >= 2 * self.snapshot_ms:
            if (now - self.moved_at) & TICK_MASK < _HOST_GONE_MS or not self.acks:  # or else the host stores nothing
                self.seal()  # a snapshot borrows the encoder
        snapshot = snapshot and not state[RECORD_COUNT]
        if WITH_SPOOL and spool and is_spooling:
            has_data = self.host_present and not spool.is_saving and spool.can_send(self.window)
        else:
            has_data = queue.sent < min(queue.frames, self.window)
        length = self.build_label() if snapshot or has_data else 0
        if snapshot and not length:
            length = self._build_snapshot(now)
        if length or not has_data:
            return length
        if not self._awaits_ack():
            self.acked_at = now
        if WITH_SPOOL and spool and is_spooling:
            return spool.build_piece()
        length = self.build_data()
        if not self.acks:
            queue.free()
        return length

    def _awaits_ack(self) -> int:
        return self.queue.sent or (WITH_SPOOL and self.spool is not None and self.spool.cursor > self.spool.acked)

    def _rewind(self) -> None:
        if WITH_SPOOL and (spool := self.spool):
            spool.cursor = spool.acked
            if spool.is_saving:  # which takes the queue's cursor
                return
        self.queue.rewind()

    def _build_snapshot(self, now: int) -> int:
        """The next few parts of a snapshot. Each stands alone, so one long snapshot never holds up the loop."""
        encoder, adapters = self.encoder, self.router.adapters
        records = self.router.points.records
        restating, encoder.state[RESTATING] = encoder.state[RESTATING], 0
        parts = 0
        while parts < _PREVIEWS_A_FRAME and 2 * encoder.state[LENGTH] < encoder.state[SIZE]:
            if self.previewing == len(adapters):
                self.previewing = 0
                self.snapshot_at = now
                break
            adapter = adapters[self.previewing]
            if adapter.running and adapter.preview(self.part):
                encoder.add(records, RECORDS)
                records[USED] = RECORDS
                self.part += 1
                parts += 1
            else:
                self.previewing += 1
                self.part = 0
        encoder.state[RESTATING] = restating
        if not encoder.state[RECORD_COUNT]:
            return 0
        length = self.build_open(encoder, SNAPSHOT, self.queue.next_sequence())
        encoder.forget()
        return length

    def _begin_timed(self, kind: int) -> None:
        wire, clock = self.wire, self.hardware.clock
        wire.begin(kind, self.seed)
        wire.number(clock.era)
        wire.number(clock.tick)
        wire.number(clock.spare_us)

    def _build_time(self) -> int:
        self.hardware.clock.read()
        self._begin_timed(TIME)
        self.wire.number(self.token)
        self.token = -1
        return self.wire.end()

    def _build_health(self) -> int:
        wire, queue, gauges = self.wire, self.queue, self.gauges
        gauges[RESET_CAUSE] = self.hardware.reset_cause
        gauges[FREE_HEAP] = self.hardware.free_heap()
        gauges[LONGEST_PASS_US] = self.router.gateway.longest_pass_us
        gauges[QUEUE_SIZE] = queue.size
        gauges[QUEUE_USED] = queue.used + self.encoder.state[LENGTH]
        gauges[DROPPED_FRAMES] = queue.dropped
        gauges[NEXT_SEQUENCE] = queue.next_sequence()
        gauges[REJECTED_COMMANDS] = self.commands.rejected
        gauges[WIDENING_LEVEL] = self.level
        if WITH_SPOOL and self.spool:
            self.spool.report(gauges)
        self._begin_timed(HEALTH)
        for gauge in gauges:
            wire.number(gauge)
        for adapter in self.router.adapters:
            wire.number(FAILED if adapter.retrying else int(adapter.running))
            wire.number(adapter.errors)
            wire.number(adapter.processed)
            wire.number(adapter.skipped)
            for counter in range(adapter.counter_count):
                wire.number(adapter.counters[counter])
            wire.text(adapter.note, 0, min(adapter.note_length, LONGEST_NOTE))
            wire.text(adapter.error, 0, len(adapter.error))
        return wire.end()
