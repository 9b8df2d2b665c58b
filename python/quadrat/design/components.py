"""The ways in which sites may be alike, as parts of a latent variance, and how large the residuals show each to be."""

from dataclasses import dataclass, replace

import numpy as np

from quadrat.base.algebra import count, means, orthonormal, without
from quadrat.base.arrays import Floats, Integers
from quadrat.design.sampling import Sampling
from quadrat.design.space import kernel

REACHES = (1 / 16, 1 / 4, 1)
"""As shares of the typical distance between sites. Mixtures of these come close to any reach in between."""
MOST_SITES = 1000
"""Every two of this many sites are compared, which is ample for a few shares that all species have in common."""


@dataclass(frozen=True, eq=False)
class Component:
    """Each group draws a standard normal multiple of each column."""

    groups: Integers
    columns: Floats

    @property
    def width(self) -> int:
        return count(self.groups) * int(self.columns.shape[1])

    def variances(self) -> Floats:
        return np.asarray((self.columns**2).sum(axis=1))

    def spread(self, draws: Floats) -> Floats:
        """From species by `width` to species by sites."""
        if not self.groups.any():
            return draws @ self.columns.T
        parts = zip(np.split(draws, self.columns.shape[1], axis=1), self.columns.T, strict=True)
        return np.asarray(sum(own.take(self.groups, axis=1) * column for own, column in parts))

    def covariance(self, rows: Integers) -> Floats:
        return np.asarray((self.groups[rows, None] == self.groups[rows]) * (self.columns[rows] @ self.columns[rows].T))


def components(sampling: Sampling, basis: Floats, shares: Floats | None = None) -> list[Component]:
    """Each level of blocks, its own responses to what varies inside it, and each axis at each reach."""
    found, sites = [], len(basis)
    for level in sampling.blocks.values():
        inside = orthonormal(basis - means(basis, level)[level])
        slopes = inside * np.sqrt(sites / inside.shape[1]) if inside.size else np.zeros((sites, 1))
        found += [Component(level, np.ones((sites, 1))), Component(level, slopes)]
    found += [Component(level, np.ones((sites, 1))) for level in sampling.crossed.values()]
    for axis in sampling.axes:
        # Each block has a series of its own, besides the one that they share.
        groups = [np.zeros(sites, np.int64), *(list(sampling.blocks.values())[-1:] if axis.is_series else [])]
        roots = [kernel([axis.points], reach=reach).roots for reach in REACHES]
        found += [Component(own, columns) for own in groups for columns in roots]
    if shares is None:
        return found
    return [replace(part, columns=part.columns * np.sqrt(own)) for part, own in zip(found, shares, strict=True) if own]


def estimate_shares(sampling: Sampling, basis: Floats, scores: Floats) -> Floats:
    """Match the products of the sites' residuals with what each component leaves after the fit, by least squares.

    `scores` is species by sites. Those with variance v keep v^2 of a latent correlation.
    """
    if sampling.independent:
        return np.empty(0)
    from scipy.optimize import nnls

    rows = compared_sites(sampling, len(basis))
    fitted = orthonormal(basis[rows])
    residuals = without(fitted, scores.T[rows])
    covariances = [*(part.covariance(rows) for part in components(sampling, basis)), np.eye(len(rows))]
    expected = np.array([without(fitted, without(fitted, own).T).ravel() for own in covariances])
    shares = nnls(expected.T, (residuals @ residuals.T).ravel())[0][:-1]
    return np.asarray(shares / (scores.var(axis=1).clip(0.1, 1) * scores.var(axis=1)).sum())


def compared_sites(sampling: Sampling, sites: int) -> Integers:
    """All, or else whole innermost blocks from all over the table."""
    level = [np.arange(sites), *sampling.blocks.values()][-1]
    return np.argsort(np.random.default_rng(0).permutation(count(level))[level], kind="stable")[:MOST_SITES]
