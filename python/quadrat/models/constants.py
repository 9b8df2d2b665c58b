"""What is known of each site or cell besides its covariates: the offset, and the trials."""

import numpy as np
import pandas as pd

from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import aligned, count_values, refuse_cells
from quadrat.config.models import ModelSettings
from quadrat.design.formula.variables import offset_values


def site_constants(
    settings: ModelSettings, link: str, sites: pd.DataFrame, fitted: pd.DataFrame
) -> tuple[Floats, Floats]:
    """The offset, as one row, and the number of trials at each of `sites`."""
    offset = offset_values(settings.offset, sites, fitted) if settings.offset else np.zeros(len(sites))
    # No effort varies e^40-fold, so a wider offset is one whose logarithm was forgotten.
    if link != "identity" and np.ptp(offset) > 40:
        raise QuadratError(
            f"The offset '{settings.offset}' runs from {offset.min():g} to {offset.max():g}, which is too wide for the "
            f"{link} scale. For sampling effort, write `log({settings.offset})`."
        )
    trials = np.full(len(sites), float(settings.trials if isinstance(settings.trials, int) else 1))
    if isinstance(settings.trials, str):
        trials = offset_values(settings.trials, sites, fitted, "trials")
    if (wrong := (trials < 1) | (trials % 1 > 0)).any():
        raise QuadratError(
            f"The trials '{settings.trials}' are not a whole number from 1 up at site {listing(sites.index[wrong])}."
        )
    return np.array(offset[None]), np.array(trials)


def trials_of_cells(table: pd.DataFrame | None, counts: pd.DataFrame, values: Floats) -> tuple[Floats, Floats]:
    """Species by sites of trials; and the `values`, of which one that was never tried is missing."""
    if table is None:
        raise QuadratError("In the library, `trials` is a number, a column's name, or a DataFrame like the counts.")
    if len(lacking := counts.columns.difference(table.columns, sort=False)):
        raise QuadratError(f"The table of trials has no column for {listing(lacking)}.")
    table = aligned(table, counts.index, "The table of trials")[counts.columns]
    trials, seen = count_values(table), ~np.isnan(values)
    refuse_cells(table, seen & ~((trials >= 0) & (trials % 1 == 0)), "a number of trials is a whole number from 0 up.")
    refuse_cells(counts, (values > 0) & (trials == 0), "it has no trials.")
    tried = seen & (trials > 0)
    return np.array(np.where(tried, trials, 1).T, order="C"), np.where(tried, values, np.nan)
