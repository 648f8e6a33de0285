"""Cuts text into lines, which end in CR, LF or both."""

from swinggate.core.block import END, WIDTH
from swinggate.inputs.records import (
    ACCEPT,
    AT,
    BEGINS,
    ENDS,
    FULL,
    IN_STEP,
    LONGEST,
    NEXT_ROW,
    REJECT,
    SKIPPING,
    SYNC,
    VERDICT,
)
from swinggate.shim import micropython, ptr8, ptr32


@micropython.viper
def draft_lines(buffer: ptr8, at: int, state: ptr32, rows: ptr32) -> None:
    """Rejects a line that may have lost its start, is too long, or holds a byte that no text does."""
    full = state[FULL]
    buffer[full] = 10
    row = state[NEXT_ROW]
    longest = state[LONGEST]
    sync = state[SYNC]
    begins = at
    verdict = ACCEPT
    while row < rows[END]:
        # Stops below a space, and from 0xF8 up, which is how a glitch on an idle line reads.
        while ((buffer[at] + 8) & 248) > 32:
            at += 1
        if buffer[at] != 13 and buffer[at] != 10:
            if buffer[at] != 9:
                verdict = REJECT
            at += 1
            continue
        if at - begins > longest:
            verdict = REJECT
        elif at == full:
            break
        if at > begins and sync != SKIPPING:
            rows[row + BEGINS] = begins
            rows[row + ENDS] = at
            rows[row + VERDICT] = REJECT if sync else verdict
            row += rows[WIDTH]
        if at == full:
            sync = SKIPPING
            begins = full
            break
        sync = IN_STEP
        verdict = ACCEPT
        at += 1
        if buffer[at] == 10 and at < full:
            at += 1
        begins = at
    state[AT] = begins
    state[NEXT_ROW] = row
    state[SYNC] = sync
