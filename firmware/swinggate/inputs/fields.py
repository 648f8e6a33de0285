"""Lines of delimited fields, such as `21.5,40,idle`."""

from swinggate.core.block import FILLED, WIDTH
from swinggate.inputs.characters import is_blank, skip_blanks
from swinggate.inputs.lines import draft_lines
from swinggate.inputs.parsing import ParsingInput
from swinggate.inputs.records import ACCEPT, BEGINS, ENDS, NEXT_ROW, OWN, REJECT, VERDICT
from swinggate.quality import ABSENT
from swinggate.shim import const, fast_int, inline, micropython, ptr8, ptr32, view

SEPARATOR = const(OWN)
FIELD_COUNT = const(OWN + 1)
PLACES = const(OWN + 2)  # each field's point's place in a row, or 0


@micropython.viper
def _split(buffer: ptr8, state: ptr32, rows: ptr32) -> None:
    at = rows[FILLED]
    while at != state[NEXT_ROW]:
        row = view(rows, at)
        if row[VERDICT] == ACCEPT:
            row[VERDICT] = _take_fields(buffer, state, row)
        at += rows[WIDTH]


@inline
def _take_fields(buffer: ptr8, state: ptr32, row: ptr32) -> int:
    """Gives each point the place of its value, and returns the verdict on the line."""
    separator = state[SEPARATOR]
    ends = row[ENDS]
    buffer[ends] = separator
    places = view(state, PLACES)
    left = state[FIELD_COUNT]
    at: fast_int = row[BEGINS]
    while True:
        while is_blank(buffer[at]) and buffer[at] != separator:
            at += 1
        first = at
        while buffer[at] != separator:
            at += 1
        if places[0]:
            _place_value(view(row, places[0]), buffer, first, at)
        places = view(places, 1)
        left -= 1
        if left == 0 or at == ends:
            break
        at += 1
    if at != ends:  # a separator may end the line, as a loop of prints leaves one
        at = skip_blanks(buffer, at + 1, ends)
    return REJECT if left or at != ends else ACCEPT


@inline
def _place_value(point: ptr32, buffer: ptr8, first: int, stop: int) -> None:
    if stop == first:
        point[0] = 0
        point[1] = ABSENT
    else:
        while is_blank(buffer[stop - 1]):
            stop -= 1
        point[0] = first
        point[1] = 0 - stop


class Fields(ParsingInput):
    def split(self) -> None:
        draft_lines(self.buffer, self.state, self.block.rows)
        _split(self.buffer, self.state, self.block.rows)
