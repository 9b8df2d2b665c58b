"""What counts as a replicate of a term, and what follows for its test."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import quadrat
from quadrat import QuadratError
from quadrat._core import glm
from quadrat.base.runtime import Task
from quadrat.base.seeds import Key

ROW = np.arange(48)
SITES = pd.DataFrame(
    {
        "field": ROW // 12,
        "plot": ROW // 3 % 4,
        "soil": ROW // 24,
        "mown": np.where(ROW // 3 % 2, "yes", "no"),
        "visit": ROW % 3,
        "time": ROW,
        "x": np.sin(ROW),
    }
)
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(3, (48, 4)))


def terms(formula, sites=SITES, counts=COUNTS, resamples=99, **sampling):
    return quadrat.community_test(quadrat.fit(counts, sites, formula, **sampling), resamples).terms.set_index("term")


def test_each_term_has_its_own_replicates():
    found = terms("~ soil + mown * visit", blocks=["field", "plot"])
    assert found.replicates.to_dict() == {"soil": 4, "mown": 16, "visit": 16, "mown:visit": 16}
    assert found.testable.tolist() == [False, True, True, True]
    assert "of plot within field" in found.scheme["mown"]


def test_independent_sites_are_the_replicates():
    assert terms("~ mown * x", blocks="none").replicates.tolist() == [48] * 3


@pytest.mark.parametrize("quadrats", [1, 4])
def test_a_treatment_by_time_has_as_many_replicates_as_plots(quadrats):
    cells = pd.MultiIndex.from_product([range(10), list("abc"), range(quadrats)], names=["plot", "year", "q"])
    sites = cells.to_frame(index=False).eval("mown = plot % 2")
    counts = pd.DataFrame(np.random.default_rng(0).poisson(3, (len(sites), 4)))
    row = terms("~ mown * year", sites, counts, 999, blocks="plot").loc["mown:year"]
    assert (row.replicates, row.resamples + 1, row.scheme) == (10, 2**9, "sign flips of plot, all 512 enumerated")


@pytest.mark.parametrize(
    ("formula", "blocks", "distinct", "smallest"),
    [("~ soil", "field", comb(4, 2), 2 / comb(4, 2)), ("~ mown", ["field", "plot"], 6**4, 2 / 6**4)],
)
def test_few_permutations_are_enumerated(formula, blocks, distinct, smallest):
    row = terms(formula, resamples=9999, blocks=blocks).iloc[0]
    assert row.scheme.endswith(f"all {distinct} enumerated")
    assert (row.resamples + 1, row.smallest_p) == (distinct, pytest.approx(smallest))
    assert row.p_value >= smallest


def test_moving_plots_is_the_same_as_a_file_of_those_moves():
    sites = pd.DataFrame({"plot": ROW // 6, "mown": ROW < 24})
    orders = [[*first, *(plot for plot in range(8) if plot not in first)] for first in combinations(range(8), 4)]
    listed = [(ROW + 1).reshape(8, 6)[np.argsort(order)].ravel() for order in orders]
    model = quadrat.fit(COUNTS, sites, "~ mown")
    theirs, ours = quadrat.community_test(model, permutations=listed), quadrat.community_test(model, blocks="plot")
    assert theirs.species.p_value.tolist() == ours.species.p_value.tolist()


@pytest.mark.parametrize(("plots", "testable"), [(2, False), (4, False), (6, False), (8, True)])
def test_a_term_is_untestable_if_no_outcome_could_reach_the_level(plots, testable):
    sites = pd.DataFrame({"plot": ROW * plots // 48, "mown": ROW // 24})
    result = quadrat.community_test(
        quadrat.fit(COUNTS + 20 * sites[["mown"]].to_numpy(), sites, "~ mown", blocks="plot")
    )
    row = result.terms.iloc[0]
    assert (row.replicates, row.testable) == (plots, testable)
    assert row.p_value == pytest.approx(2 / comb(plots, plots // 2))
    assert "no clear evidence" not in " ".join(result.summary().findings).lower()


def test_one_plot_of_each_treatment_gives_no_interval():
    row = quadrat.fit(COUNTS, SITES.assign(half=ROW // 24), "~ soil", blocks="half").coefficients.iloc[1]
    assert np.isfinite(row.estimate)
    assert row[["std_error", "lower", "upper"]].isna().all()


def test_a_few_blocks_can_still_test_a_slope_that_they_share():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(np.exp(1.5 + np.outer(SITES.x, [1, -1, 1, -1]))))
    row = terms("~ x", counts=counts, resamples=999, blocks="field").iloc[0]
    assert (row.replicates, row.testable) == (4, True)
    assert row.p_value <= 0.05


def test_subsamples_of_a_treatment_in_a_few_blocks_stay_together():
    row = terms("~ mown", resamples=999, blocks="field").iloc[0]
    assert (row.replicates, row.testable) == (8, False)
    assert row.smallest_p == pytest.approx(2 / 2**4)


def test_repeating_one_plots_samples_adds_no_evidence():
    sites = pd.DataFrame({"plot": ROW // 6, "mown": ROW // 6 % 2})
    rows = np.r_[ROW, np.tile(ROW[:6], 5)]
    model = {"family": "poisson", "blocks": "plot"}
    plain = terms("~ mown", sites, resamples=999, **model).iloc[0]
    sites, counts = (table.iloc[rows].reset_index(drop=True) for table in (sites, COUNTS))
    repeated = terms("~ mown", sites, counts, 999, **model).iloc[0]
    assert repeated.replicates == plain.replicates == 8
    assert repeated.p_value == pytest.approx(plain.p_value, abs=0.1)


def test_sites_at_one_place_are_one_replicate():
    sites = SITES[["mown"]].assign(east=ROW // 3 % 4, north=ROW // 12)
    assert terms("~ mown", sites, coordinates=["east", "north"]).replicates.iloc[0] == 16


@given(st.lists(st.integers(1, 5), min_size=1, max_size=6))
def test_no_unit_leaves_its_stratum(sizes):
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    moved = glm.permutations(Task("", 1), stratum, Key(1, 2), range(20))
    assert (stratum[moved] == stratum).all()
    assert (np.sort(moved) == np.arange(len(stratum))).all()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"blocks": "fields"}, "Did you mean 'field'"),
        ({"blocks": ["field", "soil"]}, "outermost"),
        ({"series": "mown"}, "no clear order"),
        ({"coordinates": ["x", "mown"]}, "columns of numbers"),
        ({"permutations": [ROW]}, "Row 1"),
        ({"permutations": [[1, 2]]}, "48 sites"),
        ({"permutations": [ROW[::-1] + 1], "series": "time"}, "cannot go with"),
        ({"pairwise": "x"}, "not a factor"),
        ({"resamples": 0}, "resamples cannot be 0"),
    ],
)
def test_mistakes_are_named(keywords, cause):
    with pytest.raises(QuadratError, match=cause):
        quadrat.community_test(quadrat.fit(COUNTS, SITES, "~ x"), **keywords)


def test_a_nested_term_that_is_the_blocks_is_tested_against_the_sites(field_trial):
    model = quadrat.fit(*field_trial(), "~ mown / plot", blocks="plot")
    found = quadrat.community_test(model, 199).terms
    assert found.replicates.tolist() == [10, 50]
    assert found.p_value[1] == 0.005
    rates = quadrat.calibrate(model, 40, 19, sites=[51]).rates
    assert rates.query("procedure == 'permutation'").rejection_rate.max() < 0.25


def test_plots_numbered_afresh_in_each_treatment(field_trial):
    counts, sites = field_trial()
    renumbered, plain = (terms("~ mown", sites, counts, 999, blocks=blocks) for blocks in (["mown", "block"], "plot"))
    assert renumbered.p_value["mown"] == plain.p_value["mown"]


def test_covariates_that_vary_inside_plots_do_not_use_up_the_plots(field_trial):
    counts, sites = field_trial(effect=2)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(50, 9))).add_prefix("z")
    assert terms(" + ".join(["mown", *noise]), sites.join(noise), counts, 199, blocks="plot").p_value["mown"] <= 0.02


def test_pairs_of_levels_in_two_blocks_are_untestable():
    sites = pd.DataFrame({"block": list("ppppqqqq") * 6, "level": list("aabbbbcc") * 6})
    result = quadrat.community_test(quadrat.fit(COUNTS, sites, "~ block + level"), 99, blocks="block", pairwise="level")
    assert not result.pairwise.testable.any()
    assert not (result.pairwise.p_value < 1).any()
    assert "pairs of level are untestable" in result.summary().findings[-1]


def test_editing_the_sites_afterwards_does_not_move_the_blocks():
    sites = SITES.copy()
    model = quadrat.fit(COUNTS, sites, "~ x")
    before = quadrat.community_test(model, 99, blocks="field").terms
    sites["field"] = SITES.visit
    pd.testing.assert_frame_equal(quadrat.community_test(model, 99, blocks="field").terms, before)


def test_a_term_that_rests_on_a_few_replicates_says_so():
    sites = pd.DataFrame({"even": np.sin(ROW), "skewed": np.where(ROW < 4, 10, 0) + np.cos(ROW) / 10})
    even, skewed = quadrat.community_test(quadrat.fit(COUNTS, sites, "~ even + skewed"), 99).summary().findings
    assert "rests mostly on about 5 of its 48 replicates" in skewed
    assert "rests" not in even
