import networkx as nx
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from quadrat.association.centrality import centralities

# The lengths 1, 2 and 4 are exact, so that networkx sees the same ties.
WEIGHTS = st.sampled_from([0, 0, np.nan, 1, -0.5, 0.5, 0.25, -0.25])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(2, 9).flatmap(lambda size: arrays(float, (size, size), elements=WEIGHTS, fill=st.nothing())))
def test_measures_match_networkx(square):
    weights = np.triu(square, 1) + np.triu(square, 1).T
    graph = nx.from_numpy_array(np.nan_to_num(weights))
    for *_, edge in graph.edges(data=True):
        edge.update(size=abs(edge["weight"]), length=1 / abs(edge["weight"]))
    expected = {
        "strength": dict(graph.degree(weight="size")),
        "expected_influence": dict(graph.degree(weight="weight")),
        "betweenness": nx.betweenness_centrality(graph, weight="length", normalized=False),
        "closeness": {n: h / (len(graph) - 1) for n, h in nx.harmonic_centrality(graph, distance="length").items()},
    }
    measures, _ = centralities(weights + np.eye(len(weights)))
    for name, values in measures.items():
        np.testing.assert_allclose(values, [expected[name][node] for node in graph], atol=1e-12)
