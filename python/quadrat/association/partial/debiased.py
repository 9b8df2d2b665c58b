"""The default partial network: a debiased graphical lasso whose penalties follow each pair's sampling error.

The partial correlation is -W[a, b] / sqrt(W[a, a] W[b, b]) for the precision matrix W. The constants were tuned on
simulated surveys; benchmarks/correlation_study.py measures the outcome.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from quadrat import _core
from quadrat.association.pairs import Estimates, square
from quadrat.base.arrays import Flags, Floats
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.runtime import Task

PENALTY = 3.0
"""In standard errors of each pair."""
QUIET = 0.3
"""Below this load the second fit is made in full; from twice this, not at all."""
RIDGE_LIFTED = 0.75
"""The share of the first fit's ridge that the second does without."""
NEAR_ZERO = 2.5
"""Standard errors within which a correlation's interval needs its variance on the way to zero."""


@dataclass(frozen=True)
class Target:
    """Matrices over the species that have correlations. `unknown` pairs have a correlation and variances of zero."""

    correlations: Floats
    unknown: Flags
    variances: Floats
    """v = r^2 / G^2, which holds between the estimate and zero, and so serves tests."""
    local_variances: Floats
    """For intervals. The further a correlation is from zero, the more this is the smaller variance at its estimate."""
    score_correlations: Floats
    noise: Floats
    """s, where an independent pair's variance is s_j^2 s_k^2 / sites."""
    sites: int

    @property
    def load(self) -> float:
        """The summed variance of a typical species' pairs: about species / sites for measurements."""
        return float(self.variances.sum(axis=1).mean())

    @classmethod
    def among(cls, estimates: Estimates, usable: Flags) -> Self:
        def matrix(values: Floats, diagonal: float) -> Floats:
            return np.ascontiguousarray(square(values, len(usable), diagonal)[np.ix_(usable, usable)])

        variance = estimates.variance
        ratio = np.minimum(((estimates.upper - estimates.lower) / (2 * NORMAL_975)) ** 2 / variance, 1)
        distance = np.maximum(np.abs(estimates.estimate) / np.sqrt(variance), NEAR_ZERO)
        correlations = matrix(estimates.estimate, 1)
        return cls(
            np.nan_to_num(correlations),
            np.isnan(correlations),
            matrix(np.nan_to_num(variance), 0),
            matrix(np.nan_to_num(variance * ratio ** (1 - NEAR_ZERO / distance)), 0),
            matrix(estimates.score_correlation, 1),
            np.sqrt(estimates.sites / estimates.information[usable]),
            estimates.sites,
        )


def partial_of(precision: Floats) -> Floats:
    scale = np.sqrt(precision.diagonal())
    partial: Floats = 0.0 - precision / np.outer(scale, scale)
    return partial


@dataclass(frozen=True)
class Lasso:
    """One graphical lasso."""

    precision: Floats
    correlations: Floats
    """With the unknown ones filled in from the fit."""
    extra_ridge: float
    """What the diagonal needed beyond the usual ridge."""

    def debiased(self, load: float) -> Floats:
        """The partial correlations after one Newton step, D = W - W R W, which takes out the penalty's bias.

        Where W R has an eigenvalue e, the step multiplies W by 2 - e, and should by 1 / e. A gradient that all
        species share leaves an e far above those of noise, and so a bias in every pair. Such directions are solved
        exactly first.
        """
        root = np.linalg.cholesky(self.precision)
        values, vectors = np.linalg.eigh(root.T @ self.correlations @ root)
        strong = values > max(2, (1 + np.sqrt(load)) ** 2)
        directions = root @ vectors[:, strong]
        precision = self.precision - (directions * (1 - 1 / values[strong])) @ directions.T
        step = precision - precision @ self.correlations @ precision
        scale, relative = np.sqrt(precision.diagonal()), step.diagonal() / precision.diagonal()
        estimate = partial_of(precision) * (1 - np.add.outer(relative, relative) / 2) - step / np.outer(scale, scale)
        np.fill_diagonal(estimate, 0)
        return np.asarray(estimate)


def penalised(target: Target, task: Task, ridge_share: float = 1.0, lifted: Floats | float = 0.0) -> Lasso:
    """Fit with each species' typical standard error as its ridge, and each pair's penalty less what is `lifted`."""
    ridge = ridge_share * np.sqrt(target.variances.sum(axis=1) / (~target.unknown).sum(axis=1))
    penalties = np.maximum(PENALTY * np.where(target.unknown, 1, np.sqrt(target.variances)) - lifted, 0)
    solution = _core.latent.weighted_glasso(target.correlations + np.diag(ridge), penalties, task)
    precision, filled = solution["precision"], target.correlations
    if target.unknown.any():
        filled = np.where(target.unknown, np.linalg.inv(precision), filled)
    return Lasso(precision, filled, solution["ridge"])


def wald(target: Target, precision: Floats, estimate: Floats, inflation: float = 1.0) -> dict[str, Floats]:
    """Intervals and z statistics for partial correlations linearised at `precision`.

    The variance is (1 - r^2)^2 k_ab k_ba sum_jk U_aj^2 U_bk^2 v_jk, with U_aj = W_aj / sqrt(W_aa). The sum treats the
    pairs' errors as independent, and k_ab = sum_jl B_aj B_al C_jl / sum_j B_aj^2, over j and l other than b with
    B_aj = U_aj s_j, allows for their correlation C.
    """
    weights = precision / np.sqrt(precision.diagonal())[:, None]
    loadings = weights * target.noise
    squares, products = loadings**2, loadings * (loadings @ target.score_correlations)
    others = squares.sum(axis=1)[:, None] - squares
    np.fill_diagonal(others, 1.0)
    dependence = (products.sum(axis=1)[:, None] - 2 * products + squares) / others
    damping = (1 - partial_of(precision) ** 2) ** 2
    factor, least = inflation * damping * dependence * dependence.T, damping / target.sites + 1e-300

    def error(variances: Floats) -> Floats:
        # A filled-in pair is no better known than a correlation drawn at random.
        spread = weights**2 @ np.where(target.unknown, 1 / 3, variances) @ weights.T**2
        # Nor can a partial correlation be known better than if the latent values themselves were seen.
        return np.asarray(np.sqrt(np.maximum(factor * spread, least)))

    z = estimate / error(target.variances)
    excess = _excess_spread(z[(precision == 0) & ~target.unknown], target.load)
    z, reach = z / excess, NORMAL_975 * excess * error(target.local_variances)
    estimate = estimate.clip(-1, 1)
    return {"estimate": estimate, "lower": (estimate - reach).clip(-1), "upper": (estimate + reach).clip(max=1), "z": z}


def _excess_spread(z: Floats, load: float) -> float:
    """How much wider than a standard normal the statistics of the pairs without an edge are, beyond chance.

    In a noisy survey, indirect associations that the fit missed widen them, so every error is scaled up to match.
    In a precise one they are weak but real edges, hence the cap. `z` holds each pair twice.
    """
    return float(np.sqrt(np.clip(np.mean(z**2) - np.sqrt(4 / len(z)), 1, 1 + 5 * load))) if len(z) else 1.0


def debiased(target: Target, task: Task) -> tuple[dict[str, Floats], Lasso, bool]:
    """Estimate and test each edge. Also returns the fit that was used, and whether it was the second.

    The first fit shrinks strong edges further than one Newton step undoes, so that their neighbours show as false
    edges. A second lifts the penalty from each edge by its size in the first. With many noisy pairs that would add
    more variance than it removes bias, and on a matrix that no normal model fits it makes the step diverge.
    """
    fit, refitted = penalised(target, task), False
    estimate = fit.debiased(target.load)
    if share := np.clip(2 - target.load / QUIET, 0, 1):
        second = penalised(target, task, 1 - share * RIDGE_LIFTED, share * np.abs(partial_of(fit.precision)))
        if not second.extra_ridge and np.abs(again := second.debiased(target.load)).max() < 1:
            fit, estimate, refitted = second, again, True
    return wald(target, fit.precision, estimate), fit, refitted
