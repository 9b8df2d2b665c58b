"""Tables with a row for each record: a value, an individual, or a stated absence. Darwin Core is one."""

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Floats, Integers
from quadrat.base.errors import QuadratError, listing
from quadrat.config.survey import SurveySettings
from quadrat.reading import names
from quadrat.reading.codes import recoded
from quadrat.reading.formats.limits import within_limit
from quadrat.reading.layouts import totals
from quadrat.reading.layouts.layout import Found, is_none, name_columns
from quadrat.reading.layouts.repeats import combine, constant_within, per_site, site_key
from quadrat.reading.layouts.table import Labels, Table, combined, first_rows
from quadrat.reading.layouts.values import Scale, blank_question, compact_type, meanings, zeros_and_ones
from quadrat.reading.notes import Answers, Question, counted
from quadrat.reading.standards.darwin_core import other_quantities, refuse_contradictions, stated_status, status_column


def read_long(table: Table, settings: SurveySettings) -> Found:
    taxa = name_columns(table, settings) or _ask_species(table)
    status = status_column(table, settings)
    count = _count_column(table, settings, taxa + status)
    roles = taxa + count + status
    if is_none(settings.site):
        raise QuadratError(f"{table.source} is long, so `{table.section}.site` must name the columns of the site.")
    key = table.columns_named(settings.site, "site") if settings.site else _site_column(table, roles, taxa)
    if shared := set(key) & set(roles):
        raise QuadratError(
            f"{table.source}: '{table.columns[min(shared)]}' cannot be both `site` and `species` or `count`."
        )
    others = [column for column in range(len(table.columns)) if column not in roles + key]
    described = {"site": key, "species": taxa, "value": count + status}
    read_as = [f"{role} = {table.columns[at]}" for role, columns in described.items() for at in columns]
    table.note("interpreted", "a row is a record", read_as)

    table, parts = site_key(recoded(table, settings.codes, count), key)
    sites = combined(parts, "_")
    species = combined([table.names_in(column) for column in taxa], " ")
    named = _named_records(table, species)
    records = table if named.all() else table.with_rows(np.flatnonzero(named))
    species = species if named.all() else species.with_rows(named)
    within_limit(f"{table.source}, as sites by species,", len(sites.levels) * len(species.levels), "cells")
    cells = species.codes * len(sites.levels) + sites.codes[named]

    people = not count and any(names.PEOPLE.match(table.columns[column]) for column in taxa + key)
    presence = people if settings.presence is None else settings.presence
    values, scale = _values(records, settings, count, status, presence, cells)
    if people and settings.presence is None:
        table.note("interpreted", "a list of people and conditions gives presences (`presence: false` counts the rows)")
    groups, filled = pd.factorize(cells)
    if not count and not presence and settings.count is None and not names.ranked(table.columns, ["occurrenceid"]):
        _ask_count(records, others, sites.codes[named], species.codes, len(cells) / len(filled))
    if len(filled) < len(cells):
        values = _combined(records, values, groups, scale, "max" if presence else settings.repeated, bool(count))

    size = len(sites.levels) * len(species.levels)
    flat = np.zeros(size, compact_type(values, size))
    flat[filled] = values
    first = first_rows(sites.codes)
    labels = {
        table.columns[at]: Labels(part.codes[first], part.levels).texts() for at, part in zip(key, parts, strict=True)
    }
    covariates = per_site(table.with_columns(sorted(others + (key if len(key) > 1 else []))), sites.codes)
    return Found(flat.reshape(len(species.levels), -1).T, scale, sites.levels, species.levels, labels, covariates)


def _texts(table: Table, taken: list[int]) -> list[int]:
    """The named columns of labels that are filled in every row."""
    columns = [at for at in table.text_columns if at not in taken and table.columns[at]]
    return [column for column in columns if len(table.glance(column)) == len(table.sample)]


def _ask_species(table: Table) -> list[int]:
    texts = _texts(table, names.site_columns(table.columns)) or [len(table.columns) - 1]
    best = max(texts[::-1], key=lambda column: names.share_like(names.TAXON, table.glance(column)))
    answers = {"or whichever it is": {"species": table.columns[best]}}
    raise Question(f"{table.source}: no header says which column names the species.", table.section, answers)


def _count_column(table: Table, settings: SurveySettings, taken: list[int]) -> list[int]:
    if settings.count:
        return [] if is_none([settings.count]) else [table.column(settings.count, "count")]
    found = [at for at in names.ranked(table.columns, names.COUNTS) if at not in taken and table.glance(at)]
    if len(found) > 1 or (found and settings.layout and settings.species):
        raise _count_question(table, found)
    return found


def _count_question(table: Table, columns: list[int], rows_first: bool = False) -> Question:
    answers = {f"if '{table.columns[at]}' holds the values": {"count": table.columns[at]} for at in columns[:3]}
    rows = {"to count the rows": {"count": "none"}}
    cause = f"{table.source} has numbers in {listing(table.columns[at] for at in columns)}, but `count` is not set."
    return Question(cause, table.section, rows | answers if rows_first else answers | rows)


def _ask_count(table: Table, others: list[int], sites: Integers, species: Integers, rows_per_cell: float) -> None:
    """A column of numbers that belongs neither to the site nor to the species may hold the values."""
    loose = [
        column
        for column in others
        if table.valued[column]
        and not names.ranked([table.columns[column]], (*names.TIMES, "day"))
        and not (table.variety(column) == 1 and table.columns[column].lower()[-2:] in ("", "id"))
        and all(constant_within(table, column, pd.factorize(groups)[0]) is None for groups in (sites, species))
    ]
    if loose:
        # Rows that are individuals repeat their site and species often.
        raise _count_question(table, loose, rows_first=rows_per_cell > 2)


def _site_column(table: Table, roles: list[int], taxa: list[int]) -> list[int]:
    """The one column named like a site, unless others, such as a year, might divide its records."""
    named = [column for column in names.site_columns(table.columns) if column not in roles]
    if named and names.ranked([table.columns[named[0]]], ["eventid"]):
        # A download of several datasets may have an event 1 in each.
        for at in names.ranked(table.columns, ["datasetkey"]):
            if constant_within(table, at, table.labels(named[0]).codes) is None:
                answers = {"to tell them apart": {"site": [table.columns[at], table.columns[named[0]]]}}
                raise Question(f"{table.source} has datasets that share an eventID.", table.section, answers)
        return named[:1]
    proposed = named or _texts(table, roles)[:3] or [at for at in range(len(table.columns)) if at not in roles][:1]
    if not proposed:
        raise QuadratError(f"{table.source} has no column for the site. Check `layout`, and that it is the survey.")
    if named:
        sites, species = (table.labels(column).without_case()[0].codes for column in (named[0], taxa[-1]))
        rest = [at for at, name in enumerate(table.columns) if name and at not in [*roles, named[0]]]
        rest = [at for at in rest if not names.ranked([table.columns[at]], names.REMARKS)]
        varying = [at for at in rest if constant_within(table, at, sites) is None]
        times = [at for at in names.ranked(table.columns, names.TIMES) if at in varying][:1]
        varying = [at for at in varying if at in times + named or constant_within(table, at, species) is None]
        finer = [column for column in named if column in varying]
        if not varying or not (times or finer or pd.Index(sites * (species.max() + 1) + species).has_duplicates):
            return named[:1]
        proposed = named[:1] + finer + times
    answers = {"or whichever they are": {"site": [table.columns[column] for column in proposed]}}
    cause = f"{table.source} does not show which of {listing(filter(None, table.columns), 9)} identify a sample."
    raise Question(cause, table.section, answers)


def _named_records(table: Table, species: Labels) -> Flags:
    """The rows that name a species. The others still show that their site was surveyed."""
    blank = np.array(names.are_missing(species.levels))
    if blank.any():
        rows = table.rows[blank[species.codes]] + 1
        table.note("left out", f"{counted(len(rows), 'row')} with no species, whose sites stay in", rows.tolist())
    named: Flags = (totals.others(table, species.levels, "records") & ~blank)[species.codes]
    if not named.any():
        raise QuadratError(f"{table.source} names no species. Check `{table.section}.species`.")
    return named


def _values(
    table: Table, settings: SurveySettings, count: list[int], status: list[int], presence: bool, cells: Integers
) -> tuple[Floats, Scale]:
    if (other := other_quantities(table, settings, count)).any():
        values, rows = np.zeros(len(table)), np.flatnonzero(~other)
        values[rows], scale = _values(table.with_rows(rows), settings, count, status, presence, cells[rows])
        # A species that was only measured in another way was not absent.
        values[other & ~np.isin(cells, cells[values > 0])] = 1 if presence else np.nan
        return values, scale
    present, absent = stated_status(table, status)
    if not count:
        return np.where(absent, 0.0, 1.0), "presences" if presence else "amounts"
    found = meanings(table.with_columns(count), answers=not names.ranked([table.columns[count[0]]], names.AMOUNTS))
    values = table.by_word(found.used, found.values, float)[table.cells[:, count[0]]]
    refuse_contradictions(table, count[0], status, (absent & (values > 0)) | (present & (values == 0)))
    values[absent] = 0
    blank = table.by_word(found.used, found.blank)[table.cells[:, count[0]]] & ~absent
    if presence:
        values[present & np.isnan(values)] = 1
        blank &= ~present
    if blank.any():
        if settings.blank is None:
            cause = f"is blank ({counted(int(blank.sum()), 'record')} in all). For presences alone, set `count: none`."
            raise blank_question(table, table.place(blank.argmax(), count[0]), cause, zero_first=False)
        table.note("interpreted", f"{counted(int(blank.sum()), 'blank value')} taken as {settings.blank}")
        values[blank] = 0 if settings.blank == "zero" else np.nan
    return values, found.scale


def _combined(table: Table, values: Floats, groups: Integers, scale: Scale, how: str | None, valued: bool) -> Floats:
    """One value for each site and species."""
    if how == "separate":
        raise QuadratError(
            f"{table.source} is long, so its records cannot be `separate`. Add a column to `site` instead."
        )
    how = how or ("max" if scale == "presences" else None)
    if how in (None, "once"):
        copies = _exact_repeats(table, groups, values)
        if how is None and len(copies):
            row = table.rows[copies[0]] + 1
            counts: Answers = {"if each row counts": {"repeated": "sum"}}
            twice: Answers = {"if they were entered twice": {"repeated": "once"}}
            # Equal values are likelier a slip, and equal individuals are to be expected.
            likelier = twice | counts if valued else counts | twice
            cause = f"{table.source}, row {row} repeats an earlier row exactly ({len(copies):,} in all)."
            raise Question(cause, table.section, likelier | {"for presences alone": {"presence": True}})
        table.note("left out", "rows that repeat an earlier one exactly", (table.rows[copies] + 1).tolist())
        values, groups = np.delete(values, copies), np.delete(groups, copies)
    if how is None and zeros_and_ones(values) and (values == 0).any() and np.bincount(groups, values > 0).max() > 1:
        answers = {"if these are presences": {"repeated": "max"}, "if they are counts": {"repeated": "sum"}}
        raise Question(
            f"{table.source} has only 0 and 1, and several 1s for a site and species.", table.section, answers
        )
    if extra := len(groups) - int(groups.max()) - 1:
        way = "the largest value is kept" if how == "max" else "they are added up"
        table.note("merged", f"{counted(extra, 'record')} of a site and species already listed; {way}")
    return combine(table, values, groups, "max" if how == "max" else "sum", scale)


def _exact_repeats(table: Table, groups: Integers, values: Floats) -> Integers:
    """The rows that add something and equal an earlier row in every column."""
    rows = np.flatnonzero((np.bincount(groups)[groups] > 1) & (values != 0) & ~np.isnan(values))
    groups = groups[rows]
    # Running numbers tell rows apart soonest. An unnamed one is only R's row number.
    for column in sorted(range(len(table.columns)), key=table.variety, reverse=True):
        if len(rows) and (column or table.columns[0]):
            part = table.with_columns([column]).with_rows(rows)
            # Folding the case of a column that hardly repeats is slow, and joins nothing.
            codes = part.spellings(0)[0] if table.variety(column) > 0.9 else part.labels(0).without_case()[0].codes
            groups = pd.factorize(groups * (codes.max() + 1) + codes)[0]
            still = np.bincount(groups)[groups] > 1
            rows, groups = rows[still], groups[still]
    return rows[pd.Index(groups).duplicated()]
