"""Reads from a store what a request asks for."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from swinggate_common.errors import UserError, suggest
from swinggate_host.export.request import TOTALS, Request
from swinggate_host.export.resample import Grid, Resampler, check_rows
from swinggate_host.export.steps import EvenSteps, Steps, steps_of
from swinggate_host.export.wide import WideColumn, balanced, periods, row_qualities, rows_at_once, wide_rows
from swinggate_host.export.windows import WINDOW_COLUMNS, Windows, sound_stretches
from swinggate_host.export.writers import as_decimal, in_zone
from swinggate_host.store import Store, StoredSignal
from swinggate_host.store.extract import Extract
from swinggate_host.store.line import Shape, repeated
from swinggate_host.store.reader import as_range
from swinggate_host.store.signals import Quantity, titles
from swinggate_host.wire.table import SCHEMA

LONG_SCHEMA = pl.Schema({**SCHEMA, "gateway": pl.String()})
LABEL = Shape(Quantity("text"), step=True)


class Selection:
    def __init__(self, store: Store, request: Request) -> None:
        self._store, self._request = store, request
        self.gateways = matching(store, "gateway", request.gateways, [each.name for each in store.gateways()])
        known = store.signals(self.gateways)
        names = chosen_signals(store, request.signals, known)
        self.label = None if request.label is None else self._label_among(known, request.label)
        self.left_out: list[str] = []
        if request.every or self.label:
            # A report counts a past window. It is not a sample of a line.
            lines = {each.name for each in known if each.kind != "report"}
            self.left_out = [name for name in names if name not in lines]
            names = [name for name in names if name in lines and name != self.label]
            if not names and (self.left_out or self.label):
                remedy = "Choose other signals, or drop --every and --label."
                raise UserError(f"nothing is left to export: inventory reports and the label are not lines. {remedy}")
            names += [self.label] if self.label else []
        self._names = names
        self._known = known
        self._range = chosen_range(store, request, self.gateways)
        self._extract = store.extract(self.gateways, names)
        self.windows = self._chosen_windows(request.window, self.label) if request.window and self.label else None
        self._steps = self.windows.steps if self.windows else self._chosen_steps()

    def changed_quantities(self) -> dict[str, list[str]]:
        """The signals whose unit or kind a deploy changed within the export, with what they were."""
        found: dict[tuple[str, str], dict[Quantity, str]] = defaultdict(dict)
        for each in self._extract.forms(*self._range):
            found[each.gateway, each.name][each.quantity] = each.quantity.unit or each.quantity.kind
        return {name: list(own.values()) for (_, name), own in found.items() if len(own) > 1}

    def long_tables(self) -> Iterator[pl.DataFrame]:
        """With the columns of LONG_SCHEMA. Each signal's rows are in order."""
        return (in_zone(table, self._request.zone) for table in self._long_tables())

    def wide_tables(self) -> Iterator[pl.DataFrame]:
        """At least one, all with the same columns. Each gateway's rows are in order of time."""
        tables = self._wide_tables()
        if self.label and self._request.balance and not self._request.window:
            tables = balanced(self._wide_tables, self._headings[self.label, LABEL.quantity], self._request.seed)
        return (in_zone(table, self._request.zone) for table in tables)

    def _chosen_steps(self) -> Steps | None:
        if not self._request.every:
            return None
        (start, end), spans = self._range, self._extract.spans.values()
        first = max(start, min((span.first for span in spans), default=0))
        last = min(end, max((span.last for span in spans), default=0))
        return steps_of(self._request.every, self._request.zone, first, max(first, last))

    def _chosen_windows(self, length: int, label: str) -> Windows:
        for name, quantities in self.changed_quantities().items():
            change = f"a deploy changed {name!r} from {' to '.join(quantities)}"
            raise UserError(f"{change}, and windows must be alike. Choose one side of it with --start or --end.")
        every = self._request.every
        step = every.microseconds if every else min(self._sample_periods(length), default=length)
        start, end = self._range
        found = {}
        for gateway in self.gateways:
            parts = self._stretches(self._store.extract([gateway], self._names), start, end)
            own = sound_stretches(((each.name, shape, points) for each, shape, points in parts), self._names, label)
            found[gateway] = own.with_columns(pl.col("start", "end").clip(start, end))
        return Windows(found, EvenSteps(step), max(1, round(length / step)), self._request)

    def _sample_periods(self, window: int) -> Iterator[int]:
        """Of the signals but the label. Where a gateway file does not tell, the first points do, to fit the window."""
        for each in self._extract.forms(*self._range):
            if each.name == self.label:
                continue
            if each.period_us:
                yield each.period_us
                continue
            for _, points in islice(self._store.extract([each.gateway], [each.name]).stretches(*self._range), 1):
                spacings = points.drop_nulls("value" if each.kind != "text" else "text")["time"].to_physical().diff()
                if len(spacings := spacings.filter(spacings > 0)):
                    yield window // max(1, round(window / spacings.sort()[len(spacings) // 2]))

    def _long_tables(self) -> Iterator[pl.DataFrame]:
        if not self._steps:
            yield from (table[LONG_SCHEMA.names()] for table in self._extract.tables(*self._range))
            return
        readings = 0
        for signal, _, table in self._resampled(self._extract, self._steps, *self._range):
            names = {"signal": signal.name, "asset": signal.asset, "point": signal.point, "gateway": signal.gateway}
            columns = table.to_dict() | {key: repeated(name, pl.String, len(table)) for key, name in names.items()}
            columns["reading"] = pl.Series(np.arange(readings, readings := readings + len(table)))
            yield pl.DataFrame({name: columns[name] for name in LONG_SCHEMA})

    @cached_property
    def _headings(self) -> dict[tuple[str, Quantity], str]:
        """A column's name is its title, with underscores added where it would clash, as SQL sees it."""
        quantities = defaultdict(list)
        for each in self._extract.forms(*self._range):
            quantities[each.name].append(LABEL.quantity if each.name == self.label else each.quantity)
        # A report's own name has only its gap markers, and stands for its entries.
        entries: dict[str, list[str]] = defaultdict(list)
        reports: dict[str, str] = {}
        for each in self._known:
            entries[each.name] += each.entries
            reports |= dict.fromkeys(each.entries, each.name)
        names = [name for each in self._names for name in entries[each] or [each]]
        columns = [(name, each) for name in names for each in quantities[name] + quantities[reports.get(name, "")]]
        own = {"time": True, "gateway": len(self.gateways) > 1, "quality": self._request.method in TOTALS}
        own |= dict.fromkeys(WINDOW_COLUMNS, bool(self.windows))
        taken, headings = {name for name, is_there in own.items() if is_there}, titles(columns)
        for column, heading in headings.items():
            while heading.lower() in taken:
                heading += "_"
            taken.add(heading.lower())
            headings[column] = heading
        return headings

    def _wide_tables(self) -> Iterator[pl.DataFrame]:
        yield self._wide_table("", self._columns())
        for gateway in self.gateways:
            extract = self._store.extract([gateway], self._names)
            for start, end in self._periods(extract):
                columns = self._columns()
                for name, quantity, points, shape in self._cells(extract, start, end):
                    if heading := self._headings.get((name, quantity)):
                        columns[heading].stretches.append((points, shape))
                table = self._wide_table(gateway, columns)
                yield (
                    table if self._steps else table.filter(pl.col("time").to_physical().is_between(start, end, "left"))
                )

    def _columns(self) -> dict[str, WideColumn]:
        return {heading: WideColumn(quantity.kind == "text") for (_, quantity), heading in self._headings.items()}

    def _wide_table(self, gateway: str, columns: dict[str, WideColumn]) -> pl.DataFrame:
        table = wide_rows(columns, self._headings[self.label, LABEL.quantity] if self.label else None)
        if self._request.method in TOTALS:
            table.insert_column(1, row_qualities(columns.values(), table["time"]).alias("quality"))
        if self.windows:
            table = self.windows.rows_of(gateway, table)
        if len(self.gateways) > 1:
            table.insert_column(1, pl.repeat(gateway, len(table), eager=True).alias("gateway"))
        return table

    def _periods(self, extract: Extract) -> Iterator[tuple[int, int]]:
        """Wide rows are made a period at a time, so that memory stays bounded."""
        rows, spans, (start, end) = rows_at_once(len(self._headings)), extract.spans.values(), self._range
        if not (steps := self._steps):
            return periods(spans, start, end, EvenSteps(1), lambda low, high: extract.has_at_most(rows, low, high))

        def cells(low: int, high: int) -> int:
            return max(0, int(steps.cell_at(high) - steps.cell_at(low)))

        check_rows(sum(cells(max(start, first), min(end, last)) for first, last in spans))
        return periods(spans, start, end, steps, lambda low, high: cells(low, high) <= rows)

    def _cells(
        self, extract: Extract, start: int, end: int
    ) -> Iterator[tuple[str, Quantity, pl.DataFrame, Shape | None]]:
        """What a period's columns are made of. Only points that are to be read as a line have a shape."""
        if self._steps:
            resampled = self._resampled(extract, self._steps, start, end)
            yield from ((each.name, quantity, rows, None) for each, quantity, rows in resampled)
            return
        for signal, shape, points in self._stretches(extract, start, end):
            if signal.kind != "report":
                yield signal.name, shape.quantity, points, shape
                continue
            for (name,), entries in points.partition_by("signal", as_dict=True).items():
                yield name, shape.quantity, entries, None

    def _stretches(self, extract: Extract, start: int, end: int) -> Iterator[tuple[StoredSignal, Shape, pl.DataFrame]]:
        for signal, points in extract.stretches(start, end, to_last_value=self._request.method == "delta"):
            if signal.name == self.label:
                yield signal, LABEL, points.with_columns(text=points["text"].fill_null(as_decimal(points["value"])))
            elif self._request.window and not self._request.every and not signal.door:
                # Its own samples. A line between them would blunt a waveform.
                yield signal, replace(Shape.of(signal.channel), step=True), points
            else:
                yield signal, Shape.of(signal.channel), points

    def _resampled(
        self, extract: Extract, steps: Steps, start: int, end: int
    ) -> Iterator[tuple[StoredSignal, Quantity, pl.DataFrame]]:
        grid = Grid(steps, self._request.method or "interpolate", start, end, start > self._range[0])
        resamplers: dict[tuple[str, str], tuple[StoredSignal, Resampler]] = {}
        for signal, shape, points in self._stretches(extract, start, end):
            if signal.kind == "report":
                continue
            if (key := (signal.gateway, signal.name)) not in resamplers:
                resamplers[key] = signal, Resampler(grid)
            yield from ((signal, *each) for each in resamplers[key][1].add(points, shape))
        for signal, resampler in resamplers.values():
            yield from ((signal, *each) for each in resampler.finish())

    def _label_among(self, signals: list[StoredSignal], label: str) -> str:
        """By its whole name, or by its point's alone where that is clear."""
        lines = [each for each in signals if each.kind != "report"]
        names = sorted({each.name for each in lines})
        found = [label] if label in names else sorted({each.name for each in lines if each.point == label})
        if len(found) > 1:
            raise UserError(f"--label {label!r} could be {' or '.join(map(repr, found))}. Give the whole name.")
        if not found:
            raise UserError(f"{self._store.path} has no signal {label!r} for --label. {suggest(label, names)}")
        return found[0]


def _names(signal: StoredSignal) -> list[str]:
    return [signal.name, *signal.entries]


def chosen_range(store: Store, request: Request, gateways: list[str]) -> tuple[int, int]:
    """`last` counts back from the present, so that a dead gateway's old data cannot pass for new. A replay has none."""
    start, end = as_range(request.start, request.end)
    if not request.last:
        return start, end
    if not request.end and any(each.collected for each in store.gateways()):
        return time.time_ns() // 1000 - request.last, end
    latest = (
        end if request.end else max((span.last for span in store.extract(gateways, None).spans.values()), default=0)
    )
    return latest - request.last, end


def chosen_signals(store: Store, patterns: Sequence[str] | None, known: list[StoredSignal]) -> list[str]:
    """As a gateway file's `signals`: by name, by asset or by a glob."""
    assets: dict[str, list[str]] = defaultdict(list)
    for each in known:
        assets[each.asset] += _names(each)
    names = [name for each in known for name in _names(each)]
    spelt = patterns and [name for pattern in patterns for name in assets.get(pattern, [pattern])]
    return matching(store, "signal", spelt, names)


def matching(store: Store, what: str, patterns: Sequence[str] | None, known: list[str]) -> list[str]:
    """A name that looks like a glob is first taken as written."""
    names = known if patterns is None else []
    for pattern in patterns or ():
        found = [pattern] if pattern in known else [name for name in known if fnmatchcase(name, pattern)]
        if not found:
            raise UserError(f"{store.path} has no {what} {pattern!r}. {suggest(pattern, dict.fromkeys(known))}")
        names += found
    return list(dict.fromkeys(names))
