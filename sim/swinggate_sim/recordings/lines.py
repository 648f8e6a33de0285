"""A text file as blocks of whole lines in UTF-8, so that memory does not grow with the file."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import UserError

MAX_LINE_BYTES = 1 << 20
FIRST_BLOCK_BYTES = 1 << 18
BLOCK_BYTES = 1 << 21

_WINDOWS_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949"]


class Block(NamedTuple):
    data: bytes  # every line ends in LF
    first_line: int
    line_count: int
    progress: float


def read_blocks(path: Path, encoding: str | None) -> Iterator[Block]:
    line, rest = 1, b""
    for piece, progress in _utf8_pieces(path, encoding):
        data = rest + piece
        if b"\r" in data:
            held = data.endswith(b"\r")  # its LF may open the next piece
            data = data[: len(data) - held].replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\r" * held
        _check_line_lengths(path, data, line)
        end = data.rfind(b"\n") + 1
        data, rest = data[:end], data[end:]
        if data:
            count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            yield Block(data, line, count, progress)
            line += count


def _check_line_lengths(path: Path, data: bytes, first_line: int) -> None:
    start = 0
    while len(data) - start > MAX_LINE_BYTES:
        end = data.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            line = first_line + data.count(b"\n", 0, start)
            raise UserError(f"{path}, line {line}: longer than the limit of 1 MiB. Save one row a line.")
        start = end + 1


def _utf8_pieces(path: Path, encoding: str | None) -> Iterator[tuple[bytes, float]]:
    size = path.stat().st_size
    decoder = None
    with path.open("rb") as file:
        piece = file.read(FIRST_BLOCK_BYTES)
        while piece:
            last = file.tell() >= size  # a logger may still be appending
            try:
                # Plain ASCII says nothing about the encoding, so the choice waits for the first other byte.
                if decoder is None and (encoding or not piece.isascii() or b"\0" in piece[:4]):
                    piece += file.read(0 if last else 4096)
                    encoding = encoding or _encoding_of(piece)
                    b"a".decode(encoding, "ignore")  # refuses codecs that are not for text
                    decoder = codecs.getincrementaldecoder(encoding)()
                    piece = decoder.decode(piece).removeprefix("\ufeff").encode()
                elif decoder:
                    piece = decoder.decode(piece).encode()
            except (UnicodeError, LookupError):
                raise UserError(
                    f"{path} cannot be read as {encoding} text. Name its encoding with --encoding, or save it as UTF-8."
                ) from None
            last = file.tell() >= size
            # A card pulled while writing leaves NULs at the end; DOS leaves Ctrl-Z.
            yield (piece.rstrip(b"\0\x1a") + b"\n", 1.0) if last else (piece, file.tell() / size)
            piece = b"" if last else file.read(BLOCK_BYTES)


def _encoding_of(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in data[:2]:
        return "utf-16-le" if data[0] else "utf-16-be"
    try:
        codecs.utf_8_decode(data)
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes  # few files need it, and it is slow to load

        telling = b"\n".join([line for line in data.splitlines()[:-1] or [data] if not line.isascii()][:200])
        match = from_bytes(telling, cp_isolation=_WINDOWS_CODE_PAGES).best()
        return match.encoding if match else "cp1252"
    return "utf-8"
