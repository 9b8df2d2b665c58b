"""Weights and strata: against R's survey 4.1.1, and on samples whose selection depends on their values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import quadrat
from quadrat import QuadratError
from quadrat.presentation.words.sampling import as_settings

# design <- svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE), of these two tables
DESIGN = {"weights": "w", "strata": "stratum", "blocks": "psu"}
ROW = np.arange(48)
SITES = pd.DataFrame({"stratum": ROW // 12, "psu": ROW // 4 % 3, "w": 1 + 7 * ROW % 5 * 3, "x": np.sin(ROW)})
VALUES = pd.DataFrame(
    {"present": 1 * (ROW**2 % 7 < 2), "count": ROW**2 % 11 // 2 + ROW // 16, "size": np.cos(3 * ROW) + ROW / 20}
)
VALUES["partial"] = VALUES["size"].mask((ROW < 4) | (ROW % 9 == 0))


# m <- svyglm(y ~ x, design, family = quasibinomial(), quasipoisson() or gaussian())
# coef(m), SE(m), confint(m, ddf = degf(m$survey.design))[, 2]
@pytest.mark.parametrize(
    ("column", "family", "expected"),
    [
        ("present", "binomial", [-0.4022365, 0.4686156, 0.4681619, 0.3971672, 0.6773468, 1.3844847]),
        ("count", "poisson", [0.9697343, -0.0422144, 0.0538744, 0.1427031, 1.0939689, 0.2868594]),
        ("size", "gaussian", [1.2246594, -0.1523614, 0.0875113, 0.2337926, 1.4264607, 0.3867653]),
        # The first primary unit has no value at all.
        ("partial", "gaussian", [1.2938310, -0.0967710, 0.1745200, 0.2618939, 1.7065053, 0.5225097]),
    ],
)
def test_coefficients_match_svyglm(column, family, expected):
    found = quadrat.fit(VALUES[[column]], SITES, "~ x", family, **DESIGN).coefficients
    assert_allclose(found[["estimate", "std_error", "upper"]].T.to_numpy().ravel(), expected, atol=1e-6)


# SE(svyglm(size ~ x, design)), with ~1 in place of each part of the design that is left out
@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["weights", "strata"], [0.1408130, 0.2362346]),
        (["weights"], [0.1629882, 0.2339317]),
        (["strata", "blocks"], [0.0560969, 0.1907534]),
    ],
)
def test_each_part_of_the_design_may_be_left_out(parts, expected):
    model = quadrat.fit(VALUES[["size"]], SITES, "~ x", "gaussian", **{part: DESIGN[part] for part in parts})
    assert_allclose(model.coefficients["std_error"], expected, atol=1e-6)


def test_a_prediction_matches_svyglm():
    # p <- predict(m, data.frame(x = 0.5)); exp(coef(p) + c(0, -1, 1) * qt(0.975, 8) * SE(p))
    found = quadrat.fit(VALUES[["count"]], SITES, "~ x", "poisson", **DESIGN).predict(pd.DataFrame({"x": [0.5]}))
    assert_allclose(found[["estimate", "lower", "upper"]].iloc[0], [2.5821623, 2.0806703, 3.2045260], atol=1e-6)


def test_a_level_in_one_unit_has_no_interval():
    sites = SITES.assign(kind=np.where(ROW < 3, "rare", "common"))
    found = quadrat.fit(VALUES[["size"]], sites, "~ x + kind", "gaussian", **DESIGN).coefficients
    assert found["estimate"].notna().all()
    assert found["upper"].notna().tolist() == [True, True, False]


def _weighted(simulated, family, **size):
    counts, sites = simulated(family, sites=60, effect=0.3, **size)
    return counts, sites.assign(w=np.random.default_rng(0).integers(1, 5, 60), stratum=np.arange(60) // 20)


def _tables(model):
    test, checks = quadrat.community_test(model, 99, pairwise="group"), quadrat.diagnose(model)
    tested = test.terms, test.species, test.pairwise, test.changes
    return model.species, model.coefficients, model.predict(), *tested, checks.families, checks.zeros, checks.envelope


def test_nothing_depends_on_the_unit_of_the_weights(simulated, family):
    counts, sites = _weighted(simulated, family, species=3)
    stated = {"weights": "w", "strata": "stratum", "blocks": "plot"}
    one, other = (quadrat.fit(counts, sites.assign(w=sites.w * by), "~ x + group", family, **stated) for by in (1, 7e5))
    for ours, theirs in zip(_tables(one), _tables(other), strict=True):
        assert_frame_equal(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize("statistic", ["likelihood_ratio", "score"])
def test_sizes_of_effects_are_those_of_the_repeated_rows(simulated, family, statistic):
    counts, sites = _weighted(simulated, family)
    rows = sites.index.repeat(sites.w)
    repeated = (table.loc[rows].reset_index(drop=True) for table in (counts, sites))
    ours, theirs = (
        quadrat.community_test(model, 9, statistic=statistic, pairwise="group")
        for model in (
            quadrat.fit(counts, sites, "~ x + group", family, weights="w", blocks="plot"),
            quadrat.fit(*repeated, "~ x + group", family, blocks="none"),
        )
    )
    assert_allclose(ours.terms["deviance_share"], theirs.terms["deviance_share"], rtol=1e-4)
    for table in ("terms", "pairwise"):
        assert_allclose(getattr(ours, table).statistic * sites.w.mean(), getattr(theirs, table).statistic, rtol=1e-4)


def test_relative_shares_are_weighted(simulated):
    counts, sites = _weighted(simulated, "poisson")
    rows = sites.index.repeat(sites.w)
    repeated = (table.loc[rows].reset_index(drop=True) for table in (counts, sites))
    ours = quadrat.fit(counts, sites, "~ x", "poisson", weights="w", relative=True).fits.coefficients
    theirs = quadrat.fit(*repeated, "~ x", "poisson", blocks="none", relative=True).fits.coefficients
    assert_allclose(ours - ours[0], theirs - theirs[0], atol=1e-3)


def _selected(random, clustered):
    """In the population, x does nothing. But people with many conditions are selected most where x is high."""
    unit = np.arange(1200) // 40
    x, z = random.normal(size=(2, len(unit)))
    eta = np.outer(z + x, np.linspace(-0.5, 0.5, 6)) - 1 + 0.3 * clustered * random.normal(size=(30, 6))[unit]
    present = random.binomial(1, expit(eta))
    chance = 0.1 + 0.8 * expit(4 * (present[:, :3].mean(axis=1) - 0.4) * np.sign(x) - 1)
    sites = pd.DataFrame({"x": x, "z": z + x, "w": 1 / chance, "stratum": unit // 2, "psu": unit})
    chosen = random.random(len(unit)) < chance
    return pd.DataFrame(present).add_prefix("s")[chosen], sites[chosen]


@pytest.mark.parametrize("blocks", ["psu", "none"])
def test_weights_undo_a_selection_on_the_values(blocks):
    random, rejected, misled, covered = np.random.default_rng(1), [], [], []
    for seed in range(100):
        counts, sites = _selected(random, blocks == "psu")
        model = quadrat.fit(counts, sites, "~ z + x", threads=1, **DESIGN | {"blocks": blocks})
        rejected.append(quadrat.community_test(model, 39, seed=seed).terms["p_value"][1] <= 0.05)
        covered.append(model.coefficients.query("term == 'x'").eval("lower < 0 < upper").mean())
        if seed < 20:
            plain = quadrat.fit(counts, sites, "~ z + x", blocks=blocks, threads=1)
            misled.append(quadrat.community_test(plain, 39, seed=seed).terms["p_value"][1] <= 0.05)
    assert 0 < np.mean(rejected) <= 0.1
    assert np.mean(misled) > 0.5
    assert 0.92 < np.mean(covered) < 0.98


def test_diagnostics_describe_the_population():
    random = np.random.default_rng(2)
    values = random.normal(size=20_000)
    chance = np.where(np.abs(values) > 1, 0.5, 0.05)
    chosen = random.random(len(values)) < chance
    counts, sites = pd.DataFrame({"size": values})[chosen], pd.DataFrame({"w": 1 / chance})[chosen]
    model = quadrat.fit(counts, sites, weights="w")
    checks = quadrat.diagnose(model)
    assert not quadrat.diagnose(quadrat.fit(counts, sites)).families["adequate"].any()
    assert checks.families["adequate"].all()
    middle = checks.envelope.query("abs(normal) < 2")
    assert_allclose(middle["residual"], middle["normal"], atol=0.1)
    assert checks.mean_variance["variance"][0] == pytest.approx(1, abs=0.1)
    assert checks.families["aic"].isna().all()
    assert model.species[["aic", "log_likelihood"]].isna().all(axis=None)


def test_the_primary_units_are_flipped_whole_and_the_summaries_say_so():
    model = quadrat.fit(VALUES[["count"]], SITES, "~ x", **DESIGN)
    test = quadrat.community_test(model, 99, scheme="pit_trap")
    assert test.terms[["scheme", "replicates"]].to_numpy().tolist() == [["sign flips of psu", 12]]
    assert all(plan.pieces.replicates.absorbed is None for plan in test.layout.tests.values())
    words = "sampling weights (w), strata (stratum) and primary units (psu)"
    assert f"The PIT-trap cannot allow for {words}, so the default scheme was used." in test.summary().cautions
    assert words in test.summary().methods
    assert words in model.summary().methods
    assert as_settings(model.sampling) == DESIGN


def test_the_guard_changes_nothing_in_a_probability_sample():
    random, row = np.random.default_rng(3), np.arange(240)
    # By their names and their residuals, all of these would pass for blocks.
    sites = pd.DataFrame({"block": row // 40, "plot": row // 20, "household": row // 4, "site": 1 + row // 40})
    sites["x"] = random.normal(size=60)[sites.household]
    counts = pd.DataFrame(sum(random.normal(size=(60, 5))[sites[name]] for name in ("block", "plot", "household")))
    counts = (counts + random.normal(size=counts.shape)).add_prefix("s")
    stated = quadrat.fit(counts, sites, "~ x", weights="site", strata="block", blocks="plot").sampling
    assert (list(stated.blocks), stated.found, stated.doubtful) == (["plot"], [], [])
    unstated = quadrat.fit(counts, sites, "~ x", weights="site", strata="block").sampling
    assert (unstated.blocks, unstated.doubtful) == ({}, ["plot", "household"])


def test_a_stratum_with_one_unit_gets_a_caution():
    model = quadrat.fit(VALUES[["count"]][8:], SITES[8:], "~ x", **DESIGN)
    assert "Strata with only one primary unit: 1." in model.summary().cautions[-1]


@pytest.mark.parametrize("stated", [{"weights": "w"}, {"strata": "stratum"}])
def test_what_cannot_allow_for_them_refuses(stated):
    counts, (key,) = VALUES[["present", "count"]], stated
    model, traits = quadrat.fit(counts, SITES, "~ x", **stated), pd.DataFrame({"height": [1, 2]}, counts.columns)
    for call in (
        lambda: quadrat.calibrate(model),
        lambda: quadrat.fourth_corner(counts, SITES, traits, "~ x", **stated),
        lambda: quadrat.fit(counts, SITES, "~ x", series="x", **stated),
        lambda: quadrat.community_test(model, coordinates=["x"]),
        lambda: quadrat.community_test(model, permutations=[ROW[::-1] + 1]),
    ):
        with pytest.raises(QuadratError, match=f"cannot .*`{key}`"):
            call()
