"""Random effects. The constants are from glmmTMB 1.1.5, and for classes from ordinal's clmm with gradTol = 1e-10."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

import quadrat
from quadrat import QuadratError
from quadrat.models.intervals import combination_intervals

FORMULA = "~ arm + x + (1 | plot)"
# m <- glmmTMB(y ~ arm + x + (1 | plot), d, family): logLik(m), arm's estimate and error, and the plots' deviation.
ONE_GROUP = {
    "negative_binomial": [-325.2973, 1.22265, 0.353338, 0.528065],
    "poisson": [-282.86261, 1.18072, 0.328263, 0.530492],
    "zero_inflated": [-358.00855, 1.4134, 0.426924, 0.671635],
    "binomial": [-90.96926, 1.34934, 0.489145, 0.536748],
    "ordered_beta": [-56.14588, 1.29917, 0.415887, 0.677822],
    "tweedie": [-329.74757, 0.862078, 0.474403, 0.740051],
    "gamma": [-263.88072, 1.19338, 0.338802, 0.562097],
    "gaussian": [-305.07583, 1.00052, 0.479933, 0.606422],
    "ordinal": [-184.77534, 0.96586, 0.42134, 0.470769],
}
# With family = nbinom2: logLik(m), and the deviations in order of size.
STRUCTURES = {
    "(1 | area/plot)": [-480.08106, 0.341427, 1.04662],
    "(1 | plot) + (1 | year)": [-483.19657, 0.353766, 1.06455],
    "(x | plot)": [-482.92532, 0.60378, 1.08919],
    "(x || plot)": [-483.5806, 0.580405, 1.07906],
    "(x - 1 | plot) + (1 | area)": [-477.70363, 0.578788, 1.14253],
}


def row(model, term, species="s0"):
    return model.coefficients.set_index(["species", "term"]).loc[species, term]


@pytest.fixture
def layered(in_plots):
    counts, sites = in_plots("negative_binomial", seed=5, plots=18, years=8, slopes=0.5)
    return counts.mul((1 + sites.year % 2) * (1 + sites.area % 2 * 3), axis=0), sites


def test_each_family_agrees_with_r(in_plots, family):
    counts, sites = in_plots(family, seed=3, years=12)
    model = quadrat.fit(counts / (100 if family == "ordered_beta" else 1), sites, FORMULA, family)
    log_likelihood, estimate, error, deviation = ONE_GROUP[family]
    assert model.species.log_likelihood[0] == pytest.approx(log_likelihood, abs=2e-4)
    assert row(model, "arm[b]").estimate == pytest.approx(estimate, abs=2e-4)
    assert model.variances.sd[0] == pytest.approx(deviation, abs=2e-4)
    found = combination_intervals(model, np.eye(3), model.design.assignment)
    assert found["plain_error"][0, 1] == pytest.approx(error, rel=1e-3)
    # The intercept and the arm use up two of the twelve plots' degrees of freedom.
    assert found["ratio"][0, 1] == pytest.approx(12 / 10, abs=0.1)


@pytest.mark.parametrize("random", STRUCTURES)
def test_each_structure_agrees_with_r(layered, random):
    model = quadrat.fit(layered[0][["s0"]], layered[1], f"~ arm + x + {random}")
    found = [model.species.log_likelihood[0], *sorted(model.variances.sd)]
    assert found == pytest.approx(STRUCTURES[random], abs=3e-4)


def test_a_singular_covariance_is_reached(layered):
    """glmmTMB stops short of it, at -479.99315."""
    model = quadrat.fit(layered[0][["s0"]], layered[1], "~ arm + x + (0 + season | area)")
    assert 0 < model.species.log_likelihood[0] + 479.99315 < 0.01
    assert sorted(model.variances.sd) == pytest.approx([0.87649, 1.31022, 1.33867], abs=0.02)


def test_correlation_and_predictions_agree_with_r(layered):
    model = quadrat.fit(layered[0][["s0"]], layered[1], "~ arm + x + (x | plot)")
    assert model.variances.correlation[1] == pytest.approx(-0.43019, abs=1e-3)
    # predict(m, d[c(1, 30), ], se.fit = TRUE), whose errors are multiplied here by t and the correction for 18 plots.
    found = model.predict().iloc[[0, 29]]
    assert found.estimate.tolist() == pytest.approx([19.4114, 20.7101], rel=1e-3)
    reach = np.log(found.upper / found.estimate) / [0.382946, 0.300578]
    assert ((reach > 1.9) & (reach < 2.5)).all()


def test_a_balanced_gaussian_design_gives_the_t_test_of_the_plots_means(in_plots):
    counts, sites = in_plots("gaussian", plots=8, sd=3)
    means = counts.s0.groupby(sites["plot"]).mean()
    exact = stats.ttest_ind(means[1::2], means[::2]).confidence_interval()
    found = row(quadrat.fit(counts, sites, "~ arm + (1 | plot)"), "arm[b]")
    assert (found.lower, found.upper) == pytest.approx(tuple(exact), rel=1e-3)


def test_a_variance_of_zero_is_the_plain_fit():
    counts = pd.DataFrame({"even": [1, 2, 3, 6] * 10})
    sites = pd.DataFrame({"plot": np.arange(40) // 4, "x": np.tile([0, 1, 3, 2], 10)})
    mixed, plain = (quadrat.fit(counts, sites, f"~ x{more}", "poisson", blocks="none") for more in (" + (1|plot)", ""))
    assert (mixed.variances.sd[0], mixed.species.status[0]) == (0, "ok")
    assert mixed.species.aic[0] == pytest.approx(plain.species.aic[0] + 2)
    pd.testing.assert_frame_equal(*(own.coefficients.iloc[:, :4] for own in (mixed, plain)), rtol=1e-3)


@pytest.mark.parametrize(("slopes", "term", "truth"), [(0, "arm[b]", 0.5), (0.5, "x", 0.3)])
def test_intervals_hold_their_level_with_few_plots_and_with_slopes_that_were_left_out(in_plots, slopes, term, truth):
    counts, sites = in_plots("negative_binomial", plots=8, years=10, species=800, slopes=slopes)
    table = quadrat.fit(counts, sites, FORMULA).coefficients.query("term == @term")
    assert 0.92 <= ((table.lower < truth) & (truth < table.upper)).mean() <= 0.975


@settings(max_examples=12)
@example(seed=166, family="gaussian")
@given(seed=st.integers(0, 1000), family=st.sampled_from(["gaussian", "tweedie", "poisson"]))
def test_no_order_origin_unit_or_missing_row_matters(in_plots, seed, family):
    counts, sites = in_plots(family, seed, years=10, slopes=0.6, level=2)
    first = quadrat.fit(counts, sites, "~ arm + x + (x | plot)", family)
    unit = 1 if family == "poisson" else 1e4
    other = pd.concat([counts * unit, counts.iloc[:3].set_axis([-1, -2, -3]) * np.nan]).sample(frac=1, random_state=0)
    moved = pd.concat([sites, sites.iloc[:3].set_axis([-1, -2, -3])]).assign(x=lambda own: 2000 + 50 * own.x)
    second = quadrat.fit(other.iloc[:, ::-1], moved, "~ arm + x + (x | plot)", family, threads=1)
    for name in counts:
        expected = row(first, "arm[b]", name) * (unit if family == "gaussian" else 1)
        assert row(second, "arm[b]", name).tolist() == pytest.approx(expected.tolist(), abs=0.02 * expected.std_error)


def test_a_species_absent_from_an_arm_has_a_bound(in_plots):
    counts, sites = in_plots("negative_binomial")
    counts.loc[sites.arm == "b", "s0"] = 0
    counts["never"] = 0
    model = quadrat.fit(counts, sites, FORMULA)
    found = row(model, "arm[b]")
    assert found.estimate == found.lower == -np.inf
    assert -6 < found.upper < -1
    assert np.isfinite(row(model, "x")).all()
    assert model.variances.sd.isna().tolist() == [False] * 4 + [True]
    assert (model.predict().query("species == 'never'").estimate == 0).all()


def test_an_all_but_infinite_coefficient_gets_no_narrow_interval():
    random = np.random.default_rng(1)
    sites = pd.DataFrame({"x": random.uniform(0, 10, 400), "plot": np.arange(400) // 20})
    counts = pd.DataFrame((random.random((400, 60)) < 0.04) & (sites.x.to_numpy()[:, None] > 6.6)).astype(int)
    table = quadrat.fit(counts, sites, "~ ns(x, 3) + (1 | plot)").coefficients
    huge = table[np.isfinite(table.estimate) & (table.estimate.abs() > 1000)]
    assert len(huge)
    assert not (huge.std_error < huge.estimate.abs() / 10).any()


def test_new_and_unnamed_groups_are_typical(in_plots):
    counts, sites = in_plots("poisson", species=1)
    model, new = quadrat.fit(counts, sites, FORMULA), pd.DataFrame({"arm": "a", "x": 0.0, "plot": [0, 99, np.nan]})
    known, unknown, blank = model.predict(new).estimate
    typical = model.predict(new.drop(columns="plot")).estimate[0]
    assert unknown == blank == pytest.approx(typical) == pytest.approx(np.exp(row(model, "Intercept").estimate))
    assert known == pytest.approx(model.predict().estimate[0] / np.exp(row(model, "x").estimate * sites.x[0]))


def test_groups_are_blocks_for_the_test_and_the_networks(in_plots):
    counts, sites = in_plots("negative_binomial", plots=24)
    sites = sites.assign(plot=sites["plot"] % 3)
    model = quadrat.fit(counts, sites, "~ arm + (1 | area/plot) + (1 | year)", blocks="none")
    assert (list(model.sampling.blocks), list(model.sampling.crossed)) == (["area", "plot"], ["year"])
    stated, nested = (
        quadrat.fit(counts, sites[["arm", "area", "plot"]], formula, blocks=blocks)
        for formula, blocks in (("~ arm", ["area", "plot"]), ("~ arm + (1 | area/plot)", None))
    )
    pd.testing.assert_frame_equal(*(quadrat.community_test(own, 99).terms for own in (stated, nested)))
    pd.testing.assert_frame_equal(*(quadrat.correlate(counts, model=own).pairs for own in (stated, nested)))


@pytest.mark.parametrize("family", ["poisson", "tweedie", "binomial"])
def test_residuals_are_normal_although_many_plots_are_empty(in_plots, family):
    counts, sites = in_plots(family, plots=30, years=10, species=16, level=-1, sd=2.5)
    result = quadrat.diagnose(quadrat.fit(counts, sites, FORMULA, family))
    assert result.residuals.residual.std() == pytest.approx(1, abs=0.04)
    assert result.families.adequate[0]
    assert (result.zeros.q_value > 0.05).all()


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (lambda y, s: quadrat.fit(y, s.assign(one=1), "~ (1 | one)"), "the same 'one'"),
        (lambda y, s: quadrat.fit(y, s, "~ (1 | plot:year)", "gaussian"), "only one site"),
        (lambda y, s: quadrat.fit(y, s.assign(w=2), FORMULA, weights="w"), "cannot allow for `weights`"),
        (lambda y, s: quadrat.fit(y, s, "~ (x + I(2 * x) | plot)"), "repeat each other"),
        (lambda y, s: quadrat.fit(y, s, "~ (factor(plot) | year)"), "past the limit"),
        (lambda y, s: quadrat.fit(y, s, "~ (1 | Plot)"), "Did you mean 'plot'"),
        (lambda y, s: quadrat.correlate(y, s, formula=FORMULA), "takes no random effects"),
        (lambda y, s: quadrat.ordinate(y, s, formula=FORMULA), "takes no random effects"),
        (lambda y, s: quadrat.joint_model(y, s, formula=FORMULA), "takes no random effects"),
    ],
)
def test_mistakes_are_named(in_plots, work, cause):
    with pytest.raises(QuadratError, match=cause):
        work(*in_plots("poisson"))


def test_groups_that_cross_too_much_are_refused():
    sites = pd.DataFrame(np.random.default_rng(0).integers(0, 4000, (40_000, 2)), columns=["a", "b"])
    with pytest.raises(QuadratError, match="cross each other in too many"):
        quadrat.fit(sites[["a"]] % 3, sites, "~ (1 | a) + (1 | b)")


def test_a_treatment_without_replicates_has_no_interval(in_plots):
    model = quadrat.fit(*in_plots("poisson", plots=2, years=20, effect=0), "~ arm + (1 | plot)")
    assert model.coefficients.query("term == 'arm[b]'").lower.isna().all()
    result = quadrat.effects(model)
    assert result.contrasts.lower.isna().all()
    assert "no replicates" in result.summary().cautions[0]


@pytest.mark.parametrize(("formula", "blocks"), [("~ arm + (1 | plot)", None), ("~ arm", "plot")])
def test_three_plots_give_few_false_findings(in_plots, formula, blocks):
    model = quadrat.fit(*in_plots("poisson", plots=3, years=20, effect=0, species=200), formula, blocks=blocks)
    table = quadrat.effects(model).contrasts
    assert table.eval("lower * upper > 0").mean() < 0.08
    assert table.eval("unpooled_lower * unpooled_upper > 0").mean() < 0.08


def test_a_table_of_zeros_has_a_summary(in_plots):
    counts, sites = in_plots("poisson")
    for formula in ("~ arm + x", FORMULA):
        assert "Never seen" in quadrat.fit(0 * counts, sites, formula).summary().cautions[0]
