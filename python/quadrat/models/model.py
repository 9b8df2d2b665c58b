"""A generalised linear model for each species."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.base.arrays import Flags, Floats
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import aligned, checked, count_values
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.config.models import Dispersion, FamilyName, Link, ModelSettings
from quadrat.design.formula.matrix import Design, build_design
from quadrat.families.choice import Choice, family_for
from quadrat.families.family import Family
from quadrat.models import estimates
from quadrat.models.estimates import site_constants
from quadrat.models.solver import Cells, Fits, Responses, fit_species


@dataclass(frozen=True, repr=False, eq=False)
class Model(Result):
    """The fitted models. `species` has a row for each species, and `coefficients` one for each of their columns."""

    counts: pd.DataFrame
    settings: ModelSettings
    design: Design
    responses: Responses
    choice: Choice | None
    """Why this family, if `auto` chose it."""
    threads: int | None
    known: Fits | None = None

    shown = ("species",)

    @property
    def family(self) -> Family:
        return self.responses.family

    @property
    def formula(self) -> str:
        return self.settings.formula

    @property
    def sites(self) -> pd.DataFrame:
        return self.design.sites

    def task(self, label: str, threads: int | None = None) -> Task:
        return Task(label, self.threads if threads is None else threads)

    @cached_property
    def fits(self) -> Fits:
        return self.known or fit_species(self.task("Fitting"), self.responses, self.design.matrix)

    @cached_property
    def status(self) -> "pd.Series[str]":
        """What kind of maximum each species' likelihood has."""
        values, fits, family = self.responses.values, self.fits, self.family
        seen = np.count_nonzero(~np.isnan(values), axis=1)
        most, least = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
        # The core floors a dispersion at 1e-10 of its first guess, which for an identity link is the variance.
        spread = np.nanvar(np.where(seen[:, None] > 0, values, 0), axis=1) if family.link == "identity" else 1.0
        floored = fits.dispersion < 2e-10 * spread * seen / np.maximum(seen - 1, 1)
        cases = {
            "no_data": seen == 0,
            "absent": (most == 0) & (least == 0) & (family.has_zeros or family.values == "continuous"),
            "constant": (most == least) & family.degenerate(least, self.responses.trials),
            "failed": ~fits.converged,
            "exact": floored & (family.values == "continuous"),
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

    def cells(self) -> Cells:
        return self.fits.cells(self.responses, self.design.matrix)

    def intervals(self, threads: int | None = None) -> tuple[Floats, Floats]:
        """Sites by species: where each observation lies on a standard normal, from F just below y to F(y).

        The ends are equal where y is continuous. They are NaN for a missing cell, and for a species that does not
        vary or whose fit failed.
        """
        lower, upper = glm.intervals(self.task("Latent intervals", threads), self.cells(), self.responses.values)
        lower[~self.informative] = upper[~self.informative] = np.nan
        return lower.T, upper.T

    def residuals_without(self, column: str, species: int) -> Floats:
        """Sites by the first few species: the middle of each latent interval, without the terms that name a column."""
        task, design = self.task("Checking for clusters"), self.design
        naming = [position for position, term in enumerate(design.formula.terms) if column in term.columns]
        matrix = design.matrix[:, ~np.isin(design.assignment, naming)]
        responses = self.responses.of(np.flatnonzero(self.informative)[:species])
        lower, upper = glm.intervals(
            task, fit_species(task, responses, matrix).cells(responses, matrix), responses.values
        )
        # An outlier counts for no more than the furthest of 30,000 normal values.
        return np.nan_to_num(glm.residuals(task, lower, upper, np.full(lower.shape, 0.5))).clip(-4, 4).T

    def summary(self) -> Summary:
        from quadrat.presentation.words.models import model_summary

        return model_summary(self)

    def plot(self) -> Plot:
        """The coefficients with their intervals."""
        from quadrat.presentation.figures.effects import coefficient_plot

        return coefficient_plot(self.coefficients)


def fit(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None = None,
    formula: str = "~ 1",
    family: FamilyName = "auto",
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
    family, choice = family_for(counts, values, settings)
    design = build_design(settings.formula, sites)
    offset, trials = site_constants(settings, family.link, sites, sites)
    family.check(counts, values, trials)
    if np.isnan(values).all():
        raise QuadratError("Every cell of the table is missing.")
    responses = Responses(family, family.coded(np.array(values.T, order="C")), offset, trials)
    return Model(counts.copy(deep=False), settings, design, responses, choice, threads)
