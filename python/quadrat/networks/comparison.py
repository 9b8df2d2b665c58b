"""How far several networks of the same species agree."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from quadrat.association.centrality import MEASURES
from quadrat.association.pairs import square
from quadrat.base.arrays import Floats, Integers
from quadrat.base.errors import QuadratError
from quadrat.base.results import Plot, Result, Summary
from quadrat.networks.associations import Associations
from quadrat.networks.graph import Network, networks_of


@dataclass(frozen=True, repr=False, eq=False)
class NetworkComparison(Result):
    networks: dict[str, Network]
    graphs: pd.DataFrame
    """The measures of each whole network."""
    comparison: pd.DataFrame
    """For each two networks, the agreement of their estimates, signs, edges and centrality ranks."""
    order: Integers
    """The species from top to bottom of the heat maps."""

    shown = ("graphs", "comparison")

    @property
    def nodes(self) -> pd.DataFrame:
        """The nodes of every network, with each species' row in the heat maps as `order`."""
        tables = {name: one.nodes.assign(order=self.order.argsort() + 1) for name, one in self.networks.items()}
        # A column that only some networks have keeps its place before the traits.
        columns = max((table.columns for table in tables.values()), key=len)
        return pd.concat(tables, names=["network"])[columns].reset_index("network").reset_index(drop=True)

    def summary(self) -> Summary:
        from quadrat.presentation.words.networks import comparison_summary

        return comparison_summary(self)

    def plot(self) -> Plot:
        """The networks side by side, on one layout."""
        from quadrat.presentation.figures.networks import drawings

        return drawings(list(self.networks.values()))

    def plot_heat_maps(self) -> Plot:
        """The matrices of estimates, in the order that clusters the first."""
        from quadrat.presentation.figures.heat_maps import heat_maps

        return heat_maps(list(self.networks.values()), self.order)

    def plot_agreement(self) -> Plot:
        """For each two networks, their estimates and their nodes' strengths against each other."""
        from quadrat.presentation.figures.networks import agreement

        return agreement(self.networks, self.comparison)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


def _pearson(x: Floats, y: Floats) -> float:
    if len(x) < 2 or not (np.ptp(x) and np.ptp(y)):
        return np.nan
    x, y = x - x.mean(), y - y.mean()
    return float((x * y).sum() / np.sqrt(np.square(x).sum() * np.square(y).sum()))


def _spearman(x: Floats, y: Floats) -> float:
    # Rounding keeps the order of a sum from breaking a tie.
    return _pearson(*(np.asarray(pd.Series(values.round(10)).rank(), dtype=np.float64) for values in (x, y)))


def _agreement(first: Network, second: Network) -> dict[str, Any]:
    """Estimates and centralities are compared over the pairs and species that both networks estimate."""
    x, y = first.pairs["estimate"].to_numpy(), second.pairs["estimate"].to_numpy()
    in_first, in_second = first.pairs["selected"].to_numpy(), second.pairs["selected"].to_numpy()
    known, shared, same_sign = ~np.isnan(x + y), in_first & in_second, x * y > 0
    undecided = (first.pairs["unconverged"] | second.pairs["unconverged"]).to_numpy()
    species = square(known, len(first.nodes), 0).any(axis=1)
    ranks = {
        f"{measure}_spearman": _spearman(*(one.nodes[measure].to_numpy()[species] for one in (first, second)))
        for measure in MEASURES
    }
    return {
        "first": first.name,
        "second": second.name,
        "pairs": known.sum(),
        "pearson": _pearson(x[known], y[known]),
        "spearman": _spearman(x[known], y[known]),
        "mean_absolute_difference": _mean(np.abs(x - y)[known]),
        "same_sign": _mean(same_sign[known & (x * y != 0)]),
        "first_edges": in_first.sum(),
        "second_edges": in_second.sum(),
        "shared_edges": shared.sum(),
        "jaccard": _mean(shared[(in_first | in_second) & ~undecided]),
        "shared_same_sign": _mean(same_sign[shared]),
        **ranks,
    }


def _clustered(network: Network) -> Integers:
    """The leaves of the average-linkage tree on 1 - estimate. Species without estimates come last."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    estimates = network.pairs["estimate"].to_numpy()
    leaves = leaves_list(linkage(1 - np.nan_to_num(estimates).round(8), "average")).astype(np.int64)
    unknown = square(~np.isnan(estimates), len(leaves), 0).sum(axis=1) == 0
    return leaves[np.argsort(unknown[leaves], kind="stable")]


def compare_networks(
    results: Mapping[str, Associations],
    counts: pd.DataFrame | None = None,
    traits: pd.DataFrame | None = None,
    *,
    communities: str | None = None,
    threads: int | None = None,
) -> NetworkComparison:
    """Build a network from each named result, on one layout, and compare each two.

    For example, `compare_networks({"pairwise": pairwise, "partial": partial, "joint": joint}, counts)`.
    The other arguments are those of `network`. A prevalence that one result has serves all the networks.
    """
    if not isinstance(results, Mapping) or len(results) < 2:
        raise QuadratError("compare_networks needs two or more results by name, such as {'pairwise': a, 'partial': b}.")
    named = {str(name): result for name, result in results.items()}
    networks = networks_of(named, counts, traits, communities, threads)
    return NetworkComparison(
        networks,
        pd.DataFrame([{"network": name, **one.measures} for name, one in networks.items()]),
        pd.DataFrame([_agreement(*two) for two in combinations(networks.values(), 2)]),
        _clustered(next(iter(networks.values()))),
    )
