"""What a serial monitor or a terminal saved: on each line a time, and then the text as the sensor printed it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from swinggate_common.errors import UserError

from .delimited import DelimitedTable
from .layout import Layout
from .lines import read_blocks
from .source import Source
from .spelling import NUMBER, Shape, names_time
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
    """Whether most lines are a terminal's. Under a header that names the time, only its brackets or arrows count."""
    lines = _CONTROLS.sub("", head[: 1 << 15]).splitlines()
    has_header = any(map(_is_header, lines[:_LINES_JUDGED]))
    judged = [line for line in lines[-_LINES_JUDGED:] if re.search(r"\d", line)]
    printed = [_is_marked(line) or (not has_header and _is_printed(line)) for line in judged]
    return 2 * sum(printed) > len(printed) and any(printed[-3:])  # titles with values may outnumber a table's rows


def _is_header(line: str) -> bool:
    names = re.split(r"[,;|\t]", line)
    return len(names) > 1 and any(names_time(name) and not re.search(r"\d", name) for name in names)


def _is_marked(line: str) -> bool:
    timed = _TIMED.fullmatch(line)
    is_sentence = re.search(r"\$[A-Z]{4,},.*\*[0-9A-F]{2}", line)
    return bool(is_sentence or (timed and (timed["framed"] or timed["joint"].strip() not in ("", ",", "|"))))


def _is_printed(line: str) -> bool:
    """Whether it has what no table has: values with their names, a weight, or a second separator."""
    if not (timed := _TIMED.fullmatch(line)):
        return bool(re.match(_NAMED, line.strip()))
    text = timed["text"].strip()
    if re.match(_NAMED, text.removeprefix("- ")):
        return True
    if not timed["joint"].isspace() or "\t" in text or text.startswith((",", ";")):
        return False
    is_list = re.search("[,;]", text) and " " not in text.replace(", ", ",") and not re.fullmatch(NUMBER, text)
    return bool(is_list or re.fullmatch(_WEIGHED, text))


def serial_table(source: Source) -> Sheet:
    """The lines are understood as `init --from-port` understands them."""
    from swinggate_sim.recognising import TextLine, recognise

    has_times, judged = _sample(source)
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
    values_of = found.reader()

    def rows() -> Iterator[list[str]]:
        for line, (time, text) in enumerate(map(_time_and_text, _lines(source)), 1):
            values = values_of(text.removeprefix(dash)) if text and (time or not has_times) else []
            if any(values):
                yield [time] * has_times + values
            else:
                yield []
                if re.search(r"\d", text):
                    unread.append(line)

    names = ["time"] * has_times + [f"{name}_" if name == "time" else name for name in found.points]
    units = [""] * has_times + [str(keys.get("unit", "")) for keys in found.points.values()]
    layout = Layout(0, names, units, len(names), 0, get_args(Shape))  # every row is data
    table = DelimitedTable(source.rewritten(rows()), None, "\t", layout)
    table.time_column = 1 if has_times else None
    if dash and judged[0][2].isdigit():
        table.warn("the dash after each time is taken for a separator, and not for a minus sign.")
    if unread:
        table.warn(f"lines without a reading are left out ({len(unread):,}, the first being line {unread[0]}).")
    if found.left_out:
        table.warn(f"these are left out: {', '.join(found.left_out[:8])}.")
    return table


def _sample(source: Source) -> tuple[bool, list[str]]:
    """Whether most lines have times, and the texts of some such lines: the first, and others from all over."""
    count = sum(1 for _ in filter(None, _lines(source)))
    lines = filter(None, _lines(source))
    first = [*map(_time_and_text, islice(lines, _LINES_RECOGNISED))]
    stride = (count // _LINES_RECOGNISED + 1) | 1  # odd, since two kinds of line may take turns
    later = [*map(_time_and_text, islice(lines, 0, None, stride))]
    votes = [bool(time) for time, text in first[::stride] + later if text]
    has_times = 2 * sum(votes) > len(votes)
    return has_times, [text for time, text in first + later if text and (time or not has_times)]


def _lines(source: Source) -> Iterator[str]:
    for block in read_blocks(source):
        yield from map(str.rstrip, _CONTROLS.sub("", block.data.decode()).split("\n")[:-1])


def _time_and_text(line: str) -> tuple[str, str]:
    """The time is empty if the line has none."""
    timed = _TIMED.fullmatch(line)
    time = timed and (timed["framed"] or timed["bare"])
    return (time, timed["text"]) if timed and time else ("", line.strip())
