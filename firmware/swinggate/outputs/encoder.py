"""Packs points into one frame's payload with an adaptive range coder. docs/protocol.md gives the format.

Contract: `encode` takes records until the frame has reached its size, never passes `largest_payload`, and
never stops inside a report. `finish` closes the payload, and `reset` must follow. A frame owes nothing to the one
before but the signals' running counts.

A door's line can start long before the frame in which it ends. While RESTATING is set, such a signal opens each frame
with its anchor, the last point of the frames before, so that the line can be drawn even if those are lost.

`point_model` says each record as events and numbers, `number_model` says those as bits, and `range_coder` packs them.
"""

from __future__ import annotations

from swinggate.core.features import WITH_REPORTS
from swinggate.core.points import CHANNEL, ENTRY, FLAGS, RECORD, REPORT, USED, VALUE
from swinggate.maths.integers import SMALL, words
from swinggate.maths.signs import below
from swinggate.outputs.encoder_state import (
    ANCHOR,
    ANCHOR_FLAGS,
    ANCHOR_WORDS,
    BASE_ERA,
    BASE_TICK,
    CHANNELS,
    COUNT,
    COUNT_BEFORE,
    CURRENT,
    EVENT_ODDS,
    HAS_DOOR,
    LENGTH,
    LOW,
    MODEL_ODDS,
    MODEL_WORDS,
    MODELS,
    NO_CHANNEL,
    NUMBER,
    ODDS,
    RANGE,
    RECORD_COUNT,
    SAVED_PERIOD,
    SAVED_TRACK,
    SEEN,
    SIGNAL_WORDS,
    SIGNALS,
    SIZE,
    STAMP,
    SWITCH_MODEL,
    TRACK,
    USUAL_CHANNEL,
)
from swinggate.outputs.number_model import NO_EVENT, put_event, reset_model
from swinggate.outputs.point_model import (
    STEP,
    copy_track,
    describe_back,
    describe_entry,
    describe_new_flags,
    describe_restate,
    describe_step,
    describe_switch,
    is_unusual,
    next_event,
)
from swinggate.outputs.protocol import (
    BACK,
    CERTAIN,
    ESCAPE,
    EVENTS,
    MOST_RECORDS,
    NEW_FLAGS,
    NUMBER_ODDS,
    SIGNAL_KINDS,
    SWITCH,
    SWITCHES,
)
from swinggate.outputs.range_coder import end_of, put_end
from swinggate.shim import const, inline, micropython, ptr8, ptr32, start_up, view

_POINT_BYTES = const(96)  # at most, with all its events
_ENTRY_BYTES = const(11)


@micropython.viper
def encode(state: ptr32, records: ptr32, frame: ptr8, at: int) -> int:
    """Codes the records from `at`, and returns the first that it left, or 0.

    Each turn codes one event, so a record takes several if more than its time and value has changed.
    """
    begun = 0  # the record whose time or flags have been set: it must follow, or they would pass for the anchor's
    while at != records[USED]:
        record = view(records, at)
        event = STEP
        unusual = is_unusual(state, record)
        if unusual | _is_full(state):
            if WITH_REPORTS and record[CHANNEL] == ENTRY:
                event = NO_EVENT
            else:
                signal = state[record[CHANNEL] + CHANNELS]
                if not signal:
                    at += (1 + _entries_of(record)) * RECORD
                    continue
                if (_is_full(state) and at != begun) or (WITH_REPORTS and _would_overfill(state, record)):
                    return at
                event = next_event(state, record, signal)

        if event == STEP:
            event = describe_step(state, record)
            at += RECORD
        elif event == SWITCH:
            event = describe_switch(state, signal)
        elif WITH_REPORTS and event == NO_EVENT:
            describe_entry(state, record)
            at += RECORD
        elif event == BACK:
            describe_back(state, record)
            begun = at
        elif event == NEW_FLAGS:
            describe_new_flags(state, record)
            begun = at
        else:
            event, is_anchor = describe_restate(state, record)
            if not is_anchor:
                at += RECORD
        put_event(state, frame, event)
    return 0


@inline
def _is_full(state: ptr32) -> int:
    return below(_room(state), 1) | below(MOST_RECORDS - 1, state[RECORD_COUNT])


@inline
def _room(state: ptr32) -> int:
    return state[SIZE] - state[LENGTH]


@inline
def _entries_of(record: ptr32) -> int:
    return record[VALUE] if WITH_REPORTS and record[FLAGS] & REPORT else 0


@inline
def _would_overfill(state: ptr32, record: ptr32) -> int:
    """Whether it is a report that might not fit. An empty frame takes any."""
    return record[FLAGS] & REPORT and state[RECORD_COUNT] and below(_room(state), record[VALUE] * _ENTRY_BYTES)


@micropython.viper
def _finish(state: ptr32, frame: ptr8) -> None:
    put_end(state, frame)


@micropython.viper
def _ending(state: ptr32) -> int:
    return end_of(state)


@micropython.viper
def _settle(state: ptr32, at: int, stop: int) -> None:
    """Notes the counts and anchors that the next frame goes on from, for the signals between these places."""
    while at != stop:
        signal = view(state, at)
        if signal[SEEN] == state[STAMP]:
            signal[COUNT_BEFORE] = signal[COUNT]
            if signal[HAS_DOOR]:
                track = TRACK if at == state[CURRENT] else at + SAVED_TRACK
                copy_track(view(signal, ANCHOR), view(state, track), ANCHOR_WORDS)
        at += SIGNAL_WORDS


@micropython.viper
def _reset(state: ptr32) -> None:
    state[LENGTH] = 0
    state[RECORD_COUNT] = 0
    state[LOW] = 0
    state[RANGE] = SMALL
    state[STAMP] = (state[STAMP] + 1) & SMALL
    state[CURRENT] = 0
    state[USUAL_CHANNEL] = NO_CHANNEL
    state[EVENT_ODDS] = ODDS + SWITCH * EVENTS  # a payload starts as if after a switch
    state[BASE_ERA] = 0
    state[BASE_TICK] = 0
    reset_model(view(state, SWITCH_MODEL))
    at = ODDS
    while at != CHANNELS:
        state[at] = CERTAIN >> 1
        at += 1


@start_up
def largest_payload(size: int, entries: int) -> int:
    """A frame that has not reached its size takes one more point, and an empty one takes a report of any length."""
    return max(size, _ENTRY_BYTES * entries) + _POINT_BYTES


class Encoder:
    def __init__(self, channels: int, taken: list[tuple[int, int, int]], size: int, entries: int) -> None:
        """Of the gateway's channels, it takes these, each as (channel, period, whether it has a door)."""
        self.first_signal = signal = CHANNELS + channels
        self.state = state = words(signal + SIGNAL_WORDS * len(taken))
        self.frame = bytearray(largest_payload(size, entries))
        state[SIZE] = size
        state[SIGNALS] = len(taken)
        for number, (channel, period, has_door) in enumerate(taken):
            state[CHANNELS + channel] = signal
            state[signal + NUMBER] = number
            state[signal + HAS_DOOR] = has_door
            state[signal + ANCHOR_FLAGS] = -1
            state[signal + SAVED_PERIOD] = period
            for kind in range(SIGNAL_KINDS):
                state[signal + MODELS + kind * MODEL_WORDS + MODEL_ODDS] = ODDS + NUMBER_ODDS + kind * (ESCAPE + 1)
            signal += SIGNAL_WORDS
        state[SWITCH_MODEL + MODEL_ODDS] = ODDS + NUMBER_ODDS + SWITCHES * (ESCAPE + 1)
        _reset(state)

    def finish(self) -> None:
        _finish(self.state, self.frame)

    def reset(self) -> None:
        _settle(self.state, self.first_signal, len(self.state))
        _reset(self.state)

    def ending(self) -> int:
        """The byte that `finish` would add, and above it the carry into those before. It changes nothing."""
        return _ending(self.state)

    def signals(self) -> int:
        return self.state[SIGNALS]

    def count_of(self, number: int) -> int:
        """How many points of a signal the finished frames hold, wrapping at SMALL."""
        return self.state[self.first_signal + number * SIGNAL_WORDS + COUNT_BEFORE]

    def anchor_of(self, number: int) -> int:
        """Where in `state` the last of those points is, or 0 for a signal with no door."""
        signal = self.first_signal + number * SIGNAL_WORDS
        return signal + ANCHOR if self.state[signal + HAS_DOOR] else 0
