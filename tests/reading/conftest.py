from textwrap import dedent

import pytest

import quadrat
from quadrat.reading.notes import Question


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
            settings["synonyms"] = synonyms if isinstance(synonyms, dict) else save(synonyms, "synonyms.csv")
        return quadrat.read_survey(save(survey), **sections, **settings)

    return run


@pytest.fixture
def answer():
    """The settings of one answer to the question that a reading raises."""

    def ask(reading, *tables, choice=0, **settings):
        with pytest.raises(Question) as raised:
            reading(*tables, **settings)
        return list(raised.value.answers.values())[choice]

    return ask
