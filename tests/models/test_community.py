import os
import signal
import threading
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quadrat
from quadrat.base.multiplicity import holm, q_values


def poisson_statistics(values, labels):
    """Rao's statistic for two equal groups."""
    return (values[labels].sum(axis=0) - values[~labels].sum(axis=0)) ** 2 / values.sum(axis=0)


def test_an_enumerated_test_is_the_exact_one():
    values = np.random.default_rng(4).poisson(np.outer([1] * 4 + [2.5] * 4, [0.3, 1, 2, 5]))
    model = quadrat.fit(pd.DataFrame(values), pd.DataFrame({"g": list("aaaabbbb")}), "~ g", "poisson")
    result = quadrat.community_test(model)
    every = np.array([poisson_statistics(values, np.isin(range(8), chosen)) for chosen in combinations(range(8), 4)])
    assert result.terms.loc[0, ["resamples", "smallest_p"]].tolist() == pytest.approx([69, 2 / 70])
    assert result.terms.p_value[0] == pytest.approx(np.mean(every.sum(axis=1) >= every[0].sum() - 1e-9))
    assert result.species.p_value.tolist() == pytest.approx(np.mean(every >= every[0] - 1e-9, axis=0))
    assert "cannot be below 0.0286" in result.summary().cautions[0]


def test_step_down_controls_the_chance_of_any_false_species():
    def any_false(seed):
        means = np.outer(np.repeat([1, 3], 8), [3] + [0] * 7) + 3
        counts = pd.DataFrame(np.random.default_rng(seed).poisson(means))
        model = quadrat.fit(counts, pd.DataFrame({"g": np.repeat(list("ab"), 8)}), "~ g", "poisson")
        return (quadrat.community_test(model, 99, seed=seed).species.p_stepdown[1:] <= 0.05).any()

    assert sum(map(any_false, range(60))) <= stats.binom.ppf(0.99, 60, 0.05)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_resample_gets_the_statistic_of_a_full_fit(simulated, family, sparse):
    """A permutation must count exactly when the survey with that order of the covariate has the larger score."""
    counts, sites = simulated(family, sites=18, species=10, effect=0.2)
    if sparse and family != "gamma":
        counts = counts.where(np.random.default_rng(0).random(counts.shape) < 0.3, 0)
    orders = np.random.default_rng(1).permuted(np.tile(np.arange(18), (12, 1)), axis=1)

    def result(table, **keywords):
        model = quadrat.fit(counts, table, "~ group + x", family, blocks="none")
        return quadrat.community_test(model, terms="sequential", statistic="score", **keywords).species[10:]

    sites["x"] -= sites.groupby("group").x.transform("mean")
    slow = np.array([result(sites.assign(x=sites.x.to_numpy()[order]), resamples=1).statistic for order in orders])
    fast = result(sites, permutations=orders + 1)
    assert fast.p_value.tolist() == pytest.approx((1 + (slow >= fast.statistic.to_numpy() - 1e-4).sum(axis=0)) / 13)


@pytest.mark.parametrize(
    "how",
    [
        {"blocks": "none"},
        {"blocks": "plot"},
        {"blocks": "none", "scheme": "pit_trap"},
        {"blocks": "none", "scheme": "pit_trap", "statistic": "score"},
    ],
    ids=lambda how: " ".join(how.values()),
)
def test_every_family_finds_an_effect_and_spreads_its_null_p_values(simulated, family, how):
    def test(seed, effect, species):
        model = quadrat.fit(*simulated(family, seed, species=species, effect=effect), "~ z + x", family)
        return quadrat.community_test(model, 39, seed=seed, **how)

    assert test(0, 1.0, 6).terms.p_value[1] <= 0.05
    null = test(1, 0.0, 60).species.query("term == 'x'")
    assert 0.37 < null.p_value.mean() < 0.65
    assert null.failed_fits.sum() == 0


def test_the_pit_trap_gives_way_when_sites_are_not_independent(simulated):
    model = quadrat.fit(*simulated("poisson"), "~ z + x", blocks="plot")
    asked, plain = (quadrat.community_test(model, 99, scheme=scheme).terms for scheme in ("pit_trap", "permutation"))
    pd.testing.assert_frame_equal(asked, plain)
    assert set(quadrat.community_test(model, 9, scheme="pit_trap", blocks="none").terms.scheme) == {"pit_trap"}


def test_marginal_terms_come_after_all_that_do_not_contain_them(simulated):
    counts, sites = simulated("negative_binomial")

    def likelihood(formula):
        return 2 * quadrat.fit(counts, sites, formula).species.log_likelihood.sum()

    model = quadrat.fit(counts, sites, "~ z * group")
    marginal, sequential = (quadrat.community_test(model, 1, terms=terms).terms for terms in ("marginal", "sequential"))
    assert marginal[["term", "df"]].to_numpy().tolist() == [["z", 1], ["group", 2], ["z:group", 2]]
    assert marginal.statistic[0] == pytest.approx(likelihood("~ z + group") - likelihood("~ group"))
    assert sequential.statistic.sum() == pytest.approx(likelihood("~ z * group") - likelihood("~ 1"))


def test_a_term_that_others_determine_is_not_tested(simulated):
    counts, sites = simulated("poisson")
    result = quadrat.community_test(quadrat.fit(counts, sites.assign(half=sites.index < 20), "~ half + plot"), 9)
    assert (result.terms.df[0], result.terms.testable[0]) == (0, False)
    assert np.isnan(result.terms.p_value[0])
    assert "half cannot be tested" in " ".join(result.summary().cautions)


def test_pairwise_contrasts_keep_the_offset_and_find_the_odd_level():
    sites = pd.DataFrame({"g": np.repeat(list("abc"), 12), "effort": np.repeat([1, 6, 2], 12)})
    means = np.outer(sites.effort, np.full(8, 3.0))
    means[24:, 0] *= 6
    surveys = (pd.DataFrame(np.random.default_rng(seed).poisson(means)) for seed in range(9))
    results = [
        quadrat.community_test(quadrat.fit(y, sites, "~ g", offset="log(effort)"), 999, pairwise="g") for y in surveys
    ]
    typical = np.median([result.pairwise.p_adjusted for result in results], axis=0)
    assert typical[0] > 0.2
    assert typical[1:].max() < 0.01
    clear = np.mean([result.pairwise_species.p_stepdown <= 0.05 for result in results], axis=0)
    assert results[0].pairwise_species.loc[clear > 0.3, ["first", "second", "species"]].to_numpy().tolist() == [
        ["a", "c", 0],
        ["b", "c", 0],
    ]


def test_composition_ignores_a_change_in_totals_but_not_in_shares(simulated, family):
    def p_values(seed, composition):
        model = quadrat.fit(*simulated(family, seed, sites=120, species=10, effect=0.7), "~ z + x + group", family)
        return quadrat.community_test(model, 39, composition=composition).terms.p_value

    shares, totals, _ = np.median([p_values(seed, True) for seed in range(5)], axis=0)
    assert p_values(0, False)[1] == 0.025
    assert shares <= 0.05
    assert totals > 0.1


@pytest.mark.parametrize("unrecorded", ["a", "ab"])
def test_species_unrecorded_in_a_group_do_not_gain_freedom_when_permuted(simulated, unrecorded):
    counts, sites = simulated("negative_binomial", sites=60, species=200)
    counts.iloc[(sites.group == "c").to_numpy(), :10] *= 5
    counts = counts.astype(float)
    counts.iloc[sites.group.isin(list(unrecorded)).to_numpy(), 10:] = np.nan
    assert quadrat.community_test(quadrat.fit(counts, sites, "~ z + group"), 99).terms.p_value[1] == 0.01


@pytest.mark.parametrize("family", ["gamma", "gaussian"])
def test_a_species_that_any_term_fits_exactly_adds_nothing(simulated, family):
    counts, sites = simulated(family)
    thin = counts.assign(thin=counts.s0.where(counts.index < 3))
    plain, added = (quadrat.community_test(quadrat.fit(table, sites, "~ z + x"), 99) for table in (counts, thin))
    assert added.terms.p_value.tolist() == plain.terms.p_value.tolist()


def test_pit_trap_keeps_species_correlated_when_cells_are_missing():
    def p_value(seed):
        random = np.random.default_rng(seed)
        counts = pd.DataFrame(random.normal(size=(60, 1)) + 0.3 * random.normal(size=(60, 20)))
        counts[::2] = np.nan
        model = quadrat.fit(counts, pd.DataFrame({"x": random.normal(size=60)}), "~ x")
        return quadrat.community_test(model, 39, scheme="pit_trap").terms.p_value[0]

    assert np.mean([p_value(seed) <= 0.05 for seed in range(100)]) < 0.11


def test_sequential_terms_need_their_margins_first(simulated):
    with pytest.raises(quadrat.QuadratError, match="'z' before 'z:group'"):
        quadrat.community_test(quadrat.fit(*simulated("poisson"), "~ z:group + z + group"), terms="sequential")


def test_adjustments_match_their_definitions():
    p = np.array([0.01, np.nan, 0.04, 0.03, 0.2])
    # p.adjust(p, "holm")
    assert holm(p) == pytest.approx([0.04, np.nan, 0.09, 0.09, 0.2], nan_ok=True)
    assert q_values(p)[[0, 2, 3, 4]] == pytest.approx(stats.false_discovery_control(p[[0, 2, 3, 4]]))


def test_ctrl_c_stops_the_core(simulated):
    model = quadrat.fit(*simulated("negative_binomial", sites=400, species=200), "~ z")
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        quadrat.community_test(model, 10_000_000)


def test_site_totals_that_did_not_converge_are_reported(simulated, monkeypatch):
    model = quadrat.fit(*simulated("poisson"), "~ z")
    assert not quadrat.community_test(model, 99, composition=True).summary().cautions
    monkeypatch.setattr("quadrat.models.composition.ROUNDS", 1)
    assert "did not converge" in quadrat.community_test(model, 99, composition=True).summary().cautions[0]
