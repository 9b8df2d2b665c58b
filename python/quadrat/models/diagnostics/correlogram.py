"""How alike the residuals of two sites are, by the distance between them and by the blocks that they share.

The band comes from flipping the sign of each site's residuals and taking the fit out again. That keeps each site's
spread, its missing cells and the correlations between species, and breaks only the ties between sites.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from quadrat.base.algebra import ROUNDING, numbered, orthonormal, without
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.runtime import Task
from quadrat.base.seeds import key
from quadrat.design import suspects
from quadrat.design.components import MOST_SITES, compared_sites
from quadrat.design.sampling import Axis, Sampling, space
from quadrat.design.space import distances
from quadrat.models.copula import latent_scores
from quadrat.models.model import Model

CLASSES = 8
FLIPS = 399
"""The tenth from each end bounds a pointwise 95% band."""
LARGEST_SHARE = 0.1
"""Of the compared sites, for one block, so that a large survey of a few blocks is represented by several."""


class Pairs(NamedTuple):
    """What a row of the table is about."""

    kind: str
    along: str
    allowed_for: bool
    distance: float = np.nan
    furthest: float = np.nan


def correlogram(task: Task, model: Model, seed: int) -> pd.DataFrame:
    model, rows = model.observed, []
    columns = [*Pairs._fields, "pairs", "correlation", "lower", "upper"]
    if not (axes := _axes(model)) and not model.sampling.blocks:
        return pd.DataFrame(columns=columns)
    sites = _compared(model.sampling, len(model.sites))
    basis = orthonormal(model.design.basis[sites])
    products, together = _products(task, model, sites, basis)
    signs = np.random.default_rng(key(seed, "correlogram")).choice([-1.0, 1.0], (FLIPS + 1, len(sites)))
    signs[0] = 1

    def summed(weights: Floats) -> Floats:
        """The residuals' products under these weights: as observed, and then for each flip."""
        return np.asarray(((signs @ (without(basis, without(basis, weights).T) * products)) * signs).sum(axis=1))

    variance = summed(np.eye(len(sites))) / max(together.trace(), 1)
    for about, members in _classes(model.sampling, axes, sites):
        found = np.full(FLIPS + 1, np.nan)
        held = about.kind == "blocks" and _holds(basis, model.sampling.blocks[about.along][sites])
        if (size := together[members].sum()) and not held:
            found = summed(members.astype(float)) / size / variance
        band = np.quantile(found[1:], [0.025, 0.975], method="weibull")
        rows.append((*about, members.sum() // 2, found[0], *band))
    return pd.DataFrame(rows, columns=columns)


def _axes(model: Model) -> list[Axis]:
    axes = model.sampling.axes
    if all(axis.is_series for axis in axes) and (names := suspects.coordinates(model.sites)):
        return [space(model.sites, names), *axes]
    return axes


def _compared(sampling: Sampling, sites: int) -> Integers:
    if sites <= MOST_SITES:
        return np.arange(sites)
    level = [np.arange(sites), *sampling.blocks.values()][-1]
    run = pd.Series(level).groupby(level).cumcount() // int(LARGEST_SHARE * MOST_SITES)
    return compared_sites(Sampling({"": numbered(level, np.asarray(run, dtype=np.int64))}), sites)


def _products(task: Task, model: Model, sites: Integers, basis: Floats) -> tuple[Floats, Floats]:
    """For every two sites: their standardised residuals' products summed over species, and the species in that sum."""
    responses = model.responses.at(sites)
    scores = latent_scores(task, responses, model.fits.cells(responses, model.design.matrix[sites]))
    residuals, seen = without(basis, scores[model.informative].T), ~np.isnan(responses.values[model.informative].T)
    variance = (residuals**2).sum(axis=0) / seen.sum(axis=0).clip(1)
    used = variance > ROUNDING
    standard, known = residuals[:, used] / np.sqrt(variance[used]), seen[:, used].astype(float)
    return standard @ standard.T, known @ known.T


def _holds(basis: Floats, blocks: Integers) -> bool:
    """Whether the fit gives each block a mean of its own, so that the residuals cannot show how blocks differ."""
    return bool(np.abs(without(basis, (blocks[:, None] == np.unique(blocks)).astype(float))).max() < ROUNDING)


def _classes(sampling: Sampling, axes: list[Axis], sites: Integers) -> Iterator[tuple[Pairs, Flags]]:
    """Each with the sites by sites that are its pairs."""
    levels = [np.zeros_like(sites), *(level[sites] for level in sampling.blocks.values()), sites]
    # A pair counts for the innermost block that it shares, so that an outer level shows only what it adds.
    for name, level, inner in zip(sampling.blocks, levels[1:-1], levels[2:], strict=True):
        yield Pairs("blocks", name, True), (level[:, None] == level) & (inner[:, None] != inner)
    for axis in axes:
        kind, groups = ("series", levels[-2]) if axis.is_series else ("coordinates", levels[0])
        if not (allowed := (groups[:, None] == groups) & (sites[:, None] != sites)).any():
            continue
        apart = distances(axis.points[sites], axis.points[sites])
        # Dependence fades fastest at first, so classes grow geometrically from about two neighbours for each site.
        ordered = np.sort(apart[np.triu(allowed)])
        links = len(sites) - len(np.unique(groups))
        ranks = np.geomspace(min(links, len(ordered) / 2), len(ordered), CLASSES).round().astype(int)
        # Rounding must not part pairs that are equally far apart, as on a grid.
        classes = np.searchsorted(ordered[(ranks - 1).clip(0)] + ROUNDING * ordered[-1], apart)
        for number in range(CLASSES):
            if (members := allowed & (classes == number)).any():
                own = apart[members]
                yield Pairs(kind, ", ".join(axis.names), axis in sampling.axes, own.mean(), own.max()), members
