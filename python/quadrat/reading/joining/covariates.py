"""Columns of covariates or traits as numbers and factors."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from string import digits
from typing import Any

import numpy as np
import pandas as pd

from quadrat.base.arrays import Integers
from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.config.survey import CovariateSettings
from quadrat.reading import names
from quadrat.reading.formats.words import CODE, DASH, EMPTY, MISSING, NUMBER
from quadrat.reading.layouts.table import Labels, Table
from quadrat.reading.layouts.values import as_missing, coded
from quadrat.reading.notes import Question

_SENTINELS = (-99, -999, -9999, -99999)
_MEASURE = re.compile(r"[-+]?\d[\d.,]*(?: [^\d ]\S{0,7}|[cmk]?m[23²³]?|[mk]?g|ha|°C?)")


@dataclass(frozen=True)
class Covariates:
    table: pd.DataFrame
    doubts: dict[str, QuadratError]
    """Why each of the other columns could not be read. That matters only once something names the column."""


def typed(
    table: Table,
    rows: Integers,
    index: pd.Index,
    settings: CovariateSettings,
    section: str,
    units: Collection[str] = (),
) -> Covariates:
    """The given rows of a table, under a new index. Row -1 is missing throughout.

    The columns in `units` say where a sample was taken, so text among their numbers is a label and no slip.
    """
    table = table.with_rows(rows[rows >= 0])
    factors = {names.find(name, table.columns) for name in settings.factors}
    table = replace(table, settings=table.settings.model_copy(update={"codes": settings.codes}))
    match_case = settings.match_case if settings.match_case is not None else table.settings.match_case
    columns: dict[str, Any] = {}
    doubts: dict[str, QuadratError] = {}
    for position, name in enumerate(table.columns):
        if not name:
            table.note("left out", "a column with no name", table.glance(position)[:1])
        elif table.columns.count(name) > 1:
            doubts[name] = QuadratError(f"{table.source} has several columns '{name}'. Rename or remove one.")
        else:
            try:
                own = table.with_columns([position])
                columns[name] = _column(own, position in factors, name in units, match_case, section)
            except QuadratError as doubt:
                doubts[name] = doubt
    frame = pd.DataFrame(columns, index=np.flatnonzero(rows >= 0))
    frame = frame.assign(**_from_indicators(frame, table))
    return Covariates(frame.reindex(np.arange(len(rows))).set_axis(index), doubts)


def _from_indicators(frame: pd.DataFrame, table: Table) -> dict[str, Any]:
    """The factor that columns such as P1, P2 and P3 stand for, when every row has a 1 in just one of them."""
    series = defaultdict(list)
    for name in frame.select_dtypes(int).columns:
        if (stem := name.rstrip(digits)) != name:
            series[stem.rstrip("_. ")].append(name)
    factors = {}
    for stem, members in series.items():
        marks = frame[members].to_numpy()
        is_new = stem and stem not in table.columns
        if is_new and len(members) > 2 and marks.min() == 0 and (marks.sum(axis=1) == 1).all():
            factors[stem] = pd.Categorical.from_codes(marks.argmax(axis=1), pd.Index(members))
            table.note("interpreted", f"the factor '{stem}' is added for the indicator columns", members)
    return factors


def _column(table: Table, factor: bool, unit: bool, match_case: bool | None, section: str) -> Any:
    rows, cells = pd.factorize(table.cells[:, 0])
    used, name = cells.astype(np.int64), table.columns[0]
    given, values = coded(table.words, used, table.settings)
    kind = np.where(given, np.where(np.isnan(values), MISSING, NUMBER), table.words.kind[used])
    uses = np.bincount(rows)
    numbers, text = uses[kind == NUMBER].sum(), uses[kind >= CODE].sum()
    padded = any(re.fullmatch(r"0\d+", entry) for entry in table.glance(0))
    if unit and numbers and text and not factor:
        table.note("interpreted", "units of sampling with text among their numbers are categories", [name])
        factor = True
    if_factor = {"if the column holds categories": {"factors": [name]}}
    if numbers >= text and not factor and not padded:
        if text:
            place, entry = table.first(used[kind >= CODE])
            entries = list(dict.fromkeys([entry, *table.words.spelt(used[kind >= CODE][:8])]))
            raise Question(f"{place}: '{entry}' is text among numbers.", section, as_missing(entries) | if_factor)
        values[~given] = table.numbers(used[~given])
        # Among other values far below zero, -99 may be real.
        if (sentinel := np.isin(values, _SENTINELS) & ~given).any() and not (values[~sentinel] < -50).any():
            place, entry = table.first(used[sentinel])
            answers = {"if so": {"codes": {entry: "missing"}}, "if not": {"codes": {entry: values[sentinel][0].item()}}}
            raise Question(f"{place}: {entry} may mark a missing value.", section, answers)
        whole = bool((np.abs(values) < 2**53).all() and (values % 1 == 0).all())
        return (values.astype(np.int64) if whole else values)[rows]

    entries = [names.tidy(entry) for entry in table.words.spelt(used)]
    if not text and not padded:
        values[~given] = table.numbers(used[~given])
    spelt = [
        "" if sort in (EMPTY, MISSING) or (sort == DASH and not text) else entry if np.isnan(value) else f"{value:.15g}"
        for entry, sort, value in zip(entries, kind, values, strict=True)
    ]
    labels = Labels(rows, spelt).renamed(spelt)
    # Two or three amounts with units are more likely the levels of a treatment.
    if not factor and len(labels.levels) > 3 and names.share_like(_MEASURE, labels.levels) > 0.5:
        cause = f"{table.source}, column '{name}' has units, as in '{max(spelt, key=len)}'. Remove them."
        raise Question(cause, section, if_factor)
    if not match_case:
        labels = _without_case(table, labels, match_case is None, section)
    if padded and not factor and not text:
        table.note("interpreted", "numbers with leading zeros are categories", [name])
    return as_categories(labels)


def as_categories(labels: Labels) -> "pd.Categorical[str]":
    """In natural order. A blank label is missing."""
    order = pd.Index(sorted(filter(None, labels.levels), key=_natural), dtype=str)
    return pd.Categorical.from_codes(order.get_indexer(pd.Index(labels.levels))[labels.codes], order)


def _without_case(table: Table, labels: Labels, ask: bool, section: str) -> Labels:
    merged, changes = labels.without_case()
    if ask and changes:
        # In short codes that are all in regular use, such as genotypes, case may carry meaning.
        uses = np.bincount(labels.codes)
        regular = [level for level, n in zip(labels.levels, uses, strict=True) if len(level) <= 4 and n > 1]
        if any(
            len(level) <= 2 or not (level.islower() or level.istitle() or level.isupper())
            for level in set(regular) - set(merged.levels)
        ):
            answers = {"if they are the same": {"match_case": False}, "if they differ": {"match_case": True}}
            cause = (
                f"{table.source}, column '{table.columns[0]}' has levels that differ only in case: {listing(changes)}."
            )
            raise Question(cause, section, answers)
    table.note("merged", f"levels of '{table.columns[0]}' that differ only in letter case", changes)
    return merged


def _natural(level: str) -> tuple[list[tuple[float, str]], str]:
    """Sorts `plot 2` before `plot 10`."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", names.folded(level))
    return [(float(part), "") if number % 2 else (0, part) for number, part in enumerate(parts)], level


def column_named(name: str, covariates: Covariates, setting: str, source: str) -> str:
    """The column that a setting means."""
    known = [*covariates.table.columns, *covariates.doubts]
    if (position := names.find(name, known)) is None:
        raise QuadratError(f"`{setting}` names '{name}', but {source} has no such column. {suggestion(name, known)}")
    if known[position] in covariates.doubts:
        raise covariates.doubts[known[position]]
    return str(known[position])


def with_references(covariates: Covariates, settings: CovariateSettings, section: str, source: str) -> Covariates:
    """With only the levels that occur, and each factor's reference level first."""
    table = covariates.table.copy(deep=False)
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    for name in settings.factors:
        column_named(name, covariates, f"{section}.factors", source)
    for name, level in settings.reference.items():
        column = column_named(name, covariates, f"{section}.reference", source)
        if not isinstance(table[column].dtype, pd.CategoricalDtype):
            cause = f"`{section}.reference` names '{column}', which holds numbers."
            raise Question(cause, section, {"to take them as categories": {"factors": [column]}})
        levels = list(table[column].cat.categories)
        first = levels.pop(level_named(level, levels, f"{section}.reference", column))
        table[column] = table[column].cat.reorder_categories([first, *levels])
    return replace(covariates, table=table)


def level_named(level: str, levels: list[str], setting: str, column: str) -> int:
    # YAML and Python make truth values of yes and no.
    spellings = {"True": ["true", "yes"], "False": ["false", "no"]}.get(level, [level])
    for spelling in spellings:
        if (position := names.find(spelling, levels)) is not None:
            return position
    raise QuadratError(f"`{setting}` names '{level}', which is not in '{column}'. {suggestion(level, levels)}")
