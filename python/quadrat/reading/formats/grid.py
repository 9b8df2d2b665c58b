"""A file as a rectangle of cells, whatever its format. Each cell is the position of its text among the words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from quadrat.reading.formats.limits import within_shape
from quadrat.reading.formats.words import Words, classify, unrounded

Cells = NDArray[np.unsignedinteger[Any]]
Block = tuple[Cells, list[Words]]
"""Some rows, with words of their own. Cells count from 1; 0 pads a row that ends early."""
T = TypeVar("T", bound=np.generic)
_CELLS_AT_ONCE = 1 << 17  # As many as stay in the processor's cache.


@dataclass(frozen=True)
class Variable:
    """What a format declares of a column."""

    label: str = ""
    levels: Mapping[str, str] = field(default_factory=dict)
    """The labels that stand in the cells, in order, with their codes."""
    type: str = ""
    """`categorical` or `numeric`."""


@dataclass(frozen=True)
class Grid:
    source: str
    """The file and sheet, as messages name them."""
    cells: Cells
    words: Words
    """The same text may be among them several times, once for each block."""
    separator: str | None
    named: bool = False
    """Whether the format itself says that the first row holds the names, and all the others data."""
    header: int | None = None
    """The row of names, in a tool's export that may have comments."""
    variables: Mapping[str, Variable] = field(default_factory=dict)
    unusable: Mapping[int, str] = field(default_factory=dict)
    """Words that cannot be taken as a species' value, and why."""


def block_of_rows(source: str, rows: Sequence[Sequence[str]]) -> Block:
    lengths = np.array([len(row) for row in rows], dtype=np.int64)
    width = int(lengths.max(initial=0))
    within_shape(source, len(rows), width, int(lengths.sum()))
    positions, words = _encoded(pa.array(list(chain.from_iterable(rows)), pa.string()))
    cells = np.zeros((len(rows), width), positions.dtype)
    cells[np.arange(width) < lengths[:, None]] = positions
    return cells, words


def block_of_columns(columns: Sequence[pa.Array]) -> Block:
    positions, words = _encoded(pa.concat_arrays(columns))
    return positions.reshape(len(columns), -1).T, words


def _encoded(texts: pa.Array) -> Block:
    # Unrounded numbers never repeat, so looking for their repeats is wasted. No shorter one has a second reading.
    long = pc.greater(pc.binary_length(texts), 12)
    numbers = unrounded(texts.filter(long).cast(pa.large_string())) if 10 * long.true_count > len(texts) else None
    encoded = (texts if numbers is None else texts.filter(pc.invert(long))).dictionary_encode()
    words, known = [classify(encoded.dictionary.cast(pa.large_string()))], len(encoded.dictionary)
    if numbers is None:
        return encoded.indices.to_numpy().astype(np.min_scalar_type(known)) + 1, words
    positions, marked = np.empty(len(texts), np.uint32), np.asarray(long)
    positions[np.flatnonzero(~marked)] = encoded.indices.to_numpy() + 1
    positions[np.flatnonzero(marked)] = np.arange(known + 1, known + 1 + len(numbers.kind))
    return positions, [*words, numbers]


def assemble(source: str, blocks: Iterable[Block], separator: str | None = None) -> Grid:
    parts: list[tuple[Cells, int]] = []
    words = [classify(pa.array([""], pa.large_string()))]
    height = width = written = known = row = 0
    for part, own in blocks:
        height, width = height + len(part), max(width, part.shape[1])
        written += int(np.count_nonzero(part))
        within_shape(source, height, width, written)
        parts.append((part, known))
        words, known = words + own, known + sum(len(each.kind) for each in own)
    cells = np.zeros((height, width), np.min_scalar_type(known + 1), order="F")
    while parts:
        part, known = parts.pop(0)
        target = cells[row : row + len(part), : part.shape[1]]
        np.add(part, known, out=target, dtype=cells.dtype, where=True if part.all() else part > 0)
        row += len(part)
    return Grid(source, cells, Words.joined(words), separator)


def strips(cells: Cells) -> Iterator[slice]:
    """Runs of columns small enough that indexing with one needs little memory."""
    step = max(1, _CELLS_AT_ONCE // max(1, len(cells)))
    return (slice(start, start + step) for start in range(0, cells.shape[1], step))


def looked_up(meanings: NDArray[T], cells: Cells) -> NDArray[T]:
    """`meanings[cells]`."""
    result = np.empty(cells.shape, meanings.dtype, order="F")
    for strip in strips(cells):
        meanings.take(cells[:, strip].T, out=result[:, strip].T, mode="clip")
    return result


def taken(array: NDArray[T], positions: Sequence[int] | NDArray[np.integer], axis: int) -> NDArray[T]:
    """Some rows or columns, without a copy when they are a run."""
    index = np.asarray(positions, dtype=np.intp)
    if len(index) and (np.diff(index) == 1).all():
        run = slice(index[0], index[-1] + 1)
        return array[:, run] if axis else array[run]
    return array[:, index] if axis else array.T[..., index].T
