"""The survey stage, and the columns that it hands to the others."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from quadrat import QuadratError
from quadrat.stages import survey as stage
from quadrat.stages.job import Job


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """Classes of five species in eight plots of four cores, half of the plots grazed."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(1)
    index = pd.Index([f"{n:03}" for n in range(32)], name="site")
    counts = pd.DataFrame(random.integers(0, 6, (32, 8)), index, [f"sp{n}" for n in range(8)])
    sites = pd.DataFrame(
        {
            "plot": np.repeat(list("abcdefgh"), 4),
            "Grazed?": np.repeat(["no", "yes"], 16),
            "Soil depth": random.random(32).round(2),
            "ph": [np.nan, *random.random(31).round(2)],
        },
        index,
    )
    counts.to_csv("survey.csv")
    sites.to_csv("sites.csv")
    return counts, sites


def run(**sections):
    paths = {"survey": {"path": "survey.csv"}, "sites": {"path": "sites.csv"}}
    job = Job("survey", Path("out"), paths | sections, 1, 1)
    stage.run(job)
    return job


def test_each_stage_gets_the_columns_that_it_names(tables):
    job = run(model={"formula": "~ `Grazed?`", "offset": "log(total)"}, correlation={"formula": "~ soil_depth"})
    assert job.load("counts").equals(tables[0])
    assert job.load("sites_fit").total.tolist() == tables[0].sum(axis=1).tolist()
    assert list(job.load("sites_test")) == ["Grazed?", "total", "plot"]
    assert job.load("sites_correlation").soil_depth.tolist() == tables[1]["Soil depth"].tolist()
    assert job.load("sites_joint").shape == (32, 0)
    assert Path("out/survey/counts.csv").read_text() == Path("survey.csv").read_text()


@pytest.mark.parametrize("blocks", ["none", "None", ["none"]])
def test_blocks_of_none_name_no_column(tables, blocks):
    tables[1].drop(columns="plot").to_csv("sites.csv")
    assert list(run(model={"formula": "~ `Grazed?`"}, test={"blocks": blocks}).load("sites_test")) == ["Grazed?"]


@pytest.mark.parametrize("stage", ["fit", "test", "calibration"])
def test_stages_that_allow_for_the_sampling_get_the_columns_that_may_be_blocks(tables, stage):
    assert list(run().load(f"sites_{stage}")) == ["plot"]


@pytest.mark.parametrize(
    ("stage", "section", "key", "value"),
    [
        ("test", "test", "blocks", "2019"),
        ("stability", "sampling", "blocks", ["2019"]),
        ("calibration", "test", "series", "2019"),
        ("test", "test", "pairwise", "2019"),
        ("ordination", "ordination", "colour", "2019"),
        ("fit", "model", "trials", "`2019`"),
        ("fit", "model", "offset", "log(`2019`)"),
        ("joint", "joint", "formula", "~ `2019`"),
    ],
)
def test_a_column_may_be_named_by_a_number(tables, stage, section, key, value):
    tables[1].drop(columns="plot").rename(columns={"Soil depth": "2019"}).to_csv("sites.csv")
    assert list(run(**{section: {key: value}}).load(f"sites_{stage}")) == ["2019"]


@pytest.mark.parametrize("trials", [20, "20"])
def test_a_number_of_trials_names_no_column(tables, trials):
    tables[1].drop(columns="plot").to_csv("sites.csv")
    assert list(run(model={"trials": trials}).load("sites_fit")) == []


def test_an_edit_to_an_unnamed_column_changes_only_the_site_table(tables):
    def written():
        run(model={"formula": "~ `Grazed?`"})
        return {path.name: path.read_bytes() for path in Path("out").glob("*/*")}

    before = written()
    tables[1].assign(ph=tables[1].ph * 3).to_csv("sites.csv")
    assert [name for name, content in written().items() if content != before[name]] == ["sites.csv"]


def test_a_missing_covariate_drops_a_site_only_when_the_user_says_so(tables):
    with pytest.raises(QuadratError, match=r"no value at 1 site: '000'.*`complete: \[ph\]`"):
        run(model={"formula": "~ ph"})
    assert len(run(sites={"path": "sites.csv", "complete": "ph"}).load("counts")) == 31


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"model": {"formula": "~ plott"}}, "Did you mean 'plot'"),
        ({"model": {"formula": "~ sp1"}}, "was read as a species"),
        ({"test": {"blocks": ["plot", "region"]}}, "`test.blocks` names 'region'"),
    ],
)
def test_a_wrong_column_is_named(tables, sections, message):
    with pytest.raises(QuadratError, match=message):
        run(**sections)


def test_an_offset_of_an_empty_site(tables):
    tables[0].iloc[3] = 0
    tables[0].to_csv("survey.csv")
    with pytest.raises(QuadratError, match=r"nothing was found at '003'.*`drop: {total: 0}`"):
        run(model={"offset": "log(total)"})


@pytest.mark.parametrize("as_r_writes", [False, True])
def test_own_permutations(tables, as_r_writes):
    orders = pd.DataFrame([np.random.default_rng(n).permutation(32) + 1 for n in range(5)]).add_prefix("V")
    orders.to_csv("orders.csv", index=as_r_writes, header=as_r_writes)
    np.testing.assert_array_equal(run(test={"permutations": "orders.csv"}).load("permutations"), orders)
    (orders - 1).to_csv("orders.csv", index=False)
    with pytest.raises(QuadratError, match="is '0'"):
        run(test={"permutations": "orders.csv"})
