"""What it is that changes: the total, the shares or the patchiness. With `relative`, only the shares count."""

import numpy as np
import pandas as pd
import pytest

import quadrat

SITES = pd.DataFrame({"g": np.repeat(["a", "b"], 20)})
SECOND = (SITES.g == "b").to_numpy()[:, None]
BLOOM = np.where(np.arange(30) < 3, 10, 1)


def abundances(seed, factors=1.0, theta=4.0):
    """The second group's means are `factors` times the first's, and `theta` is its own."""
    random, thetas = np.random.default_rng(seed), np.where(SECOND, theta, 4.0)
    means = np.geomspace(40, 4, 30) * np.where(SECOND, factors, 1)
    return random.gamma(thetas, means / thetas), random


def counts(seed, **second):
    amounts, random = abundances(seed, **second)
    return pd.DataFrame(random.poisson(amounts))


def reads(seed, depth=1.0, **second):
    amounts, random = abundances(seed, **second)
    depths = 2000 * np.where(SECOND[:, 0], depth, 1) * random.lognormal(0, 0.3, 40)
    return pd.DataFrame(random.multinomial(depths.astype(int), amounts / amounts.sum(axis=1, keepdims=True)))


def compared(table, resamples=99, **keywords):
    return quadrat.community_test(quadrat.fit(table, SITES, "~ g", **keywords), resamples)


def test_depth_is_no_finding():
    assert compared(reads(0, depth=0.1)).terms.p_value[0] == 0.01
    p_values = np.array([compared(reads(seed, depth=0.1), relative=True).terms.p_value[0] for seed in range(30)])
    assert (p_values <= 0.05).sum() <= 4
    assert 0.35 < p_values.mean() < 0.7


def test_a_bloom_does_not_make_the_other_taxa_differ():
    def found(**keywords):
        tests = (compared(reads(seed, factors=BLOOM), 999, **keywords) for seed in range(5))
        return np.array([test.species.q_value <= 0.05 for test in tests])

    plain, relative = found(), found(relative=True)
    assert plain[:, 3:].mean() > 0.8
    assert relative[:, :3].all()
    assert relative[:, 3:].sum() <= 2


def test_relative_estimates_are_changes_against_the_typical_taxon():
    model = quadrat.fit(reads(0, depth=0.2, factors=BLOOM), SITES, "~ g", relative=True)
    effects = model.coefficients.query("term == 'g[b]'").reset_index()
    assert effects.estimate[:3].mean() == pytest.approx(np.log(10), abs=0.25)
    assert effects.estimate[3:].mean() == pytest.approx(0, abs=0.08)
    assert ((effects.lower < np.log(BLOOM)) & (np.log(BLOOM) < effects.upper)).sum() >= 26


def test_a_sample_without_reads_is_a_missing_one():
    table = reads(0, factors=BLOOM)
    empty = compared(table.mul(table.index > 0, axis=0), relative=True).terms
    assert empty.replicates[0] == 39
    assert empty.statistic[0] == pytest.approx(compared(table[1:], relative=True).terms.statistic[0], rel=1e-4)


def test_the_tests_own_word_for_relative_does_the_same():
    table = reads(0, depth=0.3)
    asked = quadrat.community_test(quadrat.fit(table, SITES, "~ g"), 99, composition=True)
    pd.testing.assert_frame_equal(asked.species, compared(table, relative=True).species)


def reversed_means():
    """Factors that give each species the mean of another, and so keep the total."""
    means = np.geomspace(40, 4, 30)
    return means[::-1] / means


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({}, []),
        ({"factors": 2}, ["p_total"]),
        ({"factors": reversed_means()}, ["p_composition"]),
        ({"factors": BLOOM}, ["p_total", "p_composition"]),
        ({"theta": 0.7}, ["p_dispersion"]),
    ],
    ids=["nothing", "total", "composition", "both", "patchiness"],
)
def test_each_kind_of_change_is_told_from_the_others(second, expected):
    changes = pd.concat(compared(counts(seed, **second)).changes for seed in range(8)).set_index("term")
    found = (changes <= 0.05).sum()
    assert (found[expected] == 8).all()
    assert (found.drop(expected) <= 2).all()


def test_shares_and_presences_have_no_total():
    for test in (compared(reads(0), relative=True), compared((counts(0) > 10).astype(int))):
        assert test.changes[["p_total", "p_composition"]].isna().all(axis=None)
