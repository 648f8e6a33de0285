"""What goes on a board: `main.py`, and a release in a folder of its own, which `ACTIVE` or `TRIAL` names."""

from swinggate_host.plan.planner import Plan
from swinggate_host.release.compiler import compile_plan
from swinggate_sim.board.layout import ACTIVE, RELEASES, TRIAL, main_source

__all__ = ["ACTIVE", "RELEASES", "TRIAL", "main_source", "release_files"]


def release_files(plan: Plan, architecture: str) -> dict[str, bytes]:
    """Files by their path within `RELEASES/<id>/`."""
    return compile_plan(plan, architecture, also=("swinggate.boot",), entry_points={"run"})
