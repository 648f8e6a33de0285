"""Lines of keys and values, such as `T=21.5,H=40`."""

from swinggate.core.block import FILLED, OWN_WIDTH, POINTS, WIDTH
from swinggate.inputs.lines import draft_lines
from swinggate.inputs.parsing import ParsingInput
from swinggate.inputs.records import ACCEPT, AT, BEGINS, ENDS, NEXT_ROW, OWN, REJECT, VERDICT
from swinggate.quality import ABSENT
from swinggate.shim import const, micropython, ptr8, ptr32

_SEPARATOR = const(OWN)  # a space stands for tabs too
_ASSIGN = const(OWN + 1)
_WITHOUT_KEYS = const(OWN + 2)  # the verdict on a record that has none of the keys
AFTER_PAIRS = const(OWN + 3)


@micropython.viper
def split_pairs(buffer: ptr8, names: ptr8, state: ptr32, rows: ptr32) -> None:
    """`names` has each point's key, after a byte for its length."""
    separator = state[_SEPARATOR]
    assign = state[_ASSIGN]
    row = rows[FILLED]
    while row < state[NEXT_ROW]:
        points_end = row + rows[OWN_WIDTH]
        point = row + POINTS
        while point < points_end:
            rows[point] = 0
            rows[point + 1] = ABSENT
            point += 2
        at = rows[row + BEGINS]
        ends = rows[row + ENDS]
        verdict = state[_WITHOUT_KEYS]
        while at < ends and rows[row + VERDICT] == ACCEPT:
            # Take one item: the key is first to key_stop, and the value is value to stop, both without blanks.
            first = at
            key_stop = at
            value = 0
            stop = 0
            while at < ends:
                byte = buffer[at] & 255
                at += 1
                if byte == assign and value == 0:
                    value = at
                elif separator == 32 and byte <= 32:
                    if stop or (value == 0 and buffer[at] != assign):
                        break
                elif byte == separator:
                    break
                elif byte > 32 and value:
                    if stop == 0:
                        value = at - 1
                    stop = at
                elif byte > 32:
                    if key_stop == first:
                        first = at - 1
                    key_stop = at
            if value == 0:
                # A word can be a unit. A stray number is the rest of a value, as after a decimal comma.
                if key_stop > first and ((buffer[first] & 255) ^ 48) < 10:
                    rows[row + VERDICT] = REJECT
                continue
            name = 0
            point = row + POINTS
            while point < points_end:
                length = names[name] & 255
                name += 1
                if length == key_stop - first:
                    same = 0
                    while same < length and names[name + same] == buffer[first + same]:
                        same += 1
                    if same == length:
                        verdict = ACCEPT
                        if rows[point + 1] != ABSENT:
                            rows[row + VERDICT] = REJECT  # two records have run together
                        elif stop:
                            rows[point] = value
                            rows[point + 1] = 0 - stop
                        break
                name += length
                point += 2
        if rows[row + VERDICT] == ACCEPT:
            rows[row + VERDICT] = verdict
        row += rows[WIDTH]


class Pairs(ParsingInput):
    def split(self) -> None:
        draft_lines(self.buffer, self.state[AT], self.state, self.block.rows)
        split_pairs(self.buffer, self.names, self.state, self.block.rows)
