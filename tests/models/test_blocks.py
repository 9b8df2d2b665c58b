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
from quadrat.design.exchange import Exchange, describe
from quadrat.design.guard import candidate_blocks, clustering_cautions, refuse_clustered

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


def test_each_term_moves_at_its_own_level():
    schemes = describe(SITES, "~ soil + mown * visit", blocks=["field", "plot"]).scheme
    assert schemes.tolist() == ["between field", "between plot within field", "within plot", "within plot"]
    assert describe(SITES, "~ factor(field) + x", blocks="field").scheme.tolist() == [
        "between all sites",
        "within field",
    ]
    assert describe(SITES, "~ x", blocks="field", series="time").scheme[0] == "within field by cyclic shifts along time"


@pytest.mark.parametrize(
    ("formula", "keywords", "distinct", "smallest"),
    [
        ("~ soil", {"blocks": "field"}, 6, 2 / 6),
        ("~ mown", {"blocks": ["field", "plot"]}, 6**4, 2 / 6**4),
        ("~ x", {"series": "time"}, 48, 1 / 48),
    ],
)
def test_few_permutations_are_enumerated(formula, keywords, distinct, smallest):
    row = quadrat.community_test(quadrat.fit(COUNTS, SITES, formula), **keywords).terms.iloc[0]
    assert row.scheme.endswith(f"all {distinct} enumerated")
    assert (row.resamples + 1, row.smallest_p) == (distinct, pytest.approx(smallest))
    assert row.p_value >= smallest


def test_shifts_are_the_same_as_a_file_of_them():
    model = quadrat.fit(COUNTS, SITES.assign(time=-ROW), "~ x")
    shifts = [np.roll(ROW + 1, step) for step in range(48)]
    given_ones, ours = quadrat.community_test(model, permutations=shifts), quadrat.community_test(model, series="time")
    assert given_ones.species.p_value.tolist() == ours.species.p_value.tolist()


@given(st.lists(st.integers(1, 5), min_size=1, max_size=6), st.booleans())
def test_no_unit_leaves_its_stratum(sizes, cyclic):
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    exchange = Exchange(np.arange(len(stratum)), stratum, cyclic)
    moved = glm.permutations(Task("", 1), exchange, Key(1, 2), range(20))
    assert (stratum[moved] == stratum).all()
    assert (np.sort(moved) == np.arange(len(stratum))).all()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"blocks": "fields"}, "Did you mean 'field'"),
        ({"blocks": ["field", "soil"]}, "outermost"),
        ({"series": "visit"}, "share a value"),
        ({"series": "mown"}, "no clear order"),
        ({"permutations": [ROW]}, "Row 1"),
        ({"permutations": [[1, 2]]}, "48 sites"),
        ({"pairwise": "x"}, "not a factor"),
        ({"resamples": 0}, "resamples cannot be 0"),
    ],
)
def test_mistakes_are_named(keywords, cause):
    with pytest.raises(QuadratError, match=cause):
        quadrat.community_test(quadrat.fit(COUNTS, SITES, "~ x"), **keywords)


def clustered(seed, spread):
    random = np.random.default_rng(seed)
    plot = np.repeat(np.arange(14), random.integers(2, 7, 14))
    sites = pd.DataFrame(
        {"plot": plot, "mown": np.where(plot % 2, "yes", "no"), "code": plot % 2, "depth": random.random(len(plot))}
    )
    counts = random.poisson(np.exp(1 + random.normal(0, spread, (14, 10))[plot]))
    return quadrat.fit(pd.DataFrame(counts), sites, "~ mown")


def test_blocks_of_unequal_size_undo_pseudoreplication():
    models = [clustered(seed, 0.8) for seed in range(40)]
    rates = [
        np.mean([quadrat.community_test(model, 99, blocks=blocks).terms.p_value[0] <= 0.05 for model in models])
        for blocks in (None, "plot")
    ]
    assert rates[0] > 0.6
    assert rates[1] <= 0.15


def test_the_guard_stops_only_when_residuals_cluster():
    assert candidate_blocks(clustered(0, 0).sites, "~ mown") == ["plot"]
    refuse_clustered(clustered(0, 0), 1)
    with pytest.raises(QuadratError, match=r"`blocks: plot`, or `blocks: none`"):
        refuse_clustered(clustered(0, 0.5), 1)


def test_a_column_that_renames_a_term_is_no_candidate():
    sites = SITES.assign(visit=SITES.visit.astype(str), cell=SITES.mown + SITES.visit.astype(str))
    assert candidate_blocks(sites[["mown", "visit", "cell"]], "~ mown * visit") == []


def field_trial(effect=0.0):
    """Five blocks of two plots of five samples."""
    random, row = np.random.default_rng(0), np.arange(50)
    sites = pd.DataFrame({"block": row // 10, "mown": row // 5 % 2, "plot": row // 5}).astype(str)
    eta = 1 + random.normal(0, 0.6, (10, 8))[row // 5] + effect * (row // 5 % 2)[:, None]
    return pd.DataFrame(random.poisson(np.exp(eta))), sites


@pytest.mark.parametrize("formula", ["~ block + mown", "~ mown / plot", "~ mown + plot"])
def test_the_guard_sees_plots_that_the_formula_determines_or_names(formula):
    with pytest.raises(QuadratError, match="blocks: plot"):
        refuse_clustered(quadrat.fit(*field_trial(), formula), 1)


def test_a_nested_term_that_is_the_blocks_is_tested_against_the_sites():
    model = quadrat.fit(*field_trial(), "~ mown / plot")
    terms = quadrat.community_test(model, 199, blocks="plot").terms
    assert terms.scheme.tolist() == ["permutation between plot", "permutation"]
    assert terms.p_value[1] == 0.005
    assert (
        quadrat.calibrate(model, 40, 19, blocks="plot", sites=[51])
        .rates.query("procedure == 'permutation'")
        .rejection_rate.max()
        < 0.25
    )


def test_plots_numbered_afresh_in_each_treatment():
    counts, sites = field_trial()
    model = quadrat.fit(counts, sites, "~ mown")
    renumbered, plain = (quadrat.community_test(model, blocks=blocks).terms for blocks in (["mown", "block"], "plot"))
    assert renumbered.p_value[0] == plain.p_value[0]


def test_covariates_that_vary_inside_plots_do_not_use_up_the_plots():
    counts, sites = field_trial(effect=2)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(50, 9))).add_prefix("z")
    model = quadrat.fit(counts, sites.join(noise), " + ".join(["mown", *noise]))
    assert quadrat.community_test(model, 199, blocks="plot").terms.p_value[0] <= 0.02


def test_a_contrast_with_nothing_to_permute_has_no_p_value():
    sites = pd.DataFrame({"block": list("ppppqqqq") * 6, "level": list("aabbbbcc") * 6})
    result = quadrat.community_test(quadrat.fit(COUNTS, sites, "~ block + level"), 99, blocks="block", pairwise="level")
    assert result.pairwise.p_value.isna().tolist() == [False, True, False]
    assert "no way to test 1 of the pairs" in " ".join(result.summary().cautions)


def test_a_trend_under_shifts_is_flagged():
    result = quadrat.community_test(quadrat.fit(COUNTS, SITES, "~ time + soil + x"), series="time")
    assert result.trends == ["time", "soil"]


def test_editing_the_sites_afterwards_does_not_move_the_blocks():
    sites = SITES.copy()
    model = quadrat.fit(COUNTS, sites, "~ x")
    before = quadrat.community_test(model, 99, blocks="field").terms
    sites["field"] = SITES.visit
    pd.testing.assert_frame_equal(quadrat.community_test(model, 99, blocks="field").terms, before)


def test_blocks_that_cut_across_the_plots_get_a_caution():
    counts, sites = field_trial()
    model = quadrat.fit(counts, sites.assign(visit=np.arange(50) % 5), "~ mown")
    assert "Consider `blocks: plot`" in clustering_cautions(model, "visit", 1)[0]
    assert not any(clustering_cautions(model, blocks, 1) for blocks in ("plot", ["block", "plot"], "none"))


@pytest.mark.parametrize("formula", ["~ mown", "~ x"])
def test_pit_trap_spreads_its_p_values_with_small_and_unequal_blocks(formula):
    def p_value(seed):
        random = np.random.default_rng(seed)
        plot = np.repeat(np.arange(16), np.resize([2, 2, 2, 2, 2, 2, 7, 7], 16))
        sites = pd.DataFrame({"plot": plot, "mown": plot % 2, "x": random.normal(size=len(plot))})
        counts = pd.DataFrame(random.normal(size=(16, 30))[plot] + random.normal(size=(len(plot), 30)))
        model = quadrat.fit(counts, sites, formula)
        return quadrat.community_test(model, 39, scheme="pit_trap", blocks="plot").terms.p_value[0]

    assert 0.4 < np.mean([p_value(seed) for seed in range(60)]) < 0.68
