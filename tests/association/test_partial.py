from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from latent_surveys import chain, neighbours
from threadpoolctl import threadpool_limits

import quadrat
from quadrat import QuadratError, _core
from quadrat.base.runtime import Task

METHODS = ["auto", "full", "ebic_glasso"]


def presences(sites, species, strength, seed=1):
    return (chain(sites, species, strength, seed)[0] > np.linspace(0.1, 1.2, species)).astype(float)


def test_ebic_glasso_agrees_with_qgraph():
    # R <- the matrix with these values below its diagonal; qgraph::EBICglasso(R, 300, returnAllResults = TRUE)
    correlations = [0.5, 0.3, 0.1, 0.05, 0.45, 0.2, 0.1, 0.4, 0.15, -0.3]
    expected = [0.416770, 0.085491, 0, 0, 0.307458, 0.030380, 0.035271, 0.395555, 0.236856, -0.366015]
    pairwise = quadrat.correlate(presences(300, 5, 0))
    pairwise.estimates.estimate[:] = correlations
    result = quadrat.partial_correlate(pairwise, method="ebic_glasso")
    np.testing.assert_allclose(result.pairs["estimate"], expected, atol=1e-4)
    assert result.pairs["selected"].tolist() == [value != 0 for value in expected]
    (chosen,) = result.path[result.path["chosen"]].itertuples()
    assert (len(result.path), chosen.edges) == (100, 8)
    assert (chosen.penalty, chosen.ebic) == pytest.approx((0.016758013, 1304.0001), rel=1e-5)


@settings(max_examples=30)
@given(st.integers(2, 25), st.integers(0, 1000))
def test_the_weighted_lasso_meets_its_optimality_conditions_on_any_matrix(size, seed):
    random = np.random.default_rng(seed)
    target, penalties = (np.triu(random.uniform(*ends, (size, size)), 1) for ends in ((-0.9, 0.9), (0.02, 0.6)))
    target, penalties = target + target.T + np.eye(size), penalties + penalties.T
    found = _core.latent.weighted_glasso(target, penalties, Task("", 1))
    precision, ridge = found["precision"], found["ridge"]
    gradient = np.linalg.inv(precision) - target - ridge * np.eye(size)
    assert np.linalg.eigvalsh(precision)[0] > 0 and (np.abs(gradient) <= penalties + 1e-5).all()
    np.testing.assert_allclose(gradient[precision != 0], (penalties * np.sign(precision))[precision != 0], atol=1e-5)


def test_the_lasso_converges_when_all_species_share_one_factor():
    correlations = 0.9 + 0.1 * np.eye(120)
    found = _core.latent.weighted_glasso(correlations, np.full((120, 120), 0.01), Task("", 1))
    np.testing.assert_allclose(found["precision"], np.linalg.inv(0.89 + 0.11 * np.eye(120)), atol=1e-4)


def test_ebic_counts_observations_and_not_rows():
    values = chain(100, 10, 0.4, seed=1)[0]
    halves = pd.concat([values.iloc[:, :5], values.iloc[:, 5:]], ignore_index=True)
    whole, padded = (
        quadrat.partial_correlate(quadrat.correlate(own), method="ebic_glasso")
        for own in (values, values.reindex(range(1000)))
    )
    pd.testing.assert_frame_equal(whole.pairs, padded.pairs)
    assert quadrat.correlate(halves).estimates.observations == 100


def test_a_lone_pair_keeps_its_pairwise_result():
    pairwise = quadrat.correlate(presences(3000, 2, 0.3))
    columns = ["estimate", "lower", "upper"]
    np.testing.assert_allclose(quadrat.partial_correlate(pairwise).pairs[columns], pairwise.pairs[columns], atol=1e-3)


def test_measurements_get_the_errors_of_normal_theory():
    values, correlation = chain(20_000, 6, 0.4, seed=1)
    result = quadrat.partial_correlate(quadrat.correlate(values))
    edges = result.pairs[neighbours(result.pairs)]
    np.testing.assert_allclose(edges["estimate"], 0.4, atol=0.02)
    np.testing.assert_allclose(edges["upper"] - edges["lower"], 3.92 * (1 - 0.4**2) / np.sqrt(20_000), rtol=0.15)
    np.testing.assert_allclose(
        result.species["predictability"], 1 - 1 / np.linalg.inv(correlation).diagonal(), atol=0.02
    )


def test_full_is_the_correlation_of_regression_residuals():
    pairwise = quadrat.correlate(presences(1000, 3, 0.4))
    ab, ac, bc = pairwise.pairs["estimate"]
    result = quadrat.partial_correlate(pairwise, method="full")
    assert result.matrix.iat[0, 1] == pytest.approx((ab - ac * bc) / np.sqrt((1 - ac**2) * (1 - bc**2)))
    assert result.summary().cautions == []


def test_full_repairs_an_indefinite_matrix_and_says_by_how_much():
    pairwise = quadrat.correlate(presences(40, 60, 0))
    assert np.linalg.eigvalsh(pairwise.matrix)[0] < -1
    result = quadrat.partial_correlate(pairwise, method="full")
    assert np.linalg.cond(2 * np.eye(60) - result.matrix) < 20
    assert result.pairs["selected"].sum() <= 1
    assert f"shrunk by {result.adjustments.shrinkage:.0%}" in result.summary().cautions[0]


def test_independent_species_give_empty_networks():
    found = [quadrat.correlate(presences(500, 20, 0, seed)) for seed in range(100)]
    assert sum(not pairwise.pairs["selected"].any() for pairwise in found) >= 90
    assert sum(not quadrat.partial_correlate(pairwise).pairs["selected"].any() for pairwise in found) >= 90


@pytest.mark.parametrize("method", ["auto", "full"])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_chain_is_found_with_few_false_edges_and_honest_intervals(method, missing):
    surveys = (presences(2000, 20, 0.3, seed) for seed in range(40))
    surveys = (counts.mask(np.random.default_rng(99).random(counts.shape) < missing) for counts in surveys)
    pairs = pd.concat(quadrat.partial_correlate(quadrat.correlate(counts), method=method).pairs for counts in surveys)
    true = neighbours(pairs)
    covered = (pairs["lower"] <= 0.3 * true) & (0.3 * true <= pairs["upper"])
    assert true[pairs["selected"]].mean() > 0.9 and pairs["selected"][true].mean() > 0.7
    assert 0.92 < covered.mean() < 0.98 and 0.92 < covered[true].mean() < 0.98


def test_strong_neighbours_do_not_leak_into_false_edges_in_a_small_survey():
    surveys = ((chain(200, 10, 0.45, seed)[0] > np.linspace(0, 1.2, 10)).astype(int) for seed in range(150))
    pairs = pd.concat(quadrat.partial_correlate(quadrat.correlate(counts)).pairs for counts in surveys)
    true = neighbours(pairs)
    assert true[pairs["selected"]].mean() > 0.93
    assert ((pairs["lower"] <= 0) & (pairs["upper"] >= 0))[~true].mean() > 0.93


def test_correlations_that_no_normal_model_fits_bring_a_caution():
    pairwise = quadrat.correlate(presences(600, 12, 0))
    for values in pairwise.estimates[:3]:
        values -= 0.35
    assert "no latent normal model fits" in " ".join(quadrat.partial_correlate(pairwise).summary().cautions)


def test_indirect_associations_in_a_tiny_survey_seldom_become_edges():
    draws = np.random.default_rng(1).standard_normal((50, 30, 13))
    networks = (quadrat.partial_correlate(quadrat.correlate(pd.DataFrame(z[:, :1] + z > 0))).pairs for z in draws)
    assert sum(pairs["selected"][pairs["source"] > 0].any() for pairs in networks) <= 8


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_species_is_left_out_and_changes_nothing(method):
    counts = presences(400, 5, 0.4)
    plain = quadrat.partial_correlate(quadrat.correlate(counts), method=method).matrix
    counts.insert(2, 99, 1)
    result = quadrat.partial_correlate(quadrat.correlate(counts), method=method)
    pd.testing.assert_frame_equal(result.matrix.drop(index=99, columns=99), plain, check_index_type=False)
    assert result.matrix[99].drop(99).isna().all()
    assert any("left out" in caution for caution in result.summary().cautions)


@pytest.mark.parametrize("method", METHODS)
def test_a_pair_never_observed_together_is_not_taken_as_uncorrelated(method):
    counts = presences(40_000, 3, 0.55)
    counts.iloc[::2, 0] = counts.iloc[1::2, 2] = np.nan
    estimates = quadrat.partial_correlate(quadrat.correlate(counts), method=method).pairs["estimate"]
    np.testing.assert_allclose(estimates, [0.55, np.nan, 0.55], atol=0.04)


@settings(max_examples=40)
@given(st.integers(1, 40), st.integers(1, 12), st.sampled_from([0, 0.5]), st.sampled_from(METHODS), st.integers(0, 99))
def test_any_small_survey_gives_a_network_and_a_summary(sites, species, missing, method, seed):
    counts = presences(sites, species, 0.45, seed).assign(twin=lambda counts: counts[0]).rename(columns=str)
    pairwise = quadrat.correlate(counts.mask(np.random.default_rng(seed).random(counts.shape) < missing))
    result = quadrat.partial_correlate(pairwise, method=method)
    assert result.pairs["estimate"].isna().equals(pairwise.pairs["estimate"].isna())
    assert not (result.pairs["estimate"].abs() > 1).any()
    assert not ((result.pairs["lower"] > result.pairs["estimate"]) | (result.pairs["upper"] > 1)).any()
    assert result.summary().findings and pairwise.summary().findings


@pytest.mark.parametrize(("method", "species"), [("auto", 200), ("full", 200), ("ebic_glasso", 30)])
def test_threads_do_not_change_a_byte(method, species):
    pairwise, results = quadrat.correlate(presences(300, species, 0.4)), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            results.append(quadrat.partial_correlate(pairwise, method=method, threads=threads).pairs)
    pd.testing.assert_frame_equal(*results, check_exact=True)


def test_many_rare_species_bring_advice():
    counts = (chain(1000, 10, 0, seed=1)[0] > np.repeat([0, 2.7], 5)).astype(int)
    assert "survey.min_sites: 10" in quadrat.partial_correlate(quadrat.correlate(counts)).summary().cautions[-1]


def test_bad_arguments_are_refused():
    pairwise = quadrat.correlate(presences(50, 3, 0))
    with pytest.raises(QuadratError, match="result of correlate"):
        quadrat.partial_correlate(pairwise.matrix)
    with pytest.raises(QuadratError, match="ebic_glasso"):
        quadrat.partial_correlate(pairwise, method="EBICglasso")
    with pytest.raises(QuadratError, match="limited to 1,500"):
        quadrat.partial_correlate(
            replace(pairwise, species=pd.DataFrame({"species": range(1501)})), method="ebic_glasso"
        )


def test_nearly_identical_species_do_not_get_tiny_intervals():
    random = np.random.default_rng(0)
    counts = pd.DataFrame(np.digitize(random.normal(size=(30, 1)) + 0.2 * random.normal(size=(30, 12)), [0, 0.5, 1]))
    pairs = quadrat.partial_correlate(quadrat.correlate(counts, measure="polychoric")).pairs
    # Fully observed values would give a width of 3.92 (1 - r^2) / sqrt(n), and no r here is near 0.7.
    assert (pairs.upper - pairs.lower).min() > 3.92 * (1 - 0.7**2) / np.sqrt(30)


def test_a_copied_species_is_named():
    counts = chain(200, 4, 0.4, seed=1)[0] > 0
    cautions = quadrat.partial_correlate(quadrat.correlate(counts.assign(copy=counts[1]))).summary().cautions
    assert any("'1 and copy'" in caution for caution in cautions)


def test_intervals_allow_for_neighbours_that_were_too_weak_to_choose():
    guilds = np.kron(np.eye(8), np.ones((4, 4))) - np.eye(32)
    root = np.linalg.cholesky(np.linalg.inv(np.eye(32) - 0.267 * guilds))
    true, covered = guilds[np.triu_indices(32, 1)] > 0, []
    for seed in range(12):
        values = pd.DataFrame(np.random.default_rng(seed).standard_normal((120, 32)) @ root.T)
        pairs = quadrat.partial_correlate(quadrat.correlate(values), hidden=0).pairs[true]
        covered.append((pairs["lower"] <= 0.267) & (pairs["upper"] >= 0.267))
    assert np.mean(covered) > 0.88
