"""Packs points into one frame's payload with an adaptive range coder. docs/protocol.md gives the format.

Contract: `add` takes records until the frame has reached its size, which it overshoots by `overshoot()` at most, and
never stops inside a report. `finish` closes the payload; `reset` must follow. A frame owes nothing to the one before
but the signals' running counts.
"""

from __future__ import annotations

from swinggate.clock import TICK_MASK, elapsed
from swinggate.integers import SMALL, words
from swinggate.outputs.protocol import (
    AGE_BITS,
    EVEN_ODDS,
    EVENT_MODEL,
    FRAME_MODELS,
    JITTER_MODEL,
    LATER_EVENT_MODEL,
    LENGTH_ODDS,
    MODEL,
    MOST_RECORDS,
    NEXT_BACK,
    NEXT_FLAGS,
    NEXT_POINT,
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
from swinggate.points import (
    CHANNEL,
    ENTRY,
    ENTRY_KEY,
    ENTRY_KIND,
    FLAGS,
    POINT_ERA,
    POINT_TICK,
    RECORD,
    REPORT,
    USED,
    VALUE,
)
from swinggate.quality import BAD
from swinggate.shim import const, micropython, ptr8, ptr32

# The state: the frame and its coder,
LENGTH = const(0)
RECORD_COUNT = const(1)
SIZE = const(2)
_LOW = const(3)
_RANGE = const(4)
_STAMP = const(5)  # marks the signals that this frame has mentioned
_CURRENT = const(6)  # the signal of the last point, or 0
_BASE_ERA = const(7)
_BASE_TICK = const(8)
_SIGNALS = const(9)
_MODELS = const(10)
# how fast odds of each age move,
_RATES = const(_MODELS + FRAME_MODELS)
# the numbers of one record, each as (model or 0, low bits, number),
_FIELDS = const(_RATES + OLDEST + 1)
# where each channel's signal is, or 0 if this output does not take it, and then the signals.
_CHANNELS = const(_FIELDS + 3 * 12)

_NUMBER = const(0)
_PERIOD = const(1)
_COUNT = const(2)
_COUNT_BEFORE = const(3)
_SEEN = const(4)
_ERA = const(5)
_TICK = const(6)
_VALUE = const(7)
_FLAGS = const(8)
_FALLING = const(9)
_USUAL_PERIODS = const(10)
_USUAL_JITTER = const(11)
_USUAL_RISE = const(12)
_OWN_MODELS = const(13)
SIGNAL_WORDS = const(_OWN_MODELS + SIGNAL_MODELS)

_DONE = const(0)
_LONGER = const(1)
_SECOND_BIT = const(2)
_PLAIN_BITS = const(3)
_PLAIN_LENGTH = const(4)
_FINISH = const(5)


@micropython.viper
def _encode(state: ptr32, records: ptr32, frame: ptr8, at: int, stop: int) -> int:
    """Codes the records from `at`, and returns the first that it left. With `at` negative, ends the payload."""
    low = state[_LOW]
    span = state[_RANGE]
    length = state[LENGTH]
    while at < stop:
        # Turn a record into numbers.
        field = _FIELDS
        if at < 0:
            state[field] = -1
            field += 3
        elif records[at + CHANNEL] == ENTRY:
            key = records[at + ENTRY_KEY]
            state[field] = 0
            state[field + 2] = (records[at + ENTRY_KIND] << 1) | ((key >> 31) & 1)
            state[field + 3] = 0
            state[field + 5] = key ^ (key >> 31)
            state[field + 6] = 0
            state[field + 8] = records[at + VALUE]
            field += 9
        else:
            signal = state[_CHANNELS + records[at + CHANNEL]]
            flags = records[at + FLAGS]
            value = records[at + VALUE]
            if signal == 0:
                if flags & REPORT:
                    at += value * RECORD
                at += RECORD
                continue
            if length >= state[SIZE] or state[RECORD_COUNT] == MOST_RECORDS:
                break
            era = records[at + POINT_ERA]
            tick = records[at + POINT_TICK]
            event = _MODELS + EVENT_MODEL
            current = state[_CURRENT]
            if signal != current:
                step = state[signal + _NUMBER]
                if current:
                    state[field] = event
                    state[field + 1] = 0
                    state[field + 2] = NEXT_SWITCH
                    field += 3
                    step -= state[current + _NUMBER] + 1
                    if step < 0:
                        step += state[_SIGNALS]
                state[field] = _MODELS + SWITCH_MODEL
                state[field + 1] = 0
                state[field + 2] = step
                field += 3
                state[_CURRENT] = signal
                event = _MODELS + LATER_EVENT_MODEL
            step = tick - state[signal + _TICK]
            if era != state[signal + _ERA]:
                step = int(elapsed(era, tick, state[signal + _ERA], state[signal + _TICK]))
            if flags & BAD:
                value = state[signal + _VALUE]
            rise = (value >> 1) - (state[signal + _VALUE] >> 1)
            restate = 0
            if state[signal + _SEEN] != state[_STAMP]:
                state[signal + _SEEN] = state[_STAMP]
                state[signal + _COUNT_BEFORE] = state[signal + _COUNT]
                index = signal + _FALLING
                while index < signal + _OWN_MODELS:
                    state[index] = 0
                    index += 1
                while index < signal + SIGNAL_WORDS:
                    state[index] = EVEN_ODDS
                    index += 1
                state[field] = 0
                state[field + 2] = state[signal + _COUNT]
                field += 3
                restate = 1
            elif flags & REPORT or step >= SMALL or step <= 0 - TICK_MASK or ((rise ^ (rise >> 31)) >> 28):
                state[field] = event
                state[field + 1] = 0
                state[field + 2] = NEXT_RESTATE
                field += 3
                restate = 1

            if restate:
                step = era - state[_BASE_ERA]
                state[field] = 0
                state[field + 2] = (step << 1) ^ (step >> 31)
                state[field + 3] = 0
                state[field + 5] = tick ^ state[_BASE_TICK]
                state[field + 6] = 0
                state[field + 8] = (flags << 1) | ((value >> 31) & 1)
                state[field + 9] = 0
                state[field + 11] = value ^ (value >> 31)
                field += 12
                state[_BASE_ERA] = era
                state[_BASE_TICK] = tick
                state[signal + _FLAGS] = flags
            else:
                period = state[signal + _PERIOD]
                if flags != state[signal + _FLAGS]:
                    state[signal + _FLAGS] = flags
                    state[field] = event
                    state[field + 1] = 0
                    state[field + 2] = NEXT_FLAGS
                    state[field + 3] = 0
                    state[field + 5] = flags
                    field += 6
                    event = _MODELS + LATER_EVENT_MODEL
                state[field] = event
                state[field + 1] = 0
                if step <= 0:
                    state[field + 2] = NEXT_BACK
                    state[field + 3] = 0
                    state[field + 5] = 0 - step
                    field += 6
                else:
                    state[field + 2] = NEXT_POINT
                    field += 3
                    if period > 1:
                        jitter = step
                        step = 1
                        if jitter > period:
                            step = (jitter + (period >> 1)) // period
                        jitter -= step * period
                        state[field] = signal + _OWN_MODELS + JITTER_MODEL
                        state[field + 1] = signal + _USUAL_JITTER
                        state[field + 2] = (jitter << 1) ^ (jitter >> 31)
                        field += 3
                    state[field] = signal + _OWN_MODELS + PERIODS_MODEL
                    state[field + 1] = signal + _USUAL_PERIODS
                    state[field + 2] = step - 1
                    field += 3
                if (flags & BAD) == 0:
                    index = signal + _OWN_MODELS
                    if step > 1:
                        index += MODEL
                    rise = value - state[signal + _VALUE]
                    state[field] = index + TURN_MODEL
                    state[field + 1] = 0
                    if rise:
                        falling = (rise >> 31) & 1
                        state[field + 2] = falling ^ state[signal + _FALLING] ^ 1
                        state[signal + _FALLING] = falling
                        if falling:
                            rise = 0 - rise
                        state[field + 3] = index + RISE_MODEL
                        state[field + 4] = signal + _USUAL_RISE
                        state[field + 5] = rise - 1
                        field += 6
                    else:
                        state[field + 2] = 2
                        field += 3
            state[signal + _ERA] = era
            state[signal + _TICK] = tick
            state[signal + _VALUE] = value
            state[signal + _COUNT] = (state[signal + _COUNT] + 1) & SMALL
            state[RECORD_COUNT] += 1
        at += RECORD

        # Code the numbers: how many bits each has, then those bits.
        index = _FIELDS
        while index < field:
            model = state[index]
            number = state[index + 2]
            bits = 0
            odds_at = model
            if model > 0:
                usual = state[index + 1]
                if usual:
                    # The low bits of a number of the usual size are noise, and go plain.
                    mean = state[usual]
                    while mean >> (bits + 4):
                        bits += 1
                    if number >> 24:
                        state[usual] = mean + (1 << 25) - (mean >> 2)
                    else:
                        state[usual] = mean + number + number - (mean >> 2)
                number += 1 << bits
                phase = _LONGER
            elif model == 0:
                phase = _PLAIN_LENGTH
            else:
                phase = _FINISH
            index += 3
            while phase:
                if phase <= _SECOND_BIT:
                    odds = state[odds_at]
                    chance = odds >> AGE_BITS
                    age = odds & ((1 << AGE_BITS) - 1)
                    bound = (span >> ODDS_BITS) * chance
                    if phase == _LONGER:
                        bit = number >> (bits + 1)
                    else:
                        bits -= 1
                        bit = (number >> bits) & 1
                    if bit:
                        low += bound
                        span -= bound
                        chance -= (chance * state[_RATES + age]) >> 16
                    else:
                        span = bound
                        chance += (((1 << ODDS_BITS) - chance) * state[_RATES + age]) >> 16
                    if age < OLDEST:
                        age += 1
                    state[odds_at] = (chance << AGE_BITS) | age
                    if phase == _LONGER and bit:
                        bits += 1
                        if odds_at < model + LENGTH_ODDS - 1:
                            odds_at += 1
                    elif bits == 0:
                        phase = _DONE
                    else:
                        phase += 1
                        odds_at += LENGTH_ODDS
                        if odds_at >= model + MODEL:
                            odds_at = model + MODEL - 1
                elif phase == _PLAIN_BITS:
                    count = bits
                    if count > 12:
                        count = 12
                    else:
                        phase = _DONE
                    bits -= count
                    span >>= count
                    low += ((number >> bits) & ((1 << count) - 1)) * span
                elif phase == _PLAIN_LENGTH:
                    while number >> bits:
                        bits += 1
                    span >>= 5
                    low += bits * span
                    bits -= 1
                    phase = _DONE
                    if bits > 0:
                        phase = _PLAIN_BITS
                else:
                    # One more byte, followed by the zeros that a decoder assumes, lies within the range.
                    low += (1 << 22) - 1
                    span = 1 << 21
                    phase = _DONE
                while (span >> 22) == 0:
                    if low >> 30:
                        back = length - 1
                        while (frame[back] & 255) == 255:
                            frame[back] = 0
                            back -= 1
                        frame[back] = (frame[back] & 255) + 1
                    frame[length] = (low >> 22) & 255
                    length += 1
                    low = (low & ((1 << 22) - 1)) << 8
                    span <<= 8
    state[_LOW] = low
    state[_RANGE] = span
    state[LENGTH] = length
    return at


@micropython.viper
def _reset(state: ptr32) -> None:
    state[LENGTH] = 0
    state[RECORD_COUNT] = 0
    state[_LOW] = 0
    state[_RANGE] = SMALL
    state[_STAMP] = (state[_STAMP] + 1) & SMALL
    state[_CURRENT] = 0
    state[_BASE_ERA] = 0
    state[_BASE_TICK] = 0
    at = _MODELS
    while at < _RATES:
        state[at] = EVEN_ODDS
        at += 1


def overshoot(entries: int) -> int:
    """The most bytes that one point takes, or one report of so many entries."""
    return 128 + 11 * entries


class Encoder:
    def __init__(self, channels: int, taken: list[tuple[int, int]], size: int, entries: int) -> None:
        """Of the gateway's channels, it takes these, each as (channel, period)."""
        self.first_signal = signal = _CHANNELS + channels
        self.state = state = words(signal + SIGNAL_WORDS * len(taken))
        self.frame = bytearray(size + overshoot(entries))
        state[SIZE] = size
        state[_SIGNALS] = len(taken)
        for age in range(OLDEST + 1):
            state[_RATES + age] = (1 << 16) // (age + 3)
        for number, (channel, period) in enumerate(taken):
            state[_CHANNELS + channel] = signal
            state[signal + _NUMBER] = number
            state[signal + _PERIOD] = period
            signal += SIGNAL_WORDS
        _reset(state)

    def add(self, records: ptr32, at: int) -> int:
        """Returns the first record that did not fit."""
        return _encode(self.state, records, self.frame, at, records[USED])

    def finish(self) -> None:
        _encode(self.state, self.state, self.frame, -1, 0)

    def reset(self) -> None:
        _reset(self.state)

    def forget(self) -> None:
        """Resets as if this frame's points had never been added."""
        state = self.state
        for signal in range(self.first_signal, len(state), SIGNAL_WORDS):
            if state[signal + _SEEN] == state[_STAMP]:
                state[signal + _COUNT] = state[signal + _COUNT_BEFORE]
        _reset(state)

    def signals(self) -> int:
        return self.state[_SIGNALS]

    def count_of(self, number: int) -> int:
        """How many points of a signal the finished frames hold, wrapping at SMALL."""
        state, signal = self.state, self.first_signal + number * SIGNAL_WORDS
        return state[signal + (_COUNT_BEFORE if state[signal + _SEEN] == state[_STAMP] else _COUNT)]
