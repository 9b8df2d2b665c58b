import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from projects import ROOT

from quadrat import QuadratError
from quadrat.config.analysis import Analysis, Config
from quadrat.config.reference import with_reference
from quadrat.pipeline.checks import load_config
from quadrat.pipeline.plan import Plan

CLEAN = """\
seed: 1
analyses:
  mites:
    survey: mites.csv
    model:
      formula: "~ water"
    test:
      resamples: 999
    ordination: {}
"""


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "config.yaml")

    return loaded


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "---\n# A comment\n" + CLEAN,
        CLEAN.replace('"~ water"', "~ water"),
        CLEAN.replace('"~ water"', "\u201c~ water\u201d"),
        CLEAN.replace("999", '"999"'),
        CLEAN.replace(" {}", ""),
        CLEAN.replace("{}", "true"),
        CLEAN.replace("mites.csv", "{path: mites.csv}"),
        CLEAN + "    joint: no\n    sites:\n",
        CLEAN.replace("seed: 1\n", ""),
    ],
)
def test_a_config_as_people_type_it_means_the_same(load, tmp_path, typed):
    config, clean = load(typed), load(CLEAN)
    assert config.model_dump() == clean.model_dump()
    assert Plan(config, tmp_path).stages("mites") == Plan(clean, tmp_path).stages("mites")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("resamples", "resampels", ["line 8", "Did you mean 'resamples'"]),
        ("survey:", "Survey:", ["line 4", "Did you mean 'survey'"]),
        ("analyses", "analysis", ["line 2", "Did you mean 'analyses'"]),
        ("      formula", "    formula", ["line 6", "under 'model'"]),
        ("    ordination: {}", "    seed: 2", ["line 9", "top level"]),
        ("    ordination: {}", "    test: {}", ["line 9", "already given on line 7"]),
        ("resamples: 999", "scheme: pit-trap", ["line 8", "Did you mean 'pit_trap'"]),
        ("999", "9,999", ["line 8", "whole number", "9,999"]),
        ("999", "0", ["line 8", "greater than or equal to 1"]),
        ("999", "", ["line 8", "found nothing"]),
        ("resamples: 999", "resamples:999", ["line 7", "space after the colon"]),
        ("    test:", "\ttest:", ["line 7", "not tabs"]),
        ('water"', "water", ["line 6", "Close the quotation mark"]),
        ("mites.csv", '"C:\\data\\mites.csv"', ["line 4", "Write paths with /"]),
        ("~ water", "counts ~ water", ["line 6", "before the ~"]),
        ("~ water", "~ water +", ["line 6"]),
        ("    survey: mites.csv\n", "", ["line 3", "'survey' is missing"]),
        ("  mites:\n", "", ["'survey'", "name"]),
        (CLEAN, "", ["not a config"]),
        (CLEAN, "site,a,b\n1,2,3\n", ["not a config"]),
        (CLEAN, "analyses: &a {x: *a}", ["nested too deeply"]),
    ],
)
def test_a_mistake_is_named_with_its_line(load, old, new, words):
    with pytest.raises(QuadratError) as error:
        load(CLEAN.replace(old, new))
    assert all(word in str(error.value) for word in ["config.yaml", *words]), error.value


def test_text_that_is_not_utf8_is_refused(load):
    with pytest.raises(QuadratError, match="UTF-8"):
        load(CLEAN.replace("water", "été").encode("latin-1"))


def test_names_stay_as_typed(load):
    config = load("analyses:\n  2019:\n    survey: 1.10\n    sites: {keep: {no: [007, on, 1:35, 2020-05-01, 7]}}")
    assert config.analyses["2019"].survey.path == "1.10"
    assert config.analyses["2019"].sites.keep == {"no": ["007", "on", "1:35", "2020-05-01", "7"]}


@pytest.mark.parametrize(
    "name", ["..", "../up", "/etc", "a/b", "a\\b", ".quadrat", "", "a\nb", "index.html", "x" * 300]
)
def test_a_name_cannot_lead_out_of_its_folder(load, name):
    with pytest.raises(QuadratError, match="cannot name a folder"):
        load(yaml.safe_dump({"analyses": {name: {"survey": "a.csv"}}}))


def test_names_that_would_share_a_folder_are_refused(load):
    with pytest.raises(QuadratError, match="share a folder"):
        load("analyses: {Mites: {survey: a}, mites: {survey: a}}")


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text(" \n:-[]{},&*!|>'\"#~?<a1", max_size=6))
def test_any_slip_gives_a_config_or_a_message(tmp_path_factory, start, length, slip):
    path = tmp_path_factory.getbasetemp() / "slip.yaml"
    path.write_text(CLEAN[:start] + slip + CLEAN[start + length :])
    try:
        assert load_config(path).analyses
    except QuadratError as error:
        assert "slip.yaml" in str(error)


@pytest.mark.parametrize(
    ("sections", "requested", "expected"),
    [
        ({}, (), "survey fit diagnostics correlation partial network report"),
        ({"model": {"formula": "~ a"}, "skip": "networks"}, (), "survey fit diagnostics test effects report"),
        ({"skip": "models", "joint": None}, (), "survey correlation partial joint network report"),
        ({"traits": "t.csv", "skip": ["models", "networks"]}, (), "survey report"),
        ({"traits": "t.csv", "model": {"formula": "~ a"}}, ("fourth_corner",), "survey fourth_corner"),
        ({"model": {"formula": "~ a"}}, ("test",), "survey test"),
        ({}, ("test",), "survey"),
        ({}, ("ordination",), "survey ordination"),
        ({}, ("partial",), "survey correlation partial"),
        ({"correlation": {"measure": "copula"}}, ("partial",), "survey fit correlation partial"),
    ],
)
def test_stages_follow_the_settings(tmp_path, sections, requested, expected):
    config = Config(analyses={"a": Analysis.model_validate({"survey": "a.csv"} | sections)})
    assert Plan(config, tmp_path, requested).stages("a") == expected.split()


def test_the_manual_lists_todays_settings():
    page = (ROOT / "docs/configuration.md").read_text()
    assert with_reference(page) == page, "Run `make docs`."
