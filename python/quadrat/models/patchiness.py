"""How patchy each site is for all species together: d, where squared residuals have mean s_j d_i."""

from typing import NamedTuple, Self

import numpy as np

from quadrat.base.algebra import ROUNDING, means, orthonormal, without
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.families.family import TINY


class Patchiness(NamedTuple):
    residuals: Floats
    """Sites by species, and zero where unknown."""
    known: Flags
    relative: Floats
    """Each site's d, with a mean of one."""

    @classmethod
    def of(cls, residuals: Floats, weight: Floats) -> Self:
        """From sites by species of Pearson residuals and of their weights. Each species counts alike."""
        known = weight > ROUNDING * weight.mean(axis=0)
        residuals = np.where(known, residuals, 0)
        return cls(residuals, known, _relative(_shares(residuals), known))

    def levelled(self, design: Floats) -> "tuple[Floats, Patchiness]":
        """Each species' s as the mean of r^2 / d, over its mean r^2; and the patchiness of residuals scaled by that.

        For s, the logarithm of d is regressed on the design.
        """
        if not (rows := self.known.any(axis=1)).any():
            return np.ones(self.known.shape[1]), self
        design = np.column_stack([np.ones(len(design)), design])[rows]
        fitted = np.exp(design @ np.linalg.lstsq(design, np.log(self.relative[rows]), rcond=ROUNDING)[0])
        scale = (fitted.mean() / fitted) @ _shares(self.residuals)[rows]
        residuals = self.residuals / np.sqrt(scale := np.where(scale > 0, scale, 1))
        return scale, Patchiness(residuals, self.known, _relative(residuals**2, self.known))

    def beyond(self, design: Floats) -> "Patchiness":
        """A site is patchier than usual only as far as a regression on the design leaves it so."""
        basis = orthonormal(design / (np.linalg.norm(design, axis=0) + TINY))
        squares = without(basis, self.residuals) ** 2 / (1 - (basis**2).sum(axis=1, keepdims=True)).clip(ROUNDING)
        return self._replace(relative=np.minimum(self.relative, _relative(squares * self.known, self.known).clip(1)))

    def under(self, versions: Floats, null: Floats, weights: Floats) -> Floats:
        """For each version of a term, the mean d of the sites that it rests on once the null model is out of it."""
        columns, root = versions.transpose(0, 2, 1).reshape(-1, len(weights)), np.sqrt(weights)[:, None]
        null, uneven = orthonormal(null * root) / (root + TINY), weights * self.relative
        slopes, products = np.hsplit(columns @ np.hstack([null * weights[:, None], null * uneven[:, None]]), 2)
        whole, patchy = (columns**2 @ np.column_stack([weights, uneven])).T
        patchy = patchy + (slopes * (slopes @ ((null.T * uneven) @ null) - 2 * products)).sum(axis=1)
        even = whole - (slopes**2).sum(axis=1)
        patchy, even, whole = (own.reshape(len(versions), -1).sum(axis=1) for own in (patchy, even, whole))
        return np.asarray(np.divide(patchy, even, out=np.ones(len(versions)), where=even > ROUNDING * whole))

    def refitted(self, versions: Floats, classes: Integers) -> Floats:
        """Likewise, with d estimated again from what each version leaves. The versions contrast inside `classes`."""
        residuals, columns = self.residuals - means(self.residuals, classes)[classes], np.linalg.qr(versions).Q
        squares, share = (residuals**2).sum(axis=1), (columns**2).sum(axis=2)
        pulls = residuals @ (residuals.T @ columns)
        left = squares + (columns * (columns @ (columns.transpose(0, 2, 1) @ pulls) - 2 * pulls)).sum(axis=2)
        # A site that is alone in its group leaves nothing, and is taken to be as patchy as the rest.
        free, usual = 1 - share - 1 / np.bincount(classes)[classes], squares.mean() + TINY
        own = np.divide(left / usual, free, out=np.ones_like(left), where=free > ROUNDING)
        return np.asarray((share * own).sum(axis=1) / share.sum(axis=1)).clip(ROUNDING)

    def widening(self, basis: Floats, combinations: Floats) -> Floats:
        """The mean d of the sites that each estimate rests on, where that exceeds one by a standard error.

        Beyond that, using it does less harm than ignoring it. Otherwise the answer is one.
        `combinations` has a row for each estimate, which weighs the orthonormal columns of `basis`.
        """
        free = 1 - (basis**2).sum(axis=1)
        if (rows := self.known.any(axis=1) & (free > ROUNDING)).sum() < 2:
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


def _shares(residuals: Floats) -> Floats:
    return np.asarray(residuals**2 / ((residuals**2).sum(axis=0) + TINY))


def _relative(squares: Floats, known: Flags) -> Floats:
    expected, relative = known @ (squares.sum(axis=0) / known.sum(axis=0).clip(1)), np.ones(len(squares))
    if (rows := expected > 0).any():
        # A hundredth of the usual keeps a site that happens to be fitted exactly from deciding anything.
        own = (squares.sum(axis=1)[rows] / expected[rows]).clip(0.01)
        relative[rows] = own / own.mean()
    return relative
