"""Binary packets: start bytes, fields, a checksum and any end bytes, of a fixed or a stated length."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import END, FILLED, WIDTH
from swinggate.inputs.packed import unpack
from swinggate.inputs.records import (
    ACCEPT,
    AT,
    BEGINS,
    ENDS,
    FULL,
    IN_STEP,
    LONGEST,
    NEXT_ROW,
    OWN,
    REJECT,
    SKIPPING,
    SYNC,
    VERDICT,
    RecordInput,
)
from swinggate.maths.signs import below
from swinggate.shim import const, fast_int, inline, micropython, ptr8, ptr32, view

if TYPE_CHECKING:
    from swinggate.core.block import Block
    from swinggate.core.gateway import Hardware

SHORTEST = const(OWN)
LENGTH_LOW = const(OWN + 1)  # where each byte of a stated length lies, or -1
LENGTH_HIGH = const(OWN + 2)
LENGTH_EXTRA = const(OWN + 3)  # the bytes that it leaves out: all of them, if none is stated
METHOD = const(OWN + 4)
CHECK_SIZE = const(OWN + 5)  # 0, 1 or 2 bytes
POLYNOMIAL = const(OWN + 6)
INITIAL = const(OWN + 7)
FINAL_XOR = const(OWN + 8)
CHECK_FROM = const(OWN + 9)
CHECK_LOW_FIRST = const(OWN + 10)
START_SIZE = const(OWN + 11)
END_SIZE = const(OWN + 12)
MARKS = const(OWN + 13)  # the start bytes, then the end bytes

SUM = const(0)
XOR = const(1)
FLETCHER = const(2)
CRC = const(3)
REFLECTED_CRC = const(4)


@micropython.viper
def _draft_packets(state: ptr32, buffer: ptr8, rows: ptr32) -> None:
    """After a failure it looks again one byte on, since a true packet can start inside a false one."""
    begins = state[AT]
    while below(state[NEXT_ROW], rows[END]) and begins + state[SHORTEST] <= state[FULL]:
        started = _has_marks(buffer, begins, view(state, MARKS), state[START_SIZE])
        length = _stated_length(state, buffer, begins)
        verdict = REJECT
        ends = begins + state[SHORTEST]
        if started and state[SHORTEST] <= length <= state[LONGEST]:
            ends = begins + length
            if below(state[FULL], ends):
                break
            verdict = _judge(state, buffer, begins, ends)
        # Every bad packet counts, and so does each stretch of other bytes that does not follow one.
        if started or state[SYNC] != SKIPPING:
            draft = view(rows, state[NEXT_ROW])
            draft[BEGINS] = begins
            draft[ENDS] = ends
            draft[VERDICT] = verdict
            state[NEXT_ROW] += rows[WIDTH]
        state[SYNC] = IN_STEP if verdict == ACCEPT else SKIPPING
        begins = ends if verdict == ACCEPT else begins + 1
    state[AT] = begins


@inline
def _has_marks(buffer: ptr8, at: int, marks: ptr32, count: int) -> int:
    same = 0
    while same != count:
        if buffer[at + same] != marks[same]:
            return 0
        same += 1
    return 1


@inline
def _stated_length(state: ptr32, buffer: ptr8, begins: int) -> int:
    length = state[LENGTH_EXTRA]
    if state[LENGTH_LOW] >= 0:
        length += buffer[begins + state[LENGTH_LOW]] & 255
    if state[LENGTH_HIGH] >= 0:
        length += (buffer[begins + state[LENGTH_HIGH]] & 255) << 8
    return length


@inline
def _judge(state: ptr32, buffer: ptr8, begins: int, ends: int) -> int:
    """The verdict on a whole packet, by its end bytes and its checksum."""
    end_marks = ends - state[END_SIZE]
    if not _has_marks(buffer, end_marks, view(state, MARKS + state[START_SIZE]), state[END_SIZE]):
        return REJECT
    if state[CHECK_SIZE] == 0:
        return ACCEPT
    sent_at = end_marks - state[CHECK_SIZE]
    checksum = _checksum(state, buffer, begins + state[CHECK_FROM], sent_at)
    sent = _sent_checksum(state, buffer, sent_at)
    return ACCEPT if checksum == sent else REJECT


@inline
def _checksum(state: ptr32, buffer: ptr8, at: int, stop: int) -> int:
    bits = 8 * state[CHECK_SIZE]
    mask = (1 << bits) - 1
    check: fast_int = state[INITIAL]
    while below(at, stop):
        byte = buffer[at] & 255
        at += 1
        if state[METHOD] == SUM:
            check += byte
        elif state[METHOD] == XOR:
            check ^= byte
        elif state[METHOD] == FLETCHER:
            check = _fletcher(check, byte)
        elif state[METHOD] == CRC:
            check = _crc(check, byte, state[POLYNOMIAL], bits, mask)
        else:
            check = _reflected_crc(check, byte, state[POLYNOMIAL])
    return (check ^ state[FINAL_XOR]) & mask


@inline
def _fletcher(check: int, byte: int) -> int:
    """The low byte is the sum of the bytes, and the high one the sum of those sums."""
    low = (check + byte) & 255
    return ((check + (low << 8)) & 0xFF00) | low


@inline
def _crc(check: int, byte: int, polynomial: int, bits: int, mask: int) -> int:
    check ^= byte << (bits - 8)
    left = 8
    while left:
        check = ((check << 1) & mask) ^ (polynomial if check >> (bits - 1) else 0)
        left -= 1
    return check


@inline
def _reflected_crc(check: int, byte: int, polynomial: int) -> int:
    check ^= byte
    left = 8
    while left:
        check = (check >> 1) ^ (polynomial if check & 1 else 0)
        left -= 1
    return check


@inline
def _sent_checksum(state: ptr32, buffer: ptr8, at: int) -> int:
    first = buffer[at] & 255
    if state[CHECK_SIZE] == 1:
        return first
    second = buffer[at + 1] & 255
    return second << 8 | first if state[CHECK_LOW_FIRST] else first << 8 | second


class Binary(RecordInput):
    notes_in_hex = 1

    def __init__(self, hardware: Hardware, block: Block, settings: list[int], formats: ptr32) -> None:
        super().__init__(hardware, block, settings)
        self.formats = formats

    def parse(self) -> None:
        state = self.state
        rows = self.block.rows
        _draft_packets(state, self.buffer, rows)
        unpack(self.buffer, self.formats, rows, rows[FILLED], state[NEXT_ROW], rows[WIDTH])
