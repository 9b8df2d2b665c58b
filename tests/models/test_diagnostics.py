import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quadrat
from quadrat.presentation.figures.style import rendered


def test_residuals_of_a_true_model_are_standard_normal(simulated, family):
    result = quadrat.diagnose(quadrat.fit(*simulated(family, sites=300), "~ z", family))
    assert stats.kstest(result.residuals.residual, "norm").pvalue > 0.05
    assert result.families.adequate[0]
    band = result.envelope
    assert band.residual.between(band.lower, band.upper).mean() > 0.75
    assert not (result.zeros.q_value <= 0.05).any()


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "binomial"])
def test_residuals_match_scipy(simulated, family):
    counts, sites = simulated("poisson")
    model = quadrat.fit(counts, sites, "~ z", family, trials=60 if family == "binomial" else None)
    jitter = np.random.default_rng(0).random(counts.shape)
    table = quadrat.diagnose(model, jitter=jitter).residuals
    mean, theta = table.fitted.to_numpy().reshape(counts.shape), model.species.theta.to_numpy().clip(max=1e9)
    law = stats.binom(60, mean / 60) if family == "binomial" else stats.nbinom(theta, theta / (theta + mean))
    expected = stats.norm.ppf(law.cdf(counts - 1) + jitter * law.pmf(counts))
    assert table.residual.to_numpy() == pytest.approx(expected.ravel(), abs=1e-4)


def test_a_wild_outlier_has_a_finite_residual_and_is_listed():
    counts = pd.DataFrame({"calm": [3, 4] * 20, "wild": [2] * 39 + [5000]})
    result = quadrat.diagnose(quadrat.fit(counts, family="poisson"), jitter=np.zeros(counts.shape))
    tail = np.logaddexp.reduce(stats.poisson.logpmf(np.arange(5000, 5050), counts.wild.mean()))
    assert stats.norm.logsf(result.residuals.residual.iloc[-1]) == pytest.approx(tail)
    assert (result.worst_species.species[0], result.worst_sites.site[0]) == ("wild", 39)


@pytest.mark.parametrize(
    ("truth", "rival", "others"),
    [("negative_binomial", "poisson", {"zero_inflated": True}), ("tweedie", "gaussian", {})],
)
def test_a_wrong_rival_is_judged_inadequate(simulated, truth, rival, others):
    families = quadrat.diagnose(quadrat.fit(*simulated(truth, sites=100), "~ z")).families
    assert dict(zip(families.family, families.adequate, strict=True)) == {truth: True, rival: False} | others


def test_extra_zeros_are_noticed():
    random = np.random.default_rng(0)
    counts = pd.DataFrame(
        {"plain": random.poisson(3, 200), "inflated": random.poisson(6, 200) * (random.random(200) < 0.6)}
    )
    zeros = quadrat.diagnose(quadrat.fit(counts, family="poisson")).zeros
    assert (zeros.q_value <= 0.05).tolist() == [False, True]


def test_names_stay_text_in_every_figure(simulated):
    counts, sites = simulated("negative_binomial")
    counts.columns = ["$x_1$", "<b>", "A & B", "=1+1", r"\frac", "_plain"]
    model = quadrat.fit(counts, sites, "~ z + group")
    for result in (model, quadrat.community_test(model, 9), quadrat.ordinate(counts, sites, colour="group")):
        assert b">$x_1$<" in rendered(result.plot(), "svg")
        assert "<b>" not in result._repr_html_()
