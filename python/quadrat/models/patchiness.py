"""How patchy each site is for all species together: d, where squared residuals have mean s_j d_i."""

from typing import NamedTuple, Self

import numpy as np

from quadrat.base.algebra import ROUNDING
from quadrat.base.arrays import Flags, Floats
from quadrat.families.family import TINY


class Patchiness(NamedTuple):
    shares: Floats
    """Sites by species: each site's share of the species' squared residuals."""
    rows: Flags
    """The sites at which any species has a residual."""
    relative: Floats
    """Each site's d, with a mean of one."""

    @classmethod
    def of(cls, residuals: Floats, weight: Floats) -> Self:
        """From sites by species of Pearson residuals, and of the weights that they were scaled by."""
        known = weight > ROUNDING * weight.mean(axis=0)
        shares = np.where(known, residuals**2, 0)
        shares /= shares.sum(axis=0) + TINY
        expected = known @ (shares.any(axis=0) / known.sum(axis=0).clip(1))
        relative = np.ones(len(shares))
        if (rows := expected > 0).any():
            # A hundredth of the usual keeps a site that happens to be fitted exactly from deciding anything.
            own = (shares.sum(axis=1)[rows] / expected[rows]).clip(0.01)
            relative[rows] = own / own.mean()
        return cls(shares, rows, relative)

    def levelled(self, design: Floats) -> Floats:
        """Each species' s as the mean of r^2 / d, over its mean r^2. The logarithm of d is regressed on the design."""
        if not self.rows.any():
            return np.ones(self.shares.shape[1])
        design = np.column_stack([np.ones(len(design)), design])[self.rows]
        fitted = np.exp(design @ np.linalg.lstsq(design, np.log(self.relative[self.rows]), rcond=ROUNDING)[0])
        scale = (fitted.mean() / fitted) @ self.shares[self.rows]
        return np.where(scale > 0, scale, 1)

    def widening(self, basis: Floats, combinations: Floats) -> Floats:
        """The mean d of the sites that each estimate rests on, where that exceeds one by a standard error.

        Beyond that, using it does less harm than ignoring it. Otherwise the answer is one.
        `combinations` has a row for each estimate, which weighs the orthonormal columns of `basis`.
        """
        free = 1 - (basis**2).sum(axis=1)
        if (rows := self.rows & (free > ROUNDING)).sum() < 2:
            return np.ones(len(combinations))
        basis, own = basis[rows], self.relative[rows] / free[rows]
        excess = own / own.mean() - 1
        total, more, square = (
            ((combinations @ ((basis.T * by) @ basis)) * combinations).sum(axis=1) for by in (1, excess, excess**2)
        )
        mean = more / (total + TINY)
        # An estimate rests on at least this many sites' worth, since no site's share of it exceeds its leverage.
        variance = (square / (total + TINY) - mean**2) * (1 - free[rows]).max()
        return np.where(mean > np.sqrt(variance.clip(0)), 1 + mean, 1)
