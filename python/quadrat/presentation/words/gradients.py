"""The ordination and the fourth corner in plain sentences."""

import numpy as np
import pandas as pd

from quadrat.base.errors import listing
from quadrat.base.multiplicity import LEVEL
from quadrat.base.results import Summary
from quadrat.models.corner.result import FourthCorner
from quadrat.models.ordination import STARTS, Ordination
from quadrat.presentation.words.models import p_text
from quadrat.presentation.words.references import BENJAMINI, BRAAK, HUI
from quadrat.presentation.words.sampling import sampling_cautions, sampling_text

UNLIKE = 0.2
"""A site that moves by this many standard deviations moves visibly in the biplot."""
VAGUE = 0.8
"""With this standard error, where the prior's is 1, the data remove only a third of a score's variance."""


def ordination_summary(result: Ordination) -> Summary:
    settings, errors, model = result.settings, result.sites.filter(like="std_error").median(), result.model
    shares = " to ".join(f"{100 * share:.0f}" for share in result.shares)
    findings = [
        f"The ordination places a typical site with a standard error of {errors.mean():.2f}, on axes of unit variance."
    ]
    if settings.axes > 1:
        findings.append(
            f"The axes' strengths are as {shares}. These are relative to each other, and not variance explained."
        )
    cautions = [] if result.converged else ["The ordination did not converge, so its scores are approximate."]
    if result.disagreement > UNLIKE:
        cautions.append(
            f"The starts disagree: another fits about as well and moves some sites by {result.disagreement:.1f} "
            "standard deviations, so another seed may give another picture."
        )
    if len(noise := np.flatnonzero(result.noise)):
        cautions.append(
            f"Independent species could give axis {', '.join(map(str, noise + 1))} by chance: read no pattern into it."
        )
    if len(weak := np.flatnonzero((errors > VAGUE) & ~result.noise)):
        cautions.append(f"The data say little about axis {', '.join(map(str, weak + 1))}: read no pattern into it.")
    if len(idle := model.counts.columns[~model.informative]):
        cautions.append(f"{len(idle)} species do not vary, and have no loadings: {listing(idle, 3)}.")
    effects = " and site effects" if settings.site_effects else ""
    methods = (
        f"Sites were ordinated by a latent-variable model (Hui et al. 2015) with {settings.axes} axes, the "
        f"{model.family.title} family, the formula {settings.formula}{effects}. It was fitted by Gaussian variational "
        f"approximation from {STARTS} starts, with a normal prior (SD 3) on the loadings, and rotated to its principal "
        "axes."
    )
    return Summary(findings, cautions, methods, [HUI])


def _clear(pairs: pd.DataFrame, column: str) -> str:
    found = pairs[pairs[column] <= LEVEL].sort_values(column, kind="stable")
    named = listing(f"{trait} with {term}" for trait, term in zip(found["trait"], found["term"], strict=True))
    return f"{len(found)} of {len(pairs)} ({named})" if named else f"0 of {len(pairs)}"


def corner_summary(result: FourthCorner) -> Summary:
    pairs, resamples = result.pairs, int(result.overall["resamples"].iloc[0])
    verdict = "Traits help to" if result.p_value <= LEVEL else "No clear evidence that traits"
    clear = _clear(pairs, "q_value")
    if pairs["trait"].nunique() > 1:
        clear += f" once the other traits are allowed for; with each trait on its own, {_clear(pairs, 'q_alone')}"
    finding = (
        f"{verdict} explain how species respond to the environment ({p_text(result.p_value)}). "
        f"Clear pairs of trait and term: {clear}."
    )
    cautions = sampling_cautions(result.sampling)
    if not result.converged:
        cautions.append("A fourth-corner fit did not converge, so its results are approximate.")
    if len(result.untestable) == pairs["term"].nunique():
        finding = "The traits are untestable on this design: no term has enough replicates to reach 0.05."
    elif result.untestable:
        cautions.append(f"Untestable, with too few replicates to reach 0.05: {listing(result.untestable)}.")
    if result.unused:
        cautions.append(f"Not used as traits, being names or constants: {listing(result.unused)}.")
    if result.left_out:
        cautions.append(f"Left out, as they do not vary or could not be fitted: {listing(result.left_out)}.")
    if pairs["q_value"].min() > LEVEL and pairs["p_value"].min() <= 2 / (1 + resamples):
        cautions.append(
            "A pair has about the smallest p-value that these resamples allow. More `resamples` might make it clear."
        )
    allowing = "" if result.sampling.independent else f", allowing for {sampling_text(result.sampling)},"
    methods = (
        f"Trait-by-environment interactions were fitted in one {result.family.title} model, with an intercept for each "
        "species. Each was tested after all others that do not contain it, by its score statistic, with "
        f"up to {resamples:,} resamples of the term's replicates{allowing} and as many permutations of the species, "
        "taking the larger p-value (ter Braak et al. 2017), and then adjusted for the false discovery rate (Benjamini "
        "and Hochberg 1995)."
    )
    return Summary([finding], cautions, methods, [BRAAK, BENJAMINI])
