"""Node measures of a symmetric matrix of signed weights. Zero or NaN is no edge, and the diagonal is ignored."""

import numpy as np

from quadrat import _core
from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task

MEASURES = ("strength", "expected_influence", "betweenness", "closeness")


def _edges(weights: Floats) -> Floats:
    edges: Floats = np.nan_to_num(np.array(weights, dtype=float, order="C"), copy=False)
    np.fill_diagonal(edges, 0)
    return edges


def shortest_paths(weights: Floats, threads: int | None = 1) -> tuple[Floats, Floats]:
    """The distances between all nodes, and each node's betweenness. An edge's length is 1 / |weight|."""
    return _core.joint.shortest_paths(_edges(weights), Task("Shortest paths", threads))


def centralities(weights: Floats, threads: int | None = 1) -> dict[str, Floats]:
    """Each of `MEASURES` for every node."""
    return from_paths(weights, *shortest_paths(weights, threads))


def from_paths(weights: Floats, distances: Floats, betweenness: Floats) -> dict[str, Floats]:
    """The same, given the results of `shortest_paths`.

    Strength sums the absolute weights, and expected influence the signed ones. Betweenness counts the pairs of
    other nodes whose shortest path passes through the node. Closeness is the mean of 1 / distance to the others,
    the harmonic form, which stays defined when the network falls into parts.
    """
    edges = _edges(weights)
    closeness = (1 / np.where(distances > 0, distances, np.inf)).sum(axis=1) / max(len(edges) - 1, 1)
    return dict(zip(MEASURES, (np.abs(edges).sum(axis=1), edges.sum(axis=1), betweenness, closeness), strict=True))
