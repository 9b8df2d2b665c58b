"""Gradients that most species share are set aside, and hubs and short questionnaires are not."""

import numpy as np
import pandas as pd
import pytest

import quadrat


def paired(sites, species, gradients, seed=0):
    """Species 0 and 1 interact, and so on, and all follow the gradients. Also the true loadings."""
    random = np.random.default_rng(seed)
    own = random.normal(size=(sites, species))
    own[:, 1::2] = 0.6 * own[:, ::2] + 0.8 * own[:, 1::2]
    slopes = random.uniform(0.4, 1, (gradients, species)) * random.choice([-1, 1], (gradients, species))
    spread = np.sqrt(1 + (slopes**2).sum(axis=0))
    return pd.DataFrame((own + random.normal(size=(sites, gradients)) @ slopes) / spread > 0.4), (slopes / spread).T


def true(pairs):
    return (pairs["source"] % 2 == 0) & (pairs["target"] == pairs["source"] + 1)


@pytest.mark.parametrize(("species", "gradients"), [(30, 0), (30, 1), (30, 2), (340, 1)])
def test_the_gradients_and_the_edges_beneath_them_are_found(species, gradients):
    counts, truth = paired(2000, species, gradients)
    result = quadrat.partial_correlate(quadrat.correlate(counts))
    loadings, edges = result.species.filter(like="gradient_").to_numpy(), result.pairs.query("selected")
    assert result.gradients == gradients and np.abs(loadings @ loadings.T - truth @ truth.T).mean() < 0.04
    assert true(edges).sum() == species // 2 and true(edges).mean() > 0.8
    assert edges["estimate"][true(edges)].mean() == pytest.approx(0.6, abs=0.05)


def test_hidden_0_keeps_the_gradient_and_says_that_another_network_fits():
    result = quadrat.partial_correlate(quadrat.correlate(paired(2000, 30, 1)[0]), hidden=0)
    assert result.gradients == 0 and true(result.pairs.query("selected")).mean() < 0.6
    assert "hidden: 1" in result.summary().cautions[0]


def test_a_short_questionnaire_keeps_its_network():
    pairwise = quadrat.correlate(paired(2000, 12, 1)[0])
    kept, asked = quadrat.partial_correlate(pairwise), quadrat.partial_correlate(pairwise, hidden=1)
    assert (kept.gradients, asked.gradients) == (0, 1) and "short questionnaire" in kept.summary().cautions[0]


def test_the_edges_of_hubs_are_found():
    partial = np.zeros((30, 30))
    for hub in (0, 10, 20):
        partial[hub, hub + 1 : hub + 10] = 0.28
    covariance = np.linalg.inv(np.eye(30) - partial - partial.T)
    surveys = (
        np.random.default_rng(seed).multivariate_normal(np.zeros(30), covariance, 400) > 0.6 for seed in range(8)
    )
    edges = pd.concat(
        quadrat.partial_correlate(quadrat.correlate(pd.DataFrame(own))).pairs.query("selected") for own in surveys
    )
    real = partial[edges["source"], edges["target"]] > 0
    assert real.mean() > 0.9 and real.sum() > 0.7 * 8 * 27


def test_the_order_of_the_species_does_not_matter():
    counts = paired(500, 30, 2)[0]
    forward, backward = (
        quadrat.partial_correlate(quadrat.correlate(own)).matrix for own in (counts, counts.iloc[:, ::-1])
    )
    np.testing.assert_allclose(forward, backward.iloc[::-1, ::-1], atol=1e-6)


def test_impossible_numbers_of_gradients_are_refused():
    pairwise = quadrat.correlate(paired(100, 4, 1)[0])
    with pytest.raises(quadrat.QuadratError, match="at most 1 gradients"):
        quadrat.partial_correlate(pairwise, hidden=2)
    with pytest.raises(quadrat.QuadratError, match="Only method auto"):
        quadrat.partial_correlate(pairwise, method="full", hidden=1)
