"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from swinggate_common.errors import UserError

SQLITE_MARK = b"SQLite format 3\0"
STANDARD_OUTPUT = Path("-")


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """As `replacing`, for an output that is written from start to end, and so may be `-`."""
    if path == STANDARD_OUTPUT:
        try:
            with open(1, "wb", closefd=False) as file:
                yield file
        except OSError as error:  # polars gives it no errno
            raise BrokenPipeError if "Broken pipe" in str(error) else error from None
    else:
        with replacing(path) as scratch, scratch.open("wb") as file:
            yield file


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path beside `path`, which takes its place and its permissions only if the block ends well."""
    if path == STANDARD_OUTPUT:
        raise UserError("this cannot be written to standard output. Give a file's name.")
    scratch = _new_scratch(path)
    if scratch is None:
        yield path
        return
    try:
        yield scratch
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path.resolve())
    finally:
        scratch.unlink(missing_ok=True)


def _new_scratch(path: Path) -> Path | None:
    """None for a device or a pipe, which cannot be replaced."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give a file's name.")
    target = path.resolve()
    if target.exists() and not target.is_file():
        return None
    scratch = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        scratch.touch()
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}. Choose another place.") from None
    return scratch


def refuse_database(path: Path | None) -> None:
    """For an output that may have any name, so that a slip of the hand cannot cost a store."""
    if path and path.is_file():
        with path.open("rb") as file:
            if file.read(len(SQLITE_MARK)) == SQLITE_MARK:
                raise UserError(f"{path} is a database, which this would destroy. Give the output another name.")


def refuse_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """No output may be one of the inputs, or another output. Each must be writable before any is replaced."""
    taken = [path.resolve() for path in inputs if path]
    for output in filter(None, outputs):
        if output.resolve() in taken:
            raise UserError(f"{output} is already read or written by this command. Give the output another name.")
        taken.append(output.resolve())
        if output != STANDARD_OUTPUT and (scratch := _new_scratch(output)):
            scratch.unlink()
