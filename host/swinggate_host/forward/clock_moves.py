"""Notices when a clock correction has moved times that may have been sent."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from swinggate_host.store import Store
from swinggate_host.store.clock import BEGINNING, SECOND, SMALLEST_STEP
from swinggate_host.store.ledger import WAS_ACKED
from swinggate_host.store.prune import pruned_before
from swinggate_host.wire.payload import LOST

# A boot's id can change, and this cannot.
BOOT_NAME = "printf('%s/%s/%d/%d', gateway, hex(unique_id), b.boot, seed)"
TimeMarks = dict[str, list[tuple[int, int]]]  # by boot: some of the board's times, rising, each with its UTC


class Move(NamedTuple):
    """Each range includes both its ends."""

    gateway: str
    old: tuple[int, int]
    new: tuple[int, int]

    @property
    def old_points(self) -> tuple[int, int]:
        """A point's time may have been refined a little between its sending and the last marks."""
        return self.old[0] - SMALLEST_STEP, self.old[1] + SMALLEST_STEP


def utc_at(store: Store, boot: int, board_us: int) -> int:
    sql = """SELECT utc_us + CAST((?2 - board_us) * rate AS INTEGER) FROM clock
        WHERE boot = ?1 AND from_us <= ?2 ORDER BY from_us DESC LIMIT 1"""
    return int(store.query(sql, boot, board_us)[0][0])


def time_marks(store: Store) -> TimeMarks:
    """Of the boots whose times can still change. A correction moves the latest times, so marks are closest there."""
    marks = {}
    for boot, name, first, last in store.query(
        f"""SELECT b.id, {BOOT_NAME}, min((SELECT min(ticks) FROM kept WHERE channel = c.id)) * tick_us AS first,
            max((SELECT max(ticks) FROM kept WHERE channel = c.id)) * tick_us
        FROM boots b CROSS JOIN channels c ON c.boot = b.id WHERE NOT ended GROUP BY b.id HAVING first IS NOT NULL"""
    ):
        between = (last - (SECOND << power) for power in range(((last - first) // SECOND).bit_length()))
        marks[name] = [(board_us, utc_at(store, boot, board_us)) for board_us in sorted({first, *between, last})]
    return marks


def moves_since(store: Store, marks: TimeMarks) -> list[Move]:
    moves = []
    for name, own in marks.items():
        for boot, gateway in store.query(f"SELECT id, gateway FROM boots b WHERE {BOOT_NAME} = ?", name):
            old, new = [utc_us for _, utc_us in own], [utc_at(store, boot, board_us) for board_us, _ in own]
            moved = np.abs(np.subtract(new, old)) >= SMALLEST_STEP
            for has_moved, run in groupby(range(len(own)), moved.item):
                if has_moved:
                    places = list(run)
                    first, last = max(0, places[0] - 1), min(len(own) - 1, places[-1] + 1)
                    if (start := max(new[first], _complete_from(store, boot))) <= new[last]:
                        was = round(float(np.interp(start, new, old)))
                        moves.append(Move(gateway, (was, old[last]), (start, new[last])))
    return moves


def _complete_from(store: Store, boot: int) -> int:
    """Before this time, a target may have rows that were since pruned, or went through another store.

    They cannot be sent again, so they are better left where they are.
    """
    ((board_us,),) = store.query(
        """SELECT max(coalesce(
            (SELECT min(ticks) FROM kept WHERE channel = c.id AND ticks > m.ticks AND +id > 0) * tick_us,
            (SELECT min(board_us) FROM syncs WHERE boot = b.id)))
        FROM boots b CROSS JOIN channels c ON c.boot = b.id
        CROSS JOIN kept m INDEXED BY kept_gaps ON m.channel = c.id AND m.flags & 1 AND m.id > 0
        WHERE b.id = ? AND m.flags & ? AND (m.flags & ? OR m.ticks <= 0)""",
        boot,
        LOST,
        WAS_ACKED,
    )
    return max(pruned_before(store), BEGINNING if board_us is None else utc_at(store, boot, board_us))
