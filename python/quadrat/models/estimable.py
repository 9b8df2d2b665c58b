"""Which combinations of a model's coefficients the sites determine, whatever the values found there."""

from dataclasses import replace

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats
from quadrat.design.formula.matrix import Design, independent, with_intercept

REDUNDANT = 1e-9
"""The share of a column below which `independent` takes what is left of it for rounding."""


def determined(known: Floats, wanted: Floats) -> Flags:
    """The rows of `wanted` that are combinations of the rows of `known`, whose first column is the intercept.

    Such a row obeys every relation that holds among the known columns.
    """
    if not len(known):
        return np.zeros(len(wanted), dtype=bool)
    if (kept := independent(known)).all():
        return np.ones(len(wanted), dtype=bool)
    # In standard units, so that no origin or unit decides. A constant column has only its size for a unit.
    centre, spread = np.r_[0, known[:, 1:].mean(axis=0)], known.std(axis=0)
    size = np.abs(np.vstack([known, wanted])).max(axis=0)
    unit = np.where(spread > 1e-13 * size, spread, np.where(size > 0, size, 1))
    known, wanted = ((rows - rows[:, :1] * centre) / unit for rows in (known, wanted))
    gap = wanted[:, ~kept] - wanted[:, kept] @ np.linalg.lstsq(known[:, kept], known[:, ~kept])[0]
    return np.asarray(np.abs(gap).max(axis=1) <= REDUNDANT * np.linalg.norm(wanted, axis=1))


def determined_sites(design: Design, sites: pd.DataFrame) -> Flags:
    """A site in a cell that the survey left empty needs a column that the design has dropped."""
    if design.kept.all():
        return np.ones(len(sites), dtype=bool)
    whole = replace(design, kept=np.ones_like(design.kept))
    return determined(with_intercept(len(design.matrix), design.coded), whole.at(sites))


def determined_coefficients(design: Design) -> Flags:
    """The others have taken up a dropped column's effect, and so are not what their names say."""
    columns = with_intercept(len(design.matrix), design.coded)
    # A term with a column for every cell, as in `~ a:b`, drops some only to have a reference.
    cells = [np.full(block.shape[1], (block.sum(axis=1) == 1).all()) for block in design.coded]
    meant = design.kept | ~np.concatenate([[False], *cells])
    return determined(columns[:, meant], np.eye(meant.sum())[design.kept[meant]])
