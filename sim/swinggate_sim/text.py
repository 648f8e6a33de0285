"""Reads a small text file that a person wrote."""

from pathlib import Path

from swinggate_sim.errors import UserError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"byte {error.start + 1} is not UTF-8, which TOML must be. Save the file as UTF-8.") from None
