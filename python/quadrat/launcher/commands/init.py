"""`quadrat init SURVEY [SITES]`: write a short config, with every guess marked as a question."""

import contextlib
import os
import re
import shlex
import textwrap
from pathlib import Path
from typing import Any

from quadrat.base.errors import QuadratError
from quadrat.config.unconfirmed import HOW_TO_CONFIRM, MARK
from quadrat.launcher.guesses.model import propose_factors, propose_model, propose_traits
from quadrat.launcher.guesses.proposal import Proposal, as_term
from quadrat.launcher.guesses.roles import roles_of
from quadrat.launcher.guesses.sampling import propose_relative, propose_sampling
from quadrat.launcher.guesses.tables import settled, with_non_answers, with_other_sheets, without_attributes
from quadrat.reading.names import tidy
from quadrat.reading.notes import as_yaml
from quadrat.reading.survey import Survey

_MANY_SPECIES, _SPECIES_PER_SITE = 2000, 10
"""Beyond both, the networks write millions of pairs, of which so few sites can select hardly any."""
_MOST_LISTED = 50
"""Covariates that fit in a comment of a few lines."""
_WIDTH = 110
_ORDER = ("survey", "sites", "traits", "sampling", "model", "fourth_corner")


def init(
    survey: Path, sites: Path | None, config: Path, traits: Path | None = None, taxonomy: Path | None = None
) -> str:
    taken = QuadratError(f"{config} exists already. Move it, or name another file with --config.")
    if os.path.lexists(config):
        raise taken
    if not config.parent.is_dir():
        raise QuadratError(f"There is no folder {config.parent} to write the config in. Make it first.")
    given = {"survey": survey, "sites": sites, "traits": traits}
    proposal = Proposal({section: {"path": _seen_from(config, path)} for section, path in given.items() if path})
    if taxonomy:
        proposal.sections["survey"]["taxonomy"] = _seen_from(config, taxonomy)
    with contextlib.chdir(config.parent):
        proposal, read = _proposed(proposal)
    name = re.sub(r"[^\w-]+", "_", survey.name.partition(".")[0]).strip("_")[:40] or "survey"
    try:
        with config.open("x", encoding="utf-8") as file:
            file.write(_text(name, proposal, read))
    except FileExistsError:
        raise taken from None
    except OSError as error:
        raise QuadratError(f"Cannot write {config}: {error.strerror}. Name another place with --config.") from None

    marked = [f"  {section}.{key}" for section in _ORDER for own, key in proposal.questions if own == section]
    asking = [f"These lines are guesses, marked with a {MARK}. Nothing runs until each is confirmed:", *marked]
    argument = "" if config == Path("config.yaml") else f" {shlex.quote(str(config))}"
    return "\n".join(
        [
            f"Wrote {config}, which reads {read.summary().findings[0]}",
            *([*asking, HOW_TO_CONFIRM] if marked else []),
            f"Next: quadrat check{argument}, then quadrat run{argument}",
        ]
    )


def _proposed(proposal: Proposal) -> tuple[Proposal, Survey]:
    proposal, survey = with_non_answers(*without_attributes(*with_other_sheets(*settled(proposal))))
    roles = roles_of(survey.sites)
    if propose_factors(proposal, "sites", survey.sites) | propose_factors(proposal, "traits", survey.traits):
        proposal, survey = settled(proposal)
    propose_sampling(proposal, survey, roles, propose_model(proposal, survey, roles))
    propose_relative(proposal, survey)
    propose_traits(proposal, survey)
    return proposal, survey


def _seen_from(config: Path, path: Path) -> str:
    folder, table = config.parent.resolve(), path.parent.resolve() / path.name
    if path.is_absolute() and not table.is_relative_to(folder):
        return str(path)
    return Path(os.path.relpath(table, folder)).as_posix()


def _comment(text: str, indent: str) -> list[str]:
    printable = "".join(filter(str.isprintable, tidy(text)))
    return textwrap.wrap(printable, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def _setting(key: str, value: Any, indent: str) -> list[str]:
    """A long list is folded between its entries, and a long mapping has a line for each."""
    line = f"{indent}{key}:" if value is None else f"{indent}{key}: {as_yaml(value)}"
    if len(line) <= _WIDTH or not isinstance(value, dict | list):
        return [line]
    if isinstance(value, dict):
        return [f"{indent}{key}:", *(f"{indent}  {as_yaml(name)}: {as_yaml(own)}" for name, own in value.items())]
    lines = [f"{indent}{key}: ["]
    for entry in map(as_yaml, value):
        if len(lines) == 1 or len(lines[-1]) + len(entry) > _WIDTH:
            lines.append(f"{indent} ")
        lines[-1] += f" {entry},"
    return [*lines, f"{indent}]"]


def _text(name: str, proposal: Proposal, survey: Survey) -> str:
    lines = _comment(f"{survey.summary().findings[0]} Paths start from this file's folder.", "")
    if proposal.questions:
        lines += _comment(f"A key with a {MARK} is a guess, and nothing runs while one is left. {HOW_TO_CONFIRM}", "")
    lines += ["seed: 1", "analyses:", f"  {as_yaml(name)}:"]
    for section in filter(proposal.sections.__contains__, _ORDER):
        lines.append(f"    {section}:")
        for key, value in proposal.sections[section].items():
            question = proposal.questions.get((section, key), "")
            lines += _comment(question, " " * 6)
            if key == "formula":
                lines += _comment(_covariates(survey), " " * 6)
            lines += _setting(key + MARK if question else key, value, " " * 6)
    sites, species = survey.counts.shape
    if species > max(_MANY_SPECIES, _SPECIES_PER_SITE * sites):
        reason = f"{species:,} species are too many for networks on {sites:,} sites. Set `min_sites`, then remove this."
        lines += [*_comment(reason, " " * 4), "    skip: [networks]"]
    lines.append(
        "    # For a joint model, an ordination or a check of the test's level, add joint:, ordination: or calibration:"
    )
    return "\n".join(lines) + "\n"


def _covariates(survey: Survey) -> str:
    """Those with gaps or doubts come last, as there may be too many to list."""
    sites = survey.sites
    columns = [
        *sorted(sites.columns[sites.nunique() > 1], key=lambda name: sites[name].hasnans),
        *survey.covariates.doubts,
    ]
    more = f" and {len(columns) - _MOST_LISTED} more" if len(columns) > _MOST_LISTED else ""
    return f"Covariates: {', '.join(map(as_term, columns[:_MOST_LISTED]))}{more}"
