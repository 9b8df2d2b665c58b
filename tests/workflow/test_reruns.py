"""The exact set of stages that runs after each kind of change."""

import hashlib
import json
import os
import re
import shutil
import time

import numpy as np
import pandas as pd
import pytest
import yaml
from projects import ODD_NAME, ROOT, Project, analysis, differing

from quadrat.launcher.folder import GENERATOR
from quadrat.stages.catalogue import STAGES

EVERYTHING = {
    ODD_NAME: {"survey", "fit", "diagnostics", "test", "effects", "correlation", "partial", "network", "report"},
    "other": {"survey", "report"},
}


def test_the_first_run_does_everything_and_runs_no_name_as_code(finished):
    assert finished.first.stages == EVERYTHING
    assert finished.first.err == ""
    assert "not run before" in finished.first.out
    assert f"results/{ODD_NAME}/report.html" in finished.first.out
    assert not list(finished.folder.parent.rglob("broken"))


def test_provenance_holds_checksums_settings_seed_and_versions(finished):
    record = json.loads((finished.results / ODD_NAME / "provenance.json").read_text())
    files = ("counts.csv", "sites.csv")
    assert record["sha256"] == {
        name: hashlib.sha256((finished.folder / name).read_bytes()).hexdigest() for name in files
    }
    assert (record["seed"], record["settings"]["test"]["resamples"]) == (1, 99)
    assert record["settings"]["partial"]["method"] == "auto"
    assert record["software"]["pandas"] == pd.__version__


def test_a_move_new_dates_and_a_retyped_config_run_nothing(project):
    config = yaml.safe_load(project.config.read_text())
    config["analyses"][ODD_NAME]["partial"] = {"method": "auto"}
    project.config.write_text("# In another order, and with a default spelt out\n" + yaml.safe_dump(config))
    for path in sorted(project.folder.rglob("*"), reverse=True):
        os.utime(path)
    run = project.run()
    assert run.stages == {}
    assert "Everything is up to date." in run.out


def test_an_edit_to_an_unused_column_stops_at_the_tables(project):
    sites = pd.read_csv(project.folder / "sites.csv")
    sites.assign(unused=sites["unused"] * 2 + 1).to_csv(project.folder / "sites.csv", index=False)
    assert project.run().stages == {ODD_NAME: {"survey"}}


def test_resamples_rerun_the_test_even_after_snakemakes_records_are_lost(project):
    project.set(ODD_NAME, "test", resamples=199)
    run = project.run()
    assert run.stages == {ODD_NAME: {"test", "report"}}
    assert "test.resamples changed from 99 to 199" in run.out

    shutil.rmtree(next(project.folder.rglob(".snakemake")))
    project.set(ODD_NAME, "test", resamples=99)
    run = project.run("--stage", "test")
    assert run.stages == {ODD_NAME: {"test"}}
    assert pd.read_csv(project.results / ODD_NAME / "test/terms.csv")["resamples"].tolist() == [99]
    assert not list((project.results / ODD_NAME / "test").glob("*.svg")), "The old tables' figures must go."
    assert re.search("not brought up to date: .*report", run.out)


def test_the_partial_method_reruns_its_network(project):
    project.set(ODD_NAME, "partial", method="full")
    assert project.run().stages == {ODD_NAME: {"partial", "network", "report"}}
    assert project.run().stages == {}


def test_the_formula_reruns_the_models_but_not_the_plain_tetrachoric(project):
    project.set(ODD_NAME, "model", formula="~ water + depth")
    assert project.run().stages == {ODD_NAME: {"survey", "fit", "diagnostics", "test", "effects", "report"}}
    assert project.run().stages == {}


def test_new_data_under_an_old_date_rerun_that_analysis_alone(project):
    table = next(project.folder.glob("other*"))
    dates = table.stat()
    table.write_text(table.read_text().replace("y,2,5", "y,3,5"))
    os.utime(table, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    run = project.run()
    assert run.stages == {"other": {"survey", "report"}}
    assert f"{table.name} changed" in run.out


def test_results_that_are_out_of_date_stay_so_when_a_copy_makes_them_the_newest_files(project):
    table = next(project.folder.glob("other*"))
    table.write_text(table.read_text().replace("y,2,5", "y,3,5"))
    project.run("--stage", "survey")
    os.utime(project.results / "other/report.html")
    assert project.run().stages == {"other": {"report"}}


def test_a_new_version_reruns_everything_to_the_same_bytes_on_one_core(finished, project, tmp_path):
    (metadata := tmp_path / "quadrat-99.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: quadrat\nVersion: 99\n")
    search = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    run = project.run("--cores", 1, env={"PYTHONPATH": search})
    assert run.stages == EVERYTHING
    assert "the software changed" in run.out
    versioned = [f"{name}/{file}" for name in EVERYTHING for file in ("provenance.json", "report.html")]
    assert differing(project.files(), finished.files()) == sorted(versioned)
    assert project.run(env={"PYTHONPATH": search}).stages == {}


def test_a_dry_run_explains_and_changes_nothing(finished, project):
    project.set(ODD_NAME, "partial", method="full")
    (project.results / "other/survey/notes.csv").unlink()
    run = project.run("--", "--dry-run")
    assert 'partial (partial.method changed from "auto" to "full")' in run.out
    assert "other: survey (results are missing)" in run.out
    assert differing(project.files(), finished.files()) == ["other/survey/notes.csv"]


def test_what_was_removed_is_kept_but_not_shown(project):
    config = yaml.safe_load(project.config.read_text())
    del config["analyses"]["other"]
    config["analyses"][ODD_NAME]["skip"] = "networks"
    project.config.write_text(yaml.safe_dump(config))
    run = project.run()
    assert run.stages == {ODD_NAME: {"report"}}
    assert "not brought up to date: correlation, partial, network" in run.out
    assert "not brought up to date: 'other'" in run.out
    assert "tetrachoric" not in run.out + (project.results / ODD_NAME / "report.html").read_text()
    assert "other/report.html" not in (project.results / "index.html").read_text()
    assert (project.results / "other/report.html").exists()


def test_a_stage_declares_the_seed_just_when_it_uses_it():
    for name, stage in STAGES.items():
        assert ("seed" in stage.facts) == ("job.seed" in (ROOT / f"python/quadrat/stages/{name}.py").read_text()), name


def test_the_fourth_corner_runs_again_for_other_permutations(tmp_path):
    sections = analysis(traits="traits.csv", test={"permutations": "orders.csv"}, fourth_corner={"resamples": 19})
    project, found = Project.create(tmp_path, {"a": sections}), []
    for seed in (1, 2):
        orders = np.random.default_rng(seed).permuted(np.tile(np.arange(1, 61), (19, 1)), axis=1)
        pd.DataFrame(orders).add_prefix("V").to_csv(tmp_path / "orders.csv", index=False)
        assert project.run("--stage", "fourth_corner").stages == {"a": {"survey", "fourth_corner"}}
        found.append(json.loads(project.files()["a/provenance.json"])["settings"]["test"]["permutations"])
    assert found == ["orders.csv"] * 2


def test_provenance_and_the_report_hold_the_settings_of_every_stage_that_ran(tmp_path):
    sections = analysis(skip="models", ordination={}, stability={"resamples": 20}, test={"blocks": "none"})
    project = Project.create(tmp_path, {"a": sections})
    project.run()
    settings = json.loads(project.files()["a/provenance.json"])["settings"]
    assert set(settings) == {
        "survey",
        "network",
        "sites",
        "sampling",
        "model",
        "correlation",
        "partial",
        "stability",
        "ordination",
    }
    assert (settings["model"]["formula"], settings["sampling"]["blocks"]) == ("~ water", "none")
    assert all(text in project.files()["a/report.html"] for text in (b"formula: ~ water", b"blocks: none"))


@pytest.mark.parametrize("stages", [["--stage=test"], []])
def test_the_folder_of_the_first_release_is_taken_over(tmp_path, stages):
    """Its files are listed in first-release.txt. Here none has content that could be read, nor is on record."""
    sections = analysis(test={"resamples": 99, "shards": 2})
    fresh, project = (Project.create(tmp_path / name, {"a": sections}) for name in ("fresh", "old"))
    theirs = ["notes.txt", "a/notes.txt", "a/test/mine.csv", "a/work/mine.R", "gone/report.html"]
    listed = (ROOT / "tests/workflow/first-release.txt").read_text().split()
    old = b'{"settings": {}, "software": {"quadrat": "0.1.0"}}'
    for name in [*listed, *theirs]:
        (path := project.results / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(GENERATOR if name.endswith(".html") else old)
        os.utime(path, (time.time() - 60,) * 2)
    before = project.files()
    fresh.run(*stages)
    run = project.run(*stages)
    assert "the software changed" in run.out and re.search("not brought up to date: .*joint", run.out)
    # What was made from replaced results goes with them, as it always does.
    stale = {"a/test/species.svg", "a/test/species.pdf"} if stages else {"a/network/joint.graphml"}
    kept = {name: content for name, content in before.items() if name not in stale}
    assert differing(project.files(), kept | fresh.files()) == []
    assert (project.results / "a/work/mine.R").read_bytes() == old
