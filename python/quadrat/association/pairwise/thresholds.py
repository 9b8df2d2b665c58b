"""Presences and classes whose thresholds shift with covariates, by a probit model for each species."""

import numpy as np

from quadrat.association.pairwise.latent import Codes, Intervals
from quadrat.base.algebra import alike_rows, count, in_order, means
from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError
from quadrat.base.runtime import Task
from quadrat.design.formula.matrix import independent
from quadrat.families.classes import Binomial, Ordinal
from quadrat.models.solver import Responses, fit_species

MOST_FITTED_CELLS = 50_000_000
"""A limit on memory: a fitted cell has several floats."""
STEPS = 64
"""In a standard deviation, where covariates must be rounded. That leaves 2e-5 of their variance uncontrolled."""


def shifted_thresholds(codes: Codes, design: Floats, weights: Floats | None, task: Task) -> Intervals:
    """Sites with the same covariates are fitted as one row for each class, so a census costs what its tables do."""
    species, sites = codes.shape
    design, classes = design[:, independent(design)], max(int(codes.max()) + 1, 2)
    raw = design[:, 1:]
    groups, design = alike_rows(design), np.column_stack([np.ones(sites), in_order(design)[:, 1:] * np.sqrt(sites)])
    if min(count(groups) * classes, sites) * species > MOST_FITTED_CELLS:
        groups = alike_rows(((raw - raw.mean(axis=0)) * STEPS / raw.std(axis=0)).round())
    cells: Floats | None
    # With fewer than about thirty sites to a row, the core is quicker at condensing the sites themselves.
    if grouped := count(groups) * classes * (30 if codes.size <= MOST_FITTED_CELLS else 1) < sites:
        check_cells(count(groups) * classes * species)
        rows = means(design, groups).repeat(classes, 0)
        # A missing cell's code of -1 falls in a column of its own, which is dropped.
        first, size = groups * (classes + 1) + 1, count(groups) * (classes + 1)
        tallies = np.array([np.bincount(first + own, weights, size) for own in codes], dtype=float)
        cells = np.ascontiguousarray(tallies.reshape(species, -1, classes + 1)[..., 1:]).reshape(species, -1)
        values = np.where(cells > 0, np.arange(len(rows)) % classes, np.nan)
    else:
        check_cells(codes.size)
        rows, cells, values = design, None if weights is None else weights[None], np.where(codes < 0, np.nan, codes)
    family = Binomial("probit") if classes == 2 else Ordinal("probit", tuple(map(float, range(classes))))
    responses = Responses(family, values, np.zeros((1, len(rows))), np.ones(len(rows)), cells)
    fits = fit_species(task, responses, rows)
    eta = np.where(np.isnan(values) | ~fits.converged[:, None], np.nan, fits.cells(responses, rows).eta)
    cuts = np.zeros((species, 1)) if classes == 2 else fits.thresholds
    cuts, own = np.pad(cuts, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf)), np.nan_to_num(values).astype(np.int8)
    lower, upper = (np.take_along_axis(ends, own, axis=1) - eta for ends in (cuts[:, :-1], cuts[:, 1:]))
    if grouped:
        return Intervals(sites, codes, lower, upper, groups, classes, design.shape[1])
    return Intervals(sites, None, lower, upper, coefficients=design.shape[1], values=values)


def check_cells(cells: int) -> None:
    if cells > MOST_FITTED_CELLS:
        raise QuadratError(
            f"The margins would need {cells:,} fitted cells, and are limited to {MOST_FITTED_CELLS:,}. Use fewer "
            "species, or the tetrachoric with covariates that take fewer values."
        )
