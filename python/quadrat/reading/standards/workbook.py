"""Sheets of xlsx, xls and ods workbooks."""

from dataclasses import replace
from datetime import datetime, time
from io import BytesIO
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported, SheetTypeEnum

from quadrat.base.errors import QuadratError
from quadrat.reading.formats.grid import Grid, assemble, block_of_rows
from quadrat.reading.formats.limits import within_limit
from quadrat.reading.formats.words import NUMBER, STORED
from quadrat.reading.notes import Notes, chosen_sheet
from quadrat.reading.standards import sheet_xml
from quadrat.reading.standards.archives import ZIP, opened_zip

_APART = "\x1e"
"""A space that makes a cell's entry a word of its own."""
_UNSAVED = "is a formula with no saved value. Open the workbook in a spreadsheet, and save it again."
_MERGED = "is part of a merged number, which may be each row's value or their sum. Give each row its own."


def sheet_grid(source: str, content: bytes, sheet: str | None, section: str, notes: Notes) -> Grid:
    try:
        if not content.startswith(ZIP):
            return _grid(source, content, None, sheet, section, notes)
        with opened_zip(source, content) as archive:
            within_limit(source, sum(part.file_size for part in archive.infolist()), "bytes of workbook")
            return _grid(source, content, archive, sheet, section, notes)
    except (CalamineError, ParseError, StopIteration) as error:
        raise QuadratError(
            f"{source} is an office document, but cannot be read as a workbook ({error}). "
            "Save the table again, with no password and no stray cells far from it."
        ) from None


def _filled(book: CalamineWorkbook, archive: ZipFile | None) -> list[str]:
    def is_filled(name: str) -> bool:
        xml = sheet_xml.sheet_of(archive, name)
        return sheet_xml.is_filled(xml) if xml else book.get_sheet_by_name(name, load_merged_cells=False).height > 0

    return [own.name for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet and is_filled(own.name)]


def _grid(source: str, content: bytes, archive: ZipFile | None, sheet: str | None, section: str, notes: Notes) -> Grid:
    book = CalamineWorkbook.from_filelike(BytesIO(content))
    known = book.sheet_names if sheet is not None or len(book.sheet_names) == 1 else _filled(book, archive)
    name = chosen_sheet(source, known, sheet, section, "sheet")
    source, xml = f"{source} [{name}]", sheet_xml.sheet_of(archive, name)
    sheet_xml.refuse_stray_cells(source, xml)
    unsaved = sheet_xml.unsaved_formulas(archive, xml) if archive else []
    try:
        page = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = page.merged_cell_ranges
    except MergedCellsNotSupported:
        page = book.get_sheet_by_name(name, load_merged_cells=False)
        merged = list(sheet_xml.merged_in_ods(archive, name)) if archive else []
    last_row, last_column = page.end or (0, 0)
    within_limit(source, (last_row + 1) * (last_column + 1), "cells of a sheet")
    rows = [list(map(_spelt, row)) for row in page.to_python(skip_empty_area=False, preserve_errors=True)]

    def put(row: int, column: int, entry: str) -> None:
        rows.extend([] for _ in range(len(rows), row + 1))
        rows[row].extend([""] * (column + 1 - len(rows[row])))
        rows[row][column] = _APART + entry

    for row, column in unsaved:
        put(row, column, "NA")
    copies = []
    for (top, left), (bottom, _) in merged:
        if top < bottom and top < len(rows) and left < len(rows[top]) and rows[top][left]:
            copies += [(row, left) for row in range(top + 1, min(bottom + 1, len(rows)))]
            for row in range(top + 1, min(bottom + 1, len(rows))):
                put(row, left, rows[top][left])
    grid = assemble(source, [block_of_rows(source, rows)])
    words = list(dict.fromkeys(int(grid.cells[cell]) for cell in copies))
    notes.add(source, "interpreted", "merged cells fill every row that they span", [grid.words[at] for at in words])
    unusable = {word: _MERGED for word in words if grid.words.kind[word] == NUMBER}
    return replace(grid, unusable=unusable | {int(grid.cells[cell]): _UNSAVED for cell in unsaved})


def _spelt(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0") + STORED
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
