"""Packs points into one frame's payload with an adaptive range coder. docs/protocol.md gives the format.

Contract: `add` takes records until the frame has reached its size, never passes `largest_payload`, and
never stops inside a report. `finish` closes the payload; `reset` or `forget` must follow. A frame owes nothing to the
one before but the signals' running counts.

A door's line can start long before the frame in which it ends. While RESTATING is set, such a signal opens each frame
with its anchor, the last point of the frames before, so that the line can be drawn even if those are lost.
"""

from __future__ import annotations

from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.core.points import (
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
from swinggate.maths.integers import SMALL, words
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
    ONWARD,
    PERIODS,
    RESTATE,
    RISES,
    SIGNAL_KINDS,
    SWITCH,
    SWITCHES,
)
from swinggate.quality import BAD
from swinggate.shim import const, micropython, ptr8, ptr32

# A model, for one kind of number: where its odds are, four times its recent mean, and how many bits go plain.
_MEAN = const(1)
_LOW_BITS = const(2)
_MODEL = const(3)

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
# the last point of that signal, which is swapped in here because fixed places are quick to reach,
_ERA = const(10)
_TICK = const(11)
_VALUE = const(12)
_FLAGS = const(13)
_FALLING = const(14)
_PERIOD = const(15)
_LAST_POINT = const(_PERIOD + 1 - _ERA)  # words
_CHANNEL = const(16)  # its channel while its next point may be a plain one, and otherwise _NO_CHANNEL
_EVENT_ODDS = const(17)  # where the odds of the next event are; 0 before the first
RESTATING = const(18)
_SWITCH_MODEL = const(19)
_ODDS = const(_SWITCH_MODEL + _MODEL)
# the numbers that follow an event, each after its model, or after 0 to go plain,
_FIELDS = const(_ODDS + FRAME_ODDS)
# where each channel's signal is, or 0 if this output does not take it, and then the signals.
_CHANNELS = const(_FIELDS + 10)

_NUMBER = const(0)
_COUNT = const(1)
_COUNT_BEFORE = const(2)  # in the finished frames
_SEEN = const(3)
_HAS_DOOR = const(4)
_ANCHOR = const(5)  # era, tick, value and flags, which are -1 while it has none
ANCHOR_WORDS = const(4)
_SAVED = const(_ANCHOR + ANCHOR_WORDS)  # its last point, while another signal is current
_MODELS = const(_SAVED + _LAST_POINT)
SIGNAL_WORDS = const(_MODELS + SIGNAL_KINDS * _MODEL)

_NO_CHANNEL = const(-2)
_POINT_BYTES = const(96)  # at most, with all its events
_ENTRY_BYTES = const(11)
_FAR = const(27)  # a longer step in time or value, in bits, is restated


@micropython.viper
def _encode(state: ptr32, span: int, records: ptr32, frame: ptr8, at: int) -> int:
    """Codes the records from `at`, and returns the first that it left, or 0. With `at` negative, ends the payload.

    Each turn of the loop codes one event and its numbers. A record takes several turns if more than its time and
    value has changed. `span` is an argument only so that it gets a register.
    """
    low = state[_LOW]
    span = state[_RANGE]
    length = state[LENGTH]
    signal = state[_CURRENT]
    stop = records[USED]
    begun = 0  # the record whose time or flags have been set: it must follow, or they would pass for the anchor's
    while stop ^ at:
        odds = state[_EVENT_ODDS]  # 0 for no event
        event = -1  # until it is known not to be a plain point
        field = _FIELDS
        fields_end = _FIELDS + 2
        if at >> 31:
            # One more byte, followed by the zeros that a decoder assumes, lies within the range.
            low += (1 << 22) - 1
            span = 1 << 21
            odds = event = 0
            fields_end = field
            at = stop
        else:
            value = records[at + VALUE]
            step = records[at + POINT_TICK] - state[_TICK]
            rise = (value >> 1) - (state[_VALUE] >> 1)
            full = (state[SIZE] - length - 1 | MOST_RECORDS - 1 - state[RECORD_COUNT]) >> 31
            changed = records[at] ^ state[_CHANNEL] | records[at + FLAGS] ^ state[_FLAGS]
            if (rise >> 31 ^ rise | step - 1) >> _FAR | full | changed | records[at + POINT_ERA] ^ state[_ERA]:
                flags = records[at + FLAGS]
                era = records[at + POINT_ERA]
                tick = records[at + POINT_TICK]
                state[_FIELDS] = 0
                if records[at] == ENTRY:
                    key = records[at + ENTRY_KEY]
                    state[_FIELDS + 1] = records[at + ENTRY_KIND] << 1 | key >> 31 & 1
                    state[_FIELDS + 2] = 0
                    state[_FIELDS + 3] = key >> 31 ^ key
                    state[_FIELDS + 4] = 0
                    state[_FIELDS + 5] = value
                    fields_end = _FIELDS + 6
                    odds = event = 0
                    at += RECORD
                elif state[records[at] + _CHANNELS] == 0:
                    if flags & REPORT:
                        at += value * RECORD
                    at += RECORD
                    continue
                elif full and at != begun:
                    break
                elif flags & REPORT and state[RECORD_COUNT] and value * _ENTRY_BYTES + length > state[SIZE]:
                    break
                elif state[records[at] + _CHANNELS] != signal:
                    event = SWITCH
                    before = signal
                    signal = state[records[at] + _CHANNELS]
                    step = state[signal + _NUMBER]
                    if before:
                        step -= state[before + _NUMBER] + 1
                        if step < 0:
                            step += state[_SIGNALS]
                    index = _ERA
                    while index ^ (_ERA + _LAST_POINT):
                        if before:
                            state[before + index + (_SAVED - _ERA)] = state[index]
                        state[index] = state[signal + index + (_SAVED - _ERA)]
                        index += 1
                    state[_FIELDS] = _SWITCH_MODEL
                    state[_FIELDS + 1] = step
                    state[_CHANNEL] = _NO_CHANNEL
                else:
                    period = state[_PERIOD]
                    if era != state[_ERA]:
                        step = int(elapsed(era, tick, state[_ERA], state[_TICK]))
                    if flags & BAD:
                        value = state[_VALUE]
                        rise = 0
                    state[_CHANNEL] = records[at]
                    if flags & (BAD | REPORT) | period >> _FAR:
                        state[_CHANNEL] = _NO_CHANNEL
                    unseen = state[signal + _SEEN] ^ state[_STAMP]
                    if (rise >> 31 ^ rise | step >> 31 ^ step | period) >> _FAR | flags & REPORT | unseen:
                        event = RESTATE
                        field = _FIELDS + 2
                        if unseen:
                            # Its first point in a frame needs no event, and brings its count.
                            odds = 0
                            field = _FIELDS
                            count = state[signal + _COUNT_BEFORE]
                            if state[RESTATING] and state[signal + (_ANCHOR + _FLAGS - _ERA)] >= 0:
                                count = (count - 1) & SMALL
                                era = state[signal + _ANCHOR]
                                tick = state[signal + (_ANCHOR + _TICK - _ERA)]
                                value = state[signal + (_ANCHOR + _VALUE - _ERA)]
                                flags = state[signal + (_ANCHOR + _FLAGS - _ERA)]
                                at -= RECORD  # the record itself comes next
                            state[_FIELDS + 1] = count
                            state[signal + _COUNT] = count
                            state[signal + _SEEN] = state[_STAMP]
                            state[_FALLING] = 0
                            index = signal + _MODELS
                            while signal + SIGNAL_WORDS ^ index:
                                state[index + _MEAN] = 0
                                state[index + _LOW_BITS] = 0
                                index += _MODEL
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
                        state[_ERA] = era
                        state[_TICK] = tick
                        state[_FLAGS] = flags
                    elif step <= 0:
                        # Set the signal's time back to one period before this point.
                        event = BACK
                        begun = at
                        state[_FIELDS + 1] = 0 - step
                        state[_ERA] = ((tick - period) >> TICK_BITS) + era
                        state[_TICK] = (tick - period) & TICK_MASK
                    elif flags != state[_FLAGS]:
                        event = NEW_FLAGS
                        begun = at
                        state[_FIELDS + 1] = flags
                        state[_FLAGS] = flags
                if event > 0:
                    state[_EVENT_ODDS] = _ODDS + SWITCH * EVENTS

            if (event | (event ^ RESTATE) - 1) >> 31:  # a point, plain or restated
                if event >> 31:
                    event = LEVEL
                    field = _FIELDS + 2
                    fields_end = _FIELDS + 4
                    if state[_PERIOD] ^ 1:
                        period = state[_PERIOD]
                        field = _FIELDS
                        jitter = step
                        step = 1
                        if jitter > period:
                            step = ((period >> 1) + jitter) // period
                        jitter -= step * period
                        state[_FIELDS] = signal + (_MODELS + JITTERS * _MODEL)
                        state[_FIELDS + 1] = jitter << 1 ^ jitter >> 31
                    rise = value - state[_VALUE]
                    if rise:
                        falling = rise >> 31
                        event = (state[_FALLING] ^ falling) & 1 ^ ONWARD
                        state[_FALLING] = falling
                        state[_FIELDS + 4] = ((1 - step) >> 31 & _MODEL) + signal + (_MODELS + RISES * _MODEL)
                        state[_FIELDS + 5] = (rise ^ falling) - falling - 1
                        fields_end = _FIELDS + 6
                    state[_FIELDS + 2] = event * _MODEL + signal + (_MODELS + PERIODS * _MODEL)
                    state[_FIELDS + 3] = step - 1
                    state[_EVENT_ODDS] = event * EVENTS + _ODDS
                    state[_ERA] = records[at + POINT_ERA]
                    state[_TICK] = records[at + POINT_TICK]
                state[_VALUE] = value
                state[signal + _COUNT] = (state[signal + _COUNT] + 1) & SMALL
                state[RECORD_COUNT] += 1
                at += RECORD

        # Code the event, then each number: ones from `odds` up to `last` and a zero there, then `bits` plain bits.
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
                chance = state[odds]
                if last ^ odds:
                    bound = (span >> ODDS_BITS) * chance
                    low += bound
                    span -= bound
                    state[odds] = 0 - (chance >> ADAPT_SHIFT) + chance
                    odds += 1
                    continue
                span = (span >> ODDS_BITS) * chance
                state[odds] = ((CERTAIN - chance) >> ADAPT_SHIFT) + chance
                odds = 0
                if ((span >> 22) - 1) >> 31:
                    continue
            if bits:
                count = bits
                if (12 - bits) >> 31:
                    count = 12
                bits -= count
                span >>= count
                low += (number >> bits & (1 << count) - 1) * span
                continue
            if field ^ fields_end:
                model = state[field]
                number = state[field + 1]
                if model:
                    odds = state[model]
                    bits = state[model + _LOW_BITS]
                    last = number >> bits
                    mean = state[model + _MEAN]
                    mean = number - (mean >> 2) + mean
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
                    state[model + _MEAN] = mean
                    if mean >> 3 | count and mean >> 2 >> count ^ 1:
                        if count:
                            count -= 1  # it never falls further in one step
                        while mean >> 3 >> count:
                            count += 1
                        state[model + _LOW_BITS] = count
                else:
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
            else:
                break
    state[_LOW] = low
    state[_RANGE] = span
    state[LENGTH] = length
    state[_CURRENT] = signal
    if at == stop:
        return 0
    return at


@micropython.viper
def _settle(state: ptr32, signal: int, stop: int) -> None:
    """Notes the counts and anchors that the next frame goes on from."""
    while signal ^ stop:
        if state[signal + _SEEN] == state[_STAMP]:
            state[signal + _COUNT_BEFORE] = state[signal + _COUNT]
            last = signal + _SAVED
            if signal == state[_CURRENT]:
                last = _ERA
            word = ANCHOR_WORDS * state[signal + _HAS_DOOR]
            while word:
                word -= 1
                state[signal + _ANCHOR + word] = state[last + word]
        signal += SIGNAL_WORDS


@micropython.viper
def _reset(state: ptr32) -> None:
    state[LENGTH] = 0
    state[RECORD_COUNT] = 0
    state[_LOW] = 0
    state[_RANGE] = SMALL
    state[_STAMP] = (state[_STAMP] + 1) & SMALL
    state[_CURRENT] = 0
    state[_CHANNEL] = _NO_CHANNEL
    state[_EVENT_ODDS] = 0
    state[_BASE_ERA] = 0
    state[_BASE_TICK] = 0
    state[_SWITCH_MODEL + _MEAN] = 0
    state[_SWITCH_MODEL + _LOW_BITS] = 0
    at = _ODDS
    while at ^ _FIELDS:
        state[at] = CERTAIN >> 1
        at += 1


def largest_payload(size: int, entries: int) -> int:
    """A frame that has not reached its size takes one more point, and an empty one takes a report of any length."""
    return max(size, _ENTRY_BYTES * entries) + _POINT_BYTES


class Encoder:
    def __init__(self, channels: int, taken: list[tuple[int, int, int]], size: int, entries: int) -> None:
        """Of the gateway's channels, it takes these, each as (channel, period, whether it has a door)."""
        self.first_signal = signal = _CHANNELS + channels
        self.state = state = words(signal + SIGNAL_WORDS * len(taken))
        self.frame = bytearray(largest_payload(size, entries))
        state[SIZE] = size
        state[_SIGNALS] = len(taken)
        for number, (channel, period, has_door) in enumerate(taken):
            state[_CHANNELS + channel] = signal
            state[signal + _NUMBER] = number
            state[signal + _HAS_DOOR] = has_door
            state[signal + _ANCHOR + _FLAGS - _ERA] = -1
            state[signal + _SAVED + _PERIOD - _ERA] = period
            for kind in range(SIGNAL_KINDS):
                state[signal + _MODELS + kind * _MODEL] = _ODDS + NUMBER_ODDS + kind * (ESCAPE + 1)
            signal += SIGNAL_WORDS
        state[_SWITCH_MODEL] = _ODDS + NUMBER_ODDS + SWITCHES * (ESCAPE + 1)
        _reset(state)

    def add(self, records: ptr32, at: int) -> int:
        """Returns the first record that did not fit, or 0."""
        return _encode(self.state, 0, records, self.frame, at)

    def finish(self) -> None:
        _encode(self.state, 0, self.state, self.frame, -1)

    def reset(self) -> None:
        _settle(self.state, self.first_signal, len(self.state))
        _reset(self.state)

    def forget(self) -> None:
        """Resets as if this frame's points had never been added."""
        _reset(self.state)

    def signals(self) -> int:
        return self.state[_SIGNALS]

    def count_of(self, number: int) -> int:
        """How many points of a signal the finished frames hold, wrapping at SMALL."""
        return self.state[self.first_signal + number * SIGNAL_WORDS + _COUNT_BEFORE]

    def anchor_of(self, number: int) -> int:
        """Where in `state` the last of those points is, or 0 for a signal with no door."""
        signal = self.first_signal + number * SIGNAL_WORDS
        return signal + _ANCHOR if self.state[signal + _HAS_DOOR] else 0
