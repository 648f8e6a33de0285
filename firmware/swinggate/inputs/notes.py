"""Keeps rejected bytes for `status` to show."""

from swinggate.core.adapter import LONGEST_NOTE
from swinggate.shim import micropython, ptr8


@micropython.viper
def write_note(note: ptr8, buffer: ptr8, at: int, stop: int, in_hex: int) -> int:
    """Copies as much as fits, and returns the note's length."""
    length = 0
    while at < stop and length < LONGEST_NOTE:
        if in_hex:
            digit = ((buffer[at] & 255) >> (4 - 4 * (length & 1))) & 15
            note[length] = digit + (48 if digit < 10 else 87)
            at += length & 1
        else:
            note[length] = buffer[at]
            at += 1
        length += 1
    return length
