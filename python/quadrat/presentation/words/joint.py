"""The joint model in plain sentences."""

from quadrat.association.joint.posterior import MAX_R_HAT, MIN_EFFECTIVE
from quadrat.association.joint.result import JointModel
from quadrat.base.errors import listing
from quadrat.base.results import Summary
from quadrat.presentation.words.pairwise import controlling, describe_selected
from quadrat.presentation.words.references import POLLOCK, VEHTARI


def joint_summary(result: JointModel) -> Summary:
    rule, controlled = "by a converged 95% credible interval", controlling(result.posterior.occurrences.terms)
    converged = result.pairs[result.pairs["converged"]]
    findings = describe_selected(converged, "residual correlation", rule + controlled)
    if converged.empty:
        findings = ["The joint model did not converge, so it has no findings."]
    elif result.environmental is not None and result.environmental["converged"].any():
        signs = result.environmental.loc[result.environmental["selected"], "estimate"] > 0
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
        f"{result.settings.chains} chains of a parameter-expanded, over-relaxed Gibbs sampler made "
        f"{result.chains['draws'].sum():,} draws in all, each chain's first fifth being warm-up. Estimates are "
        f"posterior means. One counted as converged with a rank-normalised R-hat of at most {MAX_R_HAT} and bulk "
        f"and tail effective sizes of at least {MIN_EFFECTIVE} (Vehtari et al. 2021)."
    )
    return Summary(findings, _cautions(result), methods, [POLLOCK, VEHTARI])


def _cautions(result: JointModel) -> list[str]:
    cautions, occurrences = [], result.posterior.occurrences
    tables = {
        "residual correlations": result.pairs,
        "partial correlations": result.partial,
        "environmental correlations": result.environmental,
        "coefficients": result.coefficients,
    }
    failures = [
        f"{failed:,} of {table['estimate'].count():,} {name}"
        for name, table in tables.items()
        if table is not None and (failed := table["estimate"].count() - table["converged"].sum())
    ]
    if failures:
        setting = "max_draws" if (result.chains["draws"] == result.settings.max_draws).any() else "effective_draws"
        cautions.append(
            f"In the joint model, these did not converge and are never selected: {'; '.join(failures)}. "
            f"Raise `joint.{setting}`, or leave out the rarest species."
        )
        if repeats := occurrences.repeats():
            cautions.append(
                "Species with the same or opposite presences at every site slow the joint model: "
                f"{listing(repeats)}. Leave out one of each two."
            )
    if len(constant := occurrences.species[~occurrences.modelled]):
        cautions.append(f"Species present everywhere or nowhere are not in the joint model: {listing(constant)}.")
    if result.pairs["selected"].any():
        cautions.append(
            "Credible intervals are not adjusted for the number of pairs: up to about one in twenty unrelated "
            "pairs is selected by chance, so the joint network is less strict than the others."
        )
    return cautions
