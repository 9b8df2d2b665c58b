"""What species and blocks share beyond a model's covariates, as a Gaussian copula to simulate from."""

from typing import NamedTuple

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Floats, Integers
from quadrat.base.runtime import Task
from quadrat.models.solver import Cells, Responses

MOST_SHARED = 0.95
"""Every cell keeps some variation of its own."""


class Copula(NamedTuple):
    loadings: Floats
    groups: list[Integers]
    """Each site's group at each level of blocking; the last level is the sites themselves."""
    shares: list[Floats]
    """Each species' share of its latent variance at each level."""


def latent_scores(task: Task, responses: Responses, cells: Cells) -> Floats:
    """Species by sites: the mean of a standard normal over each cell's latent interval, and zero where unknown."""
    from scipy.special import ndtr

    lower, upper = glm.intervals(task, cells, responses.values)
    mass = ndtr(upper) - ndtr(lower)
    middle = glm.residuals(task, lower, upper, np.full(lower.shape, 0.5))
    mean = (np.exp(-(lower**2) / 2) - np.exp(-(upper**2) / 2)) / np.sqrt(2 * np.pi) / mass.clip(1e-6)
    return np.nan_to_num(np.where(mass > 1e-6, mean, middle)).clip(-6, 6)


def estimate_copula(task: Task, responses: Responses, cells: Cells, blocks: list[Integers]) -> Copula:
    """Common factors of the latent scores, and each species' share of variance at each level of blocks.

    A coarse value hides part of its latent normal: scores with variance v keep only sqrt(v) of each correlation,
    so estimates are scaled back up by that.
    """
    scores = latent_scores(task, responses, cells)
    species, sites = scores.shape
    scores -= scores.mean(axis=1, keepdims=True)
    variance = (scores**2).mean(axis=1, keepdims=True)
    loadings = _factors(scores / np.sqrt(variance.clip(1e-12))) / np.sqrt(variance.clip(0.1, 1))
    loadings /= np.sqrt(np.maximum((loadings**2).sum(axis=1, keepdims=True) / MOST_SHARED, 1))
    shared = [np.zeros(species)]
    for groups in blocks:
        within = np.array(glm.shared_variances(scores, groups))
        # One species' correlation within blocks is noisy, so it is averaged with the community's.
        shared.append(((within + within.mean()) / 2).clip(shared[-1], MOST_SHARED))
    return Copula(loadings, [*blocks, np.arange(sites)], list(np.diff([*shared, np.ones(species)], axis=0)))


def _factors(scores: Floats) -> Floats:
    """The principal components that stand above those of noise, less what noise adds (Baik and Silverstein 2006)."""
    species, sites = scores.shape
    vectors, singular, _ = np.linalg.svd(scores, full_matrices=False)
    ratio, eigenvalues = species / sites, singular**2 / sites
    real = eigenvalues > (1 + np.sqrt(ratio)) ** 2
    shifted = eigenvalues[real] + 1 - ratio
    spikes = (shifted + np.sqrt(shifted**2 - 4 * eigenvalues[real])) / 2
    vectors = vectors[:, real] * np.where(vectors[:, real].sum(axis=0) < 0, -1, 1)
    return np.asarray(vectors * np.sqrt((spikes - 1) * species / max(species - 1, 1)))
