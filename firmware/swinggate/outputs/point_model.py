"""Says a record as events and numbers. docs/protocol.md gives the decoder's side, under "Records".

Most points are a step from their signal's last. Anything else that differs takes an event of its own first: the
signal, the flags, a time that is not later. Each `describe_` helper sets one event's fields, and changes the state as
the decoder will change its own.
"""

from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.core.points import CHANNEL, ENTRY_KEY, ENTRY_KIND, FLAGS, POINT_ERA, POINT_TICK, REPORT, VALUE
from swinggate.maths.integers import SMALL
from swinggate.maths.signs import absolute, below, magnitude
from swinggate.outputs.encoder_state import (
    ANCHOR,
    ANCHOR_FLAGS,
    BASE_ERA,
    BASE_TICK,
    COUNT,
    COUNT_BEFORE,
    CURRENT,
    FALLING,
    FIELD_WORDS,
    FIELDS,
    FIELDS_END,
    LAST_ERA,
    LAST_FLAGS,
    LAST_TICK,
    LAST_VALUE,
    MODEL_WORDS,
    MODELS,
    NEXT_FIELD,
    NO_CHANNEL,
    NUMBER,
    PERIOD,
    PLAIN,
    RECORD_COUNT,
    RESTATING,
    SAVED_TRACK,
    SEEN,
    SIGNAL_WORDS,
    SIGNALS,
    STAMP,
    SWITCH_MODEL,
    TRACK,
    TRACK_WORDS,
    USUAL_CHANNEL,
)
from swinggate.outputs.number_model import NO_EVENT, choose_fields, reset_model, set_field
from swinggate.outputs.protocol import BACK, JITTERS, LEVEL, NEW_FLAGS, ONWARD, PERIODS, RESTATE, RISES, SWITCH, TURN
from swinggate.quality import BAD
from swinggate.shim import const, fast_int, fast_ptr32, inline, ptr32, view

STEP = const(TURN)  # stands for ONWARD and LEVEL too, until `describe_step` tells which

_FAR = const(27)  # a longer step in time or value, in bits, is restated

# The fields of a step,
_JITTER = const(FIELDS)
_PERIODS = const(_JITTER + FIELD_WORDS)
_RISE = const(_PERIODS + FIELD_WORDS)
# of a point in full,
_COUNT = const(FIELDS)
_ERA = const(_COUNT + FIELD_WORDS)
_TICK = const(_ERA + FIELD_WORDS)
_FLAGS = const(_TICK + FIELD_WORDS)
_VALUE = const(_FLAGS + FIELD_WORDS)
# and of a report's entry. Other events have only one.
_KIND = const(FIELDS)
_KEY = const(_KIND + FIELD_WORDS)
_AMOUNT = const(_KEY + FIELD_WORDS)


@inline
def is_unusual(state: ptr32, record: ptr32) -> int:
    """0 if it is surely a step. Most records are, and this spares them `next_event`."""
    half_rise: fast_int = _half_rise(state, record[VALUE])
    return (
        (magnitude(half_rise) | (record[POINT_TICK] - state[LAST_TICK] - 1)) >> _FAR
        | (record[CHANNEL] ^ state[USUAL_CHANNEL])
        | (record[FLAGS] ^ state[LAST_FLAGS])
        | (record[POINT_ERA] ^ state[LAST_ERA])
    )


@inline
def next_event(state: ptr32, record: ptr32, signal: int) -> int:
    """The first that a point of this signal still needs."""
    if signal != state[CURRENT]:
        return SWITCH
    flags = record[FLAGS]
    state[USUAL_CHANNEL] = record[CHANNEL]
    if flags & (BAD | REPORT) or state[PERIOD] >> _FAR:
        state[USUAL_CHANNEL] = NO_CHANNEL  # `is_unusual` would pass another like it
    eras = record[POINT_ERA] - state[LAST_ERA]
    if _is_new(state, view(state, signal)) | (flags & REPORT) | (magnitude(eras) >> 1):
        return RESTATE
    ticks = _ticks_since_last(state, record)
    half_rise = _half_rise(state, _value_of(state, record))
    if (magnitude(ticks) | magnitude(half_rise) | state[PERIOD]) >> _FAR:
        return RESTATE
    if below(ticks, 1):
        return BACK
    if flags != state[LAST_FLAGS]:
        return NEW_FLAGS
    return STEP


@inline
def describe_step(state: ptr32, record: ptr32) -> int:
    """Returns the event: TURN, ONWARD or LEVEL."""
    choose_fields(state, _PERIODS, _PERIODS)
    periods = _describe_jitter(state, _ticks_since_last(state, record))
    event = _describe_rise(state, _value_of(state, record) - state[LAST_VALUE], periods)
    set_field(state, _PERIODS, _model_of(state, PERIODS + event), periods - 1)
    state[LAST_ERA] = record[POINT_ERA]
    state[LAST_TICK] = record[POINT_TICK]
    _count_point(state)
    return event


@inline
def _describe_jitter(state: ptr32, ticks: int) -> int:
    """Returns the nearest number of whole periods, but at least 1. The jitter is what is left over."""
    period: fast_int = state[PERIOD]
    if period == 1:
        return ticks
    periods = (ticks + (period >> 1)) // period if below(period, ticks) else 1
    jitter = ticks - periods * period
    set_field(state, _JITTER, _model_of(state, JITTERS), _zigzag(jitter))
    state[NEXT_FIELD] = _JITTER
    return periods


@inline
def _describe_rise(state: ptr32, rise: fast_int, periods: int) -> int:
    """Returns the event, which gives the rise's sign."""
    if rise == 0:
        return LEVEL
    falling = below(rise, 0)
    event = ONWARD if falling == state[FALLING] else TURN
    model = _model_of(state, RISES) if periods == 1 else _model_of(state, RISES + 1)
    set_field(state, _RISE, model, absolute(rise) - 1)
    state[FIELDS_END] = _RISE + FIELD_WORDS
    state[FALLING] = falling
    state[LAST_VALUE] += rise
    return event


@inline
def describe_switch(state: ptr32, signal: int) -> int:
    """Makes the signal current. Returns the event, which a frame's first switch goes without."""
    event = NO_EVENT
    skipped = state[signal + NUMBER]
    if state[CURRENT]:
        event = SWITCH
        before = view(state, state[CURRENT])
        skipped -= before[NUMBER] + 1
        if skipped < 0:
            skipped += state[SIGNALS]
        copy_track(view(before, SAVED_TRACK), view(state, TRACK), TRACK_WORDS)
    copy_track(view(state, TRACK), view(state, signal + SAVED_TRACK), TRACK_WORDS)
    _set_only_field(state, SWITCH_MODEL, skipped)
    state[CURRENT] = signal
    state[USUAL_CHANNEL] = NO_CHANNEL
    return event


@inline
def describe_back(state: ptr32, record: ptr32) -> None:
    """Sets the signal's time back to one period before the record's."""
    _set_only_field(state, PLAIN, 0 - _ticks_since_last(state, record))
    tick = record[POINT_TICK] - state[PERIOD]
    state[LAST_ERA] = record[POINT_ERA] + (tick >> TICK_BITS)
    state[LAST_TICK] = tick & TICK_MASK


@inline
def describe_new_flags(state: ptr32, record: ptr32) -> None:
    _set_only_field(state, PLAIN, record[FLAGS])
    state[LAST_FLAGS] = record[FLAGS]


@inline
def describe_restate(state: ptr32, record: ptr32) -> tuple[int, int]:
    """Returns the event, and whether the point was the signal's anchor, so that the record is still to come.

    A signal's first point in a frame needs no event, and brings its count.
    """
    choose_fields(state, _ERA, _VALUE)
    signal = view(state, state[CURRENT])
    point = record
    event = RESTATE
    is_anchor = 0
    if _is_new(state, signal):
        event = NO_EVENT
        if state[RESTATING] and signal[ANCHOR_FLAGS] >= 0:
            is_anchor = 1
            point = view(signal, ANCHOR - POINT_ERA)
            state[LAST_VALUE] = point[VALUE]  # which even a bad anchor keeps
        _introduce(state, signal, (signal[COUNT_BEFORE] - is_anchor) & SMALL)
    _describe_in_full(state, point)
    return event, is_anchor


@inline
def _introduce(state: ptr32, signal: ptr32, count: int) -> None:
    """Starts the signal afresh in this frame, with so many points before."""
    set_field(state, _COUNT, PLAIN, count)
    state[NEXT_FIELD] = _COUNT
    signal[COUNT] = count
    signal[SEEN] = state[STAMP]
    state[FALLING] = 0
    at = MODELS
    while at != SIGNAL_WORDS:
        reset_model(view(signal, at))
        at += MODEL_WORDS


@inline
def _describe_in_full(state: ptr32, point: ptr32) -> None:
    eras = point[POINT_ERA] - state[BASE_ERA]
    value = _value_of(state, point)
    set_field(state, _ERA, PLAIN, _zigzag(eras))
    set_field(state, _TICK, PLAIN, point[POINT_TICK] ^ state[BASE_TICK])
    set_field(state, _FLAGS, PLAIN, _with_sign_of(point[FLAGS], value))
    set_field(state, _VALUE, PLAIN, magnitude(value))
    state[BASE_ERA] = state[LAST_ERA] = point[POINT_ERA]
    state[BASE_TICK] = state[LAST_TICK] = point[POINT_TICK]
    state[LAST_VALUE] = value
    state[LAST_FLAGS] = point[FLAGS]
    _count_point(state)


@inline
def describe_entry(state: ptr32, entry: ptr32) -> None:
    key = entry[ENTRY_KEY]
    set_field(state, _KIND, PLAIN, _with_sign_of(entry[ENTRY_KIND], key))
    set_field(state, _KEY, PLAIN, magnitude(key))
    set_field(state, _AMOUNT, PLAIN, entry[VALUE])
    choose_fields(state, _KIND, _AMOUNT)


@inline
def copy_track(target: ptr32, source: ptr32, words: fast_int) -> None:
    """Its first so many words."""
    while words:
        words -= 1
        target[words] = source[words]


@inline
def _set_only_field(state: ptr32, model: int, number: int) -> None:
    set_field(state, FIELDS, model, number)
    choose_fields(state, FIELDS, FIELDS)


@inline
def _count_point(state: ptr32) -> None:
    signal: fast_ptr32 = view(state, state[CURRENT])
    signal[COUNT] = (signal[COUNT] + 1) & SMALL
    state[RECORD_COUNT] += 1


@inline
def _is_new(state: ptr32, signal: ptr32) -> int:
    """To this frame."""
    return signal[SEEN] ^ state[STAMP]


@inline
def _ticks_since_last(state: ptr32, record: ptr32) -> int:
    """Their eras must be at most 2 apart."""
    return ((record[POINT_ERA] - state[LAST_ERA]) << TICK_BITS) + record[POINT_TICK] - state[LAST_TICK]


@inline
def _value_of(state: ptr32, record: ptr32) -> int:
    """A bad point's value means nothing, so it keeps the last, which costs least."""
    return state[LAST_VALUE] if record[FLAGS] & BAD else record[VALUE]


@inline
def _half_rise(state: ptr32, value: int) -> int:
    """The whole rise might not fit in 32 bits."""
    return (value >> 1) - (state[LAST_VALUE] >> 1)


@inline
def _model_of(state: ptr32, kind: int) -> int:
    """The place of the current signal's."""
    return state[CURRENT] + (MODELS + kind * MODEL_WORDS)


@inline
def _zigzag(number: int) -> int:
    """0, -1, 1, -2... become 0, 1, 2, 3..."""
    return (number << 1) ^ below(number, 0)


@inline
def _with_sign_of(number: int, signed: int) -> int:
    """Twice the number, and 1 more if the other is negative."""
    return (number << 1) - below(signed, 0)
