"""A Modbus RTU master. A poll of a slave is its requests in turn, and makes one row.

A reply does not say what it answers, so one is stored only if it is in time and its slave owed no other. A slave
answers in order, but may skip requests. One that owes replies is brought back in step:

1. Its first request is repeated, until any reply to a read comes. That shows that earlier fences have passed.
2. If it may still owe some, it is sent its fence: a request with a function that no poll uses. Whatever it answers
   to that, even an exception, comes after all that it owed.
3. Some slaves ignore functions that they lack. Their debt is forgotten after a long quiet.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import BRIEF_STALL_US, LONGEST_NOTE, STALL_MS, Adapter
from swinggate.core.block import POINTS, WIDTH
from swinggate.core.clock import TICK_MASK
from swinggate.core.deadline import PERIOD, advance, every, lateness, schedule
from swinggate.core.features import WITH_STALLS
from swinggate.core.uart import open_uart
from swinggate.inputs.notes import add_to_note
from swinggate.inputs.packed import unpack
from swinggate.inputs.records import BEGINS
from swinggate.maths.integers import copy_bytes, copy_words, words
from swinggate.quality import BAD, MISSED, SILENT
from swinggate.shim import const, micropython, ptr8, start_up

if TYPE_CHECKING:
    from swinggate.core.block import Block
    from swinggate.core.gateway import Hardware

REQUEST = const(8)  # bytes
OVERHEAD = const(5)  # of a reply; an exception has nothing else
_FAR_OFF = const(1 << 28)  # ms; longer than any period
_LONGEST_PATIENCE = const(10_000)  # ms that a silent slave's turn may wait for a lull
_LONGEST_GRACE = const(2000)  # ms that a slave is left alone after a timeout, so that a late reply can be timed
_LEAST_QUIET = const(10_000)  # ms
LULL_MS = const(STALL_MS // 2)  # a bus so long idle in each round makes up for a stall before the next
_HEAD = const(3)  # of a reply: the address, the function and the count of bytes

REJECTED = const(0)  # counters
TIMEOUTS = const(1)
EXCEPTIONS = const(2)
LATE = const(3)
COUNTERS = const(4)

# A request.
FRAME = const(0)
REPLY_LENGTH = const(1)
REPLY_MS = const(2)
FORMATS = const(3)  # of its points
REQUEST_PARTS = const(4)


@micropython.viper
def _find_frame(heard: ptr8, at: int, had: int, full: int) -> int:
    """Where the next sound reply to a read starts, of those that end between `had` and `full`; or -1."""
    while at + OVERHEAD <= full:
        function = heard[at + 1] & 255
        stop = at + OVERHEAD + (0 if function > 127 else heard[at + 2] & 255)
        if 0 < (function & 127) <= 4 and had < stop <= full:
            crc = 0xFFFF
            byte = at
            while byte < stop:
                crc ^= heard[byte] & 255
                byte += 1
                bit = 8
                while bit:
                    crc = (crc >> 1) ^ (0xA001 if crc & 1 else 0)
                    bit -= 1
            if crc == 0:
                return at
        at += 1
    return -1


class Slave:
    def __init__(self, block: Block, period: int, requests: list[tuple[Any, ...]], fence: bytes) -> None:
        """`fence` is empty if the polls use every function."""
        self.block = block
        self.requests = requests
        self.fence = fence
        self.address = requests[0][FRAME][0]
        self.label = b"slave %d: " % self.address
        self.draft = words(block.rows[WIDTH])
        self.due = every(period)  # in ms, which suit any tick
        self.patience = 0  # above 0 while it is silent
        self.stretch = 0  # ms beyond the timeout, for one that has proved slow
        self.owed = 0  # reads that it may yet answer
        self.fencing = False
        self.asked_at = self.heard_at = 0
        self.quiet = 0  # ms from `heard_at` that end its debt
        self.held_up = False  # by a stall, since its turn last began


class Modbus(Adapter):
    def __init__(
        self, hardware: Hardware, slaves: list[Slave], pause: int, timeout: int, longest: int, room: int
    ) -> None:
        """In ms: `pause` is the quiet before a request, and `timeout` runs from its start to its reply's.

        A slow slave's timeout may grow to `longest`.
        """
        super().__init__(COUNTERS)
        self.hardware = hardware
        self.slaves = slaves
        self.pause = pause
        self.timeout = timeout
        self.longest = longest
        self.heard = bytearray(room)
        self.fresh = bytearray(room)
        self.note = bytearray(LONGEST_NOTE)
        self.slave: Slave | None = None  # the one being polled
        self.sent = b""
        self.request = self.had = 0
        self.sound = 0  # where the last sound frame in `heard` ends
        self.listening = self.retried = self.answered = False
        self.in_step = False  # the slave owed nothing when it was last asked
        self.stale = False  # the awaited reply may have come in a stall, at an unknown time

    @start_up
    def connect(self, port: tuple[Any, ...], options: dict[str, Any], direction: int | None) -> None:
        self.port = port
        self.options = options
        pin = self.hardware.machine.Pin
        self.direction = None if direction is None else pin(direction, pin.OUT, value=0)

    def start(self) -> None:
        number, baud, tx, rx = self.port
        self.uart = open_uart(self.hardware, number, baud, tx, rx, **self.options)
        self.slave = None
        self.listening = self.stale = False
        self.had = 0
        self._rest(self.pause)
        for slave in self.slaves:  # what they owe outlasts a stop
            self._put_off(slave, self.pause)

    def poll(self) -> None:
        self._receive()
        waited = self._age(self.since)
        slave = self.slave
        if slave and self.listening:
            if waited > self.timeout + slave.stretch + (slave.requests[self.request][REPLY_MS] if self.had else 0):
                self._time_out(slave)
        elif waited >= self.wait:
            slave = slave or self._choose()
            if slave:
                self._ask(slave)

    def may_sleep_ms(self) -> int:
        return 0 if self.slave or self.uart.any() else self.wait - self._age(self.since)

    def in_lull(self) -> bool:
        """Between polls. One that is due soon may be put off, if that is little beside its period."""
        for slave in self.slaves:
            most = min(slave.due[PERIOD] >> 2, 2 * STALL_MS) - STALL_MS
            if self._lateness(slave) > max(most, -LULL_MS) and not (slave.patience or slave.block.is_silent()):
                return False
        return not self.slave

    def after_stall(self, microseconds: int) -> None:
        """A row has one time, so a poll that was under way is made again, once its reply is out of the way."""
        if microseconds <= BRIEF_STALL_US:
            return
        for slave in self.slaves:
            slave.held_up = True
        if self.slave and not self.stale:
            advance(self.slave.due, -1)
            self.answered = False
            self.stale = self.listening
            if not self.listening:
                self.slave = None

    def _age(self, then: int) -> int:
        return (self.hardware.clock.ms - then) & TICK_MASK

    def _rest(self, ms: int) -> None:
        clock = self.hardware.clock
        clock.read()  # the line may have been busy since the pass began
        self.since = clock.ms
        self.wait = ms

    def _send(self, frame: bytes) -> None:
        """With a direction pin, it waits for the last bit: a reply can start sooner than the loop comes round."""
        if not self.direction:
            self.uart.write(frame)
            return
        self.direction.value(1)
        try:
            self.uart.write(frame)
            self.uart.flush()
        finally:
            self.direction.value(0)

    def _lateness(self, slave: Slave) -> int:
        clock = self.hardware.clock
        return lateness(slave.due, clock.ms_era, clock.ms)

    def _put_off(self, slave: Slave, ms: int) -> None:
        clock = self.hardware.clock
        schedule(slave.due, clock.ms_era, clock.ms + ms)

    def _debtor(self, address: int) -> Slave | None:
        """Assets can share a device, and then only one at a time may be owed replies."""
        for slave in self.slaves:
            if slave.owed and slave.address == address:
                return slave
        return None

    def _choose(self) -> Slave | None:
        """The most overdue. A silent slave waits for a lull that its timeout fits in, until its patience runs out."""
        lull = _FAR_OFF
        for slave in self.slaves:
            if not slave.patience:
                lull = min(lull, -self._lateness(slave))
        chosen = None
        most = -_FAR_OFF
        for slave in self.slaves:
            late = self._lateness(slave) - (slave.patience if lull < self.timeout + self.pause else 0)
            if late > most and (self._debtor(slave.address) or slave) is slave:
                chosen, most = slave, late
        if most < 0 or not chosen:
            self._rest(-most)
            return None
        missed = self._lateness(chosen) // chosen.due[PERIOD]
        advance(chosen.due, missed + 1)
        if not chosen.patience:
            self.count(LATE, missed)
        if WITH_STALLS and chosen.held_up:
            chosen.held_up = False
            if missed and not chosen.patience:
                chosen.block.add_gap(self.hardware.clock.era, self.hardware.clock.tick, MISSED)
        for point in range(POINTS, len(chosen.draft), 2):
            chosen.draft[point] = 0
            chosen.draft[point + 1] = BAD
        self.slave = chosen
        self.request = 0
        self.retried = self.answered = False
        return chosen

    def _ask(self, slave: Slave) -> None:
        if slave.fencing and self._age(slave.heard_at) > slave.quiet:
            slave.owed, slave.fencing = 0, False
        self.in_step = not slave.owed
        if slave.fencing:
            self.sent = slave.fence
        else:
            self.sent = slave.requests[self.request if self.in_step else 0][FRAME]
            slave.owed += 1
        self._rest(0)
        self._send(self.sent)
        slave.asked_at = self.since
        self.listening = True
        self.had = self.sound = 0

    def _receive(self) -> None:
        heard = self.heard
        had = self.had % len(heard)
        count = min(self.uart.any(), len(heard) - had)
        if not count:
            return
        count = self.uart.readinto(self.fresh, count) or 0
        copy_bytes(heard, had, self.fresh, 0, count)
        self.had = had + count
        at = _find_frame(heard, 0, had, self.had)
        while at >= 0:
            length = OVERHEAD + (0 if heard[at + 1] > 127 else heard[at + 2])
            self.sound = at + length
            slave = self._debtor(heard[at])
            if slave and not self._is_echo(at, length):
                self._take(slave, at, length)
            at = _find_frame(heard, at + 1, had, self.had)
        if not self.listening:
            self._rest(self.pause)

    def _is_echo(self, at: int, length: int) -> bool:
        """A transceiver can echo a request, and some requests would pass for replies."""
        same = 0
        while same < min(length, len(self.sent)) and self.heard[at + same] == self.sent[same]:
            same += 1
        return same == min(length, REQUEST)

    def _take(self, slave: Slave, at: int, length: int) -> None:
        function = self.heard[at + 1] & 127
        awaited = self.listening and slave is self.slave
        if slave.fence and function == slave.fence[1]:
            if not slave.fencing:
                return
            slave.owed = 0
        elif awaited and self.in_step and not (WITH_STALLS and self.stale):
            if function != self.sent[1] or (
                self.heard[at + 1] < 128 and length != slave.requests[self.request][REPLY_LENGTH]
            ):
                return
            slave.owed = 0
            self._store(slave, at)
        else:
            slave.owed -= 1
            slave.heard_at = self.hardware.clock.ms
            if not slave.fencing:  # one that was long silent may be as long over the next
                slave.quiet = _LEAST_QUIET + 2 * slave.patience
        if not awaited:
            took = self._age(slave.asked_at)
            if took < self.longest:
                slave.stretch = max(slave.stretch, min(2 * took, self.longest) - self.timeout)
            self._tell(slave, b"replied late. Raise reply_timeout")
        elif not (slave.fencing and slave.owed):
            self._stop_listening()
        slave.fencing = slave.owed > 0

    def _store(self, slave: Slave, at: int) -> None:
        if self.heard[at + 1] > 127:
            self.count(EXCEPTIONS)
            self._tell(slave, b"exception reply ", at, at + OVERHEAD)
        else:
            slave.draft[BEGINS] = at
            unpack(self.heard, slave.requests[self.request][FORMATS], slave.draft, 0, 1, 1)
        self.answered = True
        self.retried = False
        self.request += 1
        if self.request == len(slave.requests):
            self._finish(slave, 0)

    def _stop_listening(self) -> None:
        self.listening = False
        if WITH_STALLS and self.stale:
            self.slave, self.stale = None, False
        self._rest(self.pause)

    def _time_out(self, slave: Slave) -> None:
        self._stop_listening()
        heard, sent = self.heard, self.sent
        known = max(self.sound, REQUEST if self._is_echo(0, min(self.had, REQUEST)) else 0)
        damaged = self.had - known >= _HEAD  # less is a transceiver turning round
        if damaged:
            self.count(REJECTED)
            self._tell(slave, b"damaged reply ", known, self.had)
            if self.in_step and not known and heard[0] == sent[0] and heard[1] == sent[1]:
                slave.owed = 0  # nothing but its reply starts so
            if not (self.retried or slave.patience):
                self.retried = True
                return
        else:
            self.count(TIMEOUTS)
            self._tell(slave, b"no reply. Check it, or raise reply_timeout")
            slave.stretch = 0
        self._finish(slave, MISSED if damaged else SILENT)
        grace = min(slave.patience or self.timeout, _LONGEST_GRACE)
        if self._lateness(slave) > -grace:
            self._put_off(slave, grace)

    def _finish(self, slave: Slave, failure: int) -> None:
        clock = self.hardware.clock
        block = slave.block
        self.slave = None
        if self.answered:
            slave.patience = 0
            at = block.add(clock.era, clock.tick)
            copy_words(block.rows, at + POINTS, slave.draft, POINTS, len(slave.draft) - POINTS)
            return
        if not slave.patience:
            block.add_gap(clock.era, clock.tick, failure)
        slave.patience = min(4 * slave.patience or self.timeout, _LONGEST_PATIENCE)

    def _tell(self, slave: Slave, text: bytes, at: int = 0, stop: int = 0) -> None:
        """Makes the note: the slave, the text, and these bytes of what was heard, in hex."""
        self.note_length = 0
        add_to_note(self, slave.label, 0, len(slave.label), 0)
        add_to_note(self, text, 0, len(text), 0)
        add_to_note(self, self.heard, at, stop, 1)
