"""The species' taxonomy: where it comes from, the ranks that a table nests, and adding up to one rank."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from quadrat.base.errors import QuadratError, listing
from quadrat.config.survey import SurveySettings, TraitsSettings
from quadrat.reading import names
from quadrat.reading.formats.files import content_of, grid_of
from quadrat.reading.joining.join import match_species
from quadrat.reading.joining.species import merged
from quadrat.reading.layouts.header import table_in
from quadrat.reading.layouts.layout import Found, is_none, row_names
from quadrat.reading.layouts.table import Labels, Table, combined
from quadrat.reading.layouts.values import dense
from quadrat.reading.notes import Notes, Question, counted
from quadrat.reading.standards.lineages import (
    LINEAGE,
    LINEAGE_COLUMNS,
    RANKS,
    Lineage,
    has_clear_ranks,
    lineages_in,
    of_ranks,
    parsed,
    steps_of,
)

_ROUNDING = 1e-3
"""Of a clade's share. Profilers round each rank on its own, to five decimals."""


def with_taxonomy(found: Found, settings: SurveySettings, notes: Notes) -> Found:
    """With its `lineages`, and added up to `rank`."""
    rank: str | None = settings.rank
    if names.share_like(LINEAGE, found.species) > 0.5:
        found, nested = _without_nesting(found, settings)
        found = replace(found, lineages={name: name for name in found.species})
        if nested and rank is None:
            deepest = max(_depth(parsed(name)) for name in found.species)
            rank = RANKS[min(deepest, RANKS.index("species"))]
    if settings.taxonomy and not is_none([settings.taxonomy]):
        found = replace(found, lineages=_from_file(Path(settings.taxonomy), found.species, notes))
    if rank is not None:
        found = _at_rank(found, rank, settings)
    return replace(found, lineages={}) if is_none([settings.taxonomy or ""]) else found


def with_own_lineages(found: Found, table: Table, settings: SurveySettings) -> Found:
    """With those of a transposed or long table that has columns of taxonomy."""
    if not (lineages := lineages_in(table)):
        return found
    taxa = row_names(table, settings)
    species = names.all_folded(combined([table.labels(at) for at in taxa], " ").texts())
    own = dict(zip(species, lineages, strict=True))
    return replace(found, lineages={name: own.get(names.folded(name), "") for name in found.species})


def _from_file(path: Path, species: list[str], notes: Notes) -> dict[str, str]:
    section, settings = "survey.taxonomy", TraitsSettings(path=str(path), totals=[])
    grid = grid_of(path.name, content_of(path, section), settings, section, notes)
    top = [grid.words.spelt(cells) for cells in grid.cells[:20]]
    headers = [row for row, texts in enumerate(top) if names.ranked(texts, (*LINEAGE_COLUMNS, *RANKS))]
    settings = settings.model_copy(update={"header": None if headers else "none"})
    table = table_in(replace(grid, header=headers[0] if headers else None), settings, section, notes)
    # mothur's and QIIME 1's own files are of names and lineages, with no header.
    table = table if headers else replace(table, columns=["", "taxonomy", *table.columns[2:]][: len(table.columns)])
    if not (lineages := lineages_in(table)):
        raise QuadratError(
            f"{table.source} needs a column of lineages, named Taxon or Taxonomy, or columns such as family and genus."
        )
    rows = match_species(species, table, settings).rows
    lacking = [name for name, row in zip(species, rows, strict=True) if row < 0]
    table.note("interpreted", f"{counted(len(lacking), 'species')} with no row here are unclassified", lacking, True)
    return {name: lineages[row] for name, row in zip(species, rows, strict=True) if row >= 0}


def _without_nesting(found: Found, settings: SurveySettings) -> tuple[Found, bool]:
    """Where a clade is listed beside its members, it keeps only what they do not account for."""
    places = {steps_of(name): at for at, name in enumerate(found.species)}
    parents = {
        at: above[0]
        for steps, at in places.items()
        if (above := [places[steps[:end]] for end in range(len(steps) - 1, 0, -1) if steps[:end] in places])
    }
    if not parents or settings.totals == []:
        return found, False
    table, values = found.covariates, dense(found.values).astype(float, order="F")
    own, clades = values.copy(order="F"), sorted(set(parents.values()))
    for member, clade in parents.items():
        own[:, clade] -= values[:, member]
    rest, whole = own[:, clades], values[:, clades]
    slack = 0 if (values % 1 == 0).all() else _ROUNDING * (whole + 0.1 * np.nanmax(values) / 100)
    # Bracken's estimates for a clade can fall a read or two short of its members'.
    if (rest < -np.maximum(slack, 0.01 * whole)).sum() > 0.01 * np.count_nonzero(whole - rest):
        first = found.species[clades[0]]
        cause = f"{table.source} lists clades such as '{first}' beside their members, but not as the members' sums."
        raise Question(
            cause, "survey", {"if each holds only the reads that were classified no further": {"totals": []}}
        )
    own[:, clades] = np.where(rest <= slack, 0, rest)
    kept = np.flatnonzero(own.any(axis=0) | ~np.isin(np.arange(own.shape[1]), clades))
    table.note("left out", "clades that hold the totals of their members", [found.species[at] for at in clades])
    values = own[:, kept] if found.values.dtype.kind == "f" else own[:, kept].astype(np.int64)
    return replace(found, values=values, species=[found.species[at] for at in kept]), True


def _depth(lineage: Lineage) -> int:
    return max((place for place, name in enumerate(lineage) if name), default=-1)


def _at_rank(found: Found, rank: str, settings: SurveySettings) -> Found:
    table, place = found.covariates, RANKS.index(rank)
    texts = Labels.of([found.lineages.get(name, "") for name in found.species])
    lineages = [parsed(text)[: place + 1] for text in texts.levels]
    if not any(lineage[place] for lineage in lineages):
        known = [name for at, name in enumerate(RANKS) if any(parsed(text)[at] for text in texts.levels)]
        remedy = f"Choose from {listing(known, 9)}." if known else "Name its table in `survey.taxonomy`."
        raise QuadratError(f"`survey.rank` is {rank}, but the taxonomy of {table.source} has no {rank}. {remedy}")
    if unclear := [text for text in texts.levels if not has_clear_ranks(text)]:
        raise QuadratError(
            f"'{unclear[0]}' does not show its ranks. Give `survey.taxonomy` a column for each, such as {rank}."
        )
    groups = texts.renamed([of_ranks(dict(zip(RANKS, lineage, strict=False))) for lineage in lineages])
    lineages = [parsed(text) for text in groups.levels]
    short = [own[place] or f"unclassified {own[_depth(own)]}".strip() for own in lineages]
    # Namesakes in different clades stay apart.
    uses = Counter(short)
    species = names.distinct(
        f"{name} ({own[_depth(own[: _depth(own)])]})" if uses[name] > 1 else name
        for name, own in zip(short, lineages, strict=True)
    )
    table.note("merged", f"the taxa are added up to {len(species):,} at the rank of {rank}")
    return replace(
        merged(found, Labels(groups.codes, species), settings), lineages=dict(zip(species, groups.levels, strict=True))
    )


def taxonomy_of(species: pd.Index, found: Found) -> pd.DataFrame:
    """The ranks that are known, or what a statistics package says of each column."""
    variables = found.covariates.grid.variables
    table = pd.DataFrame(index=species.rename("species"))
    if found.lineages:
        texts = Labels.of([found.lineages.get(name, "") for name in species])
        table = pd.DataFrame(map(parsed, texts.levels), columns=RANKS).iloc[texts.codes].set_axis(table.index)
    table = table.rename(columns={"species": "species_name"})
    table["description"] = [variables[name].label if name in variables else "" for name in species]
    return table.loc[:, (table != "").any()].replace("", None).astype("category")


def labels_of(taxonomy: pd.DataFrame) -> list[str]:
    """The name for each species in the results: its lowest known taxon, and then its own name."""
    labels = []
    for name, *lineage in taxonomy.drop(columns=["strain", "description"], errors="ignore").itertuples():
        taxon = next((own for own in reversed(lineage) if isinstance(own, str)), "")
        if taxon and LINEAGE.fullmatch(name):
            labels.append(taxon if parsed(steps_of(name)[-1]) != parsed("") else f"unclassified {taxon}")
        else:
            labels.append(name if names.loose(taxon) in names.loose(name) else f"{taxon} ({name})")
    return names.distinct(labels)
