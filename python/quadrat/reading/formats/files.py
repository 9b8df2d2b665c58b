"""From a path to a grid of cells. The format is told from the first bytes, not from the name."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from quadrat.base.errors import QuadratError
from quadrat.config.survey import TableSettings
from quadrat.reading.formats.grid import Block, Grid, assemble, block_of_columns, block_of_rows
from quadrat.reading.formats.limits import LIMITS, within_limit, within_shape
from quadrat.reading.formats.text import as_utf8, text_grid
from quadrat.reading.formats.words import STORED
from quadrat.reading.notes import Notes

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
        return replace(assemble(path.name, _parquet_blocks(path.name, content)), named=True)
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


def _spelt(column: pa.Array) -> pa.Array:
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        text = pc.binary_join_element_wise(text, "", STORED)
    return text.fill_null("NA")


def _parquet_blocks(source: str, content: bytes) -> Iterator[Block]:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(content))
        schema = file.schema_arrow
        within_shape(source, file.metadata.num_rows, len(schema))
        # pandas stores its index last.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        order = sorted(range(len(schema)), key=lambda position: schema.field(position).name not in index)
        names = [schema.field(position).name for position in order]
        yield block_of_rows(source, [["" if name.startswith("__index_level_") else name for name in names]])
        size = 0
        # About eight million cells at a time, so that limits are checked before memory is spent.
        for batch in file.iter_batches(batch_size=min(1 << 16, max(1, (1 << 23) // max(1, len(names))))):
            size += sum(column.nbytes for column in batch.columns if not pa.types.is_primitive(column.type))
            within_limit(f"{source}, unpacked,", size, "bytes")
            yield block_of_columns([_spelt(batch.column(position)) for position in order])
    except (pa.ArrowException, OSError) as error:
        raise QuadratError(f"{source} is not a Parquet table of plain columns ({error}). Export it again.") from None
