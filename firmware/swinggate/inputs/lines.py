"""Cuts text into lines, which end in CR, LF or both."""

from swinggate.block import END, WIDTH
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
    begins = at
    verdict = ACCEPT
    while row < rows[END]:
        # Stops below a space, and from 0xF8 up, which is how a glitch on an idle line reads.
        while (((buffer[at] & 255) + 8) & 255) >= 40:
            at += 1
        byte = buffer[at] & 255
        if byte != 10 and byte != 13:
            if byte != 9:
                verdict = REJECT
            at += 1
            continue
        if at - begins > state[LONGEST] or state[SYNC] != IN_STEP:
            verdict = REJECT
        if at == full and at - begins <= state[LONGEST]:
            break
        if at > begins and state[SYNC] != SKIPPING:
            rows[row + BEGINS] = begins
            rows[row + ENDS] = at
            rows[row + VERDICT] = verdict
            row += rows[WIDTH]
        if at == full:
            state[SYNC] = SKIPPING
            begins = full
            break
        state[SYNC] = IN_STEP
        verdict = ACCEPT
        at += 1
        begins = at
    state[AT] = begins
    state[NEXT_ROW] = row
