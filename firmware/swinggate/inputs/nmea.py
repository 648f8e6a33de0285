"""NMEA 0183 sentences, such as `$IIDBT,034.25,f,010.44,M,005.64,F*27`. Each that a point reads makes a row."""

from swinggate.core.block import END, FILLED, OWN_WIDTH, POINTS, WIDTH
from swinggate.inputs.characters import (
    COMMA,
    FULL_STOP,
    LINE_FEED,
    MINUS,
    ZERO,
    digit_of,
    ends_line,
    is_digit,
    lower_case,
)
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
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD
from swinggate.shim import const, fast_int, inline, micropython, ptr8, ptr32, view

ALLOW_UNCHECKED = const(OWN)
LAST_FIELD = const(OWN + 1)  # the highest that any point looks at
RULES = const(OWN + 2)  # one for each point; then room for where each field starts, and one more

# A rule. The address is field 0.
FIELD = const(0)
ENCODING = const(1)
CHOOSING_FIELD = const(2)  # it must have the point's chosen text
STATUS_FIELD = const(3)  # the value is bad if this starts with VOID
VOID = const(4)
RULE_WORDS = const(5)

PLAIN = const(0)
DEGREES = const(1)  # dddmm.mm, with the hemisphere in the next field
CLOCK = const(2)  # hhmmss.ss

ANY_LETTER = const(ord("?"))  # in an address, unless that starts with _PROPRIETARY

_PROPRIETARY = const(ord("P"))  # a maker's own sentence
_DOLLAR = const(ord("$"))
_EXCLAMATION = const(ord("!"))
_STAR = const(ord("*"))
_LETTER_A = const(ord("a"))
_NORTH = const(ord("N"))
_EAST = const(ord("E"))
_SOUTH = const(ord("S"))
_WEST = const(ord("W"))
_CHECKSUM_SIZE = const(3)  # with its star


@micropython.viper
def _draft_sentences(buffer: ptr8, at: int, state: ptr32, rows: ptr32) -> None:
    """A record ends at a line's end or where a sentence starts, so binary between sentences costs none of them."""
    full = state[FULL]
    buffer[full] = LINE_FEED
    begins = at
    while below(state[NEXT_ROW], rows[END]) and below(begins, full):
        if _opens_sentence(buffer[at]):
            state[SYNC] = IN_STEP
            at += 1
        at, parity = _scan_record(buffer, at)
        overlong = below(state[LONGEST], at - begins)
        if at == full and overlong == 0:
            break
        if at != begins and state[SYNC] != SKIPPING:
            draft = view(rows, state[NEXT_ROW])
            state[NEXT_ROW] += rows[WIDTH]
            draft[BEGINS] = begins
            draft[ENDS] = at
            draft[VERDICT] = REJECT
            if _opens_sentence(buffer[begins]) and overlong == 0 and below(_CHECKSUM_SIZE, at - begins):
                _check_sentence(buffer, at, parity, state, draft)
        if at == full:
            state[SYNC] = SKIPPING
        elif ends_line(buffer[at]):
            state[SYNC] = IN_STEP
            at += 1
        begins = at
    state[AT] = begins


@inline
def _opens_sentence(byte: int) -> int:
    return byte == _DOLLAR or byte == _EXCLAMATION


@inline
def _scan_record(buffer: ptr8, at: int) -> tuple[int, int]:
    """Returns where it ends, and the XOR of its bytes. Most lie above `$`, which one test shows."""
    parity = 0
    while True:
        byte = buffer[at] & 255
        if below(byte, _DOLLAR + 1) and (ends_line(byte) or _opens_sentence(byte)):
            return at, parity
        parity ^= byte
        at += 1


@inline
def _check_sentence(buffer: ptr8, ends: int, parity: int, state: ptr32, draft: ptr32) -> None:
    """Accepts a draft whose checksum is right, and cuts that off."""
    if buffer[ends - _CHECKSUM_SIZE] == _STAR:
        high = buffer[ends - 2] & 255
        low = buffer[ends - 1] & 255
        checksum = parity ^ _STAR ^ high ^ low
        if _from_hex(high) == checksum >> 4 and _from_hex(low) == checksum & 15:
            draft[VERDICT] = ACCEPT
            draft[ENDS] = ends - _CHECKSUM_SIZE
    elif state[ALLOW_UNCHECKED] and ends_line(buffer[ends]):
        draft[VERDICT] = ACCEPT


@inline
def _from_hex(byte: int) -> int:
    return byte - ZERO if below(byte, ZERO + 10) else lower_case(byte) - (_LETTER_A - 10)


@micropython.viper
def _split(buffer: ptr8, names: ptr8, state: ptr32, rows: ptr32) -> None:
    """`names` has each point's address and chosen text, each after a byte for its length."""
    starts = view(state, RULES + RULE_WORDS * ((rows[OWN_WIDTH] - POINTS) >> 1))
    at = rows[FILLED]
    while below(at, state[NEXT_ROW]):
        row = view(rows, at)
        if row[VERDICT] == ACCEPT:
            _find_fields(buffer, row[BEGINS] + 1, row[ENDS], starts, state[LAST_FIELD])
            row[VERDICT] = _fill_points(buffer, starts, names, view(state, RULES), row, rows[OWN_WIDTH])
        at += rows[WIDTH]


@inline
def _find_fields(buffer: ptr8, at: fast_int, ends: int, starts: ptr32, last: int) -> None:
    """Notes where each starts, up to one past the last. Those that the sentence lacks are empty."""
    field = 0
    while field != last + 2:
        starts[field] = at
        while below(at, ends) and buffer[at] != COMMA:
            at += 1
        at += 1
        field += 1


@inline
def _stop_of(starts: ptr32, field: int) -> int:
    return starts[field + 1] - 1


@inline
def _fill_points(buffer: ptr8, starts: ptr32, names: ptr8, rule: ptr32, row: ptr32, own_width: int) -> int:
    """Returns the verdict: IGNORE if no point reads this sentence."""
    verdict = IGNORE
    address = 0
    place = POINTS
    while place != own_width:
        chosen = address + 1 + (names[address] & 255)
        matches = _field_is(buffer, starts, 0, names, address, 1)
        if matches:
            matches = _field_is(buffer, starts, rule[CHOOSING_FIELD], names, chosen, 0)
        first = 0
        flags = ABSENT
        if matches:
            verdict = ACCEPT
            first, flags = _place_value(buffer, starts, rule, row[ENDS])
        row[place] = first
        row[place + 1] = flags
        address = chosen + 1 + (names[chosen] & 255)
        rule = view(rule, RULE_WORDS)
        place += 2
    return verdict


@inline
def _field_is(buffer: ptr8, starts: ptr32, field: int, names: ptr8, name: int, is_address: int) -> int:
    """An empty name matches any field."""
    length = names[name] & 255
    first = starts[field]
    if length and _stop_of(starts, field) - first != length:
        return 0
    same: fast_int = 0
    while same != length:
        wanted = names[name + 1 + same] & 255
        if wanted != buffer[first + same] and not (is_address and _stands_for_talker(wanted, buffer[first])):
            return 0
        same += 1
    return 1


@inline
def _stands_for_talker(wanted: int, initial: int) -> int:
    return wanted == ANY_LETTER and initial != _PROPRIETARY


@inline
def _place_value(buffer: ptr8, starts: ptr32, rule: ptr32, ends: int) -> tuple[int, int]:
    """A drafted point: where its text begins and minus where it ends, or 0 and BAD."""
    first = starts[rule[FIELD]]
    stop = _stop_of(starts, rule[FIELD])
    status = starts[rule[STATUS_FIELD]]
    if stop == first or (below(status, ends) and buffer[status] == rule[VOID]):
        return 0, BAD
    if rule[ENCODING] == PLAIN:
        return first, 0 - stop
    if not _rewrite_sixtieths(buffer, first, stop, rule[ENCODING]):
        return 0, BAD
    if rule[ENCODING] == CLOCK:
        return first, 0 - stop
    hemisphere = buffer[stop + 1] & 255 if below(stop + 1, ends) else 0
    if hemisphere == _NORTH or hemisphere == _EAST:
        return first, 0 - stop
    if hemisphere == _SOUTH or hemisphere == _WEST:
        buffer[first - 1] = MINUS  # over the comma
        return first - 1, 0 - stop
    return 0, BAD


@inline
def _rewrite_sixtieths(buffer: ptr8, first: int, stop: int, encoding: int) -> int:
    """Rewrites dddmm in place as minutes, or hhmmss as seconds. Returns whether it was well formed."""
    written = 0
    at: fast_int = first
    while at - first != 6 and is_digit(buffer[at]):
        written = written * 10 + digit_of(buffer[at])
        at += 1
    if below(at - first, 3) or (below(at, stop) and buffer[at] != FULL_STOP) or below(60, written % 100):
        return 0
    count = written - (100 - 60) * (written // 100)
    if encoding == CLOCK:
        count -= (100 * 60 - 60 * 60) * (written // 10000)
    while at != first:
        at -= 1
        buffer[at] = ZERO + count % 10
        count //= 10
    return 1


class Nmea(ParsingInput):
    def split(self) -> None:
        _draft_sentences(self.buffer, self.state[AT], self.state, self.block.rows)
        _split(self.buffer, self.names, self.state, self.block.rows)
