"""Mends the copula margins of species that their model does not fit.

The likelihood of a correlation takes each species' latent values to be standard normal. Where they are narrower, as
for scores or classes under a count model, it explains that by a strong correlation, even for independent species.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from quadrat.base.arrays import Flags, Floats

LEAST_VARIANCE = 0.75
"""Towards one half, the likelihood grows a peak on each side of zero, however few the sites."""
STANDARD_ERRORS = 3.0
OUTLIER_CHANCE = 0.001
"""Two species whose outliers fall at one site would otherwise be selected on that site alone."""
_FAR = 7.0
"""The likelihood holds latent values within this, so an outlier that set the scale leaves the rest too narrow."""
_POINT = 1e-8
"""An interval with less probability than this is a point."""


def misfits(lower: Floats, upper: Floats, coefficients: int) -> Flags:
    """The species (rows) whose latent values are narrower than fitting leaves them, too wide, or hold an outlier."""
    sites = np.maximum((~np.isnan(lower)).sum(axis=1), 1)
    parts = 1 + lower.size // 2**20
    squares = map(_sums_of_squares, np.array_split(lower, parts), np.array_split(upper, parts))
    variance = np.concatenate(list(squares)) / sites
    reach = np.exp(STANDARD_ERRORS * np.sqrt(2 / sites))
    least = np.maximum(LEAST_VARIANCE, 1 / reach) * (1 - coefficients / sites)
    furthest = np.fmax(np.fmax.reduce(lower, axis=1), -np.fmin.reduce(upper, axis=1))
    outlying = 2 * sites * ndtr(-furthest) < OUTLIER_CHANCE
    return np.asarray((variance > 0) & ((variance < least) | (variance > reach) | outlying))


def recalibrate(lower: Floats, upper: Floats, species: Flags) -> None:
    """Make the latent values of these species standard normal, in place."""
    for row in np.flatnonzero(species):
        seen = ~np.isnan(lower[row])
        lower[row, seen], upper[row, seen] = ndtri(_uniform(ndtr(lower[row, seen]), ndtr(upper[row, seen])))


def _sums_of_squares(lower: Floats, upper: Floats) -> Floats:
    """For each row, the sum of the expected squares of standard normal values inside these intervals."""
    low, high = lower.clip(-_FAR, _FAR), upper.clip(-_FAR, _FAR)
    probability = ndtr(high) - ndtr(low)
    moments = (low * np.exp(-(low**2) / 2) - high * np.exp(-(high**2) / 2)) / np.sqrt(2 * np.pi)
    inside = 1 + moments / np.maximum(probability, _POINT)
    return np.asarray(np.nansum(np.where(probability < _POINT, np.minimum(low**2, high**2), inside), axis=1))


def _uniform(low: Floats, high: Floats) -> Floats:
    """Intervals of probability, through the distribution function of their own mixture.

    That is the mean non-randomised PIT of Czado, Gneiting and Held (2009). Without covariates it gives each value
    the thresholds that the polychoric correlation does.
    """
    knots, places = np.unique(np.concatenate([low, high]), return_inverse=True)
    starts, ends = places.reshape(2, -1)
    point = high - low < _POINT
    density = np.where(point, 0, 1 / np.maximum(high - low, _POINT))
    slopes = np.cumsum(np.bincount(starts, density, len(knots)) - np.bincount(ends, density, len(knots)))
    jumps = np.bincount(starts[point], minlength=len(knots))
    after = np.cumsum(jumps + np.append(0, np.maximum(slopes[:-1], 0) * np.diff(knots)))
    before = np.maximum(after - jumps, 0)
    shares = np.where(point, [before[starts], after[starts]], [after[starts], before[ends]])
    return np.asarray(shares / after[-1])
