import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import gammaln

import quadrat
from quadrat import QuadratError

GROUPS = pd.DataFrame({"group": list("aaaabbbb")})


def one(values, sites=GROUPS, formula="~ group", **keywords):
    return quadrat.fit(pd.DataFrame({"s": values}), sites, formula, **keywords)


def direct_negative_binomial(y, x):
    """The greatest log-likelihood, from a grid of theta that is then refined, and from the Poisson limit."""

    def least(ln_theta):
        theta = np.exp(ln_theta)
        rising = sum(np.log1p(np.arange(count) / theta).sum() for count in y) - gammaln(y + 1).sum()

        def loss(beta):
            eta = np.clip(x @ beta, -200, 40)
            mean = np.exp(eta)
            return (y + theta) @ np.log1p(mean / theta) - y @ eta - rising, -x.T @ ((y - mean) / (1 + mean / theta))

        return optimize.minimize(loss, np.r_[np.log(y.mean()), 0], jac=True).fun

    start = min(np.arange(-5, 9), key=least)
    return -min(optimize.minimize_scalar(least, bounds=(start - 1, start + 1)).fun, least(40))


@settings(max_examples=12)
@given(st.lists(st.sampled_from([0, 0, 0, 1, 2, 7, 40, 900]), min_size=9, max_size=9).filter(any))
def test_no_theta_does_better(values):
    x = np.linspace(-1, 1, 9)
    found = one(values, pd.DataFrame({"x": x}), "~ x", family="negative_binomial").species.log_likelihood[0]
    assert found == pytest.approx(
        direct_negative_binomial(np.array(values), np.column_stack([np.ones(9), x])), abs=1e-3
    )


@pytest.mark.parametrize(("mean", "theta"), [(5e3, 300), (5e7, 2), (5e9, 1e4)])
def test_large_counts_and_large_theta_are_not_capped(mean, theta):
    y = np.random.default_rng(1).negative_binomial(theta, theta / (theta + mean), 60)

    def loss(ln_theta):
        return -stats.nbinom.logpmf(y, np.exp(ln_theta), 1 / (1 + y.mean() / np.exp(ln_theta))).sum()

    best = optimize.minimize_scalar(loss, np.log([theta / 2, theta]))
    row = one(y, None, "~ 1").species.iloc[0]
    assert (row.status, row.log_likelihood) == ("ok", pytest.approx(-best.fun, abs=2e-3))
    assert row.theta == pytest.approx(np.exp(best.x), rel=0.02)


def test_counts_that_vary_little_reach_the_poisson_limit():
    y = [4, 5, 4, 5, 9, 9, 10, 10]
    row = one(y).species.iloc[0]
    assert (row.theta, row.log_likelihood) == (
        np.inf,
        pytest.approx(stats.poisson.logpmf(y, np.repeat([4.5, 9.5], 4)).sum()),
    )


def test_moments_ignore_the_covariates():
    y = np.array([0, 3, 1, 9, 20, 4, 11, 30])
    assert one(y, dispersion="moments").species.theta[0] == pytest.approx(y.mean() ** 2 / (y.var(ddof=1) - y.mean()))


@pytest.mark.parametrize("flip", [1, -1])
def test_an_absent_group_has_an_infinite_coefficient_and_a_profile_bound(flip):
    model = one([3, 1, 2, 2, 0, 0, 0, 0][::flip], family="poisson")
    row = model.coefficients.iloc[1]
    # Given the total of 8, the profile likelihood of the rate ratio r is (1 + r)^-8.
    bound = np.log(np.expm1(stats.chi2.ppf(0.95, 1) / 16))
    assert model.status["s"] == "separated"
    assert np.isnan(row.std_error)
    assert row.estimate == -flip * np.inf
    assert sorted([flip * row.lower, flip * row.upper]) == pytest.approx([-np.inf, bound], abs=2e-3)
    empty = model.predict(GROUPS.iloc[[-1 if flip == 1 else 0]]).iloc[0]
    assert [empty.estimate, empty.lower, empty.upper] == pytest.approx([0, 0, stats.chi2.ppf(0.95, 1) / 8], abs=2e-3)


@pytest.mark.parametrize(
    ("values", "family", "status"),
    [
        ([0] * 8, "negative_binomial", "absent"),
        ([0] * 8, "tweedie", "absent"),
        ([1] * 8, "binomial", "constant"),
        ([2.5] * 8, "gamma", "constant"),
        ([1] * 4 + [2] * 4, "gaussian", "exact"),
        ([1] * 4 + [0] * 4, "binomial", "separated"),
        ([0, 1, 0, 1, 2, 3, 2, 3], "ordinal", "separated"),
        ([0, 1, 2, 1, 2, 3, 0, 3], "ordinal", "ok"),
        ([np.nan] * 8, "poisson", "no_data"),
        ([1, 2, 0, 5] + [np.nan] * 4, "poisson", "unidentified"),
    ],
)
def test_odd_species_are_marked_and_disturb_nothing(values, family, status):
    other = [0, 1, 1, 0, 1, 1, 0, 1] if family != "gamma" else [1, 2, 3, 4, 5, 4, 3, 9]
    model = quadrat.fit(pd.DataFrame({"odd": values, "other": other}), GROUPS, "~ group", family)
    assert model.status.tolist() == [status, "ok"]
    assert not (model.coefficients.std_error > 100).any()
    assert quadrat.community_test(model).terms.failed_fits[0] == 0
    assert quadrat.diagnose(model).families.chosen[0]


def test_a_missing_cell_leaves_out_that_cell_only(simulated, family):
    counts, sites = simulated(family)
    holed = counts.astype(float)
    holed.iloc[:5, 0] = np.nan
    found = quadrat.fit(holed, sites, "~ z", family).species.log_likelihood
    assert found[0] == pytest.approx(quadrat.fit(counts.iloc[5:], sites, "~ z", family).species.log_likelihood[0])
    assert found[1:].tolist() == pytest.approx(
        quadrat.fit(counts, sites, "~ z", family).species.log_likelihood[1:].tolist()
    )


@settings(max_examples=10)
@given(st.floats(-9, 9), st.sampled_from([0, 2000, 1e6]))
def test_the_units_of_a_covariate_do_not_matter(simulated, ln_scale, shift):
    counts, sites = simulated("negative_binomial")
    moved = sites.assign(z=(sites.z + shift) * np.exp(ln_scale))
    first, second = (quadrat.fit(counts, table, "~ group * z").species.log_likelihood for table in (sites, moved))
    assert second.tolist() == pytest.approx(first.tolist(), abs=1e-5)


@pytest.mark.parametrize("family", ["tweedie", "gamma", "gaussian"])
@pytest.mark.parametrize("unit", [1e-7, 1e9])
def test_the_units_of_biomass_do_not_matter(simulated, family, unit):
    counts, sites = simulated(family)
    first, second = (
        quadrat.community_test(quadrat.fit(counts * by, sites, "~ z + x"), 199).species for by in (1, unit)
    )
    assert second.statistic.tolist() == pytest.approx(first.statistic.tolist(), abs=1e-3)
    assert second.p_value.tolist() == first.p_value.tolist()


def test_sites_are_matched_by_label(simulated):
    counts, sites = simulated("poisson")
    expected = quadrat.fit(counts, sites, "~ z").coefficients
    pd.testing.assert_frame_equal(quadrat.fit(counts, sites[::-1], "~ z").coefficients, expected)


def test_auto_chooses_by_the_values(simulated, family):
    expected = "negative_binomial" if family in ("poisson", "ordinal", "zero_inflated") else family
    choice = quadrat.fit(*simulated(family), "~ z").choice
    assert (choice.family, choice.looks_like_classes) == (expected, family == "ordinal")


@pytest.mark.parametrize(
    ("value", "keywords", "cause"),
    [
        (1.5, {"family": "negative_binomial"}, "'s' at site '7' is 1.5.*whole"),
        (-1, {"family": "tweedie"}, "negative"),
        (0, {"family": "gamma"}, "zeros"),
        (2, {"family": "binomial"}, "trials"),
        (np.inf, {}, "finite"),
        (2, {"link": "probit"}, "`link` applies"),
        (2, {"family": "nb"}, "family cannot be 'nb'"),
        (2, {"offset": "area"}, r"log\(area\)"),
    ],
)
def test_what_a_family_cannot_take_is_refused(value, keywords, cause):
    with pytest.raises(QuadratError, match=cause):
        one([1] * 7 + [value], GROUPS.assign(area=np.arange(8) * 100), **keywords)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("family", ["binomial", "ordinal"])
def test_a_wide_offset_does_not_strand_the_start(simulated, family, link):
    counts, sites = simulated(family)
    plain, shifted = (quadrat.fit(counts, sites, "~ z", family, link=link, offset=offset) for offset in (None, "5 * z"))
    assert shifted.species.log_likelihood.tolist() == pytest.approx(plain.species.log_likelihood.tolist())


@pytest.mark.parametrize("values", [[0] + [1, 2, 3] * 133, [0] * 20 + [1] * 76 + [3] * 4])
def test_an_ordinal_mean_has_the_interval_of_a_mean(values):
    counts = pd.DataFrame({"s": values, "every_class": np.resize(range(4), len(values))})
    row = quadrat.fit(counts, family="ordinal").predict().iloc[0]
    assert row.estimate == pytest.approx(np.mean(values))
    assert row.upper - row.lower == pytest.approx(2 * 1.96 * np.std(values) / np.sqrt(len(values)), rel=0.05)


def test_an_ordinal_mean_survives_thresholds_that_run_apart():
    sites = pd.DataFrame({"group": ["a"] * 20 + ["b"] * 20})
    row = one([0, 1] * 10 + [1] * 6 + [2] * 10 + [3] * 4, sites, family="ordinal").predict().iloc[-1]
    assert row.estimate == pytest.approx(1.9)
    assert 1.5 < row.lower < row.upper < 2.3


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "tweedie", "ordinal"])
def test_a_species_found_only_at_the_end_of_a_gradient_has_an_open_interval(family):
    sites = pd.DataFrame({"slope": [0] * 12 + [1, 2, 3, 5, 8, 10, 20, 35] * 6})
    row = one([1, 2, 0, 3] * 3 + [0] * 48, sites, "~ slope", family=family).coefficients.iloc[1]
    assert (row.estimate, row.lower) == (-np.inf, -np.inf)
    assert -3 < row.upper < 0


@pytest.mark.parametrize("family", ["binomial", "poisson", "ordinal", "gaussian", "gamma"])
def test_a_species_is_fitted_the_same_beside_others_as_alone(family):
    random = np.random.default_rng(5)
    sites = pd.DataFrame({"x": random.normal(size=70)})
    latent = sites[["x"]].to_numpy() + random.normal(size=(70, 11))
    values = {
        "binomial": latent > 0,
        "poisson": random.poisson(np.exp(latent)),
        "ordinal": np.digitize(latent, [-1, 0, 1, 3.2]),
        "gaussian": latent * 10.0 ** np.arange(-5, 6),
        "gamma": np.exp(latent),
    }[family]
    counts = pd.DataFrame(np.where(random.random(latent.shape) < np.linspace(0, 0.5, 11), np.nan, values))
    together = quadrat.fit(counts, sites, formula="~ x", family=family).fits
    for species in (0, 7, 10):
        alone = quadrat.fit(counts[[species]], sites, formula="~ x", family=family).fits
        assert together.log_likelihood[species] == pytest.approx(alone.log_likelihood[0], abs=1e-7)
        assert together.coefficients[species, 1] == pytest.approx(alone.coefficients[0, 1], rel=1e-5)
