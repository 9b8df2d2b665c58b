"""`sampling.weights` and `sampling.strata`, from the config to the report."""

import numpy as np
import pandas as pd
import pytest
from projects import Project, analysis, survey

import quadrat
from quadrat.launcher.cli import command
from quadrat.pipeline.checks import load_config
from quadrat.pipeline.plan import Plan

SAMPLING = {"weights": "weight", "strata": "stratum", "blocks": "psu"}
WORDS = "sampling weights (weight), strata (stratum) and primary units (psu)"


def weighted(folder, **sections):
    project = Project.create(folder, {"people": analysis(sampling=SAMPLING, skip=["networks"], **sections)})
    counts, sites, _ = survey()
    row = np.arange(len(sites))
    sites = sites.assign(weight=1000 * (1 + row % 7), stratum=row // 12, psu=1 + row // 4 % 3)
    sites.to_csv(folder / "sites.csv")
    return project, counts, sites


def test_the_workflow_gives_what_the_library_does(tmp_path, capsys):
    project, counts, sites = weighted(tmp_path, test={"resamples": 99})
    assert command(["check", str(project.config)]) == 0
    assert f"Sampling: {WORDS}; 15 primary units in 5 strata give 10 degrees of freedom." in capsys.readouterr().out
    project.run()
    folder, model = project.results / "people", quadrat.fit(counts, sites, "~ water", **SAMPLING)
    assert np.allclose(pd.read_csv(folder / "fit/coefficients.csv")["upper"], model.coefficients["upper"])
    assert np.allclose(pd.read_csv(folder / "test/terms.csv").p_value, quadrat.community_test(model, 99).terms.p_value)
    assert pd.read_csv(folder / "diagnostics/families.csv")["aic"].isna().all()
    assert WORDS in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    "sections",
    [{"calibration": {}}, {"ordination": {}}, {"joint": {}}, {"traits": "traits.csv"}],
    ids=lambda sections: next(iter(sections)),
)
def test_check_and_run_refuse_a_stage_that_would_ignore_them(tmp_path, capsys, sections):
    project, *_ = weighted(tmp_path, **sections)
    for word in ("check", "run"):
        assert command([word, str(project.config)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert "cannot allow for `weights` and `strata`" in line
        assert f"`{next(iter(sections))}`" in line


def test_traits_for_the_networks_alone_are_not_refused(tmp_path):
    project, *_ = weighted(tmp_path, traits="traits.csv", network={"communities": "size"})
    assert "fourth_corner" not in Plan(load_config(project.config), tmp_path).stages("people")


def test_such_a_stage_cannot_be_asked_for_by_name(tmp_path):
    project, *_ = weighted(tmp_path)
    assert "'ordination' cannot allow for" in project.run("--stage", "ordination", status=1).err
