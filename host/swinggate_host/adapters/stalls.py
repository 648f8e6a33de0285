"""Plans how inputs get through the stalls of a gateway that writes flash."""

from collections.abc import Callable
from fractions import Fraction

from swinggate.core.adapter import STALL_MS
from swinggate.core.deadline import SHORTEST_WITH_LULL_MS
from swinggate_common.units import format_duration
from swinggate_host.model.builder import Builder

USUAL_STALL = Fraction(STALL_MS, 1000)
LONG_STALL = Fraction(45, 100)  # an erase at its slowest, the pages after it, and a pass


def if_stalled(builder: Builder, prepare: Callable[[str], None]) -> None:
    """Calls `prepare` with the input's name, once the outputs are planned, if any of them writes flash."""
    name = builder.name

    def finish(_: str) -> None:
        if "WITH_STALLS" in builder.features and not builder.target.replay:
            prepare(name)

    builder.finishers.append(finish)


def note_short_period(builder: Builder, name: str, period: Fraction) -> None:
    """For an input that the loop reads at deadlines."""
    shortest = Fraction(SHORTEST_WITH_LULL_MS, 1000)
    if period < shortest:
        builder.without_lull[name] = f"it is polled more often than every {format_duration(shortest)}"
