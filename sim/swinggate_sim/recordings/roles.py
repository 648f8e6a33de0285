"""Which columns hold the time, the row number, and a long-form file's tags and values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import polars as pl

from swinggate_common.errors import UserError, suggest

from .options import NANOSECONDS_IN, ReadOptions
from .spelling import ANY_HALF_OF_DAY, Shape, find_name, fold, names_time, shape, split_unit, words
from .table import Sheet

_TAG = (
    r"(tag|signal|sensor|point|datapoint|var|variable|metric|channel|item|dataitem|parameter|entity|series)(name|id|path)?"
    r"|name|topic|key|field|measurement"
)
_SOURCE = r"(asset|machine|device|dev|node|probe|station|site|location|host|meter|turbine|inverter)(name|id|no)?|id|mac"
_VALUE = r"(tag|sensor|var|numeric)?(value|val)|v|reading|wert|messwert|valeur|valor"
_ROW_NUMBER = r"|index|idx|row|rownumber|no|nr|n|i|id|line|sample|scan|seq|sequence|unnamed0|indexlevel0"
_PARTS_OF_A_DAY = {"time", "hour", "seconds", "zeit", "uhrzeit"}
_FRACTIONS = {
    "ms": "millitm|ms|msecs?|millis|milliseconds?",
    "us": "us|usecs?|micros|microseconds?",
    "ns": "ns|nsecs?|nanos|nanosec|nanoseconds?",
}
_DATE_PARTS = {"year", "month", "day", "hour", "minute", "second"}


@dataclass
class LongForm:
    tags: list[int]
    values: list[int]
    quality: int | None
    unit: int | None


def resolve(path: Path, wanted: str | int, names: Sequence[str], positions: Sequence[int], hint: str = "") -> int:
    """The index of the column that a user means by a name or a position."""
    found = find_name(wanted, names)
    if len(found) > 1:
        choices = " or ".join(f"{names[index]!r} (position {positions[index]})" for index in found[:6])
        raise UserError(f"{path}: column {wanted!r} could be {choices}. Give its full name or its position.")
    found = found or [index for index, position in enumerate(positions) if str(position) == str(wanted).strip()]
    if not found:
        raise UserError(f"{path} has no column {wanted!r}. {suggest(str(wanted), filter(None, names))}{hint}")
    return found[0]


def first_texts(table: Sheet, index: int) -> list[str]:
    """A few filled cells, spread over the start of a column."""
    texts = table.sample.text(index).drop_nulls()
    return texts.gather_every(len(texts) // 20 + 1).to_list()


def column_shape(table: Sheet, index: int) -> Shape:
    if table.sample[index].dtype == pl.Datetime:
        return "stamp"
    shapes = Counter(map(shape, first_texts(table, index)))
    return max(shapes, key=lambda found: shapes[found] * (1 if found == "text" else 2), default="blank")


def named_columns(table: Sheet, wanted: str | int) -> list[int]:
    """One column, or several written as `Date+Time`."""
    parts = [wanted] if isinstance(wanted, int) or find_name(wanted, table.names) else wanted.split("+")
    return [resolve(table.path, part, table.names, range(1, len(table.names) + 1)) for part in parts]


def time_columns(table: Sheet, wanted: str | int | None, taken: Sequence[int]) -> list[int]:
    chosen = [] if wanted is None else named_columns(table, wanted)
    if len(chosen) > 1:
        return chosen
    free = [index for index in range(len(table.names)) if index not in taken]
    named = [index for index in free if names_time(table.names[index])]
    # The first columns and those named like a time nearly always settle it, which spares a wide file's others.
    for candidates in (sorted({*free[:3], *named, *chosen}), free):
        shapes = {index: column_shape(table, index) for index in candidates}
        if found := _pick_time(table, shapes, named, chosen):
            return found + _half_of_day(table, found[-1] + 1)
    choices = suggest("", [name or str(position) for position, name in enumerate(table.names, 1)])
    raise UserError(
        f"{table.path} has no obvious time column. Name it with --time, or give the --period between rows. {choices}"
    )


def stated_period(table: Sheet) -> Fraction | None:
    """The seconds between rows, where a title gives them and the first column is left blank, as by LabVIEW."""
    for row in table.preamble:
        if len(row) > 1 and fold(row[0]) == "delta_x" and shape(row[1]) == "number" and not first_texts(table, 0):
            return Fraction(row[1].replace(",", "."))
    return None


def _half_of_day(table: Sheet, index: int) -> list[int]:
    """This column, if it is the AM or PM of the one before."""
    texts = first_texts(table, index) if index < len(table.names) else []
    return [index] if texts and all(re.fullmatch(f"{ANY_HALF_OF_DAY}|am|pm", text) for text in texts) else []


def _pick_time(table: Sheet, shapes: dict[int, Shape], named: list[int], chosen: list[int]) -> list[int] | None:
    def having(wanted: Shape) -> list[int]:
        found = [index for index in shapes if shapes[index] == wanted]
        return sorted(found, key=lambda index: (index not in chosen, index not in named and index > 0))

    stamps, dates, clocks, numbers = having("stamp"), having("date"), having("clock"), having("number")
    dates += [i for i in stamps if all(re.search(r"[ T]0?0:00(:00)?(\.0+)?$", text) for text in first_texts(table, i))]
    dates += [i for i in numbers if i in named and re.fullmatch(r"(19|20)\d{6}", first_texts(table, i)[0])]
    pair = [dates[0], clocks[0]] if dates and clocks else []
    if chosen:
        return pair if chosen[0] in pair else chosen
    if {0, 2} <= set(stamps) and shapes[1] == "number" and len(table.names) > 3 and not pair:
        if first_texts(table, 0) != first_texts(table, 2):
            raise UserError(f"{table.path} has a time column for each signal. Read one at a time, with --time.")
    if stamps and stamps[0] not in pair and (stamps[0] in named or stamps[0] == 0):
        return stamps[:1]
    if pair:
        return pair
    parts = {fold(name) for index, name in enumerate(table.names) if index not in dates[:1]}
    if (dates and parts & _PARTS_OF_A_DAY) or len(parts & _DATE_PARTS) > 2:
        raise UserError(
            f"{table.path} spreads its times over several columns. Name the one to use, or join them and give "
            "their format, as in --time Date+Hour --time-format '%Y-%m-%d %H'."
        )
    rising = [index for index in numbers if (index in named or index < 2) and _rises(table, index)]
    epochs = [index for index in rising if re.match(r"1\d{9}(\d{3}){0,3}\b", first_texts(table, index)[0])]
    # `time_ms` is a better bet than `cycle_time`.
    counts = sorted(set(rising) & set(named), key=lambda index: (not names_time(words(table.names[index])[0]), index))
    if stamps or dates or clocks or named[1:]:
        counts = [index for index in counts if table.names[index] != "T"]  # it is a temperature
    unnamed = 0 in rising and not table.names[0] and not (any(table.names) and is_row_number(table, 0))
    unnamed = (unnamed and len(table.names) > 1) or (0 in rising and fold(table.names[0]) == "x_value")
    first = [0] if 0 in shapes and (unnamed or 0 in named) else []
    spelled = [index for index in having("text") if index in named and re.search(r"\d", first_texts(table, index)[0])]
    leading_epoch = [0] if 0 in epochs and first else []
    return (leading_epoch + counts + stamps + dates + clocks + first + epochs + spelled)[:1] or None


def fraction_column(table: Sheet, times: list[int]) -> tuple[int, int] | None:
    """The column that some packages write beside times in whole seconds, and the nanoseconds in its unit."""
    for index, name in enumerate(table.names):
        for unit in (
            unit for unit, pattern in _FRACTIONS.items() if re.fullmatch(rf"(.*\.|tv_)?({pattern})", fold(name))
        ):
            seconds, size = table.sample.rows.select(map(str, times)).drop_nulls(), NANOSECONDS_IN[unit]
            needed = fold(name) == "millitm" or seconds.n_unique() < seconds.height
            fits = all(text.isdecimal() and int(text) * size < 10**9 for text in first_texts(table, index))
            if index not in times and needed and fits:
                return index, size
    return None


def _rises(table: Sheet, index: int) -> bool:
    numbers = table.sample.text(index).str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    steps = numbers.diff().drop_nulls()
    return steps.is_empty() or (steps > 0).sum() > 2 * (steps < 0).sum()


def names_series(name: str) -> bool:
    return bool(re.fullmatch(f"{_TAG}|{_SOURCE}", "".join(words(name.rpartition(".")[2]))))


def is_row_number(table: Sheet, index: int) -> bool:
    if table.names[index] in ("#", "RECORD"):
        return True
    if not re.fullmatch(f"record|{_ROW_NUMBER}", "".join(words(table.names[index]))):
        return False
    numbers = table.sample.text(index).drop_nulls().cast(pl.Int64, strict=False)
    return len(numbers) > 1 and not numbers.null_count() and (numbers.diff() == 1).sum() >= 0.9 * (len(numbers) - 1)


def long_form(table: Sheet, times: Sequence[int], options: ReadOptions, given: Sequence[int] = ()) -> LongForm | None:
    """`given` are columns that are known to hold tags."""
    if options.wide or table.by_asset:
        return None
    others = [index for index in range(len(table.names)) if index not in times]

    def called(pattern: str) -> list[int]:
        return [index for index in others if re.fullmatch(pattern, "".join(words(split_unit(table.names[index])[0])))]

    value, quality, unit = called(_VALUE)[:1], called("quality")[:1], called("units?|uom")[:1]
    quality = quality or (called("status")[:1] if value else [])
    rest = [index for index in others if index not in quality + unit and not is_row_number(table, index)]
    if options.tag is not None:
        given = given or named_columns(table, options.tag)
    if given:
        tag = given[0]
    elif value and (
        tags := [i for i in called(_TAG) if column_shape(table, i) == "text" or _shares_times(table, times, i)]
    ):
        tag = max(tags, key=lambda index: table.sample[index].n_unique())
    elif len(rest) == 2 and (tags := [i for i in called(_TAG) if i in rest and column_shape(table, i) == "text"]):
        tag = tags[0]
    elif len(rest) < 2 or column_shape(table, rest[0]) != "text":
        return None
    elif not any(table.names) and _are_tags(table, rest[0], rest[1:]):
        tag, value = rest[0], rest[1:2]
    elif _shares_times(table, times, rest[0]):
        tag = rest[0]
    else:
        return None
    tags = list(given or [tag])
    values = [index for index in value or rest if index not in tags]
    if not values:
        raise UserError(f"{table.path} has no column of values beside its tags. Check --tag.")
    return LongForm(tags, values, next(iter(quality), None), next(iter(unit), None))


def _shares_times(table: Sheet, times: Sequence[int], index: int) -> bool:
    """Whether most rows share their time with others, and this column tells them apart."""
    rows = table.sample.rows.drop_nulls(str(index))
    stamps = [str(time) for time in times]
    distinct = rows.select(*stamps, str(index)).n_unique()
    recurring = 2 * rows[str(index)].n_unique() <= rows.height
    return recurring and rows.select(stamps).n_unique() <= 0.7 * distinct and distinct >= 0.9 * rows.height


def _are_tags(table: Sheet, index: int, after: list[int]) -> bool:
    """Without a header: a text, then one value. A state beside a measurement would come in long runs."""
    texts = table.sample.text(index).drop_nulls()
    sparse = all(table.sample.text(other).null_count() > len(texts) / 2 for other in after[1:])
    third_is_text = len(after) == 2 and column_shape(table, after[1]) == "text"
    state_like = texts.n_unique() < len(texts.rle()) < len(texts) / 4
    return (sparse or third_is_text) and not state_like and texts.n_unique() > 1
