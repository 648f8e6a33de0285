"""Opens a file by its content, since loggers name their files `.txt`, `.dat` or `.log` whatever is in them."""

import re
from pathlib import Path

from swinggate_common.errors import UserError

from .delimited import DelimitedTable
from .lines import utf8_pieces
from .options import ReadOptions
from .records import JsonTable, ParquetTable
from .serial_logs import is_serial_log, serial_table
from .source import Source
from .table import MAX_NESTING, Sheet, check_depth

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_UNREAD = {
    (_GZIP, b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY", b"7z\xbc\xaf"): "compressed. Unpack it first",
    (b"SQLite format",): "a database. Write it out with `swinggate export` first",
    (b"<?xml", b"\xef\xbb\xbf<?xml", b"<html", b"<!DOCTYPE"): "XML or a web page. Export the data as CSV",
    (b"TDSm", b"\x89HDF", b"MATLAB ", b"MDF     ", b"%PDF"): "in a binary format. Export the data as CSV",
}
_JSON = re.compile(r"(?:\s|(?:```|#|//).*)*+(?:[\[\s]*\{|\[\s*\[|\[[^\[\]\n]*,[^\[\]\n]*\],?\s*\[)")


def open_table(path: Path, options: ReadOptions) -> Sheet:
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is a folder or a pipe. Name a file: a recording is read more than once.")
    source = Source(path, path, options.encoding)
    if source.magic().startswith(_GZIP):
        source = source.unpacked()
    magic = source.magic()
    for signatures, problem in _UNREAD.items():
        if magic.startswith(signatures):
            raise UserError(f"{path} is {problem}.")
    if magic.startswith(_WORKBOOKS):
        from .workbooks import sheet_rows  # slow to load

        table: Sheet = DelimitedTable(source.rewritten(sheet_rows(source, options.sheet)), options.header_row, "\t")
        table.row_word = "row"
        return table
    _refuse(path, "--sheet", options.sheet, "a workbook")
    if magic.startswith(_PARQUET):
        return ParquetTable(source)
    piece, progress = next(utf8_pieces(source), (b"", 1))
    head = piece.decode()
    if _JSON.match(head):
        from .documents import DocumentTable, is_document

        _refuse(path, "--header-row", options.header_row, "a table")
        try:
            if options.records is not None or is_document(source, head, progress == 1):
                return DocumentTable(source, options.records)
        except RecursionError:
            check_depth(path, MAX_NESTING + 1)
        return JsonTable(source)
    _refuse(path, "--records", options.records, "JSON")
    if options.header_row is None and is_serial_log(head):
        return serial_table(source)
    return DelimitedTable(source, options.header_row)


def _refuse(path: Path, flag: str, given: object, form: str) -> None:
    if given is not None:
        raise UserError(f"{flag} is for {form}, which {path} is not. Leave it out.")
