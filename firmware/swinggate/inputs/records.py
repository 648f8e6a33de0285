"""What inputs share whose sensors send records: reading the UART, rejects, times and overruns.

A protocol overrides `parse`. It cuts the buffer from AT to FULL into records, and drafts a row for each from NEXT_ROW
on, while the block has room. It leaves AT on an unfinished record, which must not exceed LONGEST, and sees that again
when more has come: so nothing depends on how the bytes were split. Until a draft is settled, the place of its times
holds where its record lies in the buffer, and a verdict.
"""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import BRIEF_STALL_US, LONGEST_NOTE, LONGEST_SLEEP_MS, Adapter
from swinggate.core.block import (
    ARRIVED_ERA,
    ARRIVED_TICK,
    END,
    ERA,
    FILLED,
    HEADER,
    HEARD_ERA,
    HEARD_TICK,
    OWN_WIDTH,
    POINTS,
    TICK,
    WIDTH,
)
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.core.deadline import ms_until
from swinggate.core.features import WITH_REQUESTS, WITH_STALLS
from swinggate.core.uart import open_uart
from swinggate.inputs.notes import add_to_note
from swinggate.maths.integers import SMALL, copy_bytes
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD_TIME, MISSED
from swinggate.shim import const, fast_ptr32, inline, micropython, ptr32, start_up, view

if TYPE_CHECKING:
    from swinggate.core.block import Block
    from swinggate.core.gateway import Hardware
    from swinggate.inputs.edge_watch import EdgeWatch
    from swinggate.inputs.pauses import Pauses
    from swinggate.inputs.request import Request
    from swinggate.inputs.uart_dma import DmaReceiver

# A draft.
BEGINS = const(0)
ENDS = const(1)
VERDICT = const(2)
ACCEPT = const(0)
REJECT = const(1)
IGNORE = const(2)  # sound, but of no interest

# The state. A protocol's own settings follow it.
REJECTED = const(0)  # counters
OVERRUNS = const(1)
COUNTERS = const(2)
AT = const(2)
FULL = const(3)
NEXT_ROW = const(4)
SYNC = const(5)
_NOTE_BEGINS = const(6)
_NOTE_ENDS = const(7)
_LAST_ERA = const(8)  # the newest row's time
_LAST_TICK = const(9)
_READ_ERA = const(10)  # when the buffer was filled
_READ_TICK = const(11)
_NEWEST = const(12)  # where the byte that came at that time would lie: past FULL, if the UART held more
_TICK_TIME = const(13)  # both in quarters of a microsecond
BYTE_TIME = const(14)
LONGEST = const(15)
OWN = const(16)

# SYNC says whether AT is known to start a record.
IN_STEP = const(0)
UNSURE = const(1)
SKIPPING = const(2)  # the rest of a record that is already counted

FIFO = const(128)  # an ESP32 fills its ring this much at a time, so it can overflow this far short of full
_OVERRUN_ERROR = const(8)  # in the RP2's receive status register


@micropython.viper
def _settle(state: ptr32, rows: ptr32, era: int, tick: int) -> None:
    """Keeps the accepted drafts, which arrive at this time."""
    oldest = int(elapsed(state[_READ_ERA], state[_READ_TICK], state[_LAST_ERA], state[_LAST_TICK]))
    rows[FILLED] = _keep_accepted(state, rows, era, tick, oldest)


@inline
def _keep_accepted(state: ptr32, rows: ptr32, era: int, tick: int, oldest: int) -> int:
    """Returns where they end."""
    width = rows[WIDTH]
    at = to = rows[FILLED]
    while at != state[NEXT_ROW]:
        row: fast_ptr32 = view(rows, at)
        if row[VERDICT] == ACCEPT:
            oldest = _age(state, row[ENDS], oldest)
            if to != at:
                _copy_points(view(rows, to), row, width)
                row = view(rows, to)
            taken = state[_READ_TICK] - oldest
            row[ERA] = state[_READ_ERA] + (taken >> TICK_BITS)
            row[TICK] = taken & TICK_MASK
            row[ARRIVED_ERA] = era
            row[ARRIVED_TICK] = tick
            state[_LAST_ERA] = row[ERA]
            state[_LAST_TICK] = row[TICK]
            to += width
        elif row[VERDICT] == REJECT:
            state[REJECTED] = (state[REJECTED] + 1) & SMALL
            state[_NOTE_BEGINS] = row[BEGINS]
            state[_NOTE_ENDS] = row[ENDS]
        at += width
    return to


@inline
def _age(state: ptr32, ends: int, oldest: int) -> int:
    """A record's ticks before the read: the time that the bytes after it took, but less than the last record's."""
    age = (state[_NEWEST] - ends) * state[BYTE_TIME] // state[_TICK_TIME]
    if below(age, oldest):
        return age
    return oldest - 1 if below(0, oldest) else 0


@inline
def _copy_points(target: ptr32, row: ptr32, width: int) -> None:
    word = POINTS
    while word != width:
        target[word] = row[word]
        word += 1


class RecordInput(Adapter):
    notes_in_hex = 0
    pauses: Pauses | None = None
    receiver: DmaReceiver | None = None
    request: Request | None = None
    watch: EdgeWatch | None = None

    def __init__(self, hardware: Hardware, block: Block, settings: list[int]) -> None:
        """`settings` are the state from BYTE_TIME on."""
        super().__init__(COUNTERS)
        self.hardware = hardware
        self.block = block
        self.counters = self.state = array("i", [0] * _TICK_TIME + [4 * hardware.clock.tick_us] + settings)
        self.note = bytearray(LONGEST_NOTE)

    @start_up
    def connect(self, port: tuple[Any, ...], options: dict[str, Any], intake: int, status_register: int) -> None:
        """`port` and `options` are for `open_uart`. `intake` is the most bytes to read in a poll."""
        self.port = port
        self.options = options
        self.brim = options["rxbuf"] - FIFO
        self.status_register = status_register
        # `readinto` takes no offset, so the intake is a view. One byte past it is a parser's, for a sentinel.
        self.buffer = bytearray(self.state[LONGEST] + intake + 1)
        self.intake = memoryview(self.buffer)[self.state[LONGEST] : -1]

    @start_up
    def expect_stalls(self, pauses: Pauses) -> None:
        self.pauses = pauses

    @start_up
    def receive_by(self, receiver: DmaReceiver) -> None:
        self.receiver = receiver
        self.brim = receiver.mask - max(FIFO, receiver.mask >> 3)

    @start_up
    def ask_with(self, request: Request) -> None:
        self.request = request

    @start_up
    def wake_by(self, watch: EdgeWatch) -> None:
        self.watch = watch

    def start(self) -> None:
        number, baud, tx, rx = self.port
        self.uart = open_uart(self.hardware, number, baud, tx, rx, **self.options)
        if WITH_REQUESTS and self.request:
            self.request.start(self.uart)
        if self.receiver:
            self.receiver.take_over()
            self.uart = self.receiver
        self.registers = self.hardware.machine.mem32 if self.status_register else None
        self._overran()
        self._forget()
        self._mark(self.hardware.clock.era, self.hardware.clock.tick)
        self.backlog = False  # the block filled before the buffer was parsed
        self.discarding = 0  # bytes
        self.undated = 0  # bytes yet to be parsed that came in a stall, at unknown times

    def stop(self, era: int, tick: int) -> None:
        if self.receiver:
            self.receiver.close()
        if self.watch:
            self.watch.disarm()

    def parse(self) -> None:
        raise NotImplementedError

    def poll(self) -> None:
        rows = self.block.rows
        if rows[FILLED] == rows[END]:
            return
        if self.backlog or self._read():
            self._take_records(rows)
        if WITH_REQUESTS and self.request and rows[FILLED] != rows[END]:
            self.request.poll()

    def _take_records(self, rows: ptr32) -> None:
        state = self.state
        clock = self.hardware.clock
        first = rows[FILLED]
        while True:
            state[NEXT_ROW] = rows[FILLED]
            self.parse()
            self.backlog = state[NEXT_ROW] == rows[END]
            _settle(state, rows, clock.era, clock.tick)
            if not self.backlog or rows[FILLED] == rows[END]:
                break
        if state[_NOTE_ENDS]:
            self._note(state[_NOTE_BEGINS], state[_NOTE_ENDS])
            state[_NOTE_ENDS] = 0
        if WITH_STALLS and self.pauses:
            self.pauses.hear(state[AT] == state[FULL] and not self.undated)
            if self.undated:
                self._doubt_times(first)

    def miss(self) -> None:
        """Leaves a gap, for records that were lost or never asked for."""
        clock = self.hardware.clock
        self.block.add_gap(clock.era, clock.tick, MISSED)
        self._mark(clock.era, clock.tick)

    def expect_record(self, quiet: int) -> None:
        """If the sensor has been quiet for so long, its next byte starts a record. Half of one must not join it."""
        state, clock = self.state, self.hardware.clock
        if elapsed(clock.era, clock.tick, state[_READ_ERA], state[_READ_TICK]) >= quiet and not self.discarding:
            if state[AT] < state[FULL]:
                self.count(REJECTED)
                self._note(state[AT], state[FULL])
            self._forget()
            state[SYNC] = IN_STEP

    def _note(self, begins: int, ends: int) -> None:
        self.note_length = 0
        add_to_note(self, self.buffer, begins, ends, self.notes_in_hex)

    def may_sleep_ms(self) -> int:
        if self.backlog or self.discarding or not (self.watch and self.watch.is_quiet()) or self.uart.any():
            return 0
        return ms_until(self.request.due, self.hardware.clock) if WITH_REQUESTS and self.request else LONGEST_SLEEP_MS

    def in_lull(self) -> bool:
        """The bytes outlast a stall, once the last are dealt with. Only a pause keeps their times true."""
        if self.backlog or self.uart.any() > len(self.intake):
            return False
        if WITH_REQUESTS and self.request and not self.request.in_lull():
            return False
        return not self.pauses or self.router.gateway.is_impatient or self.pauses.outlasts_stall()

    def after_stall(self, microseconds: int) -> None:
        """Dating a record back from the read is right only if the line was busy throughout."""
        if self.pauses:
            waiting = self.uart.any()
            if waiting < 4 * (microseconds - BRIEF_STALL_US) // self.state[BYTE_TIME] or self.undated:
                self.undated = waiting

    def _doubt_times(self, first: int) -> None:
        rows = self.block.rows
        while first < rows[FILLED]:
            for flags in range(first + POINTS + 1, first + rows[OWN_WIDTH], 2):
                if rows[flags] != ABSENT:
                    rows[flags] |= BAD_TIME
            first += rows[WIDTH]
        if not self.backlog:
            self.undated = max(0, self.undated - (self.state[FULL] - self.state[LONGEST]))

    def _read(self) -> bool:
        waiting = self.uart.any()
        if not waiting:
            self.discarding = 0
            return False
        state = self.state
        block = self.block
        clock = self.hardware.clock
        if self._overran() or waiting >= self.brim:
            if not self.discarding:
                self.count(OVERRUNS)
                self.miss()
                self._forget()
            self.discarding, self.undated = waiting + 2 * FIFO, 0
        # Asking for more than is waiting would block.
        wanted = min(waiting, len(self.intake))
        if self.discarding:
            # The hole is somewhere in or just after what waits, and when any of that came is unknown.
            self.uart.readinto(self.intake, wanted)
            self.discarding = max(0, self.discarding - wanted) if self.uart.any() else 0
            return False
        if block.is_silent() and block.rows[FILLED] == HEADER:
            self._after_silence()
        unfinished = state[FULL] - state[AT]  # this record moves to just before the intake
        copy_bytes(self.buffer, state[LONGEST] - unfinished, self.buffer, state[AT], unfinished)
        state[AT] = state[LONGEST] - unfinished
        state[FULL] = state[LONGEST] + (self.uart.readinto(self.intake, wanted) or 0)
        state[_NEWEST] = state[LONGEST] + waiting
        state[_READ_ERA], state[_READ_TICK] = clock.era, clock.tick
        if self.watch:
            self.watch.changed_at = clock.ms
        return True

    def _after_silence(self) -> None:
        """No row may be dated before the gap, and half a record from before it must not join what comes now."""
        state = self.state
        clock = self.hardware.clock
        self._mark(self.block.rows[HEARD_ERA], self.block.rows[HEARD_TICK] + self.block.timeout)
        quiet = elapsed(clock.era, clock.tick, state[_READ_ERA], state[_READ_TICK])
        if state[AT] < state[FULL] and quiet > self.block.timeout > 0:
            self._forget()

    def _overran(self) -> bool:
        """Whether an RP2's FIFO overflowed, as it does while flash is written: the ring then shows nothing."""
        if self.registers is None or not self.registers[self.status_register] & _OVERRUN_ERROR:
            return False
        self.registers[self.status_register] = 0
        return True

    def _forget(self) -> None:
        self.state[AT] = self.state[FULL] = self.state[LONGEST]
        self.state[SYNC] = UNSURE

    def _mark(self, era: int, tick: int) -> None:
        """Later rows are dated after this."""
        self.state[_LAST_ERA], self.state[_LAST_TICK] = era, tick
