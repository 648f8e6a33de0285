"""Evenly spaced rows: which of them the store has changed, and what they now are."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from swinggate_host.export.resample import Grid, Resampler
from swinggate_host.export.steps import EvenSteps
from swinggate_host.forward.clock_moves import BOOT_NAME, utc_at
from swinggate_host.store import Store
from swinggate_host.store.clock import FOREVER, SECOND
from swinggate_host.store.line import Shape

ROWS_AT_ONCE = 100_000
IDS_AT_ONCE = 1_000_000
NEAR = 60  # windows. Ranges that lie this close are read together.
# A longer line is a clock that was set, as from 1970, and not a steady signal.
LONGEST_LINE = 5 * 365 * 86400 * SECOND
COLUMNS = ("time", "gateway", "signal", "unit", "value", "min", "max", "text", "quality")

Range = tuple[int, int]  # from a window's start, up to but not at another's


@dataclass
class Windows:
    """What it knows is saved as JSON. Call its methods inside `at_one_moment`."""

    every_us: int
    cursor: int = 0  # the final rows up to this id have been noticed
    tails: dict[str, int] = field(default_factory=dict)  # by boot and channel: the ticks that snapshots had reached
    finals: dict[str, dict[str, int]] = field(default_factory=dict)  # by gateway and signal: the last final row's time
    due: dict[str, dict[str, list[Range]]] = field(default_factory=dict)  # likewise: what is to be written, in order

    def needs(self) -> list[tuple[str, str, int]]:
        """For each signal, the time from which rows may be written again."""
        return [
            (gateway, name, min([self._floor(time), *(start for start, _ in self.due.get(gateway, {}).get(name, ()))]))
            for gateway, own in self.finals.items()
            for name, time in own.items()
        ]

    def notice(self, store: Store) -> None:
        """New final rows change the line from the final row before them. A snapshot only takes it further."""
        new, tails = self._new_ticks(store), {}
        for channel, boot, tick_us, gateway, name, key, tail_start, tail_end in store.query(
            f"""SELECT c.id, b.id, tick_us, gateway, name, {BOOT_NAME} || '/' || number, min(k.ticks), max(k.ticks)
            FROM boots b CROSS JOIN channels c ON c.boot = b.id
            LEFT JOIN kept k ON k.id >= -((c.id + 1) << 24) AND k.id < -(c.id << 24)
            WHERE c.kind != 'report' AND (NOT ended OR c.id >= ?) GROUP BY c.id ORDER BY c.id""",
            min(new, default=FOREVER),
        ):
            changed = []
            if channel in new:
                low, high, last = new[channel]
                changed += [self._final_before(store, channel, low), high]
                self.finals.setdefault(gateway, {})[name] = utc_at(store, boot, last * tick_us)
            if tail_end is not None:
                tails[key] = tail_end
                if changed or key not in self.tails:
                    changed += [self._final_before(store, channel, tail_start), tail_end]
                elif tail_end != self.tails[key]:
                    changed += [self.tails[key], tail_end]
            if changed:
                self.mark(gateway, name, *(utc_at(store, boot, pick(changed) * tick_us) for pick in (min, max)))
        self.tails = tails

    def range_of(self, first: int, last: int) -> Range:
        """The windows of these times, and the one after, where the row of a gap would be."""
        return self._floor(first), self._floor(last, 2)

    def mark(self, gateway: str, name: str, first: int, last: int) -> None:
        own = self.due.setdefault(gateway, {})
        merged: list[Range] = []
        for start, end in sorted([*map(tuple, own.get(name, ())), self.range_of(first, last)]):
            if merged and start <= self._floor(merged[-1][1], NEAR):
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        own[name] = merged

    def take(self, store: Store) -> pl.DataFrame:
        """The earliest of one gateway's rows that are due, with COLUMNS. They are then no longer due."""
        gateway, due = next(iter(self.due.items()))
        start = min(ranges[0][0] for ranges in due.values())
        wanted = {name: ranges[0] for name, ranges in due.items() if ranges[0][0] <= self._floor(start, NEAR)}
        stop = self._floor(start, max(2 * NEAR, ROWS_AT_ONCE // len(wanted)))
        stop = min(stop, max(end for _, end in wanted.values()))
        lines = {name: _Line(self.every_us, first, min(stop, end)) for name, (first, end) in wanted.items()}
        tables: dict[str, list[pl.DataFrame]] = defaultdict(list)
        for signal, points in store.extract([gateway], list(wanted)).stretches(start, stop):
            if signal.kind != "report" and signal.name in lines:
                tables[signal.name] += lines[signal.name].add(points, Shape.of(signal.channel))
        for name, line in lines.items():
            tables[name] += line.finish()
            if (resume := self._floor(line.resumes_at())) < wanted[name][1]:
                due[name][0] = resume, wanted[name][1]
            else:
                del due[name][0]
            if not due[name]:
                del due[name]
        if not due:
            del self.due[gateway]
        return _joined(gateway, tables)

    def _floor(self, time: int, later: int = 0) -> int:
        """The start of this time's window, or of one so many later."""
        return (time // self.every_us + later) * self.every_us

    def _new_ticks(self, store: Store) -> dict[int, tuple[int, int, int]]:
        """By channel: the least, greatest and last ticks of its rows past the cursor, which moves past them."""
        found: dict[int, tuple[int, int, int]] = {}
        sql = """SELECT channel, low, high, (SELECT ticks FROM kept WHERE id = last) FROM (
            SELECT channel, min(ticks) AS low, max(ticks) AS high, max(id) AS last FROM kept NOT INDEXED
            WHERE id > ? AND id <= ? GROUP BY channel)"""
        last_id = store.last_cursor()
        for cursor in range(self.cursor, last_id, IDS_AT_ONCE):
            for channel, low, high, last in store.query(sql, cursor, cursor + IDS_AT_ONCE):
                earlier = found.get(channel, (low, high, last))
                found[channel] = min(low, earlier[0]), max(high, earlier[1]), last
        self.cursor = last_id
        return found

    @staticmethod
    def _final_before(store: Store, channel: int, ticks: int) -> int:
        sql = "SELECT ticks FROM kept WHERE channel = ? AND ticks < ? AND +id > 0 ORDER BY ticks DESC LIMIT 1"
        return next((found for (found,) in store.query(sql, channel, ticks)), ticks)


class _Line:
    """One signal's windows from `start` to `end`, out of points that may reach further."""

    def __init__(self, every_us: int, start: int, end: int) -> None:
        self._resampler = Resampler(Grid(EvenSteps(every_us), "mean", start, end, continues=True, extremes=True))
        self._last_window, self._end = end - every_us, end
        self._last_time: int | None = None
        self._next_time = FOREVER  # of the first point past the end
        self._runs_on = False

    def add(self, points: pl.DataFrame, shape: Shape) -> Iterator[pl.DataFrame]:
        times = points["time"].to_physical().to_numpy()
        jumps = np.diff(times, prepend=times[0] if self._last_time is None else self._last_time) > LONGEST_LINE
        if jumps.any():
            flagged = points["quality"] + "|suspect_time"  # no line is drawn to such a point
            points = points.with_columns(flagged.zip_with(pl.Series(jumps), points["quality"]))
        self._last_time = int(times[-1])
        self._next_time = int(times.min(where=times >= self._end, initial=self._next_time))
        return (self._named(quantity.unit, rows) for quantity, rows in self._resampler.add(points, shape))

    def finish(self) -> Iterator[pl.DataFrame]:
        return (self._named(quantity.unit, rows) for quantity, rows in self._resampler.finish())

    def resumes_at(self) -> int:
        """When the next windows that have anything are. A gap is passed over at once, however long."""
        return self._end if self._runs_on else self._next_time

    def _named(self, unit: str, rows: pl.DataFrame) -> pl.DataFrame:
        if len(rows) and not self._runs_on:
            is_last = rows["time"].to_physical() == self._last_window
            self._runs_on = (is_last & (rows["value"].is_not_null() | rows["text"].is_not_null())).any()
        return rows.with_columns(unit=pl.lit(unit))


def _joined(gateway: str, tables: dict[str, list[pl.DataFrame]]) -> pl.DataFrame:
    """Where time stepped back, a window comes twice, and a target keeps only one: the last that has a value."""
    named = [table.with_columns(signal=pl.lit(name)) for name, own in tables.items() for table in own if len(table)]
    if not named:
        return pl.DataFrame()
    blank = pl.DataFrame(schema={"min": pl.Float64, "max": pl.Float64})
    rows = pl.concat([*named, blank], how="diagonal").with_columns(gateway=pl.lit(gateway)).select(COLUMNS)
    has_value = pl.col("value").is_not_null() | pl.col("text").is_not_null()
    return rows.sort(has_value, maintain_order=True).unique(
        ["signal", "unit", "time"], keep="last", maintain_order=True
    )
