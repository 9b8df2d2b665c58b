"""A model's tables: its species, its coefficients, and its predictions."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import aligned
from quadrat.base.multiplicity import NORMAL_975
from quadrat.families.choice import CONTINUOUS
from quadrat.models import solver as core

if TYPE_CHECKING:
    from quadrat.models.model import Model

SCALED = (*CONTINUOUS, "tweedie")


def species_table(model: "Model") -> pd.DataFrame:
    fits, family, status = model.fits, model.family, model.status
    shapes = np.where(model.informative[:, None], fits.shapes, np.nan)
    unbounded = status.isin(["no_data", "failed"]).to_numpy() | (~model.informative & (family in CONTINUOUS))
    log_likelihood = np.where(unbounded, np.nan, np.where(model.informative, fits.log_likelihood, 0.0))
    parameters = fits.rank + {"negative_binomial": 1, "gamma": 1, "gaussian": 1, "tweedie": 2}.get(family, 0)
    own: dict[str, Floats] = {"dispersion": shapes[:, 0]} if family in SCALED else {}
    if family == "tweedie":
        own["power"] = shapes[:, 1]
    if family == "ordinal":
        parameters += [max(len(np.unique(row[np.isfinite(row)])) - 1, 0) for row in fits.shapes[:, 2:]]
        thresholds = np.where(fits.separated[:, None], np.nan, shapes[:, 2:] - fits.coefficients[:, :1])
        own = {f"threshold_{value:g}": column for value, column in zip(model.classes[:-1], thresholds.T, strict=True)}
    with np.errstate(divide="ignore"):
        theta = 1 / shapes[:, 0] if family == "negative_binomial" else np.inf if family == "poisson" else np.nan
    return pd.DataFrame(
        {
            "species": model.counts.columns,
            "family": family,
            "theta": theta,
            "log_likelihood": log_likelihood,
            "aic": 2 * parameters - 2 * log_likelihood,
            "status": status.to_numpy(),
            **own,
        }
    )


def combination_intervals(model: "Model", combinations: Floats, threads: int | None = None) -> Floats:
    """Species by combinations by estimate, standard error, and the bounds of a 95% interval."""
    task = model.task("Intervals", threads)
    found = core.fit_species(task, model.survey, model.design.matrix, model.fits.shapes, combinations).estimates
    reach: float | Floats = NORMAL_975
    if model.family in SCALED:
        # The dispersion is estimated, so allow for the degrees of freedom as least squares does.
        from scipy.special import stdtrit

        seen = np.count_nonzero(~np.isnan(model.survey.values), axis=1)
        left = np.where(seen > model.fits.rank, seen - model.fits.rank, np.nan)[:, None]
        found[..., 1] *= np.sqrt(seen[:, None] / left)
        reach = np.asarray(stdtrit(left, 0.975), dtype=float)
    for position, sign in ((2, -1), (3, 1)):
        wald = found[..., 0] + sign * reach * found[..., 1]
        found[..., position] = np.where(np.isnan(found[..., position]), wald, found[..., position])
    found[model.status.isin(["no_data", "failed"]).to_numpy()] = np.nan
    if model.family in (*SCALED, "ordinal"):
        found[~model.informative, :, 1:] = np.nan
    return found


def coefficient_table(model: "Model") -> pd.DataFrame:
    names = model.design.columns
    found = combination_intervals(model, np.eye(len(names)))
    table = pd.DataFrame(found.reshape(-1, 4), columns=["estimate", "std_error", "lower", "upper"])
    table.insert(0, "species", model.counts.columns.repeat(len(names)))
    table.insert(1, "term", names * len(found))
    return table


def prediction_table(model: "Model", sites: pd.DataFrame, threads: int | None) -> pd.DataFrame:
    from quadrat.models.model import site_constants

    sites = aligned(sites, getattr(sites, "index", model.counts.index))
    if not len(sites):
        raise QuadratError("There are no sites to predict at.")
    family, task = model.survey.family, model.task("Predicting", threads)
    offset, trials = site_constants(model.settings, family.link, sites, model.sites)
    # Only an ordinal mean's interval depends on the offset.
    rows = np.column_stack([model.design.at(sites), offset[0] * (model.family == "ordinal")])
    distinct, inverse = np.unique(rows, axis=0, return_inverse=True)
    found = combination_intervals(model, distinct, threads)[:, inverse]
    table = {"site": sites.index.repeat(len(found)), "species": np.tile(model.counts.columns, len(sites))}
    for name, position in {"estimate": 0, "lower": 2, "upper": 3}.items():
        eta = np.ascontiguousarray(found[..., position] + offset)
        with np.errstate(over="ignore"):
            cells = core.Cells(family, eta, trials, model.fits.shapes)
            table[name] = (np.exp(eta) if family.link == "log" else glm.moments(task, cells)[0]).T.ravel()
    return pd.DataFrame(table)
