"""Decodes a data frame's payload: the mirror of the firmware's encoder. Its kernels are 64-bit, for the host only."""

from array import array

from swinggate.clock import TICK_BITS
from swinggate.integers import SMALL
from swinggate.outputs import protocol
from swinggate.outputs.protocol import (
    AGE_BITS,
    EVEN_ODDS,
    EVENT_MODEL,
    FRAME_MODELS,
    JITTER_MODEL,
    LATER_EVENT_MODEL,
    LENGTH_ODDS,
    MODEL,
    NEXT_BACK,
    NEXT_FLAGS,
    NEXT_RESTATE,
    NEXT_SWITCH,
    ODDS_BITS,
    OLDEST,
    PERIODS_MODEL,
    RISE_MODEL,
    SIGNAL_MODELS,
    SWITCH_MODEL,
    TURN_MODEL,
)
from swinggate.points import REPORT
from swinggate.quality import BAD
from swinggate.shim import micropython, ptr32

# A decoded row. KIND is NOT_AN_ENTRY, or the kind of a report's entry, which shares its report's serial and time.
CHANNEL, SERIAL, TICKS, VALUE, FLAGS, KIND, KEY, ROW = range(8)
NOT_AN_ENTRY = -1

# Flags of the gap markers that the host adds. A LOST one has the first lost serial, and the number lost for a value.
LOST = 1 << 24
RESTART = 1 << 25

# What is known of a channel between frames.
PERIOD, ENTRIES, EXPECTED, LAST_TICKS, KNOWN = range(5)
NEVER = -(2**62)

_CODE, _RANGE, _AT, _BROKEN, _MODELS = range(5)
_SIGNALS = _MODELS + FRAME_MODELS
_SEEN, _VALUE, _FLAGS, _FALLING, _USUAL_PERIODS, _USUAL_JITTER, _USUAL_RISE, _OWN_MODELS = range(8)
_SIGNAL = _OWN_MODELS + SIGNAL_MODELS


@micropython.viper
def _refill(state: ptr32, payload: bytes) -> None:
    while state[_RANGE] >> 22 == 0:
        at = state[_AT]
        state[_CODE] = state[_CODE] << 8 | (payload[at] >> 2 if at < len(payload) else 0)
        state[_CODE] |= (payload[at - 1] & 3) << 6 if at <= len(payload) else 0
        state[_AT] = at + 1
        state[_RANGE] <<= 8


@micropython.viper
def _bit(state: ptr32, payload: bytes, at: int) -> int:
    chance, age = state[at] >> AGE_BITS, state[at] & ((1 << AGE_BITS) - 1)
    bound = (state[_RANGE] >> ODDS_BITS) * chance
    rate = (1 << 16) // (age + 3)
    bit = 0
    if state[_CODE] < bound:
        state[_RANGE] = bound
        chance += ((1 << ODDS_BITS) - chance) * rate >> 16
    else:
        bit = 1
        state[_CODE] -= bound
        state[_RANGE] -= bound
        chance -= chance * rate >> 16
    state[at] = chance << AGE_BITS | (age + 1 if age < OLDEST else age)
    if state[_RANGE] >> 22 == 0:
        _refill(state, payload)
    return bit


@micropython.viper
def _plain_bits(state: ptr32, payload: bytes, number: int, bits: int) -> int:
    """The number, with so many more bits put below it."""
    while bits > 0:
        count = min(bits, 12)
        bits -= count
        state[_RANGE] >>= count
        part = state[_CODE] // state[_RANGE]
        if part >> count:
            state[_BROKEN] = 1
        state[_CODE] -= part * state[_RANGE]
        number = number << count | part & ((1 << count) - 1)
        _refill(state, payload)
    return number


@micropython.viper
def _plain(state: ptr32, payload: bytes) -> int:
    bits = _plain_bits(state, payload, 0, 5)
    return _plain_bits(state, payload, 1, bits - 1) if bits else 0


@micropython.viper
def _number(state: ptr32, payload: bytes, model: int, usual: int) -> int:
    low_bits = 0
    if usual:
        while state[usual] >> (low_bits + 4):
            low_bits += 1
    bits, at = low_bits, model
    while _bit(state, payload, at):
        bits += 1
        at = min(at + 1, model + LENGTH_ODDS - 1)
        if bits > 30:
            state[_BROKEN] = 1
            return 0
    number = 1
    if bits:
        number = 2 | _bit(state, payload, min(at + LENGTH_ODDS, model + MODEL - 1))
        number = _plain_bits(state, payload, number, bits - 1)
    number -= 1 << low_bits
    if usual:
        state[usual] += 2 * min(number, 1 << 24) - (state[usual] >> 2)
    return number


@micropython.viper
def _signed(number: int) -> int:
    return (number >> 1) ^ -(number & 1)


@micropython.viper
def _put(out: ptr32, at: int, channel: int, serial: int, ticks: int, value: int, flags: int) -> int:
    out[at + CHANNEL] = channel
    out[at + SERIAL] = serial
    out[at + TICKS] = ticks
    out[at + VALUE] = value
    out[at + FLAGS] = flags
    out[at + KIND] = NOT_AN_ENTRY
    return at + ROW


@micropython.viper
def _decode(state: ptr32, payload: bytes, records: int, known: ptr32, out: ptr32) -> int:
    """Returns the words written, or -1 if no encoder could have made this payload."""
    channels = len(known) // KNOWN
    state[_RANGE] = SMALL
    for at in range(4):
        state[_CODE] = state[_CODE] << 8 | (payload[at] if at < len(payload) else 0)
    state[_CODE] >>= 2
    state[_AT] = 4
    for at in range(_MODELS, _SIGNALS):
        state[at] = EVEN_ODDS
    channel = -1
    base_era = base_tick = used = 0
    for _ in range(records):
        event = NEXT_SWITCH if channel < 0 else _number(state, payload, _MODELS + EVENT_MODEL, 0)
        switched = event == NEXT_SWITCH
        if switched:
            channel = (channel + 1 + _number(state, payload, _MODELS + SWITCH_MODEL, 0)) % channels
        signal, facts = _SIGNALS + channel * _SIGNAL, channel * KNOWN
        lost = 0
        if not state[signal + _SEEN]:
            state[signal + _SEEN] = 1
            for at in range(signal + _OWN_MODELS, signal + _SIGNAL):
                state[at] = EVEN_ODDS
            lost = (_plain(state, payload) - known[facts + EXPECTED]) & SMALL
            event = NEXT_RESTATE
        elif switched:
            event = _number(state, payload, _MODELS + LATER_EVENT_MODEL, 0)

        ticks = last = known[facts + LAST_TICKS]
        if event == NEXT_RESTATE:
            base_era += _signed(_plain(state, payload))
            base_tick ^= _plain(state, payload)
            ticks = (base_era << TICK_BITS) + base_tick
            flags = _plain(state, payload)
            state[signal + _VALUE] = _plain(state, payload) ^ -(flags & 1)
            state[signal + _FLAGS] = flags >> 1
        else:
            if event == NEXT_FLAGS:
                state[signal + _FLAGS] = _plain(state, payload)
                event = _number(state, payload, _MODELS + LATER_EVENT_MODEL, 0)
            models = signal + _OWN_MODELS
            periods = 0
            if event == NEXT_BACK:
                ticks -= _plain(state, payload)
            else:
                if known[facts + PERIOD] > 1:
                    ticks += _signed(_number(state, payload, models + JITTER_MODEL, signal + _USUAL_JITTER))
                periods = 1 + _number(state, payload, models + PERIODS_MODEL, signal + _USUAL_PERIODS)
                ticks += periods * known[facts + PERIOD]
            if not state[signal + _FLAGS] & BAD:
                models += MODEL if periods > 1 else 0
                turn = _number(state, payload, models + TURN_MODEL, 0)
                if turn < 2:
                    state[signal + _FALLING] ^= turn ^ 1
                    rise = 1 + _number(state, payload, models + RISE_MODEL, signal + _USUAL_RISE)
                    state[signal + _VALUE] += -rise if state[signal + _FALLING] else rise

        serial, value, flags = known[facts + EXPECTED], state[signal + _VALUE], state[signal + _FLAGS]
        if lost:
            marked = ticks if last == NEVER else last + (1 if last + 1 < ticks else 0)
            used = _put(out, used, channel, serial, marked, lost, BAD | LOST)
            serial += lost
        used = _put(out, used, channel, serial, ticks, 0 if flags & BAD else value, flags)
        known[facts + EXPECTED] = serial + 1
        known[facts + LAST_TICKS] = ticks
        if flags & REPORT:
            if not 0 <= value <= known[facts + ENTRIES] or used + (value + records + channels) * ROW > len(out):
                return -1
            for _entry in range(value):
                kind, key = _plain(state, payload), _plain(state, payload)
                used = _put(out, used, channel, serial, ticks, _plain(state, payload), flags)
                out[used - ROW + KIND] = kind >> 1
                out[used - ROW + KEY] = key ^ -(kind & 1)
        if state[_BROKEN] or state[_AT] > len(payload) + 4 or flags >= LOST or abs(ticks) >= 1 << 60:
            return -1
    return used


def decode_payload(payload: bytes, records: int, known: ptr32) -> ptr32:
    """The frame's rows, with a LOST marker wherever a count has jumped. Updates `known`, or raises ValueError."""
    channels = len(known) // KNOWN
    if records > protocol.MOST_RECORDS or not channels:
        raise ValueError("a frame has too many records")
    state = array("q", bytes(8 * (_SIGNALS + channels * _SIGNAL)))
    entries = len(payload) if any(known[ENTRIES::KNOWN]) else 0  # each takes nearly two bytes
    out = array("q", bytes(8 * ROW * (2 * (records + channels) + entries)))
    used = _decode(state, payload, records, known, out)
    if used < 0:
        raise ValueError("a frame's payload is malformed")
    del out[used:]
    return out
