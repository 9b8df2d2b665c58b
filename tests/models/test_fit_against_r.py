"""One mite, y = ONOV, on ~ water + topography. Each statistic is that of water after topography.

R takes the cores to be independent, so the fits here are told to.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quadrat

FORMULA = "~ water + topography"
SMALL_SAMPLE = np.sqrt(70 / 67)
"""A negative binomial's standard error over MASS's, with 70 cores and 3 coefficients."""
VALUES = {
    "y": lambda y: y,
    "y > 9": lambda y: (y > 9).astype(int),
    "k": lambda y: np.minimum(y // 6, 5),
    "sqrt(y) - 2": lambda y: np.sqrt(y) - 2,
    "sqrt(y) + 0.5": lambda y: np.sqrt(y) + 0.5,
    "y^1.1 / 7": lambda y: y**1.1 / 7,
}
# The log-likelihood, the likelihood ratio, and water's estimate and standard error.
CASES = [
    # MASS::glm.nb
    ("y", {"family": "negative_binomial"}, [-248.206301, 28.10770491, -0.004413274256, 0.0007650512915 * SMALL_SAMPLE]),
    # glm(family = poisson)
    ("y", {"family": "poisson"}, [-434.8343021, 237.6825547, -0.003781508452, 0.000250242259]),
    # glm(family = binomial(link))
    ("y > 9", {}, [-34.91692283, 12.08687641, -0.008583745141, 0.002879663202]),
    ("y > 9", {"link": "probit"}, [-34.80623154, 12.30825901, -0.005242723236, 0.001615108491]),
    ("y > 9", {"link": "cloglog"}, [-35.60310382, 10.71451445, -0.005803013271, 0.001791562019]),
    # glm(cbind(k, 5 - k) ~ ., family = binomial(link))
    ("k", {"trials": 5}, [-113.4037939, 42.84704509, -0.006961923962, 0.001178735271]),
    ("k", {"trials": 5, "link": "probit"}, [-113.0724788, 43.50967536, -0.004136112827, 0.0006705792726]),
    ("k", {"trials": 5, "link": "cloglog"}, [-113.5475992, 42.55943454, -0.005159294295, 0.0008135576525]),
    # ordinal::clm(factor(k) ~ ., link = link)
    ("k", {"family": "ordinal"}, [-95.99026009, 20.9422141, -0.008539657114, 0.002035868302]),
    ("k", {"family": "ordinal", "link": "probit"}, [-95.51157333, 21.33305651, -0.005260297019, 0.001186562345]),
    ("k", {"family": "ordinal", "link": "cloglog"}, [-93.59538835, 25.14376933, -0.006058198528, 0.001280798866]),
    # lm
    ("sqrt(y) - 2", {}, [-125.6729842, 29.69957102, -0.008260687165, 0.001388228155]),
    # glm(family = Gamma("log")), with dgamma at MASS::gamma.shape
    ("sqrt(y) + 0.5", {}, [-133.2161149, 26.56431901, -0.002593409471]),
]


def fitted(mites, values, formula=FORMULA, **settings):
    counts, sites = mites
    return quadrat.fit(VALUES[values](counts[["ONOV"]]), sites, formula, blocks="none", **settings)


@pytest.mark.parametrize(("values", "settings", "expected"), CASES)
def test_likelihood_statistic_and_coefficient(mites, values, settings, expected):
    model = fitted(mites, values, **settings)
    water = model.coefficients.set_index("term").loc["water"]
    statistic = quadrat.community_test(model, 1).terms.statistic[0]
    found = [model.species.log_likelihood[0], statistic, water.estimate, water.std_error]
    assert found[: len(expected)] == pytest.approx(expected, rel=2e-6)


def test_tweedie(mites):
    # optimize() over the power and dispersion of tweedie::dtweedie, at glm(family = statmod::tweedie(power, 0))
    model = fitted(mites, "y^1.1 / 7")
    found = model.species.loc[0, ["power", "log_likelihood", "dispersion"]].tolist()
    assert found == pytest.approx([1.385753407, -146.6870462, 1.174026984], abs=2e-5)
    # The fall in deviance over the dispersion, both at the null model's estimates.
    assert quadrat.community_test(model, 1).terms.statistic[0] == pytest.approx(23.80931442, rel=1e-4)
    # qnorm(tweedie::ptweedie(y[1:3], ...))
    assert model.intervals()[1][:3, 0] == pytest.approx([-1.614761427, 0.7588540567, -0.330944551], abs=1e-4)


def test_theta_thresholds_and_t_intervals(mites):
    assert fitted(mites, "y").species.theta[0] == pytest.approx(1.909725377)
    thresholds = fitted(mites, "k", family="ordinal").species.filter(like="threshold").iloc[0]
    assert thresholds.tolist() == pytest.approx([-4.477511935, -2.927400067, -1.853414354, -1.451557279, -0.8380660984])
    # confint(lm(...))["water", ]
    bounds = fitted(mites, "sqrt(y) - 2").coefficients.loc[1, ["lower", "upper"]]
    assert bounds.tolist() == pytest.approx([-0.01103160216, -0.00548977217])


def test_score_statistic(mites):
    # statmod::glm.scoretest(glm(y ~ topography, negative.binomial(theta)), water, 1)^2
    assert quadrat.community_test(fitted(mites, "y"), 1, statistic="score").terms.statistic[0] == pytest.approx(
        21.16892869
    )


def test_share_of_deviance(mites):
    # (deviance(smaller) - deviance(larger)) / larger$null.deviance
    share = quadrat.community_test(fitted(mites, "y", family="poisson"), 1).terms.deviance_share[0]
    assert share == pytest.approx(0.2073091128)


def test_prediction(mites):
    # exp(fit + c(0, -1, 1) * qnorm(0.975) * se.fit) from predict(glm.nb(...), se.fit = TRUE)
    row = fitted(mites, "y").predict(pd.DataFrame({"water": [300], "topography": ["Hummock"]})).iloc[0]
    estimate, lower, upper = 33.39494678, 24.94865297, 44.70070876
    wider = SMALL_SAMPLE * stats.t.ppf(0.975, 67) / stats.norm.ppf(0.975)
    expected = [estimate * (end / estimate) ** wider for end in (estimate, lower, upper)]
    assert [row.estimate, row.lower, row.upper] == pytest.approx(expected)
