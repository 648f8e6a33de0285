"""Lets a simulated board be deployed to. It runs no `.mpy`, so it boots the plan that compiles to what it was sent."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from swinggate.outputs.receiver import RELEASES
from swinggate.startup.trial import ACTIVE
from swinggate_common.errors import UserError
from swinggate_host.deploy.identity import ARCHITECTURES, MPY_VERSION
from swinggate_host.plan.planner import Plan
from swinggate_host.release.files import release_files
from swinggate_sim.board import SimulatedBoard, profile_of
from swinggate_sim.board.filesystem import Files, Filesystem
from swinggate_sim.board.flash import Flash

VERSION = (1, 28, 0)  # of the MicroPython that it stands for
FIRST = b"the plan that the board was made with"
UNKNOWN = """WATCHDOG = True
def build(hardware):
    raise ValueError("a simulated board runs only the gateway file that it was given")
"""


def deployed_flash(plan: Plan) -> Flash:
    """As a deploy over USB leaves it. The next deploy then sends only what differs, as it would to a real board."""
    facts = plan.builder.board
    flash = Flash(facts.flash)
    files = Files(Filesystem(flash, profile_of(facts.chip).platform, lambda _: None))
    for name, content in release_files(plan, facts.architectures[0]).items():
        files[f"{RELEASES}/release-1/{name}"] = content
    files[ACTIVE] = "release-1\n"
    return flash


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
    if (path := f"{board.release}/plan.mpy") not in board.files:
        board.files[path] = FIRST
    known = {board.files.read_bytes(path): first}

    def source_of(compiled: bytes) -> tuple[str, Mapping[str, Path]]:
        if compiled not in known:
            with suppress(UserError):
                plan = latest()
                known[release_files(plan, architecture)["plan.mpy"]] = plan
        return (known[compiled].source, known[compiled].builder.plugins) if compiled in known else (UNKNOWN, {})

    board.source_of = source_of
