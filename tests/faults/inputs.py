"""Holds what the inputs read against what their sensors said."""

from bisect import bisect_left, bisect_right

from tests.faults.truth import require

DELAY = 2  # seconds from a sensor's speaking until its reading is routed, at most
SINGLE = 2**-23  # the precision of an f32


def check(truth):
    """Returns how many values it held."""
    held = 0
    for boot in truth.boots:
        upsets = [*truth.upsets, (boot.began, boot.began), (boot.ended, boot.ended)]
        for signal, samples in boot.read.items():
            said = [each for each in truth.said.get(signal, ()) if boot.began <= each.seconds <= boot.ended + DELAY]
            if signal in truth.said:
                _check_none_is_wrong(signal, said, samples, upsets)
                _check_none_is_lacking(signal, said, samples, upsets)
                held += len(said)
    return held


def _check_none_is_wrong(signal, said, samples, upsets):
    for sample in samples:
        if sample.value is not None:
            since = min([sample.seconds, *(start for start, end in upsets if start <= sample.seconds <= end + DELAY)])
            recent = _between(said, since - DELAY, sample.seconds)
            is_true = any(_agree(each, sample) for each in reversed(recent))
            require(is_true, f"{signal}: a value was read that its sensor never said", sample, recent[-5:])


def _check_none_is_lacking(signal, said, samples, upsets):
    for each in said:
        if not any(start - DELAY <= each.seconds <= end + DELAY for start, end in upsets):
            following = _between(samples, each.seconds, each.seconds + DELAY)
            is_read = any(_agree(each, one) if one.value is not None else not each.must_be_good for one in following)
            require(is_read, f"{signal}: a value was said and not read", each, following[:3])


def _between(timed, start, end):
    first, stop = bisect_left(timed, start, key=_seconds), bisect_right(timed, end, key=_seconds)
    return timed[first:stop]


def _seconds(each):
    return each.seconds


def _agree(said, sample):
    if isinstance(said.value, str | None) or isinstance(sample.value, str):
        return said.value == sample.value
    return abs(said.value - sample.value) <= sample.step * 0.51 + (abs(said.value) + 100) * SINGLE
