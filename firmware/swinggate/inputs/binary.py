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
from swinggate.shim import const, micropython, ptr8, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block
    from swinggate.core.gateway import Hardware

_SHORTEST = const(OWN)
_LENGTH_LOW = const(OWN + 1)  # where each byte of a stated length lies, or -1
_LENGTH_HIGH = const(OWN + 2)
_LENGTH_EXTRA = const(OWN + 3)  # the bytes that it leaves out: all of them, if none is stated
_METHOD = const(OWN + 4)
_CHECK_SIZE = const(OWN + 5)
_POLYNOMIAL = const(OWN + 6)
_INITIAL = const(OWN + 7)
_FINAL_XOR = const(OWN + 8)
_CHECK_FROM = const(OWN + 9)
_CHECK_LOW_FIRST = const(OWN + 10)
_START_SIZE = const(OWN + 11)
_END_SIZE = const(OWN + 12)
_MARKS = const(OWN + 13)  # the start bytes, then the end bytes

SUM = const(0)
XOR = const(1)
FLETCHER = const(2)
CRC = const(3)
REFLECTED_CRC = const(4)


@micropython.viper
def _draft_packets(buffer: ptr8, at: int, check: int, state: ptr32, rows: ptr32) -> None:
    """After a failure it looks again one byte on, since a true packet can start inside a false one."""
    begins = at
    row = state[NEXT_ROW]
    method = state[_METHOD]
    bits = 8 * state[_CHECK_SIZE]
    mask = (1 << bits) - 1
    while row < rows[END] and begins + state[_SHORTEST] <= state[FULL]:
        at = 0
        while at < state[_START_SIZE] and (buffer[begins + at] & 255) == state[_MARKS + at]:
            at += 1
        started = int(at == state[_START_SIZE])
        length = state[_LENGTH_EXTRA]
        if state[_LENGTH_LOW] >= 0:
            length += buffer[begins + state[_LENGTH_LOW]] & 255
        if state[_LENGTH_HIGH] >= 0:
            length += (buffer[begins + state[_LENGTH_HIGH]] & 255) << 8
        verdict = REJECT
        ends = begins + state[_SHORTEST]
        if started and length >= state[_SHORTEST] and length <= state[LONGEST]:
            ends = begins + length
            if ends > state[FULL]:
                break
            stop = ends - state[_END_SIZE] - state[_CHECK_SIZE]
            at = begins + state[_CHECK_FROM] if bits else stop
            check = state[_INITIAL]
            while at < stop:
                byte = buffer[at] & 255
                at += 1
                if method == SUM:
                    check += byte
                elif method == XOR:
                    check ^= byte
                elif method == FLETCHER:
                    byte = (check + byte) & 255
                    check = ((check + (byte << 8)) & 0xFF00) | byte
                else:
                    check ^= (byte << (bits - 8)) if method == CRC else byte
                    bit = 8
                    while bit:
                        bit -= 1
                        if method == CRC:
                            check = ((check << 1) & mask) ^ (state[_POLYNOMIAL] if check >> (bits - 1) else 0)
                        else:
                            check = (check >> 1) ^ (state[_POLYNOMIAL] if check & 1 else 0)
            check = (check ^ state[_FINAL_XOR]) & mask
            bit = 0
            while bit < bits:
                check ^= (buffer[at] & 255) << (bit if state[_CHECK_LOW_FIRST] else bits - 8 - bit)
                at += 1
                bit += 8
            mark = _MARKS + state[_START_SIZE]
            while at < ends and (buffer[at] & 255) == state[mark]:
                at += 1
                mark += 1
            if check == 0 and at == ends:
                verdict = ACCEPT
        # Every bad packet counts, and so does each stretch of other bytes that does not follow one.
        if started or state[SYNC] != SKIPPING:
            rows[row + BEGINS] = begins
            rows[row + ENDS] = ends
            rows[row + VERDICT] = verdict
            row += rows[WIDTH]
        state[SYNC] = IN_STEP if verdict == ACCEPT else SKIPPING
        begins = ends if verdict == ACCEPT else begins + 1
    state[AT] = begins
    state[NEXT_ROW] = row


class Binary(RecordInput):
    notes_in_hex = 1

    def __init__(self, hardware: Hardware, block: Block, settings: list[int], formats: ptr32) -> None:
        super().__init__(hardware, block, settings)
        self.formats = formats

    def parse(self) -> None:
        state = self.state
        rows = self.block.rows
        _draft_packets(self.buffer, state[AT], 0, state, rows)
        unpack(self.buffer, self.formats, rows, rows[FILLED], state[NEXT_ROW], rows[WIDTH])
