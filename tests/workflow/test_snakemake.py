"""The workflow under Snakemake's own command, as a module, and on a cluster."""

import json
import subprocess
import time

import pytest
from projects import ODD_FOLDER, ODD_NAME, ROOT, SNAKEMAKE, Project, analysis, differing

from quadrat.config.analysis import Analysis
from quadrat.pipeline.resources import Size, demand, survey_size

TABLES_ONLY = {"skip": ["models", "networks"]}
PARENT = """
rule tidy:
    input: "counts.csv"
    output: "tidy/counts.csv"
    shell: "cp {{input}} {{output}}"

module quadrat:
    snakefile: {snakefile!r}
    config: {config}
    pathvars:
        results="community",

use rule * from quadrat as quadrat_*

rule everything:
    default_target: True
    input: rules.quadrat_all.input
"""


def test_the_checkout_passes_the_linter_and_plans_the_example(tmp_path):
    (tmp_path / "config").symlink_to(ROOT / "config")
    command = [*SNAKEMAKE, "--snakefile", ROOT / "Snakefile"]
    Project(tmp_path).run("--lint", command=command)
    assert "results/mites/report.html" in Project(tmp_path).run("--dry-run", command=command).out


def test_plain_snakemake_and_the_launcher_share_their_results(tmp_path):
    project = Project.create(tmp_path, {ODD_NAME: analysis(**TABLES_ONLY)})
    command = [*SNAKEMAKE, "--snakefile", ROOT / "Snakefile", "--cores", "2", "--configfile", "config.yaml"]
    assert project.run(command=command).stages == {ODD_NAME: {"survey", "report"}}
    assert project.run().stages == {}


def test_snakemake_makes_its_own_report(project):
    project.run("--", "--report", "jobs.html")
    assert "diagnostics" in (project.folder / "jobs.html").read_text()


def test_as_a_module_whose_parent_makes_the_table(tmp_path):
    project = Project.create(tmp_path, {})
    project.results = tmp_path / "community"
    config = {"analyses": {"a": analysis(survey="tidy/counts.csv", **TABLES_ONLY)}}
    (tmp_path / "Snakefile").write_text(PARENT.format(snakefile=str(ROOT / "Snakefile"), config=config))
    command = [*SNAKEMAKE, "--cores", "2"]
    assert project.run(command=command).stages == {"a": {"survey", "report"}}
    assert project.run(command=command).stages == {}
    before = project.files()

    table = tmp_path / "counts.csv"
    table.write_text(table.read_text().replace(",0,", ",1,"))
    assert project.run(command=command).stages == {"a": {"survey", "report"}}
    assert {"a/report.html", "a/provenance.json"} <= set(differing(before, project.files()))
    assert set(json.loads(project.files()["a/provenance.json"])["sha256"]) == {"tidy/counts.csv", "sites.csv"}
    assert project.run(command=command).stages == {}


def test_as_a_module_the_rules_that_follow_the_pattern_run_too(tmp_path):
    project = Project.create(tmp_path, {}, sites=30, species=["a", "b", "c"])
    project.results = tmp_path / "community"
    joint = {"chains": 2, "max_draws": 100, "shards": 2}
    config = {"analyses": {"a": analysis(skip="models", joint=joint)}}
    (tmp_path / "Snakefile").write_text(PARENT.format(snakefile=str(ROOT / "Snakefile"), config=config))
    command = [*SNAKEMAKE, "--cores", "2"]
    assert {"joint_shard_1", "network", "report"} <= project.run(command=command).jobs["a"]
    assert "a/network/joint.graphml" in project.files()
    assert project.run(command=command).stages == {}


def test_resources_follow_the_problem_and_grow_on_a_retry(tmp_path):
    (table := tmp_path / "counts.csv").write_text('site,a,"b,c"\n' + "s1,10,0\n" * 50_000)
    assert survey_size(table) == Size(50_000, 2)
    whole = Analysis.model_validate(analysis())
    small, large = (demand("test", whole, size) for size in (Size(10, 2), Size(10_000, 1000)))
    assert small.threads < large.threads and small.megabytes(1) < large.megabytes(1)
    assert small.minutes(8, 1) < large.minutes(8, 1) < large.minutes(1, 1)
    assert (large.megabytes(2), large.minutes(8, 2)) == (2 * large.megabytes(1), 2 * large.minutes(8, 1))
    shard = demand("test", Analysis.model_validate(analysis(test={"shards": 10})), Size(10_000, 1000))
    assert shard.seconds == pytest.approx(large.seconds / 10)


def test_a_removed_joint_model_leaves_no_graph_among_the_networks(tmp_path):
    project = Project.create(tmp_path, {ODD_NAME: analysis()}, sites=30, species=["a", "b", "c"])
    for stages, graphs in (("joint", "network"), 3), (("network",), 2):
        project.run(*(f"--stage={stage}" for stage in stages))
        assert len(list((project.results / ODD_NAME).glob("network/*.graphml"))) == graphs


def sections(shards):
    return analysis(
        traits="traits.csv",
        test={"resamples": 999, "shards": shards},
        calibration={"surveys": 20, "resamples": 19, "shards": shards},
        stability={"resamples": 20, "shards": shards},
        joint={"formula": "~ water", "chains": 2, "max_draws": 300, "shards": shards},
        ordination={},
        fourth_corner={"resamples": 99},
    )


@pytest.mark.slurm
def test_shards_on_slurm_match_a_local_run_although_a_job_is_cancelled(tmp_path):
    local = Project.create(tmp_path / "local", {ODD_NAME: sections(1)})
    local.run()
    cluster = Project.create(tmp_path / ODD_FOLDER, {ODD_NAME: sections(2)})
    waits = ["--slurm-init-seconds-before-status-checks", 2, "--seconds-between-status-checks", 2]
    process = cluster.start("--slurm", "--", *waits)

    def queue(states):
        command = ["squeue", "--noheader", "--me", f"--states={states}", "--format=%i|%m|%k|%Z"]
        rows = (line.split("|") for line in subprocess.check_output(command, text=True).splitlines())
        return [row for row in rows if str(tmp_path) in row[3] and row[2].startswith("rule_test_shard")]

    while not (running := queue("RUNNING")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    number, memory, job, _ = running[0]
    subprocess.run(["scancel", number], check=True)
    output, errors = process.communicate(timeout=900)

    assert process.returncode == 0, output + errors
    assert number in [row[0] for row in queue("CANCELLED")]
    assert [row[1] for row in queue("COMPLETED") if row[2] == job] == [f"{2 * int(memory[:-1])}M"]
    assert differing(cluster.files(), local.files()) == []
    assert not list(tmp_path.rglob("broken"))


@pytest.mark.slurm
def test_a_clusters_refusal_is_passed_on(tmp_path):
    project = Project.create(tmp_path, {"a": analysis()})
    run = project.run(
        "--stage=test", "--slurm", "--", "--retries=0", "--set-resources=test:constraint=absent", status=1
    )
    assert "Analysis 'a' failed at test: SLURM sbatch failed" in run.err
