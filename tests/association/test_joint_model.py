import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import signal, stats

import quadrat
from quadrat import _core
from quadrat.association.joint.chains import Occurrences
from quadrat.base.runtime import Task
from quadrat.config.association import JointSettings
from quadrat.stages import joint as stage
from quadrat.stages.job import Job


@pytest.fixture(scope="module")
def survey():
    """a and b share only a response to water; c and d have a residual correlation of -0.6."""
    random = np.random.default_rng(1)
    sites = pd.DataFrame({"water": random.normal(50, 10, 800), "soil": random.choice(["clay", "sand"], 800)})
    correlation = np.eye(4)
    correlation[2, 3] = correlation[3, 2] = -0.6
    means = np.outer(sites["water"] - 50, [0.1, 0.08, 0, -0.05]) + np.outer(sites["soil"] == "sand", [0, 0, 1, 0]) - 0.3
    counts = pd.DataFrame(means + random.multivariate_normal(np.zeros(4), correlation, 800) > 0, columns=list("abcd"))
    counts = counts.astype(float).mask(random.random(counts.shape) < 0.1)
    counts.insert(1, "everywhere", 2)
    return counts.assign(nowhere=0), sites


@pytest.fixture(scope="module")
def model(survey):
    return quadrat.joint_model(*survey, "~ water + soil")


def test_a_shared_response_is_environmental_and_not_residual(survey, model):
    def selected(pairs):
        return set(pairs.loc[pairs["selected"], "source"] + pairs.loc[pairs["selected"], "target"])

    assert "ab" in selected(quadrat.joint_model(survey[0]).pairs)
    assert selected(model.pairs) == selected(model.partial) == {"cd"}
    assert {"ab", "ad"} <= selected(model.environmental)
    assert model.matrix.loc["d", "c"] == pytest.approx(-0.6, abs=0.1)


def test_coefficients_are_in_the_covariates_units(survey, model):
    table = model.coefficients.dropna().set_index(["term", "species"])
    for term, truth in {"water": [0.1, 0.08, 0, -0.05], "Intercept": [-5.3, -4.3, -0.3, 2.2]}.items():
        rows = table.loc[term]
        assert (abs(rows["estimate"] - truth) < 0.75 * (rows["upper"] - rows["lower"])).all()
    water = table.loc["water"]
    np.testing.assert_allclose(water["standardised"], water["estimate"] * survey[1]["water"].std(ddof=0), atol=1e-6)


def test_tables_follow_from_the_draws(model):
    draws, posterior = model.draws[:, :, [0, 2, 3, 4]][..., [0, 2, 3, 4]].astype(float), model.posterior
    assert model.draws.shape == (4, model.chains["used"][0], 6, 6)
    np.testing.assert_allclose(model.draws.mean(axis=(0, 1), dtype=float), model.matrix, atol=1e-9)
    precision, above = np.linalg.inv(draws), np.triu_indices(4, 1)
    scale = np.sqrt(np.einsum("cdjj->cdj", precision))
    partial = (-precision / scale[..., None] / scale[..., None, :])[:, :, *above]
    np.testing.assert_allclose(model.partial["upper"].dropna(), np.quantile(partial, 0.975, axis=(0, 1)), atol=1e-5)
    coefficients = posterior.traces(12, 24).reshape(4, 3, -1).transpose(2, 0, 1)
    environmental = np.mean([np.corrcoef(draw @ posterior.occurrences.design.T) for draw in coefficients], axis=0)
    np.testing.assert_allclose(model.environmental["estimate"].dropna(), environmental[above], atol=1e-6)


def test_constant_species_stay_as_empty_rows(model):
    empty = model.pairs[["source", "target"]].isin(["everywhere", "nowhere"]).any(axis=1)
    assert (model.pairs["estimate"].isna() == empty).all()
    assert (model.pairs["converged"] == ~empty).all()
    assert "'everywhere', 'nowhere'" in model.summary().cautions[0]


def test_unconverged_estimates_keep_their_numbers_and_are_no_findings(survey):
    short = quadrat.joint_model(survey[0], chains=2, max_draws=100)
    assert (short.pairs["lower"] > 0).any()
    assert not short.pairs["selected"].any()
    assert short.summary().findings == ["The joint model did not converge, so it has no findings."]
    assert "max_draws" in short.summary().cautions[0]
    assert not short.plot().axes[0].collections


def test_species_that_repeat_each_other_are_named_when_chains_are_slow(survey):
    counts = survey[0].assign(not_a=1 - survey[0]["a"])
    assert "'not_a and a'" in quadrat.joint_model(counts, chains=2, max_draws=100).summary().cautions[1]


def test_species_that_repeat_each_other_are_named_when_the_matrix_is_singular(survey, monkeypatch):
    monkeypatch.setattr(_core.joint, "sample", lambda *_: None)
    with pytest.raises(quadrat.QuadratError, match=r"became singular.*'not_a and a'"):
        quadrat.joint_model(survey[0].assign(not_a=1 - survey[0]["a"]))


def test_a_long_chain_keeps_a_bounded_number_of_draws():
    # With 30 species at 4 sites, the intercepts' common mean moves slowly.
    counts = pd.DataFrame(np.eye(4)[np.arange(30) % 4].T)
    (chain,) = Occurrences.of(counts, None, "~ 1").sample(JointSettings(effective_draws=100, max_draws=2000), 1, [0], 1)
    assert 400 <= chain.traces.shape[1] <= 800
    assert chain.length == 2000


def test_shards_and_threads_give_the_same_bytes(survey, tmp_path):
    written = []
    for shards, threads in ((1, 2), (3, 1)):
        joint = {"formula": "~ water", "chains": 2, "effective_draws": 250, "max_draws": 600, "shards": shards}
        jobs = [Job("joint", tmp_path / str(shards), {"joint": joint}, 7, threads, shard) for shard in range(shards)]
        jobs[0].store("counts", survey[0][:60])
        jobs[0].store("sites_joint", survey[1][:60])
        for job in jobs:
            stage.run_shard(job)
        stage.run(jobs[0])
        written.append({path.name: path.read_bytes() for path in (jobs[0].folder / "joint").iterdir()})
    assert len(written[0]) == 11
    assert written[0] == written[1]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(arrays(float, st.tuples(st.integers(1, 70), st.integers(2, 10)), elements=st.sampled_from([0, 1, 5, np.nan])))
def test_any_table_gives_correlation_matrices(cells):
    counts = pd.DataFrame(np.vstack([cells, np.ones(cells.shape[1]), np.zeros(cells.shape[1])]))
    sites = pd.DataFrame({"separates": counts[0].fillna(0) * 1e6})
    model = quadrat.joint_model(counts, sites, "~ separates", chains=2, max_draws=100)
    assert np.linalg.eigvalsh(model.draws.astype(float)).min() > -1e-6
    assert np.isfinite(model.coefficients["estimate"]).all()
    assert model.environmental["estimate"].between(-1, 1).all()


@pytest.mark.parametrize(
    ("cells", "keywords", "message"),
    [
        ([[1, 0], [1, 1]], {}, "two species"),
        ([[1, 0], [-1, 1]], {}, "is -1"),
        (np.eye(2)[np.arange(1001) % 2].T, {}, "1,000 species"),
        (np.eye(2), {"chains": 1}, "chains"),
        (np.eye(2), {"max_draws": 10}, "max_draws"),
        (np.eye(2), {"formula": "~ water"}, "water"),
    ],
)
def test_bad_input_is_refused(cells, keywords, message):
    with pytest.raises(quadrat.QuadratError, match=message):
        quadrat.joint_model(pd.DataFrame(cells), **keywords)


def summarise(chains):
    return _core.joint.summarise(np.ascontiguousarray(chains[None], dtype=np.float32), Task("", 1))


@pytest.mark.parametrize("rho", [-0.3, 0, 0.9])
def test_effective_size_of_an_autoregression_on_any_scale(rho):
    chains = signal.lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(4, 40_000)))
    assert summarise(np.exp(chains))["ess_bulk"][0] == pytest.approx(chains.size * (1 - rho) / (1 + rho), rel=0.06)


@pytest.mark.parametrize(("shift", "stretch"), [(0, 1), (1, 1), (0, 3)])
def test_r_hat_matches_its_definition_and_sees_shifted_or_wider_chains(shift, stretch):
    chains = np.round(np.random.default_rng(0).normal(size=(4, 500)) * 8)
    chains[0] = chains[0] * stretch + 8 * shift

    def split_r_hat(values):
        halves = stats.norm.ppf((stats.rankdata(values) - 3 / 8) / (values.size + 1 / 4)).reshape(8, -1)
        return np.sqrt(249 / 250 + halves.mean(axis=1).var(ddof=1) / halves.var(axis=1, ddof=1).mean())

    expected = max(split_r_hat(chains), split_r_hat(abs(chains - np.median(chains))))
    assert summarise(chains)["r_hat"][0] == pytest.approx(expected)
    assert (expected > 1.01) == bool(shift or stretch > 1)


@pytest.mark.parametrize("seed", [-1, 1.5, None, 2**70])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(quadrat.QuadratError, match="seed"):
        quadrat.joint_model(pd.DataFrame(np.eye(3)), seed=seed)


@pytest.mark.parametrize(("formula", "term"), [("~ lon * lat", "lon:lat"), ("~ lon + I(lon^2)", "I(lon^2)")])
def test_no_origin_matters_to_a_product_or_a_power(formula, term):
    random = np.random.default_rng(1)
    centred = pd.DataFrame(random.uniform(-1, 1, (300, 2)), columns=["lon", "lat"])
    product = centred.lon * (centred.lat if "lat" in formula else centred.lon)
    counts = pd.DataFrame(np.outer(product - product.mean(), [2, -2, 1.5]) + random.normal(size=(300, 3)) > 0) * 1
    near, far = (quadrat.joint_model(counts, centred + origin, formula) for origin in (0, [11, 51]))
    assert far.pairs.estimate.tolist() == pytest.approx(near.pairs.estimate.tolist(), abs=0.02)
    assert far.coefficients.query("term == @term").estimate.tolist() == pytest.approx([2, -2, 1.5], abs=0.6)
