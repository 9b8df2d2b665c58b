"""How the sites may have been sampled: weights, strata, blocks, neighbours, and whether only shares count."""

from typing import Any

import numpy as np
import pandas as pd

from quadrat.base.algebra import count, inside, numbered
from quadrat.base.errors import QuadratError, listing
from quadrat.config.models import column_names
from quadrat.design import suspects
from quadrat.design.formula.syntax import Formula, parse_formula
from quadrat.design.guard import GUARDED_SPECIES
from quadrat.design.replicates import FEWEST
from quadrat.launcher.guesses.proposal import Proposal
from quadrat.launcher.guesses.roles import Role, having, is_plain_weight
from quadrat.models.model import fit
from quadrat.presentation.words.sampling import as_settings
from quadrat.reading import names
from quadrat.reading.notes import Question
from quadrat.reading.survey import Survey

_PERSON, _SUBSAMPLE = 2, 3
"""Ranks in `names.UNITS`."""


def propose_sampling(proposal: Proposal, survey: Survey, roles: dict[str, Role], formula: str) -> None:
    sites, parsed = survey.sites, parse_formula(formula)
    primary = having(roles, Role.PRIMARY_UNITS)
    units = [*primary, *having(roles, Role.UNIT)]
    if _propose_draw(proposal, sites, roles):
        blocks = primary[:1] or _nested(sites, units, parsed)
        question = "Which column holds the primary sampling units? Write none if each row was drawn by itself."
        proposal.guess("sampling", "blocks", blocks[0] if blocks else None, question + _others(units, blocks[:1]))
        return
    found = _found_by_the_guard(survey, formula, units)
    # The guard may nest a unit in a term, but only the user knows whether its labels start afresh there.
    blocks = [name for name in column_names(found.pop("blocks", None)) if name not in parsed.columns]
    if any(sites[name].hasnans for name in blocks):
        blocks = []  # The guard can take a site without a label, which stated blocks cannot.
    else:
        blocks = _with_inner(sites, blocks, units) if blocks else _nested(sites, units, parsed)
    groupings = [one.name for one in suspects.groupings(sites, parsed) if suspects.is_a_unit(one)]
    if candidates := [*units, *(name for name in groupings if name not in parsed.columns)]:
        question = (
            "Do several rows share a unit, such as a plot or a person? Name its column, or several from the outermost "
            "in; write none if all rows are independent. What your study compares goes in the formula, and comes "
            "first here only if the units are numbered afresh in each of its groups."
        )
        empty = "" if blocks else " Left empty, the residuals decide."
        value = blocks if len(blocks) > 1 else next(iter(blocks), None)
        proposal.guess("sampling", "blocks", value, question + _others(candidates, blocks) + empty)
    for key, value in found.items():
        if any(sites[name].hasnans for name in column_names(value)):
            continue
        question = "Does this place or order the sites? Neighbours along it are alike. If it does not, write none."
        proposal.guess("sampling", key, value, question)


def propose_relative(proposal: Proposal, survey: Survey) -> None:
    """For shares of a whole, which may lack a few taxa or be rounded. Sequence reads are relative by default."""
    counts, totals = survey.counts, survey.totals[survey.totals > 0]
    if counts.attrs.get("relative") or counts.shape[1] == 1 or counts.isin([0, 1, np.nan]).all(axis=None):
        return
    if any(totals.max() <= 1.01 * whole and totals.median() >= 0.9 * whole for whole in (1, 100, 1e6)):
        question = "Do only shares mean anything? The sites add up to about the same whole. If not, write false."
        proposal.guess("sampling", "relative", True, question)


def _others(candidates: list[str], chosen: list[str]) -> str:
    rest = [name for name in dict.fromkeys(candidates) if name not in chosen]
    return f" {'Other candidates' if chosen else 'Candidates'}: {listing(rest, 8)}." if rest else ""


def _propose_draw(proposal: Proposal, sites: pd.DataFrame, roles: dict[str, Role]) -> bool:
    """Ask about weights and strata, and say whether either is proposed."""
    weights, strata, primary = (having(roles, role) for role in (Role.WEIGHTS, Role.STRATA, Role.PRIMARY_UNITS))
    numbers = sites.select_dtypes("number")
    plain = [name for name in numbers.columns if is_plain_weight(name) and numbers[name].nunique() > 1]
    # Nobody's body weight averages one.
    weights += [name for name in plain if strata or primary or abs(numbers[name].mean() - 1) < 0.02]
    weights.sort(key=lambda name: not (sites[name] > 0).all())
    if weights or plain:
        question = "Were the rows drawn with unequal chances? Name the column of sampling weights, or leave this empty."
        proposal.guess(
            "sampling", "weights", next(iter(weights), None), question + _others(weights + plain, weights[:1])
        )
    # A stratum without either is as likely a layer of vegetation.
    if stratified := bool(strata and (weights or primary)):
        question = "Was the sample drawn separately from each of these strata? If not, leave this empty."
        proposal.guess("sampling", "strata", strata[0], question + _others(strata, strata[:1]))
    return stratified or bool(weights)


def _found_by_the_guard(survey: Survey, formula: str, units: list[str]) -> dict[str, Any]:
    """Of two readings, the first. It sees no groups but the units: the others may be what the study compares."""
    sites = survey.sites
    shown = [*parse_formula(formula).columns, *units, *suspects.coordinates(sites), *suspects.times(sites)]
    widespread = np.argsort(-(survey.counts > 0).sum().to_numpy(), kind="stable")[:GUARDED_SPECIES]
    try:
        return as_settings(fit(survey.counts.iloc[:, widespread], sites[list(dict.fromkeys(shown))], formula).sampling)
    except Question as question:
        return dict(next(iter(question.answers.values())))
    except QuadratError:
        return {}


def _rank(name: str) -> int:
    return _PERSON if (rank := names.unit_rank(name, False)) is None else rank


def _nested(sites: pd.DataFrame, units: list[str], formula: Formula) -> list[str]:
    """The units from the outermost in, whatever the residuals show: none if they are too few to do harm."""
    chain: list[str] = []
    cells = np.zeros(len(sites), dtype=np.int64)
    for name in sorted(units, key=lambda name: (_rank(name), sites[name].nunique())):
        own = suspects.codes(sites[name])
        # Replicate 1 of one treatment has nothing to do with replicate 1 of another.
        if sites[name].hasnans or (not chain and _rank(name) == _SUBSAMPLE and count(own) < suspects.MANY):
            continue
        if count(cells) < count(inner := numbered(cells, own)) < len(sites):
            chain, cells = [*chain, name], inner
    if not chain or (len(chain) == 1 and chain[0] in formula.columns):
        return []
    return chain if count(cells) >= FEWEST or suspects.constant_in(cells, sites, formula, chain[-1]) else []


def _with_inner(sites: pd.DataFrame, blocks: list[str], units: list[str]) -> list[str]:
    """A unit that lies inside the blocks is one, although its residuals are not clearly alike."""
    cells = numbered(*(suspects.codes(sites[name]) for name in blocks))
    for name in sorted(units, key=lambda name: sites[name].nunique()):
        own = suspects.codes(sites[name])
        if count(own) > count(cells) and inside(own, cells) and not sites[name].hasnans:
            blocks, cells = [*blocks, name], own
    return blocks
