"""Lines of delimited fields, such as `21.5,40,idle`."""

from swinggate.block import FILLED, WIDTH
from swinggate.inputs.lines import draft_lines
from swinggate.inputs.records import ACCEPT, AT, BEGINS, ENDS, NEXT_ROW, OWN, REJECT, VERDICT
from swinggate.inputs.written import WrittenInput
from swinggate.quality import ABSENT
from swinggate.shim import const, micropython, ptr8, ptr32

_SEPARATOR = const(OWN)  # a space stands for any run of spaces and tabs
_FIELD_COUNT = const(OWN + 1)
_PLACES = const(OWN + 2)  # each field's point's place in a row, or 0


@micropython.viper
def _split(buffer: ptr8, at: int, separator: int, state: ptr32, rows: ptr32) -> None:
    """`at` only claims a register."""
    row = rows[FILLED]
    past_fields = _PLACES + state[_FIELD_COUNT]
    while row < state[NEXT_ROW]:
        if rows[row + VERDICT] == ACCEPT:
            at = rows[row + BEGINS]
            ends = rows[row + ENDS]
            buffer[ends] = separator
            field = _PLACES
            while at <= ends and field < past_fields:
                while buffer[at] <= 32 and at < ends and (separator == 32 or buffer[at] != separator):
                    at += 1
                first = at
                if separator == 32:
                    if at == ends:
                        break
                    while buffer[at] > 32:
                        at += 1
                else:
                    while buffer[at] != separator:
                        at += 1
                point = state[field]
                if point:
                    point += row
                    stop = at
                    if stop > first:
                        while buffer[stop - 1] <= 32:
                            stop -= 1
                        rows[point] = first
                        rows[point + 1] = 0 - stop
                    else:
                        rows[point] = 0
                        rows[point + 1] = ABSENT
                field += 1
                at += 1
            # A separator may end the line, as a loop of prints leaves one.
            while at < ends and buffer[at] <= 32:
                at += 1
            if field < past_fields or at < ends:
                rows[row + VERDICT] = REJECT
        row += rows[WIDTH]


class Fields(WrittenInput):
    def split(self) -> None:
        state = self.state
        draft_lines(self.buffer, state[AT], state, self.block.rows)
        _split(self.buffer, 0, state[_SEPARATOR], state, self.block.rows)
