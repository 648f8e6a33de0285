"""A text file as blocks of whole lines in UTF-8, so that memory does not grow with the file."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from swinggate_common.errors import UserError

from .source import Source

MAX_LINE_BYTES = 1 << 20
FIRST_BLOCK_BYTES = 1 << 18
BLOCK_BYTES = 1 << 22

_LF, _CR = b"\n\r"


class LineBlock(NamedTuple):
    data: bytes  # every line ends in LF or CR LF
    first_line: int
    line_count: int
    progress: float


def read_blocks(source: Source) -> Iterator[LineBlock]:
    line, rest = 1, b""
    for data, progress in utf8_pieces(source):
        if rest:
            data = rest + data
        if b"\r" in data:
            codes = np.frombuffer(data, np.uint8)
            if (codes[1:][codes[:-1] == _CR] != _LF).any():
                data = re.sub(rb"\r(?=[^\n])", b"\n", data)
        _check_line_lengths(source.path, data, line)
        end = data.rfind(b"\n") + 1
        data, rest = data[:end], data[end:]
        if data:
            count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == _LF))
            yield LineBlock(data, line, count, progress)
            line += count


def _check_line_lengths(path: Path, data: bytes, first_line: int) -> None:
    start = 0
    while len(data) - start > MAX_LINE_BYTES:
        end = data.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            line = first_line + data.count(b"\n", 0, start)
            raise UserError(f"{path}, line {line}: longer than the limit of 1 MiB. Save one row a line.")
        start = end + 1


def utf8_pieces(source: Source) -> Iterator[tuple[bytes, float]]:
    path, encoding, decoder = source.path, source.encoding, None
    with source.file.open("rb") as file:
        size = source.file.stat().st_size  # a logger may still be appending
        while file.tell() < size:
            start = file.tell()
            piece = file.read(min(BLOCK_BYTES if start else FIRST_BLOCK_BYTES, size - start))
            if not piece:
                break
            piece += file.readline(min(FIRST_BLOCK_BYTES, size - file.tell()))
            try:
                # Plain ASCII says nothing about the encoding, so the choice waits for the first other byte.
                opening = b"" if start else piece[:4]
                if decoder is None and (encoding or not piece.isascii() or b"\0" in opening):
                    encoding = encoding or _encoding_of(path, opening, piece)
                    b"a".decode(encoding, "ignore")  # refuses codecs that are not for text
                    decoder = codecs.getincrementaldecoder(encoding)()
                if decoder and not (encoding == "utf-8" and piece.isascii()):
                    piece = decoder.decode(piece).replace("\ufeff", "").encode()
            except (UnicodeError, LookupError):
                raise _unknown_encoding(path, f"cannot be read as {encoding} text") from None
            if file.tell() >= size:
                piece = piece.rstrip(b"\0\x1a")  # NULs from a card pulled while writing; Ctrl-Z from DOS
                piece += b"" if piece.endswith(b"\n") else b"\n"
            yield piece, file.tell() / size


def _encoding_of(path: Path, opening: bytes, data: bytes) -> str:
    if opening.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in opening[:2]:
        return "utf-16-le" if opening[0] else "utf-16-be"
    try:
        codecs.utf_8_decode(data)
    except UnicodeDecodeError:
        # Detectors need prose: they take a header's `°C` for Korean. Western words have no long run of high bytes.
        if re.search(rb"[\x80-\xff]{4}", data):
            raise _unknown_encoding(path, "is neither UTF-8 nor Western Windows text") from None
        return "cp1252"
    return "utf-8"


def _unknown_encoding(path: Path, problem: str) -> UserError:
    return UserError(
        f"{path} {problem}. Name its encoding, as in --encoding cp1251, or save it as UTF-8."
        " For a log with line noise, give --encoding latin-1."
    )
