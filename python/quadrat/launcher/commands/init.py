"""`quadrat init SURVEY [SITES]`: write a short config that runs, with every guess marked."""

import contextlib
import os
import re
import shlex
import textwrap
from pathlib import Path

from quadrat.base.errors import QuadratError
from quadrat.launcher.commands.proposal import Proposal, as_term, propose_analysis, settled, with_other_sheets
from quadrat.reading.names import tidy
from quadrat.reading.notes import as_yaml
from quadrat.reading.survey import Survey

_MANY_SPECIES, _SPECIES_PER_SITE = 2000, 10
"""Beyond both, the networks write millions of pairs, of which so few sites can select hardly any."""
_MOST_LISTED = 30
"""Covariates that fit in a comment of a few lines."""
_ORDER = ("survey", "sites", "traits", "sampling", "model", "correlation", "fourth_corner")


def init(survey: Path, sites: Path | None, config: Path, traits: Path | None = None) -> str:
    taken = QuadratError(f"{config} exists already. Move it, or name another file with --config.")
    if os.path.lexists(config):
        raise taken
    if not config.parent.is_dir():
        raise QuadratError(f"There is no folder {config.parent} to write the config in. Make it first.")
    given = {"survey": survey, "sites": sites, "traits": traits}
    proposal = Proposal({section: {"path": _seen_from(config, path)} for section, path in given.items() if path})
    with contextlib.chdir(config.parent):
        proposal, read = with_other_sheets(*settled(proposal))
    propose_analysis(proposal, read)
    name = re.sub(r"[^\w-]+", "_", survey.name.partition(".")[0]).strip("_")[:40] or "survey"
    try:
        with config.open("x", encoding="utf-8") as file:
            file.write(_text(name, proposal, read))
    except FileExistsError:
        raise taken from None
    except OSError as error:
        raise QuadratError(f"Cannot write {config}: {error.strerror}. Name another place with --config.") from None

    guesses = [
        f"  {section}.{key}: {as_yaml(proposal.sections[section][key])}\n    {reason}"
        for (section, key), reason in proposal.guesses.items()
    ]
    argument = "" if config == Path("config.yaml") else f" {shlex.quote(str(config))}"
    return "\n".join(
        [
            f"Wrote {config}, which reads {read.summary().findings[0]}",
            *(["These settings are guesses. Check each before you trust a result:", *guesses] if guesses else []),
            f"Next: quadrat check{argument}, then quadrat run{argument}",
        ]
    )


def _seen_from(config: Path, path: Path) -> str:
    folder, table = config.parent.resolve(), path.parent.resolve() / path.name
    if path.is_absolute() and not table.is_relative_to(folder):
        return str(path)
    return Path(os.path.relpath(table, folder)).as_posix()


def _comment(text: str, indent: str) -> list[str]:
    printable = "".join(filter(str.isprintable, tidy(text)))
    return textwrap.wrap(printable, 110, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def _text(name: str, proposal: Proposal, survey: Survey) -> str:
    lines = [
        *_comment(f"{survey.summary().findings[0]} Paths start from this file's folder.", ""),
        "seed: 1",
        "analyses:",
        f"  {as_yaml(name)}:",
    ]
    for section in filter(proposal.sections.__contains__, _ORDER):
        settings = proposal.sections[section]
        lines.append(f"    {section}:")
        for key, value in settings.items():
            if reason := proposal.guesses.get((section, key)):
                lines += _comment(f"CHECK: {reason}", " " * 6)
            lines.append(f"      {key}: {as_yaml(value)}")
        if section == "model" and len(survey.sites.columns):
            # Dummy columns come last, as there may be too many to list.
            columns = sorted(survey.sites.columns, key=lambda name: survey.sites[name].nunique() <= 2)
            more = f" and {len(columns) - _MOST_LISTED} more" if len(columns) > _MOST_LISTED else ""
            lines += _comment(f"Covariates: {', '.join(map(as_term, columns[:_MOST_LISTED]))}{more}", " " * 6)
    if "correlation" not in proposal.sections:  # which marks classes, whose totals mean nothing
        lines.append("    # If only shares mean anything, as for sequence reads, set `relative: true` under sampling:")
    sites, species = survey.counts.shape
    if species > max(_MANY_SPECIES, _SPECIES_PER_SITE * sites):
        reason = f"{species:,} species are too many for networks on {sites:,} sites. Set `min_sites`, then remove this."
        lines += [*_comment(f"CHECK: {reason}", " " * 4), "    skip: [networks]"]
    lines.append(
        "    # For a joint model, an ordination or a check of the test's level, add joint:, ordination: or calibration:"
    )
    return "\n".join(lines) + "\n"
