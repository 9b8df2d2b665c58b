"""Each species' fit under a normal prior that all species share, which is finite however rare it is.

The fit is not reported as it stands. It is the point about which a species' likelihood is taken to be normal, and its
prior stands for the other terms while one contrast is pooled.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quadrat.base.algebra import column_medians
from quadrat.base.arrays import Flags, Floats
from quadrat.base.runtime import Task
from quadrat.design.hypotheses import term_blocks
from quadrat.families.family import Shapes
from quadrat.models.laplace import Errors, Parameters, Prior
from quadrat.models.mixed import diagonal, laplace_of
from quadrat.models.model import Model

ROUNDS = 3
"""Each is a step of Fisher scoring for the prior, and the pooling does not rest on its being exact."""
FIRST, LEAST = 0.5, 0.2
"""The prior's deviation, per standard deviation of a column: at the start, and its floor, which lets a species that is
unlike the rest stay near its own maximum."""
BORROWED = 4
"""The degrees of freedom that the typical species lends to another's variances."""
FURTHEST = 3.0
"""A likelihood is taken to peak within this many of a contrast's sizes of the fit."""
VAGUE = 10.0
"""The prior's mean is itself within about this many of its deviations of zero, so that it is always finite."""


class Likelihoods(NamedTuple):
    """Species by contrasts, in each species' own unit: ln L(t) = pull t - precision t^2 / 2."""

    precision: Floats
    pull: Floats
    leak: Floats
    """The variance that a pooled effect gains from not knowing the other terms' means."""
    leak_of_mean: Floats
    scale: Floats
    """Each contrast's size, where a standard deviation of a column moves the linear predictor by one."""


@dataclass(frozen=True, eq=False)
class Borrowed:
    """Its coefficients are those of each term's own columns, of mean square one, without the intercept's."""

    used: Flags
    unit: Floats
    at: Parameters
    errors: Errors
    """Of the combinations that were asked for."""
    frame: Floats
    """From the design's coefficients to the intercept and these."""
    coefficients: Floats
    covariances: Floats
    mean: Floats
    deviation: Floats
    of_mean: Floats
    """The covariance of `mean`."""

    def likelihoods(self, contrasts: Floats) -> Likelihoods:
        """Each is the posterior over the prior."""
        weights = (contrasts @ np.linalg.pinv(self.frame, rcond=0))[:, 1:]
        prior, products = weights**2 @ self.deviation**2, weights @ self.covariances
        # A posterior is never quite a point, and never as wide as its prior.
        kept = ((products * weights).sum(axis=2) / prior).clip(1e-12, 0.999)
        estimate = self.coefficients @ weights.T
        # The likelihood's share of the posterior, if the prior's mean were all that was unknown.
        alone = prior / (1 - kept).sum(axis=0)
        follows = products / self.deviation**2
        leak = ((follows @ self.of_mean) * follows).sum(axis=2) - kept**2 * alone
        leak_of_mean = ((weights @ self.of_mean) * weights).sum(axis=1) - alone
        slope, scale = (estimate - weights @ self.mean) / prior, np.linalg.norm(weights, axis=1)
        # A likelihood that is straight here, or convex, does not go on rising for ever.
        precision = np.maximum((1 / kept - 1) / prior, np.abs(slope) / (FURTHEST * np.maximum(scale, np.sqrt(prior))))
        return Likelihoods(precision, slope + precision * estimate, leak.clip(0), leak_of_mean.clip(0), scale)


def moderated(own: Floats, freedom: Floats) -> Floats:
    """Species by quantities, each drawn towards its median among the species that have most freedom to estimate it."""
    freedom = np.where(np.isfinite(own), np.nan_to_num(freedom).clip(0, 1e9), 0)
    firm = (freedom > 0) & (freedom >= np.minimum(np.median(freedom, axis=0), 3 * BORROWED))
    typical = column_medians(np.where(firm, own, np.nan))
    mixed = (freedom * np.nan_to_num(own, posinf=0) + BORROWED * typical) / (freedom + BORROWED)
    return np.where(np.isnan(typical), own, mixed)


def _held(model: Model, used: Flags, unit: Floats) -> Parameters:
    """A rare species' own dispersion and variances may be zero or huge by chance, so they are moderated."""
    fits, family = model.reported, model.family
    shapes, values = fits.shapes.of(used), model.responses.values[used]
    freedom = family.shows_spread(values).sum(axis=1, keepdims=True) - 1.0
    if family.estimates_spread:
        freedom = np.minimum(freedom, model.spare_sites[1][used, None])
    if family.estimates_spread and family.has_zeros:
        both = moderated(np.column_stack([shapes.dispersion, shapes.power]), freedom)
        shapes = Shapes(both[:, 0], both[:, 1], shapes.thresholds)
    roots = np.zeros((len(values), 0))
    if model.mixed:
        entries, roots = diagonal(model.random), model.mixed.roots[used] / unit
        # A variance rests on the groups too, however many sites hold the species.
        groups = np.repeat([part.group.max() for part in model.random], [part.entries for part in model.random])
        # On a scale that is even near zero and logarithmic far from it, since both extremes occur.
        sizes = np.sinh(moderated(np.arcsinh(np.abs(roots)), np.minimum(freedom, groups)))
        roots = (
            np.where(entries, np.copysign(sizes, roots), roots * np.minimum(sizes / (np.abs(roots) + 1e-9), 1)) * unit
        )
    return Parameters(model.fits.coefficients[used], shapes, roots)


def borrow(model: Model, used: Flags, combinations: Floats, task: Task) -> Borrowed:
    design = model.observed.design
    blocks = term_blocks(design)
    frame = np.linalg.lstsq(np.hstack(blocks) * np.sqrt(len(design.matrix)), design.matrix)[0]
    term = np.repeat(np.arange(len(blocks) - 1), [block.shape[1] for block in blocks[1:]])
    mean, deviation = np.zeros(len(term)), np.full(len(term), FIRST)
    unit = model.family.units(model.fits.shapes.of(used))[:, None]
    at = _held(model, used, unit)
    for left in reversed(range(ROUNDS)):
        laplace = laplace_of(model, task, used, Prior(frame[1:] / deviation[:, None], mean / deviation))
        at = (found := laplace.fit(at)).at
        errors = laplace.errors(at, combinations[:0] if left else combinations, frame=frame[1:])
        precision = 1 / deviation**2
        # A fit that failed says nothing, and so has the prior itself.
        fine = found.converged & np.isfinite(errors.frame).all(axis=(1, 2))
        coefficients = np.where(fine[:, None], at.coefficients @ frame[1:].T / unit, mean)
        covariances = np.where(fine[:, None, None], errors.frame / unit[:, None] ** 2, np.diag(deviation**2))
        information = np.diag(precision) - precision[:, None] * covariances * precision
        of_mean = np.linalg.pinv(information.sum(axis=0) + np.diag(vague := precision / VAGUE**2), hermitian=True)
        step = of_mean @ (precision * (coefficients - mean).sum(axis=0) - vague * mean)
        mean, coefficients = mean + step, coefficients + covariances @ (precision * step)
        if left:
            scores, weights = precision * (coefficients - mean), np.einsum("jaa->ja", information).clip(0)
            rise, size = (np.bincount(term, own.sum(axis=0)) for own in (scores**2 - weights, weights**2))
            # A step may widen it at most tenfold.
            deviation = np.sqrt((deviation**2 + (rise / (size + 1e-12))[term]).clip(LEAST**2, 100 * deviation**2))
    return Borrowed(used, unit, at, errors, frame, coefficients, covariances, mean, deviation, of_mean)
