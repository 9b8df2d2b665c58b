"""Values for every pair of species, in the order (0, 1), (0, 2), ..., (1, 2), ..., and their tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats


@dataclass(frozen=True)
class Estimates:
    """Pairwise correlations with what is known of their sampling error. NaN marks a pair without an estimate."""

    values: Floats
    """A row for each of the properties below, and a column for each pair."""
    information: Floats
    """For each species, the sum of squares of its expected latent values; zero if it has no correlations."""
    sites: int

    @property
    def estimate(self) -> Floats:
        return self.values[0, :]

    @property
    def columns(self) -> dict[str, Floats]:
        return dict(zip(("estimate", "lower", "upper", "p_value"), self.values[:4], strict=True))

    @property
    def variance(self) -> Floats:
        return self.values[4, :]

    @property
    def score_correlation(self) -> Floats:
        """The correlation of the expected latent values: for presences, Pearson's of the 0/1 columns."""
        return self.values[5, :]

    @property
    def overlap(self) -> Floats:
        """The number of sites at which both species were observed."""
        return self.values[6, :]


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


def pair_table(species: pd.Index, **columns: object) -> pd.DataFrame:
    sources, targets = above_diagonal(len(species)).nonzero()
    return pd.DataFrame({"source": species.take(sources), "target": species.take(targets), **columns}, copy=False)


def describe_selected(pairs: pd.DataFrame, kind: str, rule: str) -> list[str]:
    """Sentences on how many pairs were selected by `rule`, and on the strongest of each sign."""
    selected, estimated = pairs[pairs["selected"]], pairs["estimate"].count()
    if not estimated:
        return [f"No {kind} could be estimated."]
    if selected.empty:
        return [f"No pair of species, of {estimated:,}, has a {kind} that is selected {rule}."]
    positive = int((selected["estimate"] > 0).sum())
    sentences = [
        f"Of {estimated:,} pairs of species, {len(selected):,} {'has' if len(selected) == 1 else 'have'} a {kind} "
        f"that is selected {rule}: {positive:,} positive and {len(selected) - positive:,} negative."
    ]
    for word, sign in (("positive", 1), ("negative", -1)):
        if len(side := selected[sign * selected["estimate"] > 0]):
            top = side.iloc[int((sign * side["estimate"]).argmax())]
            interval = "" if np.isnan(top["lower"]) else f", 95% interval {top['lower']:.2f} to {top['upper']:.2f}"
            sentences.append(
                f"The strongest {word} one is between {top['source']} and {top['target']} "
                f"({top['estimate']:.2f}{interval})."
            )
    return sentences
