"""A cache of the rows that give each line its shape, so that a year is drawn as quickly as an hour.

The store's ids are cut into blocks. A *tile* is one channel's rows of one block, thinned; four tiles, thinned again,
make one of the next level. Tiles hold rows as they are stored, in ticks, so a clock correction leaves them right, and a
backlog is only more blocks. A checksum of each block shows when rows have been deleted.
"""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from swinggate.quality import BAD
from swinggate_host.store import database
from swinggate_host.store.extract import Extract, TickRange
from swinggate_host.store.reader import Store
from swinggate_host.wire.description import Channel
from swinggate_host.wire.payload import CHANNEL, FLAGS, SERIAL, TICKS
from swinggate_host.wire.stream import NO_ROWS, Rows
from swinggate_host.wire.table import levels_of, steps_of

BLOCK = 1 << 16  # ids
FAN_OUT = 4
SLICES = 400  # at most, in a tile
MOST_MARKERS = 500  # a tile keeps every gap, up to this many
MOST_BEHIND = 2  # whole blocks that may be read from the store for want of their tiles
TABLES = """
    CREATE TABLE IF NOT EXISTS source (id TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS blocks (block INTEGER PRIMARY KEY, checksum INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS tiles (
        level, block, channel, first_ticks, last_ticks, slice, has_every_gap, rows, UNIQUE (level, block, channel)
    );
    CREATE INDEX IF NOT EXISTS tiles_by_time ON tiles (channel, last_ticks, first_ticks, level, block, slice);
"""
TILE_FORMAT = 1  # a change to how tiles are made needs a new one


class Tile(NamedTuple):
    """Rows of one channel, in the order produced."""

    rows: Rows
    slice: int = 0  # ticks; 0 while it has every row
    has_every_gap: bool = True

    @classmethod
    def joined(cls, tiles: list[Self]) -> Self:
        rows = np.concatenate([NO_ROWS, *(each.rows for each in tiles)])
        rows = rows[np.unique(rows[:, SERIAL], return_index=True)[1]]
        return cls(rows, max((each.slice for each in tiles), default=0), all(each.has_every_gap for each in tiles))

    @classmethod
    def unpacked(cls, content: bytes, slice_ticks: int, has_every_gap: bool) -> Self:
        rises = np.frombuffer(zlib.decompress(content), "<i8").reshape(NO_ROWS.shape[1], -1)
        return cls(rises.cumsum(axis=1).T, slice_ticks, bool(has_every_gap))

    def packed(self) -> bytes:
        return zlib.compress(np.diff(self.rows.T, prepend=0).astype("<i8").tobytes(), 1)

    def thinned(self, channel: Channel, least_ticks: float) -> Self:
        """The first, last, lowest, highest and widest row of each slice, and gap markers with the rows beside them.

        A slice is a power of two, so that those of two levels nest.
        """
        rows = self.rows
        if len(rows) <= 4 * SLICES:
            return self
        shift = int(least_ticks).bit_length()
        starts = np.append(0, np.flatnonzero(np.diff(rows[:, TICKS] >> shift)) + 1)
        is_marker, values = rows[:, FLAGS] & BAD != 0, steps_of(channel, rows).astype(float)

        def greatest(column: np.ndarray) -> np.ndarray:
            peaks = np.repeat(np.maximum.reduceat(column, starts), np.diff(starts, append=len(rows)))
            found = np.flatnonzero(column == peaks)
            return found[np.searchsorted(found, starts)]

        markers = np.flatnonzero(is_marker)
        has_every_gap = len(markers) <= MOST_MARKERS
        if not has_every_gap:
            markers = np.intersect1d(markers, greatest(is_marker))
        keep = np.zeros(len(rows) + 1, bool)
        keep[starts] = keep[starts[1:] - 1] = keep[len(rows) - 1] = True
        keep[markers - 1] = keep[markers] = keep[markers + 1] = True
        for column in (values, -values, levels_of(rows)):
            keep[greatest(np.where(is_marker, -np.inf, column))] = True
        return type(self)(rows[keep[:-1]], max(self.slice, 1 << shift), self.has_every_gap and has_every_gap)


class Summary:
    """The cache's file, which may be deleted whenever no program has it open. It never writes to the store."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def opened(self) -> Iterator[sqlite3.Connection]:
        """In a transaction, which is committed if all goes well."""
        with database.explained(self.path):
            connection = database.connect(self.path, "mode=rwc")
            try:
                connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {TABLES} BEGIN")
                yield connection
                connection.commit()
            finally:
                connection.close()

    def progress(self, store: Store) -> float:
        """The share of the store that has tiles, or 1 if that is enough for an `Overview`."""
        with self.opened() as cache:
            built, whole = _built(cache, store), store.last_cursor() // BLOCK
        return 1 if whole - built <= MOST_BEHIND else built / whole

    def extend(self, store: Store) -> bool:
        """Summarises the next whole block, if there is one."""
        with self.opened() as cache, store.at_one_moment():
            if (block := _built(cache, store)) >= store.last_cursor() // BLOCK:
                return False
            if not block:
                for table in ("source", "blocks", "tiles"):
                    cache.execute(f"DELETE FROM {table}")
                cache.execute("INSERT INTO source VALUES (?)", (_source(store),))
            _Tiler(store.connection).summarise(cache, block, block + 1)
        return True

    def mend(self, store: Store, turn: int) -> bool:
        """Checks one block, and each in turn. Returns whether rows had gone from it."""
        with self.opened() as cache, store.at_one_moment():
            if not (built := _built(cache, store)):
                return False
            block, tiler = turn % built, _Tiler(store.connection)
            if cache.execute("SELECT 1 FROM blocks WHERE (block, checksum) = (?, ?)", tiler.checked(block)).fetchone():
                return False
            tiler.summarise(cache, block, built)
        return True


def _source(store: Store) -> str:
    return f"{store.id} {TILE_FORMAT} {BLOCK}"


def _built(cache: sqlite3.Connection, store: Store) -> int:
    """The blocks that have tiles. None count if they are of another store, or of a later copy of this one."""
    sql = "SELECT coalesce(max(block) + 1, 0) FROM blocks, source WHERE id = ?"
    built: int = cache.execute(sql, (_source(store),)).fetchone()[0]
    return built if built <= store.last_cursor() // BLOCK else 0


def _ids(block: int) -> tuple[int, int]:
    """The one before it, and its last."""
    return block * BLOCK, (block + 1) * BLOCK


def _by_channel(rows: Rows) -> Iterator[tuple[int, Rows]]:
    rows = rows[np.argsort(rows[:, CHANNEL], kind="stable")]
    channels, starts = np.unique(rows[:, CHANNEL], return_index=True)
    return zip(channels.tolist(), np.split(rows, starts[1:]), strict=False)


class _Tiler(Extract):
    def checked(self, block: int) -> tuple[int, int]:
        sql = "SELECT coalesce(sum((ticks + value & 65535) + 1), 0) FROM kept WHERE id > ? AND id <= ?"
        return block, self._connection.execute(sql, _ids(block)).fetchone()[0]

    def summarise(self, cache: sqlite3.Connection, block: int, built: int) -> None:
        """Makes a block's tiles, and those above them that are whole once so many blocks are built."""
        cache.execute("INSERT OR REPLACE INTO blocks VALUES (?, ?)", self.checked(block))
        parts = {own: [Tile(rows)] for own, rows in _by_channel(self._fetch("id > ? AND id <= ?", *_ids(block)))}
        level = 0
        while True:
            cache.execute("DELETE FROM tiles WHERE level = ? AND block = ?", (level, block))
            for channel, tiles in parts.items():
                if (about := self._about(channel)) and about[0].kind != "report":  # whose rows are added up, not drawn
                    tile = Tile.joined(tiles)
                    first, last = int(tile.rows[:, TICKS].min()), int(tile.rows[:, TICKS].max())
                    tile = tile.thinned(about[0], (last - first) / SLICES)
                    row = level, block, channel, first, last, tile.slice, tile.has_every_gap, tile.packed()
                    cache.execute("INSERT INTO tiles VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
            level, block = level + 1, block // FAN_OUT
            if (block + 1) * FAN_OUT**level > built:
                return
            parts = defaultdict(list)
            for channel, *packed in cache.execute(
                "SELECT channel, rows, slice, has_every_gap FROM tiles WHERE level = ? AND block >= ? AND block < ?",
                (level - 1, block * FAN_OUT, (block + 1) * FAN_OUT),
            ):
                parts[channel].append(Tile.unpacked(*packed))

    def _about(self, channel: int) -> tuple[Channel, int] | None:
        """Its description and its tick in microseconds, unless its boot has been pruned."""
        found = self._connection.execute("SELECT boot, number FROM channels WHERE id = ?", (channel,)).fetchone()
        if not found:
            return None
        description = self._described(found[0])[0]
        return description.channels[found[1]], description.tick_ns // 1000


class Overview(_Tiler):
    """An `Extract` of lines, not reports, that leaves out the rows which would not show in slices of `slice_us`."""

    def __init__(
        self, store: Store, gateway: str, signals: Collection[str], cache: sqlite3.Connection, slice_us: float
    ) -> None:
        super().__init__(store.connection, [gateway], signals)
        self._cache, self._slice_us = cache, slice_us
        self._built = _built(cache, store)
        self._untiled = range(self._built, store.last_cursor() // BLOCK + 1)
        self.slices_us: dict[str, int] = {}  # of the signals that were thinned
        self.lacking_gaps: set[str] = set()

    def _final_rows(
        self, ranges: list[TickRange], beside: dict[int, int], wanted: Callable[[tuple[int, int]], Rows]
    ) -> Iterator[Rows]:
        parts: dict[int, list[Tile]] = defaultdict(list)
        blocks, abouts = set(self._untiled), {}
        for each in ranges:
            if about := self._about(each.channel):
                abouts[each.channel] = about
                parts[each.channel] += self._tiles(each, self._slice_us / about[1], blocks)
        for block in blocks:
            for channel, rows in _by_channel(wanted(_ids(block))):
                parts[channel].append(Tile(rows))
        found = [Tile(wanted((row - 1, row))) for row in beside if row > 0]
        for channel, (description, tick_us) in abouts.items():
            tile = Tile.joined(parts[channel]).thinned(description, self._slice_us / tick_us / 2)
            found.append(tile)
            if tile.slice:
                self.slices_us[description.name] = max(self.slices_us.get(description.name, 0), tile.slice * tick_us)
            if not tile.has_every_gap:
                self.lacking_gaps.add(description.name)
        yield Tile.joined(found).rows

    def _tiles(self, wanted: TickRange, slice_ticks: float, too_coarse: set[int]) -> Iterator[Tile]:
        """The fewest that are fine enough. It adds the blocks that have none such to `too_coarse`."""
        if not self._built:
            return
        # What `prune` has removed must not show while its blocks await mending.
        sql = "SELECT max(?2, coalesce(min(ticks), ?3)) FROM kept WHERE channel = ?1"
        (low,) = self._connection.execute(sql, wanted).fetchone()
        sql = "SELECT rowid, level, block, slice FROM tiles WHERE channel = ? AND last_ticks >= ? AND first_ticks < ?"
        covered: set[int] = set()
        for tile_id, level, block, length in self._cache.execute(
            f"{sql} ORDER BY level DESC", (wanted.channel, low, wanted.high)
        ).fetchall():
            if (first := block * FAN_OUT**level) in covered:
                continue
            if length <= slice_ticks:
                covered.update(range(first, first + FAN_OUT**level))
                packed = self._cache.execute("SELECT rows, slice, has_every_gap FROM tiles WHERE rowid = ?", (tile_id,))
                tile = Tile.unpacked(*packed.fetchone())
                yield tile._replace(rows=tile.rows[(tile.rows[:, TICKS] >= low) & (tile.rows[:, TICKS] < wanted.high)])
            elif not level:
                too_coarse.add(block)
