from pathlib import Path

import pytest
from projects import Project

from quadrat.launcher.cli import command
from quadrat.launcher.commands.example import examples
from quadrat.pipeline.checks import load_config


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", examples())
def test_an_example_comes_with_its_tables(name):
    assert command(["init", "--example", name]) == 0
    for analysis in load_config(Path("config.yaml")).analyses.values():
        assert all(Path(path).is_file() for path in analysis.files().values())


def test_the_example_replaces_nothing(capsys):
    Path("cores.csv").write_text("mine")
    assert command(["init", "--example"]) == 1
    assert "cores.csv" in capsys.readouterr().err
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run", "quadrat init"),
        ("check", "quadrat init"),
        ("run --stage tests", "Did you mean 'test'"),
        ("init", "Name a table"),
        ("init --example mite", "Did you mean 'mites'"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(capsys, words, message):
    assert command(words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--stage fourth_corner", "table of traits"),
        ("-- --config seed=2", "no effect"),
        ("--out cores.csv", "cores.csv"),
    ],
)
def test_what_cannot_be_run_is_refused(tmp_path, words, message):
    command(["init", "--example"])
    (line,) = Project(tmp_path).run(*words.split(), status=1).err.splitlines()
    assert message in line
