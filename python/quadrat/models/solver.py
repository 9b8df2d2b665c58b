"""The one solver, and the plain values that it takes and returns. Tables of cells are species by sites."""

from typing import NamedTuple

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.runtime import Task
from quadrat.families.family import Family, Shapes


class Responses(NamedTuple):
    """A survey's values, with all but the design that a fit needs."""

    family: Family
    values: Floats
    offset: Floats
    """One row for all species, or one for each."""
    trials: Floats
    """One for each site, or species by sites."""
    weights: Floats | None = None
    """What each cell's log-likelihood is multiplied by: one row for all species, or one for each. The solver takes a
    cell with no weight for a missing one. Its tolerances are absolute, so weights should average one or more."""

    @property
    def known(self) -> Floats:
        """Sites by all that a model knows of them besides its design."""
        return np.column_stack(
            [
                self.offset[0],
                np.atleast_2d(self.trials).mean(axis=0),
                *([] if self.weights is None else self.weights[:1]),
            ]
        )

    @property
    def cell_weights(self) -> Floats:
        """Species by sites, whether or not there are `weights`."""
        return np.broadcast_to(1.0 if self.weights is None else self.weights, self.values.shape)

    def of(self, species: Flags | Integers | slice) -> "Responses":
        weights = self.weights if self.weights is None or len(self.weights) == 1 else self.weights[species]
        offset = self.offset if len(self.offset) == 1 else self.offset[species]
        trials = self.trials if self.trials.ndim == 1 else self.trials[species]
        return Responses(self.family, self.values[species], offset, trials, weights)

    def at(self, sites: Flags | Integers) -> "Responses":
        values, offset = (np.ascontiguousarray(table[:, sites]) for table in (self.values, self.offset))
        weights = None if self.weights is None else np.ascontiguousarray(self.weights[:, sites])
        return Responses(self.family, values, offset, np.ascontiguousarray(self.trials[..., sites]), weights)

    def extended(self, sites: int) -> "Responses":
        """With so many more sites, which have no values. It has no weights."""

        def padded(table: Floats, value: float) -> Floats:
            return np.concatenate([table, np.full((*table.shape[:-1], sites), value)], axis=-1)

        return Responses(self.family, padded(self.values, np.nan), padded(self.offset, 0), padded(self.trials, 1))

    def shifted(self, by: Floats) -> "Responses":
        return self._replace(offset=self.offset + by)


class Cells(NamedTuple):
    """The distribution of every cell. One whose `eta` is NaN has none."""

    family: Family
    eta: Floats
    trials: Floats
    shapes: Shapes

    def of(self, species: Flags | Integers) -> "Cells":
        trials = self.trials if self.trials.ndim == 1 else self.trials[species]
        return Cells(self.family, self.eta[species], trials, self.shapes.of(species))

    def means(self, task: Task) -> Floats:
        """With their limits where `eta` is infinite."""
        mean = glm.moments(task, self._replace(eta=np.ascontiguousarray(self.eta)))["mean"]
        if self.family.link != "log":
            return mean
        return np.select([self.eta == np.inf, self.eta == -np.inf], [np.inf, 0], mean)

    def where_known(self, values: Floats) -> "Cells":
        return self._replace(eta=np.where(np.isnan(values), np.nan, self.eta))


class Fits(NamedTuple):
    coefficients: Floats
    dispersion: Floats
    power: Floats
    thresholds: Floats
    log_likelihood: Floats
    converged: Flags
    separated: Flags
    rank: Floats

    @property
    def shapes(self) -> Shapes:
        return Shapes(self.dispersion, self.power, self.thresholds)

    def cells(self, responses: Responses, design: Floats) -> Cells:
        return Cells(responses.family, self.coefficients @ design.T + responses.offset, responses.trials, self.shapes)


class Derivatives(NamedTuple):
    """Of each cell's weighted log-likelihood by its linear predictor, and zero where the cell is missing."""

    score: Floats
    weight: Floats
    """Minus the second derivative, or its mean."""


def fit_species(task: Task, responses: Responses, design: Floats, held: Shapes | None = None) -> Fits:
    """Fit every species on `design`, whose first column is the intercept."""
    return Fits(**glm.fit(task, responses, design, held))


def derivatives(task: Task, responses: Responses, cells: Cells, expected: bool = True) -> Derivatives:
    if (weights := responses.weights) is None:
        return Derivatives(**glm.derivatives(task, cells, responses.values, expected))
    plain = glm.derivatives(task, cells, np.where(weights > 0, responses.values, np.nan), expected)
    return Derivatives(**{name: own * weights for name, own in plain.items()})
