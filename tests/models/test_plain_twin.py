"""The score statistic and its resamples, written slowly and plainly with NumPy and SciPy, against the core's."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import quadrat

TIE = 1e-4
DENSITIES = {
    "poisson": lambda y, eta, _: stats.poisson.logpmf(y, np.exp(eta)),
    "negative_binomial": lambda y, eta, ln_theta: stats.nbinom.logpmf(
        y, np.exp(ln_theta), special.expit(ln_theta - eta)
    ),
    "binomial": lambda y, eta, _: stats.bernoulli.logpmf(y, special.expit(eta)),
    "gamma": lambda y, eta, ln_shape: stats.gamma.logpdf(y, np.exp(ln_shape), scale=np.exp(eta - ln_shape)),
    "gaussian": lambda y, eta, ln_spread: stats.norm.logpdf(y, eta, np.exp(ln_spread)),
}
# The mean, its derivative in eta, and the variance.
MOMENTS = {
    "poisson": lambda eta, _: (np.exp(eta),) * 3,
    "negative_binomial": lambda eta, ln_theta: (np.exp(eta), np.exp(eta), np.exp(eta) + np.exp(2 * eta - ln_theta)),
    "binomial": lambda eta, _: (special.expit(eta), *[special.expit(eta) * special.expit(-eta)] * 2),
    "gamma": lambda eta, ln_shape: (np.exp(eta), np.exp(eta), np.exp(2 * eta - ln_shape)),
    "gaussian": lambda eta, ln_spread: (eta, np.ones_like(eta), np.full_like(eta, np.exp(2 * ln_spread))),
}


def maximum(family, y, design):
    def loss(point):
        return -DENSITIES[family](y, design @ point[:-1], point[-1]).sum()

    bounds = [(-5, 5)] * design.shape[1] + [(-5, 12)]
    return optimize.minimize(loss, np.zeros(len(bounds)), bounds=bounds, tol=1e-12)


def cells(family, counts, null):
    """Species by sites: the scores and the weights under the null model."""
    found = []
    for y in counts.T.to_numpy():
        point = maximum(family, y, null).x
        mean, slope, variance = MOMENTS[family](null @ point[:-1], point[-1])
        found.append([(y - mean) * slope / variance, slope**2 / variance])
    return np.transpose(found, (1, 0, 2))


def residual(values, design):
    return values - design @ np.linalg.lstsq(design, values)[0]


def rao(scores, weights, null, columns):
    """U' I^-1 U of each species, for the null model and these columns together."""
    design = np.column_stack([null, columns])
    pairs = zip(scores @ design, weights, strict=True)
    return np.array([u @ np.linalg.solve(design.T * weight @ design, u) for u, weight in pairs])


def variance_factors(pearson, design):
    """Each species' mean squared residual with the patchy replicates weighed down, and each replicate's patchiness."""
    shares = pearson**2 / (pearson**2).sum(axis=1, keepdims=True)
    logs = np.log((shares.mean(axis=0) * len(design)).clip(0.01))
    fitted = np.exp(logs - residual(logs, design))
    factors = shares @ (fitted.mean() / fitted)
    squares = (1 / factors) @ pearson**2
    return factors, (squares / squares.mean()).clip(0.01)


def flipped(scores, weights, null, versions, patchiness):
    """Each version's statistics, over the mean patchiness of the sites that it rests on."""
    shares = (weights / weights.sum(axis=1, keepdims=True)).sum(axis=0)
    squares = (residual(x * shares**0.5, null * shares[:, None] ** 0.5) ** 2 for x in versions)
    means = (np.average(patchiness, weights=own) for own in squares)
    return np.array([rao(scores, weights, null, x) / mean for x, mean in zip(versions, means, strict=True)])


def discount(family, y, null, versions):
    """The mean statistic of the flips over the observed one's, where the link's curvature makes that the larger."""
    point, step = maximum(family, y, null).x, 1e-5
    (_, slope, variance), (_, next_slope, next_variance) = (
        MOMENTS[family](null @ point[:-1] + nudge, point[-1]) for nudge in (0, step)
    )
    weight = slope**2 / variance
    a = weight * (next_slope / slope - 1) / step
    b = 3 * a - 2 * (next_slope**2 / next_variance - weight) / step
    z = null @ np.linalg.inv(np.linalg.cholesky(null.T * weight @ null)).T
    x = versions - (versions * weight) @ z @ z.T
    added = np.array([((z.T * own * a @ z) * (z.T * own * b @ z)).sum() / 2 for own in x])
    information = x**2 @ weight
    return min((1 + max(added.sum() / information.sum(), 0)) / (1 + max(added[0] / information[0], 0)), 1)


def every_sign(pieces):
    """The first is the observed one. Reversing all the signs changes no statistic, so one piece keeps its own."""
    return np.array([(1, *signs) for signs in product([1, -1], repeat=pieces - 1)])


def assert_same_p_values(result, term, statistics):
    """`statistics` is versions by species, the observed version first."""
    ours, observed = result.species[result.species.term == term], statistics[0] - TIE
    total = statistics[0].sum() - TIE * np.sqrt(len(observed))
    ranked = np.argsort(-observed)
    steps = [np.mean(statistics[:, ranked[k:]].max(axis=1) >= observed[ranked[k]]) for k in range(len(ranked))]
    row = result.terms.set_index("term").loc[term]
    assert row.resamples + 1 == len(statistics)
    assert ours.p_value.tolist() == pytest.approx(np.mean(statistics >= observed, axis=0).tolist())
    assert ours.p_stepdown.iloc[ranked].tolist() == pytest.approx(np.maximum.accumulate(steps).tolist())
    assert row.p_value == pytest.approx(np.mean(statistics.sum(axis=1) >= total))


@pytest.mark.parametrize("family", DENSITIES)
def test_both_reported_statistics(simulated, family):
    counts, sites = simulated(family, sites=24, species=3, effect=0.1)
    null, model = np.column_stack([np.ones(24), sites.z]), quadrat.fit(counts, sites, "~ z + x", family)
    ratios = [
        2 * (maximum(family, y, null).fun - maximum(family, y, np.column_stack([null, sites.x])).fun)
        for y in counts.T.to_numpy()
    ]
    scores = rao(*cells(family, counts, null), null, sites.x)
    for statistic, expected in {"likelihood_ratio": ratios, "score": scores.tolist()}.items():
        ours = quadrat.community_test(model, 1, statistic=statistic).species.query("term == 'x'")
        assert ours.statistic.tolist() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("family", DENSITIES)
def test_given_permutations(simulated, family):
    counts, sites = simulated(family, sites=24, species=3, effect=0.1)
    orders = np.random.default_rng(1).permuted(np.tile(np.arange(24), (99, 1)), axis=1)
    null = np.column_stack([np.ones(24), sites.z])
    term, (scores, weights) = residual(sites.x.to_numpy(), null), cells(family, counts, null)
    factors, _ = variance_factors(scores / np.sqrt(weights), np.column_stack([null, term]))
    statistics = np.array([rao(scores, weights, null, term[order]) for order in [np.arange(24), *orders]])
    model = quadrat.fit(counts, sites, "~ z + x", family)
    assert_same_p_values(
        quadrat.community_test(model, permutations=pd.DataFrame(orders + 1)), "x", statistics / factors
    )


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma", "gaussian"])
@pytest.mark.parametrize("name", ["x", "square"])
def test_sign_flips_of_sites(simulated, family, name):
    counts, sites = simulated(family, sites=10, species=4, effect=0.1)
    sites["square"] = sites.z**2
    null = np.column_stack([np.ones(10), sites.z])
    term, (scores, weights) = residual(sites[name].to_numpy(), null), cells(family, counts, null)
    factors, patchiness = variance_factors(scores / np.sqrt(weights), np.column_stack([null, term]))
    statistics = flipped(scores, weights, null, every_sign(10) * term, patchiness)
    statistics[0] *= [discount(family, y, null, every_sign(10) * term) for y in counts.T.to_numpy()]
    result = quadrat.community_test(quadrat.fit(counts, sites, f"~ z + {name}", family, blocks="none"))
    assert_same_p_values(result, name, statistics / factors)


@pytest.mark.parametrize("family", DENSITIES)
def test_sign_flips_of_whole_plots(simulated, family):
    counts, sites = simulated(family, sites=40, species=4, effect=0.1)
    plot = np.arange(40) // 4
    sites["x"] = np.array([-1.2, -1, -0.7, 0.9, 1.1, 0.8, -0.9, 1.3, -0.4, 0.6])[plot]
    null, members = np.ones((40, 1)), np.eye(10)[plot]
    term, (scores, weights) = residual(sites.x.to_numpy(), null), cells(family, counts, null)
    pearson = residual((scores @ members / np.sqrt(weights @ members)).T, null[::4]).T
    factors, patchiness = variance_factors(pearson, np.column_stack([null, term])[::4])
    statistics = flipped(scores, weights, null, every_sign(10)[:, plot] * term, patchiness[plot])
    result = quadrat.community_test(quadrat.fit(counts, sites, "~ x", family, blocks="plot"))
    assert_same_p_values(result, "x", statistics / factors)


@pytest.mark.parametrize("family", DENSITIES)
def test_two_sites_among_ten_trade_places(simulated, family):
    counts, sites = simulated(family, sites=10, species=4, effect=0.1)
    versions = np.array([np.isin(np.arange(10), two) for two in combinations(range(10), 2)]) - 0.2
    null, sites["x"] = np.ones((10, 1)), versions[0]
    scores, weights = cells(family, counts, null)
    factors, _ = variance_factors(scores / np.sqrt(weights), np.column_stack([null, versions[0]]))
    pearson, statistics = (scores / np.sqrt(weights * factors[:, None])).T, []
    for x in versions:
        left = (residual(pearson, np.column_stack([null, x])) ** 2).sum(axis=1) / (0.9 - x**2 / 1.6)
        statistics.append(rao(scores, weights, null, x) / factors / np.average(left, weights=x**2))
    result = quadrat.community_test(quadrat.fit(counts, sites, "~ x", family, blocks="none"))
    assert_same_p_values(result, "x", np.array(statistics) * (pearson**2).sum(axis=1).mean())


def test_sign_flips_of_the_slopes_inside_plots(simulated):
    counts, sites = simulated("gaussian", sites=40, species=4, effect=0.1)
    plot = np.arange(40) // 4
    null = np.eye(10)[plot]
    term, errors = residual(sites.x.to_numpy(), null), residual(counts.to_numpy(), null).T
    weights = np.ones_like(errors) / errors.var(axis=1, keepdims=True)
    scores = errors * weights
    factors, patchiness = variance_factors(scores / np.sqrt(weights), np.column_stack([np.ones(40), term]))
    statistics = flipped(scores, weights, null, every_sign(10)[:, plot] * term, patchiness)
    result = quadrat.community_test(quadrat.fit(counts, sites, "~ x", "gaussian", blocks="plot"))
    assert_same_p_values(result, "x", statistics / factors)
