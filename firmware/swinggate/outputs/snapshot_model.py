"""Says a snapshot's record by how it differs from what the host expects. docs/protocol.md gives the reader's side.

The host expects the next channel, at the time of the one before, with the count and value that it last had.
"""

from swinggate.core.points import (
    CHANNEL,
    ENTRY,
    ENTRY_KEY,
    ENTRY_KIND,
    FLAGS,
    POINT_ERA,
    POINT_TICK,
    RECORD,
    USED,
    VALUE,
)
from swinggate.maths.integers import SMALL
from swinggate.maths.signs import below, magnitude
from swinggate.outputs.encoder_state import CHANNELS, COUNT, NUMBER
from swinggate.outputs.protocol import HAS_TICK, HEAD_BITS, HEAD_VALUE_BITS, IN_FULL, IS_FOLLOWED
from swinggate.quality import BAD
from swinggate.shim import const, inline, micropython, ptr8, ptr32, view

# The state: what is expected of the next record,
NEXT_NUMBER = const(0)
_ERA = const(1)
NEXT_TICK = const(2)
_FLAGS = const(3)
# the tick at which the last frame ended,
ENDED_TICK = const(4)
# the numbers that wait to be written,
_NUMBERS_END = const(5)
_NUMBERS = const(6)
# and then each signal.
SIGNALS = const(_NUMBERS + 6)
_COUNT = const(0)
_VALUE = const(1)
SIGNAL_WORDS = const(2)

LONGEST_RECORD = const(32)  # bytes, with its stuffing and a CRC after it


@micropython.viper
def describe(state: ptr32, records: ptr32, at: int, encoder: ptr32, out: ptr8) -> int:
    """Returns how many bytes it has put in `out`. The output must take the record's channel."""
    record = view(records, at)
    state[_NUMBERS_END] = _NUMBERS
    length = 0
    if record[CHANNEL] == ENTRY:
        state[_NUMBERS] = 2 * record[ENTRY_KIND] - below(record[ENTRY_KEY], 0)
        state[_NUMBERS + 1] = magnitude(record[ENTRY_KEY])
        state[_NUMBERS + 2] = record[VALUE]
        state[_NUMBERS_END] = _NUMBERS + 3
    else:
        head = 0
        if at + RECORD != records[USED] and record[RECORD + CHANNEL] == record[CHANNEL]:
            head = IS_FOLLOWED
        head = _describe_point(state, record, view(encoder, encoder[CHANNELS + record[CHANNEL]]), head)
        out[0] = head
        length = 1
    at = _NUMBERS
    while at != state[_NUMBERS_END]:
        number = state[at]
        while number >> 7:
            out[length] = number & 127 | 128
            number >>= 7
            length += 1
        out[length] = number
        length += 1
        at += 1
    return length


@inline
def _describe_point(state: ptr32, record: ptr32, signal: ptr32, head: int) -> int:
    """Returns the head. Changes go by XOR, since the difference of two values may not fit in 32 bits."""
    number = signal[NUMBER]
    told = view(state, SIGNALS + SIGNAL_WORDS * number)
    change = 0 if record[FLAGS] & BAD else record[VALUE] ^ told[_VALUE]
    kept = (signal[COUNT] - told[_COUNT]) & SMALL
    told[_VALUE] ^= change
    told[_COUNT] = signal[COUNT]
    is_unusual = (number ^ state[NEXT_NUMBER]) | (record[POINT_ERA] ^ state[_ERA]) | (record[FLAGS] ^ state[_FLAGS])
    if is_unusual | below(IN_FULL - 1, kept) | below(change, 0):
        state[_NUMBERS] = number
        state[_NUMBERS + 1] = kept
        state[_NUMBERS + 2] = 2 * magnitude(record[POINT_ERA]) - below(record[POINT_ERA], 0)
        state[_NUMBERS + 3] = 2 * record[FLAGS] - below(change, 0)
        state[_NUMBERS_END] = _NUMBERS + 4
        state[_ERA] = record[POINT_ERA]
        state[_FLAGS] = record[FLAGS]
        kept = IN_FULL
    if record[POINT_TICK] != state[NEXT_TICK]:
        head |= HAS_TICK
        _add_number(state, record[POINT_TICK] ^ state[NEXT_TICK])
    change = magnitude(change)
    if change >> HEAD_VALUE_BITS:
        head |= 128
        _add_number(state, change >> HEAD_VALUE_BITS)
    if not head & IS_FOLLOWED:
        state[NEXT_TICK] = record[POINT_TICK]
        number += 1
    state[NEXT_NUMBER] = number
    return head | kept | (change & ((1 << HEAD_VALUE_BITS) - 1)) << HEAD_BITS


@inline
def _add_number(state: ptr32, number: int) -> None:
    state[state[_NUMBERS_END]] = number
    state[_NUMBERS_END] += 1
