import json
import re
import xml.etree.ElementTree as ET
from itertools import combinations

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import spatial, stats

import quadrat
from quadrat.stages import network as stage
from quadrat.stages.job import Job


def pairs_of(species, seed=0, share=0.4):
    random = np.random.default_rng(seed)
    pairs = pd.DataFrame(combinations(species, 2), columns=["source", "target"], dtype=object)
    estimate = random.uniform(-0.5, 0.9, len(pairs))
    return pairs.assign(
        estimate=estimate,
        lower=estimate - 0.1,
        upper=estimate + 0.1,
        q_value=0.01,
        selected=random.random(len(pairs)) < share,
    )


def in_groups(groups, size):
    """Positive edges inside each group, and one negative edge between the first two."""
    pairs = pairs_of(np.random.default_rng(0).permutation(groups * size))
    inside = pairs["source"] // size == pairs["target"] // size
    bridge = pairs["source"].isin([0, size]) & pairs["target"].isin([0, size])
    return pairs.assign(estimate=np.where(inside, 0.6, -0.3), selected=inside | bridge)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"])), min_size=3, max_size=6, unique=True))
@example(["<script>", "=1+1", "$x_1$", "A & B", "A_x0020_B", "A B", " é\r\n\t", "蛙🐸", "", '"]]>'])
def test_graphml_reads_back_whatever_the_names(tmp_path_factory, names):
    path, pairs = tmp_path_factory.mktemp("graph") / "graph.graphml", pairs_of(names, share=0.8)
    traits = pd.DataFrame({"body size (mm)": 2.5, "x": "<a> & b", "weight": 3, "flies": True}, index=names[1:])
    quadrat.network(pairs, traits=traits).write_graphml(path)
    expected = {frozenset(row[:2]): row[2] for row in pairs[pairs["selected"]].to_numpy()}

    first, second = nx.read_graphml(path), igraph.Graph.Read_GraphML(str(path))
    labels = dict(first.nodes(data="label", default=""))
    assert list(labels.values()) == second.vs["label"] == names
    assert list(first) == second.vs["id"]
    assert {frozenset((labels[a], labels[b])): value for a, b, value in first.edges(data="estimate")} == expected
    assert {frozenset(second.vs[edge.tuple]["label"]): edge["estimate"] for edge in second.es} == expected
    assert all(edge["weight"] * edge["sign"] == edge["estimate"] and edge["weight"] > 0 for edge in second.es)
    assert second.vs["trait_x"][1:] == ["<a> & b"] * (len(names) - 1)
    assert [value for _, value in first.nodes(data="x")] == second.vs["x"]
    # The schema types these attributes as name tokens.
    for element in ET.parse(path).iter():
        for key in {"id", "source", "target", "key", "attr.name"} & set(element.attrib):
            assert re.fullmatch(r"[\w.:-]+", element.attrib[key])


def test_characters_that_xml_cannot_hold_leave_the_nodes_distinct():
    graph = nx.parse_graphml(quadrat.network(pairs_of(["a\x00", "a\x01", "plain_name"])).graphml().decode())
    assert list(graph) == ["a_x0000_", "a_x0001_", "plain_name"]


def test_graph_measures_match_networkx():
    network = quadrat.network(pairs_of(range(30), share=0.08))
    graph, measures = network.graph, network.measures
    positive = nx.Graph((a, b, edge) for a, b, edge in graph.edges(data=True) if edge["sign"] > 0)
    groups = [set(group) for number, group in network.nodes.groupby("community")["species"] if number]
    paths = nx.all_pairs_dijkstra_path_length(graph, weight=lambda a, b, edge: 1 / edge["weight"])
    assert measures["components"] == nx.number_connected_components(graph) > 1
    assert measures["density"] == pytest.approx(nx.density(graph))
    assert measures["transitivity"] == pytest.approx(nx.transitivity(graph))
    assert measures["modularity"] == pytest.approx(nx.community.modularity(positive, groups))
    assert measures["mean_distance"] == pytest.approx(np.mean([d for _, to in paths for d in to.values() if d]))


def test_groups_become_communities_lie_together_and_are_adjacent_in_the_heat_maps():
    result = quadrat.compare_networks({"a": in_groups(4, 10), "b": in_groups(4, 10)})
    nodes = result.nodes.query("network == 'a'").sort_values("order")
    groups = nodes["species"].to_numpy(int) // 10
    assert len(set(zip(groups, nodes["community"], strict=True))) == nodes["community"].nunique() == 4
    assert np.count_nonzero(np.diff(groups)) == 3
    distances, neighbours = spatial.KDTree(nodes[["x", "y"]]).query(nodes[["x", "y"]], 2)
    assert distances[:, 1].min() > 0.15
    assert (groups[neighbours[:, 1]] == groups).mean() > 0.9


def test_comparison_matches_scipy_in_any_order_of_pairs():
    first, second = pairs_of("abcdefghij", 1), pairs_of("abcdefghij", 2)
    turned = second.rename(columns={"source": "target", "target": "source"}).sample(frac=1, random_state=0)
    result = quadrat.compare_networks({"first": first, "second": turned})
    row, shared = result.comparison.iloc[0], first["selected"] & second["selected"]
    assert row["pearson"] == pytest.approx(stats.pearsonr(first["estimate"], second["estimate"]).statistic)
    assert row["spearman"] == pytest.approx(stats.spearmanr(first["estimate"], second["estimate"]).statistic)
    assert row["jaccard"] == shared.sum() / (first["selected"] | second["selected"]).sum()
    assert row["shared_same_sign"] == (first["estimate"] * second["estimate"] > 0)[shared].mean()
    strengths = [network.nodes["strength"] for network in result.networks.values()]
    assert row["strength_spearman"] == pytest.approx(stats.spearmanr(*strengths).statistic)


def test_unconverged_and_absent_pairs_are_not_compared():
    whole, part = pairs_of("abcde", share=1), pairs_of("abc", share=1).assign(converged=[True, True, False])
    row = quadrat.compare_networks({"whole": whole, "part": part}).comparison.iloc[0]
    assert (row["pairs"], row["first_edges"], row["second_edges"]) == (2, 10, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pairs: quadrat.network(pairs.drop(columns="selected")), "columns"),
        (lambda pairs: quadrat.network(pairs[:0]), "two species"),
        (lambda pairs: quadrat.network(pd.concat([pairs, pairs])), "once"),
        (lambda pairs: quadrat.network(pairs.assign(selected="no")), "true or false"),
        (lambda pairs: quadrat.network(pairs, pd.DataFrame({"a": [1]})), "no column for 'b'"),
        (lambda pairs: quadrat.network(pairs, traits=pd.DataFrame({"size": [1, 2, 3]})), "index"),
        (lambda pairs: quadrat.compare_networks([pairs, pairs]), "by name"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(quadrat.QuadratError, match=message):
        call(pairs_of("abc"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("share", [0, 0.9])
def test_the_stage_writes_the_same_bytes_on_any_threads(tmp_path, share):
    species, stages, written = ["<b>", "=1+1", "$x_1$", "never"], ["correlation", "partial"], []
    counts = pd.DataFrame([[1, 0, np.nan, 0], [3, 2, 1, 0]], columns=species)
    for threads in (1, 2):
        job = Job("network", tmp_path / str(threads), {"stages": stages, "network": {"communities": None}}, 1, threads)
        job.store("counts", counts)
        job.store("species", pd.DataFrame({"guild": pd.Categorical(["a", None])}, index=species[:2]))
        for seed, name in enumerate(stages):
            pairs = pairs_of(species, seed, share)
            pairs.loc[pairs["target"] == "never", ["estimate", "selected"]] = np.nan, False
            job.store(f"{name}_pairs", pairs)
            job.store(f"{name}_species", pd.DataFrame({"species": species}))
        stage.run(job)
        written.append({path.name: path.read_bytes() for path in (job.folder / "network").iterdir()})
    assert written[0] == written[1]
    graph = nx.parse_graphml(written[0]["partial.graphml"].decode())
    assert [value for _, value in graph.nodes(data="prevalence")] == [1, 0.5, 1, 0]
    assert ">$x_1$<" in written[0]["networks.svg"].decode()
    assert ("no edges" in json.loads(written[0]["summary.json"])["findings"][0]) == (share == 0)


def test_names_do_not_overlap():
    figure = quadrat.network(pairs_of([f"Genus speciosus {n}" for n in range(70)], share=0.05)).plot()
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) > 30
    assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in combinations(boxes, 2))


def test_unconverged_pairs_are_not_reported_as_absent_edges():
    whole = pairs_of("abcdef", share=1)
    result = quadrat.compare_networks({"pairwise": whole, "joint": whole.assign(converged=whole.index < 5)})
    summary = result.summary()
    assert summary.findings[1:] == ["The joint network is incomplete: 5 of its 5 converged pairs are edges."]
    assert "10 of 15 pairs did not converge" in summary.cautions[0]
    assert result.comparison["jaccard"].tolist() == [1]
    assert "10 unconverged" in result.plot().axes[1].get_title("left")
    assert "no converged estimate" in quadrat.network(whole.assign(converged=False)).summary().findings[0]


def test_a_pair_without_an_estimate_is_not_unconverged():
    pairs = pairs_of("abc", share=1).assign(estimate=[0.5, np.nan, np.nan], converged=[True, False, False])
    assert quadrat.network(pairs.convert_dtypes()).summary().cautions == []


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("source", ["a", None, "b"]),
        ("selected", pd.array([True, None, False])),
        ("converged", [1, 1, 0]),
        ("p_value", ["<0.001", "0.2", "0.3"]),
    ],
)
def test_a_faulty_column_of_a_plain_table_is_named(column, values):
    with pytest.raises(quadrat.QuadratError, match=column):
        quadrat.network(pairs_of("abc").assign(**{column: values}))
