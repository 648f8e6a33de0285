"""Reads from a store what a request asks for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from fnmatch import fnmatchcase

import polars as pl

from swinggate_host.export.line import FOREVER, Shape
from swinggate_host.export.request import Request
from swinggate_host.export.resample import Grid, Resampler
from swinggate_host.export.wide import balanced, check_size, wide_rows
from swinggate_host.store import Signal, Store
from swinggate_host.store.reader import EPOCH
from swinggate_host.table import SCHEMA
from swinggate_host.writers import as_decimal
from swinggate_sim.errors import UserError, suggest

LONG_SCHEMA = pl.Schema({**SCHEMA, "gateway": pl.String()})
EXTRA_PLACES = 6  # beyond a signal's resolution
# Each signal's share of a table has a fixed cost, so many signals call for larger tables.
ROWS_A_SIGNAL, MOST_GATHERED = 20_000, 1_000_000
_LINE = ["time", "value", "text", "quality"]


class Selection:
    def __init__(self, store: Store, request: Request) -> None:
        self._store, self._request = store, request
        self.gateways = matching(store, "gateway", request.gateways, [each.name for each in store.gateways()])
        known = store.signals(self.gateways)
        names = matching(store, "signal", request.signals, [name for each in known for name in _names(each)])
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
        self._signals = {(each.gateway, each.name): each for each in known if not {*_names(each)}.isdisjoint(names)}

    def long_tables(self) -> Iterator[pl.DataFrame]:
        """With the columns of LONG_SCHEMA. Each signal's rows are in order."""
        if self._request.every is None:
            yield from self._stored(neighbours=False)
            return
        readings = 0
        for signal, table in self._resampled():
            names = {"signal": signal.name, "asset": signal.asset, "point": signal.point, "gateway": signal.gateway}
            reading = pl.int_range(readings, readings + len(table), eager=True)
            readings += len(table)
            named = table.with_columns(reading=reading, **{key: pl.lit(name) for key, name in names.items()})
            yield named.select(LONG_SCHEMA.names())

    def wide_table(self) -> pl.DataFrame:
        request = self._request
        parts: dict[str, dict[str, list[pl.DataFrame]]] = {gateway: {} for gateway in self.gateways}
        resampled = ((signal.gateway, signal.name, table) for signal, table in self._resampled())
        rows: Counter[str] = Counter()
        for gateway, name, table in resampled if request.every else self._by_signal():
            parts[gateway].setdefault(name, []).append(table)
            rows[name] += len(table)
            check_size(rows[name], len(self._names))

        # A report's own name has only its gap markers, and stands for its entries.
        signals = {name: each for each in self._signals.values() for name in each.entries or [each.name]}
        chosen = [name for each in self._names for name in self._entries(each) or [each]]
        names = list(dict.fromkeys(chosen))
        headings = _headings(names, ["time", "gateway"] if len(self.gateways) > 1 else ["time"])
        label = headings[self.label] if self.label else None
        nothing = LONG_SCHEMA.to_frame().select(_LINE)
        tables = []
        for gateway, own in parts.items() if names else ():
            points = {headings[name]: pl.concat(own.pop(name, [nothing])) for name in names}
            shapes = {headings[name]: self._shape(self._signals.get((gateway, name), signals[name])) for name in names}
            table = wide_rows(points, shapes, label, fill=not request.every)
            if len(self.gateways) > 1:
                table = table.select(table["time"], pl.lit(gateway).alias("gateway"), *table.get_columns()[1:])
            tables.append(table)
        table = pl.concat(tables, how="vertical_relaxed") if tables else nothing.select("time")
        if not request.every:
            time = pl.col("time").to_physical()
            table = table.filter(time.is_between(*self._range(), closed="left"))
        return balanced(table, label, request.seed) if label and request.balance else table

    def _entries(self, name: str) -> list[str]:
        return [entry for each in self._signals.values() if each.name == name for entry in each.entries]

    def _stored(self, neighbours: bool) -> Iterator[pl.DataFrame]:
        request = self._request
        for table in self._store.tables(self.gateways, self._names, request.start, request.end, neighbours, live=True):
            yield table.select(LONG_SCHEMA.names())

    def _by_signal(self) -> Iterator[tuple[str, str, pl.DataFrame]]:
        tables = (table.select("gateway", "signal", *_LINE) for table in self._stored(neighbours=True))
        for table in _gathered(tables, min(ROWS_A_SIGNAL * len(self._signals), MOST_GATHERED)):
            parts = table.partition_by("gateway", "signal", as_dict=True)
            for (gateway, name), part in parts.items():
                if name == self.label:
                    text = part["text"].fill_null(as_decimal(part["value"]))
                    part = part.with_columns(text=text, value=pl.lit(None, pl.Float64))
                yield gateway, name, part.select(_LINE)

    def _resampled(self) -> Iterator[tuple[Signal, pl.DataFrame]]:
        request = self._request
        assert request.every
        grid = Grid(int(request.every * 10**6), request.method or "interpolate", *self._range())
        resamplers = {
            key: Resampler(shape, grid) for key, each in self._signals.items() if (shape := self._shape(each))
        }
        for gateway, name, points in self._by_signal():
            if resampler := resamplers.get((gateway, name)):
                yield from ((self._signals[gateway, name], table) for table in resampler.add(points))
        for key, resampler in resamplers.items():
            yield from ((self._signals[key], table) for table in resampler.add(LONG_SCHEMA.to_frame(), final=True))

    def _range(self) -> tuple[int, int]:
        def microseconds(time: datetime | None, otherwise: int) -> int:
            return (time - EPOCH) // timedelta(microseconds=1) if time else otherwise

        return microseconds(self._request.start, -FOREVER), microseconds(self._request.end, FOREVER)

    def _shape(self, signal: Signal) -> Shape | None:
        if signal.kind == "report":
            return None
        if signal.kind == "text" or signal.name == self.label:
            return Shape(step=True, text=True)
        places = max(0, -int(Decimal(signal.channel.resolution).as_tuple().exponent)) + EXTRA_PLACES
        return Shape(signal.step or signal.kind == "boolean", False, signal.wrap, places)

    def _label_among(self, signals: list[Signal], label: str) -> str:
        """By its whole name, or by its point's alone where that is clear."""
        lines = [each for each in signals if each.kind != "report"]
        names = sorted({each.name for each in lines})
        found = [label] if label in names else sorted({each.name for each in lines if each.point == label})
        if len(found) > 1:
            raise UserError(f"--label {label!r} could be {' or '.join(map(repr, found))}. Give the whole name.")
        if not found:
            raise UserError(f"{self._store.path} has no signal {label!r} for --label. {suggest(label, names)}")
        return found[0]


def _gathered(tables: Iterator[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) >= rows:
            yield pl.concat(held)
            held = []
    if held:
        yield pl.concat(held)


def _names(signal: Signal) -> list[str]:
    return [signal.name, *signal.entries]


def _headings(names: list[str], reserved: list[str]) -> dict[str, str]:
    """A column's name is its signal's, with underscores added where it would clash, as SQL sees it."""
    taken, headings = set(reserved), {}
    for name in names:
        heading = name
        while heading.lower() in taken:
            heading += "_"
        taken.add(heading.lower())
        headings[name] = heading
    return headings


def matching(store: Store, what: str, patterns: Sequence[str] | None, known: list[str]) -> list[str]:
    """A name that looks like a glob is first taken as written."""
    names = known if patterns is None else []
    for pattern in patterns or ():
        found = [pattern] if pattern in known else [name for name in known if fnmatchcase(name, pattern)]
        if not found:
            raise UserError(f"{store.path} has no {what} {pattern!r}. {suggest(pattern, dict.fromkeys(known))}")
        names += found
    return list(dict.fromkeys(names))
