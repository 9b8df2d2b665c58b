"""The joint model of Pollock and others (2014): presences as a thresholded multivariate normal."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pandas as pd

from quadrat.association.joint.chains import Chain, Plan, Presences, Traces
from quadrat.association.joint.posterior import MAX_R_HAT, MIN_EFFECTIVE, Posterior
from quadrat.association.pairs import describe_selected, matrix_table
from quadrat.base.errors import listing
from quadrat.base.inputs import checked
from quadrat.base.results import Result, Summary
from quadrat.base.runtime import Task
from quadrat.base.seeds import key
from quadrat.config.association import JointSettings

if TYPE_CHECKING:
    from quadrat.presentation.figures.style import Picture

REFERENCES = [
    "Pollock LJ, Tingley R, Morris WK, Golding N, O'Hara RB, Parris KM, Vesk PA, McCarthy MA (2014). Understanding "
    "co-occurrence by modelling species simultaneously with a Joint Species Distribution Model (JSDM). Methods in "
    "Ecology and Evolution 5, 397-406.",
    "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner P-C (2021). Rank-normalization, folding, and localization: "
    "an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16, 667-718.",
]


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
    plan: Plan
    posterior: Posterior

    shown = ("pairs", "coefficients")

    @classmethod
    def merged(cls, presences: Presences, plan: Plan, chains: list[Chain], threads: int | None) -> Self:
        posterior = Posterior(presences, chains, Task("Joint model", threads))
        pairs = posterior.residual()
        lengths = [chain.length for chain in chains]
        return cls(
            pairs,
            matrix_table(presences.species, pairs["estimate"].to_numpy()),
            posterior.partial(),
            posterior.environmental(),
            posterior.coefficients(),
            pd.DataFrame({"chain": range(1, len(chains) + 1), "draws": lengths, "used": posterior.kept}),
            plan,
            posterior,
        )

    @cached_property
    def draws(self) -> Traces:
        """The residual correlation matrix in each used draw, as chains by draws by species by species."""
        return self.posterior.matrices()

    def summary(self) -> Summary:
        presences, rule = self.posterior.presences, "by a converged 95% credible interval"
        controlled = "" if self.environmental is None else f", controlling for {presences.formula.lstrip('~ ')}"
        converged = self.pairs[self.pairs["converged"]]
        findings = describe_selected(converged, "residual correlation", rule + controlled)
        if converged.empty:
            findings = ["The joint model did not converge, so it has no findings."]
        elif self.environmental is not None and self.environmental["converged"].any():
            signs = self.environmental.loc[self.environmental["selected"], "estimate"] > 0
            findings.append(
                f"By the same rule, {signs.sum():,} of the pairs respond alike to the covariates, and "
                f"{(~signs).sum():,} in opposite ways."
            )
        methods = (
            f"Presences (any value above zero) were fitted with a multivariate probit model{controlled} (Pollock et "
            "al. 2014), taking the sites to be independent. "
            "Covariates were standardised, and the species' coefficients of each shared a normal prior, "
            "whose mean was normal with SD 2.5 and whose SD was half-normal with scale 1. The correlation matrix was "
            "that of an inverse-Wishart with species + 1 degrees of freedom, which makes each correlation uniform. "
            f"{self.plan.chains} chains of a parameter-expanded, over-relaxed Gibbs sampler made "
            f"{self.chains['draws'].sum():,} draws in all, each chain's first fifth being warm-up. Estimates are "
            f"posterior means. One counted as converged with a rank-normalised R-hat of at most {MAX_R_HAT} and bulk "
            f"and tail effective sizes of at least {MIN_EFFECTIVE} (Vehtari et al. 2021)."
        )
        return Summary(findings, self._cautions(), methods, REFERENCES)

    def _cautions(self) -> list[str]:
        cautions, presences = [], self.posterior.presences
        tables = {
            "residual correlations": self.pairs,
            "partial correlations": self.partial,
            "environmental correlations": self.environmental,
            "coefficients": self.coefficients,
        }
        failures = [
            f"{failed:,} of {table['estimate'].count():,} {name}"
            for name, table in tables.items()
            if table is not None and (failed := table["estimate"].count() - table["converged"].sum())
        ]
        if failures:
            setting = "max_draws" if (self.chains["draws"] == self.plan.max_draws).any() else "effective_draws"
            cautions.append(
                f"In the joint model, these did not converge and are never selected: {'; '.join(failures)}. "
                f"Raise `joint.{setting}`, or leave out the rarest species."
            )
            cautions += presences.repeats()
        if len(constant := presences.species[~presences.modelled]):
            cautions.append(f"Species present everywhere or nowhere are not in the joint model: {listing(constant)}.")
        if self.pairs["selected"].any():
            cautions.append(
                "Credible intervals are not adjusted for the number of pairs: up to about one in twenty unrelated "
                "pairs is selected by chance, so the joint network is less strict than the others."
            )
        return cautions

    def plot(self) -> "Picture":
        """The strongest residual correlations, and all against the environmental (or else the partial) ones."""
        from quadrat.presentation.figures.joint import correlations

        return correlations(self.pairs, self.partial, self.environmental)

    def plot_convergence(self) -> "Picture":
        """R-hat against effective size for every estimate, and the chains of the correlation that mixed worst."""
        from quadrat.presentation.figures.joint import convergence

        pairs = self.pairs.dropna(subset="estimate")
        worst = int(pairs["ess_bulk"].argmin())
        tables = {"Partial": self.partial, "Residual": self.pairs, "Coefficient": self.coefficients}
        return convergence(tables, pairs.iloc[worst], self.posterior.traces(worst, worst + 1)[0])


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
    seed, _ = key(seed)
    plan = Plan(settings.chains, settings.effective_draws, settings.max_draws, seed)
    presences = Presences.of(counts, sites, formula)
    return JointModel.merged(presences, plan, presences.sample(plan, range(plan.chains), threads), threads)
