"""The package as users get it: `pytest -m install`."""

import os
import subprocess
import sys
import venv

import pytest
from projects import ODD_FOLDER, ROOT, Project

pytestmark = pytest.mark.install


def built(kind, folder):
    command = {"wheel": ["build", "--release"], "sdist": ["sdist"]}[kind]
    subprocess.run([sys.executable, "-m", "maturin", *command, "--out", folder], cwd=ROOT, check=True)
    return next(folder.iterdir())


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_the_example_runs_from_a_fresh_environment(tmp_path, monkeypatch, kind):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("CARGO_TARGET_DIR", os.environ.get("CARGO_TARGET_DIR", str(ROOT / "target")))
    source = f"git+{ROOT.as_uri()}" if kind == "git" else built(kind, tmp_path / "dist")
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env/bin"
    subprocess.run([programs / "pip", "install", "--quiet", source], cwd=tmp_path, check=True)

    workflow = next((tmp_path / "env").glob("lib/*/site-packages/quadrat/workflow"))
    for path in (ROOT / "Snakefile", *(ROOT / "rules").iterdir(), *(ROOT / "config").rglob("*.*")):
        assert (workflow / path.relative_to(ROOT)).read_bytes() == path.read_bytes()

    project = Project(tmp_path / ODD_FOLDER)
    project.folder.mkdir()
    project.run("init", "--example", command=[programs / "quadrat"])
    assert "70 sites" in project.run("run", command=[programs / "quadrat"]).out
    assert {"mites/test/terms.csv", "mites/network/partial.graphml", "mites/report.html"} <= set(project.files())
