"""A sample against the door, exactly, in 32-bit integers.

A sample is `run` ticks after the anchor, and `rise` above it. Its margins say how far it is `over` the door's low edge
and `under` its high one. To need no division, each is multiplied by a *weight*, which is the run of that edge:

    over = (rise - run * LOW / LOW_RUN) * LOW_RUN        under = (run * HIGH / HIGH_RUN - rise) * HIGH_RUN

Both are 0 or more if the sample's own slope is in the door. If one is more than the weighted tolerance, the sample
narrows that side. If one is less than minus that, no line passes near both it and the others: the door has shut.
"""

from swinggate.actions.door.state import (
    ANCHOR_OFFSET,
    ANCHOR_TICK,
    ANCHOR_VALUE,
    EXEMPT,
    HELD_TICK,
    HELD_VALUE,
    HIGH,
    HIGH_RUN,
    HORIZON,
    HURRIED,
    LOW,
    LOW_RUN,
    MAX_INTERVAL,
    MIN_INTERVAL,
    SCALE,
    SWING,
    TOLERANCE,
    VALUE_BITS,
)
from swinggate.core.clock import TICK_MASK
from swinggate.core.features import WITH_FITTED, WITH_MIN_INTERVAL
from swinggate.maths.integers import SMALL, multiply_divide
from swinggate.maths.signs import absolute, below, magnitude
from swinggate.shim import const, inline, ptr32

LARGEST_RISE = const(1 << 28)  # of one line, in 1/scale of a step
_NO_HORIZON = const(-1)

# Whether a line can be drawn to a sample.
IN_REACH = const(0)
WIDE = const(1)  # only in wide arithmetic
OUT_OF_REACH = const(2)

# Which way wide arithmetic rounds the edges.
INWARD = const(1)
OUTWARD = const(0)


@inline
def run_to(door: ptr32, at: int) -> int:
    return door[at + HELD_TICK] - door[ANCHOR_TICK]


@inline
def rise_to(door: ptr32, at: int) -> int:
    """It overflows if the sample is too steep."""
    return (door[at + HELD_VALUE] - door[ANCHOR_VALUE] - (door[ANCHOR_OFFSET] if WITH_FITTED else 0)) * door[SCALE]


@inline
def is_wide_open(door: ptr32) -> bool:
    """Then no sample has been held against it, and the best is only the last that was passed over."""
    return door[LOW_RUN] == 0


@inline
def open_wide(door: ptr32) -> None:
    door[LOW] = -1
    door[HIGH] = 1
    door[LOW_RUN] = 0
    door[HIGH_RUN] = 0


@inline
def margins(door: ptr32, run: int, rise: int) -> tuple[int, int, int, int]:
    """`over`, `under`, and the weight of each."""
    over = door[LOW_RUN] * rise - door[LOW] * run
    under = door[HIGH] * run - door[HIGH_RUN] * rise
    return over, under, door[LOW_RUN], door[HIGH_RUN]


@inline
def wide_margins(door: ptr32, run: int, rise: int, inward: int) -> tuple[int, int, int, int]:
    """With weights of 1. Rounding the edges inward keeps tests of `>=` exact; rounding them outward, tests of `>`."""
    over = rise - int(multiply_divide(door[LOW], run, door[LOW_RUN] - 1 if inward else 0, door[LOW_RUN]))
    under = int(multiply_divide(door[HIGH], run, 0 if inward else door[HIGH_RUN] - 1, door[HIGH_RUN])) - rise
    return over, under, 1, 1


@inline
def raise_low_edge(door: ptr32, run: int, rise: int, tolerance: int) -> None:
    door[LOW] = rise - tolerance
    door[LOW_RUN] = run


@inline
def lower_high_edge(door: ptr32, run: int, rise: int, tolerance: int) -> None:
    door[HIGH] = rise + tolerance
    door[HIGH_RUN] = run


@inline
def is_exempt(door: ptr32, run: int) -> int:
    return WITH_MIN_INTERVAL and not below(door[MIN_INTERVAL], run)


@inline
def count_exempt(state: ptr32, change: int) -> None:
    state[EXEMPT] = (state[EXEMPT] + change) & SMALL


@inline
def is_too_steep(door: ptr32, at: int) -> int:
    """Values are halved first, since their difference may not fit."""
    half_rise = (door[at + HELD_VALUE] >> 1) - (door[ANCHOR_VALUE] >> 1)
    return (door[SWING] - half_rise | door[SWING] + half_rise) >> 31


@inline
def reach_to(door: ptr32, at: int, run: int, tolerance: int) -> int:
    """For a sample past the horizon."""
    if is_too_steep(door, at):
        return OUT_OF_REACH
    if is_wide_open(door):
        return IN_REACH
    rise = rise_to(door, at)
    largest_factor = absolute(rise) + magnitude(door[LOW]) + magnitude(door[HIGH]) + tolerance + 2
    if not below(TICK_MASK // largest_factor, run):
        return IN_REACH
    return OUT_OF_REACH if door[HURRIED] else WIDE


@inline
def set_horizon(door: ptr32) -> None:
    """Nearer than this, no value of the size seen so far is exempt, overdue or too steep, or overflows a margin."""
    horizon = 0
    if door[MIN_INTERVAL] == 0 and door[SWING] >> door[VALUE_BITS]:
        horizon = LARGEST_RISE // ((door[SCALE] << door[VALUE_BITS]) + door[TOLERANCE])
    if below(door[MAX_INTERVAL], horizon):
        horizon = door[MAX_INTERVAL]
    door[HORIZON] = horizon if horizon else _NO_HORIZON
