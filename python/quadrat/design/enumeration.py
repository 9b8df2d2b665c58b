"""Every distinct permutation, for designs that have few."""

from itertools import combinations
from math import lgamma, log

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats, Integers
from quadrat.design.exchange import Exchange
from quadrat.design.hypotheses import Hypothesis
from quadrat.design.sampling import numbered

MAX_ENTRIES = 20_000_000
"""Permutations times sites: 160 MB. Beyond it, permutations are drawn at random."""


def enumerated(exchange: Exchange, rows: Floats, resamples: int) -> Integers | None:
    """All permutations but the observed one, if there are no more than `resamples`.

    Swapping units with the same `rows`, which hold all that the model knows of each site, changes nothing.
    """
    most, units = min(resamples + 1, MAX_ENTRIES // len(exchange.unit)), len(exchange.stratum)
    # Twelve digits leave out the rounding of a design's columns.
    row = np.unique((rows / np.abs(rows).max(axis=0).clip(1e-300)).round(12), axis=0, return_inverse=True)[1]
    if units < len(row):
        by_unit = pd.Series(row).groupby(exchange.unit).agg(lambda own: np.sort(own).tobytes())
        row = pd.factorize(by_unit)[0]
    kind = numbered(exchange.stratum, row)
    sizes = np.bincount(exchange.stratum)
    if exchange.cyclic:
        ln_count = float(np.log(sizes).sum())
    else:
        ln_count = sum(lgamma(size + 1) for size in sizes[sizes > 1].tolist())
        ln_count -= sum(lgamma(size + 1) for size in np.bincount(kind).tolist() if size > 1)
    if ln_count > log(max(most, 1)) + 1e-9:
        return None
    table = np.arange(units)[None]
    for stratum in np.flatnonzero(sizes > 1):
        members = np.flatnonzero(exchange.stratum == stratum)
        steps = np.arange(len(members))
        orders = members[(steps[:, None] + steps) % len(steps) if exchange.cyclic else _arrangements(kind[members])]
        table = table.repeat(len(orders), axis=0)
        table[:, members] = np.tile(orders, (len(table) // len(orders), 1))
    return np.asarray(table[(table != np.arange(units)).any(axis=1)])


def _arrangements(kinds: Integers) -> Integers:
    """The permutations of a multiset, as positions: each kind in turn takes every choice of the free places."""
    table = np.full((1, len(kinds)), -1)
    for kind in np.unique(kinds):
        members = np.flatnonzero(kinds == kind)
        free = np.nonzero(table < 0)[1].reshape(len(table), -1)
        choices = np.array(list(combinations(range(free.shape[1]), len(members))))
        table = table.repeat(len(choices), axis=0)
        np.put_along_axis(table, free[:, choices].reshape(len(table), -1), members, axis=1)
    return table


def smallest_p(hypothesis: Hypothesis, exchange: Exchange, resamples: int) -> float:
    """Listed permutations that only rename the groups give the observed model again, and so always tie with it."""
    if exchange.listed is None:
        return 1 / (1 + resamples)
    column = hypothesis.tested @ np.sqrt(np.arange(hypothesis.tested.shape[1]) + np.pi)
    by_unit = np.bincount(exchange.unit, column) / np.bincount(exchange.unit)
    moved = by_unit[exchange.listed][:, exchange.unit] - column.mean()
    basis = np.linalg.qr(np.hstack([hypothesis.null, hypothesis.tested])).Q
    outside = np.linalg.norm(moved - moved @ basis @ basis.T, axis=1)
    return (1 + int((outside <= 1e-8 * np.linalg.norm(column - column.mean())).sum())) / (1 + resamples)
