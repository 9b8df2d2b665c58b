"""False findings, power and coverage, on surveys whose truth is known and is not the fitted model.

The surveys are few, so these catch a method that has broken. `benchmarks/error_rates.py` measures the rates.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quadrat

SPECIES, SURVEYS = 12, 60


def smooth(random, points, columns):
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    return np.linalg.cholesky(np.exp(-4 * distances / np.ptp(points))) @ random.normal(size=(len(points), columns))


def unequal_plots(random):
    plot = np.repeat(np.arange(14), random.integers(1, 9, 14))
    sites = pd.DataFrame({"plot": plot, "x": plot % 2})
    return sites, random.normal(0, 0.8, (14, SPECIES))[plot], "~ x", {"blocks": "plot"}


def gradient_between_plots(random):
    plot = np.arange(64) // 4
    sites = pd.DataFrame({"plot": plot, "x": random.normal(size=16)[plot] + random.normal(0, 0.2, 64)})
    return sites, random.normal(0, 0.8, (16, SPECIES))[plot], "~ x", {"blocks": "plot"}


def treatment_by_time(random):
    plot, after = np.arange(96) // 6, np.arange(96) // 3 % 2
    sites = pd.DataFrame({"plot": plot, "mown": plot % 2, "after": after, "x": plot % 2 * after})
    noise = random.normal(0, 0.5, (16, SPECIES))[plot] + random.normal(0, 0.6, (32, SPECIES))[2 * plot + after]
    return sites, noise, "~ mown * after", {"blocks": "plot"}


def patchy_covariate(random):
    points = random.random((70, 2))
    sites = pd.DataFrame(points, columns=["east", "north"]).assign(x=smooth(random, points, 1))
    return sites, 0.8 * smooth(random, points, SPECIES), "~ x", {"coordinates": ["east", "north"]}


def covariate_in_a_series(random):
    days = np.arange(60.0)[:, None]
    sites = pd.DataFrame({"day": days[:, 0], "x": smooth(random, days, 1)[:, 0]})
    return sites, 0.8 * smooth(random, days, SPECIES), "~ x", {"series": "day"}


def small_patchy_group(random):
    sites = pd.DataFrame({"x": 1 * (np.arange(48) < 12)})
    theta = np.where(sites[["x"]], 0.7, 8)
    return sites, np.log(random.gamma(theta, 1 / theta, (48, SPECIES))), "~ x", {}


def twelve_sites(random):
    sites = pd.DataFrame({"x": np.arange(12) % 2})
    return sites, np.log(random.gamma(2, 1 / 2, (12, SPECIES))), "~ x", {}


def gauges_in_each_plot(random):
    plot, year = np.divmod(np.arange(120), 10)
    sites = pd.DataFrame({"plot": plot, "year": year, "x": random.normal(size=10)[year] + random.normal(0, 0.6, 120)})
    noise = random.normal(0, 0.5, (12, SPECIES))[plot] + random.normal(0, 0.6, (10, SPECIES))[year]
    return sites, noise, "~ x", {"blocks": "plot"}


def three_patchy_sites(random):
    sites = pd.DataFrame({"x": 1 * (np.arange(23) < 3)})
    theta = np.where(sites[["x"]], 0.7, 3)
    return sites, np.log(random.gamma(theta, 1 / theta, (23, SPECIES))), "~ x", {}


def very_patchy_plots(random):
    plot = np.arange(50) // 5
    sites = pd.DataFrame({"plot": plot, "x": plot % 2})
    return sites, random.normal(-2, 2.5, (10, SPECIES))[plot], "~ x", {"blocks": "plot"}


DEPENDENT = [unequal_plots, gradient_between_plots, treatment_by_time, patchy_covariate, covariate_in_a_series]


def fitted(design, seed, effect=0.0, **overruled):
    """Every other species rises with `x` by `effect`, and the rest fall by it."""
    random = np.random.default_rng(seed)
    sites, noise, formula, sampling = design(random)
    counts = random.poisson(np.exp(1.8 + noise + np.outer(sites.x, np.resize([effect, -effect], SPECIES))))
    return quadrat.fit(pd.DataFrame(counts), sites, formula, "negative_binomial", threads=1, **overruled or sampling)


def findings(design, surveys, **keywords):
    tests = (quadrat.community_test(fitted(design, seed, **keywords), 99, seed=seed) for seed in range(surveys))
    return sum(test.terms.p_value.iloc[-1] <= 0.05 for test in tests)


@pytest.mark.parametrize("design", [*DEPENDENT, small_patchy_group, three_patchy_sites, gauges_in_each_plot])
def test_no_effect_is_seldom_found(design):
    assert findings(design, SURVEYS) <= stats.binom.ppf(0.995, SURVEYS, 0.05)


@pytest.mark.parametrize("design", DEPENDENT)
def test_the_same_surveys_mislead_a_test_that_ignores_the_sampling(design):
    assert findings(design, 10, blocks="none") >= 5


@pytest.mark.parametrize("design", DEPENDENT)
def test_a_real_effect_is_found(design):
    assert findings(design, 10, effect=0.8) >= 8


@pytest.mark.parametrize("design", [*DEPENDENT, twelve_sites, small_patchy_group, very_patchy_plots])
def test_intervals_cover_the_truth(design):
    def covered(seed):
        last = fitted(design, seed, 0.3).coefficients.groupby("species").last(skipna=False)
        truth = np.resize([0.3, -0.3], SPECIES)
        return ((last.lower <= truth) & (truth <= last.upper))[last.lower.notna()].mean()

    assert 0.91 <= np.mean([covered(seed) for seed in range(100)]) <= 0.985


def test_a_collapse_at_a_few_polluted_sites_is_found():
    random, x = np.random.default_rng(0), np.r_[np.linspace(0, 0.3, 16), 2, 2, 2.8, 3]
    counts = random.poisson(20 * random.gamma(0.5, 2, (20, SPECIES)) * np.exp(-2 * x)[:, None])
    model = quadrat.fit(pd.DataFrame(counts), pd.DataFrame({"x": x}), "~ x")
    assert quadrat.community_test(model, 999).terms.p_value[0] < 0.02


def test_an_interaction_of_many_species_is_not_found_through_the_links_curvature():
    sites = pd.DataFrame({"a": np.arange(16) % 2, "b": np.arange(16) // 2 % 2})

    def p_value(seed):
        random = np.random.default_rng(seed)
        mean = np.exp(1 + sites.to_numpy() @ random.normal(0, 0.8, (2, 400)))
        model = quadrat.fit(pd.DataFrame(random.negative_binomial(2, 2 / (2 + mean))), sites, "~ a * b")
        return quadrat.community_test(model, 39, seed=seed).terms.p_value.iloc[-1]

    assert 0.35 < np.mean([p_value(seed) for seed in range(30)]) < 0.7


def test_the_errors_in_the_totals_of_sparse_reads_are_no_evidence():
    sites = pd.DataFrame({"group": np.arange(40) % 2})

    def p_value(seed):
        random = np.random.default_rng(seed)
        shares = np.exp(random.normal(0, 1.5, 60) + random.normal(0, 3, (40, 60)))
        reads = random.multinomial(4000 // (1 + sites.group), shares / shares.sum(axis=1, keepdims=True))
        model = quadrat.fit(pd.DataFrame(reads), sites, "~ group", relative=True)
        return quadrat.community_test(model, 39, seed=seed).terms.p_value[0]

    assert 0.38 < np.mean([p_value(seed) for seed in range(40)]) < 0.65
