"""Intervals for combinations of a model's coefficients, which allow for the sampling."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from quadrat._core import glm
from quadrat.base.algebra import ROUNDING, column_medians, count, inside, numbered, serial_algebra
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.runtime import Task
from quadrat.design.formula.matrix import Design
from quadrat.design.hypotheses import term_hypotheses
from quadrat.design.replicates import Replicates, outermost, replicates_of
from quadrat.design.sampling import Draw
from quadrat.families.family import TINY
from quadrat.models.design_effects import DesignEffects, Sandwich
from quadrat.models.estimable import determined
from quadrat.models.laplace import Parameters
from quadrat.models.linearisation import linearised
from quadrat.models.mixed import Mixed, given_groups, laplace_of
from quadrat.models.patchiness import Patchiness
from quadrat.models.solver import Derivatives, derivatives

if TYPE_CHECKING:
    from quadrat.models.model import Model


def shows_no_spread(model: "Model") -> Flags:
    """The species that have a spread to estimate, and no residual to estimate it from."""
    family = model.family
    exact = family.has_no_spread(model.responses.values, model.reported.shapes, model.cells().eta)
    return np.asarray((family.estimates_spread & (model.spare_sites[1] <= 0)) | exact)


def determined_for(model: "Model", combinations: Floats) -> Flags:
    """Species by combinations: whether the sites at which the species has a value determine it."""
    matrix, known = model.design.matrix, np.ones((len(model.fits.rank), len(combinations)), dtype=bool)
    for species in np.flatnonzero(model.fits.rank < matrix.shape[1]):
        known[species] = determined(matrix[~np.isnan(model.responses.values[species])], combinations)
    return known


@serial_algebra()
def combination_intervals(
    model: "Model", combinations: Floats, terms: Integers, threads: int | None = None, profiles: bool = True
) -> dict[str, Floats]:
    """Species by combinations: the `estimate`, its `std_error`, and the `lower` and `upper` bounds of a 95% interval;
    the `plain_error` that the information alone gives; and the `ratio` that the sampling gives its variance, with
    that one's `freedom`.

    `terms` gives the term whose replicates each combination has, or -1 for the outermost blocks. Without `profiles`,
    an infinite estimate is left empty.
    """
    from scipy.special import stdtrit

    task, family = model.task("Intervals", threads), model.family
    weights = combinations[:, : len(model.design.columns)]
    if model.mixed:
        found, (ratio, freedom, caution) = _of_mixed(model, model.mixed, combinations, terms, task)
    elif model.draw:
        ratio, freedom, caution = DesignEffects(*_linearised(model, model.draw, weights, task))
    else:
        ratio, freedom, caution = _widening(model.observed, weights, terms, task)
    known = (
        determined_for(model, weights) & ((model.status != "no_data").to_numpy() & model.reported.converged)[:, None]
    )
    spreadless = shows_no_spread(model) | (~model.informative & family.spread_is_free)
    reach = np.where(known & ~spreadless[:, None], stdtrit(freedom, 0.975), np.nan)
    drops = np.full(len(combinations), np.nan)
    if not model.mixed:
        drops = _drops(model, ratio, reach) if profiles else drops
        found = glm.estimates(task, model.responses, model.design.matrix, model.fits.shapes, combinations, drops)
    elif profiles and (open_ := np.isnan(found["std_error"]) & ~np.isnan(reach)).any():
        # An estimate that is infinite is so whatever the groups' effects, and its profile holds them.
        given, species = given_groups(model), np.flatnonzero(open_.any(axis=1))
        drops = _drops(model, ratio * found["std_error"] ** 2 / _held_variances(given, weights, task), reach)
        responses, shapes = given.responses.of(species), given.fits.shapes.of(species)
        bounds = glm.estimates(task, responses, model.design.matrix, shapes, combinations, drops)
        for name in ("estimate", "lower", "upper"):
            found[name][open_] = np.where(np.isnan(bounds["std_error"]), bounds[name], np.nan)[open_[species]]
    found["plain_error"], found["std_error"] = found["std_error"], found["std_error"] * np.sqrt(ratio)
    for end, sign in (("lower", -1), ("upper", 1)):
        found[end] = np.where(np.isnan(found[end]), found["estimate"] + sign * reach * found["std_error"], found[end])
    found["estimate"][~known] = np.nan
    anything = np.isnan(found["estimate"]) & np.isinf(found["lower"]) & np.isinf(found["upper"])
    for name in ("std_error", "lower", "upper"):
        found[name][anything | np.isnan(reach)] = np.nan
    return found | {"ratio": ratio / caution, "freedom": freedom}


def _drops(model: "Model", ratio: Floats, reach: Floats) -> Floats:
    """A species that is absent from a group has no scores there, so its profile is widened as is typical of all."""
    typical = column_medians((ratio * reach**2)[model.informative])
    return np.asarray(np.fmax(np.where(np.isnan(typical), column_medians(reach**2), typical), NORMAL_975**2) / 2)


def term_replicates(model: "Model", terms: Integers) -> Iterator[tuple[Flags, Replicates]]:
    """For each of the `terms`, where it stands among them, and its replicates."""
    design, sampling = model.design, model.sampling
    hypotheses = term_hypotheses(design, "marginal") if terms.max() >= 0 else []
    for term in np.unique(terms):
        own = term >= 0 and hypotheses[term].tested.size
        yield terms == term, replicates_of(hypotheses[term], sampling) if own else outermost(design, sampling)


def _widening(model: "Model", combinations: Floats, terms: Integers, task: Task) -> DesignEffects:
    ratio, freedom = (np.full((len(model.fits.rank), len(combinations)), value) for value in (1.0, np.inf))
    if model.family.estimates_spread:
        # Maximum likelihood leaves a dispersion too small, so allow for the coefficients as least squares does.
        sites, spare = model.spare_sites
        freedom[:] = np.where(spare > 0, spare, np.nan)[:, None]
        ratio[:] = sites[:, None] / freedom
    elif model.sampling.independent:
        return DesignEffects(ratio, freedom)
    design, cells = model.design, derivatives(task, model.responses, model.cells())
    weights = in_basis(design, combinations)
    if model.family.estimates_spread:
        score, weight = (own[model.informative].T for own in cells)
        ratio *= Patchiness.of(score / np.sqrt(weight + TINY), weight).widening(design.basis, weights)
    if model.sampling.independent:
        return DesignEffects(ratio, freedom)
    observed, finite = _scored(model, cells)
    # Under a log link a fitted mean is a weighted mean of the values, to which each site adds its weight times y / mu.
    mass = (cells.weight + cells.score).clip(0) if model.family.link == "log" else cells.weight
    caution = np.ones_like(ratio)
    for own, replicates in term_replicates(model, terms):
        if replicates.axes or count(replicates.unit) < len(replicates.unit):
            sandwich = Sandwich.of(replicates, design.basis.shape[1], lambda: model.persistence)
            found = sandwich.effects(design.basis, cells, mass, weights[own], observed, finite)
            ratio[:, own], freedom[:, own], caution[:, own] = found
    return DesignEffects(ratio, freedom, caution)


def _of_mixed(
    model: "Model", mixed: Mixed, combinations: Floats, terms: Integers, task: Task
) -> tuple[dict[str, Floats], DesignEffects]:
    """The finite estimates. The core's `errors` module derives their widening."""
    used, shape = model.informative & mixed.fits.converged, (len(mixed.roots), len(combinations))
    found = {name: np.full(shape, np.nan) for name in ("estimate", "std_error", "lower", "upper")}
    ratio, freedom = np.ones(shape), np.full(shape, np.inf)
    if used.any():
        design, plain = model.observed.design, Parameters(model.fits.coefficients, model.fits.shapes, mixed.roots)
        laplace, frame = laplace_of(model, task, used), design.basis.T @ design.matrix
        errors = laplace.errors(mixed.parameters.of(used), combinations, plain.of(used), frame)
        found["estimate"][used], found["std_error"][used] = errors.estimate, np.sqrt(errors.variance)
        left = np.nan_to_num(errors.left, nan=np.inf).clip(1)
        own = DesignEffects(np.fmax(errors.freedom / left, 1), left)
        weights = in_basis(design, combinations[:, : len(design.columns)])
        ratio[used], freedom[used], _ = _beyond_the_groups(model, used, errors.frame, weights, terms, own, task)
    return found, DesignEffects(ratio, freedom)


def _beyond_the_groups(
    model: "Model", used: Flags, covariances: Floats, weights: Floats, terms: Integers, own: DesignEffects, task: Task
) -> DesignEffects:
    """With the sandwich of the sampling, for a combination whose scores vary more than the random effects explain.

    They do where plots respond differently and the formula gives them no slopes, or where neighbouring plots are alike.
    """
    observed, scores = model.observed, None
    basis, groups = observed.design.basis, [numbered(part.group[model.seen]) for part in model.random]
    for wanted, replicates in term_replicates(observed, terms):
        unit = replicates.unit
        modelled = not replicates.compared_inside and any(inside(unit, one) and inside(one, unit) for one in groups)
        if not replicates.axes and (modelled or count(unit) == len(unit)):
            continue
        if scores is None:
            scores = derivatives(task, model.responses, given_groups(model).cells()).score[used][:, model.seen]
        sandwich = Sandwich.of_whitened(replicates, lambda: observed.persistence)
        ratio, freedom, _ = sandwich.around(basis, scores, covariances, weights[wanted])
        excess = ratio / own.ratio[:, wanted]
        species = np.isfinite(excess).sum(axis=0).clip(1)
        # Each species' ratio is a chi-square over its freedom, so their mean is judged by twice its error.
        shown = np.nansum(excess, axis=0) / species > 1 + 2 * np.sqrt(2 / (freedom * species))
        own.ratio[:, wanted] *= np.where(shown, np.fmax(excess, 1), 1)
        own.freedom[:, wanted] = np.minimum(own.freedom[:, wanted], np.where(shown, freedom, np.inf))
    return own


def _held_variances(given: "Model", combinations: Floats, task: Task) -> Floats:
    """Species by combinations, if the groups' effects were known."""
    basis, weights = given.design.basis, derivatives(task, given.responses, given.cells()).weight
    inverse = np.linalg.pinv(np.array([(basis.T * own) @ basis for own in weights]), hermitian=True)
    wanted = in_basis(given.design, combinations)
    variances = ((wanted @ inverse) * wanted).sum(axis=2)
    return np.where(variances > 0, variances, np.nan)


def _linearised(model: "Model", draw: Draw, combinations: Floats, task: Task) -> tuple[Floats, Floats]:
    """Likewise for a probability sample, in which every term has the same replicates."""
    design, cells = model.design, derivatives(task, model.responses, model.cells())
    return linearised(draw, design.basis, cells, in_basis(design, combinations), *_scored(model, cells))


def in_basis(design: Design, combinations: Floats) -> Floats:
    return np.asarray(combinations @ np.linalg.pinv(design.basis.T @ design.matrix, rcond=0))


def _scored(model: "Model", cells: Derivatives) -> tuple[Flags, Flags]:
    """The cells that have a value, and those of them at which the fit is finite."""
    observed = ~np.isnan(model.responses.values)
    unsure = cells.weight > ROUNDING * model.responses.cell_weights
    return observed, observed & (unsure | ~model.fits.separated[:, None])
