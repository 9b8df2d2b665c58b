import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quadrat
from quadrat.networks.groups import difference_network

CHAIN = 0.3 * np.eye(8, k=1)
CHANGED = CHAIN - np.diag([0.6, 0, 0, 0, 0, 0, 0], 1)


def latent(random, sites, partial):
    covariance = np.linalg.inv(np.eye(8) - partial - partial.T)
    return random.multivariate_normal(np.zeros(8), covariance, sites) / np.sqrt(covariance.diagonal())


def compared(parts, seed=0, sites=(), **keywords):
    table = pd.DataFrame({"group": np.repeat(list("abc")[: len(parts)], [len(own) for own in parts]), **dict(sites)})
    return quadrat.compare_groups(
        pd.DataFrame(np.vstack(parts)).add_prefix("s"), table, "group", resamples=199, seed=seed, **keywords
    )


def unequal(random):
    return [latent(random, sites, CHAIN) > random.uniform(0, 1.2, 8) for sites in (120, 600)], (), {}


def in_plots(random):
    plot = np.arange(300) // 10
    parts = [latent(random, 30, CHAIN)[plot] + latent(random, 300, CHAIN) > 0.3 for _ in range(2)]
    return parts, {"plot": np.arange(600) // 10}, {"blocks": "plot"}


def with_a_covariate_and_gaps(random):
    age = random.normal(size=600)
    parts = [
        np.digitize(latent(random, 300, CHAIN) + slope * own[:, None], [-1, 0, 1]) + 1.0
        for slope, own in ((0, age[:300]), (1, age[300:]))
    ]
    return [np.where(random.random(own.shape) < 0.1, np.nan, own) for own in parts], {"age": age}, {"formula": "~ age"}


@pytest.mark.parametrize("design", [unequal, in_plots, with_a_covariate_and_gaps])
def test_groups_with_one_network_seldom_differ(design):
    rejected = []
    for seed in range(40):
        parts, sites, keywords = design(np.random.default_rng(seed))
        result = compared(parts, seed, sites, **keywords)
        rejected.append([result.p_value <= 0.05, result.pairs["selected"].any(), result.overall["p_value"][1] <= 0.05])
    assert np.sum(rejected, axis=0).max() <= stats.binom.ppf(0.995, 40, 0.05)


def test_measurements_have_the_errors_of_normal_theory():
    random = np.random.default_rng(0)
    pairs = compared([latent(random, 5000, own) for own in (CHAIN, CHANGED)]).pairs
    first, second = (own[np.triu_indices(8, 1)] for own in (CHAIN, CHANGED))
    np.testing.assert_allclose(pairs["estimate"], second - first, atol=0.06)
    errors = np.hypot(1 - first**2, 1 - second**2) / np.sqrt(5000)
    assert ((pairs["upper"] - pairs["lower"]) / (3.92 * errors)).median() == pytest.approx(1, abs=0.08)


def test_the_group_and_the_edge_that_differ_are_named():
    random = np.random.default_rng(1)
    result = compared([latent(random, 1500, own) > 0.3 for own in (CHAIN, CHAIN, CHANGED)])
    assert result.p_value == 1 / 200
    assert (result.overall.query("test == 'structure'")["p_adjusted"] <= 0.05).tolist() == [False, True, True]
    assert result.contrasts.query("selected")[["source", "target", "second"]].values.tolist() == [["s0", "s1", "c"]] * 2
    differing = result.centralities.query("selected and measure == 'expected_influence'")
    assert {*differing["species"]} == {"s0", "s1"} and {*differing["second"]} == {"c"}
    graph = nx.parse_graphml(difference_network(result.pairs).graphml().decode())
    assert graph.edges["s0", "s1"]["second"] == "c" and graph.edges["s0", "s1"]["estimate"] == pytest.approx(
        -0.6, abs=0.2
    )
    assert "s0 and s1" in result.summary().findings[1] and result.plot().axes


def test_a_group_in_one_primary_unit_is_refused():
    sites = {"unit": (np.arange(200) - 40).clip(0) // 10, "weight": np.ones(200)}
    with pytest.raises(quadrat.QuadratError, match="one primary unit"):
        compared(
            np.split(latent(np.random.default_rng(0), 200, CHAIN), [50]), 0, sites, blocks="unit", weights="weight"
        )


def test_pairing_narrows_the_intervals():
    random = np.random.default_rng(0)
    before = latent(random, 400, CHAIN)
    parts, people = [before, 0.9 * before + 0.436 * latent(random, 400, CHAIN)], {"person": np.arange(800) % 400}
    paired, unpaired = (compared(parts, 0, people, blocks=own).pairs for own in ("person", "none"))
    assert ((paired["upper"] - paired["lower"]) / (unpaired["upper"] - unpaired["lower"])).mean() == pytest.approx(
        0.436, abs=0.06
    )


@pytest.mark.parametrize(
    ("groups", "message"),
    [(["a"] * 40, "from 2 to"), (["a"] * 37 + ["b"] * 3, "fewer than 10"), ([None] + ["a", "b", "c"] * 13, "no value")],
)
def test_groups_that_cannot_be_compared_are_refused(groups, message):
    with pytest.raises(quadrat.QuadratError, match=message):
        quadrat.compare_groups(
            pd.DataFrame(latent(np.random.default_rng(0), 40, CHAIN)), pd.DataFrame({"g": groups}), "g"
        )


def test_a_few_heavy_primary_units_leave_few_degrees_of_freedom():
    random = np.random.default_rng(3)
    unit = np.arange(2400) // 100
    values = pd.DataFrame(random.standard_normal((2400, 1)) + random.standard_normal((2400, 4)) > 0)
    sites = pd.DataFrame({"unit": unit, "stratum": unit // 2, "group": np.arange(2400) % 2, "even": 1.0})
    sites["heavy"] = np.where(unit < 4, 30.0, 1.0)
    even, heavy = (
        quadrat.compare_groups(values, sites, "group", blocks="unit", strata="stratum", weights=name, resamples=99)
        for name in ("even", "heavy")
    )
    assert even.linear.groups.freedom == pytest.approx(12)
    assert heavy.linear.groups.freedom == pytest.approx(2, abs=0.05)
