"""Whether a model's assumptions hold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quadrat._core import glm
from quadrat.base.algebra import row_means
from quadrat.base.arrays import Floats
from quadrat.base.errors import QuadratError
from quadrat.base.multiplicity import q_values
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.base.seeds import key
from quadrat.models.diagnostics.correlogram import correlogram
from quadrat.models.diagnostics.residuals import dunn_smyth, envelope
from quadrat.models.diagnostics.rivals import Judgement, compared, judge, rival_models
from quadrat.models.mixed import given_groups
from quadrat.models.model import Model, require_model

WORST = 20


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Result):
    model: Model
    judged: dict[str, Judgement]
    """The chosen family, and then its rivals."""
    residuals: pd.DataFrame
    envelope: pd.DataFrame
    """Quantiles of the residuals, with the range that simulated surveys give."""
    zeros: pd.DataFrame
    """Each species' observed and expected zeros."""
    worst_species: pd.DataFrame
    worst_sites: pd.DataFrame
    mean_variance: pd.DataFrame
    """Each species' mean, its mean squared departure from the fit, and what the family expects of that."""
    correlogram: pd.DataFrame
    """The residuals' correlation between sites, by block and by distance, with the range for independent sites."""

    shown = ("families",)

    @property
    def families(self) -> pd.DataFrame:
        rows = [
            (name, one.aic, one.spread, one.fault is None, name == self.model.family.name, one.verdict)
            for name, one in self.judged.items()
        ]
        return pd.DataFrame(rows, columns=["family", "aic", "residual_sd", "adequate", "chosen", "verdict"])

    def summary(self) -> Summary:
        from quadrat.presentation.words.models import diagnostics_summary

        return diagnostics_summary(self)

    def plot(self) -> Plot:
        """Residuals against fit, their normal quantiles, mean against variance, and the zeros."""
        from quadrat.presentation.figures.diagnostics import overview_plot

        return overview_plot(self)

    def plot_covariates(self) -> Plot:
        """Residuals against each covariate."""
        from quadrat.presentation.figures.diagnostics import covariate_plot

        return covariate_plot(self)

    def plot_correlogram(self) -> Plot:
        """The residuals' correlation between sites, by block and by distance."""
        from quadrat.presentation.figures.correlogram import correlogram_plot

        return correlogram_plot(self.correlogram)


def check_informative(model: Model) -> None:
    if not model.informative.any():
        raise QuadratError("No species varies between the sites, so there is nothing to diagnose.")


def diagnose(
    model: Model, *, seed: int = 1, threads: int | None = None, jitter: ArrayLike | None = None
) -> Diagnostics:
    """Check the chosen family and its rivals with Dunn-Smyth residuals, which are standard normal if it holds.

    `jitter` replaces the uniform draws that place each residual in its interval: a table shaped like the counts.
    """
    values, task = require_model(model).responses.values, model.task("Diagnostics", threads)
    check_informative(model)
    draws = np.random.default_rng(key(seed, "jitter")).random(values.shape) if jitter is None else _given(jitter, model)
    whole, model = model, given_groups(model, key(seed, "groups"))
    residuals = dunn_smyth(model, draws, threads)
    judged = {model.family.name: judge(whole, residuals)}
    for name, rival in rival_models(whole, threads):
        if rival.informative.any():
            drawn = given_groups(rival, key(seed, "groups"))
            judged[name] = judge(rival, dunn_smyth(drawn, draws, threads))
    moments = glm.moments(task, model.cells())
    mean, variance = moments["mean"], moments["variance"]
    mean[(model.status == "failed").to_numpy()] = np.nan
    species, sites = model.counts.columns, model.counts.index
    long = {
        "site": _repeated(sites, np.arange(len(sites)).repeat(len(species))),
        "species": _repeated(species, np.tile(np.arange(len(species)), len(sites))),
        "fitted": mean.T.ravel(),
        "residual": residuals.T.ravel(),
    }
    return Diagnostics(
        whole,
        compared(judged),
        pd.DataFrame(long, copy=False),
        envelope(task, model, residuals, seed),
        _zeros(task, model),
        _worst(residuals, model.responses.cell_weights, species, "species"),
        _worst(residuals.T, model.responses.cell_weights.T, sites, "site"),
        _mean_variance(model, mean, variance),
        correlogram(task, model, seed),
    )


def _given(jitter: ArrayLike, model: Model) -> Floats:
    table = np.asarray(jitter)
    if table.shape != model.counts.shape or table.dtype.kind not in "iuf" or not ((table >= 0) & (table <= 1)).all():
        raise QuadratError("`jitter` must be a table shaped like the counts, of numbers from 0 to 1.")
    return np.array(table.T, dtype=float, order="C")


def _repeated(labels: pd.Index, positions: ArrayLike) -> "pd.Categorical[str]":
    codes, distinct = pd.factorize(labels.to_flat_index(), use_na_sentinel=False)
    return pd.Categorical.from_codes(codes[np.asarray(positions)], distinct)


def _mean_variance(model: Model, mean: Floats, variance: Floats) -> pd.DataFrame:
    used = model.informative
    values, weights = model.responses.values[used], model.responses.cell_weights[used]
    seen = ~np.isnan(values)
    left = (seen.sum(axis=1) - model.fits.rank[used]).clip(1)
    return pd.DataFrame(
        {
            "species": model.counts.columns[used],
            "mean": row_means(values, weights),
            "variance": row_means((values - mean[used]) ** 2, weights) * seen.sum(axis=1) / left,
            "expected": row_means(np.where(seen, variance[used], np.nan), weights),
        }
    )


def _zeros(task: Task, model: Model) -> pd.DataFrame:
    """A normal approximation to the number of zeros. Fitting makes it conservative."""
    from scipy.special import ndtr

    used = model.informative & model.family.has_zeros
    values = model.responses.values[used]
    chance = np.where(np.isnan(values), 0, glm.zeros(task, model.cells())[used])
    observed, expected = (values == 0).sum(axis=1), chance.sum(axis=1)
    # A quarter, the most that one site can add, keeps a near-certain count from being judged too finely.
    spread = np.sqrt((chance * (1 - chance)).sum(axis=1) + 0.25)
    p_value = 2 * ndtr(-(np.abs(observed - expected) - 0.5).clip(0) / spread)
    if (weights := model.responses.weights) is not None:
        # The spread of a weighted count depends on how the sites were selected, which the model does not say.
        observed, expected, p_value = (values == 0) @ weights[0], chance @ weights[0], p_value * np.nan
    table = {"observed": observed, "expected": expected, "p_value": p_value, "q_value": q_values(p_value)}
    return pd.DataFrame({"species": model.counts.columns[used], **table})


def _worst(residuals: Floats, weights: Floats, labels: pd.Index, kind: str) -> pd.DataFrame:
    """The rows whose squared residuals are largest, as a normal score of their chi-square (Wilson and Hilferty)."""
    known = np.isfinite(residuals)
    used = np.flatnonzero(known.any(axis=1))
    total, squares = (own.sum(axis=1, where=known)[used] for own in (weights, weights**2))
    square, spread = row_means(residuals**2, weights)[used], 2 * squares / (9 * total**2)
    table = {
        kind: labels[used],
        "root_mean_square": np.sqrt(square),
        "largest_residual": np.fmax.reduce(np.abs(residuals), axis=1)[used],
        "misfit": (np.cbrt(square) - 1 + spread) / np.sqrt(spread),
    }
    return pd.DataFrame(table).nlargest(WORST, "misfit").reset_index(drop=True)
