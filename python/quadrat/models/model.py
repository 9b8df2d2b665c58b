"""A generalised linear model for each species."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from quadrat._core import glm
from quadrat.base.algebra import ROUNDING, row_means, serial_algebra
from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.inputs import aligned, checked, count_values
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.config.models import Dispersion, FamilyName, Link, ModelSettings, SamplingSettings, TrialsTable
from quadrat.design.formula.matrix import Design, build_design
from quadrat.design.formula.random import Random, random_effects
from quadrat.design.guard import GUARDED_SPECIES, Guard
from quadrat.design.hypotheses import term_hypotheses
from quadrat.design.replicates import Replicates, outermost, replicates_of
from quadrat.design.sampling import Draw, Sampling
from quadrat.families.choice import Choice, clearly_worse, family_for
from quadrat.families.family import Family
from quadrat.families.shares import OrderedBeta
from quadrat.models import estimates
from quadrat.models.composition import Depths, with_depths
from quadrat.models.constants import site_constants, trials_of_cells
from quadrat.models.copula import latent_scores
from quadrat.models.mixed import Mixed, check_random, fit_mixed, variance_table
from quadrat.models.persistence import Persistence
from quadrat.models.prediction import prediction_table
from quadrat.models.solver import Cells, Fits, Responses, fit_species

UNSTATED = SamplingSettings()
COMPARED_SPECIES = 16
"""The choice between two families rests on this many, which hold most of what a table says of it."""


@dataclass(frozen=True, repr=False, eq=False)
class Model(Result):
    """The fitted models. `species` has a row for each species, and `coefficients` one for each of their columns."""

    counts: pd.DataFrame
    settings: ModelSettings
    stated: SamplingSettings
    design: Design
    responses: Responses
    choice: Choice | None
    """Why this family, if `auto` chose it."""
    threads: int | None
    depths: Depths | None
    """With `relative`, the sites' own totals, which are in the offset."""
    cell_trials: pd.DataFrame | None = None
    known: Fits | None = None
    known_mixed: Mixed | None = None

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
        """Without any random effects. The tests and the networks start from these, and take the groups as blocks."""
        return self.known or fit_species(self.task("Fitting"), self.responses, self.design.matrix)

    @cached_property
    def random(self) -> list[Random]:
        return random_effects(self.design)

    @cached_property
    def mixed(self) -> Mixed | None:
        return (self.known_mixed or fit_mixed(self)) if self.random else None

    @property
    def reported(self) -> Fits:
        """With the random effects, if there are any."""
        return self.mixed.fits if self.mixed else self.fits

    @cached_property
    def status(self) -> "pd.Series[str]":
        """What kind of maximum each species' likelihood has."""
        values, fits, family = self.responses.values, self.fits, self.family
        seen = np.count_nonzero(~np.isnan(values), axis=1)
        most, least = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
        # The core floors a dispersion at 1e-10 of its first guess, which for an identity link is the variance.
        spread, weights = np.ones(len(values)), self.responses.cell_weights
        if family.link == "identity":
            spread = row_means((values - row_means(values, weights)[:, None]) ** 2, weights)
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
    def spare_sites(self) -> tuple[Integers, Floats]:
        """For each species, the sites that bear on its dispersion, and how many of them the coefficients leave."""
        values, rank = self.responses.values, self.fits.rank.copy()
        sites = self.family.spread_sites(values)
        for species in np.flatnonzero((sites != ~np.isnan(values)).any(axis=1)):
            rank[species] = np.linalg.matrix_rank(self.design.basis[sites[species]], ROUNDING)
        return sites.sum(axis=1), sites.sum(axis=1) - rank

    @cached_property
    def species(self) -> pd.DataFrame:
        return estimates.species_table(self)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return estimates.coefficient_table(self)

    @cached_property
    def variances(self) -> pd.DataFrame:
        """Each random effect's standard deviation, and its correlation with the first of its term."""
        return variance_table(self)

    @property
    def comparable_aic(self) -> "pd.Series[float]":
        return self.species["aic"] - 2 * self.family.as_densities(self.responses.values)

    def predict(self, sites: pd.DataFrame | None = None, threads: int | None = None) -> pd.DataFrame:
        """Each species' mean at these sites, with a 95% confidence interval. The default is the fitted sites.

        A site takes the random effects of its groups. Where those are new or not given, it is in a typical one.
        """
        return prediction_table(self, sites, threads)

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

    @cached_property
    def sampling(self) -> Sampling:
        """What was stated, and what the guard finds besides."""
        if not self.seen.all():
            return self.observed.sampling
        if not self.informative.any():
            return Sampling.of(self.sites, self.stated)
        return Guard(self.design, self._residuals_to_guard).completed(self.stated)

    @cached_property
    def replicates(self) -> list[Replicates]:
        """Of each term, and last of a mean over all sites."""
        hypotheses = term_hypotheses(self.design, "marginal") if self.design.terms else []
        whole = outermost(self.design, self.sampling)
        return [*(replicates_of(one, self.sampling) if one.tested.size else whole for one in hypotheses), whole]

    @cached_property
    def draw(self) -> Draw | None:
        """Of all the sites, since a primary unit without any value is still part of the design."""
        return Sampling.of(self.sites, self.stated).draw if self.stated.drawn else None

    @cached_property
    def persistence(self) -> Persistence:
        return Persistence.of(self.sampling, self.design.basis, self._residuals_to_guard().T)

    def _residuals_to_guard(self) -> Floats:
        """Sites by the most widespread species, which show dependence best."""
        values, cells = self.responses.values, self.cells()
        spread = (values > np.fmin.reduce(values, axis=1)[:, None]).sum(axis=1) * self.informative
        chosen = np.flatnonzero(spread >= max(np.sort(spread)[-GUARDED_SPECIES:][0], 1))
        return latent_scores(self.task("Looking for dependence"), self.responses.of(chosen), cells.of(chosen)).T

    @cached_property
    def seen(self) -> Flags:
        """The sites that have any value."""
        return np.asarray(~np.isnan(self.responses.values).all(axis=0))

    @cached_property
    def observed(self) -> "Model":
        """The model without the sites that have no value, which are no replicates of anything."""
        return self if self.seen.all() else replace(self.at(self.seen), known=self.fits)

    def at(self, sites: Flags | Integers) -> "Model":
        """To be fitted to these sites alone."""
        return replace(
            self,
            counts=self.counts.iloc[sites],
            design=self.design.of(sites),
            responses=self.responses.at(sites),
            depths=self.depths and self.depths._replace(effects=self.depths.effects[sites]),
            known=None,
            known_mixed=None,
        )

    def respecified(
        self, settings: ModelSettings, stated: SamplingSettings | None = None, sites: pd.DataFrame | None = None
    ) -> "Model":
        """Of the same table."""
        sites = self.sites if sites is None else sites
        return specify(self.counts, sites, settings, self.threads, stated or self.stated, self.cell_trials)

    def restated(self, **sampling: object) -> "Model":
        """Under a test's own word on the sampling."""
        stated = self.stated.overridden(**sampling)
        if bool(stated.relative) != bool(self.stated.relative):
            return self.respecified(self.settings, stated)
        return self if stated == self.stated else replace(self, stated=stated, known=self.fits)

    def as_tested(self, moves_are_given: bool, **sampling: object) -> "Model":
        """Given permutations are of all the sites, and leave the guard nothing to say."""
        model = self.restated(**sampling)
        return model.restated(blocks=model.stated.blocks or "none") if moves_are_given else model.observed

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
    trials: int | str | pd.DataFrame | None = None,
    dispersion: Dispersion = "ml",
    blocks: str | Sequence[str] | None = None,
    series: str | None = None,
    coordinates: Sequence[str] | None = None,
    weights: str | None = None,
    strata: str | None = None,
    relative: bool | None = None,
    threads: int | None = None,
) -> Model:
    """Fit the same formula to each species by maximum likelihood.

    `counts` has sites as its index and species as its columns, and `sites` holds the covariates under the same
    index. A missing cell leaves out that cell only. `offset` is arithmetic on columns, such as `log(effort)`.
    The formula may hold random effects, such as `(1 | site/plot)`. `trials` may be a table like `counts`.
    `blocks`, `series`, `coordinates`, `weights`, `strata` and `relative` say how the sites were sampled, as in the
    config. The intervals allow for that, and every function that takes the result does so or refuses. With `weights`,
    each site's log-likelihood is multiplied by its weight, and the estimates are of the population.
    """
    placed = {"blocks": blocks, "series": series, "coordinates": coordinates}
    sampling = checked(SamplingSettings, weights=weights, strata=strata, relative=relative, **placed)
    given = {"link": link, "offset": offset, "dispersion": dispersion}
    settings, table = model_settings(trials, formula=formula, family=family, **given)
    model = specify(counts, sites, settings, threads, sampling, table)
    _ = model.reported
    return model


def model_settings(
    trials: int | str | pd.DataFrame | None, **given: object
) -> tuple[ModelSettings, pd.DataFrame | None]:
    """From a function's keywords; with the table of trials, if that is one."""
    if isinstance(trials, pd.DataFrame):
        return checked(ModelSettings, trials={"path": "trials"}, **given), trials
    return checked(ModelSettings, trials=trials, **given), None


def require_model(model: Model) -> Model:
    if not isinstance(model, Model):
        raise QuadratError(f"The first argument must be the result of quadrat.fit, not {type(model).__name__}.")
    return model


@serial_algebra()
def specify(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None,
    settings: ModelSettings,
    threads: int | None,
    sampling: SamplingSettings = UNSTATED,
    cell_trials: pd.DataFrame | None = None,
) -> Model:
    """Check the inputs, and return a model that is fitted when first asked for a result."""
    values, sampling = count_values(counts), sampling.for_table(counts.attrs, settings.offset)
    sites = aligned(sites, counts.index)
    family, choice = family_for(counts, values, settings)
    design = build_design(settings.formula, sites)
    offset, trials = site_constants(settings, family.link, sites, sites)
    if isinstance(settings.trials, TrialsTable):
        trials, values = trials_of_cells(cell_trials, counts, values)
    family.check(counts, values, trials)
    if np.isnan(values).all():
        raise QuadratError("Every cell of the table is missing.")
    responses = Responses(family, family.coded(np.array(values.T, order="C")), offset, trials)
    seen = ~np.isnan(values).all(axis=1)
    draw = Sampling.of(sites if sampling.drawn else sites.iloc[np.flatnonzero(seen)], sampling).draw
    if draw and sampling.weights is not None:
        responses = responses._replace(weights=draw.weights[None] / draw.weights[seen].mean())
    depths, sampling = None, sampling.with_random(design.formula.groups)
    if sampling.relative:
        responses, depths = with_depths(Task("Site totals", threads), responses, design)
    model = Model(counts.copy(deep=False), settings, sampling, design, responses, choice, threads, depths, cell_trials)
    if model.random:
        check_random(model)
    return _as_shares(model) if choice and choice.may_be_shares and not (settings.offset or depths) else model


def _as_shares(model: Model) -> Model:
    """The ordered beta in place of the model's family, if the species with the most different values clearly prefer it.

    A few tied values would give either family a spike of density.
    """
    values, shares = model.responses.values, OrderedBeta.of(model.settings, model.responses.values)
    ordered = np.sort(np.where(shares.shows_spread(values), values, np.nan), axis=1)
    distinct = 1 + (np.diff(ordered, axis=1) > 0).sum(axis=1)
    chosen = np.flatnonzero(distinct >= max(np.sort(distinct)[-COMPARED_SPECIES:][0], len(model.design.columns) + 3))
    if not len(chosen):
        return model
    # A weighted likelihood has no AIC, and the choice is of a shape, which the sample shows.
    own = model.responses.of(chosen)._replace(weights=None)
    some = replace(model, counts=model.counts.iloc[:, chosen], responses=own)
    if not shares.is_called_for(values, lambda: float(np.exp(some.cells().eta.max().clip(max=700)))):
        return model
    if not clearly_worse(some.comparable_aic, replace(some, responses=own._replace(family=shares)).comparable_aic):
        return model
    choice = Choice(shares.name, f"the values lie between 0 and {shares.top:g}, and it fits them better")
    return replace(model, responses=model.responses._replace(family=shares), choice=choice)
