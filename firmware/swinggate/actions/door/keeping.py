"""Scans the held samples, and keeps the best each time that a line ends."""

from swinggate.actions.door.classic import end_at_newest, forget_exempt, scan_classic
from swinggate.actions.door.fitted import anchor_on_grid
from swinggate.actions.door.geometry import count_exempt, is_exempt, is_wide_open, open_wide, run_to, set_horizon
from swinggate.actions.door.intake import DRAIN, START
from swinggate.actions.door.state import (
    ANCHOR_INDEX,
    ANCHOR_OFFSET,
    ANCHOR_TICK,
    ANCHOR_VALUE,
    BEST,
    CARRIED_CHANNEL,
    CARRIED_WORDS,
    CLASSIC,
    CURSOR,
    GRID,
    HELD_CARRIED,
    HELD_END,
    HELD_TICK,
    HELD_VALUE,
    HORIZON,
    LEVEL,
    MODE,
    NEWEST_ERA,
    NEWEST_FLAGS,
    OUT_CHANNEL,
    SAMPLE_WORDS,
    SCALE,
    STEP,
    TOLERANCE,
    carried_entry,
    sample_words,
)
from swinggate.actions.door.step import scan_step
from swinggate.actions.door.strict import scan_strict
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.core.features import WITH_CARRY, WITH_CLASSIC, WITH_DECADES, WITH_FITTED, WITH_MIN_INTERVAL, WITH_STEP
from swinggate.core.points import CHANNEL, FLAGS, POINT_ERA, POINT_TICK, RECORD, USED, VALUE
from swinggate.maths.decades import DECADES, coarsened
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, SUSPECT_TIME
from swinggate.shim import fast_ptr32, inline, ptr32, view


@inline
def settle(state: ptr32, door: ptr32, out: ptr32, task: int) -> None:
    """Does a task that the intake has set. Afterwards, every held sample has been scanned."""
    if door[HORIZON] == 0:
        set_horizon(door)
    tolerance, grid = _tolerance_and_grid(door)
    shut_at = 0
    while door[BEST] != door[HELD_END]:
        if not task & START:
            if WITH_CLASSIC and door[MODE] == CLASSIC:
                shut_at = scan_classic(state, door, tolerance, shut_at)
            elif WITH_STEP and door[MODE] == STEP:
                scan_step(state, door, tolerance)
            else:
                scan_strict(state, door, tolerance, grid)
            if door[CURSOR] == door[HELD_END]:  # the line can go on
                if task != DRAIN:
                    break
                if WITH_MIN_INTERVAL:
                    _override_min_interval(state, door)
        _keep_best(door, out, grid, task & SUSPECT_TIME)
        _start_line(door)
    if WITH_CLASSIC and WITH_MIN_INTERVAL and door[MODE] == CLASSIC:
        forget_exempt(door)


@inline
def _tolerance_and_grid(door: ptr32) -> tuple[int, int]:
    """Samples with decades have coarser steps, and were rounded to those. The grid is not for such steps."""
    tolerance = door[TOLERANCE]
    if WITH_DECADES and door[NEWEST_FLAGS] & DECADES:
        tolerance = int(coarsened(tolerance, door[NEWEST_FLAGS])) - (door[SCALE] >> 1) - 1
        if tolerance < 0:
            tolerance = 0
        return tolerance, 0
    return tolerance, door[GRID]


@inline
def _override_min_interval(state: ptr32, door: ptr32) -> None:
    """A drain may keep a sample that was passed over, and counted."""
    if WITH_CLASSIC and door[MODE] == CLASSIC:
        end_at_newest(door)
    if is_wide_open(door) and is_exempt(door, run_to(door, door[BEST])):
        count_exempt(state, -1)


@inline
def _keep_best(door: ptr32, out: ptr32, grid: int, mark: int) -> None:
    """Makes it the anchor, and emits it and the points that it carries, with `mark` among their flags."""
    best = view(door, door[BEST])
    sent = best[HELD_VALUE]
    if WITH_FITTED and grid:
        anchor_on_grid(door, sent, grid)
        sent = door[ANCHOR_INDEX]
    elif WITH_FITTED:
        door[ANCHOR_OFFSET] = 0
    door[ANCHOR_TICK] = best[HELD_TICK]
    door[ANCHOR_VALUE] = best[HELD_VALUE]
    _emit(door, out, door[OUT_CHANNEL], sent, door[NEWEST_FLAGS] | door[LEVEL] | mark)
    if WITH_CARRY:
        word = HELD_CARRIED
        while word != door[SAMPLE_WORDS]:
            _emit(door, out, door[carried_entry(door, word) + CARRIED_CHANNEL], best[word], best[word + 1] | mark)
            word += CARRIED_WORDS


@inline
def _emit(door: ptr32, out: ptr32, channel: int, value: int, flags: int) -> None:
    """A point at the anchor's time."""
    if flags & ABSENT:
        return
    point: fast_ptr32 = view(out, out[USED])
    out[USED] += RECORD
    point[CHANNEL] = channel
    point[POINT_ERA] = (door[ANCHOR_TICK] >> TICK_BITS) + door[NEWEST_ERA]
    point[POINT_TICK] = door[ANCHOR_TICK] & TICK_MASK
    point[VALUE] = value
    point[FLAGS] = flags


@inline
def _start_line(door: ptr32) -> None:
    """The samples after the anchor are scanned afresh, except by the classic door, which does not go back."""
    open_wide(door)
    resume = door[BEST] + sample_words(door)
    if WITH_CLASSIC and door[MODE] == CLASSIC and below(resume, door[CURSOR]):
        resume = door[CURSOR]
    door[BEST] = resume
    door[CURSOR] = resume
