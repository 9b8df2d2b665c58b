"""The one solver, and the plain values that it takes and returns. Tables of cells are species by sites."""

from typing import NamedTuple

import numpy as np

from quadrat._core import glm
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.runtime import Task
from quadrat.families.family import Family, Shapes

SETTLED = 1e-8
"""The gain in log-likelihood at which a fit that is built on the solver stops: far below a test's ties."""


class Responses(NamedTuple):
    """A survey's values, with all but the design that a fit needs."""

    family: Family
    values: Floats
    offset: Floats
    """One row for all species, or one for each."""
    trials: Floats
    weights: Floats | None = None
    """What each cell's log-likelihood is multiplied by: one row for all species, or one for each. The solver takes a
    cell with no weight for a missing one. Its tolerances are absolute, so weights should average one or more."""

    @property
    def known(self) -> Floats:
        """Sites by all that a model knows of them besides its design."""
        return np.column_stack([self.offset[0], self.trials, *([] if self.weights is None else self.weights[:1])])

    @property
    def cell_weights(self) -> Floats:
        """Species by sites, whether or not there are `weights`."""
        return np.broadcast_to(1.0 if self.weights is None else self.weights, self.values.shape)

    def of(self, species: Flags | Integers | slice) -> "Responses":
        weights = self.weights if self.weights is None or len(self.weights) == 1 else self.weights[species]
        return self._replace(values=self.values[species], weights=weights)

    def at(self, sites: Flags | Integers) -> "Responses":
        values, offset = (np.ascontiguousarray(table[:, sites]) for table in (self.values, self.offset))
        weights = None if self.weights is None else np.ascontiguousarray(self.weights[:, sites])
        return Responses(self.family, values, offset, self.trials[sites], weights)

    def shifted(self, by: Floats) -> "Responses":
        return self._replace(offset=self.offset + by)


class Cells(NamedTuple):
    """The distribution of every cell. One whose `eta` is NaN has none."""

    family: Family
    eta: Floats
    trials: Floats
    shapes: Shapes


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
