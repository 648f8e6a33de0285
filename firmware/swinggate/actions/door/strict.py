"""The scan of the strict and fitted doors, which hold the deviation.

A sample whose own slope lies in the door could end the line, and the latest such is the best. The scan goes on past
it, since a later sample may lie in the door again, until the door shuts or LOOKAHEAD samples have passed.
"""

from swinggate.actions.door.fitted import fits_grid
from swinggate.actions.door.geometry import (
    INWARD,
    OUT_OF_REACH,
    WIDE,
    count_exempt,
    is_exempt,
    is_wide_open,
    lower_high_edge,
    margins,
    raise_low_edge,
    reach_to,
    rise_to,
    run_to,
    wide_margins,
)
from swinggate.actions.door.state import (
    ANCHOR_TICK,
    BEST,
    CURSOR,
    HELD_END,
    HORIZON,
    LOOKAHEAD,
    NEWEST_TICK,
    sample_words,
)
from swinggate.core.features import WITH_FITTED
from swinggate.maths.signs import below
from swinggate.shim import fast_int, inline, ptr32


@inline
def scan_strict(state: ptr32, door: ptr32, tolerance: int, grid: int) -> None:
    """Moves the cursor to the end, or to the sample that ends the line. With a grid, the door is fitted."""
    all_near = below(door[NEWEST_TICK] - door[ANCHOR_TICK], door[HORIZON])
    at: fast_int = door[CURSOR]
    while at != door[HELD_END]:
        # Find the sample's margins. Past the horizon, it may be exempt, or too far for a line or for 32 bits.
        run = run_to(door, at)
        if all_near or below(run, door[HORIZON]):
            rise = rise_to(door, at)
            over, under, low_weight, high_weight = margins(door, run, rise)
        elif is_exempt(door, run):
            count_exempt(state, 1)
            door[BEST] = at
            at += sample_words(door)
            continue
        else:
            reach = reach_to(door, at, run, tolerance)
            if reach == OUT_OF_REACH:
                if is_wide_open(door):
                    door[BEST] = at  # there is no earlier sample to end the line on
                break
            rise = rise_to(door, at)
            if reach == WIDE:
                over, under, low_weight, high_weight = wide_margins(door, run, rise, INWARD)
            else:
                over, under, low_weight, high_weight = margins(door, run, rise)

        # Could the line end here, and must it end?
        if not (WITH_FITTED and grid) and (over | under) >= 0:
            door[BEST] = at
        elif (low_weight * tolerance + over | high_weight * tolerance + under) < 0:
            break  # the door has shut
        else:
            if WITH_FITTED and grid:
                if fits_grid(door, rise, tolerance, over, under, low_weight, high_weight):
                    door[BEST] = at
            if at - door[BEST] == LOOKAHEAD * sample_words(door):
                break

        # Narrow the door to the slopes that pass within the tolerance of it.
        if not below(over, low_weight * tolerance):
            raise_low_edge(door, run, rise, tolerance)
        if not below(under, high_weight * tolerance):
            lower_high_edge(door, run, rise, tolerance)
        at += sample_words(door)
    door[CURSOR] = at
