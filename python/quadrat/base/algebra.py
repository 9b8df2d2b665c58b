"""Groups of rows, and the spaces that columns span."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from quadrat.base.arrays import Flags, Floats, Integers

ROUNDING = 1e-7
"""What is left of a column of length one counts as nothing below this: the root of a sum of squares' precision."""


def numbered(*labels: Integers | Flags) -> Integers:
    """Number the combinations of these labels from zero, in sorted order."""
    combined = np.zeros(len(labels[0]), dtype=np.int64)
    for label in labels:
        combined = np.unique(combined * (int(label.max()) + 1) + label, return_inverse=True)[1]
    return combined


def alike_rows(matrix: Floats) -> Integers:
    """Number the rows that differ by more than rounding."""
    spread = np.ptp(matrix, axis=0)
    scaled = ((matrix - matrix.min(axis=0))[:, spread > 0] / spread[spread > 0]).round(9)
    order = np.lexsort(scaled.T) if scaled.size else np.arange(len(matrix))
    numbers = np.zeros(len(matrix), dtype=np.int64)
    numbers[order[1:]] = np.diff(scaled[order], axis=0).any(axis=1).cumsum()
    return numbers


def count(groups: Integers) -> int:
    return int(groups.max()) + 1


def inside(groups: Integers, outer: Integers) -> bool:
    """Whether each of the `groups` lies within one of the `outer` ones."""
    return bool((outer[first_of(groups)][groups] == outer).all())


def first_of(groups: Integers) -> Integers:
    """A row of each group."""
    rows = np.zeros(count(groups), dtype=np.int64)
    rows[groups[::-1]] = np.arange(len(groups))[::-1]
    return rows


def sums(values: Floats, groups: Integers) -> Floats:
    """Of each group's rows. Groups are numbered from zero, without gaps."""
    sizes = np.bincount(groups)
    return np.add.reduceat(values[np.argsort(groups, kind="stable")], sizes.cumsum() - sizes)


def means(values: Floats, groups: Integers, weights: Floats | None = None) -> Floats:
    weights = np.ones(len(groups)) if weights is None else weights
    return np.asarray(sums(values * weights[:, None], groups) / np.bincount(groups, weights)[:, None])


def row_means(table: Floats, weights: Floats) -> Floats:
    """Each row's weighted mean over the cells that are not NaN, and zero if there are none."""
    total = weights.sum(axis=1, where=~np.isnan(table))
    return np.asarray(np.nansum(table * weights, axis=1) / np.where(total > 0, total, 1))


def column_medians(table: Floats) -> Floats:
    """Over the cells that are not NaN, and NaN if there are none."""
    ordered = np.sort(np.vstack([table, np.full(table.shape[1], np.nan)]), axis=0)
    known, columns = np.count_nonzero(~np.isnan(table), axis=0), np.arange(table.shape[1])
    return np.asarray((ordered[(known - 1) // 2, columns] + ordered[known // 2, columns]) / 2)


def orthonormal(columns: Floats) -> Floats:
    """A basis of what is left of columns that had length one."""
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, lengths > ROUNDING])


def in_order(design: Floats) -> Floats:
    """Orthonormal columns that span, one by one, what those of a design of full rank do."""
    # Centring first keeps a covariate such as a date, whose spread is small beside its size.
    return np.asarray(np.linalg.qr(np.hstack([design[:, :1], design[:, 1:] - design[:, 1:].mean(axis=0)])).Q)


def without(basis: Floats, columns: Floats) -> Floats:
    """The residuals from an orthonormal basis."""
    return columns - basis @ (basis.T @ columns)


_libraries = cache(ThreadpoolController)


@contextmanager
def serial_algebra() -> Iterator[None]:
    """Hold BLAS to one thread. Its rounding depends on how many it has, and idle ones take the core's processors."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield
