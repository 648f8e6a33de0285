"""Lines of JSON, such as `{"t": 21.5, "air": {"rh": 40}, "xy": [1, 2]}`, with the keys `t`, `air.rh` and `xy.0`."""

from __future__ import annotations

from typing import Any

from swinggate.core.block import FILLED, OWN_WIDTH, WIDTH
from swinggate.inputs.characters import COMMA, FULL_STOP, ZERO, is_blank, lower_case, skip_blanks
from swinggate.inputs.keys import make_absent, place_of
from swinggate.inputs.lines import draft_lines
from swinggate.inputs.parsing import ParsingInput
from swinggate.inputs.records import ACCEPT, BEGINS, ENDS, NEXT_ROW, OWN, REJECT, VERDICT
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, fast_int, inline, micropython, ptr8, ptr32, view

LONGEST_PATH = const(63)  # bytes
DEEPEST = const(8)
# The state has, for each object or array that is open, where its members' names go in the path, and its count.
_LEVELS = const(OWN - 2)  # the outermost is 1
_NAME_AT = const(0)
_INDEX = const(1)
_LEVEL_WORDS = const(2)
STATE_WORDS = const(OWN + _LEVEL_WORDS * DEEPEST)
_IN_OBJECT = const(-1)  # as an index

# What may come next.
_VALUE = const(0)
_KEY = const(1)
_KEY_END = const(2)
_VALUE_END = const(3)
_NOTHING = const(4)  # the line is damaged

_QUOTE = const(ord('"'))
_BACKSLASH = const(ord("\\"))
_COLON = const(ord(":"))
_OPEN = const(ord("{"))  # a square bracket is its "upper case"
_CLOSE = const(ord("}"))
_N = const(ord("n"))


@micropython.viper
def _split(buffer: ptr8, state: ptr32, rows: ptr32, names: ptr8, path: ptr8) -> None:
    at = rows[FILLED]
    while below(at, state[NEXT_ROW]):
        row = view(rows, at)
        if row[VERDICT] == ACCEPT:
            make_absent(row, rows[OWN_WIDTH])
            row[VERDICT] = _take_line(buffer, state, row, rows[OWN_WIDTH], names, path)
        at += rows[WIDTH]


@inline
def _take_line(buffer: ptr8, state: ptr32, row: ptr32, own_width: int, names: ptr8, path: ptr8) -> int:
    """Gives each point the place of its value, and returns the verdict on the line."""
    verdict = REJECT
    expected = _VALUE
    depth = length = 0
    at: fast_int = row[BEGINS]
    at = skip_blanks(buffer, at, row[ENDS])
    while below(at, row[ENDS]) and expected != _NOTHING:
        first = at
        byte = buffer[at] & 255
        at = _token_end(buffer, at, row[ENDS])
        level = view(state, _LEVELS + _LEVEL_WORDS * depth)
        if expected == _VALUE and lower_case(byte) == _OPEN and depth != DEEPEST:
            expected, length = _open(view(level, _LEVEL_WORDS), byte, depth, path, length)
            depth += 1
        elif depth == 0:
            expected = _NOTHING
        elif lower_case(byte) == _CLOSE:
            expected = _close(level, byte, expected)
            depth -= 1
        elif _is_mark(byte):
            expected, length = _follow_mark(level, byte, expected, path, length)
        elif expected == _KEY and byte == _QUOTE:
            length = _name(path, level[_NAME_AT], buffer, first + 1, at - 1)
            expected = _KEY_END
        elif expected == _VALUE:
            expected = _VALUE_END
            place = place_of(path, 0, length, names, own_width)
            if place:
                verdict = ACCEPT
                expected = _assign(view(row, place), buffer, first, at)
        else:
            expected = _NOTHING
        at = skip_blanks(buffer, at, row[ENDS])
    return verdict if expected == _VALUE_END and depth == 0 else REJECT


@inline
def _is_mark(byte: int) -> int:
    return byte == COMMA or byte == _COLON or lower_case(byte) == _OPEN or lower_case(byte) == _CLOSE


@inline
def _token_end(buffer: ptr8, at: int, ends: int) -> int:
    """A string that is never closed takes the rest of the line, which then lacks its last bracket."""
    byte = buffer[at] & 255
    at += 1
    if byte == _QUOTE:
        while below(at, ends) and buffer[at] != _QUOTE:
            at += 2 if buffer[at] == _BACKSLASH else 1
        return at + 1 if below(at, ends) else ends
    if not _is_mark(byte):
        while below(at, ends):
            byte = buffer[at] & 255
            if _is_mark(byte) or is_blank(byte) or byte == _QUOTE:
                break
            at += 1
    return at


@inline
def _open(level: ptr32, bracket: int, depth: int, path: ptr8, length: int) -> tuple[int, int]:
    """Returns what is expected, and the length of the path."""
    if depth:
        length = _append(path, length, FULL_STOP)
    level[_NAME_AT] = length
    if bracket == _OPEN:
        level[_INDEX] = _IN_OBJECT
        return _KEY, length
    level[_INDEX] = 0
    length = _append(path, length, ZERO)
    return _VALUE, length


@inline
def _close(level: ptr32, bracket: int, expected: int) -> int:
    """It may follow a comma, as a loop of prints leaves one."""
    if level[_INDEX] == _IN_OBJECT:
        return _VALUE_END if bracket == _CLOSE and (expected == _KEY or expected == _VALUE_END) else _NOTHING
    return _NOTHING if bracket == _CLOSE else _VALUE_END


@inline
def _follow_mark(level: ptr32, mark: int, expected: int, path: ptr8, length: int) -> tuple[int, int]:
    """Returns what is expected, and the length of the path."""
    if mark == _COLON and expected == _KEY_END:
        return _VALUE, length
    if mark != COMMA or expected != _VALUE_END:
        return _NOTHING, length
    if level[_INDEX] == _IN_OBJECT:
        return _KEY, length
    index = level[_INDEX] + 1
    level[_INDEX] = index
    length = level[_NAME_AT]
    power = 1000 if below(999, index) else 100 if below(99, index) else 10 if below(9, index) else 1
    while power:
        length = _append(path, length, ZERO + index // power % 10)
        power //= 10
    return _VALUE, length


@inline
def _append(path: ptr8, length: int, byte: int) -> int:
    """A path that is too long stays one longer than any key."""
    if below(LONGEST_PATH, length):
        return length
    path[length] = byte
    return length + 1


@inline
def _name(path: ptr8, length: int, buffer: ptr8, at: int, stop: int) -> int:
    while below(at, stop):
        length = _append(path, length, buffer[at] & 255)
        at += 1
    return length


@inline
def _assign(point: ptr32, buffer: ptr8, first: int, stop: int) -> int:
    """Returns what is expected."""
    if point[1] != ABSENT:
        return _NOTHING
    point[0] = 0
    point[1] = BAD
    if buffer[first] == _QUOTE:
        first += 1
        stop -= 1
    elif buffer[first] == _N:  # null, or nan
        stop = first
    if below(first, stop):
        point[0] = first
        point[1] = 0 - stop
    return _VALUE_END


class JsonLines(ParsingInput):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.path = bytearray(LONGEST_PATH + 1)

    def split(self) -> None:
        draft_lines(self.buffer, self.state, self.block.rows)
        _split(self.buffer, self.state, self.block.rows, self.names, self.path)
