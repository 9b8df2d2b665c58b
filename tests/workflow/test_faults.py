"""Runs that are interrupted, killed, doubled or starved, and files that are not Quadrat's."""

import contextlib
import os
import random
import resource
import signal
import time

import pandas as pd
import pytest
from projects import Project, analysis, differing

from quadrat import QuadratError
from quadrat.launcher.folder import lock
from quadrat.stages.job import Job

TEST = ("--stage", "test")


def sharded(folder, shards=3, resamples=999):
    return Project.create(folder, {"a": analysis(test={"resamples": resamples, "shards": shards})})


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def kill(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The files of an undisturbed run in one job."""
    project = sharded(tmp_path_factory.mktemp("undisturbed"), shards=1)
    project.run(*TEST)
    return project.files()


def test_runs_killed_at_random_moments_resume_to_the_same_bytes(tmp_path, expected):
    project = sharded(tmp_path)
    moments = random.Random(1)
    for _ in range(3):
        process = project.start(*TEST, start_new_session=True)
        process.stdout.readline()
        time.sleep(moments.uniform(0, 1))
        kill(process)
        assert all(content == expected[name] for name, content in project.files().items())
    project.run(*TEST)
    assert differing(project.files(), expected) == []
    assert not list(project.results.rglob("*draft"))


def test_finished_shards_are_kept(tmp_path, expected):
    project = sharded(tmp_path)
    process = project.start(*TEST, "--cores", 1, start_new_session=True)
    started = (line.split()[3] for line in process.stdout if line.startswith("a: test shard"))
    first, _ = next(started), next(started)
    kill(process)
    assert not project.run(*TEST).jobs.get("a", set()) & {"survey", f"test_shard_{first}"}
    assert differing(project.files(), expected) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_launcher_alone_ends_its_jobs(tmp_path, number):
    import psutil

    project = Project.create(
        tmp_path, {"a": analysis(test={"resamples": 10**7})}, species=[f"s{n}" for n in range(300)]
    )
    process = project.start(*TEST, "--cores", 1, start_new_session=True)
    try:
        wait_for((project.results / "a/logs/test.log").exists)
        jobs = psutil.Process(process.pid).children()
        process.send_signal(number)
        _, error = process.communicate(timeout=60)

        def ended(job):
            with contextlib.suppress(psutil.NoSuchProcess):
                return job.status() == psutil.STATUS_ZOMBIE
            return True

        wait_for(lambda: all(map(ended, jobs)))
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert jobs
    if number != signal.SIGKILL:
        assert (process.returncode, error.strip()) == (130, "Interrupted. The same command finishes the work.")
    assert not (project.results / "a/test/terms.csv").exists()
    lock(project.results).close()


def test_a_full_disk_is_named_and_the_same_command_recovers(tmp_path, expected):
    project = sharded(tmp_path, shards=1)
    # Python would leave cut-off bytecode behind.
    run = project.run(
        *TEST,
        status=1,
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )
    assert "File too large" in run.err
    assert "Traceback" not in run.err
    project.run(*TEST)
    assert differing(project.files(), expected) == []


def test_a_second_run_on_the_folder_is_refused(tmp_path):
    project = sharded(tmp_path)
    with lock(project.results):
        assert "Another run is writing" in project.run(status=1).err
    assert project.files() == {}


def test_failures_are_named_and_stop_no_other_analysis(tmp_path):
    tables = {"skip": ["models", "networks"]}
    analyses = {
        "sound": analysis(**tables),
        "absent": analysis(**tables, survey="nowhere.csv"),
        "misspelt": analysis(**tables, model={"formula": "~ watre"}),
    }
    project = Project.create(tmp_path, analyses)
    run = project.run(status=1)
    absent, misspelt = run.err.splitlines()
    assert "'absent'" in absent and "nowhere.csv" in absent
    assert "'misspelt'" in misspelt and "Did you mean 'water'" in misspelt
    index = (project.results / "index.html").read_text()
    assert "sound/report.html" in index and "misspelt/report.html" not in index
    assert index.count("did not finish") == 2


def test_a_fault_is_named_with_the_log_that_has_its_traceback(project):
    (project.results / "other/work/counts.parquet").write_text("damaged")
    error = project.run(status=1).err
    assert "failed at check: A fault in Quadrat (ArrowInvalid: " in error and "other/work/check.log" in error
    assert "Traceback" in (project.results / "other/work/check.log").read_text()


@pytest.mark.parametrize("name", ["a/test/terms.csv", "a/provenance.json", "a/report.html", "index.html"])
def test_a_strangers_file_is_never_replaced(tmp_path, name):
    project = sharded(tmp_path)
    (path := project.results / name).parent.mkdir(parents=True)
    path.write_text("mine")
    error = project.run(status=1).err
    assert name in error and "--out" in error and len(error.splitlines()) == 1
    assert project.files() == {name: b"mine"}


def test_an_input_among_the_results_is_never_replaced(project):
    table = project.results / "other/survey/counts.csv"
    content = table.read_bytes()
    project.config.write_text("analyses: {other: {survey: results/other/survey/counts.csv}}")
    assert "other/survey/counts.csv" in project.run(status=1).err
    assert table.read_bytes() == content


def test_a_job_that_outlived_its_inputs_writes_nothing(tmp_path):
    (source := tmp_path / "settings.json").touch()
    job = Job("test", tmp_path, {}, 1, 1, inputs={source: source.stat().st_mtime_ns})
    job.write_bytes("result", b"in time")
    source.unlink()
    with pytest.raises(QuadratError, match="changed while"):
        job.write_bytes("result", b"late")
    assert [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()] == [b"in time"]


def test_no_name_becomes_a_formula_and_every_name_reads_back(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "'=d", "'e", "007", "NA", "a,b", "two\nlines"]
    table = pd.DataFrame({"species": names, "=x": -1.5, "note": pd.Categorical(names)})
    job = Job("test", tmp_path, {}, 1, 1)
    job.write_table("table.csv", table)
    cells = pd.read_csv(tmp_path / "table.csv", header=None, dtype=str, keep_default_na=False).to_numpy().ravel()
    assert {cell for cell in cells if cell[0] in "=+-@"} == {"-1.5"}
    pd.testing.assert_frame_equal(job.read_table("table.csv"), table.astype({"note": "str"}))
