"""Schedules a periodic input. Each deadline is a whole period after the last, so lateness never adds up.

Times are eras and ticks, or else the clock's milliseconds and their era. A class would cost a board more heap.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import LONGEST_SLEEP_MS, STALL_MS
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.shim import const, start_up

if TYPE_CHECKING:
    from swinggate.core.clock import Clock
    from swinggate.core.gateway import Gateway

    Deadline = list[int]

DUE_ERA = const(0)
DUE_TICK = const(1)
PERIOD = const(2)
SHORTEST_WITH_LULL_MS = const(40)  # of periods


@start_up
def every(period: int) -> Deadline:
    return [0, 0, period]


def schedule(due: Deadline, era: int, tick: int, multiple: int = 0) -> None:
    """Makes this time the deadline, or the first `multiple` from it on, which can allocate. `tick` may pass its era."""
    if multiple:
        tick += -((era << TICK_BITS) + tick) % multiple
    due[DUE_ERA] = era + (tick >> TICK_BITS)
    due[DUE_TICK] = tick & TICK_MASK


def lateness(due: Deadline, era: int, tick: int) -> int:
    """Negative before the deadline. Divided by the period, it is how many deadlines were missed."""
    return elapsed(era, tick, due[DUE_ERA], due[DUE_TICK])


def advance(due: Deadline, periods: int) -> None:
    ticks = periods * due[PERIOD]  # added in two parts, so that the sum is a small int
    schedule(due, due[DUE_ERA] + (ticks >> TICK_BITS), due[DUE_TICK] + (ticks & TICK_MASK))


def ms_until(due: Deadline, clock: Clock) -> int:
    """From `clock.ms`, rounded down. It saturates beyond the longest sleep."""
    ticks = elapsed(due[DUE_ERA], due[DUE_TICK], clock.era, clock.tick)
    if ticks > 1000 * LONGEST_SLEEP_MS // clock.tick_us + 1:
        return LONGEST_SLEEP_MS
    return (ticks * clock.tick_us - clock.spare_us + clock.spare_ms_us) // 1000 if ticks > 0 else 0


def leaves_lull(due: Deadline, gateway: Gateway) -> bool:
    """Whether a stall now would miss no deadline. Given time, it waits for a moment that allows for a long one."""
    clock, period = gateway.clock, due[PERIOD]
    stall = 1000 * STALL_MS // clock.tick_us
    wanted = min(period - (period >> 2), 3 * stall)
    if gateway.is_impatient:
        wanted = max(wanted // 3, stall + stall // 6 - period)
    return period >= 1000 * SHORTEST_WITH_LULL_MS // clock.tick_us and -lateness(due, clock.era, clock.tick) >= wanted
