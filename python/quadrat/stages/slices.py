"""The part of a survey that each stage sees: only the columns that its settings name."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from quadrat.base.errors import QuadratError, listing
from quadrat.config.models import column_names
from quadrat.config.survey import SitesSettings, SurveySettings, TableSettings, TraitsSettings
from quadrat.design.formula.syntax import columns_of, parse_expression, parse_formula
from quadrat.design.suspects import suspect_columns
from quadrat.reading import names
from quadrat.reading.formats.words import NUMBER
from quadrat.reading.joining.covariates import column_named
from quadrat.reading.layouts.header import read_table
from quadrat.reading.notes import Notes, Question, counted
from quadrat.reading.survey import Survey, read
from quadrat.stages.declaration import Stage

Sections = Mapping[str, Any]
"""The sections of one analysis, as plain values by name."""


def survey_of(sections: Sections) -> Survey:
    traits = sections.get("traits")
    return read(
        SurveySettings.model_validate(sections["survey"]),
        SitesSettings.model_validate(sections.get("sites") or {}),
        TraitsSettings.model_validate(traits) if traits else None,
    )


def _value(sections: Sections, setting: str) -> Any:
    section, key = setting.split(".")
    return (sections.get(section) or {}).get(key)


def _names(setting: str, value: Any) -> list[str]:
    """The columns that a setting names. In a formula, an offset or trials, `2019` needs its backticks."""
    if not isinstance(value, str | list):
        return []
    match setting.partition(".")[2]:
        case "formula":
            return parse_formula(str(value)).all_columns
        case "random":
            return [name for group in value for name in parse_formula(group).columns]
        case "offset" | "trials" as what:
            return list(columns_of(parse_expression(str(value), what)))
        case "blocks" | "series" | "coordinates":
            return column_names(value)
    return [value] if isinstance(value, str) else value


def site_slice(survey: Survey, sections: Sections, stage: Stage) -> pd.DataFrame:
    """The stage's covariates, spelt as its settings spell them, and any that its guard should look at."""
    columns = {
        name: _covariate(survey, name, setting, sections)
        for setting in stage.columns
        for name in _names(setting, _value(sections, setting))
    }
    named = pd.DataFrame(columns, index=survey.sites.index)
    if not stage.guard:
        return named
    used = {names.find(name, list(survey.sites.columns)) for name in named.columns}
    others = survey.sites.iloc[:, [at for at in range(survey.sites.shape[1]) if at not in used]]
    every = pd.concat([named, others], axis=1)
    return every[
        list(dict.fromkeys([*named, *suspect_columns(every, parse_formula(_value(sections, stage.guard) or "~ 1"))]))
    ]


def _covariate(survey: Survey, name: str, setting: str, sections: Sections) -> pd.Series:
    known = [*survey.sites.columns, *survey.covariates.doubts]
    if name == "total" and name not in known:
        if setting == "model.offset" and len(empty := survey.totals.index[survey.totals <= 0]):
            cause = f"`model.offset` uses each site's total, but nothing was found at {listing(empty)}."
            raise Question(cause, "sites", {"to leave such sites out": {"drop": {"total": 0}}})
        return survey.totals
    if names.find(name, known) is None and names.find(name, list(survey.counts.columns)) is not None:
        cause = f"`{setting}` names '{name}', which was read as a species."
        raise Question(cause, "survey", {"if it is a covariate": {"covariates": [name]}})
    if not known:
        raise QuadratError(f"`{setting}` names '{name}', but there are no covariates. Name their table in `sites`.")
    column = survey.sites[column_named(name, survey.covariates, setting, survey.source)]
    if setting != "ordination.colour" and len(lacking := column.index[column.isna()]):
        cause = (
            f"{survey.source}, column '{column.name}', which `{setting}` names, has no value at "
            f"{counted(len(lacking), 'site')}: {listing(lacking)}. Fill it in, or do without the column."
        )
        stated = _value(sections, "sites.complete") or []
        raise Question(
            cause, "sites", {"to leave those sites out of the whole analysis": {"complete": [*stated, column.name]}}
        )
    return column


def trait_slice(survey: Survey, sections: Sections) -> pd.DataFrame:
    """All the traits, those that `fourth_corner.traits` lists being spelt as there."""
    listed = _value(sections, "fourth_corner.traits") or list(survey.species_traits.doubts)
    spelt = {
        column_named(name, survey.species_traits, "fourth_corner.traits", "the trait table"): name for name in listed
    }
    return survey.traits.rename(columns=spelt)


def species_slice(survey: Survey, sections: Sections) -> pd.DataFrame:
    """What the graphs' nodes are given: the traits, and then the taxonomy."""
    traits = trait_slice(survey, sections)
    return traits.join(survey.taxonomy.drop(columns=list(traits.columns), errors="ignore"))


def cell_trials(survey: Survey, sections: Sections) -> pd.DataFrame:
    """The table that `model.trials` names, read as the survey is."""
    if not isinstance(given := _value(sections, "model.trials"), dict):
        return pd.DataFrame()
    table = survey_of({**sections, "survey": sections["survey"] | given, "traits": None}).counts
    for kind, labels, found in (
        ("site", survey.counts.index, table.index),
        ("species", survey.counts.columns, table.columns),
    ):
        if len(lacking := labels.difference(found, sort=False)):
            raise QuadratError(
                f"{given['path']}, which `model.trials` names, has no trials for the {kind} {listing(lacking)}."
            )
    return table.loc[survey.counts.index, survey.counts.columns]


def own_permutations(sections: Sections, sites: int) -> pd.DataFrame:
    """The rows of `test.permutations`, without the header and row names that R adds."""
    if not (path := _value(sections, "test.permutations")):
        return pd.DataFrame()
    table = read_table(path, TableSettings(header="none", totals=[]), "test.permutations", Notes())
    if (table.words.kind[table.cells[0]] != NUMBER).any():
        table = table.with_rows(range(1, len(table)))
    if len(table.columns) == sites + 1:
        table = table.with_columns(range(1, sites + 1))
    if len(table.columns) != sites or not len(table):
        raise QuadratError(f"{table.source} needs rows of {sites} numbers, one for each site that is analysed.")
    numbers = table.words.by_point
    if (wrong := ~np.isin(numbers, np.arange(1, sites + 1)))[table.cells].any():
        place, entry = table.first(wrong)
        raise QuadratError(f"{place} is '{entry}'. Each row must list the site numbers 1 to {sites} in some order.")
    return pd.DataFrame(numbers[table.cells].astype(np.int32)).rename(columns=str)
