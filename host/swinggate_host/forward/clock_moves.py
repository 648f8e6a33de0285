"""Notices when a clock correction has moved times that may have been sent."""

from itertools import groupby
from typing import NamedTuple

from swinggate_host.store import Store
from swinggate_host.store.clock import SECOND, SMALLEST_STEP
from swinggate_host.store.prune import pruned_before

# A boot's id can change, and this cannot.
BOOT_NAME = "printf('%s/%s/%d/%d', gateway, hex(unique_id), b.boot, seed)"
TimeMarks = dict[str, list[tuple[int, int]]]  # by boot: some of the board's times, rising, each with its UTC


class Move(NamedTuple):
    """Each range includes both its ends."""

    gateway: str
    old: tuple[int, int]
    new: tuple[int, int]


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
    for name, old in marks.items():
        for boot, gateway in store.query(f"SELECT id, gateway FROM boots b WHERE {BOOT_NAME} = ?", name):
            times = [(utc_us, utc_at(store, boot, board_us)) for board_us, utc_us in old]
            for has_moved, run in groupby(enumerate(times), lambda mark: abs(mark[1][1] - mark[1][0]) >= SMALLEST_STEP):
                if has_moved:
                    places = [at for at, _ in run]
                    (was, start), (was_last, end) = times[max(0, places[0] - 1)], times[: places[-1] + 2][-1]
                    # What has been pruned cannot be sent again, so it is better left where it is.
                    if (lacking := max(0, pruned_before(store) - start)) <= end - start:
                        moves.append(Move(gateway, (was + lacking, was_last), (start + lacking, end)))
    return moves
