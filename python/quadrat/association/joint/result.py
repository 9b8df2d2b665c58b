"""The joint model of Pollock and others (2014): presences as a thresholded multivariate normal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from quadrat.association.joint.chains import Chain, Occurrences, Traces
from quadrat.association.joint.posterior import Posterior
from quadrat.association.pairs import matrix_table
from quadrat.base.inputs import checked
from quadrat.base.results import Plot, Result, Summary
from quadrat.base.runtime import Task
from quadrat.base.seeds import key
from quadrat.config.association import JointSettings


@dataclass(frozen=True, repr=False, eq=False)
class JointModel(Result):
    """Posterior means and 95% intervals. A row is `selected` if it converged and its interval excludes zero."""

    pairs: pd.DataFrame
    """The residual correlations: those that the covariates leave."""
    matrix: pd.DataFrame
    partial: pd.DataFrame
    """The same, each controlled for all other species."""
    environmental: pd.DataFrame | None
    """The correlations that the covariates explain; None without covariates."""
    coefficients: pd.DataFrame
    chains: pd.DataFrame
    """The draws that each chain made, and how many of them are used."""
    settings: JointSettings
    posterior: Posterior

    shown = ("pairs", "coefficients")

    @classmethod
    def merged(cls, data: Occurrences, settings: JointSettings, chains: list[Chain], threads: int | None) -> Self:
        posterior = Posterior(data, chains, Task("Joint model", threads))
        pairs, partial, environmental = posterior.residual(), posterior.partial(), posterior.environmental()
        matrix, lengths = matrix_table(data.species, pairs["estimate"].to_numpy()), [chain.length for chain in chains]
        draws = pd.DataFrame({"chain": range(1, len(chains) + 1), "draws": lengths, "used": posterior.kept})
        return cls(pairs, matrix, partial, environmental, posterior.coefficients(), draws, settings, posterior)

    @cached_property
    def draws(self) -> Traces:
        """The residual correlation matrix in each used draw, as chains by draws by species by species."""
        return self.posterior.matrices()

    def summary(self) -> Summary:
        from quadrat.presentation.words.joint import joint_summary

        return joint_summary(self)

    def plot(self) -> Plot:
        """The strongest residual correlations, and all against the environmental (or else the partial) ones."""
        from quadrat.presentation.figures.joint import correlations

        return correlations(self)

    def plot_convergence(self) -> Plot:
        """R-hat against effective size for every estimate, and the chains of the correlation that mixed worst."""
        from quadrat.presentation.figures.joint import convergence

        return convergence(self)


def joint_model(
    counts: pd.DataFrame,
    sites: pd.DataFrame | None = None,
    formula: str = "~ 1",
    *,
    chains: int = 4,
    effective_draws: int = 500,
    max_draws: int = 5000,
    seed: int = 1,
    threads: int | None = None,
) -> JointModel:
    """Fit a Bayesian multivariate probit to the presences in `counts`, with a full correlation matrix.

    Species j is present at a site with covariates x when x'b_j + e_j > 0, where e is normal with unit variances and
    correlation matrix R. Missing cells are left out, and so are species that are present everywhere or nowhere.
    Each chain runs until every correlation and coefficient has `effective_draws` in it, or for `max_draws`.
    """
    settings = checked(
        JointSettings, formula=formula, chains=chains, effective_draws=effective_draws, max_draws=max_draws
    )
    seed, occurrences = key(seed).seed, Occurrences.of(counts, sites, formula)
    drawn = occurrences.sample(settings, seed, range(settings.chains), threads)
    return JointModel.merged(occurrences, settings, drawn, threads)
