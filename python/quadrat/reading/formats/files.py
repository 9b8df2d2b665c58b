"""From a path to a grid of cells. The format is told from the first bytes, not from the name."""

import gzip
import zlib
from io import BytesIO
from pathlib import Path

from quadrat.base.errors import QuadratError
from quadrat.config.survey import TableSettings
from quadrat.reading.formats.grid import Grid
from quadrat.reading.formats.limits import LIMITS, within_limit
from quadrat.reading.formats.text import as_utf8, text_grid
from quadrat.reading.notes import Notes
from quadrat.reading.standards import labelled
from quadrat.reading.standards.frames import parquet_grid

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP_RATIO = 1100
"""Deflate cannot shrink anything further."""


def read_grid(path: Path, settings: TableSettings, section: str, notes: Notes) -> Grid:
    content = _content(path, section)
    if content.startswith(_WORKBOOKS):
        from quadrat.reading.formats.workbook import sheet_grid

        return sheet_grid(path.name, content, settings.sheet, section, notes)
    if settings.sheet is not None:
        raise QuadratError(f"{path.name} is not a workbook. Remove `sheet` from `{section}`.")
    if content.startswith(_PARQUET) and content.endswith(_PARQUET):
        return parquet_grid(path.name, content)
    if kind := labelled.format_of(content):
        return labelled.labelled_grid(path.name, content, kind, settings.encoding)
    content = as_utf8(path.name, content, settings.encoding, notes)
    return text_grid(path.name, content)


def _content(path: Path, section: str) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise QuadratError(f"{path} is not a file. Give the table's own path under `{section}`.")
        within_limit(path.name, path.stat().st_size, "bytes")
        content = path.read_bytes()
        if not content.startswith(_GZIP):
            return content
        if len(content) * _GZIP_RATIO > LIMITS["bytes"]:
            with gzip.open(BytesIO(content)) as unpacked:
                while unpacked.read(1 << 22):
                    within_limit(f"{path.name}, unpacked,", unpacked.tell(), "bytes")
        return gzip.decompress(content)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise QuadratError(f"{path.name} is a damaged gzip file ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise QuadratError(f"Cannot read {path}: {error.strerror}. Check the path under `{section}`.") from None
