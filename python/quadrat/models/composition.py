"""A free total for each site, for tables in which only shares mean anything.

Shares cannot tell a rise in some species from a fall in all the others. The totals are therefore set so that the
typical species does not respond to any term, and a bloom of a few leaves the rest as they were.
"""

from typing import NamedTuple

import numpy as np

from quadrat.base.algebra import ROUNDING
from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task
from quadrat.design.formula.matrix import Design, independent
from quadrat.design.hypotheses import Hypothesis, term_blocks
from quadrat.families.family import SETTLED, TINY
from quadrat.models.copula import latent_scores
from quadrat.models.solver import Cells, Responses, derivatives, fit_species

ROUNDS = 200
"""Alternation converges linearly, as a rule in a few tens of rounds."""
BIWEIGHT = 4.685
"""Tukey's cut-off, in standard errors, which keeps 95% of the efficiency of a mean."""


class Depths(NamedTuple):
    effects: Floats
    """On the link's scale."""
    converged: bool
    steady: dict[str, Flags]
    """For each term, the species that do not stand out from the typical response to it."""


def with_depths(task: Task, responses: Responses, design: Design) -> tuple[Responses, Depths]:
    """Add each site's effect to the offset. Where nothing was found there are no shares, so the site is missing."""
    if responses.family.link == "log":
        if not (totals := np.nansum(responses.values, axis=0)).any():
            raise QuadratError("Nothing was found at any site, so there are no shares for `relative` to compare.")
        responses = responses._replace(values=np.where(totals > 0, responses.values, np.nan))
    effects, converged = _from_totals(task, responses, design.matrix)
    seen = np.asarray(~np.isnan(responses.values).all(axis=0))
    shift, steady = _typical_response(task, responses.shifted(effects).at(seen), design.of(seen))
    effects[seen] += shift
    effects = np.where(seen, effects - effects[seen].mean(), 0)
    return responses.shifted(effects), Depths(effects, converged, steady)


def under_null(task: Task, responses: Responses, depths: Depths, hypothesis: Hypothesis) -> Responses:
    """With the effects that the null model gives to the steady species.

    Those of the whole model have seen the term and not its resamples, so their errors would count as evidence.
    """
    plain, steady = responses.shifted(-depths.effects), depths.steady[hypothesis.term.name]
    return plain.shifted(_from_totals(task, plain.of(steady) if steady.sum() > 1 else plain, hypothesis.null)[0])


def total_shares(task: Task, responses: Responses, cells: Cells) -> Floats:
    """Each species' latent correlation with the error in the sites' effects, up to a common factor."""
    weight = derivatives(task, responses, cells).weight
    shares = (weight / (weight.sum(axis=0) + TINY)).mean(axis=1)
    # Coarse values show only part of their latent variance, and so of its correlation.
    return np.asarray(np.sqrt(shares / (latent_scores(task, responses, cells) ** 2).mean(axis=1).clip(ROUNDING)))


def _from_totals(task: Task, responses: Responses, design: Floats) -> tuple[Floats, bool]:
    start = np.zeros(len(design))
    if responses.family.link == "log":
        totals = np.nansum(responses.values, axis=0)
        start = np.log(totals.clip(totals[totals > 0].min(initial=totals.max()) or 1)) - responses.offset[0]
    effects, converged = site_effects_of(task, responses.shifted(start), design)
    return start + effects, converged


def site_effects_of(task: Task, responses: Responses, design: Floats) -> tuple[Floats, bool]:
    """The effects that all species share, by maximum likelihood: their fits alternate with a step for each site.

    An empty site's effect runs to minus infinity, so it stops where the site no longer counts.
    """
    if len(responses.values) < 2:
        raise QuadratError("`relative` compares species with each other, so it needs at least two.")
    # The shapes are held at their estimates without site effects. Left free, one species' theta or precision could
    # run to infinity as the site effects came to fit that species alone.
    shapes, effects = fit_species(task, responses, design).shapes, np.zeros(len(design))
    varies = np.fmax.reduce(responses.values, axis=1) > np.fmin.reduce(responses.values, axis=1)
    for _ in range(ROUNDS):
        cells = fit_species(task, responses.shifted(effects), design, shapes).cells(responses.shifted(effects), design)
        cells = cells._replace(shapes=cells.shapes._replace(dispersion=shapes.dispersion))
        score, weight = (own[varies].sum(axis=0) for own in derivatives(task, responses, cells, expected=False))
        effects += (step := responses.family.bounded_step(score / (weight + TINY)))
        if converged := bool((step * score).max() < SETTLED):
            break
    return effects, converged


def _typical_response(task: Task, responses: Responses, design: Design) -> tuple[Floats, dict[str, Flags]]:
    """At each site, the sum over terms of the centre of the species' effects; and `Depths.steady`."""
    blocks, matrix = term_blocks(design), design.matrix[:, independent(design.matrix)]
    columns = np.hstack(blocks)
    fits = fit_species(task, responses, matrix)
    weights = derivatives(task, responses, fits.cells(responses, matrix)).weight
    used = fits.converged & (weights.sum(axis=1) > ROUNDING)
    coefficients = fits.coefficients[used] @ np.linalg.lstsq(columns, matrix)[0].T
    information = np.array([(columns.T * weight) @ columns for weight in weights[used]])
    ridge = ROUNDING**2 * np.trace(information, axis1=1, axis2=2)[:, None, None] * np.eye(columns.shape[1])
    covariance, ends = np.linalg.inv(information + ridge), np.cumsum([block.shape[1] for block in blocks])
    shift, steady = np.zeros(len(columns)), {name: used.copy() for name in design.terms}
    for name, block, span in zip(design.terms, blocks[1:], map(slice, ends, ends[1:]), strict=True):
        if block.size:
            centre, steady[name][used] = _centre(coefficients[:, span], covariance[:, span, span])
            shift += block @ centre
    return shift, steady


def _centre(estimates: Floats, covariances: Floats) -> tuple[Floats, Flags]:
    """Tukey's biweight of the species' estimates, each weighed by its precision, from their spatial median.

    Also, which species it gives any weight.
    """
    from scipy.special import chdtri

    precisions, width = np.linalg.pinv(covariances, hermitian=True), estimates.shape[1]
    pulls, weights = np.einsum("jab,jb->ja", precisions, estimates), np.ones(len(estimates))
    sizes = np.trace(precisions, axis1=1, axis2=2)
    telling = sizes > ROUNDING * np.median(sizes)
    # Reweighting converges linearly. Thirty rounds of each kind bring it well within the centre's own error.
    for redescending in [False] * 30 + [True] * 30:
        centre = np.linalg.lstsq(np.tensordot(weights, precisions, 1), weights @ pulls)[0]
        distance = np.sqrt(np.einsum("ja,jab,jb->j", estimates - centre, precisions, estimates - centre).clip(0))
        spread = max(np.median(distance[telling]) / np.sqrt(chdtri(width, 0.5)), 1)
        reach = spread * (BIWEIGHT + np.sqrt(width) - 1)
        weights = (1 - (distance / reach) ** 2).clip(0) ** 2 if redescending else 1 / np.maximum(distance, 1)
    return np.asarray(centre), weights > 0
