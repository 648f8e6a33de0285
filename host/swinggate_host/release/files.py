"""What goes on a board: `main.py`, and a release in a folder of its own, which `ACTIVE` or `TRIAL` names."""

from importlib.util import find_spec
from pathlib import Path

from swinggate.outputs.receiver import RELEASES
from swinggate_host.plan.planner import Plan
from swinggate_host.release.compiler import compile_plan

TRIAL = f"{RELEASES}/trial"  # as ACTIVE, for the next boot only


def main_source() -> str:
    spec = find_spec("swinggate_boot.main")
    assert spec and spec.origin
    return Path(spec.origin).read_text(encoding="utf-8")


def release_files(plan: Plan, architecture: str) -> dict[str, bytes]:
    """Files by their path within `RELEASES/<id>/`."""
    return compile_plan(plan, architecture, also=("swinggate.boot",), entry_points={"run"})
