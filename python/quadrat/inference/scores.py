"""Each cell's score and weight under a null model: all that the resamples of a term need of the survey."""

from typing import NamedTuple

import numpy as np

from quadrat._core import glm
from quadrat.base.algebra import count, first_of, means, orthonormal, sums, without
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.runtime import Task
from quadrat.design.pieces import Flips, Pieces
from quadrat.families.family import TINY
from quadrat.models.patchiness import Patchiness
from quadrat.models.solver import Cells, Fits, Responses, derivatives, fit_species

ROUNDS, STEPS = 2, 3
"""Refits, and steps for the blocks before each. A step is at most 1, so a block in which a species is absent falls to
e^-6 of its mean. The core takes the last Newton step for both together."""
NUDGE = 1e-4
"""The step in eta over which a weight's slope is measured."""


class Scores(NamedTuple):
    score: Floats
    weight: Floats
    null: Floats
    groups: Integers | None
    discount: Floats
    """What each species' observed statistic is multiplied by, so that it has the mean of its resamples."""
    patchiness: Patchiness | None = None
    """Of the replicates, or of the sites if the replicates are compared inside."""

    def of(self, species: slice) -> "Scores":
        return self._replace(score=self.score[species], weight=self.weight[species], discount=self.discount[species])


def null_scores(task: Task, responses: Responses, null: Floats, fits: Fits, pieces: Pieces) -> Scores:
    """`fits` are those of the `null` design. A species whose fit failed, or that does not vary, has no scores."""
    groups, cells = pieces.replicates.absorbed, fits.cells(responses, null)
    if groups is not None:
        cells = _inside(task, responses, cells, pieces.null, groups)
    used = (fits.converged & varies(responses) & ~spent(responses, fits.rank + pieces.observed.shape[1]))[:, None]
    # Any sampling weights are among the pieces', and must count once.
    responses = responses._replace(weights=None)
    plain = derivatives(task, responses, cells)
    score, weight = (np.where(used, own * pieces.weights, 0) for own in plain)
    scores = Scores(score, weight, pieces.null, groups, np.ones(len(score)))
    if not isinstance(pieces.moves, Flips) or not pieces.moves.pieces or responses.family.link == "identity":
        return scores
    # The term is often a product of the null model's columns, as an interaction is, and its flips are not. The link's
    # curvature then adds more to the observed statistic than to theirs, and over many species that decides the test.
    further = derivatives(task, responses, cells._replace(eta=cells.eta + NUDGE)).weight
    slope = np.where(weight > 0, np.log((further + TINY) / (plain.weight + TINY)) / NUDGE, 0)
    bend = responses.family.bend(slope)
    observed, flipped = (
        1 + np.clip(glm.score_excess(task, scores, [bend, 3 * bend - 2 * slope], own), 0, None)
        for own in (pieces.observed[None].copy(), pieces.moves.probes())
    )
    return scores._replace(discount=np.minimum(flipped / observed, 1))


def levelled(scores: Scores, pieces: Pieces) -> Scores:
    """With each species' variance estimated as if some sites were patchier than others for all species.

    A patchy group sets most of a species' dispersion. When it happens to hold no large count, its mean is low and the
    dispersion small, and so the statistic is large. But if squared residuals have mean s_j d_i, with d a function of
    the design, then the estimate of s_j is the mean of r^2 / d, in which patchy sites count no more than others.
    """
    unit, design = pieces.replicates.unit, np.hstack([pieces.null, pieces.observed])
    residuals, weight = (scores.score / np.sqrt(scores.weight + TINY)).T, scores.weight.T
    if not pieces.replicates.compared_inside and count(unit) < len(unit):
        # The null model was fitted to the sites, so the replicates' residuals are centred again.
        weight, design = sums(weight, unit), means(design, unit)
        residuals = without(orthonormal(means(pieces.null, unit)), sums(scores.score.T, unit) / np.sqrt(weight + TINY))
    scale, patchiness = Patchiness.of(residuals, weight).levelled(design)
    if pieces.replicates.axes:
        # Flipped patterns move the term to other sites, so its own effect must not make its sites look patchy.
        patchiness = patchiness.beyond(design)
    return scores._replace(weight=scores.weight * scale[:, None], patchiness=patchiness)


def unevenness(scores: Scores, pieces: Pieces, versions: Floats) -> Floats:
    """For each version of the term, its score's variance over what equally patchy sites would give.

    A moved term rests on other replicates than the observed one, or more evenly on the same. If the observed one rests
    on a few patchy replicates, its statistic is then the larger on average.
    """
    patchiness, moves, unit = scores.patchiness, pieces.moves, pieces.replicates.unit
    if patchiness is None or (not isinstance(moves, Flips) and (pieces.given is not None or moves.balanced)):
        return np.ones(len(versions))
    if not isinstance(moves, Flips):
        return patchiness.refitted(versions[:, first_of(unit)], moves.classes)
    if len(patchiness.relative) < len(unit):
        patchiness = patchiness._replace(relative=patchiness.relative[unit])
    # Each site counts by its share of the typical species' information.
    shares = 1 / (scores.weight.sum(axis=1) + TINY) @ scores.weight
    return patchiness.under(versions, pieces.null, shares / (shares.mean() + TINY))


def varies(responses: Responses) -> Flags:
    """The species that a term could tell anything about. Uneven effort makes a constant value vary."""
    most, least = (extreme.reduce(responses.values, axis=1) for extreme in (np.fmax, np.fmin))
    uneven = np.ptp(responses.offset) > 0 or np.ptp(responses.trials) > 0
    return np.asarray((most > least) | (uneven & (most > 0)))


def spent(responses: Responses, rank: Floats) -> Flags:
    """The continuous species that a model of this rank leaves no residual to measure the spread by."""
    seen = np.count_nonzero(~np.isnan(responses.values), axis=1)
    return np.asarray((seen <= rank) & (responses.family.values == "continuous"))


def _inside(task: Task, responses: Responses, cells: Cells, null: Floats, groups: Integers) -> Cells:
    """With an intercept for each species in each group, so that a rich block does not swamp the others."""
    design, shapes = np.column_stack([np.ones(len(groups)), null]), cells.shapes
    for _ in range(ROUNDS):
        for _ in range(STEPS):
            score, weight = (sums(own.T, groups).T for own in derivatives(task, responses, cells, expected=False))
            cells = cells._replace(
                eta=cells.eta + responses.family.bounded_step(score / (weight + TINY)).take(groups, 1)
            )
        there = responses._replace(offset=cells.eta)
        cells = fit_species(task, there, design, shapes).cells(there, design)
    return cells
