"""Values for every pair of species, in the order (0, 1), (0, 2), ..., (1, 2), ..., and their tables."""

from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.multiplicity import NORMAL_975

Cell = TypeVar("Cell", bound=np.generic)


class Estimates(NamedTuple):
    """Pairwise correlations with what is known of their sampling error. NaN marks a pair without an estimate."""

    estimate: Floats
    lower: Floats
    upper: Floats
    p_value: Floats
    variance: Floats
    """The squared estimate over its test statistic."""
    overlap: Floats
    """The number of sites at which both species were observed."""
    information: Floats
    """For each species, the sum of squares of its expected latent values; zero if it has no correlations."""
    sites: int
    observations: float
    """The independent sites that a typical pair's overlap is worth."""

    @property
    def kept(self) -> Floats:
        """The share of the information in each species' latent values that the data keep."""
        return np.asarray((self.information / self.sites).clip(max=1))

    @property
    def errors(self) -> Floats:
        """The standard errors that give the intervals their widths."""
        return (self.upper - self.lower) / (2 * NORMAL_975)

    @property
    def paired(self) -> Flags:
        """The species that have an estimate with any other."""
        return np.asarray(square(~np.isnan(self.estimate), len(self.information), False).any(axis=1))

    def among(self, species: Integers) -> "Estimates":
        """Of some of the species, in their order."""
        if len(species) == len(self.information):
            return self
        first, second = (species[own] for own in np.triu_indices(len(species), 1))
        rows = places(first, second, len(self.information))
        of_pairs = {name: getattr(self, name)[rows] for name in self._fields[: self._fields.index("information")]}
        return self._replace(**of_pairs, information=self.information[species])

    def block(self, name: str, rows: Integers, columns: Integers) -> Floats:
        """Part of a field's square matrix, with NaN on its diagonal."""
        first, second = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
        values = getattr(self, name).take(places(first, second, len(self.information)), mode="clip")
        return np.where(first == second, np.nan, values)


def places(first: Integers, second: Integers, size: int) -> Integers:
    """Where the pairs of these species and later ones are listed."""
    return first * (2 * size - first - 3) // 2 + second - 1


def above_diagonal(size: int) -> Flags:
    """The mask that picks the pairs, in order, from a square matrix."""
    return np.less.outer(np.arange(size), np.arange(size))


def pairs_among(species: Integers, size: int) -> Flags:
    chosen = np.isin(np.arange(size), species)
    return np.asarray(np.logical_and.outer(chosen, chosen)[above_diagonal(size)])


def square(values: NDArray[Cell], size: int, diagonal: float) -> NDArray[Cell]:
    """The symmetric matrix with a value for each pair."""
    matrix, above = np.full((size, size), diagonal, dtype=values.dtype), above_diagonal(size)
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
    numbers = np.arange(len(species), dtype=np.int32)
    targets = np.broadcast_to(numbers, (len(species),) * 2)[above_diagonal(len(species))]
    names = {"source": species.repeat(numbers[::-1]), "target": species.take(targets)}
    return pd.DataFrame(names | columns, copy=False)
