"""The comparison of groups' networks in plain sentences."""

from quadrat.association.groups.result import GroupComparison
from quadrat.base.errors import listing
from quadrat.base.multiplicity import LEVEL
from quadrat.base.results import Summary
from quadrat.presentation.words.pairwise import allowance, conditions
from quadrat.presentation.words.references import BENJAMINI
from quadrat.presentation.words.sampling import sampling_cautions


def groups_summary(result: GroupComparison) -> Summary:
    settings, pairs = result.settings, result.pairs
    verdict = "The networks differ" if result.p_value <= LEVEL else "No clear evidence that the networks differ"
    sizes = ", ".join(f"{name} ({size:,} sites)" for name, size in result.sizes.items())
    rule = f"at a false discovery rate of {settings.false_discovery_rate:g}"
    given = conditions(result.treatment, result.sampling)
    findings = [f"{verdict} by {settings.by} (p = {result.p_value:.2g}){given}: {sizes}."]
    if len(differing := pairs[pairs["selected"]]):
        top = differing.sort_values("p_value", kind="stable").iloc[0]
        findings.append(
            f"Pairs that differ {rule}: {len(differing):,} of {pairs['estimate'].count():,}. The clearest is "
            f"{top['source']} and {top['target']}: {top['first_estimate']:.2f} in {top['first']}, and "
            f"{top['second_estimate']:.2f} in {top['second']}."
        )
    else:
        findings.append(f"No single pair, of {pairs['estimate'].count():,}, differs {rule}.")
    strengths = result.overall[(result.overall["test"] == "strength") & (result.overall["p_adjusted"] <= LEVEL)]
    findings += [
        f"The network's strength is {row['first_estimate']:.2f} in {row['first']} and {row['second_estimate']:.2f} in "
        f"{row['second']} (p = {row['p_adjusted']:.2g})."
        for row in strengths.to_dict("records")
    ]
    cautions = sampling_cautions(result.sampling)
    if len(result.left_out):
        cautions.append(f"Species without correlations in some group were left out: {listing(result.left_out)}.")
    if shrinkage := result.linear.groups.shrinkage:
        cautions.append(
            f"The sites are too few for so many species, so the correlations were first shrunk by {shrinkage:.0%}. The "
            "overall test holds, but a pair may differ through others. Leave out the rarest with survey.min_sites."
        )
    allowed, cited = allowance(result.sampling)
    methods = (
        f"The partial {result.treatment.measure} correlations of the groups of {settings.by} were compared, each group "
        "with its own margins and with errors from its own sites' scores. The overall test summed exp(z^2 / 4) over "
        f"the pairs, against {settings.resamples:,} draws of a multiplier bootstrap. Strength and the centralities "
        f"were of the edges of the pooled network. Differences were selected {rule} (Benjamini and Hochberg 1995). "
        f"{allowed}"
    )
    return Summary(findings, cautions, methods, [BENJAMINI, *cited])
