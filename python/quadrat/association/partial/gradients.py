"""Gradients that nobody measured: the low-rank part L L' of the correlations, fitted so that the edges do not bend it.

Loadings that are fitted to all pairs lean towards the real edges. So pairs that stand out lose their weight, first
as in a median and then by Tukey's biweight.
"""

import numpy as np

from quadrat.association.pairs import Estimates
from quadrat.base.algebra import ROUNDING
from quadrat.base.arrays import Floats, Integers
from quadrat.base.multiplicity import NORMAL_975
from quadrat.models.composition import BIWEIGHT

ROUNDS = 12
"""Of each kind of weight. Reweighting converges linearly, and this brings it well within the loadings' own errors."""
RESCALED = 4
"""The misfits' median is the dearest part of a round, and changes slowly, so it is found every so many."""
MOST_SHARED = 0.999
"""Of a species' variance. One that is itself the gradient keeps enough to divide by."""
QUARTILE = 0.6744897501960817
"""The median size of a standard normal value."""


class Gradients:
    """Fits loadings to the correlations of some species with the `anchors`."""

    def __init__(self, estimates: Estimates, rows: Integers, anchors: Integers) -> None:
        correlations, lower, upper = (estimates.block(name, rows, anchors) for name in ("estimate", "lower", "upper"))
        self.known = ~np.isnan(correlations)
        self.correlations = np.where(self.known, correlations, 0)
        self.errors = np.where(self.known, (upper - lower) / (2 * NORMAL_975), 1).clip(ROUNDING)
        # A pair's own error follows its estimate, so as a weight it would favour the large ones.
        self.kept = estimates.kept[anchors]

    def one_more(self, loadings: Floats) -> Floats:
        """For the anchors themselves, starting from the largest eigenvector of what these loadings leave."""
        roots = np.sqrt(self.kept)
        values, vectors = np.linalg.eigh(
            self.known * (self.correlations - loadings @ loadings.T) * np.outer(roots, roots)
        )
        return self.refined(np.column_stack([loadings, vectors[:, -1] * np.sqrt(max(values[-1], 0)) / roots]))

    def refined(self, loadings: Floats, anchors: Floats | None = None) -> Floats:
        """Each species is regressed on the `anchors`' loadings. If they are its own, half a step keeps that stable."""
        for number, redescending in enumerate([False] * ROUNDS + [True] * ROUNDS):
            others = loadings if anchors is None else anchors
            misfit = np.abs(self.correlations - loadings @ others.T) / self.errors
            if number % RESCALED == 0:
                scale = np.median(misfit[self.known]) / QUARTILE + ROUNDING
            misfit /= scale
            trust = (1 - (misfit / BIWEIGHT) ** 2).clip(0) ** 2 if redescending else 1 / misfit.clip(1)
            weights, width = self.known * precisions(others, self.kept) * trust, others.shape[1]
            products = (weights @ (others[:, :, None] * others[:, None]).reshape(len(others), -1)).reshape(
                -1, width, width
            )
            pulls = (weights * self.correlations) @ others
            fitted = np.linalg.solve(products + ROUNDING * np.eye(width), pulls[..., None])[..., 0]
            loadings = (loadings + fitted) / 2 if anchors is None else fitted
            loadings /= np.sqrt(((loadings**2).sum(axis=1, keepdims=True) / MOST_SHARED).clip(1))
        return loadings


def precisions(loadings: Floats, kept: Floats) -> Floats:
    """One over the variance of each species' scaled latent scores about the gradients."""
    return np.asarray(kept / (1 - kept * (loadings**2).sum(axis=1)))


def leverages(loadings: Floats, kept: Floats, anchors: Integers) -> Floats:
    """Each species' share in the regression that gives another its loadings."""
    weighted = loadings * np.sqrt(precisions(loadings, kept))[:, None]
    inverse = np.linalg.pinv(weighted[anchors].T @ weighted[anchors], hermitian=True)
    return np.asarray(((weighted @ inverse) * weighted).sum(axis=1).clip(max=MOST_SHARED))


def principal(loadings: Floats) -> Floats:
    """Turned so that the strongest gradient comes first, with its largest loadings positive."""
    if not loadings.size:
        return loadings
    vectors, lengths, _ = np.linalg.svd(loadings, full_matrices=False)
    return np.ascontiguousarray(vectors * lengths * np.where((vectors**3).sum(axis=0) < 0, -1, 1))
