"""Cuts text into lines, which end in CR, LF or both."""

from swinggate.core.block import END, WIDTH
from swinggate.inputs.characters import LINE_FEED, SPACE, TAB, ends_line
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
from swinggate.maths.signs import below
from swinggate.shim import fast_int, inline, micropython, ptr8, ptr32, view


@micropython.viper
def draft_lines(buffer: ptr8, state: ptr32, rows: ptr32) -> None:
    """Rejects a line that may have lost its start, is too long, or holds a byte that no text does."""
    buffer[state[FULL]] = LINE_FEED
    state[AT] = _draft_whole_lines(buffer, state[FULL], state, rows)


@inline
def _draft_whole_lines(buffer: ptr8, full: int, state: ptr32, rows: ptr32) -> int:
    """Returns where the rest begins."""
    at: fast_int = state[AT]
    begins = at
    while state[NEXT_ROW] != rows[END]:
        at, verdict = _scan_line(buffer, at)
        if below(state[LONGEST], at - begins):
            verdict = REJECT
        elif at == full:
            break
        if at != begins and state[SYNC] != SKIPPING:
            draft = view(rows, state[NEXT_ROW])
            state[NEXT_ROW] += rows[WIDTH]
            draft[BEGINS] = begins
            draft[ENDS] = at
            draft[VERDICT] = verdict if state[SYNC] == IN_STEP else REJECT
        if at == full:
            state[SYNC] = SKIPPING
            begins = full
            break
        state[SYNC] = IN_STEP
        at += 1
        if buffer[at] == LINE_FEED and at != full:
            at += 1
        begins = at
    return begins


@inline
def _scan_line(buffer: ptr8, at: int) -> tuple[int, int]:
    """Returns where it ends, and the verdict on its bytes."""
    verdict = ACCEPT
    while True:
        while _is_printable(buffer[at]):
            at += 1
        if ends_line(buffer[at]):
            return at, verdict
        if buffer[at] != TAB:
            verdict = REJECT
        at += 1


@inline
def _is_printable(byte: int) -> int:
    """From a space to 0xF7. A glitch on an idle line reads as more."""
    return below(SPACE, (byte + 8) & 248)
