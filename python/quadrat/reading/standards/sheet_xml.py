"""What the XML of an xlsx or ods workbook says, and calamine does not. Cells are (row, column), counted from 0."""

import re
from collections.abc import Iterator
from functools import reduce
from xml.etree import ElementTree
from zipfile import ZipFile

from quadrat.base.errors import QuadratError
from quadrat.reading.formats.limits import within_limit

Cell = tuple[int, int]
_ROOMY = 5_000_000
"""Cells that calamine holds in some 200 MB. It takes room for the whole rectangle, however empty."""
_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_UNSAVED = rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>%s</v>)?</c>'
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def _column(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - 64, letters, 0) - 1


def sheet_of(archive: ZipFile | None, name: str) -> bytes:
    """Empty unless the workbook is xlsx."""
    if archive is None or "xl/workbook.xml" not in archive.namelist():
        return b""
    sheet = next(
        node
        for node in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        if node.get("name") == name
    )
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(node.attrib["Target"] for node in links if node.get("Id") == link)
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def is_filled(sheet: bytes) -> bool:
    return re.search(rb"<(\w+:)?(v|is)[ >]", sheet) is not None


def refuse_stray_cells(source: str, sheet: bytes) -> None:
    stated = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet[:5000])
    if stated and (_column(stated[1]) + 1) * int(stated[2]) <= _ROOMY:
        return
    rows: dict[int, bytes] = {}
    columns: dict[bytes, int] = {}
    for cell in _FILLED.finditer(sheet):
        rows[int(cell[2])], columns[cell[1]] = cell[1], int(cell[2])
    bottom, right = max(rows, default=0), max(columns, key=_column, default=b"")
    area = bottom * (_column(right) + 1)
    if area > max(_ROOMY, 10 * len(rows) * len(columns)):
        low = bottom / len(rows) > (_column(right) + 1) / len(columns)
        stray = f"{rows[bottom].decode()}{bottom}" if low else f"{right.decode()}{columns[right]}"
        raise QuadratError(
            f"{source} has something in {stray}, far from its table, and the empty cells between are over the limit "
            f"of {_ROOMY:,}. Delete that cell."
        )
    within_limit(source, area, "cells of a sheet")


def unsaved_formulas(archive: ZipFile, sheet: bytes) -> list[Cell]:
    """Programs write a formula with no value, or with 0 and a request to calculate everything on opening."""
    if b"<f" not in sheet:
        return []
    recalculated = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    placeholder = b"0?" if recalculated and not re.search(rb"</f><v>(?!0?<)", sheet) else b""
    return [(int(row) - 1, _column(letters)) for letters, row in re.findall(_UNSAVED % placeholder, sheet)]


def merged_in_ods(archive: ZipFile, name: str) -> Iterator[tuple[Cell, Cell]]:
    """The first and last cell of each run that is merged downwards."""
    if not re.search(rb'number-rows-spanned="(?!1")', content := archive.read("content.xml")):
        return
    table = next(
        node for node in ElementTree.fromstring(content).iter(f"{_TABLE}table") if node.get(f"{_TABLE}name") == name
    )
    row = 0
    for line in table.iter(f"{_TABLE}table-row"):
        column = 0
        for cell in line:
            if (span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                yield (row, column), (row + span - 1, column)
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        row += int(line.get(f"{_TABLE}number-rows-repeated", 1))
