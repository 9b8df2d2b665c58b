"""Tables of cells are species by sites, in row order. A dict's keys are the fields of the record that it fills."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.base.arrays import Floats, Integers
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key
from quadrat.design.exchange import Exchange, Test
from quadrat.families.family import Shapes
from quadrat.inference.scenarios import Study
from quadrat.models.copula import Copula
from quadrat.models.solver import Cells, Responses

def fit(task: Task, responses: Responses, design: Floats, held: Shapes | None, derivatives: bool) -> dict[str, Any]:
    """`Fits`."""

def estimates(
    task: Task, responses: Responses, design: Floats, held: Shapes, combinations: Floats
) -> dict[str, Floats]:
    """Species by combinations: `estimate`, `std_error`, and where there is none the profile's `lower` and `upper`."""

def intervals(task: Task, cells: Cells, values: Floats) -> tuple[Floats, Floats]:
    """The ends of each cell's latent interval."""

def moments(task: Task, cells: Cells) -> dict[str, Floats]:
    """Each cell's `mean` and `variance`."""

def zeros(task: Task, cells: Cells) -> Floats:
    """Each cell's chance of being zero."""

def residuals(task: Task, lower: Floats, upper: Floats, jitter: Floats) -> Floats: ...
def test(
    task: Task, responses: Responses, test: Test, key: Key, resamples: range, others: Integers | None
) -> dict[str, Any]:
    """`Verdict`. It has a p-value only when given the sum of the `others`' ladders, which may be empty."""

def permutations(task: Task, exchange: Exchange, key: Key, resamples: range) -> NDArray[np.uint32]:
    """Resamples by units: where each unit takes its values from."""

def shared_variances(scores: Floats, groups: Integers) -> list[float]:
    """For each species, the latent correlation of two sites in one group."""

def simulate(task: Task, cells: Cells, copula: Copula, key: Key, number: int) -> Floats: ...
def calibrate(task: Task, study: Study, key: Key, surveys: range) -> dict[str, Floats]:
    """`Simulated`."""

def permuted(task: Task, test: Test, key: Key, resamples: range) -> Floats:
    """A row for each resample: its tested columns, one site after another."""

def ordinate(
    task: Task, responses: Responses, design: Floats, starts: Floats, rule: Floats, site_effects: bool
) -> dict[str, Any]:
    """The sites' `scores`, `covariance` and `site_effect`, the species' `loadings`, and whether it `converged`."""
