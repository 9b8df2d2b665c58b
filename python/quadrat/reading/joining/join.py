"""Find the row of the site table for each site, and of the trait table for each species."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.base.arrays import Integers
from quadrat.base.errors import QuadratError, listing
from quadrat.config.survey import CovariateSettings, SitesSettings, TraitsSettings
from quadrat.reading import names
from quadrat.reading.layouts.layout import Found, identifier, is_none, overlap
from quadrat.reading.layouts.table import Table, combined
from quadrat.reading.notes import Question, counted

_JOINT = "\x1f"


@dataclass(frozen=True)
class Match:
    rows: Integers
    """The table's row for each label, or -1."""
    key: list[int]
    """The table's columns that were matched."""
    labels: list[str]
    """What they say in each of its rows."""
    whole: bool = False
    """Whether a row of the table is one site, and not a group of them."""


def match_sites(found: Found, table: Table, settings: SitesSettings) -> Match:
    own = found.covariates
    options = dict(found.key)
    stated = None if settings.site is None or is_none(settings.site) else table.columns_named(settings.site, "site")
    shared = [at for name in found.key if name and (at := names.find(name, table.columns)) is not None]
    first = identifier(table)
    for column in stated or ([] if first is None else [first]):
        if table.columns[column] and (at := names.find(table.columns[column], own.columns)) is not None:
            options.setdefault(own.columns[at], own.labels(at).texts())
    if is_none(settings.site) or (not options and first is None and not stated):
        if len(table) != len(found.sites):
            raise QuadratError(
                f"{table.source} has {counted(len(table), 'row')} for {counted(len(found.sites), 'site')}, so they "
                "cannot be matched in order. Give both tables a column of identifiers, and name it in `site`."
            )
        table.note("interpreted", "with no identifiers, its rows are matched to the sites in order", caution=True)
        return Match(np.arange(len(table)), [], found.sites)

    key = stated or shared
    if len(key) > 1:
        theirs = [table.labels(column).texts() for column in key]
        by_name = [names.find(table.columns[column], list(options)) for column in key]
        if None not in by_name or len(key) == len(found.key):
            chosen = [list(options)[at] for at in by_name if at is not None] if None not in by_name else list(found.key)
            order = [chosen.index(name) for name in found.key if name in chosen]
            whole = len(order) == len(found.key) == len(key)
            ours, joined = _joined([options[name] for name in chosen], _JOINT), _joined(theirs, _JOINT)
            labels = _joined([theirs[at] for at in order] if whole else theirs, "_")
            return Match(_rows(ours, joined, table, key), [key[at] for at in order] if whole else key, labels, whole)
        labels = _joined(theirs, "_")
        return Match(_rows(found.sites, labels, table, key), key, labels, True)

    if len(found.key) > 1:
        options[_JOINT] = found.sites
    candidates = stated or [*shared, *([] if first is None else [first]), *table.text_columns]
    if not stated and not {"1", "2", "3"} <= set(found.sites):
        # A column of numbers may be the key too, unless any ranking would match as well.
        whole_numbers = [at for at in range(len(table.columns)) if all(map(str.isalnum, table.glance(at)))]
        candidates += [at for at in whole_numbers if table.variety(at) == 1 and len(found.key) == 1]
    if best := _best(options, table, candidates):
        name, column, labels = best
        whole = name == _JOINT or list(found.key) == [name]
        return Match(_rows(options[name], labels, table, [column]), [column], labels, whole)
    example = f"such as {listing(found.sites[:3])}" if found.key else "which have no identifiers"
    cause = f"{table.source}: no column matches the sites of {own.source}, {example}."
    if len(table) == len(found.sites):
        raise Question(
            f"{cause} Name their columns in `site`.", "sites", {"to match the rows in order": {"site": "none"}}
        )
    raise QuadratError(
        f"{cause} Name the columns of identifiers in `survey.site` and `sites.site`, and check `layout`."
    )


def match_species(species: list[str], table: Table, settings: TraitsSettings) -> Match:
    guesses = [*names.species_columns(table.columns), 0, *table.text_columns]
    candidates = [table.column(settings.species, "species")] if settings.species else guesses
    if not (best := _best({"": species}, table, candidates)):
        raise QuadratError(
            f"{table.source}: no column matches the survey's species, such as {listing(species[:3])}. "
            "It needs a row for each species"
            + ("; name the column in `traits.species`." if table.section == "traits" else ".")
        )
    _, column, labels = best
    return Match(_rows(species, labels, table, [column]), [column], labels)


def _joined(parts: Sequence[Sequence[str]], joint: str) -> list[str]:
    return [joint.join(row) for row in zip(*parts, strict=True)]


def _best(options: dict[str, list[str]], table: Table, candidates: list[int]) -> tuple[str, int, list[str]] | None:
    """The pair of columns, ours and theirs, that have most in common. The first to agree well is taken."""
    best, score = None, 0.0
    for column in dict.fromkeys(candidates):
        theirs = table.labels(column)
        namesake = names.find(table.columns[column], list(options)) if table.columns[column] else None
        for name in options if namesake is None else [list(options)[namesake]]:
            ours = list(dict.fromkeys(options[name]))
            # 2,000 labels tell a share to a few per cent.
            share = overlap(ours[:: max(1, len(ours) // 2000)], theirs.levels)
            if (agreement := share * (1 + min(1, len(ours) / len(theirs.levels)))) > score:
                best, score = (name, column, theirs.texts()), agreement
        if score > 1:
            break
    return best


def _rows(ours: list[str], theirs: list[str], table: Table, key: list[int]) -> Integers:
    """Match exactly, then regardless of case, then of punctuation and leading zeros, wherever that is one to one."""
    if ours == theirs:
        return np.arange(len(ours))
    if names.all_folded(ours) == names.all_folded(theirs) and not table.settings.match_case:
        table.note("interpreted", "identifiers are matched regardless of letter case")
        return np.arange(len(ours))
    index = pd.Index(theirs, dtype=object)
    copies = index.duplicated()
    if copies.any():
        wanted = set(map(names.loose, ours))
        entire = combined([table.labels(at) for at, name in enumerate(table.columns) if name or at in key], _JOINT)
        differing = copies & ~pd.Index(entire.codes).duplicated()
        if twice := [label for label in index[differing].unique() if names.loose(label) in wanted]:
            raise QuadratError(
                f"{table.source} has different rows for {listing(label.replace(_JOINT, ' ') for label in twice)}. "
                "Remove one of each, or, if a further column tells them apart, list it too in `site` for both tables."
            )
        table.note("left out", "rows that repeat an identifier", (table.rows[copies] + 1).tolist())
    first = np.flatnonzero(~copies)
    rows = np.append(first, -1)[index[first].get_indexer(pd.Index(ours, dtype=object))]
    for form in () if table.settings.match_case else (names.folded, names.loose):
        lacking = {ours[position] for position in np.flatnonzero(rows < 0)}
        if not lacking:
            break
        spare = {int(row): form(theirs[row]) for row in np.setdiff1d(first, rows)}
        uses = Counter([*spare.values(), *map(form, lacking)])
        by_form = {key: row for row, key in spare.items() if uses[key] == 2 and key}
        near = {label: by_form[form(label)] for label in sorted(lacking) if form(label) in by_form}
        rows[rows < 0] = [near.get(ours[position], -1) for position in np.flatnonzero(rows < 0)]
        pairs = [f"{label} = {theirs[row]}".replace(_JOINT, " ") for label, row in near.items()]
        table.note("interpreted", "names matched although spelt differently", pairs)
    return rows


def matched(match: Match, labels: list[str], table: Table, settings: CovariateSettings, noun: str) -> Integers:
    """The positions of the labels that stay. What becomes of those with no row is for the user to say."""
    lacking = [labels[position] for position in np.flatnonzero(match.rows < 0)]
    what = f"{counted(len(lacking), noun)} of the survey"
    if lacking and settings.unmatched is None:
        cause = f"{table.source} has no row for {what}: {listing(lacking)}. Check the spelling."
        answers = {
            "to leave them out": {"unmatched": "drop"},
            "to keep them with missing values": {"unmatched": "keep"},
        }
        raise Question(cause, table.section, answers)
    if settings.unmatched == "keep":
        table.note("interpreted", f"{what} with no row here, kept with missing values", lacking)
        return np.arange(len(labels))
    table.note("left out", f"{what} with no row here", lacking, caution=True)
    return np.flatnonzero(match.rows >= 0)


def spare_rows(match: Match) -> Integers:
    """The first row of each identifier that nothing matched."""
    labels = pd.Index(match.labels, dtype=object)
    used = np.zeros(len(labels), bool)
    used[match.rows[match.rows >= 0]] = True
    if used.all():
        return np.empty(0, np.int64)
    return np.flatnonzero(~labels.isin(labels[used]) & ~labels.duplicated() & (labels != ""))
