"""The names that an inventory's report keeps for itself."""

from __future__ import annotations

RESERVED = (b"", b"Total", b"(missing)", b"(other)")  # by the kind of entry


def looks_reserved(text: bytearray, start: int, stop: int) -> bool:
    """Such a label gets a backslash before it, as on the host."""
    while start < stop and text[start] == 92:
        start += 1
    for name in RESERVED:
        same = 0
        while same < len(name) == stop - start and text[start + same] == name[same]:
            same += 1
        if same and same == len(name):
            return True
    return False
