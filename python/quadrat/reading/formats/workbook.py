"""Sheets of xlsx, xls and ods workbooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from io import BytesIO
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported, SheetTypeEnum

from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.reading.formats.grid import Grid, assemble, block_of_rows
from quadrat.reading.formats.limits import within_limit
from quadrat.reading.formats.words import STORED
from quadrat.reading.names import find
from quadrat.reading.notes import Notes, Question


@contextmanager
def _opened(source: str, content: bytes) -> Iterator[CalamineWorkbook]:
    try:
        if content.startswith(b"PK"):
            within_limit(
                source, sum(part.file_size for part in ZipFile(BytesIO(content)).infolist()), "bytes of workbook"
            )
        yield CalamineWorkbook.from_filelike(BytesIO(content))
    except (CalamineError, BadZipFile) as error:
        raise QuadratError(
            f"{source} cannot be read as a workbook ({error}). If it is an archive, unpack it; "
            "otherwise save the table again, with no password and no stray cells far from it."
        ) from None


def _filled(book: CalamineWorkbook) -> list[str]:
    sheets = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return [name for name in sheets if book.get_sheet_by_name(name, load_merged_cells=False).height]


def sheet_grid(source: str, content: bytes, sheet: str | None, section: str, notes: Notes) -> Grid:
    with _opened(source, content) as book:
        names = book.sheet_names if sheet is not None or len(book.sheet_names) == 1 else _filled(book)
        if sheet is None and len(names) > 1:
            answers = {f"for sheet {number}": {"sheet": name} for number, name in enumerate(names[:12], 1)}
            raise Question(f"{source} has {len(names)} sheets: {listing(names)}.", section, answers)
        if not names:
            raise QuadratError(f"{source} is empty.")
        if (position := 0 if sheet is None else find(sheet, names)) is None:
            raise QuadratError(f"{source} has no sheet '{sheet}'. {suggestion(sheet, names)}")
        page = book.get_sheet_by_name(names[position], load_merged_cells=True)
        source = f"{source} [{names[position]}]"
        last_row, last_column = page.end or (0, 0)
        # Every cell of the sheet's rectangle takes some ten bytes, even when it is empty.
        within_limit(source, 10 * (last_row + 1) * (last_column + 1), "bytes of workbook")
        rows = [list(map(_spelt, row)) for row in page.to_python(skip_empty_area=False, preserve_errors=True)]
        try:
            merged = page.merged_cell_ranges
        except MergedCellsNotSupported:
            merged = []
    filled = []
    for (top, left), (bottom, right) in merged:
        # A label merged down the side of several rows belongs to each. A merged number might be their sum.
        if left == right and top < len(rows) and left < len(rows[top]) and any(map(str.isalpha, rows[top][left])):
            filled.append(rows[top][left])
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    notes.add(source, "interpreted", "merged cells give their label to every row that they span", filled)
    return assemble(source, [block_of_rows(source, rows)])


def _spelt(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0") + STORED
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
