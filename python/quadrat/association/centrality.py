"""Node measures of a symmetric matrix of signed weights. Zero or NaN is no edge, and the diagonal is ignored."""

import numpy as np

from quadrat import _core
from quadrat.base.arrays import Floats
from quadrat.base.runtime import Task

MEASURES = ("strength", "expected_influence", "betweenness", "closeness")


def centralities(weights: Floats, threads: int | None = 1) -> tuple[dict[str, Floats], Floats]:
    """Each of `MEASURES` for every node, and the distances between all nodes. An edge's length is 1 / |weight|.

    Strength sums the absolute weights, and expected influence the signed ones. Betweenness counts the pairs of
    other nodes whose shortest path passes through the node. Closeness is the mean of 1 / distance to the others,
    the harmonic form, which stays defined when the network falls into parts.
    """
    edges = np.nan_to_num(np.array(weights, dtype=float, order="C"), copy=False)
    np.fill_diagonal(edges, 0)
    paths = _core.paths.shortest(edges, Task("Shortest paths", threads))
    distances = paths["distances"]
    closeness = (1 / np.where(distances > 0, distances, np.inf)).sum(axis=1) / max(len(edges) - 1, 1)
    measures = np.abs(edges).sum(axis=1), edges.sum(axis=1), paths["betweenness"], closeness
    return dict(zip(MEASURES, measures, strict=True)), distances
