"""Networks and their agreement in plain sentences."""

from math import isnan

from quadrat.base.results import Summary
from quadrat.networks.comparison import NetworkComparison
from quadrat.networks.graph import Network
from quadrat.presentation.words.references import BLONDEL, JONES, OPSAHL

METHODS = (
    "Selected pairs formed the edges of a network, weighted by their estimates. Betweenness and harmonic closeness "
    "took an edge's length as the inverse of its absolute weight (Opsahl et al. 2010). Communities were found "
    "among the positive edges by the Louvain method (Blondel et al. 2008)."
)
NOT_A_CAUSE = "An edge is an association, not a cause: a shared habitat can link species that never interact."


def title(network: Network) -> str:
    """The name for sentences and figures, where every network is one of correlations."""
    return "pairwise" if network.name == "correlation" else network.name


def counted_edges(count: float) -> str:
    return "1 edge" if count == 1 else f"{count:,} edges"


def _groups(network: Network) -> str:
    return "the communities" if network.grouped_by is None else f"the groups of '{network.grouped_by}'"


def _methods(network: Network) -> str:
    rest = (
        "a species without a positive edge formed its own"
        if network.grouped_by is None
        else "species in none were left out"
    )
    return (
        f"{METHODS} Bridge strength and one-step bridge expected influence summed the absolute and the signed weights "
        f"of a species' edges between {_groups(network)} (Jones et al. 2021); {rest}."
    )


def _strongest_bridge(network: Network) -> str:
    strength = network.nodes["bridge_strength"]
    if not strength.max() > 0 or (network.grouped_by is None and network.measures["communities"] < 2):
        return ""
    return f". The strongest bridge between {_groups(network)} is {network.nodes['species'].iloc[strength.argmax()]}"


def network_summary(network: Network) -> Summary:
    name, measures, cautions = title(network), network.measures, []
    edges, estimated = measures["edges"], network.pairs["estimate"].count()
    if unconverged := int(network.pairs["unconverged"].sum()):
        cautions.append(
            f"In the {name} network, {unconverged:,} of {unconverged + estimated:,} pairs did not converge "
            "and cannot be edges, so its centralities, communities and comparisons are not to be trusted."
        )
    if ungrouped := network.nodes["bridge_strength"].isna().sum():
        cautions.append(
            f"The trait '{network.grouped_by}' is missing for {ungrouped:,} species, whose edges count as no bridges."
        )
    if not estimated:
        finding = f"has no {'converged estimate' if unconverged else 'estimate'}, and so no findings"
    elif unconverged:
        finding = f"is incomplete: {edges:,} of its {estimated:,} converged pairs are edges"
    elif edges:
        strongest = network.nodes["species"].iloc[int(network.nodes["strength"].argmax())]
        groups = f", in {measures['communities']:,} communities" if measures["communities"] > 1 else ""
        finding = (
            f"links {measures['connected_nodes']:,} of {measures['nodes']:,} species by "
            f"{counted_edges(edges)}{groups}. The most strongly connected is {strongest}{_strongest_bridge(network)}"
        )
    else:
        finding = "has no edges"
    return Summary([f"The {name} network {finding}."], cautions, _methods(network), [BLONDEL, JONES, OPSAHL])


def comparison_summary(result: NetworkComparison) -> Summary:
    summaries = [network_summary(network) for network in result.networks.values()]
    findings = [sentence for summary in summaries for sentence in summary.findings]
    cautions = list(dict.fromkeys(sentence for summary in summaries for sentence in summary.cautions))
    for row in result.comparison.to_dict("records"):
        both = result.networks[row["first"]], result.networks[row["second"]]
        if row["first_edges"] and row["second_edges"] and not any(one.pairs["unconverged"].any() for one in both):
            either = row["first_edges"] + row["second_edges"] - row["shared_edges"]
            alike = "" if isnan(row["pearson"]) else f", and their estimates correlate at {row['pearson']:.2f}"
            findings.append(
                f"The {' and '.join(map(title, both))} networks share {row['shared_edges']:,} of the "
                f"{either:,} edges that are in either{alike}."
            )
    if result.graphs["edges"].any():
        cautions.append(NOT_A_CAUSE)
    return Summary(findings, cautions, summaries[0].methods, summaries[0].references)
