"""Writes a file whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from swinggate_sim.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path beside `path`, which takes its place only if the block ends well."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give a file's name.")
    target = path.resolve()
    if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
        yield path
        return
    scratch = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        scratch.touch()
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}. Choose another place.") from None
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def refuse_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """No output may be one of the inputs, or another output."""
    taken = [path.resolve() for path in inputs if path]
    for output in filter(None, outputs):
        if output.resolve() in taken:
            raise UserError(f"{output} is already read or written by this command. Give the output another name.")
        taken.append(output.resolve())
