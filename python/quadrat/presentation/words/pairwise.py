"""Pairwise correlations in plain sentences."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from quadrat.association.pairwise.observations import Treatment
from quadrat.base.errors import listing
from quadrat.base.results import Summary
from quadrat.design.sampling import Sampling
from quadrat.presentation.words.references import BENJAMINI, CLIFFORD, CZADO, OLSSON, RAO_SCOTT
from quadrat.presentation.words.sampling import draw_text, sampling_cautions, sampling_text

if TYPE_CHECKING:
    from quadrat.association.pairwise.result import Correlations


def controlling(terms: Sequence[str], offset: str | None = None) -> str:
    """A clause that names the covariates, if there are any."""
    parts = [*terms, f"offset({offset})"] if offset else terms
    return f", controlling for {' + '.join(parts)}" if parts else ""


def conditions(treatment: Treatment, sampling: Sampling | None = None) -> str:
    """Clauses that name the covariates and the sampling, if there are any."""
    totals = ["each site's total"] if treatment.relative else []
    allowing = "" if sampling is None or sampling.independent else f", allowing for {sampling_text(sampling)}"
    return controlling([*treatment.terms, *totals], treatment.offset) + allowing


def allowance(sampling: Sampling) -> tuple[str, list[str]]:
    """A sentence for the methods, and what it cites."""
    if sampling.draw:
        return (
            f"To allow for {sampling_text(sampling)}, the likelihoods were weighted, and scaled by the design effect "
            f"of their scores (Rao and Scott 1981); {draw_text(sampling.draw)}."
        ), [RAO_SCOTT]
    if sampling.independent:
        return "The sites were taken to be independent.", []
    return (
        f"To allow for {sampling_text(sampling)}, each pair's likelihood was scaled by the design effect that its two "
        "species' autocorrelations give (Clifford et al. 1989)."
    ), [CLIFFORD]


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
            # An estimate with a wide interval may be large by chance, so the interval's nearer end decides.
            assured = sign * side["lower" if sign > 0 else "upper"].fillna(side["estimate"])
            top = side.iloc[int(assured.argmax())]
            interval = "" if np.isnan(top["lower"]) else f", 95% interval {top['lower']:.2f} to {top['upper']:.2f}"
            sentences.append(
                f"The strongest {word} one is between {top['source']} and {top['target']} "
                f"({top['estimate']:.2f}{interval})."
            )
    return sentences


def pairwise_summary(result: "Correlations") -> Summary:
    rule = f"at a false discovery rate of {result.false_discovery_rate:g}"
    treatment, references = result.treatment, [BENJAMINI, OLSSON]
    sampling = result.sampling or Sampling()
    controlled, (allowed, cited) = conditions(treatment, sampling), allowance(sampling)
    findings = describe_selected(result.pairs, f"{result.measure} correlation", rule + controlled)
    if treatment.reason and result.measure != "tetrachoric":
        findings.append(f"The measure is {result.measure} because {treatment.reason}.")
    steps = ["Any value above zero was a presence."] if result.measure == "tetrachoric" else []
    if treatment.reason:
        steps.insert(0, f"That measure was chosen because {treatment.reason}.")
    if treatment.halved:
        steps.append(f"For {len(treatment.halved):,} species that were never absent, a value above the median was.")
    if treatment.margins:
        offset = f" + offset({treatment.offset})" if treatment.offset else ""
        steps.append(f"The margins were held at each species' {treatment.margins} model, {treatment.formula}{offset}.")
    if result.measure != "copula" and (treatment.offset or treatment.relative):
        steps.append("Each species had its own quadratic response to the effort.")
    if treatment.relative:
        steps.append("Only shares counted: the sites' totals were estimated, and the typical pair taken as unrelated.")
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
        f"(Benjamini and Hochberg 1995). {allowed}"
    )
    return Summary(findings, sampling_cautions(sampling) + _pairwise_cautions(result), methods, references + cited)


def _pairwise_cautions(result: "Correlations") -> list[str]:
    cautions = []
    constant = result.names[result.estimates.information == 0]
    if len(constant):
        cause = "are present everywhere or nowhere" if result.measure == "tetrachoric" else "do not vary"
        if result.treatment.terms or result.treatment.offset:
            cause += ", or are predicted perfectly by the covariates"
        remedy = result.measure == "tetrachoric" and result.species["occupied"][result.estimates.information == 0].any()
        cautions.append(
            f"Species that {cause} have no {result.measure} correlation: {listing(constant)}."
            + (" The copula measure uses abundances instead." if remedy else "")
        )
    varying = len(result.names) - len(constant)
    if unknown := varying * (varying - 1) // 2 - result.pairs["estimate"].count():
        cautions.append(
            f"There is no estimate for {unknown:,} of the pairs, because too few sites have both species "
            "observed for each to vary."
        )
    if result.treatment.halved:
        cautions.append(
            f"Species that are never absent were split at their medians: {listing(result.treatment.halved)}."
        )
    if misfits := [*result.treatment.ordinal, *result.treatment.recalibrated]:
        cautions.append(
            f"The {result.treatment.margins} model does not suit some species, so their margins were "
            f"mended: {listing(misfits)}. If the values are classes, use measure polychoric."
        )
    return cautions
