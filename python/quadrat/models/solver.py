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

    @property
    def known(self) -> Floats:
        """Sites by all that a model knows of them besides its design."""
        return np.column_stack([self.offset[0], self.trials])

    def of(self, species: Flags | Integers | slice) -> "Responses":
        return self._replace(values=self.values[species])

    def at(self, sites: Flags | Integers) -> "Responses":
        values, offset = (np.ascontiguousarray(table[:, sites]) for table in (self.values, self.offset))
        return Responses(self.family, values, offset, self.trials[sites])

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
    """By each cell's linear predictor, and zero where the cell is missing."""

    score: Floats
    weight: Floats
    """Minus the second derivative, or its mean."""


def fit_species(task: Task, responses: Responses, design: Floats, held: Shapes | None = None) -> Fits:
    """Fit every species on `design`, whose first column is the intercept."""
    return Fits(**glm.fit(task, responses, design, held))


def derivatives(task: Task, responses: Responses, cells: Cells, expected: bool = True) -> Derivatives:
    return Derivatives(**glm.derivatives(task, cells, responses.values, expected))
