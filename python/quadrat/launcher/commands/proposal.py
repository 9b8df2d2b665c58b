"""Settings for tables that have none yet: the likeliest answer to each question, and a first model."""

import contextlib
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from quadrat.base.errors import QuadratError
from quadrat.design.formula.matrix import build_design
from quadrat.families.choice import choose_family
from quadrat.models.model import fit
from quadrat.presentation.words.sampling import as_settings
from quadrat.reading import names
from quadrat.reading.notes import Question, as_yaml
from quadrat.reading.survey import Survey
from quadrat.stages.slices import survey_of

_MOST_QUESTIONS = 30
"""More than any one table raises; it only ends answers that undo each other."""
_MOST_LEVELS, _ROWS_PER_LEVEL = 12, 3
"""A column with more levels, or with fewer rows to each, is likelier to be a label than a treatment."""
_MOST_TERMS, _MOST_TRIED = 3, 20
"""The first model is only a start, and each column that is tried builds a design."""
_SITES_PER_COEFFICIENT, _COLLINEAR = 6, 0.8
"""Rules of thumb for a regression whose coefficients can be estimated and told apart."""


@dataclass
class Proposal:
    sections: dict[str, Any]
    guesses: dict[tuple[str, str], str] = field(default_factory=dict)
    """Why each setting that is a guess is there, by section and key."""

    def guess(self, section: str, key: str, value: Any, reason: str) -> None:
        self.sections.setdefault(section, {})[key] = value
        self.guesses[section, key] = reason

    def answered(self, question: Question, meaning: str) -> "Proposal":
        result = deepcopy(self)
        others = [
            f"{key}: {as_yaml(value)} {other}"
            for other, settings in question.answers.items()
            for key, value in settings.items()
            if other != meaning and key != "sheet"
        ]
        reason = question.cause + (f" Otherwise use {', or '.join(others)}." if others else "")
        for key, value in question.answers[meaning].items():
            before = self.sections.get(question.section, {}).get(key)
            result.guess(question.section, key, before | value if isinstance(before, dict) else value, reason)
        return result


def settled(proposal: Proposal) -> tuple[Proposal, Survey]:
    """Answer questions until the tables are read. Of a workbook's sheets, each is tried."""
    for _ in range(_MOST_QUESTIONS):
        try:
            return proposal, survey_of(proposal.sections)
        except Question as question:
            first = next(iter(question.answers))
            if "sheet" in question.answers[first]:
                return _with_sheet(proposal, question)
            following = proposal.answered(question, first)
            if following.sections == proposal.sections:
                raise
            proposal = following
    return proposal, survey_of(proposal.sections)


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
        return min(readings, key=lambda reading: (len(reading[0].guesses), -_described(reading[1])))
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


def propose_analysis(proposal: Proposal, survey: Survey) -> None:
    sites, choice = survey.sites, choose_family(survey.counts)
    formula = _formula(sites)
    if formula:
        proposal.guess("model", "formula", formula, "Only a start. Name the covariates that your question is about.")
        _propose_sampling(proposal, survey, formula)
    if choice.looks_like_classes:
        proposal.guess("model", "family", "ordinal", "The values look like classes. If they are counts, write auto.")
    if choice.looks_like_classes or choice.family == "ordinal":
        proposal.sections["correlation"] = {"measure": "polychoric"}
    if "traits" in proposal.sections:
        usable = _usable(survey.traits)
        if usable != list(survey.traits) or survey.species_traits.doubts:
            reason = "The other traits have gaps, stray text, or too few or too many levels."
            proposal.guess("fourth_corner", "traits", usable, reason)


def _propose_sampling(proposal: Proposal, survey: Survey, formula: str) -> None:
    """What the guard finds. Of two readings, the first."""
    reason = "The residuals of sites that share this are alike. If the sites are independent, write `blocks: none`."
    try:
        found = as_settings(fit(survey.counts, survey.sites, formula).sampling)
    except Question as question:
        found, reason = next(iter(question.answers.values())), question.cause
    except QuadratError:
        return
    for key, value in found.items():
        proposal.guess("sampling", key, value, reason if key == "blocks" else "Neighbouring sites are alike.")


def _usable(table: pd.DataFrame) -> list[str]:
    """The columns that are complete, vary, and have few levels for their length."""
    most = min(_MOST_LEVELS, len(table) // _ROWS_PER_LEVEL)
    return [
        str(name)
        for name, column in table.items()
        if column.notna().all() and 1 < column.nunique() <= (np.inf if column.dtype.kind in "if" else most)
    ]


def _formula(sites: pd.DataFrame) -> str | None:
    """A few covariates that can be estimated together, factors first."""
    columns = [
        name for name in _usable(sites) if set(names.tokens(name)).isdisjoint(names.BOOKKEEPING) and "`" not in name
    ]
    columns = [name for name in columns if not names.site_columns([name])]
    terms: list[str] = []
    for name in sorted(columns, key=lambda name: sites[name].dtype.kind in "if")[:_MOST_TRIED]:
        trial = [*terms, as_term(name)]
        with contextlib.suppress(QuadratError):
            design = build_design("~ " + " + ".join(trial), sites)
            # Covariates that say the same thing hide each other in the tests.
            apart = (design.assignment[1:, None] != design.assignment[1:]) * np.corrcoef(design.matrix[:, 1:].T)
            room = not terms or len(design.columns) <= len(sites) / _SITES_PER_COEFFICIENT
            if design.kept.all() and np.abs(apart).max() < _COLLINEAR and room:
                terms = trial
        if len(terms) == _MOST_TERMS:
            break
    return "~ " + " + ".join(terms) if terms else None


def as_term(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if name.replace(".", "_").isidentifier() and name[0] != "." else f"`{name}`"
