"""A cell: what an open frame holds of one signal. That is one of its values, or their exact running mean."""

from swinggate.core.features import WITH_DECADES
from swinggate.maths.decades import DECADE, DECADES
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, inline, ptr32

VALUE = const(0)
FLAGS = const(1)
# A cell ends there if it only takes the last value. Otherwise it goes on:
DISTANCE = const(2)  # of the value's time from the frame's
COUNT = const(2)  # or, of values in the mean
_REMAINDER = const(3)  # their sum is VALUE * COUNT + _REMAINDER

_MOST_AVERAGED = const(1 << 27)


@inline
def clear_cell(cell: ptr32, cell_words: int) -> None:
    cell[VALUE] = 0
    cell[FLAGS] = ABSENT
    if cell_words > _REMAINDER:
        cell[_REMAINDER] = 0


@inline
def rounded_value(cell: ptr32, cell_words: int) -> int:
    return cell[VALUE] + (1 if cell_words > _REMAINDER and cell[_REMAINDER] * 2 >= cell[COUNT] > 0 else 0)


@inline
def add_to_mean(cell: ptr32, value: int, flags: int, turn: int) -> None:
    """`turn` is the steps in a turn of an angle, or 0. A bad value is left out."""
    if flags & BAD or cell[COUNT] + 1 >= _MOST_AVERAGED:
        return
    if WITH_DECADES:
        value, flags = _in_common_steps(cell, value, flags)
    cell[FLAGS] |= flags
    cell[COUNT] += 1
    _move_mean(cell, value, turn)


@inline
def _in_common_steps(cell: ptr32, value: int, flags: int) -> tuple[int, int]:
    """Brings the finer of the mean and the value to the other's decades."""
    while (flags ^ cell[FLAGS]) & DECADES:
        if (flags & DECADES) < (cell[FLAGS] & DECADES):
            value = _tenth(value)
            flags += DECADE
        else:
            cell[VALUE] = _tenth(cell[VALUE])
            cell[_REMAINDER] = 0
            cell[FLAGS] += DECADE
    return value, flags


@inline
def _tenth(value: int) -> int:
    """Rounded. It halves first, lest it overflow."""
    return ((value >> 1) + 2) // 5


@inline
def _move_mean(cell: ptr32, value: int, turn: int) -> None:
    """By (value - mean) / count. The difference can outgrow a word, so it is held as `fours * 4 + rest`."""
    mean = cell[VALUE]
    count = cell[COUNT]
    fours = (value >> 2) - (mean >> 2)
    shortcut = _shortcut(fours, turn)
    rest = cell[_REMAINDER] + (value & 3) - (mean & 3) + shortcut
    move = fours // count
    rest += (fours - move * count) << 2
    more = rest // count
    cell[_REMAINDER] = rest - more * count
    moved = mean + move + move + (move + move + more)
    if shortcut:
        moved = _wrapped(moved, turn, value | mean)
    cell[VALUE] = moved


@inline
def _shortcut(fours: int, turn: int) -> int:
    """What to add to a difference of angles, so that it goes the short way round."""
    size = fours if fours >= 0 else 0 - fours
    if turn and turn >> 3 < size < turn:
        return turn if fours < 0 else 0 - turn
    return 0


@inline
def _wrapped(angle: int, turn: int, sign: int) -> int:
    """Into the turn that starts at 0, or for a negative `sign`, the one that is centred on 0."""
    angle %= turn
    if sign < 0 and angle >= turn - (turn >> 1):
        angle -= turn
    return angle
