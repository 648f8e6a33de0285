"""Lines of keys and values, such as `T=21.5,H=40`."""

from swinggate.core.block import FILLED, OWN_WIDTH, WIDTH
from swinggate.inputs.characters import SPACE, is_blank, is_digit
from swinggate.inputs.keys import make_absent, place_of
from swinggate.inputs.lines import draft_lines
from swinggate.inputs.parsing import ParsingInput
from swinggate.inputs.records import ACCEPT, BEGINS, ENDS, NEXT_ROW, OWN, REJECT, VERDICT
from swinggate.maths.signs import below
from swinggate.quality import ABSENT
from swinggate.shim import const, fast_int, inline, micropython, ptr8, ptr32, view

SEPARATOR = const(OWN)  # a space stands for tabs too
ASSIGN = const(OWN + 1)
WITHOUT_KEYS = const(OWN + 2)  # the verdict on a record that has none of the keys
AFTER_PAIRS = const(OWN + 3)


@micropython.viper
def split_pairs(buffer: ptr8, names: ptr8, state: ptr32, rows: ptr32) -> None:
    at = rows[FILLED]
    while below(at, state[NEXT_ROW]):
        row = view(rows, at)
        if row[VERDICT] == ACCEPT:
            make_absent(row, rows[OWN_WIDTH])
            row[VERDICT] = _take_items(buffer, names, state, row, rows[OWN_WIDTH])
        at += rows[WIDTH]


@inline
def _take_items(buffer: ptr8, names: ptr8, state: ptr32, row: ptr32, own_width: int) -> int:
    """Gives each point the place of its value, and returns the verdict on the record."""
    verdict = state[WITHOUT_KEYS]
    at: fast_int = row[BEGINS]
    while below(at, row[ENDS]):
        at, key, key_stop, value, stop = _scan_item(buffer, at, row[ENDS], state[SEPARATOR], state[ASSIGN])
        if value == 0:
            # A word can be a unit. A stray number is the rest of a value, as after a decimal comma.
            if key_stop != key and is_digit(buffer[key]):
                return REJECT
            continue
        place = place_of(buffer, key, key_stop - key, names, own_width)
        if place:
            if row[place + 1] != ABSENT:
                return REJECT  # two records have run together
            verdict = ACCEPT
            if stop:
                row[place] = value
                row[place + 1] = 0 - stop
    return verdict


@inline
def _scan_item(buffer: ptr8, at: int, ends: int, separator: int, assign: int) -> tuple[int, int, int, int, int]:
    """Returns where the next item starts, and where this one's key and value start and stop, without blanks.

    `value` is 0 if nothing is assigned, and `stop` is 0 if the value is empty.
    """
    key = at
    key_stop = at
    value = stop = 0
    while below(at, ends):
        byte = buffer[at] & 255
        at += 1
        if byte == assign and value == 0:
            value = at
        elif separator == SPACE and is_blank(byte):
            if stop or (value == 0 and buffer[at] != assign):
                break
        elif byte == separator:
            break
        elif is_blank(byte):
            continue
        else:
            first = at - 1
            at = _skip_word(buffer, at, ends, separator, assign)
            if value:
                value = value if stop else first
                stop = at
            else:
                key = first if key_stop == key else key
                key_stop = at
    return at, key, key_stop, value, stop


@inline
def _skip_word(buffer: ptr8, at: int, ends: int, separator: int, assign: int) -> int:
    while at != ends and not is_blank(buffer[at]) and buffer[at] != separator and buffer[at] != assign:
        at += 1
    return at


class Pairs(ParsingInput):
    def split(self) -> None:
        draft_lines(self.buffer, self.state, self.block.rows)
        split_pairs(self.buffer, self.names, self.state, self.block.rows)
