"""Communities and whole-graph measures of a symmetric matrix of signed weights, in which zero is no edge."""

import networkx as nx
import numpy as np

from quadrat.base.arrays import Floats, Integers


def louvain(weights: Floats) -> Integers:
    """Louvain's communities of the positive edges, numbered from the largest. A node without such an edge has 0."""
    sources, targets = np.nonzero(np.triu(weights) > 0)
    graph: nx.Graph[int] = nx.Graph()
    graph.add_weighted_edges_from(
        zip(sources.tolist(), targets.tolist(), weights[sources, targets].tolist(), strict=True)
    )
    groups = nx.community.louvain_communities(graph, seed=0)
    numbers = np.zeros(len(weights), dtype=np.int64)
    for number, group in enumerate(sorted(groups, key=lambda group: (-len(group), min(group))), 1):
        numbers[list(group)] = number
    return numbers


def graph_measures(weights: Floats, distances: Floats, community: Integers) -> dict[str, float]:
    """A measure that is not defined, such as the mean of no edges, is NaN."""
    size, linked, positive = len(weights), (weights != 0).astype(np.float32), np.maximum(weights, 0)
    degree, total = linked.sum(axis=1, dtype=float), positive.sum()
    edges, reached = int(degree.sum()) // 2, np.isfinite(distances)
    inside = positive[community[:, None] == community].sum()
    by_chance = _ratio(np.square(np.bincount(community, positive.sum(axis=1))).sum(), total)
    return {
        "nodes": size,
        "connected_nodes": int(np.count_nonzero(degree)),
        "edges": edges,
        "positive_edges": int(np.count_nonzero(positive)) // 2,
        "negative_edges": int((weights < 0).sum()) // 2,
        "density": _ratio(2 * edges, size * (size - 1)),
        "mean_weight": _ratio(np.abs(weights).sum(), 2 * edges),
        "components": len(np.unique(reached.argmax(axis=1))),
        "transitivity": _ratio((linked @ linked * linked).sum(dtype=float), (degree * (degree - 1)).sum()),
        "mean_distance": _ratio(distances[reached].sum(), reached.sum() - size),
        "communities": int(community.max()),
        "modularity": _ratio(inside - by_chance, total),
    }


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
