import numpy as np
import pandas as pd
import pytest
from latent_surveys import chain

import quadrat
from quadrat import QuadratError
from quadrat.config.association import CorrelationSettings, PartialSettings
from quadrat.stages import correlation, partial, stability
from quadrat.stages.job import Job


@pytest.fixture(scope="module")
def counts():
    return (chain(2000, 6, 0.35, seed=1)[0] > 0.3).astype(int).add_prefix("s")


def width(table):
    return (table["upper"] - table["lower"]).mean()


def test_bootstrap_intervals_match_the_analytic_ones(counts):
    # The inverse is smooth. With `auto` the bootstrap also shows the choice of neighbours.
    result = quadrat.stability(counts, method="full", resamples=200)
    analytic = quadrat.partial_correlate(quadrat.correlate(counts), method="full").pairs
    assert result.edges["estimate"].equals(analytic["estimate"])
    assert width(result.edges) == pytest.approx(width(analytic), rel=0.1)
    assert (result.edges["selected_share"][analytic["estimate"] > 0.2] == 1).all()
    strength = result.dropping.query("measure == 'strength'").set_index("dropped")
    assert strength["mean"][0.05] > 0.95 > strength["mean"][0.75]
    coefficient = result.centrality["coefficient"][0]
    assert (strength["agreeing"].loc[:coefficient] >= 0.95).all() and coefficient >= 0.25


def test_whole_blocks_are_drawn(counts):
    # Nine copies of each site add no information, so drawing them together triples the width.
    copied = counts.iloc[np.repeat(range(500), 9)].reset_index(drop=True)
    sites = pd.DataFrame({"plot": copied.index // 9, "core": copied.index})
    blocked, ignored = (quadrat.stability(copied, sites, blocks=b, resamples=100) for b in (["plot", "core"], "none"))
    assert width(blocked.edges) / width(ignored.edges) == pytest.approx(3, rel=0.15)
    assert "500 blocks of plot" in blocked.summary().methods


@pytest.mark.parametrize("measure", ["tetrachoric", "polychoric", "copula"])
def test_a_species_that_vanishes_does_not_stop_the_run(counts, measure):
    counts = counts[:200].assign(s0=counts["s0"] + counts["s1"], once=np.arange(200) == 7).astype(int)
    result = quadrat.stability(counts, measure=measure, resamples=60)
    rare = result.edges["target"] == "once"
    assert (result.edges["resamples"][~rare] == 60).all() and result.failed == 0
    assert result.edges["resamples"][rare].between(25, 50).all() and result.edges["lower"].notna().all()


def test_patches_of_neighbours_are_drawn_together():
    random, day = np.random.default_rng(0), np.arange(900)
    values = (chain(900, 5, 0.3, seed=2)[0].rolling(12, min_periods=1).mean() + random.normal(0, 0.1, (900, 5)) > 0) * 1
    sites = pd.DataFrame({"day": day})
    analytic = quadrat.partial_correlate(quadrat.correlate(values, sites, series="day")).pairs
    drawn, ignored = (
        quadrat.stability(values, sites, resamples=100, **k) for k in ({"series": "day"}, {"blocks": "none"})
    )
    assert width(drawn.edges) == pytest.approx(width(analytic), rel=0.25) and width(drawn.edges) > 1.5 * width(
        ignored.edges
    )


def test_primary_units_are_drawn_within_strata(counts):
    random = np.random.default_rng(0)
    sites = pd.DataFrame(
        {"weight": random.lognormal(0, 0.8, 2000), "stratum": counts.index // 40, "unit": counts.index % 2}
    )
    design = {"weights": "weight", "strata": "stratum", "blocks": "unit"}
    analytic = quadrat.partial_correlate(quadrat.correlate(counts, sites, **design)).pairs
    edges = quadrat.stability(counts, sites, resamples=150, **design).edges
    assert width(edges) == pytest.approx(width(analytic), rel=0.15)
    assert edges.nlargest(5, "estimate")["selected_share"].mean() > 0.95


def test_a_measurement_still_varies_without_its_least_value():
    edges = quadrat.stability(chain(500, 5, 0.45, seed=1)[0], measure="copula", resamples=30).edges
    assert (edges.nlargest(4, "estimate")["selected_share"] == 1).all()


def test_unequal_edges_and_centralities_differ_and_equal_ones_do_not():
    partial = np.diag([0.6, 0, 0.25, 0, 0.25], 1)
    values = np.random.default_rng(1).multivariate_normal(
        np.zeros(6), np.linalg.inv(np.eye(6) - partial - partial.T), 1000
    )
    result = quadrat.stability(pd.DataFrame(values, columns=list("abcdef")), resamples=300)
    assert result.edge_differences["differs"].tolist() == result.edge_differences["first"].str.startswith("a").tolist()
    strength = result.centrality_differences.query("measure == 'strength'")
    assert (
        strength["differs"].tolist()
        == (strength["first"].isin(["a", "b"]) != strength["second"].isin(["a", "b"])).tolist()
    )


def test_an_empty_network_has_no_coefficient():
    result = quadrat.stability((chain(200, 4, 0, seed=1)[0] > 0).astype(int), resamples=20)
    assert result.centrality["coefficient"].isna().all() and "no edges" in result.summary().findings[0]


def test_bad_arguments_are_refused(counts):
    sites = pd.DataFrame({"plot": 1, "gappy": [np.nan, *range(1999)]})
    for blocks, message in {"plots": "'plot'", "plot": "at least two", "gappy": "no value at site '0'"}.items():
        with pytest.raises(QuadratError, match=message):
            quadrat.stability(counts, sites, blocks=blocks)
    with pytest.raises(QuadratError, match="at most 250"):
        quadrat.stability(pd.DataFrame(np.zeros((2, 2000))))


def job(folder, counts, shards=1, shard=0, threads=1, seed=3, stage="stability"):
    settings = {
        "correlation": CorrelationSettings().model_dump(),
        "partial": PartialSettings().model_dump(),
        "stability": {"resamples": 25, "shards": shards},
        "sampling": {"blocks": None},
        "model": {"offset": None},
    }
    counts = counts.rename(index=str)
    made = Job(stage, folder, settings, seed, threads, shard)
    made.store("counts", counts)
    for name in ("sites_correlation", "sites_stability"):
        made.store(name, counts[[]])
    return made


def test_shards_and_threads_give_the_same_files(counts, tmp_path):
    stability.run(job(tmp_path / "whole", counts))
    for shard in range(3):
        stability.run_shard(job(tmp_path / "parts", counts, 3, shard, threads=2))
    stability.run(job(tmp_path / "parts", counts, 3))
    whole, parts = (
        {f.name: f.read_bytes() for f in (tmp_path / n / "stability").iterdir()} for n in ("whole", "parts")
    )
    assert whole == parts and len(whole) == 8
    lower = pd.read_csv(tmp_path / "whole/stability/edges.csv")["lower"]
    np.testing.assert_allclose(lower, quadrat.stability(counts, resamples=25, seed=3).edges["lower"])
    assert not np.allclose(lower, quadrat.stability(counts, resamples=25, seed=4).edges["lower"])


@pytest.mark.parametrize("species", [1, 6])
def test_the_stages_hand_on_everything_that_the_library_does(counts, species, tmp_path):
    counts = counts.iloc[:, :species].assign(never=0)
    correlation.run(job(tmp_path, counts, stage="correlation"))
    partial.run(work := job(tmp_path, counts, stage="partial"))
    expected = quadrat.partial_correlate(quadrat.correlate(counts))
    pd.testing.assert_frame_equal(work.load("partial_pairs"), expected.pairs, check_exact=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "partial/matrix.csv", index_col=0), expected.matrix)
    assert work.read_summary("partial") == expected.summary()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"blocks": ["plot", "region"]}, "outermost to the innermost"),
        ({"blocks": [None]}, "blocks"),
        ({"seed": 1.5}, "seed"),
    ],
)
def test_blocks_and_seeds_are_checked_as_in_the_community_test(keywords, message):
    sites = pd.DataFrame({"plot": np.arange(40) // 2, "region": np.arange(40) // 10})
    with pytest.raises(quadrat.QuadratError, match=message):
        quadrat.stability(chain(40, 3, 0.3, seed=1)[0] > 0, sites, resamples=20, **keywords)
