from quadrat.arrays import Floats
from quadrat.runtime import Task

def shortest_paths(weights: Floats, task: Task) -> tuple[Floats, Floats]: ...
