"""Settings of the stages that estimate which species go together."""

from typing import Annotated, Literal

from pydantic import Field

from quadrat.config.models import Shards
from quadrat.config.section import Section

Measure = Literal["tetrachoric", "polychoric", "copula"]
Method = Literal["auto", "full", "ebic_glasso"]
Rate = Annotated[float, Field(gt=0, lt=1)]


class CorrelationSettings(Section):
    """The correlation of each pair of species."""

    measure: Measure = "tetrachoric"
    """`tetrachoric` for presences, `polychoric` for ordered classes, `copula` for values under the fitted model."""
    formula: str = "~ 1"
    """Covariates to control for. `copula` controls for those of `model.formula` instead."""
    false_discovery_rate: Rate = 0.05
    """A pair is selected when its q-value is at most this."""


class PartialSettings(Section):
    """The correlation of each pair once all other species are held fixed."""

    method: Method = "auto"
    """`auto` tests each edge against its own noise; `full` inverts the matrix; `ebic_glasso` is qgraph's method."""
    false_discovery_rate: Rate = 0.05
    """For `auto` and `full`: an edge is selected when its q-value is at most this."""
    gamma: Annotated[float, Field(ge=0, le=1)] = 0.5
    """For `ebic_glasso`: larger values prefer fewer edges."""


class StabilitySettings(Section):
    """How far the partial network's edges and centralities depend on the sites that were sampled."""

    resamples: Annotated[int, Field(ge=20, le=100_000)] = 500
    """Bootstrap resamples, and as many subsamples with sites dropped."""
    shards: Shards = 1
    """Jobs to spread the resamples over."""


class JointSettings(Section):
    """The Bayesian multivariate probit model of presences."""

    formula: str = "~ 1"
    """Covariates to control for, such as `~ water + topography`."""
    chains: Annotated[int, Field(ge=2, le=16)] = 4
    """Independent chains, whose agreement shows convergence."""
    effective_draws: Annotated[int, Field(ge=100, le=100_000)] = 500
    """A chain stops once every correlation and coefficient has this many effective draws in it."""
    max_draws: Annotated[int, Field(ge=100, le=10_000_000)] = 5000
    """A chain stops after this many draws at the latest, warm-up included."""
    shards: Annotated[int, Field(ge=1, le=16)] = 1
    """Jobs to spread the chains over."""


class NetworkSettings(Section):
    """The graphs of the selected pairs."""

    communities: str | None = None
    """The trait whose groups the bridge measures join, such as each symptom's disorder. Without it, Louvain's."""
