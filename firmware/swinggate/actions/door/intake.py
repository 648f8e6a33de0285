"""Copies a point's samples from a block into its column's buffer, and finds where runs start and end.

A sample is checked once, here. Scans then see only rising ticks and their values, however blocks were cut.
"""

from swinggate.actions.door.state import (
    ANCHOR_TICK,
    BEST,
    BUFFER,
    BUFFER_END,
    CARRIED_POINT,
    CARRIED_WORDS,
    CURSOR,
    HELD_CARRIED,
    HELD_END,
    HELD_TICK,
    HELD_VALUE,
    HORIZON,
    MAX_INTERVAL,
    NEWEST_ERA,
    NEWEST_FLAGS,
    NEWEST_TICK,
    NO_SAMPLE,
    POINT,
    SAMPLE_WORDS,
    TIME_STEPS,
    VALUE_BITS,
    carried_entry,
    sample_words,
    samples_in,
)
from swinggate.core.block import ERA, STOP, TICK, WIDTH
from swinggate.core.clock import elapsed
from swinggate.core.features import WITH_CARRY
from swinggate.maths.integers import SMALL
from swinggate.maths.signs import below, magnitude
from swinggate.quality import ABSENT, BAD, SUSPECT_TIME
from swinggate.shim import const, fast_int, fast_ptr32, inline, ptr32, view

# What is to be done with the held samples.
NOTHING = const(0)
SCAN = const(1)
DRAIN = const(2)  # scan, and go on keeping samples until the newest is kept
START = const(4)  # keep the only one, which starts a run. SUSPECT_TIME may be added
_NOT_YET = const(8)  # drain, and then offer the same row again


@inline
def take_rows(state: ptr32, door: ptr32, rows: ptr32, at: int) -> tuple[int, int]:
    """Takes some rows from `at` on. Returns the next row, and what is to be done before that is taken."""
    if door[HELD_END] == door[BUFFER_END]:
        _drop_settled(door)
    first = at
    at = _hold_ordinary(door, rows, at)
    if at != first:
        return at, SCAN
    task = _take_unusual(state, door, view(rows, at))
    if task == _NOT_YET:
        return at, DRAIN
    at += rows[WIDTH]
    return at, task


@inline
def _drop_settled(door: ptr32) -> None:
    """No scan goes back past the best, so that moves to the front of the buffer."""
    dropped = door[BEST] - BUFFER
    door[BEST] = BUFFER
    door[CURSOR] -= dropped
    door[HELD_END] -= dropped
    to: fast_int = BUFFER
    while to != door[HELD_END]:
        door[to] = door[to + dropped]
        to += 1


@inline
def _hold_ordinary(door: ptr32, rows: ptr32, at: int) -> int:
    """Holds samples until one is unusual or the buffer is full. Returns the next row.

    An ordinary sample is later than the newest, in its era and with its flags, and is not overdue or of a new size.
    """
    if door[NEWEST_FLAGS] & (BAD | SUSPECT_TIME | ABSENT):
        return at  # no run goes on from such a sample
    width = rows[WIDTH]
    count = samples_in(door, door[BUFFER_END] - door[HELD_END])
    if below(rows[STOP], at + count * width):
        count = (rows[STOP] - at) // width
    last_ordinary_tick = door[ANCHOR_TICK] + door[MAX_INTERVAL] - 1
    row: fast_ptr32 = view(rows, at)
    held = view(door, door[HELD_END])
    left = count
    while left:
        value = row[door[POINT]]
        if (
            below(row[TICK] - 1, door[NEWEST_TICK])
            or below(last_ordinary_tick, row[TICK])
            or magnitude(value) >> door[VALUE_BITS]
            or row[door[POINT] + 1] != door[NEWEST_FLAGS]
            or row[ERA] != door[NEWEST_ERA]
        ):
            break
        _copy_sample(door, held, row, value)
        held = view(held, sample_words(door))
        row = view(row, width)
        left -= 1
    door[HELD_END] += (count - left) * sample_words(door)
    return at + (count - left) * width


@inline
def _copy_sample(door: ptr32, held: ptr32, row: ptr32, value: int) -> None:
    held[HELD_TICK] = row[TICK]
    held[HELD_VALUE] = value
    door[NEWEST_TICK] = row[TICK]
    if WITH_CARRY:
        word = HELD_CARRIED
        while word != door[SAMPLE_WORDS]:
            point = door[carried_entry(door, word) + CARRIED_POINT]
            held[word] = row[point]
            held[word + 1] = row[point + 1]
            word += CARRIED_WORDS


@inline
def _take_unusual(state: ptr32, door: ptr32, row: fast_ptr32) -> int:
    """Returns what is to be done, or _NOT_YET if the held samples must be drained before this row can be taken."""
    value = row[door[POINT]]
    flags = row[door[POINT] + 1]
    if flags & ABSENT or (flags & BAD and flags == door[NEWEST_FLAGS]):
        return NOTHING  # no sample, or more of a gap that has its marker
    while magnitude(value) >> door[VALUE_BITS]:
        door[VALUE_BITS] += 1
        door[HORIZON] = 0
    task = _task_for(state, door, row, flags)
    if task != _NOT_YET:
        door[NEWEST_FLAGS] = flags
        door[NEWEST_ERA] = row[ERA]
        _copy_sample(door, view(door, door[HELD_END]), row, value)
        door[HELD_END] += sample_words(door)
    return task


@inline
def _task_for(state: ptr32, door: ptr32, row: ptr32, flags: int) -> int:
    """A sample joins the run if it has the same flags, a later time, and is near enough to share the anchor's line."""
    step = row[TICK] - door[NEWEST_TICK]
    if row[ERA] != door[NEWEST_ERA]:
        step = int(elapsed(row[ERA], row[TICK], door[NEWEST_ERA], door[NEWEST_TICK]))
    run = door[NEWEST_TICK] - door[ANCHOR_TICK] + step
    if flags == door[NEWEST_FLAGS] and not flags & SUSPECT_TIME and below(0, step) and below(run, SMALL):
        _shift_ticks(door, row[TICK] - run - door[ANCHOR_TICK])
        return SCAN if below(run, door[MAX_INTERVAL]) else DRAIN
    if door[BEST] != door[HELD_END]:
        return _NOT_YET
    if below(0, step) or flags & BAD or door[NEWEST_FLAGS] == NO_SAMPLE:
        return START
    state[TIME_STEPS] = (state[TIME_STEPS] + 1) & SMALL
    return START | SUSPECT_TIME


@inline
def _shift_ticks(door: ptr32, shift: int) -> None:
    """Makes them count from the start of a new era."""
    door[ANCHOR_TICK] += shift
    at = door[BEST]
    while at != door[HELD_END]:
        door[at + HELD_TICK] += shift
        at += sample_words(door)
