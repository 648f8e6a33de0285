"""Finds the rows outside a range of time that a signal's line needs, to read within it as it does in the whole.

A line joins rows in the order produced. Times need not be in that order: a sensor's clock can step back within a boot,
and the host's between boots. So a line can come to a range many times, from either side. Wherever two successive rows
are on different sides of an edge, both are needed. All that is left out then lies between two rows on one side.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby, pairwise, takewhile
from sqlite3 import Connection
from typing import NamedTuple

from swinggate.quality import BAD
from swinggate_host.store.clock import FOREVER
from swinggate_host.wire.payload import RESTART

BEFORE, INSIDE, AFTER = range(3)
READS_ZERO = "kind = 'number' AND abs(value) <= coalesce(deviation, 0)"  # of a row in `timed_rows`


class Run(NamedTuple):
    """Rows of one channel whose ticks do not fall, so that the index has them in order. No stop is included."""

    channel: int
    first_id: int
    stop_id: int
    first_tick: int
    stop_tick: int


class _Row(NamedTuple):
    id: int
    channel: int
    value: int
    flags: int
    is_entry: bool  # of the report whose head is before it
    side: int


class Neighbours:
    """Use it within one transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._zeros: dict[tuple[int, int, int], bool] = {}
        self._steps: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for channel, *step in connection.execute("SELECT channel, id, from_ticks, to_ticks FROM time_steps"):
            self._steps[channel].append(tuple(step))
        self._tails: dict[int, list[Run]] = defaultdict(list)
        tails = connection.execute("SELECT channel, ticks, id FROM kept WHERE id < 0 ORDER BY id")
        for (channel, ticks), rows in groupby(tails, lambda row: row[:2]):  # `time_steps` has only final rows
            ids = [row[2] for row in rows]
            self._tails[channel].append(Run(channel, ids[0], ids[-1] + 1, ticks, ticks + 1))

    def of(self, ranges: Mapping[int, tuple[int, int]], live: bool, to_last_value: bool) -> dict[int, int]:
        """The channel of each id. `ranges` has the ticks wanted of each of one signal's channels, oldest first.

        `to_last_value` also reads back through gaps and zeros, as a total needs.
        """
        runs = [run for channel in ranges for run in self._final_runs(channel)]
        runs += [run for channel in ranges for run in self._tails.get(channel, ())] if live else ()
        parts = [part for run in runs for part in _cut(run, *ranges[run.channel])]
        found: list[_Row] = []
        for at, (side, next_side) in enumerate(pairwise([BEFORE, *(side for _, side in parts), AFTER])):
            if side == next_side:
                continue
            # A part may have no rows, so these can be from further off.
            earlier, later = self._rows(parts, range(at - 1, -1, -1)), self._rows(parts, range(at, len(parts)))
            last, first = next(earlier, None), next(later, None)
            if (last.side if last else BEFORE) != (first.side if first else AFTER):
                back = self._back_to_a_value if to_last_value else _back_from
                found += back(last, earlier) if last and last.side != INSIDE else ()
                found += _on_from(first, later) if first and first.side != INSIDE else ()
        return {row.id: row.channel for row in found}

    def _back_to_a_value(self, row: _Row, earlier: Iterator[_Row]) -> Iterator[_Row]:
        """With any restart since, and the first and last of each boot's zeros since."""
        yield row
        zero = None  # the earliest so far
        for previous in chain([row], earlier):
            if previous.flags & RESTART or previous.is_entry:
                yield previous
            if previous.flags & BAD or previous.is_entry:
                continue
            is_zero = self._is_zero(previous)
            if not (is_zero and zero and zero.channel == previous.channel):
                yield from filter(None, (zero, previous))
            if not is_zero:
                return
            zero = previous

    def _is_zero(self, row: _Row) -> bool:
        """A counter's zeros are mostly stored alike, so few are looked up."""
        if (key := (row.channel, row.value, row.flags)) not in self._zeros:
            sql = f"SELECT {READS_ZERO} FROM timed_rows WHERE id = ?"
            self._zeros[key] = bool(self._connection.execute(sql, (row.id,)).fetchone()[0])
        return self._zeros[key]

    def _final_runs(self, channel: int) -> Iterator[Run]:
        first_id, first_tick = 1, -FOREVER
        for step_id, from_ticks, to_ticks in self._steps.get(channel, ()):
            yield Run(channel, first_id, step_id, first_tick, from_ticks + 1)
            first_id, first_tick = step_id, to_ticks
        yield Run(channel, first_id, FOREVER, first_tick, FOREVER)

    def _rows(self, parts: Sequence[tuple[Run, int]], places: range) -> Iterator[_Row]:
        """In the order produced, or against it if the places fall."""
        order = "ASC" if places.step > 0 else "DESC"
        sql = f"""SELECT id, channel, value, flags, kind IS NOT NULL FROM kept
            WHERE channel = ? AND +id >= ? AND +id < ? AND ticks >= ? AND ticks < ?
            ORDER BY ticks {order}, id {order}"""
        for run, side in map(parts.__getitem__, places):
            yield from (_Row._make((*row, side)) for row in self._connection.execute(sql, run))


def _cut(run: Run, low: int, high: int) -> Iterator[tuple[Run, int]]:
    """Its parts on each side of a range of ticks."""
    for side, (first, stop) in enumerate(pairwise((-FOREVER, low, high, FOREVER))):
        if (first := max(first, run.first_tick)) < (stop := min(stop, run.stop_tick)):
            yield Run(*run[:3], first, stop), side


def _back_from(row: _Row, earlier: Iterator[_Row]) -> Iterator[_Row]:
    yield row
    while row.is_entry and (previous := next(earlier, None)):
        yield (row := previous)


def _on_from(row: _Row, later: Iterator[_Row]) -> Iterator[_Row]:
    yield row
    yield from takewhile(lambda each: each.is_entry, later)
