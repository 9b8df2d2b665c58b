"""A survey's latent intervals, with all that their correlations must allow for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from quadrat import _core
from quadrat.association.pairs import Estimates, above_diagonal
from quadrat.association.pairwise.latent import Allowance, Intervals, Presences
from quadrat.base.arrays import Floats, Integers
from quadrat.base.multiplicity import as_normal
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


class Measured(NamedTuple):
    estimates: Estimates
    effects: Floats
    """Each pair's design effect."""
    bias: Floats | float
    """What `relative` took off each estimate."""


@dataclass(frozen=True, eq=False)
class Observations:
    intervals: Presences | Intervals
    treatment: Treatment
    sampling: Sampling
    allowance: Allowance = field(default_factory=Allowance)
    shares: Floats | None = None
    """With `relative`: the root of each species' share in the estimate of the sites' totals."""

    def estimate(self, task: Task) -> Estimates:
        return self.measure(task).estimates

    def measure(self, task: Task) -> Measured:
        found = self.intervals.estimate(self.allowance, task)
        effects, known = found.pop("effect"), ~np.isnan(found["estimate"])
        worth = float(np.mean(found["overlap"] / effects, where=known)) if known.any() else 0.0
        estimates = Estimates(**found, observations=worth)
        if self.sampling.draw:
            estimates = _on_freedom(estimates, self.sampling.draw.freedom)
        if self.shares is None or not known.any():
            return Measured(estimates, effects, 0.0)
        bias = _typical_bias(estimates, self.shares)
        z = _roots(estimates) - bias / np.sqrt(estimates.variance)
        moved = {name: (getattr(estimates, name) - bias).clip(-1, 1) for name in ("estimate", "lower", "upper")}
        return Measured(estimates._replace(**moved, p_value=_core.latent.two_sided_p(z)), effects, bias)

    def take(self, rows: Integers, effects: Floats, factors: Floats | None = None) -> Self:
        """A resample, whose pairs have the whole survey's design effects. `factors` multiplies the rows' weights."""
        weights = self.allowance.weights
        if weights is not None:
            weights = weights[rows] * (1 if factors is None else factors)
            weights /= weights.mean()
        if factors is not None:
            # Such a resample has fewer rows than the survey, and each stands for more.
            effects = effects * len(rows) / self.intervals.sites
        allowance = self.allowance._replace(effects=effects, weights=weights, units=None)
        return replace(self, intervals=self.intervals.take(rows), allowance=allowance)


def _roots(estimates: Estimates) -> Floats:
    """Each test's z: from its p-value, or from its variance where that is too small to hold."""
    from scipy.special import ndtri

    exact = np.copysign(ndtri(estimates.p_value / 2), estimates.estimate)
    return np.where(estimates.p_value > 0, exact, estimates.estimate / np.sqrt(estimates.variance))


def _on_freedom(estimates: Estimates, freedom: int) -> Estimates:
    """A design's variance is an estimate, so each likelihood ratio's root is referred to Student's t."""
    from scipy.special import stdtr

    p_value = 2 * stdtr(freedom, -np.abs(_roots(estimates)))
    z = np.abs(estimates.estimate) / np.sqrt(estimates.variance)
    ratio = np.divide(z, as_normal(z, freedom), out=np.ones_like(z), where=z > 1e-3)
    return estimates._replace(p_value=p_value, variance=estimates.variance * ratio**2)


def _typical_bias(estimates: Estimates, shares: Floats) -> Floats:
    """The totals were estimated from these species, which draws each pair down by about the product of their shares.

    How far is set so that the typical pair is unrelated: a median, in which precise pairs count for more.
    """
    products = np.outer(shares, shares)[above_diagonal(len(shares))]
    errors = estimates.upper - estimates.lower
    if not (used := (products > 0) & (errors > 0)).any():
        return np.zeros_like(products)
    ratios, weights = (estimates.estimate[used] / products[used], products[used] / errors[used])
    return np.asarray(products * np.quantile(ratios, 0.5, weights=weights, method="inverted_cdf"))
