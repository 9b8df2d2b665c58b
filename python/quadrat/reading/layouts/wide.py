"""Tables with a cell for each site and species. A transposed table is turned, and then read as a wide one."""

from dataclasses import replace

import numpy as np

from quadrat.base.errors import QuadratError, listing
from quadrat.config.survey import SurveySettings
from quadrat.reading import names
from quadrat.reading.codes import recoded, yes_or_no
from quadrat.reading.formats.words import NUMBER
from quadrat.reading.layouts import totals
from quadrat.reading.layouts.layout import Found, identifier, is_none, listed_sites, overlap, row_names, shared_key
from quadrat.reading.layouts.repeats import merge_sites, merge_species, site_key
from quadrat.reading.layouts.suspects import suspects
from quadrat.reading.layouts.table import Table, combined
from quadrat.reading.layouts.values import matrix
from quadrat.reading.notes import Answers, Question


def read_wide(table: Table, settings: SurveySettings, site_table: Table | None) -> Found:
    stated = table.columns_named(settings.species, "species") if settings.species else None
    if settings.site is not None:
        key = [] if is_none(settings.site) else table.columns_named(settings.site, "site")
    else:
        rest = np.setdiff1d(np.arange(len(table.columns)), stated or [])
        column = shared_key(table.with_columns(rest), site_table)
        column = identifier(table.with_columns(rest)) if column is None and len(rest) else column
        key = [] if column is None else [int(rest[column])]
    if not key:
        table.note("interpreted", "no column identifies the sites, so the rows are numbered")
    table, parts = site_key(table, key)
    species, others = _species_and_others(table, settings, key, stated, site_table is not None)
    labels = {table.columns[at]: part.texts() for at, part in zip(key, parts, strict=True)}
    return read_block(table, settings, site_table, labels, species, others)


def read_transposed(table: Table, settings: SurveySettings, site_table: Table | None) -> Found:
    taxa = row_names(table, settings)
    stated = [] if is_none(settings.site) else table.columns_named(settings.site or [], "site")
    sites = stated or _site_columns(table, taxa)
    others = np.setdiff1d(np.arange(len(table.columns)), [*sites, *taxa])
    table.note("left out", "columns that describe the species", [table.columns[at] or "(no name)" for at in others])
    sites = np.compress(totals.others(table, [table.columns[at] for at in sites], "columns"), sites).tolist()
    if not stated:
        confirm_sites(table, sites, site_table)
    if not sites:
        raise QuadratError(f"{table.source} has no columns of values. Check `layout`, or name them in `site`.")

    if table.heading_cells is not None and len(table.headings):
        table = replace(
            table, cells=np.vstack([table.heading_cells, table.cells]), rows=np.r_[table.headings, table.rows]
        )
    species = combined([table.labels(column) for column in taxa], " ").texts()
    across = [table.columns[column] for column in sites]
    turned = table.turned(sites, species, across)
    table.note("interpreted", "species are in rows, named by", [table.columns[at] or "(no name)" for at in taxa])
    rows, rest = _species_and_others(turned, settings, [], None, site_table is not None)
    return read_block(turned, settings, site_table, {"site": across}, rows, rest)


def _site_columns(table: Table, taxa: list[int]) -> list[int]:
    """The columns of values in a transposed table, except running numbers and the like before the species' names."""
    columns = [at for at in np.flatnonzero(table.valued).tolist() if at not in taxa]
    after = [column for column in columns if column > max(taxa)]
    if not 0 < len(columns) - len(after) <= min(3, len(after) - 1):
        return columns
    pairs = zip(columns[: -len(after)], suspects(table, columns, wary=False), strict=False)
    if unclear := [at for at, odd in pairs if table.columns[at] and has_numbers(table, at) and not odd]:
        cause = f"{table.source}: {listing(table.columns[at] for at in unclear)}, before the names, may be sites."
        answers = {"if they describe the species": after, "if they are sites": unclear + after}
        raise Question(cause, table.section, {key: {"site": _as_setting(table, own)} for key, own in answers.items()})
    return after


def confirm_sites(table: Table, sites: list[int], site_table: Table | None) -> None:
    """Ask unless nothing suggests that some of these columns describe the species."""
    known = listed_sites(site_table)
    doubtful = np.compress(suspects(table, sites, wary=False), sites).tolist()
    doubtful = [at for at in doubtful if not overlap([table.columns[at]], known)]
    rest = sorted(set(sites) - set(doubtful))
    # Where nearly all are named alike, as Day 1 and Day 2 are, those are the sites' names.
    if len(doubtful) > 2 * len(rest):
        doubtful, rest = [], sites
    if rest and (doubtful := doubtful or [at for at in range(rest[0], rest[-1]) if not table.valued[at]]):
        cause = f"{table.source}: {listing(table.columns[at] for at in doubtful)} may not be sites."
        answers = {"if these are the sites": {"site": _as_setting(table, rest)}}
        if rest != sites:
            answers["if all the columns of numbers are"] = {"site": _as_setting(table, sites)}
        raise Question(cause, table.section, answers)


def _species_and_others(
    table: Table, settings: SurveySettings, key_columns: list[int], stated: list[int] | None, has_site_table: bool
) -> tuple[list[int], list[int]]:
    """The columns of species and of covariates. Totals are neither, and nor is a key of one column."""
    everything = np.arange(len(table.columns))
    covariates = table.columns_named(settings.covariates or [], "covariates")
    if table.across is not None:
        covariates += range(len(table.headings))
    answers = yes_or_no(table) if table.grid.variables else np.zeros(len(everything), bool)
    columns = np.array(stated) if stated else everything[table.valued | answers]
    columns = columns[~np.isin(columns, key_columns + covariates)]
    if table.across is None and not stated:
        # An unnamed column is R's row numbers if it is the first, and remarks if it has no numbers.
        unnamed = [at for at in columns if not table.columns[at] and (at == 0 or not has_numbers(table, at))]
        columns = np.setdiff1d(columns, unnamed)
    summed = totals.labelled(table, [table.columns[column] for column in columns])
    rest = columns[~summed]
    summed[~summed] = totals.by_arithmetic(
        table, table.sampled_values(rest).T, [table.columns[column] for column in rest]
    )
    table.note("left out", "totals among the species", [table.columns[column] for column in columns[summed]])
    species = columns[~summed].tolist()
    others = np.setdiff1d(everything, [*columns, *(key_columns if len(key_columns) == 1 else [])]).tolist()
    if not species:
        raise QuadratError(f"{table.source} has no columns of numbers. Check that it is the survey, and set `layout`.")
    if stated is None and settings.covariates is None:
        if answers[species].any() and not answers[species].all():
            cause = f"{table.source} has answers of yes or no among other columns of numbers."
            listed = {"species": _as_setting(table, [at for at in species if answers[at]])}
            raise Question(cause, table.section, {"for all of those answers, or list the ones that you want": listed})
        _confirm_species(table, species, [at for at in others if at not in key_columns], has_site_table)
    return species, others


def read_block(
    table: Table,
    settings: SurveySettings,
    site_table: Table | None,
    key: dict[str, list[str]],
    species: list[int],
    others: list[int],
    answers: bool = True,
) -> Found:
    """`answers` is whether the numbers might be a questionnaire's codes."""
    table = recoded(table, settings.codes, species)
    block = table.with_columns(species)
    if "" in block.columns:
        raise QuadratError(
            f"{block.place(0, block.columns.index(''))} has values but no species name. Name or remove it."
        )
    values, scale = matrix(block, settings, answers)
    labels = list(map("_".join, zip(*key.values(), strict=True))) or [str(row + 1) for row in range(len(table))]
    found = Found(values, scale, labels, block.columns, key, table.with_columns(others))
    summed = totals.by_arithmetic(table, values, labels) if scale != "classes" else np.zeros(len(labels), bool)
    if settings.totals:
        summed |= totals.labelled(table, labels)
    if summed.any():
        table.note("left out", "totals among the sites", np.compress(summed, labels).tolist())
        found = found.with_sites(np.flatnonzero(~summed))
    if "" in found.sites:
        raise QuadratError(f"{table.source} has values with no site name. Name or remove it.")
    table.note("interpreted", "not species, so kept as covariates", list(filter(None, found.covariates.columns)))
    return merge_species(merge_sites(found, settings, site_table), settings)


def has_numbers(table: Table, column: int) -> bool:
    return bool((table.words.kind[table.sample[:, column]] == NUMBER).any())


def _confirm_species(table: Table, species: list[int], others: list[int], has_site_table: bool) -> None:
    """Ask unless nothing suggests that some of these columns of numbers are covariates."""
    factors = [
        column
        for column in others
        if table.columns[column]
        and not names.ranked([table.columns[column]], names.REMARKS)
        and 1 < len(set(table.glance(column))) <= len(table.glance(column)) / 2
    ]
    inside = [column for column in others if species[0] < column < species[-1]]
    doubtful = np.compress(suspects(table, species, wary=not has_site_table), species).tolist()
    if not (doubtful or inside or (factors and not has_site_table)):
        return
    named = listing(table.columns[column] for column in doubtful or inside or factors)
    if doubtful:
        cause = f"{table.source}: {named} may be covariates and not species."
    else:
        cause = f"{table.source} has covariates ({named}), so some of its numbers may be covariates too."
    answers: Answers = {}
    rest = sorted(set(species) - set(doubtful))
    if rest and table.across is None:
        answers["if these are the species"] = {"species": _as_setting(table, rest)}
    elif rest and doubtful:
        answers["if they are"] = {"covariates": [table.columns[column] for column in doubtful]}
    answers["if all the numbers are species"] = {"covariates": []}
    raise Question(cause, table.section, answers)


def _as_setting(table: Table, columns: list[int]) -> str | list[str]:
    """Columns as the ranges that name them."""
    runs = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    entries = [":".join(dict.fromkeys(table.columns[end] for end in (run[0], run[-1]))) for run in runs]
    return entries[0] if len(entries) == 1 else entries
