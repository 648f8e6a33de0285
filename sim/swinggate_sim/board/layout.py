"""Where `main.py` looks for the firmware."""

from importlib.util import find_spec
from pathlib import Path

from swinggate.startup.trial import ACTIVE

__all__ = ["ACTIVE", "RELEASES", "TRIAL", "main_source", "source_of"]

RELEASES = "/swinggate_releases"
TRIAL = f"{RELEASES}/trial"  # as ACTIVE, for the next boot only


def source_of(module: str) -> str:
    spec = find_spec(module)
    assert spec and spec.origin
    return Path(spec.origin).read_text(encoding="utf-8")


def main_source() -> str:
    return source_of("swinggate_boot.main")
