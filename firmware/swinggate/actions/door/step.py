"""The scan for a point that holds its value between kept samples. Its door never narrows."""

from swinggate.actions.door.geometry import count_exempt, is_exempt, is_too_steep, rise_to, run_to
from swinggate.actions.door.state import BEST, CURSOR, HELD_END, sample_words
from swinggate.maths.signs import absolute, below
from swinggate.shim import fast_int, inline, ptr32


@inline
def scan_step(state: ptr32, door: ptr32, tolerance: int) -> None:
    """Moves the cursor to the end, or to a sample that is more than the tolerance from the anchor."""
    at: fast_int = door[CURSOR]
    while at != door[HELD_END]:
        door[BEST] = at
        if is_exempt(door, run_to(door, at)):
            count_exempt(state, 1)
        elif is_too_steep(door, at):
            break
        else:
            rise = rise_to(door, at)
            if below(tolerance, absolute(rise)):
                break
        at += sample_words(door)
    door[CURSOR] = at
