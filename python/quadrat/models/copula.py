"""What species and sites share beyond a model's covariates, as a Gaussian copula to simulate from."""

from typing import NamedTuple

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task
from quadrat.design.components import Component
from quadrat.models.solver import Cells, Responses

MOST_SHARED = 0.95
"""Every cell keeps some variation of its own."""


class Copula(NamedTuple):
    loadings: Floats
    """Species by common factors. What a row's squares leave of one is the species' own variance."""
    components: list[Component]
    """What the sites share, each with its share of the latent variance."""

    def draw(self, random: np.random.Generator, sites: int) -> Floats:
        """Species by sites of standard normal values."""
        own = np.sqrt(1 - (self.loadings**2).sum(axis=1, keepdims=True))

        def correlated(columns: int) -> Floats:
            common = self.loadings @ random.standard_normal((self.loadings.shape[1], columns))
            return np.asarray(common + own * random.standard_normal((len(own), columns)))

        rest = max(1 - sum(part.variances().mean() for part in self.components), 1 - MOST_SHARED)
        latent = np.sqrt(rest) * correlated(sites) + sum(
            part.spread(correlated(part.width)) for part in self.components
        )
        return np.asarray(latent / np.sqrt(rest + sum(part.variances() for part in self.components)))


def latent_scores(task: Task, responses: Responses, cells: Cells) -> Floats:
    """Species by sites: the mean of a standard normal over each cell's latent interval, and zero where unknown."""
    return interval_means(task, *glm.intervals(task, cells, responses.values))


def interval_means(task: Task, lower: Floats, upper: Floats) -> Floats:
    from scipy.special import ndtr

    mass = ndtr(upper) - ndtr(lower)
    middle = glm.residuals(task, lower, upper, np.full(lower.shape, 0.5))
    mean = (np.exp(-(lower**2) / 2) - np.exp(-(upper**2) / 2)) / np.sqrt(2 * np.pi) / mass.clip(1e-6)
    return np.nan_to_num(np.where(mass > 1e-6, mean, middle)).clip(-6, 6)


def species_loadings(scores: Floats) -> Floats:
    """Common factors of the latent scores.

    A coarse value hides part of its latent normal: scores with variance v keep only sqrt(v) of each correlation,
    so estimates are scaled back up by that, as far as a tenth of the variance can bear.
    """
    variance = scores.var(axis=1, keepdims=True)
    standard = (scores - scores.mean(axis=1, keepdims=True)) / np.sqrt(variance.clip(1e-12))
    loadings = _factors(standard) / np.sqrt(variance.clip(0.1, 1))
    return np.asarray(loadings / np.sqrt(np.maximum((loadings**2).sum(axis=1, keepdims=True) / MOST_SHARED, 1)))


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
