import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import quadrat


def community(seed, interaction=0.0, scatter=0.0, sites=30, species=24):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"x": random.normal(size=sites), "z": random.normal(size=sites), "plot": np.arange(sites) // 3}
    )
    traits = pd.DataFrame({"size": random.normal(size=species), "diet": np.resize(list("abc"), species)})
    slopes = interaction * traits["size"] + scatter * random.normal(size=species)
    return pd.DataFrame(random.poisson(np.exp(1 + np.outer(table.x, slopes)))), table, traits


def test_estimates_and_statistics_match_the_stacked_model():
    counts, sites, traits = community(0, 0.3, sites=12, species=6)
    x = ((sites - sites.mean()) / sites.std())[["x", "z"]].to_numpy()
    t = np.column_stack([np.ones(6), (traits["size"] - traits["size"].mean()) / traits["size"].std()])
    design, y = np.hstack([np.kron(np.eye(6), np.ones((12, 1))), np.kron(t, x)]), counts.to_numpy().T.ravel()

    def fitted(columns):
        def loss(beta):
            mean = np.exp(columns @ beta)
            return mean.sum() - y @ columns @ beta, columns.T @ (mean - y)

        return optimize.minimize(loss, np.zeros(columns.shape[1]), jac=True, tol=1e-10).x

    result = quadrat.fourth_corner(counts, sites, traits[["size"]], "~ x + z", family="poisson", resamples=9)
    assert result.pairs.estimate.tolist() == pytest.approx(fitted(design)[-2:], abs=1e-4)
    mean = np.exp(design[:, :-1] @ fitted(design[:, :-1]))
    score = design.T @ (y - mean)
    assert result.pairs.statistic[1] == pytest.approx(
        score @ np.linalg.solve(design.T * mean @ design, score), rel=1e-3
    )


def test_a_real_interaction_is_found_and_no_other():
    result = quadrat.fourth_corner(*community(1, 0.5), "~ x + z", blocks="plot")
    assert result.p_value <= 0.01
    assert result.pairs.query("q_value <= 0.05")[["trait", "term"]].to_numpy().tolist() == [["size", "x"]]
    assert result.pairs.df.tolist() == [1, 1, 2, 2]
    assert len(result.coefficients) == 6
    assert result.plot().axes[0].get_ylabel() == "Trait"


def test_species_that_respond_at_random_fool_only_the_site_test():
    def overall(seed):
        counts, sites, traits = community(seed, scatter=0.6)
        return quadrat.fourth_corner(counts, sites, traits[["size"]], "~ x", resamples=99).overall

    rates = (pd.concat(map(overall, range(40))) <= 0.05).mean()
    assert rates.p_sites > 0.3
    assert rates.p_value <= 0.125


def test_every_family_works(simulated, family):
    counts, sites = simulated(family, sites=80, species=16)
    slopes = quadrat.fit(counts, sites, "~ z", family).coefficients.query("term == 'z'").set_index("species")
    traits = slopes[["estimate"]].assign(name=slopes.index)
    result = quadrat.fourth_corner(counts, sites, traits, "~ z", family=family, resamples=99)
    assert (result.p_value, result.unused) == (0.01, ["name"])
    assert result.pairs.estimate[0] == pytest.approx(slopes.estimate.std(), rel=0.3)


def test_mistakes_in_the_traits_are_named():
    counts, sites, traits = community(0)
    for table, cause in [
        (traits[1:], "no row for '0'"),
        (traits.assign(size=traits["size"].where(traits.index > 0)), "'size' has no value for '0'"),
        (traits.assign(mass=2 * traits["size"]), "determined"),
    ]:
        with pytest.raises(quadrat.QuadratError, match=cause):
            quadrat.fourth_corner(counts, sites, table, "~ x")


def test_the_reference_level_of_an_interacting_factor_does_not_matter():
    counts, sites, traits = community(2, 0.3)
    tables = (sites.assign(g=np.resize(levels, 30)) for levels in (["a", "b"], ["z", "b"]))
    first, second = (quadrat.fourth_corner(counts, table, traits, "~ x * g", resamples=99).pairs for table in tables)
    assert first.statistic.tolist() == pytest.approx(second.statistic.tolist(), abs=1e-2)


def test_traits_that_hide_each_other_show_on_their_own():
    counts, sites, traits = community(1, 0.4, scatter=0.1)
    twins = traits[["size"]].assign(mass=traits["size"] + np.random.default_rng(0).normal(0, 0.02, len(traits)))
    pairs = quadrat.fourth_corner(counts, sites, twins, "~ x").pairs
    assert pairs.q_alone.max() <= 0.05 < pairs.q_value.min()


def test_given_permutations_move_the_sites(simulated):
    counts, sites = simulated("poisson", effect=0.5)
    traits = pd.DataFrame({"size": np.arange(6.0)}, counts.columns)
    orders = [np.roll(np.arange(1, 41), step) for step in range(7)]
    p_sites = quadrat.fourth_corner(counts, sites, traits, "~ z", permutations=orders).pairs.p_sites[0]
    assert p_sites * 7 == pytest.approx(round(p_sites * 7))
    with pytest.raises(quadrat.QuadratError, match="cannot go with"):
        quadrat.fourth_corner(counts, sites, traits, "~ z", permutations=orders, blocks="plot")


def test_a_fit_that_did_not_converge_is_reported(simulated, monkeypatch):
    counts, sites = simulated("poisson")
    traits = pd.DataFrame({"size": np.arange(6.0)}, counts.columns)
    assert not quadrat.fourth_corner(counts, sites, traits, "~ z", resamples=9).summary().cautions
    monkeypatch.setattr("quadrat.models.corner.interactions.MAX_STEPS", 1)
    assert "did not converge" in quadrat.fourth_corner(counts, sites, traits, "~ z", resamples=9).summary().cautions[0]
