"""Packs points into one frame's payload with an adaptive range coder. docs/protocol.md gives the format.

Contract: `add` takes records until the frame has reached its size, which it overshoots by `overshoot()` at most, and
never stops inside a report. `finish` closes the payload; `reset` must follow. A frame owes nothing to the one before
but the signals' running counts.
"""

from __future__ import annotations

from swinggate.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.integers import SMALL, words
from swinggate.outputs.protocol import (
    ADAPT_SHIFT,
    BACK,
    ESCAPE,
    EVEN,
    EVENT_MODELS,
    EVENTS,
    JITTER_MODEL,
    LEVEL,
    LOW_BITS,
    MEAN,
    MODEL,
    MOST_RECORDS,
    NEW_FLAGS,
    ODDS_BITS,
    ONWARD,
    PERIODS_MODELS,
    RESTATE,
    RISE_MODELS,
    SIGNAL_MODELS,
    SWITCH,
)
from swinggate.points import (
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
_SWITCH_MODEL = const(10)
# the numbers that follow an event, each after its model, or after 0 to go plain,
_FIELDS = const(_SWITCH_MODEL + MODEL)
# where each channel's signal is, or 0 if this output does not take it, and then the signals.
_CHANNELS = const(_FIELDS + 10)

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
_LAST_EVENT = const(10)  # where its odds for the next are
_MODELS = const(11)
SIGNAL_WORDS = const(_MODELS + SIGNAL_MODELS)
_AFTER_OTHER = const(_MODELS + EVENT_MODELS + SWITCH * EVENTS)

_FAR = const(27)  # a longer step in time or value, in bits, is restated


@micropython.viper
def _encode(state: ptr32, records: ptr32, frame: ptr8, at: int, stop: int) -> int:
    """Codes the records from `at`, and returns the first that it left. With `at` negative, ends the payload.

    Each turn of the loop codes one event and its numbers. A record takes several turns if more than its time and
    value has changed.
    """
    low = state[_LOW]
    span = state[_RANGE]
    length = state[LENGTH]
    while at ^ stop:
        odds = 0  # where the event's odds start; 0 for no event
        event = 0
        field = _FIELDS
        fields_end = _FIELDS + 4
        if at < 0:
            # One more byte, followed by the zeros that a decoder assumes, lies within the range.
            low += (1 << 22) - 1
            span = 1 << 21
            fields_end = field
            at = stop
        elif records[at] >> 31:  # an ENTRY
            key = records[at + ENTRY_KEY]
            state[_FIELDS] = 0
            state[_FIELDS + 1] = records[at + ENTRY_KIND] << 1 | key >> 31 & 1
            state[_FIELDS + 2] = 0
            state[_FIELDS + 3] = key >> 31 ^ key
            state[_FIELDS + 4] = 0
            state[_FIELDS + 5] = records[at + VALUE]
            fields_end = _FIELDS + 6
            at += RECORD
        else:
            signal = state[records[at] + _CHANNELS]
            flags = records[at + FLAGS]
            value = records[at + VALUE]
            if signal == 0:
                if flags & REPORT:
                    at += value * RECORD
                at += RECORD
                continue
            if (state[SIZE] - length - 1 | MOST_RECORDS - 1 - state[RECORD_COUNT]) >> 31:
                break
            current = state[_CURRENT]
            if current:
                odds = state[current + _LAST_EVENT]
                state[current + _LAST_EVENT] = current + _AFTER_OTHER
            era = records[at + POINT_ERA]
            tick = records[at + POINT_TICK]
            step = tick - state[signal + _TICK]
            if state[signal + _ERA] ^ era:
                step = int(elapsed(era, tick, state[signal + _ERA], state[signal + _TICK]))
            period = state[signal + _PERIOD]
            if flags & BAD:
                value = state[signal + _VALUE]
            rise = (value >> 1) - (state[signal + _VALUE] >> 1)
            unseen = state[signal + _SEEN] ^ state[_STAMP]
            restate = (rise >> 31 ^ rise | step >> 31 ^ step | period) >> _FAR | flags & REPORT | unseen

            if (step - 1) >> 31 | restate | signal ^ current | state[signal + _FLAGS] ^ flags:
                fields_end = _FIELDS + 2
                state[_FIELDS] = 0
                if signal != current:
                    event = SWITCH
                    step = state[signal + _NUMBER]
                    if current:
                        step -= state[current + _NUMBER] + 1
                        if step < 0:
                            step += state[_SIGNALS]
                    state[_FIELDS] = _SWITCH_MODEL
                    state[_FIELDS + 1] = step
                    state[_CURRENT] = signal
                    state[signal + _LAST_EVENT] = signal + _AFTER_OTHER
                elif restate:
                    event = RESTATE
                    field = _FIELDS + 2
                    if unseen:
                        # Its first point in a frame needs no event, and brings its count.
                        odds = 0
                        field = _FIELDS
                        state[_FIELDS + 1] = state[signal + _COUNT]
                        state[signal + _COUNT_BEFORE] = state[signal + _COUNT]
                        state[signal + _SEEN] = state[_STAMP]
                        state[signal + _FALLING] = 0
                        index = signal + _MODELS
                        while signal + SIGNAL_WORDS ^ index:
                            state[index] = 0
                            state[index + 1] = 0
                            index += 2
                    step = era - state[_BASE_ERA]
                    state[_FIELDS + 2] = 0
                    state[_FIELDS + 3] = step << 1 ^ step >> 31
                    state[_FIELDS + 4] = 0
                    state[_FIELDS + 5] = tick ^ state[_BASE_TICK]
                    state[_FIELDS + 6] = 0
                    state[_FIELDS + 7] = flags << 1 | value >> 31 & 1
                    state[_FIELDS + 8] = 0
                    state[_FIELDS + 9] = value >> 31 ^ value
                    fields_end = _FIELDS + 10
                    state[_BASE_ERA] = era
                    state[_BASE_TICK] = tick
                    state[signal + _FLAGS] = flags
                elif step > 0:
                    event = NEW_FLAGS
                    state[_FIELDS + 1] = flags
                    state[signal + _FLAGS] = flags
                else:
                    # Set the signal's time back to one period before this point.
                    event = BACK
                    state[_FIELDS + 1] = 0 - step
                    state[signal + _ERA] = ((tick - period) >> TICK_BITS) + era
                    state[signal + _TICK] = (tick - period) & TICK_MASK
                taken = int(event == RESTATE)
            else:
                taken = 1
                event = LEVEL
                field = _FIELDS + 2
                if period ^ 1:
                    field = _FIELDS
                    jitter = step
                    step = 1
                    if jitter > period:
                        step = ((period >> 1) + jitter) // period
                    jitter -= step * period
                    state[_FIELDS] = signal + (_MODELS + JITTER_MODEL)
                    state[_FIELDS + 1] = jitter << 1 ^ jitter >> 31
                rise = value - state[signal + _VALUE]
                if rise:
                    falling = rise >> 31
                    event = (state[signal + _FALLING] ^ falling) & 1 ^ ONWARD
                    state[signal + _FALLING] = falling
                    state[_FIELDS + 4] = ((1 - step) >> 31 & MODEL) + signal + (_MODELS + RISE_MODELS)
                    state[_FIELDS + 5] = (rise ^ falling) - falling - 1
                    fields_end = _FIELDS + 6
                state[_FIELDS + 2] = event * MODEL + signal + (_MODELS + PERIODS_MODELS)
                state[_FIELDS + 3] = step - 1
                state[signal + _LAST_EVENT] = event * EVENTS + signal + (_MODELS + EVENT_MODELS)
            if taken:
                state[signal + _ERA] = era
                state[signal + _TICK] = tick
                state[signal + _VALUE] = value
                state[signal + _COUNT] = (state[signal + _COUNT] + 1) & SMALL
                state[RECORD_COUNT] += 1
                at += RECORD

        # Code the event, then each number: ones from `odds` up to `last` and a zero there, then `bits` plain bits.
        last = 0
        if odds:
            last = odds + event
        bits = 0
        number = 0
        while True:
            while ((span >> 22) - 1) >> 31:
                if low >> 30:
                    index = length - 1
                    while frame[index] & 255 == 255:
                        frame[index] = 0
                        index -= 1
                    frame[index] = (frame[index] & 255) + 1
                frame[length] = low >> 22 & 255
                length += 1
                low = (low & (1 << 22) - 1) << 8
                span <<= 8
            if odds:
                chance = state[odds] + EVEN
                bound = (span >> ODDS_BITS) * chance
                if odds ^ last:
                    low += bound
                    span -= bound
                    state[odds] = chance - (chance >> ADAPT_SHIFT) - EVEN
                    odds += 1
                    continue
                span = bound
                state[odds] = ((2 * EVEN - chance) >> ADAPT_SHIFT) + chance - EVEN
                odds = 0
                if bits:
                    continue
            elif bits:
                count = bits
                if (12 - bits) >> 31:
                    count = 12
                bits -= count
                span >>= count
                low += (number >> bits & (1 << count) - 1) * span
                continue
            if field ^ fields_end:
                odds = state[field]
                number = state[field + 1]
                if odds:
                    bits = state[odds + LOW_BITS]
                    last = number >> bits
                    mean = state[odds + MEAN]
                    mean = mean - (mean >> 2) + number
                    count = bits
                    if (last - ESCAPE) >> 31:
                        field += 2
                    else:
                        # Too large for the model: say so, and come back to it as a plain number.
                        state[field] = 0
                        last = ESCAPE
                        mean = number + number
                        bits = 0
                    last += odds
                    state[odds + MEAN] = mean
                    if (mean >> count + 2) ^ 1 and (mean >> 3 | count):
                        count = 0
                        while mean >> count + 3:
                            count += 1
                        state[odds + LOW_BITS] = count
                elif span >> 22:
                    # A plain number is its length, then its bits after the first.
                    field += 2
                    if number >> 16:
                        bits = 16
                    while number >> bits:
                        bits += 1
                    span >>= 5
                    low += bits * span
                    if bits:
                        bits -= 1
            elif span >> 22:
                break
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
    at = _SWITCH_MODEL
    while at < _FIELDS:
        state[at] = 0
        at += 1


def overshoot(entries: int) -> int:
    """The most bytes that one point takes, or one report of so many entries."""
    return 96 + 11 * entries


class Encoder:
    def __init__(self, channels: int, taken: list[tuple[int, int]], size: int, entries: int) -> None:
        """Of the gateway's channels, it takes these, each as (channel, period)."""
        self.first_signal = signal = _CHANNELS + channels
        self.state = state = words(signal + SIGNAL_WORDS * len(taken))
        self.frame = bytearray(size + overshoot(entries))
        state[SIZE] = size
        state[_SIGNALS] = len(taken)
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
