"""Intervals for combinations of a model's coefficients, which allow for the sampling."""

from typing import TYPE_CHECKING

import numpy as np

from quadrat._core import glm
from quadrat.base.algebra import ROUNDING, column_medians, serial_algebra, sums
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.runtime import Task
from quadrat.families.family import TINY
from quadrat.models.estimable import determined
from quadrat.models.mixed import given_groups
from quadrat.models.mixed_errors import held_variances, mixed_estimates
from quadrat.models.widening import term_replicates, widening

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
        found, (ratio, freedom, caution) = mixed_estimates(model, model.mixed, combinations, terms, task)
    else:
        ratio, freedom, caution = widening(model, weights, terms, task)
    known = (
        determined_for(model, weights) & ((model.status != "no_data").to_numpy() & model.reported.converged)[:, None]
    )
    spreadless = shows_no_spread(model) | (~model.informative & family.spread_is_free)
    reach = np.where(known & ~spreadless[:, None], stdtrit(freedom, 0.975), np.nan)
    drops = np.full(ratio.shape, np.nan)
    if not model.mixed:
        drops = _drops(model, terms, ratio, reach, task) if profiles else drops
        found = glm.estimates(task, model.responses, model.design.matrix, model.fits.shapes, combinations, drops)
    elif profiles and (open_ := np.isnan(found["std_error"]) & ~np.isnan(reach)).any():
        # An estimate that is infinite is so whatever the groups' effects, and its profile holds them.
        given, species = given_groups(model), np.flatnonzero(open_.any(axis=1))
        drops = _drops(
            model, terms, ratio * found["std_error"] ** 2 / held_variances(given, weights, task), reach, task
        )
        responses, shapes = given.responses.of(species), given.fits.shapes.of(species)
        bounds = glm.estimates(task, responses, model.design.matrix, shapes, combinations, drops[species])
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


def _drops(model: "Model", terms: Integers, ratio: Floats, reach: Floats, task: Task) -> Floats:
    """Species by combinations: how far the log-likelihood falls at the end of a profile interval.

    A species that is absent from a group has no scores there, so its profile is widened as is typical of all. Its
    evidence is where it is present, so it is widened further if those sites cluster in a few replicates.
    """
    typical = column_medians((ratio * reach**2)[model.informative])
    typical = np.fmax(np.where(np.isnan(typical), column_medians(reach**2), typical), NORMAL_975**2)
    drops, species = np.tile(typical, (len(ratio), 1)), np.flatnonzero(model.fits.separated & model.informative)
    if len(species) and not model.sampling.independent:
        observed = model.observed
        values, mean = observed.responses.values[species], observed.cells().of(species).means(task)
        present, finite = values > 0, (mean > ROUNDING * np.nanmax(values, axis=1, keepdims=True)) & ~np.isnan(values)
        surprise = finite * (present - present.sum(axis=1, keepdims=True) / finite.sum(axis=1, keepdims=True).clip(1))
        for wanted, replicates in term_replicates(observed, terms):
            clustering = (sums(surprise.T, replicates.unit) ** 2).sum(axis=0) / ((surprise**2).sum(axis=1) + TINY)
            cells = np.ix_(species, np.flatnonzero(wanted))
            drops[cells] = np.fmax(drops[cells], clustering[:, None] * NORMAL_975**2)
    return drops / 2
