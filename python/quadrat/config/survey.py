"""Settings that say how the survey, site and trait tables are read."""

from datetime import date
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from quadrat.config.section import Section


def _as_name(value: Any) -> Any:
    """YAML takes `2019`, `no` and `2020-05-01` for a number, a truth value and a date; here they are names."""
    return str(value) if isinstance(value, int | float | date | PurePath) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, BeforeValidator(_as_name)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Meaning = Annotated[float, Field(allow_inf_nan=False)] | Literal["missing"]
Codes = dict[Name, Meaning | dict[Name, Annotated[Meaning | str, Field(union_mode="left_to_right")]]]
Rank = Literal["domain", "kingdom", "phylum", "class", "order", "family", "genus", "species", "strain"]
Layout = Literal["wide", "transposed", "long"]


class TableSettings(Section):
    """Where a table is. A bare path is short for `{path: ...}`."""

    sheet: Name | None = None
    """Where a file has several tables: a workbook's sheet, an R file's object, or a mothur file's label."""
    header: Annotated[int, Field(ge=1)] | Literal["none"] | None = None
    """The number of the line or row that holds the column names, or `none`; found unless given."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where numbers such as `1,234` leave it open."""
    encoding: str | None = None
    """For text that is not UTF-8, UTF-16 or Windows-1252, such as `cp1250` or `shift_jis`."""
    match_case: bool | None = None
    """`true` keeps apart the names and levels that differ only in letter case."""
    codes: Codes = Field(default_factory=dict)
    """What entries stand for among this section's values or covariates, such as `{tr: 0.1, -999: missing}`; or in one
    column, where they may be given names too, such as `{age: {999: missing}, sex: {1: male, 2: female}}`."""
    totals: Names | None = None
    """The labels of the rows and columns that are totals, or `[]` for none; found unless given."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | PurePath) else value


class SurveySettings(TableSettings):
    """The table of species at sites."""

    path: Name
    """A text table, a workbook, or a file of Parquet, BIOM, QIIME 2, Darwin Core, SPSS, Stata, SAS or R."""
    layout: Layout | None = None
    """`wide` has sites in rows, `transposed` species in rows, and `long` a row per record."""
    site: Names | None = None
    """The column or columns that identify a site, or `none` to number the rows.
    Transposed: the sites' columns, as a list or a range `"First:Last"`."""
    species: Names | None = None
    """Wide: the species' columns, as a list or a range `"First:Last"`; the others are covariates.
    Otherwise: the column or columns of names."""
    covariates: Names | None = None
    """The rows (transposed) or columns (wide) of numbers that are not species, or `[]` for none."""
    count: Name | None = None
    """Long: the column of values; without it, or with `none`, rows are counted."""
    blank: Literal["zero", "missing"] | None = None
    """What an empty cell means, where the file leaves that open."""
    repeated: Literal["sum", "max", "once", "separate"] | None = None
    """For several values of one species at one site: add them, take the largest, add them after counting
    identical records once, or keep the rows or columns separate."""
    quantity: Names | None = None
    """Darwin Core: the `organismQuantityType` to analyse, where the records have several."""
    taxonomy: Name | None = None
    """A table of the species' lineages, unless the survey's file has them; or `none` to do without."""
    rank: Rank | None = None
    """Add the species up to this rank of their taxonomy."""
    synonyms: Name | dict[Name, Name] | None = None
    """A table of two columns: each name as recorded, and the name to use. Or the pairs, as in `{Poa sp.: Poa sp}`."""
    keep_species: Names | None = None
    """Use only these species."""
    drop_species: Names = Field(default_factory=list)
    """Leave these species out."""
    min_sites: Annotated[int, Field(ge=0)] = 0
    """Leave out species that occupy fewer sites than this."""
    presence: bool | None = None
    """Turn every value above zero into 1. A list of people and diagnoses is taken so unless this is `false`."""


class CovariateSettings(TableSettings):
    """What the tables of sites and of traits share."""

    factors: Names = Field(default_factory=list)
    """Columns to take as categories although they hold numbers."""
    reference: dict[Name, Name] = Field(default_factory=dict)
    """The reference level of a factor, such as `{treatment: control}`; otherwise the first in order."""
    dates: Literal["day_first", "month_first"] | None = None
    """How to read dates such as `01/02/2024`, where no date shows it."""
    unmatched: Literal["drop", "keep"] | None = None
    """For sites (or species) with no row in this table: leave them out, or keep them with missing values."""


class SitesSettings(CovariateSettings):
    """The covariates of the sites."""

    path: Name | None = None
    """The table. Leave it out when the covariates are in the survey's own table."""
    site: Names | None = None
    """The column or columns that identify a site, or `none` to match the rows in order."""
    keep: dict[Name, Names] = Field(default_factory=dict)
    """Use only the sites with these values, such as `{year: [2019, 2020], age: ">= 20"}`; `site` is the identifier."""
    drop: dict[Name, Names] = Field(default_factory=dict)
    """Leave out the sites with any of these values, such as `{site: [A7]}`."""
    complete: Names = Field(default_factory=list)
    """Leave out the sites that have no value in any of these columns."""


class TraitsSettings(CovariateSettings):
    """The traits of the species."""

    path: Name
    """The table, with a row for each species."""
    species: Name | None = None
    """The column of names; found unless given."""
