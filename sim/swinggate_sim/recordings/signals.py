"""A survey of the signals in a table: one for each column, or in long form for each tag."""

import unicodedata
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from .cells import CellReader
from .roles import LongForm
from .spelling import split_unit
from .table import Chunk, Table, as_text, check_width
from .zones import Times

_OWN_HEADER = ["time", "signal", "value", "quality"]


@dataclass
class Signal:
    name: str
    index: int  # of the column that holds its values
    unit: str
    reader: CellReader
    tag: str | None = None


def survey_columns(table: Table, indexes: list[int], decimal: str | None) -> list[Signal]:
    signals = []
    for index in indexes:
        name = unicodedata.normalize("NFC", " ".join(table.names[index].split())) or f"column{index + 1}"
        signals.append(Signal(name, index, table.units.get(index) or split_unit(name)[1], CellReader(decimal)))
        signals[-1].reader.observe(table.sample[index])
    unsettled = [signal for signal in signals if not signal.reader.settled]
    if unsettled and table.sample.progress < 1:
        for chunk in islice(table.chunks({signal.index for signal in unsettled}), 1, None):
            for signal in unsettled:
                signal.reader.observe(chunk[signal.index])
            if not (unsettled := [signal for signal in unsettled if not signal.reader.settled]):
                break
    return signals


def survey_tags(table: Table, form: LongForm, decimal: str | None) -> list[Signal]:
    """Reads the whole file, since any row may bring a new tag."""
    found: dict[str, list[Signal]] = {}
    for chunk in table.chunks({form.tag, *form.values, *([] if form.unit is None else [form.unit])}):
        tags = tags_of(table, form, chunk)
        present = tags.drop_nulls().unique(maintain_order=True).to_list()
        check_width(table.path, len({*found, *present}) * len(form.values), "tags")
        open_tags = [tag for tag in present if tag not in found or not all(s.reader.settled for s in found[tag])]
        if not open_tags:
            continue
        rows = chunk.rows.with_columns(tag=tags).filter(pl.col("tag").is_in(open_tags))
        for part in rows.partition_by("tag"):
            own, tag = Chunk(part, chunk.progress), part["tag"][0]
            if tag not in found:
                if any(row[form.tag : form.tag + 1] == [tag] for row in table.preamble) and len(part) * 20 < len(tags):
                    continue  # the header again, where two files were joined
                unit = "" if form.unit is None else own.text(form.unit)[0] or ""
                found[tag] = [_tag_signal(table, form, tag, index, unit, decimal) for index in form.values]
            for signal in found[tag]:
                signal.reader.observe(own[signal.index])
    return [signal for signals in found.values() for signal in signals]


def _tag_signal(table: Table, form: LongForm, tag: str, index: int, unit: str, decimal: str | None) -> Signal:
    column = table.names[index] or f"column{index + 1}"
    name = tag if len(form.values) == 1 else f"{tag}.{column}"
    return Signal(name, index, unit or table.units.get(index) or split_unit(column)[1], CellReader(decimal), tag)


def is_own_output(table: Table) -> bool:
    return table.names == _OWN_HEADER


def unguarded(texts: pl.Series) -> pl.Series:
    """Without the apostrophe that Swinggate's CSV puts before a text that a spreadsheet would run."""
    return texts.cast(pl.String).str.replace(r"^'('*[-=+@\t\r])", "$1")


def tags_of(table: Table, form: LongForm, chunk: Chunk) -> pl.Series:
    tags = chunk[form.tag].cast(pl.String)
    spellings = tags.drop_nulls().unique()
    clean = as_text(unguarded(spellings) if is_own_output(table) else spellings).str.normalize("NFC")
    return tags if clean.equals(spellings) else tags.replace(spellings, clean)


def logged_on_change(times: Times, tags: pl.Series, values: pl.Series) -> bool:
    """Whether most tags come at uneven times and seldom repeat a value, as a polled one would."""
    votes = []
    for rows in pl.DataFrame({"time": times, "tag": tags, "value": values}).partition_by("tag"):
        steps = np.abs(np.diff(rows["time"].to_numpy()))
        if len(steps) >= 2:
            even = np.mean(np.abs(steps - np.median(steps)) <= np.median(steps) / 2) >= 0.75
            repeats = (rows["value"] == rows["value"].shift()).sum() > len(steps) / 2
            votes.append(not even and not repeats)
    return 2 * sum(votes) >= len(votes) > 0
