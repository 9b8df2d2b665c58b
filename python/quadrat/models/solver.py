"""The one solver, and the plain values that it takes and returns. Tables of cells are species by sites."""

from typing import NamedTuple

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

    def of(self, species: Flags | Integers) -> "Responses":
        return self._replace(values=self.values[species])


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
    score: Floats
    """If asked for: the derivative by each cell's linear predictor, which is zero where the cell is missing."""
    weight: Floats
    """Likewise, minus the second derivative."""

    @property
    def shapes(self) -> Shapes:
        return Shapes(self.dispersion, self.power, self.thresholds)

    def cells(self, responses: Responses, design: Floats) -> Cells:
        return Cells(responses.family, self.coefficients @ design.T + responses.offset, responses.trials, self.shapes)


def fit_species(
    task: Task, responses: Responses, design: Floats, held: Shapes | None = None, derivatives: bool = False
) -> Fits:
    """Fit every species on `design`, whose first column is the intercept."""
    return Fits(**glm.fit(task, responses, design, held, derivatives))
