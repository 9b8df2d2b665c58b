"""Typed columns as a grid of cells. Parquet is read here, and the other typed formats come through it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from quadrat.base.errors import QuadratError
from quadrat.reading.formats.grid import Block, Grid, Variable, assemble, block_of_columns, block_of_rows
from quadrat.reading.formats.limits import within_limit, within_shape
from quadrat.reading.formats.words import STORED
from quadrat.reading.names import tidy

_CELLS_AT_ONCE = 1 << 23


def spelt(column: pa.Array) -> pa.Array:
    """As text, with a null for a missing value."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        # Arrow would write a long identifier with an exponent.
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        if pc.all(whole).as_py():
            column = column.cast(pa.int64(), safe=False)
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type) or pa.types.is_dictionary(column.type):
        return pc.binary_join_element_wise(text, "", STORED)
    return text


def _block(columns: Sequence[pa.Array]) -> Block:
    return block_of_columns([spelt(column).fill_null("NA") for column in columns])


def _grid(source: str, names: Sequence[str], blocks: Iterator[Block], variables: Mapping[str, Variable]) -> Grid:
    grid = assemble(source, chain([block_of_rows(source, [names])], blocks))
    return replace(grid, named=True, variables={tidy(name): variable for name, variable in variables.items()})


def frame_grid(
    source: str, names: Sequence[str], columns: Sequence[pa.Array], variables: Mapping[str, Variable]
) -> Grid:
    if not columns:
        raise QuadratError(f"{source} is empty.")
    within_shape(source, len(columns[0]), len(columns))
    step = max(1, _CELLS_AT_ONCE // len(columns))
    blocks = (_block([column[row : row + step] for column in columns]) for row in range(0, len(columns[0]), step))
    return _grid(source, names, blocks, variables)


def parquet_grid(source: str, content: bytes) -> Grid:
    from pyarrow.parquet import ParquetFile

    def blocks() -> Iterator[Block]:
        size = 0
        for batch in file.iter_batches(batch_size=min(1 << 16, max(1, _CELLS_AT_ONCE // max(1, len(names))))):
            size += sum(column.nbytes for column in batch.columns if not pa.types.is_primitive(column.type))
            within_limit(f"{source}, unpacked,", size, "bytes")
            yield _block([batch.column(position) for position in order])

    try:
        file = ParquetFile(pa.BufferReader(content))
        schema = file.schema_arrow
        within_shape(source, file.metadata.num_rows, len(schema))
        # pandas stores its index last.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        order = sorted(range(len(schema)), key=lambda position: schema.field(position).name not in index)
        names = [schema.field(position).name for position in order]
        return _grid(source, ["" if name.startswith("__index_level_") else name for name in names], blocks(), {})
    except (pa.ArrowException, OSError) as error:
        raise QuadratError(f"{source} is not a Parquet table of plain columns ({error}). Export it again.") from None
