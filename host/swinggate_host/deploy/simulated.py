"""Lets a simulated board be deployed to. It runs no `.mpy`, so it boots the plan that compiles to what it was sent."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from swinggate_common.errors import UserError
from swinggate_host.deploy.identity import ARCHITECTURES, MPY_VERSION
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import Plan, make_plan
from swinggate_host.release.files import release_files
from swinggate_sim.board import SimulatedBoard

VERSION = (1, 28, 0)  # of the MicroPython that it stands for
FIRST = b"the plan that the board was made with"
UNKNOWN = """WATCHDOG = True
def build(hardware):
    raise ValueError("a simulated board runs only the gateway file that it was given")
"""


def load_plan_of(path: Path) -> Plan:
    return make_plan(load_gateway(path))


def accept_deploys(board: SimulatedBoard, first: Plan, latest: Callable[[], Plan]) -> None:
    """`latest` is asked for when the board starts a release that it has not met."""
    facts = first.builder.board
    architecture = facts.architectures[0]
    vars(board.implementation).update(
        name="micropython",
        version=VERSION,
        _mpy=ARCHITECTURES.index(architecture) << 10 | MPY_VERSION[1] << 8 | MPY_VERSION[0],
        _machine=f"{facts.title} with {facts.chip}",
    )
    known = {FIRST: first}

    def source_of(compiled: bytes) -> tuple[str, Mapping[str, Path]]:
        if compiled not in known:
            with suppress(UserError):
                plan = latest()
                known[release_files(plan, architecture)["plan.mpy"]] = plan
        return (known[compiled].source, known[compiled].builder.plugins) if compiled in known else (UNKNOWN, {})

    board.files[f"{board.release}/plan.mpy"] = FIRST
    board.source_of = source_of
