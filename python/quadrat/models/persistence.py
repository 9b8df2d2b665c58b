"""The covariance between sites that the residuals of all species show together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from quadrat.base.algebra import ROUNDING, sums
from quadrat.base.arrays import Floats
from quadrat.design.components import Component, components, estimate_shares
from quadrat.design.sampling import Sampling
from quadrat.models.copula import MOST_SHARED


@dataclass(frozen=True, eq=False)
class Persistence:
    parts: list[Component]
    rest: float
    """The variance that is each site's own."""

    @classmethod
    def of(cls, sampling: Sampling, basis: Floats, scores: Floats) -> Self:
        """`scores` is species by sites, and each species that varies counts alike."""
        spread = scores.std(axis=1, keepdims=True)
        if not (varies := spread[:, 0] > np.sqrt(ROUNDING)).any():
            return cls([], 1)
        parts = components(sampling, basis, estimate_shares(sampling, basis, scores[varies] / spread[varies]))
        # The residuals' squares add up to the number of sites, and hold what the fit has left of each part.
        left = sum(part.variances().sum() for part in parts) - cls(parts, 0).covariance(basis).trace()
        return cls(parts, max((len(basis) - left) / (len(basis) - basis.shape[1]), 1 - MOST_SHARED))

    def covariance(self, weights: Floats) -> Floats:
        """Of the sums over sites with each column of these weights."""
        total = self.rest * weights.T @ weights
        for part in self.parts:
            if part.groups.any():
                loads = (sums(weights * column[:, None], part.groups) for column in part.columns.T)
                total += sum(own.T @ own for own in loads)
            else:
                total += (own := part.columns.T @ weights).T @ own
        return total
