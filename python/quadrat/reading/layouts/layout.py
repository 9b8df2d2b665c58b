"""Which way a table lies, and which columns name its sites and species."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from quadrat.base.arrays import Integers
from quadrat.config.survey import Layout, SurveySettings
from quadrat.reading import names
from quadrat.reading.codes import yes_or_no
from quadrat.reading.formats.grid import taken
from quadrat.reading.layouts.table import Table
from quadrat.reading.layouts.values import Scale, Values
from quadrat.reading.notes import Question

_OF_RECORDS = ("eventid", "occurrenceid", *names.COUNTS[:6])
_SITE_OR_SPECIES = re.compile(r"[Ss][ _.-]?\d+")
_MEANINGS = {
    "wide": "if each row is a site",
    "transposed": "if each row is a species",
    "long": "if each row is a record of one species",
}


@dataclass(frozen=True)
class Found:
    """A survey with its layout undone."""

    values: Values
    """Sites by species."""
    scale: Scale
    sites: list[str]
    species: list[str]
    key: dict[str, list[str]]
    """The columns that identify a site; none where the rows are numbered."""
    covariates: Table
    """The other columns, with a row for each site."""
    lineages: dict[str, str] = field(default_factory=dict)
    """By species."""
    reads: bool = False
    """Whether it is a table of sequence reads."""

    def with_sites(self, rows: Integers) -> "Found":
        key = {name: [labels[row] for row in rows] for name, labels in self.key.items()}
        sites = [self.sites[row] for row in rows]
        return replace(
            self, values=taken(self.values, rows, 0), sites=sites, key=key, covariates=self.covariates.with_rows(rows)
        )


def is_none(setting: list[str] | None) -> bool:
    return setting is not None and [entry.lower() for entry in setting] in ([], ["none"])


def identifier(table: Table) -> int | None:
    """The column that most likely identifies the rows."""
    named = names.site_columns(table.columns) + names.ranked(table.columns, ["id", "idno"])
    counters = [0] if not table.columns[0] or names.ranked(table.columns[:1], ["no", "nr"]) else []
    # Remarks and dates can differ from row to row too, so other text must lead the table or hardly repeat.
    texts = [at for at in table.text_columns if not names.ranked([table.columns[at]], names.REMARKS + names.TIMES)]
    # An identifier may repeat a little, where a site was entered twice.
    for candidates, variety in ((named, 0.8), ([at for at in texts[:1] if at <= 1], 0.8), (counters, 0)):
        if fit := [column for column in candidates if table.variety(column) >= variety]:
            return max(fit, key=table.variety)
    return next((at for at in texts if table.variety(at) == 1), named[0] if named else None)


def listed_sites(site_table: Table | None) -> list[str]:
    """The identifier in each row of the site table, if there are any."""
    return [] if site_table is None or (at := identifier(site_table)) is None else site_table.labels(at).texts()


def shared_key(table: Table, site_table: Table | None) -> int | None:
    """A column of labels or whole numbers that the site table has too, and that never repeats in either."""
    theirs = [name for at, name in enumerate(site_table.columns) if site_table.variety(at) == 1] if site_table else []
    ours = [at for name in theirs if name and (at := names.find(name, table.columns)) is not None]
    whole = [at for at in ours if not (table.words.by_point[table.sample[:, at]] % 1 > 0).any()]
    return next((at for at in whole if table.variety(at) == 1), None)


def name_columns(table: Table, settings: SurveySettings) -> list[int]:
    """The columns of species' names in a transposed or long table, as stated or as their headers say."""
    if settings.species:
        return table.columns_named(settings.species, "species")
    found = names.species_columns(table.columns)[:1]
    genus = names.ranked(table.columns, ["genus"])
    if found and genus and all(entry.split()[0].islower() for entry in table.glance(found[0]) if entry != "NA"):
        return [genus[0], *found]
    return found


def row_names(table: Table, settings: SurveySettings) -> list[int]:
    """Likewise, or else the first that could be."""
    return name_columns(table, settings) or table.text_columns[:1] or [0]


def choose_layout(table: Table, settings: SurveySettings, site_table: Table | None) -> Layout:
    """The stated layout, or the one that all the evidence points to."""
    if settings.layout or settings.count:
        return settings.layout or "long"
    taxa = name_columns(table, settings)
    answers = table.valued | [bool(table.variable(at).levels) for at in range(len(table.columns))]
    if settings.species and len(taxa) > 1 and answers[taxa].mean() > 0.5:
        return "wide"
    sites = [] if is_none(settings.site) else table.columns_named(settings.site or [], "site")
    # A range, or more columns of numbers than any key has, lists the sites themselves.
    if len(sites) > len(settings.site or []) or (taxa and len(sites) > 3 and table.valued[sites].all()):
        return "transposed"
    if not taxa and (shared_key(table, site_table) is not None or (table.grid.variables and yes_or_no(table).any())):
        return "wide"
    sites = sites or names.site_columns(table.columns)
    values = [at for at in np.flatnonzero(table.valued).tolist() if table.columns[at] and at not in taxa + sites]
    # Wide tables are full of absences, and records have few.
    absences = np.mean(~(table.words.by_point[table.sample[:, values[:200]]] > 0)) if values else 0
    if taxa and (sites or max(map(table.variety, taxa)) < 0.5):  # Records name each species twice or more.
        if sum(bool(table.glance(at)) for at in values[:200]) <= 1 or names.ranked(table.columns, _OF_RECORDS):
            return "long"
        if not sites or max(map(table.variety, sites)) < 0.8:
            raise _question(table, ["wide", "long"] if absences > 0.25 else ["long", "wide"])
        taxa = []
    label = max(taxa, key=table.variety) if taxa else identifier(table)
    few = not taxa and len(values) <= 6 and (label is None or table.variety(label) < 0.8)
    counted = names.ranked([table.columns[at] for at in values], names.COUNTS) if few else []
    if (
        counted
        or (few and not absences and table.variety(0) < 0.8)
        or len(values) <= 1 < len(table.columns) - len(values)
    ):
        raise _question(table, ["long", "wide"])
    if label is None or len(values) <= 1:
        return "transposed" if taxa else "wide"
    return _direction(table, label, [table.columns[at] for at in values], site_table)


def _direction(table: Table, label: int, across: list[str], site_table: Table | None) -> Layout:
    down, corner = table.glance(label), [table.columns[label]]
    known = listed_sites(site_table)
    rows, columns = (overlap(labels[:200], known) > 0.5 for labels in (down, across))
    if rows != columns:
        return "wide" if rows else "transposed"
    texts = [column for column in table.text_columns if table.variety(column) > 0.5]
    if texts and table.valued[label] and not (names.site_columns(corner) or names.species_columns(corner)):
        # Running numbers say nothing about the rows when names stand beside them.
        down = table.glance(texts[0])
    taxon = names.share_like(names.TAXON, across) - names.share_like(names.TAXON, down)
    site = names.share_like(names.SITE_LABEL, down) - names.share_like(names.SITE_LABEL, across)
    # Only a difference of most of the names counts as evidence.
    look = taxon if abs(taxon) > 0.5 else site if abs(site) > 0.5 else 0
    if abs(taxon) <= 0.5 < names.share_like(_SITE_OR_SPECIES, across):
        look = 0
    wide, transposed = bool(names.site_columns(corner)) or look > 0, bool(names.species_columns(corner)) or look < 0
    if wide != transposed:
        return "wide" if wide else "transposed"
    raise _question(table, ["transposed", "wide"] if (look or taxon + site) < 0 else ["wide", "transposed"])


def overlap(labels: list[str], known: list[str]) -> float:
    """The share of `labels` that are among `known`."""
    share = 0.0
    for form in (str, names.loose):
        forms = set(map(form, known))
        # Loose matching is slow, so it is spared once most labels match, and for very long lists.
        if (share := sum(form(label) in forms for label in labels) / max(1, len(labels))) > 0.5 or len(known) > 50_000:
            break
    return share


def _question(table: Table, layouts: list[str]) -> Question:
    answers = {_MEANINGS[layout]: {"layout": layout} for layout in layouts}
    return Question(f"{table.source} does not show which way it lies.", table.section, answers)
