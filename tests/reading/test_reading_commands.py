"""The survey stage, `quadrat init` and `quadrat check`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from quadrat import QuadratError
from quadrat.launcher.commands.check import check
from quadrat.launcher.commands.init import init
from quadrat.pipeline.checks import load_config
from quadrat.stages import survey as stage
from quadrat.stages.job import Job

CONFIG = Path("config.yaml")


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


def test_init_proposes_a_model_blocks_and_classes_and_check_shows_them(tables):
    counts = tables[0] // 2 + np.random.default_rng(0).integers(0, 4, (8, 8)).repeat(4, axis=0)
    counts.to_csv("survey.csv")
    assert "guesses" in init(Path("survey.csv"), Path("sites.csv"), CONFIG)
    analysis = load_config(CONFIG).analyses["survey"]
    assert analysis.model.formula == "~ `Grazed?` + `Soil depth`"
    assert (analysis.sampling.blocks, analysis.model.family) == ("plot", "ordinal")
    lines = [" ".join(line.split()) for line in check(CONFIG).splitlines()]
    assert f"32 sites and 8 species, with a total of {counts.values.sum()}." in lines
    assert "`Grazed?` factor, 2 levels: no (16), yes (16)" in lines
    assert "`Grazed?` 8 replicates: each plot as a whole" in lines
    assert "`Soil depth` 8 replicates: each plot, by the differences inside it" in lines


def test_init_marks_each_guess_and_never_overwrites(tables):
    tables[1].join(tables[0]).to_csv("all in one.csv")
    Path("project").mkdir()
    init(Path("all in one.csv"), None, config := "project" / CONFIG)
    text = config.read_text()
    assert "# CHECK: all in one.csv" in text and 'species: "sp0:sp7"' in text
    assert "32 sites and 8 species" in check(config)
    with pytest.raises(QuadratError, match="exists already"):
        init(Path("survey.csv"), None, config)
    assert config.read_text() == text


def test_init_finds_the_sheets_of_a_workbook(tables):
    counts, sites = tables
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"code": counts.columns, "name": list("abcdefgh")}).to_excel(book, sheet_name="names", index=False)
        pd.DataFrame(np.eye(8), counts.columns, list("klmnopqr")).to_excel(book, sheet_name="sizes")
        sites.to_excel(book, sheet_name="plots")
        counts.to_excel(book, sheet_name="cover")
    init(Path("book.xlsx"), None, CONFIG)
    analysis = load_config(CONFIG).analyses["book"]
    assert (analysis.survey.sheet, analysis.sites.sheet, analysis.traits.sheet) == ("cover", "plots", "sizes")


def test_init_holds_back_networks_of_thousands_of_species_at_few_sites(tables):
    reads = np.random.default_rng(1).poisson(0.5, (32, 2001))
    pd.DataFrame(reads, tables[0].index).add_prefix("OTU").to_csv("survey.csv")
    init(Path("survey.csv"), None, CONFIG)
    assert load_config(CONFIG).analyses["survey"].skip == ["networks"]


def test_check_refuses_what_a_run_would(tables):
    CONFIG.write_text("analyses:\n  a:\n    survey: survey.csv\n    model: {family: binomial}\n")
    with pytest.raises(QuadratError, match=r"^a: Species 'sp.' at site"):
        check(CONFIG)
