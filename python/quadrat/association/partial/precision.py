"""From pairwise to partial correlations, by each of the three methods, on plain matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from quadrat import _core
from quadrat.association.pairs import Estimates, above_diagonal, square
from quadrat.association.partial.debiased import Target, debiased, partial_of, penalised, wald
from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError
from quadrat.base.multiplicity import q_values
from quadrat.base.runtime import Task
from quadrat.config.association import PartialSettings

MOST_PATH_SPECIES = 1_500
"""A limit on time, which grows with the cube of the species at each of the path's penalties."""
SINGULAR, REPAIRED = 0.01, 0.1
"""A matrix whose smallest eigenvalue is below the first gets a ridge that lifts it to at least the second."""


def check_size(settings: PartialSettings, species: int) -> None:
    if settings.method == "ebic_glasso" and species > MOST_PATH_SPECIES:
        raise QuadratError(
            f"The survey has {species:,} species, and ebic_glasso is limited to {MOST_PATH_SPECIES:,}. "
            "Use method auto, or leave out the rarest with survey.min_sites."
        )


class Step(NamedTuple):
    penalty: float
    edges: int
    ebic: float


@dataclass(frozen=True)
class Adjustments:
    """What a method had to do on the way."""

    smallest_eigenvalue: float = np.nan
    shrinkage: float = 0.0
    """The share by which every correlation was shrunk, beyond what the method always does."""
    path: Sequence[Step] = ()
    refitted: bool = False
    """Whether the debiased graphical lasso used a second fit."""


@dataclass(frozen=True)
class Edges:
    """Partial correlations of all pairs, with NaN where there is none."""

    columns: dict[str, Floats]
    selected: Flags
    adjustments: Adjustments


def edges(estimates: Estimates, settings: PartialSettings, task: Task) -> Edges:
    """The partial network. Call it inside `serial_algebra`."""
    size = len(estimates.information)
    known = ~np.isnan(square(estimates.estimate, size, np.nan))
    usable = known.sum(axis=1) > 0
    matrices: dict[str, Floats] = {}
    adjustments = Adjustments()
    if usable.any():
        target = Target.among(estimates, usable)
        if settings.method == "ebic_glasso":
            matrices, adjustments = _ebic_glasso(target, settings.gamma, task)
        elif settings.method == "full":
            matrices, adjustments = _full(target, task)
        else:
            matrices, fit, refitted = debiased(target, task)
            adjustments = Adjustments(shrinkage=fit.extra_ridge / (1 + fit.extra_ridge), refitted=refitted)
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


def _repaired(target: Target, task: Task) -> tuple[Floats, Adjustments]:
    """The correlations, shrunk towards zero if they are nearly singular or indefinite.

    A negative eigenvalue shows how large the noise is, so it ends as far above zero as it was below.
    """
    correlations = penalised(target, task).correlations if target.unknown.any() else target.correlations
    smallest = float(np.linalg.eigvalsh(correlations)[0])
    ridge = max(-smallest, REPAIRED) - smallest if smallest < SINGULAR else 0.0
    repaired = (correlations + ridge * np.eye(len(correlations))) / (1 + ridge)
    return repaired, Adjustments(smallest, ridge / (1 + ridge))


def _full(target: Target, task: Task) -> tuple[dict[str, Floats], Adjustments]:
    """Invert the matrix. Shrinkage leaves indirect associations in, so a repaired one takes the tests of `auto`."""
    correlations, adjustments = _repaired(target, task)
    precision = np.linalg.inv(correlations).astype(float, copy=False)
    estimate = partial_of(precision)
    freedom = target.sites - len(precision)
    if not adjustments.shrinkage and freedom > 0:
        return wald(target, precision, estimate, target.sites / freedom), adjustments
    tests, _, refitted = debiased(target, task)
    lower, upper = np.minimum(tests["lower"], estimate), np.maximum(tests["upper"], estimate)
    return tests | {"estimate": estimate, "lower": lower, "upper": upper}, replace(adjustments, refitted=refitted)


def _ebic_glasso(target: Target, gamma: float, task: Task) -> tuple[dict[str, Floats], Adjustments]:
    """As qgraph does: of 100 log-spaced penalties down to 1% of the largest correlation, that with the least EBIC."""
    correlations, repair = _repaired(target, task)
    size = len(correlations)
    penalties = np.abs(correlations[above_diagonal(size)]).max() * np.geomspace(1, 0.01, 100)
    edge_cost = np.log(target.sites) + 4 * gamma * np.log(size)
    path = _core.latent.glasso_path(correlations, penalties, target.sites, edge_cost, task)
    steps = list(map(Step, penalties.tolist(), path["edges"], path["criteria"]))
    return {"estimate": partial_of(path["precision"])}, replace(repair, path=steps)
