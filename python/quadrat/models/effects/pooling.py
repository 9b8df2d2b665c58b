"""One contrast across the species: the spread of their effects, and what that says of each.

A species' likelihood is exp(pull t - precision t^2 / 2), so one that says nothing needs no special case. The spread
has a half-Cauchy prior (Gelman 2006), and is integrated out on a grid.
"""

from typing import NamedTuple

import numpy as np

from quadrat.base.arrays import Floats
from quadrat.families.family import TINY
from quadrat.models.effects.borrowing import VAGUE

TAILS = (3, 30)
"""The degrees of freedom of the Student's t that the bulk of the effects may follow."""
EXCEPTIONS = (0.02, 0.2)
"""The shares of the species that may be unlike the bulk. It is never none, or many steady species would hide one that
responds."""
POINTS = 40


class Evidence(NamedTuple):
    """Of the species' own errors, apart from the one that they share."""

    precision: Floats
    pull: Floats
    shared: Floats
    """Each species' error for one standard deviation of the shared one."""
    scale: float


class Interval(NamedTuple):
    estimate: Floats
    lower: Floats
    upper: Floats


def _normalised(log: Floats) -> Floats:
    weights = np.exp(log - log.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _prior(spreads: Floats, scale: float) -> Floats:
    """For a grid that is even in the logarithm."""
    return np.log(spreads) - np.log1p((spreads / scale) ** 2)


def _interval(weights: Floats, means: Floats, variances: Floats) -> Interval:
    """Each row is a mixture of normals. Its quantiles are found by Newton's method on their normal scores."""
    from scipy.special import ndtr, ndtri

    kept = weights.max(axis=0) > 1e-6
    weights, means, errors = weights[:, kept], means[:, kept], np.sqrt(variances[:, kept])
    centre = (weights * means).sum(axis=1, keepdims=True)
    spread = np.sqrt((weights * (errors**2 + (means - centre) ** 2)).sum(axis=1, keepdims=True))
    ends = []
    for score in ndtri([0.025, 0.975]):
        end = centre + score * spread
        # Chebyshev's inequality brackets it.
        low, high = centre - 7 * spread, centre + 7 * spread
        for _ in range(30):
            away = (end - means) / errors
            here = ndtri((weights * ndtr(away)).sum(axis=1, keepdims=True).clip(1e-12, 1 - 1e-12))
            if np.abs(here - score).max() < 1e-4:
                break
            low, high = np.where(here < score, end, low), np.where(here < score, high, end)
            slope = (weights * np.exp((here**2 - away**2) / 2) / errors).sum(axis=1, keepdims=True)
            end = end + (score - here) / (slope + TINY)
            end = np.where((low <= end) & (end <= high), end, (low + high) / 2)
        ends.append(end[:, 0])
    return Interval(centre[:, 0], *ends)


def community(evidence: Evidence, leak: float) -> tuple[Interval, Interval]:
    """The mean and the standard deviation of the effects, as of a normal distribution."""
    precision, pull, shared, scale = evidence
    spreads = scale * np.geomspace(1e-3, 1e3, POINTS)
    for _ in range(2):
        grid, squares = spreads, spreads[:, None] ** 2
        kept = 1 / (1 + precision * squares)
        weight = kept @ precision + 1 / (VAGUE**2 * (scale**2 + grid**2))
        mean = kept @ pull / weight
        fit = (np.log(kept) + kept * pull**2 * squares).sum(axis=1) + mean**2 * weight - np.log(weight)
        chances = _normalised(fit / 2 - np.log(scale**2 + grid**2) / 2 + _prior(grid, scale))
        first, last = np.flatnonzero(chances > 1e-5 * chances.max())[[0, -1]]
        spreads = np.geomspace(grid[max(first - 1, 0)], grid[min(last + 1, POINTS - 1)], POINTS)
    variance = 1 / weight + (kept @ (precision * shared) / weight) ** 2 + leak
    spread = np.interp([[0.5], [0.025], [0.975]], chances.cumsum() - chances / 2, grid)
    return _interval(chances[None], mean[None], variance[None]), Interval(*spread)


def species(evidence: Evidence, centre: float, spread: float, leak: Floats, reach: Floats) -> Interval:
    """Student's t is a mixture of normals, so each species has a deviation of its own, on a grid around `spread`.

    Its variance is estimated too, so what its own error adds to its pooled one is stretched by `reach`.
    """
    precision, pull, shared = (own[:, None] for own in evidence[:3])
    grid = np.geomspace(spread / 30, 30 * max(spread, evidence.scale), POINTS)
    ratio, tails = grid[:, None] / grid, np.reshape(TAILS, (-1, 1, 1))
    bulk, shares = _normalised(tails * (np.log(ratio) - ratio**2 / 2)), np.reshape(EXCEPTIONS, (-1, 1, 1, 1))
    # No two species respond quite alike, so here the prior vanishes at no spread (Chung et al. 2013).
    prior = _prior(grid, evidence.scale) - np.log1p((evidence.scale / grid) ** 2) / 2
    # An exception has a deviation of its own, from that prior.
    mixtures = ((1 - shares) * bulk + shares * _normalised(prior)).reshape(-1, POINTS)
    prior = np.tile(prior, len(TAILS) * len(EXCEPTIONS))
    kept = 1 / (1 + precision * grid**2)
    vague = 1 / (VAGUE**2 * (evidence.scale**2 + spread**2))
    # The centre of the bulk moves from the mean by reweighting, which settles within a few rounds.
    for _ in range(6):
        fits = _normalised((np.log(kept) + kept * ((pull - precision * centre) * grid) ** 2) / 2)
        each = (fits @ mixtures.T).clip(TINY)
        chances = fits * ((_normalised(np.log(each).sum(axis=0) + prior) / each) @ mixtures)
        weight = (chances * kept * precision).sum() + vague
        centre = float((chances * kept * pull).sum() / weight)
    moved = kept * (chances * kept * precision * shared).sum() / weight + (1 - kept) * shared
    variances = kept * grid**2 * (kept + (1 - kept) * reach[:, None] ** 2) + kept**2 / weight + moved**2 + leak[:, None]
    return _interval(chances, kept * (centre + grid**2 * pull), variances)
