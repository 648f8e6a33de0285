"""Lines of delimited fields, such as `21.5,40,idle`."""

from swinggate.core.block import FILLED, WIDTH
from swinggate.inputs.lines import draft_lines
from swinggate.inputs.parsing import ParsingInput
from swinggate.inputs.records import AT, BEGINS, ENDS, NEXT_ROW, OWN, REJECT, VERDICT
from swinggate.quality import ABSENT
from swinggate.shim import const, micropython, ptr8, ptr32

SEPARATOR = const(OWN)
FIELD_COUNT = const(OWN + 1)
PLACES = const(OWN + 2)  # each field's point's place in a row, or 0


@micropython.viper
def _split(buffer: ptr8, at: int, separator: int, state: ptr32, rows: ptr32) -> None:
    """`at` only claims a register."""
    row = rows[FILLED]
    width = rows[WIDTH]
    drafted = state[NEXT_ROW]
    past_fields = PLACES + state[FIELD_COUNT]
    while row < drafted:
        at = rows[row + BEGINS]
        ends = rows[row + ENDS]
        buffer[ends] = separator
        field = past_fields if rows[row + VERDICT] else PLACES
        while field < past_fields:
            while buffer[at] <= 32:
                if at == ends or buffer[at] == separator:
                    break
                at += 1
            first = at
            while buffer[at] != separator:
                at += 1
            point = state[field]
            if point:
                point += row
                if at > first:
                    stop = at - 1
                    while buffer[stop] <= 32:
                        stop -= 1
                    rows[point] = first
                    rows[point + 1] = -1 - stop
                else:
                    rows[point] = 0
                    rows[point + 1] = ABSENT
            field += 1
            if at == ends:
                break
            at += 1
        # A separator may end the line, as a loop of prints leaves one.
        while at < ends:
            if buffer[at] > 32:
                field = 0
            at += 1
        if field < past_fields:
            rows[row + VERDICT] = REJECT
        row += width


class Fields(ParsingInput):
    def split(self) -> None:
        state = self.state
        draft_lines(self.buffer, state[AT], state, self.block.rows)
        _split(self.buffer, 0, state[SEPARATOR], state, self.block.rows)
