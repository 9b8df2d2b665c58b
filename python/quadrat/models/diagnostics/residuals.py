"""Dunn-Smyth residuals, and what they would look like if the model were true."""

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task
from quadrat.base.seeds import key
from quadrat.models.copula import Copula, latent_scores, species_loadings
from quadrat.models.model import Model
from quadrat.models.solver import fit_species

SIMULATIONS = 39
"""The least and greatest of 39 bound a pointwise 95% envelope."""
ENVELOPE_CELLS, ENVELOPE_POINTS = 100_000, 201
"""More cells would not narrow the band visibly, nor more points smooth it."""


def dunn_smyth(model: Model, jitter: Floats, threads: int | None) -> Floats:
    """Species by sites: a draw from each cell's latent interval, placed by a uniform `jitter` of that shape."""
    lower, upper = model.intervals(threads)
    return glm.residuals(model.task("Residuals", threads), lower.T, upper.T, jitter)


def ranked(residuals: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The residuals that are known, in order, with each one's share of their weight."""
    values = residuals[known := np.isfinite(residuals)]
    if weights is None:
        return np.sort(values), np.full(len(values), 1 / len(values))
    order, own = np.argsort(values), np.broadcast_to(weights, known.shape)[known]
    return values[order], own[order] / own.sum()


def envelope(task: Task, model: Model, residuals: Floats, seed: int) -> pd.DataFrame:
    """Quantiles of the residuals, beside those of surveys simulated from the model and refitted.

    A large table is represented by evenly spaced species.
    """
    from scipy.special import ndtri

    chosen = np.flatnonzero(model.informative)
    chosen = chosen[:: -(-len(chosen) * len(model.sites) // ENVELOPE_CELLS)]
    responses = model.responses.of(chosen)
    cells = model.cells().of(chosen).where_known(responses.values)
    copula = Copula(species_loadings(latent_scores(task, responses, cells)), [])
    random = np.random.default_rng(key(seed, "envelope"))
    count = int(np.isfinite(residuals[chosen]).sum())
    edge = -ndtri(0.5 / count)
    ranks = np.unique(
        np.searchsorted(ndtri((np.arange(count) + 0.5) / count), np.linspace(-edge, edge, ENVELOPE_POINTS)).clip(
            max=count - 1
        )
    )
    levels = (ranks + 0.5) / count

    def quantiles(values: Floats) -> Floats:
        ordered, shares = ranked(values, responses.weights)
        return np.asarray(ordered[np.searchsorted(shares.cumsum(), levels)])

    def simulated() -> Floats:
        drawn = responses._replace(values=glm.quantiles(task, cells, copula.draw(random, len(model.sites))))
        fits = fit_species(task, drawn, model.design.matrix, cells.shapes if model.family.holds_shapes else None)
        ends = glm.intervals(task, fits.cells(drawn, model.design.matrix), drawn.values)
        return quantiles(glm.residuals(task, *ends, random.random(drawn.values.shape)))

    draws = np.array([simulated() for _ in range(SIMULATIONS)])
    return pd.DataFrame(
        {
            "normal": ndtri(levels),
            "residual": quantiles(residuals[chosen]),
            "lower": draws.min(axis=0),
            "upper": draws.max(axis=0),
        }
    )
