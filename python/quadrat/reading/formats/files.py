"""From a path to a grid of cells. The format is told from the first bytes, not from the name."""

from pathlib import Path

from quadrat.base.errors import QuadratError
from quadrat.config.survey import TableSettings
from quadrat.reading.formats.grid import Grid
from quadrat.reading.formats.limits import within_size
from quadrat.reading.formats.text import as_utf8, text_grid
from quadrat.reading.notes import Notes
from quadrat.reading.standards import archives, darwin_core, exports, frames, labelled, r_data


def content_of(path: Path, section: str) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise QuadratError(f"{path} is not a file. Give the table's own path under `{section}`.")
        with path.open("rb") as stream:
            within_size(path.name, path.stat().st_size, stream)
        return archives.unpacked(path.name, path.read_bytes())
    except OSError as error:
        raise QuadratError(f"Cannot read {path}: {error.strerror}. Check the path under `{section}`.") from None


def grid_of(source: str, content: bytes, settings: TableSettings, section: str, notes: Notes) -> Grid:
    if darwin_core.is_archive(content):
        return darwin_core.archive_grid(source, content, section)
    if content.startswith((archives.ZIP, archives.COMPOUND)):
        from quadrat.reading.standards.workbook import sheet_grid

        return exports.with_header(sheet_grid(source, content, settings.sheet, section, notes))
    if r_data.OPENING.match(content):
        return r_data.r_grid(source, content, settings, section)
    if settings.sheet is not None and not exports.SHARED.match(content):
        raise QuadratError(f"{source} is not a workbook. Remove `sheet` from `{section}`.")
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return frames.parquet_grid(source, content)
    if kind := labelled.format_of(content):
        return labelled.labelled_grid(source, content, kind, settings.encoding)
    return exports.with_header(text_grid(source, as_utf8(source, content, settings.encoding, notes)))
