"""NMEA 0183 sentences, such as `$IIDBT,034.25,f,010.44,M,005.64,F*27`. Each that a point reads makes a row."""

from swinggate.core.block import END, FILLED, OWN_WIDTH, POINTS, WIDTH
from swinggate.inputs.parsing import ParsingInput
from swinggate.inputs.records import (
    ACCEPT,
    AT,
    BEGINS,
    ENDS,
    FULL,
    IGNORE,
    IN_STEP,
    LONGEST,
    NEXT_ROW,
    OWN,
    REJECT,
    SKIPPING,
    SYNC,
    VERDICT,
)
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, micropython, ptr8, ptr32

_ALLOW_UNCHECKED = const(OWN)
_LAST_FIELD = const(OWN + 1)  # the highest that any point looks at
_RULES = const(OWN + 2)  # one for each point; then room for where each field starts, and one more

# A rule. The address is field 0.
_FIELD = const(0)
_ENCODING = const(1)
_CHOOSING_FIELD = const(2)  # it must have the point's chosen text
_STATUS_FIELD = const(3)  # the value is bad if this starts with _VOID
_VOID = const(4)
_RULE = const(5)

PLAIN = const(0)
DEGREES = const(1)  # dddmm.mm, with the hemisphere in the next field
CLOCK = const(2)  # hhmmss.ss

ANY_LETTER = const(63)  # in an address; never a first P, which marks a maker's own sentence


@micropython.viper
def _draft_sentences(buffer: ptr8, at: int, byte: int, state: ptr32, rows: ptr32) -> None:
    """A record ends at a line's end or where a sentence starts, so binary between sentences costs none of them."""
    full = state[FULL]
    buffer[full] = 10
    row = state[NEXT_ROW]
    begins = at
    while row < rows[END] and begins < full:
        first = buffer[at] & 255
        opens = int(first == 36 or first == 33)
        if opens:
            state[SYNC] = IN_STEP
        at += opens
        parity = 0
        while True:
            byte = buffer[at] & 255
            if byte <= 36 and (byte == 10 or byte == 13 or byte == 36 or byte == 33):
                break
            parity ^= byte
            at += 1
        overlong = int(at - begins > state[LONGEST])
        if at == full and overlong == 0:
            break
        if at > begins and state[SYNC] != SKIPPING:
            verdict = REJECT
            ends = at
            if opens and overlong == 0 and at - begins > 3:
                if buffer[at - 3] == 42:
                    high = buffer[at - 2] & 255
                    low = buffer[at - 1] & 255
                    parity ^= 42 ^ high ^ low
                    high = high - 48 if high < 58 else (high | 32) - 87
                    low = low - 48 if low < 58 else (low | 32) - 87
                    if high == parity >> 4 and low == parity & 15:
                        verdict = ACCEPT
                        ends = at - 3
                elif state[_ALLOW_UNCHECKED] and byte < 32:
                    verdict = ACCEPT
            rows[row + BEGINS] = begins
            rows[row + ENDS] = ends
            rows[row + VERDICT] = verdict
            row += rows[WIDTH]
        if at == full:
            state[SYNC] = SKIPPING
        elif byte < 32:
            state[SYNC] = IN_STEP
            at += 1
        begins = at
    state[AT] = begins
    state[NEXT_ROW] = row


@micropython.viper
def _split(buffer: ptr8, at: int, names: ptr8, state: ptr32, rows: ptr32) -> None:
    """`names` has each point's address and chosen text, each after a byte for its length."""
    starts = _RULES + _RULE * ((rows[OWN_WIDTH] - POINTS) >> 1)
    row = rows[FILLED]
    while row < state[NEXT_ROW]:
        if rows[row + VERDICT] != ACCEPT:
            row += rows[WIDTH]
            continue
        rows[row + VERDICT] = IGNORE
        at = rows[row + BEGINS] + 1
        ends = rows[row + ENDS]
        field = 0
        while field <= state[_LAST_FIELD] + 1:
            state[starts + field] = at
            while at < ends and buffer[at] != 44:
                at += 1
            at += 1
            field += 1

        name = 0
        rule = _RULES
        point = row + POINTS
        points_end = row + rows[OWN_WIDTH]
        while point < points_end:
            # The address must match, and then any chosen text.
            matches = 1
            field = 0
            part = 0
            while part < 2:
                length = names[name] & 255
                name += 1
                at = state[starts + field]
                if length and state[starts + field + 1] - 1 - at != length:
                    matches = 0
                same = 0
                while matches and same < length:
                    wanted = names[name + same] & 255
                    if wanted != (buffer[at + same] & 255) and (part or wanted != ANY_LETTER or buffer[at] == 80):
                        matches = 0
                    same += 1
                name += length
                field = state[rule + _CHOOSING_FIELD]
                part += 1

            first = 0
            flags = ABSENT
            if matches:
                rows[row + VERDICT] = ACCEPT
                field = starts + state[rule + _FIELD]
                first = state[field]
                stop = state[field + 1] - 1
                flags = 0 - stop
                at = state[starts + state[rule + _STATUS_FIELD]]
                if stop == first or (at < ends and (buffer[at] & 255) == state[rule + _VOID]):
                    flags = BAD
                elif state[rule + _ENCODING] != PLAIN:
                    # Rewrite the whole part in place, as a count of minutes or of seconds.
                    whole = 0
                    at = first
                    while at - first < 6 and ((buffer[at] & 255) ^ 48) < 10:
                        whole = whole * 10 + (buffer[at] & 15)
                        at += 1
                    if at - first < 3 or (at < stop and buffer[at] != 46) or whole % 100 > 60:
                        flags = BAD
                    whole -= 40 * (whole // 100) + (2400 * (whole // 10000) if state[rule + _ENCODING] == CLOCK else 0)
                    while at > first:
                        at -= 1
                        buffer[at] = 48 + whole % 10
                        whole //= 10
                    if state[rule + _ENCODING] == DEGREES:
                        side = (buffer[stop + 1] & 255) if stop + 1 < ends else 0
                        if side == 83 or side == 87:
                            first -= 1
                            buffer[first] = 45
                        elif side != 78 and side != 69:
                            flags = BAD
            rows[point] = first if flags < 0 else 0
            rows[point + 1] = flags
            point += 2
            rule += _RULE
        row += rows[WIDTH]


class Nmea(ParsingInput):
    def split(self) -> None:
        _draft_sentences(self.buffer, self.state[AT], 0, self.state, self.block.rows)
        _split(self.buffer, 0, self.names, self.state, self.block.rows)
