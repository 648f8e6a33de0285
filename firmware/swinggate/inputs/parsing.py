"""Turns written values into stored ones, for the protocols that send text.

A protocol's `split` drafts rows in which a point that has text holds where that begins and, for flags, minus where it
ends. Any other flags are final.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import FILLED, OWN_WIDTH, POINTS, WIDTH
from swinggate.core.features import WITH_BOOLEANS, WITH_DECADES, WITH_PREFIXES, WITH_UNITS, WITH_UNSIGNED
from swinggate.core.labels import find_label
from swinggate.inputs.affixes import ANY_UNIT, NO_UNIT, hash_of, hash_of_unit
from swinggate.inputs.characters import MINUS, is_digit, lower_case, skip_blanks
from swinggate.inputs.decimals import (
    as_signed,
    as_unsigned,
    divide_long,
    is_short,
    round_short,
    scan_digits,
    scan_exponent,
    scan_sign,
)
from swinggate.inputs.limits import store_within
from swinggate.inputs.records import ACCEPT, NEXT_ROW, REJECT, VERDICT, RecordInput
from swinggate.maths.decades import DECADE, WIDEST
from swinggate.maths.integers import SMALL
from swinggate.maths.signs import below
from swinggate.quality import BAD, OVER_RANGE
from swinggate.shim import const, fast_int, inline, micropython, ptr8, ptr32, view

if TYPE_CHECKING:
    from swinggate.core.block import Block
    from swinggate.core.gateway import Hardware
    from swinggate.core.labels import Labels

# `formats` is this header, then a format for each point.
DECIMAL_MARK = const(0)
CHECKED = const(1)  # a checksum has vouched for the record, so an unreadable value is merely bad
STRIDE = const(2)  # the words in each format
FORMATS = const(3)
KIND = const(0)
PLACES = const(1)  # one step is written as DIVISOR / 10**PLACES
DIVISOR = const(2)
LOW = const(3)
HIGH = const(4)
OPEN_ENDS = const(5)  # OVER_RANGE or UNDER_RANGE, where it auto-ranges instead
UNIT = const(6)  # the hash of the one that may follow the number
FORMAT_WORDS = const(7)
# Only an input that has prefixes spends heap on these.
PREFIX = const(7)  # the hash of what must come before the number
PREFIX_LENGTH = const(8)

SIGNED = const(0)
UNSIGNED = const(1)  # stored less 2**31
BOOLEAN = const(2)
LABEL = const(3)

# Words in either case, at five bits a letter.
_BEFORE_A = const(ord("a") - 1)
_E = const(ord("e"))
_KILO = const(ord("k"))
_MEGA = const(ord("M"))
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
def _read_numbers(buffer: ptr8, rows: ptr32, formats: ptr32, state: ptr32) -> None:
    """Reads every value of the accepted drafts but the labels, and rejects those that are headers or noise."""
    at = rows[FILLED]
    while below(at, state[NEXT_ROW]):
        row = view(rows, at)
        if row[VERDICT] == ACCEPT:
            found = _read_row(buffer, row, rows[OWN_WIDTH], formats)
            if (found & _GARBLED or found == _OTHER_WORD) and formats[CHECKED] == 0:
                row[VERDICT] = REJECT
        at += rows[WIDTH]


@inline
def _read_row(buffer: ptr8, row: ptr32, own_width: int, formats: ptr32) -> int:
    found = 0
    form = view(formats, FORMATS)
    place = POINTS
    while place != own_width:
        point = view(row, place)
        if point[1] < 0 and form[KIND] != LABEL:
            if WITH_PREFIXES and formats[STRIDE] != FORMAT_WORDS and form[PREFIX_LENGTH]:
                number = _skip_prefix(buffer, point[0], 0 - point[1], form)
                point[0] = number
            this = _read_value(buffer, point, form, formats[DECIMAL_MARK])
            found |= this
        form = view(form, formats[STRIDE])
        place += 2
    return found


@inline
def _read_value(buffer: ptr8, point: ptr32, form: ptr32, decimal_mark: int) -> int:
    """Replaces the place of a point's text with its value, and returns what that was found to be."""
    at: fast_int = point[0]
    stop = 0 - point[1]
    at, negative = scan_sign(buffer, at, stop)
    first = at
    at, mark, value = scan_digits(buffer, at, stop, decimal_mark)
    digits_end = at
    digits = at - first if mark == at else at - first - 1
    at, exponent = scan_exponent(buffer, at, stop)
    found = 0
    if WITH_UNITS and at != stop and digits and form[UNIT] != NO_UNIT:
        found = _read_unit(buffer, at if is_digit(buffer[at - 1]) else digits_end, stop, form[UNIT])
        at = stop
        digits = 0 if found else digits
    if at != stop or digits == 0:
        word = _read_word(buffer, stop if found else first, stop, point, form)
        return word | found
    wanted = mark - first + exponent + form[PLACES]  # how many digits make whole steps
    if form[DIVISOR] == 1 and form[KIND] != UNSIGNED and is_short(digits, wanted):
        value = round_short(value, digits, wanted)
        flags = 0
        if negative:
            value = 0 - value
    else:
        value, flags = _round_long(buffer, first, mark, digits_end, wanted, negative, form)
    store_within(point, value, flags, form[LOW], form[HIGH])
    return _READABLE


@inline
def _skip_prefix(buffer: ptr8, at: int, stop: int, form: ptr32) -> int:
    """Where the number starts. Without its prefix it is empty, which is no better than a word."""
    after = at + form[PREFIX_LENGTH]
    found = 0
    if below(after, stop):
        found = hash_of(buffer, at, after)
    if found != form[PREFIX]:
        return stop
    return skip_blanks(buffer, after, stop)


@inline
def _read_unit(buffer: ptr8, at: int, stop: int, wanted: int) -> int:
    """0 if the number before it can be used. One in some other unit is no better than a word."""
    at = skip_blanks(buffer, at, stop)
    unit = hash_of_unit(buffer, at, stop)
    if unit == wanted:
        return 0
    first = buffer[at] & 255
    if unit == NO_UNIT or (at + 1 == stop and (lower_case(first) == _E or first == _KILO or first == _MEGA)):
        return _GARBLED
    return 0 if wanted == ANY_UNIT else _OTHER_WORD


@inline
def _round_long(
    buffer: ptr8, first: int, mark: int, stop: int, wanted: int, negative: int, form: ptr32
) -> tuple[int, int]:
    """A stored value and its flags. Past an open end it drops digits, a decade at a time, until it fits."""
    decades = 0
    while True:
        tens, units = divide_long(buffer, first, mark, stop, wanted, form[DIVISOR])
        if WITH_UNSIGNED and form[KIND] == UNSIGNED:
            value, flags = as_unsigned(tens, units, negative)
        else:
            value, flags = as_signed(tens, units, negative)
        if not (WITH_DECADES and flags & form[OPEN_ENDS] and decades != WIDEST):
            return value, flags if flags else decades
        decades += DECADE
        wanted -= 1


@inline
def _read_word(buffer: ptr8, first: int, stop: int, point: ptr32, form: ptr32) -> int:
    word, found = _scan_word(buffer, first, stop)
    if WITH_BOOLEANS and form[KIND] == BOOLEAN and (_means_true(word) or word == _OFF or word == _FALSE):
        point[0] = 1 if _means_true(word) else 0
        point[1] = 0
        return found | _READABLE
    point[0] = 0
    point[1] = BAD
    return found | (_READABLE if word == _NAN or word == _OVF or word == _INF else _OTHER_WORD)


@inline
def _means_true(word: int) -> int:
    return word == _ON or word == _TRUE


@inline
def _scan_word(buffer: ptr8, at: int, stop: int) -> tuple[int, int]:
    """Its letters, or SMALL if they are too many; and _GARBLED if it has anything but letters and hyphens."""
    word = found = 0
    while below(at, stop):
        letter = lower_case(buffer[at]) - _BEFORE_A
        if below(0, letter) & below(letter, 27):
            word = SMALL if word >> 24 else word << 5 | letter
        elif buffer[at] != MINUS:
            found = _GARBLED
        at += 1
    return word, found


@micropython.viper
def _read_labels(buffer: ptr8, text: ptr8, bounds: ptr32, rows: ptr32, state: ptr32, place: int) -> int:
    """Looks up one point's labels, trying the one before first. Returns where the first new one is, or 0."""
    index = 0
    at = rows[FILLED]
    while at != state[NEXT_ROW]:
        point = view(rows, at + place)
        if point[1] < 0 and rows[at + VERDICT] == ACCEPT:
            index = find_label(buffer, point[0], 0 - point[1], text, bounds, index)
            if index < 0:
                return at + place
            point[0] = index
            point[1] = 0
        at += rows[WIDTH]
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
            _read_numbers(self.buffer, self.block.rows, self.formats, self.state)
            for point, table in self.labels:
                self._fill_labels(point, table)

    def _fill_labels(self, point: int, table: Labels) -> None:
        while at := _read_labels(self.buffer, table.text, table.bounds, self.block.rows, self.state, point):
            self._add_label(self.block.rows, at, table)

    def _add_label(self, rows: ptr32, at: int, table: Labels) -> None:
        index = table.add(self.buffer, rows[at], -rows[at + 1] - rows[at])
        rows[at] = max(index, 0)
        rows[at + 1] = BAD | OVER_RANGE if index < 0 else 0
