"""Codes an event and its numbers. docs/protocol.md gives the decoder's side, under "Reading numbers".

A number goes as a head and then plain bits. A plain number's head is its length. A modelled number's is its high
part, as so many ones: the model follows the size of recent numbers, so that this is small.
"""

from swinggate.maths.signs import below
from swinggate.outputs.encoder_state import (
    EVENT_ODDS,
    FIELD_MODEL,
    FIELD_NUMBER,
    FIELD_WORDS,
    FIELDS_END,
    LOW_BITS,
    MEAN,
    MODEL_ODDS,
    NEXT_FIELD,
    ODDS,
    PLAIN,
)
from swinggate.outputs.protocol import ESCAPE, EVENTS, SWITCH
from swinggate.outputs.range_coder import put_bits, put_digit, put_ones
from swinggate.shim import const, fast_int, fast_ptr32, inline, ptr8, ptr32, view

NO_EVENT = const(-1)  # the decoder knows what comes

_LENGTH_BITS = const(5)
_HIGH_BITS = const(3)  # a model's LOW_BITS are as many as its MEAN has beyond these


@inline
def reset_model(model: fast_ptr32) -> None:
    model[MEAN] = 0
    model[LOW_BITS] = 0


@inline
def set_field(state: ptr32, field: int, model: int, number: int) -> None:
    state[field + FIELD_MODEL] = model
    state[field + FIELD_NUMBER] = number


@inline
def choose_fields(state: ptr32, first: int, last: int) -> None:
    state[NEXT_FIELD] = first
    state[FIELDS_END] = last + FIELD_WORDS


@inline
def put_event(state: ptr32, frame: ptr8, event: int) -> None:
    """The event, and then the chosen fields. One loop codes them all, so that a board has the range coder only once."""
    odds = _odds_of(state, event)
    ones = event
    number = bits = 0
    while True:
        if odds:
            put_ones(state, frame, odds, ones)
        put_bits(state, frame, number, bits)
        if state[NEXT_FIELD] == state[FIELDS_END]:
            return
        field = view(state, state[NEXT_FIELD])
        state[NEXT_FIELD] += FIELD_WORDS
        number = field[FIELD_NUMBER]
        if field[FIELD_MODEL] == PLAIN:
            odds = 0
            bits = _put_length(state, number)
        else:
            odds, ones, bits = _split(state, field, number)


@inline
def _odds_of(state: ptr32, event: int) -> int:
    """Their place, or 0 for no event. They depend on which kind of step the event before was, if it was one."""
    if event == NO_EVENT:
        return 0
    odds = state[EVENT_ODDS]
    context = event if below(event, SWITCH) else SWITCH
    state[EVENT_ODDS] = ODDS + context * EVENTS
    return odds


@inline
def _put_length(state: ptr32, number: int) -> int:
    """Returns how many bits remain. The highest is a 1, so it is left out."""
    length: fast_int = 16 if number >> 16 else 0
    while number >> length:
        length += 1
    put_digit(state, length, _LENGTH_BITS)
    return length - 1 if length else 0


@inline
def _split(state: ptr32, field: ptr32, number: int) -> tuple[int, int, int]:
    """Returns the place of its model's odds, its high part, and how many bits remain. The model learns from it."""
    model: fast_ptr32 = view(state, field[FIELD_MODEL])
    bits = model[LOW_BITS]
    high = number >> bits
    if below(high, ESCAPE):
        mean = model[MEAN] - (model[MEAN] >> 2) + number
    else:
        # Too large for the model: say so, and come back to it as a plain number.
        field[FIELD_MODEL] = PLAIN
        state[NEXT_FIELD] -= FIELD_WORDS
        high = ESCAPE
        bits = 0
        mean = number + number
    _set_mean(model, mean)
    return model[MODEL_ODDS], high, bits


@inline
def _set_mean(model: ptr32, mean: int) -> None:
    bits = model[LOW_BITS]
    while mean >> _HIGH_BITS >> bits:
        bits += 1
    if bits and not mean >> (_HIGH_BITS - 1) >> bits:
        bits -= 1  # once is enough, since a mean falls by a quarter at most
    model[MEAN] = mean
    model[LOW_BITS] = bits
