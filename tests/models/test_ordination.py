import numpy as np
import pandas as pd
import pytest
from scipy.spatial import procrustes

import quadrat

AXES = ["axis_1", "axis_2"]


def gradients(family, sites=50, species=40, totals=0.0, slope=0.0):
    random = np.random.default_rng(0)
    truth, x = random.normal(size=(sites, 2)), random.normal(size=sites)
    eta = (
        truth @ random.normal(size=(2, species))
        + totals * random.normal(size=(sites, 1))
        + slope * np.outer(x, random.normal(size=species))
    )
    noisy = 1.5 * eta + random.logistic(size=eta.shape)
    values = {
        "binomial": noisy > 0,
        "ordinal": np.digitize(noisy, [-1, 1, 3]),
        "gaussian": noisy,
        "gamma": random.gamma(2, np.exp(eta) / 2),
        "tweedie": random.gamma(random.poisson(np.exp(eta / 2)), np.exp(eta / 2)),
        "poisson": random.poisson(np.exp(eta)),
    }.get(family, random.negative_binomial(2, 2 / (2 + np.exp(eta))))
    if family == "ordered_beta":
        share = 1 / (1 + np.exp(-eta))
        values = np.select([noisy < -2, noisy > 5], [0, 1], random.beta(6 * share, 6 - 6 * share).clip(1e-6, 1 - 1e-6))
    return pd.DataFrame(values).astype(float), pd.DataFrame({"x": x}), truth


def agreement(result, truth):
    return np.sqrt(1 - procrustes(truth, result.sites[AXES])[2])


def test_gradients_are_recovered_with_honest_uncertainty(family):
    counts, _, truth = gradients(family)
    result = quadrat.ordinate(counts, family=family)
    scores = np.column_stack([np.ones(50), result.sites[AXES]])
    error = scores[:, 1:] - (known := np.column_stack([np.ones(50), truth])) @ np.linalg.lstsq(known, scores[:, 1:])[0]
    assert result.converged
    assert agreement(result, truth) > 0.93
    assert 0.7 < (error / result.sites[["std_error_1", "std_error_2"]].to_numpy()).std() < 1.5


def test_covariates_and_site_effects_are_taken_out():
    counts, sites, truth = gradients("negative_binomial", totals=1.5, slope=1.2)
    assert agreement(quadrat.ordinate(counts), truth) < 0.8
    assert agreement(quadrat.ordinate(counts, sites, formula="~ x", site_effects=True), truth) > 0.9


def test_the_answer_is_the_same_on_any_threads_and_has_fixed_axes(mites):
    counts = mites[0].astype(float).assign(unseen=0)
    counts.iloc[3, 4] = np.nan
    first, second = (quadrat.ordinate(counts, axes=3, threads=threads) for threads in (1, 2))
    pd.testing.assert_frame_equal(first.sites, second.sites, check_exact=True)
    loadings = first.species.set_index("species").dropna()
    products = loadings.T @ loadings
    assert "unseen" not in loadings.index
    assert products.to_numpy() == pytest.approx(np.diag(sorted(np.diag(products), reverse=True)), abs=1e-8)
    assert (loadings.max() > -loadings.min()).all()


def test_the_units_of_measurements_do_not_matter():
    counts, *_ = gradients("gaussian", totals=1)
    first, second = (quadrat.ordinate(counts * unit, site_effects=True).sites for unit in (1, 1e6))
    assert second[AXES].to_numpy() == pytest.approx(first[AXES].to_numpy(), abs=1e-3)


def test_few_presences_do_not_become_steps():
    counts, *_ = gradients("binomial", sites=400, species=8)
    assert quadrat.ordinate(counts).species[AXES].abs().max().max() < 6


def test_too_small_a_table_is_refused():
    with pytest.raises(quadrat.QuadratError, match="too few for 2 axes"):
        quadrat.ordinate(pd.DataFrame({"a": [1, 5, 2, 0, 3], "b": [0, 2, 2, 7, 1]}))


def test_axes_of_independent_species_are_called_noise_and_real_ones_are_not():
    tables = (pd.DataFrame(np.random.default_rng(seed).negative_binomial(2, 0.4, (40, 15))) for seed in range(10))
    results = list(map(quadrat.ordinate, tables))
    assert sum(result.noise.all() for result in results) >= 8
    assert "could give axis" in " ".join(results[0].summary().cautions)
    assert quadrat.ordinate(gradients("poisson")[0], axes=3).noise.tolist() == [False, False, True]


def test_starts_that_disagree_are_reported():
    random = np.random.default_rng(1)
    mean = np.exp(1 + random.normal(size=(30, 2)) @ random.normal(size=(2, 12)) * 0.7)
    result = quadrat.ordinate(pd.DataFrame(random.negative_binomial(2, 2 / (2 + mean))), seed=2)
    assert "The starts disagree" in result.summary().cautions[0]
    assert quadrat.ordinate(gradients("poisson")[0]).disagreement < 0.2
