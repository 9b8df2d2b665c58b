"""How to read the tables: the likeliest answer to each of the reader's questions."""

import contextlib
import re
from copy import deepcopy
from typing import Any

import pandas as pd

from quadrat.base.errors import QuadratError, listing
from quadrat.launcher.guesses.proposal import Proposal
from quadrat.launcher.guesses.roles import describes_the_row
from quadrat.reading.notes import Question
from quadrat.reading.survey import Survey
from quadrat.stages.slices import survey_of

_MOST_QUESTIONS = 30
"""More than any one table raises; it only ends answers that undo each other."""


def settled(proposal: Proposal) -> tuple[Proposal, Survey]:
    """Answer questions until the tables are read. Of a workbook's sheets, each is tried."""
    for _ in range(_MOST_QUESTIONS):
        try:
            return proposal, survey_of(proposal.sections)
        except Question as question:
            first = next(iter(question.answers))
            if "sheet" in question.answers[first]:
                return _with_sheet(proposal, question)
            if question.answers[first] == {"layout": "long"}:
                return _long_or_not(proposal, question)
            following = proposal.answered(question, first)
            if following.sections == proposal.sections:
                raise
            proposal = following
    return proposal, survey_of(proposal.sections)


def _long_or_not(proposal: Proposal, question: Question) -> tuple[Proposal, Survey]:
    """Read as records, a table of one species has a single record at each site."""
    first, *others = question.answers
    long, survey = settled(proposal.answered(question, first))
    if others and ((survey.counts > 0).sum(axis=1) <= 1).all():
        with contextlib.suppress(QuadratError):
            return settled(proposal.answered(question, others[0]))
    return long, survey


def _with_sheet(proposal: Proposal, question: Question) -> tuple[Proposal, Survey]:
    if question.section == "survey" and len(proposal.sections) > 1:
        alone, _ = settled(Proposal({"survey": proposal.sections["survey"]}))
        survey = proposal.sections["survey"] | {"sheet": alone.sections["survey"]["sheet"]}
        return settled(Proposal(proposal.sections | {"survey": survey}, {("survey", "sheet"): question.cause}))
    readings = []
    for meaning in question.answers:
        trial = proposal.answered(question, meaning)
        if question.section == "survey" or trial.sections[question.section] != _place(proposal.sections["survey"]):
            with contextlib.suppress(QuadratError):
                readings.append(settled(trial))
    if not readings:
        raise question
    if question.section != "survey":
        return min(readings, key=lambda reading: (len(reading[0].questions), -_described(reading[1])))
    # Absences tell a survey from a table of measurements.
    return max(readings, key=lambda reading: _absences(reading[1].counts))


def _described(survey: Survey) -> int:
    return survey.sites.shape[1] + survey.traits.shape[1]


def _absences(counts: pd.DataFrame) -> int:
    """A mere list of names, read as records, has nothing but absences off its diagonal, and counts for none."""
    present = int((counts > 0).to_numpy().sum())
    return counts.size - present if present > max(counts.shape) else 0


def _place(section: dict[str, Any]) -> dict[str, Any]:
    return {key: section[key] for key in ("path", "sheet") if key in section}


def with_other_sheets(proposal: Proposal, survey: Survey) -> tuple[Proposal, Survey]:
    """Take the sites and traits from the survey's own workbook, where a sheet lists just the same ones."""
    for section in ("sites", "traits") if "sheet" in proposal.sections["survey"] else ():
        if "path" not in proposal.sections.get(section, {}):
            trial = deepcopy(proposal)
            trial.sections[section] = {"path": proposal.sections["survey"]["path"]}
            # A sheet of traits must not pass for one of sites by turning the survey round.
            trial.sections["survey"]["layout"] = survey.layout
            with contextlib.suppress(QuadratError):
                trial, read = settled(trial)
                trial.sections["survey"] = proposal.sections["survey"]
                gained = _described(read) > _described(survey)
                if gained and read.counts.shape == survey.counts.shape and "site" not in trial.sections[section]:
                    proposal, survey = trial, read
    return proposal, survey


def without_attributes(proposal: Proposal, survey: Survey) -> tuple[Proposal, Survey]:
    """Take gender, weights and the like out of the species. Their numbers look like any item's."""
    attributes = [name for name in survey.counts.columns if describes_the_row(name)]
    if survey.layout == "long" or not 0 < len(attributes) < survey.counts.shape[1]:
        return proposal, survey
    trial, stated = deepcopy(proposal), proposal.sections["survey"].get("covariates", [])
    question = f"Are {listing(attributes)} covariates? Take out any that is a species or an item."
    trial.guess("survey", "covariates", [*stated, *attributes], question)
    # What the values mean was guessed with these columns among them.
    for key in ("codes", "blank"):
        if trial.questions.pop(("survey", key), None):
            del trial.sections["survey"][key]
    return settled(trial)


def with_non_answers(proposal: Proposal, survey: Survey) -> tuple[Proposal, Survey]:
    """One question for all the covariates that are withheld for a number such as 9 or 999."""
    codes = {}
    for name, doubt in survey.covariates.doubts.items():
        likeliest = next(iter(doubt.answers.values())) if isinstance(doubt, Question) else {}
        own = likeliest.get("codes", {}).get(name)
        if isinstance(own, dict) and all(re.fullmatch(r"-?\d+", str(code)) for code in own):
            codes[name] = own
    if not codes:
        return proposal, survey
    trial, stated = deepcopy(proposal), proposal.sections.get("sites", {}).get("codes", {})
    question = "Do these numbers mark a missing answer, such as a refusal? For one that is real, write it twice: 9: 9."
    trial.guess("sites", "codes", stated | codes, question)
    return settled(trial)
