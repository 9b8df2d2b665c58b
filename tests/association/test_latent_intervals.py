import numpy as np
import pandas as pd
import pytest
from latent_surveys import chain, from_table, joint, neighbours
from scipy import optimize, special, stats

import quadrat
from quadrat import QuadratError
from quadrat.association.pairwise.latent import Allowance, Intervals
from quadrat.base.runtime import Task


def tweedie(z, eta):
    """Quantiles of a Poisson number of unit exponentials, times the root of the mean: a Tweedie of power 1.5."""
    rate = np.exp(eta / 2)
    chi_square = stats.ncx2.ppf(special.ndtr(z), 1e-9, 2 * rate)
    return np.where(special.ndtr(z) > np.exp(-rate), chi_square / 2 * rate, 0)


MARGINS = {
    "tweedie": tweedie,
    "negative_binomial": lambda z, eta: stats.nbinom.ppf(special.ndtr(z), 2, 2 / (2 + np.exp(1 + eta))),
    "poisson": lambda z, eta: stats.poisson.ppf(special.ndtr(z), np.exp(1 + eta)),
    "binomial": lambda z, eta: 1.0 * (special.ndtr(z) > special.expit(-eta)),
    "ordinal": lambda z, eta: np.digitize(special.logit(special.ndtr(z)) + eta, [-1, 0, 1.5]),
    "gamma": lambda z, eta: stats.gamma.ppf(special.ndtr(z), 2) * np.exp(eta),
    "gaussian": lambda z, eta: 3 * z + eta,
}


def survey(family, sites, species, strength, seed=1):
    latent, correlation = chain(sites, species, strength, seed)
    x = np.random.default_rng(seed + 1).standard_normal(sites)
    return pd.DataFrame(MARGINS[family](latent.to_numpy(), 0.8 * x[:, None])), pd.DataFrame({"x": x}), correlation


def maximum(lower, upper):
    def deviance(rho):
        return -sum(np.log(joint(*zip(low, high, strict=True), rho)) for low, high in zip(lower, upper, strict=True))

    return optimize.minimize_scalar(deviance, bounds=(-0.9, 0.9), method="bounded", options={"xatol": 1e-7}).x


def test_polychoric_agrees_with_polycor():
    # polycor::polychor(matrix(c(21, 9, 2, 12, 25, 8, 4, 14, 19, 1, 6, 30), 3))
    counts = from_table([[21, 12, 4, 1], [9, 25, 14, 6], [2, 8, 19, 30]])
    for coded in (counts, counts**3 - 2.5):
        assert quadrat.correlate(coded, measure="polychoric").matrix.iat[0, 1] == pytest.approx(0.72560545, abs=5e-5)


def test_polychoric_of_two_classes_is_the_tetrachoric():
    counts = from_table([[60, 9], [7, 0]])
    pd.testing.assert_frame_equal(
        quadrat.correlate(counts + 1, measure="polychoric").pairs, quadrat.correlate(counts).pairs
    )


@pytest.mark.parametrize("table", [[[990, 5], [5, 0]], [[900, 50], [50, 0]], [[40, 10], [12, 38]]])
def test_a_species_with_more_classes_leaves_other_pairs_near_their_tetrachoric(table):
    counts = from_table(table).assign(c=lambda counts: counts.index % 3)
    general, special_case = (quadrat.correlate(counts, measure=name) for name in ("polychoric", "tetrachoric"))
    assert general.pairs["estimate"][0] == pytest.approx(special_case.pairs["estimate"][0], abs=0.01)
    assert general.estimates.variance[0] == pytest.approx(special_case.estimates.variance[0], rel=0.1)


def test_polychoric_thresholds_come_from_the_sites_where_both_are_observed():
    counts = survey("ordinal", 200, 3, 0.4)[0].astype(float)
    counts.loc[counts[0] == 3, 1] = np.nan
    found, alone = (quadrat.correlate(table, measure="polychoric") for table in (counts, counts.dropna()))
    assert found.matrix.iat[0, 1] == pytest.approx(alone.matrix.iat[0, 1], abs=1e-9)


def test_points_mixed_with_intervals_maximise_the_direct_likelihood():
    latent = chain(40, 3, 0.5, seed=3)[0].to_numpy()
    lower, upper = np.where(latent > 0, latent, -np.inf), np.where(latent > 0, latent, 0)
    lower[:, 2], upper[:, 2] = np.floor(latent[:, 2]), np.ceil(latent[:, 2])
    found = Intervals(40, None, lower.T.copy(), upper.T.copy(), values=latent.T).estimate(Allowance(), Task("", 1))
    expected = [maximum(lower[:, both], upper[:, both]) for both in ([0, 1], [0, 2], [1, 2])]
    np.testing.assert_allclose(found["estimate"], expected, atol=1e-6)


@pytest.mark.parametrize("family", MARGINS)
def test_the_copula_maximises_the_direct_likelihood(family):
    counts, sites, _ = survey(family, 50, 2, 0.4, seed=2)
    model = quadrat.fit(counts, sites, formula="~ x", family=family)
    result = quadrat.correlate(counts, measure="copula", model=model)
    assert result.summary().cautions == []
    found = result.matrix.iat[0, 1]
    assert found == pytest.approx(maximum(*model.intervals()), abs=1e-5)


@pytest.mark.parametrize("family", MARGINS)
def test_the_copula_recovers_a_chain_despite_a_covariate_and_missing_cells(family):
    counts, sites, truth = survey(family, 1500, 6, 0.4)
    counts = counts.mask(np.random.default_rng(5).random(counts.shape) < 0.1)
    model = quadrat.fit(counts, sites, formula="~ x", family=family)
    pairwise = quadrat.correlate(counts, measure="copula", model=model)
    errors = (pairwise.pairs["estimate"] - truth[np.triu_indices(6, 1)]).abs()
    assert (errors < pairwise.pairs["upper"] - pairwise.pairs["lower"]).all()
    pairs = quadrat.partial_correlate(pairwise, false_discovery_rate=0.001).pairs
    assert pairs["selected"].tolist() == neighbours(pairs).tolist()


def test_intervals_of_measurements_are_as_wide_as_fishers():
    counts = chain(400, 2, 0.85, seed=4)[0]
    found = quadrat.correlate(counts, measure="copula").pairs.iloc[0]
    pearson = stats.pearsonr(counts[0], counts[1])
    assert found.estimate == pytest.approx(pearson.statistic, abs=1e-6)
    assert found.upper - found.lower == pytest.approx(np.ptp(pearson.confidence_interval()), rel=0.02)


@pytest.mark.parametrize(
    ("measure", "family"), [("tetrachoric", "binomial"), ("polychoric", "ordinal"), ("copula", "negative_binomial")]
)
def test_species_that_share_only_a_covariate_lose_their_edge(measure, family):
    counts, sites, _ = survey(family, 3000, 4, 0)
    assert quadrat.correlate(counts, sites, measure=measure).pairs["selected"].all()
    controlled = quadrat.correlate(counts, sites, measure=measure, formula="~ x", threads=1)
    assert not controlled.pairs["selected"].any()
    assert not quadrat.partial_correlate(controlled).pairs["selected"].any()
    assert "controlling for x" in controlled.summary().findings[0]
    shuffled = quadrat.correlate(counts, sites[::-1], measure=measure, formula="~ x", threads=2)
    pd.testing.assert_frame_equal(shuffled.pairs, controlled.pairs, check_exact=True)


def test_rare_constant_and_perfectly_predicted_species_under_covariates():
    sites = pd.DataFrame({"x": np.random.default_rng(1).standard_normal(400)})
    counts = pd.DataFrame({"a": sites.index < 4, "b": sites.index > 395, "never": False, "wet": sites["x"] > 0})
    pairs = quadrat.correlate(counts, sites, formula="~ x").pairs
    assert -0.1 < pairs["estimate"][0] <= 0 and pairs["lower"][0] == -1 and pairs["upper"][0] > 0.5
    assert pairs["estimate"][1:].isna().all()


def test_species_never_seen_together_are_not_positive_under_covariates():
    random = np.random.default_rng(2)
    sites = pd.DataFrame(random.standard_normal((1500, 2)), columns=["x", "y"])
    present = random.random((1500, 60)) < special.ndtr(sites.to_numpy() @ random.normal(0, 0.7, (2, 60)) - 3.8)
    pairs = quadrat.correlate(pd.DataFrame(present), sites, formula="~ x + y").pairs
    apart = ~(present.T @ present)[np.triu_indices(60, 1)]
    assert pairs["estimate"][apart].count() > 500 and not (pairs["estimate"][apart] > 0).any()


def test_two_species_seen_once_together_are_no_more_surprising_than_a_shuffle():
    counts = pd.DataFrame(0, range(60), ["a", "b"])
    counts.iloc[0] = 40
    found = quadrat.correlate(counts, measure="copula").pairs.iloc[0]
    assert found.estimate > 0.9 and found.p_value == pytest.approx(1 / 60)


def test_an_outlier_far_in_the_tail_leaves_finite_results():
    counts, sites, _ = survey("poisson", 300, 3, 0.4)
    counts.iloc[0, 0] = 200
    model = quadrat.fit(counts, sites, formula="~ x", family="poisson")
    pairs = quadrat.correlate(counts, measure="copula", model=model).pairs
    assert ((pairs["lower"] < pairs["estimate"]) & (pairs["estimate"] < pairs["upper"])).all()


def test_a_model_must_match_the_table_and_the_measure():
    counts, sites, _ = survey("poisson", 30, 3, 0)
    model = quadrat.fit(counts, sites, formula="~ x")
    with pytest.raises(QuadratError, match="another table"):
        quadrat.correlate(counts[[2, 1, 0]], measure="copula", model=model)
    with pytest.raises(QuadratError, match="copula"):
        quadrat.correlate(counts, measure="tetrachoric", model=model)
