"""What a serial monitor or a terminal saved: on each line a time, and then the text as the sensor printed it."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from swinggate_common.errors import UserError

from .delimited import DelimitedTable
from .lines import read_blocks
from .source import Source
from .spelling import NUMBER
from .table import Sheet

_CLOCK = r"(?:[\w./-]{6,11}[ T_]|[A-Z][a-z]{2} +\d\d? )?\d\d?:\d\d:\d\d(?:[.,:]\d+)?(?: ?[AP]M|Z|[-+]\d\d:?\d\d)?"
_NAMED = r"""\{|[^\W\d][^,;\t|=:"]{0,60}[=:]\s*[-+]?\s*\.?\d(?!\d?:)|\$[A-Z]{4,},"""
_TIMED = re.compile(
    rf"\s*(?:\[\s*(?P<framed>[\w :./+-]*\d(?:Z| [AP]M)?)\]"
    rf"|(?P<bare>{_CLOCK}|[\d.]+(?=\s+->|:?\s+(?:{_NAMED}))))(?![\d.])"
    r"(?P<joint>\s*(?:->|[<>]{1,2}|[:|]|\[?R[Xx]\]?:?)(?:\s|$)|\s|,|$|(?<=\]))\s*(?P<text>.*)"
)
_WEIGHED = r"(?:[-+]\s*)?[\d.]+ ?[^\W\d]{1,3}|[-+]\s+[\d.]+"  # as a scale prints
_CONTROLS = re.compile(r"\x1b\[[\d;]*[A-Za-z]|<CR>|<LF>")
_LINES_JUDGED = 50
_LINES_RECOGNISED = 300  # from the start, and as many again from the rest


def is_serial_log(head: str) -> bool:
    """Whether most lines are what no table has: a time in brackets or before an arrow, or values with their names."""
    lines = [line for line in _CONTROLS.sub("", head[: 1 << 15]).splitlines() if re.search(r"\d", line)]
    printed = [*map(_is_printed, lines[-_LINES_JUDGED:])]
    return 2 * sum(printed) > len(printed) and any(printed[-3:])  # titles with values may outnumber a table's rows


def _is_printed(line: str) -> bool:
    if not (timed := _TIMED.fullmatch(line)):
        return bool(re.match(_NAMED, line.strip()))
    joint, text = timed["joint"], timed["text"].strip()
    if timed["framed"] or re.match(_NAMED, text.removeprefix("- ")) or joint.strip() not in ("", ",", "|"):
        return True
    if joint.isspace() and re.fullmatch(_WEIGHED, text) and "\t" not in text:
        return True
    # After a blank, another separator is the sensor's own. A comma may also be a decimal mark.
    cells = text.split()
    has_own_separator = re.search("[,;]", text) and not any(re.fullmatch(NUMBER, cell) for cell in cells[-1:])
    return joint.isspace() and len(cells) <= text.count(", ") + 1 and bool(has_own_separator or ", " in text)


def serial_table(source: Source) -> Sheet:
    """The lines are understood as `init --from-port` understands them."""
    from swinggate_sim.recognising import TextLine, recognise

    are_timed = Counter(bool(time) for time, text in _lines(source) if text)
    has_times, count = are_timed[True] > are_timed[False], are_timed.total()
    texts = (text for time, text in _lines(source) if text and (time or not has_times))
    judged = [*islice(texts, _LINES_RECOGNISED), *islice(texts, 0, None, count // _LINES_RECOGNISED + 1)]
    dash = "- " if all(re.match(r"- \S", text) for text in judged) else ""  # or else it is a sign
    try:
        found = recognise([TextLine(0, text.removeprefix(dash), False) for text in judged])
    except UserError:
        raise UserError(
            f"{source.path} is a serial log whose lines hold no numbers as fields, pairs or JSON."
        ) from None
    if found.type != "text" or found.keys["format"] == "block":
        raise UserError(f"{source.path} holds {found.title}, which a replay does not read. Record them with `collect`.")
    unread: list[int] = []

    def rows() -> Iterator[list[str]]:
        for line, (time, text) in enumerate(_lines(source), 1):
            values = found.values(text.removeprefix(dash)) if text and (time or not has_times) else {}
            if not values and re.search(r"\d", text):
                unread.append(line)
            cells = [values.get(name, "") for name in found.points]
            yield ([time] * has_times + cells) if values else []

    names = ["time"] * has_times + [f"{name}_" if name == "time" else name for name in found.points]
    table = DelimitedTable(source.rewritten(rows()), 0, "\t")
    table.names = names
    table.units = {index: str(keys.get("unit", "")) for index, keys in enumerate(found.points.values(), has_times)}
    table.time_column = 1 if has_times else None
    if dash and judged[0][2].isdigit():
        table.warn("the dash after each time is taken for a separator, and not for a minus sign.")
    if unread:
        table.warn(f"lines without a reading are left out ({len(unread):,}, the first being line {unread[0]}).")
    if found.left_out:
        table.warn(f"these are left out: {', '.join(found.left_out[:8])}.")
    return table


def _lines(source: Source) -> Iterator[tuple[str, str]]:
    """Each line's time, if it has one, and its text."""
    for block in read_blocks(source):
        for line in _CONTROLS.sub("", block.data.decode()).split("\n")[:-1]:
            timed = _TIMED.fullmatch(line.rstrip())
            time = timed and (timed["framed"] or timed["bare"])
            yield (time, timed["text"]) if timed and time else ("", line.strip())
