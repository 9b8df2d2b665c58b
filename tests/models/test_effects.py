"""Contrasts, marginal means and curves. The constants are from emmeans 1.8.4."""

import numpy as np
import pandas as pd
import pytest

import quadrat
from quadrat import QuadratError
from quadrat.presentation.figures.style import rendered

ENDS = ["estimate", "lower", "upper"]


def effects(counts, sites, formula, family="auto", **more):
    return quadrat.effects(quadrat.fit(counts, sites, formula, family, **{"blocks": "none"} | more))


def test_means_contrasts_and_curves_agree_with_emmeans(in_plots):
    counts, sites = (table.iloc[5:] for table in in_plots("poisson", seed=7))
    result = effects(counts, sites, "~ arm * season + poly(x, 2)", "poisson", offset="log(1 + year)")
    # emmeans(m, ~ arm, type = "response", offset = mean(log(1 + year)))
    means = result.means.query("term == 'arm' and species == 's0'")
    assert [*means.estimate, *means.lower] == pytest.approx([1.78482, 1.67633, 1.3691, 1.27047], rel=1e-4)
    # confint(pairs(emmeans(m, ~ arm | season), reverse = TRUE))
    inside = result.contrasts.query("contrast == 'b vs a' and within != '' and species == 's0'")
    assert inside.within.tolist() == ["season = u", "season = v", "season = w"]
    expected = [-0.663884, 0.268819, 0.206937, -0.073799, 0.894456, 0.72939]
    assert [*inside.unpooled, *inside.unpooled_upper] == pytest.approx(expected, abs=1e-4)
    start = result.curves.iloc[0]
    assert (start["at"], start.estimate) == pytest.approx((sites.x.min(), 2.61575), rel=1e-4)
    # The same of glmmTMB(y ~ arm * season + x + (1 | plot), family = poisson)
    mixed = effects(counts, sites, "~ arm * season + x + (1 | plot)", "poisson").means
    found = mixed.query("term == 'season' and species == 's0'").estimate
    assert found.tolist() == pytest.approx([1.85884, 1.61185, 2.29058], rel=1e-4)


def test_every_family_has_finite_effects_in_its_range(in_plots, family):
    counts, sites = in_plots(family, species=8, level=0)
    if family not in ("gamma", "gaussian"):
        counts.loc[sites.arm == "a", "s0"] = 0
    result = effects(counts, sites, "~ arm * season + x + (1 | plot)", family)
    assert np.isfinite(result.contrasts[ENDS]).all(axis=None)
    assert result.contrasts.eval("lower < estimate < upper").all()
    means = pd.concat([result.means, result.curves])
    assert means.eval("lower <= estimate <= upper").all()
    assert means.upper.max() <= {"binomial": 1, "ordered_beta": 100, "ordinal": 3}.get(family, np.inf)
    if family not in ("gamma", "gaussian"):
        assert result.contrasts.query("term == 'arm'").estimate.argmax() == 0
        assert result.means.query("term == 'arm' and species == 's0'").pooled.iloc[0]


def test_no_reference_level_origin_or_unit_matters(in_plots):
    counts, sites = in_plots("negative_binomial", species=12, level=-1, spread=0.5)
    turned = sites.assign(season=pd.Categorical(sites.season, ["w", "v", "u"]), x=5e6 + 100 * sites.x)
    first, second = (
        effects(counts, own, "~ arm * season + arm * x", blocks="plot").contrasts for own in (sites, turned)
    )

    def of(table, term):
        return table.query("term == @term and within == ''")[ENDS].to_numpy()

    assert of(second, "arm") == pytest.approx(of(first, "arm"), abs=2e-3)
    assert 100 * of(second, "x") == pytest.approx(of(first, "x"), abs=2e-3)
    assert -of(second, "season")[12:24, [0, 2, 1]] == pytest.approx(of(first, "season")[12:24], abs=2e-3)


@pytest.mark.parametrize(("formula", "blocks"), [("~ arm + x + (1 | plot)", None), ("~ arm + x", "plot")])
def test_pooled_effects_of_rare_species_are_covered_and_closer(in_plots, formula, blocks):
    tables = []
    for seed in range(20):
        counts, sites = in_plots("negative_binomial", seed, species=50, level=-2.5, spread=0.6)
        table = effects(counts, sites, formula, blocks=blocks).contrasts.query("term == 'arm'")
        tables.append(table.assign(truth=counts.attrs["effects"]).dropna(subset="estimate"))
    table = pd.concat(tables)
    assert 0.92 <= table.eval("lower < truth < upper").mean() <= 0.975
    pooled, alone = table[["estimate", "unpooled"]].sub(table.truth, axis=0).dropna().abs().mean()
    assert pooled < 0.7 * alone


def test_a_bloom_is_not_shrunk_away(in_plots):
    counts, sites = in_plots("poisson", species=100, effect=0, sd=0, level=0)
    counts["s0"] = in_plots("poisson", seed=1, effect=2.5, sd=0, level=0)[0].s0
    table = effects(counts, sites, "~ arm + x").contrasts.query("term == 'arm'")
    assert table.lower[0] < 2.5 < table.upper[0]
    assert table.estimate[0] == pytest.approx(table.unpooled[0], rel=0.1)
    assert table.estimate[1:].abs().max() < 0.25


def test_a_total_that_all_species_share_is_no_effect_on_the_community():
    found = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        counts = pd.DataFrame(random.poisson(np.exp(random.normal(1, 0.7, (24, 1))), (24, 40)))
        found.append(effects(counts, pd.DataFrame({"arm": list("ab") * 12}), "~ arm").community)
    assert pd.concat(found).eval("lower < 0 < upper").mean() >= 0.85


def test_a_correlated_covariate_does_not_lend_its_effect():
    tables = []
    for random in map(np.random.default_rng, range(40)):
        sites = pd.DataFrame(random.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], 60), columns=["cause", "idle"])
        counts = pd.DataFrame(random.poisson(np.exp(sites[["cause"]] - 2.5), (60, 80)))
        tables.append(effects(counts, sites, "~ cause + idle").community.assign(truth=[1, 0]))
    table = pd.concat(tables)
    assert table.groupby("term").estimate.mean().tolist() == pytest.approx([1, 0], abs=0.06)
    assert table.eval("lower < truth < upper").mean() >= 0.9


def test_a_hump_has_its_own_contrast_and_curve():
    sites = pd.DataFrame({"x": np.linspace(0, 10, 80)})
    counts = pd.DataFrame(np.random.default_rng(0).poisson(20 * np.exp(-((sites - 5) ** 2) / 8), (80, 5)))
    for formula in ("~ ns(x, 4)", "~ x + I(x^2)"):
        result = effects(counts, sites, formula)
        assert result.community.contrast.tolist() == ["9 vs 1", "5 vs mean of 1 and 9"]
        assert result.community.estimate.tolist() == pytest.approx([0, 2], abs=0.2)
        assert result.curves.query("at == 5").estimate.mean() == pytest.approx(20, rel=0.06)
        assert set(quadrat.community_test(result.model, 19).species.contrast) == {"5 vs mean of 1 and 9"}


def test_a_straight_line_has_no_hump_however_skewed_its_covariate():
    sites = pd.DataFrame({"x": np.random.default_rng(0).exponential(size=300)})
    counts = pd.DataFrame(np.random.default_rng(1).poisson(200 * np.exp(-sites), (300, 5)))
    assert effects(counts, sites, "~ ns(x, 3)").community.estimate[1] == pytest.approx(0, abs=0.02)


def test_what_an_empty_cell_hides_is_left_empty(in_plots):
    counts, sites = in_plots("poisson")
    kept = ~((sites.arm == "a") & (sites.season == "u"))
    result = effects(counts[kept], sites[kept], "~ arm * season")
    empty = result.contrasts.groupby(["term", "contrast", "within"]).estimate.count() == 0
    assert empty["arm", "b vs a", ""]
    assert empty["arm:season", "b vs a", "season = u"]
    assert not empty["arm:season", "b vs a", "season = v"]
    assert not empty["season", "w vs v", ""]
    assert "No effect is given for 'arm'" in result.summary().cautions[0]


def test_the_test_gives_direction_and_size(in_plots):
    model = quadrat.fit(*in_plots("negative_binomial", effect=-2, sd=0.2, plots=16), "~ arm + (1 | plot)")
    test = quadrat.community_test(model, 999)
    assert test.species.eval("ratio_lower < exp(-2) < ratio_upper < 0.5").all()
    assert "(b vs a): 's" in test.summary().findings[0]
    assert "(lower: fold change 0.1" in test.summary().findings[0]


def test_a_slope_is_told_for_a_step_that_suits_its_unit(in_plots):
    counts, sites = in_plots("poisson", sd=0, level=3, effect=0)
    finding = effects(counts, sites.assign(x=3000 * sites.x), "~ x").summary().findings[0]
    assert finding.startswith("x, per 1000 of x: higher for 4 of 4")
    assert "The average species: fold change 1.1" in finding


def test_the_figure_puts_each_mean_by_its_own_data(in_plots):
    counts, sites = in_plots("poisson", species=3)
    result = effects(counts.rename(columns={"s0": "$a^$"}), sites, "~ arm * season + arm * x", "poisson")
    for formula in ("~ arm * season", "~ season * arm"):
        panel = effects(counts, sites, formula, "poisson").plot(species=["s1"]).axes[0]
        cells = counts.s1.groupby([sites.arm, sites.season]).mean()
        assert np.concatenate([line.get_ydata() for line in panel.lines]) == pytest.approx(cells.to_numpy())
    assert all(b"$a^$" in rendered(figure, "svg") for figure in (result.plot(), result.plot_contrasts()))
    with pytest.raises(QuadratError, match="no species 's9'"):
        result.plot(species=["s9"])


def test_tables_with_nothing_to_pool(in_plots):
    counts, sites = in_plots("poisson", species=1, level=3)
    alone = effects(counts, sites, "~ x", "poisson")
    assert alone.contrasts.estimate[0] == pytest.approx(alone.contrasts.unpooled[0], abs=0.005)
    assert alone.community.estimate.isna().all()
    nothing = effects(counts * 0, sites, "~ arm")
    assert nothing.contrasts.estimate.isna().all()
    assert not nothing.summary().findings
    assert rendered(nothing.plot(), "svg")
    with pytest.raises(QuadratError, match="no term"):
        effects(counts, sites, "~ (1 | plot)")
