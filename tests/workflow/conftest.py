import pytest
from projects import ODD_FOLDER, ODD_NAME, Project, analysis


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project that has been run once, with awkward names for its folder, its main analysis and its species."""
    small = {"survey": "other $x {y} 'z'.csv", "skip": ["models", "networks"]}
    folder = tmp_path_factory.mktemp("finished") / ODD_FOLDER
    project = Project.create(folder, {ODD_NAME: analysis(test={"resamples": 99}), "other": small})
    (folder / small["survey"]).write_text("site,a,b\nx,1,0\ny,2,5\nz,0,7\n")
    project.first = project.run()
    return project


@pytest.fixture
def project(finished, tmp_path):
    """That project, moved to another folder."""
    return finished.copy(tmp_path / "moved")
