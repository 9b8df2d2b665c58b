"""Give the sites their covariates, from the survey's table and their own, and take the subset asked for."""

import operator
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Integers
from quadrat.base.errors import QuadratError
from quadrat.config.survey import SitesSettings
from quadrat.reading import names
from quadrat.reading.formats.grid import taken
from quadrat.reading.joining.covariates import Covariates, as_categories, column_named, level_named, typed
from quadrat.reading.joining.join import match_sites, matched, spare_rows
from quadrat.reading.layouts import totals
from quadrat.reading.layouts.layout import Found
from quadrat.reading.layouts.repeats import grouped
from quadrat.reading.layouts.table import Table
from quadrat.reading.layouts.values import Values
from quadrat.reading.notes import Notes, counted
from quadrat.reading.standards.darwin_core import parent_events

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def with_covariates(
    found: Found, table: Table | None, settings: SitesSettings, long: bool
) -> tuple[Values, Covariates]:
    """The values and covariates of the sites that stay, the latter indexed by site."""
    if table is None:
        rows = np.arange(len(found.sites))
        own = _typed(found.covariates, rows, _index(found.sites), settings, found.key)
        return found.values, _with_identifier(own, found, rows)
    match = match_sites(found, table, settings)
    # Sites that the user leaves out by name need no row.
    unwanted = {names.folded(site) for site in settings.drop.get("site", [])}
    excused = [row for row in np.flatnonzero(match.rows < 0) if names.folded(found.sites[row]) in unwanted]
    table.note("left out", "sites named in `drop`", [found.sites[row] for row in excused])
    wanted = np.delete(np.arange(len(found.sites)), excused)
    labels = [found.sites[row] for row in wanted] if excused else found.sites
    kept = wanted[matched(replace(match, rows=match.rows[wanted]), labels, table, settings, "site")]
    spare = spare_rows(match)
    summed = totals.labelled(table, [match.labels[row] for row in spare])
    summed |= parent_events(table, [match.labels[row] for row in spare])
    empty = spare[~summed] if long and match.whole else spare[:0]
    table.note("left out", "rows for no site of the survey", [match.labels[row] for row in np.setdiff1d(spare, empty)])
    added = [match.labels[row] for row in empty]
    table.note("interpreted", f"{counted(len(added), 'site')} with no records, kept as empty", added, caution=True)

    index = _index(names.distinct([found.sites[row] for row in kept] + added))
    values = taken(found.values, kept, 0)
    if added:
        values = np.concatenate([values, np.zeros((len(added), values.shape[1]), values.dtype)])
    columns = [at for at in range(len(table.columns)) if at not in match.key or len(match.key) > 1]
    key, rows = [*found.key, *(table.columns[at] for at in match.key)], np.r_[kept, np.full(len(added), -1)]
    theirs = _typed(table.with_columns(columns), np.r_[match.rows[kept], empty], index, settings, key)
    ours = _typed(found.covariates, rows, index, settings, key)
    return values, _with_identifier(_together(ours, theirs, found, table), found, rows)


def _typed(table: Table, rows: Integers, index: pd.Index, settings: SitesSettings, key: Iterable[str]) -> Covariates:
    named = [name for name in table.columns if names.unit_rank(name, numeric=True) is not None]
    return typed(table, rows, index, settings, "sites", {*key, *named})


def _with_identifier(covariates: Covariates, found: Found, rows: Integers) -> Covariates:
    """Rows that share an identifier and were kept apart may be samples of one plot, so it stays as a column."""
    if len(found.key) != 1:
        return covariates
    ((header, labels),) = found.key.items()
    name, groups = header or "site", grouped(found.covariates, labels)
    if len(groups.levels) == len(labels) or name in covariates.table or name in covariates.doubts:
        return covariates
    found.covariates.note("interpreted", "the identifier that sites share is kept as a covariate", [name])
    table = covariates.table.copy(deep=False)
    table[name] = as_categories(groups).take(rows, allow_fill=True)
    return replace(covariates, table=table)


def _index(labels: list[str]) -> pd.Index:
    return pd.Index(labels, dtype=str, name="site")


def _together(ours: Covariates, theirs: Covariates, found: Found, table: Table) -> Covariates:
    """A column that both tables have is taken from the one with fewer gaps, provided that they agree."""
    doubts = ours.doubts | theirs.doubts
    shared = [name for name in ours.table.columns if name in theirs.table]
    for name in shared:
        first, second = ours.table[name], theirs.table[name]
        if all(column.dtype.kind in "if" for column in (first, second)):
            differ = first != second
        else:
            differ = first.astype(str).map(names.loose, "ignore") != second.astype(str).map(names.loose, "ignore")
        if (differ := differ & first.notna() & second.notna()).any():
            doubts[name] = QuadratError(
                f"{found.covariates.source} and {table.source} both have a column '{name}', and they differ at site "
                f"'{differ.idxmax()}'. Correct or rename one."
            )
    fuller = [name for name in shared if ours.table[name].count() > theirs.table[name].count()]
    emptier = [name for name in shared if name not in fuller]
    both = pd.concat([ours.table.drop(columns=emptier), theirs.table.drop(columns=fuller)], axis=1)
    return Covariates(both.drop(columns=list(doubts), errors="ignore"), doubts)


def subset(
    covariates: Covariates, site_totals: pd.Series, settings: SitesSettings, source: str, notes: Notes
) -> Integers:
    """The positions of the sites that `keep`, `drop` and `complete` leave."""
    table = covariates.table
    kept = np.ones(len(table), bool)

    def column(name: str, setting: str, entries: Iterable[str] = ()) -> pd.Series:
        # Beside a column `site`, a label such as `A (2)` still means that one row.
        if name == "site" and (
            name not in table or {*table.index.intersection([*entries])} - {*table[name].astype(str)}
        ):
            return table.index.to_series()
        if name == "total" and name not in table:
            return site_totals
        return table[column_named(name, covariates, f"sites.{setting}", source)]

    def leave_out(marked: Flags, reason: str) -> None:
        going = kept & marked
        notes.add(source, "left out", f"{counted(int(going.sum()), 'site')} {reason}", table.index[going])
        kept[going] = False

    for name, wanted in settings.keep.items():
        leave_out(~_among(column(name, "keep", wanted), wanted, "keep"), f"whose '{name}' is not in `keep`")
    gone = (
        {item for note in notes.entries if note.action == "left out" for item in map(names.folded, note.items)}
        if settings.drop
        else set()
    )
    for name, unwanted in settings.drop.items():
        unwanted = [entry for entry in unwanted if name != "site" or names.folded(entry) not in gone]
        leave_out(_among(column(name, "drop", unwanted), unwanted, "drop"), f"whose '{name}' is in `drop`")
    for name in settings.complete:
        leave_out(column(name, "complete").isna().to_numpy(), f"with no value for '{name}'")
    if not kept.any():
        raise QuadratError("No site is left after `sites.keep`, `sites.drop` and `sites.complete`. Loosen them.")
    return np.flatnonzero(kept)


def _among(column: pd.Series, entries: list[str], setting: str) -> Flags:
    if column.dtype.kind in "if":
        if len(entries) == 1 and (bound := re.fullmatch(r"([<>]=?) *(-?\d*\.?\d+)", entries[0].strip())):
            return np.asarray(_COMPARISONS[bound[1]](column, float(bound[2])))
        numbers = pd.to_numeric(pd.Series(entries, dtype=object), errors="coerce")
        if numbers.isna().any():
            raise QuadratError(
                f"`sites.{setting}` gives text for '{column.name}', which holds numbers. "
                'List the values, or give one bound such as ">= 20".'
            )
        return column.isin(numbers).to_numpy()
    levels = column.dropna().unique().tolist()
    known = set(levels)
    chosen = [
        e if e in known else levels[level_named(e, levels, f"sites.{setting}", str(column.name))] for e in entries
    ]
    return column.isin(chosen).to_numpy()
