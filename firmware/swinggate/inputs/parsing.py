"""Turns written values into stored ones, for the protocols that send text.

A protocol's `split` drafts rows in which a point that has text holds where that begins and, for flags, minus where it
ends. Any other flags are final.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import FILLED, OWN_WIDTH, POINTS, WIDTH
from swinggate.core.features import WITH_BOOLEANS, WITH_DECADES, WITH_UNSIGNED
from swinggate.core.labels import LABEL_COUNT, LABEL_STARTS
from swinggate.inputs.records import ACCEPT, NEXT_ROW, REJECT, VERDICT, RecordInput
from swinggate.maths.decades import DECADE_SHIFT, MOST_DECADES
from swinggate.maths.integers import SMALL
from swinggate.quality import BAD, OVER_RANGE, UNDER_RANGE
from swinggate.shim import const, micropython, ptr8, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block
    from swinggate.core.gateway import Hardware
    from swinggate.core.labels import Labels

# `formats` is this header, then a format for each point.
_DECIMAL_MARK = const(0)
_CHECKED = const(1)  # a checksum has vouched for the record, so an unreadable value is merely bad
_FORMATS = const(2)
_KIND = const(0)
_PLACES = const(1)  # one step is written as _DIVISOR / 10**_PLACES
_DIVISOR = const(2)
_LOW = const(3)
_HIGH = const(4)
_OPEN_ENDS = const(5)  # OVER_RANGE or UNDER_RANGE, where it auto-ranges instead
_FORMAT = const(6)

SIGNED = const(0)
UNSIGNED = const(1)  # stored less 2**31
BOOLEAN = const(2)
LABEL = const(3)

_SHORT = const(8)  # so many digits can be gathered as they are scanned
_SHORT_MASK = const((1 << 27) - 1)
_TENTH = const(214748364)  # 2**31 is ten of these, and 8

# Words in either case, at five bits a letter.
_NAN = const(14 << 10 | 1 << 5 | 14)
_OVF = const(15 << 10 | 22 << 5 | 6)
_INF = const(9 << 10 | 14 << 5 | 6)
_ON = const(15 << 5 | 14)
_OFF = const(15 << 10 | 6 << 5 | 6)
_TRUE = const(20 << 15 | 18 << 10 | 21 << 5 | 5)
_FALSE = const(6 << 20 | 1 << 15 | 12 << 10 | 19 << 5 | 5)

# What a row's values were found to be. One that has only other words is a header.
_READABLE = const(1)
_OTHER_WORD = const(2)
_GARBLED = const(4)


@micropython.viper
def _read_numbers(at: int, buffer: ptr8, value: int, rows: ptr32, formats: ptr32, state: ptr32) -> None:
    """Rounds decimals to the nearest step, exactly. `at` and `value` only claim registers.

    The byte after a value is read too. It is never a digit, since protocols end values at separators.
    """
    row = rows[FILLED]
    own_width = rows[OWN_WIDTH]
    drafted = state[NEXT_ROW]
    decimal_mark = formats[_DECIMAL_MARK]
    while row < drafted:
        point = row + POINTS
        points_end = row + own_width
        if rows[row + VERDICT]:
            point = points_end
        form = _FORMATS
        found = decades = 0
        while point < points_end:
            stop = 0 - rows[point + 1]
            kind = formats[form + _KIND]
            if stop > 0 and kind != LABEL:
                at = rows[point]
                negative = 0
                if buffer[at] < 46:
                    negative = int(buffer[at] == 45)
                    at += negative | int(buffer[at] == 43)
                first = at
                value = 0
                mark = -1
                while True:
                    while (buffer[at] ^ 48) < 10:
                        value = (value * 10 + (buffer[at] & 15)) & _SHORT_MASK
                        at += 1
                    if at == stop or mark >= 0 or buffer[at] != decimal_mark:
                        break
                    mark = at
                    at += 1
                digits = at - first - 1
                if mark < 0:
                    mark = at
                    digits += 1
                wanted = mark - first + formats[form + _PLACES] - decades  # how many digits make whole steps
                last_digit = at
                if at + 1 < stop and digits and ((buffer[at] & 255) | 32) == 101:
                    digit = buffer[at + 1] & 255
                    if at + 2 < stop and (digit == 45 or digit == 43):
                        at += 1
                    at += 1
                    exponent = 0
                    while ((buffer[at] & 255) ^ 48) < 10:
                        if exponent < 10000:
                            exponent = exponent * 10 + (buffer[at] & 15)
                        at += 1
                    wanted += 0 - exponent if digit == 45 else exponent

                flags = 0
                if at == stop and digits:
                    found |= _READABLE
                    divisor = formats[form + _DIVISOR]
                    if divisor == 1 and digits <= _SHORT and wanted >= 0 and wanted <= _SHORT and kind != UNSIGNED:
                        while digits < wanted:
                            value *= 10
                            digits += 1
                        while digits > wanted:
                            digits -= 1
                            value = (value + (5 if digits == wanted else 0)) // 10
                        if negative:
                            value = 0 - value
                    else:
                        # Long division. The magnitude is value * 10 + units, so even an unsigned one fits 31 bits.
                        value = 0
                        units = 0
                        rest = 0
                        at = first
                        while wanted >= 0:
                            if at == mark:
                                at += 1
                            digit = 0
                            if at < last_digit:
                                digit = buffer[at] & 15
                                at += 1
                            elif (value | units | rest) == 0:
                                break
                            if wanted == 0:
                                if rest * 10 + digit >= divisor * 5:
                                    units += 1
                                break
                            if divisor != 1:
                                rest = rest * 10 + digit
                                digit = rest // divisor
                                rest -= digit * divisor
                            if value > _TENTH // 5:
                                value = SMALL
                                break
                            value = value * 10 + units
                            units = digit
                            wanted -= 1
                        if WITH_UNSIGNED and kind == UNSIGNED:
                            if negative and (value | units):
                                flags = BAD | UNDER_RANGE
                            value -= _TENTH
                            units -= 8
                            if value > 0:
                                value -= 1
                                units += 10
                        if value >= _TENTH and (value > _TENTH or units > 7 + negative):
                            flags = BAD | (UNDER_RANGE if negative else OVER_RANGE)
                        elif negative and kind != UNSIGNED:
                            value = 0 - value * 10 - units
                        else:
                            value = value * 10 + units
                    if WITH_DECADES and flags & formats[form + _OPEN_ENDS] and decades < MOST_DECADES:
                        decades += 1
                        continue
                    if (flags | decades) == 0:
                        if value < formats[form + _LOW]:
                            flags = BAD | UNDER_RANGE
                        elif value > formats[form + _HIGH]:
                            flags = BAD | OVER_RANGE
                else:
                    flags = BAD
                    value = 0
                    at = first
                    while at < stop:
                        digit = ((buffer[at] & 255) | 32) - 96
                        if digit > 0 and digit <= 26:
                            value = (value << 5 | digit) if value < 1 << 24 else SMALL
                        elif buffer[at] != 45:
                            found |= _GARBLED
                        at += 1
                    if (
                        WITH_BOOLEANS
                        and kind == BOOLEAN
                        and (value == _ON or value == _TRUE or value == _OFF or value == _FALSE)
                    ):
                        found |= _READABLE
                        flags = 0
                        value = 1 if value == _ON or value == _TRUE else 0
                    elif value == _NAN or value == _OVF or value == _INF:
                        found |= _READABLE
                    else:
                        found |= _OTHER_WORD
                rows[point] = 0 if flags else value
                rows[point + 1] = flags if flags else decades << DECADE_SHIFT
                decades = 0
            point += 2
            form += _FORMAT
        if found > _READABLE and found != _READABLE | _OTHER_WORD and formats[_CHECKED] == 0:
            rows[row + VERDICT] = REJECT
        row += rows[WIDTH]


@micropython.viper
def _read_labels(at: int, buffer: ptr8, text: ptr8, bounds: ptr32, rows: ptr32, state: ptr32) -> int:
    """Looks up the labels of the point `at`, trying the one before first. Returns where the first new one is, or 0."""
    index = 0
    count = bounds[LABEL_COUNT]
    width = rows[WIDTH]
    verdict = VERDICT - at
    point = rows[FILLED] + at
    drafted = state[NEXT_ROW]
    while point < drafted:
        ends = 0 - rows[point + 1]
        if ends > 0 and rows[point + verdict] == ACCEPT:
            untried = count
            while True:
                if untried == 0:
                    return point
                at = rows[point]
                apart = bounds[LABEL_STARTS + index] - at
                if bounds[LABEL_STARTS + 1 + index] - ends == apart:
                    while buffer[at] == text[at + apart]:
                        at += 1
                        if at == ends:
                            break
                    if at == ends:
                        break
                untried -= 1
                index = index + 1 if index + 1 < count else 0
            rows[point] = index
            rows[point + 1] = 0
        point += width
    return 0


class ParsingInput(RecordInput):
    def __init__(
        self,
        hardware: Hardware,
        block: Block,
        settings: list[int],
        formats: ptr32,
        labels: list[tuple[int, Labels]],
        names: bytes,
    ) -> None:
        """`labels` has each text point's place in a row, and its table. `names` are those that `split` looks for."""
        super().__init__(hardware, block, settings)
        self.formats = formats
        self.labels = labels
        self.names = bytearray(names)

    def split(self) -> None:
        raise NotImplementedError

    def parse(self) -> None:
        self.split()
        if self.state[NEXT_ROW] > self.block.rows[FILLED]:
            _read_numbers(0, self.buffer, 0, self.block.rows, self.formats, self.state)
            for point, table in self.labels:
                self._fill_labels(point, table)

    def _fill_labels(self, point: int, table: Labels) -> None:
        while at := _read_labels(point, self.buffer, table.text, table.bounds, self.block.rows, self.state):
            self._add_label(self.block.rows, at, table)

    def _add_label(self, rows: ptr32, at: int, table: Labels) -> None:
        index = table.intern(self.buffer, rows[at], -rows[at + 1] - rows[at])
        rows[at] = max(index, 0)
        rows[at + 1] = BAD | OVER_RANGE if index < 0 else 0
