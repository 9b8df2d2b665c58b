"""A generalised linear model for each species."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import aligned, checked, count_values
from quadrat.base.results import Result, Summary
from quadrat.base.runtime import Task
from quadrat.config.models import Dispersion, Family, Link, ModelSettings
from quadrat.design.formula.matrix import Design, build_design
from quadrat.design.formula.variables import offset_values
from quadrat.families.choice import CONTINUOUS, WITH_LINK, Choice, check_values, choose_family, in_words
from quadrat.models import estimates
from quadrat.models import solver as core
from quadrat.presentation.words import models as wording

if TYPE_CHECKING:
    from quadrat.presentation.figures.style import Picture


@dataclass(frozen=True, repr=False, eq=False)
class Model(Result):
    """The fitted models. `species` has a row for each species, and `coefficients` one for each of their columns."""

    counts: pd.DataFrame
    settings: ModelSettings
    design: Design
    survey: core.Survey
    classes: Floats
    """For the ordinal family, the value of each class."""
    choice: Choice | None
    """Why this family, if `auto` chose it."""
    threads: int | None
    known: core.Fits | None = None

    shown = ("species",)

    @property
    def family(self) -> str:
        return self.survey.family.name

    @property
    def formula(self) -> str:
        return self.settings.formula

    @property
    def sites(self) -> pd.DataFrame:
        return self.design.sites

    def task(self, label: str, threads: int | None = None) -> Task:
        return Task(label, self.threads if threads is None else threads)

    @cached_property
    def fits(self) -> core.Fits:
        return self.known or core.fit_species(self.task("Fitting"), self.survey, self.design.matrix)

    @cached_property
    def status(self) -> "pd.Series[str]":
        """What kind of maximum each species' likelihood has."""
        values, fits = self.survey.values, self.fits
        seen = np.count_nonzero(~np.isnan(values), axis=1)
        most, least = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
        bounded = self.family in (*CONTINUOUS, "ordinal") or (self.family == "binomial") & (
            least >= self.survey.trials.max()
        )
        spread = np.nanvar(np.where(seen[:, None] > 0, values, 0), axis=1) if self.family == "gaussian" else 1.0
        cases = {
            "no_data": seen == 0,
            "absent": (most == 0) & (least == 0) & (self.family != "ordinal" or self.classes[0] == 0),
            "constant": (most == least) & bounded,
            "failed": ~fits.converged,
            "exact": (self.family in CONTINUOUS)
            & (fits.shapes[:, 0] < 2e-10 * spread * seen / np.maximum(seen - 1, 1)),
            "separated": fits.separated,
            "unidentified": fits.rank < len(self.design.columns),
        }
        return pd.Series(np.select(list(cases.values()), list(cases), "ok"), index=self.counts.columns, dtype=str)

    @cached_property
    def informative(self) -> Flags:
        """The species whose fit says how their values vary."""
        return self.status.isin(["ok", "separated", "unidentified"]).to_numpy()

    @cached_property
    def species(self) -> pd.DataFrame:
        return estimates.species_table(self)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return estimates.coefficient_table(self)

    def predict(self, sites: pd.DataFrame | None = None, threads: int | None = None) -> pd.DataFrame:
        """Each species' mean at these sites, with a 95% confidence interval. The default is the fitted sites."""
        return estimates.prediction_table(self, self.sites if sites is None else sites, threads)

    def cells(self) -> core.Cells:
        return self.fits.cells(self.survey, self.design.matrix)

    def intervals(self, threads: int | None = None) -> tuple[Floats, Floats]:
        """Sites by species: where each observation lies on a standard normal, from F just below y to F(y).

        The ends are equal where y is continuous. They are NaN for a missing cell, and for a species that does not
        vary or whose fit failed.
        """
        lower, upper = glm.intervals(self.task("Latent intervals", threads), self.cells(), self.survey.values)
        lower[~self.informative] = upper[~self.informative] = np.nan
        return lower.T, upper.T

    def summary(self) -> Summary:
        return wording.model_summary(self)

    def plot(self) -> "Picture":
        """The coefficients with their intervals."""
        from quadrat.presentation.figures.effects import coefficient_plot

        return coefficient_plot(self.coefficients)


def fit(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None = None,
    formula: str = "~ 1",
    family: Family = "auto",
    *,
    link: Link | None = None,
    offset: str | None = None,
    trials: int | str | None = None,
    dispersion: Dispersion = "ml",
    threads: int | None = None,
) -> Model:
    """Fit the same formula to each species by maximum likelihood.

    `counts` has sites as its index and species as its columns, and `sites` holds the covariates under the same
    index. A missing cell leaves out that cell only. `offset` is arithmetic on columns, such as `log(effort)`.
    """
    given = {"link": link, "offset": offset, "trials": trials, "dispersion": dispersion}
    model = specify(counts, sites, checked(ModelSettings, formula=formula, family=family, **given), threads)
    _ = model.fits
    return model


def require_model(model: Model) -> Model:
    if not isinstance(model, Model):
        raise QuadratError(f"The first argument must be the result of quadrat.fit, not {type(model).__name__}.")
    return model


def specify(counts: pd.DataFrame, sites: pd.DataFrame | None, settings: ModelSettings, threads: int | None) -> Model:
    """Check the inputs, and return a model that is fitted when first asked for a result."""
    values = count_values(counts)
    sites = aligned(sites, counts.index)
    choice = None
    if settings.family == "auto":
        choice = Choice("binomial", "`trials` is given") if settings.trials else choose_family(counts)
    name = choice.family if choice else settings.family
    for setting, families in {"link": WITH_LINK, "trials": ["binomial"], "dispersion": ["negative_binomial"]}.items():
        if getattr(settings, setting) not in (None, "ml") and name not in families:
            raise QuadratError(
                f"`{setting}` applies to {listing(families)}, but the family is {in_words(name)}. Remove it."
            )
    design = build_design(settings.formula, sites)
    link = (settings.link or "logit") if name in WITH_LINK else "identity" if name == "gaussian" else "log"
    offset, trials = site_constants(settings, link, sites, sites)
    check_values(name, counts, values, trials)
    values = np.array(values.T, order="C")
    if np.isnan(values).all():
        raise QuadratError("Every cell of the table is missing.")
    classes = np.unique(values[~np.isnan(values)]) if name == "ordinal" else np.empty(0)
    if name == "ordinal":
        values = np.where(np.isnan(values), np.nan, np.searchsorted(classes, values))
    family = core.Family(name, link, settings.dispersion == "moments", len(classes))
    survey = core.Survey(family, values, offset, trials)
    return Model(counts.copy(deep=False), settings, design, survey, classes, choice, threads)


def site_constants(
    settings: ModelSettings, link: str, sites: pd.DataFrame, fitted: pd.DataFrame
) -> tuple[Floats, Floats]:
    """The offset, as one row, and the number of trials at each of `sites`."""
    offset = offset_values(settings.offset, sites, fitted) if settings.offset else np.zeros(len(sites))
    if link != "identity" and np.ptp(offset) > 40:
        raise QuadratError(
            f"The offset '{settings.offset}' runs from {offset.min():g} to {offset.max():g}, which is too wide for the "
            f"{link} scale. For sampling effort, write `log({settings.offset})`."
        )
    named = isinstance(settings.trials, str)
    trials = (
        offset_values(str(settings.trials), sites, fitted, "trials")
        if named
        else np.full(len(sites), float(settings.trials or 1))
    )
    if (wrong := (trials < 1) | (trials % 1 > 0)).any():
        raise QuadratError(
            f"The trials '{settings.trials}' are not a whole number from 1 up at site {listing(sites.index[wrong])}."
        )
    return np.array(offset[None]), np.array(trials)
