"""Partial correlations: what is left of each pair's correlation when all other species are held fixed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat.association.pairs import describe_selected, matrix_table, pair_table
from quadrat.association.pairwise.result import Correlations
from quadrat.association.partial.debiased import PENALTY
from quadrat.association.partial.precision import Adjustments, check_size, edges, serial_algebra
from quadrat.base.errors import QuadratError, listing
from quadrat.base.inputs import checked
from quadrat.base.results import Result, Summary
from quadrat.base.runtime import Task
from quadrat.config.association import Method, PartialSettings
from quadrat.presentation.words.models import BENJAMINI

if TYPE_CHECKING:
    from quadrat.presentation.figures.style import Picture

NEARLY_ONE = 0.95
"""Two species are twins when the whole interval of their correlation is further than this from zero."""
EPSKAMP = (
    "Epskamp S, Fried EI (2018). A tutorial on regularized partial correlation networks. "
    "Psychological Methods 23, 617-634."
)
FRIEDMAN = (
    "Friedman J, Hastie T, Tibshirani R (2008). Sparse inverse covariance estimation with the graphical lasso. "
    "Biostatistics 9, 432-441."
)
JANKOVA = (
    "Janková J, van de Geer S (2015). Confidence intervals for high-dimensional inverse covariance estimation. "
    "Electronic Journal of Statistics 9, 1205-1229."
)


@dataclass(frozen=True, repr=False, eq=False)
class PartialCorrelations(Result):
    """The partial correlation of each pair of species."""

    matrix: pd.DataFrame
    pairs: pd.DataFrame
    """`source, target, estimate, lower, upper, p_value, q_value, selected`; `ebic_glasso` has no intervals or tests."""
    path: pd.DataFrame
    """`penalty, edges, ebic, chosen` at each step of `ebic_glasso`; otherwise empty."""
    pairwise: Correlations
    settings: PartialSettings
    adjustments: Adjustments

    shown = ("pairs",)

    def summary(self) -> Summary:
        source = f"Partial correlations were estimated from the {self.pairwise.measure} correlations"
        shrinkage = self.adjustments.shrinkage
        if shrinkage and self.settings.method != "auto":
            source += f", shrunk by {shrinkage:.0%} to make their matrix well conditioned,"
        rule = f"at a false discovery rate of {self.settings.false_discovery_rate:g}"
        tests = f"Edges had Wald tests and intervals, and were selected {rule} (Benjamini and Hochberg 1995)"
        tests += ", taking the sites to be independent."
        refitted = "refitted with less penalty on the edges found, and " if self.adjustments.refitted else ""
        debiased = (
            f"a graphical lasso (Friedman et al. 2008) with a penalty of {PENALTY:g} standard errors on each pair, "
            f"{refitted}debiased by one Newton step (Janková and van de Geer 2015)"
        )
        references = [BENJAMINI, FRIEDMAN, JANKOVA]
        if self.settings.method == "auto":
            methods = f"{source} by {debiased}. {tests}"
        elif self.settings.method == "ebic_glasso":
            rule, references = "by the graphical lasso", [EPSKAMP, FRIEDMAN]
            methods = (
                f"{source} by the graphical lasso (Friedman et al. 2008), choosing among 100 penalties by the "
                f"extended BIC with gamma {self.settings.gamma:g} (Epskamp and Fried 2018)."
            )
        elif shrinkage:
            methods = f"{source} by inversion. Inference rested on {debiased}. {tests}"
        else:
            methods, references = f"{source} by inverting their matrix. {tests}", [BENJAMINI]
        findings = describe_selected(self.pairs, "partial correlation", rule + self.pairwise.controlled)
        return Summary(findings, self._cautions(), methods, references)

    def _cautions(self) -> list[str]:
        cautions = []
        method, adjustments, estimates = self.settings.method, self.adjustments, self.pairwise.estimates
        if adjustments.shrinkage and method == "auto":
            cautions.append(
                "The pairwise correlations contradict each other by more than their noise, so the fit needed a further "
                f"shrinkage of {adjustments.shrinkage:.0%}. Look for species that duplicate or include others."
            )
        elif adjustments.shrinkage:
            smallest = adjustments.smallest_eigenvalue
            cautions.append(
                f"The correlation matrix is {'indefinite' if smallest < 0 else 'nearly singular'} (smallest eigenvalue "
                f"{smallest:.3g}), so every correlation was first shrunk by {adjustments.shrinkage:.0%}."
                + (" The tests and intervals are those of method auto." if method == "full" else "")
            )
        debiased = method == "auto" or (method == "full" and adjustments.shrinkage)
        few_sites, associated = estimates.sites < 50 * len(self.matrix), self.pairwise.pairs["selected"].mean()
        dense = associated > (0.9 if adjustments.refitted else 0.1)
        if debiased and few_sites and dense and self.pairs["selected"].any():
            cautions.append(
                "Many species go together, and the sites are too few to tell all direct associations from indirect "
                "ones, so more edges may be false than the stated rate. Controlling for the gradient that the species "
                "share (correlation.formula) helps."
            )
        if bounded := int((self.pairs["estimate"].abs() == 1).sum()):
            cautions.append(
                f"Some estimates ({bounded:,}) reached -1 or 1: no latent normal model fits these correlations, and "
                "the sizes of edges are unreliable. That happens when species duplicate each other, or when each site "
                "holds a nearly fixed number of them."
            )
        pairs = self.pairwise.pairs
        if len(twins := pairs[pairs["selected"] & (pairs[["lower", "upper"]].abs().min(axis=1) > NEARLY_ONE)]):
            cautions.append(
                "Some species all but copy or mirror each other, and each hides the other's edges with the rest: "
                f"{listing(twins['source'].map(str) + ' and ' + twins['target'].map(str))}. Leave out one of each two."
            )
        if method == "ebic_glasso":
            cautions.append(
                "The graphical lasso has no test, and takes these correlations to be as precise as Pearson's, so it "
                "can draw false edges. Method auto controls them."
            )
        varying = estimates.information > 0
        if left_out := int((~varying).sum()):
            cautions.append(f"Species without pairwise correlations ({left_out:,}) were left out, and have no edges.")
        if unknown := int(varying.sum() * (varying.sum() - 1) // 2 - self.pairs["estimate"].count()):
            cautions.append(f"Pairs without a pairwise estimate ({unknown:,}) were taken to have no edge.")
        least = int(np.clip(estimates.sites // 100, 5, 20))
        rare = self.pairwise.occupied[varying] < least
        if method != "ebic_glasso" and (~rare).sum() >= 3 and rare.mean() >= 0.1:
            cautions.append(
                f"Rare species cost power: {rare.sum():,} of {len(rare):,} occur at fewer than {least} sites. "
                f"Leaving them out (survey.min_sites: {least}) may reveal more edges among the rest."
            )
        return cautions

    def plot(self) -> "Picture":
        """The strongest edges with their intervals, beside the distribution of all estimates and any path."""
        from quadrat.presentation.figures.correlations import estimates

        return estimates(self.pairs, "Partial correlation", self.path)


def partial_correlate(
    pairwise: Correlations,
    *,
    method: Method = "auto",
    false_discovery_rate: float = 0.05,
    gamma: float = 0.5,
    threads: int | None = None,
) -> PartialCorrelations:
    """Estimate each pair's correlation given all other species, from the result of `correlate`.

    `auto` is a debiased graphical lasso that tests each edge against its own sampling error. `full` inverts the
    matrix, repairing it if need be. `ebic_glasso` is Epskamp and Fried's method, with the EBIC's `gamma`.
    """
    if not isinstance(pairwise, Correlations):
        raise QuadratError(
            f"partial_correlate takes the result of correlate, which holds each pair's sampling error, "
            f"not a {type(pairwise).__name__}."
        )
    settings = checked(PartialSettings, method=method, false_discovery_rate=false_discovery_rate, gamma=gamma)
    species = pairwise.matrix.columns
    check_size(settings, len(species))
    with serial_algebra():
        found = edges(pairwise.estimates, settings, Task("Partial correlations", threads))
    path = pd.DataFrame(found.adjustments.path, columns=["penalty", "edges", "ebic"])
    path["chosen"] = path.index == (path["ebic"].argmin() if len(path) else -1)
    pairs = pair_table(species, **found.columns, selected=found.selected)
    matrix = matrix_table(species, found.columns["estimate"])
    return PartialCorrelations(matrix, pairs, path, pairwise, settings, found.adjustments)
