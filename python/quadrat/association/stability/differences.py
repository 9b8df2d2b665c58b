"""Bootstrap tests of whether two edges differ, or two species in a centrality (Epskamp and others 2018)."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.association.pairs import pair_table
from quadrat.base.arrays import Floats
from quadrat.base.multiplicity import either_tail, q_values

MOST_COMPARED = 100
"""The strongest edges, or the most central species. They make 4,950 comparisons."""


def percentiles(estimates: NDArray[np.float32]) -> Floats:
    """For each column, the 2.5% and 97.5% points of the values that it has, and their number."""
    parts = []
    for part in np.array_split(estimates, 1 + estimates.size // 2**22, axis=1):
        ordered, number = np.sort(part, axis=0), (~np.isnan(part)).sum(axis=0)
        ranks = np.maximum(number - 1, 0) * np.array([[0.025], [0.975]])
        below, above = (np.take_along_axis(ordered, end(ranks).astype(int), axis=0) for end in (np.floor, np.ceil))
        parts.append(np.vstack([below + (ranks % 1) * (above - below), number]))
    return np.hstack(parts)


def difference_table(names: pd.Index, estimates: Floats, resampled: NDArray[np.float32], rate: float) -> pd.DataFrame:
    """Each two of the largest `estimates`: the first less the second, with the percentile interval and its p-value."""
    chosen = np.argsort(-np.abs(estimates), kind="stable")[:MOST_COMPARED]
    first, second = (chosen[own] for own in np.triu_indices(len(chosen), 1))
    differences = resampled[:, first] - resampled[:, second]
    lower, upper, number = percentiles(differences)
    p_value = either_tail(differences <= 0, differences >= 0, number)
    columns = {"estimate": estimates[first] - estimates[second], "lower": lower, "upper": upper, "p_value": p_value}
    table = pair_table(names.take(chosen), **columns, q_value=(q_value := q_values(p_value)), differs=q_value <= rate)
    return table.rename(columns={"source": "first", "target": "second"})
