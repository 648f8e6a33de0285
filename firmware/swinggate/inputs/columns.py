"""Lines of fields with blanks between them, such as `21.5  40  idle`."""

from swinggate.core.block import FILLED, WIDTH
from swinggate.inputs.characters import COMMA, FULL_STOP, MINUS, PLUS, SPACE, is_blank, is_digit, skip_blanks
from swinggate.inputs.fields import FIELD_COUNT, PLACES
from swinggate.inputs.lines import draft_lines
from swinggate.inputs.parsing import ParsingInput
from swinggate.inputs.records import ACCEPT, BEGINS, ENDS, NEXT_ROW, REJECT, VERDICT
from swinggate.maths.signs import below
from swinggate.shim import fast_int, inline, micropython, ptr8, ptr32, view


@micropython.viper
def _split(buffer: ptr8, state: ptr32, rows: ptr32) -> None:
    """A scale's sign can stand apart from its number. If that makes too many fields, the two are one."""
    at = rows[FILLED]
    joins_signs = 0
    while below(at, state[NEXT_ROW]):
        row = view(rows, at)
        if row[VERDICT] == ACCEPT:
            buffer[row[ENDS]] = SPACE
            lacking = _take_fields(buffer, state, row, joins_signs)
            if lacking < 0 and joins_signs == 0:
                joins_signs = 1
                continue
            if lacking:
                row[VERDICT] = REJECT
        joins_signs = 0
        at += rows[WIDTH]


@inline
def _take_fields(buffer: ptr8, state: ptr32, row: ptr32, joins_signs: int) -> int:
    """Gives each point the place of its value, and returns how many fields the line is short of."""
    ends = row[ENDS]
    count = state[FIELD_COUNT]
    field = sign = 0
    at: fast_int = row[BEGINS]
    at = skip_blanks(buffer, at, ends)
    while at != ends:
        first = at
        while not is_blank(buffer[at]):
            at += 1
        stop = at
        at = skip_blanks(buffer, at, ends)
        place = state[PLACES + field] if below(field, count) else 0
        if _is_sign(buffer[stop - 1]) and (is_digit(buffer[at]) or buffer[at] == FULL_STOP):
            if joins_signs and stop - first == 1:
                sign = first
                continue
            # One with a field to itself, and a single blank after it, may be a dash between two others.
            if place == 0 and ((field == 0 or at - stop != 1) if stop - first == 1 else buffer[stop - 2] == COMMA):
                sign = stop - 1
                field += 1
                continue
        if place:
            row[place] = sign if sign else first
            row[place + 1] = 0 - stop
        sign = 0
        field += 1
    return count - field


@inline
def _is_sign(byte: int) -> int:
    return byte == MINUS or byte == PLUS


class Columns(ParsingInput):
    def split(self) -> None:
        draft_lines(self.buffer, self.state, self.block.rows)
        _split(self.buffer, self.state, self.block.rows)
