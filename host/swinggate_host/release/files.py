"""What goes on a board: `main.py`, and a release in a folder of its own, which `ACTIVE` or `TRIAL` names."""

import os
from importlib.util import find_spec
from pathlib import Path

from swinggate.outputs.receiver import RELEASES
from swinggate_host.plan.planner import Plan
from swinggate_host.release.compiler import compile_plan, link_plan
from swinggate_host.release.source import firmware_imports

TRIAL = f"{RELEASES}/trial"  # as ACTIVE, for the next boot only


def main_source() -> str:
    spec = find_spec("swinggate_boot.main")
    assert spec and spec.origin
    return Path(spec.origin).read_text(encoding="utf-8")


def release_files(plan: Plan, architecture: str, script: str = "") -> dict[str, bytes]:
    """Files by their path within `RELEASES/<id>/`. `script` is any code but `main.py` that will use them."""
    script = f"{main_source()}\n{script}"
    if os.environ.get("SWINGGATE_TRACEBACK"):  # then the board's tracebacks have names and line numbers too
        return compile_plan(plan, architecture, tuple(firmware_imports(script)))
    return link_plan(plan, architecture, script, "rp2" if plan.builder.board.chip.startswith("rp") else "esp32")
