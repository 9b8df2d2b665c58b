"""Bridge centrality, and the values that results bring to the nodes."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import quadrat
from quadrat.config.analysis import Analysis
from quadrat.networks.associations import Tables
from quadrat.presentation.report.networks import drawing
from quadrat.stages import network as stage
from quadrat.stages.job import Job

# Two triangles with two edges between them; g and h have only negative edges, and i has none.
EDGES = {"ab": 0.6, "ac": 0.6, "bc": 0.6, "de": 0.5, "df": 0.5, "ef": 0.5, "cd": 0.2, "ce": -0.3, "ag": -0.1}
EDGES |= {"gh": -0.05, "hi": 0.9}
PAIRS = pd.DataFrame(
    [(*pair, estimate, pair != "hi") for pair, estimate in EDGES.items()],
    columns=["source", "target", "estimate", "selected"],
)
SPECIES = list("abcdefghi")
TRAITS = pd.DataFrame({"disorder": ["x", "x", "y", "y", "y", "z", None, "x"], "kingdom": "one"}, index=SPECIES[:8])
COUNTS = pd.DataFrame(dict.fromkeys(SPECIES, (0, 1, 2, 3)))


def values(network, column):
    return network.nodes.set_index("species").loc[SPECIES, column].tolist()


def test_bridges_between_louvains_communities():
    network = quadrat.network(PAIRS)
    assert values(network, "community") == [1, 1, 1, 2, 2, 2, 0, 0, 0]
    assert values(network, "bridge_strength") == pytest.approx([0.1, 0, 0.5, 0.2, 0.3, 0, 0.15, 0.05, 0])
    assert values(network, "bridge_expected_influence") == pytest.approx([-0.1, 0, -0.1, 0.2, -0.3, 0, -0.15, -0.05, 0])
    summary = network.summary()
    assert summary.findings[0].endswith("The strongest bridge between the communities is c.")
    assert "Jones et al. 2021" in summary.methods
    assert any(reference.startswith("Jones") for reference in summary.references)


@pytest.mark.parametrize("name", ["disorder", "community", 0])
@pytest.mark.parametrize("dtype", ["str", "category"])
def test_bridges_between_named_groups_leave_out_species_without_one(name, dtype):
    network = quadrat.network(PAIRS, traits=TRAITS.astype(dtype).rename(columns={"disorder": name}), communities=name)
    strength = [0.6, 0.6, 1.2, 0.5, 0.5, 1, np.nan, 0, np.nan]
    assert values(network, "bridge_strength") == pytest.approx(strength, nan_ok=True)
    assert values(network, "community") == [1, 1, 1, 2, 2, 2, 0, 0, 0]
    assert f"bridge between the groups of '{name}' is c." in network.summary().findings[0]


def test_a_comparison_names_its_groups_and_cautions_once():
    result = quadrat.compare_networks({"one": PAIRS, "two": PAIRS}, traits=TRAITS, communities="disorder")
    summary = result.summary()
    assert "groups of 'disorder'" in summary.methods
    assert sum("'disorder' is missing for 2 species" in caution for caution in summary.cautions) == 1


def test_no_bridge_is_named_where_no_edge_joins_communities():
    for pairs in PAIRS[:6], PAIRS.iloc[[0, 1, 2, 8]]:
        assert "bridge" not in quadrat.network(pairs).summary().findings[0]


@pytest.mark.parametrize(
    ("traits", "communities", "message"),
    [
        (TRAITS, "disoder", "not a trait. Did you mean 'disorder'"),
        (None, "disorder", "no traits"),
        (TRAITS, "kingdom", "two or more groups"),
        (TRAITS, ["x", "y"], "name of one column"),
    ],
)
def test_communities_that_cannot_be_used_are_refused(traits, communities, message):
    with pytest.raises(quadrat.QuadratError, match=message):
        quadrat.network(PAIRS, traits=traits, communities=communities)


def test_the_config_asks_for_the_table_that_holds_the_communities():
    with pytest.raises(ValidationError, match=r"traits: traits\.csv"):
        Analysis.model_validate({"survey": {"path": "survey.csv"}, "network": {"communities": "disorder"}})


def test_the_stage_finds_the_trait_in_any_case(tmp_path):
    job = Job("network", tmp_path, {"stages": ["correlation", "partial"], "network": {"communities": "Disorder"}}, 1, 1)
    for name, table in {
        "counts": COUNTS,
        "species": TRAITS,
        "correlation_pairs": PAIRS,
        "partial_pairs": PAIRS,
    }.items():
        job.store(name, table)
    for name in ("correlation_species", "partial_species"):
        job.store(name, pd.DataFrame({"species": COUNTS.columns}))
    stage.run(job)
    assert nx.read_graphml(tmp_path / "network/partial.graphml").nodes["c"]["bridge_strength"] == pytest.approx(1.2)
    assert "groups of 'disorder'" in json.loads((tmp_path / "network/summary.json").read_text())["findings"][0]


def test_prevalence_serves_every_network_and_predictability_only_its_own():
    shares = np.linspace(0.1, 0.9, 9)
    pairwise = Tables(PAIRS, pd.DataFrame({"species": SPECIES, "prevalence": shares, "lower": 0})[::-1])
    partial = Tables(PAIRS, pd.DataFrame({"species": SPECIES, "predictability": shares / 2, "gradient_1": 1}))
    traits = pd.DataFrame({"predictability": "high"}, index=SPECIES)
    result = quadrat.compare_networks({"plain": PAIRS, "partial": partial, "pairwise": pairwise}, COUNTS, traits)
    for name, network in result.networks.items():
        assert values(network, "prevalence") == shares.tolist()
        assert ("predictability" in network.nodes) == (name == "partial")
        assert not {"lower", "gradient_1"} & set(network.nodes)
    own = result.networks["partial"]
    assert values(own, "predictability") == (shares / 2).tolist()
    assert list(result.nodes)[-3:] == ["predictability", "trait_predictability", "order"]
    assert "predictability 0.05" in drawing("", own.nodes, own.pairs.assign(lower=np.nan)).nodes[0].tip


def test_counts_stand_in_only_for_species_that_no_result_lists():
    result = Tables(PAIRS, pd.DataFrame({"species": ["a", "b"], "prevalence": [0.2, np.nan]}))
    for counts, third in (COUNTS, 0.75), (None, np.nan):
        found = values(quadrat.network(result, counts), "prevalence")
        assert found[:3] == pytest.approx([0.2, np.nan, third], nan_ok=True)


def test_a_species_listed_twice_is_refused():
    with pytest.raises(quadrat.QuadratError, match="each once"):
        quadrat.network(Tables(PAIRS, pd.DataFrame({"species": ["a", "a"], "prevalence": 0.5})))


@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_measurements_have_no_prevalence(dtype):
    network = quadrat.network(PAIRS, COUNTS.assign(a=[-0.5, 1, None, 2]).astype(dtype))
    assert network.nodes["prevalence"].isna().all()
    assert b"prevalence" not in network.graphml()
