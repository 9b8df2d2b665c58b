"""The correlogram, against a plain loop over pairs and against simulated truth."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from scipy.stats import poisson

import quadrat
from quadrat.models.diagnostics.correlogram import correlogram


def table_of(counts, sites, formula="~ 1", family="gaussian", seed=1, **sampling):
    model = quadrat.fit(pd.DataFrame(counts), sites, formula, family, **sampling)
    return correlogram(model.task("Correlogram"), model, seed)


def plots(number, size, share, species=20):
    random, plot = np.random.default_rng(1), np.arange(number).repeat(size)
    shared, own = random.normal(size=(number, species))[plot], random.normal(size=(len(plot), species))
    sites = pd.DataFrame({"plot": plot, "day": np.arange(len(plot)) % size, "water": random.normal(size=len(plot))})
    return np.sqrt(share) * shared + np.sqrt(1 - share) * own, sites


def test_it_is_the_mean_product_of_standardised_residuals():
    values, sites = plots(6, 5, 0.4)
    design = np.column_stack([np.ones(30), sites["water"]])
    residuals = values - design @ np.linalg.lstsq(design, values)[0]
    residuals /= residuals.std(axis=0)
    pairs = [(a, b) for a, b in combinations(range(30), 2) if a // 5 == b // 5]
    table = table_of(values, sites, "~ water", blocks="plot", series="day")
    assert table["kind"].tolist() == ["blocks"] + ["series"] * (len(table) - 1)
    assert table["pairs"][1:].sum() == len(pairs)
    ends = [(0, 4), *zip([0, *table["furthest"][1:-1]], table["furthest"][1:], strict=True)]
    for row, (start, end) in zip(table.itertuples(), ends, strict=True):
        products = [residuals[a] * residuals[b] for a, b in pairs if start < b - a <= end]
        assert (row.pairs, row.correlation) == (len(products), pytest.approx(np.mean(products)))


@pytest.mark.parametrize(("number", "size", "missing"), [(100, 4, 0), (100, 4, 0.4), (1500, 4, 0), (40, 150, 0)])
def test_it_finds_the_share_of_the_blocks(number, size, missing):
    values, sites = plots(number, size, 0.4)
    values[np.random.default_rng(2).random(values.shape) < missing] = np.nan
    (row,) = table_of(values, sites, blocks="plot").itertuples()
    assert row.correlation == pytest.approx(0.4, abs=0.07)
    assert row.pairs <= 1000 * 99 / 2


def test_an_outer_level_shows_what_it_adds():
    values, sites = plots(1000, 4, 0.4)
    table = table_of(values, sites.assign(area=sites["plot"] // 20), blocks=["area", "plot"])
    assert table["correlation"].tolist() == pytest.approx([0, 0.4], abs=0.04)


def test_it_follows_an_autoregression():
    values = np.random.default_rng(1).normal(size=(400, 30))
    for day in range(1, 400):
        values[day] = 0.6 * values[day - 1] + 0.8 * values[day]
    table = table_of(values, pd.DataFrame({"day": range(400)}), series="day")
    assert (table["distance"][0], table["correlation"][0]) == (1, pytest.approx(0.6, abs=0.03))
    assert table["correlation"].iloc[-1] == pytest.approx(0, abs=0.02)


def test_independent_sites_stay_in_the_band():
    """With rare and correlated species, and a trend in space that the fit takes out."""
    random, tables = np.random.default_rng(1), []
    for seed in range(100):
        sites = pd.DataFrame(random.random((50, 2)), columns=["x", "y"])
        latent = 0.6 * random.normal(size=(50, 1)) + 0.8 * random.normal(size=(50, 20))
        counts = poisson.ppf(
            ndtr(latent), np.exp(np.linspace(-3, 1, 20) + np.outer(sites["x"], random.normal(size=20)))
        )
        tables.append(table_of(counts, sites, "~ x", "poisson", seed, blocks="none"))
    table = pd.concat(tables)
    assert 0.025 < 1 - table["correlation"].between(table["lower"], table["upper"]).mean() < 0.08


def test_blocks_in_the_formula_get_no_number():
    values, sites = plots(6, 5, 0.4)
    assert table_of(values, sites, "~ factor(plot)", blocks="plot")[["correlation", "upper"]].isna().all(axis=None)


def test_origin_unit_order_and_empty_rows_change_nothing(mites):
    counts, sites = mites
    plain = table_of(counts, sites, "~ water", "auto", coordinates=["x", "y"])
    moved = sites.assign(x=sites["x"] * 100 + 5e5, y=sites["y"] * 100 + 5e6)
    moved.loc[0] = moved.iloc[0]
    moved = moved[::-1]
    other = table_of(counts.reindex(moved.index), moved, "~ water", "auto", coordinates=["x", "y"])
    np.testing.assert_allclose(other[["pairs", "correlation"]], plain[["pairs", "correlation"]], atol=1e-6)
    np.testing.assert_allclose(other["distance"], 100 * plain["distance"])


def test_the_summary_says_whether_it_is_allowed_for(mites):
    stated, denied = (
        quadrat.diagnose(quadrat.fit(*mites, "~ water", **sampling))
        for sampling in ({"coordinates": ["x", "y"]}, {"blocks": "none"})
    )
    assert "The test and the intervals allow for that." in stated.summary().findings[-1]
    assert "write `coordinates: [x, y]`" in denied.summary().cautions[-1]
    assert len(stated.plot_correlogram().axes) == 1


def test_a_survey_with_nothing_to_compare_has_an_empty_table(mites):
    result = quadrat.diagnose(quadrat.fit(mites[0]))
    assert result.correlogram.empty
    assert "alike" not in repr(result)
    assert not result.plot_correlogram().axes
