"""Runs recordings through a router, on the recordings' own clock."""

from collections.abc import Callable, Sequence

import numpy as np

from swinggate.core.block import HEARD_ERA, HEARD_TICK
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.core.router import Router
from swinggate_sim.feed import Feed

NEAR = 256  # rows
Limit = tuple[int, int, int]  # an arrival time; the feed that may load up to it, after those before it; its rows


def replay(
    router: Router,
    feeds: Sequence[Feed],
    on_progress: Callable[[float], None] = lambda _: None,
    before_step: Callable[[int], None] = lambda _: None,
) -> None:
    """Starts the router, delivers every row in order of arrival, and flushes. `feeds` are in plan order.

    `before_step` is told each time that the clock is about to move to.
    """
    now = min((int(feed.arrivals[0]) for feed in feeds if len(feed.arrivals)), default=0)
    router.start(now >> TICK_BITS, now & TICK_MASK)
    while waiting := [_full_at(feed, rank) for rank, feed in enumerate(feeds) if len(feed.arrivals)]:
        now, rank, count = min(waiting + [(due, len(feeds), 0) for due in _silences(feeds, router)])
        before_step(now)
        for other, feed in enumerate(feeds):
            side = "right" if other < rank else "left"
            feed.load(count if other == rank else int(np.searchsorted(feed.arrivals, now, side)))  # type: ignore[call-overload]
        router.route()
        now += rank == len(feeds)  # a silence is one tick longer than its timeout
        router.tick(now >> TICK_BITS, now & TICK_MASK)
        for feed in feeds:
            feed.refill()
        on_progress(min(feed.progress for feed in feeds))
    router.flush()


def _full_at(feed: Feed, rank: int) -> Limit:
    count = min(feed.capacity, len(feed.arrivals))
    return int(feed.arrivals[count - 1]), rank, count


def _silences(feeds: Sequence[Feed], router: Router) -> list[int]:
    """When each input's timeout next runs out. The router must be told the time then, between two blocks."""
    coming = {id(feed.block): feed.arrivals[: feed.capacity] for feed in feeds}
    times = []
    for block in router.inputs:
        if block.timeout:
            heard = [] if block.is_silent() else [(block.rows[HEARD_ERA] << TICK_BITS) + block.rows[HEARD_TICK]]
            ahead = coming.get(id(block), np.empty(0, np.int64))
            for reach in (NEAR, len(ahead)):  # where silences are many, the next is near
                arrivals = np.concatenate([np.array(heard, np.int64), ahead[:reach]])
                if len(long := np.flatnonzero(arrivals[1:] - arrivals[:-1] > block.timeout)):
                    break
            if len(arrivals):
                times.append(int(arrivals[long[0] if len(long) else -1]) + block.timeout)
    return times
