"""Tables of cells are species by sites, in row order. A key is a seed and a purpose."""

import numpy as np
from numpy.typing import NDArray

from quadrat.base.arrays import Floats, Integers
from quadrat.base.runtime import Task
from quadrat.models.solver import Cells, Copula, Exchange, Study, Survey, Test

def fit(
    task: Task,
    survey: Survey,
    design: Floats,
    *,
    held: Floats | None = None,
    combinations: Floats | None = None,
    derivatives: bool = False,
) -> list[Floats]:
    """By species: coefficients, shapes, facts, estimates and derivatives. `quadrat.models.solver.Fits` names them."""

def intervals(task: Task, cells: Cells, values: Floats) -> tuple[Floats, Floats]:
    """The ends of each cell's latent interval."""

def moments(task: Task, cells: Cells) -> tuple[Floats, Floats]:
    """Each cell's mean and variance."""

def zeros(task: Task, cells: Cells) -> tuple[Floats, Floats]:
    """Each cell's chances of being zero, and of being more."""

def residuals(task: Task, lower: Floats, upper: Floats, jitter: Floats) -> Floats: ...
def test(
    task: Task, survey: Survey, test: Test, key: tuple[int, int], resamples: tuple[int, int], others: Integers | None
) -> tuple[Floats, Integers, Integers, tuple[float, float] | None]:
    """The species' statistics, and the ladder and counts of `quadrat.inference.resampling.Tally`.

    Given the sum of the `others`' ladders, which may be empty, also the correction factor and the p-value.
    """

def permutations(
    task: Task, exchange: Exchange, key: tuple[int, int], resamples: tuple[int, int]
) -> NDArray[np.uint32]:
    """Resamples by units: where each unit takes its values from."""

def shared_variances(scores: Floats, groups: Integers) -> list[float]:
    """For each species, the latent correlation of two sites in one group."""

def simulate(task: Task, cells: Cells, copula: Copula, key: tuple[int, int], number: int) -> Floats: ...
def calibrate(task: Task, study: Study, key: tuple[int, int], surveys: tuple[int, int]) -> Floats:
    """By survey: the p-value, the failed fits, the species that vary, and each shortcut's sum."""

def permuted(task: Task, test: Test, key: tuple[int, int], resamples: tuple[int, int]) -> Floats:
    """A row for each resample: its tested columns, one site after another."""

def ordinate(
    task: Task, survey: Survey, design: Floats, starts: Floats, rule: Floats, site_effects: bool
) -> tuple[tuple[Floats, Floats], list[float], bool]:
    """By site the scores, covariance and effect; the loadings; each of the eight starts' bound; and convergence."""
