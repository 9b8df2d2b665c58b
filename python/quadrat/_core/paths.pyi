from typing import TypedDict

from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task

class _Paths(TypedDict):
    distances: Floats
    betweenness: Floats

def shortest(weights: Floats, task: Task) -> _Paths: ...
