"""Reads a small text file that a person wrote."""

from pathlib import Path

from swinggate_common.errors import UserError


def read_text(path: Path) -> str:
    """UTF-8, or whatever else a recording may be: Windows Notepad also saves UTF-16 and ANSI."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        from swinggate_sim.recordings.lines import read_blocks  # slow to load
        from swinggate_sim.recordings.source import Source

    try:
        return b"".join(block.data for block in read_blocks(Source(path, path))).decode()
    except (UserError, UnicodeDecodeError):
        raise UserError("it is not UTF-8, UTF-16 or Western Windows text. Save it as UTF-8.") from None
