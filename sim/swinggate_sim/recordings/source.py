"""The bytes of a recording: its own file, or a temporary one that was made from it."""

import csv
import gzip
import weakref
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from swinggate_common.errors import UserError

MAX_UNPACKED_BYTES = 4 << 30


@dataclass
class Source:
    path: Path  # as the user named it, for messages
    file: Path
    encoding: str | None = None

    def magic(self) -> bytes:
        with self.file.open("rb") as file:
            return file.read(16)

    def unpacked(self) -> "Source":
        """A recording is read more than once, so a gzip file is unpacked once."""
        copy = self._temporary(self.encoding)
        try:
            with gzip.open(self.file) as packed, copy.file.open("wb") as file:
                while piece := packed.read(1 << 22):
                    file.write(piece)
                    if file.tell() > MAX_UNPACKED_BYTES:
                        raise UserError(f"{self.path} unpacks to more than the limit of 4 GiB. Unpack it first.")
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UserError(f"{self.path} is a gzip file that is cut short or damaged. Copy it again.") from None
        return copy

    def rewritten(self, rows: Iterable[Iterable[str]]) -> "Source":
        """As text with tabs between the cells. Each row is one line, so that messages name the right one."""
        copy = self._temporary("utf-8")
        with copy.file.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            writer.writerows([" ".join(cell.splitlines()) for cell in row] for row in rows)
        return copy

    def _temporary(self, encoding: str | None) -> "Source":
        with NamedTemporaryFile(prefix="swinggate-", delete=False) as file:
            copy = Source(self.path, Path(file.name), encoding)
        weakref.finalize(copy, copy.file.unlink, missing_ok=True)
        return copy
