"""What the fitted door adds to the strict one: a line ends on a grid value near a sample, not on the sample itself."""

from swinggate.actions.door.geometry import is_wide_open
from swinggate.actions.door.state import ANCHOR_INDEX, ANCHOR_OFFSET, ANCHOR_VALUE, BEST_STEPS, GRID, SCALE
from swinggate.maths.signs import magnitude
from swinggate.shim import inline, ptr32


@inline
def fits_grid(door: ptr32, rise: int, tolerance: int, over: int, under: int, low_weight: int, high_weight: int) -> int:
    """Whether a grid value beside the sample is both within the tolerance of it and in the door. Sets BEST_STEPS.

    The one nearer the anchor is tried first, since it is cheaper to send.
    """
    spacing = door[GRID] * door[SCALE]
    outward = rise >> 31 | 1
    steps = rise * outward // spacing * outward
    too_far = steps + outward + outward
    while steps != too_far:
        move = steps * spacing - rise
        if (tolerance - move | tolerance + move) >= 0 and (move * low_weight + over | under - move * high_weight) >= 0:
            door[BEST_STEPS] = steps
            return 1
        steps += outward
    return 0


@inline
def anchor_on_grid(door: ptr32, value: int, grid: int) -> None:
    """Sets the index and offset for the best, which is about to become the anchor."""
    if is_wide_open(door):
        index, offset = _nearest_on_grid(value, grid)
    else:
        index = door[ANCHOR_INDEX] + door[BEST_STEPS]
        offset = door[BEST_STEPS] * grid - (value - door[ANCHOR_VALUE] - door[ANCHOR_OFFSET])
    door[ANCHOR_INDEX] = index
    door[ANCHOR_OFFSET] = offset


@inline
def _nearest_on_grid(value: int, grid: int) -> tuple[int, int]:
    """Its index, and how far it is above the value. Viper's floor division overflows on the most negative numbers."""
    index = magnitude(value) // grid
    offset = index * grid - magnitude(value)
    if value < 0:
        index = -1 - index
        offset = 1 - grid - offset
    if offset + offset + grid < 0:
        index += 1
        offset += grid
    return index, offset
