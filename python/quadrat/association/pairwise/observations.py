"""A survey's latent intervals, with all that their correlations must allow for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from quadrat import _core
from quadrat.association.pairs import Estimates, above_diagonal
from quadrat.association.pairwise.latent import Allowance, Intervals, Presences
from quadrat.base.arrays import Floats, Integers
from quadrat.base.runtime import Task
from quadrat.config.association import Measure
from quadrat.design.sampling import Sampling


@dataclass(frozen=True)
class Treatment:
    """How the intervals were made."""

    measure: Measure
    reason: str = ""
    """Why that measure, if `auto` chose it."""
    formula: str = "~ 1"
    terms: Sequence[str] = ()
    offset: str | None = None
    relative: bool = False
    margins: str = ""
    """The kind of model that gave the intervals, if one did."""
    halved: Sequence[str] = ()
    """The species that are present everywhere, and were split at their medians."""
    ordinal: Sequence[str] = ()
    """The species whose copula margins did not fit, and were replaced by an ordinal model's."""
    recalibrated: Sequence[str] = ()
    """The others whose margins did not fit."""
    two_by_two: bool = False
    """Whether each pair is a plain 2 x 2 table."""


@dataclass(frozen=True, eq=False)
class Observations:
    intervals: Presences | Intervals
    treatment: Treatment
    sampling: Sampling
    allowance: Allowance = field(default_factory=Allowance)
    shares: Floats | None = None
    """With `relative`: the root of each species' share in the estimate of the sites' totals."""

    def estimate(self, task: Task) -> Estimates:
        return self.with_effects(task)[0]

    def with_effects(self, task: Task) -> tuple[Estimates, Floats]:
        """Also each pair's design effect."""
        found = self.intervals.estimate(self.allowance, task)
        effects, known = found.pop("effect"), ~np.isnan(found["estimate"])
        worth = float(np.mean(found["overlap"] / effects, where=known)) if known.any() else 0.0
        estimates = Estimates(**found, observations=worth)
        if self.sampling.draw:
            estimates = _on_freedom(estimates, self.sampling.draw.freedom)
        if self.shares is not None and known.any():
            estimates = _from_typical(estimates, self.shares)
        return estimates, effects

    def take(self, rows: Integers, effects: Floats, copies: Floats | None = None) -> Self:
        """A resample, whose pairs have the whole survey's design effects. `copies` multiplies the rows' weights."""
        weights = self.allowance.weights
        if weights is not None:
            weights = weights[rows] * (1 if copies is None else copies)
            weights /= weights.mean()
        allowance = self.allowance._replace(effects=effects, weights=weights, units=None)
        return replace(self, intervals=self.intervals.take(rows), allowance=allowance)


def _roots(estimates: Estimates) -> Floats:
    """Each test's z: from its p-value, or from its variance where that is too small to hold."""
    from scipy.special import ndtri

    exact = np.copysign(ndtri(estimates.p_value / 2), estimates.estimate)
    return np.where(estimates.p_value > 0, exact, estimates.estimate / np.sqrt(estimates.variance))


def _on_freedom(estimates: Estimates, freedom: int) -> Estimates:
    """A design's variance is an estimate, so each likelihood ratio's root is referred to Student's t."""
    from scipy.special import ndtri, stdtr

    p_value = 2 * stdtr(freedom, -np.abs(_roots(estimates)))
    z = np.abs(estimates.estimate) / np.sqrt(estimates.variance)
    normal = -ndtri(stdtr(freedom, -z).clip(1e-300))
    ratio = np.divide(z, normal, out=np.ones_like(z), where=z > 1e-3)
    return estimates._replace(p_value=p_value, variance=estimates.variance * ratio**2)


def _from_typical(estimates: Estimates, shares: Floats) -> Estimates:
    """The totals were estimated from these species, which draws each pair down by about the product of their shares.

    How far is set so that the typical pair is unrelated: a median, in which precise pairs count for more.
    """
    products = np.outer(shares, shares)[above_diagonal(len(shares))]
    errors = estimates.upper - estimates.lower
    if not (used := (products > 0) & (errors > 0)).any():
        return estimates
    ratios, weights = (estimates.estimate[used] / products[used], products[used] / errors[used])
    bias = products * np.quantile(ratios, 0.5, weights=weights, method="inverted_cdf")
    z = _roots(estimates) - bias / np.sqrt(estimates.variance)
    estimate, lower, upper = ((own - bias).clip(-1, 1) for own in estimates[:3])
    return estimates._replace(estimate=estimate, lower=lower, upper=upper, p_value=_core.latent.two_sided_p(z))
