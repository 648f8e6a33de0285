"""A bounded table of texts. A text point's value is an index into one. It only grows, so an index lasts the boot."""

from __future__ import annotations

from swinggate.maths.integers import copy_bytes, words
from swinggate.shim import const, fast_int, inline, micropython, ptr8, ptr32, view

LONGEST_LABEL = const(255)  # bytes

# `bounds` is their count, then where each label starts in `text`, then where the last one ends.
LABEL_COUNT = const(0)
LABEL_STARTS = const(1)


@inline
def find_label(buffer: ptr8, first: int, stop: int, text: ptr8, bounds: ptr32, index: int) -> int:
    """Searches round from `index`. -1 if it is not there."""
    untried = bounds[LABEL_COUNT]
    while untried:
        span = view(bounds, LABEL_STARTS + index)
        apart = span[0] - first
        if span[1] - stop == apart:
            at: fast_int = first
            while at != stop and buffer[at] == text[at + apart]:
                at += 1
            if at == stop:
                return index
        untried -= 1
        index = 0 if index + 1 == bounds[LABEL_COUNT] else index + 1
    return -1


@micropython.viper
def _find(bounds: ptr32, text: ptr8, source: ptr8, start: int, stop: int) -> int:
    return find_label(source, start, stop, text, bounds, 0)


class Labels:
    def __init__(self, capacity: int, text_size: int, known: tuple[bytes, ...] = ()) -> None:
        self.bounds = words(LABEL_STARTS + capacity + 1)
        self.text = bytearray(text_size)
        for label in known:
            self.add(bytearray(label), 0, len(label))

    def intern(self, source: bytearray, start: int, length: int) -> int:
        """The index of these bytes. If they are new, it is as `add`."""
        index = _find(self.bounds, self.text, source, start, start + length)
        return self.add(source, start, length) if index < 0 else index

    def add(self, source: bytearray, start: int, length: int) -> int:
        """The index of a new label, or -1 if it does not fit: flag that value BAD | OVER_RANGE."""
        bounds, count = self.bounds, self.count()
        at = self.start(count)
        if LABEL_STARTS + count + 1 == len(bounds) or length > LONGEST_LABEL or at + length > len(self.text):
            return -1
        copy_bytes(self.text, at, source, start, length)
        bounds[LABEL_STARTS + count + 1] = at + length
        bounds[LABEL_COUNT] = count + 1
        return count

    def count(self) -> int:
        return self.bounds[LABEL_COUNT]

    def start(self, index: int) -> int:
        """Where a label starts in `text`. It ends where the next starts."""
        return self.bounds[LABEL_STARTS + index]
