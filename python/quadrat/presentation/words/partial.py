"""Partial correlations in plain sentences."""

from typing import TYPE_CHECKING

import numpy as np

from quadrat.base.errors import listing
from quadrat.base.results import Summary
from quadrat.presentation.words.pairwise import conditions, describe_selected
from quadrat.presentation.words.references import BENJAMINI, EPSKAMP_FRIED, FRIEDMAN
from quadrat.reading.notes import counted

if TYPE_CHECKING:
    from quadrat.association.partial.result import PartialCorrelations

NEARLY_ONE = 0.95
"""Two species are twins when the whole interval of their correlation is further than this from zero."""
_BY_NEIGHBOURS = (
    "regressing each species on neighbours that were chosen by forward selection. Each pair was tested given either "
    "species' neighbours, with delta-method errors"
)


def partial_summary(result: "PartialCorrelations") -> Summary:
    pairwise, settings, shrinkage = result.pairwise, result.settings, result.adjustments.shrinkage
    source = f"Partial correlations were estimated from the {pairwise.measure} correlations"
    if shrinkage:
        source += f", shrunk by {shrinkage:.0%} to make their matrix well conditioned,"
    rule, references = f"at a false discovery rate of {settings.false_discovery_rate:g}", [BENJAMINI]
    selection = f"Edges were selected {rule} (Benjamini and Hochberg 1995)."
    if settings.method == "auto":
        methods = f"{source} by {_BY_NEIGHBOURS}. {selection}"
        if result.gradients:
            gradients = counted(result.gradients, "unmeasured gradient")
            methods = f"Robust least squares found {gradients} that the species share, to be set aside. {methods}"
    elif settings.method == "ebic_glasso":
        rule, references = "by the graphical lasso", [EPSKAMP_FRIED, FRIEDMAN]
        methods = (
            f"{source} by the graphical lasso (Friedman et al. 2008), choosing among 100 penalties by the extended BIC "
            f"with gamma {settings.gamma:g} and an effective sample size of {pairwise.estimates.observations:,.0f} "
            "(Epskamp and Fried 2018)."
        )
    elif shrinkage:
        methods = f"{source} by inversion. Inference rested on {_BY_NEIGHBOURS}. {selection}"
    else:
        methods = f"{source} by inverting their matrix, with Wald tests and intervals. {selection}"
    findings = describe_selected(result.pairs, "partial correlation", rule + conditions(pairwise.treatment))
    if result.gradients:
        findings[0] += f" That is with {counted(result.gradients, 'shared gradient')} set aside."
        findings += _gradients(result)
    return Summary(findings, _rival(result) + _cautions(result), methods, references)


def _gradients(result: "PartialCorrelations") -> list[str]:
    sentences = []
    for number, (_, loadings) in enumerate(result.species.set_index("species").filter(like="gradient_").items(), 1):
        strongest = loadings.iloc[np.argsort(-loadings.abs().fillna(0).to_numpy(), kind="stable")[:3]]
        names = ", ".join(f"{name} ({value:.2f})" for name, value in strongest.items())
        sentences.append(
            f"Gradient {number} holds {(loadings**2).mean():.0%} of the latent variance, and loads most on {names}."
        )
    return sentences


def _rival(result: "PartialCorrelations") -> list[str]:
    if (rival := result.adjustments.rival) is None:
        return []
    other = f"{counted(rival, 'shared gradient') if rival else 'no gradient'} set aside (`hidden: {rival}`)"
    if result.adjustments.short:
        return [
            f"As in any short questionnaire, what all items share stays in the edges. With {other}, a sparser network "
            "fits as well or better, and the data cannot tell a common cause from many direct links."
        ]
    return [f"Another network fits about as well or better: the one with {other}. Trust the edges that both have."]


def _cautions(result: "PartialCorrelations") -> list[str]:
    cautions = []
    method, adjustments, estimates = result.settings.method, result.adjustments, result.pairwise.estimates
    if adjustments.shrinkage:
        smallest = adjustments.smallest_eigenvalue
        cautions.append(
            f"The correlation matrix is {'indefinite' if smallest < 0 else 'nearly singular'} (smallest eigenvalue "
            f"{smallest:.3g}), so every correlation was first shrunk by {adjustments.shrinkage:.0%}."
            + (" The tests and intervals are those of method auto." if method == "full" else "")
        )
    if adjustments.crowded:
        cautions.append(
            "Some species have more neighbours than are allowed for, so the weakest edges may be indirect. Method full "
            "allows for all."
        )
    if bounded := int((result.pairs["selected"] & (result.pairs["estimate"].abs() == 1)).sum()):
        cautions.append(
            f"Some edges ({bounded:,}) reached -1 or 1: no latent normal model fits these correlations, and "
            "their sizes are unreliable. That happens when species duplicate each other, or when each site "
            "holds a nearly fixed number of them."
        )
    if (twins := (estimates.lower > NEARLY_ONE) | (estimates.upper < -NEARLY_ONE)).any():
        pairs = result.pairs[twins]
        cautions.append(
            "Some species all but copy or mirror each other, and each hides the other's edges with the rest: "
            f"{listing(pairs['source'].map(str) + ' and ' + pairs['target'].map(str))}. Leave out one of each two."
        )
    if method == "ebic_glasso":
        cautions.append(
            "The graphical lasso has no test, and takes these correlations to be as precise as Pearson's, so it "
            "can draw false edges. Method auto controls them."
        )
    varying = estimates.information > 0
    if left_out := int((~varying).sum()):
        cautions.append(f"Species without pairwise correlations ({left_out:,}) were left out, and have no edges.")
    if unknown := int(varying.sum() * (varying.sum() - 1) // 2 - result.pairs["estimate"].count()):
        cautions.append(f"Pairs without a pairwise estimate ({unknown:,}) were taken to have no edge.")
    # A rule of thumb, which chooses advice and changes no estimate.
    least = int(np.clip(estimates.sites // 100, 5, 20))
    rare = result.pairwise.species["occupied"][varying] < least
    if method != "ebic_glasso" and (~rare).sum() >= 3 and rare.mean() >= 0.1:
        cautions.append(
            f"Rare species cost power: {rare.sum():,} of {len(rare):,} occur at fewer than {least} sites. "
            f"Leaving them out (survey.min_sites: {least}) may reveal more edges among the rest."
        )
    return cautions
