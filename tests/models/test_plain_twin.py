"""The permutation test, written slowly and plainly with SciPy, against the core's."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import quadrat

SITES, RESAMPLES = 24, 19
DENSITIES = {
    "poisson": lambda y, eta, _: stats.poisson.logpmf(y, np.exp(eta)),
    "negative_binomial": lambda y, eta, ln_theta: stats.nbinom.logpmf(
        y, np.exp(ln_theta), special.expit(ln_theta - eta)
    ),
    "binomial": lambda y, eta, _: stats.bernoulli.logpmf(y, special.expit(eta)),
    "gamma": lambda y, eta, ln_shape: stats.gamma.logpdf(y, np.exp(ln_shape), scale=np.exp(eta - ln_shape)),
    "gaussian": lambda y, eta, ln_spread: stats.norm.logpdf(y, eta, np.exp(ln_spread)),
}


def log_likelihood(family, y, design):
    def loss(point):
        return -DENSITIES[family](y, design @ point[:-1], point[-1]).sum()

    bounds = [(-20, 20)] * design.shape[1] + [(-5, 12)]
    return -optimize.minimize(loss, np.zeros(len(bounds)), bounds=bounds, tol=1e-11).fun


@pytest.mark.parametrize("family", DENSITIES)
def test_the_core_counts_the_same_resamples(simulated, family):
    counts, sites = simulated(family, sites=SITES, species=3, effect=0.1)
    orders = np.random.default_rng(1).permuted(np.tile(np.arange(SITES), (RESAMPLES, 1)), axis=1)
    null = np.column_stack([np.ones(SITES), sites.z])
    residual = sites.x.to_numpy() - null @ np.linalg.lstsq(null, sites.x)[0]

    def statistics(column):
        return np.array([2 * log_likelihood(family, y, np.column_stack([null, column])) for y in counts.T.to_numpy()])

    smaller = np.array([2 * log_likelihood(family, y, null) for y in counts.T.to_numpy()])
    observed = statistics(residual) - smaller
    resampled = np.array([statistics(residual[order]) - smaller for order in orders])
    ranked = np.argsort(-observed)
    steps = [(resampled[:, ranked[rank:]].max(axis=1) >= observed[ranked[rank]]).sum() for rank in range(3)]

    result = quadrat.community_test(
        quadrat.fit(counts, sites, "~ z + x", family), permutations=pd.DataFrame(orders + 1)
    )
    ours, term = result.species.query("term == 'x'"), result.terms.iloc[1]
    assert ours.statistic.tolist() == pytest.approx(observed, abs=1e-3)
    assert (ours.p_value * 20).tolist() == pytest.approx(1 + (resampled >= observed).sum(axis=0))
    assert (ours.p_stepdown.iloc[ranked] * 20).tolist() == pytest.approx(1 + np.maximum.accumulate(steps))
    assert term.p_value * 20 == pytest.approx(1 + (resampled.sum(axis=1) >= observed.sum() / term.correction).sum())
