"""A sheet of a workbook, as rows of text."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from swinggate_common.errors import UserError, suggest

from .source import Source
from .spelling import find_name, shape
from .table import no_rows

MAX_WORKBOOK_BYTES = 1 << 30  # unpacked; a sheet is held in memory
_HEAD_ROWS = 1000


def sheet_rows(source: Source, wanted: str | None) -> Iterator[list[str]]:
    try:
        if is_zipfile(source.file):
            with ZipFile(source.file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                    raise UserError(f"{source.path} unpacks to more than the limit of 1 GiB. Save the sheet as CSV.")
        with source.file.open("rb") as file:
            return _rows(_choose(source, CalamineWorkbook.from_filelike(file), wanted))
    except (CalamineError, BadZipFile):
        raise UserError(
            f"{source.path} is a zip archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save the sheet as CSV."
        ) from None


def _choose(source: Source, book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    names = book.sheet_names
    if wanted is not None:
        for index in find_name(wanted, names) or [at for at in range(len(names)) if str(at + 1) == wanted]:
            return book.get_sheet_by_index(index, load_merged_cells=False)
        raise UserError(f"{source.path} has no sheet {wanted!r}. {suggest(wanted, names)}")
    shown = [
        book.get_sheet_by_name(each.name, load_merged_cells=False)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    sheets = [sheet for sheet in shown if _holds_readings(sheet)] or [sheet for sheet in shown if sheet.height]
    if not sheets:
        raise no_rows(source.path)
    if len(sheets) > 1:
        choices = suggest("", [sheet.name for sheet in sheets])
        raise UserError(f"{source.path} has several sheets that may hold the data. Name one with --sheet. {choices}")
    return sheets[0]


def _holds_readings(sheet: CalamineSheet) -> bool:
    """Notes and settings have a word and one value in a row. Readings have a time too."""
    rows = islice(_rows(sheet), _HEAD_ROWS)
    return sum(sum(shape(cell) not in ("text", "blank") for cell in row) > 1 for row in rows) > 1


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    if sheet.height:
        for row in sheet.iter_rows(preserve_errors=True):
            yield [*map(_text, row)]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e19 else f"{cell:.15g}"  # as a spreadsheet shows it
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return cell.value if isinstance(cell, CellError) else str(cell)
