"""The errors of a model with random effects. The core's `errors` module derives what few groups do to them."""

from typing import TYPE_CHECKING

import numpy as np

from quadrat.base.algebra import count, inside, numbered
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.runtime import Task
from quadrat.models.design_effects import DesignEffects, Sandwich
from quadrat.models.mixed import Mixed, given_groups, laplace_of
from quadrat.models.solver import derivatives
from quadrat.models.widening import in_basis, masses, scored, term_replicates

if TYPE_CHECKING:
    from quadrat.models.model import Model


def mixed_estimates(
    model: "Model", mixed: Mixed, combinations: Floats, terms: Integers, task: Task
) -> tuple[dict[str, Floats], DesignEffects]:
    """The finite ones, and the widening of their variances."""
    used, shape = mixed.usable(model), (len(mixed.roots), len(combinations))
    found = {name: np.full(shape, np.nan) for name in ("estimate", "std_error", "lower", "upper")}
    ratio, freedom = np.ones(shape), np.full(shape, np.inf)
    if not used.any():
        return found, DesignEffects(ratio, freedom)
    observed, given, scores = model.observed, given_groups(model).observed, None
    basis, groups = observed.design.basis, [numbered(part.group[model.seen]) for part in model.random]
    plain, frame = mixed.without_groups(model.fits).of(used), basis.T @ observed.design.matrix
    errors = laplace_of(model, task, used).errors(mixed.parameters.of(used), combinations, plain, frame)
    found["estimate"][used], found["std_error"][used] = errors.estimate, np.sqrt(errors.variance)
    freedom[used] = np.nan_to_num(errors.left, nan=np.inf).clip(1)
    ratio[used] = np.fmax(errors.freedom / freedom[used], 1)
    weights = in_basis(observed.design, combinations[:, : frame.shape[1]])
    for wanted, replicates in term_replicates(observed, terms):
        unit, cells = replicates.unit, np.ix_(used, wanted)
        if not replicates.axes and count(unit) == len(unit):
            continue
        sandwich = Sandwich.of_whitened(replicates, lambda: observed.persistence)
        part = sandwich.everywhere(basis, weights[wanted])
        if not replicates.compared_inside:
            # A variance of zero would give the sites' freedom to what only the groups replicate.
            freedom[:, wanted] = np.minimum(freedom[:, wanted], part.freedom)
            if not replicates.axes and any(inside(unit, one) and inside(one, unit) for one in groups):
                continue
        scores = scores or derivatives(task, given.responses, given.cells())
        excess = sandwich.around(part, basis, scores.score[used], errors.frame, weights[wanted]) / ratio[cells]
        sites = model.family.shows_spread(model.responses.values[used]).sum(axis=1)
        if (shown := _is_beyond_chance(excess, sites, part.freedom)).any():
            # A patchy species rests on fewer replicates than the design has, as it does without random effects.
            mass, finite = masses(given, scores)[used], scored(given, scores)[1][used]
            caution, fewer = sandwich.concentration(basis, mass, finite, weights[wanted])
            ratio[cells] *= np.where(shown, np.fmax(excess * caution, 1), 1)
            freedom[cells] = np.minimum(freedom[cells], np.where(shown, np.minimum(fewer, part.freedom), np.inf))
    return found, DesignEffects(ratio, freedom)


def _is_beyond_chance(excess: Floats, sites: Integers, freedom: Floats) -> Flags:
    """For each combination, whether the species' sandwiches exceed what their random effects explain.

    They do where plots respond differently and the formula gives them no slopes, or where neighbouring plots are alike.
    Each ratio is a chi-square over its freedom. A rare species can show little, so it counts by its `sites`.
    """
    weights = np.isfinite(excess) * sites[:, None] ** 2.0
    weights = weights / weights.sum(axis=0).clip(1)
    mean, error = (weights * np.nan_to_num(excess)).sum(axis=0), np.sqrt(2 * (weights**2).sum(axis=0) / freedom)
    return np.asarray(mean > 1 + 2 * error)


def held_variances(given: "Model", combinations: Floats, task: Task) -> Floats:
    """Species by combinations, if the groups' effects were known."""
    basis, weights = given.design.basis, derivatives(task, given.responses, given.cells()).weight
    inverse = np.linalg.pinv(np.array([(basis.T * own) @ basis for own in weights]), hermitian=True)
    wanted = in_basis(given.design, combinations)
    variances = ((wanted @ inverse) * wanted).sum(axis=2)
    return np.where(variances > 0, variances, np.nan)
