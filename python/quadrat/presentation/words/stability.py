"""The partial network's stability in plain sentences."""

from quadrat.association.stability.result import AGREEMENT, Stability
from quadrat.base.results import Summary
from quadrat.presentation.words.references import BOOTNET

LEAST_COEFFICIENT = 0.25
"""Epskamp and others (2018) advise against reading a centrality whose coefficient is lower."""


def stability_summary(result: Stability) -> Summary:
    units = result.unit_name
    shares = result.edges.loc[result.edges["selected"], "selected_share"]
    findings = ["The partial network has no edges, so there is no stability to judge."]
    if len(shares):
        findings = [
            f"Of the partial network's {len(shares):,} edges, {(shares >= 0.8).sum():,} were selected again in at "
            f"least 80% of {result.resamples:,} bootstrap resamples."
        ]
    coefficients = result.centrality.dropna().set_index("measure")["coefficient"].rename(lambda n: n.replace("_", " "))
    if len(coefficients):
        listed = ", ".join(f"{value:.0%} for {name}" for name, value in coefficients.items())
        findings.append(f"The share of {units} that can be dropped without upsetting a centrality is {listed}.")
    if len(compared := result.edge_differences):
        findings.append(
            f"Of {len(compared):,} comparisons between two edges, {compared['differs'].sum():,} show a difference."
        )
    cautions = []
    if len(weak := coefficients.index[coefficients < LEAST_COEFFICIENT]):
        names = " or ".join(weak)
        cautions.append(f"Do not rank species by {names}: the stability coefficient is below {LEAST_COEFFICIENT:.0%}.")
    if len(compared) and not compared["differs"].any() and compared["p_value"].min() <= 2 / (1 + result.resamples):
        cautions.append(
            "The resamples are too few to show a difference among so many edges. Raise stability.resamples."
        )
    if result.units < 20:
        cautions.append(f"With only {result.units} {units} to draw from, the bootstrap understates the uncertainty.")
    if result.failed:
        cautions.append(f"The fit did not converge in {result.failed:,} resamples, which count as unstable.")
    methods = (
        f"Edge stability was assessed in {result.resamples:,} bootstrap resamples of the {result.units:,} {units}, and "
        "centrality stability in as many subsamples with 5% to 75% of them dropped (Epskamp et al. 2018). The "
        f"stability coefficient is the largest share dropped at which 95% of subsamples correlate at least "
        f"{AGREEMENT} with the whole survey. Differences between edges and between centralities had bootstrap "
        "percentile tests, with false discoveries controlled."
    )
    return Summary(findings, cautions, methods, [BOOTNET])
