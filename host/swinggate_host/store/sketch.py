"""A few rows from all over a long range, found through the index alone, for a store that has no summary yet."""

import json
from collections.abc import Callable, Collection, Iterator

from swinggate_host.store.extract import IN_RANGE, Extract, TickRange
from swinggate_host.store.reader import Store
from swinggate_host.wire.stream import Rows

_FIRST_OF_EACH_SLICE = f"""
    WITH RECURSIVE found(id, ticks) AS (
        SELECT * FROM (SELECT id, ticks {IN_RANGE} ORDER BY ticks LIMIT 1)
        UNION ALL SELECT next.id, next.ticks FROM found CROSS JOIN kept next ON next.id = (
            SELECT id FROM kept WHERE channel = ?1 AND ticks > found.ticks + ?4 AND ticks < ?3 ORDER BY ticks LIMIT 1
        )
    )
    SELECT json_group_array(id) FROM found WHERE id > 0
"""


class Sketch(Extract):
    """An `Extract` of lines with one row in each `slice_us`. It misses peaks and gaps, so do not join its rows."""

    def __init__(self, store: Store, gateway: str, signals: Collection[str], slice_us: float) -> None:
        super().__init__(store.connection, [gateway], signals)
        self._slice_us = slice_us

    def _final_rows(
        self, ranges: list[TickRange], beside: dict[int, int], wanted: Callable[[tuple[int, int]], Rows]
    ) -> Iterator[Rows]:
        execute, ids = self._connection.execute, []
        for each in ranges:
            sql = "SELECT tick_us FROM channels c JOIN boots b ON b.id = c.boot WHERE c.id = ?"
            (tick_us,) = execute(sql, (each.channel,)).fetchone()
            # As one row, since each row read waits for the GIL, behind the thread that summarises.
            ids += json.loads(execute(_FIRST_OF_EACH_SLICE, (*each, int(self._slice_us / tick_us))).fetchone()[0])
        yield self._fetch("id IN (SELECT value FROM json_each(?))", json.dumps(ids))
