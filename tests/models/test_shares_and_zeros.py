"""The ordered beta, the zero-inflated family, trials for each cell, and splines. The constants are from R."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import quadrat
from quadrat import QuadratError


def test_both_agree_with_glmmtmb(in_plots):
    # glmmTMB(y ~ arm + x, family = nbinom2, ziformula = ~ 1), and family = ordbeta
    counts, sites = in_plots("zero_inflated", seed=3, years=12)
    model = quadrat.fit(counts, sites, "~ arm + x", "zero_inflated")
    found = [*model.species.loc[0, ["log_likelihood", "theta", "extra_zeros"]], model.coefficients.estimate[1]]
    assert found == pytest.approx([-373.70425, 1.03518, expit(-1.54393), 1.29035], abs=1e-4)
    counts, sites = in_plots("ordered_beta", seed=3, years=12)
    model = quadrat.fit(counts / 100, sites, "~ arm + x", "ordered_beta")
    found = [
        *model.species.loc[0, ["log_likelihood", "precision", "cut_low", "cut_high"]],
        model.coefficients.estimate[1],
    ]
    assert found == pytest.approx([-82.32831, 4.98204, -1.41087, 2.43291, 1.12158], abs=1e-4)


@pytest.mark.parametrize("family", ["zero_inflated", "ordered_beta"])
def test_predictions_are_means_of_the_values(in_plots, family):
    counts, sites = in_plots(family, plots=100, years=40, sd=0)
    found = quadrat.fit(counts, sites, "~ x", family, blocks="none").predict()
    assert found.groupby("species").estimate.mean().tolist() == pytest.approx(counts.mean().tolist(), rel=0.02)


@pytest.mark.parametrize(("top", "digits"), [(100, 1), (100, 0), (1, 3)])
def test_auto_keeps_cover_below_its_top(top, digits):
    sites = pd.DataFrame({"x": np.linspace(-2, 2, 40)})
    share = expit(1.8 * sites.to_numpy() + [0, -1, 0.5])
    model = quadrat.fit(
        pd.DataFrame(top * np.random.default_rng(1).beta(12 * share, 12 - 12 * share)).round(digits), sites, "~ x"
    )
    assert model.family.name == "ordered_beta"
    assert 0.9 * top < model.predict().upper.max() <= top


def test_auto_leaves_amounts_that_happen_to_be_below_100(in_plots):
    counts, sites = in_plots("tweedie", plots=40, sd=0, level=2)
    assert quadrat.fit(counts * 99 / counts.max(axis=None), sites, "~ arm + x").family.name == "tweedie"


def test_excess_zeros_beat_the_negative_binomial(in_plots):
    counts, sites = in_plots("zero_inflated", plots=40, sd=0, level=2)
    verdicts = quadrat.diagnose(quadrat.fit(counts, sites, "~ arm + x")).families.set_index("family").adequate
    assert verdicts.to_dict() == {"negative_binomial": False, "poisson": False, "zero_inflated": True}


def test_cover_seen_once_has_no_interval_of_its_own(in_plots):
    counts, sites = in_plots("ordered_beta", species=6)
    counts["once"] = np.where(counts.index == 3, 20.0, 0)
    model = quadrat.fit(counts, sites, "~ x", "ordered_beta")
    assert model.coefficients.query("species == 'once'").lower.isna().all()
    table = quadrat.effects(model).contrasts.set_index("species")
    assert (table.upper - table.lower).idxmax() == "once"


def test_cover_that_is_all_or_nothing_is_a_presence(in_plots):
    counts, sites = in_plots("binomial")
    cover, presence = (quadrat.fit(counts, sites, "~ x", family) for family in ("ordered_beta", "binomial"))
    assert cover.fits.log_likelihood == pytest.approx(presence.fits.log_likelihood)
    assert cover.fits.coefficients[:, 1] == pytest.approx(presence.fits.coefficients[:, 1], abs=1e-5)
    assert cover.predict().estimate.to_numpy() == pytest.approx(presence.predict().estimate.to_numpy(), abs=1e-5)


def test_trials_for_each_cell(in_plots):
    _, sites = in_plots("binomial")
    random = np.random.default_rng(0)
    trials = pd.DataFrame(random.integers(0, 30, (len(sites), 3)), columns=list("abc"))
    counts = pd.DataFrame(random.binomial(trials, 0.3), columns=trials.columns)
    model = quadrat.fit(counts, sites, "~ 1", trials=trials.iloc[::-1, ::-1])
    share = counts.sum() / trials.sum()
    assert expit(model.coefficients.estimate).tolist() == pytest.approx(share.tolist())
    assert model.species.log_likelihood.tolist() == pytest.approx(stats.binom.logpmf(counts, trials, share).sum(axis=0))
    model = quadrat.fit(counts, sites, "~ arm + (1 | plot)", trials=trials)
    assert quadrat.diagnose(model).families.adequate[0]
    assert quadrat.community_test(model, 99).terms.p_value[0] > 0.05
    assert quadrat.effects(model).means.estimate.to_numpy() == pytest.approx(0.3, abs=0.05)
    assert quadrat.calibrate(model, surveys=40).rates.lower[0] < 0.1
    assert not quadrat.correlate(counts, model=model).pairs.selected.any()
    for wrong, cause in ((trials[["a"]], "no column for 'b'"), (trials // 4, "trials"), (trials + 0.5, "whole number")):
        with pytest.raises(QuadratError, match=cause):
            quadrat.fit(counts, sites, trials=wrong)


# m <- glm(y ~ term, poisson): logLik(m), coef(m), and predict(m) at x = 0 and, beyond the sites, 3.
@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("ns(x, 1)", [-126.02913, 0.633874, 0.416551, 0.819955, 1.04176]),
        ("ns(x, 3)", [-125.48905, 1.03908, 0.186823, -0.585949, 0.128925, 0.822479, 0.795505]),
        (
            "bs(x, df = 5)",
            [-125.07602, 1.1753, -0.746191, -0.385013, -0.468367, 0.271973, -0.676045, 0.768709, -2.54397],
        ),
    ],
)
def test_splines_agree_with_r(in_plots, term, expected):
    counts, sites = (table.iloc[5:] for table in in_plots("poisson", seed=7))
    model = quadrat.fit(counts[["s0"]], sites[["x"]], f"~ {term}", "poisson")
    predicted = np.log(model.predict(pd.DataFrame({"x": [0.0, 3.0]})).estimate)
    assert [model.species.log_likelihood[0], *model.coefficients.estimate, *predicted] == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("formula", ["~ arm", "~ arm + (1 | plot)"])
def test_cover_in_a_few_plots_shows_no_treatment(in_plots, formula):
    counts, sites = in_plots("ordered_beta", plots=18, years=12, species=150, effect=0, level=2)
    occupied = np.random.default_rng(0).random((18, 150)) < 0.15
    model = quadrat.fit(counts * occupied[sites["plot"]], sites, formula, "ordered_beta", blocks="plot")
    assert model.coefficients.query("term == 'arm[b]'").eval("lower * upper > 0").mean() < 0.08


def test_auto_keeps_fold_changes_for_parts_of_a_whole():
    parts = np.random.default_rng(0).dirichlet(np.full(40, 0.1), 300).round(4)
    assert quadrat.fit(pd.DataFrame(parts)).family.name == "tweedie"


def test_auto_finds_whole_per_cents_that_stop_short_of_100():
    sites = pd.DataFrame({"x": np.linspace(-2, 2, 60)})
    share = expit(1.8 * sites.to_numpy() + [0, -1, 0.5])
    cover = pd.DataFrame(95 * np.random.default_rng(1).beta(12 * share, 12 - 12 * share)).round()
    assert quadrat.fit(cover, sites, "~ x").predict().estimate.max() < 100
