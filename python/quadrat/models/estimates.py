"""A model's tables of species and coefficients."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat.families.family import Shapes
from quadrat.models.estimable import determined_coefficients
from quadrat.models.intervals import combination_intervals, determined_for, shows_no_spread

if TYPE_CHECKING:
    from quadrat.models.model import Model


def species_table(model: "Model") -> pd.DataFrame:
    fits, family = model.reported, model.family
    status = model.status.where(fits.converged | ~model.informative, "failed")
    variances = sum(part.entries for part in model.random)
    unbounded = status.isin(["no_data", "failed"]).to_numpy() | (~model.informative & (family.values == "continuous"))
    spreadless = shows_no_spread(model)
    unbounded = unbounded | (spreadless & family.spread_is_free)
    # A weighted sum of log-likelihoods is not the probability of anything, and has no AIC.
    unbounded |= model.responses.weights is not None
    log_likelihood = np.where(unbounded, np.nan, np.where(model.informative, fits.log_likelihood, 0.0))
    shapes = Shapes(*(np.where(model.informative & ~spreadless, field.T, np.nan).T for field in fits.shapes))
    table = {
        "species": model.counts.columns,
        "family": family.name,
        "theta": np.nan,
        "log_likelihood": log_likelihood,
        "aic": 2 * (fits.rank + variances + family.free_shapes(fits.shapes)) - 2 * log_likelihood,
        "status": status.to_numpy(),
    }
    known = determined_for(model, np.eye(1, len(model.design.columns)))[:, 0] & determined_coefficients(model.design)[0]
    intercepts = np.where(known & ~fits.separated, fits.coefficients[:, 0], np.nan)
    return pd.DataFrame(table | family.shape_columns(shapes, intercepts))


def coefficient_table(model: "Model") -> pd.DataFrame:
    names = model.design.columns
    found = combination_intervals(model, np.eye(len(names)), model.design.assignment)
    labels = {"species": model.counts.columns.repeat(len(names)), "term": names * model.counts.shape[1]}
    known = determined_coefficients(model.design)
    return pd.DataFrame(
        labels
        | {name: np.where(known, found[name], np.nan).ravel() for name in ("estimate", "std_error", "lower", "upper")}
    )
