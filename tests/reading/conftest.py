from textwrap import dedent

import pytest

import quadrat


@pytest.fixture
def save(tmp_path):
    """Write text, with its indentation removed, or bytes, and give the path."""

    def write(content, name="survey.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    return write


@pytest.fixture
def read(save):
    """`read_survey` on tables given as text. A keyword such as `sites_keep` goes to that section."""

    def run(survey, sites=None, traits=None, synonyms=None, **settings):
        sections = {}
        for section, text in (("sites", sites), ("traits", traits)):
            own = [key for key in settings if key.startswith(f"{section}_")]
            given = {key.removeprefix(f"{section}_"): settings.pop(key) for key in own}
            sections[section] = given | ({"path": save(text, f"{section}.csv")} if text else {}) or None
        if synonyms:
            settings["synonyms"] = save(synonyms, "synonyms.csv")
        return quadrat.read_survey(save(survey), **sections, **settings)

    return run
