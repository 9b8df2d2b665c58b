"""How much the sampling widens an interval, and how well that is known.

The sites' scores are summed in independent pieces: each block, or each of a few smooth patterns (Muller and Watson
2022). Their squares estimate the variance of an estimate, as in any sandwich. Fitting makes them too small, and
they are few, so the sum is scaled and given degrees of freedom by what it would be for independent normal errors
(Bell and McCaffrey 2002).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quadrat.base.algebra import ROUNDING, count, first_of, sums
from quadrat.base.arrays import Floats
from quadrat.design.replicates import Replicates
from quadrat.design.space import kernel, patterns
from quadrat.models.solver import Derivatives

PATTERNS = 10
"""With more, the finest would miss long-range dependence; with fewer, t would widen intervals by over a seventh."""
BATCH = 4_000_000
"""The numbers in a temporary array."""


class DesignEffects(NamedTuple):
    ratio: Floats
    """Species by combinations: the variance over that for independent sites. NaN if nothing is replicated."""
    freedom: Floats


@dataclass(frozen=True, eq=False)
class Sandwich:
    replicates: Replicates
    smooth: Floats | None
    """Replicates by patterns, if neighbours may be alike."""

    @classmethod
    def of(cls, replicates: Replicates) -> "Sandwich":
        if not replicates.axes:
            return cls(replicates, None)
        strata = None if replicates.stratum is None else replicates.stratum[first_of(replicates.unit)]
        roots = kernel([axis.points for axis in replicates.axes], strata).roots
        return cls(replicates, patterns(roots - roots.mean(axis=0))[:, :PATTERNS])

    def pieces(self, values: Floats) -> Floats:
        by_unit = sums(values, self.replicates.unit)
        return by_unit if self.smooth is None else np.tensordot(self.smooth, by_unit, (0, 0))

    def effects(self, basis: Floats, cells: Derivatives, combinations: Floats) -> DesignEffects:
        """`combinations` has a row for each estimate, which weighs the orthonormal columns of `basis`."""
        shrinkage, freedom = self._for_normal_errors(basis, combinations)
        ratio = np.full((len(cells.score), len(combinations)), np.nan)
        for species in np.flatnonzero(cells.weight.any(axis=1)):
            information = (basis.T * cells.weight[species]) @ basis
            inverse = np.linalg.pinv(information, rcond=ROUNDING, hermitian=True)
            errors = self.pieces(basis * cells.score[species, :, None]) @ inverse
            robust, plain = (((combinations @ own) * combinations).sum(axis=1) for own in (errors.T @ errors, inverse))
            np.divide(robust / shrinkage, plain, out=ratio[species], where=plain > 0)
        return DesignEffects(ratio, freedom)

    def _for_normal_errors(self, basis: Floats, combinations: Floats) -> tuple[Floats, Floats]:
        """The sum of squared pieces' mean, as a share of the true variance, and Satterthwaite's degrees of freedom.

        The pieces' covariance is D - C C', where D is theirs without fitting, and C their products with the basis.
        """
        found, unit = [], self.replicates.unit
        for part in np.array_split(combinations, 1 + len(combinations) * basis.size // BATCH):
            if not len(part):
                continue
            influence = basis @ part.T
            squares = sums(influence**2, unit).T
            fitted = self.pieces(influence[:, :, None] * basis[:, None]).transpose(1, 0, 2)
            lost = fitted.transpose(0, 2, 1) @ fitted
            if self.smooth is None:
                own, cross, trace = (
                    (squares**2).sum(axis=1),
                    (squares * (fitted**2).sum(axis=2)).sum(axis=1),
                    squares.sum(axis=1),
                )
            else:
                dense = (self.smooth.T * squares[:, None]) @ self.smooth
                own, cross = (dense**2).sum(axis=(1, 2)), ((dense @ fitted) * fitted).sum(axis=(1, 2))
                trace = np.trace(dense, axis1=1, axis2=2)
            mean = trace - np.trace(lost, axis1=1, axis2=2)
            mean = np.where(mean > ROUNDING * trace, mean, np.nan)
            spread = np.maximum(own - 2 * cross + (lost**2).sum(axis=(1, 2)), mean**2 / count(unit))
            found.append([mean / squares.sum(axis=1), mean**2 / spread])
        shrinkage, freedom = np.hstack(found)
        return shrinkage, freedom.clip(1)
