"""Dependence that nobody stated: the guard allows for it, and stops only where there are two readings."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import quadrat
from quadrat import QuadratError

ROW = np.arange(72)


def alike_in(*groupings, spread=0.7, seed=0):
    """Counts of ten species, each with its own level in each group of each grouping."""
    random = np.random.default_rng(seed)
    eta = 1.5 + sum(random.normal(0, spread, (groups.max() + 1, 10))[groups] for groups in groupings)
    return pd.DataFrame(random.poisson(np.exp(eta)))


def patchy(points, reach, seed=0):
    random = np.random.default_rng(seed)
    root = np.linalg.cholesky(np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / reach))
    return pd.DataFrame(random.poisson(np.exp(1.5 + 0.8 * root @ random.normal(size=(len(points), 10)))))


def assert_as_if_stated(counts, sites, formula, **sampling):
    found, stated = quadrat.fit(counts, sites, formula), quadrat.fit(counts, sites, formula, **sampling)
    assert found.sampling.found == np.hstack(list(sampling.values())).tolist()
    pd.testing.assert_frame_equal(found.coefficients, stated.coefficients)
    pd.testing.assert_frame_equal(*(quadrat.community_test(model, 99).terms for model in (found, stated)))


def test_numbered_subjects_are_not_mistaken_for_hospitals_numbered_afresh():
    subject = ROW // 3
    sites = pd.DataFrame({"site": subject % 4, "arm": np.where(subject < 12, "a", "b"), "code": 3001 + subject})
    assert list(quadrat.fit(alike_in(subject), sites, "~ arm").sampling.blocks)[-1] == "code"


@pytest.mark.parametrize("formula", ["~ mown", "~ block + mown", "~ mown / plot", "~ mown + plot"])
def test_plots_are_found_even_if_the_formula_determines_or_names_them(field_trial, formula):
    assert list(quadrat.fit(*field_trial(), formula).sampling.blocks)[-1] == "plot"


def test_plots_that_are_found_count_as_if_stated_and_the_summary_says_so():
    counts, sites = alike_in(ROW // 6), pd.DataFrame({"plot": ROW // 6, "mown": ROW // 6 % 2})
    assert_as_if_stated(counts, sites, "~ mown", blocks="plot")
    summary = quadrat.community_test(quadrat.fit(counts, sites, "~ mown"), 99).summary()
    assert "plot" in " ".join([*summary.findings, *summary.cautions])


def test_plots_that_do_not_differ_are_seldom_taken_for_blocks():
    sites = pd.DataFrame({"plot": ROW // 6, "mown": ROW // 6 % 2})
    models = (quadrat.fit(alike_in(ROW // 6, spread=0, seed=seed), sites, "~ mown") for seed in range(40))
    assert sum(not model.sampling.independent for model in models) <= 5


@pytest.mark.parametrize("formula", ["~ diet", "~ subject + diet", "~ factor(subject) + visit", "~ diet * visit"])
def test_subjects_with_numbers_for_names(formula):
    sites = pd.DataFrame({"subject": 2001 + ROW // 6, "diet": np.where(ROW // 6 % 2, "a", "b"), "visit": ROW % 6})
    assert_as_if_stated(alike_in(ROW // 6), sites, formula, blocks="subject")


def test_plots_numbered_afresh_in_each_treatment():
    counts, sites = alike_in(ROW // 6), pd.DataFrame({"treatment": np.repeat(list("abc"), 24), "plot": ROW // 6 % 4})
    assert_as_if_stated(counts, sites, "~ treatment", blocks=["treatment", "plot"])
    assert quadrat.community_test(quadrat.fit(counts, sites, "~ treatment"), 9).terms.replicates[0] == 12


def test_the_replicates_are_the_outermost_units_that_got_a_treatment():
    sites = pd.DataFrame({"quadrat": ROW // 3, "site": ROW // 12, "fished": ROW // 36})
    model = quadrat.fit(alike_in(ROW // 12, ROW // 3), sites, "~ fished")
    row = quadrat.community_test(model, 99).terms.iloc[0]
    assert (row.replicates, row.testable) == (6, False)


@pytest.mark.parametrize("names", [["x", "y"], ["easting", "northing"], ["longitude", "latitude"]])
def test_neighbours_that_are_alike(names):
    points = np.random.default_rng(1).random((72, 2))
    sites = pd.DataFrame(points, columns=names).assign(wet=np.sin(4 * points[:, 0]))
    assert_as_if_stated(patchy(points, 0.3), sites, "~ wet", coordinates=names)
    assert quadrat.fit(patchy(points, 0.3), sites, "~ wet", coordinates="none").sampling.independent


def test_neighbours_that_are_not_alike_are_cleared_three_times_in_four():
    points = np.random.default_rng(1).random((72, 2))
    sites = pd.DataFrame(points, columns=["x", "y"]).assign(wet=np.sin(4 * points[:, 0]))
    cleared = sum(quadrat.fit(patchy(points, 1e-6, seed), sites, "~ wet").sampling.independent for seed in range(60))
    least, most = stats.binom.interval(0.99, 60, 0.75)
    assert least <= cleared <= most


def test_days_that_are_alike():
    sites = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=72).astype(str), "rain": np.sin(ROW / 5)})
    assert_as_if_stated(patchy(ROW[:, None], 8), sites, "~ rain", series="date")


def test_a_term_that_only_recodes_a_column_does_not_stop_the_test():
    sites = pd.DataFrame({"cover": np.resize(["none", "few", "some", "many"], 72)})
    sites["shaded"] = sites.cover.isin(["some", "many"])
    model = quadrat.fit(alike_in(ROW % 4), sites, "~ shaded")
    assert (model.sampling.independent, model.sampling.doubtful) == (True, ["cover"])
    assert quadrat.community_test(model, 99).terms.replicates[0] == 72


def test_a_column_that_renames_the_cells_of_a_design_is_no_block():
    sites = pd.DataFrame({"mown": ROW % 2, "soil": ROW // 2 % 3}).astype(str)
    model = quadrat.fit(alike_in(ROW % 6), sites.assign(cell=sites.mown + sites.soil), "~ mown * soil")
    assert (model.sampling.independent, model.sampling.doubtful) == (True, [])


def crossed():
    """Nine plots with two treatments, each read by eight observers of two schools."""
    plot, observer = ROW // 8, ROW % 8
    sites = pd.DataFrame({"plot": plot, "mown": plot % 2, "observer": observer, "trained": observer % 2})
    return alike_in(plot, observer), sites.astype(str)


def test_two_crossed_readings_stop_with_proposals_that_run():
    counts, sites = crossed()
    sites = sites.rename(columns={"observer": "tank"}).assign(depth=np.sin(ROW))
    model = quadrat.fit(counts, sites, "~ depth")
    with pytest.raises(QuadratError, match="cut across") as stop:
        quadrat.community_test(model, 9)
    proposals = [yaml.safe_load(text) for text in re.findall(r"`(blocks: .*?)`", str(stop.value))]
    assert sorted(quadrat.community_test(model, 9, **own).terms.replicates[0] for own in proposals) == [8, 9]


@pytest.mark.parametrize("blocks", [None, "plot", "observer"])
def test_each_term_of_a_crossed_design_has_its_own_replicates(blocks):
    model = quadrat.fit(*crossed(), "~ mown + trained", blocks=blocks)
    assert quadrat.community_test(model, 9).terms.replicates.tolist() == [9, 8]


@pytest.mark.parametrize("stated", [{}, {"blocks": "plot"}, {"blocks": "plot", "series": "year"}])
def test_years_replicate_what_changes_in_all_plots_at_once(stated):
    plot, year = ROW // 8, ROW % 8
    sites = pd.DataFrame({"plot": plot, "year": 2000 + year, "rain": np.sin(year)})
    model = quadrat.fit(alike_in(plot, year), sites, "~ rain", **stated)
    assert quadrat.community_test(model, 9).terms.replicates[0] == 8


def test_centres_that_differ_are_not_taken_for_plots_numbered_afresh():
    subject = ROW // 2
    sites = pd.DataFrame({"subject": subject, "site": subject % 3, "ill": subject // 3 % 2}).astype(str)
    for blocks in (None, "subject"):
        model = quadrat.fit(alike_in(subject, subject % 6), sites, "~ ill", blocks=blocks)
        assert list(model.sampling.blocks) == (["subject"] if blocks else ["site", "subject"])


def test_a_site_without_a_place_does_not_hide_the_others():
    sites = pd.DataFrame({"x": ROW // 8, "y": ROW % 8, "depth": np.sin(ROW)}, dtype=float)
    sites.loc[0, ["x", "y"]] = np.nan
    assert quadrat.fit(alike_in(ROW // 16), sites, "~ depth").sampling.found == ["x", "y"]


def test_stated_blocks_leave_nothing_doubtful(field_trial):
    counts, sites = field_trial()
    for blocks in ("plot", ["block", "plot"], "none"):
        assert not quadrat.fit(counts, sites, "~ mown", blocks=blocks).sampling.doubtful


def test_none_takes_the_sites_to_be_independent():
    counts, sites = crossed()
    told = quadrat.fit(counts, sites, "~ mown + trained", blocks="none")
    unaware = quadrat.fit(counts, sites[["mown", "trained"]], "~ mown + trained")
    assert told.sampling.independent
    pd.testing.assert_frame_equal(told.coefficients, unaware.coefficients)
    pd.testing.assert_frame_equal(*(quadrat.community_test(model, 99).terms for model in (told, unaware)))
