"""Correlations allow for blocks, space, series, effort, composition and weights."""

import numpy as np
import pandas as pd
import pytest
from latent_surveys import chain, from_table
from scipy import stats

import quadrat
from quadrat.association.pairwise import thresholds

SPECIES = 15


def in_groups(random, *groupings):
    return sum(random.normal(0, 1.2, (own.max() + 1, SPECIES))[own] for own in groupings) + random.normal(
        size=(len(groupings[0]), SPECIES)
    )


def smooth(random, points):
    root = np.linalg.cholesky(np.exp(-5 * np.linalg.norm(points[:, None] - points, axis=2) / np.ptp(points)))
    return 1.5 * root @ random.normal(size=(len(points), SPECIES)) + random.normal(size=(len(points), SPECIES))


def plots(random):
    plot = np.repeat(np.arange(15), random.integers(3, 20, 15))
    return in_groups(random, plot) > 0.5, {"plot": plot}, {"blocks": "plot"}


def ratings_in_plots(random):
    plot = np.arange(150) // 10
    return np.digitize(in_groups(random, plot), [-1, 0, 1]) + 1, {"plot": plot}, {"blocks": "plot"}


def plots_by_years(random):
    plot, year = np.divmod(np.arange(200), 10)
    return (
        in_groups(random, plot, year),
        {"plot": plot, "year": year, "site": plot // 5},
        {"blocks": "plot", "series": "year"},
    )


def a_map(random):
    points = random.random((150, 2))
    return (
        smooth(random, points) > 0.5,
        {"east": points[:, 0], "north": points[:, 1]},
        {"coordinates": ["east", "north"]},
    )


def a_series(random):
    return smooth(random, np.arange(150.0)[:, None]) > 0.5, {"day": np.arange(150)}, {"series": "day"}


def uneven_effort(random):
    effort = random.lognormal(0, 1, 200)
    return (
        random.poisson(0.5 * effort[:, None] * random.gamma(2, 0.5, (200, SPECIES))),
        {"e": effort},
        {"offset": "log(e)"},
    )


def reads(random):
    amounts = np.exp(random.normal(0, 1.5, 40) + random.normal(size=(150, 40)))
    depth = (300 * random.lognormal(0, 0.8, 150)).astype(int) + 20
    return (
        random.multinomial(depth, amounts / amounts.sum(axis=1, keepdims=True)),
        {"run": np.ones(150)},
        {"relative": True},
    )


def networks(design, stated):
    """How many of twelve surveys of unrelated species give a pairwise network, and a partial one."""
    found = []
    for seed in range(12):
        values, sites, sampling = design(np.random.default_rng(seed))
        pairwise = quadrat.correlate(
            pd.DataFrame(values), pd.DataFrame(sites), **sampling if stated is None else stated
        )
        found.append([own.pairs["selected"].any() for own in (pairwise, quadrat.partial_correlate(pairwise))])
    return np.sum(found, axis=0)


@pytest.mark.parametrize("design", [plots, ratings_in_plots, plots_by_years, a_map, a_series, uneven_effort, reads])
def test_unrelated_species_seldom_make_a_network_unless_the_sampling_is_ignored(design):
    assert networks(design, None).max() <= stats.binom.ppf(0.99, 12, 0.05)
    assert networks(design, {"blocks": "none"})[0] >= 6


@pytest.mark.parametrize("design", [plots, a_map, a_series])
def test_the_guard_finds_what_was_not_stated(design):
    values, sites, sampling = design(np.random.default_rng(0))
    found, stated = (quadrat.correlate(pd.DataFrame(values), pd.DataFrame(sites), **own) for own in ({}, sampling))
    pd.testing.assert_frame_equal(found.pairs, stated.pairs)
    assert "To confirm that" in found.summary().cautions[0]


@pytest.mark.parametrize("measure", ["tetrachoric", "polychoric", "copula"])
def test_copies_of_a_site_in_its_block_add_nothing(measure):
    values = chain(400, 4, 0.3, seed=1)[0]
    values = values if measure == "copula" else pd.DataFrame(np.digitize(values, [0, 1]))
    copied = values.iloc[np.arange(2000) // 5].reset_index(drop=True)
    once = quadrat.correlate(values, measure=measure).pairs
    blocked = quadrat.correlate(copied, pd.DataFrame({"plot": copied.index // 5}), measure=measure, blocks="plot").pairs
    np.testing.assert_allclose(
        blocked[["estimate", "lower", "upper"]], once[["estimate", "lower", "upper"]], atol=0.002
    )


def test_the_order_of_sites_and_the_units_of_a_map_do_not_matter():
    values, sites, sampling = a_map(random := np.random.default_rng(0))
    values, sites, order = pd.DataFrame(values), pd.DataFrame(sites), random.permutation(150)
    moved = quadrat.correlate(values.iloc[order], 1000 * sites + 5e6, **sampling)
    pd.testing.assert_frame_equal(quadrat.correlate(values, sites, **sampling).pairs, moved.pairs)


@pytest.mark.parametrize("formula", ["~ 1", "~ x"])
@pytest.mark.parametrize("measure", ["tetrachoric", "polychoric", "copula"])
def test_whole_weights_give_the_estimates_of_repeated_rows(measure, formula):
    random = np.random.default_rng(0)
    sites = pd.DataFrame({"x": random.normal(size=100), "weight": random.integers(1, 4, 100)})
    latent = chain(100, 3, 0.4, seed=1)[0].add(0.5 * sites["x"], axis=0)
    values = latent if measure == "copula" else pd.DataFrame(np.digitize(latent, [0, 1]))
    rows = sites.index.repeat(sites["weight"])
    repeated = (own.loc[rows].reset_index(drop=True) for own in (values, sites))
    weighted = quadrat.correlate(values, sites, measure=measure, formula=formula, weights="weight")
    np.testing.assert_allclose(
        weighted.matrix, quadrat.correlate(*repeated, measure=measure, formula=formula, blocks="none").matrix, atol=1e-4
    )


def test_small_weights_do_not_make_twenty_sites_count_as_one():
    sites = pd.DataFrame({"weight": np.where(np.arange(400) < 100, 1, 25)})
    pair = quadrat.correlate(
        pd.DataFrame({"a": sites.index < 20, "b": sites.index < 20}), sites, weights="weight"
    ).pairs
    assert pair["p_value"][0] < 1e-6


def test_intervals_hold_the_population_when_those_with_both_conditions_are_oversampled():
    covered = []
    for seed in range(200):
        people = chain(6000, 2, 0.3, seed)[0] > 0.8
        chance = np.where(people.all(axis=1), 0.4, 0.08)
        drawn = np.random.default_rng([1, seed]).random(6000) < chance
        result = quadrat.correlate(people[drawn], pd.DataFrame({"weight": 1 / chance}), weights="weight")
        covered.append(
            [
                own.lower[0] <= truth <= own.upper[0]
                for own, truth in ((result.pairs, 0.3), (result.species, stats.norm.sf(0.8)))
            ]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


@pytest.mark.parametrize("sites", [900, 4000])
def test_condensed_and_grouped_sites_give_what_the_whole_list_does(sites):
    """Equal weights make the core take every site, and change no estimate."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": random.normal(size=sites) if sites < 1000 else random.integers(0, 9, sites) / 3, "one": 1.0}
    )
    values = (
        chain(sites, 12, 0.45, seed=1)[0] + np.outer(table["x"], random.normal(0, 0.7, 12)) > np.linspace(0, 3.5, 12)
    ) * 1.0
    values = values.mask(random.random(values.shape) < 0.05)
    quick = quadrat.correlate(values, table, formula="~ x")
    whole = quadrat.correlate(
        values, table.assign(x=table["x"] + 1e-7 * random.normal(size=sites)), formula="~ x", weights="one"
    )
    np.testing.assert_allclose(quick.matrix, whole.matrix, atol=2e-4)


def test_a_census_has_its_covariates_rounded_and_not_refused(monkeypatch):
    age = np.random.default_rng(0).uniform(18, 90, 20_000)
    values, sites = chain(20_000, 4, 0.3, seed=1)[0].add(age / 30, axis=0) > 2.5, pd.DataFrame({"age": age})
    exact = quadrat.correlate(values, sites, formula="~ age")
    monkeypatch.setattr(thresholds, "MOST_FITTED_CELLS", 10_000)
    np.testing.assert_allclose(quadrat.correlate(values, sites, formula="~ age").matrix, exact.matrix, atol=5e-4)


@pytest.mark.parametrize(
    ("cuts", "least", "measure"),
    [
        ([-1, 0, 0.5, 1], 1, "polychoric"),
        ([-1, 0, 0.5, 1], 0, "polychoric"),
        ([-1, 0, 0.5, 1], -2, "polychoric"),
        ([0], 1, "polychoric"),
        ([0], 0, "tetrachoric"),
        (np.arange(0, 4, 0.1), 0, "tetrachoric"),
        (np.arange(-4, 4, 0.1), 1, "copula"),
        (np.arange(-4, 4, 0.1), -40, "copula"),
    ],
)
def test_the_default_measure_suits_the_table(cuts, least, measure):
    values, correlation = chain(2000, 5, 0.4, seed=1)
    result = quadrat.correlate(pd.DataFrame(np.digitize(values, cuts) + least))
    assert result.measure == measure
    np.testing.assert_allclose(result.matrix, correlation, atol=0.08)


def test_a_species_that_is_never_absent_is_split_at_its_median():
    values, correlation = chain(2000, 4, 0.4, seed=1)
    result = quadrat.correlate(np.exp(values + np.array([5, 0, 0, 0])).astype(int))
    np.testing.assert_allclose(result.matrix, correlation, atol=0.08)
    assert result.treatment.halved == ["0"] and result.species["prevalence"][0] == 1


def test_a_negative_value_is_never_an_absence():
    with pytest.raises(quadrat.QuadratError, match="no absence"):
        quadrat.correlate(from_table([[5, 3], [2, 6]]) - 1, measure="tetrachoric")
