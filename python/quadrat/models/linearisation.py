"""Design-based errors: the sandwich of a probability sample (Binder 1983).

An estimate's error is, to first order, a sum of the sites' weighted scores. Its variance is that of any total: from
how the primary units' sums differ inside each stratum.
"""

from functools import partial

import numpy as np

from quadrat.base.algebra import ROUNDING, sums
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.design.sampling import Draw
from quadrat.models.design_effects import DesignEffects, part_of, sharing, variance_ratio
from quadrat.models.solver import Derivatives


def linearised(
    draw: Draw, basis: Floats, cells: Derivatives, combinations: Floats, seen: Flags, finite: Flags
) -> DesignEffects:
    """As `Sandwich.effects`. A unit at which a species was not `seen` has a sum of zero, and so stays in the design."""

    def pieces(values: Floats) -> Floats:
        return draw.deviations(sums(values, draw.unit))

    ratio, freedom = np.full((2, len(cells.score), len(combinations)), np.nan)
    for sites, members in sharing(seen):
        units = np.unique(draw.unit[sites])
        freedom[members] = len(units) - len(np.unique(draw.stratum[units])) or np.nan
    for sites, members in sharing(finite):
        part = part_of(sites.astype(float), basis, combinations, partial(_replicated, draw.unit))
        for species in members:
            ratio[species] = variance_ratio(part, pieces, cells.score[species], cells.weight[species])
    return DesignEffects(ratio, freedom)


def _replicated(unit: Integers, basis: Floats, combinations: Floats) -> tuple[Floats, Floats]:
    """No shrinkage, and no limit to the freedom; but NaN for an estimate that could not do without one of the units.

    The scores of a unit that has a coefficient to itself sum to zero, which hides its error.
    """
    needed = np.zeros(len(combinations))
    for suspect in np.flatnonzero(np.bincount(unit, (basis**2).sum(axis=1)) > 1 - ROUNDING):
        _, lengths, turn = np.linalg.svd(basis[unit == suspect], full_matrices=False)
        needed += np.linalg.norm(combinations @ turn[lengths**2 > 1 - ROUNDING].T, axis=1)
    known = np.where(needed <= ROUNDING * np.linalg.norm(combinations, axis=1), 1, np.nan)
    return known, known * np.inf
