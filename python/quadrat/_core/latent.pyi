from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from quadrat.association.pairs import Estimates
from quadrat.association.pairwise.latent import Allowance, Intervals
from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task

_Bits: TypeAlias = NDArray[np.uint64]
_Estimates: TypeAlias = dict[str, Any]  # Most of the fields of `Estimates`, and each pair's design `effect`.

class _Solution(TypedDict):
    precision: Floats
    ridge: float

class _Path(TypedDict):
    precision: Floats
    edges: list[int]
    criteria: list[float]

class _Influences(TypedDict):
    parts: Floats
    misfit: Floats
    statistic: Floats

def tetrachoric(
    present: _Bits, observed: _Bits | None, sites: int, effects: Floats | None, task: Task
) -> _Estimates: ...
def intervals(given: Intervals, allowance: Allowance, task: Task) -> _Estimates: ...
def influences(given: Intervals, allowance: Allowance, others: Floats, task: Task) -> _Influences: ...
def network(given: Estimates, loadings: Floats, leverage: Floats, threshold: float, task: Task) -> dict[str, Any]: ...
def weighted_glasso(target: Floats, penalties: Floats, task: Task) -> _Solution: ...
def glasso_path(correlations: Floats, penalties: Floats, sites: float, edge_cost: float, task: Task) -> _Path: ...
def two_sided_p(z: Floats) -> Floats: ...
