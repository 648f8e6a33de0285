"""A bounded table of texts. A text point's value is an index into one. It only grows, so an index lasts the boot."""

from __future__ import annotations

from swinggate.maths.integers import words
from swinggate.shim import const, micropython, ptr8, ptr32

LONGEST_LABEL = const(255)  # bytes

# `bounds` is this header, then where each label starts in `text`, then where the last one ends.
LABEL_COUNT = const(0)
_CAPACITY = const(1)
_TEXT_SIZE = const(2)
LABEL_STARTS = const(3)


@micropython.viper
def _intern(bounds: ptr32, text: ptr8, source: ptr8, start: int, length: int) -> int:
    count = bounds[LABEL_COUNT]
    index = 0
    while index < count:
        at = bounds[LABEL_STARTS + index]
        if bounds[LABEL_STARTS + index + 1] - at == length:
            same = 0
            while same < length and text[at + same] == source[start + same]:
                same += 1
            if same == length:
                return index
        index += 1
    at = bounds[LABEL_STARTS + count]
    if count == bounds[_CAPACITY] or length > LONGEST_LABEL or at + length > bounds[_TEXT_SIZE]:
        return -1
    index = 0
    while index < length:
        text[at + index] = source[start + index]
        index += 1
    bounds[LABEL_STARTS + count + 1] = at + length
    bounds[LABEL_COUNT] = count + 1
    return count


class Labels:
    def __init__(self, capacity: int, text_size: int, known: tuple[bytes, ...] = ()) -> None:
        self.bounds = words(LABEL_STARTS + capacity + 1)
        self.bounds[_CAPACITY] = capacity
        self.bounds[_TEXT_SIZE] = text_size
        self.text = bytearray(text_size)
        for label in known:
            self.intern(bytearray(label), 0, len(label))

    def intern(self, source: bytearray, start: int, length: int) -> int:
        """The index of these bytes, or -1 if they are new and do not fit: flag that value BAD | OVER_RANGE."""
        return _intern(self.bounds, self.text, source, start, length)

    def count(self) -> int:
        return self.bounds[LABEL_COUNT]

    def start(self, index: int) -> int:
        """Where a label starts in `text`. It ends where the next starts."""
        return self.bounds[LABEL_STARTS + index]
