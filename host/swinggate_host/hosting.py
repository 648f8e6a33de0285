"""Hosts the router in a CPython program. `swinggate.hosting.Host` has the methods."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from swinggate.hosting import Host
from swinggate.maths.integers import SMALL
from swinggate.ports import Port
from swinggate_common.errors import UserError
from swinggate_host.gateway_file import load_gateway
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import Plan, make_plan
from swinggate_sim.loading import load_plan

LONGEST_STEP_US = SMALL // 2


class DesktopHost(Host):
    """A board's counter wraps in 18 minutes. This one catches up in shorter steps, so a program may sleep for days."""

    def __init__(self, plan: Plan, clock: Callable[[], float], machine: Any, console: Port | None) -> None:
        self.seconds = clock
        self.began = clock()
        self.told_us = 0
        build = load_plan(plan.source, plan.builder.plugins)["build"]
        super().__init__(build, lambda: self.told_us & SMALL, machine, console)

    def _advance(self) -> None:
        now = round((self.seconds() - self.began) * 10**6)
        while self.told_us < now:
            self.told_us = min(now, self.told_us + LONGEST_STEP_US)
            self.gateway.clock.read()
        super()._advance()


def host_gateway(
    path: str | Path, clock: Callable[[], float] = time.monotonic, machine: Any = None, console: Port | None = None
) -> Host:
    """Plans a gateway file and starts it. `clock` gives seconds. Raises UserError for a mistake in the file."""
    gateway = load_gateway(Path(path))
    for entry in gateway.entries:
        if (
            entry.role in ("input", "output")
            and entry.settings.type not in ("external", "plugin")
            and not entry.implied
        ):
            needed, given = (
                ("console", console) if getattr(entry.settings, "port", "") == "usb" else ("machine", machine)
            )
            if given is None:
                raise UserError(f"{path}: {entry.key}: this needs a board. Remove the table, or pass `{needed}`.")
    return DesktopHost(make_plan(gateway, Target(hosted=True)), clock, machine, console)
