"""Builds one frame as it goes on the wire: CRC-32 appended, zeros stuffed out by COBS, and a zero at each end.

A frame is sent from here and not from the queue, so an overflow cannot cut it short. Were it otherwise, a link
slower than its data would never finish one.
"""

from __future__ import annotations

from swinggate.maths.integers import words
from swinggate.shim import const, inline, micropython, ptr8, ptr32, start_up

# The state.
_CRC = const(0)
_CODE_AT = const(1)  # where the distance to the next zero goes
_END = const(2)

_SCRATCH = const(32)  # bytes: four words, or a snapshot's record


@start_up
@micropython.viper
def _fill_table(table: ptr32) -> None:
    nibble = 0
    while nibble < 16:
        word = nibble
        turn = 0
        while turn < 4:
            odd = word & 1
            word = ((word >> 1) & 0x3FFFFFFF) | (((word >> 31) & 1) << 30)
            if odd:
                word ^= -0x12477CE0  # the reflected polynomial, as a signed word
            turn += 1
        table[nibble] = word
        nibble += 1


@inline
def _crc_after(table: ptr32, crc: int, byte: int) -> int:
    """Half a byte at a time, which needs a table of 64 bytes and not 1,024."""
    crc ^= byte
    crc = table[crc & 15] ^ (crc >> 4 & 0xFFFFFFF)
    return table[crc & 15] ^ (crc >> 4 & 0xFFFFFFF)


@micropython.viper
def _append(table: ptr32, wire: ptr8, source: ptr8, at: int, stop: int, state: ptr32) -> None:
    crc = state[_CRC]
    code_at = state[_CODE_AT]
    end = state[_END]
    while at < stop:
        # Copy up to a zero, or as far as one code can reach.
        last = at + 255 - (end - code_at)
        if last > stop:
            last = stop
        shift = end - at
        byte = 1
        while byte and last ^ at:
            byte = source[at] & 255
            crc = _crc_after(table, crc, byte)
            wire[at + shift] = byte
            at += 1
        end = at + shift
        if byte == 0:
            end -= 1
        if byte == 0 or end - code_at == 255:
            wire[code_at] = end - code_at
            code_at = end
            end += 1
    state[_CRC] = crc
    state[_CODE_AT] = code_at
    state[_END] = end


@micropython.viper
def _split(source: ptr32, at: int, size: int, inverted: int, target: ptr8) -> None:
    to = 0
    while to < size:
        target[to] = (source[at + (to >> 2)] ^ inverted) >> 8 * (to & 3) & 255
        to += 1


@micropython.viper
def crc_matches(table: ptr32, message: ptr8, length: int, seed: int) -> int:
    """Whether a message ends in its own CRC. `table` is a Wire's."""
    crc = -1 - seed
    at = 0
    while at < length:
        crc = _crc_after(table, crc, message[at] & 255)
        at += 1
    if crc == -0x2144DF1D:  # what CRC-32 leaves after any intact message
        return 1
    return 0


@start_up
def wire_size(payload: int) -> int:
    return payload + payload // 254 + 32


class Wire:
    def __init__(self, largest_payload: int) -> None:
        self.buffer = bytearray(wire_size(largest_payload))
        self.state = words(_END + 1)
        self.scratch = bytearray(_SCRATCH)
        self.table = words(16)  # the CRC's
        _fill_table(self.table)

    def begin(self, kind: int, seed: int) -> None:
        """The seed starts the CRC, so that a frame checks only against the hello of its own boot and output."""
        state = self.state
        state[_CRC] = -1 - seed
        state[_CODE_AT] = 1
        state[_END] = 2
        self.number(kind)

    def number(self, number: int) -> None:
        """Seven bits a byte, lowest first."""
        scratch = self.scratch
        length = 0
        while number > 127:
            scratch[length] = number & 127 | 128
            number >>= 7
            length += 1
        scratch[length] = number
        _append(self.table, self.buffer, scratch, 0, length + 1, self.state)

    def add_words(self, source: ptr32, at: int, count: int, inverted: int = 0) -> None:
        """Up to four words, each low byte first. A whole word is too large to pass as a small int."""
        _split(source, at, 4 * count, inverted, self.scratch)
        _append(self.table, self.buffer, self.scratch, 0, 4 * count, self.state)

    def add(self, source: bytes | bytearray, at: int, stop: int) -> None:
        _append(self.table, self.buffer, source, at, stop, self.state)  # type: ignore[arg-type]

    def text(self, source: bytes | bytearray, at: int, stop: int) -> None:
        self.number(stop - at)
        self.add(source, at, stop)

    def length(self) -> int:
        return self.state[_END]

    def next_seed(self) -> int:
        """For a frame that is to check only after this one. Ask just after `end`."""
        crc = self.scratch
        return 1 | crc[0] | crc[1] << 8 | crc[2] << 16 | (crc[3] & 63) << 24

    def end(self) -> int:
        """Returns the frame's length in `buffer`."""
        state = self.state
        self.add_words(state, _CRC, 1, -1)
        self.buffer[state[_CODE_AT]] = state[_END] - state[_CODE_AT]
        self.buffer[state[_END]] = 0
        return state[_END] + 1
