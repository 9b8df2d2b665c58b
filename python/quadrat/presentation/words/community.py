"""The community test in plain sentences."""

from math import isnan
from typing import Any

from quadrat.base.algebra import count
from quadrat.base.errors import listing
from quadrat.base.multiplicity import LEVEL
from quadrat.base.results import Summary
from quadrat.design.replicates import PLENTY
from quadrat.inference.community import CommunityTest
from quadrat.inference.resampling import TermTest
from quadrat.presentation.words.effects import contrast_text, species_text
from quadrat.presentation.words.models import depth_cautions, p_text
from quadrat.presentation.words.references import BENJAMINI, HEMERIK, WAGNER, WARTON, WESTFALL
from quadrat.presentation.words.sampling import replicates_text, sampling_cautions, sampling_text, untestable_text

Row = dict[Any, Any]
_KINDS = {
    (True, True): "Both the total and the composition change",
    (True, False): "The total changes, with no clear change in the composition",
    (False, True): "The composition changes, with no clear change in the total",
    (False, False): "Neither the total nor the composition alone shows it clearly",
}


def _rows(test: CommunityTest) -> list[tuple[TermTest, Row]]:
    """Of the terms that the others do not determine."""
    rows = zip(test.layout.hypotheses, test.terms.to_dict("records"), strict=False)
    return [(test.layout.tests[hypothesis], row) for hypothesis, row in rows if hypothesis in test.layout.tests]


def _has_patterns(test: CommunityTest) -> bool:
    return any(plan.pieces.replicates.axes for plan in test.layout.tests.values())


def _term_finding(test: CommunityTest, plan: TermTest, row: Row) -> str:
    if not row["testable"]:
        return f"{row['term']} is untestable: {untestable_text(plan)}."
    p_value, whole = row["p_value"], "composition" if test.layout.model.stated.relative else "community"
    if isnan(p_value):
        return f"{row['term']} has no test, as no species could be fitted."
    *others, last = plan.hypothesis.term.labels
    claim = (
        f"the {whole}'s response to {last} depends on {' and '.join(others)}"
        if others
        else f"the {whole} varies with {last}"
    )
    remark = ", the smallest possible" if p_value <= row["smallest_p"] else ""
    if not plan.enumerated and abs(p_value - LEVEL) < 2 * (LEVEL * (1 - LEVEL) / row["resamples"]) ** 0.5:
        remark = ", within resampling error of 0.05"
    numbers = f"{p_text(p_value)}{remark}; {row['deviance_share']:.0%} of the deviance"
    changes = test.changes.set_index("term").loc[row["term"]].to_dict()
    if p_value > LEVEL:
        sentences = [f"No clear evidence that {claim} ({numbers})."]
        if plan.carriers < min(PLENTY, plan.replicates / 2):
            sentences.append(
                f"The term rests mostly on about {plan.carriers:.0f} of its {plan.replicates} replicates, so even a "
                "large effect could be missed."
            )
    else:
        sentences = [f"T{claim[1:]} ({numbers}).", _species_sentence(test, row["term"])]
        if not isnan(changes["p_total"] + changes["p_composition"]):
            sentences.append(f"{_KINDS[changes['p_total'] <= LEVEL, changes['p_composition'] <= LEVEL]}.")
        if (stratum := plan.pieces.replicates.stratum) is not None:
            name = plan.pieces.replicates.stratum_name
            sentences.append(f"That holds for these {count(stratum)} levels of {name}, and need not for others.")
    if changes["p_dispersion"] <= LEVEL:
        sentences.append(
            f"Apart from any change in their means, how patchy the species are varies with {row['term']} "
            f"({p_text(changes['p_dispersion'])})."
        )
    return " ".join(sentences)


def _species_sentence(test: CommunityTest, term: str) -> str:
    clear = test.species[(test.species["term"] == term) & (test.species["p_stepdown"] <= LEVEL)]
    if clear.empty:
        return "No single species shows it clearly."
    rows, whole = clear.sort_values("statistic", ascending=False).to_dict("records"), test.effects.community
    own = whole["contrast"][(whole["term"] == test.effects.name_of(term)) & (whole["within"] == "")]
    contrast = f" ({contrast_text(test.effects, rows[0])})" if len(own) == 1 else ""
    named = species_text(test.effects, list(rows), len(own) == 1, own=True)
    return f"This is clear for {len(rows)} species{contrast}: {named}."


def _pair_finding(test: CommunityTest) -> str:
    """Names the pairs that differ, or those that do not if they are fewer."""
    pairs, factor = test.pairwise[test.pairwise["testable"]], test.layout.settings.pairwise
    if pairs.empty:
        return f"The pairs of {factor} are untestable: each has too few replicates to reach 0.05."
    differ = pairs["p_adjusted"] <= LEVEL
    most = 2 * differ.sum() > len(pairs)
    fewer = pairs[differ != most]
    named = listing((f"{first} and {second}" for first, second in zip(fewer["first"], fewer["second"], strict=True)), 6)
    ending = f"{', all but' if most else ':'} {named}" if named else ""
    rest = f" The other {left} are untestable." if (left := len(test.pairwise) - len(pairs)) else ""
    return f"{differ.sum()} of the {len(pairs)} pairs of {factor} differ after adjustment{ending}.{rest}"


def test_summary(test: CommunityTest) -> Summary:
    findings, plans = [_term_finding(test, plan, row) for plan, row in _rows(test)], test.layout.tests.values()
    if len(test.pairwise):
        findings.append(_pair_finding(test))
    references = [WARTON if any(plan.trapped for plan in plans) else HEMERIK, WESTFALL, BENJAMINI]
    if _has_patterns(test):
        references.append(WAGNER)
    return Summary(findings, _cautions(test), _methods(test), references)


def _cautions(test: CommunityTest) -> list[str]:
    model, terms, pairs = test.layout.model, test.terms, test.pairwise
    cautions = [*sampling_cautions(model.sampling), *depth_cautions(model)]
    cautions += [
        f"{term} cannot be tested, as the other terms determine it. If it groups the sites, name that in `blocks`."
        for term in terms["term"][terms["df"] == 0]
    ]
    for plan, row in _rows(test):
        replicates = plan.pieces.replicates
        if replicates.compared_inside and any(not axis.is_series for axis in model.sampling.axes):
            cautions.append(
                f"{row['term']} is judged inside each {replicates.names[-1]}, which takes out the spatial pattern in "
                "the means. If its effect itself varies across the map, the result holds for the area sampled alone."
            )
        if LEVEL / 5 < plan.floor <= LEVEL:
            cautions.append(
                f"{row['term']} has only {plan.replicates} replicates, so its p-value cannot be below "
                f"{row['smallest_p']:.3g}."
            )
        elif row["testable"] and row["smallest_p"] > LEVEL:
            cautions.append(
                f"With {row['resamples']} resamples, the p-value of {row['term']} cannot be below "
                f"{row['smallest_p']:.3g}."
            )
    if pairs["testable"].any() and (floor := pairs["smallest_p"].min() * pairs["p_value"].count()) > LEVEL:
        cautions.append(
            f"With so few replicates or resamples, no adjusted pairwise p-value can be below {min(floor, 1):.3g}."
        )
    if failed := terms["failed_fits"].sum() + pairs["failed_fits"].sum():
        cautions.append(
            f"Failed fits: {failed:.0f}. A failed resample counts against significance, "
            "and a species whose own fit failed is left out of the sum."
        )
    if test.layout.settings.scheme == "pit_trap":
        cautions.append(
            "The PIT-trap can reject too often when there are many coefficients per site, or when one group is "
            "patchier. The calibration stage measures the first."
            if model.sampling.independent
            else f"The PIT-trap cannot allow for {sampling_text(model.sampling)}, so the default scheme was used."
        )
    return cautions


def _methods(test: CommunityTest) -> str:
    settings, model = test.layout.settings, test.layout.model
    after = "all terms that do not contain it" if settings.terms == "marginal" else "the terms before it"
    statistic = "likelihood-ratio" if settings.statistic == "likelihood_ratio" else "score"
    sentences = [f"Each term was tested after {after}, and its {statistic} statistics were summed over species."]
    if model.stated.relative:
        sentences.append("Each site had a free total, so that species were compared with the typical species.")
    if draw := model.sampling.draw:
        weighted = ", with weighted likelihoods and scores" if "weights" in draw.columns else ""
        sentences.append(f"The test allowed for {sampling_text(model.sampling)}{weighted}.")
        if "strata" in draw.columns:
            sentences.append("It took no credit for the precision that strata give, and so is conservative.")
    if any(plan.trapped for plan in test.layout.tests.values()):
        scheme = "resampling rows of probability integral transform residuals (Warton et al. 2017)"
    else:
        scheme = (
            "the sum of standardised score statistics, under sign flips or permutations of the term's independent "
            "pieces (Hemerik et al. 2020)"
        )
    details = "; ".join(
        f"{row['term']}: {replicates_text(plan)}; {plan.resamples:,} resamples by {plan.scheme}"
        for plan, row in _rows(test)
    )
    sentences.append(f"P-values came from {scheme}, alike for all species ({details}).")
    if _has_patterns(test):
        sentences.append("The patterns were the eigenvectors of a kernel of distance (Wagner and Dray 2015).")
    sentences.append(
        "Species' p-values were adjusted step-down (Westfall and Young 1993) and for the false discovery rate "
        "(Benjamini and Hochberg 1995)."
    )
    sentences.append("The size of a species' effect is its own, unless that is infinite and is said to be pooled.")
    if settings.pairwise:
        sentences.append(
            f"Levels of {settings.pairwise} were compared in pairs in the same way, with Holm's adjustment."
        )
    return " ".join(sentences)
