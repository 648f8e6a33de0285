"""A signal in a table, and the survey of a table that has a column for each."""

import unicodedata
from dataclasses import dataclass
from itertools import islice

from .cells import CellReader
from .options import ReadOptions
from .spelling import split_unit
from .table import Sheet


@dataclass
class ValueColumn:
    name: str
    index: int  # of the column that holds its values
    unit: str
    reader: CellReader
    tag: str | None = None


def survey_columns(table: Sheet, indexes: list[int], options: ReadOptions) -> list[ValueColumn]:
    signals = []
    for index in indexes:
        name = unicodedata.normalize("NFC", " ".join(table.names[index].split())) or f"column{index + 1}"
        unit = table.units.get(index) or split_unit(name)[1]
        signals.append(ValueColumn(name, index, unit, CellReader(options.decimal, options.missing or (), unit)))
        signals[-1].reader.observe(table.sample[index])
    unsettled = [signal for signal in signals if not signal.reader.settled]
    if unsettled and table.sample.progress < 1:
        for chunk in islice(table.chunks({signal.index for signal in unsettled}), 1, None):
            for signal in unsettled:
                signal.reader.observe(chunk[signal.index])
            if not (unsettled := [signal for signal in unsettled if not signal.reader.settled]):
                break
    return signals
