"""A cell's weight in the solver is the number of times that it was seen."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quadrat
from quadrat._core import glm
from quadrat.base.algebra import sums
from quadrat.base.runtime import Task
from quadrat.models.solver import derivatives, fit_species

TASK = Task("", 1)
FAMILIES = ["negative_binomial", "poisson", "binomial", "ordinal", "tweedie", "gamma", "gaussian"]
VARIANTS = [
    {"family": "negative_binomial", "dispersion": "moments"},
    {"family": "binomial", "link": "cloglog"},
    {"family": "binomial", "link": "probit", "trials": 3},
]
SITES = 90
"""More than one of the solver's chunks."""


@pytest.fixture(params=[*({"family": name} for name in FAMILIES), *VARIANTS], ids=lambda own: str([*own.values()]))
def problem(request, simulated):
    """With an offset, missing cells, and a species that is absent from a group."""
    counts, sites = simulated(request.param["family"], sites=SITES, species=4, effect=0.4)
    counts = counts.astype(float)
    counts.iloc[::7, 1] = np.nan
    if request.param["family"] != "gamma":
        counts.loc[sites.group == "b", "s0"] = 0
    model = quadrat.fit(counts, sites, "~ z + group", offset="x / 5", **request.param)
    return model.responses, model.design.matrix


def _estimates(responses, design, fits, drop=1.92):
    return glm.estimates(
        TASK, responses, design, fits.shapes, np.eye(design.shape[1]), np.full(fits.coefficients.shape, drop)
    )


def _assert_same_shapes(ours, theirs):
    for field in ("converged", "separated", "rank"):
        assert_array_equal(getattr(ours, field), getattr(theirs, field))
    for own, other in zip(ours.shapes, theirs.shapes, strict=True):
        assert_allclose(own, other, rtol=1e-4, atol=1e-7)


def test_a_whole_weight_repeats_the_row(problem):
    responses, design = problem
    times = np.random.default_rng(0).integers(0, 5, SITES)
    rows = np.arange(SITES).repeat(times)
    weighted, repeated = responses._replace(weights=times[None].astype(float)), responses.at(rows)
    ours, theirs = fit_species(TASK, weighted, design), fit_species(TASK, repeated, design[rows])
    _assert_same_shapes(ours, theirs)
    assert_allclose(ours.log_likelihood, theirs.log_likelihood, rtol=1e-9)
    expected = _estimates(repeated, design[rows], theirs)
    assert np.isfinite(expected["upper"]).any() == (responses.family.values != "continuous")
    for name, found in _estimates(weighted, design, ours).items():
        assert_allclose(found, expected[name], rtol=1e-3 if name in ("lower", "upper") else 1e-5)
    own = derivatives(TASK, weighted, ours.cells(weighted, design))
    for found, each in zip(own, derivatives(TASK, repeated, theirs.cells(repeated, design[rows])), strict=True):
        assert_allclose(found[:, times > 0], sums(each.T, np.unique(rows, return_inverse=True)[1]).T, atol=1e-4)
        assert not found[:, times == 0].any()


def test_no_weight_is_a_missing_cell(problem):
    responses, design = problem
    # Each species loses its own cells: its largest values, and for one of them a whole group.
    kept = responses.values < np.nanmax(responses.values, axis=1, keepdims=True)
    kept[2] = design[:, -1] == 0
    weighted = responses._replace(weights=kept.astype(float))
    missing = responses._replace(values=np.where(kept, responses.values, np.nan))
    ours, theirs = fit_species(TASK, weighted, design), fit_species(TASK, missing, design)
    _assert_same_shapes(ours, theirs)
    assert ours.rank[2] == design.shape[1] - 1
    assert_allclose(ours.log_likelihood, theirs.log_likelihood, atol=1e-8)
    assert_array_equal(fit_species(TASK, weighted.of(slice(2, 3)), design).coefficients, ours.coefficients[2:3])


@pytest.mark.parametrize("powers", [(6, 6), (0, 6)])
def test_weights_may_be_as_large_as_a_million(problem, powers):
    responses, design = problem
    weights = 10 ** np.random.default_rng(1).uniform(*powers, (1, SITES))
    large = responses._replace(weights=weights)
    ours = fit_species(TASK, large, design)
    assert ours.converged.all()
    assert ours.separated.tolist() == [responses.family.values != "continuous", False, False, False]
    score, weight = derivatives(TASK, large, ours.cells(large, design))
    assert_allclose(score @ design / weight.sum(axis=1, keepdims=True), 0, atol=1e-7)
    # The moments' n - 1 counts the weights, as it would the rows.
    if not getattr(responses.family, "moments", False):
        small = responses._replace(weights=weights / weights.mean())
        theirs = fit_species(TASK, small, design)
        _assert_same_shapes(ours, theirs)
        assert_allclose(ours.log_likelihood / weights.mean(), theirs.log_likelihood, rtol=1e-8)
        assert_allclose(
            _estimates(large, design, ours)["estimate"], _estimates(small, design, theirs)["estimate"], 1e-4
        )
