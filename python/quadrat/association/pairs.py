"""Values for every pair of species, in the order (0, 1), (0, 2), ..., (1, 2), ..., and their tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats


class Estimates(NamedTuple):
    """Pairwise correlations with what is known of their sampling error. NaN marks a pair without an estimate."""

    estimate: Floats
    lower: Floats
    upper: Floats
    p_value: Floats
    variance: Floats
    score_correlation: Floats
    """The correlation of the expected latent values: for presences, Pearson's of the 0/1 columns."""
    overlap: Floats
    """The number of sites at which both species were observed."""
    information: Floats
    """For each species, the sum of squares of its expected latent values; zero if it has no correlations."""
    sites: int


def above_diagonal(size: int) -> Flags:
    """The mask that picks the pairs, in order, from a square matrix."""
    return np.less.outer(np.arange(size), np.arange(size))


def square(values: Floats, size: int, diagonal: float) -> Floats:
    """The symmetric matrix with a value for each pair."""
    matrix, above = np.full((size, size), diagonal, dtype=float), above_diagonal(size)
    matrix[above] = values
    matrix.T[above] = values
    return matrix


def matrix_table(species: pd.Index, estimates: Floats) -> pd.DataFrame:
    matrix = square(estimates, len(species), 1.0)
    return pd.DataFrame(matrix, index=species.rename("species"), columns=species.rename(None), copy=False)


def strongest_first(pairs: pd.DataFrame) -> pd.DataFrame:
    """The selected pairs and then the others, each by the size of the estimate."""
    return pairs.iloc[np.lexsort((-pairs["estimate"].abs(), ~pairs["selected"].to_numpy(dtype=bool)))]


def pair_table(species: pd.Index, **columns: object) -> pd.DataFrame:
    sources, targets = above_diagonal(len(species)).nonzero()
    return pd.DataFrame({"source": species.take(sources), "target": species.take(targets), **columns}, copy=False)
