"""What the sampling, and an estimated dispersion, do to the variances of a model without random effects."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from quadrat.base.algebra import ROUNDING, count
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.runtime import Task
from quadrat.design.formula.matrix import Design
from quadrat.design.replicates import Replicates
from quadrat.design.sampling import Draw
from quadrat.families.family import TINY
from quadrat.models.design_effects import DesignEffects, Sandwich
from quadrat.models.linearisation import linearised
from quadrat.models.patchiness import Patchiness
from quadrat.models.solver import Derivatives, derivatives

if TYPE_CHECKING:
    from quadrat.models.model import Model


def term_replicates(model: "Model", terms: Integers) -> Iterator[tuple[Flags, Replicates]]:
    """For each of the `terms`, where it stands among them, and its replicates. Those of -1 are the outermost blocks."""
    return ((terms == term, model.replicates[term]) for term in np.unique(terms))


def widening(model: "Model", combinations: Floats, terms: Integers, task: Task) -> DesignEffects:
    if model.draw:
        return _linearised(model, model.draw, combinations, task)
    return _of_sampled(model.observed, combinations, terms, task)


def _of_sampled(model: "Model", combinations: Floats, terms: Integers, task: Task) -> DesignEffects:
    ratio, freedom = (np.full((len(model.fits.rank), len(combinations)), value) for value in (1.0, np.inf))
    if model.family.estimates_spread:
        # Maximum likelihood leaves a dispersion too small, so allow for the coefficients as least squares does.
        sites, spare = model.spare_sites
        freedom[:] = np.where(spare > 0, spare, np.nan)[:, None]
        ratio[:] = sites[:, None] / freedom
    elif model.sampling.independent:
        return DesignEffects(ratio, freedom)
    design, cells = model.design, derivatives(task, model.responses, model.cells())
    weights = in_basis(design, combinations)
    if model.family.estimates_spread:
        score, weight = (own[model.informative].T for own in cells)
        ratio *= Patchiness.of(score / np.sqrt(weight + TINY), weight).widening(design.basis, weights)
    if model.sampling.independent:
        return DesignEffects(ratio, freedom)
    caution = np.ones_like(ratio)
    for own, replicates in term_replicates(model, terms):
        if replicates.axes or count(replicates.unit) < len(replicates.unit):
            sandwich = Sandwich.of(replicates, design.basis.shape[1], lambda: model.persistence)
            found = sandwich.effects(design.basis, cells, masses(model, cells), weights[own], *scored(model, cells))
            ratio[:, own], freedom[:, own], caution[:, own] = found
    return DesignEffects(ratio, freedom, caution)


def masses(model: "Model", cells: Derivatives) -> Floats:
    """Each cell's part in its species' fit."""
    family, mass = model.family, cells.weight
    if family.link == "log":
        # A fitted mean is then a weighted mean of the values, to which each site adds its weight times y / mu.
        mass = (cells.weight + cells.score).clip(0)
    elif family.values == "mixed":
        # Nearly all that is known of cover comes from where there is some, and not from where it was expected.
        mass = np.where(family.shows_spread(model.responses.values), mass, ROUNDING * mass)
    return mass


def _linearised(model: "Model", draw: Draw, combinations: Floats, task: Task) -> DesignEffects:
    """For a probability sample, in which every term has the same replicates."""
    design, cells = model.design, derivatives(task, model.responses, model.cells())
    return linearised(draw, design.basis, cells, in_basis(design, combinations), *scored(model, cells))


def in_basis(design: Design, combinations: Floats) -> Floats:
    return np.asarray(combinations @ np.linalg.pinv(design.basis.T @ design.matrix, rcond=0))


def scored(model: "Model", cells: Derivatives) -> tuple[Flags, Flags]:
    """The cells that have a value, and those of them at which the fit is finite."""
    observed = ~np.isnan(model.responses.values)
    unsure = cells.weight > ROUNDING * model.responses.cell_weights
    return observed, observed & (unsure | ~model.fits.separated[:, None])
