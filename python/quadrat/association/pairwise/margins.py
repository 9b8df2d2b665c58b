"""The copula's margins, mended for the species that their model does not fit.

The likelihood of a correlation takes each species' latent values to be standard normal. Where they are narrower, as
for scores or classes under a count model, it explains that by a strong correlation, even for independent species.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from quadrat.association.pairwise.latent import Intervals, classes_of
from quadrat.association.pairwise.observations import Treatment
from quadrat.association.pairwise.thresholds import shifted_thresholds
from quadrat.base.arrays import Flags, Floats
from quadrat.families.classes import MAX_CLASSES
from quadrat.families.family import TINY
from quadrat.models.model import Model

LEAST_VARIANCE = 0.75
"""Towards one half, the likelihood grows a peak on each side of zero, however few the sites."""
STANDARD_ERRORS = 3.0
OUTLIER_CHANCE = 0.001
"""Two species whose outliers fall at one site would otherwise be selected on that site alone."""
_FAR = 7.0
"""The likelihood holds latent values within this, so an outlier that set the scale leaves the rest too narrow."""
_POINT = 1e-8
"""An interval with less probability than this is a point."""


def copula_margins(model: Model, treatment: Treatment) -> tuple[Intervals, Treatment]:
    lower, upper = (np.array(ends.T, order="C") for ends in model.intervals())
    counts, coefficients, weights = model.counts, len(model.design.columns), model.responses.weights
    weights = np.ones(len(counts)) if weights is None else weights[0]
    wrong = ordinal = np.zeros(len(lower), dtype=bool)
    if not model.family.is_saturated(model.responses.trials):
        wrong = misfits(lower, upper, coefficients, weights)
        # An offset or trials have no meaning on the ordinal model's scale.
        if coefficients > 1 and not (model.settings.offset or model.settings.trials or model.depths):
            ordinal = model.informative & (wrong | (model.choice is not None and model.choice.looks_like_classes))
            ordinal[ordinal] = counts.loc[:, ordinal].nunique().to_numpy() <= min(MAX_CLASSES, len(counts) // 2)
    if ordinal.any():
        codes = classes_of(counts.loc[:, ordinal], MAX_CLASSES)
        refit = shifted_thresholds(codes, model.design.matrix, weights, model.task("Margins"))
        lower[ordinal], upper[ordinal] = refit.at_sites(slice(None))
    recalibrate(lower, upper, wrong & ~ordinal, weights)
    refitted, mended = (list(map(str, counts.columns[own])) for own in (ordinal, wrong & ~ordinal))
    margins = model.family.title + (f" {model.settings.link}" if model.settings.link else "")
    treatment = replace(treatment, margins=margins, ordinal=refitted, recalibrated=mended)
    return Intervals(
        len(counts), None, lower, upper, coefficients=coefficients, values=model.responses.values
    ), treatment


def misfits(lower: Floats, upper: Floats, coefficients: int, weights: Floats) -> Flags:
    """The species (rows) whose latent values are narrower than fitting leaves them, too wide, or hold an outlier."""
    sites = np.maximum((~np.isnan(lower)).sum(axis=1), 1)
    parts = 1 + lower.size // 2**20
    squares = map(_squares, np.array_split(lower, parts), np.array_split(upper, parts))
    variance = np.concatenate([own @ weights for own in squares]) / (~np.isnan(lower) @ weights).clip(TINY)
    reach = np.exp(STANDARD_ERRORS * np.sqrt(2 / sites))
    least = np.maximum(LEAST_VARIANCE, 1 / reach) * (1 - coefficients / sites)
    furthest = np.fmax(np.fmax.reduce(lower, axis=1), -np.fmin.reduce(upper, axis=1))
    outlying = 2 * sites * ndtr(-furthest) < OUTLIER_CHANCE
    return np.asarray((variance > 0) & ((variance < least) | (variance > reach) | outlying))


def recalibrate(lower: Floats, upper: Floats, species: Flags, weights: Floats) -> None:
    """Make the latent values of these species standard normal, in place."""
    for row in np.flatnonzero(species):
        seen = ~np.isnan(lower[row])
        lower[row, seen], upper[row, seen] = ndtri(
            _uniform(ndtr(lower[row, seen]), ndtr(upper[row, seen]), weights[seen])
        )


def _squares(lower: Floats, upper: Floats) -> Floats:
    """The expected squares of standard normal values inside these intervals, and zero where there is none."""
    low, high = lower.clip(-_FAR, _FAR), upper.clip(-_FAR, _FAR)
    probability = ndtr(high) - ndtr(low)
    moments = (low * np.exp(-(low**2) / 2) - high * np.exp(-(high**2) / 2)) / np.sqrt(2 * np.pi)
    inside = 1 + moments / np.maximum(probability, _POINT)
    return np.asarray(np.nan_to_num(np.where(probability < _POINT, np.minimum(low**2, high**2), inside)))


def _uniform(low: Floats, high: Floats, weights: Floats) -> Floats:
    """Intervals of probability, through the distribution function of their own mixture.

    That is the mean non-randomised PIT of Czado, Gneiting and Held (2009). Without covariates it gives each value
    the thresholds that the polychoric correlation does.
    """
    knots, places = np.unique(np.concatenate([low, high]), return_inverse=True)
    starts, ends = places.reshape(2, -1)
    point = high - low < _POINT
    density = np.where(point, 0, weights / np.maximum(high - low, _POINT))
    slopes = np.cumsum(np.bincount(starts, density, len(knots)) - np.bincount(ends, density, len(knots)))
    jumps = np.bincount(starts[point], weights[point], len(knots))
    after = np.cumsum(jumps + np.append(0, np.maximum(slopes[:-1], 0) * np.diff(knots)))
    before = np.maximum(after - jumps, 0)
    shares = np.where(point, [before[starts], after[starts]], [after[starts], before[ends]])
    return np.asarray(shares / after[-1])
