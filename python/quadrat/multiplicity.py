"""Control of the false discovery rate."""

import numpy as np

from quadrat.arrays import Floats


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's (1995) adjusted p-values. A missing p-value is no test, and stays missing."""
    tested = np.flatnonzero(~np.isnan(p_values))
    descending = tested[np.argsort(-p_values[tested], kind="stable")]
    adjusted = np.full(len(p_values), np.nan)
    ranks = np.arange(len(tested), 0, -1)
    adjusted[descending] = np.minimum.accumulate(p_values[descending] * (len(tested) / ranks))
    return adjusted
