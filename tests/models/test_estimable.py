"""What the data cannot estimate gets no number, and what it can has an interval that covers."""

import numpy as np
import pandas as pd
import pytest

import quadrat

NUMBERS, SPREAD = ["estimate", "lower", "upper"], ["lower", "upper"]
SAMPLINGS = [{"blocks": "none"}, {"blocks": "plot"}, {"coordinates": ["east", "north"]}]
FAMILIES = ["negative_binomial", "gaussian", "tweedie", "ordinal"]
CELLS = pd.DataFrame({"soil": list("aabbcc"), "grazed": ["no", "yes"] * 3})


@pytest.fixture
def survey():
    random, plot = np.random.default_rng(0), np.arange(24).repeat(4)
    sites = CELLS.iloc[plot % 6].reset_index(drop=True)
    sites = sites.assign(plot=plot, east=random.random(96), north=random.random(96), depth=random.normal(size=96))
    return pd.DataFrame(
        random.poisson(random.gamma(2, 1.5, (96, 5))).clip(0, 6), columns=list("ABCDE"), dtype=float
    ), sites


def reversed_levels(sites):
    return sites.assign(**{name: pd.Categorical(sites[name], sorted({*sites[name]})[::-1]) for name in CELLS})


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("formula", ["~ soil * grazed", "~ soil:grazed", "~ soil / grazed"])
@pytest.mark.parametrize("empty", [0, 3, 4])
def test_an_empty_cell_has_no_prediction(survey, empty, formula, sampling):
    counts, sites = (table[survey[1]["plot"] % 6 != empty] for table in survey)
    found, other = (
        quadrat.fit(counts, own, formula, **sampling).predict(CELLS) for own in (sites, reversed_levels(sites))
    )
    assert found[NUMBERS].isna().eq(found["site"] == empty, axis=0).all(axis=None)
    means = counts.groupby(sites["plot"] % 6).mean().reindex(range(6)).to_numpy().ravel()
    np.testing.assert_allclose(found["estimate"], means, rtol=1e-5)
    np.testing.assert_allclose(other[NUMBERS], found[NUMBERS], rtol=1e-4)


def test_a_coefficient_that_needs_an_empty_cell_has_no_number(survey):
    counts, sites = (table[survey[1]["plot"] % 6 != 4] for table in survey)
    table = quadrat.fit(counts, sites, "~ soil * grazed").coefficients
    assert table[[*NUMBERS, "std_error"]].isna().eq(table["term"] == "soil[c]", axis=0).all(axis=None)


def test_a_column_for_every_cell_keeps_its_coefficients(survey):
    assert quadrat.fit(*survey, "~ soil:grazed").coefficients.notna().all(axis=None)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (5e6, 1), (0, 1e-9), (0, 1e9)])
def test_a_slope_that_a_level_cannot_show_is_not_extrapolated(survey, origin, unit):
    counts, sites = survey
    sites["depth"] = origin + unit * sites["depth"].mask(sites["soil"] == "b", 2)
    new = pd.DataFrame({"soil": list("abb"), "depth": origin + unit * np.array([3, 2, 3])})
    assert quadrat.fit(counts[["A"]], sites, "~ soil * depth").predict(new)["estimate"].isna().tolist() == [0, 0, 1]


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_level_in_which_a_species_is_missing(survey, family, sampling):
    counts, sites = survey
    counts.loc[sites["soil"] == "a", "A"] = np.nan
    model = quadrat.fit(counts, sites, "~ soil", family, **sampling)
    assert model.coefficients.query("species == 'A'")[[*NUMBERS, "std_error"]].isna().all(axis=None)
    found = model.predict(CELLS).query("species == 'A'")
    assert found[NUMBERS].isna().eq(found["site"] < 2, axis=0).all(axis=None)
    assert model.species.filter(like="threshold").iloc[0].isna().all()


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("family", FAMILIES[:3])
def test_a_species_with_no_residual_has_no_spread(survey, family, sampling):
    counts, sites = survey
    counts["A"] = pd.Series({0: 1, 8: 2, 16: 3})
    model = quadrat.fit(counts, sites, "~ soil", family, **sampling)
    assert model.species.filter(["theta", "dispersion", "power"]).iloc[0].isna().all()
    assert model.coefficients.query("species == 'A'")[[*SPREAD, "std_error"]].isna().all(axis=None)
    assert model.predict().query("species == 'A'")[SPREAD].isna().all(axis=None)


def test_constant_amounts_have_no_interval(survey):
    table = quadrat.fit(survey[0].assign(A=0.5), survey[1], "~ soil", "tweedie").coefficients
    assert table["lower"].isna().equals(table["species"] == "A")


def test_a_species_seen_in_one_block_of_each_level_has_no_interval(survey):
    counts, sites = survey
    counts.loc[~sites["plot"].isin([0, 2, 4]), "A"] = np.nan
    counts.loc[sites["plot"] == 0, "A"] = 0
    table = quadrat.fit(counts, sites, "~ soil", blocks="plot").predict(CELLS)
    assert table[SPREAD].isna().eq(table["species"] == "A", axis=0).all(axis=None)


def test_a_species_has_only_the_blocks_in_which_it_was_seen(survey):
    from scipy import stats

    counts, sites = survey
    counts.loc[sites["plot"] > 3, "A"] = np.nan
    row = quadrat.fit(counts, sites, family="gaussian", blocks="plot").coefficients.iloc[0]
    means = counts["A"].groupby(sites["plot"]).mean().dropna()
    assert [row.lower, row.upper] == pytest.approx(stats.ttest_1samp(means, 0).confidence_interval())


def test_blocks_that_tie_do_not_make_an_estimate_exact(survey):
    counts = pd.DataFrame({"A": [0, 1, 1, 0] * 24})
    assert quadrat.fit(counts, survey[1], blocks="plot").coefficients["std_error"][0] == pytest.approx(2 / np.sqrt(96))


def test_one_block_is_all_that_its_conclusions_are_about(survey):
    counts, sites = survey
    one, none = (quadrat.fit(counts, sites.assign(plot=1), "~ depth", blocks=own) for own in ("plot", "none"))
    pd.testing.assert_frame_equal(one.predict(), none.predict())


def test_a_site_with_no_reads_has_no_total_to_predict_with(survey):
    counts, sites = survey
    counts.loc[3] = 0
    table = quadrat.fit(counts, sites, "~ soil", relative=True).predict()
    assert table[NUMBERS].isna().eq(table["site"] == 3, axis=0).all(axis=None)


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("family", ["negative_binomial", "binomial"])
def test_predictions_ignore_reference_origin_and_unit(survey, family, sampling):
    counts, sites = survey
    counts = counts.assign(A=counts["A"].mask(sites["soil"] == "a", 0), B=counts["B"].mask(sites["soil"] == "c"))
    counts = np.sign(counts) if family == "binomial" else counts
    moved = reversed_levels(sites).assign(depth=5e6 + 10 * sites["depth"], east=sites["east"] + 1e5)
    found, other = (quadrat.fit(counts, own, "~ soil + grazed * depth", family, **sampling) for own in (sites, moved))
    np.testing.assert_allclose(other.predict()[NUMBERS], found.predict()[NUMBERS], rtol=0.01, atol=1e-6)


@pytest.mark.parametrize(
    "sampling",
    [{"blocks": "plot"}, {"series": "day"}, {"coordinates": ["east", "north"]}, {"relative": True, "blocks": "none"}],
)
def test_predictions_cover(sampling):
    random, day, covered = np.random.default_rng(1), np.arange(96), []
    for _ in range(12):
        points = random.random((96, 2))
        sites = pd.DataFrame({"plot": day // 8, "day": day, "east": points[:, 0], "north": points[:, 1]})
        sites = sites if "plot" in sampling.values() else sites.drop(columns="plot")
        shared = {
            "blocks": day[:, None] // 8 == day // 8,
            "series": np.exp(-np.abs(day[:, None] - day) / 5),
            "coordinates": np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / 0.15),
            "relative": np.eye(96),
        }[next(iter(sampling))]
        draws = np.linalg.cholesky((shared + np.eye(96)) / 2) @ random.normal(size=(96, 31))
        truth = np.outer(draws[:, 0], np.arange(30) < 3) + sampling.get("relative", 0) * random.normal(size=(96, 1))
        model = quadrat.fit(pd.DataFrame(truth + draws[:, 1:]), sites.assign(x=draws[:, 0]), "~ x", **sampling)
        found = model.predict()
        covered.append(((found["lower"] < truth.ravel()) & (truth.ravel() < found["upper"])).mean())
    assert 0.925 < np.mean(covered) < 0.98
