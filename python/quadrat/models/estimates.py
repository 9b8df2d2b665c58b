"""A model's tables: its species, its coefficients, and its predictions."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.base.algebra import ROUNDING, count
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import aligned
from quadrat.base.multiplicity import NORMAL_975
from quadrat.base.runtime import Task
from quadrat.config.models import ModelSettings
from quadrat.design.formula.matrix import Design
from quadrat.design.formula.variables import offset_values
from quadrat.design.hypotheses import term_hypotheses
from quadrat.design.replicates import outermost, replicates_of
from quadrat.design.sampling import Draw
from quadrat.families.family import TINY, Shapes
from quadrat.models.design_effects import Sandwich
from quadrat.models.estimable import determined, determined_coefficients, determined_sites
from quadrat.models.linearisation import linearised
from quadrat.models.patchiness import Patchiness
from quadrat.models.solver import SETTLED, Cells, Derivatives, derivatives

if TYPE_CHECKING:
    from quadrat.models.model import Model


def species_table(model: "Model") -> pd.DataFrame:
    fits, family, status = model.fits, model.family, model.status
    unbounded = status.isin(["no_data", "failed"]).to_numpy() | (~model.informative & (family.values == "continuous"))
    spreadless = _shows_no_spread(model)
    unbounded = unbounded | (spreadless & family.spread_is_free)
    # A weighted sum of log-likelihoods is not the probability of anything, and has no AIC.
    unbounded |= model.responses.weights is not None
    log_likelihood = np.where(unbounded, np.nan, np.where(model.informative, fits.log_likelihood, 0.0))
    shapes = Shapes(*(np.where(model.informative & ~spreadless, field.T, np.nan).T for field in fits.shapes))
    table = {
        "species": model.counts.columns,
        "family": family.name,
        "theta": np.nan,
        "log_likelihood": log_likelihood,
        "aic": 2 * (fits.rank + family.free_shapes(fits.shapes)) - 2 * log_likelihood,
        "status": status.to_numpy(),
    }
    known = _determined(model, np.eye(1, len(model.design.columns)))[:, 0] & determined_coefficients(model.design)[0]
    intercepts = np.where(known & ~fits.separated, fits.coefficients[:, 0], np.nan)
    return pd.DataFrame(table | family.shape_columns(shapes, intercepts))


def _shows_no_spread(model: "Model") -> Flags:
    """The species that have a spread to estimate, and no residual to estimate it from."""
    values, family = model.responses.values, model.family
    spent = family.estimates_spread & (np.count_nonzero(~np.isnan(values), axis=1) <= model.fits.rank)
    if family.values != "mixed":
        return np.asarray(spent)
    # Counts that equal their means are merely less variable than Poisson. Amounts that do have no spread at all.
    misfit = np.fmax.reduce(np.abs(values - np.exp(model.cells().eta.clip(max=700))), axis=1)
    return np.asarray(
        spent | (misfit < np.sqrt(SETTLED) * np.fmin.reduce(np.where(values > 0, values, np.nan), axis=1))
    )


def _determined(model: "Model", combinations: Floats) -> Flags:
    """Species by combinations: whether the sites at which the species has a value determine it."""
    matrix, known = model.design.matrix, np.ones((len(model.fits.rank), len(combinations)), dtype=bool)
    for species in np.flatnonzero(model.fits.rank < matrix.shape[1]):
        known[species] = determined(matrix[~np.isnan(model.responses.values[species])], combinations)
    return known


def combination_intervals(
    model: "Model", combinations: Floats, terms: Integers, threads: int | None = None
) -> dict[str, Floats]:
    """The estimate, its standard error and the bounds of a 95% interval, each as species by combinations.

    `terms` gives the term whose replicates each combination has, or -1 for the outermost blocks.
    """
    from scipy.special import stdtrit

    task, family = model.task("Intervals", threads), model.family
    weights = combinations[:, : len(model.design.columns)]
    if model.draw:
        ratio, freedom = _linearised(model, model.draw, weights, task)
    else:
        ratio, freedom = _widening(model.observed, weights, terms, task)
    known = _determined(model, weights) & ~model.status.isin(["no_data", "failed"]).to_numpy()[:, None]
    spreadless = _shows_no_spread(model) | (~model.informative & family.spread_is_free)
    reach = np.where(known & ~spreadless[:, None], stdtrit(freedom, 0.975), np.nan)
    # A species that is absent from a group has no scores there, so its profile is widened as is typical of all.
    typical = pd.DataFrame(ratio * reach**2)[model.informative].median().fillna(pd.DataFrame(reach**2).median())
    drops = np.fmax(typical.to_numpy(), NORMAL_975**2) / 2
    found = glm.estimates(task, model.responses, model.design.matrix, model.fits.shapes, combinations, drops.tolist())
    found["std_error"] *= np.sqrt(ratio)
    for end, sign in (("lower", -1), ("upper", 1)):
        found[end] = np.where(np.isnan(found[end]), found["estimate"] + sign * reach * found["std_error"], found[end])
    found["estimate"][~known] = np.nan
    anything = np.isnan(found["estimate"]) & np.isinf(found["lower"]) & np.isinf(found["upper"])
    for name in ("std_error", "lower", "upper"):
        found[name][anything | np.isnan(reach)] = np.nan
    return found


def _widening(model: "Model", combinations: Floats, terms: Integers, task: Task) -> tuple[Floats, Floats]:
    """Species by combinations: the factor on the variance that the information gives, and the degrees of freedom."""
    ratio, freedom = (np.full((len(model.fits.rank), len(combinations)), value) for value in (1.0, np.inf))
    if model.family.estimates_spread:
        # Maximum likelihood leaves a dispersion too small, so allow for the coefficients as least squares does.
        seen = np.count_nonzero(~np.isnan(model.responses.values), axis=1)[:, None]
        freedom[:] = np.where(seen > model.fits.rank[:, None], seen - model.fits.rank[:, None], np.nan)
        ratio[:] = seen / freedom
    elif model.sampling.independent:
        return ratio, freedom
    design, cells = model.design, derivatives(task, model.responses, model.cells())
    in_basis = _in_basis(design, combinations)
    if model.family.estimates_spread:
        score, weight = (own[model.informative].T for own in cells)
        ratio *= Patchiness.of(score / np.sqrt(weight + TINY), weight).widening(design.basis, in_basis)
    if model.sampling.independent:
        return ratio, freedom
    observed, finite = _scored(model, cells)
    # Under a log link a fitted mean is a weighted mean of the values, to which each site adds its weight times y / mu.
    mass = (cells.weight + cells.score).clip(0) if model.family.link == "log" else cells.weight
    hypotheses = term_hypotheses(design, "marginal") if terms.max() >= 0 else []
    for term in np.unique(terms):
        own = term >= 0 and hypotheses[term].tested.size
        replicates = replicates_of(hypotheses[term], model.sampling) if own else outermost(design, model.sampling)
        if replicates.axes or count(replicates.unit) < len(replicates.unit):
            sandwich = Sandwich.of(replicates, design.basis.shape[1], lambda: model.persistence)
            effects = sandwich.effects(design.basis, cells, mass, in_basis[terms == term], observed, finite)
            ratio[:, terms == term], freedom[:, terms == term] = effects
    return ratio, freedom


def _linearised(model: "Model", draw: Draw, combinations: Floats, task: Task) -> tuple[Floats, Floats]:
    """Likewise for a probability sample, in which every term has the same replicates."""
    design, cells = model.design, derivatives(task, model.responses, model.cells())
    return linearised(draw, design.basis, cells, _in_basis(design, combinations), *_scored(model, cells))


def _in_basis(design: Design, combinations: Floats) -> Floats:
    return np.asarray(combinations @ np.linalg.pinv(design.basis.T @ design.matrix, rcond=0))


def _scored(model: "Model", cells: Derivatives) -> tuple[Flags, Flags]:
    """The cells that have a value, and those of them at which the fit is finite."""
    observed = ~np.isnan(model.responses.values)
    unsure = cells.weight > ROUNDING * model.responses.cell_weights
    return observed, observed & (unsure | ~model.fits.separated[:, None])


def coefficient_table(model: "Model") -> pd.DataFrame:
    names = model.design.columns
    found = combination_intervals(model, np.eye(len(names)), model.design.assignment)
    labels = {"species": model.counts.columns.repeat(len(names)), "term": names * model.counts.shape[1]}
    known = determined_coefficients(model.design)
    return pd.DataFrame(labels | {name: np.where(known, values, np.nan).ravel() for name, values in found.items()})


def prediction_table(model: "Model", sites: pd.DataFrame | None, threads: int | None) -> pd.DataFrame:
    own_totals = model.depths if sites is None else None
    # Where nothing was found, a site's own total is unknown.
    depths = np.where(model.seen, own_totals.effects, np.nan) if own_totals else 0
    sites = model.sites if sites is None else aligned(sites, getattr(sites, "index", model.counts.index))
    if not len(sites):
        raise QuadratError("There are no sites to predict at.")
    family, task = model.family, model.task("Predicting", threads)
    offset, trials = site_constants(model.settings, family.link, sites, model.sites)
    offset += np.where(determined_sites(model.design, sites), depths, np.nan)
    rows = np.column_stack([model.design.at(sites), np.nan_to_num(offset[0]) * family.interval_needs_offset])
    distinct, inverse = np.unique(rows, axis=0, return_inverse=True)
    found, species = combination_intervals(model, distinct, np.full(len(distinct), -1), threads), model.counts.columns
    table = {"site": sites.index.repeat(len(species)), "species": np.tile(species, len(sites))}
    ends = {name: found[name][:, inverse] for name in ("estimate", "lower", "upper")}
    if own_totals:
        ends = _with_depth_errors(model, ends, task)
    for name, end in ends.items():
        eta = np.ascontiguousarray(end + offset)
        with np.errstate(over="ignore"):
            cells = Cells(family, eta, trials, model.fits.shapes)
            table[name] = (np.exp(eta) if family.link == "log" else glm.moments(task, cells)["mean"]).T.ravel()
    return pd.DataFrame(table)


def _with_depth_errors(model: "Model", ends: dict[str, Floats], task: Task) -> dict[str, Floats]:
    """A fitted site's total is estimated too, from the information that all species have there."""
    # A site's weight says how many it stands for, and not how well its own total is known.
    unweighted = model.responses._replace(weights=None)
    information = derivatives(task, unweighted, model.cells()).weight[model.informative].sum(axis=0)
    square = NORMAL_975**2 / np.where(information > 0, information, np.nan)
    finite = np.isfinite(ends["estimate"])
    centre, wider = np.where(finite, ends["estimate"], 0), dict(ends)
    for name, sign in (("lower", -1), ("upper", 1)):
        wider[name] = np.where(finite, centre + sign * np.sqrt((ends[name] - centre) ** 2 + square), ends[name])
    return wider


def site_constants(
    settings: ModelSettings, link: str, sites: pd.DataFrame, fitted: pd.DataFrame
) -> tuple[Floats, Floats]:
    """The offset, as one row, and the number of trials at each of `sites`."""
    offset = offset_values(settings.offset, sites, fitted) if settings.offset else np.zeros(len(sites))
    # No effort varies e^40-fold, so a wider offset is one whose logarithm was forgotten.
    if link != "identity" and np.ptp(offset) > 40:
        raise QuadratError(
            f"The offset '{settings.offset}' runs from {offset.min():g} to {offset.max():g}, which is too wide for the "
            f"{link} scale. For sampling effort, write `log({settings.offset})`."
        )
    named = isinstance(settings.trials, str)
    trials = (
        offset_values(str(settings.trials), sites, fitted, "trials")
        if named
        else np.full(len(sites), float(settings.trials or 1))
    )
    if (wrong := (trials < 1) | (trials % 1 > 0)).any():
        raise QuadratError(
            f"The trials '{settings.trials}' are not a whole number from 1 up at site {listing(sites.index[wrong])}."
        )
    return np.array(offset[None]), np.array(trials)
