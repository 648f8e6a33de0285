"""Decodes a data frame's payload: the mirror of the firmware's encoder. Its kernels are 64-bit, for the host only."""

from array import array
from dataclasses import dataclass

from swinggate.core.clock import TICK_BITS
from swinggate.core.points import REPORT
from swinggate.maths.integers import SMALL
from swinggate.outputs.protocol import (
    ADAPT_SHIFT,
    BACK,
    CERTAIN,
    ESCAPE,
    EVENTS,
    FRAME_ODDS,
    JITTERS,
    LEVEL,
    MOST_RECORDS,
    NEW_FLAGS,
    NUMBER_ODDS,
    ODDS_BITS,
    PERIODS,
    RESTATE,
    RISES,
    SIGNAL_KINDS,
    SWITCH,
    SWITCHES,
    TURN,
)
from swinggate.quality import BAD
from swinggate.shim import micropython, ptr32
from swinggate_host.wire.description import Description

# A decoded row. KIND is NOT_AN_ENTRY, or the kind of a report's entry, which shares its report's serial and time.
CHANNEL, SERIAL, TICKS, VALUE, FLAGS, KIND, KEY, ROW = range(8)
NOT_AN_ENTRY = -1

# Flags of the gap markers that the host adds. A LOST one has the first lost serial, and the number lost for a value.
LOST = 1 << 24
RESTART = 1 << 25

# What is known of a channel between frames.
PERIOD, ENTRIES, EXPECTED, LAST_TICKS, KNOWN = range(5)
NEVER = -(2**62)

# The state: the coder, where the records have got to, the size of switches, the odds, then each signal. A size is a
# mean and a number of plain bits.
_CODE, _RANGE, _AT, _BROKEN, _CHANNEL, _EVENT, _BASE_ERA, _BASE_TICK, _SWITCH_SIZE, _, _ODDS = range(11)
_SIGNALS = _ODDS + FRAME_ODDS
_SEEN, _REPEATS, _TICKS, _VALUE, _FLAGS, _FALLING, _SIZES = range(7)
_SIGNAL = _SIZES + 2 * SIGNAL_KINDS


@micropython.viper
def _refill(state: ptr32, payload: bytes) -> None:
    while state[_RANGE] >> 22 == 0:
        at = state[_AT]
        state[_CODE] = state[_CODE] << 8 | ((payload[at] & 255) >> 2 if at < len(payload) else 0)
        state[_CODE] |= (payload[at - 1] & 3) << 6 if at <= len(payload) else 0
        state[_AT] = at + 1
        state[_RANGE] <<= 8


@micropython.viper
def _ones(state: ptr32, payload: bytes, odds: int, most: int) -> int:
    """Counts the ones before a zero."""
    for count in range(most + 1):
        chance = state[odds + count]
        bound = (state[_RANGE] >> ODDS_BITS) * chance
        is_zero = state[_CODE] < bound
        if is_zero:
            state[_RANGE] = bound
            state[odds + count] += (CERTAIN - chance) >> ADAPT_SHIFT
        else:
            state[_CODE] -= bound
            state[_RANGE] -= bound
            state[odds + count] -= chance >> ADAPT_SHIFT
        if state[_RANGE] >> 22 == 0:
            _refill(state, payload)
        if is_zero:
            return count
    state[_BROKEN] = 1
    return 0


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
def _number(state: ptr32, payload: bytes, signal: int, kind: int) -> int:
    size = _SWITCH_SIZE if kind == SWITCHES else signal + _SIZES + 2 * kind
    number = _ones(state, payload, _ODDS + NUMBER_ODDS + kind * (ESCAPE + 1), ESCAPE)
    if number == ESCAPE:
        number = _plain(state, payload)
        mean = 2 * number
    else:
        if state[size + 1]:
            number = _plain_bits(state, payload, number, state[size + 1])
        mean = state[size] - (state[size] >> 2) + number
    if number >> 30:
        state[_BROKEN] = 1
        return 0
    bits = 0
    while mean >> (bits + 3):
        bits += 1
    state[size] = mean
    state[size + 1] = bits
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
    out[at + KEY] = 0
    return at + ROW


@micropython.viper
def _decode(state: ptr32, payload: bytes, records: int, known: ptr32, out: ptr32) -> int:
    """Returns the words written, or -1 if no encoder could have made this payload."""
    channels = len(known) // KNOWN
    channel, event, base_era, base_tick = state[_CHANNEL], state[_EVENT], state[_BASE_ERA], state[_BASE_TICK]
    signal, facts = _SIGNALS + channel * _SIGNAL, channel * KNOWN
    used = back = 0
    while records:
        lost = 0
        if channel >= 0:
            event = _ones(state, payload, _ODDS + min(event, SWITCH) * EVENTS, RESTATE)
        if event == SWITCH:
            channel = (channel + 1 + _number(state, payload, 0, SWITCHES)) % channels
            signal, facts = _SIGNALS + channel * _SIGNAL, channel * KNOWN
            if not state[signal + _SEEN]:
                state[signal + _SEEN] = 1
                lost = (_plain(state, payload) - known[facts + EXPECTED]) & SMALL
                if SMALL - lost <= MOST_RECORDS:  # its count is behind: an anchor, or points that came in pieces
                    state[signal + _REPEATS] = SMALL + 1 - lost
                    lost = 0
                event = RESTATE
        elif event == NEW_FLAGS:
            state[signal + _FLAGS] = _plain(state, payload)
        elif event == BACK:
            back = _plain(state, payload) + known[facts + PERIOD]
        if state[_BROKEN] or state[_AT] > len(payload) + 4:
            return -1
        if SWITCH <= event < RESTATE:
            continue

        if event == RESTATE:
            base_era += _signed(_plain(state, payload))
            base_tick ^= _plain(state, payload)
            ticks = (base_era << TICK_BITS) + base_tick
            flags = _plain(state, payload)
            state[signal + _VALUE] = _plain(state, payload) ^ -(flags & 1)
            state[signal + _FLAGS] = flags >> 1
        else:
            ticks = state[signal + _TICKS] - back
            if known[facts + PERIOD] > 1:
                ticks += _signed(_number(state, payload, signal, JITTERS))
            periods = 1 + _number(state, payload, signal, PERIODS + event)
            ticks += periods * known[facts + PERIOD]
            if event != LEVEL:
                if event == TURN:
                    state[signal + _FALLING] ^= 1
                rise = 1 + _number(state, payload, signal, RISES + (1 if periods > 1 else 0))
                state[signal + _VALUE] += -rise if state[signal + _FALLING] else rise
        state[signal + _TICKS] = ticks
        back = 0
        records -= 1

        serial, value, flags = known[facts + EXPECTED], state[signal + _VALUE], state[signal + _FLAGS]
        before = used
        if lost:
            last = known[facts + LAST_TICKS]
            marked = ticks if last == NEVER else last + (1 if last + 1 < ticks else 0)
            used = _put(out, used, channel, serial, marked, lost, BAD | LOST)
            serial += lost
        used = _put(out, used, channel, serial, ticks, 0 if flags & BAD else value, flags)
        if flags & REPORT:
            if not 0 <= value <= known[facts + ENTRIES] or used + (value + records + channels) * ROW > len(out):
                return -1
            for _entry in range(value):
                kind, key = _plain(state, payload), _plain(state, payload)
                used = _put(out, used, channel, serial, ticks, _plain(state, payload), flags)
                out[used - ROW + KIND] = kind >> 1
                out[used - ROW + KEY] = key ^ -(kind & 1)
        if state[signal + _REPEATS]:
            state[signal + _REPEATS] -= 1
            used = before
        else:
            known[facts + EXPECTED] = serial + 1
            known[facts + LAST_TICKS] = ticks
        if state[_BROKEN] or state[_AT] > len(payload) + 4 or flags >= LOST or abs(ticks) >= 1 << 60:
            return -1
    state[_CHANNEL], state[_EVENT], state[_BASE_ERA], state[_BASE_TICK] = channel, event, base_era, base_tick
    return used


def nothing_known(description: Description) -> ptr32:
    return array("q", [word for each in description.channels for word in (each.period, each.entries, 0, NEVER)])


@dataclass
class Progress:
    """How far a frame has been decoded, so that one that grows is decoded only once."""

    state: ptr32
    payload: bytes = b""
    records: int = 0

    @classmethod
    def at_start(cls, channels: int) -> "Progress":
        state = array("q", bytes(8 * (_SIGNALS + channels * _SIGNAL)))
        state[_RANGE], state[_AT], state[_CHANNEL], state[_EVENT] = SMALL, 4, -1, SWITCH
        state[_ODDS:_SIGNALS] = array("q", [CERTAIN >> 1]) * FRAME_ODDS
        return cls(state)


def decode_payload(payload: bytes, records: int, known: ptr32, progress: Progress | None = None) -> ptr32:
    """The rows that `known` lacks, with a LOST marker wherever a count has jumped. It updates `known` and `progress`.

    If it raises ValueError, neither is of any more use.
    """
    channels = len(known) // KNOWN
    progress = progress or Progress.at_start(channels)
    if not progress.records <= records <= MOST_RECORDS or not channels:
        raise ValueError("a frame has too many records")
    state, news = progress.state, records - progress.records
    # The code is the bits read so far less the interval's start, and a longer payload may differ in those bits.
    read = state[_AT]
    old, new = (int.from_bytes(each[:read].ljust(read, b"\0")) >> 2 for each in (progress.payload, payload))
    if not 0 <= state[_CODE] + new - old <= state[_RANGE]:
        raise ValueError("a frame's payload does not go on from its last piece")
    state[_CODE] += new - old
    progress.payload, progress.records = payload, records
    entries = len(payload) if any(known[ENTRIES::KNOWN]) else 0  # each takes nearly two bytes
    out = array("q", bytes(8 * ROW * (2 * (news + channels) + entries)))
    used = _decode(state, payload, news, known, out)
    if used < 0:
        raise ValueError("a frame's payload is malformed")
    del out[used:]
    return out
