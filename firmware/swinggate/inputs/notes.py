"""Keeps rejected bytes for `status` to show."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import LONGEST_NOTE

if TYPE_CHECKING:
    from swinggate.core.adapter import Adapter


def add_to_note(adapter: Adapter, content: bytes | bytearray, at: int, stop: int, in_hex: int) -> None:
    """As much as fits."""
    note: Any = adapter.note
    length = adapter.note_length
    while at < stop and length < LONGEST_NOTE - in_hex:
        if in_hex:
            note[length] = b"0123456789abcdef"[content[at] >> 4]
            length += 1
        note[length] = b"0123456789abcdef"[content[at] & 15] if in_hex else content[at]
        length += 1
        at += 1
    adapter.note_length = length
