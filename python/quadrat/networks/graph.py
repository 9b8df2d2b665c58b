"""The graph of the selected pairs, with the measures of its nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from quadrat.association.centrality import centralities
from quadrat.base.results import Plot, Result, Summary
from quadrat.networks.associations import NUMBERS, Associations, on_common_species, weight_matrix
from quadrat.networks.attributes import brought, prevalence, traits_of, with_traits
from quadrat.networks.bridges import bridges, found_groups, named_groups
from quadrat.networks.graphml import graphml
from quadrat.networks.layout import shared_layout
from quadrat.networks.structure import graph_measures, louvain


@dataclass(frozen=True, repr=False, eq=False)
class Network(Result):
    name: str
    nodes: pd.DataFrame
    """Each species' place in the layout, measures and traits."""
    pairs: pd.DataFrame
    """Every pair of those species; the selected ones are the edges, and the `unconverged` ones have no numbers."""
    measures: dict[str, float]
    """Of the whole graph."""
    grouped_by: str | None = None
    """The trait whose groups the bridges join, if they do not join Louvain's communities."""

    shown = ("nodes", "edges")

    @cached_property
    def edges(self) -> pd.DataFrame:
        """`weight` is never negative, because most programs for graphs mishandle that; `estimate` has the sign."""
        edges = self.pairs[self.pairs["selected"]].reset_index(drop=True)
        edges = edges.assign(weight=edges["estimate"].abs(), sign=np.sign(edges["estimate"]).astype(int))
        return edges.filter(["source", "target", "weight", "sign", *NUMBERS])

    @cached_property
    def graph(self) -> "nx.Graph[Any]":
        """The networkx graph, whose nodes are the species. A missing value is an absent attribute."""
        graph: nx.Graph[Any] = nx.Graph(name=self.name)
        species, edges = self.nodes["species"], self.edges
        labels = species.map(str)
        attributes = self.nodes.drop(columns="species").assign(label=labels, name=labels)
        graph.add_nodes_from(zip(species, _records(attributes), strict=True))
        graph.add_edges_from(zip(edges["source"], edges["target"], _records(edges.iloc[:, 2:]), strict=True))
        return graph

    def graphml(self) -> bytes:
        return graphml(self.graph)

    def write_graphml(self, path: str | Path) -> None:
        Path(path).write_bytes(self.graphml())

    def summary(self) -> Summary:
        from quadrat.presentation.words.networks import network_summary

        return network_summary(self)

    def plot(self) -> Plot:
        from quadrat.presentation.figures.networks import drawings

        return drawings([self])


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each row as plain Python values, without the missing ones."""
    records: list[dict[str, Any]] = [{} for _ in range(len(table))]
    for name, column in table.items():
        known = column.reset_index(drop=True).dropna()
        values = known.tolist() if known.dtype.kind in "biuf" else map(str, known)
        for row, value in zip(known.index, values, strict=True):
            records[row][str(name)] = value
    return records


def networks_of(
    results: Mapping[str, Associations],
    counts: pd.DataFrame | None,
    traits: pd.DataFrame | None,
    communities: str | None,
    threads: int | None,
) -> dict[str, Network]:
    """A network for each result, on the same species and layout."""
    species, tables = on_common_species(results)
    traits = traits_of(species, traits)
    named = None if communities is None else named_groups(traits, communities)
    matrices = {name: weight_matrix(pairs, len(species)) for name, pairs in tables.items()}
    x, y = shared_layout(list(matrices.values())).T
    shared = pd.DataFrame({"species": species, "x": x, "y": y})
    if (shares := prevalence(results, counts, species)) is not None:
        shared["prevalence"] = shares.reindex(species).to_numpy()
    networks = {}
    for name, weights in matrices.items():
        measures, distances = centralities(weights, threads)
        community = louvain(weights)
        bridging = bridges(weights, found_groups(community) if named is None else named)
        nodes = shared.assign(degree=np.count_nonzero(weights, axis=1), **measures, community=community, **bridging)
        if (predictability := brought(name, results[name], "predictability")) is not None:
            nodes["predictability"] = predictability.reindex(species).to_numpy()
        whole = graph_measures(weights, distances, community)
        networks[name] = Network(name, with_traits(nodes, traits), tables[name], whole, communities)
    return networks


def network(
    associations: Associations,
    counts: pd.DataFrame | None = None,
    traits: pd.DataFrame | None = None,
    *,
    communities: str | None = None,
    name: str = "association",
    threads: int | None = None,
) -> Network:
    """The graph of the selected pairs in a result of `correlate`, `partial_correlate` or `joint_model`.

    `counts` gives each node its prevalence, unless the result has its own, and `traits`, indexed by species, further
    attributes. `communities` names the trait whose groups the bridge measures join; without it they join Louvain's.
    """
    return networks_of({name: associations}, counts, traits, communities, threads)[name]
