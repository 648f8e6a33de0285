"""The names of the entries in an inventory's report. The board and the host both name them by these rules."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.core.labels import Labels

RESERVED = (b"", b"Total", b"(missing)", b"(other)")  # by the kind of entry
_MINUS = const(45)
_POINT = const(46)
_ZERO = const(48)
_NINE = const(57)
_BACKSLASH = const(92)


def name_end(text: bytearray, start: int, stop: int) -> int:
    """Where a label's name ends. A decimal loses its trailing zeros, so `1` and `1.0` are one category."""
    at = start + int(start < stop and text[start] == _MINUS)
    first = at
    while at < stop and _ZERO <= text[at] <= _NINE:
        at += 1
    if at == first or at == stop or text[at] != _POINT:
        return stop
    end = at
    at += 1
    while at < stop and _ZERO <= text[at] <= _NINE:
        at += 1
        if text[at - 1] != _ZERO:
            end = at
    return end if at == stop else stop


def same_name(labels: Labels, one: int, other: int) -> bool:
    text, start, other_start = labels.text, labels.start(one), labels.start(other)
    length = name_end(text, start, labels.start(one + 1)) - start
    if name_end(text, other_start, labels.start(other + 1)) - other_start != length:
        return False
    while length and text[start + length - 1] == text[other_start + length - 1]:
        length -= 1
    return not length


def looks_reserved(text: bytearray, start: int, stop: int) -> bool:
    """Such a label gets a backslash before it."""
    while start < stop and text[start] == _BACKSLASH:
        start += 1
    for name in RESERVED:
        same = 0
        while same < len(name) == stop - start and text[start + same] == name[same]:
            same += 1
        if same and same == len(name):
            return True
    return False


def category_name(label: str) -> str:
    text = bytearray(label.encode())
    return "\\" + label if looks_reserved(text, 0, len(text)) else label[: name_end(text, 0, len(text))]
