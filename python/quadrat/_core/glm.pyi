"""Tables of cells are species by sites, in row order. A dict's keys are the fields of the record that it fills."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.base.arrays import Floats, Integers
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key
from quadrat.families.family import Shapes
from quadrat.inference.resampling import Trap
from quadrat.inference.scores import Scores
from quadrat.models.laplace import Parameters, Problem, Wanted
from quadrat.models.solver import Cells, Responses

def fit(task: Task, responses: Responses, design: Floats, held: Shapes | None) -> dict[str, Any]:
    """`Fits`."""

def estimates(
    task: Task, responses: Responses, design: Floats, held: Shapes, combinations: Floats, drops: Floats
) -> dict[str, Floats]:
    """Species by combinations: `estimate`, `std_error`, and where there is none the profile's `lower` and `upper`.

    A drop that is NaN asks for no profile.
    """

def mixed_fit(task: Task, problem: Problem, start: Parameters) -> dict[str, Any]:
    """The fields of `Maximum`, its `Parameters` and their `Shapes`."""

def mixed_draw(task: Task, problem: Problem, at: Parameters, key: Key) -> Floats: ...
def mixed_errors(task: Task, problem: Problem, at: Parameters, wanted: Wanted) -> dict[str, Floats]:
    """`Errors`."""

def intervals(task: Task, cells: Cells, values: Floats) -> tuple[Floats, Floats]:
    """The ends of each cell's latent interval."""

def moments(task: Task, cells: Cells) -> dict[str, Floats]:
    """Each cell's `mean` and `variance`."""

def zeros(task: Task, cells: Cells) -> Floats:
    """Each cell's chance of being zero."""

def residuals(task: Task, lower: Floats, upper: Floats, jitter: Floats) -> Floats: ...
def quantiles(task: Task, cells: Cells, latent: Floats) -> Floats:
    """The values at these standard normal ones."""

def derivatives(task: Task, cells: Cells, values: Floats, expected: bool) -> dict[str, Floats]:
    """`Derivatives`."""

def score_statistics(task: Task, scores: Scores, columns: Floats) -> Floats:
    """Species by versions, from versions by sites by columns. The first version is the observed one."""

def score_excess(task: Task, scores: Scores, bends: list[Floats], columns: Floats) -> list[float]:
    """What the link's curvature adds to each species' statistic, for each column, over these versions."""

def trap_statistics(task: Task, trap: Trap, donors: NDArray[np.uint32], key: Key, first: int) -> Floats:
    """Species by the observed statistic and each resample's, for whole batches of eight from batch `first` on."""

def uniforms(task: Task, width: int, key: Key, resamples: range) -> Floats: ...
def permutations(task: Task, stratum: Integers, key: Key, resamples: range) -> NDArray[np.uint32]:
    """Resamples by units: where in its stratum each unit takes its values from."""

def ordinate(
    task: Task, responses: Responses, design: Floats, starts: Floats, rule: Floats, site_effects: bool
) -> dict[str, Any]:
    """The sites' `scores`, `covariance` and `site_effect`, the species' `loadings`, and whether it `converged`.

    Also each start's scores, as `ends`, and the `shortfalls` of their bounds from the best.
    """
