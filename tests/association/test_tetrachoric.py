import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from latent_surveys import chain, from_table, joint
from scipy import optimize, special, stats

import quadrat
from quadrat import QuadratError
from quadrat.association.pairwise import latent

cell = st.one_of(st.integers(0, 3), st.integers(0, 3000))
tables = st.tuples(cell, cell, cell, cell).map(lambda cells: np.reshape(cells, (2, 2)))
varied = tables.filter(lambda table: table.sum(axis=0).all() and table.sum(axis=1).all())


def pair(table):
    return quadrat.correlate(from_table(table)).pairs.iloc[0]


def probabilities(h, k, rho):
    first, second = special.ndtr([h, k])
    neither = joint((-np.inf, h), (-np.inf, k), rho)
    return np.array([[neither, first - neither], [second - neither, 1 - first - second + neither]])


def thresholds(table):
    return special.ndtri(np.array([table[0].sum(), table[:, 0].sum()]) / table.sum())


@settings(max_examples=150)
@given(varied)
def test_any_table_has_the_right_sign_an_interval_around_it_and_fishers_p_value(table):
    found = pair(table)
    assert np.sign(round(found.estimate, 13)) == np.sign(table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0])
    assert -1 <= found.lower < found.estimate < found.upper <= 1
    assert found.p_value == pytest.approx(stats.fisher_exact(table).pvalue, rel=1e-8, abs=1e-280)
    mirrored = pair(table[::-1].T)
    assert [mirrored.estimate, mirrored.lower] == pytest.approx([-found.estimate, -found.upper], abs=1e-7)


@settings(max_examples=60)
@given(varied.filter(np.all))
def test_the_estimate_reproduces_a_table_without_empty_cells(table):
    fitted = table.sum() * probabilities(*thresholds(table), pair(table).estimate)
    np.testing.assert_allclose(fitted, table, rtol=1e-6)


@pytest.mark.parametrize("presences", [1, 5, 100, 400])
def test_an_empty_cell_gets_its_share_of_the_expected_count(presences):
    table = np.array([[1000 - 2 * presences, presences], [presences, 0]])
    found, expected = pair(table), presences**2 / 1000
    filled = 1000 * probabilities(*thresholds(table), found.estimate)[1, 1]
    assert filled == pytest.approx(expected / (1 + 2 * expected), rel=1e-6)
    assert found.lower == -1 and found.estimate < 0


@pytest.mark.parametrize("table", [[[985, 5], [5, 5]], [[990, 5], [5, 0]], [[38, 12], [10, 40]], [[995, 0], [0, 5]]])
def test_the_interval_ends_where_the_profile_likelihood_has_fallen(table):
    table = np.array(table)
    found, top = pair(table), special.xlogy(table, table / table.sum()).sum()
    for end in {found.lower, found.upper} - {-1, 1}:

        def fall(cuts, end=end):
            return top - special.xlogy(table, probabilities(*cuts, end).clip(1e-300)).sum()

        least = optimize.minimize(fall, thresholds(table), method="Nelder-Mead").fun
        assert 2 * least == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


def test_a_missing_cell_leaves_out_that_site_for_that_species_only():
    counts = (chain(300, 4, 0.4, seed=1)[0] > 0.3).astype(float)
    counts = counts.mask(np.random.default_rng(1).random(counts.shape) < [0, 0, 0.2, 0.4])
    columns = ["estimate", "lower", "upper", "p_value", "sites"]
    for _, found in quadrat.correlate(counts).pairs.iterrows():
        alone = quadrat.correlate(counts[[found.source, found.target]].dropna()).pairs.iloc[0]
        assert found[columns].tolist() == pytest.approx(alone[columns].tolist(), rel=1e-12)


def test_constant_species_keep_their_rows_without_estimates():
    counts = from_table([[20, 5], [4, 21]]).assign(never=0, always=3, unseen=np.nan)
    result = quadrat.correlate(counts)
    assert result.pairs["estimate"].notna().tolist() == result.pairs["selected"].tolist() == [True] + [False] * 9
    assert result.pairs["q_value"][0] == result.pairs["p_value"][0]
    assert "'never', 'always', 'unseen'" in result.summary().cautions[0]


@pytest.mark.parametrize("dtype", [bool, "uint8", "float32", "Int64", "boolean", "int8[pyarrow]"])
@pytest.mark.parametrize("slab", [100, 1 << 20])
def test_the_type_and_layout_of_the_table_do_not_matter(dtype, slab, monkeypatch):
    values = (chain(333, 11, 0.4, seed=2)[0] > 0.5).to_numpy()
    expected = quadrat.correlate(pd.DataFrame(7 * values), threads=1).pairs
    monkeypatch.setattr(latent, "SLAB", slab)
    by_sites = pd.DataFrame(np.ascontiguousarray(values), copy=False)
    for counts in (by_sites, by_sites.astype(dtype), by_sites.astype({3: dtype})):
        pd.testing.assert_frame_equal(quadrat.correlate(counts, threads=2).pairs, expected, check_exact=True)


@pytest.mark.parametrize(
    ("counts", "keywords", "message"),
    [
        (pd.DataFrame({"a": [0, np.inf]}), {}, "'a' at site '1' is inf"),
        (pd.DataFrame({"a": [0, np.inf]}), {"measure": "polychoric"}, "'a' at site '1' is inf"),
        (pd.DataFrame({"a": ["x"]}), {}, "not numbers"),
        (pd.DataFrame(np.zeros((2, 5001))), {}, "limited to 5,000"),
        (pd.DataFrame({"a": [0, 1]}), {"measure": "tetrachloric"}, "tetrachoric"),
        (pd.DataFrame({"a": [0, 1]}), {"false_discovery_rate": 5}, "false_discovery_rate"),
        (pd.DataFrame({"a": range(101)}), {"measure": "polychoric"}, "set measure to copula"),
    ],
)
def test_bad_input_is_refused_with_its_cause(counts, keywords, message):
    with pytest.raises(QuadratError, match=message):
        quadrat.correlate(counts, **keywords)
