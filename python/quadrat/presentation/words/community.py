"""The community test and its calibration in plain sentences."""

from math import isnan
from typing import Any

from quadrat.base.errors import listing
from quadrat.base.multiplicity import LEVEL
from quadrat.base.results import Summary
from quadrat.families.choice import FAMILIES
from quadrat.inference.calibration import SHORTCUT, Calibration
from quadrat.inference.community import CommunityTest
from quadrat.inference.resampling import TermTest
from quadrat.presentation.words.models import p_text
from quadrat.presentation.words.references import BENJAMINI, POTTER, WARTON, WESTFALL


def _rows(test: CommunityTest) -> list[tuple[TermTest, dict[Any, Any]]]:
    return list(zip(test.plans, test.terms.to_dict("records"), strict=True))


def _term_finding(test: CommunityTest, plan: TermTest, row: dict[Any, Any]) -> str:
    p_value, resamples, whole = (
        row["p_value"],
        row["resamples"],
        "composition" if test.settings.composition else "community",
    )
    *others, last = plan.hypothesis.term.labels
    claim = (
        f"the {whole}'s response to {last} depends on {' and '.join(others)}"
        if others
        else f"the {whole} varies with {last}"
    )
    remark = ", the smallest possible" if p_value <= row["smallest_p"] else ""
    if not plan.enumerated and abs(p_value - LEVEL) < 2 * (LEVEL * (1 - LEVEL) / resamples) ** 0.5:
        remark = ", within resampling error of 0.05"
    numbers = f"{p_text(p_value)}{remark}; {row['deviance_share']:.0%} of the deviance"
    if p_value > LEVEL:
        return f"No clear evidence that {claim} ({numbers})."
    clear = test.species[(test.species["term"] == row["term"]) & (test.species["p_stepdown"] <= LEVEL)]
    names = clear.sort_values("statistic", ascending=False)["species"]
    driven = (
        f"This is clear for {len(names)} species: {listing(names, 3)}"
        if len(names)
        else "No single species shows it clearly"
    )
    return f"T{claim[1:]} ({numbers}). {driven}."


def _pair_finding(test: CommunityTest) -> str:
    """Names the pairs that differ, or those that do not if they are fewer."""
    pairs = test.pairwise
    differ = pairs["p_adjusted"] <= LEVEL
    most = 2 * differ.sum() > len(pairs)
    fewer = pairs[differ != most]
    named = listing((f"{first} and {second}" for first, second in zip(fewer["first"], fewer["second"], strict=True)), 6)
    ending = f"{', all but' if most else ':'} {named}" if named else ""
    return f"{differ.sum()} of the {len(pairs)} pairs of {test.settings.pairwise} differ after adjustment{ending}."


def test_summary(test: CommunityTest) -> Summary:
    settings = test.settings
    findings = [_term_finding(test, plan, row) for plan, row in _rows(test) if not isnan(row["p_value"])]
    if len(test.pairwise):
        findings.append(_pair_finding(test))
    references = [WARTON if settings.scheme == "pit_trap" else POTTER, WESTFALL, BENJAMINI]
    return Summary(findings, _test_cautions(test), _test_methods(test), references)


def _test_cautions(test: CommunityTest) -> list[str]:
    settings, terms, pairs = test.settings, test.terms, test.pairwise
    cautions = []
    for plan, row in _rows(test):
        if row["df"] == 0:
            cautions.append(
                f"{row['term']} cannot be tested, as the other terms determine it. If it groups the sites, "
                "name that in `blocks`."
            )
        elif isnan(row["p_value"]):
            cautions.append(
                f"{row['term']} cannot be tested: the blocks and the other terms leave nothing of it to permute."
            )
        elif row["term"] in test.trends:
            cautions.append(
                f"{row['term']} has a trend or a single step along the series, which shifting breaks. If neighbouring "
                "sites are alike, its p-value is too small. Only replicated series, as `blocks`, can test it."
            )
        elif row["smallest_p"] > LEVEL / 5 and plan.enumerated:
            cautions.append(
                f"{row['term']} has only {row['resamples'] + 1} distinct permutations, "
                f"so its p-value cannot be below {row['smallest_p']:.3g}."
            )
        elif row["smallest_p"] > LEVEL:
            cautions.append(
                f"With {row['resamples']} resamples, the p-value of {row['term']} cannot be below "
                f"{row['smallest_p']:.3g}."
            )
    if unsettled := [plan.hypothesis.term.name for plan in test.plans if not plan.converged]:
        cautions.append(f"The sites' totals did not converge for {listing(unsettled)}, so the test is approximate.")
    if untested := pairs["p_value"].isna().sum():
        cautions.append(
            f"The blocks and the other terms leave no way to test {untested} of the pairs of {settings.pairwise}."
        )
    if len(pairs) and (floor := pairs["smallest_p"].min() * len(pairs)) > LEVEL:
        cautions.append(f"With so few permutations, no adjusted pairwise p-value can be below {min(floor, 1):.3g}.")
    if failed := terms["failed_fits"].sum() + pairs["failed_fits"].sum():
        cautions.append(
            f"Failed fits: {failed:.0f}. A failed resample counts against significance, "
            "and a species whose own fit failed is left out of the sum."
        )
    if settings.scheme == "pit_trap":
        cautions.append(
            "The PIT-trap can reject too often when there are many coefficients per site. "
            "The calibration stage measures that."
        )
    return cautions


def _test_methods(test: CommunityTest) -> str:
    settings = test.settings
    after = "all terms that do not contain it" if settings.terms == "marginal" else "the terms before it"
    statistic = "likelihood-ratio" if settings.statistic == "likelihood_ratio" else "score"
    scheme = {
        "permutation": "permuting the term's residuals from a regression on the null model's covariates (Potter 2005)",
        "pit_trap": "resampling rows of probability integral transform residuals (Warton et al. 2017)",
    }[settings.scheme]
    details = []
    for plan, row in _rows(test):
        parts = [f"{row['term']}: {plan.resamples:,} resamples {plan.moves}".strip()]
        if plan.enumerated:
            parts.append(f"all {plan.resamples + 1} enumerated")
        if abs(row["correction"] - 1) > 0:
            parts.append(f"the sum divided by a simulated bias correction of {row['correction']:.2f}")
        details.append(", ".join(parts))
    sentences = [f"Each term was tested after {after}, by the sum over species of {statistic} statistics."]
    if settings.composition:
        sentences.append("Each site had a free total, estimated under the null model.")
    sentences.append(
        f"P-values came from {scheme}, alike for all species ({'; '.join(details)}). Species' p-values were adjusted "
        "step-down (Westfall and Young 1993) and for the false discovery rate (Benjamini and Hochberg 1995)."
    )
    if settings.pairwise:
        sentences.append(
            f"Levels of {settings.pairwise} were compared in pairs in the same way, with Holm's adjustment."
        )
    return " ".join(sentences)


def procedure_title(procedure: str) -> str:
    titles = {name + SHORTCUT: family.title for name, family in FAMILIES.items()}
    return (titles | {"permutation": "permutation", "pit_trap": "PIT-trap"})[procedure]


def calibration_summary(result: Calibration) -> Summary:
    findings, cautions = [], []
    own = result.rates[result.rates["sites"] == result.sites]
    for term, rows in own.groupby("term", sort=False):
        ours, *shortcuts = rows[rows["effect"] == 0].to_dict("records")
        others = " and ".join(f"{row['rejection_rate']:.1%} ({procedure_title(row['procedure'])})" for row in shortcuts)
        findings.append(
            f"Where {term} had no effect, the test found one in {ours['rejection_rate']:.1%} of simulated surveys "
            f"({ours['lower']:.1%} to {ours['upper']:.1%}; 5% is intended). "
            f"Chi-square shortcuts would give {others}."
        )
        if ours["lower"] > LEVEL:
            cautions.append(
                f"The test of {term} rejects too often on this design. Trust only a p-value well below 0.05."
            )
        power = rows[(rows["effect"] > 0) & (rows["procedure"] == ours["procedure"])]
        if len(power):
            found = ", ".join(
                f"{rate:.0%} at {effect:g}"
                for effect, rate in zip(power["effect"], power["rejection_rate"], strict=True)
            )
            findings.append(f"The power for {term} is {found}, by the SD of the species' slopes.")
    if failed := result.rates.drop_duplicates(["term", "sites", "effect"])["failed_fits"].sum():
        cautions.append(f"Failed fits in the simulations: {failed}. Each counted against significance.")
    if result.test.series is not None:
        cautions.append(
            "The simulated surveys have no correlation along the series, so these rates do not check the shifts."
        )
    methods = (
        f"The test's level was checked on {result.settings.surveys:,} surveys for each term, "
        "simulated from the fitted "
        "null model with a Gaussian copula for the species' correlation and any blocks, and each tested with up to "
        f"{result.settings.resamples:,} resamples."
    )
    return Summary(findings, cautions, methods)
