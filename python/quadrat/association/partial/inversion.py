"""Partial correlations from the whole matrix: by inverting it, or by the graphical lasso with the extended BIC."""

from typing import NamedTuple

import numpy as np

from quadrat import _core
from quadrat.association.pairs import Estimates, above_diagonal, square
from quadrat.base.arrays import Floats
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.runtime import Task

SINGULAR, REPAIRED = 0.01, 0.1
"""A matrix whose smallest eigenvalue is below the first gets a ridge that lifts it to at least the second."""


class Step(NamedTuple):
    penalty: float
    edges: int
    ebic: float


def partial_of(precision: Floats) -> Floats:
    scale = np.sqrt(precision.diagonal())
    partial: Floats = 0.0 - precision / np.outer(scale, scale)
    return partial


def shrinkage_for(smallest: float) -> float:
    """The share by which correlations with this smallest eigenvalue are shrunk towards zero.

    A negative eigenvalue shows how large the noise is, so it ends as far above zero as it was below.
    """
    ridge = max(-smallest, REPAIRED) - smallest if smallest < SINGULAR else 0.0
    return ridge / (1 + ridge)


def completed(estimates: Estimates, task: Task) -> Estimates:
    """A pair without an estimate has no edge, and takes the correlation that the rest then imply. It stays untested."""
    size, unknown = len(estimates.information), np.isnan(estimates.estimate)
    if not unknown.any():
        return estimates
    errors = square(estimates.errors, size, np.nan)
    typical = np.sqrt(np.nansum(errors**2, axis=1) / np.count_nonzero(errors >= 0, axis=1).clip(1))
    # Each known pair may move by its standard error, which leaves a definite matrix where the estimates do not.
    target = np.nan_to_num(square(estimates.estimate, size, 1))
    precision = _core.latent.weighted_glasso(target, np.nan_to_num(errors, nan=1), task)["precision"]
    above = above_diagonal(size)
    filled, reach = np.linalg.inv(precision)[above].clip(-1, 1), NORMAL_975 * np.maximum.outer(typical, typical)[above]
    columns = {"estimate": filled, "lower": filled - reach, "upper": filled + reach}
    return estimates._replace(
        **{name: np.where(unknown, own, getattr(estimates, name)) for name, own in columns.items()}
    )


def wald(estimates: Estimates, precision: Floats) -> dict[str, Floats]:
    """Intervals and z statistics of the partial correlations of the whole inverse W.

    The variance is (1 - r^2)^2 k_ab k_ba sum_jk U_aj^2 U_bk^2 v_jk, with U_aj = W_aj / sqrt(W_aa). The sum treats the
    pairs' errors as independent, and k_ab = sum_jl B_aj B_al C_jl / sum_j B_aj^2, over j and l other than b, allows for
    the correlation C of the species' scores. B_aj is U_aj over the root of the information that species j keeps.
    """
    size, roots, estimate = len(precision), np.sqrt(estimates.kept), partial_of(precision)
    scores = square(estimates.estimate, size, 0) * np.outer(roots, roots) + np.eye(size)
    weights = precision / np.sqrt(precision.diagonal())[:, None]
    loadings = weights / roots
    squares, products = loadings**2, loadings * (loadings @ scores)
    others = squares.sum(axis=1)[:, None] - squares
    np.fill_diagonal(others, 1.0)
    dependence = (products.sum(axis=1)[:, None] - 2 * products + squares) / others
    above = above_diagonal(size)

    def error(variances: Floats) -> Floats:
        # A filled-in pair is no better known than a correlation drawn at random.
        spread = (
            dependence
            * dependence.T
            * (weights**2 @ square(np.nan_to_num(variances, nan=1 / 3), size, 0) @ weights.T**2)
        )
        # Nor can a partial correlation be known better than if the latent values themselves were seen.
        least = np.maximum(spread[above] * estimates.observations, 1) / (estimates.observations - size)
        return np.asarray((1 - estimate[above] ** 2) * np.sqrt(least))

    own, tested = estimate[above], error(estimates.variance)
    # The variance at the estimate holds far from zero, and the test's near it.
    reach = NORMAL_975 * error(np.minimum(estimates.errors**2, estimates.variance))
    near = NORMAL_975 * tested / np.maximum(np.abs(own), NORMAL_975 * tested)
    reach += near * (NORMAL_975 * tested - reach)
    return {"estimate": own, "lower": (own - reach).clip(-1), "upper": (own + reach).clip(max=1), "z": own / tested}


def ebic_glasso(correlations: Floats, observations: float, gamma: float, task: Task) -> tuple[Floats, list[Step]]:
    """As qgraph does: of 100 log-spaced penalties down to 1% of the largest correlation, that with the least EBIC."""
    size = len(correlations)
    penalties = np.abs(correlations[above_diagonal(size)]).max() * np.geomspace(1, 0.01, 100)
    path = _core.latent.glasso_path(
        correlations, penalties, observations, np.log(observations) + 4 * gamma * np.log(size), task
    )
    return path["precision"], list(map(Step, penalties.tolist(), path["edges"], path["criteria"]))
