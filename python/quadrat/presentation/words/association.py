"""Pairwise and partial correlations in plain sentences."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat.association.partial.debiased import PENALTY
from quadrat.base.errors import listing
from quadrat.base.results import Summary
from quadrat.presentation.words.references import BENJAMINI, CZADO, EPSKAMP_FRIED, FRIEDMAN, JANKOVA, OLSSON

if TYPE_CHECKING:
    from quadrat.association.pairwise.result import Correlations
    from quadrat.association.partial.result import PartialCorrelations

NEARLY_ONE = 0.95
"""Two species are twins when the whole interval of their correlation is further than this from zero."""


def controlling(terms: Sequence[str], offset: str | None = None) -> str:
    """A clause that names the covariates, if there are any."""
    parts = [*terms, f"offset({offset})"] if offset else terms
    return f", controlling for {' + '.join(parts)}" if parts else ""


def describe_selected(pairs: pd.DataFrame, kind: str, rule: str) -> list[str]:
    """Sentences on how many pairs were selected by `rule`, and on the strongest of each sign."""
    selected, estimated = pairs[pairs["selected"]], pairs["estimate"].count()
    if not estimated:
        return [f"No {kind} could be estimated."]
    if selected.empty:
        return [f"No pair of species, of {estimated:,}, has a {kind} that is selected {rule}."]
    positive = int((selected["estimate"] > 0).sum())
    sentences = [
        f"Of {estimated:,} pairs of species, {len(selected):,} {'has' if len(selected) == 1 else 'have'} a {kind} "
        f"that is selected {rule}: {positive:,} positive and {len(selected) - positive:,} negative."
    ]
    for word, sign in (("positive", 1), ("negative", -1)):
        if len(side := selected[sign * selected["estimate"] > 0]):
            top = side.iloc[int((sign * side["estimate"]).argmax())]
            interval = "" if np.isnan(top["lower"]) else f", 95% interval {top['lower']:.2f} to {top['upper']:.2f}"
            sentences.append(
                f"The strongest {word} one is between {top['source']} and {top['target']} "
                f"({top['estimate']:.2f}{interval})."
            )
    return sentences


def pairwise_summary(result: "Correlations") -> Summary:
    rule = f"at a false discovery rate of {result.false_discovery_rate:g}"
    treatment, references = result.treatment, [BENJAMINI, OLSSON]
    controlled = controlling(treatment.terms, treatment.offset)
    findings = describe_selected(result.pairs, f"{result.measure} correlation", rule + controlled)
    steps = ["Any value above zero was a presence."] if result.measure == "tetrachoric" else []
    if treatment.margins:
        offset = f" + offset({treatment.offset})" if treatment.offset else ""
        steps.append(f"The margins were held at each species' {treatment.margins} model, {treatment.formula}{offset}.")
    if treatment.ordinal:
        steps.append(
            f"For {len(treatment.ordinal):,} species that it did not suit, an ordinal probit model took its place."
        )
    if treatment.recalibrated:
        steps.append(
            f"For {len(treatment.recalibrated):,} species whose latent values were not standard normal, the "
            "margins were recalibrated by the species' mean probability integral transform (Czado et al. 2009)."
        )
        references.insert(1, CZADO)
    if treatment.two_by_two:
        steps.append(
            "An empty cell of a pair's table with expected count E was given E / (1 + 2E), keeping the margins. "
            "Intervals are by profile likelihood and p-values by Fisher's exact test."
        )
    else:
        steps.append(
            "An estimate was drawn towards zero where a correlation of -1 or 1 fitted nearly as well. Intervals "
            "and p-values are from the likelihood ratio, with a small-sample correction."
        )
    methods = (
        f"The {result.measure} correlation of each pair of species was estimated by maximum likelihood (Olsson 1979) "
        f"from the sites at which both were observed. {' '.join(steps)} Pairs were selected {rule} "
        "(Benjamini and Hochberg 1995), taking the sites to be independent."
    )
    return Summary(findings, _pairwise_cautions(result), methods, references)


def _pairwise_cautions(result: "Correlations") -> list[str]:
    cautions = []
    constant = result.matrix.columns[result.estimates.information == 0]
    if len(constant):
        cause = "are present everywhere or nowhere" if result.measure == "tetrachoric" else "do not vary"
        if result.treatment.terms or result.treatment.offset:
            cause += ", or are predicted perfectly by the covariates"
        remedy = result.measure == "tetrachoric" and result.occupied[result.estimates.information == 0].any()
        cautions.append(
            f"Species that {cause} have no {result.measure} correlation: {listing(constant)}."
            + (" The copula measure uses abundances instead." if remedy else "")
        )
    varying = len(result.matrix) - len(constant)
    if unknown := varying * (varying - 1) // 2 - result.pairs["estimate"].count():
        cautions.append(
            f"There is no estimate for {unknown:,} of the pairs, because too few sites have both species "
            "observed for each to vary."
        )
    if result.treatment.negative:
        cautions.append(
            "Some values are negative, and the tetrachoric took them as absences. If they stand for missing "
            "cells, mark them NA; if they are measurements, the copula measure uses them as they are."
        )
    if misfits := [*result.treatment.ordinal, *result.treatment.recalibrated]:
        cautions.append(
            f"The {result.treatment.margins} model does not suit some species, so their margins were "
            f"mended: {listing(misfits)}. If the values are classes, use measure polychoric."
        )
    return cautions


def partial_summary(result: "PartialCorrelations") -> Summary:
    source = f"Partial correlations were estimated from the {result.pairwise.measure} correlations"
    shrinkage = result.adjustments.shrinkage
    if shrinkage and result.settings.method != "auto":
        source += f", shrunk by {shrinkage:.0%} to make their matrix well conditioned,"
    rule = f"at a false discovery rate of {result.settings.false_discovery_rate:g}"
    tests = f"Edges had Wald tests and intervals, and were selected {rule} (Benjamini and Hochberg 1995)"
    tests += ", taking the sites to be independent."
    refitted = "refitted with less penalty on the edges found, and " if result.adjustments.refitted else ""
    debiased = (
        f"a graphical lasso (Friedman et al. 2008) with a penalty of {PENALTY:g} standard errors on each pair, "
        f"{refitted}debiased by one Newton step (Janková and van de Geer 2015)"
    )
    references = [BENJAMINI, FRIEDMAN, JANKOVA]
    if result.settings.method == "auto":
        methods = f"{source} by {debiased}. {tests}"
    elif result.settings.method == "ebic_glasso":
        rule, references = "by the graphical lasso", [EPSKAMP_FRIED, FRIEDMAN]
        methods = (
            f"{source} by the graphical lasso (Friedman et al. 2008), choosing among 100 penalties by the "
            f"extended BIC with gamma {result.settings.gamma:g} (Epskamp and Fried 2018)."
        )
    elif shrinkage:
        methods = f"{source} by inversion. Inference rested on {debiased}. {tests}"
    else:
        methods, references = f"{source} by inverting their matrix. {tests}", [BENJAMINI]
    controlled = controlling(result.pairwise.treatment.terms, result.pairwise.treatment.offset)
    findings = describe_selected(result.pairs, "partial correlation", rule + controlled)
    return Summary(findings, _partial_cautions(result), methods, references)


def _partial_cautions(result: "PartialCorrelations") -> list[str]:
    cautions = []
    method, adjustments, estimates = result.settings.method, result.adjustments, result.pairwise.estimates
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
    # Rules of thumb, like those for rare species below. They choose advice, and change no estimate.
    few_sites, associated = estimates.sites < 50 * len(result.matrix), result.pairwise.pairs["selected"].mean()
    dense = associated > (0.9 if adjustments.refitted else 0.1)
    if debiased and few_sites and dense and result.pairs["selected"].any():
        cautions.append(
            "Many species go together, and the sites are too few to tell all direct associations from indirect "
            "ones, so more edges may be false than the stated rate. Controlling for the gradient that the species "
            "share (correlation.formula) helps."
        )
    if bounded := int((result.pairs["estimate"].abs() == 1).sum()):
        cautions.append(
            f"Some estimates ({bounded:,}) reached -1 or 1: no latent normal model fits these correlations, and "
            "the sizes of edges are unreliable. That happens when species duplicate each other, or when each site "
            "holds a nearly fixed number of them."
        )
    pairs = result.pairwise.pairs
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
    if unknown := int(varying.sum() * (varying.sum() - 1) // 2 - result.pairs["estimate"].count()):
        cautions.append(f"Pairs without a pairwise estimate ({unknown:,}) were taken to have no edge.")
    least = int(np.clip(estimates.sites // 100, 5, 20))
    rare = result.pairwise.occupied[varying] < least
    if method != "ebic_glasso" and (~rare).sum() >= 3 and rare.mean() >= 0.1:
        cautions.append(
            f"Rare species cost power: {rare.sum():,} of {len(rare):,} occur at fewer than {least} sites. "
            f"Leaving them out (survey.min_sites: {least}) may reveal more edges among the rest."
        )
    return cautions
