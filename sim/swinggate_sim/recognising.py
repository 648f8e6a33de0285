"""Works out the form of a sensor's lines, and the points in them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache, reduce
from itertools import pairwise
from operator import xor
from statistics import median
from typing import Any, NamedTuple

from swinggate.inputs.json_lines import DEEPEST
from swinggate_common.errors import UserError

Keys = dict[str, str | int | Decimal]
Pairs = list[tuple[str, str]]  # keys, and their values as written

SEPARATORS = ",;\t| "
MOST_POINTS = 32
_CELLS_REMEMBERED = 1 << 16  # a sensor writes the same few values again and again
NOT_A_NUMBER = re.compile(r"[-+]?(nan|inf|ovf)", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(\d{1,18}\.?\d{0,18}|\.\d{1,18})([eE][-+]?\d{1,2})?")
# A prefix needs a long number after it, or `mode2` would be a reading.
WRITTEN = re.compile(
    rf"(?:(?P<prefix>[^\W\d_]{{1,8}})\s*(?=[-+\s]*(?:\d{{3}}|\d+\.\d)))?(?:[-+]\s+)?(?P<number>{NUMBER.pattern})"
    r"\s*(?P<suffix>(?![eEkM]$)(?:[A-Za-zµ][23²³]?|[*°%/]){1,6})?"
)
_JSON = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_ARDUINO_NAN = re.compile(r"(?<=[:,\[])\s*-?(nan|inf|ovf)\b")
HEADING = re.compile(r"(.+?)\s*[(\[](.+)[)\]]")  # with its unit
SENTENCE = re.compile(r"\$([A-Z][A-Z0-9]{3,11}),([^$*]*)(?:\*([0-9A-Fa-f]{2}))?$")

# By sentence, the best source first: each point's field, unit and deviation. One with no deviation is text.
NMEA_POINTS: dict[str, dict[str, tuple[int, str, str]]] = {
    "GGA": {
        "latitude": (2, "", "0.00002"),
        "longitude": (4, "", "0.00002"),
        "fix": (6, "", ""),
        "altitude": (9, "m", "2"),
    },
    "RMC": {"latitude": (3, "", "0.00002"), "longitude": (5, "", "0.00002"), "speed": (7, "kn", "0.2")},
    "GLL": {"latitude": (1, "", "0.00002"), "longitude": (3, "", "0.00002")},
    "VTG": {"course": (1, "deg", "2"), "speed": (5, "kn", "0.2")},
    "DPT": {"depth": (1, "m", "0.1")},
    "DBT": {"depth": (3, "m", "0.1")},
    "HDG": {"heading": (1, "deg", "1")},
    "HDT": {"true_heading": (1, "deg", "1")},
    "MTW": {"water_temperature": (1, "degC", "0.1")},
    "VHW": {"water_speed": (5, "kn", "0.1")},
}
NMEA_HOUSEKEEPING = ("GSV", "GSA", "TXT", "ZDA")


class TextLine(NamedTuple):
    at_ms: int
    text: str
    is_first: bool  # of its recording, so its start may be missing


@dataclass
class Format:
    type: str
    title: str
    keys: Keys
    times: list[int]  # of the lines that mark a reading, in ms
    points: dict[str, Keys] = field(default_factory=dict)
    deviations: dict[str, Decimal] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    fit: tuple[float, int] = (0, 0)  # the share of values that are numbers, and how many points are
    splits_badly: bool = False  # blanks were taken for the separator, but the values hold another

    @property
    def period_ms(self) -> int | None:
        """Only for a steady sensor: an input with a period reports a pause of three as a gap."""
        steps = [later - earlier for earlier, later in pairwise(self.times)]
        steps = steps[max((at + 1 for at, step in enumerate(steps) if step < 0), default=0) :]  # the last recording
        if (
            len(steps) < 3
            or min(steps) < 20
            or not 0.7 * median(steps) < min(steps) <= max(steps) < 1.3 * median(steps)
        ):
            return None
        return int(float(f"{sum(steps) / len(steps):.2g}"))

    def add(self, name: str, keys: Keys, values: Sequence[str]) -> None:
        """Adds a number or a label, as its values suggest."""
        if self.keys.get("decimal_mark") == ",":
            values = [value.replace(",", ".") for value in values]
        values = [value for value in values if value and not NOT_A_NUMBER.fullmatch(value)]
        numbers, affixes = _numbers(values, has_affixes=self.type == "text" and self.keys["format"] != "block")
        is_number = len(numbers) >= 0.8 * len(values)
        self.splits_badly |= self.keys.get("separator") == " " and any(re.search("[,;|]", each) for each in values)
        # A time of day would fill a table of labels at once.
        is_label = not any(re.match(r"[-+]?\d", value) for value in values) and len(set(values)) <= 16
        if len(self.points) == MOST_POINTS or not (is_number or is_label):
            self.left_out.append(f"{name} ({values[0] if values else 'empty'})")
            return
        stem = re.sub(r"\W+", "_", name).strip("_")[:40] or "point"
        name = stem if stem[0].isalpha() else f"point_{stem}"
        while name in self.points:
            name += "_"
        if keys.get("key") == name:
            del keys["key"]
        if is_number:
            # Half the last digit keeps all that the sensor writes. With no resolution, a total can grow as it will.
            digit = min(Decimal(1).scaleb(int(number.as_tuple().exponent)) for number in numbers or [Decimal("0.01")])
            self.points[name], self.deviations[name] = affixes | keys, digit / 2
        else:
            self.points[name] = keys | {"kind": "boolean" if set(values) <= {"true", "false"} else "text"}

    def reader(self) -> Callable[[str], list[str]]:
        """Reads a line of fields, pairs or JSON as each point's value. Numbers are plain, and what it lacks is ""."""
        separator, form = str(self.keys.get("separator")), self.keys["format"]
        is_prefixed = any("prefix" in keys for keys in self.points.values())
        places = [(name, keys.get("field") or keys.get("key", name)) for name, keys in self.points.items()]
        plain = lru_cache(_CELLS_REMEMBERED)(self._plain)

        def read(text: str) -> list[str]:
            cells: dict[Any, str] = {}
            if form == "json":
                cells = dict(_json_members(text) or ())
            elif form == "pairs":
                cells = dict(_pairs_in(text, separator, str(self.keys["assign"])))
            elif len(fields := _split(text, separator)) == self.keys["field_count"]:
                cells = {} if _has_no_number(fields, is_prefixed) else dict(enumerate(fields, 1))
            return [plain(name, cells.get(place, "")) for name, place in places]

        return read

    def _plain(self, name: str, cell: str) -> str:
        """A unit stays only if it is not the point's own."""
        keys = self.points[name]
        match = WRITTEN.fullmatch(cell.replace(str(self.keys.get("decimal_mark", ".")), "."))
        if "kind" in keys or not match or match["prefix"] != keys.get("prefix"):
            return cell
        sign = "-" if "-" in match[0][: match.start("number")] else ""
        return (
            sign
            + match["number"]
            + (f" {match['suffix']}" if match["suffix"] not in (None, keys.get("suffix")) else "")
        )

    def rate(self, rows: int, lines: int) -> None:
        share = len(self.deviations) / max(1, len(self.points) + len(self.left_out))
        self.fit = 0 if self.splits_badly else round(share * rows / lines, 1), len(self.deviations)


def _numbers(values: Sequence[str], has_affixes: bool) -> tuple[list[Decimal], Keys]:
    """Those that are written in the commonest way, and the keys of a point that reads them."""
    forms: dict[tuple[str | None, str | None], list[Decimal]] = defaultdict(list)
    for match in filter(None, map(WRITTEN.fullmatch, values)):
        if has_affixes or NUMBER.fullmatch(match[0]):
            forms[match["prefix"], match["suffix"]].append(Decimal(match["number"]))
    (prefix, suffix), numbers = max(forms.items(), key=lambda form: len(form[1]), default=((None, None), []))
    keys: Keys = {"prefix": prefix} if prefix else {}
    if suffix:
        keys |= {"suffix": suffix, "unit": re.sub("^[*°]", "deg", suffix)}
    return numbers, keys


def recognise(lines: Sequence[TextLine]) -> Format:
    whole = [line for line in lines if not line.is_first] or list(lines)
    if found := _nmea(whole) or _block(whole):
        return found
    formats = (each for separator in SEPARATORS for each in _readings(lines, whole, separator))
    best = _json(whole) or max(formats, key=lambda each: each.fit)
    if not best.fit[0]:
        raise UserError(
            "these lines hold no numbers as fields, pairs, JSON or NMEA sentences."
            " Start from `--sensor text` without `--from-port`, or write a plug-in."
        )
    return best


def _readings(lines: Sequence[TextLine], whole: Sequence[TextLine], separator: str) -> Iterator[Format]:
    """Each way to read the lines with this separator. The first of equals wins."""
    has_commas = separator != "," and any(re.search(r"\d,\d", line.text) for line in whole)
    for mark in ".," if has_commas else ".":
        keys: Keys = {"separator": separator, "decimal_mark": mark} if mark == "," else {"separator": separator}
        for assign in "=:":
            yield _pairs(whole, separator, assign, keys)
        yield _fields(lines, whole, separator, keys)


def _split(text: str, separator: str) -> list[str]:
    if separator == " ":
        return text.split()
    return [part.strip() for part in text.removesuffix(separator).split(separator)]


def _has_no_number(cells: list[str], even_prefixed: bool = False) -> bool:
    return not any(_is_number(cell, even_prefixed) for cell in cells)


@lru_cache(_CELLS_REMEMBERED)
def _is_number(cell: str, even_prefixed: bool) -> bool:
    match = WRITTEN.fullmatch(cell.replace(",", "."))
    return bool(match and (even_prefixed or not match["prefix"])) or bool(NOT_A_NUMBER.fullmatch(cell))


def _is_header(cells: list[str], readings: list[list[str]]) -> bool:
    """A greeting ends as a sentence does. A reading whose number was cut off or garbled shares a label with others."""
    if any(cell == value != "" for reading in readings for cell, value in zip(cells, reading, strict=True)):
        return False
    return len(set(cells)) == len(cells) and _has_no_number(cells) and not cells[-1].endswith((".", "!", ":"))


def _fields(lines: Sequence[TextLine], whole: Sequence[TextLine], separator: str, keys: Keys) -> Format:
    split = [(line.at_ms, _split(line.text, separator)) for line in whole]
    is_prefixed = sum(_has_no_number(cells) for _, cells in split) > len(split) / 2  # or else `PM2.5` is a heading
    rows = [(at_ms, cells) for at_ms, cells in split if not _has_no_number(cells, is_prefixed)]
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else 0
    rows = [(at_ms, cells) for at_ms, cells in rows if len(cells) == width]
    # The last one counts, and any whole line before one that may have lost its start.
    candidates = [_split(line.text.lstrip("# "), separator) for line in [*reversed(lines), *whole]]
    readings = [cells for _, cells in rows]
    headers = [cells for cells in candidates if len(cells) == width > 1 and _is_header(cells, readings)]
    header = headers[-1] if headers else [f"field{place}" for place in range(1, width + 1)]
    title = f"{width} field{'s' * (width != 1)} a line" + (", named by a header" if headers else "")
    found = Format("text", title, {"format": "fields", **keys, "field_count": width}, [at_ms for at_ms, _ in rows])
    for place, heading in enumerate(header):
        name, unit = match.groups() if (match := HEADING.fullmatch(heading.strip('"'))) else (heading, "")
        point: Keys = {"field": place + 1, "unit": unit} if unit else {"field": place + 1}
        found.add(name, point, [cells[place] for cells in readings])
    found.rate(len(rows), len(whole))
    return found


def _by_key(
    whole: Sequence[TextLine], read: Callable[[str], Pairs | None]
) -> tuple[dict[str, list[str]], list[int], int]:
    """Each key's values, the times of the commonest key, and how many lines could be read."""
    values: dict[str, list[str]] = defaultdict(list)
    times: dict[str, list[int]] = defaultdict(list)
    rows = 0
    for line in whole:
        if (pairs := read(line.text)) is not None:
            rows += 1
            for key, value in pairs:
                values[key].append(value)
                times[key].append(line.at_ms)
    return values, max(times.values(), key=len, default=[]), rows


def _pairs(whole: Sequence[TextLine], separator: str, assign: str, keys: Keys) -> Format:
    values, usual, rows = _by_key(whole, lambda text: _pairs_in(text, separator, assign) or None)
    found = Format("text", "pairs of keys and values", {"format": "pairs", **keys, "assign": assign}, usual)
    for key, each in values.items():
        if len(each) > 1 or len(usual) < 3:  # a key heard once is a greeting, or damage
            found.add(key, {"key": key}, each)
    found.rate(rows, len(whole))
    return found


def _pairs_in(text: str, separator: str, assign: str) -> Pairs:
    text = re.sub(rf"\s*{assign}\s*", assign, text) if separator == " " else text
    items = [item.partition(assign) for item in _split(text, separator)]
    pairs = [(key.strip(), value.strip()) for key, mark, value in items if mark and 0 < len(key.strip()) <= 60]
    # The board rejects a line with a stray number, or with a key twice.
    return pairs if len(dict(pairs)) == len(pairs) and not any(key[:1].isdigit() for key, _, _ in items) else []


def _json(whole: Sequence[TextLine]) -> Format | None:
    values, usual, rows = _by_key(whole, _json_members)
    if rows < len(whole) / 2:
        return None
    found = Format("text", "JSON, a record a line", {"format": "json"}, usual)
    for key, each in values.items():
        if 0 < len(key.encode()) <= 60:
            found.add(key, {"key": key}, each)
    found.fit = bool(found.deviations), len(found.deviations)
    return found


def _json_members(text: str) -> Pairs | None:
    with suppress(ValueError, RecursionError):
        content = _JSON.decode(_ARDUINO_NAN.sub("null", text))
        if isinstance(content, dict | list):
            return list(_members(content))
    return None


def _members(content: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Each value as it is written, with its key."""
    if not isinstance(content, dict | list):
        yield ".".join(path), content if isinstance(content, str) else "" if content is None else json.dumps(content)
    elif len(path) < DEEPEST:
        for name, member in content.items() if isinstance(content, dict) else enumerate(content):
            yield from _members(member, (*path, str(name)))


def _block(whole: Sequence[TextLine]) -> Format | None:
    """VE.Direct. The line with its checksum is often not text, so it may not be among these."""
    pairs = [(line.at_ms, *line.text.split("\t")) for line in whole if line.text.count("\t") == 1]
    values: dict[str, list[str]] = defaultdict(list)
    for _, key, value in pairs:
        values[str(key)].append(str(value))
    if not values.keys() & {"Checksum", "PID"}:
        return None
    found = Format("text", "VE.Direct blocks", {"format": "block"}, [])
    for name, each in values.items():
        if name not in ("Checksum", "PID", "FW", "SER#"):
            found.add(name, {"key": name}, each)
    return found


def _nmea(whole: Sequence[TextLine]) -> Format | None:
    heard: dict[str, list[tuple[int, list[str]]]] = defaultdict(list)
    unchecked = 0
    for line in whole:
        if match := SENTENCE.search(line.text):
            address, body, checksum = match.groups()
            if not checksum or int(checksum, 16) == reduce(xor, f"{address},{body}".encode()):
                unchecked += not checksum
                is_standard = len(address) == 5 and address[0] != "P"
                heard[address[2:] if is_standard else address].append((line.at_ms, body.split(",")))
    sentences = sum(map(len, heard.values()))
    if sentences < max(1, len(whole) / 2):
        return None
    keys: Keys = {"checksum": "optional"} if unchecked > sentences / 4 else {}
    found = Format("nmea", f"NMEA sentences ({', '.join(sorted(heard))})", keys, [])
    for sentence in (each for each in NMEA_POINTS if each in heard):
        found.times = found.times or [at_ms for at_ms, _ in heard[sentence]]
        for name, (place, unit, deviation) in NMEA_POINTS[sentence].items():
            if name not in found.points:
                found.points[name] = {"sentence": sentence, "field": place}
                found.points[name] |= {"unit": unit} if unit else {} if deviation else {"kind": "text"}
                found.deviations |= {name: Decimal(deviation)} if deviation else {}
    others = sorted(heard.keys() - {*NMEA_POINTS, *NMEA_HOUSEKEEPING})
    if found.points:
        found.left_out = others
        return found
    for sentence in others:
        for place, column in enumerate(zip(*(cells for _, cells in heard[sentence]), strict=False), 1):
            if any(NUMBER.fullmatch(cell) for cell in column):
                found.add(f"{sentence.lower()}{place}", {"sentence": sentence, "field": place}, column)
    if not found.points:
        raise UserError(f"these {found.title} hold no readings. Turn on GGA or RMC, or start from `--sensor nmea`.")
    return found
