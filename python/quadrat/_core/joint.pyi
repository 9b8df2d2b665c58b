from typing import Any

import numpy as np
from numpy.typing import NDArray

from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task
from quadrat.config.association import JointSettings

def sample(
    signs: NDArray[np.int8], design: Floats, settings: JointSettings, seed: int, numbers: list[int], task: Task
) -> list[dict[str, Any]] | None:
    """The fields of each numbered `Chain`, or None if a correlation matrix became singular."""

def summarise(traces: NDArray[np.float32], task: Task) -> dict[str, Floats]:
    """From parameters by chains by draws, each one's `estimate, lower, upper, r_hat, ess_bulk, ess_tail`."""
