"""Score statistics for one block of the fourth-corner model's B, when either its sites or its species move."""

from dataclasses import dataclass

import numpy as np

from quadrat.base.arrays import Flags, Floats
from quadrat.models.corner.interactions import Interactions, Point, solve


@dataclass(frozen=True, eq=False)
class Scorer:
    """The sums that do not change when one side moves. Its items are sites or species; `fixed` is the other side."""

    score: Floats
    """Items by fixed columns."""
    own: Floats
    """Items by fixed by fixed: the information that an item gives."""
    shared: Floats
    """Items by fixed by nuisance directions: what it shares with the null model, whitened."""
    intercepts: tuple[Floats, Floats] | None = None
    """When sites move: sites by species, each species' weights over their root sum; and the fixed traits."""

    def __call__(self, moving: Floats) -> Floats:
        """The statistic of each of resamples by items by moving columns."""
        resamples, items, width = moving.shape
        fixed, flat = self.score.shape[1], moving.transpose(0, 2, 1).reshape(-1, items)
        score = (flat @ self.score).reshape(resamples, -1, 1)
        information = _kronecker_sum(moving, self.own)
        if self.intercepts is not None:
            weights, traits = self.intercepts
            sums = (flat @ weights).reshape(resamples, width, -1).transpose(0, 2, 1)
            information -= _kronecker_sum(sums, traits[:, :, None] * traits[:, None, :])
        shared = (flat @ self.shared.reshape(items, -1)).reshape(resamples, width * fixed, -1)
        # What the null model leaves is measured against all there was, so that nothing left is not rounding noise.
        floor = 1e-10 * np.abs(information).max(axis=(1, 2), keepdims=True) * np.eye(width * fixed)
        return np.asarray(
            (score * solve(information - shared @ shared.transpose(0, 2, 1) + floor, score)).sum(axis=(1, 2))
        )


def _kronecker_sum(moving: Floats, matrices: Floats) -> Floats:
    """For each resample, the sum over items of (m m') kron (the item's matrix)."""
    resamples, items, width = moving.shape
    fixed, columns = matrices.shape[1], moving.transpose(0, 2, 1)
    sums = (columns[:, :, None] * columns[:, None]).reshape(-1, items) @ matrices.reshape(items, -1)
    return (
        sums.reshape(resamples, width, width, fixed, fixed)
        .transpose(0, 1, 3, 2, 4)
        .reshape(resamples, width * fixed, -1)
    )


def scorers(model: Interactions, null: Point, nuisance: Flags, traits: Flags, terms: Flags) -> tuple[Scorer, Scorer]:
    """For the block of these traits and environment columns: the scorer for moving sites, and that for species.

    `nuisance` marks the entries of B, row by row, that the null model fits.
    """
    x, t, weight = model.environment, model.traits, null.weight
    values, vectors = np.linalg.eigh(model.information(null)[np.ix_(nuisance, nuisance)])
    kept = values > 1e-12 * values.max()
    whiten = vectors[:, kept] / np.sqrt(values[kept])

    curvature = null.curvature[:, terms]
    shared = (t[:, None, :, None] * curvature[:, :, None, :]).reshape(len(t), terms.sum(), -1)
    by_species = Scorer(null.gradient[:, terms], curvature[:, :, terms], shared[..., nuisance] @ whiten)

    # A moved covariate has no main effect in the null model, so it meets only what the other traits leave of these.
    root = np.sqrt(weight.sum(axis=1, keepdims=True) + 1e-300)
    given = t[:, nuisance.reshape(len(traits), -1).any(axis=1) & ~traits]
    left = t[:, traits] - given @ np.linalg.lstsq(given * root, t[:, traits] * root)[0]
    products = left[:, :, None] * t[:, None, :]
    centred = np.tensordot(weight, products[..., None] * null.centre[:, None, None, :], (0, 0))
    shared = (np.tensordot(weight, products, (0, 0))[..., None] * x[:, None, None, :] - centred).reshape(
        len(x), traits.sum(), -1
    )
    own = np.tensordot(weight, left[:, :, None] * left[:, None, :], (0, 0))
    return Scorer(null.score.T @ left, own, shared[..., nuisance] @ whiten, ((weight / root).T, left)), by_species
