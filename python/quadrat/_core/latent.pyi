from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task

_Bits: TypeAlias = NDArray[np.uint64]
_Estimates: TypeAlias = dict[str, Any]  # The fields of `association.pairs.Estimates`.

class _Solution(TypedDict):
    precision: Floats
    ridge: float

class _Path(TypedDict):
    precision: Floats
    edges: list[int]
    criteria: list[float]

def tetrachoric(present: _Bits, observed: _Bits | None, sites: int, task: Task) -> _Estimates: ...
def polychoric(classes: NDArray[np.int8], task: Task) -> _Estimates: ...
def fitted(lower: Floats, upper: Floats, coefficients: int, task: Task) -> _Estimates: ...
def weighted_glasso(target: Floats, penalties: Floats, task: Task) -> _Solution: ...
def glasso_path(correlations: Floats, penalties: Floats, sites: float, edge_cost: float, task: Task) -> _Path: ...
def two_sided_p(z: Floats) -> Floats: ...
