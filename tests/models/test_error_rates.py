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


@pytest.mark.parametrize("design", [*DEPENDENT, small_patchy_group])
def test_no_effect_is_seldom_found(design):
    assert findings(design, SURVEYS) <= stats.binom.ppf(0.995, SURVEYS, 0.05)


@pytest.mark.parametrize("design", DEPENDENT)
def test_the_same_surveys_mislead_a_test_that_ignores_the_sampling(design):
    assert findings(design, 10, blocks="none") >= 5


@pytest.mark.parametrize("design", DEPENDENT)
def test_a_real_effect_is_found(design):
    assert findings(design, 10, effect=0.8) >= 8


@pytest.mark.parametrize("design", [*DEPENDENT, twelve_sites])
def test_intervals_cover_the_truth(design):
    def covered(seed):
        last = fitted(design, seed, 0.3).coefficients.groupby("species").last()
        truth = np.resize([0.3, -0.3], SPECIES)
        return (last.lower <= truth) & (truth <= last.upper)

    assert 0.91 <= np.mean([covered(seed) for seed in range(100)]) <= 0.985
