"""Settings of the stages that estimate which species go together."""

from typing import Annotated, Literal

from pydantic import Field

from quadrat.config.models import Shards
from quadrat.config.section import Section

Measure = Literal["auto", "tetrachoric", "polychoric", "copula"]
Method = Literal["auto", "full", "ebic_glasso"]
MOST_GRADIENTS = 10
Rate = Annotated[float, Field(gt=0, lt=1)]


class CorrelationSettings(Section):
    """The correlation of each pair of species."""

    measure: Measure = "auto"
    """`tetrachoric` for presences, `polychoric` for classes, `copula` for values under a model; `auto` chooses."""
    formula: str = "~ 1"
    """Covariates to control for. `measure: copula` controls for those of `model.formula` instead."""
    false_discovery_rate: Rate = 0.05
    """A pair is selected when its q-value is at most this."""


class PartialSettings(Section):
    """The correlation of each pair once all other species are held fixed."""

    method: Method = "auto"
    """`auto` tests each edge against its own noise; `full` inverts the matrix; `ebic_glasso` is qgraph's method."""
    false_discovery_rate: Rate = 0.05
    """For `auto` and `full`: an edge is selected when its q-value is at most this."""
    hidden: Literal["auto"] | Annotated[int, Field(ge=0, le=MOST_GRADIENTS)] = "auto"
    """For `auto`: the shared gradients to set aside; 0 for none."""
    gamma: Annotated[float, Field(ge=0, le=1)] = 0.5
    """For `ebic_glasso`: larger values prefer fewer edges."""


class StabilitySettings(Section):
    """How far the partial network's edges and centralities depend on the sites that were sampled."""

    resamples: Annotated[int, Field(ge=20, le=100_000)] = 500
    """Bootstrap resamples, and as many subsamples with sites dropped."""
    shards: Shards = 1
    """Jobs to spread the resamples over."""


class GroupsSettings(Section):
    """Whether the partial networks of two or more groups of sites differ."""

    by: str | None = None
    """The column that holds the groups."""
    resamples: Annotated[int, Field(ge=19, le=1_000_000)] = 9999
    """Resamples for the overall test. Betweenness and closeness take up to 1,999."""
    false_discovery_rate: Rate = 0.05
    """An edge or a centrality differs when its q-value is at most this."""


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
