"""The identity of sites, and what becomes of a site or species that a table lists twice."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Integers
from quadrat.base.errors import QuadratError, listing
from quadrat.config.survey import SurveySettings
from quadrat.reading import names
from quadrat.reading.formats.words import EMPTY, MISSING
from quadrat.reading.layouts import totals
from quadrat.reading.layouts.layout import Found, listed_sites
from quadrat.reading.layouts.table import Labels, Table, combined, first_rows
from quadrat.reading.layouts.values import Scale, Values
from quadrat.reading.notes import Answers, Question


def site_key(table: Table, columns: list[int]) -> tuple[Table, list[Labels]]:
    """The table without its rows of totals, and the labels in the columns that identify a site."""
    parts = [table.names_in(column) for column in columns]
    summed = np.zeros(len(table), bool)
    for part in parts:
        if (marked := totals.labelled(table, part.levels)).any():
            labels = np.compress(marked, part.levels).tolist()
            if len(parts) > 1 and table.settings.totals is None:
                raise totals.question(table, f"the rows labelled {listing(labels)} may hold totals.", labels)
            table.note("left out", "rows of totals", labels)
            summed |= marked[part.codes]
    if summed.all():
        raise QuadratError(f"{table.source} has only rows of totals. If they are sites, add `totals: []`.")
    if summed.any():
        table, parts = table.with_rows(np.flatnonzero(~summed)), [part.with_rows(~summed) for part in parts]
    for column, part in zip(columns, parts, strict=True):
        if any(missing := names.are_missing(part.levels)):
            rows = np.flatnonzero(np.array(missing)[part.codes])
            others = f" (as are {len(rows) - 1:,} more)" if len(rows) > 1 else ""
            raise QuadratError(
                f"{table.place(rows[0], column)} is {part.levels[part.codes[rows[0]]] or 'blank'}{others}, but it "
                f"identifies the site. Fill it in, remove the row, or name another column in `{table.section}.site`."
            )
    return table, parts


def grouped(table: Table, labels: list[str]) -> Labels:
    groups = Labels.of(labels)
    return groups if table.settings.match_case else groups.without_case()[0]


def _repeated(groups: Labels) -> list[str]:
    return [groups.levels[level] for level in np.flatnonzero(np.bincount(groups.codes) > 1)]


def _ways(scale: Scale) -> Answers:
    largest = {"to take the largest value": {"repeated": "max"}}
    return {"to add them up": {"repeated": "sum"}} | largest if scale == "amounts" else largest


def combine(table: Table, values: Values, groups: Integers, how: str, scale: Scale) -> Values:
    """The rows of each group as one. A missing part makes the whole missing."""
    if how == "once":
        first = ~pd.DataFrame(values).assign(group=groups).duplicated().to_numpy()
        values, groups = values[first], groups[first]
    if how != "max" and scale == "classes" and len(groups) > groups.max() + 1:
        raise Question(f"{table.source} has cover classes, which cannot be added up.", table.section, _ways(scale))
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    if how == "max":
        return np.maximum.reduceat(values[order], starts)
    return np.add.reduceat(values[order], starts, dtype=np.int64 if values.dtype.kind == "i" else np.float64)


def merge_species(found: Found, settings: SurveySettings) -> Found:
    table = found.covariates
    groups = grouped(table, found.species)
    if not (twice := _repeated(groups)):
        return found
    if settings.repeated is None:
        answers = _ways(found.scale) | {"to keep them apart": {"repeated": "separate"}}
        raise Question(f"{table.source} lists {listing(twice)} more than once.", table.section, answers)
    if settings.repeated == "separate":
        table.note("interpreted", "species listed more than once are kept apart, and numbered", twice)
        return replace(found, species=names.distinct(found.species))
    table.note("merged", f"species listed more than once, by `repeated: {settings.repeated}`", twice)
    values = combine(table, found.values.T, groups.codes, settings.repeated, found.scale).T
    return replace(found, values=values, species=groups.levels)


def merge_sites(found: Found, settings: SurveySettings, site_table: Table | None) -> Found:
    table = found.covariates
    if len(found.key) > 1:
        groups = combined([Labels.of(part) for part in found.key.values()], "_")
        found = replace(found, sites=groups.texts())
    else:
        groups = grouped(table, found.sites)
    if not (twice := _repeated(groups)):
        return found
    how = (
        "separate" if names.all_folded(listed_sites(site_table)) == names.all_folded(found.sites) else settings.repeated
    )
    if how is None:
        answers = {"if they are different samples": {"repeated": "separate"}} | _ways(found.scale)
        if (more := _completing(table, groups)) and all(found.key):
            answers = {"if these identify a sample": {"site": [*found.key, *more]}} | answers
        raise Question(f"{table.source} lists site {listing(twice)} more than once.", table.section, answers)
    if how == "separate":
        table.note("interpreted", "sites that share a name are kept apart, and numbered", twice, caution=True)
        return replace(found, sites=names.distinct(found.sites))
    table.note("merged", f"sites listed more than once, by `repeated: {how}`", twice)
    return replace(
        found.with_sites(first_rows(groups.codes)),
        values=combine(table, found.values, groups.codes, how, found.scale),
        covariates=per_site(table, groups.codes),
    )


def _completing(table: Table, groups: Labels) -> list[str]:
    """One or two more columns that would tell all the rows apart."""
    # Parts of a key come early in a table, and repeat.
    columns = [at for at, name in enumerate(table.columns[:12]) if name and table.variety(at) <= 0.5]
    labels = {column: table.labels(column) for column in columns}
    columns = [column for column in columns if "" not in labels[column].levels]
    for chosen in [*combinations(columns, 1), *combinations(columns, 2)]:
        if len(combined([groups, *(labels[column] for column in chosen)], "_").levels) == len(table):
            return [table.columns[column] for column in chosen]
    return []


def constant_within(table: Table, column: int, groups: Integers) -> Integers | None:
    """For each group a row that gives the column's one value in it; None if some group has two."""
    known: Flags = ~np.isin(table.words.kind, (EMPTY, MISSING))[table.cells[:, column]]
    rows = first_rows(groups)
    rows[groups[known][::-1]] = np.flatnonzero(known)[::-1]
    # A few rows are enough to rule out most columns.
    for part in (np.flatnonzero(known[:20_000]), np.flatnonzero(known)):
        part = part[table.cells[part, column] != table.cells[rows[groups[part]], column]]
        both = table.with_columns([column]).with_rows(np.r_[part, rows[groups[part]]])
        codes = both.labels(0).without_case()[0].codes
        if (codes[: len(part)] != codes[len(part) :]).any():
            return None
    return rows


def per_site(table: Table, sites: Integers) -> Table:
    """A row for each site, with the columns that have one value in it."""
    rows = {column: constant_within(table, column, sites) for column in range(len(table.columns))}
    kept = {column: row for column, row in rows.items() if row is not None}
    varying = [table.columns[column] or "(no name)" for column in rows if column not in kept]
    table.note("left out", "columns that vary within a site", varying)
    result = table.with_rows(first_rows(sites)).with_columns(list(kept))
    cells = np.array([table.cells[row, column] for column, row in kept.items()], table.cells.dtype)
    return replace(result, cells=cells.reshape(len(kept), len(result)).T)
