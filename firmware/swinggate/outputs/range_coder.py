"""Turns bits into a payload's bytes. docs/protocol.md gives the decoder's side, under "Reading numbers".

The payload is one long fraction, which lies in an interval. Each bit narrows that to its own share, so a likely bit
costs little. The state holds 30 bits of the interval, as LOW and RANGE. The bits above them are in the frame.

`put_bits` must follow `put_ones` or `put_digit`, if only with no bits, since it widens the range again for them. That
saves a board two copies of `_shift_out`.
"""

from swinggate.maths.signs import below
from swinggate.outputs.encoder_state import LENGTH, LOW, RANGE
from swinggate.outputs.protocol import ADAPT_SHIFT, CERTAIN, ODDS_BITS
from swinggate.shim import const, fast_int, fast_ptr32, inline, ptr8, ptr32, view

_TOP_BYTE = const(22)  # the lowest of its bits
_UNDER_TOP_BYTE = const((1 << _TOP_BYTE) - 1)
_DIGIT_BITS = const(12)  # at most


@inline
def put_ones(state: ptr32, frame: ptr8, odds: int, ones: int) -> None:
    """So many ones and then a zero. Each has its own chance of being a zero, from the place `odds` on."""
    chance: fast_ptr32 = view(state, odds)
    while ones:
        share_of_zero = (state[RANGE] >> ODDS_BITS) * chance[0]
        state[LOW] += share_of_zero
        state[RANGE] -= share_of_zero
        chance[0] -= chance[0] >> ADAPT_SHIFT
        _shift_out(state, frame)
        chance = view(chance, 1)
        ones -= 1
    state[RANGE] = (state[RANGE] >> ODDS_BITS) * chance[0]
    chance[0] += (CERTAIN - chance[0]) >> ADAPT_SHIFT


@inline
def put_digit(state: ptr32, digit: int, bits: int) -> None:
    """A digit of so many bits, at even odds."""
    state[RANGE] >>= bits
    state[LOW] += digit * state[RANGE]


@inline
def put_bits(state: ptr32, frame: ptr8, number: int, bits: int) -> None:
    """So many of the number's lowest bits, highest first."""
    while True:
        _shift_out(state, frame)
        if not bits:
            return
        count: fast_int = bits if below(bits, _DIGIT_BITS) else _DIGIT_BITS
        bits -= count
        put_digit(state, (number >> bits) & ((1 << count) - 1), count)


@inline
def put_end(state: ptr32, frame: ptr8) -> None:
    """One more byte, rounded up, lies within the interval when the zeros that a decoder assumes follow it."""
    state[LOW] += _UNDER_TOP_BYTE
    _put_top_byte(state, frame)


@inline
def end_of(state: ptr32) -> int:
    """What `put_end` would add: a byte, and its carry."""
    return (state[LOW] + _UNDER_TOP_BYTE) >> _TOP_BYTE


@inline
def _shift_out(state: ptr32, frame: ptr8) -> None:
    """Keeps the range wide enough to divide."""
    while not state[RANGE] >> _TOP_BYTE:
        _put_top_byte(state, frame)
        state[LOW] = (state[LOW] & _UNDER_TOP_BYTE) << 8
        state[RANGE] <<= 8


@inline
def _put_top_byte(state: ptr32, frame: ptr8) -> None:
    """LOW may have overflowed into a ninth bit, which carries into the bytes before."""
    at = state[LENGTH]
    state[LENGTH] = at + 1
    byte = state[LOW] >> _TOP_BYTE
    while True:
        frame[at] = byte & 255
        if not byte >> 8:
            return
        at -= 1
        byte = (frame[at] & 255) + 1
