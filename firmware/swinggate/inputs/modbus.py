"""A Modbus RTU master. A poll of a slave is its requests in turn, and makes one row. No step waits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.adapter import LONGEST_NOTE, Adapter
from swinggate.block import POINTS, WIDTH
from swinggate.clock import TICK_MASK
from swinggate.inputs.notes import write_note
from swinggate.inputs.packed import unpack
from swinggate.inputs.records import BEGINS
from swinggate.integers import copy_words, words
from swinggate.quality import BAD, MISSED, SILENT
from swinggate.shim import const, micropython, ptr8, ptr32
from swinggate.uart import open_uart

if TYPE_CHECKING:
    from swinggate.block import Block
    from swinggate.gateway import Hardware

REQUEST = const(8)  # bytes
OVERHEAD = const(5)  # of a reply; an exception has nothing else
_HALF_WRAP = const(1 << 28)  # of the clock's milliseconds
_LONGEST_PATIENCE = const(10_000)  # ms that a silent slave's turn may wait for a lull
_NOTHING = const(-1)
_NOISE = const(-2)

_REJECTED = const(0)  # counters
_TIMEOUTS = const(1)
_EXCEPTIONS = const(2)
_LATE = const(3)


@micropython.viper
def _find_reply(heard: ptr8, had: int, fresh: ptr8, count: int, request: ptr8, length: int) -> int:
    """Appends `count` fresh bytes. Returns where a sound reply of `length`, or an exception, starts.

    A transceiver can echo the request, and can make a stray byte as it turns round.
    """
    at = 0
    while at < count:
        heard[had + at] = fresh[at]
        at += 1
    full = had + count
    at = 0
    while at < REQUEST and at < full and heard[at] == request[at]:
        at += 1
    if at == full:
        return _NOTHING
    if at < REQUEST:
        at = 0
    while at + OVERHEAD <= full:
        function = heard[at + 1] & 255
        stop = at + (OVERHEAD if function > 127 else length)
        addressed = int(heard[at] == request[0] and (function & 127) == request[1])
        if addressed and had < stop <= full and (function > 127 or (heard[at + 2] & 255) == length - OVERHEAD):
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
    return _NOISE


class Slave:
    def __init__(self, block: Block, period: int, requests: list[tuple[bytes, int, int, ptr32]]) -> None:
        """A request is its frame, its reply's length in bytes and in ms, and the formats of its points."""
        self.block = block
        self.period = period
        self.requests = [(bytearray(frame), length, ms, formats) for frame, length, ms, formats in requests]
        self.draft = words(block.rows[WIDTH])
        self.due = 0
        self.patience = 0  # above 0 while it is silent


class Modbus(Adapter):
    def __init__(self, hardware: Hardware, slaves: list[Slave], pause: int, timeout: int, room: int) -> None:
        """In ms: `pause` is the quiet before a request, and `timeout` runs from its start to its reply's."""
        super().__init__(4)
        self.hardware = hardware
        self.slaves = slaves
        self.pause = pause
        self.timeout = timeout
        self.heard = bytearray(room)
        self.fresh = bytearray(room)
        self.note = self.note_buffer = bytearray(LONGEST_NOTE)
        self.note_length = 0
        self.slave: Slave | None = None  # the one being polled
        self.request = self.had = 0
        self.found = _NOTHING
        self.sending = self.listening = self.retried = self.answered = False

    def connect(self, port: tuple[Any, ...], options: dict[str, Any], direction: int | None) -> None:
        self.port = port
        self.options = options
        pin = self.hardware.machine.Pin
        self.direction = None if direction is None else pin(direction, pin.OUT, value=0)

    def start(self) -> None:
        number, baud, tx, rx = self.port
        self.uart = open_uart(self.hardware, number, baud, tx, rx, **self.options)
        self.slave = None
        self.listening = False
        self._rest(self.pause)
        for slave in self.slaves:
            slave.due = (self.since + self.pause) & TICK_MASK

    def stop(self, era: int, tick: int) -> None:
        self._drive(False)

    def poll(self) -> None:
        waited = (self.hardware.clock.ms - self.since) & TICK_MASK
        if self.sending and self.uart.txdone():
            self._drive(False)
        if self.slave and self.listening:
            self._listen(self.slave, waited)
        elif waited >= self.wait:
            if self._read(0):
                self._rest(self.pause)  # a late reply, or noise
                return
            slave = self.slave or self._choose()
            if slave:
                self._ask(slave)

    def _rest(self, ms: int) -> None:
        self.since = self.hardware.clock.ms
        self.wait = ms

    def _drive(self, sending: bool) -> None:
        if self.direction:
            self.sending = sending
            self.direction.value(sending)

    def _read(self, had: int) -> int:
        count = min(self.uart.any(), len(self.fresh) - had)
        return (self.uart.readinto(self.fresh, count) or 0) if count else 0

    def _lateness(self, slave: Slave) -> int:
        return ((self.hardware.clock.ms - slave.due + _HALF_WRAP) & TICK_MASK) - _HALF_WRAP

    def _choose(self) -> Slave | None:
        """The most overdue. A silent slave waits for a lull that its timeout fits in, until its patience runs out."""
        lull = _HALF_WRAP
        for slave in self.slaves:
            if not slave.patience:
                lull = min(lull, -self._lateness(slave))
        chosen = None
        most = -_HALF_WRAP
        for slave in self.slaves:
            late = self._lateness(slave) - (slave.patience if lull < self.timeout + self.pause else 0)
            if late > most:
                chosen, most = slave, late
        if most < 0 or not chosen:
            self._rest(-most)
            return None
        missed = self._lateness(chosen) // chosen.period
        chosen.due = (chosen.due + (missed + 1) * chosen.period) & TICK_MASK
        if not chosen.patience:
            self.count(_LATE, missed)
        for point in range(POINTS, len(chosen.draft), 2):
            chosen.draft[point] = 0
            chosen.draft[point + 1] = BAD
        self.slave = chosen
        self.request = 0
        self.retried = self.answered = False
        return chosen

    def _ask(self, slave: Slave) -> None:
        self._drive(True)
        self.uart.write(slave.requests[self.request][0])
        self._rest(0)
        self.listening = True
        self.had = 0
        self.found = _NOTHING

    def _listen(self, slave: Slave, waited: int) -> None:
        frame, length, duration, formats = slave.requests[self.request]
        count = self._read(self.had)
        if count:
            self.found = _find_reply(self.heard, self.had, self.fresh, count, frame, length)
            self.had += count
        at = self.found
        if at >= 0:
            if self.heard[at + 1] > 127:
                self._complain(_EXCEPTIONS, self.heard, at, at + OVERHEAD)
            else:
                slave.draft[BEGINS] = at
                unpack(self.heard, formats, slave.draft, 0, 1, 1)
            self.answered = True
            self.retried = False
            self.request += 1
            if self.request == len(slave.requests):
                self._finish(slave)
        elif waited <= self.timeout + (duration if self.had else 0):
            return
        elif at == _NOISE and not (self.retried or slave.patience):
            self._complain(_REJECTED, self.heard, 0, self.had)
            self.retried = True
        else:
            self._give_up(slave, frame)
        self._drive(False)
        self.listening = False
        self._rest(self.pause)

    def _give_up(self, slave: Slave, frame: bytearray) -> None:
        if self.found == _NOISE:
            self._complain(_REJECTED, self.heard, 0, self.had)
        else:
            self._complain(_TIMEOUTS, frame, 0, REQUEST)
        # A reply does not say what it answers, so a late one must pass before this slave is asked anything else.
        if self._lateness(slave) > -self.timeout:
            slave.due = (self.hardware.clock.ms + self.timeout) & TICK_MASK
        self._finish(slave)

    def _finish(self, slave: Slave) -> None:
        clock = self.hardware.clock
        block = slave.block
        self.slave = None
        if self.answered:
            slave.patience = 0
            at = block.add(clock.era, clock.tick)
            copy_words(block.rows, at + POINTS, slave.draft, POINTS, len(slave.draft) - POINTS)
            return
        if not slave.patience:
            block.add_gap(clock.era, clock.tick, MISSED if self.found == _NOISE else SILENT)
        slave.patience = min(4 * slave.patience or self.timeout, _LONGEST_PATIENCE)

    def _complain(self, counter: int, frame: bytearray, at: int, stop: int) -> None:
        self.count(counter)
        self.note_length = write_note(self.note_buffer, frame, at, stop, 1)
