"""What is done to the species once they are read: synonyms, subsets and traits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from quadrat.base.arrays import Flags, Integers
from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.config.survey import SurveySettings, TableSettings, TraitsSettings
from quadrat.reading import names
from quadrat.reading.joining.covariates import Covariates, typed, with_references
from quadrat.reading.joining.join import match_species, matched, spare_rows
from quadrat.reading.layouts.header import read_table
from quadrat.reading.layouts.layout import Found
from quadrat.reading.layouts.repeats import combine, grouped
from quadrat.reading.layouts.table import Labels, Table
from quadrat.reading.layouts.values import Values, dense
from quadrat.reading.notes import Notes, Question, counted


def with_synonyms(found: Found, settings: SurveySettings, notes: Notes) -> Found:
    form = str if settings.match_case else names.folded
    source, accepted = found.covariates.source, {}
    if isinstance(settings.synonyms, dict):
        accepted = {form(names.tidy(old)): names.tidy(new) for old, new in settings.synonyms.items()}
    elif settings.synonyms is not None:
        # A header, if there is one, is only a pair that names no species.
        table = read_table(settings.synonyms, TableSettings(header="none", totals=[]), "survey.synonyms", Notes())
        source, accepted = table.source, _accepted(table, {form(name) for name in found.species}, form)
    if settings.synonyms is not None:
        renamed = grouped(found.covariates, [accepted.get(form(name), name) for name in found.species])
        if accepted.keys().isdisjoint(map(form, found.species)):
            notes.add(source, "interpreted", "none of the synonyms occurs in the survey", caution=True)
        changes = [f"{old} = {new}" for old, new in zip(found.species, renamed.texts(), strict=True) if old != new]
        notes.add(source, "merged", f"{counted(len(changes), 'name')} replaced", changes)
        pairs = zip(found.species, renamed.texts(), strict=True)
        lineages = {new: found.lineages[old] for old, new in pairs if old in found.lineages}
        found = replace(merged(found, renamed, settings), lineages=lineages)
    if not found.reads:
        _ask_about_twins(found, settings, {form(old): form(new) for old, new in accepted.items()}, form)
    return found


def _ask_about_twins(
    found: Found, settings: SurveySettings, accepted: dict[str, str], form: Callable[[str], str]
) -> None:
    """`Alder` and `Alder.`, unless the synonyms have spoken of them."""
    settled, alike = {*accepted, *accepted.values()}, names.near_twins(found.species).items()
    twins = {old: new for old, new in alike if form(old) not in accepted and not {form(old), form(new)} <= settled}
    cause = f"{found.covariates.source} has species that are nearly alike: {listing(map(' and '.join, twins.items()))}."
    if twins and isinstance(settings.synonyms, str):
        raise QuadratError(f"{cause} Add the first of each pair to the synonyms, with its own name if they differ.")
    if twins:
        answers = {"if they are the same": twins, "if they differ": {own: own for own in twins}}
        raise Question(cause, "survey", {meaning: {"synonyms": pairs} for meaning, pairs in answers.items()})


def merged(found: Found, groups: Labels, settings: SurveySettings) -> Found:
    """With the species of each group as one."""
    how = "max" if found.scale == "presences" or settings.repeated == "max" else "sum"
    if len(groups.levels) == len(found.species):
        return replace(found, species=groups.levels)
    if isinstance(found.values, np.ndarray) or how == "max":
        values = combine(found.covariates, dense(found.values).T, groups.codes, how, found.scale).T
    else:
        from scipy.sparse import csr_array

        values = found.values @ csr_array((np.ones(len(groups.codes)), (np.arange(len(groups.codes)), groups.codes)))
    return replace(found, values=values, species=groups.levels)


def _accepted(table: Table, recorded: set[str], form: Callable[[str], str]) -> dict[str, str]:
    """The name to use for each recorded one, following a synonym of a synonym."""
    columns = [table.labels(column).texts() for column in range(len(table.columns))]
    columns = [texts for texts in columns if not all(text.isdigit() for text in texts[1:]) or recorded & set(texts[1:])]
    if len(columns) < 2:
        raise QuadratError(f"{table.source} needs two columns: each name as recorded, and the name to use.")
    old, new = columns[:2]
    if not recorded & set(map(form, old)) and recorded & set(map(form, new)):
        raise QuadratError(f"{table.source} has the recorded names in its second column. Put them in the first.")
    direct: dict[str, str] = {}
    for name, target in zip(old, new, strict=True):
        if target not in ("", "NA") and form(known := direct.setdefault(form(name), target)) != form(target):
            raise QuadratError(f"{table.source} turns '{name}' into both '{known}' and '{target}'. Remove one.")
    accepted = {}
    for name in recorded & direct.keys():
        path, target = {name}, direct[name]
        while form(direct.get(form(target), target)) != form(target):
            if form(target) in path:
                raise QuadratError(f"{table.source}: the synonyms of '{target}' go round in a circle. Remove one.")
            path.add(form(target))
            target = direct[form(target)]
        accepted[name] = target
    return accepted


def subset(values: Values, species: list[str], settings: SurveySettings, source: str, notes: Notes) -> Integers:
    """The positions of the species that `keep_species`, `drop_species` and `min_sites` leave."""
    kept = np.ones(len(species), bool)

    def leave_out(marked: Flags, reason: str) -> None:
        going = np.flatnonzero(kept & marked)
        notes.add(source, "left out", f"{len(going):,} species {reason}", [species[at] for at in going])
        kept[going] = False

    if settings.keep_species is not None:
        leave_out(~_among(species, settings.keep_species, "keep_species"), "not in `keep_species`")
    leave_out(_among(species, settings.drop_species, "drop_species"), "in `drop_species`")
    occupied = _occupied(values)
    leave_out(occupied < settings.min_sites, f"at fewer than {counted(settings.min_sites, 'site')}")
    if not kept.any():
        raise QuadratError("No species is left after `keep_species`, `drop_species` and `min_sites`. Loosen them.")
    unseen = [species[at] for at in np.flatnonzero(kept & (occupied == 0))]
    notes.add(source, "interpreted", f"{len(unseen):,} species never seen, kept in the table", unseen)
    return np.flatnonzero(kept)


def _occupied(values: Values) -> Integers:
    if not isinstance(values, np.ndarray):
        return np.asarray((values != 0).sum(axis=0))
    # In parts, because counting makes a copy.
    parts = np.array_split(values, 1 + values.size // 10**7)
    occupied = np.sum([np.count_nonzero(part, axis=0) for part in parts], axis=0)
    return np.asarray(occupied - np.isnan(values).sum(axis=0) if values.dtype.kind == "f" else occupied)


def _among(species: list[str], entries: list[str], setting: str) -> Flags:
    exact = {name: position for position, name in enumerate(species)}
    marked = np.zeros(len(species), bool)
    for entry in entries:
        if (position := exact[entry] if entry in exact else names.find(entry, species)) is None:
            raise QuadratError(f"`survey.{setting}` names '{entry}', which is no species. {suggestion(entry, species)}")
        marked[position] = True
    return marked


def with_traits(species: list[str], settings: TraitsSettings, notes: Notes) -> tuple[Integers, Covariates]:
    """The positions of the species that stay, and their traits."""
    table = read_table(settings.path, settings, "traits", notes)
    match = match_species(species, table, settings)
    kept = matched(match, species, table, settings, "species")
    table.note("left out", "rows for no species of the survey", [match.labels[row] for row in spare_rows(match)])
    others = [column for column in range(len(table.columns)) if column not in match.key]
    # Text that differs for nearly every species is a name, given rows enough to tell.
    labels = [at for at in others if not table.valued[at] and table.variety(at) > 0.9 and len(table) > 5]
    table.note("left out", "other names of the species", [table.columns[column] for column in labels])
    table = table.with_columns([column for column in others if column not in labels])
    index = pd.Index([species[position] for position in kept], dtype=str, name="species")
    traits = typed(table, match.rows[kept], index, settings, "traits")
    return kept, with_references(traits, settings, "traits", table.source)
