"""What Gephi's and Cytoscape's importers need of a file."""

import xml.etree.ElementTree as ET
from itertools import combinations

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import quadrat


def chain(size, linked, traits=None):
    pairs = pd.DataFrame(combinations(range(size), 2), columns=["source", "target"])
    selected = (pairs["target"] == pairs["source"] + 1) & (pairs["target"] < linked)
    return quadrat.network(pairs.assign(estimate=0.5, selected=selected), traits=traits, name="partial")


def read(network):
    return nx.parse_graphml(network.graphml().decode(), node_type=int)


@pytest.mark.parametrize(("size", "linked"), [(3, 2), (35, 35), (35, 0), (200, 100), (400, 400)])
def test_nodes_of_gephis_size_do_not_overlap(size, linked):
    network = chain(size, linked)
    places = np.array([(node["x"], node["y"]) for node in read(network).nodes.values()])
    assert 20 < pdist(places).min() < pdist(places).max() < 2000
    unit = network.nodes[["x", "y"]].to_numpy()
    assert np.hypot(*unit.T).max() < 1.0001
    assert places / np.abs(places).max() == pytest.approx(unit / np.abs(unit).max(), abs=1e-4)
    assert [x for _, x in network.graph.nodes(data="x")] == unit[:, 0].tolist()


@pytest.mark.parametrize(
    "titles",
    [
        {name: f"trait_{name}" for name in ["size", "color", "r", "g", "b", "z", "xpos", "ypos", "zpos", "nodelabel"]},
        {name: f"trait_{name}" for name in ["Selected", "SUID", "Name", "LABEL", "X", "Degree"]},
        {name: name for name in ["Size", "R", "colour", "weight", "interaction"]},
        {"shared name": "shared_x0020_name"},
        {"Guild": "trait_trait_Guild", "guild": "guild", "GUILD": "trait_GUILD"},
        {"size": "trait_trait_size", "trait_size": "trait_size"},
    ],
)
def test_a_trait_is_renamed_only_where_an_importer_would_misread_it(titles):
    network = chain(3, 2, pd.DataFrame({name: [f"of {name}"] * 3 for name in titles}))
    node, plain = read(network).nodes[0], read(chain(3, 2)).nodes[0]
    assert node == plain | {title: f"of {name}" for name, title in titles.items()}
    assert len({title.lower() for title in node}) == len(node)
    assert list(network.nodes)[-len(titles) :] == list(titles)


def test_the_graphs_name_comes_before_any_node():
    network = chain(3, 2)
    graph = ET.fromstring(network.graphml()).find("{*}graph")
    assert [element.tag.partition("}")[2] for element in graph] == ["data", "node", "node", "node", "edge"]
    assert graph[0].text == read(network).name == "partial"


def test_values_are_spelt_as_in_java(tmp_path):
    traits = pd.DataFrame({"flies": [True, False, True], "range": [np.inf, -np.inf, np.nan], "eggs": [2**40, 1, 0]})
    chain(3, 2, traits).write_graphml(path := tmp_path / "graph.graphml")
    root = ET.parse(path).getroot()
    written = {
        key.get("attr.name"): [key.get("attr.type"), *(it.text for it in root.findall(f".//*[@key='{key.get('id')}']"))]
        for key in root.findall("{*}key")
    }
    assert written["flies"] == ["boolean", "true", "false", "true"]
    assert written["range"] == ["double", "Infinity", "-Infinity"]
    assert written["eggs"] == ["long", "1099511627776", "1", "0"]
    for node in nx.read_graphml(path).nodes["0"], igraph.Graph.Read_GraphML(str(path)).vs[0]:
        assert [node[name] for name in traits] == [True, np.inf, 2**40]
