import numpy as np
from numpy.typing import NDArray

from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task

def sample(
    signs: NDArray[np.int8], design: Floats, numbers: list[int], plan: tuple[int, int, int], task: Task
) -> list[tuple[NDArray[np.float32], int]]:
    """For each numbered chain, its parameters by kept draws, and its length.

    `plan` is the seed, the effective draws wanted, and the most draws to make.
    """

def summarise(traces: NDArray[np.float32], task: Task) -> Floats:
    """From parameters by chains by draws: the mean, 95% limits, R-hat, and bulk and tail effective sizes of each."""

def shortest_paths(weights: Floats, task: Task) -> tuple[Floats, Floats]: ...
