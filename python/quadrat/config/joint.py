"""Settings of the joint model."""

from typing import Annotated

from pydantic import Field

from quadrat.config.section import Section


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
