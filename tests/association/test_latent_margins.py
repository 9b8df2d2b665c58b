"""Values that do not suit the measure or its model."""

import numpy as np
import pandas as pd
import pytest
from latent_surveys import chain
from scipy import special, stats

import quadrat
from quadrat.association.pairwise.margins import misfits, recalibrate


def scores(latent):
    """From 1 to 5: whole numbers, so counts to `family: auto`, but far tighter than a Poisson's."""
    return pd.DataFrame(np.digitize(latent, [-1.5, -0.5, 0.5, 1.5]) + 1)


@pytest.mark.parametrize("sites", [20, 200])
def test_independent_scores_have_no_copula_correlation(sites):
    result = quadrat.correlate(scores(chain(sites, 20, 0, seed=1)[0]), measure="copula")
    assert 0.01 < (result.pairs["p_value"] < 0.05).mean() < 0.1
    assert result.pairs["selected"].sum() <= 1
    assert "mended" in result.summary().cautions[0]
    assert "Czado" in result.summary().methods


def test_the_copula_of_scores_is_their_polychoric_correlation():
    table = scores(chain(500, 4, 0.4, seed=2)[0])
    copula, polychoric = (quadrat.correlate(table, measure=measure).matrix for measure in ("copula", "polychoric"))
    np.testing.assert_allclose(copula, polychoric, atol=1e-6)


def test_the_copula_finds_the_truth_behind_a_wrong_family():
    latent, truth = chain(3000, 3, 0.45, seed=3)
    sites = pd.DataFrame({"x": np.random.default_rng(4).standard_normal(3000)})
    tight = scores(latent + 0.6 * sites.to_numpy()).mask(np.eye(3000, 3, dtype=bool))
    np.testing.assert_allclose(
        quadrat.correlate(tight, sites, measure="copula", formula="~ x").matrix, truth, atol=0.05
    )
    wide = pd.DataFrame(stats.nbinom.ppf(special.ndtr(latent), 1, 0.1))
    result = quadrat.correlate(wide, measure="copula", model=quadrat.fit(wide, family="poisson"))
    np.testing.assert_allclose(result.matrix, truth, atol=0.05)


@pytest.mark.parametrize(("cuts", "least"), [([-1.5, -0.5, 0.5, 1.5], 1), ([-0.5, 0.2, 0.8, 1.5], 0)])
def test_classes_that_share_only_a_strong_covariate_have_no_copula_correlation(cuts, least):
    sites = pd.DataFrame({"x": np.random.default_rng(8).standard_normal(1000)})
    table = pd.DataFrame(least + np.digitize(chain(1000, 8, 0, seed=9)[0] + 1.5 * sites.to_numpy(), cuts))
    result = quadrat.correlate(table, sites, measure="copula", formula="~ x")
    np.testing.assert_allclose(
        result.matrix, quadrat.correlate(table, sites, measure="polychoric", formula="~ x").matrix
    )
    assert abs(result.pairs["estimate"].mean()) < 0.02
    assert "8 species that it did not suit, an ordinal" in result.summary().methods


@pytest.mark.parametrize("sites", [40, 400])
def test_outliers_do_not_make_measurements_correlate(sites):
    table = chain(sites, 12, 0, seed=10)[0]
    for species in table:
        table.iloc[species // 2, species] = 100
    pairs = quadrat.correlate(table, measure="copula").pairs
    assert not pairs["selected"].any()


def test_margins_that_fit_are_left_alone_and_points_get_their_ranks():
    points = np.array([[-1.2, 0.3, np.nan, 1.4, -0.6], [0.1, -0.2, np.nan, 0.1, 0.3]])
    lower, upper = points.copy(), points.copy()
    wrong = misfits(lower, upper, 1, np.ones(5))
    assert wrong.tolist() == [False, True]
    recalibrate(lower, upper, wrong, np.ones(5))
    np.testing.assert_array_equal(lower[0], points[0])
    np.testing.assert_allclose(4 * special.ndtr([lower[1], upper[1]]), [[1, 0, np.nan, 1, 3], [3, 1, np.nan, 3, 4]])


def test_two_classes_are_said_to_have_the_exact_test():
    assert "Fisher" in quadrat.correlate(chain(50, 3, 0.3, seed=6)[0] > 0, measure="polychoric").summary().methods


def test_too_many_classes_for_a_formula_name_the_species():
    counts = pd.DataFrame({"a": np.arange(80) % 3, "b": np.arange(80) % 40})
    with pytest.raises(quadrat.QuadratError, match=r"'b' has 40 different values.*30 with a formula"):
        quadrat.correlate(counts, pd.DataFrame({"x": np.arange(80)}), measure="polychoric", formula="~ x")
