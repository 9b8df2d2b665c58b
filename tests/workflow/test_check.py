"""`quadrat check` refuses what a stage would, `quadrat run` does so first, and a survey of one species is reported."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from projects import Project, analysis, checked, survey

from quadrat import QuadratError
from quadrat.pipeline.checks import load_config
from quadrat.pipeline.plan import Plan
from quadrat.stages.catalogue import STAGES
from quadrat.stages.job import Job

DRAWN = {"weights": "weight", "blocks": "psu"}


@pytest.fixture
def configured(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(**sections):
        project = Project.create(tmp_path, {"a": analysis(**sections)})
        counts, sites, traits = survey()
        row = np.arange(len(sites))
        sites.assign(weight=1 + row % 7, psu=row // 20, half=row // 30, lone=row < 3).to_csv("sites.csv")
        traits.assign(kind="mite", double=2 * traits["size"]).to_csv("traits.csv")
        counts.mul(row < 30, axis=0).to_csv("half empty.csv")
        counts.mul([1, 1, 1, 0, 0, 0]).to_csv("three.csv")
        (counts + 1).to_csv("everywhere.csv")
        (0 * counts).to_csv("empty.csv")
        return project.config

    return write


def refusal_by_the_stages(config):
    """The first stage to stop, and its message, when they run in this process with no check before them."""
    plan = Plan(load_config(config), config.parent)
    for stage in plan.stages("a"):
        settings = json.loads(plan.record("a", STAGES[stage], lambda _: {}))["settings"]
        try:
            import_module(f"quadrat.stages.{stage}").run(Job(stage, Path("out"), settings, 1, 1))
        except QuadratError as error:
            return stage, str(error)
    return None


@pytest.mark.parametrize(
    ("stage", "limit", "sections"),
    [
        ("correlation", "association.pairwise.source.MOST_SPECIES", {}),
        ("correlation", "association.pairwise.thresholds.MOST_FITTED_CELLS", {"correlation": {"formula": "~ water"}}),
        ("partial", "association.partial.edges.MOST_PATH_SPECIES", {"partial": {"method": "ebic_glasso"}}),
        ("stability", "association.stability.result.MOST_ESTIMATES", {"stability": {}}),
        ("groups", "association.groups.result.MOST_SPECIES", {"groups": {"by": "half"}}),
        ("joint", "association.joint.chains.MAX_SPECIES", {"joint": {}}),
        ("joint", "association.joint.chains.MAX_CELLS", {"joint": {}}),
        ("ordination", "models.ordination.MAX_ROWS", {"ordination": {}}),
        ("fourth_corner", "models.corner.result.MAX_COEFFICIENTS", {"traits": "traits.csv"}),
        ("fourth_corner", None, {"traits": "traits.csv"}),
        ("fit", None, {"model": {"family": "binomial"}, "skip": ["networks"]}),
        ("diagnostics", None, {"survey": "empty.csv", "skip": ["networks"]}),
        ("calibration", None, {"calibration": {"sites": [4]}, "model": {"formula": "~ water * depth"}}),
        ("correlation", "association.pairwise.source.MOST_CLASSES", {"correlation": {"measure": "polychoric"}}),
        ("correlation", None, {"correlation": {"measure": "copula", "formula": "~ depth"}}),
        ("correlation", None, {"sampling": DRAWN | {"coordinates": ["water", "depth"]}}),
        ("correlation", None, {"sampling": DRAWN | {"series": "depth"}}),
        ("partial", None, {"partial": {"method": "full", "hidden": 1}}),
        ("partial", None, {"partial": {"hidden": 2}, "survey": "three.csv"}),
        ("groups", None, {"groups": {"by": "water"}}),
        ("groups", None, {"groups": {"by": "lone"}}),
        ("groups", None, {"groups": {"by": "psu"}, "sampling": DRAWN}),
        ("groups", None, {"groups": {"by": "half"}, "survey": "half empty.csv"}),
        ("joint", None, {"joint": {}, "survey": "everywhere.csv"}),
        ("network", None, {"network": {"communities": "colour"}, "traits": "traits.csv"}),
        ("network", None, {"network": {"communities": "kind"}, "traits": "traits.csv"}),
        ("ordination", None, {"ordination": {"axes": 6}}),
    ],
)
def test_check_gives_the_refusal_that_the_stage_would(configured, monkeypatch, stage, limit, sections):
    monkeypatch.setattr(Job, "write_figure", lambda *_: None)
    if limit:
        monkeypatch.setattr(f"quadrat.{limit}", 2)
    needed = stage in ("correlation", "partial", "stability", "network")
    config = configured(**{"skip": ["models"] if needed else ["models", "networks"]} | sections)
    with pytest.raises(QuadratError) as refused:
        checked(config)
    assert refusal_by_the_stages(config) == (stage, str(refused.value).removeprefix("a: "))


def test_groups_need_their_column(configured):
    with pytest.raises(QuadratError, match=r"as in `groups: {by: sex}`"):
        checked(configured(groups={}))


def test_every_stage_passes_its_check_and_nothing_is_written(configured, tmp_path):
    asked = {name: {} for name in ("calibration", "stability", "joint", "ordination")}
    config = configured(**asked, groups={"by": "half"}, traits="traits.csv", fourth_corner={"traits": ["size"]})
    before = set(tmp_path.rglob("*"))
    assert f"Stages: {', '.join(STAGES)}." in checked(config)
    assert set(tmp_path.rglob("*")) == before


def test_a_run_stops_before_any_stage_but_the_reading(configured, tmp_path):
    configured(ordination={"axes": 6})
    run = Project(tmp_path).run(status=1)
    assert run.stages == {"a": {"survey"}}
    assert "too few for 6 axes" in run.err and len(run.err.splitlines()) == 1


def test_a_survey_of_one_species_gets_its_report(tmp_path):
    project = Project.create(tmp_path, {"a": analysis(test={"resamples": 99}, joint={})}, species=["alone"])
    note = "one species, so the stages that compare species are left out: correlation, partial, joint, network."
    assert note in checked(project.config)
    run = project.run()
    assert run.stages == {"a": {"survey", "fit", "diagnostics", "test", "effects", "report"}}
    assert note in run.out and note in (project.results / "a/report.html").read_text()
