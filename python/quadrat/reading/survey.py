"""Read a survey: the steps in order, and their result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from pydantic import ValidationError

from quadrat.base.errors import QuadratError, suggestion
from quadrat.base.results import Result, Summary
from quadrat.config.survey import SitesSettings, SurveySettings, TableSettings, TraitsSettings
from quadrat.reading import names
from quadrat.reading.formats.files import content_of, grid_of
from quadrat.reading.formats.grid import taken
from quadrat.reading.joining import sites as site_steps
from quadrat.reading.joining import species as species_steps
from quadrat.reading.joining.covariates import Covariates, with_references
from quadrat.reading.layouts.header import read_table, table_in
from quadrat.reading.layouts.layout import Found, choose_layout
from quadrat.reading.layouts.long import read_long
from quadrat.reading.layouts.table import Table
from quadrat.reading.layouts.values import dense
from quadrat.reading.layouts.wide import read_transposed, read_wide
from quadrat.reading.notes import Notes, counted
from quadrat.reading.standards import biom, darwin_core, exports
from quadrat.reading.standards.taxonomy import labels_of, taxonomy_of, with_own_lineages, with_taxonomy

Source = str | PathLike[str] | Mapping[str, Any]
S = TypeVar("S", bound=TableSettings)


@dataclass(frozen=True, repr=False, eq=False)
class Survey(Result):
    """The tables as the rest of the library takes them."""

    counts: pd.DataFrame
    """Sites by species; NaN is missing. `attrs["kind"]` is `classes` where cover codes became ordered classes, and
    `attrs["relative"]` is true for sequence reads."""
    totals: pd.Series
    """Each site's total, before species were left out or values turned into presences."""
    covariates: Covariates
    species_traits: Covariates
    record: Notes
    layout: str
    source: str
    """The table or tables of the covariates, as messages name them."""
    taxonomy: pd.DataFrame
    """Indexed by species: the ranks that are known, or each variable's label as its `description`."""

    shown: ClassVar[tuple[str, ...]] = ("notes",)

    @property
    def sites(self) -> pd.DataFrame:
        """The covariates, with the index of `counts`. A factor's first category is its reference level."""
        return self.covariates.table

    @property
    def traits(self) -> pd.DataFrame:
        """Indexed by species."""
        return self.species_traits.table

    @property
    def labels(self) -> dict[str, str]:
        """What the workflow's results call each species, such as `Bacteroides (Otu0001)`."""
        return dict(zip(self.counts.columns, labels_of(self.taxonomy), strict=True))

    @property
    def notes(self) -> pd.DataFrame:
        """Everything that was interpreted, merged or left out, and why."""
        return self.record.table()

    def summary(self) -> Summary:
        values = self.counts.to_numpy()
        missing = int(np.isnan(values).sum()) if values.dtype.kind == "f" else 0
        total = np.nansum(values, dtype=float) if missing else values.sum(dtype=float)
        size = f"{counted(len(values), 'site')} and {counted(values.shape[1], 'species')}"
        amount = f"a total of {total:,.2f}".removesuffix(".00")
        if self.counts.attrs.get("kind") == "classes":
            amount = f"{counted(np.count_nonzero(values) - missing, 'presence')} in cover classes"
        gaps = f", and {counted(missing, 'missing value')}" if missing else ""
        notes = self.record.entries
        return Summary(
            findings=[f"{size}, with {amount}{gaps}.", *(note.sentence for note in notes if not note.caution)],
            cautions=[note.sentence for note in notes if note.caution],
            methods=f"The survey comprised {size}.",
        )


def read_survey(path: Source, sites: Source | None = None, traits: Source | None = None, **settings: Any) -> Survey:
    """Read a survey table, and join its sites' covariates and its species' traits.

    The keywords are those of the config's `survey`. `sites` and `traits` are each a path, or a dict with the keys
    of their section. Whatever the files leave open raises a `QuadratError` that names the setting to add.

        survey = read_survey("records.csv", sites="plots.csv", site=["plot", "year"], min_sites=3)
        quadrat.fit(survey.counts, survey.sites, formula="~ grazing")
    """
    return read(
        _validated(SurveySettings, {**(path if isinstance(path, Mapping) else {"path": path}), **settings}, "survey"),
        _validated(SitesSettings, sites or {}, "sites"),
        None if traits is None else _validated(TraitsSettings, traits, "traits"),
    )


def _validated(model: type[S], given: Source, section: str) -> S:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(next(iter(fault["loc"]), "path"))
        if fault["type"] == "extra_forbidden":
            raise QuadratError(f"`{section}` has no setting '{key}'. {suggestion(key, model.model_fields)}") from None
        raise QuadratError(f"`{section}.{key}`: {fault['msg']}.") from None


def read(settings: SurveySettings, sites: SitesSettings, traits: TraitsSettings | None) -> Survey:
    notes = Notes()
    found, layout, site_table = _undone(settings, sites, notes)
    source = found.covariates.source
    both = source if site_table is None else site_table.source
    found = species_steps.with_synonyms(with_taxonomy(found, settings, notes), settings, notes)
    values, covariates = site_steps.with_covariates(found, site_table, sites, layout == "long")

    totals = pd.Series(_sums(values), covariates.table.index, name="total")
    rows = site_steps.subset(covariates, totals, sites, both, notes)
    values, totals = taken(values, rows, 0), totals.iloc[rows]
    covariates = with_references(replace(covariates, table=covariates.table.iloc[rows]), sites, "sites", both)
    empty = totals.index[totals == 0]
    notes.add(source, "interpreted", f"{counted(len(empty), 'site')} with a total of zero, kept in the table", empty)

    columns = species_steps.subset(values, found.species, settings, source, notes)
    species = pd.Index(found.species, dtype=str)[columns]
    species_traits = Covariates(pd.DataFrame(index=species.rename("species")), {})
    if traits is not None:
        kept, species_traits = species_steps.with_traits(species.tolist(), traits, notes)
        columns, species = columns[kept], species[kept]
    values = dense(taken(values, columns, 1))
    if settings.presence:
        values = np.sign(np.maximum(values, 0))
        notes.add(source, "interpreted", "values above zero became 1, by `presence: true`")
    for table, doubts in (
        (source, {name: doubt for name, doubt in covariates.doubts.items() if name in found.covariates.columns}),
        (both, {name: doubt for name, doubt in covariates.doubts.items() if name not in found.covariates.columns}),
        (Path(traits.path).name if traits else "", species_traits.doubts),
    ):
        notes.withhold(table, doubts)

    counts = pd.DataFrame(values, index=covariates.table.index, columns=species, copy=False)
    if found.scale == "classes" and not settings.presence:
        counts.attrs["kind"] = "classes"
    # Shares need two species, and have no meaning for presences or for values that are already log-ratios.
    amounts = found.scale == "amounts" and not settings.presence
    if found.reads and amounts and len(species) > 1 and np.nanmin(values) >= 0:
        counts.attrs["relative"] = True
        text = "its values are sequence reads, so analyses are of shares unless `relative: false` or an offset is given"
        notes.add(source, "interpreted", text)
    taxonomy = taxonomy_of(species, found)
    described = taxonomy["description"].dropna().items() if "description" in taxonomy else ()
    notes.add(source, "interpreted", "the species' labels", [f"{name} = {label}" for name, label in described])
    twins = map(" and ".join, names.near_twins(found.sites).items()) if layout == "long" else ()
    notes.add(source, "interpreted", "sites that are nearly alike are kept apart", twins, caution=True)
    return Survey(counts, totals, covariates, species_traits, notes, layout, both, taxonomy)


def _sums(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        return values.sum(axis=1).astype(float if (values.data % 1).any() else np.int64)
    sums = values.sum(axis=1, dtype=float if values.dtype.kind == "f" else np.int64)
    # `nansum` copies the table.
    return np.nansum(values, axis=1, dtype=float) if np.isnan(sums).any() else sums


def _undone(settings: SurveySettings, sites: SitesSettings, notes: Notes) -> tuple[Found, str, Table | None]:
    """The survey with its layout undone, that layout, and the table of sites."""
    site_table = read_table(sites.path, sites, "sites", notes) if sites.path else None
    source, content = Path(settings.path).name, content_of(Path(settings.path), "survey")
    if biom.is_biom(content):
        return biom.read_biom(source, content, settings, notes), "transposed", site_table
    if site_table is None and darwin_core.is_archive(content) and darwin_core.has_events(source, content):
        site_table = table_in(grid_of(source, content, sites, "sites", notes), sites, "sites", notes)
    grid = exports.shared_part(grid_of(source, content, settings, "survey", notes), settings)
    del content
    table = table_in(grid, settings, "survey", notes)
    found, layout = exports.read_export(table, settings, site_table) or _by_layout(table, settings, site_table)
    # Let go of the file's cells, which take more memory than the values.
    kept = found.covariates
    light = replace(kept, cells=kept.cells.copy(), grid=replace(kept.grid, cells=kept.grid.cells[:0].copy()))
    return replace(found, covariates=light), layout, site_table


def _by_layout(table: Table, settings: SurveySettings, site_table: Table | None) -> tuple[Found, str]:
    settings = exports.with_known_columns(table, settings)
    layout = choose_layout(table, settings, site_table)
    for key, layouts in (("count", ["long"]), ("quantity", ["long"]), ("covariates", ["wide", "transposed"])):
        if getattr(settings, key) is not None and layout not in layouts:
            raise QuadratError(
                f"`survey.{key}` is for {' and '.join(layouts)} tables, but this one is {layout}. Remove it."
            )
    if layout == "long":
        found = read_long(table, settings)
    else:
        found = (read_wide if layout == "wide" else read_transposed)(table, settings, site_table)
    found = replace(found, reads=exports.is_of_sequences(table, found.species))
    if layout != "wide" and (found.reads or settings.rank):
        found = with_own_lineages(found, table, settings)
    return found, layout
