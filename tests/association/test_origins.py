"""A covariate's origin changes nothing, even for species whose fit runs to infinity."""

import numpy as np
import pytest

import quadrat

ORIGINS = [5_090_000, -3e7]


@pytest.mark.parametrize("origin", ORIGINS)
def test_controlled_correlations_ignore_the_origin(mites, origin):
    counts, sites = mites
    local, grid = (
        quadrat.correlate(counts, sites.assign(y=sites.y + own), formula="~ y * topography").pairs
        for own in (0, origin)
    )
    for name in ("estimate", "lower", "upper", "p_value"):
        np.testing.assert_allclose(grid[name], local[name], atol=2e-3)


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("formula", ["~ y * topography", "~ substrate * y", "~ y * water"])
@pytest.mark.parametrize(("family", "most"), [("binomial", 1), ("ordinal", 2), ("negative_binomial", None)])
def test_every_cell_keeps_its_place_in_its_distribution(mites, family, most, formula, origin):
    from scipy.special import ndtr

    counts, sites = mites
    local, grid = (
        quadrat.fit(counts.clip(upper=most), sites.assign(y=sites.y + own), formula, family) for own in (0, origin)
    )
    assert grid.status.equals(local.status)
    np.testing.assert_allclose(ndtr(grid.intervals()), ndtr(local.intervals()), atol=1e-4)
