"""Raises the doors' deviation as a link's room fills, and lowers it again as that empties."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.features import WITH_SPOOL
from swinggate.outputs.encoder_state import LENGTH
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.actions.door import Door
    from swinggate.outputs.link import Link

_STEPS = const(48)


def widen(link: Link, doors: tuple[Door, ...], widest: int, is_stuck: bool) -> None:
    """A level for each 24th of the room that fills, so most of it is left for the widest. Down comes later."""
    used, size = link.queue.used + link.encoder.state[LENGTH], link.queue.size
    if WITH_SPOOL and (spool := link.spool) and spool.files.size and not spool.failures:
        used, size = used + spool.backlog, size + spool.files.size
    filled = used // (size // _STEPS)
    if not is_stuck:
        filled -= _STEPS // 2  # frames in flight are no backlog
    level = link.level
    if level < widest and filled >= 2 * level + 2:
        level += 1
    elif level and filled < 2 * level - 1:
        level -= 1
    if level != link.level:
        link.level = level
        for door in doors:
            link.router.flush_adapter(door)  # so that a failure is the door's, and not the link's
            door.widen(level)
