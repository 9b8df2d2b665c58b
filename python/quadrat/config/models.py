"""Settings of the stages that rest on the per-species models."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from quadrat.base.errors import QuadratError
from quadrat.config.section import Section

FamilyName = Literal[
    "auto",
    "negative_binomial",
    "poisson",
    "zero_inflated",
    "binomial",
    "ordered_beta",
    "tweedie",
    "gamma",
    "gaussian",
    "ordinal",
]
Link = Literal["logit", "probit", "cloglog"]
Dispersion = Literal["ml", "moments"]
Terms = Literal["marginal", "sequential"]
Scheme = Literal["permutation", "pit_trap"]
Statistic = Literal["likelihood_ratio", "score"]
Resamples = Annotated[int, Field(ge=1, le=10_000_000)]
Shards = Annotated[int, Field(ge=1, le=1000)]


def column_names(setting: str | Sequence[str] | None) -> list[str]:
    """The columns that `blocks`, `series` or `coordinates` names. `none` names no column."""
    names = [setting] if isinstance(setting, str) else list(setting or [])
    return [] if [name.casefold() for name in names] == ["none"] else names


class SamplingSettings(Section):
    """How the sites were collected. What is left out is looked for in the site table and the residuals."""

    blocks: str | list[str] | None = None
    """The column that groups dependent sites, or several from outer to inner. `none` if all sites are independent."""
    random: list[str] = Field(default_factory=list)
    """Further blocks, which may cross, such as `[plot, year]`. The groups of `model.formula` are added to them."""
    series: str | None = None
    """The column that orders the sites in time or along a transect, or `none`."""
    coordinates: str | list[str] | None = None
    """The columns that place the sites, such as `[east, north]` or `[longitude, latitude]` in degrees; or `none`."""
    weights: str | None = None
    """The column of sampling weights, in any unit. The outermost `blocks` are then the primary sampling units."""
    strata: str | None = None
    """The column of the strata from which the primary units, or the sites, were drawn."""
    relative: bool | None = None
    """`true` if only shares mean anything. A table of sequence reads is taken so, unless `model.offset` is given."""

    @property
    def drawn(self) -> dict[str, str]:
        """Those of `weights` and `strata` that are given. Either makes the sites a probability sample."""
        return {key: name for key in ("weights", "strata") if (name := getattr(self, key)) is not None}

    def refuse_draw(self, method: str, remedy: str) -> None:
        """For a method that cannot allow for weights or strata."""
        if self.drawn:
            keys = " and ".join(f"`{key}`" for key in self.drawn)
            raise QuadratError(f"{method} cannot allow for {keys}. {remedy}")

    def for_table(self, attrs: Mapping[Any, Any], offset: str | None) -> "SamplingSettings":
        """Relative where the reader marks the table so, unless that is stated or an offset gives the depths."""
        return (
            self.overridden(relative=True) if self.relative is None and attrs.get("relative") and not offset else self
        )

    def with_random(self, groups: Sequence[str]) -> "SamplingSettings":
        return self.overridden(random=list(dict.fromkeys([*self.random, *groups])))

    def overridden(self, **given: object) -> "SamplingSettings":
        return self.model_copy(update={name: value for name, value in given.items() if value is not None})


class TrialsTable(Section):
    """A number of trials for each cell."""

    path: str
    """A table with the survey's layout, sites and species."""


class ModelSettings(Section):
    """The model that is fitted to each species."""

    formula: str = "~ 1"
    """The covariates, such as `~ water + topography`, and any [random effects](random-effects.md)."""
    family: FamilyName = "auto"
    """The distribution of the values; `auto` chooses from the table."""
    link: Link | None = None
    """For `binomial` and `ordinal`; `logit` unless given."""
    offset: str | None = None
    """A known part of the linear predictor, such as `log(effort)`."""
    trials: Annotated[int, Field(ge=1)] | str | TrialsTable | None = None
    """For `binomial`: the number of trials at each site, the column that holds it, or `{path: FILE}` for a table."""
    dispersion: Dispersion = "ml"
    """For `negative_binomial`: theta by maximum likelihood, or once by moments with covariates ignored."""


class TestSettings(Section):
    """The community test."""

    resamples: Resamples = 9999
    """Resamples for each term. The smallest possible p-value is 1 / (1 + resamples)."""
    terms: Terms = "marginal"
    """`marginal` tests each term after all that do not contain it; `sequential` after those before it."""
    scheme: Scheme = "permutation"
    """`pit_trap` is mvabund's residual bootstrap, for independent sites."""
    statistic: Statistic = "likelihood_ratio"
    """The one that is reported, and that `pit_trap` resamples. `permutation` always resamples the score."""
    blocks: str | list[str] | None = None
    """For the test, in place of `sampling.blocks`; and for the whole analysis, if that is not given."""
    series: str | None = None
    """Likewise for `sampling.series`."""
    permutations: str | None = None
    """A table of your own permutations: one per row, of the site numbers 1 to n."""
    pairwise: str | None = None
    """A factor whose levels are compared in pairs."""
    composition: bool | None = None
    """For the test, in place of `sampling.relative`; and for the whole analysis, if that is not given."""
    shards: Shards = 1
    """Jobs to spread the resamples over."""


class CalibrationSettings(Section):
    """The test's false-positive rate and power, on surveys simulated from your own."""

    surveys: Annotated[int, Field(ge=1, le=1_000_000)] = 400
    """Simulated surveys for each term, effect and number of sites."""
    resamples: Resamples = 99
    """Resamples in each simulated test."""
    effects: list[Annotated[float, Field(gt=0, le=10)]] = Field(default_factory=list)
    """Effect sizes for power: the spread of the species' slopes, per standard deviation of the term."""
    sites: list[Annotated[int, Field(ge=4, le=100_000)]] = Field(default_factory=list)
    """Other numbers of sites for the power curves."""
    shards: Shards = 1
    """Jobs to spread the surveys over."""


class OrdinationSettings(Section):
    """The latent-variable ordination."""

    axes: Annotated[int, Field(ge=1, le=6)] = 2
    """The number of latent variables."""
    formula: str = "~ 1"
    """Covariates to take out first; the axes then show what they leave."""
    site_effects: bool = False
    """Give each site a free total, so that the axes show composition alone."""
    colour: str | None = None
    """The column that colours the sites in the biplot; the model's first covariate unless given."""


class FourthCornerSettings(Section):
    """The test of traits by environment."""

    traits: list[str] | None = None
    """The columns of the trait table to use; all unless given."""
    resamples: Resamples = 999
    """Permutations of the sites, and as many of the species."""
