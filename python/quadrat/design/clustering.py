"""Whether the residuals of sites that share a group, or a neighbourhood, are alike."""

from dataclasses import dataclass

import numpy as np

from quadrat.base.algebra import ROUNDING, count, means, numbered, orthonormal, without
from quadrat.base.arrays import Floats, Integers

NEIGHBOURS = 6
"""The most sites in a patch: few enough to be alike at a short reach, and enough to see it."""


@dataclass(frozen=True, eq=False)
class Residuals:
    values: Floats
    """Sites by species."""
    fitted: Floats
    """An orthonormal basis of what has been taken out of them."""
    lost: int = 0
    """The degrees of freedom of any groups' means that are gone too."""

    def clustering(self, groups: Integers, outer: int = 0) -> float:
        """The p-value of an analysis of variance of all species together, or NaN if the fit holds the groups.

        `outer` is the number of larger groups that hold them, and whose means are gone.
        Correlated species count as fewer, by Box's (1954) approximation.
        """
        from scipy.special import betainc

        sizes, total = np.bincount(groups), len(groups) - self.fitted.shape[1] - self.lost
        between = len(sizes) - outer - sizes @ (means(self.fitted, groups) ** 2).sum(axis=1)
        if between < 0.5:
            return np.nan
        products = self.values.T @ self.values
        if between > total - 1 or (trace := products.trace()) < ROUNDING:
            return 1.0
        species = trace**2 / max((products**2).sum() - trace**2 / total, trace**2 / len(products))
        share = sizes @ (means(self.values, groups) ** 2).sum(axis=1) / trace
        return float(betainc(species * (total - between) / 2, species * between / 2, max(1 - share, 0)))

    def within(self, groups: Integers) -> "Residuals":
        """With a few groups' means taken out too."""
        fitted = orthonormal(np.hstack([self.fitted, np.eye(count(groups))[groups] / np.sqrt(np.bincount(groups))]))
        return Residuals(without(fitted, self.values), fitted)

    def among(self, groups: Integers) -> "Residuals":
        """A row for each group. Only what is mostly constant in the groups has been taken out of their means."""
        roots = np.sqrt(np.bincount(groups))[:, None]
        vectors, lengths, _ = np.linalg.svd(means(self.fitted, groups) * roots, full_matrices=False)
        fitted = orthonormal(vectors[:, lengths**2 > 0.5] / roots)
        return Residuals(without(fitted, means(self.values, groups)), fitted)


def shared_in(columns: Floats, groups: Integers) -> bool:
    """Whether the groups' means differ so much that shared errors could double the variance of a slope."""
    centred = columns - columns.mean(axis=0)
    between = np.bincount(groups) @ (means(centred, groups) ** 2).sum(axis=1)
    within = (centred**2).sum() - between
    return bool(between * (len(groups) - count(groups)) > 3 * within * (count(groups) - 1) + ROUNDING * between)


def patches(points: Floats, most: float = NEIGHBOURS) -> Integers:
    """Halve each patch across its longest side until it is small."""
    patch = np.zeros(len(points), dtype=np.int64)
    for _ in range(int(np.ceil(np.log2(max(len(points) / most, 2))))):
        centred = points - means(points, patch)[patch]
        side = means(centred**2, patch).argmax(axis=1)[patch]
        patch = numbered(patch, centred[np.arange(len(points)), side] > ROUNDING * np.ptp(points, axis=0).max())
    return patch
