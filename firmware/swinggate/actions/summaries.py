"""The running count, extremes, sum and sum of squares of some points, and the statistics that follow from them."""

from __future__ import annotations

from swinggate.core.block import WIDTH
from swinggate.core.features import WITH_DECADES
from swinggate.maths.accumulator import (
    CONSTANT_WORDS,
    LIMB_BITS,
    LIMB_MASK,
    LIMBS,
    add_product,
    divide,
    load,
    square_root,
    store_half,
)
from swinggate.maths.decades import DECADE, DECADES, multiplier, rank_of
from swinggate.maths.integers import words
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD, OVER_RANGE, SUSPECT, SUSPECT_TIME
from swinggate.shim import const, fast_ptr32, inline, micropython, ptr32, view

LONGEST_RUN = const(60)  # rows whose products of limbs fit one word
_PASSED_ON = const((ABSENT - 1) ^ SUSPECT_TIME)  # flags

# The cells are the accumulator, these, a column for each point, and then constants.
_ONE = const(LIMBS)
_COLUMNS_END = const(LIMBS + 1)
_COLUMNS = const(LIMBS + 2)

# A column starts with its settings. A place in the results is 0 if that is not wanted.
POINT = const(0)
FIRST_RESULT = const(1)
RESULTS_END = const(2)
IS_CARRIED = const(3)  # only its last value is wanted
TO_LEAST = const(4)
TO_MOST = const(5)
TO_PEAK = const(6)
ZERO = const(7)  # the stored value nearest to a true 0
SETTINGS_END = const(8)
_FLAGS = const(8)
_SEEN = const(9)
_COUNT = const(10)  # of good values without decades
_LEAST = const(11)
_MOST = const(12)
# The same of those with decades, until the window is written.
_LARGE_COUNT = const(13)
_LARGE_LEAST = const(14)
_LEAST_RANK = const(15)
_LARGE_MOST = const(16)
_MOST_RANK = const(17)
_SUM = const(18)
_VALUE_LIMBS = const(6)
_SUM_LIMBS = const(8)
_SQUARES = const(_SUM + _SUM_LIMBS)
_SQUARES_LIMBS = const(13)
COLUMN_WORDS = const(_SQUARES + _SQUARES_LIMBS)

# A moment is a mean or an RMS. Twice the result is rounded down at every step, which loses nothing:
#     (root of) ((PER_SQUARE * squares + PER_SUM * sum) / count + OFFSET) / DIVISOR (squared) + ROUNDING
COLUMN = const(0)  # its number
RESULT = const(1)  # a place in the results
DIVISOR = const(2)
PER_SQUARE = const(3)  # 0 for a mean
PER_SUM = const(4)
OFFSET = const(5)
ROUNDING = const(6)
MOST_DECADES = const(7)  # as flags
MOMENT_WORDS = const(8)


@micropython.viper
def _add_rows(rows: ptr32, cells: ptr32, first: int, stop: int) -> None:
    at = _COLUMNS
    while at != cells[_COLUMNS_END]:
        _add_to_column(view(cells, at), rows, first, stop)
        at += COLUMN_WORDS


@inline
def _add_to_column(column: fast_ptr32, rows: ptr32, first: int, stop: int) -> None:
    if column[IS_CARRIED]:
        _keep_last(column, rows, first, stop)
    else:
        _add_run(column, rows, first, stop)
        _carry(view(column, _SUM), _SUM_LIMBS)
        _carry(view(column, _SQUARES), _SQUARES_LIMBS)


@inline
def _keep_last(column: ptr32, rows: ptr32, first: int, stop: int) -> None:
    at = stop - rows[WIDTH] + column[POINT]
    while below(first, at) and rows[at + 1] & ABSENT:
        at -= rows[WIDTH]
    if below(first, at):
        column[_LEAST] = rows[at]
        column[_FLAGS] = rows[at + 1] & (_PASSED_ON | DECADES)
        column[_SEEN] = 1


@inline
def _add_run(column: ptr32, rows: ptr32, first: int, stop: int) -> None:
    """Adds the good values, but for those with decades, which are `_add_large`'s."""
    at = first + column[POINT]
    while below(at, stop):
        point = view(rows, at)
        at += rows[WIDTH]
        flags = point[1]
        if flags:
            _note_flags(column, flags)
            if flags & (BAD | ABSENT) or (WITH_DECADES and flags & DECADES):
                continue
        value = point[0]
        _add_to_extremes(column, value)
        _add_to_sums(column, value)


@inline
def _note_flags(column: ptr32, flags: int) -> None:
    if flags & ABSENT:
        return
    if flags & BAD:
        column[_FLAGS] |= SUSPECT
        column[_SEEN] = 1
    else:
        column[_FLAGS] |= flags & _PASSED_ON


@inline
def _add_to_extremes(column: ptr32, value: int) -> None:
    if column[_COUNT] == 0:
        column[_LEAST] = value
        column[_MOST] = value
    elif value < column[_LEAST]:
        column[_LEAST] = value
    elif value > column[_MOST]:
        column[_MOST] = value
    column[_COUNT] += 1


@inline
def _add_to_sums(column: ptr32, value: int) -> None:
    """Long multiplication of the value's limbs, with no carries. Most values need only two, the higher one signed."""
    low = value & LIMB_MASK
    high = value >> LIMB_BITS
    column[_SUM] += low
    column[_SUM + 1] += high
    if (high + LIMB_MASK + 1) >> (LIMB_BITS + 1):  # it needs a third
        top = high >> LIMB_BITS
        high &= LIMB_MASK
        column[_SQUARES + 2] += 2 * low * top
        column[_SQUARES + 3] += 2 * high * top
        column[_SQUARES + 4] += top * top
    column[_SQUARES] += low * low
    column[_SQUARES + 1] += 2 * low * high
    column[_SQUARES + 2] += high * high


@inline
def _carry(limb: ptr32, count: int) -> None:
    """Leaves every limb but the last within LIMB_BITS."""
    left = count - 1
    while left:
        limb[1] += limb[0] >> LIMB_BITS
        limb[0] &= LIMB_MASK
        limb = view(limb, 1)
        left -= 1


@micropython.viper
def _add_large(rows: ptr32, cells: ptr32, column: int, at: int, stop: int) -> None:
    """Adds a column's values that have decades, exactly. `_add_rows` must follow, to carry between the limbs."""
    at += cells[column + POINT]
    while at < stop:
        decades = rows[at + 1] & DECADES
        if decades:
            value = rows[at]
            _add_to_large_extremes(view(cells, column), value, rank_of(value, decades))
            _multiply_out(cells, value, decades)
            _add_limbs_to_sums(cells, view(cells, column))
        at += rows[WIDTH]


@inline
def _add_to_large_extremes(column: ptr32, value: int, rank: int) -> None:
    is_first = column[_LARGE_COUNT] == 0
    column[_LARGE_COUNT] += 1
    if is_first or rank < column[_LEAST_RANK] + int(value < column[_LARGE_LEAST]):
        column[_LARGE_LEAST] = value
        column[_LEAST_RANK] = rank
    if is_first or rank > column[_MOST_RANK] - int(value > column[_LARGE_MOST]):
        column[_LARGE_MOST] = value
        column[_MOST_RANK] = rank


@inline
def _multiply_out(limbs: ptr32, value: int, decades: int) -> None:
    """Leaves the value, in steps of its resolution, in the accumulator. The last of _VALUE_LIMBS is signed."""
    limbs[0] = value & LIMB_MASK
    limbs[1] = value >> LIMB_BITS
    while decades:
        decades -= DECADE
        carry = limb = 0
        while limb < _VALUE_LIMBS - 1:
            carry += 10 * limbs[limb]
            limbs[limb] = carry & LIMB_MASK
            carry >>= LIMB_BITS
            limb += 1
        limbs[limb] = 10 * limbs[limb] + carry


@inline
def _add_limbs_to_sums(limbs: ptr32, column: ptr32) -> None:
    """Clears the accumulator as it goes."""
    limb = 0
    while limb < _VALUE_LIMBS:
        column[_SUM + limb] += limbs[limb]
        other = limb
        while other < _VALUE_LIMBS:
            product = limbs[limb] * limbs[other] * (1 if other == limb else 2)
            column[_SQUARES + limb + other] += product & LIMB_MASK
            column[_SQUARES + limb + other + 1] += product >> LIMB_BITS
            other += 1
        limbs[limb] = 0
        limb += 1


@micropython.viper
def _merge_large(cells: ptr32, column: int) -> None:
    """Counts the large values in. An extreme that is not one of them gets the rank 0."""
    alone = cells[column + _COUNT] == 0
    if alone or cells[column + _LEAST_RANK] < 0:
        cells[column + _LEAST] = cells[column + _LARGE_LEAST]
    else:
        cells[column + _LEAST_RANK] = 0
    if alone or cells[column + _MOST_RANK] > 0:
        cells[column + _MOST] = cells[column + _LARGE_MOST]
    else:
        cells[column + _MOST_RANK] = 0
    cells[column + _COUNT] += cells[column + _LARGE_COUNT]


@micropython.viper
def _write_extremes(cells: ptr32, rows: ptr32, at: int, doubt: int) -> None:
    """Writes the flags of every result, and the values that need no arithmetic."""
    column = _COLUMNS
    while column < cells[_COLUMNS_END]:
        flags = cells[column + _FLAGS]
        if cells[column + _COUNT]:
            flags |= doubt
        elif cells[column + _SEEN] == 0:
            flags = ABSENT
        elif cells[column + IS_CARRIED] == 0:
            flags = BAD
        point = cells[column + FIRST_RESULT]
        while point < cells[column + RESULTS_END]:
            rows[at + point + 1] = flags
            point += 2
        least = cells[column + _LEAST]
        most = cells[column + _MOST]
        least_rank = cells[column + _LEAST_RANK]
        most_rank = cells[column + _MOST_RANK]
        if cells[column + TO_LEAST]:
            point = at + cells[column + TO_LEAST]
            rows[point] = least
            rows[point + 1] |= least_rank * (least_rank >> 31 | 1)
        if cells[column + TO_MOST]:
            point = at + cells[column + TO_MOST]
            rows[point] = most
            rows[point + 1] |= most_rank * (most_rank >> 31 | 1)
        if cells[column + TO_PEAK] and cells[column + _COUNT]:
            # The peak's bias is the size of the point's own.
            point = at + cells[column + TO_PEAK]
            zero = cells[column + ZERO]
            if least_rank + most_rank + int((least >> 1) + (most >> 1) + (least & most & 1) >= zero) > 0:
                rows[point] = most - zero - zero if zero > 0 else most
                rows[point + 1] |= most_rank
            elif zero < 0:
                rows[point] = zero - least + zero
            elif least >> 30 == -2 and least & 0x3FFFFFFF == 0:
                rows[point + 1] |= BAD | OVER_RANGE
            else:
                rows[point] = 0 - least
                rows[point + 1] |= 0 - least_rank
        column += COLUMN_WORDS


@micropython.viper
def _clear(cells: ptr32) -> None:
    column = _COLUMNS
    while column < cells[_COLUMNS_END]:
        at = column + _FLAGS
        column += COLUMN_WORDS
        while at < column:
            cells[at] = 0
            at += 1


class Summaries:
    def __init__(self, columns: list[list[int]], moments: list[list[int]], ranging: list[int]) -> None:
        """`ranging` has the numbers of the columns whose values can have decades."""
        at = _COLUMNS + COLUMN_WORDS * len(columns)
        constants = [0]
        for moment in moments:
            constants += [each for each in set(moment[PER_SQUARE:MOST_DECADES]) if each not in constants]
        self.cells = cells = words(at + CONSTANT_WORDS * (len(constants) - 1))
        cells[_ONE] = 1
        cells[_COLUMNS_END] = at
        for number, column in enumerate(columns):
            for offset, word in enumerate(column):
                cells[_COLUMNS + COLUMN_WORDS * number + offset] = word
        places = {0: 0}
        for constant in constants[1:]:
            load(cells, at, constant)
            places[constant] = at
            at += CONSTANT_WORDS
        for moment in moments:  # its column and constants become their places in the cells
            moment[COLUMN] = _COLUMNS + COLUMN_WORDS * moment[COLUMN]
            for slot in range(PER_SQUARE, MOST_DECADES):
                moment[slot] = places[moment[slot]]
        self.moments = moments
        self.ranging = [_COLUMNS + COLUMN_WORDS * number for number in ranging]

    def add(self, rows: ptr32, first: int, stop: int) -> None:
        """Takes up to LONGEST_RUN readings."""
        if WITH_DECADES:
            for column in self.ranging:
                _add_large(rows, self.cells, column, first, stop)
        _add_rows(rows, self.cells, first, stop)

    def write(self, rows: ptr32, at: int, doubt: int) -> None:
        """Fills in a row of results, with these flags too, and starts afresh."""
        cells = self.cells
        if WITH_DECADES:
            for column in self.ranging:
                if cells[column + _LARGE_COUNT]:
                    _merge_large(cells, column)
        _write_extremes(cells, rows, at, doubt)
        for moment in self.moments:
            if cells[moment[COLUMN] + _COUNT]:
                self._write_moment(moment, rows, at + moment[RESULT])
        _clear(cells)

    def _write_moment(self, moment: list[int], rows: ptr32, point: int) -> None:
        flags = rows[point + 1]
        for decades in range(0, moment[MOST_DECADES] + 1, DECADE):
            rows[point + 1] = flags
            self._accumulate(moment, decades)
            store_half(self.cells, rows, point)
            if not rows[point + 1] & BAD:
                rows[point + 1] |= decades
                return

    def _accumulate(self, moment: list[int], decades: int) -> None:
        cells = self.cells
        if moment[PER_SQUARE]:
            add_product(cells, moment[PER_SQUARE], moment[COLUMN] + _SQUARES, _SQUARES_LIMBS)
        if moment[PER_SUM]:
            add_product(cells, moment[PER_SUM], moment[COLUMN] + _SUM, _SUM_LIMBS)
        divide(cells, cells[moment[COLUMN] + _COUNT])
        if moment[OFFSET]:
            add_product(cells, moment[OFFSET], _ONE, 1)
        for _ in range(2 if moment[PER_SQUARE] else 1):
            if moment[DIVISOR] > 1:
                divide(cells, moment[DIVISOR])
            if WITH_DECADES and decades:
                divide(cells, multiplier(decades))
        if moment[PER_SQUARE]:
            square_root(cells)
        add_product(cells, moment[ROUNDING], _ONE, 1)
