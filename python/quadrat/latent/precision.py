"""Three ways from pairwise to partial correlations, on plain matrices.

The partial correlation is -W[a, b] / sqrt(W[a, a] W[b, b]) for the precision matrix W.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import numpy as np
from threadpoolctl import ThreadpoolController

from quadrat import _core
from quadrat.arrays import Flags, Floats
from quadrat.config.latent import PartialSettings
from quadrat.errors import QuadratError
from quadrat.latent.pairs import Estimates, above_diagonal, square
from quadrat.multiplicity import q_values
from quadrat.runtime import Task

MOST_PATH_SPECIES = 1_500
PENALTY = 3.0
"""Of the default method, in standard errors of each pair."""
SINGULAR, REPAIRED = 0.01, 0.1
"""A matrix whose smallest eigenvalue is below the first gets a ridge that lifts it to at least the second."""
_Z = 1.959963984540054


def check_size(settings: PartialSettings, species: int) -> None:
    if settings.method == "ebic_glasso" and species > MOST_PATH_SPECIES:
        raise QuadratError(
            f"The survey has {species:,} species, and ebic_glasso is limited to {MOST_PATH_SPECIES:,}. "
            "Use method auto, or leave out the rarest with survey.min_sites."
        )


@dataclass(frozen=True)
class Adjustments:
    """What a method had to do on the way."""

    smallest_eigenvalue: float = np.nan
    shrinkage: float = 0.0
    """The share by which every correlation was shrunk, beyond what the method always does."""
    path: list[tuple[float, int, float]] = field(default_factory=list)
    """The penalty, edges and EBIC at each step."""


@dataclass(frozen=True)
class Edges:
    """Partial correlations of all pairs, with NaN where there is none."""

    columns: dict[str, Floats]
    selected: Flags
    adjustments: Adjustments


@dataclass(frozen=True)
class _Problem:
    """The species that have correlations. `unknown` pairs among them have a correlation and variance of zero."""

    correlations: Floats
    variances: Floats
    unknown: Flags
    score_correlations: Floats
    noise: Floats
    """s, where an independent pair's variance is s_j^2 s_k^2 / sites."""
    sites: int

    @classmethod
    def among(cls, estimates: Estimates, usable: Flags) -> Self:
        def matrix(values: Floats, diagonal: float) -> Floats:
            return np.ascontiguousarray(square(values, len(usable), diagonal)[np.ix_(usable, usable)])

        correlations = matrix(estimates.estimate, 1)
        return cls(
            np.nan_to_num(correlations),
            np.nan_to_num(matrix(estimates.variance, 0)),
            np.isnan(correlations),
            matrix(estimates.score_correlation, 1),
            np.sqrt(estimates.sites / estimates.information[usable]),
            estimates.sites,
        )


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def serial_algebra() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, since its rounding depends on how many it has."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limit


def edges(estimates: Estimates, settings: PartialSettings, task: Task) -> Edges:
    """The partial network. Call it inside `serial_algebra`."""
    size = len(estimates.information)
    known = ~np.isnan(square(estimates.estimate, size, np.nan))
    usable = known.sum(axis=1) > 0
    matrices: dict[str, Floats] = {}
    adjustments = Adjustments()
    if usable.any():
        problem = _Problem.among(estimates, usable)
        if settings.method == "ebic_glasso":
            matrices, adjustments = _ebic_glasso(problem, settings.gamma, task)
        else:
            matrices, adjustments = (_auto if settings.method == "auto" else _full)(problem, task)
    above = above_diagonal(size)
    columns = {name: np.full(len(estimates.estimate), np.nan) for name in ("estimate", "lower", "upper", "z")}
    for name, matrix in matrices.items():
        columns[name][known[above]] = matrix[(known & above)[np.ix_(usable, usable)]]
    z = columns.pop("z")
    if settings.method == "ebic_glasso":
        return Edges(columns, np.abs(columns["estimate"]) > 0, adjustments)
    columns["p_value"] = _core.latent.two_sided_p(z)
    columns["q_value"] = q_values(columns["p_value"])
    return Edges(columns, columns["q_value"] <= settings.false_discovery_rate, adjustments)


def _partial(precision: Floats) -> Floats:
    scale = np.sqrt(precision.diagonal())
    partial: Floats = 0.0 - precision / np.outer(scale, scale)
    return partial


def _penalised(problem: _Problem, task: Task) -> tuple[Floats, Floats, float]:
    """One graphical lasso whose ridge and penalties follow the noise.

    Returns its precision matrix, the correlations with unknown ones filled in from the fit, and any further ridge.
    """
    ridge = np.sqrt(problem.variances.sum(axis=1) / (~problem.unknown).sum(axis=1))
    penalties = np.where(problem.unknown, PENALTY, PENALTY * np.sqrt(problem.variances))
    flat, extra = _core.latent.weighted_glasso(problem.correlations + np.diag(ridge), penalties, task)
    precision, filled = flat.reshape(penalties.shape), problem.correlations
    if problem.unknown.any():
        filled = np.where(problem.unknown, np.linalg.inv(precision), filled)
    return precision, filled, extra


def _wald(problem: _Problem, precision: Floats, estimate: Floats, inflation: float = 1.0) -> dict[str, Floats]:
    """Intervals and z statistics for partial correlations linearised at `precision`.

    The variance is (1 - r^2)^2 k_ab k_ba sum_jk U_aj^2 U_bk^2 v_jk, with U_aj = W_aj / sqrt(W_aa). The sum treats the
    pairs' errors as independent, and k_ab = sum_jl B_aj B_al C_jl / sum_j B_aj^2, over j and l other than b with
    B_aj = U_aj s_j, allows for their correlation C.
    """
    weights = precision / np.sqrt(precision.diagonal())[:, None]
    loadings = weights * problem.noise
    squares, products = loadings**2, loadings * (loadings @ problem.score_correlations)
    dependence = products.sum(axis=1)[:, None] - 2 * products + squares
    others = squares.sum(axis=1)[:, None] - squares
    np.fill_diagonal(others, 1.0)
    dependence /= others
    # A filled-in pair is no better known than a correlation drawn at random.
    variances = np.where(problem.unknown, 1 / 3, problem.variances)
    variance = (1 - _partial(precision) ** 2) ** 2 * dependence * dependence.T * (weights**2 @ variances @ weights.T**2)
    error = np.sqrt(np.maximum(inflation * variance, np.finfo(float).tiny))
    z = estimate / error
    estimate = estimate.clip(-1, 1)
    lower, upper = (estimate - _Z * error).clip(-1, 1), (estimate + _Z * error).clip(-1, 1)
    return {"estimate": estimate, "lower": lower, "upper": upper, "z": z}


def _auto(problem: _Problem, task: Task) -> tuple[dict[str, Floats], Adjustments]:
    """Take the penalty's bias out of the graphical lasso by one Newton step, D = W - W R W, and test each edge."""
    precision, correlations, extra = _penalised(problem, task)
    step = precision - precision @ correlations @ precision
    scale, relative = np.sqrt(precision.diagonal()), step.diagonal() / precision.diagonal()
    estimate = _partial(precision) * (1 - np.add.outer(relative, relative) / 2) - step / np.outer(scale, scale)
    return _wald(problem, precision, estimate), Adjustments(shrinkage=extra / (1 + extra))


def _repaired(problem: _Problem, task: Task) -> tuple[Floats, Adjustments]:
    """The correlations, shrunk towards zero if they are nearly singular or indefinite.

    A negative eigenvalue shows how large the noise is, so it ends as far above zero as it was below.
    """
    correlations = _penalised(problem, task)[1] if problem.unknown.any() else problem.correlations
    smallest = float(np.linalg.eigvalsh(correlations)[0])
    ridge = max(-smallest, REPAIRED) - smallest if smallest < SINGULAR else 0.0
    repaired = (correlations + ridge * np.eye(len(correlations))) / (1 + ridge)
    return repaired, Adjustments(smallest, ridge / (1 + ridge))


def _full(problem: _Problem, task: Task) -> tuple[dict[str, Floats], Adjustments]:
    """Invert the matrix. Shrinkage leaves indirect associations in, so a repaired one takes the tests of `auto`."""
    correlations, adjustments = _repaired(problem, task)
    precision = np.linalg.inv(correlations).astype(float, copy=False)
    estimate = _partial(precision)
    freedom = problem.sites - len(precision)
    if not adjustments.shrinkage and freedom > 0:
        return _wald(problem, precision, estimate, problem.sites / freedom), adjustments
    tests, _ = _auto(problem, task)
    lower, upper = np.minimum(tests["lower"], estimate), np.maximum(tests["upper"], estimate)
    return {"estimate": estimate, "lower": lower, "upper": upper, "z": tests["z"]}, adjustments


def _ebic_glasso(problem: _Problem, gamma: float, task: Task) -> tuple[dict[str, Floats], Adjustments]:
    """Of 100 log-spaced penalties down to 1% of the largest correlation, the one with the least extended BIC."""
    correlations, repair = _repaired(problem, task)
    size = len(correlations)
    penalties = np.abs(correlations[above_diagonal(size)]).max() * np.geomspace(1, 0.01, 100)
    edge_cost = np.log(problem.sites) + 4 * gamma * np.log(size)
    flat, steps = _core.latent.glasso_path(correlations, penalties, problem.sites, edge_cost, task)
    path = [(float(penalty), *step) for penalty, step in zip(penalties, steps, strict=True)]
    adjustments = Adjustments(repair.smallest_eigenvalue, repair.shrinkage, path)
    return {"estimate": _partial(flat.reshape(size, size))}, adjustments
