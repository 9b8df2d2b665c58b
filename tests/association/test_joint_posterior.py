"""The sampler against posteriors that are known in another way."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import quadrat
from quadrat.association.joint.chains import Occurrences
from quadrat.config.association import JointSettings


def both_below(h, k, rho):
    """The bivariate normal distribution function, by Owen's T."""
    root = np.sqrt(1 - rho**2)
    tails = special.owens_t(h, (k - rho * h) / (h * root)) + special.owens_t(k, (h - rho * k) / (k * root))
    return np.clip((special.ndtr(h) + special.ndtr(k)) / 2 - tails - (h * k < 0) / 2, 0, 1)


@pytest.mark.parametrize(
    "cells", [(12, 5, 8, 25, 0, 0), (0, 3, 6, 40, 0, 0), (9, 0, 0, 11, 0, 0), (2, 1, 1, 2, 9, 1)], ids=str
)
def test_two_species_match_quadrature(cells):
    rows = [(1, 1), (1, 0), (0, 1), (0, 0), (1, np.nan), (np.nan, 0)]
    counts = pd.DataFrame(np.repeat(rows, cells, axis=0), columns=["a", "b"])
    edges, grid = -np.cos(np.linspace(0, np.pi, 61)), np.arange(-3.475, 2, 0.05)
    a, b, rho = np.meshgrid(grid, grid, (edges[1:] + edges[:-1]) / 2, indexing="ij", sparse=True)
    # The intercepts' sum and difference are independent normals, given the half-normal spread.
    spread = np.arange(0.0125, 4, 0.025)
    prior = stats.norm.pdf(a + b, 0, np.sqrt(25 + 2 * spread**2)) * stats.halfnorm.pdf(spread)
    prior = (prior * np.diff(special.ndtr([(a - b + d) / (2**0.5 * spread) for d in (-0.025, 0.025)]), axis=0)[0]).sum(
        2
    )
    both, first, second = both_below(a, b, rho), special.ndtr(a), special.ndtr(b)
    chances = [both, first - both, second - both, 1 - first - second + both, first, 1 - second]
    weight = prior[..., None] * np.diff(edges)
    for chance, cell in zip(chances, cells, strict=True):
        weight = weight * np.maximum(chance, 0) ** cell
    weight /= weight.sum()

    model = quadrat.joint_model(counts, effective_draws=5000, max_draws=50_000)
    below = np.append(0, weight.sum(axis=(0, 1)).cumsum())
    assert stats.kstest(model.draws[:, :, 0, 1].ravel(), lambda r: np.interp(r, edges, below)).statistic < 0.012
    assert model.pairs["estimate"][0] == pytest.approx((weight * rho).sum(), abs=0.008)
    limits = np.interp(model.pairs.loc[0, ["lower", "upper"]].to_numpy(float), edges, below)
    np.testing.assert_allclose(limits, [0.025, 0.975], atol=0.004)
    np.testing.assert_allclose(model.coefficients["estimate"], [(weight * a).sum(), (weight * b).sum()], atol=0.008)


def test_what_the_data_say_nothing_about_keeps_its_prior():
    """No two species are observed at one site, and the covariate is at its mean wherever any is."""
    random, species = np.random.default_rng(1), 4
    counts = pd.DataFrame(np.nan, index=range(2 * species + 2), columns=range(species))
    for j in range(species):
        counts.loc[[2 * j, 2 * j + 1], j] = [1, 0]
    occurrences = Occurrences.of(counts, pd.DataFrame({"x": [0] * 2 * species + [-1, 1]}), "~ x")
    traces = np.hstack(
        [
            chain.traces
            for chain in occurrences.sample(JointSettings(effective_draws=10_000, max_draws=30_000), 1, [0, 1], None)
        ]
    )
    for trace in traces[:6]:
        assert stats.kstest(trace, stats.uniform(-1, 2).cdf).statistic < 0.015
    for trace in traces[6:12]:
        assert stats.kstest(trace, stats.beta(species / 2, species / 2, -1, 2).cdf).statistic < 0.015
    slopes = random.normal(random.normal(0, 2.5, 10**5), abs(random.normal(size=10**5)), (2, 10**5))
    assert stats.ks_2samp(traces[13], slopes[0]).statistic < 0.02
    assert stats.ks_2samp(traces[13] - traces[15], slopes[0] - slopes[1]).statistic < 0.02


def test_the_truth_has_a_uniform_rank_in_surveys_drawn_from_the_prior():
    random, ranks = np.random.default_rng(2), []
    sites = pd.DataFrame({"x": stats.zscore(np.arange(25.0))})
    while len(ranks) < 300:
        covariance = stats.invwishart(4, np.eye(3)).rvs(random_state=random)
        correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        coefficients = random.normal(random.normal(0, 2.5, 2), abs(random.normal(size=2)), (3, 2))
        means = coefficients[:, 0] + np.outer(sites["x"], coefficients[:, 1])
        counts = pd.DataFrame(means + random.multivariate_normal(np.zeros(3), correlation, 25) > 0)
        if counts.any().all() and not counts.all().any():
            (chain,) = Occurrences.of(counts, sites, "~ x").sample(
                JointSettings(effective_draws=100, max_draws=1000), len(ranks), [0], 1
            )
            truth = np.append(correlation[np.triu_indices(3, 1)], coefficients)
            ranks.append((np.delete(chain.traces, [3, 4, 5], axis=0) < truth[:, None]).mean(axis=1))
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.002
    assert np.mean(abs(np.array(ranks) - 0.5) < 0.475) == pytest.approx(0.95, abs=0.02)
