"""Adjustments for many tests, and the reach of one interval."""

import numpy as np

from quadrat.base.arrays import Flags, Floats

LEVEL = 0.05
"""The conventional level, at which results are put into words."""
NORMAL_975 = 1.959963984540054
"""Standard errors to each side of a 95% interval."""


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's (1995) adjusted p-values. A missing p-value is no test, and stays missing."""
    tested = np.flatnonzero(~np.isnan(p_values))
    # Ties get one q-value whatever their order, so the sort need not be stable.
    descending = tested[np.argsort(p_values[tested])[::-1]]
    adjusted = np.full(len(p_values), np.nan)
    ranks = np.arange(len(tested), 0, -1)
    adjusted[descending] = np.minimum.accumulate(p_values[descending] * (len(tested) / ranks))
    return adjusted


def either_tail(below: Flags, above: Flags, resamples: int | Floats) -> Floats:
    """The two-sided p-value of each column, from whether each resample lies at or below a value, and at or above it."""
    return np.asarray(2 * (1 + np.minimum(below.sum(axis=0), above.sum(axis=0))) / (1 + resamples)).clip(max=1)


def as_normal(t: Floats, freedom: float) -> Floats:
    """The standard normal values with the tails that these have under Student's t."""
    from scipy.special import ndtri, stdtr

    return np.asarray(np.copysign(ndtri(stdtr(freedom, -np.abs(t)).clip(1e-300)), t))


def holm(p_values: Floats) -> Floats:
    """Holm's (1979) adjusted p-values, which hold the family-wise error under any dependence."""
    ascending = np.argsort(p_values, kind="stable")[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[ascending] = np.maximum.accumulate(p_values[ascending] * np.arange(len(ascending), 0, -1)).clip(max=1)
    return adjusted
