"""A first model: which numbers are categories, the formula, the family and the traits."""

import contextlib

import numpy as np
import pandas as pd

from quadrat.base.errors import QuadratError
from quadrat.design.formula.matrix import build_design
from quadrat.design.replicates import FEWEST
from quadrat.families.choice import choose_family
from quadrat.launcher.guesses.proposal import Proposal, as_term
from quadrat.launcher.guesses.roles import MOST_LEVELS, ROWS_PER_LEVEL, Role, having, roles_of
from quadrat.reading.survey import Survey

_MOST_TERMS, _MOST_TRIED = 3, 20
"""The first model is only a start, and each column that is tried builds a design."""
_SITES_PER_COEFFICIENT, _COLLINEAR = 6, 0.8
"""Rules of thumb for a regression whose coefficients can be estimated and told apart."""


def propose_factors(proposal: Proposal, section: str, table: pd.DataFrame) -> bool:
    """Say whether any were proposed. An amount that is taken for a category costs power; the reverse is wrong."""
    roles = roles_of(table)
    wanted = having(roles, Role.QUESTION, Role.FACTOR, Role.CODES, Role.UNIT)
    # A slope on 0 and 1 is the same as a factor's contrast.
    coded = [name for name, own in table.select_dtypes("number").items() if name in wanted and own.max() > 1]
    if coded:
        question = "Do these columns' numbers stand for categories? Take out any that is an amount, to give it a slope."
        proposal.guess(section, "factors", [*proposal.sections.get(section, {}).get("factors", []), *coded], question)
    return bool(coded)


def propose_model(proposal: Proposal, survey: Survey, roles: dict[str, Role]) -> str:
    """Give the formula."""
    formula = _formula(survey.sites, having(roles, Role.QUESTION, Role.FACTOR, Role.AMOUNT, Role.CODES))
    # With nothing else to compare, a few places are what the study compares.
    places = [name for name in having(roles, Role.UNIT) if survey.sites[name].nunique() < FEWEST]
    formula = formula or _formula(survey.sites, places[:1]) or "~ 1"
    if (survey.sites.nunique() > 1).any():
        question = 'Which covariates is your question about? This is only a start; "~ 1" tests nothing.'
        proposal.guess("model", "formula", formula, question)
    if not survey.counts.attrs.get("relative") and choose_family(survey.counts).looks_like_classes:
        question = "Are the values ordered classes, such as ratings? They look it. If they are counts, write auto."
        proposal.guess("model", "family", "ordinal", question)
    return formula


def propose_traits(proposal: Proposal, survey: Survey) -> None:
    most = min(MOST_LEVELS, len(survey.traits) // ROWS_PER_LEVEL)
    usable = [
        str(name)
        for name, column in survey.traits.items()
        if column.notna().all() and 1 < column.nunique() <= (np.inf if column.dtype.kind in "if" else most)
    ]
    if usable != list(survey.traits) or survey.species_traits.doubts:
        question = "Are these the traits to test? The others have gaps, stray text, or too few or too many levels."
        proposal.guess("fourth_corner", "traits", usable, question)


def _formula(sites: pd.DataFrame, columns: list[str]) -> str | None:
    """The first few of these that are complete, and can be estimated together."""
    terms: list[str] = []
    for name in [name for name in columns if "`" not in name and not sites[name].hasnans][:_MOST_TRIED]:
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
