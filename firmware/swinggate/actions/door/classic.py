"""The scan of the classic door, as in StreamPipes and IoTDB. Every sample that leaves the door open becomes the best.

It never looks ahead or goes back, and its door shuts when the edges meet, not only when they cross.
"""

from swinggate.actions.door.geometry import (
    IN_REACH,
    OUT_OF_REACH,
    OUTWARD,
    WIDE,
    count_exempt,
    is_exempt,
    is_too_steep,
    is_wide_open,
    lower_high_edge,
    margins,
    open_wide,
    raise_low_edge,
    reach_to,
    rise_to,
    run_to,
    wide_margins,
)
from swinggate.actions.door.state import BEST, CURSOR, HELD_END, HORIZON, MAX_INTERVAL, QUARTER_TURN, sample_words
from swinggate.maths.signs import below
from swinggate.shim import fast_int, inline, ptr32


@inline
def scan_classic(state: ptr32, door: ptr32, tolerance: int, shut_at: int) -> int:
    """Moves the cursor to the end, or to the sample that ends the line, and returns it.

    The sample that ended the last line, at `shut_at`, starts this one even inside min_interval.
    """
    at: fast_int = door[CURSOR]
    while at != door[HELD_END]:
        run = run_to(door, at)
        if is_exempt(door, run) and at != shut_at:
            count_exempt(state, 1)
            if is_wide_open(door):
                door[BEST] = at
        elif _swing_to(door, at, run, tolerance):
            door[BEST] = at
        else:
            if is_wide_open(door):
                door[BEST] = at  # there is no earlier sample to end the line on
            break
        at += sample_words(door)
    door[CURSOR] = at
    return at


@inline
def _swing_to(door: ptr32, at: int, run: int, tolerance: int) -> int:
    """Narrows the door to a sample. Returns 0 if the line must end instead."""
    reach = IN_REACH
    if not below(run, door[HORIZON]):
        reach = reach_to(door, at, run, tolerance)
    if not below(run, door[MAX_INTERVAL]):
        _abandon_best(door, at)
        return 0
    if reach == OUT_OF_REACH:
        return 0
    rise = rise_to(door, at)
    if reach == WIDE:
        over, under, low_weight, high_weight = wide_margins(door, run, rise, OUTWARD)
    else:
        over, under, low_weight, high_weight = margins(door, run, rise)
    if (low_weight * tolerance + over - 1 | high_weight * tolerance + under - 1) < 0:
        return 0  # the edges would meet or cross
    if below(low_weight * tolerance, over):
        raise_low_edge(door, run, rise, tolerance)
    if below(high_weight * tolerance, under):
        lower_high_edge(door, run, rise, tolerance)
    return 1


@inline
def _abandon_best(door: ptr32, at: int) -> None:
    """The line goes straight to a sample that is overdue, unless it would then span half a turn."""
    is_steep = is_too_steep(door, at)
    if not (is_steep and door[QUARTER_TURN]):
        open_wide(door)


@inline
def forget_exempt(door: ptr32) -> None:
    """Of the samples passed over since the best, only the newest can still be kept. The rest would fill the buffer."""
    after_best = door[BEST] + sample_words(door)
    newest = door[HELD_END] - sample_words(door)
    if below(after_best, newest):
        word = 0
        while word != sample_words(door):
            door[after_best + word] = door[newest + word]
            word += 1
        door[CURSOR] = door[HELD_END] = after_best + sample_words(door)


@inline
def end_at_newest(door: ptr32) -> None:
    """A drain keeps the newest sample and not the best, where these differ."""
    newest = door[HELD_END] - sample_words(door)
    if door[BEST] != newest:
        door[BEST] = newest
        open_wide(door)
